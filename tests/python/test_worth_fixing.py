"""A red report is worth a commit, says where and what, and is not lost when a run is stopped."""

import json
import os
import signal
import subprocess
import sys

import pytest
from conftest import BINARY, ROOT

pytestmark = pytest.mark.usefixtures("warm_python")

FILE = ROOT / "tests/data/gate-faults/strict_ops.py"
OPS = ("torch", "--import", FILE, "--meta", "fake")
EXAMPLES = ("--examples", "ex.txt")


def place(text):
    """FILE:LINE of the line that has this text."""
    lines = FILE.read_text().splitlines()
    return f"{FILE}:{next(i for i, line in enumerate(lines, 1) if text in line)}"


def write_examples(folder, *calls):
    (folder / "ex.txt").write_text("".join(f"strict::{call}\n" for call in calls))


def findings(report, op, status):
    return [f for f in report["findings"] if (f["op"], f["status"]) == (f"strict::{op}", status)]


def result(report, op):
    return next(each for each in report["ops"] if each["op"] == f"strict::{op}")


@pytest.fixture
def gate(check, tmp_path):
    def run(call, *options, budget=60, **more):
        write_examples(tmp_path, call)
        return check(*OPS, *EXAMPLES, "--checks", "none", "--budget", budget, *options, **more)

    return run


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    calls = ["absmax(f32[4,64], 64)", "picky(f32[4,6], 3)", "trims(f32[4,6])"]
    calls += [f"{op}(f32[4,6])" for op in "unpacks halve turns pool dies compiles".split()]
    write_examples(folder, *calls)
    options = ["--checks", "none", "--budget", "150", "--json", "r.json"]
    subprocess.run([BINARY, "check", *OPS, *EXAMPLES, *options], cwd=folder, capture_output=True)
    return json.loads((folder / "r.json").read_text())


def test_a_large_example_is_made_small_inside_the_fakes_domain(gate):
    done = gate("absmax(f32[64,64,64], 64)", env={"GITHUB_ACTIONS": "true"})
    (failure,) = findings(done.report, "absmax", "fail")
    assert (failure["kind"], failure["source"]) == ("dtype", place("def _absmax"))
    assert f"strict_ops.py,line={place('def _absmax').split(':')[-1]}" in done.stdout + done.stderr


def test_a_strict_fake_warns_once_for_each_check(whole):
    assert [f["kind"] for f in findings(whole, "absmax", "fail")] == ["dtype"]
    assert findings(whole, "picky", "fail") == []
    warnings = findings(whole, "picky", "warn")
    assert all("stricter than the kernel" in f["note"] for f in warnings)
    # Each example shows the check that it stands for.
    assert sorted((f["raised_at"][0], f["predicted"]) for f in warnings) == [
        (place(words), f"rejected: {words}")
        for words in ("n must be positive", "x must be f32", "x must be a matrix")
    ]
    reach = result(whole, "picky")["reach"]
    assert reach["valid"] == reach["variations"] - sum(f["cases"] for f in warnings)
    assert reach["valid"] > reach["variations"] / 2


def test_an_accident_an_example_and_a_request_still_fail(whole, gate):
    assert {(f["kind"], *f["raised_at"]) for f in findings(whole, "unpacks", "fail")} == {
        ("rejects", place("rows, columns = "))
    }
    assert gate("picky(f32[4,6], 0)", budget=0).returncode == 1
    assert gate("picky(f32[4,6], 3)", "--fail-on", "rejects", budget=20).returncode == 1


def test_a_backward_that_dies_on_another_rank_only_warns(check, tmp_path):
    write_examples(tmp_path, "gathers(f32[4,6])")
    done = check(*OPS, *EXAMPLES, "--checks", "backward", "--budget", 40)
    assert {(f["kind"], f["status"]) for f in done.report["findings"]} == {("unguarded", "warn")}
    write_examples(tmp_path, "gathers(f32[4])")
    assert check(*OPS, *EXAMPLES, "--checks", "backward", "--budget", 0).returncode == 1


def test_a_refused_example_is_quoted(gate):
    assert "of the first it says: shape '[-1, 64]'" in gate("absmax(f32[3], 64)", budget=0).stdout


def test_a_domain_keeps_the_budget_inside_it(gate):
    done = gate("halve(f32[4,6])", "--domain", "x is floating")
    assert done.returncode == 0 and "x is floating" in done.stdout
    assert result(done.report, "halve")["reach"]["variations"] == 60
    assert gate("halve(f32[4,6])", "--domain", "x is flaoting").returncode == 2
    assert gate("halve(f32[4,6])", "--domain", "y is floating").returncode == 2


def test_examples_stay_near_the_users_and_rules_are_stated(whole):
    told = {
        op: [(f["example"].partition("(")[2], f["rule"]) for f in findings(whole, op, "fail")]
        for op in ("halve", "turns", "pool")
    }
    assert told == {
        "halve": [("i64[4,6])", "f32 if x is bool or an integer, else the dtype of x")],
        "turns": [("f32[4,6]{1,4})", "dense, in the dimension order of x")],
        "pool": [("f32[4,7])", "size -1 is ceil(x.size(-1) / 2)")],
    }


def test_one_line_of_a_fake_is_one_finding_whose_condition_can_be_expected(whole, gate, tmp_path):
    (failure,) = findings(whole, "trims", "fail")
    assert failure["source"] == place("def _trims")
    assert "; or " in failure["when"] and "also strict::trims(" in failure["note"]
    (tmp_path / "known.toml").write_text(
        'version = 1\n[[expect]]\nops = "strict::trims"\nkind = "shape"\nreason = "R"\n'
        f'meta = "fake"\nreal = "cpu"\nsome = true\nwhen = {json.dumps(failure["when"])}\n'
    )
    done = gate("trims(f32[4,6])", "--expect", "known.toml", budget=150)
    assert done.returncode == 0, done.stdout


def test_the_report_says_what_it_did_not_reach(whole):
    assert result(whole, "picky")["unreached"] == [place("x.shape[0], x.shape[1])")]
    assert "crashed, hung or grew" in result(whole, "dies")["notes"][0]
    assert sum(f["cases"] for f in findings(whole, "dies", "warn")) <= 24
    assert "TORCHDYNAMO_DISABLE=1" in result(whole, "compiles")["notes"][0]


def test_impact_says_what_breaks_and_puts_the_worst_first(check, tmp_path):
    calls = ["picky(f32[4,6], 0)", "halve(i32[4,6])"]
    write_examples(tmp_path, *calls)
    done = check(*OPS, "--cases", "ex.txt", "--checks", "none", "--impact")
    impacts = {f["op"]: f["impact"] for f in done.report["findings"]}
    assert impacts == {"strict::halve": "wrong values", "strict::picky": "error"}
    assert done.stdout.index("FAIL strict::halve") < done.stdout.index("FAIL strict::picky")


def test_impact_says_if_inductor_could_not_run(gate):
    done = gate("turns(f32[4,6]{1,4})", "--impact", budget=0, env={"CXX": "absent"})
    assert "no effect seen: Inductor did not run" in done.stdout


def test_a_time_limit_says_what_it_cut(gate):
    done = gate("naps(f32[4,6])", "--time-limit", 2, budget=1500)
    assert "the time limit cut" in done.stdout
    assert 0 < done.report["counts"]["compared"] < 100


def test_a_long_run_speaks_and_saves(cli, tmp_path):
    write_examples(tmp_path, "halve(f32[4,6])", "slow(f32[4,6])")
    options = ["--jobs", "1", "--budget", "60", "--timeout", "300", "--json", "r.json"]
    with subprocess.Popen(
        [BINARY, "check", *OPS, *EXAMPLES, *options],
        cwd=tmp_path,
        env={k: v for k, v in os.environ.items() if not k.startswith("GITHUB_")},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as run:
        try:
            said = ""
            for line in run.stderr:
                said += line
                if "still checking strict::slow" in line:
                    break
        finally:
            run.terminate()
    assert "FAIL strict::halve  dtype" in said and run.returncode == -signal.SIGTERM
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["incomplete"] == ["the run was stopped while checking strict::slow"]
    assert [f["kind"] for f in findings(report, "halve", "fail")] == ["dtype"]
    assert cli("merge", "r.json").returncode == 3


def test_a_name_without_its_namespace_is_suggested(check):
    assert 'did you mean "strict::absmax"' in check(*OPS, "--op", "absmax").stderr


def test_capture_records_a_composite_op_and_says_so(cli, tmp_path):
    done = cli("capture", "-o", "calls.txt", "--", sys.executable, FILE)
    assert "composite" in done.stderr + done.stdout
    assert "strict::twice(f32[4,6])" in (tmp_path / "calls.txt").read_text()
