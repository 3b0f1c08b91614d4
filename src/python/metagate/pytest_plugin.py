"""The pytest plugin: options for every `metagate.check` of a run, and a summary of them."""

from __future__ import annotations

import collections
import contextlib
import functools
import hashlib
import pathlib
import re
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

import pytest

from . import dry, project
from .decorators import Scope, entered, open_scopes
from .torch.capture.session import Capture

_Hook = TypeVar("_Hook")
_wrapper: Callable[[_Hook], _Hook] = cast(Any, pytest.hookimpl(hookwrapper=True))

_OPTIONS = [
    ("real", "DEVICE,...", "the devices whose kernels to run; each must be there"),
    ("capability", "M.N", "the compute capability of cuda-dry's GPU"),
    ("meta", "SIDE,...", "the sides that predict: meta, fake, fake-symbolic"),
    ("fail-on", "KIND,...", "make these warnings fail too, or all"),
    ("checks", "NAME,...", "the checks to run, or no-NAME for one to leave out"),
    ("dump", "DIR", "write findings' cases and reproducers, in a folder for each test"),
    ("capture", "FILE", "record the calls of custom ops that the tests make, as an examples file"),
]
_REPEATABLE_OPTIONS = [
    ("expect", "FILE", "an expectations file"),
    ("capture-op", "A,B*", "capture these ops instead, by name or glob"),
]


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("metagate")
    for name, metavar, description in _OPTIONS:
        group.addoption(f"--metagate-{name}", metavar=metavar, help=description)
    for name, metavar, description in _REPEATABLE_OPTIONS:
        group.addoption(f"--metagate-{name}", metavar=metavar, help=description, action="append")
    group.addoption(
        "--metagate-dry", action="store_true", help="give the tests a GPU that runs no kernel"
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may import PyTorch, and a dry run must start before that."""
    options = early_config.known_args_namespace
    project.folder = str(early_config.rootpath)
    if options.metagate_dry:
        try:
            capability = options.metagate_capability or "".join(project.find().get("capability"))
            dry.start_dry_cuda(capability or dry.DEFAULT_CAPABILITY)
        except (dry.Unavailable, ValueError, FileNotFoundError) as error:
            raise pytest.UsageError(f"--metagate-dry: {error}") from None


def pytest_configure(config: pytest.Config) -> None:
    path = config.getoption("--metagate-capture")
    # An xdist worker is a subprocess of the run that captures, so it already records.
    if path is None or hasattr(config, "workerinput"):
        return
    capture = Capture(path, config.getoption("--metagate-capture-op"))
    try:
        capture.start()
    except OSError as error:
        raise pytest.UsageError(f"--metagate-capture: {error}") from None
    plugin = _CapturePlugin(capture)
    config.add_cleanup(plugin.finish)
    config.pluginmanager.register(plugin)


class _CapturePlugin:
    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self.finish = functools.cache(capture.finish)  # Only once.

    def pytest_sessionfinish(self, session: Any) -> None:
        self.finish()
        if not self._capture.calls and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(self._capture.summary, red=not self._capture.calls)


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
            **{
                k: option(f"metagate_{k}")
                for k in ("real", "capability", "meta", "fail_on", "checks")
            },
        },
        expect=[start / name for name in option("--metagate-expect") or []],
        parametrized=hasattr(item, "callspec"),
    )
    with entered(scope):
        yield
    if dump is not None:
        with contextlib.suppress(OSError):  # It is kept if it holds a finding.
            dump.rmdir()


def _is_dry(side: dict[str, Any]) -> bool:
    return side["status"] != "not-run" and "values" not in side["observes"]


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
        tally.update(dry=any(_is_dry(side) for side in report.json["sides"]))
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
    if tally["dry"]:
        terminalreporter.write_line(
            f"metagate: dry checks, in which no kernel ran, {tally['dry']:,}; "
            f"cases left out {tally['left_out']:,}"
        )
