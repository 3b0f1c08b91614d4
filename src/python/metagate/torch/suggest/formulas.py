"""Finds a formula for a number of the result, from the arguments' sizes and ints."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .rules import tidy
from .samples import Parameters, Wanted

Vector = tuple[int, ...]

_CONSTANTS = (1, 2, 3, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
_PROBES = 10
_MOST_TERMS = 24
_MOST_GUESSES = 200
_MOST_DEEP_SEARCHES = 40
# With fewer different values than these, such a formula may fit by chance.
_LEAST_FOR_PAIRS, _LEAST_FOR_TRIPLES = 3, 5


class _Term(NamedTuple):
    code: str
    values: Vector  # In the probes, which are a few of the cases.


def _blocks(a: str, b: str) -> str:
    return f"({a} + {int(b) - 1}) // {b}" if b.isdigit() else f"({a} + {b} - 1) // {b}"


_Operator = tuple[Callable[[str, str], str], Callable[[int, int], int]]
_DIVISIONS: list[_Operator] = [
    ("{} // {}".format, lambda a, b: a // b),
    (_blocks, lambda a, b: (a + b - 1) // b),
    (lambda a, b: f"{_blocks(a, b)} * {b}", lambda a, b: (a + b - 1) // b * b),
]
_OPERATORS: list[_Operator] = [
    ("{} * {}".format, lambda a, b: a * b),
    ("{} + {}".format, lambda a, b: a + b),
    ("{} - {}".format, lambda a, b: a - b),
    *_DIVISIONS,
    ("torch.sym_min({}, {})".format, min),
    ("torch.sym_max({}, {})".format, max),
]


def terms_of(parameters: Parameters) -> list[str]:
    """Code for the numbers that a formula may use, the plainest first."""
    tensors, ints = parameters.tensors(), parameters.of("int")
    terms = [f"{name}.shape[{dim}]" for name in tensors for dim in (0, 1, 2, 3, 4, -1, -2, -3)]
    terms += ints + [f"{name}[{i}]" for name in parameters.lists_of("int") for i in (0, 1, 2, -1)]
    dims = [name for name in ints if "dim" in name or "ax" in name]
    terms += [f"{name}.shape[{dim}]" for name in tensors[:2] for dim in dims]
    terms += [f"len({each.name})" for each in parameters if each.is_list]
    for name in parameters.lists_of("tensor"):
        sizes = ["numel()", *(f"shape[{dim}]" for dim in (0, 1, -1, *dims))]
        terms += [f"sum(each.{size} for each in {name})" for size in sizes]
    terms += [f"{name}.numel()" for name in tensors]
    for name in tensors[:1]:
        terms += [f"math.prod({name}.shape[:-1])", f"math.prod({name}.shape[1:])"]
        terms += [f"{name}.dim()", f"{name}.element_size()"]
        for scale in parameters.of("float"):
            terms += [f"torch.sym_int({name}.shape[{dim}] * {scale})" for dim in (-1, -2, 0)]
    return terms


def _plus(code: str, number: int) -> str:
    return f"{code} {'-' if number < 0 else '+'} {abs(number)}" if number else code


def _scaled(term: _Term, goal: Vector) -> Iterator[str]:
    """A multiple of the term plus a constant, if that gives the goal."""
    (low, at_low), (high, at_high) = min(zip(term.values, goal)), max(zip(term.values, goal))
    factor = (at_high - at_low) // (high - low) if high > low else 0
    rest = at_low - factor * low
    if factor > 0 and all(factor * v + rest == g for v, g in zip(term.values, goal)):
        yield _plus(f"{factor} * {term.code}" if factor > 1 else term.code, rest)


def _pairs(terms: Sequence[_Term], constants: Sequence[_Term]) -> Iterator[_Term]:
    operands = [
        *itertools.product(terms, constants),
        *itertools.permutations(terms, 2),
        *itertools.product(constants, terms),
    ]
    for operator in _OPERATORS:
        spell, apply = operator
        for a, b in operands:
            if operator not in _DIVISIONS or (b.code != "1" and min(b.values) > 0):
                yield _Term(f"({spell(a.code, b.code)})", tuple(map(apply, a.values, b.values)))


def _triples(pairs: Sequence[_Term], operands: Sequence[_Term], goal: Vector) -> Iterator[str]:
    by_values: dict[Vector, list[str]] = {}
    for pair in pairs:
        by_values.setdefault(pair.values, []).append(pair.code)

    def joined(sign: str, other: _Term, rest: Iterator[int]) -> Iterator[str]:
        return (f"{code} {sign} {other.code}" for code in by_values.get(tuple(rest), [])[:4])

    for others in (operands, pairs):
        for other in others:
            if min(other.values) > 0:
                yield from joined("*", other, (g // v for g, v in zip(goal, other.values)))
            yield from joined("+", other, (g - v for g, v in zip(goal, other.values)))
            yield from joined("-", other, (g + v for g, v in zip(goal, other.values)))
        divisors = [each for each in operands if min(each.values) > 0 and others is operands]
        for (spell, apply), divisor in itertools.product(_DIVISIONS, divisors):
            first = divisor.values[0]
            for pair in pairs:
                if apply(pair.values[0], first) == goal[0]:
                    if tuple(map(apply, pair.values, divisor.values)) == goal:
                        yield spell(pair.code, divisor.code)


def _windows(terms: Sequence[_Term], goal: Vector) -> Iterator[str]:
    """How often a window fits, as in a convolution."""
    ones, zeros = _Term("1", (1,) * len(goal)), _Term("0", (0,) * len(goal))
    sizes = [each for each in terms if ".shape" in each.code]
    ints = [each for each in terms if "." not in each.code][:8]
    steps = [each for each in (ones, *ints) if min(each.values) > 0]
    for parts in itertools.product(steps, (zeros, *ints), steps, sizes, terms):
        rows = zip(goal, *(part.values for part in parts))
        if all((n + 2 * p - d * (k - 1) - 1) // s + 1 == g for g, d, p, s, n, k in rows):
            dilation, padding, stride, size, window = (part.code for part in parts)
            padded = size if padding == "0" else f"{size} + 2 * {padding}"
            span = window if dilation == "1" else f"{dilation} * ({window} - 1) - 1"
            yield f"({padded} - {span}){f' // {stride}' * (stride != '1')} + 1"


class Formulas:
    """The search for one op, whose effort it bounds."""

    def __init__(self, terms: list[str]) -> None:
        self.terms = terms
        self._deep_searches = 0

    def find(self, wanted: Sequence[Wanted]) -> str | None:
        if any(type(each.value) is not int for each in wanted):
            return None
        goals = {each.value for each in wanted}
        columns: dict[Vector, str] = {}
        for code in self.terms:
            if all(type(each.sample.value(code)) is int for each in wanted):
                columns.setdefault(tuple(each.sample.value(code) for each in wanted), code)
        equal = columns.get(tuple(each.value for each in wanted))
        if len(goals) == 1:
            # An argument that was never varied is likelier than a constant that equals it.
            follows = equal and min(goals) > 1 and not equal.endswith(("dim()", "_size()"))
            return equal if follows else str(min(goals))
        if equal:
            return equal
        for code in itertools.islice(self._guesses(wanted, columns), _MOST_GUESSES):
            for form in (code, f"torch.sym_max({code}, 0)", f"torch.sym_max({code}, 1)"):
                if all(each.sample.run(form) == each.value for each in wanted):
                    return tidy(form)
        return None

    def _guesses(self, wanted: Sequence[Wanted], columns: dict[Vector, str]) -> Iterator[str]:
        """The formulas that fit the probes, which are the cases with the largest values."""
        by_goal = {each.value: i for i, each in enumerate(wanted)}
        probes = [by_goal[goal] for goal in sorted(by_goal, reverse=True)[:_PROBES]]
        if len(probes) > _LEAST_FOR_TRIPLES:
            probes = [i for i in probes if wanted[i].value > 1]
        probes += [i for i in range(0, len(wanted), len(wanted) // 4 + 1) if wanted[i].value > 1]
        probes = probes or list(by_goal.values())[:_PROBES]  # No value is above 1.
        goal = tuple(wanted[i].value for i in probes)
        # An int that never varied comes before the constant of its value, but no such size does.
        terms = [
            _Term(code, tuple(values[i] for i in probes))
            for values, code in columns.items()
            if len(set(values)) > 1 or (code.isidentifier() and values[0] > 1)
        ][:_MOST_TERMS]
        constants = [_Term(str(number), (number,) * len(goal)) for number in _CONSTANTS]
        for term in terms:
            yield from (c for c in _scaled(term, goal) if len(by_goal) > 2 or "*" in c)
        pairs = list(_pairs(terms, constants))
        yield from (pair.code for pair in pairs if pair.values == goal)
        if len(by_goal) < _LEAST_FOR_PAIRS or self._deep_searches >= _MOST_DEEP_SEARCHES:
            return
        for pair in pairs:
            yield from _scaled(pair, goal)
        if len(by_goal) >= _LEAST_FOR_TRIPLES:
            self._deep_searches += 1
            yield from _windows(terms, goal)
            yield from _triples(pairs, [*terms, *constants[1:]], goal)
