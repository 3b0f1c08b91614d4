"""Decides which of a call's values must be stored for it to stay valid."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ...worker.notation import Layout
from .. import indices
from ..describe import MAX_VALUES, Call

Values = Mapping[int, torch.Tensor]
"""The values of some of a call's tensors, by their position among its tensors."""

INDEX_DTYPES = (torch.int32, torch.int64)


def snapshot(schema: Any, call: Call, tensors: Sequence[torch.Tensor]) -> Values:
    """The values before the call. Only what the op writes to is copied, and only if it is small."""
    written = {p.name for p in schema.arguments if p.alias_info and p.alias_info.is_write}
    found = {}
    for position, (name, layout) in enumerate(call.tensors()):
        if name not in written:
            found[position] = tensors[position].detach()
        elif layout.elements <= MAX_VALUES:
            found[position] = tensors[position].detach().clone()
    return found


def storable(values: Values) -> Values:
    """Those that a file can hold. Of complex numbers that is the real part."""
    return {
        position: tensor.real
        for position, tensor in values.items()
        if 0 < tensor.numel() <= MAX_VALUES
    }


def holds_float_indices(name: str, layout: Layout) -> bool:
    return bool(layout.dtype.is_floating_point and indices.STORED_FLOATS.search(name))


def _ascends(tensor: torch.Tensor) -> bool:
    if tensor.dtype not in INDEX_DTYPES or tensor.dim() != 1 or len(tensor) < 2:
        return False
    return tensor.is_cpu and bool(0 <= tensor[0] < tensor[-1] and (tensor.diff() >= 0).all())


def evident(call: Call, values: Values) -> dict[int, torch.Tensor]:
    """The indices and masks that are known without running the op."""
    tensors = call.tensors()
    has_data = any(layout.dtype not in (torch.bool, *INDEX_DTYPES) for _, layout in tensors)
    found = {}
    for position, tensor in values.items():
        name, layout = tensors[position]
        if holds_float_indices(name, layout):
            found[position] = _whole_columns(tensor)
        elif tensor.is_floating_point():
            continue
        elif indices.STORED.search(name) or (layout.dtype == torch.bool and has_data):
            found[position] = tensor
        elif _ascends(tensor):  # Offsets, under whatever name.
            found[position] = tensor
    return found


def presumed(call: Call, values: Values) -> dict[int, torch.Tensor]:
    """What to store where the op cannot be asked: also every tensor that could be an index."""
    integers = {p: tensor for p, tensor in values.items() if tensor.dtype in INDEX_DTYPES}
    return {**integers, **evident(call, values)}


def deciding(
    call: Call, values: Values, accepts: Callable[[Values], bool]
) -> dict[int, torch.Tensor] | None:
    """The evident values and as few others as `accepts` needs; None if even all will not do."""
    kept = evident(call, values)
    others = [position for position in values if position not in kept]
    if not others or accepts(kept):
        return kept
    kept = {**values, **kept}
    if not accepts(kept):
        return None
    # Floats go first: where either of two tensors would do, it is the indices that stay.
    for position in sorted(others, key=lambda p: not values[p].is_floating_point()):
        fewer = {p: tensor for p, tensor in kept.items() if p != position}
        if accepts(fewer):
            kept = fewer
    return kept


def _whole_columns(tensor: torch.Tensor) -> torch.Tensor:
    """Keeps the columns of whole numbers, as a box's batch index; the others get their number."""
    rows = tensor.reshape(-1, tensor.shape[-1] if tensor.dim() > 1 else 1).double()
    whole = (rows == rows.round()).all(0)
    numbers = torch.arange(rows.shape[1], dtype=rows.dtype, device=rows.device)
    return torch.where(whole, rows, numbers).to(tensor.dtype).reshape(tensor.shape)
