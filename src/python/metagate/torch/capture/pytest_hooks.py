"""The pytest option --metagate-capture."""

from __future__ import annotations

from typing import Any

import pytest

from .session import Capture


def add_option(parser: Any) -> None:
    group = parser.getgroup("metagate")
    group.addoption(
        "--metagate-capture",
        metavar="FILE",
        help="record the calls of custom ops that the tests make, as an examples file",
    )
    group.addoption(
        "--metagate-capture-op",
        metavar="A,B*",
        action="append",
        help="capture these ops instead, by name or glob",
    )


def configure(config: Any) -> None:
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
        self._finished = False

    def finish(self) -> None:
        if not self._finished:
            self._finished = True
            self._capture.finish()

    def pytest_sessionfinish(self, session: Any) -> None:
        self.finish()
        if not self._capture.calls and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(self._capture.summary, red=not self._capture.calls)
