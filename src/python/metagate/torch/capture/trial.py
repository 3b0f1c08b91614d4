"""Finds out whether an op accepts a call, by making it."""

from __future__ import annotations

import contextlib
import os
import resource
import select
import signal
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ...worker.forking import remove_openmp_file
from ...worker.notation import Layout
from .. import fills, ops
from ..describe import OWN_DEVICE, Call

Fill = Sequence[float]
"""Numbers to repeat through a tensor."""

HOSTILE: Fill = (-(1 << 40) - (1 << 30) - (1 << 14) - 100,)
"""No op takes this as an index, an offset or a count. Cut to fewer bits, it is still negative."""

_SECONDS_PER_TRIAL = 10
_SECONDS_PER_OP = 30

in_child = False
"""Whether this process was forked for a trial, so that its calls are not the program's."""


def succeeds(call: Call, values: Mapping[int, torch.Tensor], integers: Sequence[Fill]) -> bool:
    """Whether the op returns, in this process, with each of these fills for its integers.

    The tensors are new, and have `values` at those positions. A call that ran on an accelerator is
    only put to the meta function.
    """
    for floats in (fills.FRACTIONS, fills.POSITIVE):  # The worker tries both.
        with contextlib.suppress(Exception):
            for fill in integers:
                _run(call, values, floats, fill)
            return True
    return False


def _run(call: Call, values: Mapping[int, torch.Tensor], floats: Fill, integers: Fill) -> None:
    device = "cpu" if call.device == "cpu" else "meta"
    tensors = [
        _build(t, values.get(position), floats if fills.is_inexact(t.dtype) else integers, device)
        for position, (_, t) in enumerate(call.tensors())
    ]
    live = call.with_tensors(tensors).map(
        lambda leaf: torch.device(device) if leaf is OWN_DEVICE else leaf
    )
    ops.find_overload(call.op)(
        *(a.value for a in live.arguments if not a.by_keyword),
        **{a.name: a.value for a in live.arguments if a.by_keyword},
    )


class Trials:
    """Tries calls of one op, each in a forked process, within a budget of time.

    The program that is captured is out of the op's reach there: its memory, its random numbers and
    its open files.
    """

    def __init__(self) -> None:
        self._seconds_left: float = _SECONDS_PER_OP

    def accepts(
        self, call: Call, values: Mapping[int, torch.Tensor], integers: Sequence[Fill]
    ) -> bool:
        if self._seconds_left <= 0:
            return False
        start = time.monotonic()
        seconds = min(_SECONDS_PER_TRIAL, self._seconds_left)
        accepted = _holds_in_child(lambda: succeeds(call, values, integers), seconds)
        self._seconds_left -= time.monotonic() - start
        return accepted


def _build(layout: Layout, values: torch.Tensor | None, fill: Fill, device: str) -> Any:
    pattern = torch.tensor(fill, device="cpu").to(layout.dtype)
    storage = pattern.repeat(layout.extent // len(pattern) + 1)
    if values is not None and layout.elements:
        places = torch.arange(layout.extent, device="cpu")
        places = places.as_strided(layout.sizes, layout.strides, layout.offset)
        storage[places.flatten()] = values.flatten().to(layout.dtype)
    storage = storage.to(layout.device or device)
    return storage.as_strided(layout.sizes, layout.strides, layout.offset)


def _holds_in_child(test: Callable[[], bool], seconds: float) -> bool:
    answer, answering = os.pipe()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About threads; a deadlock costs only the time limit.
            child = os.fork()
            if child == 0:
                try:
                    _isolate(answering, seconds)
                    os.write(answering, b"y" if test() else b"n")
                finally:
                    os._exit(0)
    except OSError:
        os.close(answer)
        return False
    finally:
        os.close(answering)
    finished = False
    try:
        waiting = select.poll()
        waiting.register(answer, select.POLLIN)
        finished = bool(waiting.poll(seconds * 1000))
        return finished and os.read(answer, 1) == b"y"
    finally:
        os.close(answer)
        with contextlib.suppress(ChildProcessError, ProcessLookupError):  # The program may reap it.
            if not finished:
                os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        remove_openmp_file(child)


def _isolate(kept_descriptor: int, seconds: float) -> None:
    global in_child
    in_child = True
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(int(seconds) + 2)  # In case the parent is gone by then.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor != kept_descriptor:
            os.dup2(nowhere, descriptor)
    torch.set_num_threads(1)  # OpenMP's threads did not come along.
