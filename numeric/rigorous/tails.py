"""The mass of a density on a cell that reaches towards 0, where the density may be unbounded.

If the elasticity x f'/f is at least p > -1 on a cell that ends at b, then f ≤ f(b) (x/b)^p there, and its integral is
at most b f(b)/(p + 1). This serves for poles, and for tails from Gaussian to nearly 1/w.
"""

from functools import lru_cache

import sympy as sp
from flint import arb

from numeric.rigorous.branches import X, has_kinks, separated
from numeric.rigorous.formula import formula
from numeric.rigorous.intervals import INFINITY, Interval


def mass_bound(density: sp.Expr, cell: Interval) -> arb:
    bounds = [INFINITY]
    factors = sp.Mul.make_args(density)
    if sums := [factor for factor in factors if factor.is_Add and factor.has(X)][:1]:
        rest = density / sums[0]
        bounds.append(sum(mass_bound(rest * term, cell) for term in sums[0].args))
    # A factor that only wobbles, or has kinks, is better replaced by its largest value.
    wobbling = [f for f in factors if has_kinks(f) or (not _is_power(f) and formula(f).range(cell).size < INFINITY)]
    for apart in {(), tuple(wobbling)}:
        kept = sp.Mul(*(f for f in factors if f not in apart))
        if not has_kinks(kept) and (p := formula(_rate(kept)).range(cell).low) > -1:
            size = formula(sp.Mul(*apart)).range(cell).size
            bounds.append(size * cell.high * abs(formula(kept).at(cell.high)) / (min(p, arb(2**64)) + 1))
    return min(bound.upper() if bound.is_finite() else INFINITY for bound in bounds)


def _is_power(f: sp.Expr) -> bool:
    return isinstance(f, sp.exp) or f.as_base_exp()[0] == X


@lru_cache(maxsize=256)
def _rate(f: sp.Expr) -> sp.Expr:
    return separated(_elasticity(f))


def _elasticity(f: sp.Expr) -> sp.Expr:
    """x f'/f, in a form that keeps clear of 0/0 and ∞/∞."""
    if not f.has(X):
        return sp.S.Zero
    if f.is_Mul:
        return sp.Add(*map(_elasticity, f.args))
    if f.is_Pow and not f.exp.has(X):
        return f.exp * _elasticity(f.base)
    if f.is_Add:
        return sp.Add(*(_elasticity(a) / sp.Add(*(sp.powsimp(b / a) for b in f.args)) for a in f.args))
    if isinstance(f, sp.sin):
        return _elasticity(f.args[0]) * sp.cos(f.args[0]) / sp.sinc(f.args[0])
    return X * (f.exp.diff(X) if isinstance(f, sp.exp) else f.diff(X) / f)
