"""Signals, full disks and closed pipes: one message, the right exit code, and nothing lost."""

import gzip
import json
import os
import pathlib
import resource
import signal
import subprocess
import sys

import pytest
from conftest import BINARY, wait_until

QUICK = ("check", "--op", "mul", "--suite", "inplace")
HANGING_OP = """\
import os, time, torch

@torch.library.custom_op("slow::op", mutates_args=())
def op(x: torch.Tensor) -> torch.Tensor:
    open("started", "w").close()
    time.sleep(600)

op.register_fake(lambda x: torch.empty_like(x))
"""
HANGING_IMPORT = "import time\nopen('started', 'w').close()\ntime.sleep(600)\n"


def processes_in(folder):
    """Those whose working directory it is: the engine and all that it started."""
    found = []
    for process in pathlib.Path("/proc").glob("[0-9]*"):
        try:
            if os.readlink(process / "cwd") == str(folder):
                found.append(int(process.name))
        except OSError:
            pass
    return found


def names_in(folder):
    caches = ("__pycache__", "torchinductor_")
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith(caches))


@pytest.fixture
def start(tmp_path):
    """Starts `metagate ARGS` in a session of its own, with tmp_path for its temporary files."""

    def run(*args, **options):
        return subprocess.Popen(
            [BINARY, *map(str, args)],
            cwd=tmp_path,
            env={**os.environ, "TMPDIR": str(tmp_path)},
            start_new_session=True,
            encoding="utf-8",
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )

    yield run
    for process in processes_in(tmp_path):
        os.kill(process, signal.SIGKILL)


@pytest.mark.parametrize(
    ("number", "send", "module"),
    [
        (signal.SIGINT, os.killpg, HANGING_OP),  # As a terminal sends it.
        (signal.SIGTERM, os.kill, HANGING_OP),
        (signal.SIGKILL, os.kill, HANGING_IMPORT),
    ],
    ids=["ctrl-c", "sigterm", "sigkill-during-import"],
)
def test_a_signal_leaves_no_worker_and_no_new_file(start, tmp_path, number, send, module):
    (tmp_path / "ops.py").write_text(module)
    (tmp_path / "cases.txt").write_text("slow::op(f32[2])\n")
    (tmp_path / "report.json").write_text("old")
    args = "check torch --import ops.py --cases cases.txt --timeout 600 --json report.json"
    engine = start(*args.split(), "--junit", "new.xml", "--python", sys.executable)
    wait_until(lambda: (tmp_path / "started").exists() or engine.poll() is not None)
    assert len(processes_in(tmp_path)) > 1
    send(engine.pid, number)
    stdout, stderr = engine.communicate(timeout=60)
    assert engine.returncode == -number
    if number != signal.SIGKILL:
        assert (stdout, stderr) == ("", f"metagate: interrupted by {number.name}\n")
    wait_until(lambda: not processes_in(tmp_path))
    assert names_in(tmp_path) == ["cases.txt", "ops.py", "report.json", "started"]
    assert (tmp_path / "report.json").read_text() == "old"


def test_a_signal_ends_a_run_whose_reader_has_stalled(start):
    engine = start("run", "native:meta", "--suite", "all")
    assert engine.stdout.readline().startswith("#")
    engine.terminate()
    assert engine.wait(timeout=60) == -signal.SIGTERM


def test_a_kill_during_an_update_leaves_a_whole_file(cli, start, tmp_path):
    (tmp_path / "real.txt").write_text("mul(f32[5], 1) -> f64[5]\n")
    known = tmp_path / "known.toml"
    old = "version = 1\n" + ("# " + "x" * 1000 + "\n") * 4000  # So that writing it takes a while.
    args = "check --cases real.txt --real recorded:real.txt --expect known.toml --update --reason r"
    known.write_text(old)
    assert cli(*args.split()).returncode == 0
    new = known.read_text()
    assert new != old

    def is_writing(process):
        try:
            targets = map(os.readlink, pathlib.Path(f"/proc/{process.pid}/fd").iterdir())
            return any(t.startswith((f"{tmp_path}/#", f"{tmp_path}/.metagate")) for t in targets)
        except OSError:
            return False

    for _ in range(50):
        known.write_text(old)
        engine = start(*args.split())
        while engine.poll() is None and not is_writing(engine):
            pass
        engine.kill()
        engine.communicate()
        assert known.read_text() in (old, new)
        if engine.returncode == -signal.SIGKILL and known.read_text() == old:
            break
    assert cli(*args.split()).returncode == 0  # No lock is left in the way.
    assert known.read_text() == new


@pytest.mark.parametrize("flag", ["--json", "--junit", "--markdown", "--html", "--profile"])
def test_a_full_disk_loses_no_other_output(cli, tmp_path, flag):
    done = cli(*QUICK, flag, "/dev/full", "--csv", "ops.csv")
    assert done.returncode == 3
    assert done.stderr.endswith("/dev/full: cannot write: No space left on device\n")
    assert "native:cpu" in done.stdout and "mul" in (tmp_path / "ops.csv").read_text()


@pytest.mark.parametrize(
    "output", ["--json=old", "--expect=old --update --reason=r", "--dump=dump"], ids=str
)
def test_a_write_that_fails_halfway_leaves_the_old_file(cli, tmp_path, output):
    (tmp_path / "real.txt").write_text("mul(f32[5], 1) -> f64[5]\n")
    (tmp_path / "old").write_text("version = 1\n")
    done = cli(
        *f"check --cases real.txt --real recorded:real.txt {output}".split(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40)),
    )
    assert done.returncode == 3 and "cannot write: File too large" in done.stderr
    assert "mul(f32[5], 1)" in done.stdout
    files = [path.name for path in tmp_path.rglob("*") if path.is_file()]
    assert sorted(files) == ["old", "real.txt"]
    assert (tmp_path / "old").read_text() == "version = 1\n"


@pytest.mark.parametrize(
    "flag",
    ["--json", "--junit", "--markdown", "--html", "--csv", "--profile", "--dump", "--expect"],
)
def test_an_unwritable_output_is_found_before_the_run(cli, tmp_path, flag):
    (tmp_path / "file").touch()
    update = ["--update", "--reason", "r"] if flag == "--expect" else []
    done = cli("check", "--suite", "all", flag, "file/out", *update)
    assert (done.returncode, done.stdout) == (2, "")
    assert "file/out: cannot " in done.stderr and done.stderr.count("\n") == 1


def test_an_output_never_replaces_an_input(cli, tmp_path):
    (tmp_path / "f").write_text("mul(f32[5], 1) -> f32[5]\n")
    (tmp_path / "link").symlink_to("f")
    for args in (
        "check --cases f --json f",
        "check --op mul --real recorded:f --html ./f",
        "check --examples link --profile f",
        "check torch --import f --junit link",
        "check --op mul --expect new --update --reason r --markdown new",
        "run recorded:f --op mul -o f",
    ):
        done = cli(*args.split())
        assert done.returncode == 2 and "would overwrite" in done.stderr, args
        assert (tmp_path / "f").read_text() == "mul(f32[5], 1) -> f32[5]\n"


COMMANDS = [
    " ".join(QUICK),
    "run native:cpu --op mul",
    "explain mul(f32[5],1)",
    "table mul",
    "list",
    "--help",
    "--version",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_standard_output_that_is_closed_or_full(start, command):
    reader, closed = os.pipe()
    os.close(reader)
    full = os.open("/dev/full", os.O_WRONLY)
    for descriptor, cause in [(closed, "Broken pipe"), (full, "No space left on device")]:
        engine = start(*command.split(), stdout=descriptor)
        os.close(descriptor)
        stderr = engine.communicate()[1]
        assert engine.returncode == 3
        assert stderr == f"metagate: standard output: cannot write: {cause}\n"


def test_a_file_does_not_take_the_place_of_a_closed_standard_stream(start, tmp_path):
    os.mkfifo(tmp_path / "cases")
    engine = start("check", "--cases", "cases", preexec_fn=lambda: os.close(2))
    with open(tmp_path / "cases", "w") as cases:  # This returns once the engine opens it too.
        cases.write("#\n" * 100_000)  # And this once the engine has read some.
        assert os.readlink(f"/proc/{engine.pid}/fd/2") == "/dev/null"
        cases.write("mul(f32[5], 1)")
    assert engine.wait() == 0


def test_a_closed_pipe_loses_no_report(start, tmp_path):
    engine = start(*QUICK, "--json", "report.json")
    engine.stdout.close()
    assert engine.wait() == 3
    assert json.loads((tmp_path / "report.json").read_text())["counts"]["compared"] > 0


def test_a_truncated_gzip_file_is_not_taken_for_a_shorter_one(cli, tmp_path):
    whole = gzip.compress("".join(f"mul(f32[5], {i}) -> f32[5]\n" for i in range(9000)).encode())
    for size in (len(whole) // 2, len(whole) - 1):
        (tmp_path / "f.gz").write_bytes(whole[:size])
        for args in ("check --cases f.gz", "check --real recorded:f.gz", "merge f.gz"):
            done = cli(*args.split())
            assert (done.returncode, done.stdout) == (2, "")
            assert done.stderr == "metagate: f.gz: the gzip data is truncated\n"


@pytest.mark.parametrize("python", ["absent", "text.txt", ".", "/bin/true", "./bare"])
def test_a_wrong_interpreter(cli, tmp_path, python):
    (tmp_path / "text.txt").write_text("hello")
    (tmp_path / "bare").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')  # No PyTorch.
    (tmp_path / "bare").chmod(0o755)
    done = cli("check", "torch", "--op", "mul", "--python", python)
    assert done.returncode == 3
    verdict = done.stdout.splitlines()[-1]
    assert verdict.startswith("UNCHECKED could not check") and "PyTorch" in verdict
    assert done.stderr == ""


def test_an_import_that_raises(cli, tmp_path):
    (tmp_path / "ops.py").write_text("\nraise RuntimeError('no licence')\n")
    done = cli("check", "torch", "--import", "ops.py", "--op", "mul")
    assert done.returncode == 2
    assert "ops.py" in done.stderr and "RuntimeError: no licence" in done.stderr
    assert "Traceback" not in done.stderr
