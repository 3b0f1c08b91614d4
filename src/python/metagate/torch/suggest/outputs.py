"""The body of a fake: a rule for each thing that its schema returns."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ...worker.notation import Layout
from . import dtypes, layouts, rules
from .rules import Branch, NoFit, Rule
from .samples import Parameter, Parameters, Sample, Wanted, distinct, python_name
from .shapes import Shapes


def _is_list(result: Any) -> bool:
    return bool(result.real_type.kind() == "ListType")


def _by_result(sample: Sample, results: Sequence[Any]) -> list[Any]:
    """The sample's flat outputs, each with its alias, grouped as the schema has them."""
    lengths = iter(sample.lengths or [len(sample.outputs) - len(results) + 1])
    flat = iter(zip(sample.outputs, sample.aliases))
    return [
        list(itertools.islice(flat, next(lengths, 0)))
        if _is_list(each)
        else next(flat, (None, False))
        for each in results
    ]


def _written_argument(schema: Any, result: Any) -> str:
    """The one that the schema says the result is, as in `Tensor(a!)`; or empty."""
    sets = result.alias_info.before_set if result.alias_info and result.alias_info.is_write else ()
    own = (e for e in schema.arguments if e.alias_info and e.alias_info.before_set & set(sets))
    return next((python_name(each.name) for each in own), "")


def _substituted(rule: Rule, name: str, code: str) -> Rule:
    if isinstance(rule, Branch):
        return Branch(rule.test, *(_substituted(each, name, code) for each in rule[1:]))
    text = re.sub(rf"\b{name}\b", lambda _: code, rule)
    # What is made from a tensor has its dtype by default.
    text = re.sub(r"^(\S+)(\.new_empty.*), dtype=\1\.dtype\)", r"\1\2)", text)
    return re.sub(r"^(torch\.empty_like\((\S+)), dtype=\2\.dtype", r"\1", text)


def _leaves(rule: Rule) -> list[str]:
    return [rule] if isinstance(rule, str) else [*_leaves(rule.yes), *_leaves(rule.no)]


class _Writer:
    def __init__(self, parameters: Parameters, samples: Sequence[Sample], exact: bool) -> None:
        self._parameters = parameters
        self._samples = samples
        self._exact = exact
        self.shapes = Shapes(parameters, samples)
        self.lines: list[str] = []  # They come before all outputs, which share their variables.
        self._names: dict[Rule, str] = {}

    def _variable(self, stem: str, rule: Rule, local: list[str] | None) -> str:
        """Assigns it in `local` if there is such a list, and else once for all outputs."""
        if local is not None:
            local += rules.assignment(rule, name := self._parameters.fresh(f"own_{stem}"))
            return name
        if rule not in self._names:
            count = sum(stem in name for name in self._names.values())
            self._names[rule] = self._parameters.fresh(f"{stem}_{count + 1}" if count else stem)
            self.lines += rules.assignment(rule, self._names[rule])
        return self._names[rule]

    def _tensor(self, wanted: Sequence[Wanted], fresh: Sequence[Wanted]) -> Rule:
        """Only the `fresh` ones have a layout of the kernel's choosing."""
        parts = {
            "shape": self.shapes.of_tensor([Wanted(s, out.sizes) for s, out in wanted]),
            "dtype": dtypes.find(self._parameters, [Wanted(s, out.dtype) for s, out in wanted]),
        }
        made = layouts.find(
            self._parameters, fresh or wanted[:1], self.shapes.formulas, self._exact
        )
        local: list[str] | None = [] if len(wanted) < len(self._samples) else None
        for stem, rule in parts.items():
            uses = " ".join(_leaves(made)).count(f"_{stem}")
            code = rules.expression(rule) if isinstance(rule, str) else None
            if uses and not (code and len(code) * uses < 36):
                code = self._variable(stem, rule, local)
            made = _substituted(made, f"_{stem}", code or "")
        return "\n".join(local + rules.assignment(made)) if local else made

    def _condition(self, what: str, wanted: Sequence[Wanted], direct: rules.Direct) -> Rule:
        tests = rules.plain_tests(self._parameters, wanted)
        tests += [f"{name}.numel() == 0" for name in self._parameters.tensors()[:1]]
        tests += [f"{name}.shape[0] == 0" for name in self._parameters.tensors()[:1]]
        return rules.find(what, wanted, direct, tests, lambda s: s.key(lambda t: t.sizes))

    def _filled(self, rule: Rule, wanted: Sequence[Wanted], fill: Any) -> Rule:
        """Puts `fill(leaf, its cases)` in place of each leaf."""
        if isinstance(rule, str):
            return fill(rule, wanted)  # type: ignore[no-any-return]
        yes = [each for each in wanted if each.sample.value(rule.test)]
        no = [each for each in wanted if not each.sample.value(rule.test)]
        return Branch(rule.test, self._filled(rule.yes, yes, fill), self._filled(rule.no, no, fill))

    def one(self, wanted: Sequence[Wanted]) -> Rule:
        """For a result that is not a list. Each wanted value is an output and its alias."""

        def form(output: Any) -> str:
            if isinstance(output, Layout):
                return "_tensor"
            return "_number" if type(output) is int else rules.literal(output)

        def fill(leaf: str, cases: Sequence[Wanted]) -> Rule:
            outputs = [Wanted(sample, output) for sample, (output, _) in cases]
            if leaf == "_number":
                return self.shapes.of_number(outputs)
            fresh = [Wanted(sample, output) for sample, (output, alias) in cases if not alias]
            return self._tensor(outputs, fresh) if leaf == "_tensor" else leaf

        def direct(cases: Sequence[Wanted]) -> Rule | None:
            return cases[0].value if len({each.value for each in cases}) == 1 else None

        forms = distinct((Wanted(s, form(value[0])) for s, value in wanted), lambda t: t.sizes)
        return self._filled(self._condition("value", forms, direct), wanted, fill)

    def _loops(self) -> Iterator[tuple[list[Parameter], str]]:
        """What a list's elements may be made from: the loop's variables, and what it runs over."""
        lists = [each for each in self._parameters if each.is_list]
        part = Parameter(self._parameters.fresh("part"), "tensor")
        items = [Parameter(self._parameters.fresh(f"{e.name}_i"), e.type) for e in lists]
        yield from (([item], each.name) for item, each in zip(items, lists))
        ints = self._parameters.of("int")
        for name in self._parameters.of("tensor")[:1]:
            for dim in ("", ", -1", *(f", {each}" for each in ints)):
                yield [part], f"{name}.unbind({dim[2:]})"
                for by in (*ints, *self._parameters.lists_of("int"), "2", "3", "4"):
                    yield from (([part], f"{name}.{way}({by}{dim})") for way in ("split", "chunk"))
        yield from (([Parameter(self._parameters.fresh("i"), "int")], f"range({n})") for n in ints)

    def many(self, wanted: Sequence[Wanted]) -> Rule:
        """For a list. Each wanted value is a list of outputs with their aliases."""
        loops = {code: variables for variables, code in self._loops()}
        counts = distinct((Wanted(s, len(outputs)) for s, outputs in wanted), lambda t: t.sizes)
        fixed = [f"[None] * {n}" for n in sorted({each.value for each in counts}) if n <= 8]

        def has_count(code: str, each: Wanted) -> bool:
            items = each.sample.value(code)
            return isinstance(items, (list, tuple, range)) and len(items) == each.value

        def fill(leaf: str, cases: Sequence[Wanted]) -> Rule:
            if leaf in loops:
                return self._loop(loops[leaf][0], leaf, cases)
            lines, elements = [], []
            for i in range(len(cases[0].value)):
                rule = self.one([Wanted(s, outputs[i]) for s, outputs in cases])
                elements.append(rules.expression(rule) or self._parameters.fresh(f"item_{i}"))
                lines += [] if rules.expression(rule) else rules.assignment(rule, elements[-1])
            listed = f"[{', '.join(elements)}]"
            return "\n".join([*lines, f"_v = {listed}"]) if lines else listed

        direct = rules.first_of([*fixed, *loops], has_count)
        return self._filled(self._condition("length", counts, direct), wanted, fill)

    def _loop(self, item: Parameter, over: str, wanted: Sequence[Wanted]) -> Rule:
        inner = [
            Wanted(sample.within(**{item.name: value}), output)
            for sample, outputs in wanted
            for value, output in zip(sample.value(over), outputs)
        ]
        parameters = Parameters((item, *self._parameters))
        writer = _Writer(parameters, [each.sample for each in inner], self._exact)
        element = writer.one(inner)
        lines = writer.shapes.unknowns + writer.lines
        if (code := rules.expression(element)) and not lines:
            return f"[{code} for {item.name} in {over}]"
        if not code:
            lines += rules.assignment(element, code := parameters.fresh("item"))
        body = rules.indented([*lines, f"_v.append({code})"])
        return "\n".join(["_v = []", f"for {item.name} in {over}:", *body])


def body(schema: Any, parameters: Parameters, samples: Sequence[Sample], exact: bool) -> list[str]:
    """Raises NoFit, whose `what` names the output."""
    writer = _Writer(parameters, samples, exact)
    grouped = [_by_result(sample, schema.returns) for sample in samples]
    found = []
    for i, result in enumerate(schema.returns):
        wanted = [Wanted(sample, own[i]) for sample, own in zip(samples, grouped)]
        try:
            fit = writer.many if _is_list(result) else writer.one
            found.append(_written_argument(schema, result) or fit(wanted))
        except NoFit as error:
            raise NoFit(f"output {i}'s {error.what}", error.samples) from None
    lines = writer.shapes.unknowns + writer.lines
    codes = [rules.expression(rule) for rule in found]
    if len(found) == 1 and not re.search(r"\b_v\b(?! = )", "\n".join(rules.assignment(found[0]))):
        return lines + [line.replace("_v = ", "return ") for line in rules.assignment(found[0])]
    if all(code and " if " not in code for code in codes):
        if len(line := f"return {', '.join(map(str, codes)) or None}") <= rules.WIDTH:
            return [*lines, line]
    names = [
        parameters.fresh(result.name or (f"out_{i}" if len(found) > 1 else "out"))
        for i, result in enumerate(schema.returns)
    ]
    for rule, name in zip(found, names):
        lines += rules.assignment(rule, name)
    return [*lines, f"return {', '.join(names)}"]
