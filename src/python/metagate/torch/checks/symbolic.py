"""Traces a call with symbolic sizes, and says what the trace predicts for these sizes or others."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

import torch

from ...worker.notation import Layout, layouts, leaves
from .. import describe, fills, sources
from ..attempt import Attempt
from ..sides import SymbolicFake
from . import backward
from .promises import Numbers

_MOST_MODES = 4  # So small an int equals a size by chance.

Place = tuple[str, Any]  # An argument's name, and a dimension or None.


def _numbers(attempt: Attempt, arguments: list[Any]) -> Iterator[tuple[Place | None, Any]]:
    """Every number of the arguments that could be symbolic; strides and offsets have no place."""
    for name, leaf in attempt.form.named(arguments):
        if torch.is_tensor(leaf):
            leaf = Layout(None, tuple(leaf.shape), leaf.stride(), leaf.storage_offset())
        if isinstance(leaf, Layout):
            yield from (((name, dim), size) for dim, size in enumerate(leaf.sizes))
            yield from ((None, number) for number in (*leaf.strides, leaf.offset))
        elif type(leaf) in (int, torch.SymInt):
            yield (name, None), leaf


def _outline(leaf: Any) -> Any:
    """All of an argument but its numbers."""
    if isinstance(leaf, Layout):
        return leaf.dtype, len(leaf.sizes), leaf.device, leaf.storage
    return int if type(leaf) is int else leaf


class Trace:
    def __init__(self, attempt: Attempt, arguments: list[Any], plain_ints: bool = False) -> None:
        """Traces the attempt's op at these arguments."""
        import sympy

        side = SymbolicFake(attempt.side.device)
        side.ties_equal_sizes = False  # Dynamo does not, when it makes sizes symbolic by itself.
        side.plain_ints = plain_ints
        tensors = layouts(arguments)
        plan = fills.plan(tensors, [fills.ONES] * len(tensors))
        self.attempt = attempt.but(
            side=side, call=attempt.call._replace(arguments=arguments), plan=plan
        )
        with torch.utils._python_dispatch._disable_current_modes(), side.calling():
            self._arguments = self.attempt.build()
            self._numbers = list(_numbers(attempt, self._arguments))
            self._exprs = [
                sympy.sympify(n) if type(n) is int else n.node.expr for _, n in self._numbers
            ]
            self._earlier: dict[Place, Any] = {}
            self._result, self._remarks = (), ""
            if "backward" in attempt.call.settings:
                self._result, self._remarks = backward.gradients(
                    self.attempt, self._arguments, lambda: self._earlier.update(self._constants())
                )
            else:
                self._result = self.attempt.invoke(self._arguments)
        self._guards = [guard.expr for guard in side.shape_env.guards]

    def values_at(self, arguments: list[Any]) -> dict[Any, Any] | None:
        """The symbols' values for these arguments, or None if the trace does not hold for them."""
        import sympy

        own = self.attempt.call.arguments
        if list(map(_outline, leaves(own))) != list(map(_outline, leaves(arguments))):
            return None
        numbers = [number for _, number in _numbers(self.attempt, arguments)]
        values = {e: sympy.Integer(n) for e, n in zip(self._exprs, numbers) if e.is_Symbol}
        ranges = self.attempt.side.shape_env.var_to_range  # type: ignore[attr-defined]
        try:
            holds = (
                all(ranges[s].lower <= n <= ranges[s].upper for s, n in values.items())
                and all(expr.xreplace(values) == n for expr, n in zip(self._exprs, numbers))
                and all(guard.xreplace(values) == sympy.true for guard in self._guards)
            )
        except ZeroDivisionError:
            return None
        return values if holds else None

    def text(self, values: dict[Any, Any] | None = None) -> str:
        if "backward" in self.attempt.call.settings:
            return backward.text(self.attempt, self._result) + self._remarks
        return Numbers(self.attempt, values).describe(self._arguments, self._result)

    def _constants(self) -> dict[Place, Any]:
        """The places that have lost their symbol, and the schema's plain ints."""
        return {
            place: number
            for (place, number), expr in zip(self._numbers, self._exprs)
            if place and (number.node.expr.is_number if expr.free_symbols else place[1] is None)
        }

    def fixed(self) -> dict[Place, tuple[int, str, set[Any]]]:
        """For each size that is fixed: its value, what fixed it, and the sizes that it is."""
        sizes = {
            place: describe.known(n) for place, n in self._numbers if place and place[1] is not None
        }
        for i, output in enumerate(leaves(self._result)):
            for dim, size in enumerate(getattr(output, "shape", ())):
                sizes[str(i), dim] = describe.known(size)
        by = "the backward" if "backward" in self.attempt.call.settings else "the fake"
        found = {}
        for place, number in self._constants().items():
            value = describe.known(number)
            carried = {other for other, size in sizes.items() if size == value}
            if value > 1 and carried and place not in self._earlier:
                found[place] = value, "the schema" if type(number) is int else by, carried
        return found

    def guard_remarks(self) -> str:
        places = {
            expr: (place, describe.known(number))
            for (place, number), expr in zip(self._numbers, self._exprs)
            if expr.is_Symbol
        }
        remarks = []
        for guard in self._guards:
            hints = tuple(
                (s, places[s][1]) for s in sorted(guard.free_symbols & places.keys(), key=str)
            )
            for symbol, _ in hints:
                if (place := places[symbol][0]) and (sizes := _other_side(guard, symbol, hints)):
                    remarks.append(describe.remark("guards", *place, sizes))
        return "".join(dict.fromkeys(remarks))


@functools.lru_cache(maxsize=1024)
def _other_side(guard: Any, symbol: Any, hints: tuple[tuple[Any, int], ...]) -> list[int]:
    """A few values of the symbol for which the guard fails. Variations have tried the smallest."""
    import sympy

    constants = [abs(int(number)) for number in guard.atoms(sympy.Number) if 2 < abs(number) < 1e9]
    if not constants:
        return []
    values = {each: sympy.Integer(hint) for each, hint in hints}
    rest = math.prod(hint for each, hint in hints if each != symbol) or 1
    product = math.prod(abs(int(number)) or 1 for number in guard.atoms(sympy.Integer))
    marks = {*constants, *(constant // rest for constant in constants), product + sum(constants)}
    sizes = sorted(
        {size for mark in marks for size in (mark - 1, mark, mark + 1, 2 * mark) if size > 1}
    )
    try:
        return [
            n for n in sizes if guard.xreplace({**values, symbol: sympy.Integer(n)}) == sympy.false
        ][:4]
    except ZeroDivisionError:
        return []


def _traced(attempt: Attempt, arguments: list[Any]) -> Trace:
    """A fake may insist on constants for ints that choose a mode, which no program computes."""
    try:
        return Trace(attempt, arguments)
    except Exception as error:
        ints = {leaf for leaf in leaves(arguments) if type(leaf) is int}
        sizes = {
            size for layout in layouts(arguments) for size in layout.sizes if size > _MOST_MODES
        }
        if not ints or ints & sizes or not sources.is_deliberate(error):
            raise
    return Trace(attempt, arguments, plain_ints=True)


def outcome(attempt: Attempt) -> str:
    arguments, traced_at = attempt.call.arguments, attempt.call.settings["symbolic"]
    if traced_at is None:
        trace = _traced(attempt, arguments)
        fixed = [
            describe.remark("fixes", *place, by) for place, (_, by, _) in trace.fixed().items()
        ]
        return trace.text() + "".join(fixed) + trace.guard_remarks()

    key = attempt.form, id(traced_at)
    if key not in attempt.memory:
        attempt.memory[key] = _traced(attempt, traced_at)
    first = attempt.memory[key]
    if (values := first.values_at(arguments)) is not None:
        return str(first.text(values))
    # As the compiler does, trace again. A size that both traces fix is fixed whatever it is.
    second = _traced(attempt, arguments)
    before = first.fixed()
    return second.text() + "".join(
        describe.remark("fixes", *place, by)
        for place, (value, by, carried) in second.fixed().items()
        if place in before and before[place][0] != value and before[place][2] & carried
    )
