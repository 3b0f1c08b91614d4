"""Example lines: from a node of any model, and from ONNX's node tests."""

from __future__ import annotations

import functools
import importlib
import pathlib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from unittest import mock

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper
from onnx.backend.test.case import node as node_tests

from ..worker.notation import quoted
from . import registry, sides
from .calls import usual_outputs
from .compare import DTYPE_NAMES
from .registry import OPTION, Version
from .untested import EXAMPLES

_MOST_SHORT = 12  # The engine varies the values of an input with no more elements than this.
_MOST_IN_ATTRIBUTE = 4096


def _spell_tensor(value: Any, mark: str = "") -> str:
    """With `=` or `~` for `mark`, the values follow it."""
    dtype, sizes, _ = sides.real_type(value)
    text = f"{DTYPE_NAMES[dtype]}[{','.join(map(str, sizes or ()))}]"
    if not mark or not isinstance(value, np.ndarray) or value.dtype.kind in "OSUc":
        return text
    if value.dtype.kind in "biu":
        numbers = [min(int(number), (1 << 63) - 1) for number in value.flat]
        return f"{text}{mark}{numbers}"
    return f"{text}{mark}{[float(str(number)) for number in value.flat]}"


def is_short(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim <= 1 and value.size <= _MOST_SHORT


def _is_shape_like(schema: Any, formal: Any, values: list[Any]) -> bool:
    """Whether the values of a short input may decide the outputs' sizes, unlike those of data."""
    if formal.option == OPTION.Variadic:
        return False
    if registry.holds_indices(schema, formal):
        return True
    if formal.differentiation_category.name == "Differentiable":
        return False
    scalars_only = all(isinstance(value, np.ndarray) and value.ndim == 0 for value in values)
    return bool(scalars_only or formal.type_str != schema.inputs[0].type_str)


def _spell_graph(graph: Any, keeps_ranks: bool) -> str:
    """Without the shapes that would hold for the example alone. Its scalars stay scalars."""
    body = onnx.GraphProto()
    body.CopyFrom(graph)
    for tensor in sides.tensor_types([*body.input, *body.output]):
        for dim in tensor.shape.dim:
            dim.Clear()
        if tensor.shape.dim and not keeps_ranks:
            tensor.ClearField("shape")
    body.ClearField("value_info")
    return quoted(" ".join(onnx.printer.to_text(body).split()))


def _spell_attribute(attribute: Any, schema: Any) -> str:
    value = helper.get_attribute_value(attribute)
    if attribute.type == AttributeProto.TENSOR:
        array = numpy_helper.to_array(value)
        return _spell_tensor(array, "=" if array.size <= _MOST_IN_ATTRIBUTE else "")
    if attribute.type == AttributeProto.GRAPH:
        return _spell_graph(value, keeps_ranks=schema.name == "Scan")  # Its kernel needs them.
    if registry.names_a_dtype(schema.attributes[attribute.name]):
        return DTYPE_NAMES[value] if value else "None"
    return registry.spell_plain(value)


def example_line(
    node: Any, version: Version, values: Mapping[str, Any], constants: Collection[str]
) -> str | None:
    """None if the notation cannot spell the node. `values` has those of its inputs, by name."""
    schema = version.schema
    given = [values.get(name) for name in node.input if name]
    unspellable = (AttributeProto.SPARSE_TENSOR, AttributeProto.TYPE_PROTO)
    if any(not sides.real_type(value).dtype for value in given) or any(
        each.type in unspellable or each.name not in schema.attributes for each in node.attribute
    ):
        return None

    def spell(name: str, formal: Any) -> str:
        value = values.get(name)
        if isinstance(value, list):
            return f"[{', '.join(map(_spell_tensor, value))}]"
        matters = is_short(value) and _is_shape_like(schema, formal, given)
        return _spell_tensor(value, "~="[name in constants] * matters) if name else "None"

    arguments = []
    for i, formal in enumerate(schema.inputs[: len(node.input)]):
        if formal.option == OPTION.Variadic:
            arguments.append(f"[{', '.join(spell(name, formal) for name in node.input[i:])}]")
        else:
            arguments.append(spell(node.input[i], formal))
    attributes = sorted(node.attribute, key=lambda each: str(each.name))
    arguments += [f"{each.name}={_spell_attribute(each, schema)}" for each in attributes]
    outputs = [int(bool(name)) for name in node.output]
    plain = {each.name: helper.get_attribute_value(each) for each in attributes}
    shapes = [sides.real_type(values.get(name)).sizes for name in node.input]
    if outputs != usual_outputs(schema, shapes, plain):
        arguments.append(f"_outputs={outputs}")
    return f"{registry.op_name(schema.domain, schema.name)}.{version.opset}({', '.join(arguments)})"


@functools.cache
def test_sources() -> dict[str, str]:
    """The text of each module of node tests, by the module's name."""
    root = pathlib.Path(node_tests.__file__).parent
    return {
        ".".join(
            [node_tests.__name__, *path.relative_to(root).with_suffix("").parts]
        ): path.read_text("utf-8")
        for path in sorted(root.rglob("[!_]*.py"))
    }


def _node_tests(op_type: str) -> Iterator[Any]:
    """Importing a module runs its tests. All of them take seconds, so only those that name the op
    are imported, and a process must ask for one op only."""

    def import_some(_: object) -> None:
        for name, text in test_sources().items():
            if re.search(rf'"{op_type}"|\bclass {op_type}\(', text):
                importlib.import_module(name)

    with mock.patch.object(node_tests, "import_recursive", import_some):
        tests = node_tests.collect_testcases(op_type)
    return (test for test in tests if [n.op_type for n in test.model.graph.node] == [op_type])


def _as_value(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_value(element) for element in value]
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return None if value is None else np.asarray(value)


def examples_of(op: str, ops: registry.Registry) -> list[str]:
    lines = []
    for test in _node_tests(op.partition("::")[2]):
        (node,) = test.model.graph.node
        version = ops.version_in(test.model, node)
        inputs = [each.name for each in test.model.graph.input]
        values = dict(zip(inputs, map(_as_value, test.data_sets[0][0])))
        if version and (line := example_line(node, version, values, inputs)):
            lines.append(line)
    own = [line for line in EXAMPLES if line.startswith(f"{op}.") and ops.find(line.split("(")[0])]
    return list(dict.fromkeys(lines + own))
