"""A prior and a potential as a target for the samplers: one integral over w for each of many w*."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.random import Generator

from derive.distance.repairs import SLACK
from derive.integrals.draws import Columns
from derive.integrals.sampled.chart import Chart
from numeric.arithmetic import Arb, Arithmetic, Floats, Indices, Numbers
from numeric.effort import OutOfReach
from numeric.sampling.doubles import DOUBLE
from numeric.sampling.target import sobol

_MOST_UNDEFINED = 0.01
_AUDITED = 12
_MOST_RETRIED = 8192


class Function(Protocol):
    def __call__(self, rows: Indices, w: Columns, fixed: Columns, arithmetic: Arithmetic = DOUBLE) -> Numbers:
        """For these truths, at points of the shape (truths, particles)."""


@dataclass(frozen=True)
class Posterior:
    """The particles climb under `path`. If there are `finals`, two estimates of the true potential, these replace it.

    `truth` holds each w*, which `uniforms` would draw, and `rows` are those in use.
    `slack` gives Q its δ or r at each m. With `annealed`, the potential is -ln(1 - Δ). If the path has
    a `ceiling` c, `bhattacharyya` may give -ln(1 - Δ/c) in a form that still has a value where Δ rounds to c.
    """

    chart: Chart
    truth: Columns
    uniforms: Floats
    rows: Indices
    path: Function
    finals: tuple[Function, ...] = ()
    slack: Callable[[float], float] | None = None
    annealed: bool = False
    ceiling: float | None = None
    bhattacharyya: Function | None = None

    @property
    def is_linear(self) -> bool:
        return self.slack is None

    @property
    def is_final(self) -> bool:
        return not self.finals

    def uncapped(self) -> "Posterior":
        return replace(self, annealed=True, finals=(), ceiling=None)

    def only(self, rows: Indices) -> "Posterior":
        return replace(self, rows=self.rows[rows])

    def shrunk(self, z: Floats, factors: Floats) -> Floats:
        each = self.rows.repeat(z.shape[1])
        truth, flat = {w: own[each] for w, own in self.truth.items()}, z.reshape(len(each), -1)
        return self.chart.shrunk(flat, truth, self.uniforms[each], factors.repeat(z.shape[1])).reshape(z.shape)

    def values(self, z: Floats) -> Columns:
        return {w: own.reshape(z.shape[:-1]) for w, own in self.chart.values(z.reshape(-1, z.shape[-1])).items()}

    def drawn(self, rng: Generator, count: int) -> Floats:
        uniforms = sobol(rng, 2 * len(self.rows), count // 2, len(self.truth))
        z = self.chart.drawn(uniforms.reshape(-1, uniforms.shape[-1]))
        # A draw may round onto the very end of its range.
        lost = ~(self.chart.log_density(z) > -np.inf)
        if lost.mean() > 1e-3:
            raise OutOfReach("the prior cannot be drawn from in doubles")
        z[lost] = z[~lost][: lost.sum()]
        return z.reshape(len(self.rows), count, -1)

    def log_prior(self, z: Floats) -> Floats:
        return self.chart.log_density(z.reshape(-1, z.shape[-1])).reshape(z.shape[:-1])

    def energy(self, z: Floats, m: float) -> Floats:
        return self._energy(self.path, z, m)

    def final(self, z: Floats, m: float) -> Floats:
        return np.array([self._energy(each, z, m) for each in self.finals])

    def rounding(self, z: Floats, m: float) -> float:
        z = z[:_AUDITED, :1]
        change = np.abs(self._energy(self.path, z, m, Arb(200)) - self.energy(z, m))
        return float(np.where(np.isfinite(change), change, 0).mean())

    def _energy(self, potential: Function, z: Floats, m: float, arithmetic: Arithmetic = DOUBLE) -> Floats:
        logged = self.bhattacharyya if self.annealed and potential is self.path else None
        with arithmetic.scope():
            values = arithmetic.floats(self._values(logged or potential, z, m, arithmetic))
        if arithmetic is DOUBLE and self.is_final and 0 < (lost := ~(values > -np.inf)).sum() <= _MOST_RETRIED:
            rows, places = np.nonzero(lost)
            values[rows, places] = self.only(rows)._past_overflow(logged or potential, z[rows, places, None], m)[:, 0]
        if (undefined := np.isnan(values)).mean() > _MOST_UNDEFINED and undefined.sum() > _AUDITED:
            raise OutOfReach("the potential overflows doubles, or is undefined, on too much of the prior")
        values = -np.log1p(-np.minimum(values, 1)) if self.annealed and not logged else values
        return np.where(undefined, np.inf, m * values)

    def _past_overflow(self, potential: Function, z: Floats, m: float) -> Floats:
        """A formula may overflow in a heavy tail of the prior, where its value is moderate. NaN if Arb is vague too."""
        with (arb := Arb(200)).scope():
            balls = self._values(potential, z, m, arb)
            values = arb.floats(balls)
            return np.where(arb.apply("rad", balls).astype(float) < 1e-16 * np.abs(values), values, np.nan)

    def _values(self, potential: Function, z: Floats, m: float, arithmetic: Arithmetic) -> Numbers:
        w = {name: arithmetic.numbers(own) for name, own in self.values(z).items()}
        fixed = {SLACK: arithmetic.constant(self.slack(m))} if self.slack else {}
        return potential(self.rows[: len(z)], w, fixed, arithmetic)
