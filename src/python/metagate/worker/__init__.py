"""Serves the protocol of docs/protocol.md for any subject; docs/new-subject.md shows how."""

from .notation import Layout
from .server import Worker

__all__ = ["Layout", "Worker", "serve"]


def serve(read_fd: int, write_fd: int) -> None:
    """Answers an engine's requests for PyTorch in this process, until the engine closes its end.

    The descriptors stay open, and the random state, warnings and logging are left as they were.
    An op that crashes or hangs takes this process with it.
    """
    from ..torch.worker import serve_in_process

    serve_in_process(read_fd, write_fd)
