"""Custom ops for the tests of capture. The fault in `lookup`'s fake is planted."""

import os

import torch

library = torch.library.Library("shop", "DEF")
calls = []


def define(schema, fake=None):
    def register(kernel):
        library.define(kernel.__name__ + schema)
        library.impl(kernel.__name__, kernel, "CompositeExplicitAutograd")
        if fake:
            library.impl(kernel.__name__, fake, "Meta")
        return getattr(torch.ops.shop, kernel.__name__)

    return register


def need(condition):
    if not condition:
        raise ValueError("invalid call")


def lookup_fake(table, picks):
    need(table.dim() == 2 and picks.dim() == 1 and picks.dtype == torch.int64)
    return table.new_empty((len(picks), table.shape[1]), dtype=torch.float32)  # Not the table's.


@define("(Tensor table, Tensor picks) -> Tensor", lookup_fake)
def lookup(table, picks):
    need(table.dim() == 2 and picks.dim() == 1 and picks.dtype == torch.int64)
    return table.index_select(0, picks)


@define("(Tensor x) -> Tensor")
def double(x):
    return x * 2


@define("(Tensor x) -> Tensor")
def double_backward(x):
    return x * 2


torch.library.register_autograd("shop::double", lambda _, grad: double_backward(grad), lib=library)


@define("(Tensor x) -> Tensor")
def quadruple(x):
    return double(double(x))


@define("(Tensor x) -> Tensor")
def noisy(x):
    calls.append(x.shape)
    print("noisy ran")
    return x + torch.rand_like(x)


@define("(Tensor x, Tensor ends) -> Tensor")
def segment_sums(x, ends):
    need(ends[0] == 0 and ends[-1] == len(x) and (ends.diff() >= 0).all())
    return torch.stack([x[a:b].sum(0) for a, b in zip(ends, ends[1:])])


@define("(Tensor x) -> Tensor")
def heads(x):
    if x.shape[-1] != 192:
        os.abort()
    return x.clone()


@define("(Tensor packed, Tensor bias, int width) -> Tensor")
def gate(packed, bias, width):
    need(packed.shape[1] == 2 * width and bias.shape == (width,))
    return packed[:, :width] * packed[:, width:] + bias


@define("(Tensor x, Tensor keep) -> Tensor")
def select(x, keep):
    return x[keep]


@define("(Tensor p) -> Tensor")
def entropy(p):
    need(abs(p.sum() - 1) < 1e-3)
    return -(p * p.log()).sum()


@define("(Tensor image, Tensor rois) -> Tensor")
def crop(image, rois):
    return image.clone()


@define("(Tensor(a!) cursor, Tensor x) -> ()")
def advance(cursor, x):
    need(cursor.item() == 0)
    cursor += len(x)


@define("(Tensor x, Tensor y) -> Tensor")
def pair(x, y):
    return x + y


@define("(int n, Device device, str note, Generator? generator=None) -> Tensor")
def make(n, device, note, generator=None):
    return torch.zeros(n, device=device)
