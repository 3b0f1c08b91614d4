"""Where in the user's code an op's functions are, and which of their lines ran or raised."""

from __future__ import annotations

import contextlib
import dis
import enum
import functools
import inspect
import itertools
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

import torch

_TORCH = os.path.dirname(torch.__file__) + os.sep
# The engine's copy of this package has no __file__.
_OURS = (os.path.dirname(os.path.dirname(sys._getframe().f_code.co_filename)) + os.sep, "<frozen")
# PyTorch's own dependencies.
_HELPERS = re.compile(r"-packages/(sympy|mpmath|numpy|torchgen|typing_extensions)\b")
_WORD = re.compile(r"[\w-]{1,32}", re.ASCII)
_STANDARD = os.path.dirname(os.__file__) + os.sep


_adopted: set[str] = set()  # PyTorch's own files that define a custom op under test.


@functools.cache
def adopt_modules_of(namespace: str) -> None:
    """Takes those of PyTorch's modules that register ops of this namespace for the user's."""
    for name, module in list(sys.modules.items()):
        if not name.startswith("torch.") or name.startswith(("torch.library", "torch._library")):
            continue
        names = getattr(module, "__dict__", {})
        if any(type(v) is torch.library.Library and v.ns == namespace for v in names.values()):
            _adopted.add(names.get("__file__", ""))
    is_users.cache_clear()


@functools.cache
def is_users(file: str) -> bool:
    if file in _adopted:
        return True
    installed = "site-packages" in file or "dist-packages" in file
    if file.startswith((_TORCH, "<eval_with_key>", *_OURS)) or _HELPERS.search(file):
        return False
    return installed or not file.startswith(_STANDARD)


def _place(file: str, line: int | str) -> str:
    return f"{file.removeprefix(os.getcwd() + os.sep)}:{line}"


def callers(error: BaseException) -> list[str]:
    """The user's lines that led to the error, the innermost first."""
    frames = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    return [_place(file, line) for file, line in reversed(frames) if is_users(file)][:4]


def is_deliberate(error: BaseException) -> bool:
    """Whether the user's own `raise`, `assert`, `torch._check` or `TORCH_CHECK` raised it."""
    steps = []
    step = error.__traceback__
    while step is not None:
        steps.append(step)
        step = step.tb_next
    last = max(
        (i for i, s in enumerate(steps) if is_users(s.tb_frame.f_code.co_filename)), default=-1
    )
    if last < 0:  # The meta function is in C++, and PyTorch's Python only called it.
        called = steps[-1].tb_frame.f_code.co_filename == torch._ops.__file__
        return called and type(error) in (RuntimeError, ValueError)
    if last + 1 < len(steps):
        callee = steps[last + 1].tb_frame.f_code
        checks = callee.co_filename == torch.__file__ and callee.co_name.startswith(
            ("_check", "_assert")
        )
        return checks and "must be a bool" not in str(error) and last + 4 > len(steps)
    code = steps[last].tb_frame.f_code.co_code
    return dis.opname[code[steps[last].tb_lasti]] == "RAISE_VARARGS"


def registered(op: Any) -> dict[str, Any]:
    """The Python functions behind an overload that PyTorch keeps a record of, by their role."""
    found = {}
    with contextlib.suppress(AttributeError, ImportError):
        from torch._decomp import decomposition_table, meta_table

        found["meta"] = meta_table.get(op) or decomposition_table.get(op)
        registry = torch._library.simple_registry.singleton
        fake = registry.find(op.name()).fake_impl.kernel.func
        # `register_fake` hides a library's function in a closure.
        wrapped = getattr(fake, "__module__", "") == "torch.library" and inspect.isfunction(fake)
        found["meta"] = inspect.getclosurevars(fake).nonlocals.get("func") if wrapped else fake
    with contextlib.suppress(AttributeError, KeyError):
        own = torch._library.custom_ops.OPDEFS[op.name()]
        found.update(meta=own._abstract_fn, kernel=own._init_fn, backward=own._backward_fn)
    return found


def _code_of(function: Any) -> CodeType | None:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(inspect.unwrap(function), "__code__", None) if function else None


def _lines(code: CodeType) -> set[int]:
    """Those that can run, without the `def` and without lambdas, which are mostly messages."""
    lines = {line for _, line in dis.findlinestarts(code) if line}
    for inner in code.co_consts:
        if isinstance(inner, CodeType) and not inner.co_name.startswith("<"):
            lines |= _lines(inner)
    return {line for line in lines if line > code.co_firstlineno}


class Coverage:
    """Follows a meta function. If that is not known, it is the first of the user's to be called."""

    def __init__(self, code: CodeType | None) -> None:
        self.code = code
        self._reached: set[int] = set()
        self._called = False
        self._tries_left = 16  # Cases, after which a function that is not known is not in Python.

    def unreached(self) -> list[int]:
        return sorted(_lines(self.code) - self._reached) if self.code and self._called else []

    def may_stop(self) -> bool:
        """Ask it once for each case."""
        self._tries_left -= 1
        return self._called and not self.unreached() if self.code else self._tries_left < 0

    def _on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        generated = code.co_filename == "<string>"  # As a dataclass's methods are.
        if self.code is None and is_users(code.co_filename) and not generated:
            self.code = code
        if self.code is None or code.co_filename != self.code.co_filename:
            return None
        self._called |= code is self.code
        self._reached.add(frame.f_lineno)
        return self._on_call

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        before = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(before)


@contextlib.contextmanager
def noting_strings(found: dict[str, None]) -> Iterator[None]:
    """Notes the words among the strings of the user's functions that run, and of their tables."""

    def note(value: Any, depth: int = 0) -> None:
        if isinstance(value, str) and _WORD.fullmatch(value):
            found[value] = None
        elif isinstance(value, CodeType):
            note(value.co_consts)
        elif isinstance(value, enum.EnumMeta):
            members: Any = value.__members__
            note([*members, *(member.value for member in members.values())])
        elif isinstance(value, (tuple, list, dict, set, frozenset)) and depth < 3:
            ordered = sorted(value, key=repr) if isinstance(value, (set, frozenset)) else value
            for element in itertools.islice(ordered, 256):
                note(element, depth + 1)

    seen = set()

    def on_call(frame: FrameType, event: str, _: Any) -> None:
        code = frame.f_code
        if event == "call" and code not in seen and is_users(code.co_filename):
            seen.add(code)
            note(code)
            note([frame.f_globals.get(name) for name in code.co_names])
            note([frame.f_locals.get(name) for name in code.co_freevars])

    before = sys.getprofile()
    sys.setprofile(on_call)
    try:
        yield
    finally:
        sys.setprofile(before)


def _ranges(code: CodeType, lines: list[int]) -> list[str]:
    """Lines that no reached one parts are joined."""
    every = sorted(_lines(code))
    runs: list[list[int]] = []
    for line in lines:
        if runs and every[every.index(line) - 1] == runs[-1][-1]:
            runs[-1].append(line)
        else:
            runs.append([line])
    return [_place(code.co_filename, f"{r[0]}-{r[-1]}" if r[1:] else r[0]) for r in runs]


def _definition(code: CodeType) -> str:
    """The line of the `def`, which comes after any decorators."""
    with contextlib.suppress(OSError, TypeError):
        lines, first = inspect.getsourcelines(code)
        if code.co_name != "<lambda>":
            offset = next((i for i, text in enumerate(lines) if re.match(r"\s*def\b", text)), 0)
            return _place(code.co_filename, first + offset)
    return _place(code.co_filename, code.co_firstlineno)


def locate(op: Any, run_cases: Callable[[Callable[[], bool]], None]) -> dict[str, Any]:
    """The reply to `locate`. `run_cases` runs them until its argument says that it may stop."""
    functions = registered(op)
    codes = {role: _code_of(function) for role, function in functions.items()}
    known = codes.get("meta")
    reply: dict[str, Any] = {}
    if is_users(known.co_filename) if known else not functions.get("meta"):
        coverage = Coverage(known)
        with coverage.following():
            run_cases(coverage.may_stop)
        codes["meta"] = coverage.code
        if coverage.code:
            reply["unreached"] = _ranges(coverage.code, coverage.unreached())
    if not codes.get("meta") and hasattr(op, "_schema"):
        dump = torch._C._dispatch_dump(op.name())
        if found := re.search(r"^Meta: registered at (\S+\.c\w+:\d+)", dump, re.MULTILINE):
            reply["meta"] = found[1]
    return reply | {role: _definition(code) for role, code in codes.items() if code}
