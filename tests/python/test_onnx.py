"""The ONNX subject, against real ONNX and ONNX Runtime."""

import csv
import json
import subprocess
import sys

import pytest
from conftest import ROOT, require_onnx

EXPECTATIONS = ROOT / "expectations" / "onnx-1.24.0.toml"
with open(ROOT / "tests" / "data" / "onnx-disagreements.tsv", encoding="utf-8") as file:
    # Each side's answer is measured; the notes are model-labelled.
    ROWS = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def rows_of_the_manual():
    for line in (ROOT / "docs" / "onnx-findings.md").read_text("utf-8").splitlines():
        cells = [cell.strip(" `") for cell in line.split("|")[2:-1]]
        if line.startswith("| cause"):
            meta = cells[2]
        elif cells and cells[0].startswith("onnx::"):
            yield dict(zip(["call", "ort", "inferred", "reference"], cells), meta=meta)


@pytest.fixture(autouse=True)
def _onnx():
    require_onnx()


def found(report, *statuses):
    return {
        (finding["op"].split("::")[1], finding["kind"])
        for finding in report["findings"]
        if not statuses or finding["status"] in statuses
    }


def cases_file(tmp_path, calls):
    path = tmp_path / "cases.txt"
    path.write_text("\n".join(calls), "utf-8")
    return path


@pytest.mark.parametrize(
    ("side", "column"),
    [
        ("infer", "inferred"),
        ("ort-symbolic", "inferred"),
        ("ort", "ort"),
        ("reference", "reference"),
    ],
)
def test_each_side_gives_the_measured_answers(cli, tmp_path, side, column):
    rows = [*ROWS, *rows_of_the_manual()]
    assert len(rows) > len(ROWS)
    rows = [row for row in rows if column != "inferred" or row["meta"] == side]
    done = cli("run", f"onnx:{side}", "--cases", cases_file(tmp_path, [r["call"] for r in rows]))
    lines = [line.split(") -> ", 1) for line in done.stdout.splitlines() if line[0] != "#"]
    answers = {call.replace(" ", "") + ")": outcome for call, outcome in lines}
    for row in rows:
        answer = answers[row["call"].replace(" ", "")]
        assert answer.split(":")[0] == row[column].split(":")[0], row["call"]


def test_a_slice_of_the_sweep_finds_the_known_faults_and_no_others(check):
    ops = ["DFT", "HannWindow", "MaxUnpool", "Range", "Resize", "Split", "Transpose"]
    done = check("onnx", "--op", ",".join(f"onnx::{op}" for op in ops), "--expect", EXPECTATIONS)
    assert done.returncode == 0, done.stdout
    known = {
        (row["op"], row["kind"]) for row in ROWS if row["op"] in ops and row["meta"] == "infer"
    }
    assert known <= found(done.report, "xfail", "warn")
    assert done.report["counts"]["unknown"] > 0


def test_findings_show_the_reference_and_reproduce_alone(check, tmp_path):
    calls = [
        "onnx::Resize.19(f32[10], None, f32[1]=[0.7])",
        "onnx::Resize.19(f32[2], None, None, i64[d0:1]~[4])",
        "onnx::Split.18(f32[1], num_outputs=3)",
        "onnx::DFT.20(f32[1,4,1], None, None)",
        "onnx::Range.11(i16[]=[0], i16[]=[5], i16[]=[2])",
    ]
    done = check("onnx", "--cases", cases_file(tmp_path, calls), "--dump", "dump")
    assert found(done.report, "warn") == {("Range", "imprecise")}
    (shape,) = [f for f in done.report["findings"] if f["kind"] == "shape"]
    assert (shape["predicted"], shape["real_outcome"]) == ("f32[6]", "f32[7]")
    assert (shape["third"], shape["third_outcome"]) == ("onnx:reference", "f32[6]")

    def run(script):
        return subprocess.run([sys.executable, "-I", script], capture_output=True, text=True)

    scripts = {
        path.parent.name.split(".")[1]: path for path in tmp_path.glob("dump/*/reproduce.py")
    }
    assert set(scripts) == {"shape", "rejects", "accepts", "crash", "imprecise"}
    for kind, script in scripts.items():
        shown = run(script)
        assert (shown.returncode, shown.stdout.splitlines()[-1]) == (1, f"infer and ort: {kind}")
    scripts["shape"].write_text(
        scripts["shape"].read_text().replace("values=[0.7]", "values=[0.5]")
    )
    assert run(scripts["shape"]).returncode == 0


def test_sizes_that_data_decides_are_counted_and_not_imprecise(check, tmp_path):
    calls = ["onnx::NonZero.13(f32[2,3])", "onnx::Reshape.21(f32[2,3], i64[2]~[3,2])"]
    done = check("onnx", "--cases", cases_file(tmp_path, calls), "--fail-on", "all")
    assert ("NonZero", "imprecise") not in found(done.report)
    assert done.report["counts"]["unknown"] == 2


def test_binary_ops_run_the_mixed_dtype_suite_in_shards(cli, tmp_path):
    selection = ["onnx", "--op", "onnx::Add,onnx::Pow", "--suite", "mixed-dtype"]
    for shard in (1, 2):
        cli("check", *selection, "--shard", f"{shard}/2", "--json", f"{shard}.json")
    assert cli("merge", "1.json", "2.json", "--json", "all.json").returncode == 0
    report = json.loads((tmp_path / "all.json").read_text())
    assert report["counts"]["cases"] == 2 * 26 * 26
    taken = {
        op["op"]: {(c["lhs"], c["rhs"]) for c in op["grid"] if c["compared"] > c["both_refused"]}
        for op in report["ops"]
    }
    assert ("f32", "i64") in taken["onnx::Pow"] - taken["onnx::Add"]
    assert all(lhs == rhs for lhs, rhs in taken["onnx::Add"])


OWN_DOMAIN = """
import onnx
from onnx.defs import OpSchema
from onnx.reference.op_run import OpRun


def infer(context):
    given = context.get_input_type(0)
    dims = given.tensor_type.shape.dim
    # A planted, model-labelled fault: numbers are transposed, but a symbol stays in its place.
    if dims and all(dim.HasField("dim_value") for dim in dims):
        dims.reverse()
    context.set_output_type(0, given)


for name in ("Flip", "Silent"):
    x, y = (OpSchema.FormalParameter(each, "tensor(float)") for each in "xy")
    schema = OpSchema(name, "my.ops", 1, inputs=[x], outputs=[y])
    if name == "Flip":
        schema.set_type_and_shape_inference_function(infer)
    onnx.defs.register_schema(schema)


class Flip(OpRun):
    op_domain = "my.ops"

    def _run(self, x):
        return (x.T,)
"""


def test_a_wrong_symbol_in_a_users_own_op_is_found(check, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_DOMAIN)
    done = check(
        "onnx", "--import", "mine.py", "--op", "my.ops::*", "--real", "reference", "--dump", "dump"
    )
    failing = {f["op"]: f for f in done.report["findings"] if f["status"] == "fail"}
    assert failing["my.ops::Flip"]["kind"] == "shape"
    assert "has a symbolic size" in failing["my.ops::Flip"]["when"]
    assert failing["my.ops::Silent"]["kind"] in ("missing", "unchecked")
    script = next(tmp_path.glob("dump/*Flip.shape*/reproduce.py"))
    shown = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert shown.stdout.endswith("infer and reference: shape\n"), shown.stderr


def test_a_nodes_marks_are_refused_for_another_subject(cli):
    done = cli("explain", "add(f32[d0:2], f32[2])")
    assert (done.returncode, "only a graph's node" in done.stderr) == (2, True)


def test_a_python_without_onnx_and_a_bad_library_are_named(cli, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    done = cli("check", "onnx", "--python", tmp_path / "bare" / "bin" / "python")
    assert (done.returncode, "does not have onnx" in done.stdout) == (3, True)
    done = cli("check", "onnx", "--load", "absent.so")
    assert (done.returncode, done.stderr) == (2, "metagate: --load absent.so: no such file\n")
