"""The limit of the slope dF/d ln m where the zeros of the potential cross, from one long climb.

There ∫exp(-mU) is a sum of terms m^-λ (ln m)^k, and the slope closes in on the least λ only slowly. So no single curve
is fitted. Every way of closing in that the slopes allow is kept, and the error spans the limits of all of them.
"""

import math
from dataclasses import dataclass

import numpy as np
from mpmath import mpf

from numeric.approximation import Approximation
from numeric.arithmetic import Floats
from numeric.effort import OutOfReach
from numeric.sampling.target import BeyondDoubles, Target, TooFewParticles, weighed
from numeric.sampling.tempering import Climb, Stage, rounding

_WINDOWS, _LATEST_START = 4, 24.0
_SHORTEST, _LONGEST = 18.0, 160.0
"""Of ln m at the top of a climb."""

_MOST_SPREAD, _MOST_ROUNDING = 0.8, 1e-3
_BIAS = 4e-4
_ALLOWED = 4.5**2
"""The rise in χ² at which a curve is dropped: four standard errors, and more since their covariance is estimated."""

_GAPS = np.concatenate([[1e-6], np.geomspace(0.004, 1, 40)])
_MOST_SHIFT = 10.0
"""Of ln m. A model whose own scales are further apart than its exponential is beyond any climb."""


class Unsettled(OutOfReach):
    """The climb tells nothing of the limit."""


@dataclass(frozen=True)
class Slopes:
    """The mean slope in each window between the `edges` in ln m, and the covariance of those means."""

    edges: Floats
    values: Floats
    covariance: Floats
    dimension: int

    @classmethod
    def of(cls, climb: Climb) -> "Slopes":
        logs, masses = _climbed(climb)
        wanted = np.geomspace(min(0.4 * logs[-1], _LATEST_START), logs[-1], _WINDOWS + 1)
        chosen = np.unique(np.abs(logs[:, None] - wanted).argmin(axis=0))
        edges, masses, count = logs[chosen], masses[chosen], masses.shape[1]
        # Masses are unbiased and their logarithms are not, so they are pooled first. The jackknife gives the error.
        others = np.array([np.delete(np.arange(count), i) for i in range(count)])
        whole, without = (-np.diff(weighed(m)[0].T) / np.diff(edges) for m in (masses, masses[:, others]))
        covariance = np.cov(without.T, bias=True) * (count - 1)
        return cls(edges, whole, covariance + _BIAS**2 * np.eye(len(whole)), climb.below(1.0).z.shape[-1])

    @property
    def limit(self) -> Approximation:
        """The rest of the slope may come from a pole of any order, from two poles nearby, or from a logarithm in U."""
        logs, gaps = self._shifted(), _GAPS[:, None, None]
        opposed, added = np.log(-np.expm1(-gaps * logs)), np.log1p(np.exp(-gaps * logs))
        orders = range(1, min(self.dimension, 6) + 1)
        terms = [*(-k * opposed for k in orders), -added, *(k / 2 * np.log(logs)[None] for k in orders)]
        rests = self._in_windows(np.concatenate(terms).reshape(-1, len(self.edges)))
        return self._spanned(self.values - rests, np.ones_like(rests), _BIAS)

    def log_log(self, d: float) -> Approximation:
        """The b for which F is d ln m + b ln(ln m + a shift) and a constant."""
        shapes = self._in_windows(np.log(self._shifted()))
        return self._spanned(np.broadcast_to(self.values - d, shapes.shape), shapes, 0.0)

    def _shifted(self) -> Floats:
        return self.edges + np.linspace(2 - self.edges[0], _MOST_SHIFT, 60)[:, None]

    def _in_windows(self, terms: Floats) -> Floats:
        return np.diff(terms) / np.diff(self.edges)

    def _spanned(self, data: Floats, shapes: Floats, bias: float) -> Approximation:
        """Every x for which some row of the data is x times its row of shapes, within the errors."""
        weighted = shapes @ np.linalg.inv(self.covariance)
        precision = (weighted * shapes).sum(axis=1)
        best = (weighted * data).sum(axis=1) / precision
        misses = data - best[:, None] * shapes
        squares = (np.linalg.solve(self.covariance, misses.T).T * misses).sum(axis=1)
        if not squares.min() < _ALLOWED:
            raise Unsettled(f"by sampling up to m = 1e{self.top} the slope follows no known law")
        room = squares.min() + _ALLOWED - squares
        best, reach = best[room > 0], np.sqrt(room[room > 0] / precision[room > 0])
        low, high = float((best - reach).min()), float((best + reach).max())
        return Approximation(mpf(low + high) / 2, mpf(high - low) / 2 + bias, "sampled")

    @property
    def top(self) -> int:
        return round(float(self.edges[-1]) / math.log(10))


def _climbed(climb: Climb) -> tuple[Floats, Floats]:
    """ln m at each stage, and a row with ln of each integral's mass, for as long as the particles can be trusted."""
    stage, logs, masses = climb.below(1.0), list[float](), list[Floats]()
    while stage.following < math.exp(_LONGEST):
        try:
            stage = climb.below(stage.following * (1 + 1e-9))
        except (BeyondDoubles, TooFewParticles):
            break
        if stage.m > 1e4 and not _is_sound(climb.target, stage):
            break
        logs.append(math.log(stage.m))
        masses.append(weighed(stage.log_mass)[0])
    if not logs or logs[-1] < _SHORTEST:
        raise Unsettled("the particles lose track of the zeros of the potential before m is large")
    return np.array(logs), np.array(masses)


def _is_sound(target: Target, stage: Stage) -> bool:
    z, energy = stage.z[:, 0], stage.energy.mean(axis=2)
    if np.ptp(energy) > 1 + energy.mean() or np.diff(stage.log_mass).std() > _MOST_SPREAD * math.sqrt(2):
        return False
    # Too few nodes inside the potential would leave directions in which it seems flat.
    if not target.is_final and np.median(target.final(z[:, :4], stage.m)) > 1 + 4 * energy.mean():
        return False
    return stage.m < 1e8 or rounding(target, z, stage.m) < _MOST_ROUNDING
