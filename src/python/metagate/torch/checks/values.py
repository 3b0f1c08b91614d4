"""Finds values that are wrong, with no reference: they follow the layout, or are never written."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ...worker.notation import Layout, layouts, map_leaves, row_major
from .. import describe, fills, sides
from ..attempt import Attempt, Call, Form
from . import closeness, effects
from .closeness import Results

_REPEATS = 3
_NUDGES = (0, 4e-6, 3e-5)  # A long sum gathers the errors of many roundings.
_SEEDS = 10  # By chance, so many draws all lie above as many others once in 100,000.

_mallopt, _M_PERTURB = ctypes.CDLL(None).mallopt, -6


@contextlib.contextmanager
def poisoning(on: bool) -> Iterator[None]:
    """In deterministic mode, PyTorch fills new memory with NaN or the largest integer."""
    was = torch.are_deterministic_algorithms_enabled()
    warned = torch.is_deterministic_algorithms_warn_only_enabled()
    torch._C._set_deterministic_algorithms(on, warn_only=True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(was, warn_only=warned)


@contextlib.contextmanager
def _without_poison(outputs: list[Any]) -> Iterator[None]:
    """New memory for such outputs has no poison, not even that of an earlier call."""
    with poisoning(False):
        # A GPU's allocator and malloc's cache give out next what was freed last.
        freed = [torch.zeros_like(each) for each in outputs for _ in range(8)]
        del freed
        # Other blocks get this byte as they are freed, and its complement as they are given out.
        # A bool needs zeros, but for a float 0xFF is NaN.
        byte = 0xFF if any(each.dtype == torch.bool for each in outputs) else 0xC0
        _mallopt(_M_PERTURB, byte)
        try:
            yield
        finally:
            _mallopt(_M_PERTURB, 0)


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


def _nudged(least: float, tensor: Any) -> Any:
    """Off by about one rounding, or by this part of itself if that is more, up or down."""
    if not (epsilon := closeness.epsilon(tensor.dtype)):
        return _in_row_major(tensor)
    signs = torch.arange(tensor.numel()).pow(2).remainder(7).remainder(2).mul(2).sub(1)
    nudged = closeness.numbers(tensor) * (
        1 + max(epsilon, least) * signs.view(tensor.shape).double()
    )
    return _in_row_major(nudged.to(tensor.device, tensor.dtype))


def _coarse(tensor: Any) -> Any:
    """With numbers whose sum is the same in any order."""
    return tensor.clamp(-8, 8).mul(8).round().div(8) if tensor.is_floating_point() else tensor


def _misread(tensor: Any) -> Any:
    """As a kernel sees it that ignores its strides."""
    return tensor.as_strided(tensor.shape, row_major(tuple(tensor.shape)))


def _ordered(tensor: Any) -> Any:
    """Real numbers that stand for the tensor's, with none for NaN or infinity."""
    numbers = closeness.numbers(tensor)
    numbers = numbers.real + 2 * numbers.imag if numbers.is_complex() else numbers.double()
    return numbers.nan_to_num(7e4, 8e4, -8e4)


class _Judge:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        arguments = attempt.build()
        before = effects.snapshot(attempt, arguments)
        result = attempt.invoke(arguments)
        after = effects.snapshot(attempt, arguments)
        self._changed = {name for name in before if before[name] != after[name]}
        self.text = attempt.text(arguments, result)
        self._inputs = list(attempt.form.tensors(arguments).values())
        self._found = closeness.results(attempt.form, arguments, result)
        self._within = closeness.tolerance([*self._inputs, *self._found.values()])

    def _run(self, change: Callable[[Any], Any] = lambda tensor: tensor, **changes: Any) -> Results:
        attempt = self._attempt.but(**changes)
        arguments = map_leaves(
            lambda leaf: change(leaf) if torch.is_tensor(leaf) else leaf, attempt.build()
        )
        return closeness.results(attempt.form, arguments, attempt.invoke(arguments))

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
            with _without_poison([self._found[key] for key in suspects]):
                clean = self._run()
            changed = {
                key: mask & ~_poisoned(clean[key])
                for key, mask in suspects.items()
                if key in clean and clean[key].shape == mask.shape
            }
            suspects = {key: mask for key, mask in changed.items() if mask.any()}
            again = self._run() if suspects else {}
            if not all(_poisoned(again[k]).equal(_poisoned(self._found[k])) for k in suspects):
                return describe.remark("unjudged", "random")
        # What is left of the masks depends on what the allocator gave out.
        masks = {key: _poisoned(self._found[key]) for key in suspects}
        return "".join(
            describe.remark(
                "unwritten", key, int(mask.sum()), self._switch(key) if mask.all() else ""
            )
            for key, mask in masks.items()
        )

    def _switch(self, key: int) -> str:
        """A flag whose other value has this output written, if the op has other outputs."""
        form, given = self._attempt.form, self._attempt.call.arguments
        if len(self._found) < 2:
            return ""
        # What is written from a NaN cannot be told from what is not.
        blind = any(_poisoned(each).any() for each in self._inputs if each.is_floating_point())
        passed = form.parameters(len(given))
        for name, parameter in form.declared.items():
            value = given[passed.index(name)] if name in passed else parameter.default_value
            if not isinstance(value, bool):
                continue
            if name in passed:
                other, arguments = (
                    form,
                    [not value if n == name else a for n, a in zip(passed, given)],
                )
            else:
                other, arguments = Form(form.op, [*form.keywords, name]), [*given, not value]
            with contextlib.suppress(Exception):
                if blind or not _poisoned(self._run(call=Call(other, arguments))[key]).all():
                    return str(name)
        return ""

    def _draws(self, change: Callable[[Any], Any] = lambda tensor: tensor) -> list[Results]:
        return [self._run(change, seed=seed) for seed in range(_SEEDS)]

    def _apart(self, key: Any, draws: list[Results], expected: list[Results]) -> int:
        """How many elements of the result differ, whatever numbers the op draws.

        Another layout may rightly give an element another draw, but not another range of values.
        """
        if len({getattr(each.get(key), "shape", None) for each in (*draws, *expected)}) > 1:
            return 0
        ours, theirs = (torch.stack([_ordered(x[key]) for x in some]) for some in (draws, expected))
        if bool((ours == ours[0]).all() and (theirs == theirs[0]).all()):
            return self._differ(draws[0], expected[0]).get(key, 0)
        (low, high), (other_low, other_high) = ours.aminmax(dim=0), theirs.aminmax(dim=0)
        gap = torch.maximum(low - other_high, other_low - high)
        # Where each has just two values, as dropout leaves them, those must be the same two.
        ends = ((ours == low) | (ours == high)) & ((theirs == other_low) | (theirs == other_high))
        two = ends.all(0) & (low < high) & (other_low < other_high)
        gap = torch.where(two, (low - other_low).abs() + (high - other_high).abs(), gap)
        count = int((gap > self._within * theirs.abs().max()).sum())
        return count if count > gap.numel() // 10 + 1 else 0

    def _ignoring_strides(self) -> list[Any]:
        """The wrong results that are just what the inputs' memory gives if it is row-major."""
        try:
            found = self._run(_coarse)
            expected = self._run(lambda tensor: _in_row_major(_coarse(tensor)))
            unexplained = self._differ(found, self._run(lambda tensor: _misread(_coarse(tensor))))
        except Exception:
            self._attempt.side.finish()
            return []
        # One number may be a sum of all, which follows the memory and can cancel.
        explained = self._differ(found, expected).keys() - unexplained
        return [key for key in found if key in explained and len(_ordered(found[key]).unique()) > 1]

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
        if not (differing := self._differ(self._found, self._run(_in_row_major))):
            return ""
        draws, expected = self._draws(), self._draws(_in_row_major)
        wrong = {key: self._apart(key, draws, expected) for key in differing}
        if not any(wrong.values()):
            return describe.remark("unjudged", "random")
        if not (keys := [key for key in self._ignoring_strides() if wrong.get(key)]):
            # Ties, cancellation and rounding to integers may go another way in another order.
            keys = list(wrong)
            for least in _NUDGES:
                nudged = self._draws(functools.partial(_nudged, least)) if keys else []
                keys = [key for key in keys if 4 * self._apart(key, nudged, expected) < wrong[key]]
        remarks = [describe.remark("layout_matters", key) for key in keys]
        return "".join(remarks) or describe.remark("unjudged", "unstable")


def outcome(attempt: Attempt) -> str:
    with poisoning(True):
        judge = _Judge(attempt)
        text = judge.text
        for part in (judge.unwritten, judge.layout):
            try:
                text += part()
            except Exception:
                attempt.side.finish()
                text += describe.remark("unjudged", "strict about its inputs")
    return text


def digested(attempt: Attempt) -> str:
    """The plain outcome, with a digest of what it computed, and the outputs that hold nothing."""
    arguments = attempt.build()
    if "values" not in attempt.side.observes:
        return attempt.text(arguments, attempt.invoke(arguments))
    with poisoning(True):
        try:
            result = attempt.invoke(arguments)
        except Exception:
            # A view that leaves out part of a tensor has gaps, which many kernels refuse.
            if all(each.is_contiguous() for each in attempt.form.tensors(arguments).values()):
                raise
            arguments = map_leaves(
                lambda leaf: leaf.contiguous() if torch.is_tensor(leaf) else leaf, arguments
            )
            result = attempt.invoke(arguments)
    results = closeness.results(attempt.form, arguments, result)
    digest = 0
    for tensor in results.values():
        flat = _in_row_major(_ordered(tensor).float())
        digest = zlib.crc32(ctypes.string_at(flat.data_ptr(), 4 * flat.numel()), digest)
    text = attempt.text(arguments, result) + describe.remark("digest", digest)
    outputs = [tensor for key, tensor in results.items() if isinstance(key, int)]
    if any(each.numel() > 1 and _poisoned(each).all() for each in outputs):
        with poisoning(True), contextlib.suppress(Exception):
            text += _Judge(attempt).unwritten()
    return text
