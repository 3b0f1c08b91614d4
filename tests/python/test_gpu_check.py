"""tools/gpu-check, as far as it goes without a GPU."""

import gzip
import json
import os
import pathlib
import subprocess
import sys

import pytest

SCRIPT = pathlib.Path(__file__).resolve().parents[2] / "tools" / "gpu-check"
BUILD = pathlib.Path(os.environ["METAGATE_BINARY"]).parent


def run(script, *args, cwd, **environment):
    return subprocess.run(
        [script, *map(str, args)],
        cwd=cwd,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )


def verdicts(done):
    return {line[10:].split(":")[0]: line[:9].strip() for line in done.stdout.splitlines()}


def test_a_packed_copy_rehearses_every_step(tmp_path):
    packed = tmp_path / "carried build"
    assert run(SCRIPT, "--build", BUILD, "--pack", packed, cwd=tmp_path).returncode == 0
    done = run(
        packed / "gpu-check",
        "--rehearse",
        "--python",
        sys.executable,
        "--op",
        "polar",
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "nothing runs on a GPU" in done.stdout
    steps = verdicts(done)
    assert steps["native-gate"] == steps["values"] == steps["native-meta"] == "ok"
    assert steps["torch-meta"] in ("ok", "findings")
    assert steps["sanitizer"] == "skipped"

    results = tmp_path / "gpu-results"
    assert json.loads((results / "native-gate.json").read_text())["counts"]["compared"] > 884
    for side in ("native-cuda-emulated", "torch-cpu"):
        assert b"polar(f32[5], f32[5]) -> c64[5]" in gzip.decompress(
            (results / f"{side}.txt.gz").read_bytes()
        )


def test_without_a_gpu_no_step_passes(tmp_path):
    arguments = ["--build", BUILD, "--python", sys.executable, "--op", "polar"]
    done = run(SCRIPT, *arguments, cwd=tmp_path, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 3
    assert len(verdicts(done)) == 7
    assert "ok" not in verdicts(done).values()
    assert not list((tmp_path / "gpu-results").glob("*.gz*"))


@pytest.mark.parametrize("arguments", [["--nonesuch"], ["--out"]])
def test_bad_usage(tmp_path, arguments):
    done = run(SCRIPT, *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert arguments[0] in done.stderr
