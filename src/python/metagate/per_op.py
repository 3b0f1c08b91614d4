"""A pytest test for each op."""

from __future__ import annotations

import pathlib
from collections.abc import Callable, Mapping
from typing import Any

from . import names
from .api import Expectations, as_list, check
from .decorators import Expectation, FileName


def op_tests(
    *ops: Any, examples: FileName | None = None, expect: Expectations = (), **options: Any
) -> Callable[..., None]:
    """Makes a test for each op. Give the result a name that pytest collects:

        test_ops = metagate.op_tests("mylib::*", {scale: [(torch.randn(4, 6), 2.0)]})

    Args:
        *ops: Ops, names and globs; and mappings from an op to an example or a list of them. An op
            with no example gets one from its schema. Left out: the ops of `examples`.
        examples: An examples file, such as `metagate capture` writes.
        expect: As for `check`. An expectation that names none of the ops is stale.
        **options: Any other options of `check`.

    Raises:
        ValueError: There is no op to test, or a glob matches none.
    """
    __tracebackhide__ = True
    import pytest

    from .torch import example_lines  # Imports PyTorch.

    file = [] if examples is None else [pathlib.Path(examples).absolute()]
    if file and not ops:
        called = map(example_lines.op_of_line, example_lines.read_lines(file[0]))
        ops = tuple(names.plain_name(name) for name in called if name)
    by_op: dict[str, list[Any]] = {}
    for each in ops:
        for op, given in (each if isinstance(each, Mapping) else {each: []}).items():
            for name in _matches(names.op_name(op)):
                by_op.setdefault(name, []).extend(given if isinstance(given, list) else [given])
    if not by_op:
        raise ValueError("op_tests has no op to test")
    entries = as_list(expect)
    for entry in entries:
        if isinstance(entry, Expectation) and not any(map(entry.applies_to, by_op)):
            raise entry.stale(f"no test is of {' or '.join(entry.ops)}")

    def test(op: str) -> None:
        __tracebackhide__ = True
        check(op, *map(example_lines.one_example, by_op[op]), *file, expect=entries, **options)

    parametrized: Callable[..., None] = pytest.mark.parametrize("op", list(by_op))(test)
    return parametrized


def _matches(pattern: str) -> list[str]:
    """Sorted, since pytest-xdist's workers must collect alike."""
    from .torch.ops import dispatcher_names, ufuncs

    if not names.is_glob(pattern):
        return [pattern]
    known = dispatcher_names() if "::" in pattern else [ufunc["name"] for ufunc in ufuncs()]
    found = sorted({names.plain_name(name) for name in known if names.is_named(name, [pattern])})
    if not found:
        raise ValueError(f'no op matches "{pattern}"; is the module that defines them imported?')
    return found
