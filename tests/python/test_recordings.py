"""Recordings as sides, and dumps."""

import gzip
import os
import subprocess
import sys

import pytest
from conftest import BINARY

pytestmark = pytest.mark.usefixtures("warm_python")

# The outcomes of mul and of sub are wrong.
FAULTY = """\
add(f32[5], f16[5]) -> f32[5]
mul(f32[5], f16[5]) -> f16[5]
mul(f32[2,3], f16[3]) -> f16[2,3]
mul(f32[5], f32[5]) -> f32[5]
sub(f32[2], 1) -> f32[3]
"""
REPLAY = ("--cases", "real.txt", "--real", "recorded:real.txt")


def side(report, name):
    return next(entry for entry in report["sides"] if entry["name"] == name)


def found(done):
    assert done.report, done.stderr
    return sorted((f["op"], f["kind"], f["cases"]) for f in done.report["findings"])


def body(path):
    return [line for line in path.read_text().splitlines() if not line.startswith("#")]


def test_a_recording_stands_in_for_its_side(cli, check, tmp_path):
    selection = ("--op", "mul,div", "--suite", "layout,inplace")
    recording = cli("run", "native:cuda-emulated", *selection).stdout
    assert "# side: native:cuda-emulated\n" in recording and "# device: cuda\n" in recording
    (tmp_path / "gpu.txt.gz").write_bytes(gzip.compress(recording.encode()))
    live = check(*selection, "--real", "cuda-emulated")
    done = check(*selection, "--real", "recorded:gpu.txt.gz")
    assert (done.returncode, done.report["counts"]) == (0, live.report["counts"])
    entry = side(done.report, "recorded:gpu.txt.gz")
    assert (entry["status"], entry["origin"]) == ("recorded", "native:cuda-emulated")
    assert "recorded" in done.stdout and "native:cuda-emulated" in done.stdout


def test_a_bare_recording_is_green_until_one_line_changes(cli, check, tmp_path):
    recording = cli("run", "torch:cpu", "--op", "mul", "--suite", "mixed-dtype").stdout
    lines = [line.split(": ")[0] for line in recording.splitlines() if not line.startswith("#")]
    (tmp_path / "real.txt").write_text("\n".join(lines))
    done = check(*REPLAY)
    assert (done.returncode, done.report["counts"]["compared"]) == (0, 884)
    lines[lines.index("mul(f32[5], f16[5]) -> f32[5]")] = "mul(f32[5], f16[5]) -> f16[5]"
    (tmp_path / "real.txt").write_text("\n".join(lines))
    done = check(*REPLAY)
    assert (done.returncode, found(done)) == (1, [("mul", "dtype", 1)])


@pytest.mark.parametrize(
    ("headers", "exit_code"),
    [
        ("", 1),
        ("# side: torch:cpu", 1),
        ("# side: mylib:reference", 1),
        ("# side: torch:cuda", 0),
        ("#Side : torch:cuda:1", 0),
        ("# device: CUDA:0", 0),
        ("# side: torch:cuda\n# device: NVIDIA H100", 0),
        ("# side: torch:cuda\n# device: H100", 0),
    ],
)
def test_the_headers_tell_the_meta_side_its_device(check, tmp_path, headers, exit_code):
    line = "mul(i32[2,2]{0,0}, f32[2,2]{1,2}) -> f32[2,2]{1,2}"  # Row-major on the CPU.
    (tmp_path / "real.txt").write_text(f"{headers}\n{line}\n")
    assert check(*REPLAY).returncode == exit_code


def test_cases_that_a_recording_lacks_are_counted_and_never_pass(check, tmp_path):
    (tmp_path / "real.txt").write_text("# side: torch:cpu\n# torch: 2.10.0\n" + FAULTY)
    done = check("--op", "add", "--suite", "mixed-dtype", "--real", "recorded:real.txt")
    entry = side(done.report, "recorded:real.txt")
    assert (done.report["counts"]["compared"], entry["unrecorded"]) == (1, 883)
    assert entry["version"] == "2.10.0" and "883" in done.stdout
    assert check("--op", "div", "--real", "recorded:real.txt").returncode == 3


def test_a_recording_may_be_the_meta_side(check, tmp_path):
    (tmp_path / "meta.txt").write_text(FAULTY)
    done = check("--cases", "meta.txt", "--meta", "recorded:meta.txt", "--real", "cpu")
    assert found(done) == [("mul", "dtype", 2), ("sub", "shape", 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "mul(1, 2) -> i64[]\n\nmul( 1,2 ) -> f32[]",
            'real.txt:3: this case has the outcome "f32[]" here and "i64[]" on line 1',
        ),
        ("mul(1, 2) -> i64[]\nmul(1, 3)", "real.txt:2: the case has no outcome"),
        (
            "# side: torch:cpu\nmul(1, 2) -> i64[]\n# side: torch:cuda",
            'real.txt:3: the side is "torch:cuda" here and "torch:cpu" on line 1',
        ),
    ],
)
def test_an_ambiguous_recording_is_refused(check, tmp_path, text, message):
    (tmp_path / "real.txt").write_text(text)
    done = check(*REPLAY)
    assert done.returncode == 2 and message in done.stderr


def test_recordings_of_one_side_may_be_concatenated(check, tmp_path):
    part = "# side: torch:cpu\nsub(bool[1], bool[1]) -> rejected: {}\nsub(u8[1], 1) -> u8[1]\n"
    (tmp_path / "real.txt").write_text(part.format("no") + part.format("never"))
    done = check(*REPLAY)
    assert (done.returncode, done.report["counts"]["cases"]) == (0, 2)


@pytest.fixture
def dump(check, tmp_path):
    (tmp_path / "real.txt").write_text(FAULTY)
    assert check(*REPLAY, "--dump", "out/dump").returncode == 1
    return tmp_path / "out" / "dump"


def test_a_dump_holds_each_findings_cases_outcomes_and_rerun(dump, tmp_path):
    mul, sub = sorted(dump.iterdir())
    assert mul.name.startswith("mul.dtype.native-meta.recorded.")
    assert sorted(body(mul / "cases.txt")) == ["mul(f32[2,3], f16[3])", "mul(f32[5], f16[5])"]
    assert body(sub / "predicted.txt") == ["sub(f32[2], 1) -> f32[2]"]
    assert body(sub / "real.txt") == ["sub(f32[2], 1) -> f32[3]"]
    path = f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"
    rerun = subprocess.run(["sh", sub / "rerun.sh"], cwd=tmp_path, env={"PATH": path})
    assert rerun.returncode == 1


def test_a_dump_replays_whole_or_in_part_on_any_side(check, dump):
    mul, _ = sorted(dump.iterdir())
    for path, cases in [(dump.parent, 3), (dump, 3), (mul, 2), (mul / "real.txt", 2)]:
        done = check("--cases", path, "--real", "cpu")
        assert (done.returncode, done.report["counts"]["compared"]) == (0, cases)
    sides = ("--meta", f"recorded:{mul}/predicted.txt", "--real", f"recorded:{mul}/real.txt")
    assert found(check("--cases", mul, *sides)) == [("mul", "dtype", 2)]


def test_a_second_dump_replaces_only_its_own_ops_findings(check, dump):
    mul, sub = sorted(dump.iterdir())
    check(*REPLAY, "--dump", dump)
    assert sorted(dump.iterdir()) == [mul, sub]

    (dump / "mine").mkdir()
    (dump / "mine" / "finding.txt").write_text("# op: mul\n")
    (mul / "notes.txt").write_text("mine")
    assert check("--op", "mul", "--suite", "inplace", "--dump", dump).returncode == 0
    assert [path.name for path in mul.iterdir()] == ["notes.txt"]
    assert (dump / "mine" / "finding.txt").exists()
    assert check("--cases", dump).report["selection"]["ops"] == ["sub"]


def test_shards_share_a_dump(check, dump, tmp_path):
    for shard in ("1/3", "2/3", "3/3"):
        check(*REPLAY, "--shard", shard, "--dump", "shared")
    assert sorted(os.listdir(tmp_path / "shared")) == sorted(os.listdir(dump))


def test_the_dump_of_a_green_run_cannot_be_checked(check):
    assert check("--op", "mul", "--suite", "inplace", "--dump", "dump").returncode == 0
    assert check("--cases", "dump").returncode == 3


def test_a_dumped_reproducer_shows_its_fault_without_metagate(check, tmp_path):
    args = ("torch", "--meta", "meta", "--real", "cpu", "--cases", "-", "--dump", "dump")
    done = check(*args, input="ldexp(u8[], f16[])")
    assert found(done) == [("ldexp", "dtype", 1)]
    (script,) = tmp_path.glob("dump/*/*.py")
    assert "import metagate" not in script.read_text()
    shown = subprocess.run([sys.executable, "-I", script], capture_output=True, text=True)
    assert (shown.returncode, shown.stderr) == (1, "")
    assert "torch.float16" in shown.stdout and "torch.float32" in shown.stdout
