"""`metagate check onnx --model`, on small models whose planted faults are model-labelled."""

import shlex
import subprocess
import sys

import pytest
from conftest import ROOT, require_onnx

CHAIN = """
chain (float[n,2] x) => (float[n,WIDTH] y)
<float[2,3] w = {1, 2, 3, 4, 5, 6}, float[n,WIDTH] h, float[n,WIDTH] r> {
    [project] h = MatMul(x, w)
    [activate] r = Relu(h)
    [double] y = Add(r, r)
}"""

# Inference makes the last size 6 where ONNX Runtime makes it 7, and the other nodes follow it.
SHRINK = """
shrink (float[n,m] x) => (float[] y) <float[2] scales = {1, 0.7}> {
    [resize] small = Resize(x, , scales)
    [activate] r = Relu(small)
    [measure] sizes = Shape(r)
    [fill] y = ConstantOfShape(sizes)
}"""


@pytest.fixture
def save(tmp_path):
    require_onnx()
    import onnx
    from onnx import numpy_helper

    def save_graph(graph, **options):
        model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21]>' + graph)
        for tensor in model.graph.initializer:  # Only raw data can be external.
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
        onnx.save(model, tmp_path / "model.onnx", **options)

    return save_graph


def failures(done):
    findings = done.report["findings"]
    return [(f["example"], f["kind"], f["meta"]) for f in findings if f["status"] == "fail"]


def test_a_right_model_is_green_and_its_nodes_can_be_varied(save, check):
    save(CHAIN.replace("WIDTH", "3"), save_as_external_data=True, size_threshold=0)
    done = check("onnx", "--model", "model.onnx", "--vary", "--op", "model::*,onnx::Relu")
    assert (done.returncode, "n=2 (chosen)" in done.stdout) == (0, True)
    compared = {op["op"]: op["counts"]["compared"] for op in done.report["ops"]}
    assert compared.pop("onnx::Relu") > 100
    assert compared == {"model::Add": 1, "model::MatMul": 1, "model::Relu": 1}


def test_a_wrong_stored_shape_is_blamed_on_its_first_node(save, check):
    save(CHAIN.replace("WIDTH", "4"))
    done = check("onnx", "--model", "model.onnx")
    assert failures(done) == [('model::MatMul("project")', "shape", "onnx:stored")]


def test_a_wrong_inference_is_blamed_on_its_first_node_and_reruns(save, check, cli):
    save(SHRINK)
    done = check("onnx", "--model", "model.onnx", "--size", "m=10")
    assert failures(done) == [('model::Resize("resize")', "shape", "onnx:infer")]
    assert "infer is not judged where it follows resize" in done.stdout
    (rerun,) = [f["rerun"] for f in done.report["findings"] if f["status"] == "fail"]
    assert cli(*shlex.split(rerun)[1:]).returncode == 1
    assert check("onnx", "--model", "model.onnx", "--size", "m=4").returncode == 0


def test_a_model_that_cannot_run_is_not_green(save, check):
    save("mismatch (float[n] a, float[m] b) => (float[] y) { y = Add(a, b) }")
    done = check("onnx", "--model", "model.onnx")
    assert (done.returncode, "n=2 (chosen), m=3 (chosen)" in done.stdout) == (3, True)


def test_bad_input_is_refused_with_its_cause(save, cli, tmp_path):
    def error(*args):
        done = cli("check", "onnx", "--model", *args)
        assert done.returncode == 2
        return done.stderr

    save(
        CHAIN.replace("WIDTH", "3"), save_as_external_data=True, location="w.bin", size_threshold=0
    )
    assert "has no symbolic size 'batch'; it has n" in error("model.onnx", "--size", "batch=2")
    (tmp_path / "w.bin").unlink()
    assert "model.onnx: its external data 'w.bin' is not beside it" in error("model.onnx")
    (tmp_path / "text.onnx").write_text("This is no model.")
    assert "text.onnx: it is not an ONNX model" in error("text.onnx")
    with open(tmp_path / "huge.onnx", "wb") as file:
        file.truncate(2**30 + 1)
    assert "the limit is 1,073,741,824" in error("huge.onnx")


def test_models_as_people_have_them(check, tmp_path):
    require_onnx()
    script = ROOT / "tests/data/wrong-verdicts/make_models.py"
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)
    wrong = "baked_batch baked_count wrong_power wrong_in_function".split()
    right = "formula_input minus_one contrib_op string_and_bf16 snapshot/model".split()
    runs = {name: check("onnx", "--model", f"{name}.onnx") for name in wrong + right}
    codes = {name: done.returncode for name, done in runs.items()}
    assert codes == dict.fromkeys(wrong, 1) | dict.fromkeys(right, 0)
    compared = {op["op"]: op["counts"]["compared"] for op in runs["contrib_op"].report["ops"]}
    assert compared == {"model::MatMulNBits": 0, "model::Relu": 1}


def test_external_data_must_lie_with_the_model(save, cli, tmp_path, tmp_path_factory):
    save(CHAIN.replace("WIDTH", "3"), save_as_external_data=True, location="w", size_threshold=0)
    elsewhere = (tmp_path / "w").rename(tmp_path_factory.mktemp("elsewhere") / "w")
    (tmp_path / "w").symlink_to(elsewhere)
    assert "is not beside it" in cli("check", "onnx", "--model", "model.onnx").stderr
