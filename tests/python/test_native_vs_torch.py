"""Each native side, held against real PyTorch: the two share no rules, so each needs a pin."""

import pathlib
import random
import re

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


def outcomes(cli, tmp_path, side, cases):
    (tmp_path / "cases.txt").write_text("".join(f"{case}\n" for case in cases))
    lines = cli("run", side, "--cases", "cases.txt").stdout.splitlines()
    said = [line.split(" -> ")[1] for line in lines if not line.startswith("#")]
    assert len(said) == len(cases)
    return said


def computes(outcome):
    return not outcome.startswith(("rejected", "no-kernel"))


def test_dtypes_on_cuda_are_those_that_opinfo_lists(cli, check, tmp_path):
    """PyTorch's CI holds these lists to real GPUs. What they get wrong of the CPU is left out."""
    from torch.testing._internal.common_dtype import all_types_and_complex_and
    from torch.testing._internal.common_methods_invocations import op_db

    ops = ops_in_both(check).split(",")
    dtypes = all_types_and_complex_and(torch.bool, torch.half, torch.bfloat16, torch.chalf)
    listed = {}
    for entry in (entry for entry in op_db if entry.name in ops):
        mode = re.fullmatch("(floor|trunc)_rounding", entry.variant_test_name)
        keyword = f', rounding_mode="{mode[1]}"' if mode else ""
        for dtype in dtypes:
            case = f"{entry.name}({dtype}[5], {dtype}[5]{keyword})"
            listed[case] = [dtype in entry.supported_dtypes(device) for device in ("cpu", "cuda")]
    assert {case.split("(")[0] for case in listed} == set(ops)

    on_cpu = outcomes(cli, tmp_path, "torch:cpu", list(listed))
    trusted = [case for case, said in zip(listed, on_cpu) if listed[case][0] == computes(said)]
    # OpInfo does not list it, but the CUDA host code takes it, as test_cuda_dry.py holds.
    trusted.remove(f"ldexp({torch.chalf}[5], {torch.chalf}[5])")
    assert len(trusted) > 0.95 * len(listed)
    assert sum(listed[case][0] != listed[case][1] for case in trusted) >= 7
    for side in ("native:meta@cuda", "native:cuda-emulated"):
        said = outcomes(cli, tmp_path, side, trusted)
        assert [case for case, s in zip(trusted, said) if computes(s) != listed[case][1]] == []


def test_an_op_whose_cuda_wrapper_checks_devices_takes_no_host_scalar(cli, check, tmp_path):
    """The wrapper of a structured kernel has that check unless its declaration turns it off."""
    import torchgen

    folder = pathlib.Path(torchgen.__file__).parent / "packaged" / "ATen" / "native"
    ops = ops_in_both(check).split(",")
    cases = []
    for entry in (folder / "native_functions.yaml").read_text("utf-8").split("\n- func: "):
        found = re.match(r"(\w+)[.\w]*\(Tensor \w+, Tensor \w+\)", entry)
        if found and found[1] in ops and "structured_delegate" in entry and "NoCheck" not in entry:
            cases += [f"{found[1]}({dtype}[5], {dtype}[]@cpu)" for dtype in ("i32", "f32")]
    assert len(cases) >= 18
    for side in ("native:meta@cuda", "native:cuda-emulated"):
        assert not any(map(computes, outcomes(cli, tmp_path, side, cases)))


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
