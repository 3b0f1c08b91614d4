"""The start of every reproducer: its imports, the user's ops, and the case's inputs."""

from __future__ import annotations

import cmath
import os
import pprint
import re
import sys
import textwrap
from typing import Any

from ... import dry
from ...worker import loading
from ...worker.channel import Message
from ...worker.notation import Layout, layouts, map_leaves
from .. import fills, sides
from ..attempt import Call
from ..describe import OWN_DEVICE
from ..fills import Plan

_STAND_IN = """
if not os.path.exists("/dev/nvidiactl"):  # With no GPU, metagate's stand-in runs the host code.
    os.environ.update(
{variables}
    )
    for name in {unset}:
        os.environ.pop(name, None)
    paths = {paths}
    [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in paths][0].metagate_dry_start({arguments})
"""

_FILLED = '''
def filled(values, size, dtype, device):
    """A storage of this size, with the values repeated through it."""
    if {data_free}:
        return torch.empty(size, dtype=dtype, device=device)
    {bits}return torch.tensor((values * (size // len(values) + 1))[:size]).to(dtype).to(device)
'''


def _literal(value: Any) -> str:
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(_literal, value)) + "]"
    if value is OWN_DEVICE:
        return "torch.device(device)"
    if isinstance(value, (float, complex)) and not cmath.isfinite(value):
        return f'{type(value).__name__}("{value}")'
    return value.text if isinstance(value, _Code) else repr(value)


class _Code:
    def __init__(self, text: str) -> None:
        self.text = text


def _inputs(name: str, call: Call, plan: Plan) -> str:
    lines = []
    for number, (dtype, size, pattern, device) in enumerate(plan.storages):
        where = repr(device) if device else "device"
        lines.append(f"s{number} = filled({_literal(pattern)}, {size}, {dtype}, {where})")
    views = iter(plan.views)

    def view(leaf: Any) -> Any:
        if not isinstance(leaf, Layout):
            return leaf
        number = next(views)
        base = f"s{number}"
        if plan.storages[number].dtype != leaf.dtype:
            base += f".view({leaf.dtype})"
        offset = f", {leaf.offset}" if leaf.offset else ""
        return _Code(f"{base}.as_strided({list(leaf.sizes)}, {list(leaf.strides)}{offset})")

    texts = [_literal(argument) for argument in map_leaves(view, call.arguments)]
    count = len(texts) - len(call.form.keywords)
    keywords = [f"{name!r}: {text}" for name, text in zip(call.form.keywords, texts[count:])]
    lines += ["args = [", *(f"    {text}," for text in texts[:count]), "]"]
    lines.append("return args, {" + ", ".join(keywords) + "}")
    return f"def {name}(device):\n" + textwrap.indent("\n".join(lines), "    ")


def _bits(plan: Plan) -> str:
    """The lines of `filled` for those of the plan's dtypes that no number converts to."""
    dtypes = [storage.dtype for storage in plan.storages if not sides.holds_numbers(storage.dtype)]
    if not dtypes:
        return ""
    return (
        f"if dtype in {_literal(list(dict.fromkeys(dtypes)))}:\n"
        "        return torch.zeros(size * dtype.itemsize, dtype=torch.uint8, device=device)"
        ".view(dtype)\n    "
    )


def _user_code(request: Message) -> list[str]:
    lines = [f"torch.ops.load_library({os.path.abspath(path)!r})" for path in request["loads"]]
    for name in request["imports"]:
        if loading.is_file(name):
            folder, file_name = os.path.split(os.path.abspath(name))
            module, suffix = os.path.splitext(file_name)
            lines.append(f"sys.path.insert(0, {folder!r})")
            imported = getattr(sys.modules.get(module), "__file__", None) or ""
            if (
                "." in module
                or not imported.startswith(folder)
                or (suffix != ".py" and os.path.isfile(name))
            ):
                lines.append(f"user_code = runpy.run_path({os.path.abspath(name)!r})")
                continue
        else:
            module = name
            if (getattr(sys.modules.get(name), "__file__", None) or "").startswith(os.getcwd()):
                lines.append(f"sys.path.insert(0, {os.getcwd()!r})")
        lines.append(f"importlib.import_module({module!r})")
    return lines


def _stand_in(runtime: dry.Runtime) -> str:
    variables = {**runtime.environment, "TRITON_LIBCUDA_PATH": runtime.folder}
    return _STAND_IN.format(
        variables=textwrap.indent(pprint.pformat(variables), " " * 8),
        paths=textwrap.indent(pprint.pformat(runtime.paths), " " * 4).strip(),
        unset=dry.UNSET,
        arguments=f"{runtime.capability.encode()!r}, {runtime.cuda_version}",
    )


def imports(body: str, runtime: dry.Runtime | None) -> str:
    stand_in = _stand_in(runtime) if runtime else ""
    standard = [
        module
        for module in ("ctypes", "importlib", "os", "re", "resource", "runpy", "subprocess", "sys")
        if re.search(rf"\b{module}\.", stand_in + body)
    ]
    named = [
        ("torch._dispatch.python", "enable_python_dispatcher"),
        ("torch._subclasses.fake_tensor", "FakeTensorMode"),
        ("torch._dynamo.source", "ConstantSource"),
        ("torch._dynamo.testing", "CompileCounterWithBackend"),
        ("torch.fx.experimental.symbolic_shapes", "DimDynamic"),
        ("torch.fx.experimental.symbolic_shapes", "ShapeEnv"),
        ("torch.utils._pytree", "tree_flatten"),
        ("torch.utils._pytree", "tree_map_only"),
    ]
    lines = [*(f"import {module}" for module in standard), stand_in, "import torch"]
    return "\n".join(lines + [f"from {m} import {name}" for m, name in named if name in body])


def parts(request: Message, call: Call, plan: Plan, fakes: bool) -> list[str]:
    """With `fakes`, the script makes inputs under a fake mode too."""
    found = ["\n".join([*_user_code(request), f"OP = torch.{call.form.path}"])]
    found.append(_inputs("inputs", call, plan))
    if traced := call.settings.get("symbolic"):
        tensors = layouts(traced)
        names = call._replace(arguments=traced).parameters_of_tensors()
        other = next(fills.plans(names, tensors, [None] * len(tensors)))
        found.append(_inputs("traced_inputs", call._replace(arguments=traced), other))
    data_free = 'device == "meta"' + " or torch._guards.detect_fake_mode()" * fakes
    return [*found, _FILLED.format(data_free=data_free, bits=_bits(plan))]
