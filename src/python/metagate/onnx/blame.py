"""Gives a meta side's outcome for each node of a model, and blames only the first wrong one."""

from __future__ import annotations

from typing import Any

from onnx import AttributeProto, TensorProto

from ..worker.notation import quoted
from .calls import NOTHING_INFERRED, refusal_text
from .compare import differences, resolved, spell
from .sides import Refusal, Type

_SIZE_DTYPES = (TensorProto.INT32, TensorProto.INT64)


def outputs_of(node: Any) -> list[str]:
    return [name for name in node.output if name]


def subgraphs_of(node: Any) -> list[Any]:
    return [each.g for each in node.attribute if each.type == AttributeProto.GRAPH]


def _inputs_of(node: Any) -> list[str]:
    """Those that its subgraphs take from outside too."""
    inner = [name for graph in subgraphs_of(node) for n in graph.node for name in _inputs_of(n)]
    return [*node.input, *inner]


def _excused(side: str, cause: str, said: list[Type], kinds: list[set[str]]) -> str:
    """The outcome with only the dtypes that are right, so that it counts as unknown."""
    right = [Type() if "dtype" in k else each._replace(sizes=None) for each, k in zip(said, kinds)]
    note = f"{side} is not judged where it follows {cause}, which is wrong"
    return f"{spell(right)}; notes({quoted(note)})"


def judge(
    nodes: dict[str, Any],
    real: dict[str, Type],
    symbols: dict[str, int],
    side: str,
    types: dict[str, Type],
    refusal: Refusal | None,
) -> tuple[dict[str, str], set[str]]:
    """Each node's outcome, and the nodes that are to blame. Each comes after those it reads."""
    symbols = dict(symbols)
    blamed: dict[str, str] = {}  # For each value that is in doubt, the node that caused it.
    outcomes = {}
    for name, node in nodes.items():
        outputs = outputs_of(node)
        said = [resolved(types.get(output, Type()), symbols) for output in outputs]
        kinds = [differences(each, real[y], symbols) for each, y in zip(said, outputs)]
        refused = refusal is not None and refusal.node == node.name
        silent = all(each == Type() for each in said)
        cause = next((blamed[each] for each in _inputs_of(node) if each in blamed), None)
        if cause is not None and (refused or any(kinds) or (silent and refusal)):
            outcomes[name] = _excused(side, cause, said, kinds)
        elif refusal is not None and refused:
            outcomes[name] = refusal_text(refusal)
        elif silent:
            why = "the model stores no type for it" if side == "stored" else NOTHING_INFERRED
            outcomes[name] = refusal_text(Refusal("not-applicable", why))
        else:
            outcomes[name] = spell(said)
        for output, each, wrong in zip(outputs, said, kinds):
            # A right type ends the doubt, unless the value may itself be a wrong shape.
            cleared = each == real[output] and each.dtype not in _SIZE_DTYPES
            if wrong or refused or (cause is not None and not cleared):
                blamed[output] = cause or name
    return outcomes, set(blamed.values())
