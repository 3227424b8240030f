"""The part of ln |f(t)| that is unbounded as t → 0+, for products and positive sums of powers and exponentials.

SymPy's `limit` takes seconds over a sigmoid or a mixture with fractions in it.
"""

import math

import sympy as sp

from derive.algebra.calculus import leading_term
from derive.algebra.domain import Domain, Range
from derive.algebra.rank import vanishes_at
from derive.errors import Undecided
from numeric.stable import sigmoid


def log_growth(f: sp.Expr, t: sp.Symbol) -> sp.Expr:
    """ln |f| + O(1), as a sum of terms c t^-p (ln t)^k. The formula must have no branches, and no other variable."""
    if not f.has(t):
        return sp.S.Zero
    if f.is_Mul:
        return sp.Add(*(log_growth(g, t) for g in f.args))
    if isinstance(f, sp.exp) or (f.is_Pow and not f.base.has(t)):
        base, exponent = f.as_base_exp()
        return _unbounded(exponent * sp.log(abs(base)), t)
    if f.is_Pow and not f.exp.has(t):
        return f.exp * log_growth(f.base, t)
    if isinstance(f, sigmoid | sp.erfc):
        u = f.args[0] if isinstance(f, sp.erfc) else -f.args[0]
        if tends_to(_unbounded(u, t), t) != 1:
            return sp.S.Zero
        return _unbounded(-(u**2), t) - log_growth(u, t) if isinstance(f, sp.erfc) else _unbounded(-u, t)
    if f.is_Add and all(map(_near(t).nonnegative, f.args)):
        best, *others = (log_growth(g, t) for g in f.args)
        for other in others:
            best = other if tends_to(other - best, t) == 1 else best
        return best
    power = leading_term(f, t, Domain(), {})[1]
    if power == sp.oo:
        raise Undecided("the formula falls faster than any power")
    return power * sp.log(t)


def tends_to(growth: sp.Expr, t: sp.Symbol) -> int:
    """+1 or -1 if a sum of terms c t^-p (ln t)^k tends to ±∞, and 0 if it is 0."""
    scales: dict[tuple[sp.Expr, sp.Expr], sp.Expr] = {}
    for term in sp.Add.make_args(_expanded(growth)):
        c, p, k = _scale(term, t)
        scales[-p, k] = scales.get((-p, k), 0) + c * (-1) ** k
    live = [scale for scale, c in scales.items() if not vanishes_at(c, {})]
    return Domain().sign(scales[max(live)]) or 0 if live else 0


def _near(t: sp.Symbol) -> Domain:
    return Domain((Range(t, sp.S.Zero, sp.Rational(1, 10**6)),))


def _expanded(f: sp.Expr) -> sp.Expr:
    return f.expand(power_exp=False)


def _scale(term: sp.Expr, t: sp.Symbol) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    rest, k = term.as_coeff_exponent(sp.log(t))
    c, p = rest.as_coeff_exponent(t)
    return c, p, k


def _unbounded(f: sp.Expr, t: sp.Symbol) -> sp.Expr:
    total = sp.S.Zero
    for term in sp.Add.make_args(_expanded(f)):
        c, p, k = _scale(term, t)
        if c.has(t) and not max(map(abs, _near(t).enclosure(term))) < math.inf:
            raise Undecided("an exponent is not a sum of powers and logarithms")
        total += term if not c.has(t) and (p < 0 or (p == 0 and k > 0)) else 0
    return total
