"""Answers the engine's requests for ONNX."""

from __future__ import annotations

import functools
import os
from typing import Any

import onnx
import onnxruntime

from ..worker.channel import Message, UsageError, explain, one_line
from ..worker.notation import Unknown, decode, leaves
from ..worker.server import Worker
from . import calls, examples, reproducer, sides
from .compare import DTYPE_NAMES
from .model import Model
from .registry import Registry
from .sides import Refusal

_SIDES: list[Message] = [
    {"name": "infer", "role": "meta", "default": True},
    {"name": "ort-symbolic", "role": "meta"},
    {"name": "ort", "role": "real", "default": True, "consulted": True},
    {"name": "ort-cuda", "role": "real", "default": True, "device": "cuda"},
    {"name": "reference", "role": "real", "consulted": True},
]
_STORED: Message = {"name": "stored", "role": "meta", "default": True}


def _why_no_gpu() -> str:
    """The list of providers names those that were compiled in, whatever the machine has."""
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        return "this ONNX Runtime has no CUDA provider"
    node = sides.Node(
        "", "Neg", 13, [sides.Input(onnx.TensorProto.FLOAT, (2,), [1], (2,))], {}, [1]
    )
    try:
        sides.types_by("ort-cuda", sides.build(node), sides.feeds_of(node))
    except Refusal as refusal:
        return f"no usable CUDA device: {one_line(refusal.message, 160)}"
    return ""


class OnnxWorker(Worker):
    dtypes = {name: dtype for dtype, name in DTYPE_NAMES.items() if dtype}
    folders = (os.path.dirname(onnx.__file__), os.path.dirname(onnxruntime.__file__))
    memory_allowance = 512 << 20  # One node's inputs are small, so more is a size gone wrong.

    def __init__(self, model: Model | None, vary: bool) -> None:
        super().__init__()
        onnxruntime.set_default_logger_severity(4)
        onnxruntime.disable_telemetry_events()
        self._model = model
        default_ops = ["*::*"]
        if model:
            self.memory_allowance = Worker.memory_allowance * 4
            default_ops = ["model::*", *(model.varied_ops(Registry()) if vary else [])]
        self._varied = default_ops[1:]
        self.greeting = {
            "subject": "onnx",
            "version": f"{onnx.__version__}+ort{onnxruntime.__version__}",
            "sides": [{**side, "checks": ["data"]} for side in _SIDES] + [_STORED] * bool(model),
            "has": ["case-sensitive-names", "schemas", "reproducers"],
            "dtypes": list(self.dtypes),
            "default_ops": default_ops,
        }
        self.handlers.update(
            names=self._names, schemas=self._schemas, cases=self._cases, reproduce=self._reproduce
        )

    @functools.cached_property
    def _registry(self) -> Registry:
        """Made at first use, which is after the user's imports."""
        return Registry()

    def load(self, request: Message) -> Message:
        if "library" not in request:
            return super().load(request)
        path = os.path.abspath(request["library"])
        try:
            onnxruntime.SessionOptions().register_custom_ops_library(path)
        except Exception as error:
            cause = one_line(str(error)) if os.path.exists(path) else "no such file"
            raise UsageError(f"--load {request['library']}: {cause}") from None
        sides.LIBRARIES.append(path)
        return {}

    def open(self, request: Message) -> Message:
        side = request["side"]
        if side == "ort-cuda" and (why := _why_no_gpu()):
            return {"unavailable": why}
        if side == "ort-symbolic":
            try:
                sides.symbolic_inference()
            except Exception as error:
                return {"unavailable": explain(error)}
        if self._model and side == "ort-symbolic":
            try:
                self._model.prepare(side)
            except Refusal as refusal:
                return {"unavailable": one_line(refusal.message)}
        return {"hardware": self._model.summary} if self._model else {}

    def answer(self, side: str, op: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        try:
            if self._model and op.startswith("model::"):
                return self._model.outcome(side, op, [*args, *kwargs.values()][0])
            version = self._registry.find(op)
            if side == "stored" or version is None:
                raise Refusal(
                    "not-applicable",
                    "it answers only for the nodes of the model" if version else "no such op",
                )
            return calls.outcome(side, calls.bind(version, args, kwargs), "data" in self.checks)
        except Refusal as refusal:
            return calls.refusal_text(refusal)

    def _names(self, request: Message) -> Message:
        """The engine asks this of the first process before it forks any, so it warms that up."""
        examples.test_sources()
        if not self._model:
            return {"names": self._registry.names()}
        for side in ("ort", "infer", "stored"):
            try:
                self._model.prepare(side)
            except Refusal as refusal:
                cause = one_line(f"{refusal.status}: {refusal.message}")
                return {"error": f"{side} gives no answer for {self._model.summary}: {cause}"}
        return {"names": self._model.ops() + self._registry.names()}

    def _schemas(self, request: Message) -> Message:
        of_model = {
            "builtin": True,
            "parameters": [{"name": "node", "type": "string", "required": True}],
        }
        return {
            "schemas": [
                self._registry.describe(name)
                if self._registry.find(name)
                else {
                    "name": name,
                    "opaque": bool(self._model and self._model.is_unknown(name)),
                    **of_model,
                }
                for name in request["names"]
            ]
        }

    def _cases(self, request: Message) -> Message:
        op = request["op"]
        if self._model and op.startswith("model::"):
            return {"examples": self._model.cases_of(op), "exact": True}
        if self._model and op in self._varied:
            return {"examples": self._model.examples_of(op, self._registry)}
        return {"examples": examples.examples_of(op, self._registry)}

    def _reproduce(self, request: Message) -> Message:
        """A node of a model gets no script, so its dump has the line that reruns it."""
        ((op, keywords, *checks),) = request["forms"]
        values = decode(request["values"], self.dtypes, self.words)
        arguments = [values[index] for index in request["cases"][0][1 : -len(checks) or None]]
        version = self._registry.find(op)
        if version and not any(isinstance(leaf, Unknown) for leaf in leaves(arguments)):
            count = len(arguments) - len(keywords)
            node = calls.bind(version, arguments[:count], dict(zip(keywords, arguments[count:])))
            self.channel.send({"draft": reproducer.script(node, request)})
        return {}
