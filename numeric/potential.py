"""The energy m U at the points of a frame, with its rounding errors under watch.

Near its zero U is a difference of nearly equal numbers, and loses as many digits as m has. Multiple precision carries
that many guard digits. Doubles cannot, so each point takes the cheapest of three routes that is accurate there: the
formula itself, its second-order Taylor polynomial, or Arb. Either way, sample points are computed again from the plain
formula at a higher precision, and any disagreement ends the attempt.
"""

import math
from dataclasses import dataclass

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Double, Floats, Indices, Numbers
from numeric.effort import Noisy
from numeric.frames import Frame
from numeric.stable import cancelling
from numeric.survey import heights

_ROUNDING = 5e-15


@dataclass(frozen=True)
class Potential:
    """U as a function of the `offsets` from w*, and the terms of its Taylor polynomial in them if it has one.

    `room` is the distance to the edge of the prior, where a model is often singular, or 1 if that is less.
    """

    formula: sp.Expr
    m: sp.Expr
    offsets: tuple[sp.Symbol, ...]
    room: sp.Expr
    taylor: tuple[sp.Expr, ...] = ()

    def energy(self, frame: Frame) -> Numbers:
        m = frame.value(self.m)
        frame.ceiling = float(frame.arithmetic.log_abs(m)[0])
        if isinstance(frame.arithmetic, Double):
            return m * self._in_doubles(frame, float(m[0]))
        return m * frame.values(self.formula)

    def _in_doubles(self, frame: Frame, m: float) -> Floats:
        tolerance = np.exp(-frame.nats - 2)
        result = np.full(frame.size, np.nan)
        offsets = np.abs([frame.values(offset) for offset in self.offsets])
        near = offsets.max(axis=0) < tolerance * frame.values(self.room)
        if self.taylor and near.any():
            terms = [frame.values(term) for term in self.taylor]
            total, size = sum(terms), sum(np.abs(term) for term in terms)
            # The next term is smaller by the distance from w*, which in the potential's own metric is √size.
            near &= (size * np.sqrt(size) < tolerance * total) | (total == np.inf)
            result = np.where(near, total, np.nan)
        rest = np.flatnonzero(np.isnan(result))
        if len(rest):
            part = frame if len(rest) == frame.size else frame.take(rest)
            squares = self.formula.has(sp.Integral, sp.Sum) and not self.formula.has(cancelling)
            part.ceiling = min(frame.ceiling, (56 if squares else 30) - frame.nats.max())
            direct = part.values(self.formula)
            # A sum of squared differences is off by rounding × √U, and a closed form by the rounding itself.
            noise = _ROUNDING * np.sqrt(np.abs(direct)) + 1e-25 if squares else _ROUNDING
            accurate = noise < tolerance[rest] * np.maximum(direct, 1 / m)
            # w* + h may have rounded onto the wrong side of a wall.
            accurate |= (direct == np.inf) & (offsets[:, rest].min(axis=0) > 1e-12)
            result[rest] = np.where(accurate, direct, np.nan)
        rest = np.flatnonzero(np.isnan(result))
        if len(rest):
            nearest = -math.log(max(offsets[:, rest].max(axis=0).min(), 1e-300))
            frame.depth = max(frame.depth, nearest + 2.5 * frame.nats.max())
            finer = Arb(math.ceil((max(math.log(m), nearest) + 2.5 * frame.nats.max()) / math.log(2)) + 40)
            with finer.scope():
                part = frame.take(rest, finer)
                part.ceiling = math.log(m)
                frame.budget.spend(5.0 * len(rest))
                result[rest] = finer.floats(part.values(self.formula))
        return result

    def audit(self, frame: Frame, excess: Floats) -> None:
        """Compare with a higher precision, at points whose height exceeds their integral's lowest by `excess`."""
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
