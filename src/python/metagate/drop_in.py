"""`metagate.opcheck`: `torch.library.opcheck`'s interface to `metagate.check`."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any
from unittest import mock

from . import dry
from .api import check
from .report import CheckFailed, Report
from .worker.notation import leaves

_SCHEMA, _AUTOGRAD, _FAKE = "test_schema", "test_autograd_registration", "test_faketensor"
_STATIC, _DYNAMIC = "test_aot_dispatch_static", "test_aot_dispatch_dynamic"
_FLAWED_SCHEMA = "the schema cannot be functionalised"  # Symptoms never change.
_CHECKS = {
    _SCHEMA: ["schema", "edges", "data"],
    _AUTOGRAD: ["backward"],
    _FAKE: ["edges", "data", "autocast", "devices"],
    _STATIC: ["schema", "edges", "backward", "values", "compile"],
    _DYNAMIC: ["schema", "edges", "symbolic", "backward", "values", "compile"],
}


def _tests_of(finding: Mapping[str, Any], has_autograd_kernel: bool) -> list[str]:
    """The tests that the finding fails. Where it has an own test, it fails no other one."""
    kind, traced = finding["kind"], re.search(r"\) with (symbolic|compile)\b", finding["example"])
    if not (finding["example"] or finding["symptom"]) or finding["status"] not in ("fail", "xfail"):
        return list(_CHECKS)
    if kind == "no-backward" and not has_autograd_kernel:
        return [_AUTOGRAD]
    if kind in ("no-backward", "backward", "values") or traced:
        return []
    if kind in ("mutation", "schema"):
        return [] if finding["symptom"] == _FLAWED_SCHEMA else [_SCHEMA]
    return [_FAKE]


def _overload(op: Any) -> Any:
    import torch

    op = getattr(op, "_opoverload", op)
    if isinstance(op, torch._ops.OpOverloadPacket):
        if len(op.overloads()) != 1:
            raise RuntimeError(f"{op} has several overloads; name one, such as {op}.default")
        op = getattr(op, op.overloads()[0])
    if not isinstance(op, torch._ops.OpOverload):
        raise ValueError(f"opcheck takes an op such as torch.ops.aten.sin.default, not {type(op)}")
    return op


def _error(message: str, report: Report | None) -> Exception:
    """One that is caught as PyTorch's own is, and as a CheckFailed."""
    from torch.testing._internal.optests import OpCheckError

    error: Exception = type("OpCheckError", (CheckFailed, OpCheckError), {})(message, report)
    return error


def _ours(
    op: Any, args: Sequence[Any], kwargs: dict[str, Any], tests: list[str], options: dict[str, Any]
) -> tuple[dict[str, Any], set[str]]:
    """The failure of each test that fails, and the tests that PyTorch must not run itself."""
    __tracebackhide__ = True
    from .torch import describe, ops

    failure = None
    try:
        describe.require_within_limits(op._schema, args, kwargs)
        report: Report | None = check(
            op, args=args, kwargs=kwargs, other_overloads=False, **options
        )
    except describe.Unspellable as error:
        return _left_to_pytorch(op, f"metagate cannot describe {error}"), set()
    except CheckFailed as caught:
        failure, report = caught, caught.report
    findings = report.findings if report else []
    red = [finding for finding in findings if finding["status"] in ("fail", "xpass", "stale")]
    # That no call or no variation was valid is no fault of the op.
    gaps = [f for f in red if f["status"] == "fail" and not f["example"] and not f["symptom"]]
    if gaps and gaps == red and not options.get("time_limit"):
        return _left_to_pytorch(op, gaps[0]["note"]), set()

    def tests_of(finding: Mapping[str, Any]) -> set[str]:
        own = _tests_of(finding, ops.has_kernel(op, "Autograd", "AutogradCPU", "AutogradCUDA"))
        return set(own).intersection(tests) or {_STATIC, _DYNAMIC}

    failed = set().union(*map(tests_of, red)) if red or not failure else set(tests)
    known = [finding for finding in findings if finding["status"] in ("xfail", "skip")]
    deadly = any(f["kind"] == "crash" and f["status"] != "warn" for f in findings)
    spared = {_STATIC, _DYNAMIC}.union(*map(tests_of, known)) if known else set()
    # CPU tensors may have stood for those of a device, and then PyTorch cannot make the call.
    ran = [side for side in (report.json["sides"] if report else []) if side["status"] == "ran"]
    on_host = not any(getattr(leaf, "is_cuda", False) for leaf in leaves([*args, *kwargs.values()]))
    stood_in = on_host and bool(ran) and all(side["name"] != "torch:cpu" for side in ran)
    stood_in |= on_host and any(side["fallback"] for side in ran)
    return dict.fromkeys(failed, failure), set(tests) if deadly or stood_in else spared


def _left_to_pytorch(op: Any, why: str) -> dict[str, Any]:
    warnings.warn(f"{op} gets only PyTorch's own tests, on this call alone: {why}", stacklevel=4)
    return {}


def _theirs(op: Any, args: Sequence[Any], kwargs: dict[str, Any], test: str, more: Any) -> Any:
    """The result of PyTorch's own test, which has the very tensors."""
    from torch.testing._internal import optests

    if dry.runtime and test in (_SCHEMA, _STATIC, _DYNAMIC):  # These compare values.
        if any(getattr(leaf, "is_cuda", False) for leaf in leaves([*args, *kwargs.values()])):
            return "SUCCESS"
    return optests.opcheck(op, tuple(args), kwargs, test_utils=test, raise_exception=False, **more)[
        test
    ]


def opcheck(
    op: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    test_utils: str | Sequence[str] = (_SCHEMA, _AUTOGRAD, _FAKE, _DYNAMIC),
    raise_exception: bool = True,
    atol: float | None = None,
    rtol: float | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Does what `torch.library.opcheck` does, on the call and on many variations of it.

    Args:
        op: An overload, a packet that has one, or what `torch.library.custom_op` returns.
        args: The arguments of a valid call.
        kwargs: Its keyword arguments.
        test_utils: The names of opcheck's tests, or `"ALL"`.
        raise_exception: Whether the first test that fails raises.
        atol: With `rtol`, how far values may differ beyond their dtype's rounding.
        rtol: See `atol`.
        **options: Those of `metagate.check`, such as `budget` and `expect`.

    Returns:
        For each test, `"SUCCESS"` or the exception that it failed with.

    Raises:
        OpCheckError: PyTorch's own class, for a test that fails. It is a `CheckFailed` too.
    """
    __tracebackhide__ = True
    from .torch.checks import closeness

    if (atol is None) != (rtol is None):
        raise ValueError("opcheck takes both atol and rtol, or neither")
    op = _overload(op)
    kwargs = dict(kwargs or {})
    tests = [test_utils] if isinstance(test_utils, str) else list(test_utils)
    tests = list(_CHECKS) if tests == ["ALL"] else tests
    if not set(tests) <= _CHECKS.keys():
        raise ValueError(f"test_utils must be among {', '.join(_CHECKS)}, but is {test_utils}")
    checks = list(dict.fromkeys(check for test in tests for check in _CHECKS[test]))
    options = {"meta": "fake", "checks": checks, **options}
    with mock.patch.dict(os.environ, {closeness.ALLOWED: f"{rtol or 0} {atol or 0}"}):
        results, expected = _ours(op, args, kwargs, tests, options)
    tolerances = {} if atol is None else {"atol": atol, "rtol": rtol}
    for test in sorted(tests, key=lambda test: test not in results):  # Our failures say more.
        if test not in results and test not in expected:
            results[test] = _theirs(op, args, kwargs, test, tolerances)
        if raise_exception and isinstance(failure := results.get(test), Exception):
            message = f"opcheck(op, ...): {test} failed with {failure}"
            if isinstance(failure, CheckFailed):
                raise _error(message, failure.report) from None
            raise _error(message, None) from failure
    return {test: results.get(test, "SUCCESS") for test in tests}
