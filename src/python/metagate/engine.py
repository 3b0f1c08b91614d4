"""Finds the engine, and runs it with this process or a copy of it as its PyTorch worker."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence

# A worker silences this process's warnings and seeds its generator, until it has finished.
_SERVING = threading.RLock()


def _is_native_program(path: str) -> bool:
    """The package's own `metagate` command is a script, which would only come back here."""
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        return False
    with open(path, "rb") as file:
        return file.read(2) != b"#!"


def find_engine() -> str:
    """The engine that came with this package, else $METAGATE_BINARY, else the one on PATH."""
    folders = [os.path.join(folder, "bin") for folder in sys.modules[__package__].__path__]
    named = os.environ.get("METAGATE_BINARY")
    for folder in folders if named else [*folders, *os.get_exec_path()]:
        if _is_native_program(path := os.path.join(folder, "metagate")):
            return path
    if not named:
        raise FileNotFoundError(
            "the engine is neither in this package nor on PATH; "
            "install the package with pip, or set METAGATE_BINARY to build/metagate"
        )
    if not os.path.isfile(named):
        raise FileNotFoundError(f"METAGATE_BINARY is {named}, but there is no such file")
    return named


def ask(*arguments: str | os.PathLike[str], cwd: str | None = None) -> str:
    """What a command that only reads files prints. Raises ValueError."""
    done = subprocess.run([find_engine(), *arguments], capture_output=True, cwd=cwd)
    if done.returncode:
        raise ValueError(done.stderr.decode(errors="replace").strip())
    return done.stdout.decode(errors="replace")


def run_engine(arguments: Sequence[str], way: str = "none") -> subprocess.CompletedProcess[str]:
    """Runs `metagate ARGUMENTS` to its end. Whatever is raised meanwhile stops it.

    The worker is this process; or with "fork" a copy of it, and with "import" a new one.
    """
    from .torch import worker

    command = [find_engine(), *arguments]
    # Annotations are for a job's log, not for an exception's text.
    environment = {name: value for name, value in os.environ.items() if name != "GITHUB_ACTIONS"}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    with _SERVING, contextlib.ExitStack() as stack:
        out = stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace"))
        err = stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace"))
        with contextlib.ExitStack() as its_ends:
            our_read, its_write = _pipe(its_ends if way == "fork" else stack, its_ends)
            its_read, our_write = _pipe(its_ends, its_ends if way == "fork" else stack)
            if way == "fork":
                stack.callback(
                    _end, worker.serve_in_fork(our_read, our_write, (its_read, its_write))
                )
            engine = subprocess.Popen(
                command + ["--worker-fds", f"{its_read},{its_write}"] * (way != "import"),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                pass_fds=(its_read, its_write),
                env=environment,
            )
        try:
            if way == "none":
                worker.serve_in_process(our_read, our_write)
            engine.wait()
        finally:
            engine.terminate()
            engine.wait()
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(command, engine.returncode, out.read(), err.read())


def _end(leader: int) -> None:
    """Ends a forked worker, and its own forks, one of which may hang in a kernel."""
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError):
            kill(leader, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        os.waitpid(leader, 0)


def _pipe(reader: contextlib.ExitStack, writer: contextlib.ExitStack) -> tuple[int, int]:
    """A pair of sockets, which can carry descriptors. Each is closed with its owner."""
    read_fd, write_fd = (end.detach() for end in socket.socketpair())
    reader.callback(os.close, read_fd)
    writer.callback(os.close, write_fd)
    return read_fd, write_fd
