"""The likelihood exp(−U) of a sufficient statistic, in the five families with a quadratic variance.

U = G(s) − T(s) η(θ) + A(θ), so a table of it over statistics and parameters costs one product for each entry.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from derive.integrals.information.mesh import Pass
from numeric.arithmetic import Floats, Numbers


@dataclass(frozen=True)
class Points:
    """Values of θ. `opposite` is 1 − θ, which is needed only where θ is a chance."""

    theta: Numbers
    opposite: Numbers
    eta: Numbers
    level: Numbers

    def __getitem__(self, which: object) -> "Points":
        return Points(*(column[which] for column in vars(self).values()))


@dataclass(frozen=True)
class Rows:
    """Statistics: T, G and the best fit."""

    total: Numbers
    offset: Numbers
    fit: Points

    def __getitem__(self, which: object) -> "Rows":
        return Rows(self.total[which], self.offset[which], self.fit[which])  # type: ignore[call-overload]

    def energy(self, points: Points) -> Numbers:
        """U, with the statistics along the first axis."""
        energy: Numbers = self.offset[:, None] - self.total[:, None] * points.eta + points.level
        return energy


@dataclass(frozen=True)
class Channel:
    """For m examples of `count` draws each. The statistic has a coordinate x in which it has no end."""

    work: Pass
    kind: str
    count: sp.Expr
    m: int

    @cached_property
    def n(self) -> Numbers:
        return self.work.number(self.m * self.count)

    @cached_property
    def _least(self) -> Numbers:
        """It stands in for a chance or a rate of 0."""
        return self.work.numbers.rational(1, self.m * 2**self.work.numbers.bits)

    @property
    def is_count(self) -> bool:
        return self.kind not in ("normal", "gamma")

    def points(self, theta: Numbers, opposite: Numbers) -> Points:
        numbers, n = self.work.numbers, self.n
        if self.kind in ("poisson", "binomial"):
            theta = np.abs(theta) + self._least
        if "binomial" in self.kind:
            theta, opposite = np.minimum(numbers.centres(theta), numbers.constant(1)), np.abs(opposite) + self._least
        if self.kind == "normal":
            eta, level = n * theta, n * theta * theta / 2
        elif self.kind == "poisson":
            eta, level = numbers.apply("log", theta), n * theta
        elif self.kind == "binomial":
            eta, level = numbers.apply("log", theta / opposite), -n * numbers.apply("log", opposite)
        else:
            eta = n * theta if self.kind == "gamma" else numbers.apply("log", opposite)
            level = -n * numbers.apply("log", theta)
        self.work.spend(20, 14 * theta.size)
        return Points(theta, opposite, numbers.centres(eta), level)

    def rows(self, s: Numbers) -> Rows:
        n = self.n
        if self.kind == "negative binomial":
            fit = self.points(n / (n + s), s / (n + s))
        else:
            fit = self.points(s / n, (n - s) / n) if self.is_count else self.points(s, s)
        total = -1 / s if self.kind == "gamma" else s
        return Rows(total, total * fit.eta - fit.level, fit)

    def roots(self, rows: Rows, points: Points) -> Numbers:
        """±√(2U), which rises with η."""
        size = self.work.numbers.apply("sqrt", np.abs(self.work.numbers.centres(2 * rows.energy(points))))
        self.work.spend(20, 10 * size.size)
        return np.where(points.eta > rows.fit.eta[:, None], size, -size)

    def rough_roots(self, rows: Rows, points: Points) -> Floats:
        size = np.sqrt(2 * np.abs(rows.energy(points).astype(float)).clip(max=1e300))
        self.work.spend(30, 6 * size.size)
        roots: Floats = np.where(points.eta > rows.fit.eta[:, None], size, -size)
        return roots

    def place(self, points: Points) -> Numbers:
        """The x of the statistic that each θ fits best."""
        numbers, theta = self.work.numbers, points.theta
        if self.kind in ("normal", "binomial"):
            return numbers.centres(theta) if self.kind == "normal" else points.eta
        mean = (
            theta if self.kind == "gamma" else self.n * (theta if self.kind == "poisson" else points.opposite / theta)
        )
        return numbers.centres(numbers.apply("log", mean))

    def statistic(self, x: Numbers) -> tuple[Numbers, Numbers]:
        """s and ds/dx."""
        apply = self.work.numbers.apply
        if self.kind == "normal":
            return x, 0 * x + 1
        s = self.work.numbers.centres(self.n * apply("sigmoid", x) if self.kind == "binomial" else apply("exp", x))
        return s, s * apply("sigmoid", -x) if self.kind == "binomial" else s

    def spread(self, x: Numbers) -> Numbers:
        """The standard deviation of x."""
        variance = 0 * x + (0 if self.kind in ("poisson", "binomial") else 1 / self.n)
        if self.is_count:
            variance = variance + 1 / self.statistic(x)[1]
        return self.work.numbers.centres(self.work.numbers.apply("sqrt", variance))

    def distances(self, first: Points, second: Points) -> Numbers:
        """Δ between points whose shapes broadcast."""
        apply, count = self.work.numbers.apply, self.work.number(self.count)

        def mean(a: Numbers, b: Numbers) -> Numbers:
            product: Numbers = apply("sqrt", a) * apply("sqrt", b)
            return product

        a, b = first.theta, second.theta
        if self.kind in ("normal", "poisson"):
            gap = (a / 2 - b / 2) if self.kind == "normal" else apply("sqrt", a) - apply("sqrt", b)
            affinity = apply("exp", gap * gap * (-count / 2))
        else:
            if self.kind == "gamma":
                affinity = mean(4 * a, b) / (a + b)
            else:
                heads, tails = mean(a, b), mean(first.opposite, second.opposite)
                affinity = heads + tails if self.kind == "binomial" else heads / (1 - tails)
            affinity = affinity if self.count == 1 else apply("power", affinity, count)
        self.work.spend(100, 4 * affinity.size)
        distances: Numbers = 1 - affinity
        return distances
