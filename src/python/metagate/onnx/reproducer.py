"""Writes a script that shows one finding, and needs only the packages that its sides do."""

from __future__ import annotations

import os
import re
from typing import Any

from onnx import TensorProto

from ..worker.channel import Message
from ..worker.loading import is_file
from . import compare, sides, verdict
from .calls import symbols_of
from .sides import Input, Node

_SCRIPT = """\
# {case}
# {meta} and {real} part on this call, in the way that metagate calls `{kind}`.
# The script prints each side's answer, and exits 1 while they do. `case` is all that is particular.
from __future__ import annotations

from math import inf, nan


def case():
    return Node(
        {node.domain!r},
        {node.op_type!r},
        opset={node.opset},
        inputs=[{inputs}
        ],
        attributes={{{attributes}}},
        outputs={node.outputs},
        optional={node.optional},
    )


{modules}

if __name__ == "__main__":
    LIBRARIES += {libraries}
    register({imports})
    sys.exit(show(case(), {symbols}, {meta!r}, {real!r}, {kind!r}, {timeout}))
"""


def _source(module: Any) -> str:
    text = module.__loader__.get_source(module.__name__)
    return re.sub(
        r'\A""".*?"""\n|^from (__future__|\.\w+) import [^\n]*\n', "", text, flags=re.S | re.M
    )


def _code(value: Any) -> str:
    if isinstance(value, Input):
        dtype = f"TensorProto.{TensorProto.DataType.Name(value.dtype)}"
        told = f"shown={value.shown}, constant={value.constant}"
        return f"Input({dtype}, {value.sizes}, values={list(value.values)}, {told})"
    return f"[{', '.join(map(_code, value))}]" if isinstance(value, list) else repr(value)


def script(node: Node, request: Message) -> str:
    return _SCRIPT.format(
        case=request["case"],
        meta=request["meta"],
        real=request["side"],
        kind=request["kind"],
        timeout=request["timeout"],
        node=node,
        inputs="".join(f"\n            {_code(given)}," for given in node.inputs),
        attributes=", ".join(
            f"{name!r}: {_code(value)}" for name, value in node.attributes.items()
        ),
        symbols=symbols_of(node),
        modules="\n".join(
            _source(module).lstrip("\n") + "\n" for module in (sides, compare, verdict)
        ),
        libraries=[os.path.abspath(path) for path in request["loads"]],
        imports=[os.path.abspath(name) if is_file(name) else name for name in request["imports"]],
    )
