"""Kernels with no fake, or a wrong one, each of which needs another kind of rule."""

from typing import Optional

import torch
from torch import Tensor


def op(kernel):
    return torch.library.custom_op(f"bare::{kernel.__name__}", kernel, mutates_args=())


@op
def add(x: Tensor, y: Tensor) -> Tensor:
    return x + y


@op
def linear(x: Tensor, w: Tensor, bias: Optional[Tensor] = None) -> Tensor:
    torch._check(w.dim() == 2 and (bias is None or bias.shape == w.shape[:1]))
    return torch.nn.functional.linear(x, w, bias).contiguous()


@op
def pool(x: Tensor, window: int, stride: int) -> Tensor:
    torch._check(x.dim() == 2 and 0 < window <= x.shape[1] and stride > 0)
    return x.new_zeros(len(x), (x.shape[1] - window) // stride + 1)


@op
def join(xs: list[Tensor], dim: int) -> Tensor:
    torch._check(len(xs) > 0 and all(x.dim() == xs[0].dim() > 1 for x in xs))
    return torch.cat(xs, dim).contiguous()


@op
def pick(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.nonzero().contiguous(), x[x != 0].contiguous()


@op
def pack(x: Tensor, group: int, *, scales: bool = True) -> tuple[Tensor, Tensor]:
    torch._check(x.dim() == 2 and group > 0)
    groups = -(-x.shape[1] // group)
    packed = torch.zeros(len(x), groups * group // 2, dtype=torch.uint8)
    return packed, torch.zeros((len(x), groups) if scales else (0,))


@op
def copies(xs: list[Tensor], half: bool) -> list[Tensor]:
    return [x.to(torch.half if half else x.dtype, copy=True) for x in xs]


@op
def halve(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format) / 2


halve.register_fake(lambda x: x.new_empty(x.shape))  # Wrong for integers.


@op
def right(x: Tensor) -> Tensor:
    return x.clone()


right.register_fake(torch.empty_like)


@op
def bits(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.clone(), x.new_zeros(bin(x.numel()).count("1"))  # No rule gives this size.


LIBRARY = torch.library.Library("bare", "FRAGMENT")
LIBRARY.define("stats(Tensor x, bool wanted) -> (Tensor, Tensor?)")
LIBRARY.impl(
    "stats",
    lambda x, wanted: (x.new_zeros(x.shape), torch.zeros(x.shape[:-1]) if wanted else None),
    "CPU",
)
