"""Deals with a kernel that calls `torch.compile`, and so takes seconds for each new variation."""

import sys

import torch

from . import describe

_NOTE = (
    "its kernel compiles for each new input, so after two compilations it ran eagerly; "
    "set TORCHDYNAMO_DISABLE=1 to save those too"
)
_stopped = False


def _compilations() -> int:
    utils = sys.modules.get("torch._dynamo.utils")
    return int(utils.counters["stats"]["unique_graphs"]) if utils else 0


def start() -> None:
    """Call it in a worker of its own, before the first kernel."""
    if _compilations():
        sys.modules["torch._dynamo.utils"].counters.clear()


def notice() -> str:
    """Call it after each call of a kernel. It gives a remark once it has stopped the compiling."""
    global _stopped
    if _stopped or _compilations() < 2:
        return ""
    _stopped = True
    if hasattr(torch.compiler, "set_stance"):
        torch.compiler.set_stance("force_eager")
    else:
        torch._dynamo.config.disable = True
    return describe.remark("notes", _NOTE)
