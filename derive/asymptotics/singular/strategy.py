"""Which move to make next. No choice here can make an answer wrong, but a poor one can leave it unfinished.

In two variables the moves end: the points at which the factors do not cross normally are finitely many, each is solved
for, and blowing up such points resolves any plane curve.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations, islice

from derive.asymptotics.singular.charts import Chart, Product, at_roots, blown_up, split, straightened
from derive.asymptotics.singular.polynomials import Polynomial
from derive.asymptotics.singular.symmetry import are_alike

_FEW = 4
STYLES = 3
"""The ways to choose a centre."""


@dataclass(frozen=True)
class Singular:
    """These factors vanish at every point of the chart, with dependent gradients. The last is the first to fail."""

    factors: list[Polynomial]


def advanced(chart: Chart) -> list[Chart] | Singular | None:
    """The charts after a move that is no blow-up. None if the factors cross normally."""
    if (solved := _by_linear_equation(chart)) is not None:
        return solved
    if is_finite(chart) and (solved := _by_elimination(chart)) is not None:
        return solved
    leading, later = _ranked(chart)
    slopes = [(f, x, f.derivative(x)) for f in leading for x in sorted(f.variables - chart.axes) if f.degrees[x] == 1]
    slopes.sort(key=lambda entry: entry[2].size[:2])
    for f, x, slope in slopes:
        if chart.is_unit(slope) and (x not in chart.zero or f.on(chart.zero).is_zero):
            return [straightened(chart, f, x)]
    for f, _, slope in slopes:
        if not (chart.is_unit(slope) or chart.vanishes(slope)) and len(slope.on(chart.zero).variables) < 2:
            return split(chart, slope if chart.vanishes(f) or len(f.on(chart.zero).variables) > 1 else f)
    return _by_gradients(chart, leading + later)


def is_finite(chart: Chart) -> bool:
    """Whether it has several equations in two variables. Resultants solve those faster than Z3 decides them."""
    return len(chart.equations) > 1 and len({x for e in chart.equations for x in e.variables}) <= 2


def _ranked(chart: Chart) -> tuple[list[Polynomial], list[Polynomial]]:
    """The factors that are no coordinates: those of the largest terms, and the others."""

    def monomial(term: Product) -> dict[Polynomial, Fraction]:
        return {f: power for f, power in term if f.coordinate is not None}

    def is_below(a: Product, b: Product) -> bool:
        low, high = monomial(a), monomial(b)
        return low != high and all(high.get(f, 0) >= power for f, power in low.items())

    unfinished = [term for term in chart.terms if len(monomial(term)) < len(term)]
    first = {f for term in unfinished if not any(is_below(other, term) for other in unfinished) for f, _ in term}
    pending = [f for f in chart.factors if f.coordinate is None]
    leading = [f for f in pending if f in first] or pending
    return leading, [f for f in pending if f not in leading]


def _by_linear_equation(chart: Chart) -> list[Chart] | None:
    for e in sorted(chart.equations, key=lambda e: e.size):
        if len(e.factors) > 1:
            return split(chart, e)
        for x in sorted(e.variables, key=lambda x: (x in chart.axes, x)):
            if e.degrees[x] == 1 and chart.is_unit(e.derivative(x)):
                if e.variables == {x}:
                    return list(at_roots(chart, x))
                return split(chart, chart.ring.coordinates[x]) if x in chart.axes else [straightened(chart, e, x)]
    return None


def _by_gradients(chart: Chart, factors: list[Polynomial]) -> list[Chart] | Singular | None:
    """Elimination in the Jacobian, with a case for each pivot that may vanish."""
    ring, columns = chart.ring, sorted({x for f in factors for x in f.variables} - chart.axes)
    pivots: list[tuple[int, list[Polynomial]]] = []
    for k, f in enumerate(factors):
        if not chart.vanishes(f):
            return split(chart, f)
        row = [f.derivative(x).on(chart.zero) for x in columns]
        for j, pivot in pivots:
            if not row[j].is_zero:
                pairs = zip(row, pivot, strict=True)
                row = [ring.of(a.raw * pivot[j].raw - b.raw * row[j].raw, chart.modulus) for a, b in pairs]
        if not (live := [j for j, entry in enumerate(row) if not chart.vanishes(entry)]):
            involved = factors[: k + 1]
            for x in sorted(chart.axes - chart.zero):
                if any(not chart.vanishes(g.derivative(x)) for g in involved):
                    return split(chart, ring.coordinates[x])
            return Singular(involved)
        j = min(live, key=lambda j: (not chart.is_unit(row[j]), row[j].size))
        if not chart.is_unit(row[j]):
            return split(chart, row[j])
        pivots.append((j, row))
    return None


def past(chart: Chart, singular: Singular, style: int) -> list[Chart] | None:
    """The charts at the solutions of the equations, or else those of a blow-up. None if neither can be had."""
    flat = [f for f in singular.factors if f.on(chart.zero).is_zero]
    if len(flat) < len(singular.factors):
        if (solved := _by_elimination(chart)) is not None:
            return solved
        if singular.factors[-1] not in flat:
            return None
    last = singular.factors[-1]
    leading = [f for f in _ranked(chart)[0] if f.on(chart.zero).is_zero]
    targets = [last] if style == 1 else list(dict.fromkeys([*flat, *leading]))
    centre = _centre(targets, chart.zero, style)
    # A chart that a symmetry takes to an earlier one has no points that those before it lack.
    return [
        child
        for k, child in enumerate(blown_up(chart, centre))
        if k == 0 or chart.ring.size < _FEW or not are_alike(chart, centre, centre[0], centre[k])
    ]


def _by_elimination(chart: Chart) -> list[Chart] | None:
    equations = sorted(chart.equations, key=lambda e: e.size)
    for e in equations:
        if len(e.variables) == 1:
            return list(at_roots(chart, min(e.variables)))
    for e in equations:
        for x in sorted(e.variables):
            if e.degrees[x] == 1 and not chart.vanishes(slope := e.derivative(x)) and not chart.is_unit(slope):
                return split(chart, slope)
    for e, g in combinations(equations, 2):
        for x in sorted(e.variables & g.variables, key=lambda x: e.degrees[x] * g.degrees[x]):
            if len(e.variables | g.variables) <= 3:
                resultant = chart.ring.of(e.raw.resultant(g.raw, x), chart.modulus)
                if not chart.vanishes(resultant):
                    return [replace(chart, equations=chart.equations | {resultant})]
    return None


def _centre(factors: list[Polynomial], zero: frozenset[int], style: int) -> list[int]:
    """Few coordinates, along which the factors vanish to a high order. What stays linear can be solved for later."""
    degrees = {x: max(f.degrees[x] for f in factors) for f in factors for x in f.variables & zero}

    def order(centre: frozenset[int]) -> int:
        return sum(min(sum(m[x] for x in centre) for m in f.monomials) for f in factors)

    equimultiple, deepest = frozenset(degrees), order(frozenset(degrees))
    for x in sorted(degrees, key=lambda x: (degrees[x], x)):
        if order(equimultiple - {x}) == deepest:
            equimultiple -= {x}
    if style == 2:
        return sorted(equimultiple)
    supports = {frozenset(x for x in degrees if m[x]) for f in factors for m in f.monomials}
    covers = islice(_covers(sorted(supports, key=lambda s: (len(s), sorted(s))), frozenset()), 200)

    def merit(centre: frozenset[int]) -> tuple[Fraction, int, int]:
        return Fraction(order(centre), len(centre)), -len(centre), sum(degrees[x] for x in centre)

    return sorted(max([*covers, equimultiple], key=merit))


def _covers(supports: list[frozenset[int]], chosen: frozenset[int]) -> Iterator[frozenset[int]]:
    """Sets that meet every one of the supports."""
    if not supports:
        yield chosen
        return
    barred: set[int] = set()
    for x in sorted(supports[0]):
        yield from _covers(sorted((s - barred for s in supports if x not in s), key=len), chosen | {x})
        barred.add(x)
