"""A law for the coordinates of one chart, which is fitted to weighted points and carried to a larger m."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from numeric.arithmetic import Floats, Mask
from numeric.sampling.target import weighed

_FREEDOM = 6
_LONG = 2.5
"""A width in the logarithms beyond which the posterior may be spreading over all scales."""


@dataclass(frozen=True)
class Proposal:
    """Student's law for the logarithms, and a chance for each sign. `earlier` are ln m and the mean one level down."""

    mean: Floats
    covariance: Floats
    chances: Floats
    earlier: tuple[float, Floats] | None = None

    @classmethod
    def about(cls, logs: Floats) -> "Proposal":
        return cls(logs, 2 * np.eye(len(logs)), np.full(len(logs), 0.5))

    def drawn(self, rng: Generator, count: int) -> tuple[Floats, Mask]:
        shape = count, len(self.mean)
        steps = rng.standard_normal(shape) / np.sqrt(rng.chisquare(_FREEDOM, (count, 1)) / _FREEDOM)
        return self.mean + steps @ self._root.T, rng.random(shape) < self.chances

    def log_density(self, logs: Floats, positive: Mask) -> Floats:
        root, n = self._root, len(self.mean)
        squares = (((logs - self.mean) @ np.linalg.inv(root).T) ** 2).sum(axis=1)
        constant = math.lgamma((_FREEDOM + n) / 2) - math.lgamma(_FREEDOM / 2) - n / 2 * math.log(_FREEDOM * math.pi)
        signs = np.where(positive, np.log(self.chances), np.log1p(-self.chances)).sum(axis=1)
        found: Floats = constant - np.log(np.diag(root)).sum() - (_FREEDOM + n) / 2 * np.log1p(squares / _FREEDOM)
        return found + signs

    @property
    def _root(self) -> Floats:
        return np.linalg.cholesky(0.85 * self.covariance)

    def fitted(self, logs: Floats, positive: Mask, log_weights: Floats) -> "Proposal":
        """Weights that rest on few points are flattened, and the fewer those are, the more of the old law is kept."""
        n = len(self.mean)
        for power in (1, 0.8, 0.65, 0.5, 0.4):
            weights = weighed(power * log_weights)[1]
            if (count := 1 / (weights @ weights)) > 6 * n:
                break
        mean, trust = weights @ logs, count / (count + n)
        spread = (weights * (logs - mean).T) @ (logs - mean)
        return replace(
            self,
            mean=mean + (self.mean - mean) / (1 + count),
            covariance=trust * spread + (1 - trust) * self.covariance,
            chances=np.clip(trust * (weights @ positive) + (1 - trust) * self.chances, 0.01, 0.99),
        )

    def carried(self, old: float, new: float, start: Floats) -> "Proposal":
        """From one ln m to another. Scales are powers of m, so the mean moves in a line, from `start` at m = 1."""
        then, mean = self.earlier or (0.0, start)
        variances, axes = np.linalg.eigh(self.covariance)
        variances = variances * np.where(variances > _LONG**2, (new / max(old, 4)) ** 2, 1).clip(1)
        moved = self.mean + (self.mean - mean) * (new - old) / max(old - then, 1)
        return Proposal(moved, (axes * variances) @ axes.T, self.chances, (old, self.mean))
