"""The default run on PyTorch, held against the project's own expectations."""

import csv

from conftest import ROOT


def test_the_default_run_finds_every_known_disagreement_and_nothing_unexpected(check):
    done = check("torch", "--real", "cpu", "--expect", ROOT / "expectations/pytorch-2.14.1.toml")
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
