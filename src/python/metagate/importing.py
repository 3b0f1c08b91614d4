"""How a new interpreter can register an op that this process has."""

from __future__ import annotations

import ast
import linecache
import os
import pathlib
import re
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from . import dry

_REGISTERS = re.compile(r"\b(library|define|impl|register_\w+|load_library)\b")
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
_SCRIPT = """\
import sys
sys.path.insert(0, {folder!r})
__file__ = {path!r}
exec(compile({source!r}, __file__, "exec"))
"""


class Imports(NamedTuple):
    options: Sequence[str] = ()  # The engine's --import and --load.
    script: str = ""  # A module with the definitions of the running script.
    why_not: str = ""  # Set if no import registers the op as it is here.

    def flags(self, folder: pathlib.Path) -> list[str]:
        """`folder` is for a scratch file."""
        flags = [f"--python={sys.executable}", *self.options]
        if self.script:
            (path := folder / "metagate_script.py").write_text(self.script, "utf-8")
            flags.append(f"--import={path}")
        return flags

    def advice_for_dry_run(self) -> str:
        if not self.why_not or dry.runtime or not torch.version.cuda:
            return ""
        return (
            f"{dry.SIDE} imports the op in a new interpreter, but {self.why_not}; call "
            "metagate.start_dry_cuda() before importing PyTorch, or give pytest --metagate-dry"
        )


def _is_made_by_a_test(function: Any) -> bool:
    """A library's inner function is made when it is imported. A test's or a script's may not be."""
    package, _, module = function.__module__.rpartition(".")
    is_library = hasattr(sys.modules.get(package or module), "__path__")
    return "<locals>" in function.__qualname__ and (not is_library or "test" in module)


def _definitions(path: str, functions: Sequence[Any]) -> str:
    """The running script up to its last registration, without the statements that only act."""
    frame: Any = sys._getframe()
    while frame.f_back and (frame.f_code.co_filename, frame.f_code.co_name) != (path, "<module>"):
        frame = frame.f_back
    lines = linecache.getlines(path)
    kept = [""] * len(lines)
    own = {function.__code__.co_firstlineno for function in functions}
    end = 0
    for statement in ast.parse("".join(lines)).body:
        first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
        last = statement.end_lineno or first
        if frame.f_code.co_filename == path and last >= frame.f_lineno:
            break
        text = lines[first - 1 : last]
        registers = _REGISTERS.search("".join(text)) or not own.isdisjoint(range(first, last + 1))
        defines = any(isinstance(node, _DEFINITIONS) for node in ast.walk(statement))
        if registers or defines or isinstance(statement, (ast.Assign, ast.AnnAssign)):
            kept[first - 1 : last] = text
        end = last if registers or isinstance(statement, _DEFINITIONS) else end
    return "".join(line or "\n" for line in kept[:end])


def find(op: str, functions: Sequence[Any]) -> Imports:
    """`functions` are the user's that the op is made of."""
    if any(map(_is_made_by_a_test, functions)):
        return Imports(why_not="the op is defined inside a function")
    modules = dict.fromkeys(function.__module__ for function in functions)
    script = ""
    if "__main__" in modules:
        del modules["__main__"]
        own = [function for function in functions if function.__module__ == "__main__"]
        path = getattr(sys.modules["__main__"], "__file__", "")
        if not path.endswith(".py") or not os.path.isfile(path):
            return Imports(why_not="the op is not defined in a file")
        folder = os.path.dirname(os.path.abspath(path))
        script = _SCRIPT.format(folder=folder, path=path, source=_definitions(path, own))
    # A library that registers its ops in C++ is most often named as they are.
    namespace = op.partition("::")[0]
    modules.update({namespace: None} if namespace in sys.modules else {})
    options = [f"--load={path}" for path in sorted(torch.ops.loaded_libraries) if not modules]
    for name in modules:
        module = sys.modules.get(name)
        file = getattr(module, "__file__", None)
        in_package = "." in name or hasattr(module, "__path__")
        options.append(f"--import={os.path.abspath(file) if file and not in_package else name}")
    return Imports(options, script)
