"""A potential that is given outright, without what changes it only by constant factors."""

import math

import sympy as sp

from derive.algebra.domain import Domain
from derive.integrals.sampled.crossings.priors import is_unit
from numeric.stable import stabilised

_SIMPLE_ZEROS = {"sin": 3.0} | dict.fromkeys(("tanh", "atan", "sinh", "asinh", "erf", "expm1"), math.inf)
"""Within this distance of 0, each vanishes only at 0, where it rises."""


def simplified(f: sp.Expr, domain: Domain) -> sp.Expr:
    return _like(stabilised(f), domain)


def _like(f: sp.Expr, domain: Domain) -> sp.Expr:
    """It has the sign of f, and a size within constant factors of that of f."""
    if f.is_polynomial():
        return f
    if is_unit(f, domain, bounded=True):
        return sp.sign(f) if f.is_number else sp.S(1 if domain.enclosure(f)[0] > 0 else -1)
    if f.is_Pow and f.exp.is_number:
        return (_like(f.base, domain) if f.exp.is_Integer else sp.Abs(_like(f.base, domain))) ** f.exp
    if f.is_Mul or isinstance(f, sp.Abs):
        return f.func(*(_like(arg, domain) for arg in f.args))
    if isinstance(cosine := 1 - f, sp.cos) and _is_within(cosine.args[0], 6, domain):
        return _like(cosine.args[0], domain) ** 2
    if f.is_Add:
        terms = [_like(arg, domain) for arg in f.args]
        return sp.Add(*terms) if all(term.is_nonnegative for term in terms) else f
    if isinstance(f, sp.log) and is_unit(f.args[0], domain, bounded=True):
        return _like(f.args[0] - 1, domain)
    if isinstance(f, sp.Function) and _is_within(f.args[0], _SIMPLE_ZEROS.get(type(f).__name__, 0), domain):
        return _like(f.args[0], domain)
    return f


def _is_within(f: sp.Expr, size: float, domain: Domain) -> bool:
    if not size:
        return False
    low, high = domain.enclosure(f)
    return bool(-size < low <= high < size)
