"""Finds values that are wrong, with no reference: they follow the layout, or are never written."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ...worker.notation import Layout, layouts, map_leaves, row_major
from .. import describe, fills, sides
from ..attempt import Attempt
from . import closeness, effects
from .closeness import Results

_REPEATS = 3


@contextlib.contextmanager
def _poisoning(on: bool) -> Iterator[None]:
    """In deterministic mode, PyTorch fills new memory with NaN or the largest integer."""
    was = torch.are_deterministic_algorithms_enabled()
    warned = torch.is_deterministic_algorithms_warn_only_enabled()
    torch._C._set_deterministic_algorithms(on, warn_only=True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(was, warn_only=warned)


def _poisoned(tensor: Any) -> Any:
    if not sides.holds_numbers(tensor.dtype):
        return torch.zeros(tensor.shape, dtype=torch.bool)
    numbers = closeness.numbers(tensor)
    if fills.is_inexact(tensor.dtype):
        return numbers.isnan()
    largest = 1 if tensor.dtype == torch.bool else torch.iinfo(tensor.dtype).max
    return numbers == (largest if largest < 1 << 63 else -1)


def _overlaps_itself(layout: Layout) -> bool:
    reach = 0
    for stride, size in sorted(zip(layout.strides, layout.sizes)):
        if size > 1 and stride <= reach:
            return True
        reach += (size - 1) * stride
    return False


def _in_row_major(tensor: Any) -> Any:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device).copy_(tensor)


def _nudged(tensor: Any) -> Any:
    """Off by about one rounding, up or down."""
    if not (epsilon := closeness.epsilon(tensor.dtype)):
        return _in_row_major(tensor)
    signs = torch.arange(tensor.numel()).pow(2).remainder(7).remainder(2).mul(2).sub(1)
    nudged = closeness.numbers(tensor) * (1 + epsilon * signs.view(tensor.shape).double())
    return _in_row_major(nudged.to(tensor.device, tensor.dtype))


class _Judge:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._state = attempt.side.random_state()
        arguments = attempt.build()
        before = effects.snapshot(attempt, arguments)
        result = attempt.invoke(arguments)
        after = effects.snapshot(attempt, arguments)
        self._changed = {name for name in before if before[name] != after[name]}
        self._draws = not all(map(torch.equal, self._state, attempt.side.random_state()))
        self.text = attempt.text(arguments, result)
        self._inputs = list(attempt.form.tensors(arguments).values())
        self._found = closeness.results(attempt.form, arguments, result)
        self._within = closeness.tolerance([*self._inputs, *self._found.values()])

    def _run(self, change: Callable[[Any], Any] = lambda tensor: tensor) -> Results:
        self._attempt.side.set_random_state(self._state)
        arguments = map_leaves(
            lambda leaf: change(leaf) if torch.is_tensor(leaf) else leaf, self._attempt.build()
        )
        return closeness.results(self._attempt.form, arguments, self._attempt.invoke(arguments))

    def _differ(self, found: Results, expected: Results) -> dict[Any, int]:
        return closeness.differences(found, expected, self._within)

    def unwritten(self) -> str:
        """An element was never written if it is poison only when new memory is."""
        suspects = {
            key: mask
            for key, tensor in self._found.items()
            if isinstance(key, int) and (mask := _poisoned(tensor)).any()
        }
        for _ in range(_REPEATS):
            if not suspects:
                return ""
            with _poisoning(False):
                # The allocator gives out next what was freed last.
                freed = [torch.zeros_like(self._found[key]) for key in suspects for _ in range(8)]
                del freed
                clean = self._run()
            changed = {
                key: mask & ~_poisoned(clean[key])
                for key, mask in suspects.items()
                if key in clean and clean[key].shape == mask.shape
            }
            suspects = {key: mask for key, mask in changed.items() if mask.any()}
            if suspects and self._differ(self._run(), self._found):
                return describe.remark("unjudged", "random")
        return "".join(describe.remark("unwritten", k, int(m.sum())) for k, m in suspects.items())

    def layout(self) -> str:
        form, given = self._attempt.form, self._attempt.call.arguments
        if all(
            each.strides == row_major(each.sizes) and not each.offset for each in layouts(given)
        ):
            return ""
        for name, leaf in form.named(given):
            if isinstance(leaf, Layout) and (form.writes(name) or name in self._changed):
                if leaf.storage or _overlaps_itself(leaf):
                    return ""
        if self._draws:
            return describe.remark("unjudged", "random")
        expected = self._run(_in_row_major)
        if not (wrong := self._differ(self._found, expected)):
            return ""
        for _ in range(_REPEATS):
            if self._differ(self._run(_in_row_major), expected):
                return describe.remark("unjudged", "random")
        # Ties, cancellation and rounding to integers may rightly go another way in another order.
        nudged = self._differ(self._run(_nudged), expected)
        keys = [key for key, count in wrong.items() if 4 * nudged.get(key, 0) < count]
        remarks = [describe.remark("layout_matters", key) for key in keys]
        return "".join(remarks) or describe.remark("unjudged", "unstable")


def outcome(attempt: Attempt) -> str:
    with _poisoning(True):
        judge = _Judge(attempt)
        text = judge.text
        for part in (judge.unwritten, judge.layout):
            try:
                text += part()
            except Exception:
                attempt.side.finish()
                text += describe.remark("unjudged", "strict about its inputs")
    return text
