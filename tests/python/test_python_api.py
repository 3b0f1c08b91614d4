"""`metagate.check`, its decorators and the pytest plugin, on ops that live in this process."""

import asyncio
import csv
import json
import os
import pathlib
import subprocess
import sys
import unittest

import metagate
import pytest
import torch
from metagate.torch import example_lines

pytest_plugins = ["pytester"]

X = torch.ones(2, 3)
QUICK = {"meta": "fake", "budget": 40}


def define(name, kernel, fake):
    op = torch.library.custom_op(f"api::{name}", kernel, mutates_args=())
    op.register_fake(fake)
    return op


def halve(x: torch.Tensor, times: int = 1, *, up: bool = False) -> torch.Tensor:
    return x.contiguous() / 2


def pick(x: torch.Tensor, where: torch.Tensor) -> torch.Tensor:
    if where.tolist() != [7, 1]:
        raise ValueError("only the example's indices will do")
    return x[where].double()


right = define("right", halve, lambda x, times=1, *, up=False: x.contiguous() / 2)
# For bool and integers, these two predict the input's dtype where the kernel gives f32.
wrong = define("wrong", halve, lambda x, times=1, *, up=False: x.contiguous().clone())
other = define("other", halve, lambda x, times=1, *, up=False: x.contiguous().clone())
picks = define("picks", pick, lambda x, where: x[where])
INT, FLOAT = "api::wrong(i32[2])", "api::wrong(f32[2])"


def failure(*args, **options):
    with pytest.raises(metagate.CheckFailed) as caught:
        metagate.check(*args, **options)
    return caught.value


def test_a_fault_that_the_example_hides_is_found_and_its_rerun_line_works():
    error = failure(wrong, (X,), **QUICK)
    assert isinstance(error, AssertionError)
    assert "FAIL api::wrong  dtype  torch:fake ≠ torch:cpu" in str(error)
    rerun = error.report.findings[0]["rerun"]
    assert f"rerun   {rerun}\n" in str(error)
    with pytest.raises(metagate.CheckFailed, match="dtype"):
        eval(rerun)


def test_a_right_op_passes_and_this_process_is_left_as_it_was():
    state, descriptors = torch.get_rng_state(), os.listdir("/proc/self/fd")
    report = metagate.check(right, X, budget=40)
    assert report.counts["compared"] > 20 and "GREEN" in repr(report)
    assert torch.equal(state, torch.get_rng_state()) and os.listdir("/proc/self/fd") == descriptors


def test_index_values_reach_the_kernel_and_the_rerun_line(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    error = failure(picks, (torch.ones(8), torch.tensor([7, 1])), vary=False)
    with pytest.raises(metagate.CheckFailed, match="real f64"):
        eval(error.report.findings[0]["rerun"])


@pytest.mark.parametrize(
    "op, given, lines",
    [
        (right, [X], ["api::right(f32[2,3])"]),
        (right, [X.to("meta")], ["api::right(f32[2,3])"]),
        (right, [X, 2], ["api::right(f32[2,3], 2)"]),
        (right, [X, X.t()], ["api::right(f32[2,3])", "api::right(f32[3,2]{1,3})"]),
        (right, [(X, 2), {"up": True}], ["api::right(f32[2,3], 2, up=True)"]),
        (
            right,
            [((X,), {"up": True}), [X]],
            ["api::right(f32[2,3], up=True)", "api::right(f32[2,3])"],
        ),
        (right, [[(X,), (X, 3)]], ["api::right(f32[2,3])", "api::right(f32[2,3], 3)"]),
        (right, [(X,), None], ["api::right(f32[2,3])"]),
        (torch.ops.api.right, [{"x": X}], ["api::right(x=f32[2,3])"]),
        (
            torch.ops.api.right.default,
            ["f16[4]", "(i8[])"],
            ["api::right(f16[4])", "api::right(i8[])"],
        ),
        ("torch.ops.aten.cat.default", [[X, X[0]]], ["aten::cat([f32[2,3]&1, f32[3]&1])"]),
        (torch.ops.aten.sum, [(X, [1])], ["aten::sum.dim_IntList(f32[2,3], [1])"]),
        (
            torch.ops.aten.sum.out,
            [(X[0],), {"out": X[0, 0].clone()}],
            ["aten::sum.out(f32[3], out=f32[])"],
        ),
        (torch.special.zeta, [X, X + 1], ["aten::special_zeta(f32[2,3], f32[2,3])"]),
        ("pow", [(2, X)], ["aten::pow.Scalar(2, f32[2,3])"]),
    ],
)
def test_examples_come_in_any_usual_form(op, given, lines):
    found = example_lines.gather(metagate.names.op_name(op), given).lines
    assert [line for line in found if line in lines or "~" not in line] == lines


@pytest.mark.parametrize(
    "arguments, options, error, message",
    [
        ((halve, X), {}, TypeError, "halve is not an op"),
        (("api::rihgt", X), {}, ValueError, "unknown op"),
        (("api::rihgt",), {}, ValueError, "api::right"),
        ((right, (X, X)), {}, TypeError, r"\(Tensor, Tensor\) does not fit api::right\(Tensor x"),
        ((right, X.to_sparse()), {}, TypeError, "sparse_coo tensor"),
        ((right, INT), {}, ValueError, "calls api::wrong instead"),
        ((right, "api::right(f32[2,)"), {}, ValueError, "example:1:"),
        ((right, X), {"fail_on": "stride"}, ValueError, "strides"),
        ((right, X), {"real": "xpu"}, metagate.CheckFailed, "(?s)could not check.*xpu"),
        ((picks, "(f32[2], f32[2])"), {"vary": False}, metagate.CheckFailed, "UNCHECKED"),
    ],
)
def test_a_check_that_cannot_be_made_never_passes(arguments, options, error, message):
    with pytest.raises(error, match=message):
        metagate.check(*arguments, **options)


def test_an_interrupt_stops_the_engine():
    def interrupted(x: torch.Tensor) -> torch.Tensor:
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        metagate.check(define("interrupted", interrupted, torch.empty_like), X, isolate=False)
    with pytest.raises(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)


def test_profile_metrics_and_dump_belong_to_one_call(tmp_path):
    trace, table, dump = (tmp_path / name for name in ("trace.json", "ops.csv", "dump"))
    metrics = {"time": "took", "elements": ""}
    options = {"metrics": metrics, "labels": {"torch:cpu": "eager"}, "csv": table, "isolate": False}
    failure(wrong, INT, vary=False, profile=trace, dump=dump, **options)
    written = trace.read_text()
    assert metagate.check(right, X, vary=False).json["metrics"] == []
    assert trace.read_text() == written

    spans = [event for event in json.loads(written)["traceEvents"] if event["ph"] == "X"]
    assert {span["cat"] for span in spans} == {"op", "check", "side", "worker"}
    assert {span["pid"] for span in spans if span["cat"] == "worker"} == {os.getpid()}
    (row,) = csv.DictReader(table.read_text().splitlines())
    assert list(row.items())[:2] == [("op", "api::wrong"), ("elements", "2")]
    assert float(row["took (eager)"]) > 0
    assert [path.parent.parent for path in dump.rglob("cases.txt")] == [dump] * 2


@pytest.mark.parametrize(
    "entry, statuses",
    [
        ({}, {"xfail"}),
        ({"kind": "dtype", "cases": [INT, "api::wrong(bool[2])"]}, {"xfail"}),
        ({"kind": "dtype", "when": "x is bool or an integer"}, {"xfail"}),
        ({"kind": "dtype", "dtype": [torch.int32, "bool"]}, {"xfail"}),
        ({"kind": "dtype", "dtype": torch.int32}, {"xfail", "fail"}),
        ({"kind": "dtype", "when": "x is bool; or x is i32", "dtype": "bool"}, {"xfail", "fail"}),
        ({"kind": "dtype", "meta": "meta"}, {"xfail", "fail"}),
        ({"kind": "dtype", "cases": [INT, FLOAT, "api::wrong(bool[2])"]}, {"xfail", "xpass"}),
        ({"kind": "dtype", "dtype": torch.float32}, {"xpass", "fail"}),
        ({"kind": "dtype", "dtype": torch.float64}, {"stale", "fail"}),
        ({"kind": "shape"}, {"xpass", "fail"}),
        ({"kind": "dtype", "real": "cuda"}, {"fail"}),
        ({"kind": "dtype", "versions": "<2.0"}, {"fail"}),
        ({"kind": "dtype", "op": other}, {"fail"}),
    ],
)
def test_an_expected_failure_covers_only_what_it_names(entry, statuses):
    expect = metagate.expected_failure(reason='a "known"\nfault \\ é\x7f', **entry)
    try:
        report = metagate.check(
            wrong, INT, FLOAT, "bool[2]", vary=False, expect=expect, checks="none"
        )
    except metagate.CheckFailed as error:
        report = error.report
    assert {finding["status"] for finding in report.findings} == statuses


def test_decorators_are_strict_without_pytest():
    known = metagate.expected_failure("dtype", reason="known")
    known(lambda: metagate.check(wrong, X, **QUICK))()
    with pytest.raises(metagate.CheckFailed, match=r"(?s)XPASS.*test_python_api.py:\d+  known"):
        known(lambda: metagate.check(right, X, **QUICK))()
    with pytest.raises(metagate.CheckFailed, match="checked no op"):
        known(lambda: None)()

    @known
    class Tests:
        async def test(self):
            return metagate.check(wrong, INT, vary=False)

    assert asyncio.run(Tests().test()).findings[0]["reason"] == "known"
    failure(wrong, INT, vary=False)  # The decorators have left nothing behind.


def test_an_entry_for_an_op_that_another_test_defines_is_left_alone(tmp_path):
    (tmp_path / "k.toml").write_text('version = 1\n[[skip]]\nops = "api::later"\nreason = "r"\n')
    report = metagate.check(right, X, budget=0, expect=tmp_path / "k.toml")
    assert [finding["kind"] for finding in report.findings] == ["no-backward"]


def test_a_skipped_case_never_reaches_the_kernel():
    seen = set()

    def watched(x: torch.Tensor) -> torch.Tensor:
        seen.add(x.dtype)
        return x.clone()

    op = define("watched", watched, torch.clone)
    skip = metagate.skip("it dies", dtype="f16")
    report = metagate.check(op, X, meta="meta", budget=200, expect=skip)
    assert report.counts["skipped"] > 0 and torch.float64 in seen and torch.float16 not in seen
    for entry in (skip, metagate.skip("it dies")):
        with pytest.raises(unittest.SkipTest, match="it dies"):
            metagate.check(op, X.half(), vary=False, expect=entry)


def test_op_tests_refuses_to_test_nothing():
    with pytest.raises(ValueError, match="no op matches"):
        metagate.op_tests("nowhere::*")
    with pytest.raises(metagate.CheckFailed, match="no test is of api::gone"):
        metagate.op_tests(right, expect=metagate.skip("old", op="api::gone"))


def test_op_tests_leaves_an_op_that_a_backward_calls_to_its_own_test():
    @torch.library.custom_op("trains::gradient", mutates_args=())
    def gradient(x: torch.Tensor) -> torch.Tensor:
        return x.new_zeros(x.numel() + 1)[1:].view(x.shape)

    @torch.library.custom_op("trains::forward", mutates_args=())
    def forward(x: torch.Tensor) -> torch.Tensor:
        return x.clone()

    gradient.register_fake(lambda x: x.new_empty(x.shape))
    forward.register_fake(lambda x: torch.empty_like(x))
    forward.register_autograd(lambda context, grad: gradient(grad))
    options = {"vary": False, "checks": "backward"}
    with pytest.raises(metagate.CheckFailed, match="trains::gradient  offset"):
        metagate.op_tests({forward: X}, **options)("trains::forward")
    both = metagate.op_tests({forward: X, gradient: X}, **options)
    both("trains::forward")
    with pytest.raises(metagate.CheckFailed, match="trains::gradient  offset"):
        both("trains::gradient")


SUITE = """
import metagate, torch
import test_python_api as ops

known = metagate.expected_failure("dtype", op=ops.other, reason="truncates")
test_file = metagate.op_tests(examples="examples.txt", expect=known, vary=False)
test_glob = metagate.op_tests({"api::r*": [torch.ones(2)], ops.wrong: (torch.ones(2),)}, vary=False)

@metagate.skip("hangs")
def test_skipped():
    raise SystemExit
"""


@pytest.fixture
def suite(pytester):
    pytester.makepyfile(test_suite=SUITE)
    lines = "api::right(i32[2])\r\napi::wrong(i32[2])\r\n# note\r\napi::other(i32[2])\r\n"
    (pytester.path / "examples.txt").write_text(lines, "utf-16")
    return pytester


def test_the_plugin_under_xdist(suite, monkeypatch):
    folders = [pathlib.Path(metagate.__file__).parents[1], pathlib.Path(__file__).parent]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, folders)))
    options = ["-n2", "--metagate-meta=meta", "--metagate-dump=dump", "-rxf"]
    result = suite.runpytest_subprocess("-p", "metagate.pytest_plugin", *options)
    result.assert_outcomes(passed=3, failed=1, xfailed=1, skipped=1)
    result.stdout.fnmatch_lines(
        [
            "E*metagate.CheckFailed: api::wrong: dtype",
            "*FAIL api::wrong  dtype  torch:meta ≠ torch:cpu*",
            "metagate: checks 5, cases compared *expected failures 1*",
            "XFAIL*test_file?api::other? - truncates",
        ]
    )
    assert len(list(suite.path.glob("dump/test_file-api-wrong-*/*/cases.txt"))) == 1


def test_the_plugin_takes_a_device_and_an_expectations_file(suite):
    metagate.check(right, X, vary=False)  # pytester forgets the modules that a run imports.
    run = ["-p", "metagate.pytest_plugin", "-k", "test_file"]
    suite.runpytest_inprocess(*run, "--metagate-real=xpu").assert_outcomes(failed=3)
    entry = 'ops = "api::wrong"\nkind = "dtype"\nmeta = "*"\nreal = "torch:cpu"\nreason = "r"'
    (suite.path / "known.toml").write_text(f"version = 1\n[[expect]]\n{entry}\n")
    suite.runpytest_inprocess(*run, "--metagate-expect=known.toml").assert_outcomes(
        passed=1, xfailed=2
    )


def test_the_launcher_uses_its_own_interpreter_and_imports_no_pytorch(tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(pathlib.Path(metagate.__file__).parents[1])}

    def run(*arguments, python=sys.executable, **extra):
        command = [python, *arguments]
        return subprocess.run(command, env={**environment, **extra}, capture_output=True, text=True)

    imports = "import sys, metagate.pytest_plugin; from metagate import *; print(*sys.modules)"
    assert {"metagate.api", "torch"} & set(run("-c", imports).stdout.split()) == {"metagate.api"}
    run("-m", "venv", "--without-pip", str(tmp_path))
    bare = run("-m", "metagate", "check", "torch", python=str(tmp_path / "bin" / "python"))
    assert bare.returncode == 3
    assert f"{tmp_path}/bin/python does not have PyTorch" in bare.stdout + bare.stderr
    lost = run("-m", "metagate", "check", METAGATE_BINARY="", PATH="")
    assert lost.returncode == 3 and "set METAGATE_BINARY" in lost.stderr


def test_a_report_file_has_the_rerun_call_and_the_place_of_a_decoration(tmp_path):
    known = metagate.expected_failure(kind="shape", reason="it has gone")
    with pytest.raises(metagate.CheckFailed):
        metagate.check(wrong, INT, FLOAT, expect=known, html=tmp_path / "report.html", **QUICK)
    page = (tmp_path / "report.html").read_text()
    assert "metagate.check(" in page and "test_python_api.py:" in page and "input-0" not in page


def test_a_string_beyond_the_basic_plane_reaches_the_kernel_as_it_is():
    def smile(x: torch.Tensor, face: str) -> torch.Tensor:
        torch._check(face == "\U0001f600")
        return x.clone()

    op = define("smile", smile, lambda x, face: x.clone())
    report = metagate.check(op, (X, "\U0001f600"), vary=False, real=(side for side in ["cpu"]))
    assert report.counts["both_refused"] == 0 and not any(
        f["kind"] == "accepts" for f in report.findings
    )


def test_a_file_named_example_adds_to_the_other_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pathlib.Path("example").write_text(FLOAT)
    with pytest.raises(metagate.CheckFailed, match="dtype"):
        metagate.check(wrong, INT, pathlib.Path("example"), vary=False)
