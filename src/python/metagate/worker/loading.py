"""Runs the user's code that registers ops."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import sys
import traceback

from .channel import UsageError, explain


def is_file(name: str) -> bool:
    """Whether `--import NAME` means a file, as opposed to a module."""
    return name.endswith(".py") or os.sep in name


def _import_file(path: str) -> None:
    """Imports the file as running it would, with its folder on the path, but not as __main__."""
    folder, file_name = os.path.split(path)
    name = os.path.splitext(file_name)[0]
    if os.path.isdir(path):
        path = os.path.join(path, "__init__.py")
    if folder not in sys.path:
        sys.path.insert(0, folder)
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == path:
            return
    while name in sys.modules:
        name += "_"
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(sys.modules[name])


def _where(error: BaseException, folders: tuple[str, ...]) -> str:
    """The innermost place of the error that is in the user's code."""
    libraries = (*folders, os.path.dirname(importlib.__file__), "<")
    frames = traceback.extract_tb(error.__traceback__)
    here = frames[0].filename
    users = [f for f in frames if not f.filename.startswith((here, *libraries))]
    return f" at {users[-1].filename}:{users[-1].lineno}" if users else ""


def import_ops(name: str, folders: tuple[str, ...]) -> None:
    """Does `--import NAME`; a UsageError if it is absent or raises. `folders` are libraries."""
    if is_file(name) and not os.path.exists(name):
        raise UsageError(f"--import {name}: no such file")
    try:
        if is_file(name):
            _import_file(os.path.abspath(name))
        else:
            if os.getcwd() not in sys.path:
                sys.path.insert(0, os.getcwd())
            importlib.import_module(name)
    except BaseException as error:
        raise UsageError(f"--import {name}: {explain(error)}{_where(error, folders)}") from None
