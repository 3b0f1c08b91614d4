"""Capture: in this process through the context manager, and of commands and pytest runs."""

import hashlib
import json
import os
import pathlib
import shutil
import subprocess
import sys
import threading

import metagate
import pytest
import torch

DATA = pathlib.Path(__file__).resolve().parents[1] / "data" / "capture"
sys.path.insert(0, str(DATA))
import shop_ops as shop  # noqa: E402


def read(path):
    """The file's lines, with each hash replaced by the values that it stands for."""
    header, *lines = path.read_text().splitlines()
    assert header == "# metagate-format: 1"
    for file in path.parent.glob(f"{path.name}.values/*"):
        assert hashlib.sha256(file.read_bytes()).hexdigest()[:16] == file.stem
        assert any(file.stem in line for line in lines)
        values = str(json.loads(file.read_text())["values"])
        lines = [line.replace(file.stem, values) for line in lines]
    return lines


@pytest.fixture
def captured(tmp_path):
    def run(action, ops=None):
        with metagate.capture(tmp_path / "calls.txt", ops=ops):
            action()
        return read(tmp_path / "calls.txt")

    return run


def ones(*sizes, dtype=torch.float32):
    return torch.ones(sizes, dtype=dtype)


def ints(*values):
    return torch.tensor(values)


BASE = ones(4, 6)
CPU = torch.device("cpu")

# fmt: off
CALLS = [
    # Only values that decide validity are stored.
    (lambda: shop.lookup(BASE, ints(3, 0)), "lookup(f32[4,6], i64[2]~[3, 0])"),
    (lambda: shop.pair(BASE, torch.full((6,), 777)), "pair(f32[4,6], i64[6])"),
    (lambda: shop.select(ones(2), ints(True, False)), "select(f32[2], bool[2]~[True, False])"),
    (lambda: shop.entropy(ints(0.25, 0.75)), "entropy(f32[2]~[0.25, 0.75])"),
    (lambda: shop.crop(BASE, ints([1, 7.5, 9.25])), "crop(f32[4,6], f32[1,3]~[1.0, 1.0, 2.0])"),
    (lambda: shop.advance(ints(0), BASE), "advance(i64[1]~[0], f32[4,6])"),
    # Layouts, shared storage, and arguments that are not tensors.
    (lambda: shop.pair(BASE.t()[1:], BASE[:, 0]), "pair(f32[5,4]{1,6}+1&1, f32[4]{6}&1)"),
    (lambda: shop.make(2, CPU, 'a "b"\n', torch.Generator()),
     r'make(2, device, "a \"b\"\n", None)'),
    # Large calls shrink, and keep their layouts and what ties their arguments together.
    (lambda: shop.double(ones(501, 1000).t()), "double(f32[10,9]{1,10})"),
    (lambda: shop.double(ones(1000, 1000)[:, ::2]), "double(f32[12,10]{20,2})"),
    (lambda: shop.double(ones(100_000)[-6:]), "double(f32[6]+90)"),
    (lambda: shop.lookup(ones(5000, 4), ints(4999, 17)), "lookup(f32[10,4], i64[2]~[9, 7])"),
    (lambda: shop.segment_sums(ones(9000, 2), ints(0, 100, 9000)),
     "segment_sums(f32[10,2], i64[3]~[0, 5, 10])"),
    (lambda: shop.crop(ones(100, 100), ints([99, 7.5])), "crop(f32[10,10], f32[1,2]~[9.0, 1.0])"),
    (lambda: shop.gate(ones(4, 4096), ones(2048), 2048), "gate(f32[4,16], f32[8], 8)"),
    (lambda: shop.heads(ones(1000, 192)), "heads(f32[12,192])"),  # Any other width aborts.
]
# fmt: on


@pytest.mark.parametrize(("action", "line"), CALLS, ids=[line for _, line in CALLS])
def test_call_is_written_as(captured, action, line):
    assert captured(action) == [f"shop::{line}"]


def test_backward_nested_threaded_and_compiled_calls_are_seen(captured):
    def action():
        shop.double(ones(1).requires_grad_()).sum().backward()
        with torch.inference_mode():
            shop.quadruple(ones(2))
        thread = threading.Thread(target=shop.double, args=[ones(3)])
        thread.start()
        thread.join()
        compiled = torch.compile(lambda x: torch.ops.shop.double(x + 1), backend="aot_eager")
        assert compiled(ones(4)).tolist() == [4] * 4

    assert captured(action) == [
        *(f"shop::double(f32[{n}])" for n in (1, 2, 3, 4)),
        "shop::double_backward(f32[1]{0})",
        "shop::quadruple(f32[2])",
    ]


def test_op_that_is_defined_and_redefined_during_the_capture(captured):
    def action():
        for size in (1, 2):

            @torch.library.custom_op("late::bump", mutates_args=["x"])
            def bump(x: torch.Tensor) -> None:
                x += 1

            x = ones(size)
            bump(x)
            assert x.tolist() == [2] * size

    assert captured(action) == ["late::bump(f32[1])", "late::bump(f32[2])"]


def test_pytorch_ops_are_captured_by_name(captured):
    def action():
        shop.double(ones(1))
        (ones(2).requires_grad_().tanh() + 1).sum().backward()
        thread = threading.Thread(target=torch.tanh, args=[ones(3)])
        thread.start()
        thread.join()

    assert captured(action, "aten::tanh*, add") == [
        "aten::add.Tensor(f32[2], 1)",
        "aten::tanh(f32[2])",
        "aten::tanh(f32[3])",
        "aten::tanh_backward(f32[2]{0}, f32[2])",
    ]
    assert torch._C._len_torch_dispatch_stack() == 0


def test_program_is_not_disturbed(captured, capfd):
    runs = []

    def action():
        shop.calls.clear()
        torch.manual_seed(1)
        result = shop.noisy(ones(200, 200))
        runs.append((result.tolist(), torch.rand(1).item(), shop.calls[:], capfd.readouterr()))

    environment = dict(os.environ)
    action()
    assert captured(action) == ["shop::noisy(f32[10,10])"]
    assert runs[0] == runs[1]
    assert dict(os.environ) == environment
    assert not torch._C._dispatch_has_kernel_for_dispatch_key("shop::noisy", "BackendSelect")


def test_calls_are_bounded_and_varied(captured):
    def action():
        for size in [*range(1, 500)] * 2:
            shop.double(ones(size))
        shop.double(ones(600, dtype=torch.half))
        shop.double(ones(30, 20).t())

    lines = captured(action)
    assert len(lines) == len(set(lines)) == 32
    assert {"shop::double(f16[600])", "shop::double(f32[20,30]{1,20})"} <= set(lines)


def test_failed_and_unspellable_calls_are_no_examples(tmp_path):
    path = tmp_path / "calls.txt"
    path.write_text("old")
    with pytest.warns(UserWarning, match="captured nothing"), metagate.capture(path) as capture:
        with pytest.raises(ValueError, match="invalid call"):
            shop.lookup(ones(3), ints(0))
        shop.double(torch.ones(2, device="meta"))
        for _ in range(2):
            shop.double(ones(2).to_sparse())
    assert "left out 2 calls of shop::double: the notation cannot spell a sparse" in capture.summary
    assert path.read_text() == "old"


def test_new_capture_replaces_the_old_and_its_values(captured, tmp_path):
    captured(lambda: shop.lookup(BASE, ints(1)))
    assert captured(lambda: shop.double(BASE)) == ["shop::double(f32[4,6])"]
    assert os.listdir(tmp_path) == ["calls.txt"]


def test_captures_nest(captured, tmp_path):
    def action():
        with metagate.capture(tmp_path / "inner.txt", ["shop::pair"]):
            shop.double(shop.pair(ones(1), ones(1)))
        shop.double(ones(2))

    assert len(captured(action)) == 3
    assert read(tmp_path / "inner.txt") == ["shop::pair(f32[1], f32[1])"]


PROGRAM = """
import os, subprocess, sys
import sitecustomize, torch
from shop_ops import double

print(sitecustomize.OWNER, double(torch.ones(1)).item(), flush=True)
if os.fork() == 0:
    double(torch.ones(2))
    os._exit(0)
os.wait()
subprocess.run([sys.executable, "-c", "import os, shop_ops, torch;"
                "shop_ops.double(torch.ones(3)); os.kill(os.getpid(), 9)"])
os._exit(7)
"""


def test_command_keeps_its_output_and_status_and_no_process_is_lost(cli, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("OWNER = 'theirs'")
    (tmp_path / "program.py").write_text(PROGRAM)
    env = {"PYTHONPATH": f"{tmp_path / 'site'}:{DATA}"}
    done = cli("capture", "-o", "é x.txt", "--", "sh", "-c", "python program.py", env=env)
    assert (done.returncode, done.stdout) == (7, "theirs 2.0\n"), done.stderr
    assert "captured 3 calls of 1 op" in done.stderr
    assert read(tmp_path / "é x.txt") == [f"shop::double(f32[{n}])" for n in (1, 2, 3)]


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["-o", "a.txt", "--", "true"], 3, "no Python process of the command imported PyTorch"),
        (["-o", "a.txt", "--", "sh", "-c", "exit 5"], 5, "captured nothing"),
        (
            ["-o", "a.txt", "--op", "aten::srot", "--", "python", "-c", "import torch"],
            3,
            "no call matched aten::srot",
        ),
        (["-o", "a.txt", "--", "no-such-program"], 2, "no-such-program"),
        (["-o", "absent/a.txt", "--", "touch", "ran"], 2, "absent"),
        (["-o", "a.txt", "--"], 2, "command"),
    ],
)
def test_command_that_captures_nothing_is_not_a_success(cli, tmp_path, args, status, message):
    done = cli("capture", *args)
    assert done.returncode == status
    assert message in done.stderr
    assert os.listdir(tmp_path) == []


SUITE = """
import pytest, torch
from shop_ops import lookup

@pytest.mark.parametrize("rows", [1, 5, 7, 9000])
def test_lookup(rows):
    table = torch.rand(rows, 4)
    assert lookup(table, torch.tensor([rows - 1, 0]))[1].equal(table[0])
"""


def test_fault_on_another_dtype_is_found_from_a_float32_suite(check, tmp_path):
    shutil.copy(DATA / "shop_ops.py", tmp_path)
    (tmp_path / "test_suite.py").write_text(SUITE)
    options = ["-p", "metagate.pytest_plugin", "-n", "2", "--metagate-capture", "calls.txt"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(pathlib.Path(metagate.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "captured 4 calls of 1 op" in done.stdout
    assert all(line.startswith("shop::lookup(f32[") for line in read(tmp_path / "calls.txt"))

    done = check("torch", "--import", "shop_ops.py", "--examples", "calls.txt", "--meta", "fake")
    assert done.returncode == 1, done.stdout + done.stderr
    failing = [finding for finding in done.report["findings"] if finding["status"] == "fail"]
    assert {(finding["op"], finding["kind"]) for finding in failing} == {("shop::lookup", "dtype")}
