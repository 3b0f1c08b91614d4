"""A user's model: what flows through each of its nodes, and what each meta side says will."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..worker.notation import quoted
from . import examples, sides
from .blame import judge, outputs_of, subgraphs_of
from .compare import differences, spell
from .model_file import Sizes, make_inputs, read_model
from .registry import Registry, op_name
from .sides import Refusal, Type
from .verdict import in_child

_TIMEOUTS = 5  # A whole model may take as long as so many cases.


def _op(node: Any) -> str:
    return "model::" + re.sub(r"\W", "_", node.op_type, flags=re.ASCII)


def _stored_types(infos: Any) -> dict[str, Type]:
    """ONNX Runtime takes a negative size for an unknown one."""
    return {
        name: each._replace(
            sizes=each.sizes
            and tuple(None if isinstance(s, int) and s < 0 else s for s in each.sizes)
        )
        for name, each in sides.stated_types(infos).items()
    }


def _as_stored(model: Any, feeds: dict[str, Any]) -> Any:
    """For a model that does not run bare: a contrib op may need its constants and their shapes.

    Its strings become constants, since ONNX Runtime takes none beside a dtype that NumPy lacks.
    """
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    constants = {each.name for each in copy.graph.initializer}
    for each in list(copy.graph.input):
        if each.name not in constants and feeds[each.name].dtype == object:
            copy.graph.initializer.append(numpy_helper.from_array(feeds[each.name], each.name))
            copy.graph.input.remove(each)
    return copy


class _Run(NamedTuple):
    """What flowed through the model for one set of inputs."""

    sizes: Sizes
    fill: Sequence[int]
    real: dict[str, Type]
    short_values: dict[str, Any]


class Model:
    """Its nodes go by their names, or by their first output's where that is none or not unique."""

    def __init__(self, path: str, sizes: list[str], timeout: float) -> None:
        self._seconds = _TIMEOUTS * timeout
        self._proto = read_model(path)
        self._sizes = make_inputs(path, self._proto, sizes)
        words = self._sizes[0].words
        self.summary = f"{path} with {words}" if words else path
        graph = self._proto.graph
        self._stored = _stored_types(graph.output), _stored_types(graph.value_info)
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
        self._runs: list[_Run] = []
        self._outcomes: dict[str, list[dict[str, str]]] = {}  # By side, run and node.
        self._wrong: set[tuple[str, int]] = set()  # Nodes, and a run where a meta side errs there.

    def ops(self) -> list[str]:
        return sorted({_op(node) for node in self._nodes.values()})

    def cases_of(self, op: str) -> list[str]:
        return [f"{op}({quoted(name)})" for name, node in self._nodes.items() if _op(node) == op]

    def is_unknown(self, op: str) -> bool:
        """Whether no inference is meant to know the op's nodes."""
        return all(self._is_unknown(node) for node in self._nodes.values() if _op(node) == op)

    def _is_unknown(self, node: Any) -> bool:
        domain = "" if node.domain == "ai.onnx" else node.domain
        opsets = {each.domain: each.version for each in self._proto.opset_import}
        try:
            schema = onnx.defs.get_schema(
                node.op_type, opsets.get(domain, opsets.get("ai.onnx", 1)), domain
            )
        except onnx.defs.SchemaError:
            return True
        return not (schema.has_type_and_shape_inference_function or schema.has_function)

    def prepare(self, side: str) -> None:
        """Gets the side's answers for all nodes, once. Raises Refusal if there are none."""
        if side in self._outcomes:
            return
        self._runs = self._runs or self._run_twice()
        self._outcomes[side] = [self._answers(side, number) for number in range(len(self._runs))]

    def _answers(self, side: str, number: int) -> dict[str, str]:
        run = self._runs[number]
        if side == "stored":
            types, refusal = self._wrong_or_else(run, *self._stored), None
        elif side in sides.META_SIDES:
            types, refusal = in_child(lambda: self._predict_both_ways(side, run), self._seconds)
        else:
            return self._real_outcomes(side, run)
        outcomes, wrong = judge(self._nodes, run.real, run.sizes.symbols, side, types, refusal)
        self._wrong.update((name, number) for name in wrong)
        return outcomes

    def outcome(self, side: str, op: str, name: Any) -> str:
        """In the first run that shows a meta side wrong at this node, if one does."""
        if not isinstance(name, str) or name not in self._nodes or _op(self._nodes[name]) != op:
            raise Refusal("not-applicable", "the model has no such node")
        self.prepare(side)
        number = next((n for n in range(len(self._runs)) if (name, n) in self._wrong), 0)
        return self._outcomes[side][number][name]

    def varied_ops(self, registry: Registry) -> list[str]:
        """The ops of the nodes that can stand alone as examples."""
        return sorted({op for op, _, _ in self._standalone(registry)})

    def examples_of(self, op: str, registry: Registry) -> list[str]:
        run = self._runs[0]
        values = self._feeds(run.sizes, run.fill)
        for name, (dtype, sizes, sequence) in run.real.items():
            if dtype and sizes is not None and not sequence:
                values[name] = np.broadcast_to(
                    np.zeros((), helper.tensor_dtype_to_np_dtype(dtype)), sizes
                )
        values.update(run.short_values)
        known = {tensor.name for tensor in self._proto.graph.initializer}
        known |= {node.output[0] for node in self._nodes.values() if node.op_type == "Constant"}
        lines = [
            examples.example_line(node, version, values, known)
            for own, node, version in self._standalone(registry)
            if own == op
        ]
        return [line for line in dict.fromkeys(lines) if line]

    def _real_outcomes(self, side: str, run: _Run) -> dict[str, str]:
        types = run.real
        if side in sides.ORT_PROVIDERS and side != "ort":
            types = self._run(side, run.sizes, [run.fill]).real
        elif side != "ort":
            types = sides.types_by(side, self._proto, self._feeds(run.sizes, run.fill))
        outcomes = {}
        for name, node in self._nodes.items():
            notes = ["the nodes inside its subgraphs are not checked"] * bool(subgraphs_of(node))
            if len(self._runs) == 1:
                notes.append("the model ran on no other inputs")
            elif run is not self._runs[0]:
                notes.append(f"with inputs of {list(run.fill)}; {run.sizes.words}".rstrip("; "))
            text = spell([types.get(output, Type()) for output in outputs_of(node)])
            outcomes[name] = "; ".join([text, *(f"notes({quoted(note)})" for note in notes)])
        return outcomes

    def _standalone(self, registry: Registry) -> list[tuple[str, Any, Any]]:
        found = []
        for node in self._nodes.values():
            op = op_name(node.domain, node.op_type)
            version = registry.version_in(self._proto, node)
            if version and not subgraphs_of(node):
                found.append((op, node, version))
        return found

    def _feeds(self, sizes: Sizes, fill: Sequence[int]) -> dict[str, Any]:
        feeds = {name: each._replace(values=fill).array() for name, each in sizes.inputs.items()}
        return feeds | {
            each.name: numpy_helper.to_array(each) for each in self._proto.graph.initializer
        }

    def _run_twice(self) -> list[_Run]:
        """First on inputs of 1, which masks and lengths need, or else of 0, which any index may be.

        Then on other values and, if the model takes them, at other sizes.
        """
        usual, *others = self._sizes
        first = in_child(lambda: self._run("ort", usual, [[1], [0]]), self._seconds)
        for sizes in (*others, usual):
            fills = [fill for fill in ([1, 0, 1], [0], [1]) if sizes != usual or fill != first.fill]
            with contextlib.suppress(Refusal):
                run = functools.partial(self._run, "ort", sizes, fills)
                return [first, in_child(run, self._seconds)]
        return [first]

    def _run(self, side: str, sizes: Sizes, fills: Sequence[Sequence[int]]) -> _Run:
        """On the first of the fills that the model takes."""
        refusals = []
        for fill, as_stored in itertools.product(fills, (False, True)):
            model, feeds = self._proto, self._feeds(sizes, fill)
            try:
                session = sides.ort_session(
                    _as_stored(model, feeds) if as_stored else model, side, as_stored
                )
                values = sides.ort(session, feeds)
            except Refusal as refusal:
                refusals.append(refusal)
                continue
            short = {name: value for name, value in values.items() if examples.is_short(value)}
            return _Run(sizes, fill, sides.real_types(values), short)
        raise refusals[1]

    def _predict_both_ways(self, side: str, run: _Run) -> tuple[dict[str, Type], Refusal | None]:
        """Symbols show a wrong symbol, and numbers a wrong formula."""
        symbolic, refusal = self._predict(side, run, symbolic=True)
        concrete, other_refusal = self._predict(side, run, symbolic=False)
        return self._wrong_or_else(run, symbolic, concrete), refusal or other_refusal

    @staticmethod
    def _wrong_or_else(
        run: _Run, first: dict[str, Type], second: dict[str, Type]
    ) -> dict[str, Type]:
        """Where a value has two types, the first if that is wrong and else the second."""
        symbols = dict(run.sizes.symbols)
        types = {**first, **second}
        for name, real in run.real.items():
            if name in first and differences(first[name], real, symbols):
                types[name] = first[name]
        return types

    def _predict(
        self, side: str, run: _Run, symbolic: bool
    ) -> tuple[dict[str, Type], Refusal | None]:
        """Changes the model, so it runs in a child."""
        graph = self._proto.graph
        for info in (each for each in graph.input if each.name in run.sizes.inputs):
            given = run.sizes.inputs[info.name]
            info.type.CopyFrom(
                helper.make_tensor_type_proto(given.dtype, given.shown if symbolic else given.sizes)
            )
        # Inference goes on past an op that ONNX does not know only if it is told that op's types.
        unknown = {
            name
            for node in graph.node
            if side == "infer" and self._is_unknown(node)
            for name in outputs_of(node)
            if not run.real[name].sequence
        }
        for info in (each for each in graph.output if each.name in unknown):
            info.type.CopyFrom(helper.make_tensor_type_proto(*run.real[info.name][:2]))
        refusal = None
        try:
            types = sides.META_SIDES[side](self._proto)
        except Refusal as error:
            if not any(node.name == error.node for node in graph.node):
                raise
            refusal = Refusal(error.status, error.message, error.node)
            types = sides.infer(self._proto, strict=False) if side == "infer" else {}
        return {name: each for name, each in types.items() if name not in unknown}, refusal
