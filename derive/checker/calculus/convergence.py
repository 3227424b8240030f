"""Proofs that an integral, sum or product has a finite value, where that value has no closed form."""

from contextlib import suppress
from functools import lru_cache

import sympy as sp

from derive.checker.calculus.cases import NeedsSign, holds_always, in_each_case, sign_if_known
from derive.checker.calculus.enclosures import enclose
from derive.checker.calculus.ends import FAR_INDEX, tail
from derive.checker.calculus.forms import exchanged
from derive.checker.calculus.inner import INFINITE, ends_of
from derive.checker.calculus.integrals import divergence, pieces_of
from derive.checker.calculus.runs import INDEX
from derive.checker.calculus.sums import run_of, term_of
from derive.checker.conditions import TRUE, Condition, Exists, NonNegative, all_of, needs_of
from derive.checker.facts import Facts
from derive.checker.operators import outermost, value_of
from derive.checker.slopes import smooth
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


def continuous(f: sp.Expr, needs: Condition, facts: Facts, *variables: sp.Symbol) -> bool:
    """Whether it is defined, and continuous in the variables. Any operator in it must be a proper integral."""
    marks = {each: sp.Dummy(real=True) for each in outermost(sp.Tuple(f, needs))}
    for each in marks:
        if (
            not isinstance(each, Integral)
            or each.args[2:4] != ends_of(each, facts)
            or {each.low, each.high} & {*INFINITE}
        ):
            return False
        if not continuous(sp.Tuple(each.low, each.high), TRUE, facts, *variables):
            return False
        t = sp.Dummy(each.variable.name, real=True)
        body, own = (part.xreplace({each.variable: t}) for part in (each.body, each.needs))
        if not continuous(body, own, between(t, each.low, each.high, facts), t, *variables):
            return False
    f, needs = f.xreplace(marks), needs.xreplace({Exists(each): TRUE for each in marks}).xreplace(marks)
    moving = (*variables, *marks.values())
    jumps = [g for g in f.atoms(sp.sign, sp.floor, sp.ceiling, sp.Piecewise, sp.binomial) if g.has(*moving)]
    jumps += [p for p in f.atoms(sp.Pow) if p.exp.has(*moving)]
    return holds_always(all_of(needs, *(smooth(g, x) for g in jumps for x in moving)), facts)


def between(t: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> Facts:
    """With t in the closed range, whichever way it runs."""
    if way := sign_if_known(high - low, facts):
        return facts.also(NonNegative(way * (t - low)), NonNegative(way * (high - t)))
    return facts.also(NonNegative((t - low) * (high - t)))
