"""Runs test files for CTest. Without pytest or PyTorch they are skipped, but in CI they fail."""

import importlib.util
import os
import sys

SKIPPED = 77

if __name__ == "__main__":
    absent = [name for name in ("pytest", "torch") if importlib.util.find_spec(name) is None]
    if not absent and any("test_cuda_" in name for name in sys.argv[1:]):
        import torch

        absent = [] if torch.version.cuda else ["a build of PyTorch for CUDA"]
    if absent:
        print(f"{sys.executable} lacks {' and '.join(absent)}; `./dev test` installs them")
        sys.exit(1 if os.environ.get("CI") else SKIPPED)
    import pytest

    marks = os.environ.get("METAGATE_TEST_MARKS", "not long")
    sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "-m", marks, *sys.argv[1:]]))
