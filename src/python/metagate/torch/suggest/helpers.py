"""Functions that a written module holds a copy of, if one of its fakes calls them."""

from __future__ import annotations

from typing import Any

import torch


def _empty_elementwise(shape: Any, dtype: Any, *operands: Any) -> Any:
    """A new tensor that is laid out as PyTorch's elementwise kernels lay out their result."""
    strides = [each.expand(shape).stride() for each in operands]

    def lies_outside(a: int, b: int) -> Any:  # The first operand that can tell decides.
        for stride in strides:
            if stride[a] != 0 and stride[b] != 0:
                if stride[a] != stride[b] or shape[a] > shape[b]:
                    return stride[a] >= stride[b]
        return None

    order = list(reversed(range(len(shape))))
    if not all(each.shape == shape and each.is_contiguous() for each in operands):
        for moving in range(1, len(order)):
            for inner in reversed(range(moving)):
                if (outside := lies_outside(order[inner], order[moving])) is None:
                    continue
                if not outside:
                    break
                order[inner], order[moving], moving = order[moving], order[inner], inner
    return torch.empty_permuted(shape, order[::-1], dtype=dtype, device=operands[0].device)


def _register_fake(name: str) -> Any:
    """`torch.library.register_fake`, for an op whose C++ expects its fake in another module."""

    def register(fake: Any) -> None:
        fake.library = torch.library.Library(name.partition("::")[0], "FRAGMENT")
        entry = torch._library.simple_registry.singleton.find(name)
        entry.fake_impl.register(fake, __file__, lib=fake.library, allow_override=True)

    return register


def _register_autocast(op: Any, device: str, result_dtype: Any = None) -> None:
    """Autocast is off inside a fake and in compiled code, so its effect must be outside the kernel.

    It casts the arguments to autocast's dtype; or with `result_dtype`, the results to that.
    """

    def cast(values: Any, dtype: Any) -> Any:
        def one(x: Any) -> Any:
            eligible = x.is_floating_point() and x.dtype.itemsize in (2, 4)
            return x.to(dtype) if eligible and x.device.type == device else x

        return torch.utils._pytree.tree_map_only(torch.Tensor, one, values)

    def rule(*args: Any, **kwargs: Any) -> Any:
        if result_dtype is None:
            args, kwargs = cast((args, kwargs), torch.get_autocast_dtype(device))
        with torch.autocast(device, enabled=False):
            result = op(*args, **kwargs)
        return result if result_dtype is None else cast(result, result_dtype)

    torch.library.impl(op.name(), f"Autocast{device.upper()}", rule)


BY_NAME = {
    helper.__name__: helper for helper in (_empty_elementwise, _register_fake, _register_autocast)
}
