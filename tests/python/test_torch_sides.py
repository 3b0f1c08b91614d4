"""What each side of the torch subject answers, and the scripts that reproduce its findings."""

import csv
import hashlib
import json
import os
import pathlib
import re
import subprocess
import sys

import pytest
import torch
from conftest import run_script

pytestmark = pytest.mark.usefixtures("warm_python")

DATA = pathlib.Path(__file__).resolve().parents[1] / "data" / "worker"
SIDES = ["cpu", "meta", "fake", "fake-symbolic"]

STORED = json.dumps({"version": 1, "dtype": "i64", "sizes": [2, 2], "values": [4, 0, 1, 2]})
HASH = hashlib.sha256(STORED.encode()).hexdigest()[:16]

NA = "not-applicable"
# A case, and its outcomes in the order of SIDES without messages. The last stands for the rest.
ANSWERS = [
    ("add(f32[2,3]{1,2}, 2.5)", "f32[2,3]{1,2}"),
    ("add(f32[5], f16[5], out=f64[0])", "f64[5] aliases=out"),
    ("add(f32[1], f16[1], out=f64[0])", "f64[1] aliases=out"),
    ("add(f32[], f16[], out=f64[0])", "f64[] aliases=out"),
    ("mul_(i32[5], i32[5])", "i32[5] aliases=0"),
    ("sub_(i32[5], i32[5])", "i32[5] aliases=0"),
    ("remainder(i32[5], i32[5])", "i32[5]"),
    ("remainder_(i32[5], i32[5])", "i32[5] aliases=0"),
    ("remainder(i32[5], i32[5], out=i32[5])", "i32[5] aliases=out"),
    ("add(f32[2], f32[3])", "rejected"),
    ("hypot(i32[3], i32[3])", "no-kernel", "i32[3]"),
    ("aten::add(f32[2], f32[2])", "f32[2]"),
    ("aten::div.Tensor(i32[3,4], 3)", "f32[3,4]"),
    ("aten::remainder.Tensor(i64[3], i64[3])", "i64[3]"),
    ("aten::index_select(f32[1,4], 0, i64[3])", "f32[3,4]"),
    ("aten::linalg_cholesky(f32[3,3])", "f32[3,3]{1,3}"),
    ("aten::split.Tensor(f32[4,2], 3)", "f32[3,2] aliases=0, f32[1,2]+6 aliases=0"),
    ("aten::broadcast_tensors([f32[2], f32[1]])", "f32[2] aliases=0.0, f32[2]{0} aliases=0.1"),
    ("aten::view_as(f32[4]+4&1, f32[2,2]&1)", "f32[2,2]+4 aliases=0"),
    ("aten::is_set_to(f32[4]&1, f32[4]&1)", "True", "missing", "False", "missing"),
    ("aten::t_(f32[2,3])", "f32[3,2]{1,3} aliases=0"),
    ("aten::clone(f32[2,3])", "f32[2,3]"),
    ("aten::clone(f32[1,2,3,4], memory_format=channels_last)", "f32[1,2,3,4]{24,1,8,2}"),
    ("aten::_to_copy(uint16[3], dtype=float8_e4m3fn)", "float8_e4m3fn[3]"),
    ("aten::full([2], -inf, layout=strided, device=device)", "f32[2]"),
    ('aten::gelu(f32[2], approximate="tanh")', "f32[2]"),
    ("aten::arange(5)", "i64[5]", NA, "i64[5]"),
    ("aten::sym_size.int(f32[3,4], 1)", "4"),
    ("aten::_foreach_mul_.Scalar([c64[2], c64[3]], 1+2j)", "()"),
    ("aten::nonzero(bool[3,1])", "i64[2,2]{1,2}", NA, "i64[?,2]{1,?}"),
    ("aten::item(i64[])", "1", NA, "?"),
    ("aten::to_sparse(f32[3,3])", NA, "missing", NA, "missing"),
    ('aten::from_file("made", True, 100, device=device)', NA),
    ("aten::clone(qint8[2])", NA),
    ("picky::no_fake(f32[2])", "f32[2]", "missing"),
    ("picky::cpu_only(f32[2])", "f32[2]", "missing"),
    ("picky::reads_data(f32[2])", "f32[2]", "missing"),
    ("picky::cuda_only(f32[2])", "missing", "f32[2]"),
    ("picky::fill(f32[2])", "()", NA, "()"),
    ("picky::forgets_device(f32[2])", "f32[2]", "f32[2]@cpu", "f32[2]"),
    ("picky::spoil(i32[2])", "i32[2,3]", "missing"),
    ("picky::spoil(i32[2]&1)", "i32[2,3]", "missing"),
    ("picky::permute(f32[3], i64[3])", "f32[3]", "f64[3]"),
    (f"picky::total(i64[2,2]~{HASH})", "f32[15]", NA, "f32[?]"),
    (f"picky::total(f16[2,2]{{1,4}}+1~{HASH})", "f32[15]", NA, "f32[?]"),
    (f"picky::total(i64[1,3]~{HASH})", "f32[16]", NA, "f32[?]"),
    (f"aten::embedding(f32[4,2], i64[2,2]~{HASH})", "f32[2,2,2]"),
]


def write_cases(folder, cases):
    for place in (folder, folder / "cases.txt.values"):
        place.mkdir(exist_ok=True)
        (place / f"{HASH}.json").write_text(STORED)
    (folder / "cases.txt").write_text("".join(f"{case}\n" for case in cases))


@pytest.mark.parametrize("side", SIDES)
def test_answers(cli, tmp_path, side):
    write_cases(tmp_path, [row[0] for row in ANSWERS])
    done = cli("run", f"torch:{side}", "--cases", "cases.txt", "--import", DATA / "picky_ops.py")
    assert done.returncode == 0, done.stderr
    lines = [line.split(" -> ", 1) for line in done.stdout.splitlines() if line[0] != "#"]
    expected = {case: said[min(SIDES.index(side), len(said) - 1)] for case, *said in ANSWERS}
    assert {case: outcome.split(":")[0] for case, outcome in lines} == expected


def test_reported_faults_show_and_their_reproducers_do(check, tmp_path):
    with open(DATA / "reported-faults.tsv", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    rows = [row for row in rows if torch.__version__.startswith(row["torch"])]
    if not rows:
        pytest.skip(f"no fault is listed for PyTorch {torch.__version__}")
    write_cases(tmp_path, [row["case"] for row in rows])
    sides = ",".join(sorted({row["side"] for row in rows}))
    done = check(
        "torch", "--cases", "cases.txt", "--meta", sides, "--real", "cpu", "--dump", "dump"
    )
    assert done.returncode == 1, done.stderr
    found = {(f["op"], f["meta"], f["kind"]) for f in done.report["findings"]}
    for row in rows:
        op, side = row["case"].split("(")[0].split(".")[0], f"torch:{row['side']}"
        assert {(op, side, row["kind"]), (op, side, "device-dependent")} & found, row

    scripts = sorted((tmp_path / "dump").rglob("*.py"))
    assert len(scripts) == len(done.report["findings"])
    assert [script for script in scripts if run_script(script) != 1] == []


def test_reproducer_has_the_values_that_were_valid_and_passes_once_fixed(check, tmp_path):
    source = (DATA / "picky_ops.py").read_text()
    module = tmp_path / "my ops.py"
    module.write_text(source)
    cases = ["picky::permute(f32[3], i64[3])", "picky::forgets_device(f32[2])"]
    write_cases(
        tmp_path,
        [*cases, "picky::no_fake(f32[2])", "picky::cpu_only(bits8[2])", "ldexp(u8[], f16[])"],
    )
    done = check(
        "torch", "--cases", "cases.txt", "--import", module.name, "--meta", "meta", "--dump", "dump"
    )
    kinds = {finding["kind"] for finding in done.report["findings"]}
    assert kinds >= {"dtype", "device", "missing"}
    scripts = sorted((tmp_path / "dump").rglob("*.py"))
    assert len(scripts) == len(done.report["findings"])
    assert [script for script in scripts if run_script(script) != 1] == []

    permute = next(script for script in scripts if "picky::permute" in script.read_text())
    alone = subprocess.run([sys.executable, "-I", permute], cwd="/", capture_output=True, text=True)
    assert (
        alone.returncode == 1
        and "torch.float32" in alone.stdout
        and "torch.float64" in alone.stdout
    )

    source = source.replace(", dtype=torch.float64", "").replace(
        "torch.empty(x.shape", "x.new_empty(x.shape"
    )
    module.write_text(source + "no_fake.register_fake(torch.empty_like)\n")
    ours = [script for script in scripts if re.search("picky::(?!cpu_only)", script.read_text())]
    assert [run_script(script) for script in ours] == [0, 0, 0]


def test_wrong_meta_kernel_in_cpp_is_caught_through_load(check, tmp_path):
    root = pathlib.Path(torch.__file__).parent
    # A conda environment keeps PyTorch's headers among other libraries', so ours come first.
    subprocess.run(
        [
            os.environ.get("CXX", "c++"),
            "-std=c++20",
            "-shared",
            "-fPIC",
            "-w",
            DATA / "wrong_meta.cc",
        ]
        + [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
        + [
            f"-I{root / 'include'}",
            f"-idirafter{sys.prefix}/include",
            "-o",
            tmp_path / "wrong_meta.so",
        ]
        + [f"-L{root / 'lib'}", "-lc10", "-ltorch_cpu"],
        check=True,
    )
    write_cases(tmp_path, ["compiled::copy(f32[4,6])"])
    done = check("torch", "--load", "wrong_meta.so", "--examples", "cases.txt", "--real", "cpu")
    assert done.returncode == 1, done.stderr
    failing = {(f["kind"], f["meta"]) for f in done.report["findings"] if f["status"] == "fail"}
    assert failing == {("strides", "torch:meta"), ("strides", "torch:fake")}


def test_schemas_have_types_and_defaults():
    from metagate.torch import ops

    names = [
        "aten::randint",
        "aten::index.Tensor",
        "aten::max_pool2d",
        "aten::add",
        "aten::sum.IntList_out",
    ]
    found = {s["name"]: {p.pop("name"): p for p in s["parameters"]} for s in ops.schemas(names)}
    assert "aten::add" not in found  # Only TorchScript has that overload.

    def traits(op, name):
        return {key: value for key, value in found[f"aten::{op}"][name].items() if value}

    assert traits("randint", "dtype") == dict(
        type="dtype", optional=True, keyword_only=True, default="i64"
    )
    assert traits("index.Tensor", "indices") == dict(
        type="tensor", list=True, optional_elements=True, required=True
    )
    assert traits("max_pool2d", "dilation") == dict(
        type="int", list=True, length=2, default="[1, 1]"
    )
    assert traits("sum.IntList_out", "out") == dict(
        type="tensor", keyword_only=True, mutated=True, returned=True, required=True
    )
