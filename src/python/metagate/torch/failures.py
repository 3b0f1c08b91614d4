"""What an exception from an op means. PyTorch tells most of these apart only by their wording."""

from __future__ import annotations

import re
from typing import Any

import torch

from . import ops
from .sides import Fake, Side

READS_DATA = "the fake reads a tensor's data, so the compiler cannot trace it"

_OUT_OF_MEMORY = ("can't allocate memory", "out of memory", "bad_alloc", "Cannot allocate memory")
_OUT_OF_DEVICE_MEMORY = (
    "CUDA out of memory",
    "CUDA error: out of memory",
    "[CUDA]: out of memory",
    "STATUS_ALLOC_FAILED",
)
# After these the device can run nothing more in this process.
_DEVICE_FAULTS = (
    "device-side assert",
    "illegal memory access",
    "illegal instruction",
    "misaligned address",
    "unspecified launch failure",
)
_NO_IMPLEMENTATION = (
    "with arguments from the '",
    "no fake impl",
    "could not find the fake impl",
    "no abstract impl",
    "does not have a kernel registered for",
    "no tensor arguments to this function",
)
_DATA_DEPENDENT_ERRORS = (
    "DataDependentOutputException",
    "DynamicOutputShapeException",
    "GuardOnDataDependentSymNode",
)
_DATA_DEPENDENT = (
    "data-dependent",
    "data dependent",
    "data-independent",
    "cannot be called on meta tensors",
    "Cannot copy out of meta tensor",
    "cannot repeat_interleave a meta tensor",
)
_READS_DATA = (
    "Cannot access data pointer",
    "data is not allocated yet",
    "meta device type tensor to numpy",
    ".numpy() is not supported",
)
_ABSENT_DEVICE = (
    "not compiled with",
    "not linked with support for",
    "Found no NVIDIA driver",
    "No CUDA GPUs are available",
    "Cannot initialize CUDA",
)

_OP_NAME = re.compile(r"\w+::[\w.]*\w")
_BACKEND = re.compile(r"from the '(\w+)' backend")


def _mentions(text: str, phrases: tuple[str, ...]) -> bool:
    return any(phrase in text for phrase in phrases)


def is_device_assert(line: bytes) -> bool:
    """Whether the outcome is a kernel's refusal of its inputs' values, which cost the device."""
    return line.startswith(b"crashed") and b"device-side assert" in line


def _depends_on_data(op: Any) -> bool:
    tags = getattr(op, "tags", ())
    return torch.Tag.dynamic_output_shape in tags or torch.Tag.data_dependent_output in tags


def needs_no_fake(op: Any) -> bool:
    """Whether it only mutates its arguments, so that fake tensors make up its fake themselves."""
    utils = getattr(getattr(torch, "_library", None), "utils", None)
    test = getattr(utils, "can_generate_trivial_fake_impl", None)
    return test is not None and hasattr(op, "_schema") and bool(test(op))


def _lacks_fake(op: Any) -> bool:
    """Whether it is a custom op whose one kernel, written for every device, is all that it has."""
    if getattr(op, "namespace", "aten") == "aten" or not hasattr(op, "_schema"):
        return False
    return not torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "Meta")


def _needed_data(side: Side, function: Any) -> tuple[str, str]:
    """The compiler knows which of PyTorch's own ops need data. At another's fake, it stops."""
    library = getattr(function, "_qualified_op_name", None) or getattr(function, "_name", "")
    if isinstance(side, Fake) and library.partition("::")[0] not in ("", "aten", "prims"):
        return "rejected", READS_DATA
    return "not-applicable", "the result depends on data"


def _without_implementation(text: str, side: Side, function: Any) -> tuple[str, str]:
    named = _OP_NAME.search(text)
    op = (ops.find_overload(named[0]) if named else None) or function
    name = op.name() if hasattr(op, "_schema") else "the op"
    backend = _BACKEND.search(text)
    if side.predicts and (_depends_on_data(op) or _depends_on_data(function)):
        return "not-applicable", f"the result of {name} depends on data"
    if backend and backend[1].startswith(("Sparse", "Quantized", "Mkldnn", "Nested")):
        status = "not-applicable" if side.predicts else "no-kernel"
        return status, f"{name} has no {backend[1]} kernel"
    if "no tensor arguments" in text:
        return "rejected", f"{name} was given no tensor"
    if not side.predicts:
        inner = op is not function and hasattr(function, "_schema")
        return "no-kernel" if inner else "missing", f"{name} has no {side.device.type} kernel"
    if needs_no_fake(op):
        return "not-applicable", f"{name} returns nothing and needs no fake"
    return "missing", f"{name} has no fake or Meta kernel"


def classify(error: Exception, side: Side, function: Any) -> tuple[str, str]:
    """The status of the outcome, and its message."""
    kind = type(error).__name__
    try:
        text = str(error) or kind
    except Exception:
        text = kind
    if kind == "UnsupportedOperatorException":
        return _without_implementation(error.func.name(), side, function)  # type: ignore[attr-defined]
    if kind in _DATA_DEPENDENT_ERRORS:
        return _needed_data(side, function)
    if isinstance(error, MemoryError):
        return "crashed", "out of memory"
    if "not implemented for" in text:
        return "no-kernel", text
    if isinstance(error, NotImplementedError) and side.predicts and _depends_on_data(function):
        return "not-applicable", "the result depends on data"
    if _mentions(text, _OUT_OF_DEVICE_MEMORY):  # Other jobs and other users share it.
        return "not-applicable", "the device is out of memory"
    if _mentions(text, _OUT_OF_MEMORY):
        return "crashed", "out of memory"
    if _mentions(text, _NO_IMPLEMENTATION):
        return _without_implementation(text, side, function)
    if not side.predicts:
        return "crashed" if _mentions(text, _DEVICE_FAULTS) else "rejected", text
    if _mentions(text, _DATA_DEPENDENT):
        return _needed_data(side, function)
    if _mentions(text, _READS_DATA) and _lacks_fake(function):
        return "missing", f"{function.name()} has no fake or Meta kernel, and its kernel reads data"
    if _mentions(text, _ABSENT_DEVICE) and side.device.type not in ("cpu", "meta"):
        return "not-applicable", text
    return "rejected", text
