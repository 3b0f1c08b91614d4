"""Holds the dry side against the dtypes that OpInfo lists for CUDA, which real GPUs have tested.

usage: opinfo_dtypes.py [ENTRY...]     with a CUDA build of PyTorch, and the package on the path

A cell is an entry and a dtype. PyTorch's own test requires a dtype to be listed if all its samples
run, and not to be if none does. Where only some do, either is right, so that cell is not scored.
The dry side answers for a cell if no sample raises a doubt, and for an entry if it does in a listed
dtype. c32 is left out, since PyTorch tries it only where an entry lists it.

With PyTorch 2.14.1, 50 entries read a result back and 11 need cuDNN, cuSPARSE or cuSOLVER's general
eigensolver. Of the cells that disagree, 41 have samples that ignore the dtype or a list that is not
tested; 30 are `max_unpool`, whose samples need `max_pool`; 16 are complex and lack only gradients;
and 14 are of ops or sparse samples for the CPU alone.
"""

from __future__ import annotations

import collections
import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any

from metagate import dry

ALL, SOME, NONE = "all samples run", "some samples run", "no sample runs"


def attempt(calls: Any, function: Callable[[], Any]) -> tuple[bool, str]:
    """Whether it returned, and the runtime's doubt if there was one."""
    calls.metagate_dry_begin_case(-1, b"")
    try:
        function()
        ran = True
    except Exception:
        ran = False
    calls.cudaGetLastError()
    return ran, (calls.metagate_dry_end_case() or b"").decode()


def samples_of(entry: Any, dtype: Any) -> list[Any]:
    """They are made on the CPU, so that their values are real, and then moved."""
    import torch

    def move(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor) and leaf.layout == torch.strided:
            return leaf.cuda()
        return "cuda" if isinstance(leaf, (str, torch.device)) and str(leaf) == "cpu" else leaf

    try:
        samples = list(entry.sample_inputs("cpu", dtype))
    except Exception:
        samples = []
    tree_map = torch.utils._pytree.tree_map
    return [lambda s=s: tree_map(move, ((s.input, *s.args), s.kwargs)) for s in samples]


def answer(calls: Any, entry: Any, dtype: Any) -> str:
    """ALL, SOME or NONE; or why the dry side does not know."""
    import torch

    def call(make: Callable[[], Any]) -> None:
        args, kwargs = make()
        calls.metagate_dry_release_all()
        for leaf in torch.utils._pytree.tree_leaves((args, kwargs)):
            if isinstance(leaf, torch.Tensor) and leaf.layout == torch.strided:
                storage = leaf.untyped_storage()
                calls.metagate_dry_hold(storage.data_ptr(), storage.nbytes())
        entry(*args, **kwargs)

    seen = set()
    for make in samples_of(entry, dtype):
        ran, doubt = attempt(calls, functools.partial(call, make))
        if doubt:
            return doubt
        seen.add(ALL if ran else NONE)
        if len(seen) == 2:
            return SOME
    return seen.pop() if seen else "no sample can be made on the CPU"


def main(names: list[str]) -> None:
    dry.start_dry_cuda()
    assert dry.runtime
    import torch
    from torch.testing._internal.common_dtype import all_types_and_complex_and
    from torch.testing._internal.common_methods_invocations import op_db

    warnings.simplefilter("ignore")
    entries = [entry for entry in op_db if not names or entry.name in names]
    cells = agreed = partial = answered = 0
    causes: dict[str, list[str]] = collections.defaultdict(list)
    for entry in entries:
        said = {
            dtype: answer(dry.runtime.calls, entry, dtype)
            for dtype in all_types_and_complex_and(torch.bool, torch.half, torch.bfloat16)
        }
        listed = entry.supported_dtypes("cuda")
        scored = {dtype: runs for dtype, runs in said.items() if runs in (ALL, NONE)}
        wrong = [runs for dtype, runs in scored.items() if (runs == ALL) != (dtype in listed)]
        cells += len(scored)
        agreed += len(scored) - len(wrong)
        partial += list(said.values()).count(SOME)
        for runs, count in collections.Counter(wrong).items():
            causes[f"against the list, {runs}"].append(f"{entry.full_name} ({count})")
        own = [said[dtype] for dtype in said if dtype in listed] or list(said.values())
        if any(runs in (ALL, SOME, NONE) for runs in own):
            answered += 1
        else:
            causes[f"no answer: {own[0]}"].append(entry.full_name)
    for cause, members in sorted(causes.items()):
        print(f"{cause}: {len(members)}\n  {', '.join(members)}")
    print(f"answers on {answered} of {len(entries)} entries")
    print(f"agrees in {agreed} of {cells} cells; in {partial} more, only some samples run")


if __name__ == "__main__":
    main(sys.argv[1:])
