"""Makes a case not applicable if the stand-in CUDA runtime could not answer for it."""

from __future__ import annotations

import json
import os
from collections.abc import Callable

from .. import dry
from ..worker.channel import Channel
from ..worker.notation import status_text

_DRAFT = {"draft": "not-applicable: the op died on an answer that a dry run could not give"}


class Doubts:
    """`channel` is the engine's, if that can replace this worker."""

    def __init__(self, runtime: dry.Runtime, channel: Channel | None) -> None:
        self._calls = runtime.calls
        self._channel = channel
        self._descriptor = channel.write_fd if channel else -1
        self._draft = f"{json.dumps(_DRAFT)}\n".encode()

    def watch(self, answer: Callable[[], bytes]) -> bytes:
        """The line that `answer` gives for one case, unless the runtime had a doubt meanwhile."""
        self._calls.metagate_dry_begin_case(self._descriptor, self._draft)
        try:
            line = answer()
        finally:
            self._calls.metagate_dry_release_all()
            doubt = self._calls.metagate_dry_end_case()
        if doubt is None:
            return line
        outcome = status_text("not-applicable", doubt.decode(errors="replace"))
        if self._channel and self._calls.metagate_dry_is_spoiled():
            self._channel.send({"draft": outcome})
            os._exit(0)  # The engine takes the draft, and gives the rest to a fresh worker.
        return f"{outcome}\n".encode()
