"""For `metagate init`: writes a glob for each namespace in which the user's code defines ops.

The arguments are the file to write, the engine, a dry run's capability, then --load and --import.
"""

from __future__ import annotations

import contextlib
import pathlib
import sys
from typing import Any
from unittest import mock

from .. import dry
from ..worker.channel import UsageError, explain
from ..worker.loading import import_ops


def _importing() -> str:
    """The innermost module that is being imported."""
    frame: Any = sys._getframe()
    while frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return str(frame.f_globals["__name__"])


def _find(options: list[tuple[str, str, str]]) -> list[str]:
    import torch

    from . import ops

    named = [value for _, _, value in options]
    of_torch = set(ops.dispatcher_names())
    define = torch.library.Library.define

    # PyTorch defines some ops only when the user's code imports a part of it.
    def noting(library: Any, schema: str, *args: Any, **kwargs: Any) -> Any:
        name = define(library, schema, *args, **kwargs)
        if (module := _importing()).startswith("torch.") and module not in named:
            overload = schema.partition("(")[0].rpartition("::")[2].strip()
            of_torch.add(f"{library.ns}::{overload}")
        return name

    with mock.patch.object(torch.library.Library, "define", noting):
        for flag, _, value in options:
            if flag == "--load":
                torch.ops.load_library(pathlib.Path(value).absolute())
            else:
                import_ops(value, tuple(torch.__path__))
    # A kernel may be registered for an op that nothing defines.
    new = filter(ops.find_overload, set(ops.dispatcher_names()) - of_torch)
    shared = {name.partition("::")[0] for name in of_torch}
    return sorted(
        {
            n.partition(".")[0] if (space := n.partition("::")[0]) in shared else f"{space}::*"
            for n in new
        }
    )


def main() -> None:
    path, engine, capability, *options = sys.argv[1:]
    with contextlib.suppress(dry.Unavailable):  # A library may define ops only where it sees a GPU.
        dry.start(engine, capability).import_torch()
    try:
        globs = _find([option.partition("=") for option in options])
    except (UsageError, ImportError, OSError) as error:
        sys.exit(f"metagate: {error if isinstance(error, UsageError) else explain(error)}")
    pathlib.Path(path).write_text("\n".join(globs), "utf-8")


if __name__ == "__main__":
    main()
