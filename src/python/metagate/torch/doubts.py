"""Makes a case not applicable if the stand-in CUDA runtime could not answer for it."""

from __future__ import annotations

import os
from collections.abc import Callable

from .. import dry
from ..worker.channel import Channel
from ..worker.notation import status_text

_DRAFT = b'{"draft": "not-applicable: the op died on an answer that a dry run could not give"}\n'


def watch(channel: Channel | None, answer: Callable[[], bytes]) -> bytes:
    """The line that `answer` gives for one case, unless the runtime had a doubt meanwhile.

    `channel` is the engine's, if that can replace this worker.
    """
    if not dry.runtime:
        return answer()
    calls = dry.runtime.calls
    calls.metagate_dry_begin_case(channel.write_fd if channel else -1, _DRAFT)
    try:
        line = answer()
    finally:
        calls.metagate_dry_release_all()
        doubt = calls.metagate_dry_end_case()
    if doubt is None:
        return line
    outcome = status_text("not-applicable", doubt.decode(errors="replace"))
    if channel and calls.metagate_dry_is_spoiled():
        channel.send({"draft": outcome})
        os._exit(0)  # The engine takes the draft, and gives the rest to a fresh worker.
    return f"{outcome}\n".encode()
