"""tools/gpu-check, as far as it goes without a GPU."""

import gzip
import json
import os
import pathlib
import subprocess
import sys
import tarfile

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


def program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_a_packed_copy_rehearses_every_step(tmp_path):
    packed = tmp_path / "carried build"
    assert run(SCRIPT, "--build", BUILD, "--pack", packed, cwd=tmp_path).returncode == 0
    rehearse = [packed / "gpu-check", "--rehearse", "--python", sys.executable, "--op", "polar"]
    done = run(*rehearse, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "nothing runs on a GPU" in done.stdout
    steps = verdicts(done)
    assert list(steps)[1] == "record-torch"
    assert steps["native-gate"] == steps["values"] == steps["native-meta"] == "ok"
    assert steps["torch-meta"] in ("ok", "findings")
    assert steps["sanitizer"] == "skipped"

    with tarfile.open(tmp_path / "gpu-results.tar.gz") as archive:
        files = {
            pathlib.Path(m.name).name: archive.extractfile(m).read() for m in archive if m.isfile()
        }
    assert json.loads(files["native-gate.json"])["counts"]["compared"] > 884
    assert files["summary.txt"].count(b"on no GPU") == 10
    for side in ("native-cuda-emulated", "torch-cpu"):
        assert b"polar(f32[5], f32[5]) -> c64[5]" in gzip.decompress(files[f"{side}.txt.gz"])


def test_a_difference_of_the_release_is_not_taken_for_one_of_the_device(tmp_path):
    results = tmp_path / "gpu-results"
    results.mkdir()
    agreed = "add(f32[5], f32[5]) -> f32[5]\n"
    older = "mul(bf16[5], c64[]) -> c64[5]\n"

    def native_meta(on_cuda):
        for device, cases in (("cpu", agreed + older), ("cuda", on_cuda)):
            text = f"# side: torch:{device}\n# version: 2.10.0\n{cases}"
            (results / f"torch-{device}.txt.gz").write_bytes(gzip.compress(text.encode()))
        return verdicts(run(SCRIPT, "--build", BUILD, "--steps", "native-meta", cwd=tmp_path))

    assert native_meta(agreed + older + older.replace("[]", "[]@cpu")) == {"native-meta": "ok"}
    kept = gzip.decompress((results / "recordings" / "torch-2.10.0-cuda.txt.gz").read_bytes())
    assert agreed.encode() in kept and b"mul" not in kept
    assert native_meta(agreed.replace("> f32", "> f64") + older) == {"native-meta": "red"}


def test_without_a_gpu_no_step_that_needs_one_passes(tmp_path):
    steps = "record-torch,record-native,native-gate,values,dry-ufuncs,sanitizer,native-meta"
    arguments = ["--build", BUILD, "--python", sys.executable, "--op", "polar", "--steps", steps]
    done = run(SCRIPT, *arguments, cwd=tmp_path, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 3
    assert verdicts(done) == dict.fromkeys(steps.split(","), "not run")
    assert not list((tmp_path / "gpu-results").glob("*.gz*"))


@pytest.mark.parametrize(
    ("says", "code", "verdict"),
    [
        ("GREEN all\n========= ERROR SUMMARY: 0 errors", 0, "ok"),
        ("========= Invalid __global__ read of size 4 bytes", 1, "red"),
        (
            "========= Error: Device not supported.\nGREEN all\n========= ERROR SUMMARY: 1",
            1,
            "not run",
        ),
        ("GREEN all", 0, "not run"),
    ],
)
def test_a_sanitizer_that_refuses_has_not_run(tmp_path, says, code, verdict):
    program(tmp_path / "compute-sanitizer", f"echo '{says}'; exit {code}")
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    done = run(SCRIPT, "--build", BUILD, "--steps", "sanitizer", cwd=tmp_path, PATH=path)
    assert verdicts(done) == {"sanitizer": verdict}


def test_a_step_that_hangs_is_ended_and_the_next_runs(tmp_path):
    hangs = program(tmp_path / "python", "exec sleep 600")
    arguments = ["--python", hangs, "--limit", 1, "--steps", "values,native-meta"]
    done = run(SCRIPT, "--build", BUILD, *arguments, cwd=tmp_path)
    assert done.returncode == 3
    assert "values: it did not finish in 1 s" in done.stdout
    assert "native-meta: it needs record-torch" in done.stdout


@pytest.mark.parametrize(
    "arguments", [["--nonesuch"], ["--out"], ["--limit", "600"], ["--steps", "all"]]
)
def test_bad_usage(tmp_path, arguments):
    done = run(SCRIPT, *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert arguments[0] in done.stderr
