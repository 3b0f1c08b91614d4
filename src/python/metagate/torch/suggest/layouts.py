"""The call that makes an output, which decides its strides and its device.

In that code `_shape` and `_dtype` stand for the output's own.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ...worker.notation import Layout
from . import rules
from .formulas import Formulas
from .rules import Rule
from .samples import Parameters, Wanted, distinct

_FORMATS = ("torch.channels_last", "torch.channels_last_3d")


def _whole(tensor: Layout) -> Any:
    return tensor[:3]


def _fits(code: str, wanted: Wanted, exact: bool) -> bool:
    real = wanted.value
    made = wanted.sample.run(code, _shape=torch.Size(real.sizes), _dtype=real.dtype)
    if not isinstance(made, torch.Tensor) or made.shape != real.sizes or real.offset:
        return False
    rows = zip(real.sizes, made.stride(), real.strides)
    return (made.is_cpu == (real.device == "cpu")) and all(
        own == stride or (not exact and (size < 2 or not real.elements))
        for size, own, stride in rows
    )


def _main_tensor(parameters: Parameters, wanted: Sequence[Wanted]) -> str:
    """Code for a tensor that every call has on the op's own device; empty if there is none."""
    for name in parameters.tensors():
        given = (each.sample.arguments[name.removesuffix("[0]")] for each in wanted)
        firsts = (value[0] if isinstance(value, list) and value else value for value in given)
        if all(isinstance(first, Layout) and not first.device for first in firsts):
            return name
    return ""


def _candidates(parameters: Parameters, wanted: Sequence[Wanted], main: str) -> Iterator[str]:
    tensors, formats = parameters.tensors(), [*_FORMATS, *parameters.of("memory-format")]
    device = f"{main}.device" if main else next(iter(parameters.of("device")), "")
    rest = f"dtype=_dtype, device={device}"
    yield f"{main}.new_empty(_shape, dtype=_dtype)" if main else f"torch.empty(_shape, {rest})"
    yield from (f"{name}.new_empty(_shape, dtype=_dtype)" for name in tensors if not main)
    yield from (f"torch.empty_like({name}, dtype=_dtype)" for name in tensors)
    if any(each.value.device == "cpu" for each in wanted):
        yield 'torch.empty(_shape, dtype=_dtype, device="cpu")'
    for name, each in itertools.product(tensors[:1], formats):
        yield f"torch.empty_like({name}, dtype=_dtype, memory_format={each})"
    formats += [f"torch._prims_common.suggest_memory_format({name})" for name in tensors[:2]]
    yield from (f"torch.empty(_shape, {rest}, memory_format={each})" for each in formats)
    for name in tensors[:2]:
        yield f"{name}.new_empty_strided(_shape, {name}.stride(), dtype=_dtype)"
    for output in (each.value for each in wanted[:1]):
        order = sorted(range(len(output.sizes)), key=lambda dim: -output.strides[dim])
        yield f"torch.empty_permuted(_shape, {tuple(order)}, {rest})"
    yield f"{main}.new_empty((*_shape[:-2], _shape[-1], _shape[-2]), dtype=_dtype).mT"
    # The CPU's kernels convert their operands first.
    operands = [some for n in (1, 2, 3) for some in itertools.permutations(tensors[:3], n)]
    for some, converted in itertools.product(operands, ("{}", "{}.to(_dtype)")):
        yield f"_empty_elementwise(_shape, _dtype, {', '.join(map(converted.format, some))})"


def _tests(parameters: Parameters, wanted: Sequence[Wanted]) -> Iterator[str]:
    yield from rules.plain_tests(parameters, wanted)
    for name in parameters.tensors()[:2]:
        yield f"{name}.is_contiguous()"
        yield from (f"{name}.is_contiguous(memory_format={each})" for each in _FORMATS)
        yield from (f"{name}.dim() == {rank}" for rank in (4, 5))
        yield f"{name}.dim() < 2"


def _padded(wanted: Sequence[Wanted], main: str, formulas: Formulas, exact: bool) -> str | None:
    """With a formula for each stride, as for rows that are padded."""
    ranks = {len(each.value.sizes) for each in wanted}
    strides = []
    for dim in range(min(ranks) if len(ranks) == 1 and main else 0):
        shown = [(s, out) for s, out in wanted if out.elements and out.sizes[dim] > 1]
        strides.append(shown and formulas.find([Wanted(s, out.strides[dim]) for s, out in shown]))
        if not strides[-1]:
            return None
    code = f"{main}.new_empty_strided(_shape, [{', '.join(map(str, strides))}], dtype=_dtype)"
    return code if all(_fits(code, each, exact) for each in wanted) else None


def find(parameters: Parameters, wanted: Sequence[Wanted], formulas: Formulas, exact: bool) -> Rule:
    """With `exact`, the strides that address no second element must be right too."""
    wanted = distinct(wanted, _whole)
    main = _main_tensor(parameters, wanted)
    candidates = list(dict.fromkeys(_candidates(parameters, wanted, main)))
    direct = rules.first_of(candidates, lambda code, each: _fits(code, each, exact))
    tests = list(_tests(parameters, wanted))
    try:
        return rules.find("layout", wanted, direct, tests, lambda sample: sample.key(_whole))
    except rules.NoFit:
        if code := _padded(wanted, main, formulas, exact):
            return code
        raise
