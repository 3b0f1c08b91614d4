"""The PyTorch worker, as the engine starts it: with its own path, and a dry run's capability."""

import os
import sys

from .. import dry
from ..worker import forking
from ..worker.channel import PROTOCOL, Channel, explain


def main() -> None:
    channel = Channel.from_environment()
    forking.prepare_to_import()
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")  # A started driver cannot fork.
    why_not_dry = ""
    if os.environ.pop("METAGATE_SIDE", "") == dry.SIDE:
        try:
            dry.start(*sys.argv[1:])
        except dry.Unavailable as error:
            why_not_dry = str(error)
    try:
        import torch

        if not hasattr(torch, "ops"):
            raise ModuleNotFoundError(name="torch")
        if dry.runtime:
            dry.runtime.import_torch()
        from .worker import TorchWorker
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            problem = "does not have PyTorch; install it there, or name another with --python"
        else:
            problem = f"cannot import PyTorch: {explain(error)}"
        channel.send({"protocol": PROTOCOL, "error": f"{sys.executable} {problem}"})
        return
    torch.set_num_threads(1)
    TorchWorker(why_not_dry).main(channel)


if __name__ == "__main__":
    main()
