"""One round of importance sampling from the laws of many charts, each point weighed against all of them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from numeric.arithmetic import Floats
from numeric.sampling.crossings.charts import Chart
from numeric.sampling.crossings.integrand import Integrand
from numeric.sampling.crossings.polynomials import Points
from numeric.sampling.crossings.proposals import Proposal
from numeric.sampling.slopes import Unsettled
from numeric.sampling.target import weighed

_MOST_UNRESOLVED = 0.1


class Unresolved(Unsettled):
    """The points need more bits."""


def log_total(logs: Floats) -> Floats:
    total: Floats = weighed(logs)[0] + math.log(logs.shape[-1])
    return total


def effective(log_weights: Floats) -> float:
    """The number of equal weights that these are worth."""
    return float(np.exp(2 * log_total(log_weights) - log_total(2 * log_weights)))


@dataclass(frozen=True)
class Round:
    """The points that have any weight. The sum of the weights is an unbiased estimate of the integral at this m."""

    log_m: float
    points: Points
    log_weights: Floats

    @classmethod
    def of(cls, integrand: Integrand, log_m: float, laws: dict[Chart, tuple[Proposal, int]], rng: Generator) -> "Round":
        """So many points from each law."""
        parts, heights = zip(*(_drawn(integrand, log_m, chart, *laws[chart], rng) for chart in laws), strict=True)
        columns = {k: np.concatenate([part.columns[k] for part in parts]) for k in parts[0].columns}
        points = Points(integrand.table, columns, sum(part.size for part in parts))
        densities = [
            law.log_density(*chart.coordinates(points)) + chart.sharpness(points) + math.log(count / chart.branches)
            for chart, (law, count) in laws.items()
        ]
        logs = np.concatenate(heights) - log_total(np.array(densities).T)
        if not len(rows := np.flatnonzero(np.isfinite(logs + np.sum(densities, axis=0)))):
            raise Unsettled("the points lose track of the zeros of the potential")
        return cls(log_m, points.only(rows), logs[rows])

    def sharpness(self, charts: list[Chart]) -> Floats:
        """A row for each chart."""
        rows = np.array([chart.sharpness(self.points) for chart in charts])
        self.points.forget()
        return np.where(np.isfinite(rows), rows, -np.inf)

    def depth(self, shared: dict[Chart, Floats]) -> float:
        """-ln of the least that any chart's polynomials come to, at the heaviest points of all charts."""
        rows = np.concatenate([np.argsort(-own)[:8] for own in shared.values()])
        return -min(float(self.points.log(step.f)[rows].min()) for chart in shared for step in chart.steps)

    def shared(self, charts: list[Chart]) -> dict[Chart, Floats]:
        """ln of the weights that each chart answers for: those of a point are shared out by sharpness."""
        sharpness = self.sharpness(charts)
        return dict(zip(charts, self.log_weights + sharpness - log_total(sharpness.T), strict=True))


def _drawn(
    integrand: Integrand, log_m: float, chart: Chart, law: Proposal, count: int, rng: Generator
) -> tuple[Points, Floats]:
    """The points that matter, and ln of the integrand over each one's chance to be kept."""
    logs, signs = law.drawn(rng, count)
    points = chart.points(integrand.table, logs, signs, rng)
    rows = np.flatnonzero(integrand.inside(points))
    points, logs, signs = points.only(rows), logs[rows], signs[rows]
    heights = integrand.log_prior(points) - np.exp(log_m + integrand.log_potential(points))
    # A root that is not real leaves NaN, which no wall stops if its variable is unbounded.
    rows = np.flatnonzero(heights > np.nanmax(heights, initial=-np.inf) - 1e4)
    points, logs, signs, heights = points.only(rows), logs[rows], signs[rows], heights[rows]
    bounds = heights - chart.sharpness(points) - law.log_density(logs, signs)
    resolved = np.abs(chart.coordinates(points)[0] - logs).max(axis=1) < 1e-3
    # The other charts would count on this one for such points, so dropping many would bias the integral.
    if (~resolved).sum() > _MOST_UNRESOLVED * count:
        raise Unresolved("the valleys are too thin for the digits that were taken")
    bounds = np.where(resolved & np.isfinite(bounds), bounds, -np.inf)
    # Most of the work is in the other charts, so light points play Russian roulette first.
    best = np.sort(bounds)[-max(count // 8, 40) :]
    chances = np.minimum(bounds - max(best.min(initial=np.inf), best.max(initial=-np.inf) - 30), 0)
    rows = np.flatnonzero(chances > -rng.standard_exponential(len(chances)))
    return points.only(rows), (heights - chances)[rows]
