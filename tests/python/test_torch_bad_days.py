"""Ops that die, hang, print or hoard, and interpreters and imports that do not work."""

import hashlib
import json
import logging
import os
import pathlib
import resource
import signal
import subprocess
import sys
import venv
import warnings

import pytest
import torch
from conftest import BINARY, wait_until

UNRULY = pathlib.Path(__file__).resolve().parents[1] / "data" / "worker" / "unruly_ops.py"
OUTCOMES = {
    "segfaults": "crashed: SIGSEGV",
    "is_killed": "crashed: SIGKILL",
    "exits": "crashed: exit status 3",
    "exits_in_c": "crashed: exit status 0",
    "interrupts": "crashed: KeyboardInterrupt",
    "hangs": "timed-out",
    "prints": "f32[3]",
    "hoards": "crashed: out of memory",
    "kills_zygote": "crashed: the worker was lost",
}


def is_running(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def cap_address_space():
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))


def test_each_misbehaviour_costs_one_case(cli, tmp_path):
    expected = [
        f"unruly::{op}(f32[{size}]) -> {outcome if size == 3 else f'f32[{size}]'}"
        for op, outcome in OUTCOMES.items()
        for size in (2, 3, 4)
    ]
    (tmp_path / "cases.txt").write_text("\n".join(expected))
    # A CUDA build of PyTorch maps more than this as it is imported.
    cap = None if torch.version.cuda else cap_address_space
    done = cli(
        "run",
        "torch:cpu",
        "--cases",
        "cases.txt",
        "--import",
        UNRULY,
        "--timeout",
        4,
        preexec_fn=cap,
    )
    assert done.returncode == 0, done.stderr
    assert sorted(line for line in done.stdout.splitlines() if line[0] != "#") == sorted(expected)
    assert '{"error": "printed"}' in done.stderr and len(done.stderr.splitlines()) < 30
    assert not list(tmp_path.glob("core*"))


def test_crash_is_a_finding_with_a_reproducer(check, tmp_path):
    (tmp_path / "cases.txt").write_text("unruly::segfaults(f32[3])\nunruly::segfaults(f32[4])\n")
    options = ("--meta", "meta", "--checks", "none", "--dump", "dump")
    done = check("torch", "--cases", "cases.txt", "--import", UNRULY, *options)
    assert done.returncode == 1, done.stderr
    assert [(f["kind"], f["cases"]) for f in done.report["findings"]] == [("crash", 1)]
    (script,) = (tmp_path / "dump").rglob("*.py")
    shown = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert shown.returncode == 1 and "cpu: crashed: it dies with status -11" in shown.stdout
    assert "meta: torch.float32[4]" in shown.stdout or "meta: torch.float32[3]" in shown.stdout


def test_no_worker_outlives_a_killed_engine(tmp_path):
    (tmp_path / "cases.txt").write_text("unruly::hangs(f32[3])\n")
    options = ["--cases", "cases.txt", "--import", UNRULY, "--python", sys.executable]
    with subprocess.Popen([BINARY, "run", "torch:cpu", *options], cwd=tmp_path) as engine:
        try:
            wait_until(lambda: (tmp_path / "hanging").exists() or engine.poll() is not None)
            pids = (tmp_path / "hanging").read_text().split()
            assert all(map(is_running, pids))
        finally:
            engine.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, pids)), seconds=20)


def test_wrong_python(cli, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    for python, message in [
        ("absent/python", "cannot run absent/python: No such file"),
        ("true", "true is not a Python with a working PyTorch"),
        ("bare/bin/python", "bare/bin/python does not have PyTorch"),
    ]:
        done = cli("check", "torch", "--op", "add", "--python", python, env={"PYTHONPATH": ""})
        said = done.stdout + done.stderr
        assert done.returncode == 3 and message in said and "Traceback" not in said, said


@pytest.mark.parametrize(
    ("flag", "source", "message"),
    [
        ("--import", None, "--import ops.py: no such file"),
        ("--import", "\n1 / 0", "--import ops.py: ZeroDivisionError: division by zero at "),
        ("--import", "import os; os.abort()", "--import ops.py: the process ended"),
        ("--load", "text", "--load ops.py: OSError: "),
    ],
)
def test_user_code_that_does_not_load(cli, tmp_path, flag, source, message):
    (tmp_path / "torch.py").write_text("raise ImportError('not this one')")
    if source:
        (tmp_path / "ops.py").write_text(source)
    done = cli("check", "torch", "--op", "add", flag, "ops.py")
    assert done.returncode == 2 and message in done.stderr, done.stderr
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "are missing"),
        ('{"version": 1, "sizes": [1], "values": [1]}', "does not match the hash"),
        ('{"version": 1, "siz', "corrupt stored values"),
        ('{"version": 2}', "version 2 need a newer metagate"),
    ],
)
def test_bad_stored_values(tmp_path, content, message):
    from metagate.torch import fills
    from metagate.worker import channel

    if content:
        (tmp_path / "0123456789abcdef.json").write_text(content)
    with pytest.raises(channel.UsageError, match=message):
        fills.load_stored("0123456789abcdef", [str(tmp_path)])


def test_stored_values_survive_a_formatter(tmp_path):
    from metagate.torch import fills

    stored = {"version": 1, "dtype": "i64", "sizes": [2], "values": [7, 8]}
    name = hashlib.sha256(json.dumps(stored, separators=(",", ":")).encode() + b"\n").hexdigest()[
        :16
    ]
    (tmp_path / f"{name}.json").write_text(json.dumps(stored, indent=2), "utf-16")
    assert fills.load_stored(name, [str(tmp_path)]).tolist() == [7, 8]


def test_serving_in_process_leaves_the_host_as_it_was(tmp_path):
    from metagate.torch import worker

    def state():
        modes = torch._C._len_torch_dispatch_stack(), torch.is_inference_mode_enabled()
        return (
            torch.get_rng_state().tolist(),
            warnings.filters[:],
            logging.root.manager.disable,
            modes,
        )

    (tmp_path / "cases.txt").write_text("aten::rand_like(f32[5])\nsub(bool[], 2)\nadd(f32[], 2)\n")
    (requests, engine_writes), (engine_reads, replies) = os.pipe(), os.pipe()
    options = ["--cases", "cases.txt", "--json", "report.json", "--profile", "trace.json"]
    with subprocess.Popen(
        [BINARY, "check", "torch", *options, "--worker-fds", f"{engine_reads},{engine_writes}"],
        pass_fds=(engine_reads, engine_writes),
        cwd=tmp_path,
    ):
        os.close(engine_reads)
        os.close(engine_writes)
        with torch.inference_mode():
            before = state()
            worker.serve_in_process(requests, replies)
            assert state() == before
    os.close(requests)
    os.close(replies)
    assert json.loads((tmp_path / "report.json").read_text())["counts"]["compared"] == 3
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = {e["name"] for e in events if e.get("cat") == "worker" and e["pid"] == os.getpid()}
    assert {"add on torch:cpu", "add on torch:meta", "add on torch:fake"} <= spans


def test_device_that_a_fork_cannot_use_gets_new_interpreters(cli, tmp_path):
    """As with CUDA once an import has started it. `cpu:0` is opened as an accelerator is."""
    (tmp_path / "ops.py").write_text(
        "import os, torch\n"
        "os.register_at_fork(after_in_child=lambda: vars(torch).update(ones=None, add=None))"
    )
    (tmp_path / "cases.txt").write_text("add(f32[2], 1)\n")
    done = cli("run", "torch:cpu:0", "--cases", "cases.txt", "--import", "ops.py")
    assert done.stdout.splitlines()[-1:] == ["add(f32[2], 1) -> f32[2]"], done.stderr
