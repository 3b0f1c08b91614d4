"""Reads a user's model, and makes inputs for it."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError, Message
from onnx import external_data_helper

from ..worker.channel import UsageError, one_line
from .compare import size_of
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
    """As ONNX Runtime does, it follows links that stay beside the model or beside its target."""
    folder = os.path.dirname(os.path.abspath(path))
    homes = os.path.realpath(folder), os.path.dirname(os.path.realpath(path))
    size = os.path.getsize(path)
    for tensor in filter(external_data_helper.uses_external_data, _tensors(model)):
        info = external_data_helper.ExternalDataInfo(tensor)
        data = os.path.realpath(os.path.join(folder, info.location))
        if not os.path.isfile(data) or all(os.path.commonpath([h, data]) != h for h in homes):
            raise UsageError(f"{path}: its external data {info.location!r} is not beside it")
        length = info.length or os.path.getsize(data) - (info.offset or 0)
        _check_size(path, size := size + length)
        with open(data, "rb") as file:
            file.seek(info.offset or 0)
            tensor.raw_data = file.read(length)
        if len(tensor.raw_data) != length:
            raise ValueError(f"{info.location} is cut short")
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")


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
    try:
        return onnx.inliner.inline_local_functions(model) if model.functions else model
    except Exception as error:
        raise UsageError(f"{path}: its functions are malformed: {one_line(str(error))}") from None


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


class Sizes(NamedTuple):
    """One set of sizes for a model's inputs."""

    inputs: dict[str, Input]
    symbols: dict[str, int]
    words: str


def _stated_inputs(path: str, model: Any) -> dict[str, Input]:
    """A size that the model leaves open without a name goes by `INPUT.DIMENSION`."""
    inputs = {}
    constants = {tensor.name for tensor in model.graph.initializer}
    for info in (each for each in model.graph.input if each.name not in constants):
        dtype, stated, sequence = stated_type(info.type)
        if stated is None or sequence or not dtype:
            raise UsageError(f"{path}: the input {info.name!r} is not a tensor of a stated rank")
        shown = (
            size
            if isinstance(size, str) or (size is not None and size >= 0)
            else f"{info.name}.{dim}"
            for dim, size in enumerate(stated)
        )
        inputs[info.name] = Input(dtype, (), [1], tuple(shown))
    return inputs


def _sized(inputs: dict[str, Input], symbols: dict[str, int], given: Collection[str]) -> Sizes:
    sized = {
        name: each._replace(
            sizes=tuple(max(int(size_of(s, symbols) or 0), 0) for s in each.shown or ())
        )
        for name, each in inputs.items()
    }
    words = (f"{name}={size}{' (chosen)' * (name not in given)}" for name, size in symbols.items())
    return Sizes(sized, symbols, ", ".join(words))


def _is_modest(sizes: Sizes) -> bool:
    return sum(math.prod(each.sizes) for each in sizes.inputs.values()) <= MOST_ELEMENTS


def make_inputs(path: str, model: Any, flags: list[str]) -> list[Sizes]:
    """The sizes to run the model at first, and then others, those that change most first."""
    given = _given_sizes(flags)
    inputs = _stated_inputs(path, model)
    names = dict.fromkeys(
        s for each in inputs.values() for s in each.shown or () if isinstance(s, str)
    )
    for name in given.keys() - names.keys():
        known = ", ".join(names) or "none"
        raise UsageError(f"--size: {path} has no symbolic size {name!r}; it has {one_line(known)}")
    chosen = itertools.cycle(
        size for size in _CHOSEN_SIZES if size not in given.values() or size == 13
    )
    # A formula such as `past + seq` follows the symbols in it.
    plain = {name: 2 + i for i, name in enumerate(names) if name.isidentifier()}
    free = [n for n in names if n in plain or n in given or isinstance(size_of(n, plain), str)]
    symbols = {name: given[name] if name in given else next(chosen) for name in free}
    first = _sized(inputs, symbols, given)
    if not _is_modest(first):
        raise UsageError(
            f"{path}: its inputs have too many elements; the limit is {MOST_ELEMENTS:,}"
        )
    # These keep a size a multiple of what it was one of, or at least of half that.
    other = {name: size // 2 if size > 64 else max(2 * size, 1) for name, size in symbols.items()}
    others = [_sized(inputs, other, ()), _sized(inputs, other | given, given)]
    return [first, *filter(_is_modest, others)]
