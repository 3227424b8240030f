"""Laplace's method where the parameters are redundant, so that the zeros of Δ form a manifold.

With the redundant parameters held fixed the zeros are isolated. Their shares are then integrated over those parameters.
"""

from dataclasses import replace

import sympy as sp

from derive.algebra.branches import only_where
from derive.algebra.domain import Domain, Point, Range
from derive.algebra.forms import compact
from derive.algebra.rank import vanishes_at
from derive.asymptotics.atlas import Atlas, Chart
from derive.asymptotics.expansion import Expansion
from derive.asymptotics.regions import Region
from derive.asymptotics.zeros import System, candidates
from derive.errors import Undecided
from numeric.inert import nesting
from numeric.switches import irreducible

_MOST_REDUNDANT = 2


def mass_along(atlas: Atlas, chart: Chart, found: Expansion, home: Chart) -> sp.Expr:
    """m^d ∫dw exp(-mΔ) over the chart as m → ∞. It is a function of w* in `home`, unless w* is given."""
    region, redundant = chart.region, found.redundant
    if found.log_volume is None or nesting(found.log_volume) > 1 or len(redundant) > _MOST_REDUNDANT or region.counted:
        raise Undecided("the zeros of Δ are not isolated, and the integral along them was not found")
    systems = atlas.systems(chart, home)
    known, sample = (systems[0].known, systems[0].sample) if systems else (Domain(), {})
    ranges = tuple(_widest(region, w) for w in redundant)
    total = sp.S.Zero
    for zero in _sections(atlas, chart, home, redundant):
        gaps = [gap.xreplace(zero) for gap in region.domain.gaps()]
        gaps += [p.base for x in zero.values() for p in x.atoms(sp.Pow) if not p.exp.is_integer]
        around = known + Domain(ranges)
        if any(around.sign(gap) == -1 for gap in gaps) or not _is_zero(atlas, chart, zero, gaps, ranges, sample):
            continue
        unsettled = [gap for gap in gaps if around.sign(gap) != 1]
        local = compact((region.density * sp.exp(found.log_volume)).xreplace(zero), around.given(*gaps))
        total += Region(Domain(ranges), (sp.S.One,) * len(ranges)).integral(only_where(local, unsettled), known)
    return total


def _widest(region: Region, w: sp.Symbol) -> Range:
    """Its range, or where that depends on other parameters, the whole line."""
    (r,) = (r for r in region.domain.ranges if r.variable == w)
    return Range(w, -sp.oo if r.low.free_symbols else r.low, sp.oo if r.high.free_symbols else r.high)


def _sections(atlas: Atlas, chart: Chart, home: Chart, redundant: tuple[sp.Symbol, ...]) -> list[Point]:
    """The other parameters as functions of the redundant ones."""
    unknowns = tuple(w for w in chart.region.domain.variables if w not in redundant)
    held = {w: chart.region.domain.samples(1, seed=13)[0][w] for w in redundant}

    def solved(system: System) -> list[Point]:
        factors = irreducible(system.scalar_equations())
        if any(f.has(*redundant) and not f.has(*unknowns) and not system.unknown.sign(f) for f in factors):
            raise Undecided("the zeros of Δ are not isolated, and are no graph over the redundant parameters")
        return candidates(replace(system, sample=system.sample | held), unknowns)

    try:
        found = [zero for system in atlas.systems(chart, home) for zero in solved(system)]
    except Undecided:
        found = [zero for system in atlas.systems(chart, home, thorough=True) for zero in solved(system)]
    probe = held | {star: home.region.point.get(w, sp.S.Zero) for w, star in atlas.model.stars.items()}
    distinct: list[Point] = []
    for zero in found:
        if not any(all(vanishes_at(zero[w] - other[w], probe) for w in zero) for other in distinct):
            distinct.append(zero)
    return distinct


def _is_zero(
    atlas: Atlas, chart: Chart, zero: Point, gaps: list[sp.Expr], ranges: tuple[Range, ...], sample: Point
) -> bool:
    """Whether Δ vanishes on this candidate, where it lies in the chart."""
    stars = atlas.model.stars
    star = {w: sample[stars[w]] for w in stars if stars[w] in sample}
    points = Domain(ranges).given(*(gap.xreplace(sample) for gap in gaps if gap.has(*(r.variable for r in ranges))))
    verdicts = set()
    for held in points.samples(3, margin=0.01):
        w = held | {v: x.xreplace(held | sample) for v, x in zero.items()}
        w |= {v: value.xreplace(w) for v, value in chart.region.atoms}
        if chart.region.reaches(w):
            verdicts.add(atlas.is_zero_of_delta(w, star))
    if len(verdicts) != 1:
        raise Undecided("the zeros of Δ are not isolated, and could not all be followed")
    return verdicts.pop()
