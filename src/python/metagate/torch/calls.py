"""Runs a batch of cases on one side."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, Callable, NamedTuple

import torch

from ..worker import notation
from ..worker.channel import Message, explain
from ..worker.notation import Layout, Unknown, leaves, map_leaves
from . import describe, failures, fills, ops
from .describe import OWN_DEVICE
from .sides import Side

_MAX_KEPT_ELEMENTS = 1 << 14  # A larger input is made for each case, to bound a batch's memory.
_REFUSED = b"rejected"
_is_alias = torch._C._is_alias_of


class Form:
    """An op, and which of a case's last arguments go by which keyword."""

    def __init__(self, op: str, keywords: list[str]) -> None:
        self.op = op
        self.keywords = keywords
        self.function, self.path = ops.resolve(op)
        self.is_ufunc = op.removesuffix("_") in ops.PROMOTIONS
        self.schema = getattr(self.function, "_schema", None)
        # The positions that a ufunc with two positional arguments writes to.
        self.written = [0] if op.endswith("_") else []
        if "out" in keywords:
            self.written.append(2 + keywords.index("out"))

    def names(self, count: int) -> list[str]:
        """What `aliases=` calls each of so many arguments."""
        return [*map(str, range(count - len(self.keywords))), *self.keywords]

    def parameters(self, count: int) -> list[str]:
        """The names of the parameters that so many arguments go to, where they are known."""
        known = [argument.name for argument in self.schema.arguments] if self.schema else []
        return [*(known + [""] * count)[: count - len(self.keywords)], *self.keywords]


class Call(NamedTuple):
    form: Form
    arguments: list[Any]  # As notation.decode gives them.


class Batch:
    """The cases of one request."""

    def __init__(self, request: Message, side: Side, isolated: bool) -> None:
        self._side = side
        self._isolated = isolated
        self._target = request["target"]
        self._messages = request["messages"]
        self._other_data = request.get("other_data", 0)
        self._cases = request["cases"]
        self._forms = [Form(op, keywords) for op, keywords in request["forms"]]
        self._values = notation.decode(request["values"], describe.DTYPES, describe.WORDS)
        self._layouts = notation.layouts(self._values)
        self._stored = {
            name: fills.load_stored(name, request["value_dirs"])
            for name in {layout.values for layout in self._layouts if layout.values}
        }
        self._unusual = {i for i, value in enumerate(self._values) if not self._is_usual(value)}
        self._kept: dict[tuple[int, int], Any] = {}
        self._lines: dict[tuple[Any, ...], bytes] = {}

    def largest_bytes(self) -> int:
        return max((layout.extent * layout.dtype.itemsize for layout in self._layouts), default=0)

    def run(self, write: Callable[[bytes], None]) -> None:
        """Writes each case's line at once, so the engine knows which case a worker died on."""
        cases = iter(self._cases)
        side, forms, unusual = self._side, self._forms, self._unusual
        left = len(self._cases)
        while left:
            self._kept.clear()
            with side.calling():
                for number, *indices in cases:
                    form = forms[number]
                    binary = len(indices) == 2 + len(form.keywords)
                    if form.is_ufunc and binary and unusual.isdisjoint(indices):
                        line = self._answer_ufunc(form, indices)
                    else:
                        line = self._answer(Call(form, [self._values[i] for i in indices]))
                    write(line)
                    left -= 1
                    if self._isolated and line.startswith(b"crashed"):
                        return  # The engine gives the rest to a fresh worker.
                    if side.is_spent():
                        break

    def attempts_of_first_case(self) -> Iterator[tuple[Call, fills.Plan]]:
        """Each plan just before it is tried; the last one is that of the case's outcome."""
        number, *indices = self._cases[0]
        call = Call(self._forms[number], [self._values[i] for i in indices])
        plans = list(self._plans(call))
        with self._side.calling():
            for plan in plans:
                yield call, plan
                if len(plans) == 1 or not self._attempt(call, plan).startswith(_REFUSED):
                    return
        yield call, plans[0]

    def _is_usual(self, value: Any) -> bool:
        if not isinstance(value, Layout):
            return not (isinstance(value, (list, Unknown)) or value is OWN_DEVICE)
        return (
            self._side.reuses_inputs
            and not (value.device or value.values or value.storage)
            and value.dtype in describe.STANDARD_DTYPES.values()
            and value.extent <= _MAX_KEPT_ELEMENTS
        )

    def _line(self, status: str, message: str) -> bytes:
        if not self._messages and status in ("rejected", "no-kernel"):
            return status.encode() + b"\n"
        return f"{notation.status_text(status, message)}\n".encode(errors="replace")

    def _raised(self, status: str, message: str) -> bytes:
        """The line for an exception. Only a synchronisation tells whether it cost the device."""
        if self._side.synchronize is not None and status != "crashed":
            try:
                self._side.synchronize()
            except Exception:
                return self._line("crashed", f"the device was lost: {message}")
        return self._line(status, message)

    def _unbuilt(self, error: Exception) -> bytes:
        return self._raised("not-applicable", f"cannot build the inputs: {explain(error)}")

    def _failure(self, error: BaseException, form: Form) -> bytes:
        if isinstance(error, Exception):
            return self._raised(*failures.classify(error, self._side, form.function))
        if isinstance(error, SystemExit):
            code = error.code if isinstance(error.code, int) else int(error.code is not None)
            return self._line("crashed", f"exit status {code}")
        if not self._isolated:
            raise error  # The user's Ctrl-C, or a test runner's time limit.
        return self._line("crashed", type(error).__name__)

    def _invoke(self, form: Form, arguments: list[Any]) -> Any:
        if form.keywords:
            count = len(arguments) - len(form.keywords)
            keywords = dict(zip(form.keywords, arguments[count:]))
            result = form.function(*arguments[:count], **keywords)
        else:
            result = form.function(*arguments)
        if self._side.synchronize is not None:
            self._side.synchronize()  # So that an error on the device is this case's.
        return result

    def _answer_ufunc(self, form: Form, indices: list[int]) -> bytes:
        """The same as _answer, for the usual case of a ufunc: it keeps its unchanged inputs."""
        if form.function is None:
            return self._line("missing", f"PyTorch has no {form.op}")
        side, kept = self._side, self._kept
        arguments = []
        tensors = []
        for key in enumerate(indices):
            value = self._values[key[1]]
            if type(value) is Layout:
                layout, value = value, kept.get(key)
                if value is None:
                    try:
                        value = kept[key] = side.ones(layout)
                    except Exception as error:
                        return self._unbuilt(error)
                tensors.append((key, value, layout))
            arguments.append(value)
        if not tensors:
            return self._answer(Call(form, arguments))

        try:
            result = self._invoke(form, arguments)
        except BaseException as error:
            line = self._failure(error, form)
        else:
            line = self._describe_ufunc(form, arguments, tensors, result)

        for key, tensor, layout in tensors:
            if not side.predicts:
                changed = key[0] in form.written or tensor._version
            else:
                changed = (
                    tensor.shape != layout.sizes
                    or tensor.stride() != layout.strides
                    or tensor.storage_offset() != layout.offset
                )
            if changed:
                del kept[key]
        return line

    def _describe_ufunc(
        self, form: Form, arguments: list[Any], tensors: list[Any], result: Any
    ) -> bytes:
        if not isinstance(result, torch.Tensor) or self._side.is_spent():
            return self._describe(form, arguments, result, [self._side.device.type])
        alias = None
        for (position, _), tensor, _ in tensors:
            if _is_alias(result, tensor):
                alias = (position, form)
                break
        offset = result.storage_offset()
        key = (result.dtype, result.shape, result.stride(), offset, result.device, alias)
        line = self._lines.get(key)
        if line is None:
            line = self._describe(form, arguments, result, [self._side.device.type])
            self._lines[key] = line
        return line

    def _describe(
        self, form: Form, arguments: list[Any], result: Any, own_devices: Sequence[str]
    ) -> bytes:
        if result is None and not (form.schema and form.schema.returns):
            result = ()
        named = list(zip(form.names(len(arguments)), arguments))
        try:
            return f"{describe.outputs_text(result, named, own_devices)}\n".encode(errors="replace")
        except describe.Unspellable as error:
            return self._line("not-applicable", f"the notation cannot describe {error}")
        except Exception as error:
            return self._raised("not-applicable", f"cannot describe the result: {explain(error)}")

    def _plans(self, call: Call) -> Iterator[fills.Plan]:
        layouts = notation.layouts(call.arguments)
        if self._side.predicts or (call.form.is_ufunc and not any(s.values for s in layouts)):
            return iter([fills.plan(layouts, [fills.ONES] * len(layouts))])
        parameters = call.form.parameters(len(call.arguments))
        names = [
            name
            for name, argument in zip(parameters, call.arguments)
            for _ in notation.layouts(argument)
        ]
        if self._other_data:
            return iter([fills.other_plan(names, layouts, self._other_data)])
        return fills.plans(names, layouts, [self._stored.get(layout.values) for layout in layouts])

    def _answer(self, call: Call) -> bytes:
        if call.form.function is None:
            return self._line("missing", f"PyTorch has no {call.form.op}")
        if call.form.op.partition(".")[0] in ops.OPEN_FILES:
            return self._line("not-applicable", "it opens a file that the case names")
        flat = list(leaves(call.arguments))
        for leaf in flat:
            if isinstance(leaf, Unknown):
                return self._line("not-applicable", f"this PyTorch has no {leaf.what}")
        if self._side.device.type == "meta" and not any(map(_is_on_own_device, flat)):
            return self._line("not-applicable", "no argument puts the call on the meta device")

        first = b""
        for plan in self._plans(call):
            line = self._attempt(call, plan)
            if not line.startswith(_REFUSED):
                return line
            first = first or line
        return first

    def _attempt(self, call: Call, plan: fills.Plan) -> bytes:
        try:
            arguments = self._build(call, plan)
        except Exception as error:
            return self._unbuilt(error)
        try:
            result = self._invoke(call.form, arguments)
        except BaseException as error:
            return self._failure(error, call.form)
        own_devices = [self._side.device.type]
        if own_devices == ["meta"] and any(
            _names_device(leaf, self._target) for leaf in leaves(call.arguments)
        ):
            own_devices.append(self._target)  # The real side does not mark what is there either.
        return self._describe(call.form, arguments, result, own_devices)

    def _build(self, call: Call, plan: fills.Plan) -> list[Any]:
        side = self._side
        views = iter(plan.views)

        def build(bases: list[Any], leaf: Any) -> Any:
            if isinstance(leaf, Layout):
                return side.tensor(bases[next(views)], leaf)
            return side.device if leaf is OWN_DEVICE else leaf

        for storage in plan.storages:
            if describe.DTYPE_NAMES[storage.dtype].startswith(("qint", "quint")):
                raise ValueError("the notation gives no scale for a quantized tensor")
        with side.building():
            bases = [side.storage(storage) for storage in plan.storages]
            arguments: list[Any] = map_leaves(functools.partial(build, bases), call.arguments)
        return arguments


def _is_on_own_device(leaf: Any) -> bool:
    return leaf is OWN_DEVICE or (isinstance(leaf, Layout) and not leaf.device)


def _names_device(leaf: Any, device: str) -> bool:
    name = leaf.device if isinstance(leaf, Layout) else leaf
    return isinstance(name, str) and name.partition(":")[0] == device
