"""What makes one call of an op unlike another."""

from __future__ import annotations

from typing import Any

from ...worker.notation import Layout, row_major
from ..describe import Call
from .examples import Example


def traits(call: Call) -> list[str]:
    """A few coarse facts. A varied set of calls is one that has each of them."""
    found = [f"{len(call.arguments)} arguments"]
    for argument in call.arguments:
        found += (f"{argument.name} {fact}" for fact in _facts(argument.value))
    return [f"{call.op} {fact}" for fact in dict.fromkeys(found)]


def to_example(call: Call) -> Example:
    """The example, with no stored values."""
    key = str(call)
    elements = sum(layout.elements for _, layout in call.tensors())
    return Example(call.op, key, traits(call), elements, key, {})


def _facts(value: Any) -> list[str]:
    if isinstance(value, Layout):
        return [
            str(value.dtype),
            f"rank {len(value.sizes)}",
            f"least size {min((*value.sizes, 2))}",
            _arrangement(value),
            f"offset {value.offset > 0}, shared {value.storage > 0}, on {value.device}",
        ]
    if isinstance(value, list):
        return [f"length {min(len(value), 4)}", *(f for each in value for f in _facts(each))]
    if isinstance(value, int) and not isinstance(value, bool):
        return [str(max(-2, min(value, 2)))]
    if isinstance(value, float):
        return [f"float of sign {(value > 0) - (value < 0)}"]
    return ["complex" if isinstance(value, complex) else str(value)]


def _arrangement(layout: Layout) -> str:
    if layout.strides == row_major(layout.sizes):
        return "row-major"
    if 0 in layout.strides:
        return "expanded"
    return "permuted" if layout.extent - layout.offset == layout.elements else "gapped"
