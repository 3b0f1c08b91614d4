"""Chooses a bounded and varied set of examples, and writes it as an examples file."""

from __future__ import annotations

import contextlib
import gzip
import os
import pathlib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_VALUES_FILE = re.compile(r"[0-9a-f]{16}\.json")


class Example(NamedTuple):
    op: str  # With its overload.
    key: str  # The line without its marks of values: examples with one key are duplicates.
    traits: Sequence[str]
    elements: int
    line: str
    files: dict[str, str]  # The text of HASH.json by HASH.


def choose(candidates: Iterable[Example], limit: int) -> list[Example]:
    """At most `limit` candidates, covering their traits as often as that allows.

    Each round takes, smallest first, those with a trait that the round has not met. Empty calls
    come last, since kernels skip their work for them. The candidates' order does not matter.
    """
    waiting = sorted(candidates, key=lambda c: (c.elements == 0, c.elements, c.key))
    chosen: list[Example] = []
    while waiting and len(chosen) < limit:
        met: set[str] = set()
        passed_over = []
        for candidate in waiting:
            if met and met.issuperset(candidate.traits):
                passed_over.append(candidate)
            else:
                met.update(candidate.traits)
                chosen.append(candidate)
        waiting = passed_over
    return chosen[:limit]


def distinct(examples: Iterable[Example]) -> list[Example]:
    """One example for each key: the same one in whatever order they come."""
    kept: dict[str, Example] = {}
    for example in examples:
        if example.key not in kept or example.line < kept[example.key].line:
            kept[example.key] = example
    return list(kept.values())


def write(path: pathlib.Path, examples: Iterable[Example]) -> None:
    """Replaces the file and its folder of values. At every moment the file is whole and usable."""
    ordered = sorted(examples, key=lambda e: (e.op, e.elements == 0, e.elements, e.key))
    files = {f"{digest}.json": text for e in ordered for digest, text in e.files.items()}
    folder = path.with_name(f"{path.name}.values")
    if files:
        folder.mkdir(exist_ok=True)
    for name, text in files.items():
        _replace(folder / name, text.encode())
    content = "".join(["# metagate-format: 1\n", *(f"{e.line}\n" for e in ordered)]).encode()
    _replace(path, gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)
    if folder.is_dir():
        for old in folder.iterdir():
            if _VALUES_FILE.fullmatch(old.name) and old.name not in files:
                old.unlink()
        with contextlib.suppress(OSError):
            folder.rmdir()


def _replace(path: pathlib.Path, content: bytes) -> None:
    if path.exists() and not path.is_file():  # A device or a pipe must stay what it is.
        path.write_bytes(content)
        return
    path = path.resolve()
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        temporary.write_bytes(content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
