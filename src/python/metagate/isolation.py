"""Chooses the process in which `metagate.check` runs an op."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import dry, importing, names
from .torch import gpu, ops, sources


class Isolation(NamedTuple):
    way: str  # "fork", "import" or "none".
    imports: importing.Imports  # The dry side needs them whatever the way.
    why_none: str = ""
    why_no_fork: str = ""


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


def choose(op: str, real: Sequence[str], isolate: bool | str | None) -> Isolation:
    """`real` are the devices that the check runs on."""
    if isolate not in (None, True, False, "fork", "import"):
        raise ValueError(f'isolate takes True, False, "fork" or "import", not {isolate!r}')
    functions = [f for f in _functions(op) if not f.__module__.startswith("torch.")]
    imports = importing.find(op, functions)
    if isolate is False:
        return Isolation("none", imports, "isolate=False")
    if isolate is None and any(map(_shares_state, functions)):
        why = "the op closes over a list, a dict or a set; isolate=True runs it in a fork even so"
        return Isolation("none", imports, why)
    if isolate == "import":
        why = 'isolate="import"'
    elif isolate != "fork" and any(s.removeprefix("torch:") not in ("cpu", dry.SIDE) for s in real):
        why = "a fork cannot use the GPU"
    elif not gpu.forks_can_differentiate():
        why = "a fork can run no backward after this process has"
    else:
        return Isolation("fork", imports)
    # A script is run again only where nothing else will do.
    if imports.why_not or imports.script:
        return Isolation(
            "none", imports, f"{why}, and {imports.why_not or 'the op is defined in __main__'}"
        )
    return Isolation("import", imports, why_no_fork=why)
