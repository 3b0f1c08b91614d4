"""Shares of the default run on PyTorch, held to our expectations. `./dev sweep` runs all of it."""

import csv

from conftest import ROOT

GATE = ("torch", "--real", "cpu", "--expect", ROOT / "expectations/pytorch-2.14.1.toml")


def test_a_share_of_the_ops_has_nothing_unexpected_on_fake(check):
    done = check(*GATE, "--shard", "1/15")
    assert done.returncode == 0, done.stdout
    assert "torch:fake" in {finding["meta"] for finding in done.report["findings"]}


def test_meta_has_the_known_disagreements_and_nothing_unexpected(check):
    """Of the ops that have only a stride fault, one in eight is enough."""
    with open(ROOT / "tests/data/disagreements.tsv", encoding="utf-8") as file:
        known = {(row["op"], row["kind"]) for row in csv.DictReader(file, delimiter="\t")}
    assert len(known) == 73
    ops = {op for op, kind in known if kind != "strides"}
    ops.update(sorted({op for op, _ in known} - ops)[::8])
    done = check(*GATE, "--meta", "meta", "--op", ",".join(ops))
    assert done.returncode == 0, done.stdout
    found = {
        (finding["op"], finding["kind"])
        for finding in done.report["findings"]
        if finding["status"] == "xfail" and finding["meta"] == "torch:meta"
    }
    assert found >= {(op, kind) for op, kind in known if op in ops}
