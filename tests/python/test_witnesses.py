"""Expectations of ops that are checked from examples follow the code, and not the run."""

import hashlib
import json
import re
import shutil

import pytest
from conftest import ROOT

pytestmark = pytest.mark.usefixtures("warm_python")

DATA = ROOT / "tests" / "data"
EXAMPLES = "gate::halve(f32[4,6])\ngate::pool(f32[4,6], 2)\ngate::plus(f32[4,6], f32[4,6])\n"
OTHERS = (
    "gate::halve(i16[3,1,5])\ngate::pool(f16[2,3,11], 4)\ngate::plus(i8[5,1,3], f64[2,3]{1,2})\n"
)
UPDATE = ("--update", "--reason", "R")


class Gate:
    def __init__(self, check, folder):
        self.check, self.folder, self.known = check, folder, folder / "k.toml"

    def run(self, budget, *options, examples=EXAMPLES, mode=""):
        """The exit code, and the ops and statuses of what is red."""
        (self.folder / "ex.txt").write_text(examples)
        options += () if "--meta" in options else ("--meta", "fake")
        options += () if budget in (150, 160) else ("--checks", "none")  # They take most time.
        self.done = self.check(
            *("torch", "--import", DATA / "gate-faults" / "ops.py", "--expect", "k.toml"),
            *("--examples", "ex.txt", "--budget", budget, *options),
            env={"MODE": mode},
        )
        assert self.done.report, self.done.stderr
        red = ("fail", "xpass", "stale")
        return self.done.returncode, {
            f"{f['op'][6:]} {f['status']}"
            for f in self.done.report["findings"]
            if f["status"] in red
        }

    def entries(self):
        return re.findall(r'ops = "gate::(\w+)"', self.known.read_text())


GREEN = (0, set())


@pytest.fixture
def gate(check, tmp_path):
    """With a file that was written at budget 150."""
    shutil.copy(DATA / "formats" / "v2" / "expectations.toml", tmp_path / "k.toml")
    return Gate(check, tmp_path)


def test_a_file_has_an_entry_a_fault_and_is_green_whatever_runs(gate):
    gate.known.unlink()
    assert gate.run(150, *UPDATE, "--meta", "meta,fake") == GREEN
    assert gate.entries() == ["halve", "pool", "plus"]
    assert 'when = "x.shape[-1] is not a multiple of k"' in gate.known.read_text()
    for budget in (0, 20, 160, 1500):
        assert gate.run(budget) == GREEN, gate.done.stdout
        assert sum(f["status"] == "xfail" for f in gate.done.report["findings"]) == 3
    assert gate.run(160, examples=EXAMPLES + OTHERS) == GREEN, gate.done.stdout
    assert gate.run(600, examples=OTHERS) == GREEN, gate.done.stdout


def test_a_second_fault_of_the_kind_is_red_and_gets_its_own_entry(gate):
    assert gate.run(150, mode="inside") == (1, {"halve fail"})
    assert gate.run(150, mode="worse") == (1, {"halve fail", "pool fail"})
    before = gate.known.read_text()
    assert gate.run(150, *UPDATE, mode="worse") == GREEN
    assert gate.known.read_text().startswith(before)
    assert gate.entries()[3:] == ["halve", "pool"]
    assert gate.run(0) == (1, {"halve xpass", "pool xpass"})


def test_a_fixed_fault_is_red_at_any_budget(gate):
    assert gate.run(150, mode="fixed") == gate.run(0, mode="fixed") == (1, {"halve xpass"})
    assert gate.run(0, *UPDATE, mode="fixed") == GREEN
    assert gate.entries() == ["pool", "plus"]


@pytest.mark.long
def test_update_leaves_what_it_cannot_judge(gate):
    skip = '\n[[skip]]\nops = "gate::pool"\nwhen = "k is 977"\nreason = "It hangs."\n'
    for name in ("v2/expectations.toml", "v1/varied.toml"):
        before = (DATA / "formats" / name).read_text() + skip
        gate.known.write_text(before)
        assert gate.run(0, *UPDATE) == GREEN
        assert gate.run(150, *UPDATE, "--op", "gate::halve", mode="broken")[0] == 1
        assert gate.known.read_text() == before
    assert gate.run(150, *UPDATE, mode="broken") == (1, {"halve fail"})
    assert "left as it was: gate::halve, since its kernel accepted no call" in gate.done.stdout
    assert gate.entries() == ["halve", "pool", "plus", "pool"]
    assert "missing" not in gate.known.read_text()


def test_a_released_file_keeps_its_meaning_until_update_moves_it(gate):
    text = (DATA / "formats" / "v1" / "varied.toml").read_text()
    text = text.replace('kind = "shape"', 'kind = "shape"  # It rounds down.', 1)
    head, _, tail = text.rpartition('kind = "shape"')
    gate.known.write_text(head + 'kind = "shape"' + tail.replace('"R"', '"Rounding"', 1))
    # Its conditions for `pool` were fitted to other variations, and lack one of today's.
    assert gate.run(150)[1] == {"pool fail"}
    found = gate.done.report["findings"]
    assert [f["cases"] for f in found if f["status"] == "fail"] == [1]
    assert {f["op"][6:] for f in found if f["status"] == "xfail"} == {"halve", "pool", "plus"}
    assert gate.run(150, mode="fixed") == (1, {"halve xpass", "pool fail"})
    assert gate.run(20, "--update") == GREEN
    text = gate.known.read_text()
    assert gate.entries() == ["halve", "pool", "plus"] and "pins" not in text
    assert text.startswith("version = 2\n") and "# It rounds down." in text
    assert re.findall('reason = "(.*)"', text) == ["R", "R; Rounding", "R"]
    assert gate.run(400) == GREEN


@pytest.mark.long
def test_a_fault_that_only_probing_reaches_is_named_and_not_expected(gate):
    gate.known.unlink()
    assert gate.run(0, *UPDATE, examples="gate::halve(i32[4])", mode="worse") == GREEN
    assert "probing met another dtype fault" in gate.done.stdout
    assert gate.run(150, examples="gate::halve(i32[4])", mode="worse") == (1, {"halve fail"})


def test_faults_that_depend_on_the_worker_can_be_expected(gate):
    gate.known.unlink()
    examples = "gate::tuned(f32[4,6])\ngate::fragile(f32[4,6])"
    assert gate.run(40, *UPDATE, examples=examples) == GREEN
    assert gate.entries() == ["tuned", "fragile"]
    assert gate.run(0, examples=examples) == gate.run(100, examples=examples) == GREEN


def test_the_values_of_witnesses_are_kept_beside_the_file(gate):
    stored = {"version": 1, "dtype": "i64", "sizes": [3], "values": [5, 3, 2]}
    content = json.dumps(stored, separators=(",", ":")) + "\n"
    name = hashlib.sha256(content.encode()).hexdigest()[:16]
    (gate.folder / "ex.txt.values").mkdir()
    (gate.folder / "ex.txt.values" / f"{name}.json").write_text(content)
    example = f"gate::take(f32[4], i64[3]~{name})"
    assert gate.run(60, *UPDATE, examples=example) == GREEN
    shutil.rmtree(gate.folder / "ex.txt.values")
    assert gate.run(0, examples=example) == GREEN


def test_another_file_of_cases_judges_nothing(cli, tmp_path):
    def update(cases, **options):
        (tmp_path / "cases.txt").write_text("\n".join(cases))
        ops = ("--import", DATA / "gate-faults" / "ops.py", "--meta", "fake")
        done = cli("check", *ops, "--cases", "cases.txt", "--expect", "k.toml", *UPDATE, **options)
        assert done.returncode == 0, done.stdout
        return (tmp_path / "k.toml").read_text()

    many = [f"gate::pool(f32[{size}], 2)" for size in range(1, 30)]
    first = update(["gate::halve(i32[4])", *many])
    assert first.count("[[expect]]") == 2
    assert update(["gate::halve(f32[4])", "gate::pool(f32[2,8], 4)"]) == first
    assert update(["gate::halve(i8[4])", "gate::pool(f32[99], 2)"]).startswith(first)
    fixed = update(["gate::halve(i32[4])"], env={"MODE": "fixed"})
    assert "halve(i32[4])" not in fixed and "halve(i8[4])" in fixed
