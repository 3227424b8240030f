"""From an m that doubles resolve to any larger one, where the posterior has closed in on the zeros of the potential.

The offsets h of some particles from their zero are shrunk, each coordinate by the factor that keeps its energy as it
was. That is a change of variables, so F changes by its Jacobian and by the mean of the weights, which are found in
Arb. No law of growth is assumed: if the energies do not come out nearly as they were, there is no answer.

The zeros are w* and its mirror images, or else they are searched for. On a ridge, only the directions across it shrink.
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
from derive.model.scalars import Variable
from numeric.arithmetic import Arb, Floats, Numbers
from numeric.effort import Budget
from numeric.frames import Frame
from numeric.sampling import ridges
from numeric.sampling.target import mean_of, weighed

_SCALED, _WATCHED = 4, 32
_CLOSED_IN = 0.01
_FOLLOWED, _MOST_UNEVEN, _MOST_LOST = 2, 2.5, 0.1
_MOST_WORK = 5e8
"""For a search, in nanoseconds of the same evaluations in doubles."""


def carried(
    target: Posterior, potential: Function, point: Point, z: Floats, logs: tuple[float, float], cost: float = math.inf
) -> Floats:
    """For each integral: the changes in F and in the slope between the two ln m, and the most that an energy changed.

    They are NaN where the particles `z` cannot be scaled. `point` gives w* exactly, if there is only one. Other
    zeros are searched for if the `cost` of the potential allows.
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
    rows, fall = np.flatnonzero(~closed_in), max(logs[1] - logs[0] + 30, ridges.LEAST_FALL)
    work = cost * _FOLLOWED * len(rows) * (z.shape[2] + 1) * (z.shape[2] + 2) / 2 * ridges.steps_for(fall)
    if len(rows) and work < _MOST_WORK and all(map(_has_density, target.chart.variables)):
        arb = Arb(math.ceil(2.2 * fall / math.log(2)) + 400)
        with arb.scope():
            result[:, rows] = _Scaling(target.only(rows), potential, arb, logs).on_ridges(z[rows], fall)
    return np.where(np.isfinite(result).all(axis=0) & (result[2] < 1), result, np.nan)


def _has_density(parameter: Variable) -> bool:
    return all(isinstance(part, Continuous) for part in parameter.parts)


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
        return self._outcome(zeros, offsets, shrinks, np.sum(list(shrinks.values()), axis=0)[:, 0])

    def on_ridges(self, z: Floats, fall: float) -> Floats:
        """A few integrals may try other particles, since a ridge is thick near its singular points."""
        result = self._across(z[:, :_FOLLOWED], fall, _MOST_LOST)
        share = (~(result[2] < 1)).mean()
        for k in range(_FOLLOWED, 4 * _FOLLOWED, _FOLLOWED):
            if share <= _MOST_LOST and len(rows := np.flatnonzero(~(result[2] < 1))):
                again = _Scaling(self._target.only(rows), self._potential, self._arb, self._logs)
                result[:, rows] = again._across(z[rows, k : k + _FOLLOWED], fall, 0.99)
        result[2] += 2 * share
        return result

    def _across(self, z: Floats, fall: float, most_lost: float) -> Floats:
        """Each particle goes straight towards the zero next to it."""
        arb, points, widths = self._arb, self._target.values(z), np.array(self._target.chart.widths)

        def columns(x: Numbers) -> Columns:
            return dict(zip(points, np.moveaxis(x * widths, 2, 0), strict=True))

        start = arb.numbers(np.stack(list(points.values()), axis=2) / widths)
        found = ridges.nearest_zeros(
            lambda x: self._potential(self._target.rows, columns(x), {}, arb), arb, start, fall, _CLOSED_IN, most_lost
        )
        if found is None:
            return np.full((3, len(z)), np.nan)
        gaps, ranks = arb.floats(start - found[0]), found[1]
        # Where ridges cross, the mass is spread over all widths, and a larger m opens up more of them.
        if not np.nanmedian(np.ptp(np.log(np.abs(gaps).max(axis=2)), axis=1)) < _MOST_UNEVEN:
            return np.full((3, len(z)), np.nan)
        zeros, offsets = columns(found[0]), columns(gaps)
        shrink = self._shrink(
            lambda s: self._log_potential({w: self._moved(zeros[w][:, :1], h[:, :1], s) for w, h in offsets.items()})
        )
        rank = np.where(np.ptp(ranks, axis=1) == 0, ranks[:, 0], np.nan)
        outcome = self._outcome(zeros, offsets, dict.fromkeys(points, shrink), rank * shrink[:, 0])
        # No weight shows the ridge's ends, which hold a share as large as its width.
        outcome[2] += 8 * np.abs(gaps).max(axis=(1, 2))
        return outcome

    def _outcome(self, zeros: Columns, offsets: Columns, shrinks: Columns, jacobian: Floats) -> Floats:
        sides = [{w: self._moved(zeros[w], h, share * shrinks[w]) for w, h in offsets.items()} for share in (0.0, 1.0)]
        old, new = (np.exp(self._log_potential(side) + log_m) for side, log_m in zip(sides, self._logs, strict=True))
        before, after = (self._log_prior(side, offsets) for side in sides)
        gain, weights = weighed(old - new + after - before)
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
