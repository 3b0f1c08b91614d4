"""Turns a case into a node, and a side's answer for that into an outcome."""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from typing import Any

from onnx import AttributeProto, TensorProto

from ..worker.notation import Layout, map_leaves, status_text
from . import sides
from .compare import resolved, spell
from .registry import OPTION, Version, allowed_types, holds_indices, input_names
from .sides import Input, Node, Refusal, Type

# They select nothing, everything and unequal shares, and are alike or all distinct.
_OTHER_VALUES: list[Sequence[float]] = [[0], [1], [1, 0, 0], [2, -1, 0, 5, 1], range(97), [-1]]
NOTHING_INFERRED = "it infers nothing of the outputs"
_MOST_SESSIONS = 64
_SESSIONS: dict[str, Any] = {}


def _values(layout: Layout, indices: bool) -> Sequence[float]:
    if not layout.values:
        if indices:
            return [0]
        name = TensorProto.DataType.Name(layout.dtype)
        return [1, 0, 1] if name == "BOOL" else [1, 2, 3] if "INT" in name else [0.25, 0.5, 0.75]
    if not layout.values.startswith("["):
        raise Refusal("not-applicable", "this subject takes values only in line")
    values: list[float] = json.loads(layout.values.replace("nan", "NaN").replace("inf", "Infinity"))
    if 1 < len(values) < layout.elements <= 1 << 16 and values == sorted(values):
        return values + values[-1:] * (layout.elements - len(values))
    return values


def _input(given: Any, indices: bool = False) -> Any:
    if given is None:
        return None
    if not isinstance(given, Layout):
        raise Refusal("not-applicable", "an input is a tensor, or a list of them")
    shown = tuple(symbol or size for symbol, size in zip(given.symbols, given.sizes)) or given.sizes
    values = _values(given, indices)
    return Input(
        given.dtype, given.sizes, values, None if given.hidden_rank else shown, given.constant
    )


def _attribute(value: Any, kind: int) -> Any:
    if isinstance(value, Layout):
        return _input(value)
    if kind in (AttributeProto.FLOAT, AttributeProto.FLOATS):
        return map_leaves(float, value)
    return map_leaves(int, value) if kind in (AttributeProto.INT, AttributeProto.INTS) else value


def usual_outputs(schema: Any, shapes: Sequence[Any], attributes: dict[str, Any]) -> list[int]:
    """What a case without `_outputs` asks for: those that are required, or the parts of a split.

    `shapes` has the sizes of each input that is a tensor.
    """
    if schema.outputs and schema.outputs[-1].option == OPTION.Variadic:
        count = (dict(zip(input_names(schema), shapes)).get("split") or [0])[0]
        count = attributes.get("num_outputs") or len(attributes.get("split", ())) or count
        if 0 < count <= 64:
            return [1] * count
    return [1] * max(schema.min_output, 1)


def bind(version: Version, args: list[Any], kwargs: dict[str, Any]) -> Node:
    """An input that is given as None becomes an empty name, even at the end."""
    schema = version.schema
    names = input_names(schema)
    given = {**dict(zip(names, args)), **kwargs}
    count = max((i + 1 for i, name in enumerate(names) if name in given), default=0)
    inputs: list[Any] = []
    for name, formal in zip(names[:count], schema.inputs):
        make = functools.partial(_input, indices=holds_indices(schema, formal))
        value = map_leaves(make, given.get(name))
        inputs += (value or []) if formal.option == OPTION.Variadic else [value]
    attributes = {
        name: _attribute(given[name], int(attribute.type))
        for name, attribute in sorted(schema.attributes.items())
        if given.get(name) is not None
    }
    shapes = [each.sizes if isinstance(each, Input) else None for each in inputs]
    outputs = given.get("_outputs") or usual_outputs(schema, shapes, attributes)
    optional = bool(schema.inputs) and all(
        allowed.startswith("optional") for allowed in allowed_types(schema, schema.inputs[0])
    )
    return Node(schema.domain, schema.name, version.opset, inputs, attributes, outputs, optional)


def _tensors(node: Node) -> list[Input]:
    groups = [given if isinstance(given, list) else [given] for given in node.inputs]
    return [each for group in groups for each in group if each is not None]


def _with_inputs(node: Node, **fields: Any) -> Node:
    """The node with these fields of each input that is no constant replaced."""

    def change(given: Any) -> Any:
        if isinstance(given, list):
            return [change(each) for each in given]
        if given is None or given.constant:
            return given
        return given._replace(**{"shown": given.sizes, **fields})

    return node._replace(inputs=[change(given) for given in node.inputs])


def symbols_of(node: Node) -> dict[str, int]:
    symbols: dict[str, int] = {}
    for tensor in _tensors(node):
        for shown, size in zip(tensor.shown or (), tensor.sizes):
            if isinstance(shown, str) and symbols.setdefault(shown, size) != size:
                raise Refusal("not-applicable", f"{shown} stands for two sizes")
    return symbols


def _model(node: Node) -> Any:
    try:
        return sides.build(node)
    except MemoryError:
        raise
    except Exception as error:
        raise Refusal("not-applicable", f"no model holds this call: {error}") from None


def _session(side: str, node: Node) -> Any:
    """A session is told no sizes, so most variations can share one, which halves their cost."""
    dtypes = [
        [x.dtype for x in each[:1]] if isinstance(each, list) else each and each.dtype
        for each in node.inputs
    ]
    key = f"{side} {node._replace(inputs=[])} {dtypes}"
    if key not in _SESSIONS:
        if len(_SESSIONS) == _MOST_SESSIONS:
            del _SESSIONS[next(iter(_SESSIONS))]
        _SESSIONS[key] = sides.ort_session(_model(node), side)
    return _SESSIONS[key]


def _types(side: str, node: Node) -> list[Type]:
    symbols = symbols_of(node)
    if side in sides.META_SIDES:
        model = _model(node)
        has_body = any(each.g.input for each in model.graph.node[0].attribute)
        if has_body and any(each.shown is None for each in _tensors(node)):
            raise Refusal("not-applicable", "its body states the rank that the case hides")
        types = sides.META_SIDES[side](model)
    elif side in sides.ORT_PROVIDERS:
        types = sides.real_types(sides.ort(_session(side, node), sides.feeds_of(node)))
    else:
        types = sides.types_by(side, _model(node), sides.feeds_of(node))
    names = [f"y{i}" for i, asked in enumerate(node.outputs) if asked]
    return [resolved(types.get(name, Type()), symbols) for name in names]


def _accepts(side: str, node: Node) -> bool:
    try:
        _types(side, node)
    except Refusal:
        return False
    return True


def _follows_data(side: str, node: Node, usual: list[Type]) -> list[str]:
    """A remark for each rank and size that other values of the inputs change."""
    places: dict[tuple[int, int | None], None] = {}
    for values in _OTHER_VALUES if any(not each.constant for each in _tensors(node)) else []:
        try:
            others = _types(side, _with_inputs(node, values=values))
        except Refusal:
            continue
        for i, (own, other) in enumerate(zip(usual, others)):
            sizes, other_sizes = own.sizes or (), other.sizes or ()
            reranked = len(sizes) != len(other_sizes)
            places.update({(i, None): None} if reranked else {})
            for dim, size in enumerate(sizes):
                if reranked or size != other_sizes[dim]:
                    places[i, dim] = None
    return [f"follows_data({i}, {dim})" for i, dim in places]


def refusal_text(refusal: Refusal) -> str:
    remark = '; refuses("check")' if refusal.on_purpose else ""
    return status_text(refusal.status, refusal.message) + remark


def outcome(side: str, node: Node, with_data: bool) -> str:
    """Raises Refusal."""
    try:
        types = _types(side, node)
    except Refusal as refusal:
        # No check means to refuse a valid call just because it was told less about it.
        if refusal.on_purpose and any(each.shown != each.sizes for each in _tensors(node)):
            refusal.on_purpose = not _accepts(side, _with_inputs(node))
        raise
    if side in sides.META_SIDES:
        if all(not each.dtype and each.sizes is None for each in types):
            raise Refusal("not-applicable", NOTHING_INFERRED)
        return spell(types)
    return "; ".join([spell(types), *(_follows_data(side, node, types) if with_data else [])])
