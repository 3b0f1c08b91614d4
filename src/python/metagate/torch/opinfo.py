"""Takes examples from OpInfo: `python -m metagate.torch.opinfo FOLDER JOBS SECONDS GLOB...`

It writes FOLDER/examples.txt, and FOLDER/result.json with one of:

    {"unavailable": WHY}
    {"unknown": GLOB, "names": [NAME, ...]}
    {"sources": [{"name": NAME, "ops": [OP, ...], "reason": WHY_NO_OPS}, ...]}
"""

from __future__ import annotations

import fnmatch
import gc
import inspect
import json
import math
import mmap
import os
import pathlib
import resource
import signal
import sys
import traceback
import zlib
from collections.abc import Sequence
from typing import Any

from ..worker import forking
from .capture import examples

_MOST_DEATHS = 16  # Of the processes for one entry.


def full_name(entry: Any) -> str:
    variant = entry.variant_test_name
    return f"{entry.name}.{variant}" if variant else str(entry.name)


class _Task:
    """One entry, run in a forked process; after a crash, in another that avoids that step."""

    def __init__(self, entry: Any, result: pathlib.Path, seconds: float) -> None:
        self._entry = entry
        self._result = result
        self._seconds = seconds
        self._fatal: list[bytes] = []
        self._parent = os.getpid()

    def start(self) -> int:
        self._step = mmap.mmap(-1, 4)  # Shared with the child, which writes its step's hash there.
        child = os.fork()
        if child == 0:
            try:
                self._work()
            except BaseException:
                reason = f"collecting its calls raised {traceback.format_exc(0).splitlines()[-1]}"
                self._result.write_text(json.dumps([[], reason]))
            finally:
                os._exit(0)
        return child

    def should_restart(self, status: int) -> bool:
        if status == 0 and self._result.exists():
            return False
        self._fatal.append(self._step[:])
        if len(self._fatal) < _MOST_DEATHS:
            return True
        self._result.write_text(json.dumps([[], "its samples keep crashing or hanging"]))
        return False

    def read(self) -> tuple[list[examples.Example], str]:
        found, reason = json.loads(self._result.read_text())
        return [examples.Example(*fields) for fields in found], reason

    def _work(self) -> None:
        from . import opinfo_entry

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)
        collected = opinfo_entry.collect(self._entry, self._guard)
        signal.alarm(0)
        self._result.write_text(json.dumps(collected))

    def _guard(self, step: str) -> bool:
        if os.getppid() != self._parent:
            os._exit(1)
        self._step[:] = digest = zlib.crc32(step.encode()).to_bytes(4, "little")
        signal.alarm(math.ceil(self._seconds))
        return digest not in self._fatal


def collect(entries: Sequence[Any], folder: pathlib.Path, jobs: int, seconds: float) -> Any:
    """Writes the entries' examples, and returns what became of each entry."""
    tasks = [_Task(entry, folder / f"{i}.json", seconds) for i, entry in enumerate(entries)]
    waiting = tasks[::-1]
    running: dict[int, _Task] = {}
    while waiting or running:
        while waiting and len(running) < jobs:
            task = waiting.pop()
            running[task.start()] = task
        child, status = os.wait()
        forking.remove_openmp_file(child)
        if child in running and (task := running.pop(child)).should_restart(status):
            waiting.append(task)
        _show_progress(len(tasks) - len(waiting) - len(running), len(tasks))
    everything, sources = [], []
    for entry, task in zip(entries, tasks):
        found, reason = task.read()
        everything += found
        ops = sorted({example.op.partition(".")[0] for example in found})
        sources.append({"name": full_name(entry), "ops": ops, "reason": reason})
    examples.write(folder / "examples.txt", examples.distinct(everything))
    return sources


def _show_progress(done: int, total: int) -> None:
    line = f"collected {done} of {total} OpInfo entries"
    if sys.stderr.isatty():
        print("\r\033[K" + line * (done < total), end="", file=sys.stderr, flush=True)
    elif done and done % 100 == 0:
        print(line, file=sys.stderr, flush=True)


def _selects(glob: str, entry: Any) -> bool:
    return any(fnmatch.fnmatchcase(name, glob) for name in (entry.name, full_name(entry)))


def _run(folder: pathlib.Path, jobs: int, seconds: float, globs: Sequence[str]) -> Any:
    forking.prepare_to_import()
    try:
        import torch
        from torch.testing._internal.common_methods_invocations import op_db

        from . import opinfo_entry  # noqa: F401 (once, not in each child)
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        advice = f"install it with `{sys.executable} -m pip install {package}`"
        if package == "torch":
            advice = "name an interpreter that has PyTorch with --python"
        return {"unavailable": f"OpInfo needs {error.name}, which {sys.executable} lacks; {advice}"}
    except Exception as error:
        return {"unavailable": f"importing PyTorch's OpInfo database raised {error!r}"}
    # For each sample the database seeds every kind of device, and searches the stack for the test
    # that is running. Either costs far more than the sample.
    torch.manual_seed = torch.default_generator.manual_seed
    inspect.stack = lambda context=1: []
    gc.freeze()
    gc.enable()
    for glob in globs:
        if not any(_selects(glob, entry) for entry in op_db):
            names = {name for entry in op_db for name in (entry.name, full_name(entry))}
            return {"unknown": glob, "names": sorted(names)}
    entries = [e for e in op_db if not globs or any(_selects(glob, e) for glob in globs)]
    return {"sources": collect(sorted(entries, key=full_name), folder, jobs, seconds)}


def main(folder: str, jobs: str, seconds: str, *globs: str) -> None:
    result = _run(pathlib.Path(folder), int(jobs), float(seconds), globs)
    pathlib.Path(folder, "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
    forking.remove_openmp_file(os.getpid())
    os._exit(0)  # Tearing the database down takes a second.
