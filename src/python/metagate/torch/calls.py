"""Runs a batch of cases on one side."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import Any, Callable

import torch

from ..worker import notation
from ..worker.channel import Channel, Message, explain
from ..worker.notation import Layout, Unknown, leaves
from . import checks, describe, doubts, failures, fills, ops, recompiling, sources
from .attempt import Attempt, Call, Form, NotApplicable, outcome_text
from .checks import values
from .describe import OWN_DEVICE
from .refusals import Refusals
from .sides import Side

_MAX_KEPT_ELEMENTS = 1 << 14  # A larger input is made for each case, to bound a batch's memory.
_MOST_STRINGS = 96
_REFUSED = b"rejected"
_SILENT = b"not-applicable"
_is_alias = torch._C._is_alias_of


class Batch:
    """The cases of one request."""

    def __init__(
        self,
        request: Message,
        side: Side,
        isolated: bool,
        refusals: Refusals,
        channel: Channel | None = None,
    ) -> None:
        """With `channel`, it tells the engine there what to do if a case costs this worker."""
        self._channel = channel
        self._watch = functools.partial(doubts.watch, channel)
        self._first_filling = request.get("filling", 0)
        self._refusals = refusals if request.get("probing") else None
        self._refusal: Any = None  # The key of the last one.
        self._side = side
        self._isolated = isolated
        self._target = request["target"]
        self._messages = request["messages"]
        self._for_evidence = request.get("evidence", False)
        self._other_data = request.get("other_data", 0)
        self._observes = request.get("checks", ())
        self._memory: dict[Any, Any] = {}
        self._cases = request["cases"]
        self._forms = [Form(*form) for form in request["forms"]]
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

    def run(self, write: Callable[[bytes], None], enough: Callable[[], bool] = bool) -> None:
        """Writes each case's line at once, so the engine knows which case a worker died on."""
        cases = iter(self._cases)
        side, forms, unusual = self._side, self._forms, self._unusual
        left = len(self._cases)
        while left:
            self._kept.clear()
            with side.calling():
                for number, *indices in cases:
                    form = forms[number]
                    usual = len(indices) == 2 + len(form.keywords) and unusual.isdisjoint(indices)
                    if form.is_ufunc and usual and not (form.checks or self._observes):
                        line = self._watch(functools.partial(self._answer_ufunc, form, indices))
                    else:
                        line = _SILENT
                    # A kept input is in doubt after any launch, and a new one is not.
                    if line.startswith(_SILENT):
                        line = self._watch(
                            functools.partial(self._answer, self._call(form, indices))
                        )
                    write(line)
                    left -= 1
                    if enough() or (self._isolated and line.startswith(b"crashed")):
                        return  # The engine gives the rest to a fresh worker.
                    if side.is_spent():
                        break

    def first_function(self) -> Any:
        return self._forms[self._cases[0][0]].function

    def accepted_attempt(self) -> Attempt:
        """Of the first case, with values that tell elements apart if the kernel takes those."""
        number, *indices = self._cases[0]
        call = self._call(self._forms[number], indices)
        plain = call._replace(settings={})
        plans = list(self._plans(call._replace(settings=dict.fromkeys(checks.OF_VALUES))))
        accepted = (p for p in plans if not self._attempt(plain, p).startswith(_REFUSED))
        return self._prepared(call, next(accepted, plans[0]))

    def _call(self, form: Form, indices: list[int]) -> Call:
        given = [self._values[i] for i in indices]
        count = len(given) - len(form.checks)
        return Call(form, given[:count], dict(zip(form.checks, given[count:])))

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
        if status != "crashed":
            try:
                self._side.finish()
            except Exception as error:
                cause = str(error).partition("\n")[0]
                return self._line("crashed", f"the device was lost ({cause}): {message}")
        return self._line(status, message)

    def _failure(self, error: BaseException, form: Form) -> bytes:
        if isinstance(error, NotApplicable):
            return self._raised("not-applicable", str(error))
        if isinstance(error, Exception):
            status, message = failures.classify(error, self._side, form.function)
            line = self._raised(status, message)
            if status == "rejected" and self._side.predicts and form.is_custom:
                own = message != failures.READS_DATA and sources.is_deliberate(error)
                remark = describe.remark(
                    "refuses", "check" if own else "accident", *sources.callers(error)
                )
                return line[:-1] + _encoded(remark)
            return line
        if isinstance(error, SystemExit):
            code = error.code if isinstance(error.code, int) else int(error.code is not None)
            return self._line("crashed", f"exit status {code}")
        if not self._isolated:
            raise error  # The user's Ctrl-C, or a test runner's time limit.
        return self._line("crashed", type(error).__name__)

    def _answer_ufunc(self, form: Form, indices: list[int]) -> bytes:
        """The same as _answer, for the usual case of a ufunc: it keeps its unchanged inputs."""
        if form.function is None:
            return self._line("missing", f"PyTorch has no {form.op}")
        side, kept = self._side, self._kept
        side.imitate_compiler(False)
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
                        problem = f"cannot build the inputs: {explain(error)}"
                        return self._raised("not-applicable", problem)
                tensors.append((key, value, layout))
            arguments.append(value)
        if not tensors:
            return self._answer(Call(form, arguments))

        try:
            side.refused_launch = ""
            result = form.call(arguments)
            side.finish()
            line = self._describe_ufunc(form, arguments, tensors, result)
            if side.refused_launch:
                line = line[:-1] + _encoded(self._launch_remark())
        except BaseException as error:
            line = self._failure(error, form)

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
            return self._describe(form, arguments, result)
        alias = None
        for (position, _), tensor, _ in tensors:
            if _is_alias(result, tensor):
                alias = (position, form)
                break
        offset = result.storage_offset()
        key = (result.dtype, result.shape, result.stride(), offset, result.device, alias)
        line = self._lines.get(key)
        if line is None:
            line = self._describe(form, arguments, result)
            self._lines[key] = line
        return line

    def _describe(self, form: Form, arguments: list[Any], result: Any) -> bytes:
        return _encoded(outcome_text(form, arguments, result, [self._side.device.type]))

    def _plans(self, call: Call) -> Iterator[fills.Plan]:
        layouts = notation.layouts(call.arguments)
        varied = self._for_evidence or not call.settings.keys().isdisjoint(checks.OF_VALUES)
        plain_ufunc = call.form.is_ufunc and not varied and not any(s.values for s in layouts)
        if self._side.predicts or plain_ufunc:
            return iter([fills.plan(layouts, [fills.ONES] * len(layouts))])
        names = call.parameters_of_tensors()
        if self._other_data:
            return iter([fills.other_plan(names, layouts, self._other_data)])
        stored = [self._stored.get(layout.values) for layout in layouts]
        return itertools.islice(
            fills.plans(names, layouts, stored, varied), self._first_filling, None
        )

    def _answer(self, call: Call) -> bytes:
        if call.form.function is None:
            return self._line("missing", f"PyTorch has no {call.form.op}")
        if call.form.op.partition(".")[0] in ops.OPEN_FILES:
            return self._line("not-applicable", "it opens a file that the case names")
        flat = list(leaves(call.arguments))
        for leaf in leaves([flat, *call.settings.values()]):
            if isinstance(leaf, Unknown):
                return self._line("not-applicable", f"this PyTorch has no {leaf.what}")
        if self._side.device.type == "meta" and not any(map(_is_on_own_device, flat)):
            return self._line("not-applicable", "no argument puts the call on the meta device")

        plans = self._plans(call)
        line = first = self._attempt(call, next(plans))
        refusal, tried = self._refusal, self._first_filling + 1
        if first.startswith(_REFUSED) and not (self._refusals and self._refusals.stands(refusal)):
            lifted = False  # Also if other values only get as far as another refusal.
            for plan in plans:
                tried += 1
                line = self._attempt(call, plan)
                lifted |= not line.startswith(_REFUSED) or self._refusal != refusal
                if not line.startswith(_REFUSED):
                    break
            if self._refusals:
                self._refusals.note(refusal, lifted)
        if self._channel and failures.is_device_assert(line) and next(plans, None):
            self._channel.send({"draft": line.decode().strip(), "next_filling": tried})
        return first if line.startswith(_REFUSED) else line

    def _launch_remark(self) -> str:
        why = self._side.refused_launch
        return describe.remark("launch", why) if why else ""

    def _prepared(self, call: Call, plan: fills.Plan) -> Attempt:
        side = self._side
        watched = checks.WATCHING in self._observes
        attempt = Attempt(
            side, call, plan, self._target, self._observes, watched, self._stored, self._memory
        )
        if not side.predicts and not self._for_evidence:
            attempt.seed = call.seed()
        if call.form.is_custom and not side.predicts and side.device.type == "cpu":
            attempt.placement = "tight" if self._for_evidence else "margins"
        return attempt

    def _outcome(self, attempt: Attempt) -> str:
        if self._for_evidence:
            return values.digested(attempt)
        form, known = attempt.form, self._refusals
        takes_strings = form.is_custom and "str" in str(form.schema) and not self._side.predicts
        if not known or not takes_strings or form.op in known.read_for_strings:
            return checks.outcome(attempt, remarks=not known)
        strings: dict[str, None] = {}
        with sources.noting_strings(strings):
            outcome = checks.outcome(attempt, remarks=False)
        known.read_for_strings.add(form.op)
        return outcome + describe.remark("mentions", *list(strings)[:_MOST_STRINGS])

    def _attempt(self, call: Call, plan: fills.Plan, movable: bool = False) -> bytes:
        try:
            self._side.refused_launch = ""
            attempt = self._prepared(call, plan)
            if movable:
                attempt.placement = ""
            outcome = self._outcome(attempt) + self._launch_remark()
            for name, margins in attempt.margins.items():
                if deed := margins.trespass():
                    outcome += describe.remark("outside", name, deed)
            if self._isolated and not self._side.predicts:
                outcome += recompiling.notice()
            return _encoded(outcome)
        except BaseException as error:
            if not movable and isinstance(error, RuntimeError) and "resizable" in str(error):
                return self._attempt(call, plan, movable=True)
            self._refusal = self._refusals and self._refusals.key(error)
            return self._failure(error, call.form)


def _encoded(outcome: str) -> bytes:
    return f"{outcome}\n".encode(errors="replace")


def _is_on_own_device(leaf: Any) -> bool:
    return leaf is OWN_DEVICE or (isinstance(leaf, Layout) and not leaf.device)
