"""The expectations file, through the command line.

Most tests hold native:cpu against a recording of itself in which they have planted faults.
"""

import concurrent.futures
import gzip
import re

import pytest
from conftest import ROOT

pytestmark = pytest.mark.usefixtures("warm_python")

SUITES = "mixed-dtype,layout,random"
FIXED = ("--suite", "mixed-dtype,layout")
HEADER = "# Reviewed in May.\nversion = 1\n"
META = "recorded:meta.txt"


def wrong_dtype(pattern):
    """A fault that predicts c128 for the cases that match."""
    return lambda case, outcome: (
        re.sub(r"^\w+\[", "c128[", outcome) if re.match(pattern, case) else outcome
    )


HALF_BY_INT = wrong_dtype(r"(add|mul)\(b?f16\[\d?\], [iu]\d+\[\d?\]\)")
F16_BY_INT = wrong_dtype(r"(add|mul)\(f16\[\d?\], [iu]\d+\[\d?\]\)")
ONE_CELL = wrong_dtype(r"mul\(u8\[\], i8\[\]\)")


def lost_strides(*spared):
    """A fault that no short condition describes: row-major for every other permuted result."""

    def fault(case, outcome):
        hit = "{" in case and sum(case.encode()) % 2 == 0 and case not in spared
        return re.sub(r"\{.*\}", "", outcome) if hit and "aliases" not in outcome else outcome

    return fault


class Project:
    """A folder with a meta side that the test controls, and known.toml."""

    recordings = {}

    def __init__(self, cli, check, folder):
        self.cli, self.run_check, self.folder = cli, check, folder
        self.known = folder / "known.toml"

    def truth(self, seed=0):
        if seed not in self.recordings:
            done = self.cli(
                "run", "native:cpu", "--op", "add,mul", "--suite", SUITES, "--seed", seed
            )
            lines = (line for line in done.stdout.splitlines() if not line.startswith("#"))
            self.recordings[seed] = dict(line.split(" -> ", 1) for line in lines)
        return self.recordings[seed]

    def plant(self, *faults, seed=0):
        """Returns the cases that it changed."""
        outcomes = dict(self.truth(seed))
        for fault in faults:
            outcomes = {case: fault(case, outcome) for case, outcome in outcomes.items()}
        (self.folder / "meta.txt").write_text("".join(f"{c} -> {o}\n" for c, o in outcomes.items()))
        return [case for case, outcome in outcomes.items() if outcome != self.truth(seed)[case]]

    def arguments(self, args):
        defaults = {"--op": "add,mul", "--suite": "mixed-dtype", "--real": "cpu"}
        missing = [word for pair in defaults.items() if pair[0] not in args for word in pair]
        return ["--meta", META, "--expect", "known.toml", *missing, *args]

    def judge(self, *args):
        """The exit code, and the cases by op, kind and status."""
        self.done = self.run_check(*self.arguments(args))
        assert self.done.report is not None, self.done.stderr
        counts = {}
        for f in self.done.report["findings"]:
            key = f"{f['op']} {f['kind']} {f['status']}"
            counts[key] = counts.get(key, 0) + f["cases"]
        return self.done.returncode, counts

    def update(self, *args, reason="known"):
        """Returns the file's text, once it has seen that the file is then green and settled."""
        done = self.cli("check", *self.arguments(args), "--update", "--reason", reason)
        assert done.returncode == 0, done.stdout + done.stderr
        self.printed = done.stdout
        before = self.known.read_bytes(), self.known.stat().st_ino
        assert self.judge(*args)[0] == 0, self.done.stdout
        assert self.cli("check", *self.arguments(args), "--update").returncode == 0
        assert (self.known.read_bytes(), self.known.stat().st_ino) == before
        return self.known.read_text()

    def write(self, *entries):
        self.known.write_text(HEADER + "".join(entries))


def entry(table="expect", **fields):
    keys = (
        {"ops": "mul", "kind": "dtype", "meta": META, "real": "native:cpu"}
        if table == "expect"
        else {}
    )
    keys = {**keys, "suites": "mixed-dtype", **fields, "reason": "by hand"}
    return f"\n[[{table}]]\n" + "".join(f"{key} = {value!r}\n" for key, value in keys.items())


HALF = {"ops": ["add", "mul"], "when": "lhs is f16 or bf16, rhs is an integer"}


@pytest.fixture
def project(cli, check, tmp_path):
    return Project(cli, check, tmp_path)


def test_update_writes_one_entry_for_one_cause(project):
    project.plant(HALF_BY_INT)
    text = project.update(reason='a "quoted" reason')
    assert text.count("[[expect]]") == 1
    assert f'when = "{HALF["when"]}"' in text
    assert "versions" not in text and "pins" not in text
    assert "added dtype of add, mul" in project.printed
    assert project.judge() == (0, {"add dtype xfail": 40, "mul dtype xfail": 40})
    assert project.done.report["findings"][0]["reason"] == 'a "quoted" reason'


def test_a_new_entry_needs_a_reason(project):
    project.plant(ONE_CELL)
    project.write()
    done = project.cli("check", *project.arguments(()), "--update")
    assert (done.returncode, project.known.read_text()) == (2, HEADER)
    assert "--reason" in done.stderr


def test_a_new_fault_in_a_known_op_is_red(project):
    project.plant(HALF_BY_INT, ONE_CELL)
    project.write(entry(**HALF))
    assert project.judge("--op", "mul") == (1, {"mul dtype xfail": 40, "mul dtype fail": 1})
    assert project.update().startswith(HEADER + entry(**HALF))


@pytest.mark.parametrize(
    "other",
    [
        {"ops": "add"},
        {"kind": "shape"},
        {"real": "native:cuda"},
        {"meta": "native:meta"},
        {"versions": "<0.0"},
    ],
    ids=str,
)
def test_an_entry_covers_nothing_else(project, other):
    project.plant(ONE_CELL)
    project.write(entry(cases="mul(u8[], i8[])"))
    assert project.judge() == (0, {"mul dtype xfail": 1})
    project.write(entry(cases="mul(u8[], i8[])", **other))
    code, counts = project.judge()
    assert (code, counts["mul dtype fail"]) == (1, 1)


def test_a_partial_fix_is_red_and_narrows_the_entry_in_place(project):
    project.plant(F16_BY_INT)
    first = entry(**HALF, link="https://example.org/1").replace("when", "# Why.\nwhen")
    project.write(first)
    code, counts = project.judge("--op", "mul")
    assert (code, counts) == (1, {"mul dtype xfail": 20, "mul dtype xpass": 20})
    narrow = first.replace(repr(HALF["when"]), '"lhs is f16, rhs is an integer"')
    assert project.update() == HEADER + narrow
    assert "narrowed dtype of add, mul" in project.printed


def test_fixed_and_stale_entries_are_red_and_are_removed(project):
    project.plant()
    project.write(entry(when=HALF["when"]), entry(ops="add", when="lhs has rank 9"))
    assert project.judge() == (1, {"mul dtype xpass": 40, "add dtype stale": 0})
    assert project.update() == HEADER
    assert project.printed.count("removed dtype of") == 2


def test_an_entry_for_an_op_that_is_gone_is_stale(project):
    project.plant()
    project.write(entry(ops="mul_old"))
    assert project.judge()[0] == 0
    assert project.judge("--op", "mul*") == (1, {"mul_old dtype stale": 0})
    assert project.update("--op", "mul*") == HEADER


def test_a_partial_run_leaves_alone_what_it_cannot_judge(project):
    project.plant()
    cuda = entry(real="native:cuda")
    layout = entry(when="lhs is gapped", suites="layout")
    project.write(entry(**HALF), cuda, layout)
    only_add = entry(**HALF).replace("['add', 'mul']", '"add"')
    assert project.update("--shard", "2/2") == HEADER + only_add + cuda + layout
    assert project.update("--op", "mul") == HEADER + only_add + cuda + layout
    assert project.update(*FIXED) == HEADER + cuda


def test_pins_make_any_change_red_but_let_random_cases_go_either_way(project):
    mul = ("--op", "mul", "--suite", "layout")
    project.plant(lost_strides())
    text = project.update(*mul)
    assert text.count("[[expect]]") == 1
    assert re.search(r'pins = \{ layout = "\d+ [0-9a-f]{8}"', text)
    cases = project.cli("run", "native:cpu", *mul).stdout
    in_layout = [case for case in project.plant(lost_strides()) if f"\n{case} ->" in cases]
    permuted = re.findall(r"^(.*) -> \w+\[3,4\]\{1,3\}$", cases, re.MULTILINE)
    spared = next(case for case in permuted if case not in in_layout)

    def one_more(case, outcome):
        return re.sub(r"\{.*\}", "", outcome) if case == spared else outcome

    one_less = lost_strides(in_layout[0])
    for faults in ([lost_strides(), one_more], [one_less], [one_less, one_more]):
        project.plant(*faults)
        assert project.judge(*mul)[0] == 1
        assert "the entry pins" in project.done.stdout
    repinned = project.update(*mul)
    assert repinned != text and repinned.split("pins")[0] == text.split("pins")[0]

    for seed in (0, 1):
        project.plant(lost_strides(), seed=seed)
        code, counts = project.judge("--op", "mul", "--suite", "random", "--seed", seed)
        assert code == 0 and counts["mul strides xfail"] > 0, project.done.stdout


def test_a_skip_keeps_its_cases_from_running_and_is_counted(project):
    project.plant(lambda case, outcome: "crashed: SIGSEGV" if "mul(bool[]," in case else outcome)
    project.write()
    assert project.judge() == (1, {"mul crash fail": 30})
    skip = entry("skip", ops="mul", when="lhs is a 0-dim bool")
    project.write(skip, entry("skip", ops="add", when="lhs has rank 9"))
    assert project.judge() == (1, {"mul crash skip": 30, "add crash stale": 0})
    assert project.update() == HEADER + skip
    assert project.judge("--junit", "junit.xml", "--markdown", "summary.md")[0] == 0
    assert project.done.report["counts"]["skipped"] == 30
    for text in (
        project.done.stdout,
        *((project.folder / n).read_text() for n in ("junit.xml", "summary.md")),
    ):
        assert re.search(r"\b30\b", text) and "skip" in text.lower()


def test_updates_at_once_lose_nothing(project):
    project.plant(HALF_BY_INT)

    def update(op):
        return project.cli("check", *project.arguments(("--op", op)), "--update", "--reason", "r")

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert [done.returncode for done in pool.map(update, ["add", "mul"] * 2)] == [0] * 4
    assert project.known.read_text().count("[[expect]]") == 1
    assert project.judge() == (0, {"add dtype xfail": 40, "mul dtype xfail": 40})


def test_a_file_from_one_release_is_red_on_another(cli, check, tmp_path):
    """PyTorch 2.14 has a dtype fault in ldexp that 2.10 lacks."""
    ldexp = ("--op", "ldexp", "--suite", "mixed-dtype")
    new = {side: cli("run", f"torch:{side}", *ldexp).stdout.encode() for side in ("meta", "cpu")}
    old = {
        side: gzip.decompress((ROOT / f"tests/data/ldexp-2.10.0.{side}.txt.gz").read_bytes())
        for side in new
    }

    def judge(release, *args):
        for side, recording in release.items():
            (tmp_path / f"{side}.txt").write_bytes(recording)
        sides = ("--meta", META, "--real", "recorded:cpu.txt", "--cases", "cpu.txt")
        done = check("torch", *sides, "--expect", "known.toml", *args)
        found = done.report["findings"]
        return done.returncode, {(f["status"], f["when"]) for f in found if f["kind"] == "dtype"}

    fault = "lhs is bool or an integer, rhs is a 0-dim f16 or bf16"
    for made_on, run_on, status in ((old, new, "fail"), (new, old, "xpass")):
        (tmp_path / "known.toml").unlink(missing_ok=True)
        assert judge(made_on, "--update", "--reason", "known")[0] == 0
        code, findings = judge(run_on)
        assert code == 1 and (status, fault) in findings, findings
