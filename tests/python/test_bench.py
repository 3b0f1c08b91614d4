"""The benchmark runs, and times like against like. Its figures are not judged here."""

import json
import subprocess
import sys

from conftest import BINARY, ROOT


def test_quick_benchmark(tmp_path):
    options = ["--quick", "--metagate", BINARY, "--python", sys.executable, "--json", "out.json"]
    subprocess.run([sys.executable, ROOT / "bench" / "run.py", *options], cwd=tmp_path, check=True)
    figures = json.loads((tmp_path / "out.json").read_text())
    counts = [measure["cases"] for measure in figures["measures"].values()]
    assert counts[:7] == [884, 884, 884, 884, 1, 884, 884]
    assert 9 * counts[-2] < counts[-1] <= 10 * counts[-2]
    assert len(figures["ratios"]) == 12 and all(r["wall"] > 0 for r in figures["ratios"].values())
