"""Runs a call through AOTAutograd with symbolic sizes, and holds it against the eager call."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from ...worker.channel import explain
from ...worker.notation import Layout, leaves, map_leaves, row_major
from .. import describe, gpu, ops
from ..attempt import Attempt
from . import backward, closeness
from .closeness import Results

_REPEATS = 20  # A coin that no seed repeats falls alike so often once in a million.


def compile_function(function: Callable[..., Any]) -> Any:
    from torch._functorch.aot_autograd import aot_function, make_boxed_func

    def as_it_is(graph: Any, inputs: Any) -> Any:
        return make_boxed_func(graph.forward)

    return aot_function(function, as_it_is, dynamic=True, keep_inference_input_mutations=True)


def _run(attempt: Attempt, wrap: Callable[[Any], Any], with_grad: bool) -> Results:
    """The call's results, or its gradients."""
    arguments = map_leaves(lambda a: a.detach() if torch.is_tensor(a) else a, attempt.build())
    inputs = backward.require_grad(attempt, arguments) if with_grad else []

    def call(*tensors: Any) -> Any:
        rest = iter(tensors)
        return attempt.form.call(
            map_leaves(lambda a: next(rest) if torch.is_tensor(a) else a, arguments)
        )

    attempt.side.seed(attempt.seed)
    # AOTAutograd saves the state of the GPU's generator, whatever the tensors are on.
    on_gpu = attempt.side.device.type == "cuda"
    with torch.enable_grad(), contextlib.nullcontext() if on_gpu else gpu.hidden():
        result = wrap(call)(*filter(torch.is_tensor, leaves(arguments)))
        if not with_grad:
            return closeness.results(attempt.form, arguments, result)
        outputs = [each for each in leaves(result) if getattr(each, "requires_grad", False)]
        incoming = [torch.full_like(output, 0.5) for output in outputs]
        found = backward.grad(outputs, inputs, incoming)
    return {i: gradient for i, gradient in enumerate(found) if gradient is not None}


def _compare(attempt: Attempt, with_grad: bool) -> str:
    try:
        eager = _run(attempt, lambda call: call, with_grad)
    except Exception:
        return ""  # It has no backward, or the other checks have found why.
    try:
        compiled = _run(attempt, compile_function, with_grad)
    except Exception as error:
        words = str(error).lower()
        stage = "functionalize" if "alias" in words or "functionaliz" in words else "trace"
        return describe.remark("fails", "traced backward" if with_grad else stage, explain(error))
    if "values" not in attempt.side.observes:
        return ""
    within = closeness.tolerance(eager.values())
    wrong = list(closeness.differences(compiled, eager, within))
    repeats = (_run(attempt, lambda call: call, with_grad) for _ in range(_REPEATS if wrong else 1))
    if any(closeness.differences(again, eager, within) for again in repeats):
        return describe.remark("unjudged", "random")
    if not wrong:
        return ""
    stage = "compiled gradients" if with_grad else "compiled values"
    return describe.remark("fails", stage, f"result {wrong[0]} differs from the eager one")


def _refuses_a_layout(attempt: Attempt) -> str:
    """Under the tag `flexible_layout`, the compiler hands the op whatever layout suits itself."""
    form = attempt.form
    if getattr(torch.Tag, "flexible_layout", None) not in getattr(form.function, "tags", ()):
        return ""

    def reversed_(leaf: Any) -> Any:
        if not isinstance(leaf, Layout) or leaf.storage or leaf.strides != row_major(leaf.sizes):
            return leaf
        return leaf._replace(strides=row_major(leaf.sizes[::-1])[::-1])

    call = attempt.call._replace(arguments=map_leaves(reversed_, attempt.call.arguments))
    try:
        _run(attempt.but(call=call), compile_function, with_grad=False)
    except Exception as error:
        return describe.remark("fails", "flexible layout", explain(error))
    return ""


def outcome(attempt: Attempt) -> str:
    arguments = attempt.build()
    # The compiler sees a composite op's calls, so it is their schemas that must be right.
    recorder = backward.CallRecorder()
    composite = (
        attempt.form.is_custom
        and attempt.form.schema
        and ops.has_kernel(attempt.form.function, "CompositeImplicitAutograd")
    )
    with recorder if composite else contextlib.nullcontext():
        result = attempt.invoke(arguments)
    text = attempt.text(arguments, result) + "".join(recorder.remarks)
    remark = _compare(attempt, with_grad=False) or _refuses_a_layout(attempt)
    if not remark and backward.has_autograd_kernel(attempt):
        remark = _compare(attempt, with_grad=True)
    attempt.side.finish()
    return text + remark
