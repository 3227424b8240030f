"""Integrals from 0 to ∞ whose terms diverge at 0 but cancel there, as in Frullani's integral or (1 - cos x)/x².

With a factor x^ε each term is Euler's integral for Γ, continued analytically in ε. The whole integral is analytic near
ε = 0, so the poles cancel and it is the sum of the constant terms. Euler's Beta integral serves so from 0 to 1.
"""

import sympy as sp

from derive.algebra.kernels import NoKernel
from derive.checker.calculus.cases import known_sign, sign_if_known
from derive.checker.calculus.kernels import HALF_LINE, UNIT, Found, wave_of
from derive.checker.calculus.shapes import coefficients, read, require_positive
from derive.checker.calculus.stretches import Stretch


def by_finite_parts(terms: dict[sp.Expr, sp.Expr], on: Stretch) -> Found:
    if on.ends == UNIT:
        return _digamma(terms, on)
    if on.ends != HALF_LINE:
        raise NoKernel
    total = sp.Add(*(scale * _finite_part(term, on) for term, scale in terms.items()))
    if not _cancel_at_zero(terms, on):
        raise NoKernel
    return total, "Euler's integral for Γ, continued to terms whose poles cancel"


def _digamma(terms: dict[sp.Expr, sp.Expr], on: Stretch) -> Found:
    """Σ c x^(s-1)/(1 - x) from 0 to 1, with Σ c = 0."""
    total, residue = sp.S.Zero, sp.S.Zero
    for term, scale in terms.items():
        shape = read(term, on.x)
        shape.only("power", "bases")
        base, p, _ = shape.one_base()
        a, b = coefficients(base, on.x, 1)
        if p != -1 or a != -b:
            raise NoKernel
        require_positive(on.facts, s := shape.power + 1)
        total, residue = total - scale * shape.scale / a * sp.polygamma(0, s), residue + scale * shape.scale / a
    if sp.expand(residue) != 0:
        raise NoKernel
    return total, "Gauss's integral for the digamma function"


def _cancel_at_zero(terms: dict[sp.Expr, sp.Expr], on: Stretch) -> bool:
    """Whether each power of x that is not integrable has weight 0 in the Taylor series of the terms."""
    x, weights = on.x, dict[sp.Expr, sp.Expr]()
    for term, scale in terms.items():
        power = read(term, x).power
        entire = scale * sp.powsimp(term * x**-power)
        for j in range(8):
            if sign_if_known(power + j + 1, on.facts) == 1:
                break
            weights[power + j] = weights.get(power + j, 0) + entire.xreplace({x: sp.S.Zero}) / sp.factorial(j)
            entire = entire.diff(x)
        else:
            return False
    return all(sp.expand(weight) == 0 for weight in weights.values())


def _finite_part(term: sp.Expr, on: Stretch) -> sp.Expr:
    """Of x^(s-1) exp(-ax) cos(ωx + φ), which must converge at ∞."""
    shape = read(term, on.x)
    shape.only("power", "exponent", "rest")
    s, a, (omega, phase) = shape.power + 1, -coefficients(shape.exponent, on.x, 1)[1], wave_of(shape, on.x)
    way = known_sign(omega, on.facts) if a == 0 else 1
    require_positive(on.facts, a if a != 0 else 1 - s if way else -s)
    if not way:
        return sp.S.Zero
    size, angle = (way * omega, way * sp.pi / 2) if a == 0 else (sp.sqrt(a**2 + omega**2), sp.atan(omega / a))
    size, turn = a if omega == 0 else size, phase + s * angle
    if s.is_Integer and s <= 0:
        rest = (sp.polygamma(0, 1 - s) - sp.log(size)) * sp.cos(turn) - angle * sp.sin(turn)
        return shape.scale * (-size) ** -s / sp.factorial(-s) * rest
    return shape.scale * sp.gamma(s) * size**-s * sp.cos(turn)
