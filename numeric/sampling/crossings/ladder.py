"""F(m) up to m = 1e1000 by importance sampling, in the logarithms of polynomials.

Each level of ln m has its own points, so errors do not add up as they do in a climb. The levels between serve to find
the charts and to fit their laws. A part of the posterior that was once lost would never be met again, so no level is
left until every chart has found what it expected, or has enough points to show that it is not there.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import flint
import numpy as np
from numpy.random import Generator

from numeric.arithmetic import Floats, Mask
from numeric.sampling.crossings.charts import Chart
from numeric.sampling.crossings.integrand import Integrand, Problem
from numeric.sampling.crossings.polynomials import DOUBLES
from numeric.sampling.crossings.proposals import Proposal
from numeric.sampling.crossings.rounds import Round, Unresolved, effective, log_total
from numeric.sampling.slopes import Unsettled
from numeric.sampling.target import resampled, weighed

_FAR = 1000 * math.log(10) / 2 ** np.arange(6, -0.5, -0.5)
_STEPS = (1, 2.5, 4.5, 7, 10, 14, 19, 26, *_FAR)
_LEVELS = _FAR[4::2]
"""The ln m at which F is measured, from m = 1e62 on."""

_MOST_CHARTS, _MOST_ROUNDS = 64, 20
_CHEAP, _MOST_WORK = 3e7, 3e8
"""Products of long numbers, at about two million a second."""

_FEWEST, _USUAL, _MOST = 100, 3000, 16000
"""Points in a round: for one chart, and for all."""

_FOUND, _SETTLED, _MEASURED = 15, 100, 1000
"""Effective numbers of points: for one chart, for a step, and for a level."""

_SHORTFALLS = (1.5, 5, 20)
"""In ln of a chart's share, beside what was expected. A larger one is believed after each three rounds of search."""

_NEGLIGIBLE = -12.0
"""ln of a share of the integral, below which a chart is dropped if that share is falling."""


@dataclass(frozen=True)
class Level:
    """F at ln m with its standard error, and some points of the posterior with ln of their potentials."""

    log_m: float
    value: float
    error: float
    points: list[tuple[flint.arb, ...]]
    log_potentials: Floats


@dataclass
class _Track:
    """A chart's law, and ln of the share of the integral that it has, and that it was expected to have.

    `history` holds ln m, the law's mean and the share at earlier steps.
    """

    law: Proposal
    history: list[tuple[float, Floats, float]]
    share: float = 0.0
    expected: float = -math.inf
    misses: int = 0
    is_short: bool = False

    def carry(self, old: float, new: float) -> None:
        """Scales and shares are powers of m, so their logarithms move in lines."""
        then, mean, share = self.history[-3:][0] if old > 20 else self.history[-1]
        self.history.append((old, self.law.mean, self.share))
        ahead = (new - old) / max(old - then, 1)
        self.law = self.law.carried(ahead * (self.law.mean - mean), new / max(old, 4))
        trend = ahead * (self.share - share)
        self.share, self.misses = min(self.share + trend, max(self.share, -2)), 0
        self.expected = self.share

    def learn(self, logs: Floats, signs: Mask, log_shares: Floats) -> None:
        self.share = float(log_total(log_shares))
        is_astray = self.share < self.expected - _SHORTFALLS[-1]
        is_short = self.share < self.expected - _SHORTFALLS[min(self.misses // 3, 2)]
        is_short &= is_astray or effective(log_shares) < _FOUND
        self.is_short = is_short and self.expected > _NEGLIGIBLE
        self.misses += self.is_short
        # Points from another part of the posterior would draw the law away from its own.
        self.law = self.law.widened() if is_astray else self.law.fitted(logs, signs, log_shares)


def levels_of(problem: Problem, rng: Generator, effort: float = 1.0) -> list[Level]:
    """From two independent ladders, which disagree if one has lost a part of the posterior. In order of m.

    Parts are lost on the first steps, so a costly second ladder stops at its first level.
    """
    integrand = Integrand(problem, rng)
    try:
        levels = list(_Ladder(integrand, rng, effort).levels())
        count = 1 if integrand.table.work > _CHEAP * effort else None
        levels += islice(_Ladder(integrand, rng, effort).levels(), count)
    except (np.linalg.LinAlgError, OverflowError):
        raise Unsettled("the law of the points has degenerated") from None
    return sorted(levels, key=lambda level: level.log_m)


class _Ladder:
    def __init__(self, integrand: Integrand, rng: Generator, effort: float) -> None:
        self._integrand, self._rng, self._effort, self._size = integrand, rng, effort, _USUAL
        self._below = Round(0.0, integrand.prior, np.zeros(integrand.prior.size))
        self._depth = 0.0
        plain = self._integrand.atlas.plain
        logs, signs = plain.coordinates(self._below.points)
        law = Proposal.about(logs.mean(axis=0)).fitted(logs, signs, self._below.log_weights)
        self._tracks = {plain: _Track(law, [(0.0, law.mean, 0.0)])}

    def levels(self) -> Iterator[Level]:
        for log_m in _STEPS:
            with flint.ctx.workprec(self._bits(log_m)):
                for chart, track in list(self._tracks.items()):
                    share = track.share
                    track.carry(self._below.log_m, log_m)
                    if track.share < share - 1 and share < _NEGLIGIBLE:
                        del self._tracks[chart]
                found = self._settled(log_m)
                level = self._measured(log_m) if log_m in _LEVELS else None
            self._below = found
            if level:
                yield level

    def _bits(self, log_m: float) -> int:
        """A resultant may vanish to a higher order than the potential, so its depth one step down counts too."""
        width = log_m * self._integrand.thinness
        depth = max(width, self._depth * log_m / max(self._below.log_m, 1))
        return DOUBLES if width < 10 else round((depth + 100) / math.log(2))

    def _settled(self, log_m: float) -> Round:
        for k in range(_MOST_ROUNDS):
            # Points in doubles are cheap, and on these first steps a small part of the posterior is easiest to meet.
            self._size = _MOST if flint.ctx.prec == DOUBLES else self._size
            charts, size = len(self._tracks), self._size
            count = effective((found := self._round(log_m)).log_weights)
            self._size = round(np.clip(size * math.sqrt(2 * _SETTLED / count), _USUAL, _MOST))
            is_whole = not any(track.is_short for track in self._tracks.values())
            if count > _SETTLED and is_whole and (k > 2 or len(self._tracks) == charts):
                return found
        raise Unsettled(f"the weights of the points stay uneven at m = 1e{log_m / math.log(10):.0f}")

    def _measured(self, log_m: float) -> Level:
        """From fresh rounds, each of which is unbiased whatever the earlier ones taught it."""
        logs, rounds = np.empty(0), 0
        while rounds < 2 or effective(logs) < _MEASURED * self._effort:
            found = self._round(log_m)
            logs, rounds = np.concatenate([logs, found.log_weights]), rounds + 1
        some = found.points.only(resampled(weighed(found.log_weights)[1], 32, self._rng))
        points = list(zip(*(own for _, own in sorted(some.columns.items())), strict=True))
        value, error = math.log(rounds) - float(log_total(logs)), effective(logs) ** -0.5
        return Level(log_m, value, error, points, self._integrand.log_potential(some))

    def _round(self, log_m: float) -> Round:
        """Afterwards there may be more charts, and all laws are fitted again."""
        if self._integrand.table.work > _MOST_WORK * max(self._effort, 1):
            raise Unsettled("following the valleys would take too long")
        tracks = self._tracks
        wanted = self._size * weighed(0.7 * np.array([max(t.share, t.expected) for t in tracks.values()]))[1]
        laws = {
            chart: (track.law, int(max(count, _FEWEST * 2 ** min(track.misses, 4))))
            for (chart, track), count in zip(tracks.items(), wanted, strict=True)
        }
        found = self._resolved(log_m, laws)
        while len(tracks) < _MOST_CHARTS and (best := self._missing(found)):
            self._add(*best, found)
        shared = found.shared(list(tracks))
        self._depth = found.depth(shared)
        for chart, own in shared.items():
            (logs, signs), rows = chart.coordinates(found.points), np.isfinite(own)
            tracks[chart].learn(logs[rows], signs[rows], own[rows] - log_total(found.log_weights))
        return found

    def _resolved(self, log_m: float, laws: dict[Chart, tuple[Proposal, int]]) -> Round:
        """A new chart may go deeper than was foreseen. The bits that it needs stay for the rest of the step."""
        for _ in range(2):
            with suppress(Unresolved):
                return Round.of(self._integrand, log_m, laws, self._rng)
            flint.ctx.prec = 2 * flint.ctx.prec + 100
        return Round.of(self._integrand, log_m, laws, self._rng)

    def _missing(self, found: Round) -> tuple[Chart, int] | None:
        """A chart that is sharper than all the others at the heaviest points, and one of those."""
        rows = np.argsort(-found.log_weights)[:64]
        heavy, variances = found.points.only(rows), weighed(2 * found.log_weights)[1][rows]
        sharpness, best, most = log_total(found.sharpness(list(self._tracks)).T)[rows], None, 0.12
        for k in np.flatnonzero(variances[:6] > 0.01):
            chart = self._integrand.atlas.chart_at(heavy.only(np.array([k])))
            if chart and chart not in self._tracks:
                gain = np.nan_to_num(variances / (1 + 6 * np.exp(sharpness - chart.sharpness(heavy)))).sum()
                if gain > most:
                    best, most = (chart, int(rows[k])), gain
        return best

    def _add(self, chart: Chart, row: int, found: Round) -> None:
        """The points one step down give it a past."""
        below = self._below
        own = below.shared([*self._tracks, chart])[chart] - log_total(below.log_weights)
        mean = weighed(0.7 * own)[1] @ np.nan_to_num(chart.coordinates(below.points)[0], neginf=0)
        law = Proposal.about(chart.coordinates(found.points)[0][row])
        before, after = found.shared(list(self._tracks)), found.shared([*self._tracks, chart])
        for other, track in self._tracks.items():
            track.expected += float(log_total(after[other]) - log_total(before[other]))
        self._tracks[chart] = _Track(law, [(below.log_m, mean, float(log_total(own)))])
