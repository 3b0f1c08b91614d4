"""The rule for an output's dtype."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from ...worker.notation import Layout
from . import rules
from .rules import Rule
from .samples import Parameters, Wanted, distinct


def _kind(tensor: Layout) -> Any:
    return tensor.dtype, not tensor.sizes, not tensor.elements


def _promotions(parameters: Parameters) -> Iterator[str]:
    tensors = parameters.tensors()[:5]
    for a, b in itertools.combinations(tensors, 2):
        yield f"torch.promote_types({a}.dtype, {b}.dtype)"
        yield f"torch.result_type({a}, {b})"
    for name, scalar in itertools.product(tensors[:2], parameters.of("scalar")):
        yield f"torch.result_type({name}, {scalar})"
    for a, b, c in itertools.combinations(tensors, 3):
        yield f"torch.promote_types(torch.promote_types({a}.dtype, {b}.dtype), {c}.dtype)"
    for a, b, c in itertools.permutations(tensors[:3], 3):
        first = f"{a}.new_empty((1,) * max({a}.dim(), {b}.dim()), dtype=_v)"
        yield f"_v = torch.result_type({a}, {b})\n_v = torch.result_type({first}, {c})"
    for name in parameters.lists_of("tensor"):
        yield f"functools.reduce(torch.promote_types, [each.dtype for each in {name}])"


def _candidates(parameters: Parameters, wanted: Sequence[Wanted]) -> Iterator[str]:
    own = [f"{name}.dtype" for name in parameters.tensors()]
    constants = list(dict.fromkeys(str(each.value) for each in wanted))
    promotions = list(_promotions(parameters))
    yield from own[:1]
    yield from parameters.of("dtype")
    yield from (f"{name} or {code}" for name in parameters.of("dtype") for code in own[:1])
    yield from [*own[1:], *constants, *promotions]
    yield from (f"{code}.{to}()" for code in own[:2] for to in ("to_real", "to_complex"))
    yield from (f"torch.promote_types({code}, torch.float32)" for code in own[:3])
    for code, wide in itertools.product([*own[:2], *promotions], ("float32", "int64")):
        start = "\n".join(rules.assignment(code))
        yield f"{start}\nif not (_v.is_floating_point or _v.is_complex):\n    _v = torch.{wide}"


def _tests(parameters: Parameters, wanted: Sequence[Wanted]) -> Iterator[str]:
    yield from rules.plain_tests(parameters, wanted)
    tensors = parameters.tensors()[:3]
    for name in tensors:
        yield from (f"{name}.is_floating_point()", f"{name}.is_complex()")
        yield f"{name}.dtype in (torch.float16, torch.bfloat16)"
    for name in tensors[:1]:
        yield from (f"{name}.dtype == torch.{dtype}" for dtype in ("float64", "bool", "uint8"))
        yield f"{name}.numel() == 0"


def find(parameters: Parameters, wanted: Sequence[Wanted]) -> Rule:
    wanted = distinct(wanted, _kind)
    direct = rules.first_of(list(_candidates(parameters, wanted)), rules.gives)
    tests = list(_tests(parameters, wanted))
    return rules.find("dtype", wanted, direct, tests, lambda sample: sample.key(_kind))
