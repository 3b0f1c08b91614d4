"""vLLM's CUDA ops, as a maintainer with no GPU would gate them."""

import os

import pytest
from conftest import ROOT

LIBRARY = os.environ.get("METAGATE_VLLM", "")


@pytest.mark.skipif(not LIBRARY and not os.environ.get("CI"), reason="`./dev test` installs it")
def test_vllm_has_its_known_faults_and_no_others(check):
    done = check(
        *("--import", "vllm._custom_ops", "--meta", "fake", "--budget", 150),
        *("--examples", ROOT / "examples/libraries/vllm.txt"),
        *("--expect", ROOT / "expectations/vllm-0.36.0.toml"),
        env={"PYTHONPATH": LIBRARY, "CUDA_VISIBLE_DEVICES": ""},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    known = {(f["op"][4:], f["kind"]) for f in done.report["findings"] if f["status"] == "xfail"}
    assert known >= {
        ("cutlass_pack_scale_fp8", "shape"),
        ("hadacore_transform", "strides"),
        ("marlin_gemm", "schema"),
        ("rms_norm", "launch"),
        ("awq_dequantize", "launch"),
    }
    assert any("where the limit is" in f["real_outcome"] for f in done.report["findings"])
    assert "no kernel ran on torch:cuda-dry" in done.stdout
