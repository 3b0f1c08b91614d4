"""LLVM's OpenMP, which conda's PyTorch has, makes a file for each fork."""

import os
import pathlib
import subprocess
import sys

import pytest
import torch  # noqa: F401 (it loads OpenMP)
from conftest import BINARY, ROOT

DATA = ROOT / "tests" / "data"
NOTE_FORKS = """
import os, sys

def note():
    if "torch" in sys.modules:
        with open("forks.txt", "a") as file:
            print(os.getpid(), os.getppid(), file=file)

os.register_at_fork(after_in_child=note)
"""
API = (
    "import metagate, torch, shop_ops\n"
    "metagate.check(shop_ops.double, [torch.ones(2)], budget=0, checks=[])"
)
CAPTURED = "import torch, shop_ops; shop_ops.lookup(torch.ones(4, 2), torch.tensor([1]))"
COMMANDS = {
    "crash": [BINARY, "run", "torch:cpu", "--import", "unruly_ops", "--cases", "cases.txt"],
    "opinfo": [BINARY, "run", "torch:cpu", "--opinfo", "--op", "gather"],
    "capture": [BINARY, "capture", "-o", "ex.txt", "--", sys.executable, "-c", CAPTURED],
    "api": [sys.executable, "-c", API],
}


def openmp_file(pid):
    return pathlib.Path(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")


@pytest.fixture(autouse=True)
def llvm_openmp():
    if not openmp_file(os.getpid()).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this needs conda's PyTorch")


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_no_process_leaves_its_file_in_shared_memory(tmp_path, command):
    (tmp_path / "sitecustomize.py").write_text(NOTE_FORKS)
    (tmp_path / "cases.txt").write_text("unruly::segfaults(f32[3])\nunruly::segfaults(f32[4])\n")
    folders = [tmp_path, ROOT / "src" / "python", DATA / "worker", DATA / "capture"]
    env = {"PYTHONPATH": os.pathsep.join(map(str, folders)), "METAGATE_PYTHON": sys.executable}
    subprocess.run(command, cwd=tmp_path, env={**os.environ, **env}, check=True)
    pids = (tmp_path / "forks.txt").read_text().split()
    assert [pid for pid in pids if openmp_file(pid).exists()] == []


def test_a_worker_starts_where_a_killed_process_has_left_its_file_empty(check, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\n: > {openmp_file("${$}")}\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    (tmp_path / "cases.txt").write_text("add(f32[2], 1)")
    done = check("torch", "--cases", "cases.txt", "--python", python)
    assert done.returncode == 0, done.stdout
