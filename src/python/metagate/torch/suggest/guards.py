"""The argument checks that refuse the calls which the kernel takes and never meant."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence

import torch

from .rules import indented
from .samples import UNDEFINED, Parameters, Sample

_MOST = 16


def _candidates(parameters: Parameters, example: Sample) -> Iterator[str]:
    """In the order of their lines, in which one makes the next safe to evaluate."""
    given = {name: example.value(name) for name in parameters.tensors()}
    tensors = {name: value for name, value in given.items() if isinstance(value, torch.Tensor)}
    for name, tensor in tensors.items():
        yield from (f"{name}.dim() >= {rank}" for rank in range(1, tensor.dim() + 1))
        yield f"{name}.dim() == {tensor.dim()}"
    for a, b in itertools.combinations(tensors, 2):
        yield from (f"{b}.{what} == {a}.{what}" for what in ("dtype", "shape"))
    yield from (f"{name}.dtype == {tensor.dtype}" for name, tensor in tensors.items())
    sizes = [
        f"{name}.shape[{dim}]"
        for name, tensor in tensors.items()
        for dim in (*range(tensor.dim()), *[-1] * (tensor.dim() > 1))
    ]
    ints = [name for name in parameters.of("int") if example.value(name)]
    yield from (f"{code} > 0" for code in (*ints, *sizes))
    yield from (f"{b} == {a}" for a, b in itertools.combinations([*sizes, *ints], 2))
    yield from (f"{size} % {name} == 0" for size in sizes for name in ints)
    yield from (f"{size} == 1" for size in sizes)


def _optionals(parameters: Parameters, code: str) -> tuple[str, ...]:
    words = re.findall(r"(?<![\w.])\w+", code)
    return tuple(each.name for each in parameters if each.optional and each.name in words)


def find(parameters: Parameters, samples: Sequence[Sample]) -> tuple[list[str], list[Sample]]:
    """The lines, found greedily, and the valid samples that they let through."""
    valid = [each for each in samples if each.standing != "invalid"]
    invalid = {each for each in samples if each.standing == "invalid"}

    def refuses(code: str, sample: Sample) -> bool:
        value = sample.value(code)
        given = (sample.arguments[name] is not None for name in _optionals(parameters, code))
        return (value is UNDEFINED or not value) and all(given)

    # An optional tensor is known from the first call that gives it.
    absent = {repr([v is None for v in s.arguments.values()]): s for s in reversed(valid)}
    examples = [valid[0], *(s for s in absent.values() if s.is_usual)]
    codes = dict.fromkeys(c for s in examples for c in _candidates(parameters, s) if invalid)
    usual = [each for each in valid if each.is_usual]
    refused = {
        code: {each for each in samples if refuses(code, each)}
        for code in codes
        if not any(refuses(code, each) for each in usual)
    }
    chosen: set[str] = set()
    left = set(valid)

    def gain(code: str) -> float:
        lost = refused[code] & left
        if any(each.value(code) is UNDEFINED for each in lost):
            return 0  # To raise by accident would be a fault of the fake.
        # It may refuse unusual calls that showed no harm, if it refuses more that did.
        return len(refused[code] & invalid) - len(lost)

    while refused and len(chosen) < _MOST and gain(best := max(refused, key=gain)) > 0:
        chosen.add(best)
        invalid -= refused[best]
        left -= refused[best]
    lines = []
    ordered = (code for code in codes if code in chosen)
    for names, group in itertools.groupby(ordered, lambda code: _optionals(parameters, code)):
        checks = [f"torch._check({code})" for code in group]
        given = " and ".join(f"{name} is not None" for name in names)
        lines += [f"if {given}:", *indented(checks)] if names else checks
    return lines, [each for each in valid if each in left]
