"""Turns one entry of PyTorch's OpInfo database into examples."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from . import describe, fills
from .capture import examples, intercept, traits, trial, values

CALLS_PER_ENTRY = 1000

Guard = Callable[[str], bool]
"""Is told each step before it is taken. False: that step once killed the process, so leave it."""


def collect(entry: Any, guard: Guard) -> tuple[list[examples.Example], str]:
    """The examples; or none, and the reason."""
    dtypes = sorted(entry.supported_dtypes("cpu"), key=str)
    if not dtypes:
        return [], "it has no dtype on the CPU"
    collector = _Collector()
    for dtype in dtypes:
        collector.run_samples(entry, dtype, guard)
    chosen = examples.choose((seen[0] for seen in collector.calls.values()), CALLS_PER_ENTRY)
    if not chosen:
        return [], collector.obstacle or "its samples reach no dispatcher op"
    return [_with_deciding_values(*collector.calls[each.key], guard) for each in chosen], ""


class _Collector:
    def __init__(self) -> None:
        self.calls: dict[str, tuple[examples.Example, describe.Call, values.Values]] = {}
        self.obstacle = ""  # The first thing that cost a call.

    def run_samples(self, entry: Any, dtype: torch.dtype, guard: Guard) -> None:
        random.seed(0)
        torch.manual_seed(0)
        making = f"making its {dtype} samples"
        if not guard(making):
            self._note(f"{making} crashed or hung")
            return
        mode = intercept.Mode(self)
        try:
            for number, sample in enumerate(entry.sample_inputs("cpu", dtype)):
                if guard(f"{dtype} sample {number}"):
                    self._run(mode, entry, sample)
                else:
                    self._note("a sample crashed or hung")
                guard(making)
        except Exception as error:
            self._note(f"{making} raised {_first_line(error)}")

    def _run(self, mode: intercept.Mode, entry: Any, sample: Any) -> None:
        try:
            with mode:
                entry(sample.input, *sample.args, **sample.kwargs)
        except Exception as error:
            self._note(f"a sample raised {_first_line(error)}")

    def _note(self, obstacle: str) -> None:
        self.obstacle = self.obstacle or obstacle

    def wants(self, op: str) -> bool:
        return True

    def observe(
        self, schema: Any, args: Sequence[Any], kwargs: Mapping[str, Any], run: Callable[[], Any]
    ) -> Any:
        try:
            call, tensors = describe.describe(schema, args, kwargs)
        except describe.Unspellable as error:
            self._note(f"the notation cannot spell {error}")
            return run()
        key = str(call)
        if key in self.calls or any(tensor.is_meta for tensor in tensors):
            return run()
        # Copies, since a later op of the sample may write to these tensors.
        known = {p: t.clone() for p, t in values.storable(dict(enumerate(tensors))).items()}
        result = run()
        self.calls[key] = traits.to_example(call), call, known
        return result


def _with_deciding_values(
    example: examples.Example, call: describe.Call, known: values.Values, guard: Guard
) -> examples.Example:
    def accepts(some: values.Values) -> bool:
        step = f"{sorted(some)} {example.key}"
        return guard(step) and trial.succeeds(call, some, [fills.COUNTS])

    kept = values.deciding(call, known, accepts)
    if kept is None:
        kept = values.presumed(call, known)
    marked, files = describe.with_values(call, kept)
    return example._replace(traits=(), line=str(marked), files=files)


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:200]
