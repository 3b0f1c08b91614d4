"""However a file was saved or typed, it gives the clean result, or an error that says where."""

import gzip
import json

import pytest

CASES = """\
add(f32[5], f16[5])
div(i32[2,3]{1,2}, 2, rounding_mode="floor")
mul_(i32[5], 2.5)
mul(f16[5], f64[])
"""
# The last outcome is wrong: it should be f16[5].
RECORDING = """\
# side: native:cpu
add(f32[5], f16[5]) -> f32[5]
div(i32[2,3]{1,2}, 2, rounding_mode="floor") -> i32[2,3]{1,2}
mul_(i32[5], 2.5) -> rejected: déjà vu
mul(f16[5], f64[]) -> f64[5]
"""
EXPECTATIONS = """\
version = 1
[[expect]]
ops = "mul"
kind = "dtype"
meta = "native:meta"
real = "*"
when = "rhs is a 0-dim f64"
reason = "Naïve promotion."
"""
REPLAY = ("--cases", "cases.txt", "--real", "recorded:real.txt")

FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "no-final-newline": lambda text: text.rstrip().encode(),
    "blank-lines": lambda text: ("\n" + text.replace("\n", "\n \t\n\n")).encode(),
    "indented": lambda text: "".join(f"\t {line} \t\n" for line in text.splitlines()).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.fixture(autouse=True)
def clean_files(tmp_path):
    for name, text in [("cases.txt", CASES), ("real.txt", RECORDING), ("known.toml", EXPECTATIONS)]:
        (tmp_path / name).write_text(text, "utf-8")


def gist(done):
    assert done.report, done.stderr
    fields = ("op", "kind", "status", "cases", "example", "real_outcome", "reason")
    findings = [{key: f.get(key) for key in fields} for f in done.report["findings"]]
    return done.returncode, done.report["counts"], findings


@pytest.mark.parametrize("name", ["cases.txt", "real.txt", "known.toml"])
def test_every_form_gives_the_clean_result(check, tmp_path, name):
    clean = code, counts, findings = gist(check(*REPLAY, "--expect", "known.toml"))
    assert (code, counts["compared"], [f["status"] for f in findings]) == (0, 4, ["xfail"])
    text = (tmp_path / name).read_text("utf-8")
    for form, save in FORMS.items():
        (tmp_path / name).write_bytes(save(text))
        assert gist(check(*REPLAY, "--expect", "known.toml")) == clean, form


def test_every_form_of_examples_gives_the_clean_result(check, tmp_path):
    text = "mul(f32[2,3], f32[2,3])\n"
    (tmp_path / "examples.txt").write_text(text)
    clean = gist(check("--examples", "examples.txt", "--budget", 50))
    assert clean[0] == 0 and clean[1]["compared"] > 1
    for form, save in FORMS.items():
        (tmp_path / "examples.txt").write_bytes(save(text))
        assert gist(check("--examples", "examples.txt", "--budget", 50)) == clean, form


def test_every_form_of_a_report_merges_to_the_clean_result(check, cli, tmp_path):
    report = check(*REPLAY).report
    for form, save in FORMS.items():
        (tmp_path / "shard.json").write_bytes(save(json.dumps(report, indent=1)))
        done = cli("merge", "shard.json", "--json", "-")
        assert (done.returncode, json.loads(done.stdout)) == (1, report), form


def test_a_case_may_be_typed_loosely(cli, tmp_path):
    clean = cli("run", "native:cpu", "--cases", "cases.txt")
    assert "add(f32[5], f16[5]) -> f32[5]\n" in clean.stdout
    loose = """\
# caf\xe9: a comment
torch.add ( torch.float32 [ 5 ] ,\tF16[5] )   # why
DIV(int32[2, 3] {1, 2} + 0, 2, rounding_mode = 'floor',)
  # format: CASE -> OUTCOME
mul_(torch.int[5],2.50) -> rejected: an outcome is ignored
mul(Half[5]{1}, DOUBLE[])"""
    (tmp_path / "loose.txt").write_bytes(loose.encode())
    assert cli("run", "native:cpu", "--cases", "loose.txt").stdout == clean.stdout


def test_a_default_overload_may_be_named_and_marks_come_in_any_order(cli, tmp_path):
    (tmp_path / "real.txt").write_text("m::f(f32[2]@cpu&1) -> f32[2]\n")
    line = "torch.ops.m.f.default(f32[2]&1@cpu)"
    done = cli("run", "recorded:real.txt", "--cases", "-", input=line)
    assert done.stdout.endswith("m::f(f32[2]@cpu&1) -> f32[2]\n"), done.stderr


def test_paths_may_hold_spaces_and_accents(cli, tmp_path):
    folder = tmp_path / "mes données, 1@2"
    folder.mkdir()
    cases, real, known = (
        (tmp_path / name).rename(folder / f"l'été {name}")
        for name in ("cases.txt", "real.txt", "known.toml")
    )
    report = folder / "résultat final.json"
    args = ("--cases", cases, "--real", f"recorded:{real}", "--expect", known, "--json", report)
    done = cli("check", *args, "--dump", folder / "à voir")
    assert done.returncode == 0, done.stderr
    assert json.loads(report.read_text("utf-8"))["findings"][0]["real"] == f"recorded:{real}"
    assert cli("check", "--cases", folder / "à voir").returncode == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("add(f32[5] f32[5])", 'cases.txt:3:12: expected "," or ")"'),
        ("add(f32[5], f32[5]", "cases.txt:3:19: expected"),
        ("add(f32[5], 1,5) junk", "cases.txt:3:18: expected the end of the line"),
        ("add(f32[5], 1) -> f32[5", "cases.txt:3:24: expected"),
        ("add(f32[5], “x”)", "cases.txt:3:13: expected a value"),
        ("ad(f32[5], 1)", 'cases.txt:3: unknown op "ad"; did you mean "add"?'),
        ("add(f33[5], 1)", 'cases.txt:3: unknown dtype "f33"'),
        ("add(f32[5], 1)\0", "cases.txt:3:15: a NUL byte"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(check, tmp_path, line, message):
    (tmp_path / "cases.txt").write_bytes(f"# one\r\n\r\n{line}\r\n".encode())
    for flag in ("--cases", "--examples"):
        done = check(flag, "cases.txt")
        assert (done.returncode, done.report) == (2, None)
        assert message in done.stderr and done.stderr.count("\n") == 1


def test_an_error_in_a_pipe_or_a_later_file_names_its_line(cli):
    done = cli("check", "--cases", "cases.txt", "--cases", "-", input="# one\nadd(1, 2)\nad(1, 2)")
    assert done.returncode == 2 and '<stdin>:3: unknown op "ad"' in done.stderr


@pytest.mark.parametrize(
    "flag", ["--cases={}", "--examples={}", "--real=recorded:{}", "--expect={}"]
)
def test_an_absent_file_or_a_folder_is_bad_usage(cli, flag):
    for path in ("absent", "."):
        done = cli("check", "--op", "mul", flag.format(path))
        assert done.returncode == 2 and f"{path}: " in done.stderr


def test_reading_a_file_runs_no_code_from_it(cli, tmp_path):
    payload = "__import__('pathlib').Path('ran').touch()"
    for line in (payload, f"add({payload})", "os.system('touch ran')"):
        assert cli("check", "--cases", "-", input=line).returncode == 2
    done = cli("run", "torch:cpu", "--cases", "-", input="save(1, 'ran')")
    assert done.returncode == 2 and "unknown op" in done.stderr
    text = f'div(i32[1], 1, rounding_mode="\'); {payload} #")'
    done = cli("run", "torch:cpu", "--cases", "-", input=f"{text}\naten::from_file('ran', True, 1)")
    assert "-> rejected" in done.stdout and "-> not-applicable" in done.stdout
    assert not (tmp_path / "ran").exists()
