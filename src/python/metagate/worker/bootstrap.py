"""Runs a module of this package from the sources that the engine hands over; imports none of it."""

from __future__ import annotations

import runpy
import sys
from importlib.machinery import ModuleSpec


class _Importer:
    """Finds and loads modules in a mapping from path to source."""

    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = sources

    def _path(self, name: str) -> str:
        stem = name.replace(".", "/")
        return next((p for p in (stem + "/__init__.py", stem + ".py") if p in self._sources), "")

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        found = self._path(name)
        if not found:
            return None
        is_package = found.endswith("/__init__.py")
        return ModuleSpec(name, self, origin=found, is_package=is_package)  # type: ignore[arg-type]

    def get_source(self, name: str) -> str:
        return self._sources[self._path(name)]

    def get_code(self, name: str) -> object:
        return compile(self.get_source(name), "<" + self._path(name) + ">", "exec")

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: type) -> None:
        exec(self.get_code(module.__name__), vars(module))  # type: ignore[arg-type]


def main(sources: dict[str, str]) -> None:
    """Runs the module that the first argument names, with the other arguments."""
    sys.meta_path.insert(0, _Importer(sources))  # type: ignore[arg-type]
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
