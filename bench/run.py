#!/usr/bin/env python3
"""Times metagate beside a plain Python loop, torch.library.opcheck and PyTorch's bare calls."""

from __future__ import annotations

import argparse
import json
import os
import pathlib
import re
import resource
import subprocess
import sys
import tempfile
import threading
import time
from typing import Any, Callable, NamedTuple

HERE = pathlib.Path(__file__).resolve().parent
# Arithmetic, comparison, bitwise and special ops, of which some refuse most dtypes and some none.
TORCH_OPS = "add,atan2,bitwise_and,eq,hypot,maximum,pow,special.zeta"


class Measure(NamedTuple):
    cases: int
    wall: float
    cpu: float  # Of all processes.
    peak_mb: float  # Resident, of the largest process.


class Ratio(NamedTuple):
    name: str
    wall: float
    cpu: float | None
    goal: str


def watch_memory(pid: int, peaks_kb: list[int], done: threading.Event) -> None:
    while not done.wait(0.02):
        try:
            found = re.search(r"VmHWM:\s*(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text())
        except OSError:
            return
        if found:
            peaks_kb.append(int(found[1]))


def execute(command: list[Any]) -> tuple[Measure, str]:
    """Runs a command to its end, and returns its cost and its output."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        peaks_kb: list[int] = []
        done = threading.Event()
        threading.Thread(target=watch_memory, args=(child.pid, peaks_kb, done)).start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
        finally:
            done.set()
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        text = output.read()
        if child.returncode not in (0, 1) or not text:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{text}{errors.read()}")
    # A child starts with its parent's peak, so a smaller one has to be sampled.
    inherited = usage.ru_maxrss <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_kb = max(peaks_kb) if inherited and peaks_kb else usage.ru_maxrss
    return Measure(0, wall, usage.ru_utime + usage.ru_stime, peak_kb / 1024), text


def best(measures: list[Measure]) -> Measure:
    """Whatever else the machine does can only add time."""
    return Measure(
        measures[0].cases,
        min(m.wall for m in measures),
        min(m.cpu for m in measures),
        max(m.peak_mb for m in measures),
    )


def per_case(name: str, a: Measure, b: Measure, goal: str) -> Ratio:
    scale = b.cases / a.cases
    return Ratio(name, scale * a.wall / b.wall, scale * a.cpu / b.cpu, goal)


class Bench:
    def __init__(self, options: argparse.Namespace, folder: pathlib.Path) -> None:
        self.options = options
        self.folder = folder
        self.rounds = 1 if options.quick else options.rounds
        self.measures: dict[str, Measure] = {}
        self.ratios: list[Ratio] = []
        self.worker_seconds: list[float] = []
        self.torch_version = ""

    def record(self, name: str, measures: list[Measure]) -> Measure:
        measure = self.measures[name] = best(measures)
        cases, wall, cpu, peak_mb = measure
        print(
            f"{name:42}{cases:>11,}{wall:>9.3f}{cpu:>9.3f}{cases / wall:>12,.0f}{peak_mb:>9.0f}",
            flush=True,
        )
        return measure

    def cases(self, *selection: str) -> pathlib.Path:
        path = self.folder / "cases.txt"
        command = [self.options.metagate, "run", "native:meta", "--suite", "mixed-dtype"]
        path.write_text(execute([*command, *selection])[1], encoding="utf-8")
        return path

    def baseline(self, way: str, sides: str, cases: pathlib.Path) -> Measure:
        process, output = execute([self.options.python, HERE / "baselines.py", way, sides, cases])
        result = json.loads(output.splitlines()[-1])
        self.torch_version = result["version"]
        return Measure(result["cases"], result["wall"], result["cpu"], process.peak_mb)

    def check(self, *arguments: Any) -> Measure:
        process, output = execute([self.options.metagate, "check", *arguments])
        compared = re.findall(r"^cases +([\d,]+) of", output, re.M)[-1]
        return process._replace(cases=int(compared.replace(",", "")))

    def check_once_started(self, *arguments: Any) -> Measure:
        """The wall time is that from the first op's start to the last one's end, by the profile."""
        trace = self.folder / "trace.json"
        measure = self.check(*arguments, "--profile", trace)
        events = json.loads(trace.read_text("utf-8"))["traceEvents"]
        ops = [event for event in events if event.get("cat") == "op"]
        batches = [e["dur"] for e in events if e.get("cat") == "worker" and " on " in e["name"]]
        self.worker_seconds.append(sum(batches) / 1e6)
        microseconds = max(op["ts"] + op["dur"] for op in ops) - min(op["ts"] for op in ops)
        return measure._replace(wall=microseconds / 1e6)

    def native(self) -> None:
        selection = ["--op", "add"] if self.options.quick else []
        plain = self.baseline("plain", "cpu,meta", self.cases(*selection))
        plain = self.record("plain loop: cpu, meta", [plain])
        arguments = ["--suite", "mixed-dtype", "--real", "cpu", "--jobs", 1, *selection]
        ours = self.record("metagate native, 1 job", [self.check(*arguments) for _ in range(5)])
        self.ratios.append(per_case("plain loop / native", plain, ours, "at least 100"))

    def torch(self) -> None:
        ops = "add" if self.options.quick else TORCH_OPS
        cases = self.cases("--op", ops)
        one_case = self.folder / "one.txt"
        one_case.write_text("add(f32[5], f32[5])\n")
        common = ["torch", "--python", self.options.python, "--real", "cpu"]
        suite = [*common, "--suite", "mixed-dtype", "--op", ops, "--jobs"]
        steps: dict[str, Callable[[], Measure]] = {
            "plain loop: cpu, meta, fake": lambda: self.baseline("plain", "cpu,meta,fake", cases),
            "floor: cpu, meta, fake": lambda: self.baseline("floor", "cpu,meta,fake", cases),
            "metagate torch, start-up alone": lambda: self.check(*common, "--cases", one_case),
            "metagate torch, 1 job": lambda: self.check_once_started(*suite, 1),
            "metagate torch, 2 jobs": lambda: self.check_once_started(*suite, 2),
        }
        # In turns, so that a slow spell of the machine does not fall on one of them alone.
        rounds = [[step() for step in steps.values()] for _ in range(self.rounds)]
        measures = [best(list(column)) for column in zip(*rounds)]
        start_up = measures[2].cpu
        measures[3:] = [m._replace(cpu=max(m.cpu - start_up, 1e-3)) for m in measures[3:]]
        plain, floor, _, one, two = (self.record(name, [m]) for name, m in zip(steps, measures))
        opcheck = self.record("opcheck", [self.baseline("opcheck", "cpu", cases)])
        in_worker = min(self.worker_seconds) / floor.wall
        self.ratios += [
            Ratio("a worker on its batches / floor", in_worker, None, "at most 1.2"),
            per_case("torch, 1 job / floor", one, floor, ""),
            per_case("plain loop / torch, 2 jobs", plain, two, "at least 3, in wall time"),
            per_case("opcheck / torch, 2 jobs", opcheck, two, ""),
        ]

    def first_finding(self, *arguments: Any) -> Measure:
        """The wall time until a run prints a failure. It is then stopped."""
        command = list(map(str, [self.options.metagate, "check", *arguments]))
        start = time.perf_counter()
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as run:
            found = any(line.startswith("FAIL ") for line in run.stdout or ())
            wall = time.perf_counter() - start
            run.terminate()
        if not found:
            sys.exit(f"{' '.join(command)} printed no failure")
        return Measure(1, wall, 0, 0)

    def custom_op(self) -> None:
        module = HERE / "custom_op.py"
        right, both = self.folder / "right.txt", self.folder / "both.txt"
        right.write_text("bench::scale_rows(f32[4,6], f32[4], 0.5)\n")
        both.write_text("bench::halve(f32[4,6])\n" + right.read_text())
        common = ["torch", "--python", self.options.python, "--import", module, "--real", "cpu"]
        common += ["--budget", 20] if self.options.quick else []

        def opcheck() -> Measure:
            process, output = execute([self.options.python, module])
            return process._replace(**json.loads(output))

        faulty = ["--examples", both, "--op", "bench::halve", "--jobs", 1]

        def update() -> Measure:
            (known := self.folder / "known.toml").unlink(missing_ok=True)
            return self.check_once_started(
                *common, *faulty, "--expect", known, "--update", "--reason", "timed"
            )

        def suggest() -> Measure:
            return execute([self.options.metagate, "suggest", *common, *faulty])[0]._replace(
                cases=1
            )

        def start(code: str) -> Measure:
            return execute([self.options.python, "-c", f"{code}; print()"])[0]._replace(cases=1)

        steps: dict[str, Callable[[], Measure]] = {
            "opcheck, a custom op": opcheck,
            "metagate, a custom op": lambda: self.check_once_started(
                *common, "--examples", right, "--jobs", 1
            ),
            "metagate, an op with a fault": lambda: self.check_once_started(*common, *faulty),
            "metagate, the same with --update": update,
            "metagate, its whole command": lambda: self.check(*common, *faulty),
            "metagate suggest, the same op": suggest,
            "import torch": lambda: start("import torch"),
            "import torch and torch._dynamo": lambda: start("import torch._dynamo"),
            "metagate, first finding": lambda: self.first_finding(*common, "--examples", both),
        }
        rounds = [[step() for step in steps.values()] for _ in range(self.rounds)]
        theirs, ours, plain, updating, checking, suggesting, bare, whole, first = (
            self.record(name, list(column)) for name, column in zip(steps, zip(*rounds))
        )
        self.ratios += [
            Ratio("a custom op / opcheck, 50 samples", ours.wall / theirs.wall, None, "at most 1"),
            Ratio("--update / the plain check", updating.wall / plain.wall, None, "at most 2"),
            Ratio("suggest / check", suggesting.wall / checking.wall, None, "at most 3"),
            Ratio("first finding / import torch", first.wall / bare.wall, None, "at most 2"),
            Ratio("first finding / with torch._dynamo", first.wall / whole.wall, None, ""),
        ]

    def dry_run(self) -> None:
        """Both sides in the one build for CUDA. The op compiles nothing."""
        example = self.folder / "right.txt"
        common = ["torch", "--python", self.options.cuda_python, "--import", HERE / "custom_op.py"]
        common += ["--examples", example, "--jobs", 1, *["--budget", 20] * self.options.quick]
        sides = ("cpu", "cuda-dry")
        rounds = [[self.check(*common, "--real", s) for s in sides] for _ in range(self.rounds)]
        cpu, dry = (
            self.record(f"metagate, a custom op on {side}", list(column))
            for side, column in zip(sides, zip(*rounds))
        )
        name = "a custom op, cuda-dry / cpu"
        self.ratios.append(Ratio(name, dry.wall / cpu.wall, dry.cpu / cpu.cpu, "at most 1.5"))

    def growth(self) -> None:
        count = 100 if self.options.quick else 5000
        arguments = ["--suite", "random", "--real", "cpu", "--jobs", 1, "--random-cases"]
        small, large = (
            self.record(
                f"metagate native, random, {cases:,} an op",
                [self.check(*arguments, cases) for _ in range(self.rounds)],
            )
            for cases in (count, 10 * count)
        )
        memory = large.peak_mb / small.peak_mb
        self.ratios += [
            Ratio(
                "time, 10x the cases", large.wall / small.wall, large.cpu / small.cpu, "about 10"
            ),
            Ratio("memory, 10x the cases", memory, None, "about 1"),
        ]


def default_python() -> str:
    """The interpreter that the build's tests use, if there is one."""
    cache = HERE.parent / "build" / "CMakeCache.txt"
    found = re.search(
        r"^METAGATE_PYTHON:\w+=(/.*)", cache.read_text() if cache.exists() else "", re.M
    )
    return found[1] if found else sys.executable


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--metagate", default=HERE.parent / "build" / "metagate", help="the program"
    )
    parser.add_argument("--python", default=default_python(), help="a Python with PyTorch")
    parser.add_argument("--cuda-python", help="one with PyTorch for CUDA, to time cuda-dry too")
    parser.add_argument(
        "--rounds", type=int, default=3, help="how often to repeat; the best counts"
    )
    parser.add_argument("--quick", action="store_true", help="too few cases to mean much")
    parser.add_argument("--json", type=pathlib.Path, help="also write the figures to this file")
    options = parser.parse_args()
    if not os.access(options.metagate, os.X_OK):
        parser.error(f"{options.metagate} is not there; `./dev check` builds it")

    print(f"{'':42}{'cases':>11}{'wall s':>9}{'CPU s':>9}{'cases/s':>12}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, pathlib.Path(folder))
        bench.native()
        bench.torch()
        bench.custom_op()
        if options.cuda_python:
            bench.dry_run()
        bench.growth()
    print(f"\n{'ratio':42}{'wall':>11}{'CPU':>9}   goal")
    for ratio in bench.ratios:
        cpu = "" if ratio.cpu is None else f"{ratio.cpu:.2f}"
        print(f"{ratio.name:42}{ratio.wall:>11.2f}{cpu:>9}   {ratio.goal}")
    cores = len(os.sched_getaffinity(0))
    print(f"\nPyTorch {bench.torch_version}, {cores} cores. Times with PyTorch leave start-up out.")
    if options.json:
        figures = {
            "measures": {name: measure._asdict() for name, measure in bench.measures.items()},
            "ratios": {ratio.name: ratio._asdict() for ratio in bench.ratios},
        }
        options.json.write_text(json.dumps(figures, indent=2) + "\n")


if __name__ == "__main__":
    main()
