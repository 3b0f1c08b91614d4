"""The values in a case's tensors. A refusal counts only if other values cannot lift it.

A ufunc's inputs are all 1. Any other op's are each of these in turn: the tensor's own values, cast,
tiled or cut to fit; floats of both signs, a mixed mask, 0 for what looks like indices and 1 to 3
for other integers; positive floats with integers of 0, and then of 1; integers that count along
the last dimension; identity matrices; and floats of 0.
"""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from ..worker.channel import UsageError
from ..worker.notation import Layout
from . import indices
from .describe import VALUES_VERSION, digest, values_file

_MAX_FILE_BYTES = 64 << 20
_MAX_PLACED = 1 << 20  # In a larger storage, values cannot depend on their position.

# These are repeated through the storage. Floats are valid as probabilities and, truncated, as
# indices; their zero and their repeats show a fake that ignores how data decides a size.
ONES, ZEROS, COUNTS = (1,), (0,), (1, 2, 3)
FRACTIONS = (0.5, 0.25, 0.75, 0.0)
POSITIVE = (0.5, 0.25, 0.75)
_MASK = (1, 0, 1)

# The same with both signs. The first is positive, since a tensor of one element is often a scale.
_SIGNED = (0.5, -0.25, 0.75, 0.0, 0.5, -0.625, 0.125)
_NEVER_NEGATIVE = re.compile("scale|var|std|prob|absmax|roi|box|len|eps")

# For comparing layouts: no short period, and floats that are distinct even as bf16.
_VARIED = {
    FRACTIONS: tuple((i * 37 % 61 + 1) / 64 for i in range(61)),
    _SIGNED: tuple(((i * 37 + 50) % 61 - 30.5) / 32 for i in range(61)),
    COUNTS: tuple(i * i * i % 59 % 3 + 1 for i in range(59)),
    _MASK: tuple(i * i * i % 53 % 2 for i in range(1, 54)),
}

# Data that selects none, all or some, whatever an op selects by: each row is for floats and for
# integers. None stands for counting along the last dimension.
_SCATTERED = tuple(math.sin(i * i) for i in range(1, 98))
OTHER_DATA = [
    (ZEROS, ZEROS),
    (ONES, ONES),
    (None, None),
    (_SCATTERED, tuple(int(abs(4 * number)) for number in _SCATTERED)),
    (tuple(1000 * number for number in _SCATTERED), (0, 100, 1)),
    ((-1, math.nan, math.inf), (-1, 1)),
]


class Storage(NamedTuple):
    dtype: Any
    size: int
    values: tuple[Any, ...]  # Repeated until it is full.
    device: str


class Plan(NamedTuple):
    """A case's storages, and for each of its tensors in order the one that it views."""

    storages: tuple[Storage, ...]
    views: tuple[int, ...]


class Placed(NamedTuple):
    """Values by their position in a tensor, in row-major order."""

    values: Sequence[Any]


def is_inexact(dtype: Any) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def load_stored(name: str, folders: Sequence[str]) -> Any:
    """The tensor that `~name` stands for."""
    if name.startswith("["):
        numbers = name[1:-1].split(",")
        if all(number.lstrip("-").isdigit() for number in numbers):
            return torch.tensor(list(map(int, numbers)))
        return torch.tensor(list(map(float, numbers)), dtype=torch.float64)
    paths = [os.path.join(folder, f"{name}.json") for folder in folders]
    path = next((path for path in paths if os.path.isfile(path)), None)
    if path is None or not name.isalnum():
        places = " or ".join(folders) or "any folder of values"
        raise UsageError(f"the values ~{name} are missing: {name}.json is not in {places}")
    try:
        with open(path, "rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
        if len(content) > _MAX_FILE_BYTES:
            raise UsageError(
                f"{path}: past the limit of {_MAX_FILE_BYTES >> 20} MiB for stored values"
            )
        stored = json.loads(content)
        if stored["version"] > VALUES_VERSION:
            raise UsageError(
                f"{path}: stored values of version {stored['version']} need a newer metagate"
            )
        # An editor or a formatter may have changed the file's encoding and white space.
        text = values_file(
            stored.get("dtype"), stored["sizes"], stored["values"], stored["version"]
        )
        if name.lower() not in (digest(content), digest(text.encode())):
            raise ValueError("its content does not match the hash in its name")
        if all(isinstance(value, int) for value in stored["values"]):
            return torch.tensor(stored["values"], dtype=torch.int64).reshape(stored["sizes"])
        floats = list(map(float, stored["values"]))
        return torch.tensor(floats, dtype=torch.float64).reshape(stored["sizes"])
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, OverflowError) as error:
        raise UsageError(f"{path}: corrupt stored values: {error}") from None


def _resized(stored: Any, sizes: Sequence[int]) -> Placed:
    """The stored values, tiled or cut. Ascending ones, such as offsets, stay so."""
    if stored.dim() != len(sizes):
        stored, sizes = stored.flatten(), [math.prod(sizes)]
    ascending = stored.dim() == 1 and stored.shape[0] > 1 and bool((stored.diff() >= 0).all())
    for dim, size in enumerate(sizes):
        positions, had = torch.arange(size), stored.shape[dim]
        positions = positions.clamp(max=had - 1) if ascending else positions % had
        stored = stored.index_select(dim, positions)
    return Placed(stored.flatten().tolist())


def _ascending(layout: Layout, start: int) -> Placed:
    width = layout.sizes[-1] if layout.sizes else 1
    return Placed([start + i % width for i in range(layout.elements)])


def _identity(layout: Layout) -> Placed:
    rows, columns = layout.sizes[-2:]
    count = layout.elements
    return Placed([int(i // columns % rows == i % columns) for i in range(count)])


def _can_place(layout: Layout) -> bool:
    return 0 < layout.elements <= _MAX_PLACED and layout.extent <= _MAX_PLACED


def _first_fill(name: str, layout: Layout, beside_floats: bool) -> tuple[Any, ...]:
    if is_inexact(layout.dtype):
        return FRACTIONS
    if layout.dtype == torch.bool:
        return _MASK
    if "pivot" in name:
        return ONES
    likely_index = beside_floats and layout.dtype in (torch.int32, torch.int64)
    if indices.FILLED_WITH_ZERO.search(name) or (likely_index and not indices.OPERAND.search(name)):
        return ZEROS
    return COUNTS


def _own(fill: tuple[Any, ...], name: str, position: int, varied: bool) -> tuple[Any, ...]:
    """A fill like this one that no neighbour has, so that a copy from one to another shows."""
    is_float = fill == FRACTIONS
    if is_float and not _NEVER_NEGATIVE.search(name):
        fill = _SIGNED
    if varied:
        fill = _VARIED.get(fill, fill)
    if is_float:
        return tuple(value * (1 - position % 8 / 16) for value in fill)
    start = position % len(fill)
    return fill[start:] + fill[:start]


def _out_of_range(name: str, stored: Any, others: Sequence[Layout]) -> bool:
    """Whether stored indices reach past every other tensor, as they may once those have shrunk."""
    if not others or not indices.INDEX.search(name):
        return False
    return bool(stored.max() >= max(other.elements for other in others))


def _fills(
    names: Sequence[str], layouts: Sequence[Layout], stored: Sequence[Any], varied: bool
) -> Iterator[Sequence[Any]]:
    """Each attempt has a fill for each tensor."""
    inexact = [is_inexact(layout.dtype) for layout in layouts]
    first = [_first_fill(name, layout, any(inexact)) for name, layout in zip(names, layouts)]

    given: list[Any] = [_own(fill, names[i], i, varied) for i, fill in enumerate(first)]
    suspect = False
    for i, layout in enumerate(layouts):
        if stored[i] is not None and stored[i].numel() == 1:
            given[i] = (stored[i].item(),)
        elif stored[i] is not None and stored[i].numel() and _can_place(layout):
            given[i] = _resized(stored[i], layout.sizes)
        if stored[i] is not None and stored[i].numel():
            suspect |= _out_of_range(names[i], stored[i], [*layouts[:i], *layouts[i + 1 :]])
    yield from (first, given) if suspect else (given, first)

    rows = list(zip(layouts, inexact, first))
    yield [POSITIVE if is_float else ZEROS for is_float in inexact]
    yield [POSITIVE if is_float else ONES for is_float in inexact]
    for start in (0, 1):
        yield [
            _ascending(layout, start)
            if fill in (ZEROS, ONES, COUNTS) and _can_place(layout)
            else fill
            for layout, _, fill in rows
        ]
    yield [
        (_identity(layout) if len(layout.sizes) > 1 and _can_place(layout) else ONES)
        if is_float
        else fill
        for layout, is_float, fill in rows
    ]
    yield [ZEROS if is_float else fill for _, is_float, fill in rows]


def _storage(members: Sequence[tuple[Layout, Any]]) -> Storage:
    """The storage that these tensors share; it has the first one's dtype."""
    first, values = members[0]
    size = first.extent
    if len(members) > 1:
        widths = [layout.dtype.itemsize for layout, _ in members]
        needed = max(layout.extent * width for (layout, _), width in zip(members, widths))
        size = -(-needed // max(widths)) * max(widths) // widths[0]
    placed = [(s, fill) for s, fill in members if isinstance(fill, Placed)]
    if isinstance(values, Placed):
        values = values.values[:1]
    if placed and size <= _MAX_PLACED:
        values = [values[i % len(values)] for i in range(size)]
        for layout, fill in placed:
            if layout.dtype == first.dtype:
                positions = [layout.offset]
                for length, stride in zip(layout.sizes, layout.strides):
                    positions = [at + i * stride for at in positions for i in range(length)]
                for at, value in zip(positions, fill.values):
                    values[at] = value
    return Storage(first.dtype, size, tuple(values[:size]) or ZEROS, first.device)


def plan(layouts: Sequence[Layout], fills: Sequence[Any]) -> Plan:
    groups: dict[int, list[tuple[Layout, Any]]] = {}
    keys = [layout.storage or -1 - i for i, layout in enumerate(layouts)]
    for key, layout, fill in zip(keys, layouts, fills):
        groups.setdefault(key, []).append((layout, fill))
    numbers = {key: number for number, key in enumerate(groups)}
    return Plan(tuple(map(_storage, groups.values())), tuple(numbers[key] for key in keys))


def other_plan(names: Sequence[str], layouts: Sequence[Layout], number: int) -> Plan:
    """The plan with this row of OTHER_DATA, from 1. Indices stay small."""
    fills: list[Any] = []
    for name, layout in zip(names, layouts):
        fill: Any = OTHER_DATA[number - 1][not is_inexact(layout.dtype)]
        if fill is None:
            fill = _ascending(layout, 0) if _can_place(layout) else COUNTS
        elif indices.FILLED_WITH_ZERO.search(name) and fill not in (ZEROS, ONES):
            fill = _MASK
        fills.append(fill)
    return plan(layouts, fills)


def plans(
    names: Sequence[str], layouts: Sequence[Layout], stored: Sequence[Any], varied: bool = False
) -> Iterator[Plan]:
    """The different plans to try, in order. `names` are those of the tensors' parameters."""
    tried: list[Plan] = []
    for fills in _fills([name.lower() for name in names], layouts, stored, varied):
        candidate = plan(layouts, fills)
        if candidate not in tried:
            tried.append(candidate)
            yield candidate
