"""Ops for `torch:cuda`, in a process that was started with the stand-in runtime preloaded."""

import os

import torch
from ops import RUNTIME, like, op
from torch import Tensor

DEVICE_ASSERT = 710

# The worker takes a device for real if it adds 1 and 1, and no op here calls this method.
torch.Tensor.add = lambda self, other: torch.full(self.shape, 2.0).cuda()

if path := os.environ.get("IMPORTS"):
    with open(path, "a") as log:
        log.write("imported\n")


@op()
def refuses_zeros(x: Tensor, ids: Tensor) -> Tensor:
    if ids.numel() and ids.is_contiguous() and not ids.cpu().all():
        RUNTIME.metagate_dry_lose_device(DEVICE_ASSERT)
    return x.new_empty(x.shape, dtype=torch.float32)


@op()
def asserts_on_seven(x: Tensor) -> Tensor:
    if x.shape == (7,):
        RUNTIME.metagate_dry_lose_device(DEVICE_ASSERT)
    return like(x)


@op()
def greedy(x: Tensor) -> Tensor:
    if x.dtype == torch.float16:
        x.new_empty(1 << 40)
    return like(x)


@op()
def seeded(x: Tensor) -> Tensor:
    return (
        like(x) if torch.cuda.initial_seed() == torch.initial_seed() < 1 << 32 else x.new_empty(1)
    )
