"""The rest of a reproducer for what a check finds beyond two sides' descriptions."""

from __future__ import annotations

from ...worker.channel import Message
from ..attempt import Call

_NAMED = """
def tensors(value):
    return [leaf for leaf in tree_flatten(value)[0] if isinstance(leaf, torch.Tensor)]


def named(args, kwargs):
    return {{**dict(zip({names}, args)), **kwargs}}


DEVICE = {device!r}
WRITTEN = {written}  # By the schema.
"""

_MUTATION = """
def state(value):
    return [(t.shape, t.stride(), t.untyped_storage().tolist()) for t in tensors(value)]


args, kwargs = inputs(DEVICE)
before = {name: state(value) for name, value in named(args, kwargs).items() if tensors(value)}
OP(*args, **kwargs)
changed = [name for name in before if state(named(args, kwargs)[name]) != before[name]]
print("the schema calls written:", WRITTEN)
print("the kernel changed:", changed)
fault = set(changed) != set(WRITTEN) & set(before)
"""

_SCHEMA = """
args, kwargs = inputs(DEVICE)
try:
    outputs = tensors(OP(*args, **kwargs))
    storages = [t.untyped_storage().data_ptr() for t in tensors([args, kwargs, outputs])]
    shared = [out for out in outputs if storages.count(out.untyped_storage().data_ptr()) > 1]
    print(OP._schema, "returns", len(shared), "tensors that share a storage")
    fault = bool(shared) and not any(each.alias_info for each in OP._schema.returns)
    if not fault:
        args, kwargs = inputs(DEVICE)
        torch.compile(lambda: OP(*args, **kwargs), backend="aot_eager", fullgraph=True)()
except Exception as error:
    print(error)
    fault = "alias" in str(error) or "functionaliz" in str(error)
"""

_CLOSE = """
def close(found, expected):
    \"\"\"Within the rounding of the least precise dtype, where the shapes are equal.\"\"\"
    floats = [t.dtype for t in tensors(inputs("meta")) + found if t.is_floating_point()]
    within = max([1e-3] + [4 * torch.finfo(dtype).eps for dtype in floats])
    for a, b in zip(found, expected):
        if a.shape == b.shape and a.numel():
            inexact = a.is_floating_point() or a.is_complex()
            a, b = a.to(torch.complex128), b.to(torch.complex128)
            atol = inexact * within * float(b.abs().nan_to_num(0, 0, 0).max())
            if not torch.allclose(a, b, rtol=0, atol=atol, equal_nan=True):
                print("found", a.real.flatten()[:8], "but expected", b.real.flatten()[:8])
                return False
    return True
"""

_NO_VALUES = """
def close(found, expected):
    return True  # A dry run found this, and had no values to compare.
"""

_LAUNCH = """
args, kwargs = tree_map_only(torch.Tensor, torch.Tensor.detach, inputs(DEVICE))
chosen = tensors([named(args, kwargs)[name] for name in {leaves}])
leaves = [t.requires_grad_() for t in chosen if t.is_floating_point() or t.is_complex()]
fault = False
try:
    outputs = [out for out in tensors(OP(*args, **kwargs)) if out.requires_grad]
    if outputs:
        with torch.autograd.set_multithreading_enabled(False):
            incoming = [torch.ones_like(out) for out in outputs]
            torch.autograd.grad(outputs, leaves, incoming, allow_unused=True)
    fault = True
    torch.ones(1, device=DEVICE)
    fault = False
except Exception as error:
    print("the next op raises:" if fault else "the op raises:", error)
"""

_VALUES = """
def run(change):
    args, kwargs = tree_map_only(torch.Tensor, change, inputs(DEVICE))
    result = OP(*args, **kwargs)
    return tensors([result, [named(args, kwargs).get(name) for name in WRITTEN]])


plain = run(lambda t: t)
torch.use_deterministic_algorithms(True, warn_only=True)  # It fills new memory with NaN.
found = run(lambda t: t)
unwritten = not close(found, plain)
layout = not close(found, run(lambda t: t.clone(memory_format=torch.contiguous_format)))
print("part of an output is never written:", unwritten)
print("row-major inputs give other values:", layout)
fault = unwritten or layout
"""

_GRADIENTS = """
def run(function):
    args, kwargs = tree_map_only(torch.Tensor, torch.Tensor.detach, inputs(DEVICE))
    given = named(args, kwargs)
    chosen = tensors([given[name] for name in {leaves}])
    leaves = [t.requires_grad_() for t in chosen if t.is_floating_point() or t.is_complex()]
    torch.manual_seed(0)
    outputs = tensors(function(*args, **kwargs))
    if not leaves:
        return outputs + tensors([given.get(name) for name in WRITTEN])
    outputs = [out for out in outputs if out.requires_grad]{first}
    incoming = [{incoming} for out in outputs]
    return tensors(torch.autograd.grad(outputs, leaves, incoming, allow_unused=True))


def call(*args, **kwargs):
    return OP(*args, **kwargs)


torch._dynamo.config.capture_dynamic_output_shape_ops = True
try:
    eager = run(call)
    print("eager:", [(t.dtype, t.shape) for t in eager])
    compiled = run(torch.compile(call, backend="aot_eager", dynamic={dynamic}, fullgraph=True))
    print("compiled:", [(t.dtype, t.shape) for t in compiled])
    fault = [t.shape for t in eager] != [t.shape for t in compiled] or not close(compiled, eager)
except Exception as error:
    print(error)
    fault = True
"""

_NO_KERNEL = """
keys = "Autograd", "AutogradCPU", "AutogradCUDA", "CompositeImplicitAutograd"
if not any(torch._C._dispatch_has_kernel_for_dispatch_key(OP.name(), key) for key in keys):
    print("it has no autograd kernel")
    fault = True
"""

_SPECIALIZES = """
counter = CompileCounterWithBackend("aot_eager")
torch.fx.experimental._config.use_duck_shape = False
compiled = torch.compile(lambda *a, **k: OP(*a, **k), backend=counter, dynamic=True, fullgraph=True)
for make in (traced_inputs, inputs):
    args, kwargs = tree_map_only(torch.Tensor, torch.Tensor.detach, make(DEVICE))
    for leaf in tensors([named(args, kwargs)[name] for name in {leaves}]):
        leaf.requires_grad_(leaf.is_floating_point())
    compiled(*args, **kwargs)
print("compilations for two sizes:", counter.frame_count)
fault = counter.frame_count > 1
"""

_INCOMING = {
    "expanded": "out.new_ones(()).expand(out.shape)",
    "permuted": "out.new_ones(out.shape[::-1]).permute(list(range(out.dim()))[::-1])",
}


def _leaves(call: Call) -> list[str]:
    """The parameters that require grad."""
    names = list(dict.fromkeys(call.parameters_of_tensors()))
    marked = [
        name.partition("[")[0]
        for name, leaf in call.form.named(call.arguments)
        if getattr(leaf, "requires_grad", False)
    ]
    return [name for name in dict.fromkeys(marked) or names if not call.form.writes(name)]


def parts(request: Message, call: Call) -> list[str]:
    """Empty if comparing two sides shows the finding."""
    kind, settings, form = request["kind"], call.settings, call.form
    differentiates = "backward" in settings or kind == "backward"
    leaves = _leaves(call) if differentiates else []
    if kind in ("mutation", "schema"):
        rest = [_MUTATION if kind == "mutation" else _SCHEMA]
    elif kind == "launch":
        rest = [_LAUNCH.format(leaves=leaves)]
    elif kind == "specializes":
        rest = [_SPECIALIZES.format(leaves=leaves)]
    elif "values" in settings:
        rest = [_CLOSE, _VALUES]
    elif differentiates or "compile" in settings:
        layout = settings.get("backward", "")
        gradients = _GRADIENTS.format(
            leaves=leaves,
            first="[:1]" * (layout == "first"),
            incoming=_INCOMING.get(
                layout, "torch.full_like(out, 0.5, memory_format=torch.contiguous_format)"
            ),
            dynamic="symbolic" in settings or "compile" in settings,
        )
        rest = [
            _NO_VALUES if request.get("dry") else _CLOSE,
            gradients + _NO_KERNEL * (kind == "no-backward"),
        ]
    else:
        return []
    names = form.parameters(len(call.arguments))
    return [_NAMED.format(names=names, device=request["side"], written=sorted(form.mutated)), *rest]
