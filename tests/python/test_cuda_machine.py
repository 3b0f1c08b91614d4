"""A machine that has a GPU, played by the stand-in runtime, which is preloaded here."""

import json
import os
import re
import subprocess
import sys

import pytest
import test_docs
from conftest import BINARY, ROOT

OPS = ROOT / "tests/data/cuda-ops"
USES_OPS = r"```sh\n[^`]*(--import|python -m pytest)"
PAGES = [page for page in test_docs.PAGES if re.search(USES_OPS, page.read_text("utf-8"))]


@pytest.fixture(scope="module", autouse=True)
def gpu():
    libraries = ("libcuda.so.1", "libnvidia-ml.so.1")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "LD_PRELOAD", ":".join(str(BINARY.parent / "dry" / each) for each in libraries)
        )
        patch.setenv("PYTHONPATH", os.pathsep.join(map(str, [ROOT / "src/python", OPS])))
        patch.setenv("USE_PYTORCH_KERNEL_CACHE", "0")
        patch.setenv("METAGATE_PYTHON", sys.executable)
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        yield


def red(done):
    findings = done.report["findings"]
    return {(f["op"][5:], f["kind"]) for f in findings if f["status"] in ("fail", "xpass", "stale")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_gives_the_same_verdicts(page, tmp_path):
    test_docs.run_page(page, tmp_path, leaving_out=" onnx ")


def test_the_stand_in_is_not_taken_for_a_gpu(check):
    done = check("torch", "--op", "add", "--real", "cuda")
    assert done.returncode == 3 and "came out wrong" in done.stdout


def test_the_real_side(check, tmp_path):
    names = "rows rows_ok pad asserts_on_seven greedy seeded".split()
    calls = [f"gpu::{name}(f32[4,6])" for name in names]
    calls += [
        "gpu::refuses_zeros(f32[4], i64[4])",
        *(f"gpu::asserts_on_seven(f32[{n}])" for n in (7, 8)),
    ]
    (tmp_path / "known.toml").write_text(
        'version = 2\n[[expect]]\nops = "gpu::pad"\nkind = "shape"\nmeta = "*"\nreal = "cuda-dry"\n'
        'some = true\nreason = "Found with no GPU."\n'
        '[[expect]]\nops = "gpu::rows_ok"\nkind = "unchecked"\nmeta = "*"\nreal = "cuda-dry"\n'
        'reason = "This says nothing of a GPU."\n'
    )
    done = check(
        *("--import", "played_gpu", "--examples", "-", "--real", "cuda", "--meta", "fake"),
        *("--budget", 40, "--checks", "schema,symbolic", "--expect", "known.toml"),
        *("--jobs", 7, "--profile", "trace.json"),
        input="\n".join(calls),
        env={"IMPORTS": str(tmp_path / "imports")},
    )
    assert red(done) == {
        ("rows", "launch"),
        ("refuses_zeros", "dtype"),
        ("asserts_on_seven", "crash"),
    }
    by_kind = {(f["op"][5:], f["kind"]): f for f in done.report["findings"]}
    assert by_kind["asserts_on_seven", "crash"]["example"] == "gpu::asserts_on_seven(f32[7])"
    assert by_kind["asserts_on_seven", "crash"]["cases"] < 4
    assert by_kind["pad", "shape"]["status"] == "xfail"
    notes = {op["op"][5:]: "".join(op["notes"]) for op in done.report["ops"]}
    assert ("greedy", "crash") not in by_kind and "the device is out of memory" in notes["greedy"]
    assert "no kernel ran" not in done.stdout

    assert (tmp_path / "imports").read_text() == "imported\n"  # Every worker was a fork.
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert len({event["tid"] for event in events if event.get("cat") == "op"}) == 4


UNTRACEABLE = """
import torch

@torch.library.custom_op("host::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    assert not torch.cuda.is_initialized()
    return x.new_empty(x.shape).copy_(2 * x)

twice.register_fake(lambda x: x.new_empty(x.shape))
twice.register_autograd(lambda ctx, grad: torch.from_numpy(2 * grad.numpy()))
"""
EARLIER_BACKWARD = "torch.ones(2, requires_grad=True).sum().backward()\n"
AFTER_A_BACKWARD = f"""
import metagate, torch, untraceable
{EARLIER_BACKWARD}
metagate.check(untraceable.twice, (torch.ones(3, requires_grad=True),), vary=False)
"""


def test_the_backward_is_checked_after_the_tests_own(tmp_path):
    (tmp_path / "untraceable.py").write_text(UNTRACEABLE)
    command = [sys.executable, "-c", AFTER_A_BACKWARD]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "CheckFailed: host::twice: backward\n" in done.stderr, done.stderr


def test_the_backward_is_checked_after_the_imports_own(check, tmp_path):
    (tmp_path / "untraceable.py").write_text(UNTRACEABLE + EARLIER_BACKWARD)
    options = "--import untraceable.py --cases - --real cpu --meta fake --checks backward"
    done = check(*options.split(), input="host::twice(f32[3])")
    assert "FAIL host::twice  backward" in done.stdout, done.stdout + done.stderr
