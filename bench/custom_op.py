"""A correct custom op with a backward, and one whose fake is wrong.

Run as a program, it prints the seconds that opcheck takes over 50 samples of the first, as JSON.
"""

from __future__ import annotations

import json
import time
from typing import Any

import torch
from torch import Tensor

SAMPLES = 50


def _scale_rows(x: Tensor, scale: Tensor, shift: float) -> Tensor:
    return _fake(x, scale, shift).copy_(x * scale[:, None] + shift)


def _fake(x: Tensor, scale: Tensor, shift: float) -> Tensor:
    torch._check(x.dim() == 2 and scale.dim() == 1 and x.dtype == scale.dtype)
    torch._check(x.is_floating_point() and x.element_size() > 1)
    torch._check(x.shape[0] == scale.shape[0])
    return x.new_empty(x.shape)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
    x, scale = ctx.saved_tensors
    return grad * scale[:, None], (grad * x).sum(1), None


scale_rows = torch.library.custom_op("bench::scale_rows", _scale_rows, mutates_args=())
scale_rows.register_fake(_fake)
scale_rows.register_autograd(_backward, setup_context=_save)

halve = torch.library.custom_op(
    "bench::halve", lambda x: x.contiguous() / 2, mutates_args=(), schema="(Tensor x) -> Tensor"
)
halve.register_fake(lambda x: x.new_empty(x.shape))


def _opcheck(rows: int) -> None:
    tensors = [torch.randn(shape, requires_grad=True) for shape in ((rows, 6), (rows,))]
    torch.library.opcheck(scale_rows, (*tensors, 0.5))


if __name__ == "__main__":
    torch.set_num_threads(1)
    _opcheck(2)  # The first call imports a great deal.
    wall, cpu = time.perf_counter(), time.process_time()
    for rows in range(2, 2 + SAMPLES):
        _opcheck(rows)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps({"cases": SAMPLES, "wall": wall, "cpu": cpu}))
