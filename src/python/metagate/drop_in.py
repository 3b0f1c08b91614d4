"""`metagate.opcheck`: `torch.library.opcheck`'s interface to `metagate.check`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .api import check
from .report import CheckFailed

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
    kind, checks = finding["kind"], finding["example"].rpartition(") with ")[2]
    if not finding["example"] or finding["status"] != "fail":
        return list(_CHECKS)
    if kind == "no-backward" and not has_autograd_kernel:
        return [_AUTOGRAD]
    if kind in ("no-backward", "backward", "values") or checks.startswith(("symbolic", "compile")):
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


def _error(message: str, failure: CheckFailed) -> Exception:
    """One that is caught as PyTorch's own is, and as a CheckFailed."""
    from torch.testing._internal.optests import OpCheckError

    error: Exception = type("OpCheckError", (CheckFailed, OpCheckError), {})(
        message, failure.report
    )
    return error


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
    from .torch import ops
    from .torch.checks import closeness

    if (atol is None) != (rtol is None):
        raise ValueError("opcheck takes both atol and rtol, or neither")
    op = _overload(op)
    tests = [test_utils] if isinstance(test_utils, str) else list(test_utils)
    tests = list(_CHECKS) if tests == ["ALL"] else tests
    if not set(tests) <= _CHECKS.keys():
        raise ValueError(f"test_utils must be among {', '.join(_CHECKS)}, but is {test_utils}")
    results: dict[str, Any] = dict.fromkeys(tests, "SUCCESS")
    options = {"meta": "fake", "checks": [c for test in tests for c in _CHECKS[test]], **options}
    allowed = closeness.ALLOWED.set((rtol or 0.0, atol or 0.0))
    try:
        check(op, args=args, kwargs=kwargs, **options)
        return results
    except CheckFailed as caught:
        failure = caught
    finally:
        closeness.ALLOWED.reset(allowed)

    findings = failure.report.findings if failure.report else []
    red = [finding for finding in findings if finding["status"] in ("fail", "xpass", "stale")]
    failed = set() if red else set(tests)
    for finding in red:
        own = set(_tests_of(finding, ops.has_kernel(op, "Autograd", "AutogradCPU", "AutogradCUDA")))
        failed |= own.intersection(tests) or {_STATIC, _DYNAMIC}
    for test in (test for test in tests if test in failed):
        if raise_exception:
            raise _error(f"opcheck(op, ...): {test} failed with {failure}", failure) from None
        results[test] = failure
    return results
