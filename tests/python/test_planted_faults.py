"""From one ordinary example of each op, or from none, every planted fault is found."""

import csv
import pathlib
import subprocess
import sys

import pytest

pytestmark = pytest.mark.usefixtures("warm_python")

DATA = pathlib.Path(__file__).resolve().parents[1] / "data" / "planted-faults"
FAULTY_OPS = ("torch", "--import", DATA / "faulty_ops.py")

with open(DATA / "answers.tsv", encoding="utf-8") as answers:
    ANSWERS = {(row["op"], row["kind"]) for row in csv.DictReader(answers, delimiter="\t")}


def found(done, status=None):
    assert done.report is not None, done.stderr
    return {(f["op"], f["kind"]) for f in done.report["findings"] if status in (None, f["status"])}


def test_finds_every_fault_and_fails_no_correct_op(check):
    done = check(
        *FAULTY_OPS, "--examples", DATA / "examples.txt", "--meta", "meta", "--budget", 600
    )
    assert done.returncode == 1, done.stderr
    assert len(ANSWERS) == 25
    assert len(done.report["selection"]["ops"]) == 63
    assert ANSWERS - found(done, "fail") == {("seeded::gelu_accepts_int", "accepts")}
    assert ("seeded::gelu_accepts_int", "accepts") in found(done, "warn")
    rules = {f["op"][8:]: f["rule"] for f in done.report["findings"] if f["rule"]}
    assert len(rules) >= 20
    assert rules["real_contiguous_fake_preserves"] == "always row-major"
    assert rules["add_ignores_broadcast"] == "the broadcast shape of a and b"
    # Its size depends on data, so only a fake side can check it.
    others = {(op, kind) for op, kind in found(done, "fail") if not op.startswith("seeded::")}
    assert others == {("clean::select_above_two", "unchecked")}
    done = check(*FAULTY_OPS, "--op", "clean::select_above_two", "--budget", 100)
    assert done.returncode == 0, done.stdout


@pytest.mark.long
def test_finds_the_faults_with_no_example(check):
    done = check(*FAULTY_OPS, "--op", "seeded::*", "--meta", "meta", "--budget", 400)
    assert ANSWERS - found(done) == set()


@pytest.mark.long
def test_finds_faults_that_need_several_changes(check, tmp_path):
    module = DATA / "hard_ops.py"
    listing = subprocess.check_output([sys.executable, module], encoding="utf-8")
    faults = [line.split("\t") for line in listing.splitlines()]
    (tmp_path / "examples.txt").write_text("".join(f"{example}\n" for _, example in faults))
    common = ("torch", "--import", module, "--meta", "meta", "--examples", "examples.txt")
    common += ("--checks", "edges")  # These kernels write no values.

    assert found(check(*common, "--budget", 0)) == set(), "the examples alone show no fault"
    expected = {(example.partition("(")[0], kind) for kind, example in faults}
    assert len(expected) == 16
    assert expected - found(check(*common), "fail") == set()


def test_finds_valid_calls_of_ops_with_coupled_arguments(check):
    names = "addmm bmm convolution embedding gather index_add grid_sampler_2d nll_loss_forward"
    ops = ",".join(f"aten::{name}" for name in names.split())
    done = check("torch", "--op", ops, "--budget", 40)
    assert [op for op, kind in found(done) if kind == "missing"] == []
    assert all(op["reach"]["valid"] >= 10 for op in done.report["ops"])
