"""The native kernels compute the values that PyTorch does."""

import os
import pathlib
import sys

import pytest
import torch

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[2] / "tools"))
import check_values  # noqa: E402

PROGRAM = str(pathlib.Path(os.environ["METAGATE_BINARY"]).parent / "tools" / "kernel_values")

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_every_op_agrees_with_pytorch_on_the_cpu_and_in_emulation():
    counts, problems = check_values.check(PROGRAM, ["cuda-emulated"])
    assert problems == []
    assert len(counts) >= 60
    assert min(counts.values()) > 500


@pytest.mark.parametrize(("version", "code"), [("2.14.1", 1), ("2.10.0", 0)])
def test_a_difference_from_another_release_does_not_fail(monkeypatch, capsys, version, code):
    monkeypatch.setattr(torch, "hypot", torch.atan2)
    monkeypatch.setattr(torch, "__version__", version)
    assert check_values.main([PROGRAM, "cuda-emulated", "--op", "hypot"]) == code
    assert "cpu against PyTorch: hypot(" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("op", "impostor"),
    [("maximum", "fmax"), ("fmod", "remainder"), ("igamma", "igammac"), ("lt", "le")],
)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
def test_the_comparison_tells_similar_ops_apart(op, impostor, dtype):
    values = check_values.edge_values(op, dtype, second=False)
    call = check_values.Call(op, values[:, None], values)
    wrong = check_values.Call(impostor, call.lhs, call.rhs)
    [got] = check_values.run_native(PROGRAM, "cpu", [wrong])
    want = check_values.run_pytorch(call)
    assert "values differ" in check_values.compare(call, got, want, against_pytorch=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_rounding_to_half_precision_is_exact(dtype):
    """Every finite value, each midpoint between two, and the floats on either side of it."""
    every = torch.arange(0, 2**15, dtype=torch.int16).view(dtype).double()
    every = every[every.isfinite()]
    middle = ((every + torch.cat([every[1:], 2 * every[-1:] - every[-2:-1]])) / 2).float()
    values = torch.cat(
        [every.float(), middle, middle.nextafter(2 * middle), middle.nextafter(-middle)]
    )
    values = torch.cat([values, -values])
    narrow = values.to(dtype)
    calls = [
        check_values.Call("mul", values, 1, {"out": narrow}),
        check_values.Call("mul", narrow, 1, {"out": values}),
    ]
    stored, loaded = check_values.run_native(PROGRAM, "cpu", calls)
    assert torch.equal(stored.view(torch.int16), narrow.view(torch.int16))
    assert torch.equal(loaded.view(torch.int32), narrow.float().view(torch.int32))
