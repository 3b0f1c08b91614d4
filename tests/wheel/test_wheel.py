"""The installed wheel, which `./dev wheel` runs on the oldest Python and with no compiler."""

import compileall
import importlib.metadata
import pathlib
import runpy
import shutil
import subprocess
import sys

import metagate
import pytest
import torch

PACKAGE = pathlib.Path(metagate.__file__).parent
GLIBC = {"libc", "libm", "libpthread", "librt", "libdl", "linux-vdso", "ld-linux-x86-64"}

OPS = """
import torch

library = torch.library.Library("mylib", "DEF")
library.define("halve(Tensor x) -> Tensor")
library.impl("halve", lambda x: x.contiguous() / 2, "CPU")
library.impl("halve", lambda x: x.new_empty(x.shape), "Meta")
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("METAGATE_BINARY", raising=False)
    (tmp_path / "my_ops.py").write_text(OPS)


def run(*arguments, exits):
    done = subprocess.run(["metagate", *arguments], capture_output=True, encoding="utf-8")
    assert done.returncode == exits, done.stdout + done.stderr
    return done.stdout


def test_this_is_the_oldest_python_that_the_wheel_allows():
    allowed = importlib.metadata.metadata("metagate")["Requires-Python"]
    assert allowed == ">={}.{}".format(*sys.version_info)
    assert pathlib.Path(sys.prefix) in PACKAGE.parents
    assert [name for name in ("cc", "c++", "g++", "clang++", "cmake") if shutil.which(name)] == []
    assert compileall.compile_dir(PACKAGE, force=True, quiet=1)


def test_the_engine_needs_only_the_c_library():
    engine = PACKAGE / "bin" / "metagate"
    loaded = subprocess.check_output([engine], env={"LD_TRACE_LOADED_OBJECTS": "1"}, text=True)
    names = {pathlib.Path(line.split()[0]).name.split(".so")[0] for line in loaded.splitlines()}
    assert "libc" in names
    assert names <= GLIBC
    assert run("--version", exits=0).split() == ["metagate", importlib.metadata.version("metagate")]


def test_the_native_gate_is_green():
    assert "GREEN" in run("check", exits=0)


def test_the_command_finds_a_fault_in_a_custom_op():
    report = run("check", "--import", "my_ops.py", "--op", "mylib::*", "--budget", "100", exits=1)
    assert "FAIL mylib::halve  dtype" in report


def test_the_module_finds_it_too():
    registered = runpy.run_path("my_ops.py")
    with pytest.raises(metagate.CheckFailed, match="x is bool or an integer"):
        metagate.check(f"{registered['library'].ns}::halve", (torch.randn(4, 6),), budget=100)


def test_pytest_has_the_plugin(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("metagate.pytest_plugin")


def test_onnx_is_checked():
    report = run("explain", "onnx", "onnx::Unsqueeze.1(f32[3], axes=[-1])", exits=1)
    assert "FAIL onnx::Unsqueeze  shape" in report
    assert "GREEN" in run("check", "onnx", "--op", "onnx::Transpose", exits=0)


def test_the_stand_in_cuda_runtime_loads():
    libraries = sorted((PACKAGE / "bin" / "dry").iterdir())
    assert len(libraries) == 4
    load = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).cudaDeviceSynchronize())"
    for library in libraries:
        subprocess.run([sys.executable, "-c", load, library], check=True)


def test_a_build_for_the_cpu_is_told_what_a_cuda_op_needs(tmp_path):
    (tmp_path / "my_ops.py").write_text(OPS.replace('"CPU"', '"CUDA"'))
    report = run("check", "--import", "my_ops.py", "--op", "mylib::*", exits=3)
    assert "is not built for CUDA 12 or 13" in report and "pip install" in report
