"""The rest of a reproducer that runs a case on two sides and compares their answers."""

from __future__ import annotations

import re
import resource
import textwrap

from ...worker.channel import Message
from .. import ops
from ..attempt import Call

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
    with fake_mode(){dispatcher}:
        args, kwargs = inputs(device)
        return describe(OP(*args, **kwargs), args, kwargs)
"""

_SYMBOLIC = """\
if side == "fake-symbolic":
    mode = fake_mode()
    args, kwargs = make_symbolic(mode, *{source}(device), ints={ints})
    for symbol, value in zip(numbers(args, kwargs), numbers(*inputs("meta"))):
        if hasattr(symbol, "node"):
            SIZES[symbol.node.expr] = value
    with enable_python_dispatcher(), mode:
        return describe(OP(*args, **kwargs), args, kwargs)
"""

_MAKE_SYMBOLIC = '''
def make_symbolic(mode, args, kwargs, ints):
    """`ints` are the positions and keywords of the SymInt arguments."""

    def symbol(n):
        source = ConstantSource(f"int{len(mode.shape_env.var_to_range)}")
        expr = mode.shape_env.create_unspecified_symbol(n, source, DimDynamic.DYNAMIC)
        return mode.shape_env.create_symintnode(expr, hint=n, source=source)

    args, kwargs = tree_map_only(
        torch.Tensor, lambda t: mode.from_tensor(t.detach(), static_shapes=False), (args, kwargs)
    )
    for key in ints:
        given = args if isinstance(key, int) else kwargs
        given[key] = tree_map_only(int, symbol, given[key])
    return args, kwargs


def numbers(args, kwargs):
    for leaf in tree_flatten((args, kwargs))[0]:
        yield from (*leaf.shape, *leaf.stride()) if isinstance(leaf, torch.Tensor) else [leaf]
'''

_FAKE_MODE = """
def fake_mode():
    global shape_env
    shape_env = ShapeEnv(duck_shape={duck})
    mode = FakeTensorMode(allow_fallback_kernels={dynamo}, shape_env=shape_env)
    mode.cache_enabled = False
    mode._allow_unsafe_data_ptr_access = not {dynamo}
    return mode
"""

_DESCRIBE = '''
SIZES = {}  # What the symbols of a trace stand for.


def number(n):
    """Its value for these inputs; or, if it depends on data, itself."""
    if not hasattr(n, "node"):
        return n
    value = n.node.expr.xreplace(SIZES)
    return n if getattr(value, "free_symbols", None) else int(value)


def describe(result, args, kwargs):
    """The outputs, and then the arguments as the call left them."""
    given = [t for t in tree_flatten((args, kwargs))[0] if isinstance(t, torch.Tensor)]
    outputs = [] if result is None else tree_flatten(result)[0]
    tensors = given + [out for out in outputs if isinstance(out, torch.Tensor)]
    return [
        dict(
            dtype=out.dtype,
            shape=[number(n) for n in out.shape],
            strides=[number(n) for n in out.stride()],
            offset=number(out.storage_offset()),
            device=out.device.type,
            aliases=[i for i, t in enumerate(tensors) if torch._C._is_alias_of(out, t)][:1],
        )
        if isinstance(out, torch.Tensor)
        else dict(value=number(out))
        for out in outputs
    ] + [dict(shape=[*map(number, t.shape)], strides=[*map(number, t.stride())]) for t in given]
'''

_PROMISE = '''
def keeps_promise(real, predicted):
    """Solves for the sizes that depend on data as the compiler does, and puts their values in."""
    if not (isinstance(real, list) and isinstance(predicted, list)):
        return True
    sizes = [
        (n.node, size)
        for a, b in zip(predicted, real)
        for n, size in zip(a.get("shape", []), b.get("shape", []))
        if hasattr(n, "node")
    ]
    for node, size in sizes:
        factor, symbol = node.expr.subs(SIZES).as_coeff_Mul()
        if symbol.is_Symbol:
            SIZES[symbol] = size // int(factor)
    for out in predicted:
        out.update({key: list(map(number, out[key])) for key in ("shape", "strides") if key in out})
    return all(
        symbol in SIZES and SIZES[symbol] in shape_env.var_to_range[symbol]
        for symbol in shape_env.pending_fresh_unbacked_symbols
    )
'''

_DIFFER = '''
def differ(a, b, field):
    """Whether both calls returned, with an output that differs in this field."""

    def unequal(x, y):
        if isinstance(x, list) and isinstance(y, list):
            return len(x) != len(y) or any(map(unequal, x, y))
        return not any(hasattr(n, "node") or n == "?" for n in (x, y)) and x != y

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
    "no fake|the fake impl|no abstract|with arguments from|kernel registered|Unsupported"
    "|data pointer|numpy"
)
_ANY_FIELD = '("dtype", "shape", "strides", "offset", "aliases")'
_FAULTS = {
    "dtype": 'differ(real, predicted, "dtype") or differ(real, predicted, "value")',
    "shape": 'differ(real, predicted, "shape") or differ(real, predicted, "value")',
    "strides": 'differ(real, predicted, "strides")',
    "offset": 'differ(real, predicted, "offset")',
    "alias": 'differ(real, predicted, "aliases") or "may not alias" in str(real)',
    "imprecise": f"{_RETURNED} and any(\n"
    '    hasattr(n, "node") for out in predicted for n in out.get("shape", [])\n)',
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
    lines = _MASK_STRIDES * (kind == "strides" and not request.get("exact"))
    if not request.get("promises"):
        return f"{lines}fault = {_FAULTS[kind]}"
    broken = "not kept or " * (kind == "shape")
    return f"kept = keeps_promise(real, predicted)\n{lines}fault = {broken}{_FAULTS[kind]}"


def strides_address_alike(real: str, predicted: str) -> bool:
    """Whether two outcomes' strides differ only where no element's place depends on them."""
    layouts = (re.findall(r"\[([^]]*)]{([^}]*)}", outcome) for outcome in (real, predicted))
    return not any(
        size != "1" and "0" not in sizes.split(",") and a != b and "?" not in (a, b)
        for (sizes, ours), (_, theirs) in zip(*layouts)
        for size, a, b in zip(sizes.split(","), ours.split(","), theirs.split(","))
    )


def parts(request: Message, call: Call) -> list[str]:
    kind, real, meta, settings = request["kind"], request["side"], request["meta"], call.settings
    if "symbolic" in settings and meta == "fake":
        meta = "fake-symbolic"
    real_device, meta_device = (
        request["target"] if side.startswith("fake") else side for side in (real, meta)
    )
    if "devices" in settings and meta_device == "cpu":
        meta_device = "cuda"
    dynamo = not call.form.is_ufunc
    names = call.form.parameters(len(call.arguments))
    positional = len(names) - len(call.form.keywords)
    symbolic = _SYMBOLIC.format(
        source="traced_inputs" if settings.get("symbolic") else "inputs",
        ints=[i if i < positional else n for i, n in enumerate(names) if n in call.form.symbolic],
    )
    modes = _FAKE.format(dispatcher=", enable_python_dispatcher()" * dynamo) * (
        "fake" in (real, meta)
    )
    modes += symbolic * ("fake-symbolic" in (real, meta)) + _PLAIN
    if dtype := settings.get("autocast"):
        modes = f"with torch.autocast(device, {dtype}):\n{textwrap.indent(modes, ' ' * 4)}"
    verdict = _verdict(request, call, (real_device, meta_device))
    run = "run_in_child" if kind == "crash" else "run"
    timeout = 2 * float(request["timeout"]["float"]) + 30  # The child imports PyTorch too.
    memory = min(resource.getrlimit(resource.RLIMIT_DATA)[0] % 2**64, 1 << 40)
    fake_mode = _FAKE_MODE.format(dynamo=dynamo, duck="symbolic" not in settings)
    return [
        fake_mode * ("fake_mode" in modes),
        _MAKE_SYMBOLIC * ("make_symbolic" in modes),
        _RUN.format(modes=textwrap.indent(modes, " " * 8).strip()),
        _DESCRIBE,
        _DIFFER * ("differ" in verdict),
        _PROMISE * ("keeps_promise" in verdict),
        _IN_CHILD.format(seconds=timeout, memory=memory) * (kind == "crash"),
        f"real = {run}({real!r}, {real_device!r})\n"
        f"predicted = {run}({meta!r}, {meta_device!r})\n"
        f"print({real + ':'!r}, real)\n"
        f"print({meta + ':'!r}, predicted)\n{verdict}",
    ]
