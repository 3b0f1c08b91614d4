"""What a call does besides returning: to its arguments, and between its outputs."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ...worker.notation import leaves
from .. import describe
from ..attempt import Attempt
from ..sides import Side

_REPEATS = 5  # An op may take turns with a few buffers.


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


def _new_outputs(attempt: Attempt, arguments: list[Any], result: Any) -> dict[int, Any]:
    inputs = attempt.form.tensors(arguments).values()
    return {
        i: output
        for i, output in enumerate(leaves(result))
        if torch.is_tensor(output)
        and output.numel()
        and not any(describe.overlap(output, each) for each in inputs)
    }


def watch_memory(attempt: Attempt, arguments: list[Any], result: Any) -> Callable[[], str]:
    """Gives what to call once the result is dropped, for remarks on memory that the op reuses."""
    storages = [
        each.untyped_storage() for each in _new_outputs(attempt, arguments, result).values()
    ]
    # One from a raw pointer is not resizable. PyTorch 2.1 cannot tell.
    foreign = not all(hasattr(each, "resizable") and each.resizable() for each in storages)
    references = list(map(StorageWeakRef, storages))

    def reuse() -> str:
        if not foreign and all(each.expired() for each in references):
            return ""
        inputs = [attempt.build() for _ in range(_REPEATS)]
        calls = [_new_outputs(attempt, each, attempt.invoke(each)) for each in inputs]
        reused = {
            i
            for earlier, later in itertools.combinations(calls, 2)
            for i, output in later.items()
            if any(describe.overlap(output, each) for each in earlier.values())
        }
        return "".join(describe.remark("keeps", i) for i in sorted(reused))

    return reuse
