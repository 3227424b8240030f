"""Nested trapezoid rules on many stretches at once, halved until they agree.

The error reported is the whole of the last change, plus the tails, plus the errors of inner integrals. It is never
extrapolated: the value is usually good to twice the digits claimed.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from numeric.arithmetic import Arithmetic, Floats, Indices, Mask, Numbers


@dataclass(frozen=True)
class Values:
    """Several components (rows) at several points (columns), and ln of their absolute errors."""

    numbers: Numbers
    log_errors: Floats


Terms = Callable[[Indices, Numbers, Floats], Values]
"""The components at the points x of the integrals `rows`, each to a relative error of exp(-nats)."""


class Trapezoid(ABC):
    """Stretch i belongs to integral rows[i], and runs from first[i] to last[i] in τ."""

    def __init__(self, arithmetic: Arithmetic, terms: Terms, components: int, rows: Indices) -> None:
        self.arithmetic, self.integrand, self.components, self.rows = arithmetic, terms, components, rows
        self.first = self.last = np.zeros(0)
        self.converged = np.zeros(len(rows), dtype=bool)
        self.roughest = np.full(len(rows), np.nan)

    @abstractmethod
    def points(self, which: Indices, tau: Floats) -> tuple[Numbers, Numbers, Floats, Floats]:
        """At the nodes: x, dx/dτ, the nats wanted, and ln of a bound on a term that turns out to be unknown."""

    @abstractmethod
    def gives_up(self, step: float, nats: Floats, gain: Floats) -> Mask:
        """Whether to stop unconverged. `gain` is the nats by which the last halving shrank the change."""

    def _nodes(self, live: Indices, step: float, shift: float) -> tuple[Indices, Floats, Indices]:
        """All τ = shift + k × step in the live stretches: their stretches, their values, and how many each has."""
        start = np.ceil((self.first[live] - shift) / step).astype(np.intp)
        counts = np.maximum(np.floor((self.last[live] - shift) / step).astype(np.intp) - start + 1, 0)
        k = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts - start, counts)
        return np.repeat(live, counts), shift + k * step, counts

    def _terms(self, which: Indices, tau: Floats) -> Values:
        arithmetic = self.arithmetic
        x, weight, nats, at_most = self.points(which, tau)
        values = self.integrand(self.rows[which], x, nats)
        log_errors = values.log_errors
        if not (log_errors == -np.inf).all():
            log_errors = log_errors + arithmetic.log_abs(weight)
        numbers = values.numbers * weight
        unknown = ~arithmetic.finite(numbers[0]) | np.isnan(log_errors[0])
        if unknown.any():
            numbers[:, unknown] = arithmetic.constant(0)
            log_errors = np.where(unknown, at_most, log_errors)
        return Values(numbers, log_errors)

    def _log_abs(self, table: Numbers) -> Floats:
        return self.arithmetic.log_abs(table.ravel()).reshape(table.shape)

    def _tails(self) -> Floats:
        """ln of what lies beyond the nodes. The decay there is at least exp(-τ), so the last term bounds it."""
        which = np.tile(np.arange(len(self.rows)), 2)
        edge = self._terms(which, np.round(np.concatenate([self.first, self.last]) * 256) / 256)
        left, right = np.split(self._log_abs(edge.numbers), 2, axis=1)
        tails: Floats = np.logaddexp(left, right) - 1
        return tails

    def converge(self, nats: Floats, ceiling: float) -> Values:
        """The integral of each stretch, to exp(-nats) times its whole integral's ∫|f|, or times exp(-ceiling)."""
        rows, zero = self.rows, self.arithmetic.constant(0)
        shape = (self.components, len(rows))
        sums = np.tile(zero, shape)
        inherited, size, change, errors, allowed = (np.full(shape, -np.inf) for _ in range(5))
        live, step = np.arange(len(rows)), 0.5
        tails = self._tails() if len(live) else errors
        while len(live):
            opening = step == 0.5
            which, tau, counts = self._nodes(live, step, 0) if opening else self._nodes(live, 2 * step, step)
            terms = self._terms(which, tau)
            fresh = _totals(terms.numbers, counts, zero, np.add) * step
            if opening:
                previous, current = _totals(np.where(tau % 1 == 0, terms.numbers, zero), counts, zero, np.add), fresh
                size = self._log_abs(_totals(np.abs(terms.numbers), counts, zero, np.add) * step)
                change = size - 2
                scale = np.full((shape[0], len(nats)), -ceiling)
                for component in range(shape[0]):
                    np.maximum.at(scale[component], rows, np.maximum(size[component], size[0]))
                allowed = scale[:, rows] - nats[rows] - 1.5
            else:
                previous = sums[:, live]
                current = previous * 0.5 + fresh
            sums[:, live] = current
            inherited[:, live] -= math.log(2)
            if (terms.log_errors > -np.inf).any():
                inner = _totals(terms.log_errors, counts, np.array([-np.inf]), np.logaddexp) + math.log(step)
                inherited[:, live] = np.logaddexp(inherited[:, live], inner)
            latest = self._log_abs(current - previous)
            # Two rules can agree by chance, but not far better than the change before lets one expect.
            own = np.fmax(latest, 2 * change[:, live] - size[:, live] - 5)
            gains, change[:, live] = change[:, live] - latest, latest
            floor = np.logaddexp(inherited[:, live], tails[:, live])
            errors[:, live] = np.logaddexp(own, floor)
            settled = own <= np.maximum(allowed[:, live], floor)
            # A component that has converged only changes by its rounding, which gains nothing.
            done, gain = settled.all(axis=0), np.fmin.reduce(np.where(settled, np.inf, gains), axis=0)
            done &= (counts > 3) | ~np.isfinite(own[0]) | (size[0, live] < allowed[0, live])
            self.converged[live] = done
            stuck = ~done & self.gives_up(step, nats[rows[live]], gain)
            for i in np.flatnonzero(stuck & (counts > 8)):
                part = which == live[i]
                worst = np.argmax(own[:, i] - allowed[:, live[i]])
                roughness = self.arithmetic.log_abs(np.diff(terms.numbers[worst, part], 6))
                self.roughest[live[i]] = tau[part][np.argmax(roughness) + 3]
            live, step = live[~done & ~stuck], step / 2
        return Values(sums, errors)


def _totals(table: Numbers, counts: Indices, zero: Numbers, combine: np.ufunc) -> Numbers:
    """Each row of the table, combined over consecutive runs of `counts` columns."""
    totals = np.tile(zero, (len(table), len(counts)))
    filled = counts > 0
    if filled.any():
        totals[:, filled] = combine.reduceat(table, (np.cumsum(counts) - counts)[filled], axis=1)
    return totals
