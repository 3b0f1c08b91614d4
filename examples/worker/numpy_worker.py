"""NumPy 2 as a subject: three ufuncs against a rule for their dtype and shape.

metagate check --worker "python examples/worker/numpy_worker.py"
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from metagate.worker import Layout, Worker

UFUNCS = {"add": np.add, "multiply": np.multiply, "divide": np.divide}
NAMES = "bool u8 i8 i16 i32 i64 f16 f32 f64 c64 c128".split()
DTYPES = dict(zip(NAMES, map(np.dtype, "? u1 i1 i2 i4 i8 f2 f4 f8 c8 c16".split())))
# The binary digits that each dtype holds. NumPy pretends that f64 holds any i64.
DIGITS = dict(zip(DTYPES.values(), [1, 8, 7, 15, 31, 53, 11, 24, 53, 24, 53]))
KINDS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}


def common_dtype(operands: list[Any]) -> Any:
    """The first dtype that holds every operand. A number only counts if it is of a higher kind."""
    dtypes = [x.dtype for x in operands if isinstance(x, Layout)]
    numbers = [np.dtype(type(x)) for x in operands if not isinstance(x, Layout)]
    kind = max(KINDS[dtype.kind] for dtype in dtypes + numbers)
    if not any(KINDS[dtype.kind] >= min(kind, KINDS["f"]) for dtype in dtypes):
        dtypes += numbers
    signed = any(dtype.kind == "i" for dtype in dtypes)
    digits = max(DIGITS[dtype] for dtype in dtypes)
    wide_enough = [d for d in DIGITS if KINDS[d.kind] == kind and DIGITS[d] >= digits]
    return next(d for d in wide_enough if not (signed and d.kind == "u"))


def broadcast(operands: list[Any]) -> tuple[int, ...]:
    shapes = [reversed(x.sizes) for x in operands if isinstance(x, Layout)]
    columns = [set(sizes) - {1} for sizes in itertools.zip_longest(*shapes, fillvalue=1)]
    if any(len(sizes) > 1 for sizes in columns):
        raise ValueError("the shapes do not broadcast")
    return tuple(max(sizes, default=1) for sizes in reversed(columns))


def predict(op: str, operands: list[Any]) -> Layout:
    dtype = common_dtype(operands)
    if op == "divide" and dtype.kind in "bui":
        dtype = DTYPES["f32"]  # The planted fault (model-labelled): NumPy gives f64.
    elif dtype.kind in "ui":
        limits = np.iinfo(dtype)
        if any(isinstance(x, int) and not limits.min <= x <= limits.max for x in operands):
            raise OverflowError(f"the number does not fit {dtype}")
    return Layout(dtype, broadcast(operands))


def execute(op: str, operands: list[Any]) -> Layout:
    arrays = [np.ones(x.sizes, x.dtype) if isinstance(x, Layout) else x for x in operands]
    result = UFUNCS[op](*arrays)
    return Layout(result.dtype, result.shape)


class NumpyWorker(Worker):
    dtypes = DTYPES
    greeting = {
        "subject": "numpy",
        "version": np.__version__,
        "sides": [
            {"name": "rule", "role": "meta", "default": True},
            {"name": "numpy", "role": "real", "default": True},
        ],
        "ufuncs": [{"name": name, "traits": ["shares_worker"], "keywords": []} for name in UFUNCS],
    }

    def answer(self, side: str, op: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if op not in UFUNCS:
            return "missing"
        return predict(op, args) if side == "rule" else execute(op, args)


if __name__ == "__main__":
    NumpyWorker().main()
