"""Ops that tempt the gate to the wrong verdict, and machines that do."""

import os
import subprocess
import sys

import pytest
from conftest import ROOT, found

pytestmark = pytest.mark.usefixtures("warm_python")

DATA = ROOT / "tests/data/wrong-verdicts"
OPS = ("torch", "--import", DATA / "ops.py", "--meta", "fake")
FAULTS = {
    "schema": "cached_table workspace",
    "mutation": "scrub_nan cap_logits",
    "shape": "bool_out float_out",
    "dtype": "conj_out neg_out",
    "values": "sign_bits dropout",
    "strides": "tagged",
    "crash": "segv hang backward_dies",
    "rejects": "todo_flag fixed_batch",
    "unchecked": "pinned",
}


@pytest.fixture
def gate(check, tmp_path):
    def run(call, *options, budget=60, **more):
        (tmp_path / "ex.txt").write_text(f"probe::{call}\n")
        return check(*OPS, "--examples", "ex.txt", "--budget", budget, *options, **more)

    return run


def test_each_op_fails_for_its_fault_alone(check):
    done = check(*OPS, "--examples", DATA / "examples.txt", "--budget", 60, "--timeout", 2)
    assert found(done) == {(op, kind) for kind, ops in FAULTS.items() for op in ops.split()}
    assert "probe::halve" in done.report["selection"]["unselected"]
    assert "not selected: probe::grad_kernel" in done.stdout


def test_each_argument_has_values_of_its_own(gate):
    done = gate("store_rows(f32[6,16], i64[2]~[1,4], f32[2,16])", budget=0)
    assert found(done) == {("store_rows", "mutation")}


@pytest.mark.parametrize("slow", ["", "1"])
def test_a_first_call_that_is_killed_or_stalls_is_tried_again(gate, slow):
    options = ("--timeout", 2, "--checks", "none")
    done = gate("halve(f32[4,6])", *options, env={"PROBE_ONCE": "once", "PROBE_SLOW": slow})
    assert found(done) == {("halve", "dtype")}


def test_a_time_limit_that_leaves_no_variation_is_not_green(gate):
    done = gate("halve(f32[4,6])", "--time-limit", 0.01, budget=1500)
    assert done.returncode == 3 and "the time limit left probe::halve 0 valid" in done.stdout
    checks = {c["check"]: c["cases"] for c in done.report["ops"][0]["checks"]}
    assert min(checks[name] for name in ("schema", "symbolic", "values", "compile")) > 0


def test_a_kernel_may_compile(gate, tmp_path):
    done = gate("slow_jit(f32[4,6])", "--checks", "none", env={"PROBE_CACHE": str(tmp_path)})
    assert found(done) == {("slow_jit", "dtype")}


def test_a_busy_core_hides_nothing(gate, tmp_path):
    pin = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])"
    (tmp_path / "pin.py").write_text(pin)
    loops = [subprocess.Popen([sys.executable, "-c", f"{pin}\nwhile 1: pass"]) for _ in range(3)]
    try:
        done = gate("long_rows(f32[6])", "--import", "pin.py", "--checks", "edges", budget=8)
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()
    assert found(done) == {("long_rows", "shape")}


def test_an_expected_failure_switches_no_check_off(gate):
    options = ("two_faults(f32[4,6]:grad)", "--expect", DATA / "two.toml")
    assert gate(*options).returncode == 0
    assert found(gate(*options, env={"PROBE_V2": "1"})) == {("two_faults", "backward")}


def test_a_random_op_never_fails_by_chance(gate):
    first, second = (gate("layer_drop(f32[4,6])").report for _ in range(2))
    assert first["verdict"] == "green" and first["findings"] == second["findings"]


def test_an_output_that_a_flag_turns_off_only_warns(gate):
    done = gate("optional_lse(f32[4,6], True)")
    assert done.returncode == 0 and ("optional_lse", "values") in found(done, "warn")


def test_hard_calls_are_reached(check):
    files = ("--import", DATA / "hard_calls.py", "--examples", DATA / "hard_calls.txt")
    options = ("--meta", "fake", "--budget", 120, "--checks", "schema,backward")
    assert found(check("torch", *files, *options)) == {
        ("paged_attend", "mutation"),
        ("add_adapters", "rejects"),
        ("format_attend", "strides"),
        ("edge_product_bwd", "backward"),
    }
    done = check("torch", *files, "--op", "third::add_adapters*", "--budget", 0, "--checks", "none")
    assert found(done) == {("add_adapters", "rejects")}
    assert "never given: slot_tokens of third::add_adapters" in " ".join(done.stdout.split())


EXCUSES = ("torch", "--import", DATA / "excuses.py", "--meta", "fake")


def test_no_excuse_hides_a_fault(check):
    faults = {
        "shape": "unguarded_hint unknown_twins resampled truncated",
        "strides": "unknown_columns_first right_elsewhere",
        "rejects": "strict_but_flexible",
        "mutation": "writes_the_other",
        "values": "flag_and_tail flag_picks_one hashed exact_inputs noisy_tail noisy_strides",
        "crash": "wears_out",
    }
    done = check(*EXCUSES, "--examples", DATA / "excuses.txt", "--budget", 60)
    assert found(done) == {(op, kind) for kind, ops in faults.items() for op in ops.split()}
    assert ("trusting", "unguarded") in found(done, "warn")


def test_a_gradient_that_the_compiler_drops_fails_if_an_example_asks_for_it(check, tmp_path):
    (tmp_path / "ex.txt").write_text("excuse::bare_square(f32[4,6]:grad)\n")
    done = check(*EXCUSES, "--examples", "ex.txt", "--budget", 0)
    assert found(done) == {("bare_square", "no-backward")}


@pytest.mark.long
def test_a_slow_long_case_is_named_and_takes_the_timeout_that_is_given(check, tmp_path):
    (tmp_path / "ex.txt").write_text("excuse::slow_when_long(f32[4,6])\n")
    options = (*EXCUSES, "--examples", "ex.txt", "--budget", 8, "--checks", "edges")
    assert "left out a long size as too slow" in " ".join(check(*options).stdout.split())
    assert found(check(*options, "--timeout", 20)) == {("slow_when_long", "strides")}
