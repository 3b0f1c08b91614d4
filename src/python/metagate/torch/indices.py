"""Which tensors hold indices. A kernel may not check them, so names are all there is to go by.

The lists differ because a wrong guess has two costs. The worker fills an index with 0, which is
always in range, but would be a bad length, pivot or mask. A capture stores an index's real values,
which only takes room, so it counts those too.
"""

import re


def _any_of(parts: str, words: str = "") -> re.Pattern[str]:
    """Matches a name with one of `parts` anywhere, or one of `words` between underscores."""
    patterns = [*parts.split(), *(f"(^|_){word}($|_)" for word in words.split())]
    return re.compile("|".join(patterns), re.IGNORECASE)


_PLAIN = "index indices idx"

INDEX = _any_of(_PLAIN)
FILLED_WITH_ZERO = _any_of(f"{_PLAIN} offset target label map ptr table", r"ids? pos\w*")
# Beside floats, any i32 or i64 tensor is filled with 0 too, but for these.
OPERAND = _any_of(r"^(self|other|input|tensor\w*|.)$ len count repeat size div exponent pivot")
STORED = _any_of(
    f"{_PLAIN} offset mask argmax pivots mapping lengths seqlens rois",
    "ids lens ptr indptr perm slots? sorter targets? tables?",
)
STORED_FLOATS = _any_of("", f"{_PLAIN} rois")
