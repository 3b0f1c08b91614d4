"""A user's model: what flows through each of its nodes, and what each meta side says will."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from . import examples, sides
from .blame import Flow, judge, outputs_of, subgraphs_of
from .compare import differences, spell
from .model_file import make_inputs, read_model
from .registry import Registry, op_name, quoted
from .sides import Refusal, Type
from .verdict import in_child

_TIMEOUTS = 5  # A whole model may take as long as so many cases.


def _op(node: Any) -> str:
    return "model::" + re.sub(r"\W", "_", node.op_type, flags=re.ASCII)


class Model:
    """Its nodes go by their names, or by their first output's where that is none or not unique."""

    def __init__(self, path: str, sizes: list[str], timeout: float) -> None:
        self._seconds = _TIMEOUTS * timeout
        self._proto = read_model(path)
        self._inputs, self._symbols, words = make_inputs(path, self._proto, sizes)
        self.summary = f"{path} with {words}" if words else path
        graph = self._proto.graph
        self._stored = sides.stated_types(graph.output), sides.stated_types(graph.value_info)
        self._nodes: dict[str, Any] = {}
        for position, node in enumerate(graph.node):
            names = [node.name, *outputs_of(node), f"node {position}"]
            name = next(each for each in names if each and each not in self._nodes)
            self._nodes[name] = node
            node.name = f"n{position}"  # For finding it in a side's message.
        graph.ClearField("value_info")
        graph.ClearField("output")
        graph.output.extend(
            onnx.ValueInfoProto(name=name) for node in graph.node for name in outputs_of(node)
        )
        self._real: dict[str, Type] = {}
        self._fill = 1  # The value of every element of the inputs.
        self._short_values: dict[str, Any] = {}
        self._outcomes: dict[str, dict[str, str]] = {}  # By side and node.

    def ops(self) -> list[str]:
        return sorted({_op(node) for node in self._nodes.values()})

    def cases_of(self, op: str) -> list[str]:
        return [f"{op}({quoted(name)})" for name, node in self._nodes.items() if _op(node) == op]

    def prepare(self, side: str) -> None:
        """Gets the side's answers for all nodes, once. Raises Refusal if there are none."""
        if side in self._outcomes:
            return
        if not self._real:
            self._real, self._short_values, self._fill = in_child(self._run, self._seconds)
        flow = Flow(self._nodes, self._real, self._symbols)
        if side == "stored":
            self._outcomes[side] = judge(flow, side, self._wrong_or_else(*self._stored), None)
        elif side in sides.META_SIDES:
            types, refusal = in_child(lambda: self._predict_both_ways(side), self._seconds)
            self._outcomes[side] = judge(flow, side, types, refusal)
        else:
            self._outcomes[side] = self._real_outcomes(side)

    def outcome(self, side: str, op: str, name: Any) -> str:
        if not isinstance(name, str) or name not in self._nodes or _op(self._nodes[name]) != op:
            raise Refusal("not-applicable", "the model has no such node")
        self.prepare(side)
        return self._outcomes[side][name]

    def varied_ops(self, registry: Registry) -> list[str]:
        """The ops of the nodes that can stand alone as examples."""
        return sorted({op for op, _, _ in self._standalone(registry)})

    def examples_of(self, op: str, registry: Registry) -> list[str]:
        values = self._feeds(self._fill)
        for name, (dtype, sizes, sequence) in self._real.items():
            if dtype and sizes is not None and not sequence:
                values[name] = np.broadcast_to(
                    np.zeros((), helper.tensor_dtype_to_np_dtype(dtype)), sizes
                )
        values.update(self._short_values)
        known = {tensor.name for tensor in self._proto.graph.initializer}
        known |= {node.output[0] for node in self._nodes.values() if node.op_type == "Constant"}
        lines = [
            examples.example_line(node, version, values, known)
            for own, node, version in self._standalone(registry)
            if own == op
        ]
        return [line for line in dict.fromkeys(lines) if line]

    def _real_outcomes(self, side: str) -> dict[str, str]:
        types = self._real
        if side != "ort":
            types = sides.types_by(side, self._proto, self._feeds(self._fill))
        outcomes = {}
        for name, node in self._nodes.items():
            outcomes[name] = spell([types.get(output, Type()) for output in outputs_of(node)])
            if subgraphs_of(node):
                outcomes[name] += '; notes("the nodes inside its subgraphs are not checked")'
        return outcomes

    def _standalone(self, registry: Registry) -> list[tuple[str, Any, Any]]:
        found = []
        for node in self._nodes.values():
            op = op_name(node.domain, node.op_type)
            opsets = {
                op_name(each.domain, node.op_type): each.version
                for each in self._proto.opset_import
            }
            version = registry.find(f"{op}.{opsets.get(op)}")
            if version and not subgraphs_of(node):
                found.append((op, node, version))
        return found

    def _feeds(self, fill: int) -> dict[str, Any]:
        feeds = {name: each._replace(values=[fill]).array() for name, each in self._inputs.items()}
        return feeds | {
            each.name: numpy_helper.to_array(each) for each in self._proto.graph.initializer
        }

    def _run(self) -> tuple[dict[str, Type], dict[str, Any], int]:
        """With inputs of 1, which masks and lengths need, or else of 0, which any index may be."""
        session = sides.ort_session(self._proto, "ort")
        try:
            fill, values = 1, sides.ort(session, self._feeds(1))
        except Refusal:
            fill, values = 0, sides.ort(session, self._feeds(0))
        short = {name: value for name, value in values.items() if examples.is_short(value)}
        return sides.real_types(values), short, fill

    def _predict_both_ways(self, side: str) -> tuple[dict[str, Type], Refusal | None]:
        """Symbols show a wrong symbol, and numbers a wrong formula."""
        symbolic, refusal = self._predict(side, symbolic=True)
        concrete, other_refusal = self._predict(side, symbolic=False)
        return self._wrong_or_else(symbolic, concrete), refusal or other_refusal

    def _wrong_or_else(self, first: dict[str, Type], second: dict[str, Type]) -> dict[str, Type]:
        """Where a value has two types, the first if that is wrong and else the second."""
        symbols = dict(self._symbols)
        types = {**first, **second}
        for name, real in self._real.items():
            if name in first and differences(first[name], real, symbols):
                types[name] = first[name]
        return types

    def _predict(self, side: str, symbolic: bool) -> tuple[dict[str, Type], Refusal | None]:
        """Changes the model, so it runs in a child."""
        graph = self._proto.graph
        for info in (each for each in graph.input if each.name in self._inputs):
            given = self._inputs[info.name]
            info.type.CopyFrom(
                helper.make_tensor_type_proto(given.dtype, given.shown if symbolic else given.sizes)
            )
        # Inference goes on past an op that ONNX does not know only if it is told that op's types.
        functions = {(each.domain, each.name) for each in self._proto.functions}
        unknown = {
            name
            for node in graph.node
            if not onnx.defs.has(node.op_type, "" if node.domain == "ai.onnx" else node.domain)
            and (node.domain, node.op_type) not in functions
            for name in outputs_of(node)
            if side == "infer" and not self._real[name].sequence
        }
        for info in (each for each in graph.output if each.name in unknown):
            info.type.CopyFrom(helper.make_tensor_type_proto(*self._real[info.name][:2]))
        refusal = None
        try:
            types = sides.META_SIDES[side](self._proto)
        except Refusal as error:
            if not any(node.name == error.node for node in graph.node):
                raise
            refusal = Refusal(error.status, error.message, error.node)
            types = sides.infer(self._proto, strict=False) if side == "infer" else {}
        return {name: each for name, each in types.items() if name not in unknown}, refusal
