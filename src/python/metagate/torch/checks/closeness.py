"""Compares what two runs of an op computed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import torch

from ...worker.notation import leaves
from .. import fills, sides
from ..attempt import Form

Results = Mapping[Any, Any]  # Tensors: the outputs by position, and written arguments by name.

ALLOWED = "METAGATE_ALLOWED_DIFFERENCE"
"""A variable with the relative and the absolute difference that a user allows, beyond rounding."""


def results(form: Form, arguments: list[Any], result: Any) -> Results:
    outputs = {i: output for i, output in enumerate(leaves(result)) if torch.is_tensor(output)}
    return {**outputs, **{k: t for k, t in form.tensors(arguments).items() if form.writes(k)}}


def epsilon(dtype: Any) -> float:
    is_float = fills.is_inexact(dtype) and sides.holds_numbers(dtype)
    return float(torch.finfo(dtype).eps) if is_float else 0.0


def tolerance(tensors: Iterable[Any]) -> float:
    """Of an output's largest element. Sums in another order are off by many roundings."""
    return max([1e-3, *(4 * epsilon(tensor.dtype) for tensor in tensors)])


def numbers(tensor: Any) -> Any:
    """In a dtype that has every operation."""
    tensor = tensor.detach().cpu()
    if not sides.holds_numbers(tensor.dtype):
        return tensor.contiguous().flatten().view(torch.uint8)
    if fills.is_inexact(tensor.dtype):
        return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)
    return tensor.to(torch.int64)


def differences(found: Results, expected: Results, within: float) -> dict[Any, int]:
    """How many elements differ, for each result of equal shape in which some do."""
    counts = {}
    for key, tensor in found.items():
        other = expected.get(key)
        if other is None or (tensor.shape, tensor.dtype) != (other.shape, other.dtype):
            continue
        a, b = numbers(tensor), numbers(other)
        if torch.equal(a, b):
            continue
        same = a == b
        if fills.is_inexact(b.dtype):
            rtol, atol = map(float, os.environ.get(ALLOWED, "0 0").split())
            atol += within * float(b.abs().nan_to_num(0, 0, 0).max())
            same = torch.isclose(a, b, rtol=rtol, atol=atol, equal_nan=True)
        if count := int((~same).sum()):
            counts[key] = count
    return counts
