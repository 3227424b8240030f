"""d and the constant, averaged over w*.

For almost every w* in a cell where the model is analytic, every zero of Δ is a point at which the rank is the generic
one (Sard's theorem), and cells of another rank hold none that matter. So d(w*) is constant in each cell, and the other
zeros change only the constant.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.algebra.forms import compact, is_zero, logarithm, with_split_logs
from derive.algebra.patience import in_time
from derive.algebra.rank import vanishes_at
from derive.asymptotics.atlas import Atlas, Chart
from derive.asymptotics.constants import concluded, log_sum, value_of
from derive.asymptotics.fibres import mass_along
from derive.asymptotics.narration import (
    EXCHANGE,
    condition_of,
    expansion_steps,
    gathered_logs,
    region_step,
    shown,
    tidy,
)
from derive.asymptotics.regions import Region, refined
from derive.errors import Undecided
from derive.language.printing import display
from derive.language.steps import step
from derive.results import Dimension, Step
from numeric.inert import nesting

_MOST_REGIONS_TOLD = 6
_CONSTANT_SECONDS = 5.0


def averaged(atlas: Atlas, start: Dimension, local: bool) -> Iterator[Dimension]:
    """First d, and then d with the constant."""
    return _Average(atlas, local).results(start)


def _shown(mass: sp.Expr) -> sp.Expr:
    value = value_of(mass) if nesting(mass) else None
    return mass if value is None else sp.Float(value.supported(10), "")


class _Average:
    def __init__(self, atlas: Atlas, local: bool) -> None:
        self.atlas, self.local, self.stars = atlas, local, atlas.model.stars
        self.found = {chart: atlas.expansion(chart) for chart in atlas.charts}

    @cached_property
    def masses(self) -> dict[Chart, sp.Expr]:
        if len(self.found) == 1:
            return dict.fromkeys(self.found, sp.S.One)
        masses = {chart: chart.region.integral(sp.S.One) for chart in self.found}
        if len(stubborn := [chart for chart, mass in masses.items() if nesting(mass)]) == 1:
            masses[stubborn[0]] = 1 - sp.Add(*(mass for mass in masses.values() if not nesting(mass)))
        return masses

    def _mean(self, values: list[sp.Expr]) -> sp.Expr:
        """An exponent may itself be a parameter, and then d(w*) varies within a cell."""
        if len(set(values)) == 1 and not values[0].free_symbols:
            return values[0]
        shares = (
            chart.region.integral(value) if value.free_symbols else self.masses[chart] * value
            for chart, value in zip(self.found, values, strict=True)
        )
        mean = sp.Add(*shares)
        if not nesting(mean):
            return sp.expand(with_split_logs(mean, Domain()))
        if (value := value_of(mean)) is None:
            raise Undecided("d(w*) varies over the prior, and its mean could not be computed. Give one w* with --at")
        return sp.Float(value.supported(20), "")

    def results(self, start: Dimension) -> Iterator[Dimension]:
        found = list(self.found.values())
        d, loglog = self._mean([e.d for e in found]), self._mean([e.loglog for e in found])
        gammas = {tuple(e.gammas) for e in found}
        uniform = len(gammas) == 1 and not found[0].d.free_symbols
        exact = all(e.exact for e in found)
        result = replace(
            start,
            status="proved" if exact else "bound",
            reason="" if exact else "the scores seem to have a lower rank than could be proved",
            d=d,
            loglog=loglog,
            gamma=gammas.pop() if uniform and loglog == 0 and exact else None,
            leading=self._leading(),
            steps=(*start.steps, *self._local_steps(d)),
        )
        if exact and sp.Tuple(d, loglog).has(sp.Float):
            reason = "d(w*) is proved in each part of the prior, but its mean has no closed form and is from quadrature"
            result = replace(result, status="estimated", reason=reason)
        yield result
        if result.status != "proved":
            return
        regular = not self.atlas.is_potential and all(len(e.gammas) == e.smooth.rank for e in found)
        try:
            steps, constant = in_time(self._constant, _CONSTANT_SECONDS)
        except Undecided as why:
            because = (
                f"for almost every w*, all zeros of Δ have this d (Sard's theorem). The constant is not given: {why}"
            )
            yield concluded(result, None, because, (EXCHANGE,), regular and not any(e.flat for e in found))
        else:
            because = "F is −ln ∫dw exp(−mΔ) averaged over w*, so d is the mean of d(w*), and c that of c(w*)"
            yield concluded(replace(result, steps=(*result.steps, *steps)), constant, because, (EXCHANGE,), regular)

    def _leading(self) -> sp.Expr | None:
        forms = {chart: found.leading for chart, found in self.found.items()}
        if any(form is None for form in forms.values()):
            return None
        if len(set(forms.values())) == 1:
            return next(iter(forms.values()))
        # Atoms first, since a continuous part may hold them too.
        charts = sorted(forms, key=lambda chart: -len(chart.region.atoms))
        branches = [(forms[chart], condition_of(chart.region).xreplace(self.stars)) for chart in charts]
        return sp.Piecewise(*branches[:-1], (branches[-1][0], True))

    def _local_steps(self, d: sp.Expr) -> list[Step]:
        told = {c: expansion_steps(e, self.stars, e.leading, self.atlas.is_potential) for c, e in self.found.items()}
        if len({tuple(steps) for steps in told.values()}) == 1:
            varies = next(iter(self.found.values())).d.free_symbols
            return next(iter(told.values())) + [step("d = {}", d, because="the mean of d(w*) over the prior")] * bool(
                varies
            )
        steps = []
        for chart in list(told)[:_MOST_REGIONS_TOLD]:
            steps += [region_step(chart.region, _shown(self.masses[chart]), self.stars), *told[chart]]
        rest = f", here and in {len(told) - _MOST_REGIONS_TOLD} more parts" if len(told) > _MOST_REGIONS_TOLD else ""
        return [*steps, step("d = {}", d, because=f"the mean of d(w*) over the prior{rest}")]

    def _constant(self) -> tuple[list[Step], sp.Expr]:
        pieces: list[tuple[Region, str, sp.Expr]] = []
        for chart, found in self.found.items():
            if chart.region.counted and len(self._alike(chart)) > 1:
                raise Undecided("which points of the prior's lattice give the same law was not found")
            if not found.gammas and (chart.is_constant or not chart.region.counted):
                because = "the integral tends to the prior mass of the set on which Δ = 0"
                pieces.append((chart.region, because, -logarithm(self._mass_of_same_law(chart), Domain())))
            elif any(self.found[other].flat for other in self._alike(chart)):
                pieces.append((chart.region, "Laplace's method across the manifold of zeros of Δ", self._along(chart)))
            else:
                pieces += self._isolated(chart)
        steps: dict[str, Step] = {}
        for region, because, constant in pieces[:_MOST_REGIONS_TOLD]:
            constant = gathered_logs(tidy(constant, region.domain))
            if len(display(constant)) < 200:
                steps[str(constant)] = self._constant_step(region, because, constant, len({c for *_, c in pieces}) > 1)
        return list(steps.values()), sp.Add(
            *(region.integral(tidy(constant, region.domain)) for region, _, constant in pieces)
        )

    def _laplace(self, others: list[Point]) -> str:
        places = "; ".join(shown({w: x.xreplace(self.stars) for w, x in zero.items()}) for zero in others)
        if others:
            return f"Laplace's method at w* and at the other zeros of Δ: {places}"
        return "Laplace's method at w*" + ("" if self.local else ", the only zero of Δ")

    def _constant_step(self, region: Region, because: str, constant: sp.Expr, several: bool) -> Step:
        if several:
            return step(
                "c(w*) = {} ‹for› {}",
                constant.xreplace(self.stars),
                condition_of(region).xreplace(self.stars),
                because=because,
            )
        return step("c(w*) = {}", constant.xreplace(self.stars), because=because)

    def _mass_of_same_law(self, chart: Chart) -> sp.Expr:
        if self.local:
            raise Undecided("Δ vanishes on a whole neighbourhood, so it depends on the neighbourhood")
        star = chart.representative()
        same = (
            c
            for c, e in self.found.items()
            if not e.gammas and (c is chart or self.atlas.is_zero_of_delta(c.representative(), star))
        )
        return compact(sp.Add(*(self.masses[other] for other in same)), Domain())

    def _alike(self, home: Chart) -> list[Chart]:
        """The charts that may hold zeros that count."""
        kind = (self.found[home].d, self.found[home].loglog, home.breaks)
        return [c for c, e in self.found.items() if (e.d, e.loglog, c.breaks) == kind and (c is home or not self.local)]

    def _along(self, home: Chart) -> sp.Expr:
        if self.local or not all(self.found[chart].flat for chart in self._alike(home)):
            raise Undecided("the zeros of Δ are not isolated")
        mass = sp.Add(*(mass_along(self.atlas, chart, self.found[chart], home) for chart in self._alike(home)))
        # The variables of integration must not capture w*, which is about to be called w.
        bound = {node.limits[0][0] for node in mass.atoms(sp.Integral)} & set(self.stars)
        mass = mass.xreplace({w: sp.Dummy(w.name, real=True) for w in bound})
        mass = mass.xreplace({star: w for w, star in self.stars.items()})
        return -sp.log(mass, evaluate=False) if nesting(mass) or mass.is_Add else -logarithm(mass, home.region.domain)

    def _isolated(self, home: Chart) -> Iterator[tuple[Region, str, sp.Expr]]:
        """Parts of the chart, each with the reason for its c(w*) and that constant, in which w stands for w*."""
        unstarred = {star: w for w, star in self.stars.items()}
        identity = {w: w for w in home.region.free} | dict(home.region.atoms)
        zeros: list[tuple[Chart, Point]] = [(home, identity)]
        for chart in self._alike(home) if not self.local else ():
            if chart.idle:
                raise Undecided("the zeros of Δ are not isolated")
            zeros += [(chart, {w: x.xreplace(unstarred) for w, x in z.items()}) for z in self.atlas.zeros(chart, home)]

        def present(part: Region) -> list[tuple[Chart, Point]]:
            kept = zeros[:1]
            for chart, zero in zeros[1:]:
                if any(not is_zero(zero[w] - w) for w in chart.region.counted):
                    raise Undecided("which of the other zeros of Δ lie on the lattice of the prior was not found")
                if any(chart is c and all(vanishes_at(zero[w] - z[w], part.point) for w in zero) for c, z in kept):
                    continue
                radicands = [p.base for x in zero.values() for p in x.atoms(sp.Pow) if not p.exp.is_integer]
                if all(
                    part.sign(f) == 1 for f in radicands + [gap.xreplace(zero) for gap in chart.region.domain.gaps()]
                ):
                    star = part.point | {w: value.xreplace(part.point) for w, value in part.atoms}
                    there = {w: x.xreplace(part.point) for w, x in zero.items()}
                    if chart.region.reaches(there) and self.atlas.is_zero_of_delta(there, star):
                        kept.append((chart, zero))
            return kept

        for part, kept in refined(home.region, present):
            logs = []
            for chart, zero in kept:
                if (volume := self.found[chart].log_volume) is None:
                    raise Undecided("the volume of the set where the leading terms of Δ are below 1 was not found")
                logs.append((logarithm(chart.region.density, chart.region.domain) + volume).xreplace(zero))
            yield part, self._laplace([zero for _, zero in kept[1:]]), -log_sum(logs, part.domain)
