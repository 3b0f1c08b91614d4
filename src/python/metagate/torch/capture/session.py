"""Capture from Python."""

from __future__ import annotations

import os
import pathlib
import shutil
import tempfile
import warnings
from collections.abc import Sequence

from . import spool, startup


class Capture:
    """The context manager that `capture` returns.

    Attributes:
        calls: How many examples were written; set when the block ends.
        summary: What was captured and left out, in words; set when the block ends.
    """

    def __init__(self, path: str | os.PathLike[str], ops: str | Sequence[str] | None) -> None:
        self.calls = 0
        self.summary = ""
        self._path = pathlib.Path(path).absolute()
        self._ops = (ops if isinstance(ops, str) else ",".join(ops or ())).split(",")

    def __enter__(self) -> Capture:
        self.start()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.finish()
        if not self.calls and error_type is None:
            warnings.warn(self.summary, stacklevel=2)

    def start(self) -> None:
        """Raises OSError if the file could not be written."""
        if self._path.is_dir():
            raise IsADirectoryError(f"cannot write {self._path}: it is a folder")
        if not os.access(self._path.parent, os.W_OK):
            raise OSError(f"cannot write {self._path}: its folder is absent or read-only")
        self._owner = os.getpid()
        self._spool = tempfile.mkdtemp(prefix="metagate-")
        folder = pathlib.Path(self._spool)
        self._site = str(folder / "site")
        os.mkdir(self._site)
        shutil.copyfile(startup.__file__, folder / "site" / "sitecustomize.py")
        (folder / "metagate").symlink_to(pathlib.Path(__file__).resolve().parents[2])
        (folder / "ops").write_text("\n".join(self._ops), "utf-8")
        self._capturing = startup.Capturing(self._spool)
        _set_python_path([self._site, *_python_path()])

    def finish(self) -> None:
        self._capturing.stop()
        _set_python_path([entry for entry in _python_path() if entry != self._site])
        if os.getpid() != self._owner:  # A forked child leaves the block too.
            return
        try:
            self.calls, self.summary = spool.merge(self._spool, self._path)
        finally:
            shutil.rmtree(self._spool, ignore_errors=True)


def capture(path: str | os.PathLike[str], ops: str | Sequence[str] | None = None) -> Capture:
    """Records the dispatcher calls of a `with` block, its threads and subprocesses included.

    When the block ends, `path` becomes an examples file, with the values of indices and masks in
    `path.values/`. If no call was seen, it warns and writes nothing.

    Args:
        path: The examples file.
        ops: Names or globs, such as `"mylib::*,aten::sort"`. Left out: every custom op.
    """
    return Capture(path, ops)


def _python_path() -> list[str]:
    text = os.environ.get("PYTHONPATH")
    return text.split(os.pathsep) if text else []


def _set_python_path(entries: Sequence[str]) -> None:
    if entries:
        os.environ["PYTHONPATH"] = os.pathsep.join(entries)
    else:
        os.environ.pop("PYTHONPATH", None)
