"""bitsandbytes, as its maintainer would gate it: from examples, against an expectations file."""

import os

import pytest
from conftest import ROOT

LIBRARY = os.environ.get("METAGATE_BITSANDBYTES", "")


@pytest.mark.skipif(not LIBRARY and not os.environ.get("CI"), reason="`./dev test` installs it")
def test_bitsandbytes_has_its_known_faults_and_no_others(check):
    done = check(
        *("torch", "--import", "bitsandbytes", "--meta", "fake", "--real", "cpu", "--budget", 150),
        *("--checks", "no-values,no-autocast"),  # What they find depends on the processor.
        *("--domain", "bitsandbytes::int8_linear_matmul: B has rank 2"),  # As other ranks do.
        *("--examples", ROOT / "examples/libraries/bitsandbytes.txt"),
        *("--expect", ROOT / "expectations/bitsandbytes-0.50.2.toml"),
        env={"PYTHONPATH": LIBRARY, "TORCHDYNAMO_DISABLE": "1"},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    known = {(f["op"][14:], f["kind"]) for f in done.report["findings"] if f["status"] == "xfail"}
    assert known >= {
        ("quantize_blockwise", "strides"),
        ("int8_vectorwise_quant", "strides"),
        ("int8_scaled_mm", "shape"),
    }
    for finding in done.report["findings"]:
        if finding["kind"] == "rejects":
            assert finding["status"] == "warn"
        if finding["when"] == "A is not u8":
            assert "must be uint8" in finding["predicted"]
