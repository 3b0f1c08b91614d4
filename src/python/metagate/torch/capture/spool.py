"""The folder in which the processes of one capture leave their calls, and its merging.

    ops                      the names and globs to capture, one a line
    dry                      if the program is to have the stand-in GPU: its capability, the engine
    site/sitecustomize.py    a copy of startup.py
    metagate/                this package
    calls-PID.jsonl          what one process recorded, appended as it goes
    python                   a link to an interpreter that recorded, and so can merge

`python -m metagate.torch.capture.spool SPOOL FILE` merges, and exits 3 if it writes nothing.
"""

from __future__ import annotations

import collections
import contextlib
import fnmatch
import json
import os
import pathlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from . import examples

CALLS_PER_OVERLOAD = 32
MOST_COUNTED = 1000  # Of the calls of one op that a process leaves out for one reason.


def read_patterns(spool: str) -> list[str]:
    return pathlib.Path(spool, "ops").read_text("utf-8").split()


def matches(pattern: str, op: str) -> bool:
    """Whether a name or glob selects `ns::op_.overload`. Without `::`, any namespace will do."""
    pattern = pattern if "::" in pattern else f"*::{pattern}"
    name = op.partition(".")[0]
    spellings = (op, name, name.removesuffix("_"), f"{op}.default")
    return any(fnmatch.fnmatchcase(spelling, pattern) for spelling in spellings)


def announce(spool: str) -> None:
    """Offers this interpreter for the merge: the one behind a virtual environment, which lasts."""
    with contextlib.suppress(OSError):
        os.symlink(os.path.realpath(sys.executable), os.path.join(spool, "python"))


def append(spool: str, record: dict[str, Any]) -> None:
    """Writes at once, so that no way of ending the process loses the record."""
    try:
        with open(os.path.join(spool, f"calls-{os.getpid()}.jsonl"), "ab") as file:
            file.write(f"\n{json.dumps(record)}\n".encode())
    except FileNotFoundError:
        pass  # This process has outlived the capture.
    except OSError as error:
        print(f"metagate: a call is not captured: {error}", file=sys.stderr)


def merge(spool: str, output: pathlib.Path) -> tuple[int, str]:
    """Writes the examples file, unless it has no call. Returns their number, and a summary."""
    by_op = collections.defaultdict(list)
    left_out: collections.Counter[tuple[str, str]] = collections.Counter()
    composite = set()
    for record in _records(spool):
        if "composite" in record:
            composite.add(record["op"])
        elif "reason" in record:
            left_out[record["op"], record["reason"]] += 1
        else:
            by_op[record["op"]].append(examples.Example(**record))
    chosen = [
        example
        for calls in by_op.values()
        for example in examples.choose(examples.distinct(calls), CALLS_PER_OVERLOAD)
    ]
    patterns = read_patterns(spool)
    if chosen:
        examples.write(output, chosen)
        ops = {op.partition(".")[0] for op in by_op}
        lines = [f"captured {_count(len(chosen), 'call')} of {_count(len(ops), 'op')}"]
    else:
        lines = ["captured nothing"]
    if names := ", ".join(sorted(composite)):
        lines.append(f"composite, so the compiler traces the ops that they call: {names}")
    for (op, reason), calls in sorted(left_out.items()):
        at_least = "at least " * (calls >= MOST_COUNTED)
        lines.append(f"left out {at_least}{_count(calls, 'call')} of {op}: {reason}")
    lines += _explain_absence(patterns, [*by_op, *(op for op, _ in left_out)])
    return len(chosen), "\n".join(f"metagate: {line}" for line in lines)


def _explain_absence(patterns: Sequence[str], called: Sequence[str]) -> list[str]:
    if not patterns and not called:
        return ["no custom op was called; PyTorch's own are captured by name, as in aten::sort"]
    hint = " (a composite aten op is seen as the ops that it calls)"
    return [
        f"no call matched {pattern}{hint * (pattern.rpartition('::')[0] in ('', 'aten'))}"
        for pattern in patterns
        if not any(matches(pattern, op) for op in called)
    ]


def _records(spool: str) -> Iterator[dict[str, Any]]:
    for path in sorted(pathlib.Path(spool).glob("calls-*.jsonl")):
        with path.open("rb") as lines:
            for line in lines:
                # A line is cut short where its process was killed while writing it.
                with contextlib.suppress(ValueError):
                    yield json.loads(line)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def main(spool: str, output: str) -> int:
    try:
        calls, summary = merge(spool, pathlib.Path(output))
    except OSError as error:
        print(f"metagate: cannot write {output}: {error.strerror}", file=sys.stderr)
        return 3
    print(summary, file=sys.stderr)
    return 0 if calls else 3


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
