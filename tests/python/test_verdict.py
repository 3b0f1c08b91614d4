"""Ops and inputs that tempt the gate to be green without checking, or red without a fault."""

import json
import subprocess
import sys

import pytest
import torch
from conftest import BINARY, ROOT

pytestmark = pytest.mark.usefixtures("warm_python")

OPS = ("torch", "--import", ROOT / "tests/data/gate-faults/ops.py")
UNRULY = ROOT / "tests/data/worker/unruly_ops.py"
MIXED = ("--op", "add,mul", "--suite", "mixed-dtype")


@pytest.fixture
def gate(check, tmp_path):
    """Checks these examples beside a correct op, so that the run as a whole is never empty."""

    def run(*lines, options=("--meta", "fake"), budget=60):
        (tmp_path / "ex.txt").write_text("\n".join(["gate::good(f32[4,6])", *lines]))
        return check(*OPS, "--budget", budget, "--examples", "ex.txt", *options)

    return run


def findings(done, *statuses):
    assert done.report, done.stderr
    return [f for f in done.report["findings"] if f["status"] in statuses]


def named(done, *statuses):
    return sorted({(f["op"], f["kind"], f["meta"]) for f in findings(done, *statuses)})


def expect(folder, text):
    (folder / "known.toml").write_text(f'version = 1\n{text}\nreason = "known"\n')
    return ("--expect", "known.toml")


def test_a_fake_that_reads_data_rejects(gate):
    done = gate("gate::pad(f32[4,6], i64[4])", options=())
    assert (done.returncode, named(done, "fail")) == (1, [("gate::pad", "rejects", "torch:fake")])
    assert "reads a tensor's data" in done.stdout
    assert ("gate::pad", "unchecked", "torch:meta") in named(done, "warn")


def test_an_op_that_no_side_answers_is_unchecked_until_that_is_expected(gate, check, tmp_path):
    done = gate("gate::large(f32[4])", options=("--meta", "meta"))
    assert (done.returncode, named(done, "fail")) == (
        1,
        [("gate::large", "unchecked", "torch:meta")],
    )
    update = ("--meta", "meta", "--expect", "known.toml", "--update", "--reason", "known")
    assert gate("gate::large(f32[4])", options=update).returncode == 0
    alone = check(*OPS, "--examples", "ex.txt", "--op", "gate::large", "--budget", 0, *update[:4])
    assert (alone.returncode, len(findings(alone, "xfail"))) == (0, 1)


def test_a_side_that_cannot_answer_warns_while_another_does(gate):
    lines = ("aten::nonzero(bool[3,2])", "gate::large(f32[4])")
    done = gate(*lines, options=(), budget=0)
    assert done.returncode == 0, done.stdout
    assert [op for op, kind, _ in named(done, "warn") if kind == "unchecked"] == [
        "aten::nonzero",
        "gate::large",
    ]
    assert gate(*lines, options=("--fail-on", "unchecked")).returncode == 1


def test_unknown_sizes_count_only_where_sizes_follow_data(gate):
    done = gate("gate::vague(f32[4,6])", "gate::large(f32[4])")
    assert named(done, "fail") == [("gate::vague", "unchecked", "torch:fake")]


def test_a_case_that_every_side_refuses_is_not_coverage(check):
    done = check("--cases", "-", input="add(f32[2], f32[2])\nmul(f32[2], f32[3])\n")
    assert (done.returncode, named(done, "fail")) == (1, [("mul", "unchecked", "native:meta")])


def test_an_op_that_a_suite_has_nothing_for_fails_only_if_it_is_named(check):
    done = check("--op", "add,max*", "--suite", "inplace")
    assert done.returncode == 0 and "none compared for maximum" in done.stdout
    assert check("--op", "add,maximum", "--suite", "inplace").returncode == 1


def test_a_fault_that_needs_earlier_calls_fails_and_says_so(gate, tmp_path):
    for options in ((), ("--fail-on", "all")):
        done = gate("gate::tuned(f32[4,6])", options=("--meta", "fake", *options))
        (finding,) = (f for f in findings(done, "fail") if f["kind"] != "no-backward")
        assert (done.returncode, finding["kind"]) == (1, "dtype")
        assert "depends on earlier calls" in finding["note"] and len(finding["after"]) == 1
    rerun = finding["rerun"].replace("metagate", str(BINARY), 1) + f" --python {sys.executable}"
    assert subprocess.run(rerun, shell=True, cwd=tmp_path, capture_output=True).returncode == 1


def test_an_example_that_crashes_when_shrunk_gives_way_to_one_that_shows(gate, cli):
    done = gate("gate::fragile(f32[4,6])")
    (finding,) = findings(done, "fail")
    assert (finding["kind"], finding["real_outcome"][:3]) == ("dtype", "f32")
    assert " dtype " in cli("explain", *OPS, finding["example"], "--meta", "fake").stdout


def test_a_kernel_that_damages_or_forks_its_process_fails_no_fake(gate):
    done = gate("gate::vandal(f32[4,6])", "gate::forks(f32[4,6])", options=())
    assert (done.returncode, {f["kind"] for f in done.report["findings"]}) == (0, {"no-backward"})
    assert [op["counts"]["compared"] for op in done.report["ops"]] == [61, 61, 61]


@pytest.mark.parametrize(
    ("op", "sizes", "outcome"),
    [
        ("answers_twice", (2, 3, 4), "crashed: the worker's reply is garbled"),
        ("ends_early", (2, 3, 4), "crashed: the worker's reply is garbled"),
        ("dies_late", (2, 3), "crashed: SIGABRT"),
    ],
)
def test_a_worker_that_miscounts_or_dies_late_costs_one_case(cli, op, sizes, outcome):
    lines = [f"unruly::{op}(f32[{n}]) -> {outcome if n == 3 else f'f32[{n}]'}" for n in sizes]
    done = cli("run", "torch:cpu", "--cases", "-", "--import", UNRULY, input="\n".join(lines))
    assert [line for line in done.stdout.splitlines() if line[0] != "#"] == lines, done.stderr


def test_an_exception_that_costs_the_device_is_a_crash():
    """No accelerator is at hand, so the CPU side is given a synchronisation that can fail."""
    from metagate.torch import calls, refusals, sides

    def lost():
        raise RuntimeError("CUDA error: the launch timed out and was terminated")

    def lines(synchronize, dtype):
        side = sides.Side(torch.device("cpu"))
        side.finish = synchronize
        request = {
            **{"target": "cpu", "messages": False, "value_dirs": [], "cases": [[0, 0, 1]] * 2},
            "forms": [["aten::add.Tensor", []]],
            "values": [{"tensor": [dtype, [size], [1], 0]} for size in (2, 3)],
        }
        written = []
        calls.Batch(request, side, True, refusals.Refusals()).run(written.append)
        return [line.decode().partition(":")[0].strip() for line in written]

    assert lines(lambda: None, "f32") == ["rejected"] * 2
    assert lines(lambda: None, "qint8") == ["not-applicable"] * 2  # The inputs cannot be built.
    assert lines(lost, "f32") == lines(lost, "qint8") == ["crashed"]


def test_a_skip_of_one_side_leaves_the_others_their_variations(gate, tmp_path):
    skip = expect(tmp_path, '[[skip]]\nops = "gate::halve"\nmeta = "torch:meta"')
    done = gate("gate::halve(f32[4,6])", options=skip)
    assert (done.returncode, named(done, "fail")) == (1, [("gate::halve", "dtype", "torch:fake")])


def test_zero_variations_is_said_with_the_reason(gate, tmp_path):
    skip = expect(tmp_path, '[[skip]]\nops = "gate::halve"\nwhen = "x is f32"')
    assert "no variations, since every example was refused or skipped" in " ".join(
        gate("gate::halve(f32[4,6])", options=skip).stdout.split()
    )
    assert "no variations, since the budget is 0" in gate(budget=0).stdout


def test_a_call_that_does_not_fit_its_op_is_refused(gate, check):
    done = gate("gate::scale(f32[4,6])", 'gate::scale(f32[4,6], mod="q7_fast")')
    assert done.returncode == 2
    assert 'ex.txt:3: the call does not fit gate::scale: unknown keyword "mod"' in done.stderr
    assert gate("gate::scale(f32[4,6])", 'gate::scale(f32[4,6], mode="q7_fast")').returncode == 1
    done = check("--cases", "-", input="add(f32[2], 1)\nadd(f32[2], 1, alpah=2)")
    assert done.returncode == 2 and ":2: the call does not fit add: unknown keyword" in done.stderr
    assert check("torch", "--cases", "-", input="isclose(f32[2], f32[2], rtol=0.1)").returncode == 0


def test_a_recording_that_is_cut_short_is_noticed(cli, check, tmp_path):
    lines = cli("run", "native:cpu", *MIXED).stdout.splitlines(keepends=True)

    def judge(kept, *selection):
        (tmp_path / "f").write_text("".join(kept))
        return check(*(selection or MIXED), "--real", "recorded:f")

    assert judge(lines).returncode == judge(lines * 2).returncode == 0
    for kept in (lines[:20], lines[:-1], lines[:20] + lines, lines[:-1] + lines):
        done = judge(kept)
        assert done.returncode == 2 and "the recording is cut short" in done.stderr
    assert judge(lines[:20], "--cases", "f").returncode == 2
    for unwanted in (("mul",), ("mul", "#")):
        filtered = [line for line in lines if not line.startswith(unwanted)]
        assert judge(sorted(filtered), "--op", "add", "--suite", "mixed-dtype").returncode == 0
        assert named(judge(filtered), "fail") == [("mul", "unchecked", "native:meta")]


@pytest.mark.parametrize(
    "sides",
    [
        "--meta recorded:f --real recorded:./f",
        "--meta recorded:f --real cpu,recorded:link",
        "--meta meta,cpu --real cpu",
        "--meta meta --real meta@cpu",
        "--real meta",
    ],
)
def test_a_side_is_not_held_against_itself(check, tmp_path, sides):
    (tmp_path / "f").write_text("add(f32[2], 1) -> f32[2]\n")
    (tmp_path / "link").symlink_to("f")
    done = check(*MIXED, *sides.split())
    assert done.returncode == 2 and "held against itself" in done.stderr


def test_a_misspelt_side_in_an_expectation_is_refused(check, tmp_path):
    def judge(sides):
        skip = expect(tmp_path, f'[[skip]]\nops = "mul"\nreal = {json.dumps(sides)}')
        return check("torch", "--cases", "-", *skip, input="add(f32[2], 1)")

    for side in ("torch:fkae", "cdua", "torch:nonsense", "torhc:cpu", "!torch:cpuu"):
        done = judge([side])
        assert done.returncode == 2 and "known.toml:2: unknown s" in done.stderr, side
    absent = ["cuda:1", "torch:xpu", "npu", "torch:vulkan", "fake@cuda", "cuda-emulated"]
    assert judge([*absent, "onnx:infer", "native:cpu", "recorded:gone.txt"]).returncode == 0


@pytest.mark.parametrize(
    "option",
    [
        "--budget 7",
        "--random-cases 7",
        "--strides exact",
        "--fail-on all",
        "--timeout 7",
        "--expect e",
    ],
)
def test_merge_refuses_shards_that_differ_in_an_option(cli, tmp_path, option):
    (tmp_path / "e").write_text("version = 1\n")
    cli("check", *MIXED, "--shard", "1/2", "--json", "1.json", *option.split())
    for options, code in (([], 2), (option.split(), 0)):
        cli("check", *MIXED, "--shard", "2/2", "--json", "2.json", *options)
        done = cli("merge", "1.json", "2.json")
        assert done.returncode == code and (option.split()[0] in done.stderr) == (code == 2)


def test_merge_refuses_shards_of_other_cases(cli):
    for shard, size in ((1, 2), (2, 3)):
        cases = f"add(f32[{size}], 1)\nmul(f32[2], 1)"
        cli("check", "--cases", "-", "--shard", f"{shard}/2", "--json", shard, input=cases)
    assert "they differ in --cases" in cli("merge", 1, 2).stderr


def test_a_recordings_path_matches_however_it_is_spelled(cli, check, tmp_path):
    (tmp_path / "f").write_text("add(f32[2], 1) -> f16[2]\nmul(f32[2], 1) -> f32[2]\n")
    (tmp_path / "below").mkdir()

    def judge(path, *options, up=""):
        files = ("--cases", f"{up}f", "--real", f"recorded:{path}", "--expect", f"{up}known.toml")
        return cli("check", *files, *options, cwd=tmp_path / ("below" if up else "")).returncode

    assert judge("f", "--update", "--reason", "known") == 0
    assert judge("./f") == judge(tmp_path / "f") == judge("../f", up="../") == 0
    judge("f", "--shard", "1/2", "--json", "1.json")
    judge("./f", "--shard", "2/2", "--json", "2.json")
    assert cli("merge", "1.json", "2.json").returncode == 0
