"""ONNX's registry of schemas, as the engine names and reads them."""

from __future__ import annotations

import itertools
import re
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import AttributeProto, helper

from ..worker.channel import Message
from ..worker.notation import quoted
from .compare import DTYPE_NAMES

OPTION = onnx.defs.OpSchema.FormalParameterOption

# The schemas call all of these ints. Other values than 0 and 1 would only make invalid models.
_FLAGS = frozenset(
    """align_corners allowzero antialias broadcast ceil_mode center_point_box count_include_pad
    detect_negative detect_positive exclude_outside exclusive fmod input_forget interleaved inverse
    is_case_sensitive is_causal is_test keepdims largest layout linear_before_reset multi_class
    new_axis noop_with_empty_axes one_class onesided output_sequence periodic reverse saturate
    select_last_index sorted spatial storage_order training_mode transA transB upper
    zeros""".split()
)
_NAMES_A_DTYPE = re.compile(r"to|(\w+_)?(d|data)?type|(\w+_)?precision")
_TYPES = {
    AttributeProto.INT: ("int", False),
    AttributeProto.INTS: ("int", True),
    AttributeProto.FLOAT: ("float", False),
    AttributeProto.FLOATS: ("float", True),
    AttributeProto.STRING: ("string", False),
    AttributeProto.STRINGS: ("string", True),
}


class Version(NamedTuple):
    """An op in one opset."""

    schema: Any
    opset: int


def op_name(domain: str, op_type: str) -> str:
    """Such as onnx::Relu or ai.onnx.ml::Scaler."""
    namespace = "onnx" if domain in ("", "ai.onnx") else re.sub(r"[^\w.]", "_", domain)
    return f"{namespace}::{op_type}"


def input_names(schema: Any) -> list[str]:
    """An early Split has an input and an attribute of one name."""
    return [each.name + "_input" * (each.name in schema.attributes) for each in schema.inputs]


def allowed_types(schema: Any, formal: Any) -> list[str]:
    """Such as tensor(float)."""
    constraints = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}
    return list(constraints.get(formal.type_str, [formal.type_str]))


def holds_indices(schema: Any, formal: Any) -> bool:
    return set(allowed_types(schema, formal)) <= {"tensor(int32)", "tensor(int64)"}


def names_a_dtype(attribute: Any) -> bool:
    return int(attribute.type) == AttributeProto.INT and bool(
        _NAMES_A_DTYPE.fullmatch(attribute.name)
    )


def spell_plain(value: Any) -> str:
    """A number, a string or a list of them, as an attribute holds it."""
    if isinstance(value, list):
        return f"[{', '.join(map(spell_plain, value))}]"
    if isinstance(value, bytes):
        return quoted(value.decode(errors="replace"))
    return repr(float(str(np.float32(value))) if isinstance(value, float) else value)


def _words_on_offer(attribute: Any) -> list[str]:
    """The values that a string's description gives, which the schema has nowhere else."""
    text = attribute.description
    words = re.findall(r"""['"`]+(\w+),?['"`]""", text)
    if attribute.default_value.s.isupper():
        words = re.findall(r"\b[A-Z][A-Z0-9_]+\b", text)
    for listing in re.findall(r"\w+ \(default\)(?:(?:, | or |, or | and )\w+)+", text):
        words += re.split(r" \(default\)|, or |, | or | and ", listing)
    others = {attribute.name, ""}
    return [quoted(word) for word in dict.fromkeys(words) if word not in others][:8]


def _attribute(attribute: Any) -> Message:
    kind, is_list = _TYPES.get(int(attribute.type), ("other", False))
    row: Message = {"name": attribute.name, "type": kind, "list": is_list, "keyword_only": True}
    default = None
    if attribute.default_value.name and kind != "other":
        default = helper.get_attribute_value(attribute.default_value)
    if names_a_dtype(attribute):
        row.update(type="dtype", default=DTYPE_NAMES[default] if default else "None")
    else:
        row.update(default="None" if default is None else spell_plain(default))
    row["optional"] = row["default"] == "None" and not attribute.required
    if attribute.required:
        row["required"] = True
        del row["default"]
    if kind == "int" and attribute.name in _FLAGS:
        row.update(type="other", choices=["0", "1"])
    if kind == "string" and not is_list:
        row["choices"] = _words_on_offer(attribute)
    return row


def _input(schema: Any, formal: Any, name: str) -> Message:
    kinds = {allowed.split("(")[0] for allowed in allowed_types(schema, formal)}
    variadic = formal.option == OPTION.Variadic
    plain = kinds == {"tensor"} or (kinds == {"seq"} and not variadic)
    row: Message = {"name": name, "type": "tensor" if plain else "other", "tensors_only": True}
    row["list"] = variadic or kinds == {"seq"}
    if formal.option == OPTION.Optional or (variadic and formal.min_arity == 0):
        return {**row, "optional": True, "default": "None"}
    return {**row, "required": True}


def _outputs(schema: Any) -> list[Message]:
    """The parameter `_outputs`, unless the op always has the same ones."""
    options = [formal.option for formal in schema.outputs]
    if all(option == OPTION.Single for option in options):
        return []
    masks = [
        list(m)
        for m in itertools.product(*[[1] if o != OPTION.Optional else [1, 0] for o in options])
    ]
    masks += [[1] * count for count in range(max(schema.min_output, 1), len(options))]
    if options[-1] == OPTION.Variadic:
        has_body = any(int(a.type) == AttributeProto.GRAPH for a in schema.attributes.values())
        masks = [] if has_body else [[1] * count for count in (1, 2, 3, 4)]
    choices = [str(mask) for mask in masks if any(mask)][:12]
    return [{"name": "_outputs", "keyword_only": True, "default": "None", "choices": choices}]


class Registry:
    """The ops that are registered when it is made."""

    def __init__(self) -> None:
        self._versions: dict[str, Version] = {}  # By every name that a case may call.
        self._names: dict[str, list[str]] = {}  # Of each overload: its other names.
        schemas = onnx.defs.get_all_schemas_with_history()
        schemas.sort(key=lambda s: (s.domain, s.name, s.since_version))
        newest: dict[str, int] = {}
        for schema in schemas:
            newest[schema.domain] = max(newest.get(schema.domain, 0), schema.since_version)
        for (domain, op_type), group in itertools.groupby(schemas, lambda s: (s.domain, s.name)):
            history = list(group)
            ends = [*(schema.since_version for schema in history[1:]), newest[domain] + 1]
            op = op_name(domain, op_type)
            current = [(s, end) for s, end in zip(history, ends) if not s.deprecated]
            for schema, end in current:
                own = {f"{op}.{n}": Version(schema, n) for n in range(schema.since_version, end)}
                if schema is current[-1][0]:
                    own[op] = Version(schema, schema.since_version)
                self._versions.update(own)
                first, *self._names[first] = own

    def names(self) -> list[str]:
        """One for each opset in which an op changed, the oldest first."""
        return list(self._names)

    def version_in(self, model: Any, node: Any) -> Version | None:
        """The one that the model's opsets choose for the node."""
        op = op_name(node.domain, node.op_type)
        opsets = {op_name(each.domain, node.op_type): each.version for each in model.opset_import}
        return self.find(f"{op}.{opsets.get(op)}")

    def find(self, name: str) -> Version | None:
        return self._versions.get(name)

    def describe(self, name: str) -> Message:
        schema = self._versions[name].schema
        inputs = [_input(schema, *each) for each in zip(schema.inputs, input_names(schema))]
        attributes = [_attribute(schema.attributes[key]) for key in sorted(schema.attributes)]
        return {
            "name": name,
            "other_names": self._names[name],
            "node": True,
            "builtin": True,
            "parameters": [*inputs, *attributes, *_outputs(schema)],
        }
