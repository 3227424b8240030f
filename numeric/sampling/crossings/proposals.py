"""A law for the coordinates of one chart, which is fitted to weighted points and carried to a larger m.

Each logarithm is a linear function of those drawn before it, plus a step with a law of its own. Such steps are far from
normal: a wall cuts them off above, and below they fade like an exponential. So their laws are histograms.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from numeric.arithmetic import Floats, Mask
from numeric.sampling.target import weighed

_CHANCES = np.array([0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95])
"""The share of the steps below each knot. Beyond the outer knots the tails are exponential."""

_KNOTS = np.array([-1.9, -1.1, -0.5, 0.1, 0.6, 1.05, 1.6])
_BOLD, _FREEDOM = 0.15, 4
"""The share that Student's law draws instead, to find what a fit has missed, and its degrees of freedom."""

_LONG = 2.5
"""A width in the logarithms beyond which the posterior may be spreading over all scales."""


@dataclass(frozen=True)
class Proposal:
    """`chances` are those of positive signs, and `experience` is the number of points that the fit is worth."""

    mean: Floats
    covariance: Floats
    knots: Floats
    chances: Floats
    experience: float = 0.0

    @classmethod
    def about(cls, logs: Floats) -> "Proposal":
        return cls(logs, 2 * np.eye(len(logs)), np.tile(_KNOTS, (len(logs), 1)), np.full(len(logs), 0.5))

    @cached_property
    def _root(self) -> Floats:
        """Upper triangular, since a chart is solved from its last step to its first."""
        return np.linalg.cholesky(self.covariance[::-1, ::-1]).astype(float)[::-1, ::-1]

    @cached_property
    def _tails(self) -> Floats:
        """Their lengths, below and above."""
        return np.diff(self.knots)[:, [0, -1]] * [1.1, 0.7] + 0.05

    def _steps(self, logs: Floats) -> Floats:
        return (logs - self.mean) @ np.linalg.inv(self._root).T

    def drawn(self, rng: Generator, count: int) -> tuple[Floats, Mask]:
        shape = count, len(self.mean)
        u = rng.random(shape)
        steps = np.stack([np.interp(own, _CHANCES, knots) for own, knots in zip(u.T, self.knots, strict=True)], axis=1)
        beyond = np.log(np.minimum(np.minimum(u, 1 - u) / _CHANCES[0], 1))
        steps += beyond * np.where(u < 0.5, self._tails[:, 0], -self._tails[:, 1])
        bold = rng.standard_normal(shape) / np.sqrt(rng.chisquare(_FREEDOM, (count, 1)) / _FREEDOM)
        steps = np.where(rng.random((count, 1)) < _BOLD, bold, steps)
        return self.mean + steps @ self._root.T, rng.random(shape) < self.chances

    def log_density(self, logs: Floats, positive: Mask) -> Floats:
        steps, n = self._steps(logs), len(self.mean)
        widths = np.concatenate([self._tails[:, :1], np.diff(self.knots), self._tails[:, 1:]], axis=1)
        heights = np.log(np.diff(_CHANCES, prepend=0, append=1) / widths)
        usual = sum(heights[k, np.searchsorted(self.knots[k], steps[:, k])] for k in range(n))
        usual -= np.maximum(self.knots[:, 0] - steps, 0) @ (1 / self._tails[:, 0])
        usual -= np.maximum(steps - self.knots[:, -1], 0) @ (1 / self._tails[:, 1])
        bold = math.lgamma((_FREEDOM + n) / 2) - math.lgamma(_FREEDOM / 2) - n / 2 * math.log(_FREEDOM * math.pi)
        bold -= (_FREEDOM + n) / 2 * np.log1p((steps**2).sum(axis=1) / _FREEDOM)
        signs = np.where(positive, np.log(self.chances), np.log1p(-self.chances)).sum(axis=1)
        both: Floats = np.logaddexp(usual + math.log(1 - _BOLD), bold + math.log(_BOLD))
        both += signs - np.log(np.diag(self._root)).sum()
        return both

    def fitted(self, logs: Floats, positive: Mask, log_weights: Floats) -> "Proposal":
        """Weights that rest on few points are flattened, and the fewer those are, the more of the old law is kept."""
        n = len(self.mean)
        for power in (1, 0.8, 0.65, 0.5, 0.4):
            weights = weighed(power * log_weights)[1]
            if (count := 1 / float(weights @ weights)) > 8 * n:
                break

        def blend(old: Floats, new: Floats, inertia: float) -> Floats:
            return old + (new - old) * count / (count + self.experience + inertia)

        mean = blend(self.mean, weights @ logs, 1)
        covariance = blend(self.covariance, (weights * (logs - mean).T) @ (logs - mean), n)
        moved = replace(self, mean=mean, covariance=covariance)
        steps = moved._steps(logs).T
        order = np.argsort(steps)
        shares = np.cumsum(weights[order], axis=1) - weights[order] / 2
        knots = np.array(
            [np.interp(_CHANCES, share, own[k]) for share, own, k in zip(shares, steps, order, strict=True)]
        )
        return replace(
            moved,
            knots=blend(self.knots, knots, 30) + 1e-3 * _KNOTS,
            chances=np.clip(blend(self.chances, weights @ positive, 10), 0.01, 0.99),
            experience=(self.experience + count) / 2,
        )

    def widened(self) -> "Proposal":
        return replace(self, covariance=2 * self.covariance, experience=0.0)

    def carried(self, shift: Floats, stretch: float) -> "Proposal":
        """To an ln m that is `stretch` times as large."""
        variances, axes = np.linalg.eigh(self.covariance)
        covariance = (axes * variances * np.where(variances > _LONG**2, max(stretch, 1) ** 2, 1)) @ axes.T
        return replace(self, mean=self.mean + shift, covariance=covariance, experience=min(self.experience / 4, 20))
