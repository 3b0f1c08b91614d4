"""What a case does to a program under `torch.compile`: wrong values, an error, or nothing seen."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Callable
from typing import Any

import torch

from ...worker.channel import one_line
from ...worker.notation import layouts, leaves, map_leaves
from .. import fills
from ..attempt import Attempt
from . import backward, closeness, values
from .closeness import Results

Consumer = Callable[[list[Any], list[Any]], list[Any]]  # Of the outputs and the arguments.


def _computes(outputs: list[Any], inputs: list[Any]) -> list[Any]:
    """Reads each output and each argument, and uses the outputs' sizes as numbers."""
    read = [tensor.to(torch.float32) * 2 for tensor in (*outputs, *inputs)]
    return [*read, *(torch.full((), sum(tensor.shape) + tensor.numel()) for tensor in outputs)]


def _keeps_dtype(outputs: list[Any], inputs: list[Any]) -> list[Any]:
    return [torch.empty_like(tensor).copy_(tensor) for tensor in outputs]


def _writes(outputs: list[Any], inputs: list[Any]) -> list[Any]:
    """Changes the first output, and reads whatever might share its memory."""
    outputs[0].fill_(1)
    return [tensor.clone() for tensor in (*outputs, *inputs)]


def _program(attempt: Attempt, consumer: Consumer) -> Callable[..., list[Any]]:
    function, keywords = attempt.form.function, attempt.form.keywords

    def program(*arguments: Any) -> list[Any]:
        count = len(arguments) - len(keywords)
        result = function(*arguments[:count], **dict(zip(keywords, arguments[count:])))
        outputs = [each for each in leaves(result) if isinstance(each, torch.Tensor)]
        return consumer(
            outputs, [each for each in leaves(arguments) if isinstance(each, torch.Tensor)]
        )

    return program


def _run(attempt: Attempt, program: Callable[..., list[Any]]) -> Results:
    settings = attempt.call.settings
    arguments = map_leaves(lambda a: a.detach() if torch.is_tensor(a) else a, attempt.build())
    inputs = backward.require_grad(attempt, arguments) if "backward" in settings else []
    attempt.side.seed()
    with contextlib.ExitStack() as stack:
        if dtype := settings.get("autocast"):
            stack.enter_context(torch.autocast(attempt.side.device.type, dtype=dtype))
        results = program(*arguments)
    outputs = [each for each in results if each.requires_grad]
    if inputs and outputs:
        incoming = [backward.incoming(each, settings["backward"]) for each in outputs]
        results += backward.grad(outputs, inputs, incoming)
    return {i: each for i, each in enumerate(results) if each is not None}


def _has_compiler() -> bool:
    return shutil.which(os.environ.get("CXX", "g++")) is not None


def _compiled(attempt: Attempt, program: Callable[..., list[Any]]) -> Results:
    settings = attempt.call.settings
    torch._dynamo.reset()
    backend = "inductor" if _has_compiler() else "aot_eager"
    dynamic = "symbolic" in settings or "compile" in settings
    function = torch.compile(program, backend=backend, fullgraph=True, dynamic=dynamic)
    if traced := settings.get("symbolic"):
        call = attempt.call._replace(arguments=traced)
        tensors = layouts(traced)
        plan = next(fills.plans(call.parameters_of_tensors(), tensors, [None] * len(tensors)))
        _run(attempt.but(call=call, plan=plan), function)
    return _run(attempt, function)


def _differ(found: Results, expected: Results, by_values: bool) -> bool:
    def outline(results: Results) -> Any:
        return [(key, tensor.shape, tensor.dtype) for key, tensor in results.items()]

    within = closeness.tolerance(expected.values())
    return outline(found) != outline(expected) or (
        by_values and bool(closeness.differences(found, expected, within))
    )


def _configured() -> contextlib.ExitStack:
    """No cache, since none of PyTorch's notices that a fake has changed."""
    import torch._inductor.config

    wanted: dict[Any, dict[str, Any]] = {
        torch._dynamo.config: {
            "capture_dynamic_output_shape_ops": True,
            "capture_scalar_outputs": True,
        },
        torch._inductor.config: {"fx_graph_cache": False, "compile_threads": 1},
        torch._functorch.config: {"enable_autograd_cache": False},
    }
    stack = contextlib.ExitStack()
    for config, options in wanted.items():
        stack.enter_context(config.patch({k: v for k, v in options.items() if hasattr(config, k)}))
    return stack


def _said(error: Exception) -> str:
    inner = getattr(error, "inner_exception", error)
    return one_line(f"{type(inner).__name__}: {inner}", 200)


def impact(attempt: Attempt) -> tuple[str, str]:
    """The name of an Impact of src/result/result.h, and a detail."""
    settings = attempt.call.settings
    if "devices" in settings and attempt.side.device.type == "cpu":
        return "", "it needs a GPU"
    if "values" in settings:
        remarks = values.outcome(attempt)
        if "unwritten(" in remarks or "layout_matters(" in remarks:
            return "wrong values", "eager code has them too"
    if attempt.side.refused_launch:
        return "error", "eager code leaves the next op an error too"
    errors = []
    by_values = "values" in attempt.side.observes
    for consumer in (_computes, _keeps_dtype, _writes):
        program = _program(attempt, consumer)
        try:
            eager, again = _run(attempt, program), _run(attempt, program)
        except Exception as error:
            if consumer is _computes:
                return "error", f"eager code raises too: {_said(error)}"
            continue
        try:
            with _configured():
                compiled = _compiled(attempt, program)
        except Exception as error:
            errors.append(_said(error))
            continue
        if _differ(compiled, eager, by_values) and not _differ(again, eager, by_values):
            return "wrong values", "compiled code computes something else than eager code, silently"
    if errors:
        return "error", errors[0]
    if not by_values:
        return "", "it compiles and runs, but a dry run has no values to compare"
    return "no effect seen", "" if _has_compiler() else "Inductor did not run: no C++ compiler"
