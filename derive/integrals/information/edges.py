"""A prior's range in pieces that suit a quadrature, and how an integrand behaves towards its ends."""

import math
from functools import lru_cache

import mpmath
import sympy as sp

from derive.algebra.branches import branch_switches, cells, on
from derive.algebra.domain import Domain
from derive.errors import Undecided
from derive.model.laws import Continuous
from numeric.evaluate import values_at

_STEEP = 0.15


def towards(log: sp.Expr, w: sp.Symbol, end: sp.Expr, side: int, decades: tuple[int, int]) -> list[mpmath.mpf]:
    """The logarithm of an integrand over that of the distance, so many decades towards the end."""
    gaps = [sp.Integer(10) ** (-k if end.is_finite else k) for k in decades]
    points = [{w: end + side * gap if end.is_finite else -side * gap} for gap in gaps]
    return [x + mpmath.log(gap) for x, gap in zip(values_at(log, points, 40), gaps, strict=True)]


def _power(part: Continuous, w: sp.Symbol, end: sp.Expr, side: int) -> int:
    """About 1/a, if the mass within x of the end is like x^a for a small a."""
    if not end.is_finite:
        return 1
    near, nearer = towards(sp.log(part.weight), w, end, side, (20, 30))
    a = float(near - nearer) / math.log(1e10)
    return math.ceil(1 / a - 1e-3) if 1e-9 < a < _STEEP else 1


def is_vague(part: Continuous, w: sp.Symbol) -> bool:
    return max(_power(part, w, part.low, 1), _power(part, w, part.high, -1)) > 1


def stretches(f: sp.Expr, part: Continuous, w: sp.Symbol) -> list[tuple[sp.Expr, Continuous]]:
    """Cut where f has a `where`, if those points can be found. SymPy mangles a condition that holds another."""
    domains = [Domain().extended(w, part.low, part.high)]
    try:
        for switch in branch_switches(sp.Tuple(*sp.ordered(f.atoms(sp.Piecewise)))):
            domains = [cell for domain in domains for cell in cells(domain, switch)]
    except Undecided:
        return [(f, part)]
    return [(on(cell, f), Continuous(part.weight, cell.ranges[0].low, cell.ranges[0].high)) for cell in domains]


@lru_cache(maxsize=256)
def charts(part: Continuous, w: sp.Symbol) -> list[tuple[sp.Expr, Continuous]]:
    """The parameter as a function of a new w, and the density of that, for each piece of the range.

    Half of the mass of Beta(1/100, 1/100) lies within 1e-30 of an end, where no quadrature in w itself would look.
    """
    ends = [(end, side, _power(part, w, end, side)) for end, side in ((part.low, 1), (part.high, -1))]
    if all(power == 1 for *_, power in ends):
        return [(w, part)]
    middle = (part.low + part.high) / 2
    middle = middle if middle.is_finite else next(end + side for end, side, _ in ends if end.is_finite)
    found = []
    for end, side, power in ends:
        if power == 1:
            found.append((w, Continuous(part.weight, *(end, middle)[::side])))
            continue
        place = end + (middle - end) * w**power
        weight = part.weight.xreplace({w: place}) * abs(middle - end) * power * w ** (power - 1)
        found.append((place, Continuous(weight, sp.S.Zero, sp.S.One)))
    return found
