"""Turns the examples that a user gives, in any usual form, into lines of the notation."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from .. import names
from ..engine import ask
from ..worker.notation import leaves
from . import describe
from .ops import find_overload

_OP_OF_LINE = re.compile(r"\ufeff?\s*([\w:.]+)\s*\(")


class Arguments(NamedTuple):
    args: Sequence[Any]
    kwargs: Mapping[str, Any]


@dataclasses.dataclass
class Examples:
    op: str
    lines: list[str] = dataclasses.field(default_factory=list)
    files: dict[str, list[str]] = dataclasses.field(default_factory=dict)  # Lines, by file name.
    values: dict[str, str] = dataclasses.field(default_factory=dict)  # Stored values, by hash.
    devices: list[str] = dataclasses.field(default_factory=list)  # Of the real tensors.


def op_of_line(line: str) -> str | None:
    match = _OP_OF_LINE.match(line)
    return match[1] if match else None


def read_lines(path: str | os.PathLike[str]) -> list[str]:
    """The lines of an examples file, which the engine parses once they are split by op."""
    return ask("text", "--", path).split("\n")


def gather(op: str, given: Sequence[Any]) -> Examples:
    """Raises TypeError for arguments that the op does not take."""
    if "::" not in op and not all(isinstance(example, (str, os.PathLike)) for example in given):
        # Only its schema takes tensors.
        op = "aten::" + op.removeprefix("torch.").replace(".", "_")
    examples = Examples(op)
    if given and _is_bare_argument(given[0]):
        calls = _bare_readings(given)
        given = next((c for c in calls if all(_overload(op, one) for one in c)), calls[0])
    for example in _paired(op, [example for example in given if example is not None]):
        if isinstance(example, os.PathLike):
            # Other ops' lines are blanked, so that an error still has the right line number.
            examples.files[os.fspath(example)] = [
                line if names.is_named(op_of_line(line) or op, [op]) else ""
                for line in read_lines(example)
            ]
        elif isinstance(example, str):
            examples.lines += [_own_line(op, line) for line in example.splitlines() if line.strip()]
        else:
            _add_call(op, example, examples)
    return examples


def one_example(example: Any) -> Any:
    """The example in a form that `gather` cannot take for a part of its neighbour."""
    if isinstance(example, Mapping):
        return Arguments((), example)
    return Arguments((example,), {}) if _is_bare_argument(example) else example


def _is_sample(example: Any) -> bool:
    """Whether it is like OpInfo's SampleInput."""
    return all(hasattr(example, field) for field in ("input", "args", "kwargs"))


def _is_bare_argument(example: Any) -> bool:
    return not (
        isinstance(example, (str, os.PathLike, tuple, list, Mapping)) or _is_sample(example)
    )


def _bare_readings(given: Sequence[Any]) -> list[list[Any]]:
    """`check(op, x, y)` is one call if the op takes both, and otherwise two."""
    readings = [[Arguments(given, {})]]
    if isinstance(given[-1], Mapping):
        readings = [[Arguments(given[:-1], given[-1])]]
    if all(isinstance(example, (torch.Tensor, tuple)) for example in given):
        readings.append([Arguments(e if isinstance(e, tuple) else (e,), {}) for e in given])
    return readings


def _paired(op: str, given: Sequence[Any]) -> Iterator[Any]:
    """Each example as a string, a path or Arguments. A mapping goes with the sequence before it."""
    rest = list(given)
    while rest:
        example = rest.pop(0)
        if isinstance(example, (str, os.PathLike, Arguments)):
            yield example
        elif isinstance(example, Mapping) or _is_bare_argument(example):
            yield one_example(example)
        elif _is_sample(example):
            yield Arguments((example.input, *example.args), example.kwargs)
        elif len(example) == 2 and isinstance(example[1], Mapping):
            first = example[0]
            yield Arguments(first if isinstance(first, (tuple, list)) else (first,), example[1])
        else:
            kwargs = rest.pop(0) if rest and isinstance(rest[0], Mapping) else {}
            readings = [Arguments(example, kwargs), Arguments((example,), kwargs)]
            fitting = next((reading for reading in readings if _overload(op, reading)), None)
            if fitting is None and isinstance(example, list) and example and not kwargs:
                yield from _paired(op, example)  # A list of examples.
            else:
                yield fitting or readings[0]


def _own_line(op: str, line: str) -> str:
    if line.lstrip().startswith("#"):
        return line
    called = op_of_line(line)
    if called is None:
        return op + line.strip() if line.lstrip().startswith("(") else f"{op}({line})"
    if not names.is_named(called, [op]):
        raise ValueError(f"an example of {op} calls {called} instead")
    return line


def _overloads(op: str) -> list[Any]:
    if "." in op:
        return list(filter(None, [find_overload(op)]))
    namespace, _, name = op.partition("::")
    packet = getattr(getattr(torch.ops, namespace), name, None)
    found = (
        find_overload(f"{op}.{overload}") for overload in (packet.overloads() if packet else [])
    )
    return list(filter(None, found))


def _fits(parameter: Any, value: Any) -> bool:
    """Whether tensors and lists are where the schema has them. The kernel judges the rest."""
    kind = str(parameter.type)
    is_list = isinstance(value, (list, tuple))
    if is_list and "List" not in kind:
        return False
    if "Tensor" not in kind:
        return not any(isinstance(leaf, torch.Tensor) for leaf in leaves(value))
    return value is None or (is_list == ("List" in kind) and not isinstance(value, str))


def _binds(overload: Any, call: Arguments) -> bool:
    parameters = {parameter.name: parameter for parameter in overload._schema.arguments}
    positional = [name for name, parameter in parameters.items() if not parameter.kwarg_only]
    bound = {**dict(zip(positional, call.args)), **call.kwargs}
    return (
        len(bound) == len(call.args) + len(call.kwargs)
        and all(name in bound or p.has_default_value() for name, p in parameters.items())
        and all(name in parameters and _fits(parameters[name], v) for name, v in bound.items())
    )


def _overload(op: str, call: Arguments) -> Any:
    """The overload that takes these arguments, or None."""
    fitting = [overload for overload in _overloads(op) if _binds(overload, call)]
    if len(fitting) > 1 and hasattr(torch._C, "_jit_resolve_packet"):  # PyTorch 2.1 has none.
        try:
            chosen = torch._C._jit_resolve_packet(
                fitting[0]._schema.name, *call.args, **call.kwargs
            )
        except RuntimeError:
            return None
        fitting.sort(key=lambda overload: (overload._schema.overload_name or "default") != chosen)
    return fitting[0] if fitting else None


def _add_call(op: str, call: Arguments, examples: Examples) -> None:
    overload = _overload(op, call)
    if overload is None:
        schemas = [str(candidate._schema) for candidate in _overloads(op)]
        if not schemas:
            raise ValueError(f'unknown op "{op}"; is the module that defines it imported?')
        kinds = [type(value).__name__ for value in call.args]
        kinds += [f"{name}={type(value).__name__}" for name, value in call.kwargs.items()]
        raise TypeError(f"the example ({', '.join(kinds)}) does not fit {' or '.join(schemas)}")
    try:
        described, tensors = describe.describe(overload._schema, call.args, call.kwargs)
    except describe.Unspellable as error:
        raise TypeError(f"cannot check {op} with {error} as an argument") from None
    if all(tensor.is_meta for tensor in tensors):  # They stand for real ones.
        described = described.with_tensors([t._replace(device="") for _, t in described.tensors()])
    real = {position: tensor for position, tensor in enumerate(tensors) if not tensor.is_meta}
    kept = {i: t for i, t in real.items() if t.dtype in (torch.bool, torch.int32, torch.int64)}
    marked = zip(described.tensors(), tensors)
    described = described.with_tensors(
        [layout._replace(requires_grad=tensor.requires_grad) for (_, layout), tensor in marked]
    )
    # Floats' values make cases long, so the call that is varied keeps only indices and masks.
    for some in (kept, real):
        call_with_values, values = describe.with_values(described, some)
        examples.lines += {str(call_with_values)} - set(examples.lines[-1:])
        examples.values.update(values)
    for leaf in leaves([*call.args, *call.kwargs.values()]):
        device = leaf.device if isinstance(leaf, torch.Tensor) else leaf
        if isinstance(device, torch.device) and device.type not in ("cpu", "meta"):
            examples.devices.append(device.type)
