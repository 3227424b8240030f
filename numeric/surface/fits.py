"""ln U - power × ln |w - w*| on a tile, as a Chebyshev series in both coordinates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from numeric.arithmetic import Arb, Floats, Indices
from numeric.matrices import Sliced
from numeric.pairs import Pairs, added, multiplied
from numeric.surface.tiles import chebyshev_points

_LAST = 2
"""So many of the last coefficients stand for all that are left out."""
_CAUTION = 0.88
_CHUNK = 1500


@dataclass(frozen=True)
class Fit:
    """Through values that are good to exp(-sharpness)."""

    coefficients: Pairs
    power: int
    sharpness: float

    @classmethod
    def through(cls, logs: Pairs, power: int, sharpness: float) -> "Fit":
        """From a table at Chebyshev's points."""
        across, down = map(_transform, logs.high.shape)
        return cls(across.T @ Sliced.of(Sliced.of(logs) @ down), power, sharpness)

    @cached_property
    def _envelopes(self) -> list[Floats]:
        """Along each coordinate, ln of the sum of the coefficients from each degree on."""
        sizes = np.abs(self.coefficients.high) + 1e-60
        return [np.log(np.cumsum(sizes.sum(axis=other)[::-1])[::-1]) for other in (1, 0)]

    @cached_property
    def _rates(self) -> list[tuple[int, float]]:
        """The last degree that stands above the noise, and the nats that each one before it gains."""
        found = []
        for envelope in self._envelopes:
            last = int(np.clip((envelope > 2 - self.sharpness).sum(), 2, len(envelope) - _LAST))
            found.append((last, max((envelope[last // 2] - envelope[last]) / (last - last // 2), 1e-3)))
        return found

    @cached_property
    def nats(self) -> float:
        """To how many it can be trusted. Slow decay gives none, since a zero of U may then lie between the nodes."""
        tails = []
        for envelope, (last, rate) in zip(self._envelopes, self._rates, strict=True):
            tail = envelope[-_LAST] + 2 * max(-math.log(rate), 0) * (last == len(envelope) - _LAST)
            tails.append(tail if tail < -2 - len(envelope) / 5 else max(tail, 0))
        return float(min(-np.logaddexp.reduce(tails), self.sharpness - 2))

    def needs(self, nats: float) -> list[float]:
        """The points along each coordinate that would give so many."""
        pairs = zip(self._envelopes, self._rates, strict=True)
        return [last + (envelope[last] + nats + 1) / (_CAUTION * rate) + _LAST for envelope, (last, rate) in pairs]

    @property
    def is_rough_at_top(self) -> bool:
        """Whether its roughest place in the second coordinate is nearer to 1 than to -1. Then no signs alternate."""
        late = self.coefficients.high[:, self.coefficients.high.shape[1] // 2 :]
        return bool((late[:, 1:] * late[:, :-1]).sum() > 0)

    @cached_property
    def gain(self) -> float:
        """ln of a bound on its slopes, by which rounding is magnified."""
        degrees = np.add.outer(*(np.arange(n) ** 2 for n in self.coefficients.high.shape)) + 1
        return math.log1p(float((np.abs(self.coefficients.high) * degrees).sum()))

    @cached_property
    def sliced(self) -> Sliced:
        return Sliced.of(self.coefficients)

    def roughly(self, x: Floats, y: Floats) -> Floats:
        table = self.coefficients.high
        found: Floats = ((chebvander(x, len(table) - 1) @ table) * chebvander(y, table.shape[1] - 1)).sum(axis=1)
        return found


def in_pairs(fits: Sequence[Fit], which: Indices, x: Pairs, y: Pairs) -> Pairs:
    """Point i belongs to the fit which[i]. Those of one fit stand together."""
    parts = []
    for start in range(0, len(which), _CHUNK):
        own = which[at := slice(start, start + _CHUNK)]
        ends = np.flatnonzero(np.diff(own, prepend=-1, append=-1))
        most = np.max([fits[k].coefficients.high.shape for k in own[ends[:-1]]], axis=0)
        across, down = Sliced.of(_polynomials(x[at], most[0])), _polynomials(y[at], most[1])
        high, low = np.zeros((2, most[1], len(own)))
        for first, last in pairwise(ends):
            table = fits[own[first]].sliced
            rows, columns = table.shape
            high[:columns, first:last], low[:columns, first:last] = (table.T @ across[:rows, first:last]).parts
        total = np.zeros(1), np.zeros(1)
        for k in reversed(range(most[1])):
            total = added(multiplied((high[k], low[k]), (down.high[k], down.low[k])), total)
        parts.append(Pairs(*total, np.zeros(len(own))))
    return Pairs.joined(parts, axis=0)


def _polynomials(x: Pairs, count: int) -> Pairs:
    """A row for each of the first Tₖ."""
    high, low = np.zeros((2, count, len(x.high)))
    high[0], high[1], low[1], twice = 1, x.high, x.low, x.scaled(2).parts
    for k in range(2, count):
        high[k], low[k] = added(multiplied(twice, (high[k - 1], low[k - 1])), (-high[k - 2], -low[k - 2]))
    return Pairs(high, low, np.broadcast_to(0.0, high.shape))


@cache
def _transform(n: int) -> Sliced:
    """From the values at n points, in its rows, to the coefficients."""
    with (arithmetic := Arb(160)).scope():
        x = Pairs.of(chebyshev_points(arithmetic, n))
        weights = Pairs.of(arithmetic.numbers(np.where(np.arange(n), 2.0, 1.0))[:, None] / n)
    return Sliced.of(_polynomials(x, n) * weights).T
