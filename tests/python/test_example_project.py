"""Projects that are built outside our tree against an installed metagate, as a user would."""

import json
import os
import pathlib
import re
import shutil
import subprocess
import sys

import pytest
import torch
from conftest import BINARY, ROOT, library_folder

FAULTY_TEST = "mini/average.mixed_dtype/cpu"


def run(*command, expect_success=True):
    done = subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    assert (done.returncode == 0) == expect_success, done.stdout
    return done.stdout


def toolchain_options(build):
    """The example must be compiled as the libraries were: same compiler, Abseil and sanitizers."""
    cache = dict(re.findall(r"^(\w+):\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.M))
    names = ["CMAKE_CXX_COMPILER", "CMAKE_CXX_COMPILER_LAUNCHER", "CMAKE_EXE_LINKER_FLAGS"]
    names += [name for name in ("absl_DIR", "GTest_DIR") if "NOTFOUND" not in cache.get(name, "")]
    options = [f"-D{name}={cache[name]}" for name in names if cache.get(name)]
    if cache["METAGATE_SANITIZE"]:
        options.append(f"-DCMAKE_CXX_FLAGS=-fsanitize={cache['METAGATE_SANITIZE']}")
    return ["-G", cache["CMAKE_GENERATOR"], *options]


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text("utf-8"), flags=re.M)
    assert count > 0
    path.write_text(text, "utf-8")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BINARY.parent, "--prefix", folder / "staging")
    moved = (folder / "staging").rename(folder / "prefix")  # An installation can be moved.
    assert run(moved / "bin" / "metagate", "--version").startswith("metagate ")
    return moved


@pytest.fixture
def configure(prefix, tmp_path):
    """Copies a project of ours, and returns the folders of its source and its build."""

    def copy_and_configure(project, *options):
        source, build = tmp_path / "source", tmp_path / "build"
        shutil.copytree(ROOT / project, source)
        options += (f"-DCMAKE_PREFIX_PATH={prefix}", *toolchain_options(BINARY.parent))
        run("cmake", "-S", source, "-B", build, *options)
        return source, build

    return copy_and_configure


def test_the_planted_fault_fails_is_accepted_and_outlives_its_fix(configure):
    source, build = configure("examples/cpp")

    def ctest(*args, green):
        run("cmake", "--build", build)
        return run("ctest", "--test-dir", build, "--output-on-failure", *args, expect_success=green)

    assert re.findall(r"Test +#\d+: (\S+)", ctest("-N", green=True)) == [
        FAULTY_TEST,
        "mini/average.layout/cpu",
        "mini/average.random/cpu",
        "mini/swap_axes.examples/cpu",
    ]
    report = ctest(green=False)
    assert f"{FAULTY_TEST} (Failed)" in report
    assert re.search(r"FAIL average +dtype +mini:meta ≠ mini:cpu", report)
    assert "0 tests failed out of 1" in ctest("-R", "swap_axes", green=True)

    edit(source / "mini_test.cc", r"^  // (average\.ExpectFailure| +\.)", r"  \1")
    absent_side = """
      library.sides.push_back({.name = "gpu", .probe = [] { return absl::NotFoundError("none"); }});
      for (auto& op : library.ops) op.kernels["gpu"] = op.kernels["cpu"];
    """
    edit(source / "mini_test.cc", r"(?=^  testing::InitGoogleTest)", absent_side)
    report = ctest(green=True)
    assert len(re.findall(r"/cpu \.+ +Passed", report)) == 4
    assert len(re.findall(r"/gpu \(Skipped\)", report)) == 4

    edit(source / "mini.cc", r"\{a\.type, b\.type\}", "{a.type, b.type, Type::kFloat}")
    report = ctest("-R", FAULTY_TEST, green=False)
    assert report.count("XPASS average") == 1
    assert re.search(r"mini_test\.cc:\d+", report)


def test_the_cuda_project_finds_its_faults_with_no_gpu(configure, monkeypatch):
    if not os.environ.get("CI") and not os.path.exists("/usr/include/dlpack/dlpack.h"):
        pytest.skip("DLPack is not installed")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    source, build = configure("examples/cuda")
    assert "axpy.cu" in run("cmake", "--build", build) or not shutil.which("nvcc")
    report = run("ctest", "--test-dir", build, "--output-on-failure", expect_success=False)
    assert "blas/axpy.examples/cpu (Failed)" in report
    assert re.search(r"FAIL blas::axpy +dtype +blas:meta ≠ blas:cpu.*\n +when +x ", report)

    check = [build / "blas_test", "check", "--expect", source / "known.toml"]
    run(*check, "--update", "--reason", "y is ignored")
    edit(source / "axpy.cc", r"\{x\.dtype\.bits\}", "{x.dtype.bits, y.dtype.bits}")
    run("cmake", "--build", build)
    assert "XPASS blas::axpy" in run(*check, expect_success=False)
    run(build / "blas_test")
    if not shutil.which("nvcc"):
        return
    assert "blas/axpy.examples/cuda (Skipped)" in report
    assert "blas/axpy.examples/cuda_dry (Failed)" in report
    dry = run(build / "blas_dry_test", "check", expect_success=False)
    assert set(re.findall(r"^FAIL blas::axpy  (\w+)  .*blas:(\S+)", dry, re.M)) == {
        ("dtype", "cuda-dry"),
        ("launch", "cuda-dry"),
    }
    assert "has an empty grid" in dry and "no kernel ran on blas:cuda-dry" in dry
    run(build / "blas_dry_test", "run", "cuda-dry", "-o", build / "cuda.txt.gz")
    recorded = ["check", "--real", f"recorded:{build}/cuda.txt.gz"]
    assert "FAIL blas::axpy  dtype" in run(build / "blas_test", *recorded, expect_success=False)


def test_a_fault_in_a_pair_of_dtypes_that_pytorch_lacks_is_found_in_mlx(configure):
    source, build = configure("examples/mlx", f"-DMLX_ROOT={library_folder('METAGATE_MLX')}/mlx")
    assert len((source / "mlx_test.cc").read_text().splitlines()) < 100
    run("cmake", "--build", build)
    report = run(build / "mlx_test", "check", expect_success=False)
    assert re.findall(r"^FAIL (\w+)  (\w+)", report, re.M) == [("distance", "promotion")]
    assert "when    lhs is uint16, rhs is i16" in report
    assert "both sides break the rule of MLX, which gives i32" in report
    assert "it lacks c32, c128, strides" in report


def test_the_ready_adapters_work_with_libtorch(configure):
    root = pathlib.Path(torch.__file__).parent
    _, build = configure(
        "tests/data/adapters", f"-DTORCH_ROOT={root}", f"-DPYTHON_PREFIX={sys.prefix}"
    )
    run("cmake", "--build", build)
    run(build / "adapters", "check", "--json", build / "report.json", expect_success=False)
    report = json.loads((build / "report.json").read_text("utf-8"))
    findings = {(f["op"], f["kind"], f["status"]): f for f in report["findings"]}
    assert {(op, kind) for op, kind, status in findings if status == "fail"} == {
        ("t::bad_sum", "shape"),
        ("t::bad_transpose", "schema"),
        ("t::bad_fill", "mutation"),
        ("t::bad_dl_tail", "alias"),
        ("t::bad_dl_tail", "schema"),
        ("t::bad_dl_tail", "strides"),
        ("t::bad_dl_move", "mutation"),
    }
    assert findings["t::bad_sum", "shape", "fail"]["when"] == "keepdim is True"
    assert ("t::bad_sum", "no-kernel", "warn") in findings
    [clone] = [op for op in report["ops"] if op["op"] == "t::dl_clone"]
    assert len([cell for cell in clone["grid"] if cell["compared"] > cell["both_refused"]]) == 15
