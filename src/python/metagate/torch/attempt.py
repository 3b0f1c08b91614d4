"""One call of an op on one side, with one filling of its inputs."""

from __future__ import annotations

import dataclasses
import functools
import traceback
import zlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import torch

from ..worker.channel import explain
from ..worker.notation import Layout, layouts, leaves, map_leaves
from . import describe, fills, ops
from .describe import OWN_DEVICE
from .margins import Margins
from .sides import Side, content


class NotApplicable(Exception):
    """The side cannot answer, and the op is not at fault."""


class Form:
    """An op, which of a case's last arguments go by which keyword, and the checks that follow."""

    def __init__(self, op: str, keywords: list[str], *checks: str) -> None:
        self.op = op
        self.keywords = keywords
        self.checks = checks
        self.function = ops.resolve(op)
        self.is_ufunc = op.removesuffix("_") in ops.PROMOTIONS
        self.schema = getattr(self.function, "_schema", None)
        self.is_custom = "::" in op and op.partition("::")[0] not in ops.BUILTIN
        self.declared = {each.name: each for each in self.schema.arguments} if self.schema else {}
        self.symbolic = {name for name, each in self.declared.items() if ops.is_symbolic(each)}
        self.mutated = {name for name, each in self.declared.items() if ops.is_mutated(each)}
        # The positions that a ufunc with two positional arguments writes to.
        self.written = [0] if op.endswith("_") else []
        if "out" in keywords:
            self.written.append(2 + keywords.index("out"))
        if self.is_ufunc:
            self.mutated = {"out", "lhs"} if op.endswith("_") else {"out"}

    def names(self, count: int) -> list[str]:
        """What `aliases=` calls each of so many arguments."""
        return [*map(str, range(count - len(self.keywords))), *self.keywords]

    def parameters(self, count: int) -> list[str]:
        """The names of the parameters that so many arguments go to, where they are known."""
        known = ["lhs", "rhs"] if self.is_ufunc else list(self.declared)
        return [*(known + [""] * count)[: count - len(self.keywords)], *self.keywords]

    def named(self, arguments: list[Any]) -> Iterator[tuple[str, Any]]:
        """Each argument, or each element of one that is a list, with its name in remarks."""
        for name, argument in zip(self.parameters(len(arguments)), arguments):
            if isinstance(argument, list):
                yield from ((f"{name}[{i}]", element) for i, element in enumerate(argument))
            else:
                yield name, argument

    def tensors(self, arguments: list[Any]) -> dict[str, Any]:
        return {name: leaf for name, leaf in self.named(arguments) if torch.is_tensor(leaf)}

    def writes(self, name: str) -> bool:
        return name.partition("[")[0] in self.mutated

    def call(self, arguments: list[Any]) -> Any:
        if not self.keywords:
            return self.function(*arguments)
        count = len(arguments) - len(self.keywords)
        return self.function(*arguments[:count], **dict(zip(self.keywords, arguments[count:])))


class Call(NamedTuple):
    form: Form
    arguments: list[Any]  # As notation.decode gives them.
    settings: Mapping[str, Any] = {}  # The checks that it runs under, with their values.

    def parameters_of_tensors(self) -> list[str]:
        parameters = self.form.parameters(len(self.arguments))
        pairs = zip(parameters, self.arguments)
        return [name for name, argument in pairs for _ in layouts(argument)]

    def seed(self) -> int:
        """The same on every run. It follows the sizes, so that a random op takes each branch."""
        return zlib.crc32(str([each.sizes for each in layouts(self.arguments)]).encode()) >> 2


@dataclasses.dataclass
class Attempt:
    side: Side
    call: Call
    plan: fills.Plan
    target: str  # The device that a meta side predicts for.
    observes: Collection[str]  # The checks that ask for more in every outcome.
    watched: bool  # Among them is the one that watches writes and aliases.
    stored: Mapping[str, Any]  # The values that tensors name.
    memory: dict[Any, Any]  # Lasts as long as the batch.
    seed: int = 0
    placement: str = ""  # Of a real CPU's inputs: between "margins", "tight" ones, or anywhere.
    margins: dict[str, Margins] = dataclasses.field(default_factory=dict)  # Of the first inputs.

    @property
    def form(self) -> Form:
        return self.call.form

    def but(self, **changes: Any) -> Attempt:
        return dataclasses.replace(self, **changes)

    def build(self) -> list[Any]:
        """New arguments."""
        side, form = self.side, self.form
        views = iter(self.plan.views)

        def build(bases: list[Any], name: str, leaf: Any) -> Any:
            if isinstance(leaf, Layout):
                return side.tensor(bases[next(views)], leaf)
            if type(leaf) is int and name in form.symbolic:
                return side.integer(leaf)
            return side.device if leaf is OWN_DEVICE else leaf

        try:
            for storage in self.plan.storages:
                if describe.DTYPE_NAMES[storage.dtype].startswith(("qint", "quint")):
                    raise ValueError("the notation gives no scale for a quantized tensor")
            side.imitate_compiler(not form.is_ufunc)
            with side.building():
                bases = [self._base(*each) for each in enumerate(self.plan.storages)]
                names = form.parameters(len(self.call.arguments))
                arguments = [
                    map_leaves(functools.partial(build, bases, name), argument)
                    for name, argument in zip(names, self.call.arguments)
                ]
        except Exception as error:
            raise NotApplicable(f"cannot build the inputs: {explain(error)}") from None
        side.hold(self._read_only(bases))
        return arguments

    def _base(self, number: int, storage: fills.Storage) -> Any:
        if not self.placement or not storage.size or storage.device:
            return self.side.storage(storage)
        margins = Margins(content(storage), self.placement == "tight")
        self.margins.setdefault(self._owners[number], margins)
        return margins.tensor

    @functools.cached_property
    def _owners(self) -> dict[int, str]:
        """For each storage, a parameter that views it."""
        return dict(zip(self.plan.views, self.call.parameters_of_tensors()))

    def _read_only(self, bases: list[Any]) -> Iterator[Any]:
        """The storages that no written argument views. Only a schema says which are written."""
        if self.form.schema or self.form.is_ufunc:
            views = zip(self.plan.views, self.call.parameters_of_tensors())
            written = {view for view, name in views if self.form.writes(name)}
            yield from (base for view, base in enumerate(bases) if view not in written)

    def invoke(self, arguments: list[Any]) -> Any:
        if not self.side.predicts:
            self.side.seed(self.seed)
        try:
            with self.side.dispatching():
                result = self.form.call(arguments)
        except RuntimeError as error:
            if not self.watched or (result := _refused(error, self.form)) is None:
                raise
        self.side.finish()
        return result

    def text(
        self, arguments: list[Any], result: Any, number: describe.Number = describe.known
    ) -> str:
        """The outcome, without remarks."""
        own_devices = [self.side.device.type]
        if own_devices == ["meta"] and any(
            _names_device(leaf, self.target) for leaf in leaves(self.call.arguments)
        ):
            own_devices.append(self.target)  # The real side does not mark what is there either.
        by_address = self.watched and not self.side.predicts
        shares = describe.overlap if by_address else torch._C._is_alias_of
        text = outcome_text(self.form, arguments, result, own_devices, number, shares)
        if self.form.is_custom and isinstance(result, tuple):
            lengths = [len(each) for each in result if isinstance(each, list)]
            text += describe.remark("lists", lengths) * (len(lengths) > 1)
        return text


def outcome_text(form: Form, arguments: list[Any], result: Any, *options: Any) -> str:
    """The options are those of `describe.outputs_text`."""
    if result is None and not (form.schema and form.schema.returns):
        result = ()
    named = list(zip(form.names(len(arguments)), arguments))
    try:
        return describe.outputs_text(result, named, *options)
    except describe.Unspellable as error:
        raise NotApplicable(f"the notation cannot describe {error}") from None
    except Exception as error:
        raise NotApplicable(f"cannot describe the result: {explain(error)}") from None


def _refused(error: Exception, form: Form) -> Any:
    """The result that `custom_op` refused as an alias. That is the op's fault, not the call's."""
    name = form.schema.name.partition("::")[2] if form.schema else ""
    if name and f"{name} (with impl" in str(error) and "may not alias" in str(error):
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_name == "backend_impl":
                return frame.f_locals.get("result")
    return None


def _names_device(leaf: Any, device: str) -> bool:
    name = leaf.device if isinstance(leaf, Layout) else leaf
    return isinstance(name, str) and name.partition(":")[0] == device
