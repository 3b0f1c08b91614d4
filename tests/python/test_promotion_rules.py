"""Each shipped promotion rule is held to the library that it is named after."""

import ast
import functools
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import BINARY, library_folder

NAMES = {"u8": "uint8", "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64"}
NAMES |= {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}
NAMES |= {"c32": "complex32", "c64": "complex64", "c128": "complex128"}


@functools.cache
def rows():
    text = subprocess.check_output([BINARY.parent / "tools/promotion_rules"], text=True)
    return [line.split("\t") for line in text.splitlines()]


def hold(rule, library, refusals=()):
    """Returns how many cells the rule gave. Where it is silent, the library must refuse."""
    given = 0
    for name, *operands, common, floating in rows():
        dtypes = [NAMES.get(d := text.partition("[")[0], d) for text in operands if "[" in text]
        if name != rule or not all(hasattr(library, dtype) for dtype in dtypes):
            continue
        a, b = (
            library.ones(
                ast.literal_eval(text[text.index("[") :]), dtype=getattr(library, dtypes.pop(0))
            )
            if "[" in text
            else ast.literal_eval(text)
            for text in operands
        )
        if common == "-":
            if refusals:
                with pytest.raises(refusals):
                    library.result_type(a, b)
            continue
        given += 1
        assert library.result_type(a, b) == getattr(library, NAMES.get(common, common)), operands
        if floating not in (common, "-") and "[" in operands[0]:
            assert (a / b).dtype == getattr(library, NAMES[floating]), operands
    return given


@pytest.fixture
def sources(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, library_folder("METAGATE_PROMOTION_SOURCES")])
    monkeypatch.setitem(os.environ, "JAX_ENABLE_X64", "1")


@pytest.mark.filterwarnings("ignore")
def test_pytorch():
    assert hold("PyTorch", torch) > 850


def test_numpy():
    assert hold("NumPy", np, TypeError) == 32 * 32 - 16


def test_jax(sources):
    import jax.numpy

    assert hold("JAX", jax.numpy, (TypeError, ValueError)) > 1200


def test_the_array_api_standard(sources):
    import array_api_strict

    assert hold("the array API standard", array_api_strict, TypeError) == 376
