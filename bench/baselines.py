"""What metagate is measured against. Usage: baselines.py WAY SIDES RECORDING

Runs the mixed-dtype cases of the recording, and prints their count and the seconds that they took,
start-up aside, as JSON.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import json
import logging
import re
import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

DTYPES = dict(
    zip(
        "bool u8 i8 i16 i32 i64 f16 bf16 f32 f64 c32 c64 c128".split(),
        "bool uint8 int8 int16 int32 int64 half bfloat16 float double chalf cfloat cdouble".split(),
    )
)
OPCHECK_CASES = 60


class Operand(NamedTuple):
    dtype: Any
    shape: tuple[int, ...]


class Case(NamedTuple):
    name: str
    function: Any
    operands: tuple[Any, Any]
    keywords: dict[str, Any]


def parse_operand(text: str) -> Any:
    tensor = re.fullmatch(r"(\w+)\[(\d*)\]", text)
    if tensor is None:
        return ast.literal_eval(text)
    return Operand(getattr(torch, DTYPES[tensor[1]]), (int(tensor[2]),) if tensor[2] else ())


def read_cases(path: str) -> Iterator[Case]:
    with open(path, encoding="utf-8") as file:
        for line in file:
            if not line.startswith("#"):
                name, _, arguments = line.partition(") -> ")[0].partition("(")
                lhs, rhs, *rest = arguments.split(", ")
                keywords = {k: ast.literal_eval(v) for k, v in (text.split("=") for text in rest)}
                function = functools.reduce(getattr, name.split("."), torch)
                yield Case(name, function, (parse_operand(lhs), parse_operand(rhs)), keywords)


def build(operand: Any, side: str) -> Any:
    if not isinstance(operand, Operand):
        return operand
    return torch.ones(
        operand.shape, dtype=operand.dtype, device="meta" if side == "meta" else "cpu"
    )


def mode_of(side: str) -> Any:
    return (
        FakeTensorMode(allow_fallback_kernels=False) if side == "fake" else contextlib.nullcontext()
    )


def plain(cases: list[Case], sides: list[str]) -> Callable[[], int]:
    """The loop that one would write: build the inputs, call the op on each side, compare."""
    modes = {side: mode_of(side) for side in sides}

    def answer(case: Case, side: str) -> Any:
        with modes[side]:
            try:
                out = case.function(*[build(x, side) for x in case.operands], **case.keywords)
            except Exception:
                return None
            return out.dtype, out.shape, out.stride()

    def run() -> int:
        differing = []
        for case in cases:
            real, *predictions = (answer(case, side) for side in sides)
            differing += [case for predicted in predictions if predicted != real]
        return len(cases)

    return run


def floor(cases: list[Case], sides: list[str]) -> Callable[[], int]:
    """The bare calls on prebuilt inputs, with the fake cache off as it is in metagate."""
    prepared = []
    for side in sides:
        mode = mode_of(side)
        mode.cache_enabled = False
        made = functools.lru_cache(maxsize=None, typed=True)(lambda x, _, side=side: build(x, side))
        with mode:
            calls = [
                (case.function, made(case.operands[0], 0), made(case.operands[1], 1), case.keywords)
                for case in cases
            ]
        prepared.append((mode, calls))

    def run() -> int:
        for mode, calls in prepared:
            with mode:
                for function, lhs, rhs, keywords in calls:
                    try:
                        function(lhs, rhs, **keywords)
                    except Exception:
                        pass
        return len(cases)

    return run


def opcheck(cases: list[Case], sides: list[str]) -> Callable[[], int]:
    """torch.library.opcheck as it comes. It needs an overload and valid inputs, so this is add."""
    valid = [
        c for c in cases if c.name == "add" and all(isinstance(x, Operand) for x in c.operands)
    ]
    sample = valid[:: max(1, len(valid) // OPCHECK_CASES)]

    def run() -> int:
        for case in sample:
            inputs = tuple(build(operand, "cpu") for operand in case.operands)
            torch.library.opcheck(torch.ops.aten.add.Tensor, inputs, raise_exception=False)
        return len(sample)

    return run


def main() -> None:
    way = {"plain": plain, "floor": floor, "opcheck": opcheck}[sys.argv[1]]
    sides, cases = sys.argv[2].split(","), list(read_cases(sys.argv[3]))
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable()
    way(cases[:2], sides)()  # The first calls import a great deal.
    run = way(cases, sides)
    wall, cpu = time.perf_counter(), time.process_time()
    count = run()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps({"cases": count, "wall": wall, "cpu": cpu, "version": torch.__version__}))


if __name__ == "__main__":
    main()
