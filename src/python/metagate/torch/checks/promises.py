"""A fake's symbolic numbers: their values, and formulas for those that depend on data."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import torch

from ...worker.notation import leaves
from .. import describe
from ..attempt import Attempt
from ..sides import Fake

_SIGNS = {"Add": "+", "Mul": "*", "FloorDiv": "//", "CleanDiv": "//", "Mod": "%", "PythonMod": "%"}


def _formula(expr: Any, nested: bool = False) -> str:
    """In the notation. Raises KeyError for a function that it lacks."""
    kind = type(expr).__name__
    if expr.is_Symbol or expr.is_Integer:
        return f"({expr})" if expr.is_Integer and expr < 0 else str(expr)
    if kind in ("Min", "Max"):
        return f"{kind.lower()}({','.join(map(_formula, expr.args))})"
    terms = expr.as_ordered_terms() if kind == "Add" else expr.args
    text = _SIGNS[kind].join(_formula(term, kind != "Add") for term in terms)
    text = re.sub(r"\+\(-(\d+)\)(?![*/%])", r"-\1", text)
    return f"({text})" if nested else text


def _bound(limit: Any) -> int | None:
    return int(limit) if limit.is_finite and abs(limit) < 1 << 62 else None


class Numbers:
    """Spells one outcome. `values` are those of the symbols for sizes, if not the traced ones."""

    def __init__(self, attempt: Attempt, values: Mapping[Any, Any] | None = None) -> None:
        self._attempt = attempt
        self._values = values
        self._promises = "data" in attempt.observes and isinstance(attempt.side, Fake)
        self._shown: set[Any] = set()
        self._accounted: set[Any] = set()

    def describe(self, arguments: list[Any], result: Any) -> str:
        side = self._attempt.side
        if not isinstance(side, Fake) or not side.is_spent():
            return self._attempt.text(arguments, result)
        self._scalars = [leaf for leaf in leaves(result) if not torch.is_tensor(leaf)]
        text = self._attempt.text(arguments, result, self._number)
        if not self._promises:
            return text
        env = side.shape_env
        ignored = getattr(env, "ignorable_fresh_unbacked_symbols", ())
        unused = set(env.pending_fresh_unbacked_symbols).difference(ignored, self._accounted)
        for symbol in sorted(self._shown | unused, key=str):
            limits = env.var_to_range[symbol]
            text += describe.remark(
                "range", str(symbol), *map(_bound, (limits.lower, limits.upper))
            )
        return text

    def _number(self, number: Any) -> Any:
        if not hasattr(number, "node"):
            return number
        node = number.node
        self._accounted |= node._expr.free_symbols if self._promises else set()
        if self._values is None and (value := describe.known(number)) != "?":
            return value
        env = node.shape_env
        values = self._values or getattr(env, "backed_var_to_val", None) or env.var_to_val
        if not (expr := node.expr.xreplace(values)).free_symbols:
            return node.pytype(expr)
        if not self._promises or node.pytype is not int:
            return "?"
        expr = node._expr.xreplace(values)
        # Alone, only a symbol can be told from a dtype or a number.
        if any(number is scalar for scalar in self._scalars) and str(expr) not in _BARE:
            return "?"
        try:
            text = _formula(expr)
        except KeyError:
            return "?"
        self._shown |= expr.free_symbols
        return text


_BARE = {f"u{i}" for i in range(64)} - {"u8"}
