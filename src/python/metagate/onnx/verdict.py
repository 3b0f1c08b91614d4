"""The last part of a reproducer: it asks the sides about one node, and judges their answers."""

from __future__ import annotations

import importlib
import multiprocessing
import os
import runpy
import signal
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from .compare import differences, resolved, spell
from .sides import Node, Refusal, Type, build, feeds_of, types_by

T = TypeVar("T")


def in_child(task: Callable[[], T], seconds: float) -> T:
    """Runs the task in a fork, so that a crash or a hang is a Refusal like any other."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def run() -> None:
        try:
            sender.send(task())
        except Refusal as refusal:
            sender.send(refusal)
        except Exception as error:
            status = "crashed" if isinstance(error, MemoryError) else "not-applicable"
            sender.send(Refusal(status, f"{type(error).__name__}: {error}"))

    child = context.Process(target=run)
    child.start()
    sender.close()
    try:
        if not receiver.poll(seconds):
            raise Refusal("timed-out", f"it gave no answer in {seconds:g} s")
        result: T = receiver.recv()
    except EOFError:
        child.join()
        code = child.exitcode or 0
        raise Refusal(
            "crashed", signal.Signals(-code).name if code < 0 else f"exit status {code}"
        ) from None
    finally:
        child.kill()
        child.join()
    if isinstance(result, Refusal):
        raise result
    return result


def register(imports: list[str]) -> None:
    for name in imports:
        sys.path.insert(0, os.path.dirname(name) or os.getcwd())
        globals()[f"_{name}"] = (
            runpy.run_path(name) if os.path.isfile(name) else importlib.import_module(name)
        )


def _kinds(said: Any, real: Any, symbols: dict[str, int]) -> set[str]:
    """Each answer is a list of types, or the status of a refusal."""
    kinds = {"crash"} if {str(said), str(real)} & {"crashed", "timed-out"} else set()
    if isinstance(said, str):
        return kinds | (
            {"rejects"} if said in ("rejected", "no-kernel") and isinstance(real, list) else set()
        )
    sizes = [size for each in said for size in each.sizes or ()]
    if isinstance(real, str):
        negative = any(isinstance(size, int) and size < 0 for size in sizes)
        if real == "rejected" or (negative and real != "not-applicable"):
            return kinds | {"accepts"}
        return kinds | {real}
    if any(each.sizes is None for each in said) or not all(isinstance(size, int) for size in sizes):
        kinds.add("imprecise")
    return kinds.union(*(differences(*pair, symbols) for pair in zip(said, real)))


def show(
    node: Node, symbols: dict[str, int], meta: str, real: str, kind: str, seconds: float
) -> int:
    model, feeds = build(node), feeds_of(node)
    answers: dict[str, Any] = {}
    for side in dict.fromkeys([meta, real, "reference"]):
        try:
            types = in_child(lambda side=side: types_by(side, model, feeds), seconds)  # type: ignore[misc]
            answers[side] = [
                resolved(types.get(y.name, Type()), symbols) for y in model.graph.output
            ]
            print(f"{side:12}", spell(answers[side]), flush=True)
        except Refusal as refusal:
            answers[side] = refusal.status
            print(f"{side:12} {refusal.status}: {refusal.message}", flush=True)
    shows = kind in _kinds(answers[meta], answers[real], symbols)
    print(f"{meta} and {real}:", kind if shows else f"no {kind}")
    return int(shows)
