"""Answers the engine's requests."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import forking, loading
from .channel import PROTOCOL, Channel, Message, UsageError, explain
from .notation import Layout, Unknown, decode, layouts, leaves, status_text


class Worker:
    """The base of a subject's worker, which sets `greeting` and `dtypes` and defines `answer`."""

    greeting: Message  # Without `protocol`, `pid` and `forks`.
    dtypes: Mapping[str, Any]  # The subject's objects, by their names in the notation.
    words: Mapping[str, Any] = {}  # The same for other bare names.
    folders: tuple[str, ...] = ()  # Of the subject's own code, which an import's error skips.
    memory_allowance = forking.MEMORY_ALLOWANCE
    checks: Sequence[str] = ()  # Those that the case being answered runs under.

    def __init__(self) -> None:
        self.process: forking.Process | None = None  # Set if the engine started this process.
        self.handlers: dict[str, Callable[[Message], Message]] = {
            "open": self.open,
            "run": self._timed_run,
        }

    def answer(self, side: str, op: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """A case's outputs, each a Layout or a string in the notation. To reject it, raise."""
        raise NotImplementedError("the worker defines no `answer`")

    def open(self, request: Message) -> Message:
        return {}

    def load(self, request: Message) -> Message:
        if "library" in request:
            raise UsageError(f"--load: {self.greeting['subject']} loads no libraries")
        loading.import_ops(request["import"], self.folders)
        return {}

    def run(self, request: Message) -> None:
        """Writes each case's line at once, so the engine knows which case a worker died on."""
        side = request["side"]
        values = decode(request["values"], self.dtypes, self.words)
        if self.process:
            devices = {each["name"]: each.get("device", "cpu") for each in self.greeting["sides"]}
            sizes = [each.extent * getattr(each.dtype, "itemsize", 16) for each in layouts(values)]
            self.process.prepare(devices.get(side) == "cpu", max(sizes, default=0))
        for form, *indices in request["cases"]:
            op, keywords, *self.checks = request["forms"][form]
            del indices[len(indices) - len(self.checks) :]
            line = self._outcome(side, op, keywords, [values[index] for index in indices])
            self.channel.write(f"{line}\n".encode(errors="replace"))
            if self.process and line.startswith("crashed"):
                return  # The engine gives the rest to a fresh worker.

    def main(self, channel: Channel | None = None) -> None:
        """Serves the engine that started this process, and ends the process."""
        process = self.process = forking.Process(self.memory_allowance)
        self.handlers["load"] = self.load
        self.handlers["fork"] = lambda _: process.fork(self.channel, self.serve_as_fork)
        self.handlers["end"] = process.end
        self.serve(channel or Channel.from_environment())
        os._exit(0)

    def serve(self, channel: Channel) -> None:
        """Greets, and answers until the engine closes its end."""
        forks = "fork" in self.handlers
        self.channel = channel
        self._reply({"protocol": PROTOCOL, "pid": os.getpid(), "forks": forks, **self.greeting})
        self._answer_requests()

    def serve_as_fork(self, channel: Channel) -> None:
        self.channel = channel
        self._answer_requests()

    def _reply(self, reply: Message) -> None:
        if self.process:  # The engine may kill it after any reply.
            forking.remove_openmp_file(os.getpid())
        self.channel.send(reply)

    def _answer_requests(self) -> None:
        while (request := self.channel.read()) is not None:
            try:
                reply = self.handlers[request["request"]](request)
            except UsageError as error:
                reply = {"error": str(error), "usage": True}
            except Exception as error:
                reply = {"error": f"the {self.greeting['subject']} worker failed: {explain(error)}"}
            self._reply(reply)

    def _timed_run(self, request: Message) -> Message:
        start = time.monotonic_ns()
        self.run(request)
        return {"start_ns": start, "end_ns": time.monotonic_ns()} if request["profile"] else {}

    def _outcome(self, side: str, op: str, keywords: list[str], arguments: list[Any]) -> str:
        for leaf in leaves(arguments):
            if isinstance(leaf, Unknown):
                subject = self.greeting["subject"]
                return status_text("not-applicable", f"{subject} has no {leaf.what}")
        count = len(arguments) - len(keywords)
        try:
            result = self.answer(
                side, op, arguments[:count], dict(zip(keywords, arguments[count:]))
            )
        except MemoryError:
            return "crashed: out of memory"
        except Exception as error:
            return status_text("rejected", str(error) or type(error).__name__)
        names = {dtype: name for name, dtype in self.dtypes.items()}
        texts = [
            output.spell(names.get(output.dtype) or str(output.dtype))
            if isinstance(output, Layout)
            else str(output)
            for output in leaves(result)
        ]
        return ", ".join(texts) or "()"
