"""F(m) up to m = 1e1000 by importance sampling, in the logarithms of polynomials.

Each level of ln m has its own points, so errors do not add up as they do in a climb. The levels below serve to find the
charts and to fit their laws. A chart answers for the share of each point that its sharpness has among all the charts.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import gmpy2
import numpy as np
from numpy.random import Generator

from numeric.arithmetic import Floats
from numeric.sampling.crossings.charts import Chart
from numeric.sampling.crossings.integrand import Integrand, Problem
from numeric.sampling.crossings.polynomials import Points
from numeric.sampling.crossings.proposals import Proposal
from numeric.sampling.slopes import Unsettled
from numeric.sampling.target import resampled, weighed

import os, time
DEBUG = os.environ.get("LADDER")

LEVELS = 1000 * math.log(10) / 2.0 ** np.arange(4, -1, -1)
_APPROACH = (1, 2.5, 4, 6, 8, 10.5, 13.5, 17, 22, 29, 40, 58, 90)
_MOST_CHARTS, _MOST_ROUNDS, _MOST_WORK = 48, 10, 4e8
_FEWEST, _USUAL, _MOST = 120, 3000, 24000
"""Points in a round: for one chart, and for all."""

_SETTLED, _MEASURED = 150, 1000
"""Effective numbers of points."""


@dataclass(frozen=True)
class Level:
    """F at ln m with its standard error, and some points of the posterior with ln of their potentials."""

    log_m: float
    value: float
    error: float
    points: list[tuple[gmpy2.mpfr, ...]]
    log_potentials: Floats


@dataclass(frozen=True)
class _Round:
    """The points that have any weight. The integral is the sum of the weights."""

    points: Points
    log_weights: Floats
    sharpness: Floats

    @property
    def count(self) -> float:
        return _effective(self.log_weights)


def _total(logs: Floats) -> Floats:
    total: Floats = weighed(logs)[0] + math.log(logs.shape[-1])
    return total


def _effective(log_weights: Floats) -> float:
    return float(np.exp(2 * _total(log_weights) - _total(2 * log_weights)))


class Ladder:
    """`draws` are rows from the prior."""

    def __init__(self, problem: Problem, draws: Floats, rng: Generator, effort: float = 1.0) -> None:
        self._rng, self._effort, self._size = rng, effort, _USUAL
        self._integrand = Integrand(problem, draws)
        self._prior, plain = self._integrand.prior, self._integrand.atlas.plain
        logs, signs = plain.coordinates(self._prior)
        self._laws = {plain: Proposal.about(logs.mean(axis=0)).fitted(logs, signs, np.zeros(len(logs)))}
        self._shares = {plain: 0.0}
        """ln of each chart's share of the integral."""

    def levels(self) -> Iterator[Level]:
        old = 0.0
        for log_m in (*_APPROACH, *LEVELS):
            with gmpy2.context(precision=self._integrand.bits(log_m)):
                self._laws = {
                    chart: law.carried(old, log_m, np.median(chart.coordinates(self._prior)[0], axis=0))
                    for chart, law in self._laws.items()
                }
                before = self._shares
                self._settle(log_m)
                level = self._measured(log_m) if log_m in LEVELS else None
            for chart, share in self._shares.items():
                if share < min(-12, before.get(chart, -math.inf) - 2):
                    del self._laws[chart]
            old = log_m
            if level:
                yield level

    def _settle(self, log_m: float) -> None:
        for _ in range(_MOST_ROUNDS):
            found = self._round(log_m)
            is_new = self._learn(found)
            if DEBUG: print(f"L={log_m:.0f} N={self._size} kept={found.points.size} ess={found.count:.0f} charts={len(self._laws)} F={-_total(found.log_weights):.2f} work={self._integrand.table.work:.2g} t={time.process_time():.1f}", np.sort(np.round(list(self._shares.values())))[::-1].astype(int))
            self._size = round(np.clip(self._size * (2 * _SETTLED / found.count) ** 0.5, _USUAL, _MOST))
            if found.count > _SETTLED and not is_new:
                return
        raise Unsettled(f"the weights of the points stay uneven at m = 1e{log_m / math.log(10):.0f}")

    def _measured(self, log_m: float) -> Level:
        """From fresh rounds, each of which is unbiased whatever the earlier ones taught it."""
        logs, drawn = np.empty(0), 0
        while not drawn or _effective(logs) < _MEASURED * self._effort:
            found = self._round(log_m)
            logs, drawn = np.concatenate([logs, found.log_weights + math.log(self._size)]), drawn + self._size
            self._learn(found)
            if DEBUG: print(f"  M L={log_m:.0f} N={self._size} ess={found.count:.0f} charts={len(self._laws)} F={-_total(found.log_weights):.2f} t={time.process_time():.1f}")
        some = found.points.only(resampled(weighed(found.log_weights)[1], 32, self._rng))
        points = list(zip(*(own for _, own in sorted(some.columns.items())), strict=True))
        value, error = math.log(drawn) - float(_total(logs)), _effective(logs) ** -0.5
        return Level(log_m, value, error, points, self._integrand.log_potential(some))

    def _round(self, log_m: float) -> _Round:
        table = self._integrand.table
        if table.work > _MOST_WORK * max(self._effort, 1):
            raise Unsettled("following the valleys would take too long")
        wanted = weighed(0.7 * np.array([self._shares[chart] for chart in self._laws]))[1]
        counts = dict(zip(self._laws, np.maximum(self._size * wanted, _FEWEST).astype(int), strict=True))
        parts, heights = zip(*(self._drawn(chart, count, log_m) for chart, count in counts.items()), strict=True)
        columns = {k: np.concatenate([part.columns[k] for part in parts]) for k in parts[0].columns}
        points = Points(table, columns, sum(part.size for part in parts))
        sharpness = np.array([chart.sharpness(points) for chart in self._laws])
        densities = [
            law.log_density(*chart.coordinates(points)) + math.log(counts[chart] / chart.branches)
            for chart, law in self._laws.items()
        ]
        points.forget()
        logs = np.concatenate(heights) - _total((sharpness + densities).T)
        if not len(rows := np.flatnonzero(np.isfinite(logs + sharpness.sum(axis=0)))):
            raise Unsettled("the points lose track of the zeros of the potential")
        return _Round(points.only(rows), logs[rows], _total(sharpness.T)[rows])

    def _drawn(self, chart: Chart, count: int, log_m: float) -> tuple[Points, Floats]:
        """The points that matter, and ln of the integrand over each one's chance to be kept."""
        integrand, law = self._integrand, self._laws[chart]
        logs, signs = law.drawn(self._rng, count)
        points = chart.points(integrand.table, logs, signs, self._rng)
        heights = integrand.log_prior(points) - np.exp(log_m + integrand.log_potential(points))
        bounds = heights - chart.sharpness(points) - law.log_density(logs, signs)
        resolved = np.abs(chart.coordinates(points)[0] - logs).max(axis=1) < 1e-6
        bounds = np.where(resolved & integrand.inside(points) & np.isfinite(bounds), bounds, -np.inf)
        # Most of the work is in the other charts, so light points play Russian roulette first.
        chances = np.minimum(bounds - max(np.sort(bounds)[-max(count // 8, 40)], bounds.max() - 30), 0)
        rows = np.flatnonzero(chances > -self._rng.standard_exponential(count))
        return points.only(rows), (heights - chances)[rows]

    def _learn(self, found: _Round) -> bool:
        """Fits the laws again. True if a chart was added."""
        points, sharpness, is_new = found.points, found.sharpness, False
        while len(self._laws) < _MOST_CHARTS and (best := self._missing(found, sharpness)):
            chart, row = best
            self._laws[chart], is_new = Proposal.about(chart.coordinates(points)[0][row]), True
            sharpness = np.logaddexp(sharpness, np.nan_to_num(chart.sharpness(points), nan=-np.inf, posinf=-np.inf))
        total, self._shares = _total(found.log_weights), {}
        for chart, law in self._laws.items():
            own = found.log_weights + chart.sharpness(points) - sharpness
            logs, signs = chart.coordinates(points)
            rows = np.isfinite(own)
            self._laws[chart] = law.fitted(logs[rows], signs[rows], own[rows])
            self._shares[chart] = float(_total(own[rows]) - total)
        return is_new

    def _missing(self, found: _Round, sharpness: Floats) -> tuple[Chart, int] | None:
        """A chart that is sharper than all the others at the heaviest points, and one of those."""
        rows = np.argsort(-found.log_weights)[:64]
        heavy, variances = found.points.only(rows), weighed(2 * found.log_weights)[1][rows]
        best, most = None, 0.12
        for k in np.flatnonzero(variances[:6] > 0.01):
            chart = self._integrand.atlas.chart_at(heavy.only(np.array([k])))
            if chart and chart not in self._laws:
                gain = np.nan_to_num(variances / (1 + 3 * np.exp(sharpness[rows] - chart.sharpness(heavy)))).sum()
                if gain > most:
                    best, most = (chart, int(rows[k])), gain
        return best
