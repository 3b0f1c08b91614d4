"""Builds tensors, calls PyTorch's ops and describes the results, as docs/protocol.md sets out."""


def serve(read_fd: int, write_fd: int) -> None:
    """Answers an engine's requests in this process, until the engine closes its end.

    The descriptors stay open, and PyTorch's random state, warnings and logging are left as they
    were. An op that crashes or hangs takes this process with it.
    """
    from metagate.worker import server  # Imports PyTorch.

    server.serve_in_process(read_fd, write_fd)
