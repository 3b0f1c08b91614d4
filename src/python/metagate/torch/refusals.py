"""Tells the refusals that other values will not lift, so that probing need not try those."""

from __future__ import annotations

import re
import traceback
from typing import Any

_ENOUGH = 2
_ABOUT_DATA = re.compile(
    "ind(ex|ices)|range|bound|zero|nan|inf|negative|positive|sorted|monoton|singular|value|sum"
    "|offset|length|empty|element",
    re.IGNORECASE,
)


class Refusals:
    """What one worker has seen of its kernels' refusals."""

    def __init__(self) -> None:
        self._stood: dict[Any, float] = {}  # How often all values met it; -inf once some lifted it.
        self.read_for_strings: set[str] = set()  # The ops whose code has been.

    @staticmethod
    def key(error: BaseException) -> Any:
        """Its words without their numbers, and the Python lines that led to it."""
        text = "".join(word for word in error.args if isinstance(word, str))[:200]
        lines = tuple(line for _, line in traceback.walk_tb(error.__traceback__))
        return None if _ABOUT_DATA.search(text) else (re.sub(r"\d+", "", text), lines)

    def stands(self, key: Any) -> bool:
        return key is not None and self._stood.get(key, 0) >= _ENOUGH

    def note(self, key: Any, lifted: bool) -> None:
        self._stood[key] = float("-inf") if lifted else self._stood.get(key, 0) + 1
