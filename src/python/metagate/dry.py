"""Puts the stand-in CUDA runtime of src/dry into this process."""

from __future__ import annotations

import contextlib
import ctypes
import importlib.machinery
import os
import runpy
import sys
from typing import Any
from unittest import mock

SIDE = "cuda-dry"
DEFAULT_CAPABILITY = "9.0"
LIBRARIES = ("libcuda.so.1", "libnvidia-ml.so.1", "libnvrtc.so.12", "libnvrtc.so.13")

# Where compilers and autotuners keep what a run on a GPU would read. The first covers the rest.
_CACHES = """
    XDG_CACHE_HOME CUDA_CACHE_PATH CUPY_CACHE_DIR CUTE_DSL_CACHE_DIR DG_JIT_CACHE_DIR
    FLASHINFER_WORKSPACE_BASE HELION_CACHE_DIR TILELANG_CACHE_DIR TORCH_EXTENSIONS_DIR
    TORCHINDUCTOR_CACHE_DIR TRITON_CACHE_DIR TRITON_HOME TVM_FFI_CACHE_DIR VLLM_CACHE_ROOT
""".split()
_NO_OTHER_CACHES = {
    "USE_PYTORCH_KERNEL_CACHE": "0",
    "PYTORCH_TUNABLEOP_ENABLED": "0",
    "TORCHINDUCTOR_AUTOGRAD_REMOTE_CACHE": "0",
    "TORCHINDUCTOR_AUTOTUNE_REMOTE_CACHE": "0",
    "TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE": "0",
}
# These are about a real GPU, its allocator, or a shared cache.
UNSET = (
    "CUDA_VISIBLE_DEVICES",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "TRITON_CACHE_MANAGER",
)


class Unavailable(RuntimeError):
    """A dry run is not possible here."""


class Runtime:
    """The stand-in, once it is loaded. `calls` has the functions of src/dry/control.h."""

    def __init__(self, folder: str, capability: str, cuda_version: int) -> None:
        self.capability = capability
        self.cuda_version = cuda_version
        self.folder = folder
        paths = [os.path.join(folder, name) for name in LIBRARIES]
        self.calls: Any = [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in paths][0]
        self.calls.metagate_dry_start.restype = ctypes.c_bool
        self.calls.metagate_dry_end_case.restype = ctypes.c_char_p
        self.calls.metagate_dry_is_spoiled.restype = ctypes.c_bool
        self.calls.metagate_dry_hold.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
        self.calls.metagate_dry_refused_launch.restype = ctypes.c_char_p
        if not self.calls.metagate_dry_start(capability.encode(), cuda_version):
            raise ValueError(f"a dry run has no GPU of capability {capability!r}")
        for name in UNSET:
            os.environ.pop(name, None)
        os.environ.update(_environment(capability))

    def import_torch(self) -> None:
        """Imports PyTorch if need be, and tells it and Triton what differs from a real device."""
        torch: Any = importlib.import_module("torch")
        torch.cuda._is_in_bad_fork = lambda: False
        # Triton remembers where the driver is, and the programs that we start must not find it.
        with (
            contextlib.suppress(ImportError),
            mock.patch.dict(os.environ, TRITON_LIBCUDA_PATH=self.folder),
        ):
            importlib.import_module("triton.backends.nvidia.driver").libcuda_dirs()


runtime: Runtime | None = None
"""Set if this process has asked for the stand-in."""


def _environment(capability: str) -> dict[str, str]:
    usual = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    # A program that a dry run starts has that run's folders already.
    root = os.environ.get("METAGATE_DRY_CACHE") or os.path.join(usual, "metagate", "dry")
    return {
        **{name: os.path.join(root, capability, name.lower()) for name in _CACHES},
        **_NO_OTHER_CACHES,
        "METAGATE_DRY_CACHE": root,
        "HF_HOME": os.environ.get("HF_HOME") or os.path.join(usual, "huggingface"),
        "TORCH_HOME": os.environ.get("TORCH_HOME") or os.path.join(usual, "torch"),
    }


def cuda_version() -> int:
    """That of the PyTorch which would be imported, as 13000 for 13.0. Raises Unavailable."""
    spec = getattr(sys.modules.get("torch"), "__spec__", None)
    spec = spec or importlib.machinery.PathFinder.find_spec("torch")
    if spec is None or spec.origin is None:
        raise Unavailable("PyTorch is not installed")
    about = runpy.run_path(os.path.join(os.path.dirname(spec.origin), "version.py"))
    major, minor = map(int, (about.get("cuda") or "0.0").split(".")[:2])
    if major not in (12, 13):
        raise Unavailable(
            f"PyTorch {about['__version__']} is not built for CUDA 12 or 13; such a build needs no "
            "GPU, and `pip install --force-reinstall torch` installs one"
        )
    return 1000 * major + 10 * minor


def start(engine: str, capability: str) -> Runtime:
    """Loads the stand-in that came with this engine. Raises Unavailable."""
    global runtime
    if runtime is not None and runtime.capability == capability:
        return runtime
    version = cuda_version()
    if runtime is not None or "torch._C" in sys.modules:
        raise Unavailable("a dry run must start before PyTorch is imported, and only once")
    beside = os.path.dirname(os.path.realpath(engine))
    for folder in (os.path.join(beside, "dry"), os.path.join(beside, "..", "lib", "metagate")):
        if os.path.isfile(os.path.join(folder, LIBRARIES[0])):
            runtime = Runtime(os.path.normpath(folder), capability, version)
            return runtime
    raise Unavailable(f"the folder dry, with the stand-in CUDA runtime, is not in {beside}")


def start_dry_cuda(capability: str = DEFAULT_CAPABILITY) -> None:
    """Gives this process a GPU that runs no kernel. Call it before PyTorch is imported.

    Tensors can then be made on `cuda`, and `check` runs their ops on `cuda-dry` wherever those are
    defined. What a kernel should have computed reads as garbage.

    Args:
        capability: The GPU's compute capability.

    Raises:
        RuntimeError: PyTorch is imported already, or is not built for CUDA.
        ValueError: A dry run has no such GPU.
    """
    from .engine import find_engine

    start(find_engine(), capability).import_torch()
