"""What the Newton polyhedron says: an upper bound always, and the order itself where it is non-degenerate.

On a face, each factor has an initial form. If those that vanish at a real point with no zero coordinate always have
independent gradients there, then they are coordinates in the toric chart of that face, and K is a sum of monomials.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations, product

from derive.asymptotics.singular.charts import Chart, Product
from derive.asymptotics.singular.polyhedra import (
    EMPTY,
    NO_ZERO,
    UNKNOWN,
    Order,
    Ray,
    Vector,
    dot,
    lowest,
    monomial_order,
    rank,
    rays,
    steepest,
)
from derive.asymptotics.singular.polynomials import Polynomial
from derive.asymptotics.singular.reals import Condition, solution

_MOST_VARIABLES, _MOST_FACTORS, _MOST_CORNERS, _MOST_FACES = 6, 3, 60, 400


def _corners(f: Polynomial, variables: list[int]) -> tuple[Vector, ...]:
    return lowest(tuple(Fraction(m[x]) for x in variables) for m in f.monomials)


def newton_bound(chart: Chart) -> Order:
    """K is at most the sum of its monomials in the coordinates that vanish. EMPTY if that gives no bound."""
    variables, weight = sorted(chart.zero), dict(chart.weight)
    exponents: list[Vector] = []
    for term in chart.terms:
        choices = [[[power * k for k in m] for m in _corners(f, variables)] for f, power in term]
        if math.prod(map(len, choices)) > _MOST_CORNERS:
            return EMPTY
        zeros = [Fraction(0)] * len(variables)
        exponents += [
            tuple(sum(x, Fraction(0)) for x in zip(zeros, *choice, strict=True)) for choice in product(*choices)
        ]
    if len(lowest(exponents)) > _MOST_CORNERS:
        return EMPTY
    axes = [chart.ring.coordinates[x] for x in variables]
    order = monomial_order(exponents, tuple(weight.get(x, Fraction(0)) + 1 for x in axes))
    return EMPTY if order == UNKNOWN else order


def nondegenerate(chart: Chart) -> Order | None:
    """The order of a chart that is one point, with no walls but coordinate planes. None if a face is degenerate."""
    factors = [f for f in chart.factors if f.coordinate is None]
    variables = sorted({x for f in chart.factors for x in f.variables})
    planes = [chart.ring.coordinates[x] for x in variables]
    if not (
        chart.zero.issuperset(variables)
        and 2 < len(variables) <= _MOST_VARIABLES
        and len(factors) <= _MOST_FACTORS
        and not chart.conditions()
        and all(edge.issubset(planes) for _, edge in chart.walls)
        and all(power >= 0 for _, power in chart.weight)
    ):
        return None
    torus = [Condition("distinct", (x,)) for x in planes] + [Condition(">", tuple(e), s) for s, e in chart.walls]
    cones = _cones(factors, variables)
    if cones is None or not solution(torus):
        return None
    best = NO_ZERO
    for cone in cones:
        inner = tuple(map(sum, zip(*cone, strict=True)))
        forms = {f: _initial(f, variables, inner) for f in factors}
        for vanishing in _subsets([f for f in factors if len(forms[f].monomials) > 1]):
            initial = [forms[f] for f in vanishing]
            # Signs on the closed cone are those of the orthant, so a zero of the forms is reached from inside it.
            zeros = torus + [Condition("=", (form,)) for form in initial]
            if initial and (found := solution(zeros)) is not None and not found:
                continue
            if initial and (found is None or solution(zeros + _dependent(initial, variables)) is not False):
                return None
            best = min(best, _order_on(chart, variables, cone, vanishing))
    return best


def _subsets(items: list[Polynomial]) -> Iterator[tuple[Polynomial, ...]]:
    return (subset for size in range(len(items) + 1) for subset in combinations(items, size))


def _cones(factors: list[Polynomial], variables: list[int]) -> list[list[Ray]] | None:
    """The rays of the normal cone of each compact face of the sum of the polyhedra."""
    n, corners = len(variables), [_corners(f, variables) for f in factors]
    if sum(map(len, corners)) > _MOST_CORNERS:
        return None
    rows, masks = list[Ray](), []
    for j, points in enumerate(corners):
        masks.append(((1 << len(points)) - 1) << (n + len(factors) + len(rows)))
        rows += [(*map(int, m), *(-int(k == j) for k in range(len(factors)))) for m in points]
    lifted = [(ray[:n], tight) for ray, tight in rays(n + len(factors), rows) if all(tight & mask for mask in masks)]
    faces = {tight for _, tight in lifted}
    fresh = set(faces)
    while fresh and len(faces) <= _MOST_FACES:
        fresh = {both for a in fresh for _, b in lifted if all((both := a & b) & mask for mask in masks)} - faces
        faces |= fresh
    compact = sorted(face for face in faces if not face & ((1 << n) - 1))
    return None if fresh else [[ray for ray, tight in lifted if tight & face == face] for face in compact]


def _degree(f: Polynomial, variables: list[int], ray: Ray) -> int:
    return min(dot(ray, (m[x] for x in variables)) for m in f.monomials)


def _initial(f: Polynomial, variables: list[int], ray: Ray) -> Polynomial:
    degree = _degree(f, variables, ray)
    return f.keeping(m for m in f.monomials if dot(ray, (m[x] for x in variables)) == degree)


def _dependent(forms: list[Polynomial], variables: list[int]) -> list[Condition]:
    ring = forms[0].ring

    def minor(rows: list[Polynomial], columns: tuple[int, ...]) -> Polynomial:
        total = ring.context.constant(int(not rows))
        for k, x in enumerate(columns):
            total += (-1) ** k * rows[0].raw.derivative(x) * minor(rows[1:], columns[:k] + columns[k + 1 :]).raw
        return ring.of(total)

    return [Condition("=", (minor(forms, columns),)) for columns in combinations(variables, len(forms))]


def _order_on(chart: Chart, variables: list[int], cone: list[Ray], vanishing: tuple[Polynomial, ...]) -> Order:
    """With a coordinate for each ray, and one for each factor whose initial form vanishes."""

    def exponents(term: Product) -> Vector:
        along = (sum((power * _degree(f, variables, ray) for f, power in term), Fraction(0)) for ray in cone)
        return (*along, *(dict(term).get(f, Fraction(0)) for f in vanishing))

    flat = [*map(sum, cone), *(1 for _ in vanishing)]
    measure = tuple(k + power for k, power in zip(flat, exponents(chart.weight), strict=True))
    threshold, directions = steepest(lowest(map(exponents, chart.terms)), measure)
    # The rays of a cone need not be independent.
    images = [[*(dot(w, column) for column in zip(*cone, strict=True)), *w[len(cone) :]] for w in directions]
    return Order(threshold, 1 - rank(images)) if directions else NO_ZERO
