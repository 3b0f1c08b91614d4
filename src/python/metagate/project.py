"""The project's [tool.metagate], which the engine reads and checks."""

from __future__ import annotations

import json
import os
import sys
from typing import NamedTuple

from .engine import ask

OWN_KEYS = "op import load examples cases suite expect shard python json junit markdown html csv"
"""The keys that this package acts on itself, or that are only for a run of all ops."""

folder: str | None = None
"""Where the search for pyproject.toml starts, if not in the working folder."""


class Project(NamedTuple):
    file: str  # Empty if there is none.
    keys: dict[str, list[str]]

    def get(self, key: str) -> list[str]:
        return self.keys.get(key, [])

    def flags(self) -> list[str]:
        """Those by which the engine takes the other keys."""
        code = [f"--{key}={value}" for key in ("load", "import") for value in self.get(key)]
        own = ",".join(OWN_KEYS.split())
        return [f"--config={self.file or 'none'}", f"--unconfigured={own}", *code]

    def import_ops(self) -> None:
        import torch

        from .worker.channel import UsageError
        from .worker.loading import import_ops

        if self.get("import") and (root := os.path.dirname(self.file)) not in sys.path:
            sys.path.append(root)
        for path in self.get("load"):
            torch.ops.load_library(path)
        for name in self.get("import"):
            try:
                import_ops(name, tuple(torch.__path__))
            except UsageError as error:
                raise ValueError(f"{self.file}: {error}") from None


def find() -> Project:
    """With absolute paths, since a test may change the working folder. Raises ValueError."""
    return Project(**json.loads(ask("config", cwd=folder)))
