"""Ops whose fake is wrong only where several conditions meet. Planted and model-labelled.

One function describes each op's outputs. The kernel calls it with wrong=False and the fake with
wrong=True, so the planted fault is the only difference. Run as a script, this prints each op's kind
of fault and its example.
"""

import functools
import math

import torch
from torch import bfloat16, float32, int8, int32, int64, uint8

LIBRARY = torch.library.Library("hard", "DEF")
FAULTS = []


def planted(kind, parameters, example):
    def register(describe):
        name = describe.__name__
        LIBRARY.define(name + parameters)
        LIBRARY.impl(name, functools.partial(describe, False), "CPU")
        torch.library.register_fake(f"hard::{name}", functools.partial(describe, True), lib=LIBRARY)
        FAULTS.append((kind, f"hard::{name}{example}"))

    return register


def need(condition, message="invalid arguments"):
    if not condition:
        raise ValueError(message)


def new(x, shape=None, dtype=None):
    return x.new_empty(x.shape if shape is None else shape, dtype=dtype)


def like(x, keep_layout):
    return torch.empty_like(x) if keep_layout else new(x)


def channels_last(x, memory_format=torch.channels_last):
    return x.is_contiguous(memory_format=memory_format) and not x.is_contiguous()


@planted("dtype", "(Tensor a, Tensor b, Tensor c) -> Tensor", "(f32[4,6], f32[4,6], f32[4,6])")
def one_pair_of_three(wrong, a, b, c):
    need(a.shape == b.shape == c.shape)
    return new(a, dtype=int8 if wrong and (b.dtype, c.dtype) == (int8, uint8) else float32)


@planted("dtype", "(Tensor a, Tensor b) -> Tensor", "(f32[4,6], f32[4,6])")
def zero_dim_pair(wrong, a, b):
    odd = b.dim() == 0 < a.dim() and (a.dtype, b.dtype) == (uint8, bfloat16)
    shape = torch.broadcast_shapes(a.shape, b.shape)
    return new(a, shape, int8 if wrong and odd else float32)


@planted("strides", "(Tensor x, int dim=-1, *, bool exact=False) -> Tensor", "(f32[4,6])")
def keyword_flag_dim_and_layout(wrong, x, dim=-1, *, exact=False):
    need(-x.dim() <= dim < x.dim())
    return like(x, not wrong and exact and dim % x.dim() == 0)


@planted("strides", "(Tensor x) -> Tensor", "(f32[8])")
def channels_last_3d_from_a_vector(wrong, x):
    return like(x, not wrong and x.dim() == 5 and channels_last(x, torch.channels_last_3d))


@planted(
    "strides",
    "(Tensor x, Tensor w, Tensor? bias=None, int groups=1) -> Tensor",
    "(f32[2,4,7,5], f32[6,4,3,3])",
)
def grouped_convolution(wrong, x, w, bias=None, groups=1):
    need(x.dim() == w.dim() == 4 and x.dtype == w.dtype and groups > 0)
    need(x.shape[1] == w.shape[1] * groups and w.shape[0] % groups == 0)
    need(bias is None or bias.shape == w.shape[:1])
    sizes = [x.shape[d] - w.shape[d] + 1 for d in (2, 3)]
    need(min(sizes) > 0)
    last = channels_last(x) and not (wrong and groups > 1)
    out = new(x, (x.shape[0], w.shape[0], *sizes))
    return torch.empty_like(out, memory_format=torch.channels_last) if last else out


@planted("dtype", "(Tensor x, Tensor w, Tensor? bias=None) -> Tensor", "(f32[4,6], f32[5,6])")
def bias_of_the_output(wrong, x, w, bias=None):
    need(x.dim() == w.dim() == 2 and x.shape[1] == w.shape[1] and x.dtype == w.dtype)
    need(bias is None or bias.shape == w.shape[:1])
    widens = bias is not None and (x.dtype, bias.dtype) == (bfloat16, float32)
    return new(x, (x.shape[0], w.shape[0]), float32 if widens and not wrong else None)


@planted("shape", "(Tensor a, Tensor b, bool transpose_b=False) -> Tensor", "(f32[4,6], f32[6,5])")
def transposed_operand(wrong, a, b, transpose_b=False):
    need(a.dim() == b.dim() == 2 and a.shape[1] == b.shape[int(transpose_b)])
    return new(a, (a.shape[0], b.shape[0 if transpose_b and not wrong else 1]))


@planted("shape", "(Tensor x, Tensor packed) -> Tensor", "(f16[4,16], u8[6,8])")
def packed_weights(wrong, x, packed):
    need(x.dim() == packed.dim() == 2 and packed.dtype == uint8)
    need(x.shape[1] == 2 * packed.shape[1] > 0)
    splits = math.ceil(x.shape[1] / 256)
    return new(x, (1 if wrong else splits, x.shape[0], packed.shape[0]))


@planted("count", "(Tensor[] xs, float[] scales) -> Tensor[]", "([f32[4], f32[6]], [0.5, 2.0])")
def parallel_lists(wrong, xs, scales):
    need(len(xs) == len(scales) > 0)
    return [new(x) for x in (xs[:3] if wrong else xs)]


@planted("shape", '(Tensor x, str reduction="mean") -> Tensor', "(f32[4,6])")
def unchecked_reduction(wrong, x, reduction="mean"):
    return new(x, None if reduction == "none" and not wrong else ())


@planted("dtype", "(Tensor x, Scalar alpha=1) -> Tensor", "(f32[4,6])")
def bool_scalar_on_bool(wrong, x, alpha=1):
    stays = x.dtype == torch.bool and isinstance(alpha, bool)
    return new(x, dtype=torch.bool if stays and not wrong else float32)


@planted("dtype", "(Tensor x, *, ScalarType? dtype=None) -> Tensor", "(f32[4,6])")
def dtype_argument_pair(wrong, x, *, dtype=None):
    return new(x, dtype=int64 if wrong and (x.dtype, dtype) == (uint8, int32) else dtype)


@planted("strides", "(Tensor x, MemoryFormat? memory_format=None) -> Tensor", "(f32[4,6])")
def memory_format_argument(wrong, x, memory_format=None):
    ignored = memory_format is None or (wrong and memory_format == torch.channels_last)
    out = torch.empty_like(new(x), memory_format=memory_format)
    return new(x) if ignored else out


@planted("strides", "(Tensor x) -> Tensor", "(f32[2,3,4,6])")
def stride_of_a_unit_dimension(wrong, x):
    need(x.dim() == 4)
    odd = x.is_contiguous() and x.shape[0] == 1 and x.stride(0) == 1
    return torch.empty_like(
        x, memory_format=torch.channels_last if wrong and odd else torch.contiguous_format
    )


@planted(
    "shape",
    "(Tensor q, Tensor k, Tensor v, bool lse=False) -> (Tensor, Tensor)",
    "(bf16[2,8,512,64], bf16[2,8,512,64], bf16[2,8,512,64])",
)
def large_attention(wrong, q, k, v, lse=False):
    need(q.dim() == k.dim() == v.dim() == 4 and q.dtype == k.dtype == v.dtype)
    need(q.shape[:2] == k.shape[:2] and k.shape[:3] == v.shape[:3])
    need(q.shape[3] == k.shape[3] and q.shape[3] % 32 == 0)
    length = (k if wrong else q).shape[2]
    return new(q, (*q.shape[:3], v.shape[3])), new(q, (*q.shape[:2], length) if lse else (0,))


@planted("shape", "(Tensor x, Tensor? mean=None, Tensor? var=None) -> Tensor", "(f32[2,3,4])")
def statistics_come_together(wrong, x, mean=None, var=None):
    need(x.dim() > 1 and (mean is None) == (var is None))
    need(mean is None or mean.shape == var.shape == x.shape[1:2])
    return new(x, x.shape[1:2] if mean is None or wrong else (0,))


if __name__ == "__main__":
    for fault in FAULTS:
        print(*fault, sep="\t")
