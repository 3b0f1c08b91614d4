"""The arguments of a case, as the engine describes them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Callable, NamedTuple

import torch

STANDARD_DTYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c32": torch.complex32,
    "c64": torch.complex64,
    "c128": torch.complex128,
}
OTHER_DTYPES = {
    str(dtype).removeprefix("torch."): dtype
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype) and dtype not in STANDARD_DTYPES.values()
}
DTYPES = {**STANDARD_DTYPES, **OTHER_DTYPES}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


class Spec(NamedTuple):
    """A tensor without its data."""

    dtype: Any
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0
    device: str = ""  # Empty for the side's own.
    stored: str = ""  # The hash of its stored values.
    storage: int = 0  # Tensors with the same number, unless it is 0, share their storage.

    def extent(self) -> int:
        """The elements of storage that it needs."""
        last = self.offset
        for size, stride in zip(self.sizes, self.strides):
            if size == 0:
                return self.offset
            last += (size - 1) * stride
        return last + 1


class OwnDevice:
    """The word `device`."""


class Unknown(NamedTuple):
    """Something that this release of PyTorch does not have."""

    what: str


def decode(value: Any) -> Any:
    """A value of the protocol, with a Spec for each tensor."""
    if isinstance(value, list):
        return [decode(element) for element in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "float":
        return float(content)
    if tag == "complex":
        return complex(*map(float, content))
    if tag == "word":
        if content == "device":
            return OwnDevice()
        word = vars(torch).get(content)
        return word if isinstance(word, (torch.layout, torch.memory_format)) else Unknown(content)
    name = content if tag == "dtype" else content[0]
    if name not in DTYPES:
        return Unknown(f"dtype {name}")
    if tag == "dtype":
        return DTYPES[name]
    return Spec(DTYPES[name], tuple(content[1]), tuple(content[2]), *content[3:])


def leaves(value: Any) -> Iterator[Any]:
    """The value, or the elements of a list however deep."""
    if isinstance(value, list):
        for element in value:
            yield from leaves(element)
    else:
        yield value


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list):
        return [map_leaves(function, element) for element in value]
    return function(value)
