"""The rule for an output's shape, and for a number that the op returns."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from ...worker.notation import Layout
from . import rules
from .formulas import Formulas, terms_of
from .rules import Rule
from .samples import Parameters, Sample, Wanted, distinct

_NEW_SIZE = "torch.library.get_ctx().new_dynamic_size()"


def _sizes(tensor: Layout) -> Any:
    return tensor.sizes, tensor.dtype.itemsize


def _whole_call(sample: Sample) -> str:
    return sample.device + sample.key(lambda tensor: tensor[:4])


def _shape(sample: Sample, code: str) -> tuple[int, ...] | None:
    value = sample.value(code)
    return tuple(value) if isinstance(value, (tuple, list)) else None


def _tuple(parts: Sequence[str]) -> str:
    return f"({', '.join(parts)}{',' * (len(parts) == 1)})"


def _at(wanted: Sequence[Wanted], index: int) -> list[Wanted]:
    return [Wanted(sample, shape[index]) for sample, shape in wanted]


class Shapes:
    """For all outputs of one op, which may share a size that depends on data."""

    def __init__(self, parameters: Parameters, samples: Sequence[Sample]) -> None:
        self._parameters = parameters
        self._samples = samples
        self.formulas = Formulas(terms_of(parameters))
        self.unknowns: list[str] = []  # Lines that name the sizes which every call leaves open.
        self._numbers: dict[Any, str | None] = {}
        self._of_each_shape = list({each.key(_sizes): each for each in samples}.values())
        self._wholes = list(self._whole_shapes())
        self._runs = [code for code in self._runs_of_sizes() if self._varies(code)]

    def of_tensor(self, wanted: Sequence[Wanted]) -> Rule:
        ranks = {len(each.value) for each in wanted}
        for index in range(-min(ranks), 0) if len(ranks) > 1 else ():
            self._name_unknown(_at(wanted, index))
        for index in range(min(ranks)):
            self._name_unknown(_at(wanted, index))
        return self._find("shape", wanted, self._direct)

    def of_number(self, wanted: Sequence[Wanted]) -> Rule:
        self._name_unknown(wanted)
        return self._find("value", wanted, self._number)

    def _find(self, what: str, wanted: Sequence[Wanted], direct: rules.Direct) -> Rule:
        wanted = distinct(wanted, _sizes)
        tests = rules.plain_tests(self._parameters, wanted)
        for test in (".dim() == 0", ".numel() == 0", ".shape[0] == 0", ".dim() == 1"):
            tests += [name + test for name in self._parameters.tensors()[:3]]
        tests += [f"{name}.dim() == 2" for name in self._parameters.tensors()[:1]]
        return rules.find(what, wanted, direct, tests, lambda sample: sample.key(_sizes))

    @staticmethod
    def _follows_data(wanted: Sequence[Wanted]) -> bool:
        first: dict[str, Any] = {}
        return any(first.setdefault(_whole_call(sample), v) != v for sample, v in wanted)

    def _name_unknown(self, wanted: Sequence[Wanted]) -> None:
        """Makes a term of a size that depends on data, if every call of the op has it."""
        if len(wanted) < len(self._samples) or not self._follows_data(wanted):
            return
        if self.unknowns and self.formulas.find(wanted):
            return
        if self._depends_on_a_flag(wanted):
            return
        name = self._parameters.fresh("count" + f"_{len(self.unknowns) + 1}" * bool(self.unknowns))
        for sample, value in wanted:
            sample.scope[name] = value
        self.formulas.terms.insert(0, name)
        self.unknowns.append(f"{name} = {_NEW_SIZE}")

    def _depends_on_a_flag(self, wanted: Sequence[Wanted]) -> bool:
        """Whether a flag or an optional turns the dependence on data off."""
        tests = self._parameters.of("bool")
        tests += [f"{each.name} is None" for each in self._parameters if each.optional]
        for test, value in itertools.product(tests, (True, False)):
            part = [each for each in wanted if bool(each.sample.value(test)) == value]
            if part and not self._follows_data(part) and self.formulas.find(part):
                return True
        return False

    def _number(self, wanted: Sequence[Wanted]) -> str | None:
        key = tuple((id(sample), value) for sample, value in wanted)
        if key not in self._numbers:
            found = self.formulas.find(wanted)
            open_size = not found and self._follows_data(wanted)
            self._numbers[key] = (
                _NEW_SIZE if open_size and not self._depends_on_a_flag(wanted) else found
            )
        return self._numbers[key]

    def _numbers_at(self, wanted: Sequence[Wanted], indices: range) -> list[str] | None:
        found = list(itertools.takewhile(bool, (self._number(_at(wanted, i)) for i in indices)))
        return [str(code) for code in found] if len(found) == len(indices) else None

    def _broadcasts(self, cut: str = "") -> Iterator[str]:
        tensors = self._parameters.of("tensor")
        for count in dict.fromkeys((2, 3, len(tensors))):
            for some in itertools.combinations(tensors[:6], count) if count > 1 else ():
                yield f"torch.broadcast_shapes({', '.join(f'{t}.shape{cut}' for t in some)})"
        for name in self._parameters.lists_of("tensor"):
            yield f"torch.broadcast_shapes(*(each.shape{cut} for each in {name}))"

    def _whole_shapes(self) -> Iterator[str]:
        tensors, ints = self._parameters.tensors(), self._parameters.of("int")
        yield from (f"{name}.shape" for name in tensors)
        yield from self._parameters.lists_of("int")
        yield from self._broadcasts()
        for name in tensors[:2]:
            start = f"_v = list({name}.shape)\n"
            yield from (f"{start}del _v[{dim}]" for dim in ints)
            for a, b in itertools.combinations(ints[:4], 2):
                yield f"{start}_v[{a}], _v[{b}] = _v[{b}], _v[{a}]"
            for dims in self._parameters.lists_of("int"):
                yield f"[{name}.shape[each] for each in {dims}]"
                sizes, named = (
                    f"i, size in enumerate({name}.shape)",
                    f"[d % {name}.dim() for d in {dims}]",
                )
                yield f"[size for {sizes} if i not in {named}]"
                yield f"[1 if i in {named} else size for {sizes}]"

    def _varies(self, run: str) -> bool:
        shapes = (_shape(sample, run) for sample in self._of_each_shape)
        return len({len(shape) for shape in shapes if shape is not None}) > 1

    def _runs_of_sizes(self) -> Iterator[str]:
        """Code for several sizes in a row, of which there may be any number."""
        tensors = self._parameters.tensors()
        for cut in ("", "[:-1]", "[1:]", "[:-2]", "[2:]", "[1:-1]", "[:-3]", "[::-1]"):
            yield from (f"{name}.shape{cut}" for name in tensors)
        yield from self._parameters.lists_of("int")
        for cut in ("", "[:-1]", "[:-2]"):
            yield from self._broadcasts(cut)
        varying = [name for name in tensors if self._varies(f"{name}.shape")]
        for a, b in itertools.permutations(varying[:3], 2):
            for first, second in (("", ""), ("", "[1:]"), ("[:-1]", "[1:]"), ("[:-1]", "[:-1]")):
                yield f"(*{a}.shape{first}, *{b}.shape{second})"

    def _direct(self, wanted: Sequence[Wanted]) -> Rule | None:
        ranks = {len(each.value) for each in wanted}
        if ranks == {0}:
            return "()"
        for code in self._wholes:
            if all(_shape(sample, code) == shape for sample, shape in wanted):
                return code
        if len(ranks) == 1 and (sizes := self._numbers_at(wanted, range(min(ranks)))):
            return _tuple(sizes)
        return self._around_a_run(wanted) or self._at_a_dimension(wanted)

    def _around_a_run(self, wanted: Sequence[Wanted]) -> Rule | None:
        """As in `(*x.shape[:-1], w.shape[0])`."""

        def stands(code: str, before: int, after: int) -> bool:
            return all(
                len(shape) >= before + after
                and _shape(sample, code) == shape[before : len(shape) - after]
                for sample, shape in wanted
            )

        for others in range(4):
            for code, before in itertools.product(self._runs, range(others + 1)):
                if not stands(code, before, others - before):
                    continue
                head = self._numbers_at(wanted, range(before))
                tail = None if head is None else self._numbers_at(wanted, range(before - others, 0))
                if head is not None and tail is not None:
                    return _tuple([*head, f"*{code}", *tail]) if others else code
        return None

    def _at_a_dimension(self, wanted: Sequence[Wanted]) -> Rule | None:
        """A shape in which the size that an argument names is replaced, or is inserted."""
        names = itertools.product(self._parameters.tensors()[:2], self._parameters.of("int"))
        for (name, dim), inserts in itertools.product(names, (False, True)):
            sizes = []
            for sample, shape in wanted:
                own, at = _shape(sample, f"{name}.shape"), sample.arguments[dim]
                if own is None or at is None or not -len(shape) <= at < len(shape):
                    break
                at %= len(shape)
                if shape[:at] + shape[at + 1 :] != (own if inserts else own[:at] + own[at + 1 :]):
                    break
                sizes.append(Wanted(sample, shape[at]))
            if len(sizes) == len(wanted) and (size := self._number(sizes)):
                edit = f".insert({dim} % (len(_v) + 1), {size})" if inserts else f"[{dim}] = {size}"
                return f"_v = list({name}.shape)\n_v{edit}"
        return None
