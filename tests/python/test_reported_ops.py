"""From one ordinary example each, stand-ins for faults that real libraries have had are found."""

import pytest
from conftest import ROOT

FAULTS = {
    "reported": {
        "add_rms_norm": "mutation",
        "slot_of": "schema",
        "gated_silu": "specializes",
        "drop_padding": "shape",
        "pool_to_batch": "imprecise",
        "scale_shift": "backward",
        "fold_rows": "backward",
        "soft_sign": "backward",
        "gram": "dtype",
        "row_logsumexp": "shape",
        "sort_by_bucket": "count",
        "block_absmax": "values",
        "segment_cumsum": "values",
        "pack_nibbles": "shape",
        "group_plan": "shape",
    },
    "fresh": {
        "first_share": "schema",
        "guarded_share": "schema",
        "double_into": "mutation",
        "triple_into": "schema",
        "center_rows": "missing",
        "tile_peaks": "strides",
    },
}


@pytest.mark.parametrize("library", FAULTS)
def test_each_fault_is_found_and_no_twin_fails(check, library):
    folder = ROOT / "tests" / "data" / "reported-ops" / library
    files = ("--import", folder / "ops.py", "--examples", folder / "examples.txt")
    findings = check("torch", *files, "--meta", "fake", "--budget", 100).report["findings"]
    found = {(f["op"].partition("::")[2], f["kind"]) for f in findings}
    assert set(FAULTS[library].items()) - found == set()
    assert {(f"{op}_ok", kind) for op, kind in FAULTS[library].items()} & found == set()
    assert [f for f in findings if f["op"].endswith("_ok") and f["status"] != "warn"] == []
