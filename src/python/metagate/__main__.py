"""The `metagate` command of the Python package: the engine, with this interpreter for PyTorch."""

import os
import signal
import sys

from .engine import find_engine

_COULD_NOT_CHECK = 3


def main() -> None:
    # Python ignores these, and a program that it becomes would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    environment = {**os.environ, "METAGATE_PYTHON": sys.executable}
    try:
        os.execve(find_engine(), ["metagate", *sys.argv[1:]], environment)
    except OSError as error:
        print(f"metagate: {error}", file=sys.stderr)
        sys.exit(_COULD_NOT_CHECK)


if __name__ == "__main__":
    main()
