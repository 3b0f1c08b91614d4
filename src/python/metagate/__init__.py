"""Checks an op's meta function, or fake, against what its kernel really returns.

    metagate.check(my_op, (torch.randn(4, 6), 2.0))

Importing this package does not import PyTorch.
"""

from __future__ import annotations

import importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .api import check
    from .decorators import Expectation, expected_failure, skip
    from .drop_in import opcheck
    from .dry import start_dry_cuda
    from .per_op import op_tests
    from .report import CheckFailed, Report
    from .torch.capture.session import capture

__all__ = [
    "CheckFailed",
    "Expectation",
    "Report",
    "capture",
    "check",
    "expected_failure",
    "op_tests",
    "opcheck",
    "skip",
    "start_dry_cuda",
]

# The launcher and every worker import this package, and need none of these.
_MODULES = {
    "CheckFailed": "report",
    "Expectation": "decorators",
    "Report": "report",
    "capture": "torch.capture.session",
    "check": "api",
    "expected_failure": "decorators",
    "op_tests": "per_op",
    "opcheck": "drop_in",
    "skip": "decorators",
    "start_dry_cuda": "dry",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)

    def __dir__() -> list[str]:
        return __all__
