"""`metagate.check`: hands examples to the engine, and turns its verdict into Python's."""

from __future__ import annotations

import json
import os
import pathlib
import re
import shutil
import tempfile
import unittest
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Union

from . import dry, names, project
from .decorators import Expectation, FileName, open_scopes
from .engine import run_engine
from .names import Names
from .report import CheckFailed, Report

if TYPE_CHECKING:
    from .isolation import Isolation
    from .torch.example_lines import Examples

Expectations = Union[Expectation, FileName, Iterable[Union[Expectation, FileName]]]

_GREEN, _RED, _BAD_USAGE, _UNCHECKED = range(4)
_LINES = r"(:\d+)*"


def check(
    op: Any,
    *examples: Any,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    real: Names | None = None,
    meta: Names | None = None,
    capability: str | None = None,
    expect: Expectations = (),
    fail_on: Names | None = None,
    checks: Names | None = None,
    strides: str | None = None,
    vary: bool = True,
    other_overloads: bool = True,
    domain: str | None = None,
    isolate: bool | str | None = None,
    timeout: float | None = None,
    time_limit: float | None = None,
    impact: bool = False,
    budget: int | None = None,
    seed: int | None = None,
    values: FileName | None = None,
    dump: FileName | None = None,
    profile: FileName | None = None,
    metrics: Names | Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
    csv: FileName | None = None,
    html: FileName | None = None,
    verbose: bool = False,
) -> Report:
    """Holds the op's fake against its kernel, on the examples and on many variations of them.

    The op runs in a copy of this process, so it may be defined in a test or a notebook, and a crash
    or a hang costs one case. The examples' tensors are only described, never changed. An option
    that is left out comes from the project's [tool.metagate], and so do the examples.

    Args:
        op: A custom op, `torch.ops.NAMESPACE.NAME` with or without an overload, or a name or glob.
        *examples: Valid calls. Each is a tuple of arguments, which a dict of keyword arguments may
            follow; a lone tensor; a case in the notation; or the `pathlib.Path` of an examples
            file. With none, a valid call is sought from the op's schema.
        args: One more example's arguments, as `torch.library.opcheck` names them.
        kwargs: Its keyword arguments; or, without `args`, those of the last example.
        real: The devices to run on, or `"cuda-dry"`. Left out: that of the examples; and for an op
            that the CPU cannot run, `"cuda"` or with no GPU `"cuda-dry"`.
        meta: Some of `"meta"`, `"fake"` and `"fake-symbolic"`. Left out: the first two.
        capability: The compute capability of `"cuda-dry"`'s GPU, such as `"8.0"`.
        expect: `expected_failure`s, `skip`s and expectations files.
        fail_on: Kinds of warning that fail too, or `"all"`.
        checks: Which checks to run, such as `["schema", "backward"]`, `"no-values"`, `"all"` or
            `"none"`. Left out: all of them for a custom op.
        strides: `"exact"` also compares the strides that address no second element.
        vary: False checks the examples alone.
        other_overloads: False leaves out the overloads that no example calls.
        domain: A condition, such as `"x is floating"`, that the variations are kept to.
        isolate: `"fork"` runs the op in a copy of this process, and `"import"` in a new one that
            imports its module. True takes the first for the CPU and the second for a GPU. Left
            out is the same, unless the op closes over a container. False runs it here.
        timeout: The seconds that an isolated op may take over one case.
        time_limit: The seconds that the whole check should take.
        impact: Also compiles each failure's example, and says what it breaks.
        budget: The most variations to try.
        seed: For random cases.
        values: A folder with the stored values that cases in the notation name.
        dump: A folder for each finding's cases and reproducer.
        profile: A file for a trace that Perfetto opens.
        metrics: Columns for the per-op table, by name, or as a mapping from name to label.
        labels: What that table calls sides, as a mapping from side to label.
        csv: A file for that table.
        html: A file for the HTML report.
        verbose: Also lists expected failures, and shortens no list.

    Returns:
        The report, which may hold warnings and expected failures.

    Raises:
        CheckFailed: An AssertionError: the gate is red, or it could not check.
        TypeError: An example does not fit the op.
        ValueError: The op is unknown, or an option or a case is malformed.
        unittest.SkipTest: A `skip` covers every case.
    """
    __tracebackhide__ = True
    from . import isolation  # These import PyTorch.
    from .torch import example_lines

    given = [*examples, *([] if args is None else [tuple(args)]), *([kwargs] if kwargs else [])]
    configured = project.find()
    configured.import_ops()
    given = given or [*map(pathlib.Path, configured.get("examples"))]
    gathered = example_lines.gather(names.op_name(op), given)
    defaults = {key: value for scope in open_scopes() for key, value in scope.defaults.items()}
    real = names.listed(real or defaults.get("real") or configured.get("real"))
    devices = [dry.SIDE if dry.runtime and name == "cuda" else name for name in gathered.devices]
    options = {
        "--real": real or dict.fromkeys(devices or ["cpu"]).keys(),
        "--capability": _capability(
            capability
            or defaults.get("capability")
            or "".join(configured.get("capability"))
            or None
        ),
        "--meta": meta or defaults.get("meta"),
        "--fail-on": fail_on or defaults.get("fail_on"),
        "--checks": defaults.get("checks") if checks is None else checks or "none",
        "--domain": domain,
        "--timeout": timeout,
        "--time-limit": time_limit,
        "--strides": strides,
        "--budget": budget,
        "--seed": seed,
        "--values": values,
        "--dump": dump or defaults.get("dump"),
        "--profile": profile,
        "--csv": csv,
        "--html": html,
    }
    flags = [f"{flag}={_word(value)}" for flag, value in options.items() if value is not None]
    if isinstance(metrics, Mapping):
        metrics = [f"{metric}={label}" if label else metric for metric, label in metrics.items()]
    flags += [f"--metric={metric}" for metric in names.listed(metrics)]
    flags += [f"--label={side}={label}" for side, label in (labels or {}).items()]
    flags += ["--verbose"] * verbose + ["--impact"] * impact + ["--fall-back"] * (not real)
    flags += [f"--checked-apart={name}" for name in defaults.get("checked_apart", ())]
    flags += ["--no-other-overloads"] * (not other_overloads) + configured.flags()
    where = isolation.choose(gathered.op, names.listed(options["--real"]), isolate)  # type: ignore[arg-type]

    entries = [*as_list(expect), *(e for scope in open_scopes() for e in scope.expect)]
    files = {os.path.abspath(each) for each in entries if not isinstance(each, Expectation)}
    entries += [path for path in configured.get("expect") if os.path.abspath(path) not in files]

    with tempfile.TemporaryDirectory(prefix="metagate-") as folder:
        stored = tempfile.mkdtemp(prefix="metagate-values-")
        run = _Run(gathered.op, vary, pathlib.Path(folder), stored, flags, where)
        try:
            run.add_examples(gathered)
            for entry in entries:
                run.add_expectation(entry)
            return run.finish()
        finally:
            if not run.names_values:
                shutil.rmtree(stored)


def _capability(wanted: str | None) -> str | None:
    """A process that has the stand-in GPU has only that one."""
    if dry.runtime and wanted and str(wanted) != dry.runtime.capability:
        raise ValueError(
            f"this process has started a dry run of capability {dry.runtime.capability}"
        )
    return dry.runtime.capability if dry.runtime else wanted


def as_list(expect: Expectations) -> list[Expectation | FileName]:
    return [expect] if isinstance(expect, (Expectation, str, os.PathLike)) else list(expect)


def _word(value: Any) -> str:
    if isinstance(value, (str, os.PathLike)):
        return str(os.fspath(value))
    return ",".join(names.listed(value)) if isinstance(value, Iterable) else str(value)


class _Run:
    """One run of the engine, and the scratch files that it reads."""

    def __init__(
        self,
        op: str,
        vary: bool,
        folder: pathlib.Path,
        values: str,
        flags: list[str],
        where: Isolation,
    ) -> None:
        self._where = where
        self._op = op
        self._vary = vary
        self._folder = folder
        self._values = values
        self.names_values = False  # A failure's `rerun` does, so that folder must stay.
        self._flags = flags
        self._originals: dict[str, str] = {}  # What a pattern of a scratch file stands for.

    def _write(self, text: str, original: str, position: str = "") -> pathlib.Path:
        path = self._folder / f"input-{len(self._originals):03}"
        path.write_text(text, "utf-8", "replace")
        self._originals[re.escape(str(path)) + position] = original
        return path

    def add_examples(self, examples: Examples) -> None:
        files = [
            (name, lines)
            for name, lines in [("example", examples.lines), *examples.files.items()]
            if any(line.strip()[:1] not in ("", "#") for line in lines)
        ]
        if not self._vary and not files:
            raise ValueError(f"vary=False needs an example of {self._op}")
        # Named, it makes the run a partial one, which leaves other ops' expectations alone.
        self._flags.append(f"--op={names.plain_name(self._op)}")
        flag = "--examples" if self._vary else "--cases"
        for name, lines in files:
            self._flags += [flag, str(self._write("\n".join(lines) + "\n", name))]
        for digest, text in examples.values.items():
            pathlib.Path(self._values, f"{digest}.json").write_text(text, "utf-8")
        for folder in [self._values, *(f"{name}.values" for name in examples.files)]:
            if os.path.isdir(folder):
                self._flags.append(f"--values={folder}")

    def add_expectation(self, entry: Expectation | FileName) -> None:
        __tracebackhide__ = True
        if not isinstance(entry, Expectation):
            self._flags.append(f"--expect={os.fspath(entry)}")
        elif entry.applies_to(self._op):
            if entry.skips_every_case() and not names.is_glob(self._op):
                raise unittest.SkipTest(entry.fields["reason"])
            self._add_entry(entry, self._op)
        elif entry.table == "expect" and "::" in self._op:  # The op's backward may call its op.
            self._add_entry(entry, "*")

    def _add_entry(self, entry: Expectation, ops: str) -> None:
        path = self._write(entry.toml(ops), entry.location, _LINES)
        self._flags += [f"--expect={path}", f"--stands-for={path}={entry.location}"]

    def finish(self) -> Report:
        __tracebackhide__ = True
        path = self._folder / "report.json"
        command = ["check", "torch", "--color=never", "--jobs=1", f"--json={path}", *self._flags]
        way, why_none = self._where.way, self._where.why_none
        done = run_engine([*command, *self._where.imports.flags(self._folder)], way)
        if way == "import" and done.returncode == _BAD_USAGE:
            why_none = (
                f"{self._where.why_no_fork}, and importing its module does not register the op"
            )
            done = run_engine(command)
        if why_none:
            done.stdout += (
                f"the op ran in this process, which a crash would have ended: {why_none}\n"
            )
        errors = self._as_the_user_knows_it(done.stderr).strip()
        if done.returncode == _BAD_USAGE:
            raise ValueError(errors)
        if done.returncode not in (_GREEN, _RED, _UNCHECKED) or not path.exists():
            raise CheckFailed(f"could not check {self._op}: {errors} (status {done.returncode})")
        report = Report(done.stdout, json.loads(path.read_text("utf-8")))
        self.names_values = any(
            self._values in f["rerun"] and f["status"] == "fail" for f in report.findings
        )
        for scope in open_scopes():
            scope.reports.append(report)
        if done.returncode == _GREEN:
            return report
        counts = report.counts
        statuses = {finding["status"] for finding in report.findings}
        if statuses == {"skip"} and counts["skipped"] == counts["cases"]:
            if not report.json["incomplete"]:
                raise unittest.SkipTest(report.findings[0]["reason"])
        # The engine could not write a file, if its status is not that of its verdict.
        cut_short = done.returncode == _UNCHECKED and not report.json["why_unchecked"]
        red = {f["kind"] if f["status"] == "fail" else f["status"] for f in report.findings}
        headline = ", ".join(sorted(red - {"warn", "xfail", "skip"}))
        if done.returncode == _UNCHECKED:
            headline = errors if cut_short else "could not check"
        text = f"{self._op}: {headline}\n\n{report.text}".rstrip()
        if "missing" in red and (advice := self._where.imports.advice_for_dry_run()):
            text += f"\n{advice}"
        raise CheckFailed(text, report)

    def _as_the_user_knows_it(self, text: str) -> str:
        for pattern, original in self._originals.items():
            text = re.sub(pattern, original.replace("\\", r"\\"), text)
        return text
