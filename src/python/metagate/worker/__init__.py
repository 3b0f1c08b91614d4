"""Serves the protocol of docs/protocol.md for any subject; docs/new-subject.md shows how."""

from .notation import Layout
from .server import Worker

__all__ = ["Layout", "Worker"]
