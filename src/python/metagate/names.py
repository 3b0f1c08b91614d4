"""Ops' names, as the notation spells them."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable
from typing import Any, Union

Names = Union[str, Iterable[str]]
"""One name, several parted by commas, or a collection of them."""


def listed(names: Names | None) -> list[str]:
    parts = names.split(",") if isinstance(names, str) else names or ()
    return [name for part in parts if (name := str(part).strip())]


def op_name(op: Any) -> str:
    """The name of a CustomOpDef, an overload, a packet or one of PyTorch's built-in functions."""
    if isinstance(op, str):
        parts = op.strip().removeprefix("torch.ops.").removesuffix(".default")
        return parts.replace(".", "::", 1) if op.strip().startswith("torch.ops.") else parts
    op = getattr(op, "_opoverload", op)
    if hasattr(op, "_qualified_op_name"):
        return str(op._qualified_op_name)
    if hasattr(op, "_schema"):
        return ".".join(filter(None, [op._schema.name, op._schema.overload_name]))
    owner = getattr(getattr(op, "__objclass__", op), "__module__", None) or ""
    if owner.partition(".")[0] == "torch" and not hasattr(op, "__code__"):
        return f"aten::{op.__name__}"
    raise TypeError(
        f"{getattr(op, '__qualname__', type(op).__name__)} is not an op: "
        'give a custom op, torch.ops.NAMESPACE.NAME, or a name such as "mylib::scale"'
    )


def plain_name(name: str) -> str:
    """The name that findings go under: `aten::amax` for `aten::amax.out`, `add` for `add_`."""
    if "::" in name:
        return name.partition(".")[0]
    return name if name.endswith("__") else name.removesuffix("_")


def is_glob(name: str) -> bool:
    return any(sign in name for sign in "*?[")


def is_named(name: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern matches the op's plain name, and none that starts with `!` does."""
    found = {
        pattern.startswith("!")
        for pattern in patterns
        if fnmatch.fnmatchcase(plain_name(name), plain_name(pattern.removeprefix("!")))
    }
    return found == {False}
