"""Kernels that check nothing, as many in C++ do. The faults are planted and model-labelled."""

import ctypes
import os
import random
import time

import torch

LIBRARY = torch.library.Library("lax", "DEF")


def define(schema, kernel, fake=lambda x, *_, **__: x.new_empty(x.shape)):
    name = schema.partition("(")[0]
    LIBRARY.define(schema)
    LIBRARY.impl(name, kernel, "CPU")
    torch.library.register_fake(f"lax::{name}", fake, lib=LIBRARY)


def floats(*tensors):
    torch._check(all(t.dtype == torch.float32 and t.is_contiguous() for t in tensors))


def read(tensor, count):
    """So many floats from the tensor's address, wherever it ends."""
    values = torch.empty(count)
    ctypes.memmove(values.data_ptr(), tensor.data_ptr(), 4 * count)
    return values


def add_bias(x, bias):
    floats(x, bias)
    return x + read(bias, x.shape[-1])


# Right for every call in which bias has the width of x. Otherwise the kernel reads past it, or
# ignores its end.
define(
    "add_bias(Tensor x, Tensor bias) -> Tensor",
    add_bias,
    lambda x, bias: x.new_empty(*x.shape[:-1], bias.numel()),
)


def head(x, n):
    floats(x)
    torch._check(x.dim() == 1 and 0 <= n < 1 << 18)
    return read(x, n)


define("head(Tensor x, int n) -> Tensor", head)


def attend(q, v):
    floats(q, v)
    torch._check(q.dim() == v.dim() == 2 and len(q) == len(v))
    return (q @ q.T) @ v


# WRONG: the kernel soundly takes values of another width.
define("attend(Tensor q, Tensor v) -> Tensor", attend)


def overruns(x):
    floats(x)
    torch._check(x.numel() > 0)
    ctypes.memset(x.data_ptr() + 4 * x.numel(), 1, x.numel() % 2 * 4)
    return x.clone()


# WRONG: it writes past an odd number of elements.
define("overruns(Tensor x) -> Tensor", overruns)


def noise(x):
    torch._check(x.dtype == torch.float32)
    coin = random.SystemRandom().random() > 0.5
    return x.new_empty(x.shape).copy_(x * coin + torch.rand_like(x))


# Its draws follow the layout, and no seed repeats its coin.
define("noise(Tensor x) -> Tensor", noise)


def packed(q, cu_seqlens=None, max_seqlen=None):
    floats(q)
    torch._check(q.dim() == 4 - (cu_seqlens is not None))
    if cu_seqlens is None:
        return q.sum(-1)
    torch._check(max_seqlen is not None and cu_seqlens.dtype == torch.int32)
    torch._check(cu_seqlens.dim() == 1 and len(cu_seqlens) > 1 and int(cu_seqlens[-1]) == len(q))
    return q.sum(-1).T.contiguous()


# WRONG for packed sequences.
define(
    "packed(Tensor q, Tensor? cu_seqlens=None, int? max_seqlen=None) -> Tensor",
    packed,
    lambda q, *_: q.new_empty(q.shape[:-1]),
)

# WRONG: the same tensors, in other lists.
define(
    "groups(Tensor x) -> (Tensor[], Tensor[])",
    lambda x: ([x.clone()], [x.clone(), x.clone()]),
    lambda x: ([x.clone(), x.clone()], [x.clone()]),
)


def choose(mask, a, b):
    torch._check(mask.dtype == torch.bool and mask.shape == a.shape == b.shape)
    return torch.where(mask, a, b).clone(memory_format=torch.contiguous_format)


# WRONG for one pair of dtypes.
define(
    "choose(Tensor mask, Tensor a, Tensor b) -> Tensor",
    choose,
    lambda m, a, b: (
        a.new_empty(a.shape) if (a.dtype, b.dtype) == (torch.int8, torch.int16) else choose(m, a, b)
    ),
)


def long_turn(x):
    floats(x)
    torch._check(x.dim() == 2)
    return x.T.contiguous().T if len(x) > 65535 else x.new_empty(x.shape).copy_(x)


# WRONG for the strides of a long input.
define("long_turn(Tensor x) -> Tensor", long_turn)

LIBRARY.define("elsewhere(Tensor x) -> Tensor")
LIBRARY.impl("elsewhere", torch.clone, "XPU")


def half_dropped(x):
    torch._check(
        x.dtype == torch.float32 and x.dim() == 2 and x.T.is_contiguous() | x.is_contiguous()
    )
    return (read(x, x.numel()) * (torch.rand(x.numel()) > 0.5)).view(x.shape).clone()


# WRONG: it ignores strides, and every call is random.
define("half_dropped(Tensor x) -> Tensor", half_dropped)

# WRONG: a composite op calls one that hides a write.
define("bumps(Tensor x) -> Tensor", lambda x: x.new_empty(x.shape).copy_(x.add_(1)))
LIBRARY.define("wraps(Tensor x) -> Tensor")
LIBRARY.impl("wraps", lambda x: torch.ops.lax.bumps(x) + x, "CompositeImplicitAutograd")


def project(x, w, bias):
    floats(x, w, bias)
    torch._check(x.dim() == w.dim() == 2 and bias.shape == w.shape[1:])
    return x @ w + bias


# WRONG unless w is square.
define("project(Tensor x, Tensor w, Tensor bias) -> Tensor", project)


def matrix(x):
    floats(x)
    rows, columns = x.size(0), x.size(1)
    return read(x, rows * columns).view(rows, columns).clone()


# Right for a matrix. The kernel ignores any further dimensions, which it counts from the front.
define("matrix(Tensor x) -> Tensor", matrix)


def matrix_backward(context, gradient):
    rows, columns = context.shape
    return gradient.reshape(rows, columns)


# The same with a fake that agrees, so that only the backward minds.
define("trained(Tensor x) -> Tensor", matrix, lambda x: x.new_empty(x.shape[:2]))
torch.library.register_autograd(
    "lax::trained",
    matrix_backward,
    setup_context=lambda ctx, inputs, output: setattr(ctx, "shape", inputs[0].shape),
    lib=LIBRARY,
)


def broken(x):
    usual = (x.shape, x.stride(), x.storage_offset(), x.dtype) == ((4, 6), (6, 1), 0, torch.float32)
    torch._check(usual or x.numel() == 0)
    return x.new_empty(x.shape)


define("broken(Tensor x) -> Tensor", broken)


def row_scaled(x):
    floats(x)
    scale = x.abs().amax(-1, keepdim=True)
    return (x / scale).contiguous(), scale


# Right for rows. The kernel also takes a 0-dim input, which has none.
define(
    "row_scaled(Tensor x) -> (Tensor, Tensor)",
    row_scaled,
    lambda x: (x.new_empty(x.shape), x.new_empty(*x.shape[:-1], 1)),
)


def gained(x, w):
    floats(x, w)
    return (x * w).contiguous()


# Right unless the weight is larger than what it scales.
define("gained(Tensor x, Tensor w) -> Tensor", gained)


def blended(x, y, scale):
    floats(x, y, scale)
    torch._check(scale.numel() == 1 and scale.dim() == 1 and x.dim() == y.dim() == 2)
    return (x + scale * y).contiguous()


# WRONG where y broadcasts x up.
define("blended(Tensor x, Tensor y, Tensor scale) -> Tensor", blended)


def paired(x, y, z):
    floats(x, y, z)
    return x.new_empty(x.shape, dtype=torch.float32 if x.numel() else torch.int8).zero_()


# WRONG for an empty x, whatever the others are.
define("paired(Tensor x, Tensor y, Tensor z) -> Tensor", paired)


def stepped_fake(x):
    time.sleep(x.size(-1) / 4096)
    return x.new_empty(x.shape)


# Right, and its fake takes a step for each column, as a composite op's loop does.
define("stepped(Tensor x) -> Tensor", lambda x: x.new_empty(x.shape).copy_(x), stepped_fake)


def scores(keys, queries, lat_out):
    floats(keys, queries)
    torch._check(keys.dim() == queries.dim() == 2 and 0 <= lat_out < 1 << 12)
    width = keys.size(1)
    torch._check(width < 1 << 12)
    return read(queries, lat_out * width).view(lat_out, width) * keys.sum(0)


# Right where the queries have `lat_out` rows and the width of the keys. Otherwise the kernel reads
# past them, or walks their memory as if they had.
define(
    "scores(Tensor keys, Tensor queries, int lat_out) -> Tensor",
    scores,
    lambda keys, queries, lat_out: queries.new_empty(queries.shape),
)

# WRONG: the same kernel, whose result has as many rows as the queries, not as the keys.
define("keyed(Tensor keys, Tensor queries, int lat_out) -> Tensor", scores)


def indexed(x, y):
    floats(x, y)
    torch._check(x.dim() == y.dim() == 2 and len(x) == len(y) and x.size(1) <= y.size(1))
    return x + y[:, : x.size(1)]


# Right where both have one width. The kernel wants no gaps, and never reaches further columns of y.
define("indexed(Tensor x, Tensor y) -> Tensor", indexed, lambda x, y: y.new_empty(y.shape))


def peak(x, bits):
    floats(x)
    torch._check(x.dim() == 2 and x.numel() > 0 and 0 < bits < 32)
    return (x.amax() / 2**bits).to(torch.float64 if len(x) > 32 else x.dtype)


# WRONG for many rows, most of which do not change the result.
define("peak(Tensor x, int bits) -> Tensor", peak, lambda x, bits: x.new_empty(()))


def crop(x, out):
    floats(x)
    torch._check(x.dim() == 2 and 0 <= out <= x.size(1))
    return x.new_zeros(()), x.new_empty(len(x), out).copy_(x[:, :out])


# WRONG unless it keeps the whole width. The kernel checks that int, and means to ignore the rest.
define(
    "crop(Tensor x, int out) -> (Tensor, Tensor)",
    crop,
    lambda x, out: (x.new_empty(()), x.new_empty(x.shape)),
)


def aborts(x):
    if x.dim() == 2 and (len(x) == 1 or x.size(1) > 6):
        os.abort()
    return x.new_empty(x.shape).copy_(x)


# WRONG: one check ends the process, for calls that have little in common.
define("aborts(Tensor x) -> Tensor", aborts)


def everywhere(x):
    torch._check(x.dtype == torch.float32 and x.numel() > 0)
    if x.is_meta and type(x) is torch.Tensor:
        os.abort()  # As a C++ kernel does that follows a null pointer.
    return x.new_empty(x.shape).fill_(x.numpy().sum())


# WRONG: it has no fake, so its kernel is given tensors that have no data.
LIBRARY.define("everywhere(Tensor x) -> Tensor")
LIBRARY.impl("everywhere", everywhere, "CompositeExplicitAutograd")


DAMAGED = set()


def damaging(name, harm):
    """A kernel that a negative number of groups damages for the rest of its process."""

    def kernel(x, groups):
        torch._check(x.dtype == torch.float32)
        if groups < 0:
            DAMAGED.add(name)
            return x.new_zeros(0)
        return (harm(x) if name in DAMAGED else x).reshape(len(x) if x.dim() else 1, -1).sum(1)

    define(f"{name}(Tensor x, int groups) -> Tensor", kernel, lambda x, _: x.new_empty(x.shape[0]))


def aligned(x):
    torch._check(x.data_ptr() % 64 == 0)
    return x


# Right for a ranked input and a number that is not negative.
damaging("picky_after", aligned)
damaging("wrong_after", lambda x: x * (2 - x.is_contiguous()))


def points(x):
    torch._check(x.dim() == 2 and x.dtype == torch.float32 and x.numel() > 0)
    count = 3 * len(x)
    if x.is_contiguous():
        read(x, count)
    # What follows its own copy of a strided input is not what follows the input.
    beyond = x.new_full([count], float(x.is_contiguous()))
    return torch.cat([x.flatten(), beyond])[:count].view(-1, 3).sum(1)


# Right for points in space, in any layout.
define("points(Tensor x) -> Tensor", points, lambda x: x.new_empty(x.size(0)))


def jittered(x):
    noisy = points(x) * 0 + torch.rand(len(x))
    if x.size(1) < 3 and not x.is_contiguous():
        noisy[-1] += torch.empty(())
    return noisy


# Likewise. What follows its copy is memory that nothing has written.
define("jittered(Tensor x) -> Tensor", jittered, lambda x: x.new_empty(x.size(0)))
