"""Ops that hide a fault behind something that only warns, or that is not judged."""

import ctypes
import os
import time

import torch
from torch import Tensor

LIBRARY = torch.library.Library("excuse", "FRAGMENT")


def op(fake, mutates=(), **options):
    def define(kernel):
        name = "excuse::" + kernel.__name__
        defined = torch.library.custom_op(name, kernel, mutates_args=mutates, **options)
        defined.register_fake(fake)
        return defined

    return define


def matrix(x):
    torch._check(x.dim() == 2 and x.dtype == torch.float32)


def row_major(x, *args):
    matrix(x)
    return x.new_empty(x.shape)


def memory(x):
    """What a C++ kernel sees through data_ptr(), whatever the strides."""
    matrix(x)
    torch._check(torch._prims_common.is_non_overlapping_and_dense_or_false(x))
    return x.as_strided((x.numel(),), (1,)).view(x.shape)


def noise(x):
    """No seed repeats it."""
    return torch.tensor(list(os.urandom(x.numel())), dtype=x.dtype).view(x.shape) / 256


# `specializes`: it reads the traced size and installs no guard.
@op(lambda x: x.new_empty(x.size(0).node.hint if hasattr(x.size(0), "node") else x.size(0)))
def unguarded_hint(x: Tensor) -> Tensor:
    matrix(x)
    return x.sum(1)


def unknown_rows(x):
    matrix(x)
    return x.new_empty(torch.library.get_ctx().new_dynamic_size(), x.size(1))


# `imprecise`: the strides behind a size that is needlessly unknown are wrong.
@op(unknown_rows)
def unknown_columns_first(x: Tensor) -> Tensor:
    matrix(x)
    return x.new_empty(x.shape[::-1]).t().copy_(x)


# `imprecise`: one unknown size stands for two.
@op(lambda x: (first := unknown_rows(x), torch.empty_like(first)))
def unknown_twins(x: Tensor) -> tuple[Tensor, Tensor]:
    matrix(x)
    return x.new_ones(x.shape), x.new_ones(x.size(0) + 1, x.size(1))


# `device-dependent`: the fake is right for CUDA alone.
@op(lambda x: row_major(x) if x.is_cpu else torch.empty_like(x))
def right_elsewhere(x: Tensor) -> Tensor:
    matrix(x)
    return x * 2


def only_contiguous(x):
    torch._check(x.is_contiguous())
    return row_major(x)


# `rejects`: the fake refuses the layouts that the kernel gets wrong, but the compiler may pick one.
@op(only_contiguous, tags=torch.Tag.flexible_layout)
def strict_but_flexible(x: Tensor) -> Tensor:
    return memory(x) * 2


# `accepts`: the kernel writes its input before it refuses a batch of 1.
@op(row_major)
def writes_then_refuses(x: Tensor) -> Tensor:
    matrix(x)
    if len(x) == 1:
        x.zero_()
        raise ValueError("one row")
    return x.contiguous() * 2


# `mutation`: the schema declares the write of another argument.
@op(lambda x, y: None, mutates=["x"])
def writes_the_other(x: Tensor, y: Tensor) -> None:
    matrix(x)
    y.add_(x)


# `values`, for a flag: the output that the flag turns off is not the only one left unwritten.
@op(lambda x, want: (row_major(x), row_major(x)))
def flag_and_tail(x: Tensor, want: bool) -> tuple[Tensor, Tensor]:
    out = row_major(x)
    out[:-1] = x[:-1]
    return out, x.contiguous() * 2 if want else row_major(x)


# `values`, for a flag: its other value leaves the first output unwritten in turn.
@op(lambda x, first: (row_major(x), row_major(x)))
def flag_picks_one(x: Tensor, first: bool) -> tuple[Tensor, Tensor]:
    pair = memory(x) * 2, row_major(x)
    return pair if first else pair[::-1]


# Not judged as unstable: one rounding changes every result, and the strides are ignored.
@op(lambda x: row_major(x).int())
def hashed(x: Tensor) -> Tensor:
    return memory(x).view(torch.int32) % 8191 * 31 % 101


# Not judged as strict: it refuses inputs that are off by a rounding, and ignores their strides.
@op(row_major)
def exact_inputs(x: Tensor) -> Tensor:
    torch._check(torch.equal(x, x.half().float()), lambda: "it must fit f16")
    return memory(x) * 2


# Not judged as random: no seed repeats it, and its last row is never written.
@op(row_major)
def noisy_tail(x: Tensor) -> Tensor:
    out = row_major(x)
    out[:-1] = (x + noise(x))[:-1]
    return out


# Not judged as random: no seed repeats it, and the strides are ignored.
@op(row_major)
def noisy_strides(x: Tensor) -> Tensor:
    return memory(x) + noise(x) / 64


# `unguarded`: the example's `size` equals a size by chance, and the fake forgets it.
@op(row_major)
def resampled(x: Tensor, size: int) -> Tensor:
    matrix(x)
    return torch.nn.functional.interpolate(x.contiguous()[None], size)[0].clone()


# `unguarded`: the same for a length that cuts the input.
@op(row_major)
def truncated(x: Tensor, length: int) -> Tensor:
    matrix(x)
    torch._check(0 <= length <= x.size(1))
    return x.new_empty(len(x), length).copy_(x[:, :length])


# Left out as slow: past 65,535 rows it takes another path, and seconds.
@op(row_major)
def slow_when_long(x: Tensor) -> Tensor:
    matrix(x)
    if len(x) <= 65535:
        return x.contiguous() * 2
    time.sleep(4)
    return x.new_empty(x.shape[::-1]).t().copy_(x * 2)


CALLS = []


# Tried again and believed: it dies at its twentieth call, whatever that is.
@op(row_major)
def wears_out(x: Tensor) -> Tensor:
    matrix(x)
    CALLS.append(None)
    if len(CALLS) == 20:
        os.abort()
    return x.contiguous() * 2


# `no-backward`: eager code differentiates the kernel's own calls, and compiled code cannot.
LIBRARY.define("bare_square(Tensor x) -> Tensor")
LIBRARY.impl("bare_square", lambda x: x.contiguous() ** 2, "CPU")
torch.library.register_fake("excuse::bare_square", lambda x: x.new_empty(x.shape) ** 2)


# CORRECT but for a check: the kernel takes `n` on trust, so no caller passes another.
@op(row_major)
def trusting(x: Tensor, n: int) -> Tensor:
    matrix(x)
    torch._check(x.is_contiguous() and 0 < n <= 64)
    out = x.new_empty(len(x), n)
    ctypes.memmove(out.data_ptr(), x.data_ptr(), 4 * out.numel())
    return out


# CORRECT: the sum of all follows the order in memory, and cancels but for its rounding.
@op(row_major)
def cancelling(x: Tensor) -> Tensor:
    matrix(x)
    return x.contiguous() * (x - x.mean()).sum()
