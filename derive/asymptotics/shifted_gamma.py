"""Δ for a density like s^(k-1) exp(-r s), where s is the distance from an end that moves.

Term by term, its expansion diverges from the power k on. But if the ends are t apart, with the rate r at the outer one
and r′ at the inner, then with z = (r + r′) t/4 (Gradshteyn and Ryzhik's integral for the Bessel function K)

    1 - Δ = (2√(r r′)/(r + r′))^k exp((r′ - r) t/4) × 2 (z/2)^(k/2) K_(k/2)(z) / Γ(k/2).

The last factor is 1 at z = 0. Its series holds the powers z^(k + 2j), with a logarithm where k is even.
"""

import sympy as sp

from derive.algebra.domain import Point
from derive.distance.outcomes import scenarios
from derive.model.scalars import Scalars
from numeric.switches import derivative, factored


def shifted_gamma(model: Scalars, star: Point, reach: int) -> sp.Expr | None:
    """A closed formula that agrees with Δ up to the power `reach`, if the model has this shape."""
    if len(model.outputs) != 1 or len(scenarios(model)) != 1 or scenarios(model)[0].inputs:
        return None
    (law,) = scenarios(model)[0].outcomes()
    if (part := law.density) is None or law.labels or law.lattice or (part.low == -sp.oo) == (part.high == sp.oo):
        return None
    end, side = (part.low, 1) if part.high == sp.oo else (part.high, -1)
    s = sp.Dummy("s", positive=True)
    p = part.weight.xreplace({law.y: end + side * s})
    slope = factored(s * derivative(p, s) / p)
    rate = factored(-slope.diff(s))
    k = factored(slope + rate * s + 1)
    if rate.has(s) or not k.is_Rational or not end.has(*model.symbols):
        return None
    true, shift = rate.xreplace(star), side * (end - end.xreplace(star))
    scale = (2 * sp.sqrt(rate * true) / (rate + true)) ** k * sp.exp((rate - true) * shift / 4)
    return 1 - scale * _bessel(k / 2, (rate + true) * sp.Abs(shift) / 8, reach)


def _bessel(nu: sp.Rational, u: sp.Expr, reach: int) -> sp.Expr:
    """2 u^ν K_ν(2u)/Γ(ν), up to u^reach."""
    count = reach // 2 + 1
    regular = (
        u ** (2 * j) / (sp.factorial(j) * sp.rf(1 - nu, j)) for j in range(min(count, nu) if nu.is_Integer else count)
    )

    def singular(j: int) -> sp.Expr:
        if not nu.is_Integer:
            return -sp.gamma(1 - nu) / (sp.gamma(1 + nu) * sp.rf(1 + nu, j))
        digammas = sp.harmonic(j) + sp.harmonic(nu + j) - 2 * sp.EulerGamma
        return (-1) ** nu * (digammas - 2 * sp.log(u)) / (sp.factorial(nu - 1) * sp.factorial(nu + j))

    later = (singular(j) * u ** (2 * (nu + j)) / sp.factorial(j) for j in range(count) if 2 * (nu + j) <= reach)
    return sp.Add(*regular, *later)
