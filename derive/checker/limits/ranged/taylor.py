"""Integrands and summands that are analytic in a small h: Taylor's series under the integral, and Riemann sums.

On a closed range that is enough. At an end that is infinite or singular, the derivative in Taylor's remainder must be
below one integrable function for all small h.
"""

import math
from contextlib import suppress
from functools import lru_cache

import sympy as sp

from derive.checker.calculus.inner import INFINITE
from derive.checker.calculus.stretches import Stretch
from derive.checker.conditions import TRUE, NonNegative, Whole
from derive.checker.limits.cases import tidy
from derive.checker.limits.ranged.majorants import Majorants
from derive.checker.limits.ranged.setting import NoMethod, Setting, analytic
from derive.checker.slopes import derivative
from derive.checker.terms import Integral, Ranged
from derive.errors import Undecided

_ORDERS = (3, 5, 8)
"""The power of h that is left out, at each depth."""
_STEPS = (*(sp.Rational(1, k) for k in (1, 2, 3, 4)), sp.Integer(2))
"""Riemann sums are looked for with these powers of h as their step."""
_LARGEST = 4000
_POSITIVE, _H, _U = sp.Dummy("h", positive=True), sp.Dummy("h", real=True), sp.Dummy("u", real=True)


def _pulled(f: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """p and g with f = h^p g, where no sum in g has a power of h common to its terms."""
    if not f.has(_POSITIVE) or f == _POSITIVE:
        return (sp.S.One, sp.S.One) if f == _POSITIVE else (sp.S.Zero, f)
    if not (f.is_Add or f.is_Mul or f.is_Pow or f.is_Function) or isinstance(f, sp.Piecewise):
        raise NoMethod
    parts = [_pulled(arg) for arg in f.args]
    if f.is_Mul:
        return sp.Add(*(p for p, _ in parts)), sp.Mul(*(g for _, g in parts))
    if f.is_Pow and not f.exp.has(_POSITIVE):
        return parts[0][0] * f.exp, parts[0][1] ** f.exp
    least = min(p for p, _ in parts) if f.is_Add and all(p.is_Rational for p, _ in parts) else sp.S.Zero
    return least, f.func(*(_POSITIVE ** (p - least) * g for p, g in parts))


def _regular(at: Setting, f: sp.Expr, y: sp.Symbol) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """f as factor × g(y, h), with whole powers of h in g: the factor, g, and h. The first and last are in x."""
    place, h = at.small(_POSITIVE)
    power, g = _pulled(f.xreplace({at.x: place}))
    if power.has(y):
        raise NoMethod
    root = math.lcm(*(p.exp.q for p in g.atoms(sp.Pow) if p.base == _POSITIVE and p.exp.is_Rational))
    g = g.xreplace({_POSITIVE: _POSITIVE**root}).xreplace({_POSITIVE: _H})
    return h**power, g, h ** sp.Rational(1, root)


@lru_cache(maxsize=256)
def _derivative(f: sp.Expr, variable: sp.Symbol, order: int) -> sp.Expr:
    if not order:
        return f
    terms = sp.Add.make_args(derivative(_derivative(f, variable, order - 1), variable))
    if sp.count_ops(found := sp.Add(*(sp.expand_mul(term, deep=False) for term in terms))) > _LARGEST:
        raise NoMethod
    return found


def _open_ends(at: Setting, g: sp.Expr, y: sp.Symbol, low: sp.Expr, high: sp.Expr, whole: bool) -> list[Majorants]:
    """Proves that g is analytic at h = 0 throughout the range, and gives the ends that are left to be dominated."""
    condition = analytic(g, _H) if whole else analytic(g, _H, y)
    on = Stretch(y, low, high, at.case.facts)
    if whole:
        gaps = (NonNegative(gap) for gap in (y - low, high - y) if not gap.has(*INFINITE))
        inside = at.holds_at(condition, {_H: sp.S.Zero}, at.case.facts.also(Whole(y), *gaps))
    else:
        inside = at.holds_at(condition, {_H: sp.S.Zero}, on.inside)
        if not inside and not (there := condition.xreplace({_H: sp.S.Zero})).has(sp.nan, sp.zoo, sp.I, *INFINITE):
            with suppress(Undecided):
                inside = on.meets(there)
    if not inside:
        raise NoMethod
    ends = [
        Majorants(at, y, end, way, _H)
        for end, way in ((low, -1), (high, 1))
        if not at.holds_at(condition, {_H: sp.S.Zero, y: end})
    ]
    if not all(end.eventually(condition) for end in ends):
        raise NoMethod
    return ends


def by_taylor(at: Setting, operator: Ranged) -> sp.Expr:
    y, is_integral = operator.variable, isinstance(operator, Integral)
    factor, g, h = _regular(at, operator.body, y)
    ends = _open_ends(at, g, y, operator.low, operator.high, whole=not is_integral)
    order, found = _ORDERS[at.depth], -1
    with suppress(NoMethod):
        while found < order and all(end.dominates(_derivative(g, _H, found + 1)) for end in ends):
            found += 1
    if found < 0:
        raise NoMethod
    # By dominated convergence, the last derivative that is dominated gives its own term too.
    total = at.remainder(h**found, little=found < order) if g.has(_H) else sp.S.Zero
    for k in range(min(found + 1, order)):
        scale, term = tidy(_derivative(g, _H, k).xreplace({_H: sp.S.Zero})).as_independent(y, as_Add=False)
        if scale != 0:
            total += at.tame(scale * h**k / sp.factorial(k)) * at.constant(type(operator)(term, *operator.args[1:4]))
    if g.has(_H):
        bound = "whose remainder is dominated" if ends else "which is uniform on the closed range"
        at.because(f"Taylor's series, {bound}, is {'integrated' if is_integral else 'summed'} term by term")
    return at.tame(factor) * total


def by_maclaurin(at: Setting, operator: Ranged) -> sp.Expr:
    """A Riemann sum, by the formula of Euler and Maclaurin."""
    for power in _STEPS:
        with suppress(NoMethod):
            return _riemann(at, operator, at.small(_POSITIVE)[1] ** power)
    raise NoMethod


def _riemann(at: Setting, operator: Ranged, step: sp.Expr) -> sp.Expr:
    f, count = operator.body.xreplace({operator.variable: _U / step}), at.depth + 1
    places = [end if end in INFINITE else sp.expand_mul(end * step) for end in (operator.low, operator.high)]
    low, high = map(at.end, places)
    if low == high or any(end in INFINITE and end != place for end, place in zip((low, high), places, strict=True)):
        raise NoMethod
    factor, g, h = _regular(at, f, _U)
    for end in _open_ends(at, g, _U, low, high, whole=False):
        if end.path.point not in INFINITE or not all(
            end.dominates(_derivative(g, _U, j)) for j in range(2 * count + 1)
        ):
            raise NoMethod
    total = at.remainder(step ** (2 * count - 1))
    for place, way in zip(places, (-1, 1), strict=True):
        if place not in INFINITE:
            terms = (
                way * sp.bernoulli(2 * j) / sp.factorial(2 * j) * step ** (2 * j - 1) * _derivative(g, _U, 2 * j - 1)
                for j in range(1, count)
            )
            total += at.tame(sp.Add(g / 2, *terms).xreplace({_U: place, _H: h}))
    total += at.tame(Integral(g.xreplace({_H: h}), _U, *places, TRUE) / step)
    at.because("the sum is compared with that integral by the formula of Euler and Maclaurin")
    return at.tame(factor) * total
