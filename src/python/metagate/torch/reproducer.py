"""Writes a script that shows one finding with nothing but PyTorch."""

from __future__ import annotations

import cmath
import os
import re
import resource
import sys
import textwrap
from typing import Any

import torch

from ..worker import loading
from ..worker.channel import Message
from ..worker.notation import Layout, map_leaves
from . import ops, sides
from .calls import Call
from .describe import OWN_DEVICE
from .fills import Plan

_FILLED = '''
def filled(values, size, dtype, device):
    """A storage of this size, with the values repeated through it."""
    if {data_free}:
        return torch.empty(size, dtype=dtype, device=device)
    {bits}return torch.tensor((values * (size // len(values) + 1))[:size]).to(dtype).to(device)
'''

_RUN = """
def run(side, device):
    inputs("meta")  # An error in making them is not the op's.
    try:
        {modes}
    except Exception as error:
        return f"raises {{type(error).__name__}}: {{error}}".splitlines()[0]
"""

_PLAIN = """\
args, kwargs = inputs(device)
return describe(OP(*args, **kwargs), args, kwargs)
"""

_FAKE = """\
if side == "fake":
    with fake_mode():
        args, kwargs = inputs(device)
        return describe(OP(*args, **kwargs), args, kwargs)
"""

_SYMBOLIC = """\
if side == "fake-symbolic":
    mode = fake_mode()
    args, kwargs = tree_map_only(
        torch.Tensor, lambda t: mode.from_tensor(t.detach(), static_shapes=False), inputs(device)
    )
    with enable_python_dispatcher(), mode:
        return describe(OP(*args, **kwargs), args, kwargs)
"""

_FAKE_MODE = """
def fake_mode():
    mode = FakeTensorMode(allow_fallback_kernels=False, shape_env=ShapeEnv())
    mode.cache_enabled = False
    return mode
"""

_DESCRIBE = '''
def number(n):
    """Its value for these inputs, or "?" if it depends on data."""
    return n if not hasattr(n, "node") else "?" if n.node.hint is None else int(n.node.hint)


def describe(result, args, kwargs):
    given = [t for t in tree_flatten((args, kwargs))[0] if isinstance(t, torch.Tensor)]
    return [
        dict(
            dtype=out.dtype,
            shape=[number(n) for n in out.shape],
            strides=[number(n) for n in out.stride()],
            offset=number(out.storage_offset()),
            device=out.device.type,
            aliases=[i for i, t in enumerate(given) if torch._C._is_alias_of(out, t)][:1],
        )
        if isinstance(out, torch.Tensor)
        else dict(value=number(out))
        for out in tree_flatten(result)[0]
    ]
'''

_DIFFER = '''
def differ(a, b, field):
    """Whether both calls returned, with an output that differs in this field."""

    def unequal(x, y):
        if isinstance(x, list) and isinstance(y, list):
            return len(x) != len(y) or any(map(unequal, x, y))
        return x != y and "?" not in (x, y)

    returned = isinstance(a, list) and isinstance(b, list)
    return returned and any(unequal(x.get(field), y.get(field)) for x, y in zip(a, b))
'''

_IN_CHILD = '''
def run_in_child(side, device):
    """A crash or a hang then ends only the child."""
    try:
        child = subprocess.run([sys.executable, __file__, side, device], timeout={seconds:g})
    except subprocess.TimeoutExpired:
        return "hangs"
    return "survives" if child.returncode == 77 else f"dies with status {{child.returncode}}"


if len(sys.argv) == 3:
    if sys.argv[1] == "cpu":  # Spares the machine an op that takes all its memory.
        resource.setrlimit(resource.RLIMIT_DATA, ({memory}, {memory}))
    answer = run(*sys.argv[1:])
    print(answer)
    fatal = "MemoryError|allocate memory|out of memory|bad_alloc|CUDA error"
    sys.exit(1 if re.search(fatal, str(answer)) else 77)
'''

_RETURNED = "isinstance(real, list) and isinstance(predicted, list)"
_ACCEPTS = "isinstance(real, str) and isinstance(predicted, list)"
_MISSING = (
    "no fake|no abstract|with arguments from|kernel registered|Unsupported|data pointer|numpy"
)
_ANY_FIELD = '("dtype", "shape", "strides", "offset", "aliases")'
_FAULTS = {
    "dtype": 'differ(real, predicted, "dtype") or differ(real, predicted, "value")',
    "shape": 'differ(real, predicted, "shape") or differ(real, predicted, "value")',
    "strides": 'differ(real, predicted, "strides")',
    "offset": 'differ(real, predicted, "offset")',
    "alias": 'differ(real, predicted, "aliases")',
    "count": f"{_RETURNED} and (\n"
    "    [type(x.get('value', x)) for x in real] != [type(x.get('value', x)) for x in predicted]\n"
    ")",
    "rejects": "isinstance(real, list) and isinstance(predicted, str)",
    "accepts": _ACCEPTS,
    "no-kernel": _ACCEPTS,
    "crash": '(real, predicted) != ("survives", "survives")',
    "missing": f'any(\n    re.search("{_MISSING}", answer)\n'
    "    for answer in (real, predicted)\n    if isinstance(answer, str)\n)",
    "device-dependent": "type(real) is not type(predicted) or any(\n"
    f"    differ(real, predicted, field) for field in {_ANY_FIELD}\n)",
}

_MASK_STRIDES = """\
for out in real if isinstance(real, list) else []:  # Leave out the strides that address nothing.
    shape, strides = out.get("shape", []), out.get("strides", [])
    out["strides"] = ["?" if n == 1 or 0 in shape else s for n, s in zip(shape, strides)]
"""

_RULES = {
    "default": "common",
    "int-to-float": "common if common.is_floating_point or common.is_complex else torch.float32",
    "always-bool": "torch.bool",
    "to-complex": "torch.promote_types(common, torch.complex32)",
    "to-double": "torch.complex128 if common.is_complex else torch.float64",
}
_PROMOTION = """\
args, kwargs = inputs("meta")
common = torch.result_type(*args[:2])
expected = {rule}
print("the op's promotion rule gives", expected)
dtypes = [answer[0]["dtype"] for answer in (real, predicted) if isinstance(answer, list)]
fault = any({wrong} for dtype in dtypes)"""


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


def _inputs(call: Call, plan: Plan) -> str:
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
    return "def inputs(device):\n" + textwrap.indent("\n".join(lines), "    ")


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


def _verdict(request: Message, call: Call, devices: tuple[str, str]) -> str:
    kind = request["kind"]
    if kind == "promotion":
        op = call.form.op.removesuffix("_")
        rounds = any(isinstance(argument, str) for argument in call.arguments)
        rule = _RULES["default" if rounds else ops.PROMOTIONS.get(op, "default")]
        wrong = "not torch.can_cast(expected, dtype)" if call.form.written else "dtype != expected"
        return _PROMOTION.format(rule=rule, wrong=wrong)
    if kind == "device":
        real, predicted = (device.partition(":")[0] for device in devices)
        return (
            f"fault = {_RETURNED} and any(\n"
            f'    (x.get("device") == {real!r}) != (y.get("device") == {predicted!r})\n'
            "    for x, y in zip(real, predicted)\n)"
        )
    if kind == "strides" and not request.get("exact"):
        return _MASK_STRIDES + f"fault = {_FAULTS[kind]}"
    return f"fault = {_FAULTS[kind]}"


def _imports(body: str) -> str:
    standard = [
        m for m in ("importlib", "re", "resource", "runpy", "subprocess", "sys") if f"{m}." in body
    ]
    named = [
        ("torch._dispatch.python", "enable_python_dispatcher"),
        ("torch._subclasses.fake_tensor", "FakeTensorMode"),
        ("torch.fx.experimental.symbolic_shapes", "ShapeEnv"),
        ("torch.utils._pytree", "tree_flatten"),
        ("torch.utils._pytree", "tree_map_only"),
    ]
    lines = [*(f"import {module}" for module in standard), "", "import torch"]
    return "\n".join(lines + [f"from {m} import {name}" for m, name in named if name in body])


def strides_address_alike(real: str, predicted: str) -> bool:
    """Whether two outcomes' strides differ only where no element's place depends on them."""
    layouts = (re.findall(r"\[([^]]*)]{([^}]*)}", outcome) for outcome in (real, predicted))
    return not any(
        size != "1" and "0" not in sizes.split(",") and a != b and "?" not in (a, b)
        for (sizes, ours), (_, theirs) in zip(*layouts)
        for size, a, b in zip(sizes.split(","), ours.split(","), theirs.split(","))
    )


def script(request: Message, call: Call, plan: Plan) -> str:
    """The script for a `reproduce` request, with the plan's values in its tensors."""
    kind, real, meta = request["kind"], request["side"], request["meta"]
    real_device, meta_device = (
        request["target"] if side.startswith("fake") else side for side in (real, meta)
    )
    modes = (
        _FAKE * ("fake" in (real, meta)) + _SYMBOLIC * ("fake-symbolic" in (real, meta)) + _PLAIN
    )
    fakes = "fake_mode" in modes
    verdict = _verdict(request, call, (real_device, meta_device))
    run = "run_in_child" if kind == "crash" else "run"
    data_free = 'device == "meta"' + " or torch._guards.detect_fake_mode()" * fakes
    timeout = 2 * float(request["timeout"]["float"]) + 30  # The child imports PyTorch too.
    parts = [
        "\n".join([*_user_code(request), f"OP = torch.{call.form.path}"]),
        _inputs(call, plan),
        _FILLED.format(data_free=data_free, bits=_bits(plan)),
        _FAKE_MODE * fakes,
        _RUN.format(modes=textwrap.indent(modes, " " * 8).strip()),
        _DESCRIBE,
        _DIFFER * ("differ" in verdict),
        _IN_CHILD.format(
            seconds=timeout,
            memory=min(resource.getrlimit(resource.RLIMIT_DATA)[0] % 2**64, 1 << 40),
        )
        * (kind == "crash"),
        f"real = {run}({real!r}, {real_device!r})\n"
        f"predicted = {run}({meta!r}, {meta_device!r})\n"
        f"print({real + ':'!r}, real)\n"
        f"print({meta + ':'!r}, predicted)\n"
        f"{verdict}\n"
        'print("the fault shows" if fault else "the fault does not show")\n'
        "sys.exit(1 if fault else 0)",
    ]
    body = "\n\n\n".join(part.strip() for part in parts if part)
    case = "".join(c if c.isprintable() else " " for c in request["case"])
    return (
        f"# {kind}: {meta} against {real}, seen with PyTorch {torch.__version__}. "
        "Exits 1 while the fault shows.\n#\n"
        f"#   {case}\n{_imports(body)}\n\n{body}\n"
    )
