"""PyTorch as a subject."""

from __future__ import annotations

import contextlib
import faulthandler
import logging
import os
import select
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch

from .. import dry
from ..worker import Worker
from ..worker.channel import Channel, Message, UsageError, explain
from . import (
    calls,
    checks,
    describe,
    fills,
    gpu,
    impact,
    ops,
    recompiling,
    reproducer,
    sides,
    sources,
)
from .refusals import Refusals
from .reproducer import show

_SIDES: list[Message] = [
    {"name": "meta", "role": "meta", "default": True, "twin": "fake"},
    {"name": "fake", "role": "meta", "default": True},
    {"name": "fake-symbolic", "role": "meta"},
    {"name": "cpu", "role": "real", "default": True},
    {
        "name": "cuda",
        "role": "real",
        "default": True,
        "device": "cuda",
        "observes": sides.Cuda.observes,
    },
    {
        "name": dry.SIDE,
        "role": "real",
        "fallback": True,
        "device": "cuda",
        "observes": sides.DryCuda.observes,
    },
]


class TorchWorker(Worker):
    folders = (os.path.dirname(torch.__file__),)
    greeting = {
        "subject": "torch",
        "version": str(torch.__version__),
        "sides": [{**side, "checks": checks.supported(side["name"])} for side in _SIDES],
        "has": ["strides", "devices", "promotion", "schemas", "reproducers", "sources", "compiler"],
        "dtypes": sorted(describe.DTYPES.keys() - describe.STANDARD_DTYPES.keys()),
        "ufuncs": ops.ufuncs(),
        "other_data": len(fills.OTHER_DATA),
    }

    def __init__(self, why_not_dry: str = "") -> None:
        """`why_not_dry` says why a worker that was started for the dry side could not become so."""
        super().__init__()
        self._why_not_dry = why_not_dry
        self._askers: list[str] = []  # The files that looked for a GPU during the user's imports.
        self.unseeded: dict[Any, Callable[[], None]] = {}  # By device: what undoes the seeding.
        self._opened: list[str] = []
        self._refusals = Refusals()
        self.handlers["names"] = self._names
        self.handlers["schemas"] = lambda request: {"schemas": ops.schemas(request["names"])}
        self.handlers["reproduce"] = self._reproduce
        self.handlers["locate"] = self._locate
        self.handlers["compile"] = self._compile

    def open(self, request: Message) -> Message:
        reply = sides.probe(request["side"], self._why_not_dry)
        if not reply.keys() & {"unavailable", "own_worker"}:
            self._opened.append(request["side"])
        return reply

    def _names(self, request: Message) -> Message:
        partial = any(map(sources.is_users, self._askers)) and not torch.cuda.is_available()
        return {"names": ops.dispatcher_names(), "partial": partial}

    def load(self, request: Message) -> Message:
        before = set(sys.modules)
        if (path := request.get("library")) is None:
            with gpu.noting_questions(self._askers):
                super().load(request)
        elif not os.path.isfile(path):
            raise UsageError(f"--load {path}: no such file")
        else:
            try:
                torch.ops.load_library(os.path.abspath(path))
            except Exception as error:
                raise UsageError(f"--load {path}: {explain(error.__cause__ or error)}") from None
        sides.warm_up("meta")  # A custom op's kernel needs the same slow imports.
        checks.warm_up()
        if torch.cuda.is_available():
            gpu.warm_up_triton([sys.modules[name] for name in sys.modules.keys() - before])
        return {} if gpu.forks_can_differentiate() else {"forks": False}

    def serve_as_fork(self, channel: Channel) -> None:
        for side in self._opened:  # A spare copies the pages that it will need as it waits.
            if not select.select([channel.read_fd], [], [], 0)[0]:
                sides.call_once(side)
        super().serve_as_fork(channel)

    def run(self, request: Message) -> None:
        self._batch(request, self.channel if self.process else None).run(self.channel.write)

    def _batch(self, request: Message, channel: Channel | None = None) -> calls.Batch:
        side = sides.make(request["side"], request["target"])
        batch = calls.Batch(request, side, self.process is not None, self._refusals, channel)
        if not side.predicts and side.device not in self.unseeded:
            state = side.random_state()
            self.unseeded[side.device] = lambda: side.set_random_state(state)
            side.seed()
        if self.process:
            if not self.process.has_called:
                recompiling.start()
            on_host = bool(dry.runtime) or side.device.type in ("cpu", "meta")
            self.process.prepare(on_host, batch.largest_bytes())
        return batch

    def _locate(self, request: Message) -> Message:
        batch = self._batch(request)
        return sources.locate(batch.first_function(), lambda done: batch.run(lambda _: None, done))

    def _compile(self, request: Message) -> Message:
        attempt = self._batch({**request, "checks": ["schema"]}).accepted_attempt()
        return dict(zip(("impact", "detail"), impact.impact(attempt)))

    def _reproduce(self, request: Message) -> Message:
        self._batch(request)  # It limits the memory, as the script then does.
        self.channel.send({"draft": reproducer.script(request, None)})
        if request["kind"] != "crash":
            answers = [show.answer(request, request[role]) for role in ("side", "meta")]
            self.channel.send({"draft": reproducer.script(request, answers)})
        return {}


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        stack.enter_context(torch.inference_mode(False))
        yield


def serve_in_fork(read_fd: int, write_fd: int, others: Sequence[int]) -> int:
    """Starts a copy of this process that serves, as the leader of a process group; gives its id.

    `read_fd` is a Unix socket. The copy closes the `others`.
    """
    with _quiet(), mock.patch.dict(os.environ, gpu.ASK_WITHOUT_STARTING):
        sides.warm_up("meta")  # Here, the next check finds the imports made.
        checks.warm_up()
        sys.stdout.flush()
        sys.stderr.flush()
        if pid := os.fork():
            return pid
        try:
            os.setsid()
            for descriptor in others:
                os.close(descriptor)
            faulthandler.disable()
            sys.settrace(None)
            torch.set_num_threads(1)  # OpenMP's threads did not come along.
            TorchWorker().main(Channel.private(read_fd, write_fd, receives_fds=True))
        finally:
            os._exit(1)


def serve_in_process(read_fd: int, write_fd: int) -> None:
    with _quiet(), contextlib.ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[]))
        stack.enter_context(contextlib.suppress(BrokenPipeError, ConnectionResetError))
        worker = TorchWorker()
        try:
            worker.serve(Channel(read_fd, write_fd))
        finally:
            for restore in worker.unseeded.values():
                restore()
