"""The PyTorch worker, as the engine starts it."""

import os
import sys

from ..worker import forking
from ..worker.channel import PROTOCOL, Channel, explain


def main() -> None:
    channel = Channel.from_environment()
    forking.prepare_to_import()
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")  # A started driver cannot fork.
    try:
        import torch

        if not hasattr(torch, "ops"):
            raise ModuleNotFoundError(name="torch")
        from .worker import TorchWorker
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            problem = "does not have PyTorch; install it there, or name another with --python"
        else:
            problem = f"cannot import PyTorch: {explain(error)}"
        channel.send({"protocol": PROTOCOL, "error": f"{sys.executable} {problem}"})
        return
    torch.set_num_threads(1)
    TorchWorker().main(channel)


if __name__ == "__main__":
    main()
