"""Ops for CUDA alone. Their kernels are empty, and are launched through the runtime by hand."""

import ctypes
import os
import subprocess
import sys

import torch
from torch import Tensor

RUNTIME = ctypes.CDLL(None)


class Dim3(ctypes.Structure):
    _fields_ = [(axis, ctypes.c_uint) for axis in "xyz"]


def launch(grid, block=(32, 1, 1), shared=0, kernel=1):
    """As `<<<>>>` does, it leaves an error for whoever asks next."""
    arguments = ctypes.c_void_p(kernel), Dim3(*grid), Dim3(*block), None, ctypes.c_size_t(shared)
    RUNTIME.cudaLaunchKernel(*arguments, None)


def like(x, *_):
    return x.new_empty(x.shape)


def op(fake=like, devices="cuda", mutates=()):
    def register(kernel):
        made = torch.library.custom_op(
            f"gpu::{kernel.__name__}", kernel, mutates_args=mutates, device_types=devices
        )
        made.register_fake(fake)
        return made

    return register


def padded_size(x):
    return (x.numel() + 15) // 16 * 16


@op(lambda x: x.new_empty(padded_size(x) if os.environ.get("FIXED") else x.numel()))
def pad(x: Tensor) -> Tensor:
    return x.new_empty(padded_size(x))


@op()
def rows(x: Tensor) -> Tensor:
    torch._check(x.dim() == 2 and x.shape[1] > 0)
    launch((1, x.shape[0], 1))
    return like(x)


@op()
def rows_ok(x: Tensor) -> Tensor:
    if x.numel():
        launch((x.numel(), 1, 1))
    return like(x)


@op()
def tile(x: Tensor) -> Tensor:
    RUNTIME.cudaFuncSetAttribute(ctypes.c_void_p(2), 8, 96 << 10)
    launch((1, 1, 1), shared=96 << 10, kernel=2)
    return like(x)


def of_unknown_length(x, *_):
    return x.new_empty(torch.library.get_ctx().new_dynamic_size())


@op(of_unknown_length)
def reads_input(x: Tensor, lengths: Tensor) -> Tensor:
    launch((1, 1, 1))
    return x.new_empty(max(0, int(lengths[-1])))


@op(of_unknown_length, mutates=["lengths"])
def reads_written(x: Tensor, lengths: Tensor) -> Tensor:
    launch((1, 1, 1))
    return x.new_empty(int(lengths[-1]))


@op(of_unknown_length)
def reads_result(x: Tensor) -> Tensor:
    return x.new_empty(int((x > 0).sum()))


@op()
def reads_for_halves(x: Tensor) -> Tensor:
    if x.dtype == torch.float16:
        x.sum().item()
    return like(x)


@op()
def ignores_cudnn(x: Tensor) -> Tensor:
    RUNTIME.cudnnCreate(ctypes.byref(ctypes.c_void_p()))
    return x.new_empty(3)


@op()
def dies_without_cudnn(x: Tensor) -> Tensor:
    if RUNTIME.cudnnCreate(ctypes.byref(ctypes.c_void_p())):
        os.abort()
    return like(x)


@op()
def own_runtime(x: Tensor) -> Tensor:
    """It calls the real cudart past the stand-in, as one that is linked statically does."""
    ctypes.CDLL(f"libcudart.so.{torch.version.cuda[:2]}").cudaDeviceSynchronize()
    return x.new_empty(3)


@op()
def touches_device_memory(x: Tensor) -> Tensor:
    ctypes.string_at(x.data_ptr(), 1)
    return like(x)


@op()
def starts_a_program(x: Tensor) -> Tensor:
    sees = "import os; os.environ['TRITON_LIBCUDA_PATH']"
    finds = "import ctypes; ctypes.CDLL(None).cuInit"
    if x.shape == (4, 6) and x.dtype == torch.float32 and x.is_contiguous():
        for code in (sees, finds):
            assert subprocess.run([sys.executable, "-Sc", code], capture_output=True).returncode
    return like(x)


@op(devices=None)
def insists(x: Tensor) -> Tensor:
    assert x.is_cuda
    return like(x)


@op(devices="cpu")
def on_host(x: Tensor) -> Tensor:
    assert not torch.cuda.is_available()
    return x.new_zeros(x.shape)


@op(lambda x: torch.empty_like(x), devices=None)
def two_layouts(x: Tensor) -> Tensor:
    return torch.zeros_like(x) if x.is_cuda else x.new_zeros(x.shape)


@op(devices=None)
def one_layout(x: Tensor) -> Tensor:
    return torch.zeros_like(x)


library = torch.library.Library("gpu", "FRAGMENT")
for overload, key in [("host", "CPU"), ("device", "CUDA")]:
    library.define(f"split.{overload}(Tensor x) -> Tensor")
    library.impl(f"split.{overload}", lambda x: x.new_zeros(x.shape), key)
    library.impl(f"split.{overload}", like, "Meta")

if torch.cuda.is_available():

    @op(lambda x: x.new_empty(x.shape, dtype=torch.float32))
    def only_with_a_gpu(x: Tensor) -> Tensor:
        return like(x)
