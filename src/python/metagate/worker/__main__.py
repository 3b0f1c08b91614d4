"""The worker that the engine starts, with the descriptors to read from and write to."""

import os
import sys

from metagate.worker.channel import PROTOCOL, Channel, explain


def main() -> None:
    channel = Channel(int(sys.argv[1]), int(sys.argv[2]), receives_fds=True)
    for fd in (channel.read_fd, channel.write_fd):
        os.set_inheritable(fd, False)
    del sys.argv[1:]

    # Forking is safe only with one thread and before the CUDA driver is started.
    for library in ("OMP", "MKL", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")

    import gc
    import warnings

    gc.disable()  # Importing PyTorch makes a great many objects and little garbage.
    warnings.simplefilter("ignore")
    try:
        import torch

        if not hasattr(torch, "ops"):
            raise ModuleNotFoundError(name="torch")
        from metagate.worker import zygote
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            problem = "does not have PyTorch; install it there, or name another with --python"
        else:
            problem = f"cannot import PyTorch: {explain(error)}"
        channel.send({"protocol": PROTOCOL, "error": f"{sys.executable} {problem}"})
        return
    zygote.serve(channel)


if __name__ == "__main__":
    main()
