"""Turns the calls that a process makes into examples in the spool."""

from __future__ import annotations

import collections
import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from ...worker.notation import leaves
from .. import describe, fills, gpu
from ..describe import Call
from . import intercept, scale, spool, traits, trial, values

_MAX_LINE_BYTES = 1 << 20  # The engine's limit.

_MOST_PER_OVERLOAD = 4 * spool.CALLS_PER_OVERLOAD  # However many new traits keep coming.
_FILLS = (fills.COUNTS, trial.HOSTILE)


def start(folder: str) -> Callable[[], None]:
    """Starts recording in a spool, and returns what stops that."""
    spool.announce(folder)
    return intercept.listen(_Recorder(folder))


class _History:
    """What this process has recorded of one overload."""

    def __init__(self) -> None:
        self.lines: set[str] = set()
        self.traits: set[str] = set()
        self.trials = trial.Trials()

    def lacks(self, call: Call) -> bool:
        if len(self.lines) >= _MOST_PER_OVERLOAD or str(call) in self.lines:
            return False
        has_room = len(self.lines) < spool.CALLS_PER_OVERLOAD
        return has_room or not self.traits.issuperset(traits.traits(call))

    def add(self, call: Call) -> None:
        self.lines.add(str(call))
        self.traits.update(traits.traits(call))


class _Recorder:
    def __init__(self, folder: str) -> None:
        self._spool = folder
        self._patterns = spool.read_patterns(folder)
        self._wanted: dict[str, bool] = {}
        self._histories: dict[str, _History] = collections.defaultdict(_History)
        self._left_out: collections.Counter[tuple[str, str]] = collections.Counter()
        self._busy = threading.local()

    def wants(self, op: str) -> bool:
        if op not in self._wanted:
            named = any(spool.matches(pattern, op) for pattern in self._patterns)
            self._wanted[op] = named if self._patterns else intercept.is_custom(op)
        return self._wanted[op]

    def observe(
        self, schema: Any, args: Sequence[Any], kwargs: Mapping[str, Any], run: Callable[[], Any]
    ) -> Any:
        if trial.in_child or getattr(self._busy, "value", False):
            return run()
        new = None
        with self._aside(schema.name):
            new = self._before(schema, args, kwargs)
        result = run()  # A call that raises is no example.
        if new:
            with self._aside(schema.name):
                self._record(*new)
        return result

    @contextlib.contextmanager
    def _aside(self, op: str) -> Iterator[None]:
        """Hides our own work from the program's modes, and our failures from the program."""
        self._busy.value = True
        try:
            with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
                yield
        except describe.Unspellable as error:
            self._leave_out(op, f"the notation cannot spell {error}")
        except Exception as error:
            self._leave_out(op, f"{type(error).__name__}: {error}".splitlines()[0])
        finally:
            self._busy.value = False

    def _leave_out(self, op: str, reason: str) -> None:
        self._left_out[op, reason] += 1
        if self._left_out[op, reason] <= spool.MOST_COUNTED:
            spool.append(self._spool, {"op": op, "reason": reason})

    def _before(
        self, schema: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Call, values.Values] | None:
        """The call and the values that it starts with, if it is worth recording."""
        if any(map(_has_no_data, leaves([*args, *kwargs.values()]))):
            return None
        call, tensors = describe.describe(schema, args, kwargs)
        if not tensors and not any("Tensor" in str(result.type) for result in schema.returns):
            return None  # There is nothing for a meta function to predict.
        if not self._histories[call.op].lacks(call):
            return None
        if call.device == "cuda" and torch.cuda.is_current_stream_capturing():
            return None  # Reading values would end the graph. Its warm-up makes the same call.
        return call, values.snapshot(schema, call, tensors)

    def _record(self, call: Call, known: values.Values) -> None:
        history = self._histories[call.op]
        history.add(call)
        if call.device != "cpu":
            copies = {at: gpu.on_host(t) for at, t in values.presumed(call, known).items()}
            known = {at: tensor for at, tensor in copies.items() if tensor is not None}
        accepts = history.trials.accepts
        if scale.is_large(call):
            call, known = scale.scale_down(call, known, lambda c, v: accepts(c, v, [fills.COUNTS]))
        if not _within_limits(call):
            self._leave_out(call.op, "too large to check, and no smaller call was accepted")
            return
        known = values.storable(known)
        kept = None
        if call.device == "cpu":
            kept = values.deciding(call, known, lambda some: accepts(call, some, _FILLS))
        marked, files = describe.with_values(
            call, values.presumed(call, known) if kept is None else kept
        )
        if len(history.lines) == 1 and intercept.is_composite(call.op):
            spool.append(self._spool, {"op": call.op, "composite": True})
        example = traits.to_example(call)._replace(line=str(marked), files=files)
        spool.append(self._spool, example._asdict())


def _has_no_data(value: Any) -> bool:
    """Whether it is a meta or fake tensor, or a wrapper such as tracing makes."""
    if isinstance(value, torch.SymInt):
        return True
    return isinstance(value, torch.Tensor) and (
        value.is_meta or torch._C._dispatch_keys(value).has(torch._C.DispatchKey.Python)
    )


def _within_limits(call: Call) -> bool:
    return describe.is_within_limits(call) and len(str(call)) < _MAX_LINE_BYTES // 2
