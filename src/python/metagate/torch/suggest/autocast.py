"""What a kernel does under autocast, which no fake can see and a rule beside it must do."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ...worker.notation import layouts
from .rules import NoFit
from .samples import Sample

_CAST = (torch.float16, torch.bfloat16, torch.float32)


def _dtypes(sample: Sample, cast: Any = None) -> list[Any]:
    """Repeats count once, since the length of a list may follow the sizes."""
    dtypes = (cast if cast and t.dtype in _CAST else t.dtype for t in layouts(list(sample.outputs)))
    return [dtype for dtype, _ in itertools.groupby(dtypes)]


def _is_usual(sample: Sample) -> bool:
    filled = all(each.elements for each in layouts(list(sample.arguments.values())))
    return filled and sample.is_usual


def _key(sample: Sample, cast: Any = None) -> str:
    return sample.key(lambda t: (cast if cast and t.dtype in _CAST else t.dtype, len(t.sizes)))


def _argument(samples: Sequence[Sample], may_cast_inputs: bool) -> str | None:
    """The last argument of `_register_autocast`; None if autocast changes nothing."""
    plain = {_key(each): each for each in samples if not each.autocast}
    under = [each for each in samples if each.autocast and _key(each) in plain]
    changed = [each for each in under if _dtypes(each) != _dtypes(plain[_key(each)])]
    if not changed:
        return None
    as_if_cast = [(each, plain.get(_key(each, each.autocast))) for each in under]
    if may_cast_inputs and any(plain.get(_key(each, each.autocast)) for each in changed):
        if all(other is None or _dtypes(each) == _dtypes(other) for each, other in as_if_cast):
            return ""
    if all(_dtypes(each) == _dtypes(plain[_key(each)], torch.float32) for each in changed):
        return ", torch.float32"
    raise NoFit("the dtypes under autocast", [plain[_key(changed[0])], changed[0]])


def registrations(name: str, schema: Any, samples: Sequence[Sample]) -> Iterator[str]:
    """A line for each device whose kernel follows autocast. Raises NoFit."""
    op = f"torch.ops.{name.replace('::', '.')}{'.default' * ('.' not in name)}"
    for device in sorted({each.device for each in samples if each.autocast}):
        own = [each for each in samples if each.device == device and _is_usual(each)]
        if (argument := _argument(own, not schema.is_mutable)) is not None:
            yield f'_register_autocast({op}, "{device}"{argument})'
