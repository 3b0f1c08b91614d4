"""Ops that tempt a gate to an unhelpful report. The faults are planted and model-labelled."""

import os
import pathlib
import time

import torch
from torch import Tensor


def op(kernel):
    return torch.library.custom_op(f"strict::{kernel.__name__}", kernel, mutates_args=())


def copy(x):
    return x.clone(memory_format=torch.contiguous_format)


def row_major(x, *_):
    return x.new_empty(x.shape)


@op
def absmax(x: Tensor, blocksize: int) -> Tensor:
    return x.reshape(-1, blocksize).amax(1)


@absmax.register_fake
def _absmax(x, blocksize):  # It checks blocksize on purpose. Its one fault is the fixed dtype.
    torch._check(blocksize in (64, 128, 256), lambda: f"invalid blocksize {blocksize}")
    return x.new_empty(x.numel() // blocksize, dtype=torch.float32)


@op
def picky(x: Tensor, n: int) -> Tensor:
    return copy(x)


@picky.register_fake
def _picky(x, n):  # Correct, with three checks that the kernel lacks.
    torch._check(n > 0, lambda: "n must be positive")
    assert x.dtype == torch.float32, "x must be f32"
    if x.dim() != 2:
        raise ValueError("x must be a matrix")
    if n == 31337:
        return x.new_empty(x.shape[0], x.shape[1])
    return row_major(x)


@op
def unpacks(x: Tensor) -> Tensor:
    return copy(x)


@unpacks.register_fake
def _unpacks(x):
    rows, columns = x.shape
    return x.new_empty(rows, columns)


@op
def halve(x: Tensor) -> Tensor:
    return x.contiguous() / 2


halve.register_fake(row_major)


@op
def turns(x: Tensor) -> Tensor:
    return x.clone()


turns.register_fake(row_major)


@op
def pool(x: Tensor) -> Tensor:
    return copy(x[..., ::2])


pool.register_fake(lambda x: x.new_empty(*x.shape[:-1], x.shape[-1] // 2))


# A library's way: the fake is registered by name.
torch.library.define("strict::trims", "(Tensor x, bool narrow=False) -> Tensor")


@torch.library.impl("strict::trims", "cpu")
def trims(x, narrow=False):
    x = x[..., 1:] if narrow and x.dim() == 2 else x
    return copy(x.flatten() if x.dim() > 2 else x)


@torch.library.register_fake("strict::trims")
def _trims(x, narrow=False):  # One line that overlooks two things.
    return row_major(x)


@op
def slow(x: Tensor) -> Tensor:
    """Waits, from its third call on, until a file named `go` exists."""
    with open("calls", "a+") as calls:
        calls.write(".")
        while calls.tell() > 2 and not pathlib.Path("go").exists():
            time.sleep(0.05)
    return copy(x)


slow.register_fake(row_major)


@op
def naps(x: Tensor) -> Tensor:
    time.sleep(0.1)
    return copy(x)


naps.register_fake(row_major)


@op
def dies(x: Tensor) -> Tensor:
    if x.dtype != torch.float32 or not x.is_contiguous():
        os.abort()
    return copy(x)


dies.register_fake(row_major)


@op
def gathers(x: Tensor) -> Tensor:
    return copy(x)


gathers.register_fake(row_major)
# It stands for a backward that writes with an index that the forward let pass.
gathers.register_autograd(
    lambda ctx, grad: os.abort() if type(grad) is Tensor and grad.dim() != 2 else grad
)


@op
def compiles(x: Tensor) -> Tensor:
    return torch.compile(lambda x: x.clone(), backend="eager", dynamic=False)(x)


compiles.register_fake(torch.empty_like)

torch.library.define("strict::twice", "(Tensor x) -> Tensor")
torch.library.impl("strict::twice", "CompositeImplicitAutograd", lambda x: x + x)

if __name__ == "__main__":
    torch.ops.strict.twice(torch.ones(4, 6))
