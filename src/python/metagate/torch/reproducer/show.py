"""The main part of a reproducer: it asks two sides about one case, and judges their answers."""

from __future__ import annotations

import pathlib
import re
import resource
import subprocess
import sys
import tempfile
import warnings
from typing import Any

import torch

from ... import dry
from ...worker import loading
from ...worker.channel import Message
from .. import calls, describe, ops, sides
from ..attempt import Form
from ..refusals import Refusals

_CANNOT_TELL = 3
_ANSWERED = 77  # The status of a child that did not die.
_STATUS = re.compile(r"rejected|no-kernel|not-applicable|crashed|timed-out|missing")
_TENSOR = re.compile(
    r"(\w+)\[(.*)\](?:\{(.*)\})?(\+[^@ ]+)?(@[^ :]+)?(:conj|:neg)*(?: (aliases=.*))?"
)
_FIELDS = ("dtype", "shape", "strides", "offset", "device", "bits", "alias")
# The statuses of the real and the meta side that are a fault of this kind.
_STATUSES = {
    "rejects": "ok (rejected|no-kernel)",
    "accepts": "rejected ok",
    "no-kernel": "no-kernel ok",
    "missing": ".*missing",
    "crash": ".*(crashed|timed-out)",
}
# The remarks that are a fault whatever the schema says.
_REMARKS = re.compile(r"; (fails|launch|layout_matters|unwritten|keeps)\(|; outside\(\S+ \"writes")


def answer(request: Message, side_name: str) -> str:
    """The outcome of the request's one case."""
    side = sides.make(side_name, request["target"])
    lines: list[bytes] = []
    calls.Batch(request, side, False, Refusals()).run(lines.append)
    return lines[0].decode().strip()


def _answer_in_child(script: str, side: str, seconds: float) -> str:
    try:
        child = subprocess.run(
            [sys.executable, script, side], stdout=subprocess.PIPE, text=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        return "timed-out"
    if child.returncode == _ANSWERED:
        return child.stdout.splitlines()[-1]
    return f"crashed: it dies with status {child.returncode}"


def state(op: str, answers: list[str]) -> list[Any]:
    """All that the engine judged the case by."""
    return [*answers, *({**schema, "name": ""} for schema in ops.schemas([op]))]


def _outputs(outcome: str) -> list[dict[str, str]]:
    texts = outcome.partition("; ")[0].split(", ")
    found = [(text, _TENSOR.fullmatch(text)) for text in texts]
    return [dict(zip(_FIELDS, m.groups(""))) if m else {"shape": text} for text, m in found]


def _differences(real: str, predicted: str) -> set[str]:
    """The kinds of difference between two lists of outputs. What depends on data is left out."""
    ours, theirs = _outputs(real), _outputs(predicted)
    if list(map(len, ours)) != list(map(len, theirs)):
        return {"count"}
    kinds = {"dtype"} if [a.get("bits") for a in ours] != [b.get("bits") for b in theirs] else set()
    for a, b in zip(ours, theirs):
        unknown = re.search(r"\?|\bu\d", b["shape"])
        kinds |= {"imprecise"} if unknown else set()
        kinds |= {f for f in a if a[f] != b[f] and not (unknown and f in ("shape", "strides"))}
        sizes = a["shape"].split(",")
        strides = zip(sizes, a.get("strides", "").split(","), b.get("strides", "").split(","))
        if "0" in sizes or all(size == "1" or x == y for size, x, y in strides):
            kinds.discard("strides")
    return kinds


def _still_wrong(kind: str, form: Form, real: str, predicted: str) -> bool:
    """For answers that have changed since the engine judged them."""
    statuses = [found[0] if (found := _STATUS.match(each)) else "ok" for each in (real, predicted)]
    if _REMARKS.search(real) or re.match(_STATUSES.get(kind, "$^"), " ".join(statuses)):
        return True
    if kind == "mutation":
        return not all(map(form.writes, re.findall(r'; (?:writes|resizes)\("(.*?)"', real)))
    if kind == "schema":
        declared = form.schema and any(each.alias_info for each in form.schema.returns)
        return "; shares(" in real or ("aliases=" in real and not declared)
    if kind == "specializes":
        return "; fixes(" in predicted
    if statuses != ["ok", "ok"]:
        return False
    if kind == "backward":
        return "; fails(" in predicted or bool(
            _differences(real, predicted) & {"dtype", "shape", "count"}
        )
    differences = _differences(real, predicted)
    return bool(differences) if kind == "device-dependent" else kind in differences


def _with_usual_dtypes(outcome: str) -> str:
    return re.sub(r"\b\w+(?=\[)", lambda name: str(describe.DTYPES.get(name[0], name[0])), outcome)


def main(op: str, finding: Message, script: str) -> int:
    warnings.simplefilter("ignore")
    for path in finding["loads"]:
        torch.ops.load_library(path)
    for name, folder in finding["imports"]:
        sys.path[:0] = filter(None, [folder])
        loading.import_ops(name, ())
    on_gpu = finding["side"] == dry.SIDE and not dry.runtime
    names = ["cuda" if on_gpu else finding["side"], finding["meta"]]
    for name in sys.argv[1:] or names:
        if why := sides.probe(name, "").get("unavailable"):
            print(f"{name} cannot run: {why}")
            return _CANNOT_TELL
    form: list[Any] = [op, *finding["forms"][0]]
    with tempfile.TemporaryDirectory() as folder:
        for name, content in finding["stored"].items():
            pathlib.Path(folder, name).write_bytes(bytes.fromhex(content))
        request = {**finding, "forms": [form], "value_dirs": [folder]}
        if sys.argv[1:]:
            if sys.argv[1] == "cpu":  # Spares the machine an op that takes all its memory.
                resource.setrlimit(resource.RLIMIT_DATA, (finding["memory"],) * 2)
            print(answer(request, sys.argv[1]))
            return _ANSWERED
        if finding["kind"] == "crash":  # The child imports PyTorch too.
            answers = [
                _answer_in_child(script, name, 2 * finding["timeout"] + 30) for name in names
            ]
        else:
            answers = [answer(request, name) for name in names]
    for name, outcome in zip(names, answers):
        print(f"{name}:", _with_usual_dtypes(outcome))
    shows = state(op, answers) == finding["seen"] or _still_wrong(
        finding["kind"], Form(*form), *answers
    )
    if not shows and any(each.startswith("not-applicable") for each in answers):
        return _CANNOT_TELL
    print("the fault shows" if shows else "the fault does not show")
    return int(shows)
