"""A zero of a closed Δ in one parameter, one side at a time. This covers edges, and zeros of the prior or of J.

If Δ ≈ C t^γ and the prior's density ≈ c t^(a - 1) at a distance t, that side adds c Γ(a/γ) / (γ (mC)^(a/γ)).
"""

from dataclasses import dataclass

import sympy as sp

from derive.algebra.calculus import leading_term, one_sided
from derive.algebra.domain import Domain
from derive.algebra.forms import logarithm
from derive.asymptotics.regions import Region
from derive.errors import Undecided


@dataclass(frozen=True)
class Side:
    direction: int
    gamma: sp.Expr
    coefficient: sp.Expr
    d: sp.Expr
    log_mass: sp.Expr


def sides(delta: sp.Expr, region: Region, zero: sp.Expr) -> list[Side]:
    """The sides of the zero that lie in the region."""
    ((w, low, high),) = ((r.variable, r.low, r.high) for r in region.domain.ranges)
    t, found, plain = sp.Dummy("t", positive=True), [], Domain()
    for direction, room in ((-1, zero - low), (1, high - zero)):
        if plain.sign(room) != 1:
            continue
        near = (
            one_sided(f.xreplace({w: zero + direction * t}), t, plain, {})
            for f in (region.rewrite(delta), region.density)
        )
        (coefficient, gamma), (density, power) = (leading_term(f, t, plain, {}) for f in near)
        if gamma == sp.oo or not gamma > 0:
            raise Undecided("Δ does not grow like a power of the distance from its zero")
        if power != sp.oo:
            d = (power + 1) / gamma
            log_mass = logarithm(density * sp.gamma(d) / gamma, plain) - d * logarithm(coefficient, plain)
            found.append(Side(direction, gamma, coefficient, d, log_mass))
    return found
