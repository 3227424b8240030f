"""A potential that the user gives, read as Σ C |g(w)|^γ near its zeros."""

import sympy as sp

from derive.algebra.domain import Domain
from derive.algebra.forms import is_zero
from derive.errors import Undecided
from numeric.switches import factored

Term = tuple[sp.Expr, sp.Expr, sp.Expr]
"""(C, g, γ), where C is positive throughout."""

_LIKE_THE_IDENTITY = (sp.tanh, sp.sinh, sp.atan, sp.asinh)


def power_terms(potential: sp.Expr, w: tuple[sp.Symbol, ...], domain: Domain) -> list[Term]:
    """Terms whose sum has the same zeros as the potential, and the same leading order at each."""
    scale, rest = potential.as_independent(*w, as_Add=False)
    if domain.sign(scale) != 1:
        scale, rest = sp.S.One, potential
    inner = _unwrapped(rest)
    if inner is not None and domain.nonnegative(inner):
        return [(scale * c, g, gamma) for c, g, gamma in power_terms(inner, w, domain)]
    terms = [_single(term, domain) for term in sp.Add.make_args(rest)]
    if None in terms:
        whole = None if factored(rest).as_coeff_Mul()[1].is_Add else _single(factored(rest), domain)
        terms = [whole] if whole else list(_squares(rest, w, domain))
    return [(scale * term[0], term[1], term[2]) for term in terms if term]


def _unwrapped(f: sp.Expr) -> sp.Expr | None:
    """u, where f is 1 - exp(-u), exp(u) - 1, ln(1 + u) or another rising function that starts as u."""
    if isinstance(f, _LIKE_THE_IDENTITY):
        return f.args[0]
    if isinstance(f, sp.log):
        return f.args[0] - 1
    if isinstance(1 - f, sp.exp):
        return -(1 - f).exp
    return (f + 1).exp if isinstance(f + 1, sp.exp) else None


def _single(term: sp.Expr, domain: Domain) -> Term | None:
    vanishing = [factor for factor in sp.Mul.make_args(term) if not _bounded_away(factor, domain)]
    if len(vanishing) != 1:
        return None
    base, gamma = vanishing[0].as_base_exp()
    if isinstance(base, sp.Abs):
        base = base.args[0]
    elif not (gamma.is_even or domain.nonnegative(base)):
        return None
    coefficient = term / vanishing[0]
    return (coefficient, base, gamma) if gamma.is_number and gamma > 0 and domain.sign(coefficient) == 1 else None


def _bounded_away(factor: sp.Expr, domain: Domain) -> bool:
    """From 0, on the closed domain."""
    low, high = domain.enclosure(factor)
    return low > 0 or high < 0


def _squares(f: sp.Expr, w: tuple[sp.Symbol, ...], domain: Domain) -> list[Term]:
    """A quadratic polynomial by completing squares."""
    terms = []
    for v in w:
        if not is_zero(slope := f.diff(v)):
            curvature = factored(slope.diff(v) / 2)
            if curvature.has(*w) or domain.sign(curvature) != 1 or not f.is_polynomial(*w):
                break
            g = sp.expand(slope / (2 * curvature))
            terms.append((curvature, g, sp.S(2)))
            f = sp.expand(f - curvature * g**2)
    if not is_zero(f):
        raise Undecided("the potential is not a sum of powers of independent functions")
    return terms
