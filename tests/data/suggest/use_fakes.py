"""Holds each fake of a module to PyTorch's own opcheck, and compiles its op with dynamic shapes.

The arguments are the file of the ops, that of the fakes, and Python for the calls to try, by op.
Prints the ops that pass.
"""

import runpy
import sys

import torch

ops, fakes, calls = sys.argv[1:]
module = runpy.run_path(ops)
runpy.run_path(fakes)
for op, samples in eval(calls, {**module, "torch": torch, "r": torch.randn}).items():
    try:
        torch._dynamo.reset()
        compiled = torch.compile(op, dynamic=True, fullgraph=True, backend="aot_eager")
        for args in samples:
            torch.library.opcheck(op, args)
            torch.testing.assert_close(compiled(*args), op(*args), check_stride=True)
        print(getattr(op, "_qualname", None) or op.name())
    except Exception as error:
        print(op, error, file=sys.stderr)
