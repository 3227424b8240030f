"""Proofs that an integral, sum or product has a finite value, where that value has no closed form."""

from contextlib import suppress
from functools import lru_cache

import sympy as sp

from derive.checker.calculus.cases import NeedsSign, holds_always, in_each_case
from derive.checker.calculus.enclosures import enclose
from derive.checker.calculus.ends import FAR_INDEX, tail
from derive.checker.calculus.forms import exchanged
from derive.checker.calculus.inner import continuous
from derive.checker.calculus.integrals import divergence, pieces_of
from derive.checker.calculus.runs import INDEX
from derive.checker.calculus.sums import run_of, term_of
from derive.checker.conditions import TRUE, Condition, Exists, all_of, needs_of
from derive.checker.facts import Facts
from derive.checker.operators import outermost, value_of
from derive.checker.terms import Integral, Operator, Product, Ranged, Undefined, has_infinity
from derive.errors import Undecided


def finite(operator: Operator, facts: Facts) -> bool:
    """Whether it is proved to have a finite value at every point of the facts."""
    return _finite(operator, facts.about(operator.free_symbols))


@lru_cache(maxsize=256)
def _finite(operator: Operator, facts: Facts) -> bool:
    if isinstance(operator, Ranged):
        if isinstance(operator, Integral) and continuous(operator, needs_of(operator), facts):
            return True
        if absolutely(operator, facts):
            return True
    with suppress(Undecided, Undefined):
        return not has_infinity(value_of(operator, facts).value)
    with suppress(Undecided, Undefined):
        if isinstance(operator, Ranged) and not operator.free_symbols:
            found = enclose(operator, 32)
            return found.rigorous and bool(found.ball.is_finite())
    return False


def absolutely(operator: Ranged, facts: Facts) -> bool:
    """Whether it is proved to converge absolutely."""
    return in_each_case(_by_comparison, operator, facts) is not None


def _by_comparison(operator: Ranged, facts: Facts) -> str | None:
    try:
        found = (
            not divergence(pieces_of(operator, facts)[1]) if isinstance(operator, Integral) else _terms(operator, facts)
        )
    except NeedsSign:
        raise
    except Undecided:
        found = operator.body.has(Operator) and _nested(operator, facts)
    except Undefined:
        found = False
    return "it converges" if found else None


def _terms(operator: Ranged, facts: Facts) -> bool:
    on = run_of(operator, facts)
    if on.count != sp.oo:
        with suppress(Undecided):
            return term_of(operator, on) is not None
    if on.is_empty():
        return True
    f = term_of(operator, on)
    f = f - 1 if isinstance(operator, Product) else f
    tails = (g.xreplace({INDEX: FAR_INDEX}) for run, g in on.from_zero(f) if run.count == sp.oo)
    return all(tail(g, FAR_INDEX, facts) == 0 for g in tails)


def _nested(operator: Ranged, facts: Facts) -> bool:
    """With operators inside it that have no closed form."""
    x, inner = operator.variable, outermost(sp.Tuple(operator.body, operator.needs))
    known = {Exists(each): TRUE for each in inner}
    if not isinstance(operator, Integral) and (on := run_of(operator, facts)).count != sp.oo:
        return all(finite(each, on.inside) for each in inner) and holds_always(
            operator.needs.xreplace(known), on.inside
        )
    if apart := separated(operator):
        return all(absolutely(part, facts) for part in apart)
    if all(x not in each.free_symbols and finite(each, facts) for each in inner):
        marks = {each: sp.Dummy(real=True) for each in inner}
        body, needs = operator.body.xreplace(marks), operator.needs.xreplace(known).xreplace(marks)
        return absolutely(type(operator)(body, x, operator.low, operator.high, needs), facts)
    other = exchanged(operator, facts)
    with suppress(Undecided, Undefined):
        if other is not None and isinstance(other, Integral):
            return not divergence(pieces_of(other, facts)[1])
        return other is not None and _terms(other, facts)
    return False


def separated(outer: Ranged) -> tuple[Ranged, Ranged] | None:
    """Two operators whose product it is, if the variables of a double sum or integral separate."""
    x, (inner, *others) = outer.variable, outermost(outer.body) or [outer]
    weight = outer.body.xreplace({inner: sp.S.One})
    if others or inner is outer or not isinstance(inner, Ranged) or outer.body != weight * inner:
        return None
    if isinstance(inner, Product) or isinstance(outer, Product) or sp.Tuple(inner.low, inner.high).has(x):
        return None
    y = inner.variable
    body = inner.body.replace(sp.exp, lambda u: sp.expand_power_exp(sp.exp(sp.expand_mul(u))))
    before, after = body.as_independent(y, as_Add=False)
    outside, inside = list[Condition](), list[Condition]()
    for condition in Facts([outer.needs.xreplace({Exists(inner): TRUE}), inner.needs]).conditions:
        (inside if condition.has(y) else outside).append(condition)
    if after.has(x) or all_of(*inside).has(x):
        return None
    first = type(outer)(weight * before, x, outer.low, outer.high, all_of(*outside))
    return first, type(inner)(after, y, inner.low, inner.high, all_of(*inside))
