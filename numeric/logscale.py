"""Two laws in logarithms, where they span too many decades.

A divergence between laws on (0, ∞), or between even ones, is the same between the laws of ln |y|. Under a power yᵏ with
a small k, the mass spans 1/k decades. In ln y it is a plain hump, of width 1/k.
"""

from functools import lru_cache

import sympy as sp

from numeric.humps import humps
from numeric.stable import softplus


@lru_cache(maxsize=256)
def in_logarithm(function: sp.Expr, y: sp.Symbol, low: sp.Expr, high: sp.Expr) -> tuple[sp.Expr, ...]:
    """The integrand, its variable and its limits: in ln y if a power of y moves or ln y occurs, or else as they are."""
    laws = humps(function, y)
    moves = any(power.base.has(y) and power.exp.free_symbols for power in function.atoms(sp.Pow))
    moves |= any(log.has(y) for log in function.atoms(sp.log))
    is_even = low == -sp.oo and function.xreplace({y: -y}) == function
    if not (laws and moves and (low == 0 or is_even) and high == sp.oo) or function.has(sp.Piecewise):
        return function, y, low, high
    s, sides = sp.Dummy("s", real=True), 1 + is_even
    humps_in_s = ([_substituted(hump.xreplace({abs(y): y}), y, s) * sides * sp.exp(s) for hump in own] for own in laws)
    densities = (sp.Add(*(_joined(hump, s) for hump in own)) for own in humps_in_s)
    return function.func(*densities), s, -sp.oo, sp.oo


def _substituted(f: sp.Expr, y: sp.Symbol, s: sp.Symbol) -> sp.Expr:
    """With exp(s) for y, which is not itself computed under a power or a logarithm, since it may overflow."""
    if not f.has(y):
        return f
    if f == y or f.is_Pow or isinstance(f, sp.log):
        factor, rest = (f.args[0] if f.args else f).as_independent(y, as_Add=False)
        if rest == y:
            log = s + sp.log(factor)
            return log if isinstance(f, sp.log) else sp.exp(log * _substituted(f.as_base_exp()[1], y, s))
    if f.is_Pow and f.exp.free_symbols and (unit := f.base.as_coeff_Add()[0]) == 1:
        factor, rest = (f.base - unit).as_independent(y, as_Add=False)
        if rest.as_base_exp()[0] == y:
            return sp.exp(f.exp * softplus(rest.as_base_exp()[1] * s + sp.log(factor)))
    return f.func(*(_substituted(arg, y, s) for arg in f.args))


def _joined(hump: sp.Expr, s: sp.Symbol) -> sp.Expr:
    """With one exponential, in which k - 1 and 1 have been added before k is rounded."""
    factors = sp.Mul.make_args(hump)
    steep = [f for f in factors if isinstance(f, sp.exp) and f.has(s)]
    exponent = sp.collect(sp.Add(*(f.exp for f in steep)), s, evaluate=True)
    return sp.Mul(*(f for f in factors if f not in steep)) * sp.exp(exponent)


@lru_cache(maxsize=256)
def in_exponents(term: sp.Basic, k: sp.Symbol) -> sp.Basic:
    """With the powers and factorials of each product in one exponential, since in doubles they overflow one by one."""
    if not (term.has(k) and term.args):
        return term
    factors = sp.Mul.make_args(term.rewrite(sp.gamma) if term.is_Mul and term.has(sp.binomial) else term)
    logs = {f: log for f in factors if term.is_Mul and (log := _steep_logarithm(f, k)) is not None}
    if len(logs) < 2:
        return term.func(*(in_exponents(arg, k) for arg in term.args))
    others = (in_exponents(f, k) for f in factors if f not in logs)
    return sp.Mul(*others) * sp.exp(sp.Add(*logs.values()), evaluate=False)


def _steep_logarithm(factor: sp.Expr, k: sp.Symbol) -> sp.Expr | None:
    base, power = factor.as_base_exp()
    if isinstance(base, sp.gamma | sp.factorial):
        return power * sp.loggamma(base.args[0] + int(isinstance(base, sp.factorial)), evaluate=False)
    if base == sp.E:
        return power
    return power * sp.log(base, evaluate=False) if power.has(k) else None
