"""The checks of an op's whole contract: what each finds, and what it leaves alone."""

import json
import re
import shlex
import subprocess
import sys

import pytest
from conftest import BINARY, ROOT, run_script

pytestmark = pytest.mark.usefixtures("warm_python")

OPS_FILE = ROOT / "tests" / "data" / "contract" / "ops.py"
LIST = f"import json, runpy; print(json.dumps(runpy.run_path({str(OPS_FILE)!r})['OPS']))"
OPS = json.loads(subprocess.check_output([sys.executable, "-c", LIST]))
COMMON = ("torch", "--import", OPS_FILE, "--examples", "ex.txt")


def write_examples(folder, *names):
    (folder / "ex.txt").write_text("".join(f"{OPS[name][0]}\n" for name in names))


def kinds(report, name):
    found = {f"{f['kind']} {f['status']}" for f in report["findings"] if f["op"][10:] == name}
    return found - {"no-backward warn", "accepts warn", "unguarded warn"}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The folder and the report of one run. `helper` is reached only through a backward."""
    folder = tmp_path_factory.mktemp("whole")
    write_examples(folder, *(name for name in OPS if name != "helper"))
    options = ["--meta", "fake", "--budget", "60", "--json", "r.json", "--dump", "dump"]
    subprocess.run([BINARY, "check", *COMMON, *options], cwd=folder, stdout=subprocess.DEVNULL)
    return folder, json.loads((folder / "r.json").read_text())


def test_each_op_gets_its_finding_and_no_other(whole):
    expected = {name: {finding} - {None} for name, (_, finding) in OPS.items()}
    assert {name: kinds(whole[1], name) for name in OPS} == expected


def test_the_report_says_what_was_not_judged_and_how_much_was(whole):
    ops = {op["op"][10:]: op for op in whole[1]["ops"]}
    checks = {name: {c["check"]: c for c in op["checks"]} for name, op in ops.items()}
    for name in ("draws", "draws_elsewhere"):
        assert checks[name]["values"]["note"] == "", "a seed repeats it"
    assert checks["derivable"]["devices"]["cases"] == 0 < checks["follows_x"]["devices"]["cases"]
    assert all(c["cases"] > 0 for name, c in checks["derivable"].items() if name != "devices")
    assert ops["helper"]["called_by"] == "contract::calls_helper"
    assert ops["derivable"]["counts"]["cases"] <= 61


def test_each_reproducer_shows_its_fault(whole):
    scripts = {
        path.parent.name.split(".")[1:2][0] + path.parent.name.split(".")[0]: path
        for path in sorted(whole[0].glob("dump/*/reproduce.py"))
    }
    wanted = [
        f"{finding.split()[0]}contract-{name}" for name, (_, finding) in OPS.items() if finding
    ]
    assert [name for name in wanted if run_script(scripts[name]) != 1] == []


def test_a_reproducer_passes_for_a_correct_op(whole, tmp_path):
    twins = {
        "pokes.mutation": "derivable",
        "returns_input.schema": "derivable",
        "hashes_size.rejects": "derivable",
        "counts_versions.rejects": "derivable",
        "bakes_hint.shape": "derivable",
        "counts_rows.specializes": "derivable",
        "one_size.shape": "two_sizes",
        "needless.imprecise": "derivable",
        "branches.backward": "derivable",
        "trained.no-backward": "derivable",
        "autocasts.dtype": "derivable",
        "follows_scale.device": "follows_x",
        "ignores_offset.values": "derivable",
    }
    codes = {}
    for name, twin in twins.items():
        script = next(whole[0].glob(f"dump/contract-{name}.*/reproduce.py")).read_text()
        (tmp_path / "twin.py").write_text(
            re.sub(r"OP = .*", f"OP = 'contract::{twin}'", script, count=1)
        )
        codes[name] = run_script(tmp_path / "twin.py")
    assert codes == dict.fromkeys(twins, 0)


def test_each_example_shows_its_finding_alone(whole, check, cli, tmp_path):
    findings = [
        f
        for f in whole[1]["findings"]
        if f["kind"] not in ("accepts", "unguarded") and kinds(whole[1], f["op"][10:])
    ]
    (tmp_path / "cases.txt").write_text("".join(f"{f['example']}\n" for f in findings))
    again = check(*COMMON[:-2], "--meta", "fake", "--cases", "cases.txt", "--checks", "schema,data")
    shown = {(f["op"], f["kind"]) for f in again.report["findings"]}
    assert {(f["op"], f["kind"]) for f in findings} - shown == set()
    rerun = next(
        f["rerun"] for f in findings if f["op"] == "contract::autocasts" and f["kind"] == "dtype"
    )
    done = cli(*shlex.split(rerun)[1:])
    assert done.returncode == 1 and "unchecked" not in done.stdout


def test_new_findings_can_be_expected(check, tmp_path):
    write_examples(
        tmp_path,
        "pokes",
        "autocasts",
        "low_max",
        "views_grad",
        "ignores_offset",
        "trained",
        "calls_helper",
    )
    known = (*COMMON, "--expect", "known.toml")
    assert check(*known, "--budget", 40, "--update", "--reason", "R").returncode == 0
    text = (tmp_path / "known.toml").read_text()
    assert text.count("[[expect]]") == 7, text
    for options in (["--budget", 0], ["--budget", 200], ["--budget", 20, "--checks", "none"]):
        done = check(*known, *options)
        assert done.returncode == 0, done.stdout + text

    (tmp_path / "known.toml").write_text(text.replace("contract::pokes", "contract::derivable"))
    write_examples(tmp_path, "derivable")
    done = check(*known, "--budget", 0)
    assert "mutation xpass" in kinds(done.report, "derivable")


def test_one_option_chooses_the_checks(check, tmp_path):
    def ran(*options):
        done = check(*COMMON, "--budget", 10, *options)
        checks = {op["op"]: {c["check"]: c for c in op["checks"]} for op in done.report["ops"]}
        return done, checks

    (tmp_path / "ex.txt").write_text(
        f"{OPS['pokes'][0]}\naten::native_dropout(f32[4,6], 0.5, True)"
    )
    done, checks = ran("--checks", "no-schema,no-compile", "--meta", "meta")
    assert kinds(done.report, "pokes") == set() and list(checks["aten::native_dropout"]) == [
        "edges"
    ]
    assert checks["contract::pokes"]["symbolic"]["note"] == "not run: torch:meta 2.14.1 cannot"
    done, checks = ran("--checks", "Schema,values")
    assert kinds(done.report, "pokes") == {"mutation fail"}
    assert list(checks["aten::native_dropout"]) == ["schema", "values"]
    assert 'did you mean "values"' in check(*COMMON, "--checks", "value").stderr


def test_a_ufunc_is_checked_on_request(check):
    options = ("torch", "--op", "atan2", "--suite", "inplace", "--meta", "fake", "--real", "cpu")
    (op,) = check(*options, "--checks", "all").report["ops"]
    cases = {c["check"]: c["cases"] for c in op["checks"]}
    assert min(cases["schema"], cases["symbolic"], cases["values"], cases["autocast"]) > 0


def test_three_changes_at_once(check, tmp_path):
    (tmp_path / "ex.txt").write_text("aten::linalg_vector_norm(f32[4,6])")
    done = check("torch", "--examples", "ex.txt", "--meta", "fake")
    assert any(f["kind"] == "rejects" and "inf" in f["example"] for f in done.report["findings"])


def test_fake_is_set_up_as_dynamo_has_it(check, tmp_path):
    cases = ["aten::geqrf(f32[3,3])", "aten::upsample_nearest2d(c64[1,1,2,2], [4, 4])"]
    cases += [
        "aten::upsample_nearest1d(f32[1,2,3], [6])",
        "aten::upsample_nearest2d(u8[1,1,2,2], [4, 4])",
    ]
    (tmp_path / "cases.txt").write_text("\n".join(cases))
    done = check("torch", "--cases", "cases.txt", "--meta", "fake")
    assert done.returncode == 0, done.stdout
