"""The spherical perceptron at any m, by a billiard in its version space.

w* is itself a draw from the posterior, and a billiard keeps the uniform law, so a path from w* needs no burn-in. Only
examples near the boundary of w* can be walls, and those are drawn directly, as order statistics.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from mpmath import log, mpf

from derive.integrals.information.route import RULED_OUT, minus_infinity
from derive.integrals.information.simulation.tally import Asked, Sampling, bracketed, stages
from numeric.approximation import Approximation
from numeric.arithmetic import Floats
from numeric.effort import OutOfReach

_NUMBERS_AT_ONCE = 1 << 22
_TRIALS_AT_ONCE = 500
_MOST_BOUNCES = 200_000
_TESTS = 16
_FIRST_TRIALS = 12
_SETTLED = 10**6
"""From α = m/N on, the version space only shrinks: its shape has the limiting law to a part in α."""

_SUMMED = 200
"""Gains are added up to this α. Beyond it they are d/m, to a part in α."""

Score = Callable[[Floats, np.random.Generator], Floats]


@dataclass
class Perceptron:
    n: int
    sampling: Sampling

    def improving(self, asked: Asked) -> Iterator[Approximation]:
        if asked.quantity == "gibbs":
            return self._shrunk(_disagreement, asked.m, 32 if self.n > 8 else 64, 0.5)
        if asked.quantity == "tempered":
            if asked.power < 0:
                raise minus_infinity(RULED_OUT)
            return self._information(asked.m)
        if asked.m == 1:
            return iter([Approximation(log(2), mpf(1e-15), "sampled")])
        return self._shrunk(_entropy, asked.m - 1, self._votes, math.log(2))

    def _information(self, m: int) -> Iterator[Approximation]:
        """The sum of the gains, each trial taking one at a size drawn with a chance nearly in proportion to it."""
        d, last, random = self.n - 1, min(m, _SUMMED * self.n), self.sampling.generator(m)
        sizes, some = np.arange(last, dtype=float), slice(None, None, 1 + last // 99)
        guesses = d / np.hypot(sizes + 1, d / math.log(2)) / (1 + 0.2 * np.sqrt(d * sizes) / (d + sizes))
        cost = np.average([self._cost(int(size), self._votes) for size in sizes[some]], weights=guesses[some])
        found = np.empty((2, 0))
        for count in stages(self.sampling.trials(float(cost)), _FIRST_TRIALS):
            drawn = np.sort(random.choice(last, count, p=guesses / guesses.sum()))
            gains = self._trials(_entropy, sizes[drawn], self._votes, random)
            low, high = found = np.hstack([found, gains * guesses.sum() / guesses[drawn]])
            number = bracketed(low, high, most=last * math.log(2))
            yield Approximation(
                number.value + d * log(mpf(m) / last), number.error + (m > last) * d / _SUMMED, "sampled"
            )

    @property
    def _votes(self) -> int:
        """The length of a path that is to vote on fresh inputs."""
        return 256 if self.n <= 12 else 128

    def _shrunk(self, score: Score, m: int, length: int, most: float) -> Iterator[Approximation]:
        size, random, found = min(m, _SETTLED * self.n), self.sampling.generator(m), np.empty((2, 0))
        for count in stages(self.sampling.trials(self._cost(size, length)), _FIRST_TRIALS):
            low, high = found = np.hstack([found, self._trials(score, np.full(count, float(size)), length, random)])
            number, scale = bracketed(low, high, most=most), mpf(size) / m
            error = number.error + (m > size) * number.value / _SETTLED
            yield Approximation(scale * number.value, scale * error, "sampled")

    def _walls(self, m: int) -> int:
        """The others lie over six typical angles away, where no path comes."""
        return min(m, 10 * self.n + 60)

    def _flight(self, m: Floats) -> Floats:
        """An angle: about twice that between two rules that fit m examples, and less than a right angle."""
        return np.asarray(np.minimum(4 * (self.n - 1) / (m + 1), 1.5))

    def _cost(self, m: int, length: int) -> float:
        walls, bounces = self._walls(m), m * float(self._flight(np.array(m))) / math.pi
        flight = (2 + bounces) * (walls + self.n + 40) * 9e-9 + walls * self.n * 2e-9 + self.n * 6e-8
        return 2e-5 + walls * self.n * (2e-8 + walls * 5e-11) + length * (flight + _TESTS * 8e-8)

    def _trials(self, score: Score, sizes: Floats, length: int, random: np.random.Generator) -> Floats:
        """The sizes must not fall."""
        found, done = [], 0
        while done < len(sizes):
            walls = self._walls(int(sizes[done : done + _TRIALS_AT_ONCE][-1])) + 1
            numbers = walls * (walls + self.n) + length * (self.n + 3 * _TESTS)
            own = sizes[done : done + int(np.clip(_NUMBERS_AT_ONCE // numbers, 1, _TRIALS_AT_ONCE))]
            with np.errstate(all="ignore"):
                found.append(score(_path(self._examples(own, random), self._flight(own), length, random), random))
            done += len(own)
        return np.concatenate(found, axis=1)

    def _examples(self, sizes: Floats, random: np.random.Generator) -> Floats:
        """Label times input, with w* along the first axis. A trial with fewer walls is filled up with zeros."""
        from scipy.special import erfinv

        walls = max(1, self._walls(int(sizes[-1])))
        real = np.arange(walls) < sizes[:, None]
        places = np.cumsum(random.exponential(size=real.shape) * real, axis=1)
        whole = places[:, -1] + random.gamma(sizes + 1 - real.sum(axis=1))
        x = random.standard_normal((*real.shape, self.n))
        x[..., 0] = math.sqrt(2) * erfinv(places / whole[:, None])
        return np.asarray(x * real[..., None])


def _path(x: Floats, angles: Floats, length: int, random: np.random.Generator) -> Floats:
    """The ends of flights in fresh directions. A straight flight in the cone is a geodesic one on the sphere."""
    trials, _, n = x.shape
    gram = x @ x.swapaxes(1, 2)
    path, w = np.empty((trials, length, n)), np.eye(1, n).repeat(trials, axis=0)
    for step in range(length):
        v = random.standard_normal((trials, n))
        v -= w * (v * w).sum(axis=1, keepdims=True)
        v /= np.linalg.norm(v, axis=1, keepdims=True)
        left = np.tan(np.minimum(angles * random.uniform(0.6, 1.6, trials), 1.55))
        margins, rates = (np.stack([w, v], axis=1) @ x.swapaxes(1, 2)).swapaxes(0, 1)
        w = _flown(x, gram, w, v, left, np.abs(margins) + 1e-300, rates.copy())
        path[:, step] = w = w / np.linalg.norm(w, axis=1, keepdims=True)
    return path


def _flown(x: Floats, gram: Floats, w: Floats, v: Floats, left: Floats, margins: Floats, rates: Floats) -> Floats:
    """Each bounce changes the end of the flight by the change of velocity times the time that is left."""
    ends, live = w + left[:, None] * v, np.arange(len(w))
    for _ in range(_MOST_BOUNCES):
        urgency = rates / margins
        wall, rows = urgency.argmin(axis=1), np.arange(len(live))
        soonest = -urgency[rows, wall]
        if not (hits := soonest * left > 1).all():
            if not hits.any():
                return ends
            live, wall, soonest, left, margins, rates = (a[hits] for a in (live, wall, soonest, left, margins, rates))
            rows = rows[: len(live)]
        left = left - 1 / soonest
        margins += rates / soonest[:, None]
        np.maximum(margins, 1e-200, out=margins)
        kick = -2 * rates[rows, wall] / gram[live, wall, wall]
        rates += kick[:, None] * gram[live, wall]
        ends[live] += (kick * left)[:, None] * x[live, wall]
    raise OutOfReach("the billiard is caught in a corner of the version space")


def _disagreement(path: Floats, _: np.random.Generator) -> Floats:
    """θ/π between places far apart on the path. Memory makes it too small, by less than it gains from shorter lags."""
    offsets = path - path[:, :1]
    inner = offsets @ offsets.swapaxes(1, 2)
    squares = np.diagonal(inner, axis1=1, axis2=2)
    chords = np.sqrt(np.clip(squares[:, None] + squares[..., None] - 2 * inner, 0, 4))
    errors, places = 2 * np.arcsin(chords / 2) / math.pi, np.arange(path.shape[1])
    lags = (places[:, None] - places) * 8 // len(places)
    near, far = (errors[:, chosen].mean(axis=1) for chosen in (lags == 1, lags >= 2))
    return np.array([far, 2 * far - near])


def _entropy(path: Floats, random: np.random.Generator) -> Floats:
    """The mean entropy of the path's vote on a fresh input. A path that is too short makes it too small.

    The input's component along w* is integrated out: as it rises, the rules change their votes one by one. The bias
    falls about as 1/length, so it is less than the change from a quarter of the path to the whole.
    """
    from scipy.special import entr, ndtr

    trials, length, n = path.shape
    crossings = ndtr(random.standard_normal((trials, _TESTS, n - 1)) @ (path[..., 1:] / path[..., :1]).swapaxes(1, 2))
    sides = np.sign(path[..., 0]).astype(int)

    def mean(pieces: int) -> Floats:
        size = length // pieces
        places, own = crossings.reshape(trials, _TESTS, pieces, size), sides.reshape(trials, 1, pieces, size)
        shares = np.arange(size + 1) / size
        entropies = entr(shares) + entr(1 - shares)
        if (own > 0).all():
            return np.asarray((np.diff(np.sort(places)) @ entropies[1:-1]).mean(axis=(1, 2)))
        order = places.argsort()
        votes = (own < 0).sum(axis=3, keepdims=True) + np.take_along_axis(own, order, axis=3).cumsum(axis=3)
        places = np.take_along_axis(places, order, axis=3)
        # Past the last crossing the vote mirrors that before the first.
        widths = np.diff(places, append=1 + places[..., :1])
        return np.asarray((widths * entropies[votes]).sum(axis=3).mean(axis=(1, 2)))

    whole = mean(1)
    return np.array([whole, 2 * whole - mean(4)])
