"""Reads a user's model, and makes inputs for it."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Iterator
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import external_data_helper

from ..worker.channel import UsageError, one_line
from .sides import Input, stated_type

MOST_BYTES = 1 << 30  # Of the file and its external data together.
MOST_ELEMENTS = 1 << 28  # Of all inputs together.
# They are distinct, so that a symbol in the place of another shows.
_CHOSEN_SIZES = (2, 3, 5, 7, 11, 13)


def _tensors(message: Any) -> Iterator[Any]:
    """All of them, in subgraphs and functions too."""
    for field, value in message.ListFields():
        for part in (
            [] if not field.message_type else [value] if isinstance(value, Message) else value
        ):
            yield from [part] if isinstance(part, onnx.TensorProto) else _tensors(part)


def _check_size(path: str, size: int) -> None:
    if size > MOST_BYTES:
        raise UsageError(f"{path}: the model has {size:,} bytes; the limit is {MOST_BYTES:,}")


def _load_external_data(path: str, model: Any) -> None:
    folder = os.path.dirname(os.path.abspath(path))
    size = os.path.getsize(path)
    for tensor in filter(external_data_helper.uses_external_data, _tensors(model)):
        info = external_data_helper.ExternalDataInfo(tensor)
        data = os.path.join(folder, info.location)
        if not os.path.isfile(data):
            raise UsageError(f"{path}: its external data {info.location!r} is not beside it")
        size += info.length or os.path.getsize(data) - (info.offset or 0)
        _check_size(path, size)
    external_data_helper.load_external_data_for_model(model, folder)


def read_model(path: str) -> Any:
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            raise UsageError(f"{path}: it is not a regular file")
        _check_size(path, os.path.getsize(path))
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except DecodeError:
        raise UsageError(f"{path}: it is not an ONNX model, or is cut short") from None
    if not (model.ir_version and model.opset_import and model.graph.node):
        raise UsageError(f"{path}: it is not an ONNX model: it lacks a version, opsets or nodes")
    try:
        _load_external_data(path, model)
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise UsageError(
            f"{path}: its external data cannot be read: {one_line(str(error))}"
        ) from None
    return model


def _given_sizes(flags: list[str]) -> dict[str, int]:
    sizes = {}
    for flag in flags:
        name, _, number = flag.rpartition("=")
        if not (name and number.isascii() and number.isdigit() and len(number) < 19):
            raise UsageError(
                f"--size takes NAME=N with a whole number N, not {one_line(flag, 60)!r}"
            )
        sizes[name] = int(number)
    return sizes


def make_inputs(
    path: str, model: Any, flags: list[str]
) -> tuple[dict[str, Input], dict[str, int], str]:
    """The inputs by name, the size of each symbol, and those sizes in words.

    A size that the model leaves open without a name goes by `INPUT.DIMENSION`.
    """
    given = _given_sizes(flags)
    chosen = itertools.cycle(
        size for size in _CHOSEN_SIZES if size not in given.values() or size == 13
    )
    symbols: dict[str, int] = {}
    inputs = {}
    constants = {tensor.name for tensor in model.graph.initializer}
    for info in (each for each in model.graph.input if each.name not in constants):
        dtype, stated, sequence = stated_type(info.type)
        if stated is None or sequence or not dtype:
            raise UsageError(f"{path}: the input {info.name!r} is not a tensor of a stated rank")
        shown = [
            size
            if isinstance(size, str) or (size is not None and size >= 0)
            else f"{info.name}.{dim}"
            for dim, size in enumerate(stated)
        ]
        for name in (size for size in shown if isinstance(size, str) and size not in symbols):
            symbols[name] = given[name] if name in given else next(chosen)
        sizes = tuple(symbols[size] if isinstance(size, str) else size for size in shown)
        inputs[info.name] = Input(dtype, sizes, [1], tuple(shown))
    for name in given.keys() - symbols.keys():
        known = ", ".join(symbols) or "none"
        raise UsageError(f"--size: {path} has no symbolic size {name!r}; it has {one_line(known)}")
    if sum(math.prod(each.sizes) for each in inputs.values()) > MOST_ELEMENTS:
        raise UsageError(
            f"{path}: its inputs have too many elements; the limit is {MOST_ELEMENTS:,}"
        )
    words = [f"{name}={size}{' (chosen)' * (name not in given)}" for name, size in symbols.items()]
    return inputs, symbols, ", ".join(words)
