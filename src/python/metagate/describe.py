"""Turns a real call of a dispatcher op into a line of the notation."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

MAX_VALUES = 1 << 20
"""The most elements of a tensor whose values are stored."""

_DTYPE_NAMES = {
    torch.bool: "bool",
    torch.uint8: "u8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.complex32: "c32",
    torch.complex64: "c64",
    torch.complex128: "c128",
}


class Unspellable(ValueError):
    """The notation cannot spell an argument; the message says what it is."""


class Word(str):
    """A bare name in the notation, such as `device`."""


class Layout(NamedTuple):
    """A tensor without its data."""

    dtype: torch.dtype
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0
    device: str = ""  # Empty on the call's own device.
    values: str = ""  # The hash of its stored values.
    storage: int = 0  # Tensors with the same number above 0 share a storage.

    @property
    def elements(self) -> int:
        return math.prod(self.sizes)

    @property
    def extent(self) -> int:
        """The elements of storage that it needs, its offset included."""
        if 0 in self.sizes:
            return self.offset
        return self.offset + 1 + sum((n - 1) * s for n, s in zip(self.sizes, self.strides))


class Argument(NamedTuple):
    name: str  # In the schema.
    by_keyword: bool
    value: Any  # As it was passed, with a Layout for each tensor and a list for each tuple.


class Call(NamedTuple):
    """One call, without data. `str` gives its line."""

    op: str  # As in `aten::amax.out`.
    arguments: tuple[Argument, ...]
    device: str  # The type of the device that it ran on.

    def tensors(self) -> list[tuple[str, Layout]]:
        """Every tensor in order, those in lists too, each with its argument's name."""
        return [
            (argument.name, leaf)
            for argument in self.arguments
            for leaf in leaves(argument.value)
            if isinstance(leaf, Layout)
        ]

    def map(self, change: Callable[[Any], Any]) -> Call:
        """The call with each value, or each element of a list, changed in order."""
        changed = (a._replace(value=map_leaves(change, a.value)) for a in self.arguments)
        return self._replace(arguments=tuple(changed))

    def with_tensors(self, tensors: Sequence[Any]) -> Call:
        remaining = iter(tensors)
        return self.map(lambda leaf: next(remaining) if isinstance(leaf, Layout) else leaf)

    def __str__(self) -> str:
        words = (f"{a.name}=" * a.by_keyword + _spell(a.value) for a in self.arguments)
        return f"{self.op}({', '.join(words)})"


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple)) and not isinstance(value, Layout):
        for element in value:
            yield from leaves(element)
    else:
        yield value


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, (list, tuple)) and not isinstance(value, Layout):
        return [map_leaves(change, element) for element in value]
    return change(value)


def dtype_name(dtype: torch.dtype) -> str:
    return _DTYPE_NAMES.get(dtype) or str(dtype).removeprefix("torch.")


def row_major(sizes: Sequence[int]) -> tuple[int, ...]:
    """The strides that the notation leaves out."""
    strides = [1] * len(sizes)
    for i in range(len(sizes) - 1, 0, -1):
        strides[i - 1] = strides[i] * max(sizes[i], 1)
    return tuple(strides)


def describe(
    schema: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Call, list[torch.Tensor]]:
    """Describes a call of the overload with this schema, and gives its tensors in order.

    Raises Unspellable. A generator becomes None, so the op draws from the default one.
    """
    names = [parameter.name for parameter in schema.arguments]
    if len(args) > len(names):
        raise TypeError(f"{schema.name} takes {len(names)} arguments, but got {len(args)}")
    flat = list(leaves([*args, *kwargs.values()]))
    tensors = [leaf for leaf in flat if isinstance(leaf, torch.Tensor)]
    devices = [tensor.device.type for tensor in tensors]
    devices += [leaf.type for leaf in flat if isinstance(leaf, torch.device)]
    own = next((device for device in devices if device not in ("cpu", "meta")), "cpu")
    layouts = iter(_layouts(tensors, own))

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return next(layouts)
        if isinstance(leaf, torch.device):
            return Word("device") if leaf.type == own else leaf.type
        if isinstance(leaf, torch.Generator):
            return None
        if leaf is None or isinstance(leaf, _PLAIN):
            if isinstance(leaf, int) and not -(1 << 63) <= leaf < 1 << 63:
                raise Unspellable("an integer past 64 bits")
            return leaf
        raise Unspellable(f"a {type(leaf).__name__}")

    arguments = [Argument(n, False, map_leaves(convert, v)) for n, v in zip(names, args)]
    arguments += [Argument(n, True, map_leaves(convert, v)) for n, v in kwargs.items()]
    op = f"{schema.name}.{schema.overload_name}" if schema.overload_name else schema.name
    return Call(op, tuple(arguments), own), tensors


def with_values(call: Call, values: Mapping[int, torch.Tensor]) -> tuple[Call, dict[str, str]]:
    """Marks the call's tensors at these positions, and gives the text of HASH.json by HASH."""
    files = {}
    layouts = [layout for _, layout in call.tensors()]
    for position, tensor in values.items():
        if not 0 < tensor.numel() <= MAX_VALUES or tensor.is_complex():
            continue
        flat = tensor.detach().flatten().tolist()
        if tensor.is_floating_point() and not all(map(math.isfinite, flat)):
            continue  # JSON has no spelling for these.
        content = {
            "version": 1,
            "dtype": dtype_name(tensor.dtype),
            "sizes": list(tensor.shape),
            "values": flat,
        }
        text = json.dumps(content, separators=(",", ":")) + "\n"
        digest = hashlib.sha256(text.encode()).hexdigest()[:16]
        files[digest] = text
        layouts[position] = layouts[position]._replace(values=digest)
    return call.with_tensors(layouts), files


def example(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
    """The line for a call of an OpOverload, and the files of its index and mask values by hash."""
    call, tensors = describe(op._schema, args, kwargs)
    values = {
        position: tensor
        for position, tensor in enumerate(tensors)
        if tensor.dtype in (torch.bool, torch.int32, torch.int64) and not tensor.is_meta
    }
    call, files = with_values(call, values)
    return str(call), files


_PLAIN = (bool, int, float, complex, str, torch.dtype, torch.layout, torch.memory_format)


def _layouts(tensors: Sequence[torch.Tensor], own_device: str) -> list[Layout]:
    storages = []
    for tensor in tensors:
        if tensor.layout != torch.strided:
            raise Unspellable(f"a {_spell(tensor.layout)} tensor")
        if tensor.is_nested or tensor.is_quantized:
            raise Unspellable("a nested tensor" if tensor.is_nested else "a quantized tensor")
        storages.append(tensor.untyped_storage()._cdata if len(tensors) > 1 else 0)
    shared: dict[int, int] = {}
    if len(set(storages)) < len(storages):
        for storage in storages:
            if storages.count(storage) > 1:
                shared.setdefault(storage, len(shared) + 1)
    return [
        Layout(
            dtype=tensor.dtype,
            sizes=tuple(tensor.shape),
            strides=tensor.stride(),
            offset=tensor.storage_offset(),
            device="" if tensor.device.type == own_device else tensor.device.type,
            storage=shared.get(storage, 0),
        )
        for tensor, storage in zip(tensors, storages)
    ]


def _spell_tensor(layout: Layout) -> str:
    text = f"{dtype_name(layout.dtype)}[{','.join(map(str, layout.sizes))}]"
    if layout.strides != row_major(layout.sizes):
        text += "{" + ",".join(map(str, layout.strides)) + "}"
    marks = zip("+@~&", (layout.offset, layout.device, layout.values, layout.storage))
    return text + "".join(f"{sign}{mark}" for sign, mark in marks if mark)


def _spell(value: Any) -> str:
    if isinstance(value, Layout):
        return _spell_tensor(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_spell, value))}]"
    if isinstance(value, Word):
        return value
    if isinstance(value, str):
        return json.dumps(value)
    if isinstance(value, complex):
        return f"{value.real!r}{value.imag:+}j"
    if isinstance(value, float):
        return repr(float(value))
    if isinstance(value, torch.dtype):
        return dtype_name(value)
    return str(value).removeprefix("torch.")
