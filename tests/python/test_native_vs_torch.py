"""Each native side, held against real PyTorch: the two share no rules, so each needs a pin."""

import random

import pytest
import torch

pytestmark = pytest.mark.skipif(
    not torch.__version__.startswith("2.14."), reason="the native ops follow PyTorch 2.14"
)

AGAINST_TORCH = ("--meta", "native:meta,native:cpu", "--real", "torch:cpu")
STRICTLY = ("--strides", "exact", "--fail-on", "all")

# One op for each set of rules; the other ops differ from these only in their dtypes.
REPRESENTATIVES = (
    "add,rsub,div,remainder,pow,float_power,ldexp,clamp_min,heaviside,polar,lt,isclose,bitwise_and"
)


def ops_in_both(check):
    """A native op that PyTorch lacks has nothing to be held against."""
    names = check("--suite", "mixed-dtype").report["selection"]["ops"]
    return ",".join(
        name
        for name in names
        if hasattr(torch.special if "." in name else torch, name.removeprefix("special."))
    )


@pytest.mark.parametrize(
    ("selection", "least_cases"),
    [
        (("--suite", "mixed-dtype,inplace,scalars"), 80_000),
        (("--suite", "random", "--seed", "2718"), 50_000),
        (("--suite", "out,layout", "--op", REPRESENTATIVES), 30_000),
    ],
    ids=["dtypes", "random", "out-and-layout"],
)
def test_both_sides_agree_with_the_cpu_kernels(check, selection, least_cases):
    if "--op" not in selection:
        selection += ("--op", ops_in_both(check))
    done = check(*selection, *AGAINST_TORCH, *STRICTLY)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.report["findings"] == []
    assert done.report["counts"]["compared"] >= least_cases


def random_operand(rng, shape):
    sizes = [size if rng.random() < 0.8 else 1 for size in shape[rng.choice([0, 0, 0, 1]) :]]
    strides, step = [0] * len(sizes), 1
    for dim in rng.sample(range(len(sizes)), len(sizes)):
        strides[dim] = 0 if rng.random() < 0.25 else step
        step *= sizes[dim] * rng.choice([1, 1, 2])
    dtype = rng.choice([torch.int32, torch.float32])
    return torch.empty_strided(sizes, strides, dtype=dtype, device="meta")


def spell(tensor):
    sizes, strides = (",".join(map(str, dims)) for dims in (tensor.shape, tensor.stride()))
    return f"{str(tensor.dtype).removeprefix('torch.')}[{sizes}]{{{strides}}}"


def test_strides_for_cuda_follow_the_rule_for_devices_other_than_the_cpu(check, tmp_path):
    """PyTorch's iterator takes the same branch for meta tensors as for CUDA ones."""
    from torch._tensor_iterator import binary_op

    rng = random.Random(0)
    lines = []
    for _ in range(2000):
        shape = [rng.randint(1, 3) for _ in range(rng.randint(2, 5))]
        lhs, rhs = random_operand(rng, shape), random_operand(rng, shape)
        result = binary_op(None, lhs, rhs).output()
        lines.append(f"mul({spell(lhs)}, {spell(rhs)}) -> {spell(result)}\n")
    (tmp_path / "other.txt").write_text("".join(lines))

    def kinds(side):
        done = check(
            "--cases", "other.txt", "--meta", side, "--real", "recorded:other.txt", *STRICTLY
        )
        assert done.report["counts"]["compared"] > 1900, done.stdout + done.stderr
        return {finding["kind"] for finding in done.report["findings"]}

    assert kinds("native:meta@cuda") == set()
    assert kinds("native:cuda-emulated") == set()
    assert kinds("native:meta@cpu") == {"strides"}
