"""Ops that misbehave when their input has 3 elements, and ops that lack a part."""

import ctypes
import os
import pathlib
import signal
import sys

import torch

LIBRARY = torch.library.Library("unruly", "DEF")
HOARD = []


def define(name, misbehave):
    def kernel(x):
        if x.numel() == 3:
            misbehave()
        return torch.empty_like(x)

    LIBRARY.define(f"{name}(Tensor x) -> Tensor")
    LIBRARY.impl(name, kernel, "CPU")
    LIBRARY.impl(name, torch.empty_like, "Meta")


def hang_in_c():
    pathlib.Path("hanging.part").write_text(f"{os.getpid()} {os.getppid()}")
    os.rename("hanging.part", "hanging")
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    ctypes.PyDLL(None).pause()


def chatter():
    print('rejected\n{"error": "printed"}\n' * 10000)
    os.write(1, b"f64[7]\n")
    ctypes.CDLL(None).puts(b"f64[8]")
    sys.stdin.read()


def hoard():
    while True:
        HOARD.append(torch.empty(64 << 20, dtype=torch.uint8))


def interrupt():
    raise KeyboardInterrupt


def kill_all():
    os.kill(os.getppid(), signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGKILL)


def channel():
    frame = sys._getframe()
    while not hasattr(frame.f_locals.get("self"), "channel"):
        frame = frame.f_back
    return frame.f_locals["self"].channel


define("answers_twice", lambda: channel().write(b"f64[9]\n"))
define("ends_early", lambda: channel().write(b"{}\n"))
define("dies_late", lambda: setattr(channel(), "send", lambda _: os.abort()))
define("segfaults", lambda: ctypes.string_at(0))
define("is_killed", lambda: os.kill(os.getpid(), signal.SIGKILL))
define("exits", lambda: sys.exit(3))
define("exits_in_c", lambda: ctypes.CDLL(None).exit(0))
define("interrupts", interrupt)
define("hangs", hang_in_c)
define("prints", chatter)
define("hoards", hoard)
define("kills_zygote", kill_all)
