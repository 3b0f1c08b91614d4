"""Results in the notation."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from metagate.worker.values import DTYPE_NAMES, STANDARD_DTYPES

_MAX_RANK = 64
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


class Indescribable(Exception):
    """The notation has no spelling for a result."""


def _known(number: Any) -> Any:
    """The number's value for these inputs, or "?" if it depends on data. Adds no guard."""
    if not isinstance(number, _SYMBOLIC):
        return number
    node = number.node
    if node.hint is not None:
        return node.pytype(node.hint)
    return "?" if node.expr.free_symbols else node.pytype(node.expr)


def layout_text(dtype: Any, sizes: Sequence[Any], strides: Sequence[Any], offset: Any) -> str:
    sizes_text = ",".join([str(_known(size)) for size in sizes])
    strides_text = ",".join([str(_known(stride)) for stride in strides])
    text = f"{DTYPE_NAMES[dtype]}[{sizes_text}]"
    if strides_text:
        text += f"{{{strides_text}}}"
    offset = _known(offset)
    return f"{text}+{offset}" if offset else text


def tensor_text(tensor: Any, own_devices: Sequence[str]) -> str:
    if tensor.is_nested or tensor.is_quantized or tensor.layout != torch.strided:
        layout = str(tensor.layout).removeprefix("torch.")
        kind = "nested" if tensor.is_nested else "quantized" if tensor.is_quantized else layout
        raise Indescribable(f"a {kind} tensor")
    if tensor.dtype not in DTYPE_NAMES or tensor.dim() > _MAX_RANK:
        raise Indescribable(f"a tensor of {tensor.dtype} and rank {tensor.dim()}")
    text = layout_text(tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset())
    device = tensor.device.type
    return text if device in own_devices else f"{text}@{device}"


def value_text(value: Any, own_device: str) -> str:
    """Anything but a tensor."""
    value = _known(value) if isinstance(value, _SYMBOLIC) else _quoted(value)
    if value is None or isinstance(value, (bool, int, float, str)):
        return str(value)
    if isinstance(value, complex):
        return f"{value.real!r}{value.imag:+}j"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(value_text(element, own_device) for element in value) + "]"
    if isinstance(value, torch.device):
        return "device" if value.type == own_device else f'"{value.type}"'
    if isinstance(value, torch.dtype) and value in STANDARD_DTYPES.values():
        return DTYPE_NAMES[value]
    if isinstance(value, (torch.layout, torch.memory_format)):
        return str(value).removeprefix("torch.")
    raise Indescribable(f"a {type(value).__name__}")


def _quoted(value: Any) -> Any:
    return '"' + escaped(value).replace('"', '\\"') + '"' if isinstance(value, str) else value


def escaped(text: str) -> str:
    return re.sub(r"[\x00-\x1f\\]", lambda found: f"\\x{ord(found[0]):02x}", text)


def _flatten(result: Any) -> Iterator[Any]:
    if isinstance(result, (list, tuple)):
        for element in result:
            yield from _flatten(element)
    else:
        yield result


def _alias(tensor: Any, arguments: Sequence[tuple[str, Any]]) -> str:
    """The first argument that shares the tensor's storage."""
    for name, argument in arguments:
        for index, element in enumerate(argument if isinstance(argument, list) else [argument]):
            if isinstance(element, torch.Tensor) and torch._C._is_alias_of(tensor, element):
                return f" aliases={name}" + (f".{index}" if element is not argument else "")
    return ""


def outputs_text(
    result: Any, arguments: Sequence[tuple[str, Any]], own_devices: Sequence[str]
) -> str:
    """The outputs of a call; `arguments` are named as `aliases=` names them."""
    texts = [
        tensor_text(output, own_devices) + _alias(output, arguments)
        if isinstance(output, torch.Tensor)
        else value_text(output, own_devices[0])
        for output in _flatten(result)
    ]
    return ", ".join(texts) or "()"
