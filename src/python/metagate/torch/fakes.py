"""What can be known of an op's fake without calling it."""

from __future__ import annotations

import inspect
import json
import re
from typing import Any

import torch

from ..worker.channel import Message
from . import failures, ops, sources

_KERNEL = re.compile(r"^(\w+)(?:\[alias\])?: registered", re.MULTILINE)
_NO_DEVICE = re.compile("Autograd|Autocast|Func|BackendSelect|ADInplaceOrView|Python")


def _is_lacking(op: Any) -> bool:
    """Whether it has a kernel for some device, and nothing that could answer for fake tensors."""
    if "kernel" in sources.registered(op):  # `custom_op` registers a fake that only raises.
        return True
    keys = _KERNEL.findall(torch._C._dispatch_dump(op.name()))
    if "Meta" in keys or any(key.startswith("Composite") for key in keys):
        return False
    return not (
        op.py_kernels or getattr(op, "python_key_table", ()) or all(map(_NO_DEVICE.match, keys))
    )


def _misfit(op: Any, fake: Any) -> str:
    """The dispatcher leaves out the arguments that have their default, and passes the others."""
    try:
        signature = inspect.signature(fake, follow_wrapped=False)
    except (TypeError, ValueError):
        return ""
    every = op._schema.arguments
    for given in (every, [each for each in every if not each.has_default_value()]):
        names = [each.name for each in given if not each.kwarg_only]
        keywords = {each.name: None for each in given if each.kwarg_only}
        try:
            signature.bind(*names, **keywords)
        except TypeError as error:
            return f"it cannot be called with ({', '.join([*names, *keywords])}): {error}"
    return ""


def declaration(op: Any) -> str:
    """What `suggest` must know of the op; empty if it takes no fake."""
    if ops.has_kernel(op, "CompositeImplicitAutograd") or not hasattr(torch._C, "_dispatch_pystub"):
        return ""
    schema = op._schema
    return json.dumps(
        {
            "schema": str(schema),
            "casts": ops.has_kernel(op, "AutocastCPU", "AutocastCUDA"),
            "has_module": bool(torch._C._dispatch_pystub(schema.name, schema.overload_name)),
        }
    )


def flaws(op: Any) -> Message:
    """The fields of the op's schema that say so."""
    if fake := sources.registered(op).get("meta"):
        return {"meta_misfit": _misfit(op, fake)}
    takes_tensors = any("Tensor" in str(each.type) for each in op._schema.arguments)
    return {"lacks_meta": takes_tensors and not failures.needs_no_fake(op) and _is_lacking(op)}
