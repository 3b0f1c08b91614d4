"""A process that the engine started: it forks a worker on request, and caps that one's memory."""

from __future__ import annotations

import contextlib
import gc
import logging
import os
import resource
import signal
import warnings
from collections.abc import Callable

from .channel import Channel, Message

# What a worker may allocate, beyond this many times the bytes of a batch's largest tensor.
MEMORY_ALLOWANCE = 2 << 30
_COPIES = 4


def prepare_to_import() -> None:
    """Call it before importing a large library that is then forked."""
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    remove_openmp_file(os.getpid())  # That of an earlier process with this id.
    gc.disable()  # The import makes a great many objects and little garbage.
    warnings.simplefilter("ignore")


def remove_openmp_file(pid: int) -> None:
    """Call it for a process that does not end normally: one that is killed, or uses `os._exit`.

    LLVM's and Intel's OpenMP, which conda's PyTorch has, make this file for each process and each
    fork, only to notice a second copy of themselves, and remove it at a normal exit. If a kill has
    left one empty, the next process with that id dies of SIGBUS.
    """
    for folder in ("/dev/shm", "/tmp"):
        with contextlib.suppress(OSError):
            os.unlink(f"{folder}/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")


class Process:
    """This process, which is the worker's own to change and is replaced when an op harms it."""

    def __init__(self, allowance: int = MEMORY_ALLOWANCE) -> None:
        self._allowance = allowance
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        self.has_called = False
        self._data_limits = resource.getrlimit(resource.RLIMIT_DATA)
        self._data_at_rest = 0
        self._dying: list[int] = []

    def fork(self, channel: Channel, serve: Callable[[Channel], None]) -> Message:
        read_fd, write_fd = channel.fds
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # An import may have taken the children.
        gc.freeze()  # Or a collection in the child would copy every page.
        pid = os.fork()
        if pid == 0:
            try:
                remove_openmp_file(os.getpid())
                channel.close()
                serve(Channel.private(read_fd, write_fd))
                os._exit(0)
            finally:
                os._exit(1)
        os.close(read_fd)
        os.close(write_fd)
        return {"pid": pid}

    def end(self, request: Message) -> Message:
        os.kill(request["pid"], signal.SIGKILL)
        reply: Message = {}
        if request["wait"]:
            while self._dying:
                os.waitpid(self._dying.pop(), 0)
            reply["status"] = os.waitpid(request["pid"], 0)[1]
        else:  # Its memory takes a while to free, and others want forks.
            dying = [*self._dying, request["pid"]]
            self._dying = [pid for pid in dying if os.waitpid(pid, os.WNOHANG)[0] == 0]
        remove_openmp_file(request["pid"])
        return reply

    def prepare(self, on_host: bool, largest_bytes: int) -> None:
        """Call it before each batch: whether no accelerator is involved, and its largest input."""
        if not self.has_called:
            self.has_called = True
            gc.freeze()
            gc.set_threshold(20000)
            gc.enable()
            logging.disable()  # A meta side may log a traceback for each refusal.
            warnings.resetwarnings()
            warnings.simplefilter("ignore")
            with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
                file.write("1000")
        soft, hard = self._data_limits
        if on_host:
            self._data_at_rest = self._data_at_rest or _data_bytes()
            cap = self._data_at_rest + self._allowance + _COPIES * largest_bytes
            soft = cap if soft == resource.RLIM_INFINITY else min(soft, cap)
        else:
            self._data_at_rest = 0  # An accelerator's runtime maps far more than it uses.
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def _data_bytes() -> int:
    with open("/proc/self/statm", "rb") as file:
        return int(file.read().split()[5]) * resource.getpagesize()
