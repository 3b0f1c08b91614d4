"""Writes a script that shows one finding with nothing but PyTorch."""

from __future__ import annotations

import torch

from ... import dry
from ...worker.channel import Message
from ..attempt import Call
from ..fills import Plan
from . import compare, contract, setup

_END = """
print("the fault shows" if fault else "the fault does not show")
sys.exit(1 if fault else 0)"""


def script(request: Message, call: Call, plan: Plan) -> str:
    """The script for a `reproduce` request, with the plan's values in its tensors."""
    real = request["side"]
    if real == dry.SIDE:
        request = {**request, "side": "cuda", "dry": True}
    rest = contract.parts(request, call) or compare.parts(request, call)
    parts = setup.parts(request, call, plan, fakes=any("FakeTensorMode" in p for p in rest)) + rest
    body = "\n\n\n".join(part.strip() for part in parts if part) + _END
    case = "".join(c if c.isprintable() else " " for c in request["case"])
    return (
        f"# {request['kind']}: {request['meta']} against {real}, "
        f"seen with PyTorch {torch.__version__}. Exits 1 while the fault shows.\n#\n"
        f"#   {case}\n{setup.imports(body, dry.runtime)}\n\n{body}\n"
    )
