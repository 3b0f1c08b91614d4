"""PyTorch as a subject.

One process imports PyTorch and the user's ops, and calls none. It forks a single-threaded worker
for each job and op, to confirm a finding, and after a crash. A dispatcher op's kernel has a worker
apart from the meta sides, so that it cannot damage them. If an import has started an accelerator,
or has run a backward where there is one, each worker is a new interpreter instead.

An op is `crashed` if it dies, exits, loses its device, or on the host allocates more than 2 GiB
plus four times the batch's largest input. It is `not-applicable` if it exhausts a GPU, needs data
on `meta`, or returns a sparse, nested or quantized tensor. A fake that reads data is `rejected`,
unless it is PyTorch's own, and a custom op's kernel never stands in for a `missing` fake.
"""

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
    fakes,
    fills,
    gpu,
    ops,
    recompiling,
    reproducer,
    sides,
    sources,
)
from .checks import impact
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
        self.handlers["schemas"] = self._schemas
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

    def _schemas(self, request: Message) -> Message:
        schemas = ops.schemas(request["names"])
        for schema in (each for each in schemas if not each["builtin"]):
            op = ops.find_overload(schema["name"])
            sources.adopt_modules_of(op.namespace)
            schema.update(fakes.flaws(op), declaration=fakes.declaration(op))
        return {"schemas": schemas}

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
        # GNU's OpenMP would wait for the threads that an import has started, which did not come
        # along. And PyTorch makes its pool anew, and aborts if autograd's threads race to.
        torch.set_num_threads(1)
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
            self.unseeded[side.device] = side.saved_generators()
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
        attempt = self._batch({**request, "checks": [checks.WATCHING]}).accepted_attempt()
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
        # This log ignores that, and pytest would print its empty records under a failure.
        stack.enter_context(mock.patch.object(logging.getLogger("torch.__trace"), "disabled", True))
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
        stack.enter_context(contextlib.suppress(BrokenPipeError, ConnectionResetError))
        worker = TorchWorker()
        try:
            worker.serve(Channel(read_fd, write_fd))
        finally:
            for restore in reversed(worker.unseeded.values()):
                restore()
