"""A formula in X rewritten, with its value unchanged, so that intervals bound it well as X tends to 0.

Intervals cannot see that X/(exp(X) - 1) is near 1, or how fast 1/Γ(1/X) falls. Each rewriting here takes the order of
magnitude out as powers and exponentials, and leaves a factor that stays bounded.
"""

from functools import lru_cache

import sympy as sp
from flint import acb, arb

from derive.checker.calculus.formulas import Divided, Held, compiled, within
from numeric.effort import OutOfReach
from numeric.rigorous.branches import X, leading, rebuilt, separated
from numeric.rigorous.formula import Formula, formula
from numeric.rigorous.intervals import ZERO, Interval

_HIGHEST_ORDER = 6
_MAY_VANISH = (sp.Add, sp.log, sp.sin, sp.cos, sp.tan, sp.atan, sp.asin, sp.erf)


def _near_zero(f: sp.Expr) -> Interval:
    return compiled(separated(f)).range(Interval(ZERO, arb(2) ** -4096))


def _tends_to_zero(f: sp.Expr) -> bool:
    return bool(_near_zero(f).size < arb(2) ** -200)


def _order(g: sp.Expr) -> int:
    """That of the zero of g at 0, or a lower one. It is 0 unless g is analytic there."""
    if not isinstance(compiled(g), Formula) or formula(g).analytic(acb(0)) is None:
        return 0
    series = formula(g).coefficients(acb(0), _HIGHEST_ORDER) or []
    for m, c in enumerate(series):
        if not (c.is_zero() or (c.contains(0) and sp.expand(g.diff(X, m).xreplace({X: sp.S.Zero})) == 0)):
            return m
    return len(series)


@lru_cache(maxsize=1 << 10)
def steadied(f: sp.Expr) -> sp.Expr:
    """For an f without kinks."""
    try:
        return separated(_steadied(f))
    except (OutOfReach, TypeError):
        return f


def _steadied(f: sp.Expr) -> sp.Expr:
    if not f.has(X) or f.is_polynomial(X):
        return f
    if isinstance(f, _MAY_VANISH) and (m := _order(f)):
        return X**m * Divided(X, Held(f), m)
    if f.is_Add and compiled(f).analytic(acb(0)) is None:
        top, bottom = sp.fraction(sp.together(f))
        if bottom.has(X) and _order(top):
            return _steadied(top) / _steadied(bottom)
    inner = rebuilt(f, [_steadied(arg) for arg in f.args])
    if isinstance(inner, sp.log):
        p, g = leading(inner.args[0])
        growth, rest = _exponent_of(g)
        small = rest - 1
        if small.has(X) and _tends_to_zero(small):
            return p * sp.log(X) + growth + small * Divided(small, Held(sp.log(1 + X)), 1)
        return p * sp.log(X) + growth + sp.log(rest)
    if isinstance(inner, sp.sin | sp.tan | sp.atan | sp.asin | sp.erf) and _tends_to_zero(inner.args[0]):
        return inner.args[0] * Divided(inner.args[0], Held(inner.func(X)), 1)
    if inner.is_Pow and not inner.exp.has(X):
        growth, rest = _exponent_of(inner.base)
        return sp.exp(growth * inner.exp) * rest**inner.exp
    return _balanced(inner) if inner.is_Add else inner


def _exponent_of(f: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """(E, g) with f = g exp(E)."""
    factors = sp.Mul.make_args(f)
    found = [factor for factor in factors if isinstance(factor, sp.exp) and factor.has(X)]
    return sp.Add(*(factor.exp for factor in found)), sp.Mul(*(factor for factor in factors if factor not in found))


def _balanced(total: sp.Expr) -> sp.Expr:
    """With its largest exponential taken out, and with c exp(u) - c or c ± c erf(u) in a form that does not cancel."""
    constant, rest = total.as_independent(X, as_Add=True)
    scale, core = rest.as_independent(X, as_Add=False)
    if isinstance(core, sp.exp) and constant == -scale and _tends_to_zero(core.exp):
        return scale * core.exp * Divided(core.exp, Held(sp.exp(X) - 1), 1)
    if isinstance(core, sp.erf) and constant in (scale, -scale):
        return constant * sp.erfc(-scale / constant * core.args[0], evaluate=False)
    parts = [_exponent_of(term) for term in total.args]
    largest = max((growth for growth, _ in parts), key=lambda growth: _near_zero(growth).high)
    if _near_zero(largest).size < 2**60:
        return total
    return sp.exp(largest) * sp.Add(*(rest * sp.exp(growth - largest) for growth, rest in parts))


def far_out(f: sp.Expr, cell: Interval) -> sp.Expr:
    """On a cell where their arguments exceed 1: Γ, ψ and erfc by their leading terms and the classical bounds."""
    if not f.has(sp.gamma, sp.loggamma, sp.erfc, sp.polygamma) or not f.has(X):
        return f
    u = f.args[-1]
    if isinstance(f, sp.gamma | sp.loggamma | sp.erfc | sp.polygamma) and compiled(separated(u)).range(cell).low >= 1:
        stirling = (u - sp.S.Half) * sp.log(u) - u
        if isinstance(f, sp.gamma):
            return sp.exp(sp.expand_mul(separated(stirling))) * within(arb(2.625, 0.125))
        if isinstance(f, sp.loggamma):
            return stirling + within(arb(0.96, 0.05))
        if isinstance(f, sp.erfc):
            return sp.exp(-(u**2)) / u * within(arb(0.5, 0.1))
        if f.args[0] == 0:
            return sp.log(u) - within(arb(0.75, 0.25)) / u
    return rebuilt(f, [far_out(arg, cell) for arg in f.args])
