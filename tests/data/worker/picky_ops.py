"""Ops that show what a side gave them."""

from typing import Optional

import torch
from torch import Tensor


@torch.library.custom_op("picky::no_fake", mutates_args=())
def no_fake(x: Tensor) -> Tensor:
    return x.clone()


@torch.library.custom_op("picky::cuda_only", mutates_args=(), device_types="cuda")
def cuda_only(x: Tensor) -> Tensor:
    return x.clone()


@torch.library.custom_op("picky::forgets_device", mutates_args=())
def forgets_device(x: Tensor) -> Tensor:
    return x.clone()


@torch.library.custom_op("picky::total", mutates_args=())
def total(x: Tensor) -> Tensor:
    """As many elements as its input's values add up to, position by position."""
    weights = torch.arange(1, x.numel() + 1)
    return torch.empty(int((x.flatten() * weights).sum()))


@torch.library.custom_op("picky::permute", mutates_args=())
def permute(x: Tensor, order: Tensor, scale: Optional[float] = 0.5) -> Tensor:
    torch._check(sorted(order.tolist()) == list(range(len(x))), lambda: "not a permutation")
    return x[order]


cuda_only.register_fake(torch.empty_like)
forgets_device.register_fake(lambda x: torch.empty(x.shape, dtype=x.dtype))
total.register_fake(
    lambda x: x.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.float32)
)
permute.register_fake(lambda x, order, scale=0.5: torch.empty_like(x, dtype=torch.float64))

LIBRARY = torch.library.Library("picky", "FRAGMENT")


def spoil(x):
    """Changes its input's values and shape without saying so, and returns what it found."""
    found = x.new_empty((*x.shape, int(x.sum())))
    x.data.add_(5)
    x.data = x.data.unsqueeze(0)
    return found


LIBRARY.define("spoil(Tensor x) -> Tensor")
LIBRARY.impl("spoil", spoil, "CPU")
LIBRARY.define("cpu_only(Tensor x) -> Tensor")
LIBRARY.impl("cpu_only", torch.clone, "CPU")
LIBRARY.define("reads_data(Tensor x) -> Tensor")
LIBRARY.impl("reads_data", lambda x: torch.from_numpy(x.numpy() + 1), "CompositeExplicitAutograd")
LIBRARY.define("fill(Tensor(a!) x) -> ()")
LIBRARY.impl("fill", lambda x: (x.fill_(1), None)[1], "CPU")
