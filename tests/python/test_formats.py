"""data/formats/vN holds each stored format as version N wrote it: never regenerate those files."""

import json
import pathlib
import re
import shutil

import pytest

SAMPLES = pathlib.Path(__file__).parents[1] / "data" / "formats" / "v1"
RECORDED = "--cases recording.txt --meta recorded:predicted.txt --real recorded:recording.txt"
FINDING = "dump/ldexp.dtype.recorded.recorded.b9300d"
VALUES = "examples.txt.values/a2fda54931050bbb.json"
EXAMPLE = "aten::repeat_interleave.Tensor(i64[3]~a2fda54931050bbb)"


@pytest.fixture(autouse=True)
def samples(tmp_path):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)


def statuses(done):
    assert done.report, done.stderr
    return sorted((f["op"], f["status"], f["cases"]) for f in done.report["findings"])


def test_a_recording(cli):
    def without_release(text):
        return re.sub("# metagate: .*\n", "", text)

    for name in ("recording.txt", "predicted.txt"):
        done = cli("run", f"recorded:{name}", "--cases", name)
        assert without_release(done.stdout) == without_release((SAMPLES / name).read_text())


def test_examples_with_values_and_their_dump(cli, check, tmp_path):
    (tmp_path / "meta.txt").write_text(f"{EXAMPLE} -> i64[3]")
    (tmp_path / "real.txt").write_text(f"{EXAMPLE} -> i64[7]")
    sides = ("--meta", "recorded:meta.txt", "--real", "recorded:real.txt")
    assert check("--cases", "examples.txt", *sides, "--dump", "new").returncode == 1
    shutil.rmtree(tmp_path / "examples.txt.values")
    (copy,) = tmp_path.glob("new/*/cases.txt.values/*")
    assert copy.read_bytes() == (SAMPLES / VALUES).read_bytes()
    copy.write_text(json.dumps(json.loads(copy.read_text()), indent=2), "utf-16")  # As tools may.
    done = cli("run", "torch:cpu", "--cases", copy.parents[1] / "real.txt")
    assert done.stdout.endswith(f"{EXAMPLE} -> i64[7]\n"), done.stderr  # The values sum to 7.


def test_expectations(check):
    done = check(*RECORDED.split(), "--expect", "expectations.toml")
    assert statuses(done) == [("div", "skip", 1), ("gcd", "warn", 1), ("ldexp", "xfail", 2)]
    pinned = "--cases pinned.txt --real recorded:pinned.txt --expect expectations.toml"
    assert statuses(check(*pinned.split())) == [("mul", "xfail", 26)]


def test_a_dump(check, tmp_path):
    sides = f"--meta recorded:{FINDING}/predicted.txt --real recorded:{FINDING}/real.txt"
    assert statuses(check("--cases", "dump", *sides.split())) == [("ldexp", "fail", 2)]
    assert check("--op", "ldexp", "--suite", "inplace", "--dump", "dump").returncode == 0
    assert not (tmp_path / FINDING).exists()


def test_a_report(cli):
    def holds(new, old):
        """Fields may have been added."""
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        if isinstance(old, list):
            return len(new) == len(old) and all(map(holds, new, old))
        return new == old

    done = cli("merge", "report.json", "--json", "-")
    assert done.returncode == 1
    assert holds(json.loads(done.stdout), json.loads((SAMPLES / "report.json").read_text("utf-8")))


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("recording.txt", "check --real recorded:recording.txt"),
        ("examples.txt", "check --examples examples.txt"),
        (VALUES, "run torch:cpu --cases examples.txt"),
        ("expectations.toml", "check --expect expectations.toml --update --reason r"),
        (f"{FINDING}/cases.txt", "check --cases dump"),
        (f"{FINDING}/finding.txt", "check --op ldexp --dump dump"),
        ("report.json", "merge report.json"),
    ],
)
def test_a_newer_version_is_refused_by_name(cli, tmp_path, name, command):
    path = tmp_path / name
    newer = re.sub(r"(format|version)(\W+)1", r"\g<1>\g<2>99", path.read_text("utf-8"), count=1)
    path.write_text(newer, "utf-8")
    done = cli(*command.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert name in done.stderr and "version 99" in done.stderr
    assert path.read_text("utf-8") == newer
