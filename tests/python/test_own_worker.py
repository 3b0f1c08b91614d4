"""Subjects other than PyTorch: the NumPy example, and a worker that speaks the protocol itself."""

import json
import os
import shlex
import subprocess
import sys

import numpy
import pytest
from conftest import BINARY, ROOT

EXPECT = ["--expect", "known.toml"]
UPDATE = [*EXPECT, "--update", "--reason", "It is planted."]


def worker(script, *args):
    return ["--worker", shlex.join([sys.executable, str(ROOT / script), *args])]


def scripted(**greeting):
    return worker("tests/data/worker/scripted_worker.py", json.dumps(greeting))


def findings(done):
    assert done.report, done.stderr
    return [(f["op"], f["kind"], f["meta"], f["real"]) for f in done.report["findings"]]


@pytest.mark.skipif(numpy.__version__ < "2", reason="the example's rule is that of NumPy 2")
def test_the_planted_fault_is_found_shrunk_dumped_and_expected(check, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "src" / "python"))
    monkeypatch.setenv("PATH", str(BINARY.parent), prepend=os.pathsep)
    example = worker("examples/worker/numpy_worker.py")
    done = check(*example, "--dump", "dump")
    assert findings(done) == [("divide", "dtype", "numpy:rule", "numpy:numpy")]
    assert done.returncode == 1 and "torch" not in done.stdout.replace(sys.executable, "")
    assert done.report["findings"][0]["example"] == "divide(bool[], True)"

    (script,) = (tmp_path / "dump").glob("*/rerun.sh")
    again = subprocess.run(["sh", script], cwd=tmp_path, capture_output=True, text=True)
    assert again.returncode == 1 and "FAIL divide  dtype" in again.stdout, again.stderr

    assert check(*example, *UPDATE).returncode == 0
    assert "numpy:rule" in (tmp_path / "known.toml").read_text()
    done = check(*example, *EXPECT)
    assert (done.returncode, done.report["findings"][0]["status"]) == (0, "xfail")


def test_a_crash_costs_a_worker_that_does_not_fork_one_case(cli):
    cases = "".join(f"add(f32[{size}], 1)\n" for size in (12, 13, 14))
    done = cli("run", "toy:run", *scripted(), "--cases", "-", input=cases)
    outcomes = [line.split(" -> ")[1] for line in done.stdout.splitlines() if line[0] != "#"]
    assert outcomes == ["f32[2,3]", "crashed: exit status 7", "f32[2,3]"], done.stderr


def test_case_sensitive_names_keep_their_case(cli, check, tmp_path):
    toy = scripted(has=["case-sensitive-names", "schemas"])
    (tmp_path / "examples.txt").write_text("Conv(X=f32[2])\n")
    options = [*toy, "--op", "Conv", "--examples", "examples.txt"]
    assert findings(check(*options))[0] == ("Conv", "dtype", "toy:guess", "toy:run")
    assert check(*options, *UPDATE).returncode == check(*options, *EXPECT).returncode == 0
    assert '"Conv"' in (tmp_path / "known.toml").read_text()

    recording = cli("run", "toy:run", *toy, "--cases", "examples.txt").stdout
    assert "Conv(X=f32[2]) -> f32[1]" in recording.splitlines()
    (tmp_path / "real.txt").write_text(recording)
    done = check(*toy, "--cases", "real.txt", "--real", "recorded:real.txt")
    assert [finding[:2] for finding in findings(done)] == [("Conv", "dtype")]


@pytest.mark.parametrize(("has", "kinds"), [([], set()), (["strides"], {"strides", "crash"})])
def test_strides_are_only_varied_and_compared_if_the_subject_has_them(check, has, kinds):
    done = check(*scripted(has=has), "--suite", "mixed-dtype,layout")
    assert {kind for _, kind, *_ in findings(done)} == kinds
    assert done.returncode == bool(kinds)


@pytest.mark.parametrize(
    ("field", "greeting"),
    [
        ("role", {"sides": [{"name": "guess", "role": "odd"}]}),
        ("has", {"has": ["odd"]}),
        ("promotion", {"ufuncs": [{"name": "add", "promotion": "odd"}]}),
    ],
)
def test_an_unknown_value_in_the_greeting_is_an_error(check, field, greeting):
    done = check(*scripted(**greeting))
    said = (done.stdout + done.stderr).replace(json.dumps(greeting), "")
    assert done.returncode == 3 and field in said and '"odd"' in said, said


def test_a_greeting_of_version_1_is_refused_by_name(check):
    done = check(*scripted(protocol=1), "--cases", "-", input="add(f32[2], 1)")
    assert done.returncode == 3 and "version 1 of the protocol" in done.stdout + done.stderr
