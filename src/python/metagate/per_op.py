"""A pytest test for each op."""

from __future__ import annotations

import os
import pathlib
import re
from collections.abc import Callable, Mapping
from typing import Any

from . import names, project
from .api import Expectations, as_list, check
from .decorators import Expectation, FileName, Scope, entered

_OP_OF_DOMAIN = re.compile(r"\s*((?:[^\s:]|::)+):(?!:)")


def op_tests(
    *ops: Any, examples: FileName | None = None, expect: Expectations = (), **options: Any
) -> Callable[..., None]:
    """Makes a test for each op. Give the result a name that pytest collects:

        test_ops = metagate.op_tests("mylib::*", {scale: [(torch.randn(4, 6), 2.0)]})

    Args:
        *ops: Ops, names and globs; and mappings from an op to an example or a list of them. An op
            with no example gets one from its schema. A `pathlib.Path` is an examples file.
            Left out: the ops of the examples files, or else those of [tool.metagate].
        examples: An examples file, such as `metagate capture` writes.
        expect: As for `check`. An expectation that names none of the ops is stale.
        **options: Any other options of `check`.

    Raises:
        ValueError: There is no op to test, or a glob matches none.
    """
    __tracebackhide__ = True
    import pytest

    from .torch import example_lines  # Imports PyTorch.

    paths = [examples, *(each for each in ops if isinstance(each, os.PathLike))]
    files = [pathlib.Path(path).absolute() for path in paths if path is not None]
    ops = tuple(each for each in ops if not isinstance(each, os.PathLike))
    configured = project.find()
    configured.import_ops()
    if not ops and not files:
        ops = tuple(name for each in configured.get("op") for name in names.listed(each))
    if not ops:
        sources = files or [*map(pathlib.Path, configured.get("examples"))]
        lines = (line for file in sources for line in example_lines.read_lines(file))
        called = map(example_lines.op_of_line, lines)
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

    owner = _OP_OF_DOMAIN.match(options.get("domain") or "")
    if owner and not any(names.is_named(op, [owner[1]]) for op in by_op):
        raise ValueError(f"the domain is of {owner[1]}, and no test is")

    def test(op: str) -> None:
        __tracebackhide__ = True
        own = (
            {**options, "domain": None} if owner and not names.is_named(op, [owner[1]]) else options
        )
        # As on the command line, an op with a test of its own is not checked under a backward too.
        with entered(Scope(defaults={"checked_apart": [*map(names.plain_name, by_op)]})):
            check(op, *map(example_lines.one_example, by_op[op]), *files, expect=entries, **own)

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
