"""The lines that pass between the engine and a worker."""

from __future__ import annotations

import json
import os
import socket
import sys
from typing import Any

PROTOCOL = 2

Message = dict[str, Any]


class UsageError(Exception):
    """The user's input is at fault, and not the worker or an op."""


class Channel:
    """One end of a connection. With `receives_fds`, `read_fd` is a Unix socket."""

    def __init__(self, read_fd: int, write_fd: int, receives_fds: bool = False) -> None:
        self.read_fd = read_fd
        self.write_fd = write_fd
        self.fds: list[int] = []  # Those that came with the last request.
        self._socket = socket.socket(fileno=read_fd) if receives_fds else None
        self._owner = os.getpid()

    @staticmethod
    def private(read_fd: int, write_fd: int, receives_fds: bool = False) -> Channel:
        """One that the programs which an op starts do not inherit."""
        os.set_inheritable(read_fd, False)
        os.set_inheritable(write_fd, False)
        return Channel(read_fd, write_fd, receives_fds)

    @staticmethod
    def from_environment() -> Channel:
        if "METAGATE_FDS" not in os.environ:
            sys.exit("this is a worker; give its command to `metagate check --worker`")
        read_fd, write_fd = map(int, os.environ.pop("METAGATE_FDS").split(","))
        return Channel.private(read_fd, write_fd, receives_fds=True)

    def read(self) -> Message | None:
        """The next request, or None once the engine has gone. It sends one at a time."""
        pieces = [b""]
        self.fds = []
        while not pieces[-1].endswith(b"\n"):
            if self._socket is None:
                piece = os.read(self.read_fd, 1 << 16)
            else:
                piece, fds, _, _ = socket.recv_fds(self._socket, 1 << 16, 2)
                self.fds += fds
            if not piece:
                return None
            pieces.append(piece)
        request: Message = json.loads(b"".join(pieces).decode(errors="replace"))
        return request

    def write(self, line: bytes) -> None:
        if os.getpid() != self._owner:  # An op has forked, and its child has returned too.
            os._exit(0)
        while line:
            line = line[os.write(self.write_fd, line) :]

    def send(self, message: Message) -> None:
        self.write(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")

    def close(self) -> None:
        if self._socket is None:
            os.close(self.read_fd)
        else:
            self._socket.close()
        os.close(self.write_fd)


def one_line(text: str, limit: int = 300) -> str:
    """The start of a message, with its white space and control characters folded."""
    text = text[: 2 * limit]
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in text)
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def explain(error: BaseException) -> str:
    return one_line(f"{type(error).__name__}: {error}")
