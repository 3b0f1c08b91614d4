"""What ONNX's inference, ONNX Runtime and the reference evaluator each say of a model.

A reproducer holds this file whole, so it imports nothing of metagate.
"""

from __future__ import annotations

import functools
import importlib.util
import math
import os
import re
import traceback
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import onnx
import onnx.reference
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

LIBRARIES: list[str] = []  # Those that hold the user's kernels.


class Type(NamedTuple):
    """What is known of a value. A size is a number, a symbol or formula, or None."""

    dtype: int = TensorProto.UNDEFINED
    sizes: tuple[int | str | None, ...] | None = None
    sequence: bool = False  # Then the rest is what its elements share.


class Refusal(Exception):
    """A side has no outputs to give. `status` is metagate's word for why."""

    def __init__(self, status: str, message: str, node: str = "", on_purpose: bool = False):
        super().__init__(status, message, node, on_purpose)
        self.status, self.message, self.node, self.on_purpose = status, message, node, on_purpose


class Input(NamedTuple):
    """A tensor, and what inference is told of it."""

    dtype: int
    sizes: tuple[int, ...]
    values: Sequence[float]  # Repeated until they fill it.
    shown: tuple[int | str, ...] | None  # Its sizes or symbols for them; None hides the rank.
    constant: bool = False

    def array(self) -> Any:
        count = math.prod(self.sizes)
        numbers = np.tile(self.values, count // len(self.values) + 1)[:count].reshape(self.sizes)
        if self.dtype == TensorProto.STRING:
            return numbers.astype(str).astype(object)
        return numbers.astype(helper.tensor_dtype_to_np_dtype(self.dtype))


class Node(NamedTuple):
    """One call. An input that is a list is a sequence, and an output of 0 is not asked for."""

    domain: str
    op_type: str
    opset: int
    inputs: list[Input | list[Input] | None]
    attributes: dict[str, Any]
    outputs: list[int]
    optional: bool = False  # Its inputs have the type optional(...).


def _declared(given: Input | list[Input], optional: bool) -> Any:
    if isinstance(given, Input):
        declared = helper.make_tensor_type_proto(given.dtype, given.shown)
    else:
        shared = shared_type([Type(each.dtype, each.shown) for each in given])
        element = helper.make_tensor_type_proto(shared.dtype or TensorProto.FLOAT, shared.sizes)
        declared = helper.make_sequence_type_proto(element)
    return helper.make_optional_type_proto(declared) if optional else declared


def _attribute(name: str, value: Any, kind: Any) -> Any:
    if isinstance(value, Input):
        value = numpy_helper.from_array(value.array())
    elif kind == onnx.AttributeProto.GRAPH:
        value = onnx.parser.parse_graph(value)
    return helper.make_attribute(name, value, attr_type=kind)


def feeds_of(call: Node) -> dict[str, Any]:
    return {
        f"x{i}": given.array() if isinstance(given, Input) else [each.array() for each in given]
        for i, given in enumerate(call.inputs)
        if given is not None
    }


def build(call: Node) -> Any:
    """The model of one node, as inference sees it."""
    schema = onnx.defs.get_schema(call.op_type, call.opset, call.domain)
    inputs = ["" if given is None else f"x{i}" for i, given in enumerate(call.inputs)]
    outputs = [f"y{i}" if asked else "" for i, asked in enumerate(call.outputs)]
    node = helper.make_node(call.op_type, inputs, outputs, domain=call.domain)
    for name, value in call.attributes.items():
        node.attribute.append(_attribute(name, value, int(schema.attributes[name].type)))
    graph = helper.make_graph([node], "case", [], [])
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs if name)
    for name, given in zip(inputs, call.inputs):
        if isinstance(given, Input) and given.constant and not call.optional:
            graph.initializer.append(numpy_helper.from_array(given.array(), name))
        elif given is not None:
            graph.input.append(helper.make_value_info(name, _declared(given, call.optional)))
    versions = {"": 17, call.domain: call.opset}  # A function's body may need ONNX's own ops.
    opsets = [helper.make_opsetid(*each) for each in versions.items()]
    ir_version = max(7, helper.find_min_ir_version_for(opsets, ignore_unknown=True))
    return helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)


def shared_type(elements: list[Type]) -> Type:
    """The type of a sequence of these."""
    dtype = elements[0].dtype if elements else TensorProto.UNDEFINED
    shapes = [each.sizes for each in elements if each.sizes is not None]
    if len(shapes) < len(elements) or len({len(sizes) for sizes in shapes}) != 1:
        return Type(dtype, None, True)
    return Type(dtype, tuple(d[0] if len(set(d)) == 1 else None for d in zip(*shapes)), True)


def stated_type(proto: Any) -> Type:
    kind = proto.WhichOneof("value")
    if kind == "optional_type":
        return stated_type(proto.optional_type.elem_type)
    if kind == "sequence_type":
        return stated_type(proto.sequence_type.elem_type)._replace(sequence=True)
    if kind != "tensor_type":
        return Type()
    tensor = proto.tensor_type
    sizes = [
        d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in tensor.shape.dim
    ]
    return Type(tensor.elem_type, tuple(sizes) if tensor.HasField("shape") else None)


def stated_types(infos: Any) -> dict[str, Type]:
    return {info.name: stated_type(info.type) for info in infos if info.type.WhichOneof("value")}


def _inferred_types(model: Any) -> dict[str, Type]:
    return stated_types([*model.graph.output, *model.graph.value_info])


def real_type(value: Any) -> Type:
    if isinstance(value, onnxruntime.OrtValue):
        if value.has_value() and value.is_tensor():
            return Type(value.element_type(), tuple(value.shape()))
        return Type()
    if isinstance(value, list):
        return shared_type([real_type(element) for element in value])
    if value is None or isinstance(value, dict):
        return Type()
    array = np.asarray(value)
    text = array.dtype.kind in "OSU"
    dtype = TensorProto.STRING if text else helper.np_dtype_to_tensor_dtype(array.dtype)
    return Type(dtype, array.shape)


def infer(model: Any, strict: bool = True) -> dict[str, Type]:
    try:
        inferred = onnx.shape_inference.infer_shapes(
            model, check_type=strict, strict_mode=strict, data_prop=True
        )
    except Exception as error:
        node = re.search(r"node name: ([^)]*)\)", str(error))
        heading = r"\[\w+Error\] |Inference error\(s\): |\(op_type:[^)]*\): "
        message = re.sub(heading, "", str(error).strip()).split("\n")[0]
        on_purpose = isinstance(error, onnx.shape_inference.InferenceError)
        raise Refusal("rejected", message, node[1] if node else "", on_purpose) from None
    return _inferred_types(inferred)


@functools.cache
def symbolic_inference() -> Any:
    """Loaded by its path, since the package around it imports PyTorch where there is one."""
    path = os.path.join(os.path.dirname(onnxruntime.__file__), "tools", "symbolic_shape_infer.py")
    spec = importlib.util.spec_from_file_location("symbolic_shape_infer", path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.SymbolicShapeInference


def ort_symbolic(model: Any) -> dict[str, Type]:
    if any(stated_type(each.type).sizes is None for each in model.graph.input):
        raise Refusal("not-applicable", "it needs the rank of every input")
    # When it gives up, it saves what it has found to the working folder.
    with mock.patch.object(onnx, "save_model") as save:
        try:
            inferred = symbolic_inference().infer_shapes(model)
        except Exception as error:
            if save.called:
                return _inferred_types(save.call_args[0][0])
            frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
            nodes = [frame.f_locals["node"].name for frame in frames if "node" in frame.f_locals]
            message = f"{frames[-1].f_code.co_name} raises {type(error).__name__} {error}"
            on_purpose = isinstance(error, AssertionError)
            raise Refusal("rejected", message, "".join(nodes[:1]), on_purpose) from None
    if inferred is None:
        raise Refusal("not-applicable", "it needs opset 7 or later")
    return _inferred_types(inferred)


def tensor_types(infos: Any) -> Iterator[Any]:
    """Those inside sequences and optionals too."""
    for info in infos:
        proto = info.type
        while (kind := proto.WhichOneof("value")) in ("sequence_type", "optional_type"):
            proto = getattr(proto, kind).elem_type
        if kind == "tensor_type":
            yield proto.tensor_type


def _without_hints(model: Any) -> Any:
    """ONNX Runtime infers shapes as it loads a model, and may veto a kernel or fold a wrong size
    into the graph. With no shapes and no constants to go on, the kernels answer alone."""
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    inputs = {each.name for each in bare.graph.input}
    bare.graph.input.extend(
        helper.make_tensor_value_info(tensor.name, tensor.data_type, None)
        for tensor in model.graph.initializer
        if tensor.name not in inputs
    )
    bare.graph.ClearField("initializer")
    for tensor in tensor_types(bare.graph.input):
        tensor.ClearField("shape")
    return bare


_NUMPY_TYPES = re.compile(r"tensor\((bool|string|double|float|float16|u?int(8|16|32|64))\)")
_ORT_STATUSES = {
    "crashed": "Failed to allocate memory|bad_alloc",
    "not-applicable": "is under development|Unsupported model IR|No Op registered|not a registered",
    "no-kernel": "NOT_IMPLEMENTED|assigned to the default CPU EP",
}


def _ort_refusal(error: Exception) -> Refusal:
    text = str(error)
    status = next((s for s, words in _ORT_STATUSES.items() if re.search(words, text)), "rejected")
    if status == "crashed" or isinstance(error, MemoryError):
        return Refusal("crashed", "out of memory")
    if newest := re.search(r"support for domain (\S+) is till opset (\d+)", text):
        return Refusal(status, f"ONNX Runtime has {newest[1]} up to opset {newest[2]}")
    for heading in (
        r"^\[ONNXRuntimeError\] : \d+ : \w+ : ",
        r"^.*Status Message: ",
        r"^(Exception during \w+|This is an invalid model\.( In Node, .*? , Error)?):? ",
        r"^Node \(\w*\) Op \(\w+\) (\[\w+\] )?",
        r"/\S+\.(cc|h):\d+ .*?\w(\(.*?\))( const)?( \[with .*?\])? (?!const|\[)",
        r"\w+\.(cc|h):\d+ \S+ ",
    ):
        text = re.sub(heading, "", text, count=1, flags=re.DOTALL)
    return Refusal(status, text.strip())


def _ort_value(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or value.dtype == object:
        raise Refusal("not-applicable", "ONNX Runtime's Python API cannot pass these types")
    dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(value, dtype)


def ort_session(model: Any, side: str, hints: bool = False) -> Any:
    provider = ORT_PROVIDERS[side]
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = options.enable_mem_pattern = options.enable_mem_reuse = False
    if side != "ort":
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    for library in LIBRARIES:
        options.register_custom_ops_library(library)
    serialized = (model if hints else _without_hints(model)).SerializeToString()
    try:
        session = onnxruntime.InferenceSession(serialized, options, [provider], enable_fallback=0)
        if provider in session.get_providers():
            return session
        refusal = Refusal("not-applicable", f"{provider} did not start")
    except Exception as error:
        refusal = _ort_refusal(error)
    if refusal.status == "no-kernel" and any(
        not each.domain and each.version < 7 for each in model.opset_import
    ):
        raise Refusal("not-applicable", "ONNX Runtime has few kernels before opset 7")
    raise refusal


def ort(session: Any, feeds: Mapping[str, Any]) -> dict[str, Any]:
    outputs = session.get_outputs()
    plain = all(_NUMPY_TYPES.search(each.type) for each in outputs)
    values = {
        each.name: feeds[each.name]
        if plain and _NUMPY_TYPES.search(each.type)
        else _ort_value(feeds[each.name])
        for each in session.get_inputs()
    }
    try:
        results = session.run(None, values) if plain else session.run_with_ort_values(None, values)
    except Exception as error:
        raise _ort_refusal(error) from None
    return {each.name: result for each, result in zip(outputs, results)}


def reference(model: Any, feeds: Mapping[str, Any]) -> dict[str, Any]:
    own = [
        kernel
        for kernel in onnx.reference.op_run.OpRun.__subclasses__()
        if not kernel.__module__.startswith("onnx.") and hasattr(kernel, "op_domain")
    ]
    try:
        evaluator = onnx.reference.ReferenceEvaluator(model, new_ops=own)
        return dict(zip(evaluator.output_names, evaluator.run(None, dict(feeds))))
    except MemoryError:
        raise
    except Exception as error:
        status = "not-applicable" if isinstance(error, NotImplementedError) else "rejected"
        raise Refusal(status, str(error) or type(error).__name__) from None


META_SIDES = {"infer": infer, "ort-symbolic": ort_symbolic}
ORT_PROVIDERS = {"ort": "CPUExecutionProvider", "ort-cuda": "CUDAExecutionProvider"}


def real_types(values: Mapping[str, Any]) -> dict[str, Type]:
    return {name: real_type(value) for name, value in values.items()}


def types_by(side: str, model: Any, feeds: Mapping[str, Any]) -> dict[str, Type]:
    """One side's types of the model's values, by name. `feeds` has the initializers too."""
    if side in META_SIDES:
        return META_SIDES[side](model)
    return real_types(
        ort(ort_session(model, side), feeds) if side in ORT_PROVIDERS else reference(model, feeds)
    )
