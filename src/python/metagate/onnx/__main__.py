"""The ONNX worker, as the engine starts it."""

import argparse
import importlib
import sys

from ..worker import forking
from ..worker.channel import PROTOCOL, Channel, UsageError, explain


def _problem_of_imports() -> str:
    for package in ("onnx", "onnxruntime"):
        try:
            importlib.import_module(package)
        except Exception as error:
            if isinstance(error, ModuleNotFoundError) and error.name == package:
                return f"does not have {package}; install it there, or name another with --python"
            return f"cannot import {package}: {explain(error)}"
    return ""


def main() -> None:
    channel = Channel.from_environment()
    parser = argparse.ArgumentParser()
    parser.add_argument("--model")
    parser.add_argument("--size", action="append", default=[])
    parser.add_argument("--vary", action="store_true")
    parser.add_argument("--timeout", type=float)
    options = parser.parse_args()
    forking.prepare_to_import()
    if problem := _problem_of_imports():
        channel.send({"protocol": PROTOCOL, "error": f"{sys.executable} {problem}"})
        return
    from .model import Model
    from .worker import OnnxWorker

    try:
        model = Model(options.model, options.size, options.timeout) if options.model else None
    except UsageError as error:
        channel.send({"protocol": PROTOCOL, "error": str(error), "usage": True})
        return
    OnnxWorker(model, options.vary).main(channel)


if __name__ == "__main__":
    main()
