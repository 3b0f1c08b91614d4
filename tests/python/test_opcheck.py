"""What each of opcheck's tests catches, `metagate.opcheck` catches, and in the same words."""

import runpy

import metagate
import pytest
import torch
from conftest import ROOT
from torch.testing._internal.optests import OpCheckError

DEFINED = runpy.run_path(str(ROOT / "tests" / "data" / "contract" / "ops.py"))
op, copy, like, matrix = (DEFINED[name] for name in ("op", "copy", "like", "matrix"))


class Doubled(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: copy(x) * 2)
    backward = staticmethod(lambda ctx, grad: grad * 2)


op("adds", None, lambda x: copy(matrix(x).add_(1)))
op("records", None, lambda x: like(x).zero_() + x)
op("function_as_kernel", None, Doubled.apply)
op(
    "records_one",
    None,
    lambda x: (copy(x), x.sin().contiguous()),
    lambda x: (like(x), like(x)),
    DEFINED["PAIR"],
)
op("wrong_dtype", None, copy, lambda x: like(x).half())
op("wrong_shape", None, copy, lambda x: like(x)[1:].clone())
op("wrong_strides", None, copy, lambda x: like(x).new_empty(x.shape[::-1]).t())
op("extra_gradient", None, copy, backward=lambda ctx, grad: (grad, None))

CAUGHT = {
    "test_schema": ["adds", "transposes", "returns_input", "returns_twice"],
    "test_autograd_registration": ["records", "function_as_kernel", "records_one"],
    "test_faketensor": ["wrong_dtype", "wrong_shape", "wrong_strides"],
    "test_aot_dispatch_dynamic": [
        "hashes_size",
        "returns_list",
        "branches",
        "extra_gradient",
        "traces_otherwise",
    ],
}


def arguments(grad=False):
    return (torch.randn(4, 6, requires_grad=grad),)


@pytest.mark.parametrize("test, name", [(test, name) for test in CAUGHT for name in CAUGHT[test]])
def test_both_catch(test, name):
    grad = test == "test_autograd_registration" or name in CAUGHT["test_aot_dispatch_dynamic"][2:]
    options = {"test_utils": test, "raise_exception": False}
    function = getattr(torch.ops.contract, name)
    assert isinstance(torch.library.opcheck(function, arguments(grad), **options)[test], Exception)
    assert isinstance(
        metagate.opcheck(function, arguments(grad), budget=0, **options)[test], Exception
    )


def test_it_returns_and_raises_as_opcheck_does():
    good, bad = torch.ops.contract.derivable, torch.ops.contract.wrong_dtype.default
    assert metagate.opcheck(good, arguments(True), budget=20) == torch.library.opcheck(
        good, arguments(True)
    )
    assert len(metagate.opcheck(good, (), {"x": arguments()[0]}, test_utils="ALL", budget=0)) == 5
    with pytest.raises(
        OpCheckError, match="test_faketensor failed with contract::wrong_dtype: dtype"
    ):
        metagate.opcheck(bad, arguments(), budget=0)
    results = metagate.opcheck(bad, arguments(), raise_exception=False, budget=0)
    assert [test for test, result in results.items() if result != "SUCCESS"] == ["test_faketensor"]
    assert metagate.opcheck(bad, arguments(), test_utils="test_schema", budget=0) == {
        "test_schema": "SUCCESS"
    }
    for wrong in ({"test_utils": "test_nothing"}, {"atol": 0.1}):
        with pytest.raises(ValueError):
            metagate.opcheck(good, arguments(), **wrong)
    with pytest.raises(ValueError):
        metagate.opcheck(torch.sin, arguments())
    with pytest.raises(OpCheckError):
        metagate.opcheck(good, (torch.randn(4),), budget=0)


def test_tolerances_loosen_the_comparison_of_values():
    options = {"test_utils": "test_aot_dispatch_static", "budget": 0, "atol": 1.0, "rtol": 1.0}
    results = metagate.opcheck(torch.ops.contract.traces_otherwise, arguments(True), **options)
    assert results == {"test_aot_dispatch_static": "SUCCESS"}


def test_a_kernel_that_insists_on_the_given_floats_gets_them():
    def only_large(x):
        torch._check(bool((x > 100).all()) and x.numel() > 0)
        return copy(x)

    op("only_large", None, only_large)
    report = metagate.check(torch.ops.contract.only_large, torch.rand(4, 6) + 200, budget=10)
    assert report.counts["accepted"] > 5


def test_a_finding_of_an_op_that_the_backward_calls_can_be_expected():
    with pytest.raises(metagate.CheckFailed, match="contract::helper"):
        metagate.check(torch.ops.contract.calls_helper, arguments(), budget=0)
    known = metagate.expected_failure("strides", op="contract::helper", reason="R")
    metagate.check(torch.ops.contract.calls_helper, arguments(), budget=0, expect=known)


def test_a_namespace_is_not_taken_for_a_check():
    @torch.library.custom_op("compiled_ops::halve", mutates_args=())
    def halve(x: torch.Tensor) -> torch.Tensor:
        return x.contiguous() / 2

    halve.register_fake(lambda x: x.new_empty(x.shape))
    options = {"test_utils": "test_faketensor", "raise_exception": False, "budget": 60}
    assert metagate.opcheck(halve, (torch.ones(2, 3),), **options)["test_faketensor"] != "SUCCESS"
