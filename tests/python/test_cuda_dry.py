"""`cuda-dry`, on a build of PyTorch for CUDA and a machine whose GPU, if any, is hidden."""

import importlib.util
import json
import os
import pathlib
import re
import subprocess
import sys

import pytest
import test_docs
from conftest import BINARY, ROOT

OPS = ROOT / "tests/data/cuda-ops"
SLIPS = ROOT / "tests/data/gate-faults/slips.py"
DRY = "torch:cuda-dry"
EXAMPLES = """
gpu::reads_input(f32[4,6], i32[2]~[3,5])
gpu::reads_written(f32[4,6], i32[2]~[3,5])
gpu::split.host(f32[4,6])
gpu::split.device(f32[4,6])
"""
ONE_TENSOR = """pad rows rows_ok tile reads_result reads_for_halves ignores_cudnn dies_without_cudnn
own_runtime touches_device_memory starts_a_program insists on_host two_layouts one_layout""".split()


@pytest.fixture(scope="module", autouse=True)
def no_gpu(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setenv("METAGATE_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", os.pathsep.join(map(str, [ROOT / "src/python", OPS])))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def run(no_gpu, tmp_path_factory):
    """One default check of all the ops. The glob finds `only_with_a_gpu`, which has no example."""
    folder = tmp_path_factory.mktemp("run")
    lines = [f"gpu::{name}(f32[4,6])\n" for name in ONE_TENSOR]
    (folder / "calls.txt").write_text(EXAMPLES + "".join(lines))
    options = "--import ops --examples calls.txt --op gpu::* --budget 120 --meta fake"
    command = [BINARY, "check", *options.split(), "--json", "report.json", "--dump", "dump"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    done.report = json.loads((folder / "report.json").read_text())
    done.folder = folder
    return done


def failures(done, op, status="fail"):
    found = done.report["findings"]
    return [f for f in found if f["op"] == f"gpu::{op}" and f["status"] == status]


def result_of(done, op):
    return next(each for each in done.report["ops"] if each["op"] == f"gpu::{op}")


@pytest.mark.parametrize(
    ("op", "kinds"),
    [
        ("pad", {"shape"}),
        ("rows", {"launch"}),
        ("touches_device_memory", {"crash"}),
        ("only_with_a_gpu", {"dtype"}),
        *((op, set()) for op in "rows_ok tile reads_input starts_a_program insists split".split()),
    ],
)
def test_an_op_that_the_cpu_cannot_run_is_checked_dry(run, op, kinds):
    assert {(f["kind"], f["real"]) for f in failures(run, op)} == {(kind, DRY) for kind in kinds}
    assert result_of(run, op)["counts"]["compared"] > 0


def test_an_op_that_the_cpu_can_run_sees_no_stand_in(run):
    assert failures(run, "on_host") == []
    assert result_of(run, "on_host")["reach"]["valid"] > 50


def test_each_cause_of_a_refused_launch_is_told_and_reaches_no_other_case(run):
    empty, long = sorted(failures(run, "rows"), key=lambda f: "long input" in f["note"])
    assert "has an empty grid, (1, 0, 1)" in empty["real_outcome"]
    assert "where the limit is (2147483647, 65535, 65535)" in long["real_outcome"]
    assert empty["when"] in ("x is empty", "x.shape[0] is 0")
    assert all("CUDA error" not in f["real_outcome"] for f in failures(run, "rows", "warn"))


@pytest.mark.parametrize(
    ("op", "why"),
    [
        ("reads_result", "reads back what a kernel should have computed"),
        ("reads_written", "reads back what a kernel should have computed"),
        ("ignores_cudnn", "needs cudnnCreate"),
        ("dies_without_cudnn", "died on an answer that a dry run could not give"),
        ("own_runtime", "-cudart shared"),
    ],
)
def test_it_never_guesses(run, op, why):
    (finding,) = failures(run, op)
    assert finding["kind"] == "unchecked" and why in finding["note"]
    assert result_of(run, op)["counts"]["compared"] == 0


def test_the_verdict_says_that_no_kernel_ran_and_what_was_left_out(run):
    partly = result_of(run, "reads_for_halves")
    assert failures(run, "reads_for_halves") == [] and partly["counts"]["left_out"] > 0
    count = run.report["counts"]["left_out"]
    assert f"no kernel ran on {DRY}, and {count} cases were left out" in run.stdout.splitlines()[-1]
    assert {"check": "values", "cases": 0, "note": f"not run: {DRY} computes none"} in partly[
        "checks"
    ]


def test_no_rule_is_given_that_would_break_the_other_device(run):
    (differs,), (alike,) = failures(run, "two_layouts"), failures(run, "one_layout")
    assert (differs["real"], differs["kind"], differs["rule"]) == ("torch:cpu", "strides", "")
    assert f"the prediction is right for {DRY}" in differs["note"]
    assert alike["rule"] and not alike["note"]


def test_a_result_on_the_host_is_right_if_the_other_device_has_it_there_too(check, tmp_path):
    (tmp_path / "ex.txt").write_text("slips::on_host(f32[4,6])\nslips::beside(f32[4,6])")
    done = check("--import", SLIPS, "--examples", "ex.txt", "--budget", 0, "--checks", "none")
    statuses = {f["op"]: f["status"] for f in done.report["findings"] if f["kind"] == "device"}
    assert statuses == {"slips::on_host": "warn", "slips::beside": "fail"}


def test_a_weight_that_fits_no_size_is_a_slip_where_no_kernel_can_show_it(check, tmp_path):
    calls = [f"slips::{op}(f32[4,6], f32[6])" for op in ("normed", "weighted")]
    (tmp_path / "ex.txt").write_text("\n".join(calls))
    done = check("--import", SLIPS, "--examples", "ex.txt", "--budget", 200, "--checks", "none")
    failing = {(f["op"], f["kind"]) for f in done.report["findings"] if f["status"] == "fail"}
    assert failing == {("slips::weighted", "shape")}


THREADED = """
import torch
torch.set_num_threads(2)
TABLE = torch.ones(1 << 20).sin()

@torch.library.custom_op("threaded::shift", mutates_args=())
def shift(x: torch.Tensor) -> torch.Tensor:
    return x + TABLE.cos().sum()

shift.register_fake(torch.empty_like)
"""


def test_no_fork_waits_for_the_threads_of_an_import(check, tmp_path):
    """This build of PyTorch has GNU's OpenMP, which does not notice a fork."""
    (tmp_path / "ops.py").write_text(THREADED)
    (tmp_path / "ex.txt").write_text("threaded::shift(f32[4])")
    done = check("--import", "ops.py", "--examples", "ex.txt", "--budget", 0, "--checks", "none")
    assert done.returncode == 0, done.stdout


def test_a_library_that_links_any_function_of_nvrtc_can_load():
    def exported(library):
        listed = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
        return set(re.findall(r" [TW] (\w+)", listed))

    package = importlib.util.find_spec("nvidia").submodule_search_locations[0]
    real = exported(next(pathlib.Path(package).rglob("libnvrtc.so.*")))
    assert real and not real - exported(BINARY.parent / "dry/libcuda.so.1")


def test_a_memory_format_that_only_the_meta_device_has_only_warns(check, tmp_path):
    (tmp_path / "ex.txt").write_text("slips::convolved(f32[2,8,6,3], f32[5,3,3,3])")
    done = check("--import", SLIPS, "--examples", "ex.txt", "--budget", 0, "--checks", "none")
    assert done.returncode == 0, done.stdout
    assert [f["kind"] for f in done.report["findings"]] == ["device-dependent"]


@pytest.mark.parametrize(
    ("folder", "fixed"), [("gpu*pad.shape.*", True), ("gpu*rows.launch.*", False)]
)
def test_a_reproducer_needs_no_gpu(run, folder, fixed):
    script = next((run.folder / "dump").glob(f"{folder}/reproduce.py"))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 1 and "the fault shows" in done.stdout, done.stdout + done.stderr
    if fixed:
        assert (
            subprocess.run([sys.executable, script], env={**os.environ, "FIXED": "1"}).returncode
            == 0
        )


def test_the_capability_sets_the_limits(check):
    tile = [
        "--import",
        "ops",
        "--cases",
        "-",
        "--meta",
        "fake",
        "--real",
        "cuda-dry",
        "--capability",
    ]
    (finding,) = failures(check(*tile, "sm_75", input="gpu::tile(f32[4])"), "tile")
    assert "98304 bytes of shared memory" in finding["real_outcome"]
    assert "--capability 7.5" in finding["rerun"]
    refused = check(*tile, "5.0", input="")
    assert refused.returncode == 2 and "one of 7.5, 8.0" in refused.stderr


def test_cuda_still_means_a_gpu(check):
    done = check("--import", "ops", "--op", "gpu::pad", "--real", "cuda")
    assert done.returncode == 3 and DRY not in done.stdout


def test_a_library_that_cannot_be_imported_without_a_gpu(check, tmp_path):
    (tmp_path / "eager.py").write_text("import ops, torch\ntable = torch.ones(3, device='cuda')\n")
    done = check("--import", "eager.py", "--cases", "-", input="gpu::pad(f32[3])")
    assert {(f["kind"], f["real"]) for f in failures(done, "pad")} == {("shape", DRY)}


KNOWN = """version = 2
[[expect]]
ops = "gpu::pad"
kind = "shape"
meta = "*"
real = "torch:cuda"
some = true
reason = "Seen on a GPU, and here too."
""" + "".join(
    f'[[expect]]\nops = "gpu::pad"\nkind = "{kind}"\nmeta = "*"\nreal = "cuda"\nreason = "GPU"\n'
    for kind in ("values", "crash", "mutation")
)


def test_a_gpus_entries_are_judged_where_a_dry_run_can(check, tmp_path):
    (tmp_path / "known.toml").write_text(KNOWN)
    (tmp_path / "calls.txt").write_text("gpu::pad(f32[4,6])\ngpu::reads_result(f32[4])\n")
    options = "--import ops --examples calls.txt --budget 30 --real cuda-dry --expect known.toml"
    done = check(*options.split(), "--update", "--reason", "It needs a GPU.")
    assert done.returncode == 0, done.stdout + done.stderr
    added = (tmp_path / "known.toml").read_text().removeprefix(KNOWN)
    assert added.count("[[expect]]") == 1 and 'kind = "unchecked"' in added and DRY in added

    done = check(*options.split(), env={"FIXED": "1"})
    assert {(f["kind"], f["status"]) for f in done.report["findings"] if f["status"] != "warn"} == {
        ("shape", "xpass"),
        ("unchecked", "xfail"),
    }


def test_a_recording_is_as_dry_as_its_side(cli, check):
    cases = "gpu::only_with_a_gpu(f16[3])\ngpu::rows(f32[0,2])\ngpu::reads_result(f32[3])\n"
    assert (
        cli("run", DRY, "--import", "ops", "--cases", "-", "-o", "dry.txt", input=cases).returncode
        == 0
    )
    done = check("--import", "ops", "--cases", "dry.txt", "--real", "recorded:dry.txt")
    kinds = {f["kind"] for f in done.report["findings"] if f["status"] == "fail"}
    assert kinds == {"dtype", "launch", "unchecked"}
    assert "no kernel ran on recorded:dry.txt, and 1 case was left out" in done.stdout


def test_capture_stores_no_value_that_a_kernel_should_have_made(cli, tmp_path):
    (tmp_path / "serve.py").write_text(
        "import ops, torch\n"
        "x = torch.randn(4, 6, device='cuda')\n"
        "ops.reads_input(x, torch.arange(3, device='cuda'))\n"
        "ops.pad(x.half())\n"
    )
    done = cli("capture", "--real", "cuda-dry", "-o", "calls.txt", "--", sys.executable, "serve.py")
    assert done.returncode == 0, done.stderr
    lines = (tmp_path / "calls.txt").read_text().splitlines()[1:]
    assert lines == ["gpu::pad(f16[4,6])", "gpu::reads_input(f32[4,6], i64[3])"]


SCRIPT = """
import metagate, torch

@torch.library.custom_op("script::pad", mutates_args=(), device_types="cuda")
def pad(x: torch.Tensor) -> torch.Tensor:
    return x.new_empty(x.numel() + 1)

open("ran", "a").write("once")
pad.register_fake(lambda x: x.new_empty(x.numel()))
metagate.check(pad, (torch.randn(4),), budget=10)
"""


def test_a_scripts_op_is_checked_without_running_the_script_again(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert f"FAIL script::pad  shape  torch:meta, torch:fake ≠ {DRY}" in done.stderr, done.stderr
    assert "script.py:9" in done.stderr
    assert (tmp_path / "ran").read_text() == "once"


TESTS = """
import metagate, ops, pytest, torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

@metagate.expected_failure("shape", real="cuda", reason="it pads")
def test_imported():
    metagate.check(ops.pad, (torch.randn(4, 6, device=DEVICE),), budget=10)

def test_local():
    @torch.library.custom_op("local::copy", mutates_args=(), device_types="cuda")
    def copy(x: torch.Tensor) -> torch.Tensor:
        return x.new_empty(x.shape)

    copy.register_fake(lambda x: x.new_empty(x.shape))
    metagate.opcheck(copy, (torch.randn(4, 6, device=DEVICE),), budget=10)
"""


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ([], ["1 failed, 1 xfailed", "give pytest --metagate-dry"]),
        (["--metagate-dry"], ["1 passed, 1 xfailed", "dry checks, in which no kernel ran, 2"]),
    ],
)
def test_pytest(tmp_path, options, says):
    (tmp_path / "test_ops.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "-p", "metagate.pytest_plugin", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert [text for text in says if text not in done.stdout] == [], done.stdout + done.stderr


def test_a_triton_op_on_a_cold_cache_that_no_real_run_reads(check, tmp_path):
    home = tmp_path / "home"
    real_caches = {
        name: str(home / name) for name in ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
    }
    done = check(
        *("--import", "triton_ops", "--examples", "-", "--budget", 100),
        input="tri::add(f32[4,6], f32[4,6])\ntri::add_ok(f32[4,6], f32[4,6])\n",
        env={"HOME": str(home), "XDG_CACHE_HOME": str(tmp_path / "cold"), **real_caches},
    )
    red = {
        (f["op"], f["kind"], f["real"]) for f in done.report["findings"] if f["status"] == "fail"
    }
    assert red == {("tri::add", "dtype", DRY)}, done.stdout + done.stderr
    assert all(op["reach"]["valid"] > 50 and not op["notes"] for op in done.report["ops"])
    assert list((tmp_path / "cold/metagate/dry").rglob("add_kernel.cubin"))
    assert [path for path in home.rglob("*") if path.is_file()] == []


def test_the_native_ops_have_the_rules_of_pytorchs_cuda_host_code(check):
    sides = ["--meta", "meta@cuda,cuda-emulated", "--real", DRY, "--strides", "exact"]
    done = check("native", *sides, "--fail-on", "all")
    assert done.report["findings"] == [], done.stdout + done.stderr
    assert done.report["counts"]["compared"] == done.report["counts"]["cases"] > 189_000


@pytest.mark.long
def test_pytorchs_own_predictions_of_mixed_dtypes(check):
    done = check("torch", "--suite", "mixed-dtype", "--op", "ldexp,pow,mul", "--real", "cuda-dry")
    red = {
        (f["op"], f["kind"], f["meta"]) for f in done.report["findings"] if f["status"] == "fail"
    }
    metas = ("torch:meta", "torch:fake")
    assert red == {(op, "dtype", meta) for op in ("ldexp", "pow") for meta in metas}


@pytest.mark.long
def test_the_measure_against_opinfo():
    command = [sys.executable, ROOT / "tools/opinfo_dtypes.py", "igamma", "fft.fft", "nonzero"]
    said = subprocess.check_output(command, text=True)
    assert "answers on 2 of 3 entries" in said and "agrees in 24 of 24 cells" in said


def test_the_readme(tmp_path):
    test_docs.run_page(test_docs.NEEDS_CUDA_BUILD, tmp_path)
