"""A Triton op that only CUDA can run, with a planted fault, and its repaired twin."""

import torch
import triton
import triton.language as tl

BLOCK = 256


@triton.jit(do_not_specialize=["count"])
def add_kernel(x, y, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    total = tl.load(x + at, inside).to(tl.float32) + tl.load(y + at, inside).to(tl.float32)
    tl.store(out + at, total, inside)


def add(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    torch._check(x.shape == y.shape and x.is_floating_point() and y.is_floating_point())
    out = x.new_empty(x.shape, dtype=torch.promote_types(x.dtype, y.dtype))
    grid = (triton.cdiv(x.numel(), BLOCK),)
    add_kernel[grid](x.clone().contiguous(), y.clone().contiguous(), out, x.numel(), BLOCK)
    return out


planted = torch.library.custom_op("tri::add", add, mutates_args=())
repaired = torch.library.custom_op("tri::add_ok", add, mutates_args=())


@planted.register_fake
def _(x, y):
    return x.new_empty(x.shape)  # Wrong where y has the wider dtype.


@repaired.register_fake
def _(x, y):
    return x.new_empty(x.shape, dtype=torch.promote_types(x.dtype, y.dtype))
