"""The pytest plugin: options for every `metagate.check` of a run, and a summary of them."""

from __future__ import annotations

import collections
import contextlib
import hashlib
import pathlib
import re
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

import pytest

from .scope import Scope, entered, open_scopes
from .torch.capture import pytest_hooks

_Hook = TypeVar("_Hook")
_wrapper: Callable[[_Hook], _Hook] = cast(Any, pytest.hookimpl(hookwrapper=True))

_OPTIONS = [
    ("real", "DEVICE,...", "the devices whose kernels to run; each must be there"),
    ("meta", "SIDE,...", "the sides that predict: meta, fake, fake-symbolic"),
    ("fail-on", "KIND,...", "make these warnings fail too, or all"),
    ("dump", "DIR", "write findings' cases and reproducers, in a folder for each test"),
]


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("metagate")
    for name, metavar, description in _OPTIONS:
        group.addoption(f"--metagate-{name}", metavar=metavar, help=description)
    group.addoption(
        "--metagate-expect", metavar="FILE", action="append", help="an expectations file"
    )
    pytest_hooks.add_option(parser)


def pytest_configure(config: pytest.Config) -> None:
    pytest_hooks.configure(config)


def _dump_folder(item: pytest.Item) -> pathlib.Path | None:
    """A run clears its op's old findings from a dump, so no two tests share a folder."""
    root = item.config.getoption("--metagate-dump")
    if root is None:
        return None
    name = re.sub(r"\W+", "-", item.name, flags=re.ASCII).strip("-")[:100]
    digest = hashlib.sha256(item.nodeid.encode(errors="replace")).hexdigest()[:8]
    return pathlib.Path(item.config.invocation_params.dir, root, f"{name}-{digest}")


@_wrapper
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, Any, None]:
    option = item.config.getoption
    start = item.config.invocation_params.dir  # A test may change the working directory.
    dump = _dump_folder(item)
    scope = Scope(
        defaults={
            "dump": dump,
            **{k: option(f"metagate_{k}") for k in ("real", "meta", "fail_on")},
        },
        expect=[start / name for name in option("--metagate-expect") or []],
        parametrized=hasattr(item, "callspec"),
    )
    with entered(scope):
        yield
    if dump is not None:
        with contextlib.suppress(OSError):  # It is kept if it holds a finding.
            dump.rmdir()


@_wrapper
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    test = (yield).get_result()
    reports = open_scopes()[-1].reports if open_scopes() else []  # The decorators' have closed.
    if not reports or test.when != "call":
        return
    tally: collections.Counter[str] = collections.Counter()
    reasons = []
    for report in reports:
        tally.update(report.counts, checks=1)
        tally.update(finding["status"] for finding in report.findings)
        reasons += [f["reason"] for f in report.findings if f["status"] == "xfail"]
        if not test.failed:
            test.sections.append(("metagate", report.text))
    test.metagate = dict(tally)  # pytest-xdist carries a report's attributes across.
    if reasons and test.passed:
        test.outcome = "skipped"
        test.wasxfail = "; ".join(dict.fromkeys(reasons))


def pytest_terminal_summary(terminalreporter: Any) -> None:
    tally: collections.Counter[str] = collections.Counter()
    for tests in terminalreporter.stats.values():
        for test in tests:
            tally.update(getattr(test, "metagate", {}))
    if tally:
        terminalreporter.write_line(
            f"metagate: checks {tally['checks']:,}, cases compared {tally['compared']:,}, "
            f"cases skipped {tally['skipped']:,}, expected failures {tally['xfail']:,}, "
            f"warnings {tally['warn']:,}" + " (-rA shows them)" * bool(tally["warn"])
        )
