"""How each side makes tensors, and the mode in which it calls ops."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch

from .. import dry
from ..worker.channel import Message, UsageError, explain, one_line
from ..worker.notation import Layout
from . import gpu
from .describe import STANDARD_DTYPES
from .fills import ONES, Storage

_META = torch.device("meta")
_MAX_CACHED = 1 << 10
_LIBC = ctypes.CDLL(None)


def holds_numbers(dtype: Any) -> bool:
    """Whether numbers convert to it, as opposed to its being plain bits."""
    if dtype in STANDARD_DTYPES.values():
        return True
    try:
        torch.tensor([1.0, 2.0], device="cpu").to(dtype)
    except RuntimeError:
        return False
    return True


def filled(storage: Storage) -> Any:
    """The storage as a flat CPU tensor."""
    dtype, size, values, _ = storage
    if not holds_numbers(dtype):
        return torch.zeros(size * dtype.itemsize, dtype=torch.uint8, device="cpu").view(dtype)
    if values == ONES and dtype in STANDARD_DTYPES.values():
        return torch.ones(size, dtype=dtype, device="cpu")
    pattern = torch.tensor(values, device="cpu").to(dtype)
    if size == len(values):
        return pattern
    return pattern.repeat(size // len(values) + 1)[:size].clone()


_filled_once = functools.lru_cache(maxsize=4096)(filled)


def content(storage: Storage) -> Any:
    """The same, for a caller that only copies it."""
    return filled(storage) if storage.size > _MAX_CACHED else _filled_once(storage)


class Side:
    """A real device, or the base of the sides that predict."""

    predicts = False
    reuses_inputs = True
    observes: Sequence[str] = ("values", "writes", "aliases")

    def __init__(self, device: Any) -> None:
        self.device = device
        accelerated = device.type != "cpu" and not self.predicts
        self._backend: Any = getattr(torch, device.type, None) if accelerated else None
        self.refused_launch = ""  # Why the first was refused, since this was last emptied.

    def finish(self) -> None:
        """Waits for the device, so that an error there is this call's. Raises if it is lost."""
        if hasattr(self._backend, "synchronize"):
            self._backend.synchronize()

    def saved_generators(self) -> Callable[[], None]:
        """What undoes `seed`."""
        owners = [(torch.get_rng_state, torch.set_rng_state), (random.getstate, random.setstate)]
        if numpy := sys.modules.get("numpy.random"):
            owners.append((numpy.get_state, numpy.set_state))
        if hasattr(self._backend, "get_rng_state_all"):
            owners.append((self._backend.get_rng_state_all, self._backend.set_rng_state_all))
        stack = contextlib.ExitStack()
        for get, restore in owners:
            stack.callback(restore, get())
        return stack.close

    def seed(self, number: int = 0) -> None:
        """Seeds each generator that a kernel may draw from."""
        torch.default_generator.manual_seed(number)
        random.seed(number)
        _LIBC.srand(number)
        if numpy := sys.modules.get("numpy.random"):
            numpy.seed(number)
        if hasattr(self._backend, "manual_seed_all"):
            self._backend.manual_seed_all(number)

    def hold(self, tensors: Iterable[Any]) -> None:
        """Says that these are the read-only inputs of the next call."""

    def storage(self, storage: Storage) -> Any:
        return content(storage).to(storage.device or self.device, copy=True)

    def tensor(self, base: Any, layout: Layout) -> Any:
        if base.dtype != layout.dtype:
            base = base.view(layout.dtype)
        return base.as_strided(layout.sizes, layout.strides, layout.offset)

    def ones(self, layout: Layout) -> Any:
        with self.building():
            return self.tensor(self.storage(Storage(layout.dtype, layout.extent, ONES, "")), layout)

    def integer(self, value: int) -> Any:
        """What is passed for a SymInt."""
        return value

    def imitate_compiler(self, on: bool) -> None:
        """Whether the next call is to be made as Dynamo makes it. Call it before making inputs."""

    def dispatching(self) -> Any:
        """The context in which to call an op."""
        return contextlib.nullcontext()

    def building(self) -> Any:
        """The context in which to make inputs."""
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def calling(self) -> Iterator[None]:
        """The context in which to run cases, for as long as it is not spent."""
        yield

    def is_spent(self) -> bool:
        return False


class Cuda(Side):
    observes: Sequence[str] = (*Side.observes, *["launches"] * gpu.sees_launches())

    def finish(self) -> None:
        super().finish()
        pending = gpu.take_pending_error()  # A synchronisation neither reports nor clears it.
        self.refused_launch = self.refused_launch or pending


class DryCuda(Cuda):
    observes = ("aliases", "launches")

    def __init__(self, runtime: dry.Runtime) -> None:
        super().__init__(torch.device("cuda"))
        self._calls = runtime.calls

    def hold(self, tensors: Iterable[Any]) -> None:
        self._calls.metagate_dry_release_all()
        for storage in (tensor.untyped_storage() for tensor in tensors):
            self._calls.metagate_dry_hold(storage.data_ptr(), storage.nbytes())


class Meta(Side):
    predicts = True
    observes = ("aliases",)

    def storage(self, storage: Storage) -> Any:
        if storage.device not in ("", "meta"):
            return super().storage(storage)
        return torch.empty_strided((storage.size,), (1,), dtype=storage.dtype, device=_META)


class Fake(Side):
    predicts = True
    observes = ("aliases",)
    ties_equal_sizes = True  # To one symbol, as `torch.compile(dynamic=True)` does.

    def __init__(self, device: Any) -> None:
        from torch._subclasses import fake_tensor

        importlib.import_module("torch._dispatch.python")  # It installs the Python dispatcher.
        # Without an index, older releases ask the driver for the current device.
        unindexed = device.type != "cpu" and device.index is None
        super().__init__(torch.device(device.type, 0) if unindexed else device)
        self._module = fake_tensor
        self._mode: Any = None
        self._imitates = False

    def storage(self, storage: Storage) -> Any:
        return torch.empty_strided((storage.size,), (1,), dtype=storage.dtype, device=_META)

    def tensor(self, base: Any, layout: Layout) -> Any:
        device = torch.device(layout.device) if layout.device else self.device
        return self._module.FakeTensor(self._mode, super().tensor(base, layout), device)

    @property
    def shape_env(self) -> Any:
        return self._mode.shape_env

    def imitate_compiler(self, on: bool) -> None:
        self._imitates = on
        self._mode.allow_fallback_kernels = on
        self._mode._allow_unsafe_data_ptr_access = not on

    def dispatching(self) -> Any:
        return torch._C._EnablePythonDispatcher() if self._imitates else contextlib.nullcontext()

    def building(self) -> Any:
        return torch._C._DisableTorchDispatch()

    def _new_mode(self) -> None:
        from torch.fx.experimental.symbolic_shapes import ShapeEnv

        # With a ShapeEnv, a size that depends on data is a symbol and not an error.
        shape_env = ShapeEnv(duck_shape=self.ties_equal_sizes)
        self._mode = self._module.FakeTensorMode(allow_fallback_kernels=False, shape_env=shape_env)
        # PyTorch would also run the real kernels of a few libraries, in place of a missing fake.
        self._mode._can_run_unsafe_fallback_allowed_namespaces = {"aten", "prims", "quantized"}
        self._mode.cache_enabled = False  # It can answer a repeated call differently.

    @contextlib.contextmanager
    def calling(self) -> Iterator[None]:
        self._new_mode()
        with self._mode:
            yield

    def is_spent(self) -> bool:
        # What one case has learnt of a symbol must not help the next.
        return bool(self._mode.shape_env.var_to_range)


class SymbolicFake(Fake):
    reuses_inputs = False
    plain_ints = False

    def storage(self, storage: Storage) -> Any:
        return torch.empty(storage.size, dtype=storage.dtype, device="cpu")

    def tensor(self, base: Any, layout: Layout) -> Any:
        # Detached, it is an input in its own right and not a view of a symbolic base.
        real = Side.tensor(self, base, layout).detach()
        self._reals.append(real)  # The mode knows a shared storage only while it lives.
        fake = self._mode.from_tensor(real, static_shapes=False)
        device = torch.device(layout.device) if layout.device else self.device
        if device.type == "cpu":
            return fake
        with self._module.in_kernel_invocation_manager(self._mode):
            return self._module.FakeTensor(self._mode, fake, device)

    def integer(self, value: int) -> Any:
        from torch._dynamo.source import ConstantSource
        from torch.fx.experimental.symbolic_shapes import DimDynamic

        if self.plain_ints:
            return value
        source = ConstantSource(f"int{len(self.shape_env.var_to_range)}")
        symbol = self.shape_env.create_unspecified_symbol(value, source, DimDynamic.DYNAMIC)
        return self.shape_env.create_symintnode(symbol, hint=value, source=source)

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        self._reals: list[Any] = []
        with torch.utils._python_dispatch._disable_current_modes():
            yield

    @contextlib.contextmanager
    def calling(self) -> Iterator[None]:
        from torch._dispatch.python import enable_python_dispatcher

        with enable_python_dispatcher(), super().calling():
            yield


_PREDICTING = {"meta": Meta, "fake": Fake, "fake-symbolic": SymbolicFake}


def _device(name: str) -> Any:
    try:
        return torch.device(name)
    except RuntimeError:
        raise UsageError(f'PyTorch has no device "{name}"') from None


def make(name: str, target: str) -> Side:
    if name == dry.SIDE and dry.runtime:
        return DryCuda(dry.runtime)
    if name not in _PREDICTING:
        device = _device(name)
        return Cuda(device) if device.type == "cuda" else Side(device)
    return _PREDICTING[name](_META if name == "meta" else _device(target))


def call_once(name: str) -> None:
    side = make(name, "cpu")
    with side.calling():
        tensor = side.ones(Layout(torch.float32, (2, 3), (3, 1)))
        torch.add(tensor, tensor)


def warm_up(name: str) -> None:
    """Makes the imports that the side's first call would, which take seconds."""
    call_once(name)
    importlib.import_module("torch._dynamo")


def _probe_dry(why_not: str) -> Message:
    if not dry.runtime:
        try:
            dry.cuda_version()
        except dry.Unavailable as error:
            return {"unavailable": str(error)}
        return {"unavailable": why_not} if why_not else {"own_worker": True}
    try:
        computed = gpu.on_host(torch.ones(1, device="cuda").add(1))
    except Exception as error:
        return {"unavailable": f"PyTorch does not start on the stand-in: {explain(error)}"}
    if computed is not None:
        return {"unavailable": "PyTorch uses another CUDA runtime, which is static or preloaded"}
    return {"hardware": f"{torch.cuda.get_device_name()} of capability {dry.runtime.capability}"}


def probe(name: str, why_not_dry: str) -> Message:
    """Makes the side ready, and says why it cannot run or what it runs on."""
    if name == dry.SIDE:
        return _probe_dry(why_not_dry)
    if name in _PREDICTING:
        warm_up(name)
        return {}
    device = _device(name)
    backend: Any = getattr(torch, device.type, None)
    stood_in = dry.runtime and device.type == "cuda"
    if stood_in or (hasattr(backend, "is_available") and not backend.is_available()):
        return {"unavailable": f"no {device.type.upper()} device"}
    try:
        landed = torch.ones(1, device=device).add(1)
        if landed.device.type != device.type or landed.item() != 2:
            return {"unavailable": f"a sum on {name} came out wrong, or on another device"}
    except Exception as error:
        reason = one_line(str(error).partition(". ")[0], 160)
        return {"unavailable": f"no usable {device.type.upper()} device: {reason}", "retry": True}
    reply: Message = {"most_jobs": gpu.most_jobs(device)} if device.type == "cuda" else {}
    if hasattr(backend, "get_device_name"):
        reply["hardware"] = backend.get_device_name(device)
    return reply
