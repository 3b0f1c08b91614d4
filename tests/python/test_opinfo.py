"""A slice of the sweep over PyTorch's OpInfo database, and the harvest's way with bad entries."""

import os
import signal
import subprocess
import sys
import time
import types

import torch
from metagate.harvest import opinfo, opinfo_entry


def test_slice_of_the_sweep(check, tmp_path):
    entries = "sort,gather,linalg.cholesky,nn.functional.conv1d,broadcast_shapes"
    done = check("torch", "--opinfo", "--op", entries, "--dump", "dump")
    assert done.returncode == 1, done.stdout + done.stderr


class Entry:
    """Stands in for an OpInfo entry whose samples are these sizes."""

    variant_test_name = ""

    def __init__(self, name, op, sizes):
        self.name, self.op, self.sizes = name, op, sizes

    def supported_dtypes(self, device):
        return {torch.float32}

    def sample_inputs(self, device, dtype):
        for size in self.sizes:
            yield types.SimpleNamespace(input=torch.ones(size).add(1), args=(), kwargs={})

    def __call__(self, tensor):
        return self.op(tensor)


def treacherous(tensor):
    if len(tensor) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    if len(tensor) == 3:
        time.sleep(600)
    return tensor.neg()


def test_crash_or_hang_costs_one_sample_and_entries_without_calls_say_why(tmp_path):
    entries = [
        Entry("treacherous", treacherous, [1, 2, 3, 4]),
        Entry("twin", torch.neg, [4, 5]),
        Entry("doomed", lambda _: os._exit(0), range(100)),
        Entry("raises", lambda _: 1 / 0, [1]),
        Entry("idle", len, [1]),
        Entry("many", torch.abs, range(1, opinfo_entry.CALLS_PER_ENTRY + 50)),
    ]
    sources = opinfo.harvest(entries, tmp_path, jobs=2, seconds=3)
    assert [(source["ops"], source["reason"]) for source in sources] == [
        (["aten::neg"], ""),
        (["aten::neg"], ""),
        ([], "its samples keep crashing or hanging"),
        ([], "a sample raised ZeroDivisionError: division by zero"),
        ([], "its samples reach no dispatcher op"),
        (["aten::abs"], ""),
    ]
    lines = (tmp_path / "examples.txt").read_text().splitlines()[1:]
    assert lines[opinfo_entry.CALLS_PER_ENTRY :] == [f"aten::neg(f32[{n}])" for n in (1, 4, 5)]
