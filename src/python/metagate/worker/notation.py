"""The arguments of a case as the engine sends them, and outcomes as it reads them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .channel import one_line


class Layout(NamedTuple):
    """A tensor without its data."""

    dtype: Any  # The subject's own object.
    sizes: tuple[int, ...]
    strides: tuple[int, ...] = ()  # An outcome may leave them out.
    offset: int = 0
    device: str = ""  # Empty for the side's own.
    values: str = ""  # The hash of its stored values, or they themselves, as "[5,3,2]".
    storage: int = 0  # Tensors with the same number above 0 share a storage.
    requires_grad: bool = False
    constant: bool = False  # These three say what the meta side of a graph's node is told.
    hidden_rank: bool = False
    symbols: Sequence[str | None] = ()  # Empty, or a name or None for each size.

    @property
    def elements(self) -> int:
        return math.prod(self.sizes)

    @property
    def extent(self) -> int:
        """The elements of storage that it needs, its offset included."""
        last = self.offset
        for size, stride in zip(self.sizes, self.strides):
            if size == 0:
                return self.offset
            last += (size - 1) * stride
        return last + 1

    def spell(self, dtype_name: str) -> str:
        text = f"{dtype_name}[{','.join(map(str, self.sizes))}]"
        if self.strides:
            text += "{" + ",".join(map(str, self.strides)) + "}"
        text += "".join([f"{sign}{mark}" for sign, mark in zip("+@~&", self[3:]) if mark])
        return text + ":grad" * self.requires_grad


class Unknown:
    """A dtype or a word that the subject does not have."""

    def __init__(self, what: str) -> None:
        self.what = what


def decode(value: Any, dtypes: Mapping[str, Any], words: Mapping[str, Any]) -> Any:
    """A value of a batch, with a Layout for each tensor, and the subject's objects for names."""
    if isinstance(value, list):
        return [decode(element, dtypes, words) for element in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "float":
        return float(content)
    if tag == "complex":
        return complex(*map(float, content))
    if tag == "word":
        return words.get(content, Unknown(content))
    name = content if tag == "dtype" else content[0]
    if name not in dtypes:
        return Unknown(f"dtype {name}")
    if tag == "dtype":
        return dtypes[name]
    return Layout(dtypes[name], tuple(content[1]), tuple(content[2]), *content[3:])


def leaves(value: Any) -> Iterator[Any]:
    """The value, or the elements of a list or a tuple however deep."""
    if isinstance(value, (list, tuple)) and not isinstance(value, Layout):
        for element in value:
            yield from leaves(element)
    else:
        yield value


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, (list, tuple)) and not isinstance(value, Layout):
        return [map_leaves(change, element) for element in value]
    return change(value)


def layouts(value: Any) -> list[Layout]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, Layout)]


def row_major(sizes: Sequence[int]) -> tuple[int, ...]:
    """The strides that the notation leaves out."""
    strides = [1] * len(sizes)
    for i in range(len(sizes) - 1, 0, -1):
        strides[i - 1] = strides[i] * max(sizes[i], 1)
    return tuple(strides)


def escaped(text: str) -> str:
    return re.sub(r"[\x00-\x1f\\]", lambda found: f"\\x{ord(found[0]):02x}", text)


def status_text(status: str, message: str) -> str:
    """An outcome without outputs, such as `rejected: MESSAGE`."""
    return f"{status}: {escaped(one_line(message))}".replace("; refuses(", "\\x3b refuses(")


def quoted(text: str) -> str:
    return '"' + escaped(text).replace('"', '\\"') + '"'
