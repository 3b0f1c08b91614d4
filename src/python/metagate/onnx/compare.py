"""Gives symbols their sizes, and spells and compares types. A reproducer holds this file too."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from fractions import Fraction
from typing import Any

from onnx import TensorProto

from .sides import Type

_SHORT_NAMES = {"float": "f32", "double": "f64", "float16": "f16", "bfloat16": "bf16"}
_SHORT_NAMES.update(uint8="u8", int8="i8", int16="i16", int32="i32", int64="i64")
_SHORT_NAMES.update(complex64="c64", complex128="c128", undefined="?")
DTYPE_NAMES: dict[int, str] = {
    dtype: _SHORT_NAMES.get(name.lower()) or re.sub(r"^(float\d)e", r"\1_e", name.lower())
    for name, dtype in TensorProto.DataType.items()
}


def _power(base: Fraction, exponent: Fraction) -> Any:
    if abs(exponent) > 64 or abs(base) >= 1 << 63:
        raise OverflowError
    return base**exponent


_OPERATIONS: dict[object, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    "floor": math.floor,
    "ceiling": math.ceil,
    "Min": min,
    "Max": max,
    "Mod": operator.mod,
    "Abs": abs,
    "ceil": math.ceil,
    "min": min,
    "max": max,
    "FloorDiv": operator.floordiv,
    "CeilToInt": math.ceil,
    "FloorToInt": math.floor,
    "IntTrueDiv": operator.truediv,
}


def _evaluate(term: ast.expr, symbols: Mapping[str, int]) -> Any:
    if isinstance(term, ast.Constant) and isinstance(term.value, (int, float)):
        return Fraction(str(term.value))
    if isinstance(term, ast.Name):
        return Fraction(symbols[term.id])
    if isinstance(term, ast.BinOp):
        key: object = type(term.op)
        operands = [term.left, term.right]
    elif isinstance(term, ast.UnaryOp):
        key, operands = type(term.op), [term.operand]
    elif isinstance(term, ast.Call) and isinstance(term.func, ast.Name):
        key, operands = term.func.id, term.args
    else:
        raise ValueError("not a formula")
    return _OPERATIONS[key](*[_evaluate(operand, symbols) for operand in operands])


def size_of(size: int | str | None, symbols: Mapping[str, int]) -> int | str | None:
    """The number that a symbol or a formula such as `floor(n/2) + 1` stands for, if it has one."""
    if not isinstance(size, str) or size in symbols:
        return symbols[size] if isinstance(size, str) else size
    try:
        return int(_evaluate(ast.parse(size.strip(), mode="eval").body, symbols))
    except (ArithmeticError, KeyError, RecursionError, SyntaxError, TypeError, ValueError):
        return size


def resolved(stated: Type, symbols: Mapping[str, int]) -> Type:
    if stated.sizes is None:
        return stated
    return stated._replace(sizes=tuple(size_of(size, symbols) for size in stated.sizes))


def differences(said: Type, real: Type, symbols: MutableMapping[str, int]) -> set[str]:
    """The kinds in which a prediction is wrong. A new symbol gets the size that it first meets."""
    kinds = set()
    if said.dtype and real.dtype and (said.dtype, said.sequence) != (real.dtype, real.sequence):
        kinds.add("dtype")
    if said.sizes is None or real.sizes is None:
        return kinds
    if len(said.sizes) != len(real.sizes):
        return kinds | {"shape"}
    for size, own in zip(said.sizes, real.sizes):
        if isinstance(size, str) and size.isidentifier() and isinstance(own, int):
            symbols.setdefault(size, own)
        size = size_of(size, symbols)
        if isinstance(size, int) and size != own:
            kinds.add("shape")
    return kinds


def spell(types: Sequence[Type]) -> str:
    """In metagate's notation, where a symbol of no known size is `?`, or u0 if it recurs."""
    sizes = [size for each in types for size in each.sizes or () if isinstance(size, str)]
    recurring = [size for size in dict.fromkeys(sizes) if sizes.count(size) > 1]

    def spell_size(size: int | str | None) -> str:
        if isinstance(size, str) and size in recurring:
            return f"u{recurring.index(size)}"
        return str(size) if isinstance(size, int) else "?"

    texts = []
    for each in types:
        shape = "*" if each.sizes is None else ",".join(map(spell_size, each.sizes))
        text = f"{DTYPE_NAMES.get(each.dtype, '?')}[{shape}]"
        texts.append(f"seq<{text}>" if each.sequence else text)
    return ", ".join(texts) or "()"
