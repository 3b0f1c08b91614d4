"""Fixtures that run the built program as a user would."""

import importlib.util
import json
import os
import pathlib
import runpy
import subprocess
import sys
import tempfile
import time
import traceback

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
BINARY = pathlib.Path(os.environ.setdefault("METAGATE_BINARY", str(ROOT / "build" / "metagate")))
sys.path.insert(0, str(ROOT / "src" / "python"))


def pytest_configure(config):
    config.addinivalue_line("markers", "long: only `./dev test-long` runs it")


def require_onnx():
    """Skips without ONNX's packages, but in CI it fails."""
    absent = [name for name in ("onnx", "onnxruntime") if importlib.util.find_spec(name) is None]
    if absent:
        reason = f"{sys.executable} lacks {' and '.join(absent)}; `./dev test` installs them"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def library_folder(variable):
    """Where `./dev test` has installed a library. Skips without it, but in CI it fails."""
    if variable not in os.environ:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"`./dev test` sets {variable}")
    return os.environ[variable]


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def warm_python():
    """For a module of many short runs that are not about how a worker starts or ends."""
    from metagate.worker import forking

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        command = [sys.executable, "-u", ROOT / "tests/python/warm_python.py", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            patch.setenv("METAGATE_PYTHON", server.stdout.readline().strip())
            yield
            server.kill()
        forking.remove_openmp_file(server.pid)


@pytest.fixture
def cli(tmp_path):
    """Runs `metagate ARGS` in tmp_path, with this interpreter first on PATH."""

    def run(*args, env=None, **options):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("GITHUB_")}
        environment["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
        options.setdefault("cwd", tmp_path)
        return subprocess.run(
            [BINARY, *map(str, args)],
            env={**environment, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            timeout=800,
            **options,
        )

    return run


@pytest.fixture
def check(cli, tmp_path):
    """Runs `metagate check ARGS`; the result's `report` is its JSON, or None if it wrote none."""

    def run(*args, **options):
        path = tmp_path / "report.json"
        path.unlink(missing_ok=True)
        done = cli("check", *args, "--json", path, **options)
        done.report = json.loads(path.read_text("utf-8")) if path.exists() else None
        return done

    return run


def findings_by_cause(done, status="fail"):
    """A check's findings of this status, by the op's name without its namespace, and their kind."""
    assert done.report, done.stderr
    findings = done.report["findings"]
    return {(f["op"].partition("::")[2], f["kind"]): f for f in findings if f["status"] == status}


def found(done, status="fail"):
    return set(findings_by_cause(done, status))


def run_script(path):
    """The exit code of a reproducer, run in a fork of this process so that PyTorch starts once."""
    import torch._dynamo  # noqa: F401

    sys.stdout.flush()
    pid = os.fork()
    if pid == 0:
        try:
            sys.argv = [str(path)]
            runpy.run_path(str(path), run_name="__main__")
        except SystemExit as stop:
            sys.stdout.flush()
            os._exit(stop.code)
        except BaseException:
            traceback.print_exc()
        os._exit(99)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
