"""The commands, options and exit codes."""

import json
import os
import pty
import re
import shlex
import subprocess

import pytest
from conftest import BINARY

pytestmark = pytest.mark.usefixtures("warm_python")


def failing(report):
    return {(f["op"], f["kind"]) for f in report["findings"] if f["status"] == "fail"}


def test_every_native_suite_is_green_on_the_cpu_and_the_emulation(check):
    done = check("--suite", "all", "--real", "cpu,cuda-emulated")
    assert done.returncode == 0, done.stdout
    assert len(done.report["selection"]["ops"]) == 60
    assert done.report["findings"] == []
    assert done.report["counts"]["compared"] == done.report["counts"]["cases"] > 400_000


@pytest.mark.parametrize(
    "suite", ["mixed-dtype", "inplace", "out", "layout", "scalars", "overlap", "random", "default"]
)
def test_each_suite_is_green_alone(check, suite):
    done = check("--suite", suite)
    assert (done.returncode, done.report["findings"]) == (0, [])


def test_cuda_is_never_passed_over_in_silence(check):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    done = check("--op", "add", env=hidden)
    assert done.returncode == 0
    assert re.search(r"not run +native:cuda: \w", done.stdout)
    done = check("--op", "add", "--real", "cpu,cuda", env=hidden)
    assert done.returncode == 3
    statuses = {side["name"]: side["status"] for side in done.report["sides"]}
    assert statuses == {"native:meta": "ran", "native:cpu": "ran", "native:cuda": "not-run"}


@pytest.mark.parametrize(
    "line, code, message",
    [
        ("", 2, "a command is needed"),
        ("chek", 2, 'did you mean "check"'),
        ("check tourch", 2, 'did you mean "torch"'),
        ("check --op ad", 2, 'did you mean "add"'),
        ("check --op ad --real cuda", 2, 'did you mean "add"'),
        ("check --suite layuot", 2, 'did you mean "layout"'),
        ("check --real cpuu", 2, 'did you mean "cpu"'),
        ("check --fail-on stride", 2, 'did you mean "strides"'),
        ("check --sute all", 2, 'did you mean "--suite"'),
        ("check --op ''", 2, "--op"),
        ("check --shard 3/2", 2, "I from 1 to N"),
        ("check --jobs 0", 2, "--jobs takes a whole number"),
        ("check --timeout nan", 2, "--timeout takes seconds"),
        ("check --meta cpu --real cpu", 2, "held against itself"),
        ("check --update", 2, "--update needs exactly one --expect"),
        ("check --op 'nothing*'", 3, "matches no op"),
        ("check --op 'add,nothing*'", 3, "matches no op"),
        ("check --op add --shard 2/2", 3, "the selection is empty"),
        ("check --op fmax --suite inplace", 3, "the selection is empty"),
        ("explain 'add(f32[2], f32[3])'", 3, "no side accepted any case"),
        ("explain 'add(f32[2], f32[]@cpu)'", 3, "no case got an answer"),
        ("explain 'add(f33[2], 1)'", 2, 'unknown dtype "f33"'),
        ("explain 'add(f32[2] 1)'", 2, "column 12"),
        ("run native:cpu@cuda --op add", 2, "only a meta side"),
        ("run cpu --op fmax --suite inplace", 3, "the selection is empty"),
        ("check --op ADD_ --suite Layout", 0, "GREEN"),
        ("--version", 0, "metagate 0."),
        ("check --help", 0, "--fail-on"),
    ],
)
def test_exit_codes(cli, line, code, message):
    done = cli(*shlex.split(line))
    assert done.returncode == code
    assert message in done.stdout + done.stderr


def test_a_meta_side_predicts_for_its_target(cli):
    case = "mul(i32[2,2]{0,0}, f32[2,2]{1,2})"
    for side, outcome in [("native:meta", "f32[2,2]"), ("native:meta@cuda", "f32[2,2]{1,2}")]:
        done = cli("run", side, "--cases", "-", input=case)
        assert done.stdout.splitlines()[-1] == f"{case} -> {outcome}"
    assert cli("explain", case, "--real", "cpu,cuda-emulated").returncode == 0
    assert cli("explain", case, "--meta", "meta@cuda", "--real", "cpu").returncode == 1


def test_an_ops_cases_do_not_depend_on_the_other_ops(cli):
    def lines(ops):
        done = cli("run", "cpu", "--op", ops, "--suite", "all", "--seed", 7)
        return [line for line in done.stdout.splitlines() if line.startswith("mul")]

    assert lines("mul") == lines("add,mul") != []


def test_list_says_what_can_run(cli):
    text = cli("list", env={"CUDA_VISIBLE_DEVICES": ""}).stdout
    assert re.search(r"native:cuda +real +cannot run here", text)
    assert re.search(r"\n  div +integers to float, in place, out=, rounding_mode=", text)
    assert "mixed-dtype" in text


def test_the_table_marks_a_disagreement(cli, tmp_path):
    recording = cli("run", "cpu", "--op", "add", "--suite", "mixed-dtype").stdout
    wrong = recording.replace("add(u8[5], i8[5]) -> i16[5]", "add(u8[5], i8[5]) -> i8[5]")
    (tmp_path / "wrong.txt").write_text(wrong)
    rows = cli("table", "add", "--meta", "recorded:wrong.txt").stdout.splitlines()[3:16]
    assert rows[1].split()[:5] == ["u8", "u8", "u8", "i16!", "i16"]
    assert "".join(rows).count("!") == 1


def on_a_terminal(**env):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    command = [BINARY, "check", "--suite", "random", "--random-cases", "8000", "--jobs", "1"]
    subprocess.run(command, stdout=theirs, stderr=theirs, env=env)
    text = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    return text


def test_only_a_terminal_gets_the_bar_and_colour(cli):
    colour = re.compile("\x1b\\[[0-9;]*m")
    shown = on_a_terminal()
    assert "[#" in shown and colour.search(shown)
    assert not colour.search(on_a_terminal(NO_COLOR="1"))
    piped = cli("check", "--op", "add")
    assert "\x1b" not in piped.stdout + piped.stderr


def test_stride_faults_fold_by_cause(check):
    done = check("torch", "--meta", "meta", "--op", "atan2,hypot,copysign,floor_divide,pow")
    blocks = re.findall(r"^FAIL (.*)  strides", done.stdout, re.MULTILINE)
    assert sorted(blocks) == ["atan2, hypot", "copysign, floor_divide", "pow"]


def test_a_pytorch_finding_reads_in_four_lines_and_reruns(check, cli, tmp_path):
    args = ["torch", "--suite", "mixed-dtype", "--meta", "meta", "--op", "ldexp,pow,hypot"]
    done = check(*args, "--jobs", 4, "--profile", "trace.json")
    assert done.returncode == 1
    assert failing(done.report) == {("ldexp", "dtype"), ("pow", "dtype")}
    assert (
        "FAIL ldexp  dtype  torch:meta ≠ torch:cpu  24 cases\n"
        "     when    lhs is bool or an integer, rhs is a 0-dim f16 or bf16\n"
        "     e.g.    ldexp(bool[], f16[])    real f16[]    predicted f32[]\n"
        "     rerun   metagate explain torch 'ldexp(bool[], f16[])'\n"
    ) in done.stdout
    rerun = next(f["rerun"] for f in done.report["findings"] if f["kind"] == "dtype")
    assert cli(*shlex.split(rerun)[1:]).returncode == 1

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {"op", "side", "worker"} <= {event.get("cat") for event in events}

    alone = check(*args, "--jobs", 1)
    assert {**alone.report, "timing": None} == {**done.report, "timing": None}
