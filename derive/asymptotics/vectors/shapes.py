"""Functions of the inputs in a long sum: that they are linearly independent, and how heavy their tails are."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import sympy as sp

from derive.algebra.rank import independent
from derive.asymptotics.vectors.means import has_finite_mean, is_continuous, is_gaussian
from derive.asymptotics.vectors.standin import linked, with_ancestors
from derive.errors import Undecided
from derive.language.vectors import symbol
from derive.model.elaboration import Elaborated
from derive.model.laws import Continuous
from derive.model.rows import names_in
from derive.model.scalars import Variable, domain_of


@dataclass(frozen=True)
class _Group:
    """Functions of inputs that no other group's functions hold. The inputs' ancestors come first in `inputs`."""

    functions: tuple[sp.Expr, ...]
    inputs: tuple[Variable, ...]


class Shapes:
    """Products of functions of separate inputs are independent if the functions of each input are."""

    def __init__(self, model: Elaborated, shapes: Iterable[sp.Expr]) -> None:
        self.model, self.shapes = model, list(shapes)
        factors = {f for shape in self.shapes for f in sp.Mul.make_args(shape) if f.free_symbols}
        self._home = {f: k for k, group in enumerate(linked(sorted(factors, key=str))) for f in group}
        self._parts = [self._by_group(shape) for shape in self.shapes]

    def _by_group(self, shape: sp.Expr) -> dict[int, sp.Expr]:
        parts: dict[int, sp.Expr] = defaultdict(lambda: sp.S.One)
        for factor in sp.Mul.make_args(shape) if shape != 1 else ():
            parts[self._home[factor]] *= factor
        return dict(parts)

    @cached_property
    def _groups(self) -> set[_Group]:
        """With the inputs renamed, so that groups which are alike are examined once."""
        functions: dict[int, list[sp.Expr]] = defaultdict(list)
        for parts in self._parts:
            for k, f in parts.items():
                functions[k].append(f)
        groups = set()
        for own in functions.values():
            inputs = with_ancestors(self.model, sp.Tuple(*own).free_symbols)
            names = {v.symbol: symbol(f"x {i}") for i, v in enumerate(inputs)}
            renamed = {f.xreplace(names) for f in own} | ({sp.S.One} if len(own) < len(self.shapes) else set())
            laws = (Variable(names[v.symbol], v.law.rewritten(lambda f, to=names: f.xreplace(to))) for v in inputs)  # type: ignore[misc]
            groups.add(_Group(tuple(sorted(renamed, key=sp.default_sort_key)), tuple(laws)))
        return groups

    def check(self) -> None:
        """That they are independent, and have finite second moments."""
        dependent = [v.law for group in self._groups for v in group.inputs if names_in(v.law)]
        ends = (end for law in dependent for p in law.parts if isinstance(p, Continuous) for end in (p.low, p.high))
        if dependent and (
            not all(map(is_continuous, dependent))
            or any(end.free_symbols for end in ends)
            or any(len(parts) > 1 for parts in self._parts)
        ):
            raise Undecided("the inputs of a long sum depend on each other, and may not vary freely")
        for group in self._groups:
            if not _are_independent(group):
                raise Undecided("the functions of the inputs in a long sum were not shown to be linearly independent")
            if not _is_bounded(group) and not has_finite_mean(sp.Add(*(f**2 for f in group.functions)), group.inputs):
                raise Undecided("the functions of the inputs in a long sum were not shown to have finite variances")

    @property
    def are_bounded(self) -> bool:
        return all(map(_is_bounded, self._groups))

    @property
    def are_gaussian(self) -> bool:
        """Whether each is bounded, or is itself an independent Gaussian input."""

        def is_plain(group: _Group) -> bool:
            return all(f.is_Atom for f in group.functions) and [is_gaussian(v.law) for v in group.inputs] == [True]

        single = all(len(parts) < 2 for parts in self._parts)
        return single and all(_is_bounded(group) or is_plain(group) for group in self._groups)


@lru_cache(maxsize=256)
def _are_independent(group: _Group) -> bool:
    count = len(group.functions)
    parts = max(len(v.parts) for v in group.inputs)
    points = domain_of(group.inputs).samples(max(count + count // 2, 2 * parts) + 12, margin=0.001)
    return len(independent([(group.functions, points)], count)) == count


@lru_cache(maxsize=256)
def _is_bounded(group: _Group) -> bool:
    domain = domain_of(group.inputs)
    return all(math.isfinite(end) for f in group.functions for end in domain.enclosure(f))
