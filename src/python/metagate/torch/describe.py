"""PyTorch's values in the notation: a real call as a case, and its result as an outcome."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ..worker.notation import Layout, layouts, leaves, map_leaves, quoted, row_major
from . import gpu

MAX_VALUES = 1 << 20
"""The most elements of a tensor whose values are stored."""

VALUES_VERSION = 1
# As in src/core/limits.h.
_MAX_RANK, _MAX_ELEMENTS, _MAX_CASE_BYTES = 64, 1 << 28, 1 << 30
_PLAIN = (bool, int, float, complex, str, torch.dtype, torch.layout, torch.memory_format)
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

Number = Callable[[Any], Any]
"""What an outcome shows for a size, a stride or a number that may be symbolic."""


class Unspellable(ValueError):
    """The notation cannot spell an argument or a result; the message says what it is."""


class _OwnDevice:
    def __str__(self) -> str:
        return "device"


OWN_DEVICE = _OwnDevice()

STANDARD_DTYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c32": torch.complex32,
    "c64": torch.complex64,
    "c128": torch.complex128,
}
DTYPE_NAMES = {
    dtype: str(dtype).removeprefix("torch.")
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype)
} | {dtype: name for name, dtype in STANDARD_DTYPES.items()}
DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}
WORDS = {
    name: word
    for name, word in vars(torch).items()
    if isinstance(word, (torch.layout, torch.memory_format))
} | {"device": OWN_DEVICE}


class Argument(NamedTuple):
    name: str  # In the schema.
    by_keyword: bool
    value: Any  # As it was passed, with a Layout for each tensor and a list for each tuple.


class Call(NamedTuple):
    """One call, without data. `str` gives its line."""

    op: str  # As in `aten::amax.out`.
    arguments: tuple[Argument, ...]
    device: str  # The type of the device that it ran on.

    def tensors(self) -> list[tuple[str, Layout]]:
        """Every tensor in order, those in lists too, each with its argument's name."""
        return [(a.name, layout) for a in self.arguments for layout in layouts(a.value)]

    def map(self, change: Callable[[Any], Any]) -> Call:
        """The call with each value, or each element of a list, changed in order."""
        changed = (a._replace(value=map_leaves(change, a.value)) for a in self.arguments)
        return self._replace(arguments=tuple(changed))

    def with_tensors(self, tensors: Sequence[Any]) -> Call:
        remaining = iter(tensors)
        return self.map(lambda leaf: next(remaining) if isinstance(leaf, Layout) else leaf)

    def __str__(self) -> str:
        words = (f"{a.name}=" * a.by_keyword + _spell(a.value) for a in self.arguments)
        return f"{self.op}({', '.join(words)})"


def describe(
    schema: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Call, list[torch.Tensor]]:
    """Describes a call of the overload with this schema, and gives its tensors in order.

    Raises Unspellable. A generator becomes None, so the op draws from the default one.
    """
    names = [parameter.name for parameter in schema.arguments]
    if len(args) > len(names):
        raise TypeError(f"{schema.name} takes {len(names)} arguments, but got {len(args)}")
    flat = list(leaves([*args, *kwargs.values()]))
    tensors = [leaf for leaf in flat if isinstance(leaf, torch.Tensor)]
    devices = [tensor.device.type for tensor in tensors]
    devices += [leaf.type for leaf in flat if isinstance(leaf, torch.device)]
    own = next((device for device in devices if device not in ("cpu", "meta")), "cpu")
    remaining = iter(_layouts(tensors, own))

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return next(remaining)
        if isinstance(leaf, torch.device):
            return OWN_DEVICE if leaf.type == own else leaf.type
        if isinstance(leaf, torch.Generator):
            return None
        if type(leaf).__module__ == "numpy" and not leaf.shape:
            leaf = leaf.item()
        if leaf is None or isinstance(leaf, _PLAIN):
            if isinstance(leaf, int) and not -(1 << 63) <= leaf < 1 << 63:
                raise Unspellable("an integer past 64 bits")
            return leaf
        raise Unspellable(f"a {type(leaf).__name__}")

    arguments = [Argument(n, False, map_leaves(convert, v)) for n, v in zip(names, args)]
    arguments += [Argument(n, True, map_leaves(convert, v)) for n, v in kwargs.items()]
    op = f"{schema.name}.{schema.overload_name}" if schema.overload_name else schema.name
    return Call(op, tuple(arguments), own), tensors


def require_within_limits(schema: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    """Raises Unspellable unless a case can stand for the call."""
    call, tensors = describe(schema, args, kwargs)
    if any(type(each) not in (torch.Tensor, torch.nn.Parameter) for each in tensors):
        raise Unspellable("a tensor subclass")
    if not is_within_limits(call):
        raise Unspellable("tensors this large")


def is_within_limits(call: Call) -> bool:
    """A shared storage is counted for each of its views, which errs on the safe side."""
    found = [layout for _, layout in call.tensors()]
    return sum(each.extent * each.dtype.itemsize for each in found) <= _MAX_CASE_BYTES and all(
        max(each.elements, each.extent) <= _MAX_ELEMENTS for each in found
    )


def values_file(dtype: Any, sizes: Any, values: Any, version: int = VALUES_VERSION) -> str:
    content = {"version": version, "dtype": dtype, "sizes": sizes, "values": values}
    return json.dumps(content, separators=(",", ":")) + "\n"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def with_values(call: Call, values: Mapping[int, torch.Tensor]) -> tuple[Call, dict[str, str]]:
    """Marks the call's tensors at these positions, and gives the text of HASH.json by HASH."""
    files = {}
    marked = [layout for _, layout in call.tensors()]
    for position, tensor in values.items():
        if not 0 < tensor.numel() <= MAX_VALUES or tensor.is_complex():
            continue
        if (tensor := gpu.on_host(tensor.detach())) is None:
            continue
        flat = tensor.flatten().tolist()
        flat = [number if math.isfinite(number) else str(number) for number in flat]  # For JSON.
        text = values_file(_spell(tensor.dtype), list(tensor.shape), flat)
        name = digest(text.encode())
        files[name] = text
        marked[position] = marked[position]._replace(values=name)
    return call.with_tensors(marked), files


def value_text(value: Any, own_device: str) -> str:
    """An output, or a parameter's default, that is not a tensor."""
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(value_text(element, own_device) for element in value) + "]"
    if isinstance(value, torch.device):
        return "device" if value.type == own_device else f'"{value.type}"'
    other_dtype = isinstance(value, torch.dtype) and value not in STANDARD_DTYPES.values()
    if other_dtype or not (value is None or isinstance(value, _PLAIN)):
        raise Unspellable(f"a {type(value).__name__}")
    return _spell(value)


def remark(name: str, *details: Any) -> str:
    """What follows an outcome's outputs, as in `; writes("x")`."""
    texts = (_spell(d) if isinstance(d, Layout) else value_text(d, "") for d in details)
    return f"; {name}({', '.join(texts)})"


def known(number: Any) -> Any:
    """The number's value for these inputs, or "?" if it depends on data. Adds no guard."""
    if not isinstance(number, _SYMBOLIC):
        return number
    node = number.node
    if node.hint is not None:
        return node.pytype(node.hint)
    return "?" if node.expr.free_symbols else node.pytype(node.expr)


def overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether real tensors share memory, as one that was made from a raw pointer may."""
    if torch._C._is_alias_of(a, b):
        return True
    first, second = sorted((t.untyped_storage() for t in (a, b)), key=lambda s: s.data_ptr())
    return bool(second.nbytes() and second.data_ptr() < first.data_ptr() + first.nbytes())


def outputs_text(
    result: Any,
    arguments: Sequence[tuple[str, Any]],
    own_devices: Sequence[str],
    number: Number = known,
    shares: Callable[[Any, Any], bool] = torch._C._is_alias_of,
) -> str:
    """The outputs of a call; `arguments` are named as `aliases=` names them."""
    texts = []
    for output in leaves(result):
        if isinstance(output, torch.Tensor):
            layout = layout_of(output, own_devices, number)
            if layout.dtype not in DTYPE_NAMES or len(layout.sizes) > _MAX_RANK:
                raise Unspellable(f"a tensor of {layout.dtype} and rank {len(layout.sizes)}")
            text = layout.spell(DTYPE_NAMES[layout.dtype])
            text += ":conj" * output.is_conj() + ":neg" * output.is_neg()
            texts.append(text + _alias(output, arguments, shares))
        elif isinstance(output, _SYMBOLIC):
            texts.append(str(number(output)))
        else:
            texts.append(value_text(output, own_devices[0]))
    return ", ".join(texts) or "()"


def _alias(
    tensor: Any, arguments: Sequence[tuple[str, Any]], shares: Callable[[Any, Any], bool]
) -> str:
    """The first argument that shares the tensor's storage."""
    for name, argument in arguments:
        for index, element in enumerate(argument if isinstance(argument, list) else [argument]):
            if isinstance(element, torch.Tensor) and shares(tensor, element):
                return f" aliases={name}" + (f".{index}" if element is not argument else "")
    return ""


def layout_of(tensor: torch.Tensor, own_devices: Sequence[str], number: Number = known) -> Layout:
    if tensor.is_nested or tensor.is_quantized:
        raise Unspellable("a nested tensor" if tensor.is_nested else "a quantized tensor")
    if tensor.layout != torch.strided:
        raise Unspellable(f"a {_spell(tensor.layout)} tensor")
    sizes, strides = tuple(map(number, tensor.shape)), tuple(map(number, tensor.stride()))
    offset = number(tensor.storage_offset())
    device = "" if tensor.device.type in own_devices else tensor.device.type
    return Layout(tensor.dtype, sizes, strides, offset if type(offset) is int else "?", device)  # type: ignore[arg-type]


def _layouts(tensors: Sequence[torch.Tensor], own_device: str) -> list[Layout]:
    """With a number for each storage that several of them share."""
    found = [layout_of(tensor, [own_device]) for tensor in tensors]
    storages = [tensor.untyped_storage()._cdata for tensor in tensors] if len(found) > 1 else []
    if len(set(storages)) < len(storages):
        shared: dict[int, int] = {}
        for i, storage in enumerate(storages):
            if storages.count(storage) > 1:
                found[i] = found[i]._replace(storage=shared.setdefault(storage, len(shared) + 1))
    return found


def _spell(value: Any) -> str:
    if isinstance(value, Layout):
        brief = value._replace(strides=()) if value.strides == row_major(value.sizes) else value
        return brief.spell(_spell(value.dtype))
    if isinstance(value, list):
        return f"[{', '.join(map(_spell, value))}]"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=max(value, default="") <= "\uffff")  # No surrogates.
    if isinstance(value, complex):
        return f"{value.real!r}{value.imag:+}j"
    if isinstance(value, float):
        return repr(float(value))
    if isinstance(value, torch.dtype) and value in DTYPE_NAMES:
        return DTYPE_NAMES[value]
    return str(value).removeprefix("torch.")
