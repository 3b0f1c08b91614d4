"""Reads the kernel's answers from the file that the first argument names, and writes the fakes to
the second. src/cli/torch/suggest.cc has both formats."""

from __future__ import annotations

import ast
import inspect
import json
import pathlib
import re
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from ...worker.channel import Message
from .. import describe, ops
from . import autocast, guards, helpers, outputs, rules
from .samples import Parameter, Parameters, Sample, python_name, read_sample


def _default(argument: Any, row: Message) -> str:
    value = argument.default_value
    if isinstance(value, int) and row["type"] in ("dtype", "layout", "memory-format"):
        return str(describe.DTYPES.get(row["default"]) or describe.WORDS[row["default"]])
    if isinstance(value, float) and value - value != 0:
        return f'float("{value}")'
    return rules.literal(str(value) if isinstance(value, torch.device) else value)


def _signature(schema: Any, rows: list[Message]) -> list[str]:
    words = []
    for argument, row in zip(schema.arguments, rows):
        words += ["*"] * (argument.kwarg_only and "*" not in words)
        default = f"={_default(argument, row)}" if argument.has_default_value() else ""
        words.append(python_name(argument.name) + default)
    line = f"def _({', '.join(words)}):"
    if len(line) <= rules.WIDTH:
        return [line]
    return ["def _(", *rules.indented(f"{word}," for word in words), "):"]


def _wrapped(line: str) -> list[str]:
    """A long assignment or return of a tuple, a list or a call gets a line for each element."""
    start = re.match(r"( *)(\w+ = |return )", line)
    if len(line) <= rules.WIDTH + 8 or not start:
        return [line]
    code = line[start.end() :]
    node = ast.parse(code, mode="eval").body
    if isinstance(node, ast.Call):
        opening, closing = f"{ast.get_source_segment(code, node.func)}(", ")"
        parts: list[Any] = [*node.args, *node.keywords]
    elif isinstance(node, (ast.Tuple, ast.List)):
        (opening, closing), parts = ("[", "]") if code[0] == "[" else ("(", ")"), node.elts
    else:
        return [line]
    elements = [f"{start[1]}    {ast.get_source_segment(code, part)}," for part in parts]
    return [start[0] + opening, *elements, start[1] + closing]


def _never_varied(parameters: Parameters, samples: list[Sample]) -> Iterator[str]:
    """The arguments on which the outputs may depend in a way that no call has shown."""
    for name in parameters.of("int", "bool", "string", "dtype"):
        if len({repr(each.arguments[name]) for each in samples}) == 1:
            yield f"{name}={rules.literal(samples[0].arguments[name])}"


def _body(
    schema: Any, parameters: Parameters, samples: list[Sample], exact: bool
) -> tuple[list[str], list[Sample]]:
    """With the samples that it answers. It refuses the doubtful ones only if no rule fits them."""
    checks, valid = guards.find(parameters, samples)
    try:
        return checks + outputs.body(schema, parameters, valid, exact), valid
    except rules.NoFit:
        if not (doubtful := [each for each in samples if each.standing == "doubtful"]):
            raise
    for each in doubtful:
        each.standing = "invalid"
    return _body(schema, parameters, samples, exact)


def _fake(overload: Message, exact: bool) -> Message:
    declaration = json.loads(overload["declaration"])
    # `Tensor!` is printed in a way that cannot be read back.
    schema = torch._C.parse_schema(re.sub(r"\(\$\d+! -> \)", "!", declaration["schema"]))
    rows = [ops.describe_parameter(argument, schema) for argument in schema.arguments]
    parameters = Parameters(
        Parameter(python_name(row["name"]), row["type"], row["list"], row["optional"])
        for row in rows
    )
    answers = [read_sample(answer, parameters) for answer in overload["answers"]]
    samples = [each for each in answers if not each.autocast]
    try:
        lines, valid = _body(schema, parameters, samples, exact)
        # An op that has a rule for autocast already casts its arguments before its fake sees them.
        uncast = [] if declaration["casts"] else answers
        casts = list(autocast.registrations(overload["name"], schema, uncast))
    except rules.NoFit as error:
        several = len({each.device for each in error.samples}) > 1
        shown = [f"{s.call} -> {s.outcome}{f' on {s.device}' * several}" for s in error.samples]
        return {"problem": f"no rule fits {error.what}", "notes": shown}
    register = "_register_fake" if declaration["has_module"] else "torch.library.register_fake"
    head = [f"@{register}({rules.literal(overload['name'])})", *_signature(schema, rows)]
    text = "\n".join(head + rules.indented(part for line in lines for part in _wrapped(line)))
    called = set(re.findall(r"(?<![\w.])\w+(?=\()", "\n".join([text, *casts])))
    used = [helper for name, helper in helpers.BY_NAME.items() if name in called]
    notes = ["its kernel follows autocast, so a rule for that is registered too"] * bool(casts)
    if fixed := list(_never_varied(parameters, valid)):
        notes.append(f"every valid call had {', '.join(fixed)}; give examples of other values")
    if refused := len(
        {s.call for s in samples if s.standing == "unusual"} - {s.call for s in valid}
    ):
        notes.append(f"its checks also refuse {refused} unusual calls, which showed no harm")
    return {"definitions": [*map(_plain_source, used), text, *casts], "notes": notes}


def _plain_source(helper: Any) -> str:
    """Without annotations, which would need imports."""
    source = helpers.__spec__.loader.get_source(helpers.__name__)  # type: ignore[union-attr]
    node = next(n for n in ast.parse(source).body if getattr(n, "name", "") == helper.__name__)
    text = inspect.cleandoc("\n" + str(ast.get_source_segment(source, node)))
    return re.sub(r": (Any|int|str)\b| -> \w+", "", text.replace(": Any = ", "="))


def main() -> None:
    warnings.simplefilter("ignore")
    request = json.loads(pathlib.Path(sys.argv[1]).read_text("utf-8"))
    if not hasattr(torch.library, "register_fake"):
        sys.exit(f"metagate: suggest needs PyTorch 2.4 or later, not {torch.__version__}")
    fakes = {each["name"]: _fake(each, request["exact_strides"]) for each in request["overloads"]}
    pathlib.Path(sys.argv[2]).write_text(json.dumps(fakes), "utf-8")


if __name__ == "__main__":
    main()
