"""Expected failures and skips in code. Each is an entry of an expectations file."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import functools
import inspect
import json
import os
import re
import sys
import unittest
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, Union, cast

from . import names
from .names import Names
from .report import CheckFailed, Report

FileName = Union[str, "os.PathLike[str]"]
_Test = TypeVar("_Test", bound=Callable[..., Any])


@dataclasses.dataclass
class Scope:
    """What a decorator, or pytest's options, add to the checks that a test makes."""

    defaults: dict[str, Any] = dataclasses.field(default_factory=dict)  # Of `check`'s options.
    expect: list[Expectation | FileName] = dataclasses.field(default_factory=list)
    parametrized: bool = False  # The test runs several times, perhaps with other ops.
    reports: list[Report] = dataclasses.field(default_factory=list)  # Of the checks so far.


_SCOPES: contextvars.ContextVar[tuple[Scope, ...]] = contextvars.ContextVar("scopes", default=())


def open_scopes() -> tuple[Scope, ...]:
    """The outermost first."""
    return _SCOPES.get()


@contextlib.contextmanager
def entered(scope: Scope) -> Iterator[Scope]:
    token = _SCOPES.set((*_SCOPES.get(), scope))
    try:
        yield scope
    finally:
        _SCOPES.reset(token)


@dataclasses.dataclass(frozen=True)
class Expectation:
    """What `expected_failure` and `skip` return. It decorates a test, or goes in `expect`."""

    table: str  # "expect" or "skip".
    fields: dict[str, Any]  # As the file has them, but for `ops`.
    ops: list[str]  # Empty for every op that the test checks.
    location: str

    def applies_to(self, op: str) -> bool:
        return not self.ops or names.is_glob(op) or names.is_named(op, self.ops)

    def skips_every_case(self) -> bool:
        return self.table == "skip" and self.fields.keys() <= {"reason", "link"}

    def toml(self, op: str) -> str:
        """An expectations file with this entry alone, for a check of `op`."""
        ops = self.ops if self.ops and names.is_glob(op) else [op]
        # It is about this one check, whatever that runs.
        fields = {"ops": list(map(names.plain_name, ops)), "suites": "*", **self.fields}
        # JSON spells strings, lists and booleans as TOML does, but for this one character.
        lines = [
            f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()
        ]
        return "\n".join(["version = 1", f"[[{self.table}]]", *lines, ""]).replace(
            "\x7f", "\\u007f"
        )

    def __call__(self, test: _Test) -> _Test:
        if inspect.isclass(test):
            for name, method in inspect.getmembers(test, inspect.isfunction):
                if name.startswith("test"):
                    is_static = isinstance(inspect.getattr_static(test, name), staticmethod)
                    setattr(test, name, staticmethod(self(method)) if is_static else self(method))
            return cast(_Test, test)
        if not inspect.isfunction(test):
            raise TypeError(
                "this decorates a test function or class; for an op, pass it as expect="
            )

        @functools.wraps(test)
        def decorated(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            with self._in_force():
                return test(*args, **kwargs)

        @functools.wraps(test)
        async def decorated_coroutine(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            with self._in_force():
                return await test(*args, **kwargs)

        return cast(_Test, decorated_coroutine if inspect.iscoroutinefunction(test) else decorated)

    def stale(self, why: str) -> CheckFailed:
        return CheckFailed(f"STALE {self.location}  {self.fields['reason']}\n     {why}")

    @contextlib.contextmanager
    def _in_force(self) -> Iterator[None]:
        __tracebackhide__ = True
        if self.skips_every_case() and not self.ops:
            raise unittest.SkipTest(self.fields["reason"])
        with entered(Scope(expect=[self])) as scope:
            yield
        checked = [op["op"] for report in scope.reports for op in report.json["ops"]]
        may_come_later = self.ops and any(outer.parametrized for outer in open_scopes())
        if not any(map(self.applies_to, checked)) and not may_come_later:
            raise self.stale(f"the test checked no {' or '.join(self.ops) or 'op'}")


def expected_failure(
    kind: str | None = None,
    *,
    reason: str,
    op: Any = None,
    when: str | None = None,
    cases: Names | None = None,
    dtype: Any = None,
    meta: Names | None = None,
    real: Names | None = None,
    versions: str | None = None,
    link: str | None = None,
    some: bool | None = None,
) -> Expectation:
    """Expects a finding of the checks that a test makes. Any other finding still fails the test.

    It is strict: the test also fails once the finding is gone, or if the test checks no op.

    Args:
        kind: The kind of finding, such as `"strides"`. Left out: any, which needs `some`.
        reason: Why it is known to fail.
        op: The ops, names or globs that it is about. Left out: every op that the test checks.
        when: A condition on the cases, as reports print it after `when`.
        cases: The cases, in the notation.
        dtype: One dtype or several; only cases with such an operand are covered.
        meta: The meta sides, such as `"fake"`. Left out: all.
        real: The real sides, such as `"cuda"`. Left out: all.
        versions: A range of PyTorch's versions, such as `">=2.10, <2.15"`.
        link: Where to read more.
        some: Whether covered cases may pass as long as one fails. Left out: true unless `when` or
            `cases` is given.
    """
    fields = _fields(reason, when, cases, dtype, meta or "*", real or "*", versions, link)
    if some is None:
        some = not (when or cases)
    if kind is None and not some:
        raise ValueError("an expected failure with `when` or `cases` needs a kind, or some=True")
    fields.update({key: value for key, value in [("kind", kind), ("some", some)] if value})
    return Expectation("expect", fields, _op_names(op), _caller())


def skip(
    reason: str,
    *,
    op: Any = None,
    when: str | None = None,
    cases: Names | None = None,
    dtype: Any = None,
    meta: Names | None = None,
    real: Names | None = None,
    versions: str | None = None,
    link: str | None = None,
) -> Expectation:
    """Keeps cases that crash or hang from running, and counts them in the report.

    The arguments are those of `expected_failure`. If no case is left, the test is skipped.
    """
    fields = _fields(reason, when, cases, dtype, meta, real, versions, link)
    return Expectation("skip", fields, _op_names(op), _caller())


def _several(value: Any) -> list[Any]:
    if value is None or isinstance(value, str):
        return names.listed(value)
    return list(value) if isinstance(value, (list, tuple, set, frozenset)) else [value]


def _op_names(ops: Any) -> list[str]:
    return [names.plain_name(names.op_name(op)) for op in _several(ops)]


def _side_names(sides: Names | None) -> list[str]:
    return [s if ":" in s or s == "*" else f"torch:{s}" for s in names.listed(sides)]


def _fields(
    reason: str,
    when: str | None,
    cases: Names | None,
    dtype: Any,
    meta: Names | None,
    real: Names | None,
    versions: str | None,
    link: str | None,
) -> dict[str, Any]:
    if not isinstance(reason, str) or not reason.strip():
        raise ValueError("an expectation needs a reason, in words")
    if dtypes := sorted(str(each).removeprefix("torch.") for each in _several(dtype)):
        clause = f"an operand is {' or '.join(dtypes)}"
        alternatives = re.split(r";\s*or\b", when) if when else []
        when = "; or".join(f"{alternative}, {clause}" for alternative in alternatives) or clause
    fields = {
        "meta": _side_names(meta),
        "real": _side_names(real),
        "when": when,
        "cases": [cases] if isinstance(cases, str) else list(cases or ()),
        "versions": versions,
        "reason": reason,
        "link": link,
    }
    return {key: value for key, value in fields.items() if value}


def _caller() -> str:
    """FILE:LINE of the call of `expected_failure` or `skip`."""
    frame = sys._getframe(2)
    return f"{frame.f_code.co_filename.removeprefix(os.getcwd() + os.sep)}:{frame.f_lineno}"
