"""Runs a case under its checks. They only observe: the engine judges their remarks."""

from __future__ import annotations

import copy
import functools

import torch

from ...worker.channel import explain
from .. import describe, failures, gpu, sources
from ..attempt import Attempt, NotApplicable
from . import backward, compiled, data, effects, symbolic, values
from .promises import Numbers

WATCHING = "schema"  # The one that asks more of every call.
OF_VALUES = ("values", "compile")  # These need inputs whose elements all differ.


def supported(side: str) -> list[str]:
    """The checks that the side can take part in, with this release of PyTorch."""
    if side == "meta":
        return ["schema"]
    checks = ["schema", "symbolic", "backward", "autocast", "devices"]
    if torch.__version__ >= (2, 4):  # Earlier ones promise other things, and compile less.
        checks += ["data"] if side.startswith("fake") else ["data", "compile"]
    return checks if side.startswith("fake") else [*checks, "values", "inference"]


@functools.cache
def warm_up() -> None:
    """Makes the imports of a first trace. A backward would start threads, and forbid a fork."""
    if "compile" in supported("cpu"):
        with gpu.hidden():
            compiled.compile_function(lambda x: x.new_empty(x.shape[0] // 2))(torch.ones(4, 3))


def outcome(attempt: Attempt, remarks: bool) -> str:
    """Raises what the op does."""
    settings, side = attempt.call.settings, attempt.side
    if "symbolic" in settings and side.predicts:
        return symbolic.outcome(attempt)
    if "backward" in settings:
        return backward.outcome(attempt)
    if "values" in settings:
        return values.outcome(attempt)
    if "compile" in settings:
        with values.poisoning("values" in side.observes):
            return compiled.outcome(attempt)
    if "inference" in settings:
        return _inference(attempt)
    if "data" in settings and not side.predicts:
        return data.outcome(attempt)
    if "autocast" in settings:
        with torch.autocast(side.device.type, dtype=settings["autocast"], cache_enabled=False):
            return _plain(attempt)
    if "devices" in settings and side.predicts and side.device.type == "cpu":
        attempt = attempt.but(side=copy.copy(side))
        attempt.side.device = torch.device("cuda", 0)
        with gpu.hidden():
            return _plain(attempt)
    return _plain(attempt, watched=remarks and attempt.watched and not settings)


def _inference(attempt: Attempt) -> str:
    """The plain call goes first, so that what the op keeps is not made of inference tensors."""
    text = _plain(attempt)
    try:
        with torch.inference_mode():
            attempt.invoke(attempt.build())
    except NotApplicable:
        raise
    except Exception as error:
        if failures.classify(error, attempt.side, None)[0] in ("crashed", "not-applicable"):
            raise
        return text + describe.remark("fails", "inference", explain(error), *sources.callers(error))
    return text


def _plain(attempt: Attempt, watched: bool = False) -> str:
    arguments = attempt.build()
    before = effects.snapshot(attempt, arguments) if watched else {}
    result = attempt.invoke(arguments)
    text = Numbers(attempt).describe(arguments, result)
    if not watched:
        return text
    text += effects.remarks(attempt, arguments, before, result)
    if attempt.side.predicts:
        return text
    reuse = effects.watch_memory(attempt, arguments, result)
    del result
    return text + reuse()
