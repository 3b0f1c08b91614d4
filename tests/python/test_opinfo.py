"""A slice of the sweep over PyTorch's OpInfo database, and what becomes of bad entries."""

import os
import pathlib
import re
import signal
import subprocess
import sys
import time
import types

import pytest
import torch
from metagate.torch import opinfo, opinfo_entry

pytestmark = pytest.mark.usefixtures("warm_python")


def test_slice_of_the_sweep(check, tmp_path):
    entries = "gather,linalg.cholesky,__rpow__,broadcast_shapes"
    done = check("torch", "--opinfo", "--op", entries, "--meta", "meta", "--dump", "dump")
    assert done.returncode == 1, done.stdout + done.stderr
    sources = {source["name"]: source for source in done.report["sources"]}
    assert sorted(sources) == sorted(entries.split(","))
    assert sources["gather"]["ops"] == ["aten::gather"]  # Not the ops that make its samples.
    assert "aten::linalg_cholesky_ex" in sources["linalg.cholesky"]["ops"]
    assert "3 of 4 (75.0%) have a compared case" in done.stdout
    assert "broadcast_shapes" in done.stdout and "reach no dispatcher op" in done.stdout

    # A kernel that refuses a sample for its values would show as `accepts`.
    failing = {(f["op"], f["kind"]) for f in done.report["findings"] if f["status"] == "fail"}
    assert ("aten::pow", "strides") in failing
    assert not {op for op, kind in failing if kind in ("accepts", "crash", "missing")}

    script = min((tmp_path / "dump").glob("aten-pow.strides.*/reproduce.py"))
    shown = subprocess.run([sys.executable, "-I", script], capture_output=True, text=True)
    assert (shown.returncode, shown.stdout.splitlines()[-1]) == (1, "the fault shows")


def test_unknown_entry_gets_a_suggestion(check):
    done = check("torch", "--opinfo", "--op", "nn.functional.conv2")
    assert done.returncode == 2
    assert (
        'unknown OpInfo entry "nn.functional.conv2"; did you mean "nn.functional.conv'
        in done.stderr
    )


def test_missing_import_says_what_to_install(check, tmp_path):
    (tmp_path / "expecttest.py").write_text("raise ModuleNotFoundError(name='expecttest')")
    done = check("torch", "--opinfo", env={"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 3
    assert "-m pip install expecttest" in done.stdout + done.stderr


@pytest.mark.skipif(not torch.__version__.startswith("2.14.1"), reason="the page is about 2.14.1")
@pytest.mark.parametrize(("side", "column"), [("cpu", 1), ("fake", 2)])
def test_page_of_findings_is_true(cli, side, column):
    page = pathlib.Path(__file__).resolve().parents[2] / "docs" / "pytorch-findings.md"
    rows = re.findall(r"`([^`]+\))` \| `([^`]+)` \| `([^`]+)` \|$", page.read_text("utf-8"), re.M)
    assert len(rows) > 20
    done = cli("run", f"torch:{side}", "--cases", "-", input="".join(f"{r[0]}\n" for r in rows))
    answers = dict(line.split(" -> ", 1) for line in done.stdout.splitlines() if " -> " in line)
    outcomes = {case: answer.partition(": ")[0] for case, answer in answers.items()}
    assert outcomes == {row[0]: row[column] for row in rows}


class Entry:
    """Stands in for an OpInfo entry whose samples are these sizes."""

    variant_test_name = ""

    def __init__(self, name, op, sizes):
        self.name, self.op, self.sizes = name, op, sizes

    def supported_dtypes(self, device):
        return {torch.float32}

    def sample_inputs(self, device, dtype):
        for size in self.sizes:
            yield types.SimpleNamespace(input=torch.ones(size).add(1), args=(), kwargs={})

    def __call__(self, tensor):
        return self.op(tensor)


def treacherous(tensor):
    if len(tensor) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    if len(tensor) == 3:
        time.sleep(600)
    return tensor.neg()


def test_crash_or_hang_costs_one_sample_and_entries_without_calls_say_why(tmp_path):
    entries = [
        Entry("treacherous", treacherous, [1, 2, 3, 4]),
        Entry("twin", torch.neg, [4, 5]),
        Entry("doomed", lambda _: os._exit(0), range(100)),
        Entry("raises", lambda _: 1 / 0, [1]),
        Entry("idle", len, [1]),
        Entry("many", torch.abs, range(1, opinfo_entry.CALLS_PER_ENTRY + 50)),
    ]
    sources = opinfo.collect(entries, tmp_path, jobs=2, seconds=5)
    assert [(source["ops"], source["reason"]) for source in sources] == [
        (["aten::neg"], ""),
        (["aten::neg"], ""),
        ([], "its samples keep crashing or hanging"),
        ([], "a sample raised ZeroDivisionError: division by zero"),
        ([], "its samples reach no dispatcher op"),
        (["aten::abs"], ""),
    ]
    lines = (tmp_path / "examples.txt").read_text().splitlines()[1:]
    assert lines[opinfo_entry.CALLS_PER_ENTRY :] == [f"aten::neg(f32[{n}])" for n in (1, 4, 5)]
