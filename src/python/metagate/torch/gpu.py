"""What a worker must mind where PyTorch sees a GPU, be it real or the stand-in."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import glob
import importlib
import os
import pathlib
import sys
import traceback
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch

from .. import dry

ASK_WITHOUT_STARTING = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}  # For `torch.cuda.is_available`.
_BYTES_OF_A_JOB = 4 << 30  # Its two contexts, and their tensors.
_MOST_JOBS = 4
_NOT_USERS = tuple(os.path.dirname(module.__file__ or "") for module in (torch.cuda, ctypes))


@contextlib.contextmanager
def hidden() -> Iterator[None]:
    """A context in which PyTorch's Python sees no GPU, and so does not start one in passing."""
    with contextlib.ExitStack() as stack:
        if torch.cuda.device_count():  # It asks NVML, which starts nothing.
            stack.enter_context(mock.patch.object(torch.cuda, "is_available", lambda: False))
            # With none in sight, a fake mode would ask the driver whether to stand in for one.
            guard = mock.patch.object(torch._C, "_ensureCUDADeviceGuardSet", bool, create=True)
            stack.enter_context(guard)
        yield


def most_jobs(device: Any) -> int:
    free, _ = torch.cuda.mem_get_info(device.index or 0)
    return max(1, min(_MOST_JOBS, int(free) // _BYTES_OF_A_JOB))


@functools.cache
def _runtime() -> Any:
    """The CUDA runtime that PyTorch calls, which it loads for all to see; or None."""
    everything = ctypes.CDLL(None)
    if not hasattr(everything, "cudaGetLastError"):
        return None
    everything.cudaGetErrorString.restype = ctypes.c_char_p
    return everything


def sees_launches() -> bool:
    return _runtime() is not None


def take_pending_error() -> str:
    """The error that a refused launch has left for this thread's next call, which it clears."""
    runtime = _runtime()
    if runtime is None or not (error := runtime.cudaGetLastError()):
        return ""
    detail = dry.runtime.calls.metagate_dry_refused_launch() if dry.runtime else b""
    return str((detail or runtime.cudaGetErrorString(error)).decode(errors="replace"))


def on_host(tensor: Any) -> Any:
    """A copy of the tensor on the CPU; None if only a kernel that never ran knows its values."""
    runtime = _runtime()
    if not tensor.is_cuda or not hasattr(runtime, "metagate_dry_begin_case"):
        return tensor.cpu()
    runtime.metagate_dry_begin_case(-1, b"")
    try:
        return tensor.cpu()
    except RuntimeError:
        return None
    finally:
        runtime.metagate_dry_end_case()


def forks_can_differentiate() -> bool:
    """A backward starts a thread for each accelerator; autograd then refuses to run in forks."""
    for path in glob.glob("/proc/self/task/*/comm"):
        with contextlib.suppress(OSError):
            if pathlib.Path(path).read_bytes().startswith(b"pt_autograd"):
                return False
    return True


@contextlib.contextmanager
def noting_questions(askers: list[str]) -> Iterator[None]:
    """Notes the files that look for a GPU, through PyTorch or in NVIDIA's own libraries."""
    load, count = ctypes.CDLL.__init__, torch.cuda._device_count_nvml

    def note() -> None:
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(2)))
        askers.append(next(file for file in files if not file.startswith(_NOT_USERS)))

    def loading(library: Any, name: Any, *args: Any, **kwargs: Any) -> None:
        if "libnvidia-ml" in str(name) or "libcuda.so" in str(name):
            note()
        load(library, name, *args, **kwargs)

    def counting() -> Any:
        note()
        return count()

    with mock.patch.object(ctypes.CDLL, "__init__", loading):
        with mock.patch.object(torch.cuda, "_device_count_nvml", counting):
            yield


def warm_up_triton(modules: list[Any]) -> None:
    """If one of the modules has a Triton kernel, does what each fork would before its first."""
    kernel = getattr(sys.modules.get("triton"), "KernelInterface", None)
    found = (
        value for module in modules for value in list(getattr(module, "__dict__", {}).values())
    )
    if kernel is None or not any(issubclass(type(value), kernel) for value in found):
        return
    with contextlib.suppress(Exception):  # It shows again, as the op's refusal.
        importlib.import_module("triton.runtime.cache").triton_key()  # A hash of all of Triton.
        if dry.runtime:
            target = sys.modules["triton"].runtime.driver.active.get_current_target()
            importlib.import_module("triton.compiler").make_backend(target).hash()
