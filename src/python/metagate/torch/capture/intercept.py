"""Shows a listener the dispatcher calls of this process.

A custom op gets one more kernel, which passes the call on. That reaches every thread, compiled
code and ops that call ops, and costs the other ops nothing. PyTorch's own ops take Python numbers
as tensors, which such a kernel cannot pass on, so they are seen through a dispatch mode. So is
everything in releases that cannot redispatch from Python.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import importlib.machinery
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, cast
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ..ops import find_overload

_PYTORCH_NAMESPACES = frozenset(
    """
    _c10d_functional _c10d_functional_autograd _dtensor _inductor_test _native _quantized _test aten
    c10d c10d_functional coor debug_mode_ops debugprims export flex_lib fsdp inductor inductor_prims
    mempool mkl mkldnn mkldnn_prepacked nvprims onednn onnx onnx_symbolic prepacked prim prims
    profiler quantization quantized quantized_decomposed rngprims sparse static_runtime streams
    symm_mem
    """.split()
)

_CAN_REDISPATCH = hasattr(torch._ops.OpOverload, "redispatch")


class Listener(Protocol):
    def wants(self, op: str) -> bool:
        """Whether to see the calls of `ns::op.overload`."""

    def observe(
        self, schema: Any, args: Sequence[Any], kwargs: Mapping[str, Any], run: Callable[[], Any]
    ) -> Any:
        """Makes the call, through `run`, and returns its result."""


def is_custom(op: str) -> bool:
    return op.partition("::")[0] not in _PYTORCH_NAMESPACES


_has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key


def is_composite(op: str) -> bool:
    return bool(_has_kernel(op, "CompositeImplicitAutograd"))


def listen(listener: Listener) -> Callable[[], None]:
    """Starts showing calls to the listener, and returns what stops that."""
    stack = contextlib.ExitStack()
    if _CAN_REDISPATCH:
        stack.enter_context(_KERNELS.serving(listener))
    names = torch._C._dispatch_get_all_op_names()
    if not _CAN_REDISPATCH or any(not is_custom(op) and listener.wants(op) for op in names):
        stack.enter_context(_mode_in_new_threads(listener))
        stack.enter_context(Mode(listener))
    atexit.register(stack.close)
    return stack.close


def _hidden_from_dynamo(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps torch.compile from tracing the function; where it can, without importing it."""
    try:
        frames = torch._C._dynamo.eval_frame
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    except (AttributeError, TypeError):
        return cast(Callable[..., Any], torch._disable_dynamo(function))
    return function


def _patched(
    owner: Any, name: str, replacement: Callable[..., Any]
) -> contextlib.AbstractContextManager[Any]:
    """Replaces a method with one that takes the original as its first argument."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    return mock.patch.object(owner, name, method)


class Mode(TorchDispatchMode):  # type: ignore[misc]
    """Shows the listener the calls that this thread makes, but for those that have our kernel."""

    supports_higher_order_operators = True

    def __init__(self, listener: Listener) -> None:
        super().__init__()
        self._listener = listener
        self._wanted: dict[Any, bool] = {}

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # PyTorch's way of doing that imports it, which takes seconds.

    @_hidden_from_dynamo
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        wanted = self._wanted.get(op)
        if wanted is None:
            name = op.name() if isinstance(op, torch._ops.OpOverload) else ""
            wanted = self._wanted[op] = bool(
                name and not (_CAN_REDISPATCH and is_custom(name)) and self._listener.wants(name)
            )
        if not wanted:
            return op(*args, **kwargs)
        return self._listener.observe(op._schema, args, kwargs, lambda: op(*args, **kwargs))


def _mode_in_new_threads(listener: Listener) -> contextlib.AbstractContextManager[None]:
    def run_thread(original: Callable[..., None], thread: threading.Thread) -> None:
        with Mode(listener):
            original(thread)

    return _patched(threading.Thread, "_bootstrap_inner", run_thread)


class _Kernels:
    """Our kernels in the dispatcher. There is one dispatcher, so nested captures share them."""

    def __init__(self) -> None:
        self._listeners: list[Listener] = []
        self._met: set[str] = set()
        self._hooked: set[str] = set()
        self._undo = contextlib.ExitStack()

    @contextlib.contextmanager
    def serving(self, listener: Listener) -> Iterator[None]:
        if not self._listeners:
            self._watch_for_new_ops()
        self._listeners.append(listener)
        self._met.clear()
        self._scan()
        try:
            yield
        finally:
            self._listeners.remove(listener)
            if not self._listeners:
                self._undo.close()
                self._hooked.clear()

    def _watch_for_new_ops(self) -> None:
        def load(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            self._scan()
            return result

        def define(
            original: Callable[..., Any], library: Any, schema: str, *a: Any, **k: Any
        ) -> Any:
            result = original(library, schema, *a, **k)
            self._hook(f"{library.ns}::{schema.partition('(')[0].rpartition('::')[2].strip()}")
            return result

        def implement(original: Callable[..., Any], library: Any, *a: Any, **k: Any) -> Any:
            result = original(library, *a, **k)
            for op in self._hooked:
                if op.startswith(f"{library.ns}::"):
                    self._hook_composite(op)
            return result

        def look_up(original: Callable[..., Any], namespace: Any, name: str) -> Any:
            result = original(namespace, name)
            op = f"{namespace.name}::{name}"
            if is_custom(op) and op not in self._met:  # Loaded in some other way, such as ctypes.
                self._scan()
            return result

        for owner, name, replacement in (
            (importlib.machinery.ExtensionFileLoader, "exec_module", load),
            (type(torch.ops), "load_library", load),
            (torch.library.Library, "define", define),
            (torch.library.Library, "impl", implement),
            (torch._ops._OpNamespace, "__getattr__", look_up),
        ):
            self._undo.enter_context(_patched(owner, name, replacement))

    def _scan(self) -> None:
        for op in set(torch._C._dispatch_get_all_op_names()) - self._met:
            self._hook(op)

    def _hook(self, op: str) -> None:
        self._met.add(op)
        if op in self._hooked or not is_custom(op) or not any(x.wants(op) for x in self._listeners):
            return
        name, _, overload = op.partition(".")
        try:
            handle = torch._C._dispatch_find_schema_or_throw(name, overload)
        except RuntimeError:  # It has a kernel, and its schema is yet to come.
            self._met.discard(op)
            return
        # Every call passes both keys. An op without tensors needs BackendSelect for itself.
        keys = ["BackendSelect", "ADInplaceOrView"]
        if not any("Tensor" in str(parameter.type) for parameter in handle.schema().arguments):
            keys.reverse()
        free = [key for key in keys if not _has_kernel(op, key)]
        if not free:
            print(f"metagate: cannot capture {op}: it has kernels for {keys}", file=sys.stderr)
            return
        key = getattr(torch._C.DispatchKey, free[0])

        def pass_on(keyset: Any, /, *args: Any, **kwargs: Any) -> Any:
            return handle.redispatch_boxed(keyset.remove(key), *args, **kwargs)

        self._register(op, handle, key, pass_on)
        self._hooked.add(op)
        self._hook_composite(op)

    def _hook_composite(self, op: str) -> None:
        """Where autograd is on, a composite op is replaced by its parts before our other kernel."""
        if not is_composite(op) or _has_kernel(op, "Autograd") or _has_kernel(op, "AutogradCPU"):
            return
        name, _, overload = op.partition(".")
        handle = torch._C._dispatch_find_schema_or_throw(name, overload)
        keys = torch._C.DispatchKey

        def decompose(keyset: Any, /, *args: Any, **kwargs: Any) -> Any:
            key = keys.Autograd if _has_kernel(op, "Autograd") else keys.CompositeImplicitAutograd
            return find_overload(op)._op_dk(key, *args, **kwargs)

        for device in ("CPU", "CUDA"):
            if not _has_kernel(op, device) and not _has_kernel(op, f"Autograd{device}"):
                self._register(op, handle, getattr(keys, f"Autograd{device}"), decompose)

    def _register(self, op: str, handle: Any, key: Any, call: Callable[..., Any]) -> None:
        def kernel(keyset: Any, /, *args: Any, **kwargs: Any) -> Any:
            run = functools.partial(call, keyset, *args, **kwargs)
            for listener in self._listeners:
                if listener.wants(op):
                    run = functools.partial(listener.observe, handle.schema(), args, kwargs, run)
            return run()

        library = torch._C._dispatch_library("IMPL", op.partition("::")[0], "")
        library.impl(op, key, _hidden_from_dynamo(kernel), True)
        self._undo.callback(library.reset)


_KERNELS = _Kernels()
