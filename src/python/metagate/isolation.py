"""Chooses the process in which `metagate.check` runs an op."""

from __future__ import annotations

import collections
import os
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from . import names
from .torch import ops, sources


class Isolation(NamedTuple):
    way: str  # "fork", "import" or "none".
    flags: Sequence[str] = ()  # What makes a new interpreter find the op.
    why_none: str = ""


def _functions(op: str) -> list[Any]:
    named = [name for name in ops.dispatcher_names() if names.is_named(name, [op])]
    found = (sources.registered(ops.find_overload(name)).values() for name in named)
    return [
        function for functions in found for function in functions if hasattr(function, "__code__")
    ]


def _shares_state(function: Any) -> bool:
    """Whether it closes over something in which it may leave notes for its test."""
    kinds = (list, dict, set, collections.deque)
    try:
        return any(isinstance(cell.cell_contents, kinds) for cell in function.__closure__ or ())
    except ValueError:  # A cell is still empty.
        return False


def _by_import(op: str, functions: Sequence[Any]) -> Isolation:
    modules = dict.fromkeys(function.__module__ for function in functions)
    if "__main__" in modules:
        return Isolation(
            "none", why_none="a fork cannot use the GPU, and the op is defined in __main__"
        )
    # A library that registers its ops in C++ is most often named as they are.
    namespace = op.partition("::")[0]
    modules.update({namespace: None} if namespace in sys.modules else {})
    flags = [f"--python={sys.executable}"]
    flags += [f"--load={path}" for path in sorted(torch.ops.loaded_libraries) if not modules]
    for name in modules:
        module = sys.modules.get(name)
        file = getattr(module, "__file__", None)
        in_package = "." in name or hasattr(module, "__path__")
        flags.append(f"--import={os.path.abspath(file) if file and not in_package else name}")
    return Isolation("import", flags)


def choose(op: str, real: Sequence[str], isolate: bool | str | None) -> Isolation:
    """`real` are the devices that the check runs on."""
    if isolate not in (None, True, False, "fork", "import"):
        raise ValueError(f'isolate takes True, False, "fork" or "import", not {isolate!r}')
    if isolate is False:
        return Isolation("none", why_none="isolate=False")
    functions = [f for f in _functions(op) if not f.__module__.startswith("torch.")]
    if isolate is None and any(map(_shares_state, functions)):
        why = "the op closes over a list, a dict or a set; isolate=True runs it in a fork even so"
        return Isolation("none", why_none=why)
    on_host = all(side.removeprefix("torch:") == "cpu" for side in real)
    if isolate == "fork" or (on_host and isolate != "import"):
        return Isolation("fork")
    return _by_import(op, functions)
