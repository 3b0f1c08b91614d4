"""Compares the values that the native kernels compute with PyTorch's.

    python tools/check_values.py build/tools/kernel_values [DEVICE ...] [--op A,B*]

The CPU's kernels are held against PyTorch on the CPU, and those of each DEVICE (`cuda`,
`cuda-emulated`) against the CPU's. Every op that has a kernel is covered, in every dtype; one that
PyTorch lacks is compared only between devices. The native ops follow one release of PyTorch:
against another, the CPU's differences are listed and do not fail.
"""

from __future__ import annotations

import argparse
import ctypes
import dataclasses
import fnmatch
import math
import random
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch

DTYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c32": torch.complex32,
    "c64": torch.complex64,
    "c128": torch.complex128,
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}

RELEASE = "2.14."
AGAINST_PYTORCH = "cpu against PyTorch: "

INF, NAN = math.inf, math.nan
REALS = [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 3.0, 7.0, 12.0, 0.3125, -0.75, 1.5, -2.5, INF, -INF, NAN]
COMPLEXES = [
    0,
    1,
    -2,
    0.5j,
    1.5 - 2j,
    -0.75 + 1j,
    complex(INF, 0),
    complex(1, -INF),
    complex(NAN, 1),
]

DIVISIONS = {"div", "floor_divide", "fmod", "remainder"}
# These only move or compare bits, so they must agree to the last one, the sign of zero included.
EXACT = {"complex", "copysign", "fmod", "heaviside", "nextafter"}
# Other results agree to this many of the dtype's epsilons: PyTorch rounds at each step, and the
# native kernels only once. Those that sum a series agree to no more than nine digits.
EPSILONS = 8
SERIES = {"igamma", "igammac", "special.zeta"}
SERIES_REALS = [1e-3, 30.0, 45.5, 250.0, 1e3, 9e4, 90100.0, 2e5, 200300.0, 1e9]


@dataclasses.dataclass
class Call:
    op: str
    lhs: Any
    rhs: Any
    keywords: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __str__(self) -> str:
        named = [f"{key}={spell(value)}" for key, value in self.keywords.items()]
        return f"{self.op}({', '.join([spell(self.lhs), spell(self.rhs), *named])})"

    @property
    def name(self) -> str:
        return self.op.rstrip("_")


def spell(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        sizes, strides = (",".join(map(str, dims)) for dims in (value.shape, value.stride()))
        layout = f"{{{strides}}}" if strides else ""
        return f"{NAMES[value.dtype]}[{sizes}]{layout}+{value.storage_offset()}"
    return f'"{value}"' if isinstance(value, str) else str(value).strip("()")


def storage_hex(value: Any) -> str:
    if not isinstance(value, torch.Tensor):
        return ""
    last = sum((size - 1) * stride for size, stride in zip(value.shape, value.stride()))
    size = (value.storage_offset() + last + 1) * value.element_size()
    return ctypes.string_at(value.untyped_storage().data_ptr(), size).hex()


def edge_values(op: str, dtype: Any, *, second: bool) -> Any:
    """Awkward values, less those on which PyTorch raises, traps or has undefined behaviour."""
    values: Sequence[complex]
    if dtype.is_complex:
        return torch.tensor(COMPLEXES, dtype=torch.complex128).to(dtype)
    if dtype.is_floating_point:
        values = REALS + (SERIES_REALS if op in SERIES and dtype == torch.float64 else [])
    elif dtype == torch.bool:
        values = [True] if second and op in DIVISIONS else [False, True]
    else:
        info = torch.iinfo(dtype)
        values = [v for v in (0, 1, -1, 2, -2, 3, 6, -7, 9, 15, 31, 63, 64) if v >= info.min]
        if op.startswith("special.") or op == "lcm":
            values = [v for v in values if abs(v) < 10]
        else:
            values = [*values, info.max, info.min + 1]
        if second and op in DIVISIONS:
            values = [v for v in values if v != 0]
    if second and "polynomial" in op:
        values = [v for v in values if math.isfinite(abs(v))]
    return torch.tensor(values, dtype=dtype)


def random_tensor(rng: random.Random, dtype: Any, sizes: Sequence[int]) -> Any:
    """Small positive values, permuted, with gaps and an offset."""
    order = rng.sample(range(len(sizes)), len(sizes))
    strides, step = [0] * len(sizes), rng.choice([1, 2])
    for dim in order:
        strides[dim], step = step, step * sizes[dim] + rng.choice([0, 1])
    choices = [1, 2, 3, 4] + ([0.5, 1.5] if dtype.is_floating_point else [])
    storage = torch.tensor(rng.choices(choices, k=step + 2)).to(dtype)
    return storage.as_strided(sizes, strides, rng.choice([0, 2]))


def calls_of(op: str, forms: Sequence[str]) -> Iterator[Call]:
    rng = random.Random(op)
    variants: list[dict[str, Any]] = [{}]
    if "rounding" in forms:
        variants += [{"rounding_mode": "trunc"}, {"rounding_mode": "floor"}]
    if "alpha" in forms:
        variants += [{"alpha": -3}, {"alpha": 0.5}, {"alpha": 1 + 2j}]
    if op == "isclose":
        variants += [{"rtol": 0.5, "atol": 0.25, "equal_nan": True}]
    dtypes = list(DTYPES.values())
    for keywords in variants:
        for dtype in dtypes:
            lhs = edge_values(op, dtype, second=False)[:, None]
            yield Call(op, lhs, edge_values(op, dtype, second=True), keywords)
            if op in DIVISIONS:
                yield Call(op, lhs, torch.zeros(1, dtype=dtype), keywords)

            # Casts at load and store, with strided and broadcast operands.
            a = random_tensor(rng, dtype, [2, 3, 4])
            for other in (dtype, rng.choice(dtypes), rng.choice(dtypes)):
                b = random_tensor(rng, other, rng.choice([[2, 3, 4], [3, 1], [4], []]))
                yield Call(op, a, b, keywords)
                if "inplace" in forms:
                    yield Call(op + "_", a, b, keywords)
                if "out" in forms:
                    out = random_tensor(rng, rng.choice(dtypes[5:]), rng.choice([[2, 3, 4], [1]]))
                    yield Call(op, b, a, {**keywords, "out": out})
            scalar = rng.choice([True, 3, 2.5, 2 + 1j])
            yield Call(op, a, scalar, keywords)
            yield Call(op, scalar, a, keywords)


def find_in_pytorch(op: str) -> Any:
    """The function or in-place method of that name, or None."""
    found = torch.Tensor if op.endswith("_") else torch
    for part in op.split("."):
        found = getattr(found, part, None)
    return found


def run_pytorch(call: Call) -> Any:
    """The result, or None if the call is refused."""
    function = find_in_pytorch(call.op)
    keywords = {
        key: value.clone() if key == "out" else value for key, value in call.keywords.items()
    }
    try:
        return function(
            call.lhs.clone() if call.op.endswith("_") else call.lhs, call.rhs, **keywords
        )
    except (RuntimeError, TypeError):
        return None


def run_native(program: str, device: str, calls: Sequence[Call]) -> list[Any]:
    """For each call: the result, None if it is refused, or the words of any other outcome."""
    lines = "".join(f"{call}\t{storage_hex(call.lhs)}\t{storage_hex(call.rhs)}\n" for call in calls)
    done = subprocess.run(
        [program, device], input=lines, stdout=subprocess.PIPE, text=True, check=True
    )
    results: list[Any] = []
    for line in done.stdout.splitlines():
        outcome, _, data = line.partition("\t")
        if data:
            results.append(parse_result(outcome.split()[0], data))
        else:
            results.append(None if outcome.startswith(("rejected", "no-kernel")) else outcome)
    if len(results) != len(calls):
        raise RuntimeError(f"{program} answered {len(results)} of {len(calls)} calls")
    return results


def parse_result(description: str, data: str) -> Any:
    description, _, offset = description.partition("+")
    name, _, rest = description.partition("[")
    size_text, _, stride_text = rest.partition("]")
    sizes = [int(n) for n in size_text.split(",") if n]
    strides = [int(n) for n in stride_text.strip("{}").split(",") if n]
    storage = torch.frombuffer(bytearray.fromhex(data), dtype=DTYPES[name])
    return storage.as_strided(sizes, strides or torch.empty(sizes).stride(), int(offset or 0))


def widen(value: Any) -> Any:
    tensor = torch.as_tensor(value)
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def epsilon(call: Call, result: Any) -> float:
    """That of the coarsest dtype that the values may have passed through."""
    dtypes = [x.dtype for x in (call.lhs, call.rhs, result) if isinstance(x, torch.Tensor)]
    inexact = [dtype for dtype in dtypes if dtype.is_floating_point or dtype.is_complex]
    if len(inexact) < len(dtypes):
        inexact.append(torch.float32)
    return float(max(torch.finfo(dtype).eps for dtype in inexact))


def differing(call: Call, got: Any, want: Any) -> Any:
    """A mask of the elements that differ by more than rounding explains."""
    if not (want.is_floating_point() or want.is_complex()):
        return got != want
    a, b = widen(got), widen(want)
    if call.name in EXACT:
        a, b = (torch.view_as_real(x) if x.is_complex() else x[..., None] for x in (a, b))
        same = ((a == b) & (a.signbit() == b.signbit())) | (a.isnan() & b.isnan())
        return ~same.all(-1)
    unit = epsilon(call, want)
    if unit > 1e-4:  # Half precision is computed in f32, so only its last rounding counts.
        tolerance = 2 * unit
    elif call.name.startswith("special.") or call.name.endswith(("pow", "power")):
        tolerance = 8 * EPSILONS * unit  # A large exponent or degree magnifies rounding.
    else:
        tolerance = EPSILONS * unit
    if call.name in SERIES:
        tolerance = max(tolerance, 1e-9)
    return ~torch.isclose(a, b, rtol=tolerance, atol=tolerance, equal_nan=True)


def nan_in_place_of_limit(call: Call, want: Any) -> Any:
    """A mask of the elements where PyTorch's formula meets 0 * inf, and the native one does not."""
    lhs, rhs = widen(call.lhs), widen(call.rhs)
    if call.name in ("pow", "float_power") and want.is_complex():
        return widen(want).isnan() & ((lhs == 1) | (rhs == 0) | (rhs == 1))
    if call.name == "ldexp":
        return widen(want).isnan() & (lhs == 0) & rhs.isfinite()
    if call.name == "special.zeta":
        return want.isnan() & (lhs.isposinf() | rhs.isposinf())
    return torch.tensor(False)


def compare(call: Call, got: Any, want: Any, *, against_pytorch: bool) -> str | None:
    if not isinstance(got, torch.Tensor) or not isinstance(want, torch.Tensor):
        if got is None and want is None:
            return None
        return f"{call}: got {spell(got)}, expected {spell(want)}"
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{call}: got {spell(got)}, expected {spell(want)}"
    wrong = differing(call, got, want)
    if against_pytorch:
        wrong &= ~nan_in_place_of_limit(call, want)
    if not wrong.any():
        return None
    tensors = (widen(x).expand(want.shape)[wrong].tolist() for x in (call.lhs, call.rhs, got, want))
    examples = [f"({a}, {b}) gives {c}, not {d}" for a, b, c, d in zip(*tensors)]
    return f"{call}: {len(examples)} values differ: {'; '.join(examples[:3])}"


def in_single_precision(call: Call) -> Call:
    """The call with c64 for c32, in which some ops have a kernel on CUDA alone."""

    def widened(value: Any) -> Any:
        is_half = isinstance(value, torch.Tensor) and value.dtype == torch.complex32
        return value.to(torch.complex64) if is_half else value

    keywords = {key: widened(value) for key, value in call.keywords.items()}
    return Call(call.op, widened(call.lhs), widened(call.rhs), keywords)


def compare_devices(
    program: str, device: str, calls: Sequence[Call], on_cpu: Sequence[Any]
) -> Iterator[str]:
    """Which calls each device refuses is for the gate to check, so those are passed over."""
    results = run_native(program, device, calls)
    wanted = list(on_cpu)
    unmatched = [i for i, got in enumerate(results) if torch.is_tensor(got) and on_cpu[i] is None]
    wider = run_native(program, "cpu", [in_single_precision(calls[i]) for i in unmatched])
    for i, want in zip(unmatched, wider):
        wanted[i] = want.to(results[i].dtype) if torch.is_tensor(want) else None
    compared = set()
    for call, got, want in zip(calls, results, wanted):
        if got is None or (want is None and torch.is_tensor(got)):
            continue
        compared.add(call.name)
        if problem := compare(call, got, want, against_pytorch=False):
            yield problem
    yield from (f"{op}: no value was compared" for op in {call.name for call in calls} - compared)


def check(
    program: str, devices: Sequence[str], patterns: Sequence[str] = ("*",)
) -> tuple[dict[str, int], list[str]]:
    """How many values of each op were compared with PyTorch's, and every difference."""
    listing = subprocess.run([program, "ops"], stdout=subprocess.PIPE, text=True, check=True).stdout
    ops = {
        op: forms
        for op, *forms in map(str.split, listing.splitlines())
        if any(fnmatch.fnmatchcase(op, pattern) for pattern in patterns)
    }
    if not ops:
        raise OSError(f"no op matches {','.join(patterns)}")
    calls = [call for op, forms in ops.items() for call in calls_of(op, forms)]
    on_cpu = run_native(program, "cpu", calls)

    counts = {op: 0 for op in ops if find_in_pytorch(op)}
    problems = []
    for call, got in zip(calls, on_cpu):
        if call.name not in counts:
            continue
        want = run_pytorch(call)
        counts[call.name] += 0 if want is None else want.numel()
        if problem := compare(call, got, want, against_pytorch=True):
            problems.append(f"{AGAINST_PYTORCH}{problem}")
    for device in devices:
        found = compare_devices(program, device, calls, on_cpu)
        problems += [f"{device} against cpu: {problem}" for problem in found]
    problems += [f"{op}: no value was compared" for op, count in counts.items() if count == 0]
    return counts, problems


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("program")
    parser.add_argument("devices", nargs="*")
    parser.add_argument("--op", default="*")
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore")  # PyTorch warns of c32, and of resizing out=.
    torch.set_num_threads(1)
    try:
        counts, problems = check(options.program, options.devices, options.op.split(","))
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"could not compare values: {error}", file=sys.stderr)
        return 3
    for problem in problems:
        print(problem)
    if not torch.__version__.startswith(RELEASE):
        own = [problem for problem in problems if not problem.startswith(AGAINST_PYTORCH)]
        excused = len(problems) - len(own)
        print(f"PyTorch is {torch.__version__}, not {RELEASE}x: {excused} differences from it pass")
        problems = own
    sides = ", ".join(["cpu", *options.devices])
    total = sum(counts.values())
    print(f"{total:,} values of {len(counts)} ops on {sides}: {len(problems)} differences")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
