"""Sums and products in closed form. A range whose high end is below its low end is empty."""

import sympy as sp

from derive.checker.calculus.cases import holds_always
from derive.checker.calculus.inner import ends_of, opened
from derive.checker.conditions import all_of
from derive.checker.facts import Facts
from derive.checker.terms import Ranged, Shown, Sum, Undefined, written
from derive.errors import Undecided

_FEW = 200


def written_out(operator: Ranged, facts: Facts) -> Shown:
    low, high = ends_of(operator, facts)
    if not ((count := high - low + 1).is_Integer and count <= _FEW):
        raise Undecided(f"no closed form of {written(operator)} was found")
    terms = []
    for j in range(count):
        place = {operator.variable: low + j}
        needs = all_of(operator.needs.xreplace(place))
        if holds_always(needs.negated(), facts):
            raise Undefined(f"the term for {operator.variable.name} = {written(low + j)} has no value")
        term, needs = opened(operator.body.xreplace(place), needs, facts)
        if not holds_always(needs, facts):
            raise Undecided(f"the term for {operator.variable.name} = {written(low + j)} may have no value")
        terms.append(term)
    return Shown((sp.Add if isinstance(operator, Sum) else sp.Mul)(*terms), "the terms are written out")
