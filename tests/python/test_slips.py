"""Each kind of evidence that a call is a slip, beside a true fault that it must not excuse."""

import pytest
from conftest import ROOT, found

pytestmark = pytest.mark.usefixtures("warm_python")

SLIPS = ROOT / "tests/data/gate-faults/slips.py"
OPS = ("torch", "--import", SLIPS, "--examples", "ex.txt")


@pytest.fixture
def gate(check, tmp_path):
    def run(calls, *options, budget=200):
        (tmp_path / "ex.txt").write_text("".join(f"slips::{call}\n" for call in calls))
        return check(*OPS, "--budget", budget, *options)

    return run


def test_an_unwritten_output_fails_unless_a_slip_explains_it(gate):
    calls = [
        "invert(i64[4]~[2,0,3,1])",
        "masked(f32[4,6])",
        "looked_up(f32[10,8], i64[4]~[1,9,3,3], 2.0)",
        "bounded(f32[8,4], i64[3]~[0,3,8])",
        "holed(f32[4,6])",
        "grouped(f32[6], i64[6]~[0,0,1,1,1,3])",
    ]
    done = gate(calls, "--checks", "edges,values")
    assert found(done, "fail") == {(op, "values") for op in ("bounded", "holed", "grouped")}
    assert {(op, "unguarded") for op in ("invert", "masked", "looked_up")} <= found(done, "warn")


def test_an_unwritten_output_shows_whatever_earlier_calls_left_in_memory(cli, tmp_path):
    widths = (2, 3, 4, 6, 8, 16, 17, 33, 64, 100)
    calls = [
        f"slips::masked(f32[{n},{m}], f32[1]) with values" for n in range(1, 41) for m in widths
    ]
    (tmp_path / "cases.txt").write_text("\n".join(calls))
    done = cli("run", "torch:cpu", "--import", SLIPS, "--cases", "cases.txt")
    assert done.stdout.count("; unwritten(") == len(calls), done.stderr


def test_wrong_values_that_need_earlier_calls_fail_only_for_an_ordinary_call(gate):
    done = gate(["haunted_stack(f32[4,6])", "haunted_matrix(f32[4,6])"], "--checks", "values")
    assert found(done, "fail") == {("haunted_matrix", "values")}
    assert ("haunted_stack", "values") in found(done, "warn")


def test_a_result_of_nans_is_not_taken_for_unwritten(gate):
    done = gate(["undefined(f32[4,6])"], "--checks", "none")
    assert found(done, "fail") == {("undefined", "shape")}
    assert ("undefined", "unguarded") not in found(done, "warn")


def test_mixed_dtypes_are_a_slip_only_for_a_kernel_that_takes_them_on_trust(gate):
    calls = ["misread(f32[4,6], f32[4,6])", "converting(f32[4,6], f32[4,6])"]
    done = gate(calls, "--checks", "edges,values", budget=600)
    assert found(done, "fail") == {("converting", "values")}


def test_a_backward_that_raises_fails_unless_it_refuses_a_slip(gate):
    calls = [
        "summed(f32[6], i64[6]~[0,0,1,1,1,3])",
        "gathered(f32[4,6], i64[4]~[1,0,1,1])",
        "padded(f32[4,6], 2)",
        "sliced(f32[4,6], 4)",
    ]
    done = gate(calls, "--checks", "backward")
    assert found(done, "fail") == {(op, "backward") for op in ("gathered", "padded", "sliced")}
    assert ("summed", "unguarded") in found(done, "warn")


def test_a_gradient_that_the_op_declines_fails_only_if_an_example_asks_for_it(gate):
    calls = ["declining(f32[4,6], f32[4,2])", "failing(f32[4,6], f32[4,2])", "inner(f32[4,6])"]
    done = gate(calls, "--checks", "backward", budget=0)
    assert found(done, "fail") == {("failing", "backward")}
    assert ("declining", "no-backward") in found(done, "warn")
    done = gate(["declining(f32[4,6], f32[4,2]:grad)"], "--checks", "backward", budget=0)
    assert found(done, "fail") == {("declining", "no-backward")}


def test_a_fake_may_want_a_constant_for_an_int_that_is_no_size(gate):
    assert not found(gate(["moded(f32[4,6], 2)"], "--checks", "symbolic", budget=0), "fail")
    done = gate(["moded(f32[4,6], 6)"], "--checks", "symbolic", budget=0)
    assert found(done, "fail") == {("moded", "rejects")}


def test_complex_numbers_for_integers_are_a_slip_unless_the_op_is_elementwise(gate):
    done = gate(["unpacked(i8[4,6], f32[4])", "magnitude(i8[4,6])"], "--checks", "none")
    assert found(done, "fail") == {("magnitude", "dtype")}
    assert ("unpacked", "unguarded") in found(done, "warn")


def test_negative_bits_and_unchecked_empty_calls_are_slips(gate):
    calls = [
        "packed(f32[5,16], 4)",
        "shifted(f32[5,16], 4)",
        "early(f32[4,6], f32[4,6])",
    ]
    done = gate(calls, "--checks", "edges")
    assert found(done, "fail") == {("shifted", "shape")}
    assert {(op, "unguarded") for op in ("packed", "early")} <= found(done, "warn")


def test_a_callee_is_given_an_empty_batch_but_no_other_empty_call(gate):
    done = gate(["featureless(f32[4,6])", "batchless(f32[4,6])"], "--checks", "edges,backward")
    of_callers = {("featureless", "backward"), ("batchless", "backward")}
    assert found(done, "fail") == {("batchless_backward", "shape"), *of_callers}


def test_a_leading_size_of_one_may_become_the_batch_and_nothing_else(gate):
    done = gate(["biased(f32[1,6], f32[1,6])"], "--checks", "none", "--verbose")
    assert not found(done, "fail")
    assert "torch._check(bias.size(0) in (1, x.size(0)))" in done.stdout


def test_another_width_is_a_slip_only_if_the_kernel_misses_the_rows(gate):
    done = gate(["lengths(f32[5,3])", "pooled(f32[5,6])"], "--checks", "backward", "--verbose")
    assert found(done, "fail") == {("pooled", "shape")}
    assert "torch._check(x.size(1) == 3)" in done.stdout


def test_a_fake_may_keep_an_op_to_points(gate):
    done = gate(["points(f32[5,3])"], "--checks", "none")
    assert not found(done, "fail")
    assert ("points", "rejects") in found(done, "warn")


def test_an_overload_that_no_compiler_could_take_needs_no_fake_until_it_is_called(gate):
    done = gate(["planned(f32[4,6])", "forgotten(f32[4,6])"], "--checks", "schema")
    assert found(done, "fail") == {("forgotten", "missing")}
    assert "slips::planned.out cannot be compiled" in " ".join(done.stdout.split())
    done = gate(["planned.out(f32[4,6], out=f32[4,6])"], "--checks", "schema")
    assert found(done, "fail") == {("planned", "missing"), ("planned", "schema")}


def test_one_cause_is_one_finding_whatever_else_it_changes(gate):
    done = gate(["cast(f32[4,6], f32[6,6])"], "--checks", "autocast")
    assert found(done, "fail") == {("cast", "dtype")}
    done = gate(["shaped(f32[4,6], f32[4,6])"], "--checks", "none")
    assert found(done, "fail") == {("shaped", "shape")}
    assert "1 finding in 1 op" in done.stdout


def test_a_wrong_dtype_is_shown_with_floats_if_the_example_has_them(gate):
    done = gate(["scaled(f32[4,6], f32[6])"], "--checks", "none")
    shown = {f["example"] for f in done.report["findings"] if f["status"] == "fail"}
    assert shown and not any("(i" in call or "(u" in call or "bool" in call for call in shown)
