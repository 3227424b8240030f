"""d and the constant at one w*. Here nothing is generic, so every zero of Δ must be found and looked at."""

import math
from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.algebra.forms import compact, logarithm
from derive.algebra.rank import vanishes_at
from derive.asymptotics.atlas import Atlas, Chart
from derive.asymptotics.constants import concluded, log_sum
from derive.asymptotics.fibres import mass_along
from derive.asymptotics.narration import shown
from derive.asymptotics.regions import Region
from derive.asymptotics.shares import Share, shares_of
from derive.asymptotics.tameness import is_tame
from derive.asymptotics.zeros import Equation, System, candidates, is_regular_fibre
from derive.errors import Undecided
from derive.language.printing import display
from derive.language.steps import step
from derive.results import Dimension
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import values_at
from numeric.switches import irreducible


def pointwise(atlas: Atlas, start: Dimension, local: bool) -> Iterator[Dimension]:
    if atlas.truth is not None and (atlas.model.uses_truth or local):
        star = {parameter.symbol: atlas.truth[parameter.symbol] for parameter in atlas.parameters}
        if atlas.is_potential and not atlas.is_zero_of_delta(star):
            raise Undecided("the potential does not vanish at w*")
    elif zeros := _zeros(atlas, None):
        star = zeros[0]
    else:
        raise Undecided("the potential has no zero in the support of the prior, so F grows like m")
    shares = shares_of(atlas, star)
    first = min(shares, key=lambda share: share.order)
    result = replace(start, status="proved", d=first.d, loglog=first.loglog, gamma=first.gammas, leading=first.leading)
    result = replace(result, steps=(*start.steps, *first.steps))
    if local:
        yield _summed(result, shares, "Laplace's method in a small neighbourhood of w*")
        return
    # No other zero can make d negative.
    bound = replace(result, status="bound", reason="the other zeros of Δ have not been looked at")
    yield concluded(result, None, "Δ = 0 on a set of positive prior mass") if first.order == (0, 0) else bound
    try:
        if first.flat and first.gammas and len(atlas.charts) == 1:
            yield _along_manifold(atlas, result, first)
            return
        if dead := [
            chart for chart in atlas.charts if chart.is_constant and atlas.is_zero_of_delta(chart.representative())
        ]:
            mass = compact(sp.Add(*(chart.region.integral(sp.S.One) for chart in dead)), Domain())
            told = step(
                "Δ = 0 ‹on a set of prior mass› {}", mass, because="P_w does not depend on w there, and equals P_w*"
            )
            result = replace(result, d=sp.S.Zero, loglog=sp.S.Zero, gamma=(), steps=(*start.steps, told))
            yield concluded(result, -logarithm(mass, Domain()), "the integral tends to that mass")
            return
        others = [zero for zero in _zeros(atlas, star) if not _same(zero, star)]
        if first.d != 0:
            _check_far_away(atlas, star)
        shares += [share for zero in others for share in shares_of(atlas, zero)]
    except (Undecided, OutOfReach) as why:
        if first.order == (0, 0):
            return
        reason = f"another zero of Δ could make d smaller: {why}. With --local, only w* itself counts"
        yield replace(bound, reason=reason, steps=(*bound.steps, step("d ≤ {}", first.d, because=reason)))
        return
    places = "; ".join(shown(zero) for zero in others[:8])
    more = f" and {len(others) - 8} more" if len(others) > 8 else ""
    yield _summed(
        result,
        shares,
        f"Laplace's method, with the other zeros of Δ at {places}{more}"
        if others
        else "Laplace's method at the only zero of Δ",
    )


def _summed(result: Dimension, shares: list[Share], because: str) -> Dimension:
    first = min(shares, key=lambda share: share.order)
    logs = [share.log_mass for share in shares if share.order == first.order]
    known = [log for log in logs if log is not None]
    result = replace(result, d=first.d, loglog=first.loglog, gamma=first.gammas)
    return concluded(result, -log_sum(known, Domain()) if len(known) == len(logs) else None, because)


def _same(a: Point, b: Point) -> bool:
    return all(vanishes_at(a[w] - b[w], {}) for w in a)


def _zeros(atlas: Atlas, star: Point | None) -> list[Point]:
    """All the zeros of Δ outside the regions where the law is constant."""
    live = [chart for chart in atlas.charts if not chart.is_constant]
    for chart in live:
        _check_idle(chart)
    if atlas.is_potential:
        found = [zero for chart in live for zero in _zeros_of_potential(atlas, chart)]
    else:
        assert star is not None
        homes = [chart for chart in live if chart.region.reaches(star)]
        if any(chart.breaks != home.breaks for chart in live for home in homes) or (
            live and not homes and any(c.breaks != [[]] * len(c.breaks) for c in live)
        ):
            raise Undecided("the break points differ between parts of the prior")
        home = homes[0] if homes else next(chart for chart in atlas.charts if chart.region.reaches(star))
        home = replace(home, region=replace(home.region, centre=tuple((w, star[w]) for w in home.region.free)))
        found = [zero for chart in live for zero in atlas.zeros(chart, home) if _lies_in(zero, chart.region)]
    zeros: list[Point] = []
    for zero in found:
        if not any(_same(zero, other) for other in zeros) and atlas.is_zero_of_delta(zero):
            zeros.append(zero)
    return zeros


def _check_idle(chart: Chart) -> None:
    """That one value of the idle parameters stands for all."""
    region = chart.region
    ends = sp.Tuple(*(end for r in region.domain.ranges for end in (r.low, r.high)))
    tied = any(f.has(*chart.idle) and f.free_symbols - set(chart.idle) for f in region.densities)
    if chart.idle and (tied or ends.free_symbols):
        raise Undecided("the zeros of Δ are not isolated, and the model changes its form along them")


def _lies_in(zero: Point, region: Region) -> bool:
    return all(x == x for x in (values_at(value, [{}], 15)[0] for value in zero.values())) and region.reaches(zero)


def _zeros_of_potential(atlas: Atlas, chart: Chart) -> list[Point]:
    region = chart.region
    if len(region.free) == 1:
        equations = tuple(Equation(factor, sp.S.Zero) for factor in irreducible([region.rewrite(atlas.delta.formula)]))
        systems = [System((equation,), region.domain, Domain(), {}, {}, False) for equation in equations]
        found = [zero | dict(region.atoms) for system in systems for zero in candidates(system)]
        found += [
            {r.variable: end} | dict(region.atoms)
            for r in region.domain.ranges
            for end in (r.low, r.high)
            if end.is_finite
        ]
    else:
        found = atlas.zeros(chart, chart if atlas.truth is None else replace(chart, region=region.around(atlas.truth)))
    return [zero for zero in found if _lies_in(zero, region)]


def _check_far_away(atlas: Atlas, star: Point) -> None:
    """A zero at infinity is no solution of any equation, but a heavy-tailed prior feels it."""
    for r in atlas.model.domain.ranges:
        for end in (r.low, r.high):
            if r.variable in star and end in (sp.oo, -sp.oo):
                # A count may be the number of terms in Δ, so it is not taken as far.
                steps = [r.parts[0][2] * k for k in (100, 1000)] if r.parts and r.parts[0][2] else [10**6, 10**12]
                points = [star | {r.variable: star[r.variable] + sp.sign(end) * size} for size in steps]
                near, far = values_at(atlas.delta.formula, points, 3, Budget(5e6))
                if far < near / 2 or far < 1e-9:
                    raise Undecided(f"Δ tends to 0 as {r.variable.name} → {display(end)}")


def _along_manifold(atlas: Atlas, result: Dimension, share: Share) -> Dimension:
    assert share.chart is not None and share.gammas is not None
    (chart,), because = atlas.charts, "the zeros of Δ form a smooth manifold, at every point of which Δ grows alike"
    if len(set(share.gammas)) > 1:
        raise Undecided("the zeros of Δ are not isolated, and the model changes its form along them")
    if not all(is_regular_fibre(system, len(share.gammas)) for system in atlas.systems(chart, share.chart)):
        raise Undecided("the zeros of Δ are not isolated, and some of them may be singular")
    try:
        mass = mass_along(atlas, chart, atlas.expansion(chart), share.chart)
    except Undecided:
        mass = None
    if mass is not None and (found := concluded(result, -sp.log(mass), because)).constant_value is not None:
        return found
    domain = chart.region.domain
    bounded = all(
        math.isfinite(end) for ends in (*domain.box.values(), domain.enclosure(chart.region.density)) for end in ends
    )
    if not bounded and not all(is_tame(parameter.law) for parameter in atlas.parameters):
        raise Undecided("the zeros of Δ are not isolated, and the prior may have a pole or a heavy tail along them")
    return concluded(result, None, because, ("the integral of the prior along that manifold converges",))
