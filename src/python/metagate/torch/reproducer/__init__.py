"""Writes a script that shows one finding with nothing but PyTorch: it carries the real checks."""

from __future__ import annotations

import os
import pathlib
import pprint
import resource
import sys
from typing import Any

import torch

from ... import dry
from ...worker import bootstrap, loading
from ...worker.channel import Message
from ...worker.notation import decode, layouts
from .. import describe
from . import show

_SCRIPT = """\
# {kind}: {meta} against {real}, seen with PyTorch {version}. Exits 1 while the fault shows.
#
#   {case}
#
# OP and FINDING are all that is particular. MODULES are metagate's own, which run the case.
from __future__ import annotations

import importlib
import os

OP = {op!r}
FINDING = {finding}

MODULES = {{
{modules}}}

{importer}

sys.meta_path.insert(0, _Importer(MODULES))
# With no GPU, metagate's stand-in runs the host code.
if FINDING["stand_in"] and not os.path.exists("/dev/nvidiactl"):
    dry = importlib.import_module("checker.dry")
    dry.runtime = dry.Runtime(*FINDING["stand_in"])
    dry.runtime.import_torch()
sys.exit(importlib.import_module("checker.torch.reproducer.show").main(OP, FINDING, __file__))
"""

_MODULES = """
    dry worker.channel worker.loading worker.notation torch.attempt torch.calls torch.describe
    torch.doubts torch.failures torch.fills torch.gpu torch.indices torch.margins torch.ops
    torch.recompiling
    torch.refusals torch.sides torch.sources torch.reproducer.show
""".split()


def _source(module: Any) -> str:
    return str(module.__loader__.get_source(module.__name__))


def _modules() -> str:
    """Entries of a dict from path to source, of a package with another name than ours."""
    sources = {f"{folder}__init__": "" for folder in ("", "worker/", "torch/", "torch/reproducer/")}
    for name, module in sorted(sys.modules.items()):
        own = name.removeprefix("metagate.")
        if (
            own != name
            and (own in _MODULES or own.startswith("torch.checks"))
            and "impact" not in own
        ):
            path = own.replace(".", "/") + "/__init__" * hasattr(module, "__path__")
            sources[path] = _source(module).replace("\\", "\\\\").replace("'", "\\'")
    return "".join(f"'checker/{path}.py': '''{text}''',\n" for path, text in sources.items())


def _stored_values(request: Message) -> dict[str, str]:
    tensors = decode(request["values"], describe.DTYPES, describe.WORDS)
    names = {f"{each.values}.json" for each in layouts(tensors) if each.values.isalnum()}
    paths = (pathlib.Path(folder, name) for folder in request["value_dirs"] for name in names)
    return {path.name: path.read_bytes().hex() for path in paths if path.is_file()}


def _import_place(name: str) -> tuple[str, str]:
    """What to import, and the folder that it needs on the path."""
    if loading.is_file(name):
        return os.path.abspath(name), ""
    here = (getattr(sys.modules.get(name), "__file__", None) or "").startswith(os.getcwd())
    return name, os.getcwd() * here


def script(request: Message, answers: list[str] | None) -> str:
    """For a `reproduce` request. `answers` are its two sides', if asking them is safe."""
    op, *form = request["forms"][0]
    runtime = dry.runtime
    finding = {
        **request,
        "forms": [form],
        "imports": [_import_place(name) for name in request["imports"]],
        "loads": [os.path.abspath(path) for path in request["loads"]],
        "value_dirs": [],
        "memory": min(resource.getrlimit(resource.RLIMIT_DATA)[0] % 2**64, 1 << 40),
        "stored": _stored_values(request),
        "stand_in": runtime and [runtime.folder, runtime.capability, runtime.cuda_version],
        "seen": answers and show.state(op, answers),
    }
    importer = _source(bootstrap)
    return _SCRIPT.format(
        kind=request["kind"],
        meta=request["meta"],
        real=request["side"],
        version=torch.__version__,
        case="".join(c if c.isprintable() else " " for c in request["case"]),
        op=op,
        finding=pprint.pformat(finding, width=100, compact=True),
        modules=_modules(),
        importer=importer[importer.index("import sys") : importer.index("\ndef main")],
    )
