"""The default run on PyTorch, held against the project's own expectations."""

import csv

from conftest import ROOT

GATE = ("torch", "--real", "cpu", "--expect", ROOT / "expectations/pytorch-2.14.1.toml")


def test_a_share_of_the_ops_has_nothing_unexpected_on_fake(check):
    """`fake` is several times slower than `meta`, so the other shares are left to `./dev sweep`."""
    done = check(*GATE, "--shard", "1/8")
    assert done.returncode == 0, done.stdout
    assert "torch:fake" in {finding["meta"] for finding in done.report["findings"]}


def test_meta_has_every_known_disagreement_and_nothing_unexpected(check):
    done = check(*GATE, "--meta", "meta")
    assert done.returncode == 0, done.stdout
    found = {
        (finding["op"], finding["kind"])
        for finding in done.report["findings"]
        if finding["status"] == "xfail" and finding["meta"] == "torch:meta"
    }
    with open(ROOT / "tests/data/disagreements.tsv", encoding="utf-8") as file:
        known = {(row["op"], row["kind"]) for row in csv.DictReader(file, delimiter="\t")}
    assert len(known) == 73
    assert found >= known
