"""`metagate.opcheck` beside PyTorch's, on small ops that are put together at random."""

import itertools
import random
import runpy
import warnings

import metagate
import numpy as np
import pytest
import torch
from conftest import ROOT

runpy.run_path(str(ROOT / "tests/data/wrong-verdicts/ops.py"))
LIBRARY = torch.library.Library("random_ops", "DEF")
CALLS = itertools.count()

BODIES = [
    lambda x, y: x * y,
    lambda x, y: (x + y).sum(-1),
    lambda x, y: torch.cat([x, y], -1),
    lambda x, y: x @ y.mT,
    lambda x, y: (x - y).tanh()[..., ::2],
]
# What a kernel does to its first argument and its result.
KERNEL_FAULTS = [
    lambda x, out: (x.add_(1), out)[1],
    lambda x, out: (x.clamp_(min=-1), out)[1],
    lambda x, out: (x.unsqueeze_(0), out)[1],
    lambda x, out: x if x.shape == out.shape else out[:1],
    lambda x, out: torch._neg_view(out),
    lambda x, out: out.double(),
    lambda x, out: out + 1e-4 * next(CALLS),  # Random noise could fall within the tolerance.
]
FAKE_FAULTS = [
    lambda out: out.half(),
    lambda out: out.unsqueeze(0),
    lambda out: out.new_empty(out.shape[::-1]).permute(*range(out.dim())[::-1]),
    lambda out: out.new_empty(2, *out.shape)[1],
    lambda out: out.to("meta"),
    lambda out: out + out.flatten()[0].item(),
    lambda out: {out.shape[0]: out}[out.shape[0]],
    None,
]
BACKWARD_FAULTS = [
    lambda grad, x: x * grad.sum().item(),
    lambda grad, x: x * (2 if type(grad) is torch.Tensor else 2.001),
    lambda grad, x: x[..., :1] * grad.sum(),
    None,
]


def build(seed):
    """An op, its arguments, and whether a fault was planted."""
    rng = random.Random(seed)
    body, part = rng.choice(BODIES), rng.choice(["", "kernel", "fake", "backward"])
    name = f"op{seed}"
    spoil = rng.choice(KERNEL_FAULTS) if part == "kernel" else lambda x, out: out
    mispredict = rng.choice(FAKE_FAULTS) if part == "fake" else lambda out: out
    formula = rng.choice(BACKWARD_FAULTS) if part == "backward" else lambda g, x: x * g.sum()

    def result(x, y):
        torch._check(x.dim() > 1 and x.shape == y.shape and x.dtype == y.dtype)
        torch._check(x.dtype in (torch.float32, torch.float64))
        return body(x, y).clone(memory_format=torch.contiguous_format)

    def kernel(x, y):
        # A product that followed autocast would be a fault that nobody planted.
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            return spoil(x, result(x, y))

    LIBRARY.define(f"{name}(Tensor x, Tensor y) -> Tensor")
    LIBRARY.impl(name, kernel, "CPU")
    if mispredict:
        torch.library.register_fake(
            f"random_ops::{name}", lambda x, y: mispredict(result(x, y)), lib=LIBRARY
        )
    if formula:
        torch.library.register_autograd(
            f"random_ops::{name}",
            lambda ctx, grad: tuple(formula(grad, each) for each in ctx.saved_tensors),
            setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
            lib=LIBRARY,
        )
    torch.manual_seed(seed)
    shape = rng.choice([(4, 6), (3, 5), (2, 3, 4)])
    grad = part == "backward" or rng.random() < 0.3
    arguments = tuple(torch.randn(shape, requires_grad=grad) for _ in range(2))
    return getattr(torch.ops.random_ops, name).default, arguments, bool(part)


def failed(results):
    return {test for test, result in results.items() if result != "SUCCESS"}


def compare(seeds):
    theirs_failed = ours_alone = 0
    for seed in seeds:
        op, arguments, planted = build(seed)
        theirs = failed(torch.library.opcheck(op, arguments, raise_exception=False))
        results = metagate.opcheck(op, arguments, raise_exception=False, budget=20)
        assert theirs <= failed(results), seed
        assert planted or not failed(results), seed
        theirs_failed += bool(theirs)
        ours_alone += bool(theirs) and metagate.CheckFailed in map(type, results.values())
    print(f"PyTorch's fails {theirs_failed}, and the gate itself {ours_alone} of those")
    assert theirs_failed > len(seeds) / 3 and ours_alone > theirs_failed * 0.7


def test_ours_fails_whenever_theirs_does():
    compare(range(10))


@pytest.mark.long
def test_ours_fails_whenever_theirs_does_on_200_ops():
    compare(range(10, 210))


@pytest.mark.parametrize(
    "name, value",
    [("scrub_nan", torch.nan), ("cap_logits", 99.0), ("conj_out", 1j)]
    + [(name, 1.0) for name in ("bool_out", "float_out", "neg_out")],
)
def test_the_gate_itself_fails_on_the_users_own_tensor(name, value):
    with pytest.raises(metagate.CheckFailed) as caught:
        metagate.opcheck(getattr(torch.ops.probe, name), (torch.full((4, 6), value),), budget=0)
    assert caught.value.report is not None


def define(schema, kernel, fake=None):
    name = schema.partition("(")[0]
    LIBRARY.define(schema)
    LIBRARY.impl(name, kernel, "CPU")
    if fake:
        LIBRARY.impl(name, fake, "Meta")
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.random_ops, packet), overload or "default")


def test_another_overload_is_not_held_against_a_call():
    metagate.opcheck(torch.ops.aten.sin.default, (torch.randn(3, requires_grad=True),), budget=20)
    good = define("two(Tensor x) -> Tensor", torch.clone, torch.clone)
    bad = define("two.other(Tensor x, int n) -> Tensor", lambda x, n: x.clone())
    metagate.opcheck(good, (torch.randn(3),), budget=20)
    results = metagate.opcheck(bad, (torch.randn(3), 1), raise_exception=False, budget=0)
    assert failed(results) >= {"test_faketensor", "test_aot_dispatch_dynamic"}
    with pytest.raises(metagate.CheckFailed, match="random_ops::two.other has no fake"):
        metagate.check(good, torch.randn(3), budget=0)


def test_what_a_case_cannot_describe_is_left_to_pytorch_with_a_warning():
    def copy(x, *_):
        return x.clone()

    op = define("takes(Tensor x, int n, Generator? g) -> Tensor", copy, copy)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*only PyTorch's own tests")
        metagate.opcheck(op, (torch.randn(3), np.int64(2), torch.Generator()), budget=0)
    view = define("first(Tensor x) -> Tensor", *[lambda x: x[:1].clone()] * 2)
    huge = torch.zeros(1).expand(2**28 + 1)
    with pytest.warns(UserWarning, match="only PyTorch's own tests.*tensors this large"):
        metagate.opcheck(view, (huge,), test_utils="test_autograd_registration")
    with pytest.warns(UserWarning, match="the kernel took 0 of"):
        metagate.opcheck(torch.ops.probe.pinned, (torch.randn(4, 6),), budget=20)


def test_tolerances_reach_a_new_interpreter(tmp_path, monkeypatch):
    (tmp_path / "loose_ops.py").write_text(
        "import torch\n"
        "@torch.library.custom_op('loose::f', mutates_args=())\n"
        "def f(x: torch.Tensor) -> torch.Tensor: return x.clone()\n"
        "f.register_fake(lambda x: x.clone())\n"
        "f.register_autograd(lambda ctx, g: g * (1 if type(g) is torch.Tensor else 1.1))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    op, arguments = __import__("loose_ops").f, (torch.randn(3, requires_grad=True),)
    metagate.opcheck(op, arguments, atol=0.5, rtol=0.5, isolate="import", budget=0)
    with pytest.raises(metagate.CheckFailed, match="other gradients"):
        metagate.opcheck(op, arguments, budget=0)
