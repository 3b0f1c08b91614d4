"""A call that the kernel never meant only warns, and one that it computes soundly still fails."""

import pytest
from conftest import ROOT, findings_by_cause, found

pytestmark = pytest.mark.usefixtures("warm_python")

OPS = ("torch", "--import", ROOT / "tests/data/gate-faults/lax_ops.py", "--examples", "ex.txt")


@pytest.fixture
def gate(check, tmp_path):
    def run(calls, *options, budget=100):
        (tmp_path / "ex.txt").write_text("".join(f"lax::{call}\n" for call in calls))
        return check(*OPS, "--budget", budget, *options)

    return run


def test_invalid_calls_are_one_warning_with_the_lines_that_refuse_them(gate):
    calls = ["add_bias(f32[4,6], f32[6])", "head(f32[6], 6)", "noise(f32[4,6])"]
    done, again = gate(calls, "--verbose"), gate(calls)
    assert done.returncode == 0, done.stdout
    assert done.report["findings"] == again.report["findings"]
    warned = findings_by_cause(done, "warn")
    assert "torch._check(bias.size(0) == x.size(1))" in warned["add_bias", "unguarded"]["note"]
    assert "torch._check(x.size(0) == n)" in warned["head", "unguarded"]["note"]
    assert done.stdout.count("WARN lax::add_bias  unguarded") == 1
    assert "WARN unguarded  lax::add_bias, lax::head" in again.stdout
    assert "not judged where the op is random (lax::noise)" in done.stdout
    assert "e.g." not in again.stdout


def test_they_can_be_made_to_fail_and_be_expected(gate):
    options = (["head(f32[6], 6)"], "--checks", "none", "--fail-on", "unguarded")
    assert found(gate(*options), "fail") == {("head", "unguarded")}
    assert gate(*options, "--expect", "k.toml", "--update", "--reason", "R").returncode == 0
    assert gate(*options, "--expect", "k.toml").returncode == 0


def test_an_unusual_call_fails_after_the_ordinary_ones_and_says_what_changed(gate):
    done = gate(["attend(f32[4,8], f32[4,8])", "overruns(f32[6])"], "--checks", "schema")
    failures = findings_by_cause(done, "fail")
    assert set(failures) == {("attend", "shape"), ("overruns", "mutation")}
    assert failures["attend", "shape"]["unusual"]
    assert "size(1) 8 → " in failures["attend", "shape"]["changed"]
    assert done.stdout.index("FAIL lax::overruns") < done.stdout.index("FAIL lax::attend")
    assert "2 findings in 2 ops" in done.stdout


def test_relatives_of_the_wrong_verdicts(gate):
    calls = ["packed(f32[2,5,3,8])", "groups(f32[4])", "long_turn(f32[4,6])", "elsewhere(f32[4])"]
    done = gate(calls, "--meta", "fake", "--real", "cpu", "--checks", "edges")
    assert found(done, "fail") == {
        ("packed", "shape"),
        ("groups", "count"),
        ("long_turn", "strides"),
        ("elsewhere", "missing"),
    }
    assert "lax::elsewhere has no fake" in done.stdout
    call = "choose(bool[3,4], f32[3,4], f32[3,4])"
    done = gate([call], "--meta", "meta", "--checks", "edges", budget=500)
    assert found(done, "fail") == {("choose", "dtype")}


def test_slips_in_examples_get_a_hint_and_an_empty_glob_stops_at_once(gate, check, tmp_path):
    assert "such as f32[4,6]" in gate(["noise(torch.randn(4,6))"]).stderr
    (tmp_path / "ex.txt").write_text("lax.noise(f32[4])")
    assert 'did you mean "lax::noise"' in check(*OPS).stderr
    done = gate(["noise(f32[4])"], "--op", "lax::noise,lax::zz*")
    assert (done.returncode, done.report["counts"]["cases"]) == (3, 0)


def test_neither_draws_nor_a_composite_op_hide_a_fault(gate):
    calls = ["half_dropped(f32[4,6])", "wraps(f32[4,6])"]
    failures = findings_by_cause(gate(calls, "--meta", "fake", budget=20), "fail")
    assert {("half_dropped", "values"), ("bumps", "mutation")} <= set(failures)


def test_a_bias_that_follows_the_result_does_not_make_a_call_invalid(gate):
    done = gate(["project(f32[4,6], f32[6,6], f32[6])"], "--checks", "none")
    assert found(done, "fail") == {("project", "shape")}


def test_dimensions_that_the_kernel_ignores_make_a_call_invalid(gate):
    done = gate(["matrix(f32[4,6])", "trained(f32[4,6])"], "--checks", "backward")
    assert not found(done, "fail")
    assert {("matrix", "unguarded"), ("trained", "unguarded")} <= found(done, "warn")


def test_empty_calls_alone_do_not_make_an_op_checked(gate):
    done = gate(["broken(f32[4,6])"], "--checks", "none", budget=300)
    assert found(done, "fail") == {("broken", "unchecked")}


def test_a_weight_or_a_scale_for_each_row_gives_evidence(gate):
    done = gate(["row_scaled(f32[4,6])", "gained(f32[4,6], f32[6])"], "--checks", "none")
    assert not found(done, "fail")
    assert {("row_scaled", "unguarded"), ("gained", "unguarded")} <= found(done, "warn")


def test_a_scale_does_not_excuse_the_broadcasting_of_other_operands(gate):
    done = gate(["blended(f32[4,6], f32[4,6], f32[1])"], "--checks", "none")
    assert found(done, "fail") == {("blended", "shape")}


def test_a_fault_of_ordinary_calls_is_shown_by_one(gate):
    done = gate(["paired(f32[4,6], f32[4,6], f32[4,6])"], "--checks", "none", budget=300)
    shown = findings_by_cause(done, "fail")["paired", "dtype"]["example"]
    assert shown == "lax::paired(f32[0,6], f32[0,6], f32[0,6])"


def test_a_fake_that_loops_over_a_size_is_not_given_a_long_one(gate):
    done = gate(["stepped(f32[4,6])"], "--checks", "edges", "--timeout", 5, budget=10)
    assert done.returncode == 0, done.stdout
    assert done.report["ops"][0]["notes"] == [
        "left out most large sizes, since its meta function is slow"
    ]


def test_a_kernel_that_goes_by_other_sizes_than_a_tensors_own_gives_evidence(gate):
    done = gate(
        ["scores(f32[5,6], f32[4,6], 4)", "indexed(f32[4,6], f32[4,6])"],
        "--checks",
        "none",
        budget=300,
    )
    assert done.returncode == 0, done.stdout
    assert (
        "torch._check(queries.size(0) == lat_out)"
        in findings_by_cause(done, "warn")["scores", "unguarded"]["note"]
    )


def test_an_int_that_equals_a_size_by_chance_hides_no_fault(gate):
    calls = ["keyed(f32[4,6], f32[4,6], 4)", "crop(f32[4,6], 6)", "peak(f32[4,6], 4)"]
    done = gate(calls, "--checks", "edges", budget=300)
    assert found(done, "fail") == {("keyed", "shape"), ("crop", "shape"), ("peak", "dtype")}


@pytest.mark.parametrize("op, kind", [("aborts", "crash"), ("everywhere", "missing")])
def test_deaths_with_one_cause_are_one_finding(gate, op, kind):
    done = gate([f"{op}(f32[4,6])"], "--checks", "none", budget=200)
    assert found(done, "fail") == {(op, kind)}
    assert "1 finding in 1 op" in done.stdout and done.stdout.count("FAIL ") == 1


@pytest.mark.parametrize(("op", "checks"), [("picky_after", "none"), ("wrong_after", "values")])
def test_a_worker_that_an_invalid_call_has_damaged_fails_nothing(gate, op, checks):
    done = gate([f"{op}(f32[4,6], 2)"], "--checks", checks, budget=200)
    assert done.returncode == 0, done.stdout
    assert (op, "unguarded") in found(done, "warn")


@pytest.mark.parametrize("op", ["points", "jittered"])
def test_a_strided_call_is_invalid_if_its_sizes_are(gate, op):
    done = gate([f"{op}(f32[5,3])"], "--checks", "values", budget=400)
    assert done.returncode == 0, done.stdout
    assert (op, "unguarded") in found(done, "warn")
