"""Finds the sizes of a kernel's outputs that change with the data."""

from __future__ import annotations

import contextlib
from typing import Any

from ...worker.notation import layouts, leaves
from .. import describe, fills
from ..attempt import Attempt


def _sizes(result: Any) -> dict[tuple[int, int], int]:
    shapes = [getattr(output, "shape", ()) for output in leaves(result)]
    return {(i, dim): size for i, shape in enumerate(shapes) for dim, size in enumerate(shape)}


def outcome(attempt: Attempt) -> str:
    arguments = attempt.build()
    result = attempt.invoke(arguments)
    names, tensors = attempt.call.parameters_of_tensors(), layouts(attempt.call.arguments)
    plans = [fills.other_plan(names, tensors, i + 1) for i in range(len(fills.OTHER_DATA))]
    # A kernel that takes only bounds like the given ones may take smaller ones.
    stored = [attempt.stored.get(tensor.values) for tensor in tensors]
    plans.append(next(fills.plans(names, tensors, [v if v is None else v // 2 for v in stored])))
    others = []
    for plan in plans:
        with contextlib.suppress(Exception):
            if plan != attempt.plan:
                others.append(_sizes(attempt.invoke(attempt.but(plan=plan).build())))
    text = attempt.text(arguments, result)
    places = [at for at, size in _sizes(result).items() if any(o.get(at) != size for o in others)]
    if len(others) < 2 and not places:
        return text + describe.remark("unjudged", "strict about its inputs")
    return text + "".join(describe.remark("follows_data", *place) for place in places)
