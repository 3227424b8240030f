"""The closed form of an integral, sum or product, in each case of its parameters."""

import sympy as sp

from derive.algebra.kernels import NoKernel
from derive.algebra.patience import in_time
from derive.checker.calculus.cases import NeedsSign, by_cases, holds_always, nonnegative, with_whole_flags
from derive.checker.calculus.inner import INFINITE
from derive.checker.calculus.integrals import integral
from derive.checker.calculus.sums import repeated
from derive.checker.conditions import TRUE, Exists, NonNegative, Positive, all_of
from derive.checker.facts import Facts
from derive.checker.operators import outermost
from derive.checker.slopes import smooth
from derive.checker.terms import Integral, Operator, Ranged, Shown, Sum, Undefined, written
from derive.errors import Undecided

_SECONDS = 10.0


def closed(operator: Operator, facts: Facts) -> Shown:
    """The value at every point of the facts. Raises `Undefined` if it has none at any, and otherwise `Undecided`."""
    assert isinstance(operator, Ranged)
    flagged, facts = with_whole_flags(facts)
    try:
        value, reason = in_time(lambda: by_cases(_in_either_order, operator.xreplace(flagged), facts), _SECONDS)
    except NoKernel:
        raise Undecided(f"no closed form of {written(operator)} was found") from None
    if value.has(sp.nan, sp.zoo, sp.I):
        raise Undecided(f"no real closed form of {written(operator)} was found")
    return Shown(value.xreplace({new: old for old, new in flagged.items()}), reason)


def _direct(operator: Ranged, facts: Facts) -> Shown:
    return integral(operator, facts) if isinstance(operator, Integral) else repeated(operator, facts)


def _in_either_order(operator: Ranged, facts: Facts) -> Shown:
    try:
        return _direct(operator, facts)
    except NeedsSign:
        raise
    except Undecided:
        if (other := exchanged(operator, facts)) is None:
            raise
    try:
        value, reason = _direct(other, facts)
    except Undefined as fault:
        raise Undecided(str(fault)) from None
    if value.has(*INFINITE):
        raise Undecided(f"{written(operator)} is infinite, or its inner part is")
    return Shown(value, f"the order may be exchanged, by the theorems of Fubini and Tonelli, and then {reason}")


def exchanged(outer: Ranged, facts: Facts) -> Ranged | None:
    """Two sums or integrals in the other order, where the theorems of Fubini and Tonelli allow it.

    The region is a rectangle, or a triangle with the outer variable as one end of the inner range.
    """
    inner, *others = outermost(outer.body) or [outer]
    if others or inner is outer or not (isinstance(outer, Integral | Sum) and isinstance(inner, Integral | Sum)):
        return None
    x, y, weight = outer.variable, inner.variable, outer.body.xreplace({inner: sp.S.One})
    if x == y or outer.body != weight * inner or inner.body.has(Operator):
        return None
    f, needs = weight * inner.body, all_of(inner.needs, outer.needs.xreplace({Exists(inner): TRUE}))
    ranges = (outer.low, outer.high), (inner.low, inner.high)
    if type(inner) is type(outer) and ranges[1] in ((outer.low, x), (x, outer.high)):
        ranges = (y, outer.high) if inner.high == x else (outer.low, y), ranges[0]
    elif sp.Tuple(*ranges[1]).has(x) or not nonnegative(inner.high - inner.low, facts):
        return None
    if not nonnegative(outer.high - outer.low, facts):
        return None
    gaps = [(gap, each) for each in (outer, inner) for gap in (each.variable - each.low, each.high - each.variable)]
    finite = [(gap, each) for gap, each in gaps if not gap.has(*INFINITE)]
    inside = facts.also(*((Positive if isinstance(each, Integral) else NonNegative)(gap) for gap, each in finite))
    if not holds_always(needs, inside):
        return None
    if not (nonnegative(f, inside) or nonnegative(-f, inside)):
        plain = {each: sp.Dummy(real=True) for each in (x, y) if not each.is_integer}
        box = facts.also(*(NonNegative(gap.xreplace(plain)) for gap, _ in finite))
        analytic = all_of(needs, *(smooth(f, each) for each in plain)).xreplace(plain)
        if len(finite) < len(gaps) or not holds_always(analytic, box):
            return None
    swapped: Ranged = type(inner)(type(outer)(f, x, *ranges[0], TRUE), y, *ranges[1])
    return swapped
