"""Rules, which are code that gives a value; and the search for one with branches."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Optional, Union

from .samples import UNDEFINED, Parameters, Sample, Wanted

WIDTH = 88  # Of a line of a function's body, without its first indentation.
_LEAST_IN_BRANCH = 2
_MOST_TRIES = 6000


class Branch(NamedTuple):
    test: str
    yes: Rule
    no: Rule


Rule = Union[str, Branch]
"""A string is an expression, or lines that leave the value in `_v`."""

Direct = Callable[[Sequence[Wanted]], Optional[Rule]]


class NoFit(Exception):
    """No rule gives `what` in all of the samples."""

    def __init__(self, what: str, samples: Sequence[Sample]) -> None:
        super().__init__(what)
        self.what = what
        self.samples = samples


def tidy(code: str) -> str:
    """Without needless brackets."""
    return ast.unparse(ast.parse(code))


def expression(rule: Rule) -> str | None:
    """The rule in one short expression, if it has one."""
    if isinstance(rule, str):
        return None if re.search(r"\b_v\b", rule) else rule
    if not (isinstance(rule.yes, str) and isinstance(rule.no, str)):
        return None
    text = f"{rule.yes} if {rule.test} else {rule.no}"
    return expression(text) if len(text) < WIDTH - 16 else None


def indented(lines: Iterable[str]) -> list[str]:
    return ["    " + line for line in lines]


def assignment(rule: Rule, name: str = "_v") -> list[str]:
    """Lines that leave the rule's value in this variable."""
    if text := expression(rule):
        return [f"{name} = {text}"]
    if isinstance(rule, str):
        return re.sub(r"\b_v\b", name, rule).split("\n")
    lines = [f"if {rule.test}:", *indented(assignment(rule.yes, name))]
    rest = assignment(rule.no, name)
    if isinstance(rule.no, Branch) and len(rest) > 1:
        return [*lines, "el" + rest[0], *rest[1:]]
    return [*lines, "else:", *indented(rest)]


def plain_tests(parameters: Parameters, wanted: Sequence[Wanted]) -> list[str]:
    """What a kernel branches on besides its tensors: flags, optionals and modes."""
    tests = parameters.of("bool")
    tests += [f"{each.name} is None" for each in parameters if each.optional]
    for name in parameters.of("string", "int"):
        seen = dict.fromkeys(each.sample.arguments[name] for each in wanted)
        words = [value for value in seen if isinstance(value, str)]
        tests += [f"{name} == {literal(value)}" for value in words[:12]]
        tests += [f"{name} == {value}" for value in (0, 1, -1) if value in seen]
        tests += [f"{name} > 0"] * (not words)
    return tests + [f"not {each.name}" for each in parameters if each.is_list]


def literal(value: Any) -> str:
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and not {"'", '"'} & set(value) else text


def first_of(candidates: Sequence[str], fits: Callable[[str, Wanted], bool]) -> Direct:
    """Finds the first candidate that fits every case."""
    known: dict[tuple[str, int], bool] = {}
    misses: dict[str, set[int]] = {code: set() for code in candidates}

    def holds(code: str, each: Wanted) -> bool:
        if (code, id(each)) not in known:
            known[code, id(each)] = fits(code, each)
            if not known[code, id(each)]:
                misses[code].add(id(each))
        return known[code, id(each)]

    def direct(wanted: Sequence[Wanted]) -> Rule | None:
        cases = set(map(id, wanted))
        open_ones = (code for code in candidates if misses[code].isdisjoint(cases))
        return next((code for code in open_ones if all(holds(code, w) for w in wanted)), None)

    return direct


def gives(code: str, wanted: Wanted) -> bool:
    value = wanted.sample.value(code)
    return type(value) is type(wanted.value) and bool(value == wanted.value)


class _Search:
    """A set of the cases is an int, with a bit for each."""

    def __init__(self, wanted: Sequence[Wanted], direct: Direct, tests: Sequence[str]) -> None:
        self._wanted = wanted
        self._direct = direct
        self._tests = tests
        self._splits: dict[str, tuple[int, int]] = {}
        self._found: dict[tuple[int, int], Rule | None] = {}
        self._tries = 0

    def _split(self, test: str) -> tuple[int, int]:
        """The cases for which it is true, and those for which it raises."""
        if test not in self._splits:
            values = [each.sample.value(test) for each in self._wanted]
            self._splits[test] = (
                sum(1 << i for i, value in enumerate(values) if value),
                sum(1 << i for i, value in enumerate(values) if value is UNDEFINED),
            )
        return self._splits[test]

    def fit(self, cases: int, depth: int) -> Rule | None:
        if (cases, depth) not in self._found:
            rule = self.fit(cases, depth - 1) if depth else self._without_branch(cases)
            self._found[cases, depth] = rule or (self._with_branch(cases, depth) if depth else None)
        return self._found[cases, depth]

    def _without_branch(self, cases: int) -> Rule | None:
        self._tries += 1
        return self._direct([each for i, each in enumerate(self._wanted) if cases >> i & 1])

    def _with_branch(self, cases: int, depth: int) -> Rule | None:
        for test in self._tests:
            true, raising = self._split(test)
            yes, no = cases & true, cases & ~true
            least = min(bin(part).count("1") for part in (yes, no))
            # One case may be all that there is of a dtype, but it says little of a size.
            if cases & raising or least < (_LEAST_IN_BRANCH if ".shape" in test else 1):
                continue
            if self._tries > _MOST_TRIES:
                return None
            if (rest := self.fit(no, depth - 1)) and (own := self.fit(yes, depth - 1)):
                return Branch(test, own, rest)
        return None


def find(
    what: str,
    wanted: Sequence[Wanted],
    direct: Direct,
    tests: Sequence[str],
    alike: Callable[[Sample], str],
) -> Rule:
    """The rule with the fewest branches, at most three deep. Raises NoFit.

    `alike` is the same for calls that no rule can tell apart.
    """
    devices: dict[str, Wanted] = {}
    for each in wanted:
        other = devices.setdefault(alike(each.sample), each)
        if other.sample.device != each.sample.device and other.value != each.value:
            raise NoFit(f"{what} on two devices", [other.sample, each.sample])
    if rule := _Search(wanted, direct, tests).fit((1 << len(wanted)) - 1, 3):
        return rule
    # The first case that breaks the rule of those before it shows the conflict.
    fitting, failing = 1, len(wanted)
    while failing - fitting > 1:
        middle = (fitting + failing) // 2
        fitting, failing = (middle, failing) if direct(wanted[:middle]) else (fitting, middle)
    shown = dict.fromkeys([0, (fitting - 1) // 2, fitting - 1, failing - 1])
    raise NoFit(what, [wanted[i].sample for i in shown])
