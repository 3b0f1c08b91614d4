"""Runs clang-tidy on every C++ file: tidy.py BUILD_DIR MLX_DIR, in a Python with PyTorch.

It takes the build's unity files, since parsing the headers once a folder and not once a file is
many times faster, and then the files that this configuration does not compile.
"""

import concurrent.futures
import importlib.metadata
import json
import os
import pathlib
import re
import subprocess
import sys

ROOT = pathlib.Path(__file__).resolve().parents[1]


def sources_of(unit: pathlib.Path) -> set[pathlib.Path]:
    if "Unity" not in unit.parts:
        return {unit}
    return {pathlib.Path(path) for path in re.findall(r'#include "(.*)"', unit.read_text())}


def main(build: pathlib.Path, mlx: str) -> int:
    listed = subprocess.check_output(["git", "ls-files", "*.cc"], cwd=ROOT, text=True)
    ours = {ROOT / path for path in listed.splitlines()}
    database = json.loads((build / "compile_commands.json").read_text())
    compiled = {pathlib.Path(entry["file"]) for entry in database}
    units = {unit: sources_of(unit) & ours for unit in compiled if unit.exists()}
    units = {unit: sources for unit, sources in units.items() if sources}
    uncompiled = ours.difference(*units.values())
    includes = [f"--extra-arg=-I{folder}" for folder in (ROOT, *(build / "include").iterdir())]
    torch_headers = importlib.metadata.distribution("torch").locate_file("torch/include")
    # For the tests' custom op. Conda has the headers in its prefix, beside an Abseil of its own.
    includes += [
        f"--extra-arg=-idirafter{path}"
        for path in (torch_headers, f"{sys.prefix}/include", f"{mlx}/mlx/include")
    ]

    def tidy(unit: pathlib.Path) -> bool:
        command = ["clang-tidy-19", "--quiet", f"-p={build}", f"--config-file={ROOT}/.clang-tidy"]
        command += ["--extra-arg=-w", *(includes if unit in uncompiled else []), str(unit)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout, done.stderr, flush=True)
        return done.returncode == 0

    largest_first = sorted(units, key=lambda unit: -len(units[unit]))
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(tidy, [*largest_first, *sorted(uncompiled)]))
    print(
        f"clang-tidy: {len(ours)} files in {len(passed)} units, {passed.count(False)} with faults"
    )
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(pathlib.Path(sys.argv[1]).resolve(), sys.argv[2]))
