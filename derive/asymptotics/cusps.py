"""Cusps and poles in an input, read from how fast the law changes beside them.

At a distance r from the break point, let the Fisher information for a shift of the input be about K r^p.

    p > -1:       harmless
    p = -1:       Δ ≈ (K₊ + K₋) t² ln(1/|t|) / 8
    -2 < p < -1:  √P has a singular part a r^β with β = 1 + p/2 and |a|² = K/(4β²), as at a cusp in the output
    p ≤ -2:       inputs with K r^p t² > 1 tell the two laws apart, so γ = -2/p.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import methodcaller

import sympy as sp

from derive.algebra.branches import branch_switches
from derive.algebra.calculus import leading_term
from derive.algebra.domain import Domain, Point
from derive.algebra.forms import compact, raised
from derive.asymptotics.faces import Laws
from derive.distance.divergences import squared_hellinger
from derive.distance.fisher import local_fisher
from derive.errors import Undecided
from numeric.inert import Integral

DISTANCE = sp.Dummy("r", positive=True)
_NEAR = sp.Rational(1, 1000)


@dataclass(frozen=True)
class Cusp:
    """It adds the input's density × coefficient × |t|^gamma to Δ. Unless `exact`, the coefficient is unknown.

    The information beside it is strength × r^power.
    """

    strength: sp.Expr
    power: sp.Expr
    gamma: sp.Expr
    coefficient: sp.Expr
    exact: bool = True


def singular_cost(beta: sp.Expr, squares: sp.Expr, product: sp.Expr) -> sp.Expr:
    """C in Δ ≈ C |t|^(1 + 2β), from |a₊|² + |a₋|² and a₊·a₋."""
    cosine = sp.cos(sp.pi * beta)
    return sp.gamma(1 + beta) ** 2 * (squares - 2 * product * cosine) / (2 * sp.gamma(2 + 2 * beta) * cosine)


def cusp(sides: tuple[Laws, Laws], domain: Domain, point: Point, sign: Callable[[sp.Expr], int]) -> Cusp | None:
    """None if it is harmless. The laws of each side are functions of DISTANCE."""
    near = domain.extended(DISTANCE, sp.S.Zero, _NEAR)
    terms = [term for laws in sides if (term := _information(laws, near, domain, point))[1] != sp.oo]
    if not terms:
        return None
    p = terms[0][1] if sign(terms[0][1] - terms[-1][1]) <= 0 else terms[-1][1]
    if (excess := sign(p + 1)) == 1:
        return None
    sizes = [size for size, own in terms if sign(own - p) == 0]
    total = sp.Add(*sizes)
    if excess == 0:
        return Cusp(total, p, sp.S(2), total / 8)
    if sign(p + 2) == 1:
        beta = 1 + p / 2
        squares, gamma = total / (4 * beta**2), 3 + p
        product = sp.S.Zero if len(sizes) == 1 else _overlap(sides, squares, beta, near, domain, point)
        found = None if product is None else singular_cost(beta, squares, product)
    else:
        gamma, found = -2 / p, _in_the_limit(sides, -p / 2, domain, point)
    return Cusp(total, p, gamma, sp.S.One if found is None else found, found is not None)


def _information(laws: Laws, near: Domain, domain: Domain, point: Point) -> tuple[sp.Expr, sp.Expr]:
    along = {DISTANCE: sp.S.One}
    information = sp.Add(*(local_fisher(law, along, along, near) for law in laws))
    hidden = (*information.atoms(sp.Integral, sp.Sum), *branch_switches(information))
    if any(node.has(DISTANCE) for node in hidden):
        raise Undecided("how fast the law changes beside a moving cusp or pole in an input could not be found")
    return leading_term(information, DISTANCE, domain, point)


def _between(first: Laws, second: Laws, domain: Domain) -> sp.Expr | None:
    each = [squared_hellinger(p, q, domain).closed for p, q in zip(first, second, strict=True)]
    return None if None in each else 1 - sp.Mul(*(1 - distance for distance in each if distance is not None))


def _overlap(
    sides: tuple[Laws, Laws], squares: sp.Expr, beta: sp.Expr, near: Domain, domain: Domain, point: Point
) -> sp.Expr | None:
    """a₊·a₋, since the laws at equal distances on the two sides are |a₊ - a₋|² r^(2β)/2 apart."""
    if (apart := _between(*sides, near)) is None:
        return None
    try:
        size, order = leading_term(apart, DISTANCE, domain, point)
    except Undecided:
        return None
    return squares / 2 - (size if (order - 2 * beta).expand() == 0 else 0)


def _in_the_limit(sides: tuple[Laws, Laws], steepness: sp.Expr, domain: Domain, point: Point) -> sp.Expr | None:
    """∫du of the squared Hellinger distance between the laws at r = u k and r + k^steepness, as k → 0."""
    if not steepness.is_Rational:
        return None
    u, k, other = (sp.Dummy(name, positive=True) for name in "uks")
    near = domain.extended(DISTANCE, sp.S.Zero, _NEAR).extended(other, sp.S.Zero, _NEAR)
    stretches = [(laws, laws, u * k + k**steepness, sp.oo) for laws in sides]
    stretches += [(*sides, (1 - u) * k, sp.S.One)] * (steepness == 1)
    total = sp.S.Zero
    for first, second, place, end in stretches:
        moved = tuple(law.rewritten(methodcaller("xreplace", {DISTANCE: other})) for law in second)
        if (apart := _between(first, moved, near)) is None:
            return None
        inside, at = domain.extended(u, sp.S.Zero, end), point | {u: sp.Rational(3, 7)}
        try:
            limit, order = leading_term(apart.xreplace({DISTANCE: u * k, other: place}), k, inside, at)
        except Undecided:
            return None
        if order == 0:
            total += _area(limit, u, end, steepness, inside)
    return None if total == 0 else total


def _area(limit: sp.Expr, u: sp.Symbol, end: sp.Expr, steepness: sp.Expr, domain: Domain) -> sp.Expr:
    """Where the laws are asymptotically normal, the limit is 1 - exp(-A u^(-2 steepness))."""
    affinity = sp.powsimp(sp.expand_mul(1 - limit))
    if steepness > 1 and isinstance(affinity, sp.exp):
        scale = compact(-affinity.exp * u ** (2 * steepness), domain)
        if not scale.has(u):
            return raised(scale, 1 / (2 * steepness), domain) * sp.gamma(1 - 1 / (2 * steepness))
    return Integral(compact(limit, domain), (u, 0, end))
