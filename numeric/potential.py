"""The energy m U at the points of a frame, with its rounding errors under watch.

Near its zero U is a difference of nearly equal numbers, and loses as many digits as m has. Multiple precision carries
that many guard digits. Doubles cannot, so each point takes the cheapest of three routes that is accurate there: the
formula itself, its second-order Taylor polynomial, or Arb. Either way, sample points are computed again from the plain
formula at a higher precision, and any disagreement ends the attempt.

A potential that holds integrals but depends on a single number is read from a table, wherever that has it. In an
average, any other is read from a surface in w and w*, or else from a series about each w*, where one holds.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Double, Floats, Indices, Mask, Numbers
from numeric.effort import Noisy
from numeric.frames import Frame
from numeric.inert import nesting
from numeric.overlap import with_overlap
from numeric.series import Series
from numeric.stable import cancelling
from numeric.surface.table import Surface
from numeric.survey import heights

_ROUNDING = 5e-15
_LOG_SMALL_M, _LOG_MODEST_M = 6.0, 140.0
_IN_PEAK = np.linspace(-0.9, 0.9, 8)


@dataclass
class Potential:
    """U as a function of the `offsets` from w*, and the terms of its Taylor polynomial in them if it has one.

    `room` is the distance to the edge of the prior, where a model is often singular, or 1 if that is less.
    """

    formula: sp.Expr
    m: sp.Expr
    offsets: tuple[sp.Symbol, ...]
    room: sp.Expr
    taylor: tuple[sp.Expr, ...] = ()
    lookup: Callable[[Frame], Numbers] | None = None
    surface: Surface | None = None
    _series: Series | None = None
    _trials_left: int = 6
    _doubles_fail: bool = False

    def prepare(self, truths: Frame, cuts: Numbers) -> None:
        """Energies are about to be asked for around each of these w*. Each has a row of `cuts`, as offsets."""
        costly = self.lookup is None and nesting(self.formula) and not isinstance(truths.arithmetic, Double)
        if costly and truths.levels and len(self.offsets) == 1:
            log_m = float(truths.arithmetic.log_abs(truths.value(self.m))[0])
            self._series = self._series or Series(self.formula, self.offsets[0], self.taylor)
            self._series.fit(truths, cuts, log_m, self._off_surface(truths, cuts, log_m))

    def _off_surface(self, truths: Frame, cuts: Numbers, log_m: float) -> Mask:
        """The w* whose peaks it does not have."""
        if self.surface is None or log_m < _LOG_SMALL_M:
            return np.full(truths.size, self.surface is None)
        arithmetic, rows = truths.arithmetic, np.repeat(np.arange(truths.size), len(_IN_PEAK))
        room = arithmetic.log_abs(cuts.ravel()).reshape(cuts.shape).min(axis=1, initial=-log_m / 2, where=cuts != 0)
        h = np.outer(arithmetic.apply("exp", arithmetic.numbers(room)), arithmetic.numbers(_IN_PEAK))
        peaks = truths.child({self.offsets[0]: arithmetic.centres(h.ravel())}, rows, truths.nats[rows] + 3)
        peaks.ceiling = log_m
        return np.bincount(rows, ~arithmetic.finite(self.surface.values(peaks))) > 0

    def energy(self, frame: Frame) -> Numbers:
        m = frame.value(self.m)
        frame.ceiling = float(frame.arithmetic.log_abs(m)[0])
        if isinstance(frame.arithmetic, Double):
            return m * self._in_doubles(frame)
        if not (self._series or self.lookup or self.surface):
            return m * self._sparingly(frame)
        values = self._looked_up(frame)
        if len(rest := np.flatnonzero(np.isnan(frame.arithmetic.floats(values)))):
            part = frame.take(rest)
            part.levels = 0 if self.lookup else frame.levels
            values[rest] = self._sparingly(part)
        return m * values

    def _looked_up(self, frame: Frame) -> Numbers:
        first, *others = [self.lookup] if self.lookup else [own.values for own in (self.surface, self._series) if own]
        values = first(frame)
        for table in others:
            if len(rest := np.flatnonzero(~frame.arithmetic.finite(values))):
                values[rest] = table(frame.child({}, rest, frame.nats[rest]))
        return values

    def _sparingly(self, frame: Frame) -> Numbers:
        """U, without the guard digits of a huge m at points that a survey only has to find far above the peak."""
        arithmetic, spare = frame.arithmetic, frame.ceiling - _LOG_MODEST_M
        if spare < _LOG_MODEST_M or not nesting(self.formula):
            return self._carefully(frame)
        distance = np.max([arithmetic.log_abs(frame.values(offset)) for offset in self.offsets], axis=0)
        if not len(far := np.flatnonzero((frame.nats <= 3) & (distance > -_LOG_MODEST_M / 2))):
            return self._carefully(frame)
        values = np.tile(arithmetic.constant(math.nan), frame.size)
        with (coarser := arithmetic.finer(-int(spare / math.log(2)))).scope():
            part = frame.take(far, coarser)
            part.ceiling, part.levels = _LOG_MODEST_M, frame.levels
            values[far] = self._carefully(part)
        sure = arithmetic.finite(values) & (arithmetic.log_abs(values) > -_LOG_MODEST_M)
        if len(rest := np.flatnonzero(~sure)):
            part = frame.take(rest)
            part.levels = frame.levels
            values[rest] = self._carefully(part)
        return values

    def _carefully(self, frame: Frame, doublings: int = 3) -> Numbers:
        """U, with more precision wherever a ball comes out too wide, as it does beside a removable singularity."""
        arithmetic, values = frame.arithmetic, with_overlap(frame, self.formula, self.offsets)
        if not isinstance(arithmetic, Arb) or not doublings or self.formula.has(sp.Integral, sp.Sum):
            return values
        excess = arithmetic.log_abs(arithmetic.apply("rad", values)) + frame.nats + 3
        wide = np.flatnonzero(~(excess <= -frame.ceiling))
        wide = wide[~(excess[wide] <= arithmetic.log_abs(values[wide]))]
        if not len(wide):
            return values
        finer, values = arithmetic.finer(arithmetic.bits), values.copy()
        with finer.scope():
            values[wide] = self._carefully(frame.take(wide, finer), doublings - 1)
        return values

    def _in_doubles(self, frame: Frame) -> Floats:
        result = np.full(frame.size, np.nan)
        for route in filter(None, (self._by_taylor, self.lookup, self._by_formula, self._by_arb)):
            if len(rest := np.flatnonzero(np.isnan(result))):
                part = frame if len(rest) == frame.size else frame.take(rest)
                result[rest] = route(part)
        return result

    def _distances(self, frame: Frame) -> Floats:
        distances: Floats = np.abs([frame.values(offset) for offset in self.offsets])
        return distances

    def _by_taylor(self, frame: Frame) -> Floats:
        tolerance = np.exp(-frame.nats - 2)
        near = self._distances(frame).max(axis=0) < tolerance * frame.values(self.room)
        if not (self.taylor and near.any()):
            return np.full(frame.size, np.nan)
        terms = [frame.values(term) for term in self.taylor]
        total, size = sum(terms), sum(np.abs(term) for term in terms)
        # The next term is smaller by the distance from w*, which in the potential's own metric is √size.
        return np.where(near & ((size * np.sqrt(size) < tolerance * total) | (total == np.inf)), total, np.nan)

    def _by_formula(self, frame: Frame) -> Floats:
        if self._doubles_fail:
            return np.full(frame.size, np.nan)
        log_m, summed = frame.ceiling, self.formula.has(sp.Integral, sp.Sum)
        squares = summed and not self.formula.has(cancelling)
        frame.ceiling = min(log_m, (56 if squares else 30) - frame.nats.max())
        direct, frame.ceiling = with_overlap(frame, self.formula, self.offsets), log_m
        # A sum of squared differences is off by rounding × √U, and a closed form by the rounding itself.
        noise = _ROUNDING * np.sqrt(np.abs(direct)) + 1e-25 if squares else _ROUNDING
        if summed and not self.taylor:
            # Under an integral, w* + h is rounded. At a cusp that costs U the share of h that is lost, or all of it.
            distances = self._distances(frame)
            nearest = np.where(distances > 0, distances, np.inf).min(axis=0)
            noise = np.where(nearest > _ROUNDING, noise + np.abs(direct) * _ROUNDING / nearest, np.inf)
        allowed = np.exp(-frame.nats - 2) * np.maximum(direct, math.exp(-log_m))
        # Beside a wall, w* + h may have rounded onto the wrong side.
        accurate = np.where(direct == np.inf, self._distances(frame).min(axis=0) > 1e-12, noise < allowed)
        if not summed and self._trials_left and accurate.sum() >= 16:
            # That bound on the noise fails where a formula divides two small differences.
            self._trials_left -= 1
            tried = np.flatnonzero(accurate)[:: 1 + accurate.sum() // 48]
            self._doubles_fail = bool(
                (np.abs(self._by_arb(frame.take(tried)) - direct[tried]) > 30 * allowed[tried]).any()
            )
        return np.where(accurate & (not self._doubles_fail), direct, np.nan)

    def _by_arb(self, frame: Frame) -> Floats:
        nearest = -math.log(max(self._distances(frame).max(axis=0).min(), 1e-300))
        finer = Arb(math.ceil((max(frame.ceiling, nearest) + 2.5 * frame.nats.max()) / math.log(2)) + 40)
        frame.budget.spend(5.0 * frame.size)
        with finer.scope():
            part = frame.take(np.arange(frame.size), finer)
            part.depth = max(frame.depth, nearest + 2.5 * frame.nats.max())
            return finer.floats(self._carefully(part))

    def audit(self, frame: Frame, excess: Floats) -> None:
        """Compare with a higher precision, at points whose height exceeds their integral's lowest by `excess`."""
        if self._series:
            # A surface or a series has had its own check.
            frame.ceiling = float(frame.arithmetic.log_abs(frame.value(self.m))[0])
            if not len(rest := np.flatnonzero(np.isnan(frame.arithmetic.floats(self._looked_up(frame))))):
                return
            frame, excess = frame.take(rest), excess[rest]
        energy = self.energy(frame)
        coarse = heights(frame.arithmetic, energy)
        finer = frame.arithmetic.finer(64 + math.ceil(frame.ceiling * 3) if energy.dtype != object else 64)
        everything: Indices = np.arange(frame.size)
        with finer.scope():
            better = self.energy(frame.take(everything, finer))
            change = finer.centres(better - finer.adopt(energy))
            # A point that does not matter can only come to matter by falling.
            noise = np.where((change > 0) & (excess > frame.nats + 5), -np.inf, finer.log_abs(change))
        with np.errstate(all="ignore"):
            allowed = np.minimum(excess - frame.nats + 1, np.log(np.maximum(excess / 4, 1)))
            allowed = np.maximum(allowed, np.log(np.abs(coarse)) - frame.nats + 1)
        if (noise > allowed)[np.isfinite(coarse) & (coarse < 1e250)].any():
            raise Noisy("rounding errors swamp the integrand")
