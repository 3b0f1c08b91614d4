"""Ops that give up on a slip, beside true faults that look alike. All are model-labelled."""

import ctypes
import os

import torch

LIBRARY = torch.library.Library("slips", "DEF")


def like(x, *_, **__):
    return x.new_empty(x.shape)


def define(schema, kernel, fake=like, backward=None):
    name = schema.partition("(")[0]
    LIBRARY.define(schema)
    LIBRARY.impl(name, kernel, "CPU")
    if fake:
        torch.library.register_fake(f"slips::{name}", fake, lib=LIBRARY)
    if backward:
        torch.library.register_autograd(
            f"slips::{name}",
            lambda ctx, gradient: (
                backward(gradient, *ctx.inputs),
                *[None] * (len(ctx.inputs) - 1),
            ),
            setup_context=lambda ctx, inputs, output: setattr(ctx, "inputs", inputs),
            lib=LIBRARY,
        )


def matrix(x):
    torch._check(x.dim() == 2 and x.dtype == torch.float32)


def copy(x, *_):
    return like(x).copy_(x)


def invert(order):
    torch._check(order.dim() == 1 and order.dtype == torch.int64)
    torch._check(bool(((order >= 0) & (order < len(order))).all()))
    return like(order).scatter_(0, order, torch.arange(len(order)))


# Right for a permutation.
define("invert(Tensor order) -> Tensor", invert)


def bounded(x, offsets):
    matrix(x)
    torch._check(offsets.dim() == 1 and len(offsets) > 1 and offsets.dtype == torch.int64)
    out, rows = like(x), slice(int(offsets[0]), int(offsets[-1]))
    out[rows] = x[rows]
    return out


# WRONG: the rows after the last bound are never written.
define("bounded(Tensor x, Tensor offsets) -> Tensor", bounded)


def masked(x, mask=None):
    matrix(x)
    return copy(x) if mask is None or mask.shape == x.shape else like(x)


# Right for a mask of its input's shape. For another it returns at once, as if it had logged why.
define("masked(Tensor x, Tensor? mask=None) -> Tensor", masked)


def holed(x, mask=None):
    matrix(x)
    if mask is None:
        return copy(x)
    torch._check(mask.shape == x.shape)
    out = like(x)
    out[mask > 0] = x[mask > 0]
    return out


# WRONG: what the mask leaves out is never written.
define("holed(Tensor x, Tensor? mask=None) -> Tensor", holed)


def summed(x, index):
    torch._check(x.dim() == index.dim() == 1 and x.dtype == torch.float32)
    torch._check(index.dtype == torch.int64 and bool(((index >= 0) & (index < 4)).all()))
    return x.new_zeros(4).index_add_(0, index[: len(x)], x[: len(index)]) / max(len(index), 1)


# Right for an index of each element, and its backward takes no other.
define(
    "summed(Tensor x, Tensor index) -> Tensor",
    summed,
    lambda x, index: x.new_empty(4),
    lambda gradient, x, index: gradient[index].reshape(x.shape),
)


def gathered(x, index):
    matrix(x)
    torch._check(index.dim() == 1 and index.dtype == torch.int64)
    torch._check(bool(((index >= 0) & (index < len(x))).all()))
    return x[index].contiguous()


# WRONG: the backward makes a row for each index, and the example has as many as rows.
define(
    "gathered(Tensor x, Tensor index) -> Tensor",
    gathered,
    lambda x, index: x.new_empty(index.size(0), x.size(1)),
    lambda gradient, x, index: torch.zeros_like(gradient).index_add(0, index, gradient),
)


def grouped(x, index, count=None):
    torch._check(x.dim() == 1 and x.shape == index.shape and x.dtype == torch.float32)
    torch._check(index.dtype == torch.int64 and bool(((index >= 0) & (index < 4)).all()))
    torch._check(count is None or 4 <= count < 64)
    out = x.new_empty(count or 4)
    out[:4].zero_().index_add_(0, index, x)
    return out


# WRONG: the groups after the fourth are never written.
define(
    "grouped(Tensor x, Tensor index, int? count=None) -> Tensor",
    grouped,
    lambda x, index, count=None: x.new_empty(count or 4),
)


def memory(tensor):
    """Its elements, as a kernel sees them that takes them for f32."""
    if tensor.dtype == torch.float32:
        return tensor
    out = torch.empty(tensor.shape)
    ctypes.memmove(out.data_ptr(), tensor.data_ptr(), 4 * tensor.numel())
    return out.nan_to_num()


def added(read):
    def kernel(x, y):
        matrix(x)
        torch._check(x.shape == y.shape and y.dtype in (torch.float16, x.dtype, torch.float64))
        return copy(x + read(y))

    return kernel


# Right for one dtype.
define("misread(Tensor x, Tensor y) -> Tensor", added(memory))


def converted(y):
    if y.dtype == torch.float32:
        return y
    torch._check(y.is_contiguous() or y.T.is_contiguous())
    return y.as_strided(y.shape, (y.size(1), 1)).float()


# WRONG: it converts another dtype, and ignores its strides then.
define("converting(Tensor x, Tensor y) -> Tensor", added(converted))


def padded(x, pad):
    matrix(x)
    torch._check(0 <= pad < 64)
    return torch.cat([copy(x), x.new_zeros(len(x), pad)], 1).contiguous()


# WRONG: the backward cuts all off where nothing was added.
define(
    "padded(Tensor x, int pad) -> Tensor",
    padded,
    lambda x, pad: x.new_empty(x.size(0), x.size(1) + pad),
    lambda gradient, x, pad: gradient[:, :-pad],
)


def sliced(x, groups):
    matrix(x)
    return copy(x)


# WRONG: the backward takes an even batch alone. The int equals the batch by chance.
define(
    "sliced(Tensor x, int groups) -> Tensor",
    sliced,
    backward=lambda gradient, x, groups: gradient[: x.size(0) // 2 * 2],
)


def packed(x, bits):
    matrix(x)
    torch._check(bits != 0 and abs(bits) <= 8)
    return x.new_zeros(len(x), x.size(1) * abs(bits) // 8)


def packed_fake(x, bits):
    return x.new_empty(x.size(0), x.size(1) * max(bits, 0) // 8)


# Right for any number of bits.
define("packed(Tensor x, int bits) -> Tensor", packed, packed_fake)

# WRONG for a negative shift, which may well have a meaning.
define("shifted(Tensor x, int shift) -> Tensor", packed, packed_fake)


def early(x, y):
    if x.numel() == 0:
        return y.new_empty(x.shape)
    matrix(x)
    torch._check(x.dtype == y.dtype and x.shape == y.shape)
    return copy(x + y)


# Right for one dtype, which it does not check if there is nothing to do.
define("early(Tensor x, Tensor y) -> Tensor", early)


def lengths(x):
    matrix(x)
    flat = torch.cat([x.flatten(), x.new_zeros(3 * len(x))])
    return flat[: 3 * len(x)].view(-1, 3).sum(1)


# Right for points in space. Its kernel takes any memory for them, and its backward minds.
define(
    "lengths(Tensor x) -> Tensor",
    lengths,
    lambda x: x.new_empty(x.size(0)),
    lambda gradient, x: gradient[:, None].expand(-1, 3),
)


def pooled(x):
    matrix(x)
    return x[:, : x.size(1) // 2 * 2].reshape(len(x), x.size(1) // 2, 2).sum(2).contiguous()


# WRONG for an odd width, whose last column the kernel means to ignore.
define("pooled(Tensor x) -> Tensor", pooled, lambda x: x.new_empty(x.size(0), (x.size(1) + 1) // 2))


def looked_up(table, indices, power):
    matrix(table)
    torch._check(indices.dim() == 1 and indices.dtype == torch.int64)
    out = table.new_empty(len(indices), table.size(1))
    found = (indices >= 0) & (indices < len(table)) & (power >= 0)
    out[found] = table[indices[found]]
    return out


# Right for indices in range, and a power that is not negative.
define(
    "looked_up(Tensor table, Tensor indices, float power) -> Tensor",
    looked_up,
    lambda table, indices, power: table.new_empty(indices.size(0), table.size(1)),
)


def sampled(name, complaint):
    def backward(ctx, gradient):
        if ctx.needs_input_grad[1]:
            raise ValueError(complaint)
        return gradient, None

    define(f"{name}(Tensor x, Tensor grid) -> Tensor", copy)
    torch.library.register_autograd(f"slips::{name}", backward, lib=LIBRARY)


# Right: it says that it has no gradient for its grid.
sampled("declining", "this op does not compute a grid gradient")

# WRONG: it means to have one.
sampled("failing", "the gradient does not have the shape of grid")


def refuse_a_leaf(ctx, inputs, output):
    if inputs[0].is_leaf:
        raise ValueError("x must not be a leaf tensor")


# Right, for what an earlier op has computed.
define("inner(Tensor x) -> Tensor", copy)
torch.library.register_autograd(
    "slips::inner", lambda ctx, gradient: gradient, setup_context=refuse_a_leaf, lib=LIBRARY
)


def unpacked(x, scale):
    torch._check(x.dim() == 2 and scale.shape == x.shape[:1] and scale.dtype == torch.float32)
    return copy(x.to(torch.complex64 if x.is_complex() else scale.dtype) * scale[:, None])


# Right for real numbers.
define(
    "unpacked(Tensor x, Tensor scale) -> Tensor",
    unpacked,
    lambda x, scale: scale.new_empty(x.shape),
)

# WRONG for complex numbers, which an elementwise op may well be given.
define("magnitude(Tensor x) -> Tensor", lambda x: copy(x.abs()))


def define_for_cuda(name, fake):
    LIBRARY.define(f"{name}(Tensor x, Tensor weight) -> Tensor")
    LIBRARY.impl(name, like, "CUDA")
    torch.library.register_fake(f"slips::{name}", fake, lib=LIBRARY)


def by_weight(x, weight):
    torch._check(x.dim() == 2 and weight.dim() == 1 and x.size(1) > 0 and weight.size(0) > 0)
    return x.new_empty(x.size(0), x.size(1) // weight.size(0) * weight.size(0))


# Right for a weight that fits its rows.
define_for_cuda("normed", by_weight)

# WRONG for a weight that is broadcast.
define_for_cuda("weighted", lambda x, weight: by_weight(x, weight)[:, : weight.size(0)].clone())


def wants_a_constant(x, n):
    if not isinstance(n, int):
        raise ValueError("n must be a constant")
    return like(x)


# Right for a mode, and WRONG for an int that is a size.
define("moded(Tensor x, SymInt n) -> Tensor", copy, wants_a_constant)


def undefined(x):
    torch._check(x.dtype == torch.float32)
    return copy(x) if x.dim() <= 2 else x.new_full([x.numel()], torch.nan)


# WRONG for more dimensions, where its NaNs are written like any other result.
define("undefined(Tensor x) -> Tensor", undefined)


def points_fake(x):
    torch._check(x.dim() == 2 and x.size(1) == 3)
    return like(x)


# Right: it is meant for points in space, though its kernel would take any rows.
define("points(Tensor x) -> Tensor", copy, points_fake)

# Right: the overload is for a runtime that plans its memory, and no compiler could take it.
define("planned(Tensor x) -> Tensor", copy)
define("planned.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)", lambda x, out: out.copy_(x), None)

# WRONG: a compiler would take this overload, if it had a fake.
define("forgotten(Tensor x) -> Tensor", copy)
define("forgotten.twice(Tensor x, int n) -> Tensor", copy, None)


def convolved(x, weight):
    torch._check(x.dim() == weight.dim() == 4 and x.dtype == weight.dtype == torch.float32)
    torch._check(x.is_contiguous() and weight.is_contiguous())
    torch._check(min(*x.shape, *weight.shape) > 1)
    return torch.conv2d(x.permute(0, 3, 1, 2), weight)


# Right. On the meta device PyTorch's convolution has another memory format than on the CPU.
define("convolved(Tensor x, Tensor weight) -> Tensor", convolved, convolved)


def cast(x, weight):
    torch._check(x.dim() == 2 and weight.shape == (x.size(1), x.size(1)))
    torch._check(x.dtype == weight.dtype == torch.float32)
    product = x @ weight
    return product if product.dtype == x.dtype else product.T.contiguous().T


# WRONG under autocast, which changes both its dtype and its layout.
define("cast(Tensor x, Tensor weight) -> Tensor", cast)


def scaled(x, y):
    torch._check(x.dim() == 2 and y.shape == x.shape[1:])
    return copy(x * y)


# WRONG wherever y has the wider dtype.
define("scaled(Tensor x, Tensor y) -> Tensor", scaled)


def shaped(x, y):
    matrix(x)
    matrix(y)
    return x.new_zeros(len(y), x.size(1)), x.new_zeros(len(x), y.size(1))


# WRONG in two outputs, since its fake takes the sizes of x for those of y.
define("shaped(Tensor x, Tensor y) -> (Tensor, Tensor)", shaped, lambda x, y: (like(x), like(x)))


def define_anywhere(name, kernel):
    LIBRARY.define(f"{name}(Tensor x) -> Tensor")
    LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(f"slips::{name}", lambda x: torch.empty(x.dim()), lib=LIBRARY)


# Right: on any device, its result is on the host.
define_anywhere("on_host", lambda x: torch.zeros(x.dim()))

# WRONG: its result is beside its input.
define_anywhere("beside", lambda x: torch.zeros(x.dim(), device=x.device))


def biased(x, bias):
    matrix(x)
    matrix(bias)
    torch._check(x.size(1) == bias.size(1))
    if len(bias) not in (1, len(x)):
        os.abort()
    return copy(x + bias)


# Right for one row of bias, or one for each row of x.
define("biased(Tensor x, Tensor bias) -> Tensor", biased)


def define_with_callee(name, dim):
    def fake(gradient):
        sizes = list(gradient.shape)
        sizes[dim] = max(sizes[dim], 1)
        return gradient.new_empty(sizes)

    def kernel(x):
        matrix(x)
        return copy(x)

    define(f"{name}_backward(Tensor gradient) -> Tensor", kernel, fake)
    callee = getattr(torch.ops.slips, f"{name}_backward")
    define(f"{name}(Tensor x) -> Tensor", kernel, backward=lambda gradient, x: callee(gradient))


# The op that the backward calls is right if there are features, and WRONG for an empty batch.
define_with_callee("featureless", 1)
define_with_callee("batchless", 0)


def define_haunted(name, is_haunted):
    shapes = set()

    def kernel(x):
        torch._check(x.dtype == torch.float32 and x.dim() >= 2)
        shapes.add(x.shape)
        misreads = len(shapes) > 1 and is_haunted(x) and x.stride(-1) == 2
        return copy(x.as_strided(x.shape, like(x).stride()) if misreads else x)

    define(f"{name}(Tensor x) -> Tensor", kernel)


# After a call of another shape these ignore strides: for another rank, and WRONGLY for a matrix.
define_haunted("haunted_stack", lambda x: x.dim() > 2)
define_haunted("haunted_matrix", lambda x: x.dim() == 2)
