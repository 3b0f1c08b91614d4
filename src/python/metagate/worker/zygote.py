"""A process that imports PyTorch once and forks a worker whenever the engine asks for one."""

from __future__ import annotations

import contextlib
import gc
import logging
import os
import resource
import select
import signal
import warnings

import torch

from metagate.worker import loading, sides
from metagate.worker.channel import Channel, Message
from metagate.worker.server import Server

# What a worker may allocate, beyond this many times the bytes of a batch's largest tensor.
_MEMORY_ALLOWANCE = 2 << 30
_COPIES = 4


def _data_bytes() -> int:
    with open("/proc/self/statm", "rb") as file:
        return int(file.read().split()[5]) * resource.getpagesize()


class _Zygote(Server):
    """A server whose process is its own to change, and is replaced when an op harms it."""

    isolated = True

    def __init__(self, channel: Channel) -> None:
        super().__init__(channel)
        self._data_limits = resource.getrlimit(resource.RLIMIT_DATA)
        self._data_at_rest = 0
        self._dying: list[int] = []
        self._opened: list[str] = []
        self.handlers.update(open=self._open, load=self._load, fork=self._fork, end=self._end)

    def _open(self, request: Message) -> Message:
        self._opened.append(request["side"])
        return sides.probe(request["side"])

    def _load(self, request: Message) -> Message:
        if "library" in request:
            loading.load_library(request["library"])
        else:
            loading.import_ops(request["import"])
        sides.warm_up("meta")  # A custom op's kernel needs the same slow imports.
        return {}

    def _fork(self, request: Message) -> Message:
        read_fd, write_fd = self.channel.fds
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # An import may have taken the children.
        gc.freeze()  # Or a collection in the child would copy every page.
        pid = os.fork()
        if pid == 0:
            try:
                self.channel.close()
                self.channel = Channel(read_fd, write_fd)
                os.set_inheritable(read_fd, False)
                os.set_inheritable(write_fd, False)
                for side in self._opened:  # A spare copies the pages that it will need as it waits.
                    if not select.select([read_fd], [], [], 0)[0]:
                        sides.call_once(side)
                self.serve()
                os._exit(0)
            finally:
                os._exit(1)
        os.close(read_fd)
        os.close(write_fd)
        return {"pid": pid}

    def _end(self, request: Message) -> Message:
        os.kill(request["pid"], signal.SIGKILL)
        if not request["wait"]:  # Its memory takes a while to free, and others want forks.
            dying = [*self._dying, request["pid"]]
            self._dying = [pid for pid in dying if os.waitpid(pid, os.WNOHANG)[0] == 0]
            return {}
        while self._dying:
            os.waitpid(self._dying.pop(), 0)
        return {"status": os.waitpid(request["pid"], 0)[1]}

    def prepare(self, on_host: bool, largest_bytes: int) -> None:
        if not gc.isenabled():
            gc.freeze()
            gc.set_threshold(20000)
            gc.enable()
            logging.disable()  # Fake tensors log a traceback for each refusal.
            warnings.resetwarnings()
            warnings.simplefilter("ignore")
            torch.default_generator.manual_seed(0)
            with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
                file.write("1000")
        soft, hard = self._data_limits
        if on_host:
            self._data_at_rest = self._data_at_rest or _data_bytes()
            cap = self._data_at_rest + _MEMORY_ALLOWANCE + _COPIES * largest_bytes
            soft = cap if soft == resource.RLIM_INFINITY else min(soft, cap)
        else:
            self._data_at_rest = 0  # An accelerator's runtime maps far more than it uses.
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def serve(channel: Channel) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    torch.set_num_threads(1)
    zygote = _Zygote(channel)
    zygote.greet()
    zygote.serve()
    os._exit(0)
