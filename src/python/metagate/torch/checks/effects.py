"""What a call does besides returning: to its arguments, and between its outputs."""

from __future__ import annotations

import ctypes
from typing import Any

import torch

from ...worker.notation import leaves
from .. import describe
from ..attempt import Attempt
from ..sides import Side


def _contents(tensor: Any) -> bytes:
    """All its storage, so that it does not matter how a kernel writes there."""
    storage = tensor.untyped_storage()
    if not tensor.is_cpu:
        storage = storage.cpu()
    return ctypes.string_at(storage.data_ptr(), storage.nbytes())


def _state(tensor: Any, side: Side) -> tuple[Any, bytes]:
    numbers = tuple(map(describe.known, (*tensor.shape, *tensor.stride())))
    return numbers, _contents(tensor) if "writes" in side.observes else b""


def snapshot(attempt: Attempt, arguments: list[Any]) -> dict[str, Any]:
    tensors = attempt.form.tensors(arguments)
    return {name: _state(tensor, attempt.side) for name, tensor in tensors.items()}


def remarks(attempt: Attempt, arguments: list[Any], before: dict[str, Any], result: Any) -> str:
    predicts = attempt.side.predicts
    tensors = attempt.form.tensors(arguments)
    text = ""
    for name, tensor in tensors.items():
        numbers, contents = _state(tensor, attempt.side)
        if numbers != before[name][0] and "?" not in numbers:
            text += describe.remark(
                "resizes", name, describe.layout_of(tensor, [tensor.device.type])
            )
        elif contents != before[name][1]:
            text += describe.remark("writes", name)

    shares = torch._C._is_alias_of if predicts else describe.overlap
    outputs = [(i, output) for i, output in enumerate(leaves(result)) if torch.is_tensor(output)]
    if len(outputs) < 2:
        return text
    own = [(i, out) for i, out in outputs if not any(shares(out, t) for t in tensors.values())]
    for position, (i, output) in enumerate(own):
        earlier = next((j for j, other in own[:position] if shares(output, other)), None)
        if earlier is not None:
            text += describe.remark("shares", i, earlier)
    return text
