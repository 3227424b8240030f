"""A potential that is given outright, without what changes it only by constant factors."""

import math

import sympy as sp

from derive.algebra.domain import Domain
from derive.integrals.sampled.crossings.priors import is_unit
from numeric.stable import stabilised

_LIKE_THEIR_ARGUMENTS = ("tanh", "atan", "sinh", "asinh", "erf", "expm1", "log1p")
"""Each vanishes only at 0, with a slope there."""


def simplified(f: sp.Expr, domain: Domain) -> sp.Expr:
    return _like(stabilised(f), domain)


def _like(f: sp.Expr, domain: Domain) -> sp.Expr:
    """Its size is within constant factors of that of f."""
    if f.is_polynomial():
        return f
    if is_unit(f, domain, bounded=True):
        return sp.S.One
    if f.is_Pow and f.exp.is_number:
        return (_like(f.base, domain) if f.exp.is_Integer else sp.Abs(_like(f.base, domain))) ** f.exp
    if f.is_Mul or isinstance(f, sp.Abs):
        return f.func(*(_like(arg, domain) for arg in f.args))
    if f.is_Add and all(arg.is_nonnegative or domain.nonnegative(arg) for arg in f.args):
        return sp.Add(*(sp.Abs(_like(arg, domain)) for arg in f.args))
    if isinstance(f, sp.Function) and len(f.args) == 1:
        name, (low, high) = type(f).__name__, domain.enclosure(f.args[0])
        if name == "sin" and -3 < low <= high < 3:
            return _like(f.args[0], domain)
        if name in _LIKE_THEIR_ARGUMENTS and (-1 if name == "log1p" else -math.inf) < low <= high < math.inf:
            return _like(f.args[0], domain)
    return f
