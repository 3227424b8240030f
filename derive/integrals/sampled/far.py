"""From an m that doubles resolve to any larger one, where the posterior has closed in on w* and its mirror images.

The offsets h of some particles from their zero are shrunk, each coordinate by the factor that keeps its energy as it
was. That is a change of variables, so F changes by its Jacobian and by the mean of the weights, which are found in
Arb. No law of growth is assumed: if the energies do not come out nearly as they were, there is no answer.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import sympy as sp

from derive.algebra.domain import Point
from derive.integrals.draws import Columns
from derive.integrals.sampled.posterior import Function, Posterior
from derive.model.laws import Continuous
from numeric.arithmetic import Arb, Floats, Numbers
from numeric.effort import Budget
from numeric.frames import Frame
from numeric.sampling.target import mean_of, weighed

_SCALED, _WATCHED = 4, 32
_CLOSED_IN = 0.01


def carried(target: Posterior, potential: Function, point: Point, z: Floats, logs: tuple[float, float]) -> Floats:
    """For each integral: the changes in F and in the slope between the two ln m, and the most that an energy changed.

    They are NaN where the particles `z` cannot be scaled. `point` gives w* exactly, if there is only one.
    """
    # Δ may lose as many digits as m has, and an offset may be as small as 1/m².
    arb, result = Arb(math.ceil(2.2 * logs[1] / math.log(2)) + 120), np.full((3, len(z)), np.nan)
    with arb.scope():
        frame, points = Frame(arb, {}, np.ones(len(z)), 60.0, Budget()), target.values(z[:, :_WATCHED])
        truth = [
            arb.centres(frame.values(point[w])) if w in point else arb.numbers(target.truth[w][target.rows])
            for w in points
        ]
        # Symmetries of a model mostly turn parameters round, or exchange them.
        images = np.stack([*truth, *(-own for own in truth), *(arb.centres(1 - own) for own in truth)], axis=1)
        zeros, offsets, closed_in = {}, {}, np.ones(len(z), dtype=bool)
        for k, ((w, own), width) in enumerate(zip(points.items(), target.chart.widths, strict=True)):
            gaps = np.abs(own[..., None] - arb.floats(images)[:, None])
            gaps[..., k] *= gaps[..., k] > _CLOSED_IN * width
            closed_in &= gaps.min(axis=2).max(axis=1) <= _CLOSED_IN * width
            zeros[w], own = np.take_along_axis(images, gaps[:, :_SCALED].argmin(axis=2), 1), own[:, :_SCALED]
            offsets[w] = arb.floats(arb.numbers(own) - zeros[w])
            # A particle on an atom of the prior is at its zero but for rounding.
            offsets[w][np.abs(offsets[w]) < 4e-16 * np.abs(own)] = 0
        if len(rows := np.flatnonzero(closed_in)):
            zeros, offsets = ({w: own[rows] for w, own in columns.items()} for columns in (zeros, offsets))
            result[:, rows] = _Scaling(target.only(rows), potential, arb, logs).changes(zeros, offsets)
    return np.where(np.isfinite(result).all(axis=0) & (result[2] < 1), result, np.nan)


class _Scaling:
    def __init__(self, target: Posterior, potential: Function, arb: Arb, logs: tuple[float, float]) -> None:
        self._target, self._potential, self._arb, self._logs = target, potential, arb, logs

    def changes(self, zeros: Columns, offsets: Columns) -> Floats:
        # While one coordinate is probed, the others keep just to their own side of any wall.
        beside = {w: self._moved(zeros[w], h, np.array([-2.1 * self._logs[1]])) for w, h in offsets.items()}
        shrinks = {}
        for w, h in offsets.items():
            widest = np.abs(h).argmax(axis=1)[:, None]
            zero = {name: np.take_along_axis(own, widest, 1) for name, own in beside.items()}
            probe = np.take_along_axis(h, widest, 1)
            shrinks[w] = np.where(probe == 0, 0, self._shrink(partial(self._along, zero, w, probe)))
        sides = [{w: self._moved(zeros[w], h, share * shrinks[w]) for w, h in offsets.items()} for share in (0.0, 1.0)]
        old, new = (np.exp(self._log_potential(side) + log_m) for side, log_m in zip(sides, self._logs, strict=True))
        before, after = (self._log_prior(side, offsets) for side in sides)
        gain, weights = weighed(old - new + after - before)
        jacobian = np.sum(list(shrinks.values()), axis=0)[:, 0]
        return np.array([-gain - jacobian, mean_of(new - old, weights), np.abs(new - old).max(axis=1)])

    def _moved(self, zero: Numbers, h: Floats, log_factor: Floats) -> Numbers:
        arb = self._arb
        return arb.centres(zero + arb.numbers(h) * arb.apply("exp", arb.numbers(log_factor)))

    def _log_potential(self, w: Columns) -> Floats:
        return self._arb.log_abs(self._potential(self._target.rows, w, {}, self._arb))

    def _along(self, zero: Columns, w: sp.Symbol, h: Floats, log_factor: Floats) -> Floats:
        return self._log_potential({**zero, w: self._moved(zero[w], h, log_factor)})

    def _shrink(self, log_potential: Callable[[Floats], Floats]) -> Floats:
        """ln of the factor that lowers the potential as much as m rises. The secant is exact for a power."""
        wanted, shape = self._logs[0] - self._logs[1], (len(self._target.rows), 1)
        start, s = log_potential(np.zeros(shape)), np.full(shape, wanted / 2)
        for _ in range(4):
            fall = log_potential(s) - start
            s = np.clip(np.nan_to_num(s * wanted / fall), -2 * self._logs[1], 0)
            if not (np.abs(fall - wanted) > 0.02).any():
                break
        return s

    def _log_prior(self, values: Columns, offsets: Columns) -> Floats:
        """Of the coordinates that are not on an atom."""
        frame, total = Frame(self._arb, values, np.ones(1), 60.0, Budget()), np.zeros(1)
        for parameter in self._target.chart.variables:
            w, density = parameter.symbol, sp.S.Zero
            for part in (part for part in parameter.parts if isinstance(part, Continuous)):
                inside = sp.And(sp.Gt(w, part.low, evaluate=False), sp.Lt(w, part.high, evaluate=False))
                density += sp.Piecewise((part.weight, inside), (0, True), evaluate=False)
            total = total + np.where(offsets[w] == 0, 0, self._arb.log_abs(frame.value(density)))
        return total
