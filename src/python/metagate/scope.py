"""What a test's decorators and pytest's options add to the checks that are made inside the test."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .decorators import Expectation, FileName
    from .report import Report


@dataclasses.dataclass
class Scope:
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
