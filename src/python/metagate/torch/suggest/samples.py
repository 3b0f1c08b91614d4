"""An overload's parameters, and the calls that its fake must answer."""

from __future__ import annotations

import dataclasses
import functools
import keyword
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch

from ...worker import notation
from ...worker.channel import Message
from ...worker.notation import Layout
from .. import describe
from . import helpers

UNDEFINED: Any = object()
"""The value of code that raises."""

_GLOBALS = {"torch": torch, "math": math, "functools": functools, **helpers.BY_NAME}
_compiled = functools.lru_cache(maxsize=None)(compile)


class Parameter(NamedTuple):
    name: str
    type: str  # As the worker describes it to the engine: "tensor", "int", "dtype" and so on.
    is_list: bool = False
    optional: bool = False


class Parameters(tuple[Parameter, ...]):
    def of(self, *types: str) -> list[str]:
        return [each.name for each in self if each.type in types and not each.is_list]

    def lists_of(self, kind: str) -> list[str]:
        return [each.name for each in self if each.type == kind and each.is_list]

    def tensors(self) -> list[str]:
        """Code for each tensor, and for the first of each list."""
        return [each.name + "[0]" * each.is_list for each in self if each.type == "tensor"]

    def fresh(self, name: str) -> str:
        """A name for a variable that hides no parameter."""
        while any(each.name == name for each in self):
            name = "out_" + name
        return name


def python_name(name: str) -> str:
    return name + "_" * (keyword.iskeyword(name) or name in _GLOBALS)


@dataclasses.dataclass(eq=False)
class Sample:
    """One call, and what the kernel said to it."""

    call: str  # These two are in the notation.
    outcome: str
    device: str
    standing: str  # "given", "ordinary", "unusual", "doubtful" or "invalid".
    autocast: Any  # A dtype, or None.
    arguments: dict[str, Any]  # With a Layout for each tensor.
    outputs: list[Any]  # Flat. A tensor is a Layout.
    aliases: list[bool]  # For each output, whether it shares an argument's storage.
    lengths: list[int]  # Of the lists among the outputs, if there are several.
    scope: dict[str, Any]
    values: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def is_usual(self) -> bool:
        return self.standing in ("given", "ordinary")

    def value(self, code: str) -> Any:
        """Of an expression, or of statements that assign to `_v`."""
        if code not in self.values:
            self.values[code] = self.run(code)
        return self.values[code]

    def run(self, code: str, **more: Any) -> Any:
        scope = {**self.scope, **more}
        statements = code if code.startswith("_v = ") else f"_v = {code}"
        try:
            exec(_compiled(statements, "<candidate>", "exec"), scope)
        except Exception:
            return UNDEFINED
        return scope["_v"]

    def within(self, **names: Any) -> Sample:
        """The same call, inside a loop that binds these names."""
        described = {name: notation.map_leaves(_described, v) for name, v in names.items()}
        return dataclasses.replace(
            self, arguments=self.arguments | described, scope=self.scope | names, values={}
        )

    def key(self, of_tensor: Callable[[Layout], Any]) -> str:
        """The same for calls whose tensors are alike in this respect, and all else is equal."""
        arguments = notation.map_leaves(
            lambda leaf: of_tensor(leaf) if isinstance(leaf, Layout) else leaf,
            list(self.arguments.values()),
        )
        return repr(arguments)


class Wanted(NamedTuple):
    """What some code must give for one call."""

    sample: Sample
    value: Any


def distinct(wanted: Iterable[Wanted], of_tensor: Callable[[Layout], Any]) -> list[Wanted]:
    first: dict[Any, Wanted] = {}
    for each in wanted:
        first.setdefault((each.sample.key(of_tensor), repr(each.value)), each)
    return list(first.values())


def _described(value: Any) -> Any:
    return describe.layout_of(value, ["meta"]) if isinstance(value, torch.Tensor) else value


def _on_meta(value: Any) -> Any:
    if isinstance(value, Layout):
        return torch.empty_strided(value.sizes, value.strides, dtype=value.dtype, device="meta")
    return torch.device("meta") if value is describe.OWN_DEVICE else value


def read_sample(answer: Message, parameters: Parameters) -> Sample:
    given, outputs, autocast, lengths = notation.decode(
        answer["values"], describe.DTYPES, describe.WORDS
    )
    arguments = {each.name: value for each, value in zip(parameters, given)}
    aliases = answer["aliases"]
    scope = _GLOBALS | {name: notation.map_leaves(_on_meta, v) for name, v in arguments.items()}
    words = (answer[field] for field in ("call", "outcome", "device", "standing"))
    call, outcome, device, standing = words
    return Sample(
        call, outcome, device, standing, autocast, arguments, outputs, aliases, lengths, scope
    )
