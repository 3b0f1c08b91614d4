"""Starts a capture in this process, as soon as it imports PyTorch.

A capture copies this file into its spool as site/sitecustomize.py and puts that folder on
PYTHONPATH, so every Python process below it runs this. It must work alone, and import little.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The captured program may import a metagate of its own, so ours goes by another name.
_PACKAGE = "_metagate_capture"


class Capturing:
    """Records this process's calls in a spool. Until PyTorch is imported it is an import hook."""

    def __init__(self, spool: str) -> None:
        self._spool = spool
        self._stop: Callable[[], None] | None = None
        self._searching = False
        if "torch" in sys.modules:
            self._start()
        else:
            sys.meta_path.insert(0, self)

    def stop(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        if self._stop:
            self._stop()
            self._stop = None

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "torch" or self._searching:
            return None
        self._searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_start(module: Any) -> None:
            runtime = self._start_dry_run() if module.__name__ == "torch" else None
            execute(module)
            if runtime:
                runtime.import_torch()
            if module.__name__ == "torch" and self in sys.meta_path:
                sys.meta_path.remove(self)
                try:
                    self._start()
                except Exception as error:
                    print(f"metagate: cannot capture in this process: {error!r}", file=sys.stderr)

        spec.loader.exec_module = execute_and_start
        return spec

    def _start_dry_run(self) -> Any:
        """Raises if that was asked for and is not possible: the program would take another path."""
        path = os.path.join(self._spool, "dry")
        if not os.path.exists(path):
            return None
        with open(path, encoding="utf-8") as file:
            capability, _, engine = file.read().partition("\n")
        return self._import("dry").start(engine, capability)

    def _start(self) -> None:
        self._stop = self._import("torch.capture.recorder").start(self._spool)

    def _import(self, name: str) -> Any:
        if _PACKAGE not in sys.modules:
            spec = importlib.machinery.ModuleSpec(_PACKAGE, None, is_package=True)
            spec.submodule_search_locations = [os.path.join(self._spool, "metagate")]
            sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
        return importlib.import_module(f"{_PACKAGE}.{name}")


def _run_hidden_sitecustomize(folder: str) -> None:
    """Leaves sys.path as it would be without us, and runs the sitecustomize that ours hides."""
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    Capturing(os.path.dirname(os.path.dirname(__file__)))
    _run_hidden_sitecustomize(os.path.dirname(__file__))
