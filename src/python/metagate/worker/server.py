"""Answers the engine's requests."""

from __future__ import annotations

import contextlib
import logging
import os
import time
import warnings
from typing import Callable

import torch

from metagate.worker import calls, fills, ops, reproducer, sides, values
from metagate.worker.channel import PROTOCOL, Channel, Message, UsageError, explain


class Server:
    """Serves one engine, over one channel."""

    isolated = False

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.handlers: dict[str, Callable[[Message], Message]] = {
            "open": lambda request: sides.probe(request["side"]),
            "names": lambda request: {"names": ops.dispatcher_names()},
            "schemas": lambda request: {"schemas": ops.schemas(request["names"])},
            "run": self._run,
            "reproduce": self._reproduce,
        }

    def greet(self) -> None:
        self.channel.send(
            {
                "protocol": PROTOCOL,
                "version": str(torch.__version__),
                "pid": os.getpid(),
                "forks": "fork" in self.handlers,
                "dtypes": sorted(values.OTHER_DTYPES),
                "ufuncs": ops.ufuncs(),
                "other_data": len(fills.OTHER_DATA),
            }
        )

    def serve(self) -> None:
        while (request := self.channel.read()) is not None:
            try:
                reply = self.handlers[request["request"]](request)
            except UsageError as error:
                reply = {"error": str(error), "usage": True}
            except Exception as error:
                reply = {"error": f"the PyTorch worker failed: {explain(error)}"}
            self.channel.send(reply)

    def prepare(self, on_host: bool, largest_bytes: int) -> None:
        """Called before any op is: whether no accelerator is involved, and how large inputs are."""

    def _batch(self, request: Message) -> calls.Batch:
        side = sides.make(request["side"], request["target"])
        batch = calls.Batch(request, side, self.isolated)
        self.prepare(side.device.type in ("cpu", "meta"), batch.largest_bytes())
        return batch

    def _run(self, request: Message) -> Message:
        start = time.monotonic_ns()
        self._batch(request).run(self.channel.write)
        return {"start_ns": start, "end_ns": time.monotonic_ns()} if request["profile"] else {}

    def _reproduce(self, request: Message) -> Message:
        if request["kind"] == "strides":
            lines: list[bytes] = []
            for side in (request["side"], request["meta"]):
                self._batch({**request, "side": side}).run(lines.append)
            request["exact"] = reproducer.strides_address_alike(*map(bytes.decode, lines))
        # Each script is sent before its values are tried, as they may kill this process.
        batch = self._batch(request)
        for call, plan in batch.attempts_of_first_case():
            self.channel.send({"draft": reproducer.script(request, call, plan)})
        return {}


def serve_in_process(read_fd: int, write_fd: int) -> None:
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
        stack.enter_context(torch.random.fork_rng(devices=gpus))
        torch.default_generator.manual_seed(0)
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(contextlib.suppress(BrokenPipeError, ConnectionResetError))
        server = Server(Channel(read_fd, write_fd))
        server.greet()
        server.serve()
