"""Makes a large call small, as far as it stays valid."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from ...worker.notation import Layout, row_major
from ..describe import Call
from .values import INDEX_DTYPES, Values, holds_float_indices

LARGE = 1 << 13
"""A call is scaled down if one of its tensors spans more elements."""

_SMALL_SIZE = 8  # Sizes up to this are channels, kernels and coordinates as often as not.
_BLOCK = 64
_MOST_TRIALS = 24

Sizes = Mapping[int, int]
"""The new size for each old one that changes. Sizes that are equal stay equal."""


def is_large(call: Call) -> bool:
    return any(max(t.elements, t.extent) > LARGE for _, t in call.tensors())


def scale_down(
    call: Call, values: Values, accepts: Callable[[Call, Values], bool]
) -> tuple[Call, Values]:
    """The smallest call that `accepts` is found to take, with its values; else the call itself."""
    trials = iter(range(_MOST_TRIALS))
    best = call, values

    def works(sizes: Sizes) -> bool:
        nonlocal best
        for follow in (True, False):
            smaller = _resize(call, sizes, follow)
            if not follow and smaller == _resize(call, sizes, True):
                break
            if next(trials, None) is None:
                break
            adapted = _adapt(call, smaller, values, sizes)
            if accepts(smaller, adapted):
                best = smaller, adapted
                return True
        return False

    old = sorted({n for _, layout in call.tensors() for n in layout.sizes if n > _SMALL_SIZE})
    # A meta function checks less than a kernel, so for an accelerator's call blocks stay whole.
    plans = [plan for plan in _plans(old, keep_blocks=call.device != "cpu") if plan]
    sizes = next(filter(works, plans), {})
    # Where some size is fixed, or tied to others, each is changed alone, the largest first.
    for size in reversed(old):
        if not is_large(best[0]):
            break
        smaller = sorted({p[size] for p in plans if p.get(size, size) < sizes.get(size, size)})
        sizes = next(filter(works, ({**sizes, size: new} for new in smaller)), sizes)
    if not sizes and _resize(call, {}, False) != call:  # A small view of a large storage.
        works({})
    return best


def _plans(old: Sequence[int], keep_blocks: bool) -> Iterator[Sizes]:
    """Ways to change all the sizes at once, the boldest first. `old` is sorted."""
    if not keep_blocks:
        yield _keeping_remainder(old, _SMALL_SIZE, 2)
    # One divisor keeps sums and ratios, as between a packed tensor and its parts.
    large = [size for size in old if size >= _BLOCK]
    common = math.gcd(*large)
    divisor = (common & -common) // (_BLOCK if keep_blocks else _SMALL_SIZE)
    if divisor > 1:
        yield {size: size // divisor for size in large}
    for block in (_BLOCK, 2 * _BLOCK):
        yield _keeping_remainder(old, block - 1, block)


def _keeping_remainder(old: Sequence[int], floor: int, modulus: int) -> Sizes:
    """The least sizes above the floor that keep their order and their remainders."""
    sizes = {}
    for size in old:
        if size > floor:
            floor += 1 + (size - floor - 1) % modulus
            if floor < size:
                sizes[size] = floor
    return sizes


def _resize(call: Call, sizes: Sizes, numbers_follow: bool) -> Call:
    """If `numbers_follow`, an integer argument that equals a size changes with it."""
    placed: dict[tuple[int, int], int] = {}  # New offsets, by storage and old offset in bytes.
    used: dict[int, int] = {}  # Bytes, by storage.

    def change(leaf: Any) -> Any:
        if type(leaf) is int and numbers_follow:
            return sizes.get(leaf, leaf)
        if not isinstance(leaf, Layout):
            return leaf
        new = tuple(sizes.get(size, size) for size in leaf.sizes)
        offset = leaf.offset if leaf.offset < _BLOCK else _BLOCK + leaf.offset % _BLOCK
        small = leaf._replace(sizes=new, strides=_restride(leaf, new), offset=offset)
        if leaf.storage:  # Views that began apart must not come to overlap.
            width = leaf.dtype.itemsize
            start = max(used.get(leaf.storage, 0), offset * width)
            start = placed.setdefault((leaf.storage, leaf.offset * width), start)
            small = small._replace(offset=-(-start // width))
            used[leaf.storage] = max(used.get(leaf.storage, 0), small.extent * width)
        return small

    return call.map(change)


def _restride(layout: Layout, sizes: tuple[int, ...]) -> tuple[int, ...]:
    """Strides for the new sizes with the same order, gaps and expanded dimensions."""
    if layout.strides == row_major(layout.sizes):
        return row_major(sizes)
    strides = [0] * len(sizes)
    old_span = span = 1
    for i in sorted(range(len(sizes)), key=lambda i: (layout.strides[i], layout.sizes[i], -i)):
        if layout.strides[i]:
            strides[i] = span * (2 if layout.strides[i] > old_span else 1)
            old_span = layout.strides[i] * max(layout.sizes[i], 1)
            span = strides[i] * max(sizes[i], 1)
    return tuple(strides)


def _adapt(call: Call, smaller: Call, values: Values, sizes: Sizes) -> Values:
    old_sizes = {size for _, layout in call.tensors() for size in layout.sizes}
    layouts = smaller.tensors()
    adapted = {}
    for position, tensor in values.items():
        name, layout = layouts[position]
        corner = tensor[tuple(slice(size) for size in layout.sizes)]
        if sizes and corner.numel():
            if tensor.dtype in INDEX_DTYPES:
                corner = _adapt_indices(tensor, corner, old_sizes, sizes)
            elif holds_float_indices(name, layout):
                corner = corner.clone()
                lead = (..., 0) if tensor.dim() > 1 else (...,)  # A box leads with its batch index.
                corner[lead] = _adapt_indices(
                    tensor[lead].long(), corner[lead].long(), old_sizes, sizes
                )
        adapted[position] = corner
    return adapted


def _adapt_indices(whole: Any, corner: Any, old_sizes: set[int], sizes: Sizes) -> Any:
    """Brings indices, offsets or lengths within the new sizes."""
    if whole.dim() == 1 and len(corner) > 1:
        first, last, total = int(whole[0]), int(whole[-1]), int(whole.sum())
        steps = torch.arange(len(corner) + 1, dtype=whole.dtype, device=whole.device)
        if first == 0 and last in old_sizes and bool((whole[1:] >= whole[:-1]).all()):
            return steps[:-1] * sizes.get(last, last) // (len(corner) - 1)
        if total in old_sizes and int(whole.min()) >= 0:
            return (steps * sizes.get(total, total) // len(corner)).diff()
    # Which size bounds them is not known, so they go below every one that might.
    largest = int(whole.abs().max())
    bounds = [sizes.get(size, size) for size in old_sizes if size > largest] or list(sizes.values())
    if whole.dim() == 1 and bool((whole[1:] >= whole[:-1]).all()):
        return corner.fmod(min(bounds)).sort().values
    return corner.fmod(min(bounds))
