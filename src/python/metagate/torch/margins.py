"""Puts an input between pages that nothing else uses, and tells whether a kernel went there.

A kernel that runs past its argument then finds zeros and harms nothing, so it answers the same on
every run.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
from typing import Any

import torch

_PAGE = mmap.PAGESIZE
_BEFORE, _AFTER = 16 * _PAGE, 256 * _PAGE
_USUAL_ALIGNMENT = 64

_LIBC = ctypes.CDLL(None)
_LIBC.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
_LIBC.mincore.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p]


class Margins:
    """`tensor` is a copy of a flat CPU tensor that is not empty, and ends near a page's end.

    With `tight` it ends just there, so that one element too many shows, and is not aligned.
    """

    def __init__(self, content: Any, tight: bool) -> None:
        size = content.numel() * content.element_size()
        self._after = _BEFORE + size + -size % _PAGE
        self._start = self._after - size - (0 if tight else -size % _USUAL_ALIGNMENT)
        self._end = self._start + size
        self._memory = mmap.mmap(-1, self._after + _AFTER + _PAGE, mmap.MAP_PRIVATE)
        self.tensor = torch.frombuffer(
            self._memory, dtype=content.dtype, count=content.numel(), offset=self._start
        )
        self._address = self.tensor.data_ptr() - self._start
        _LIBC.mprotect(self._address + self._after + _AFTER, _PAGE, 0)
        with contextlib.suppress(OSError):  # A huge page would pass for a touched margin.
            self._memory.madvise(mmap.MADV_NOHUGEPAGE)
        ctypes.memmove(self._address + self._start, content.data_ptr(), size)

    def _touched(self, start: int, size: int) -> list[tuple[int, int]]:
        """A page is in memory only once it has been read or written."""
        pages = ctypes.create_string_buffer(size // _PAGE)
        _LIBC.mincore(self._address + start, size, pages)
        if not pages.raw.strip(b"\0"):
            return []
        return [
            (start + i * _PAGE, start + (i + 1) * _PAGE) for i, s in enumerate(pages.raw) if s & 1
        ]

    def trespass(self) -> str:
        """What was done outside the tensor: "writes", "reads" or nothing."""
        touched = self._touched(0, _BEFORE) + self._touched(self._after, _AFTER)
        spans = [(_BEFORE, self._start), (self._end, self._after), *touched]
        if any(self._memory[start:end].count(0) < end - start for start, end in spans):
            return "writes"
        return "reads" if touched else ""
