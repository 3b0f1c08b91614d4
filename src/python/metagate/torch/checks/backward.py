"""Runs an op's backward, eagerly or on fake tensors. The outputs are the inputs' gradients."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ...worker.channel import explain
from ...worker.notation import Layout, leaves
from .. import describe, failures, fills, ops, sources
from ..attempt import Attempt, NotApplicable

_MOST_CALLS = 8
_MOST_INLINE = 256
_NO_FORMULA = re.compile(
    r"no autograd formula|(do(es)? ?n.t) support (auto|backward|gradient)"
    r"|(backward|gradient|autograd|differentia|derivative).{0,120}not (yet )?(support|implement)ed",
    re.IGNORECASE,
)


class CallRecorder(TorchDispatchMode):  # type: ignore[misc]
    """Notes the custom ops that are called, with the values of their small index tensors."""

    def __init__(self) -> None:
        super().__init__()
        self.remarks: dict[str, None] = {}

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op.namespace not in ops.BUILTIN and len(self.remarks) < _MOST_CALLS:
            try:
                call, tensors = describe.describe(op._schema, args, kwargs or {})
            except describe.Unspellable:
                return op(*args, **(kwargs or {}))
            marked = [_with_values(layout, t) for (_, layout), t in zip(call.tensors(), tensors)]
            self.remarks[describe.remark("calls", str(call.with_tensors(marked)))] = None
        return op(*args, **(kwargs or {}))


def _with_values(layout: Layout, tensor: Any) -> Layout:
    if tensor.dtype not in (torch.int32, torch.int64) or not 0 < tensor.numel() <= _MOST_INLINE:
        return layout
    return layout._replace(values=str(tensor.flatten().tolist()).replace(" ", ""))


def require_grad(attempt: Attempt, arguments: list[Any]) -> list[Any]:
    """Makes leaves of the tensors marked `:grad`, or else of all that can be, and returns them."""
    form = attempt.form
    marked = {
        name
        for name, leaf in form.named(attempt.call.arguments)
        if getattr(leaf, "requires_grad", 0)
    }
    inputs = [
        tensor
        for name, tensor in form.tensors(arguments).items()
        if fills.is_inexact(tensor.dtype)
        and not form.writes(name)
        and (name in marked or not marked)
    ]
    return [tensor.requires_grad_() for tensor in inputs]


def has_autograd_kernel(attempt: Attempt) -> bool:
    """Without one, what a kernel's own calls record is lost when the op is compiled."""
    op = attempt.form.function
    keys = ["Autograd", "CompositeImplicitAutograd", f"Autograd{attempt.side.device.type.upper()}"]
    known = [key for key in keys if hasattr(torch._C.DispatchKey, key)]
    return attempt.form.schema is None or ops.has_kernel(op, *known)


def incoming(output: Any, layout: str | None) -> Any:
    if layout == "expanded":  # As from `sum()`.
        return output.new_ones(()).expand(output.shape)
    if layout == "permuted":
        return output.new_ones(output.shape[::-1]).permute(list(range(output.dim()))[::-1])
    return output.new_ones(output.shape)


def grad(outputs: list[Any], inputs: list[Any], incoming: list[Any]) -> Any:
    """It runs on this thread, since a device keeps a pending error for each."""
    with torch.autograd.set_multithreading_enabled(False):
        return torch.autograd.grad(outputs, inputs, incoming, allow_unused=True)


def _declines_an_input(attempt: Attempt, message: str) -> bool:
    """Whether the op says that it has no gradient for one of its arguments."""
    name = rf"\b({'|'.join(map(re.escape, attempt.form.declared))})\b"
    of_it = rf"{name}\W+gradient|(gradient|differentia)\w* (for|of|with respect to) \W?{name}"
    return bool(
        re.search(rf"\b(not?|cannot)\b.{{0,30}}({of_it})|{name}\W+must not require grad", message)
    )


def _failure(attempt: Attempt, error: Exception) -> str:
    if not attempt.side.predicts and failures.classify(error, attempt.side, None)[0] == "crashed":
        raise error
    if "fork-based" in str(error):
        raise NotApplicable("a backward ran before this worker was forked, so it can run none")
    attempt.side.finish()
    attempt.side.refused_launch = ""  # It has not gone unnoticed.
    if "leaf tensor" in str(error):
        raise NotApplicable("the op takes gradients only of what other ops have computed")
    if attempt.side.predicts:
        stage = "traced backward"
    elif "not implemented for '" in str(error):
        stage = "backward kernel"
    elif (
        isinstance(error, NotImplementedError)
        or _NO_FORMULA.search(str(error))
        or _declines_an_input(attempt, str(error))
    ):
        return describe.remark("fails", "no formula")
    else:
        stage = "backward"
    return describe.remark("fails", stage, explain(error), *sources.callers(error))


def gradients(
    attempt: Attempt, arguments: list[Any], after_forward: Callable[[], None] = lambda: None
) -> tuple[Any, str]:
    """The gradients, and remarks. Raises only what the call would without them."""
    layout = attempt.call.settings["backward"]
    if not has_autograd_kernel(attempt):
        outputs = list(leaves(attempt.invoke(arguments)))
        if not any(torch.is_tensor(each) and fills.is_inexact(each.dtype) for each in outputs):
            raise NotApplicable("no output can have a gradient")
        return (), describe.remark("fails", "no formula")
    with torch.enable_grad():
        inputs = require_grad(attempt, arguments)
        try:
            result = attempt.invoke(arguments)
        except Exception as error:
            attempt.invoke(attempt.build())
            return (), _failure(attempt, error)
        after_forward()
        outputs = [each for each in leaves(result) if getattr(each, "requires_grad", False)]
        if not outputs or not inputs:
            raise NotApplicable("no output requires grad")
        outputs = outputs[:1] if layout == "first" else outputs
        try:
            given = [incoming(output, layout) for output in outputs]
        except Exception as error:
            raise NotApplicable(f"cannot make the incoming gradients: {explain(error)}") from None
        recorder = CallRecorder()
        try:
            with attempt.side.dispatching() if attempt.side.predicts else recorder:
                found = grad(outputs, inputs, given)
            attempt.side.finish()
        except Exception as error:
            return (), _failure(attempt, error)
    return found, "".join(recorder.remarks)


def text(attempt: Attempt, found: Any) -> str:
    return describe.outputs_text(found, [], [attempt.side.device.type])


def outcome(attempt: Attempt) -> str:
    found, remarks = gradients(attempt, attempt.build())
    return text(attempt, found) + remarks
