"""A costly U beside each of many w*, as a power of the offset h times a polynomial.

At large m the peak lies where U cancels too many digits for pairs of doubles. So U is computed at a few offsets that
are far larger, though well short of the nearest cut, and interpolated. A polynomial is kept only if its last terms are
negligible, and if it is borne out at the scale of the peak: by the Fisher information, or else by the formula itself.
"""

import math
from dataclasses import dataclass

import numpy as np
import sympy as sp

from numeric.arithmetic import Arithmetic, Floats, Indices, Mask, Numbers
from numeric.effort import OutOfReach, OverBudget
from numeric.frames import Frame

_MARGIN = 4
"""Nats by which U is better than the integral over it. A relative error in U moves F by that times its slope."""

_NATS_PER_NODE = 2.9
_LEAST_ENERGY = 2.0
"""ln of m U at the end of a polynomial's range. Below that, it would serve too little of the peak."""

_FIRST_CREDIT, _MOST_CREDIT = 3, 128
_WORK_PER_CREDIT = 1e5


@dataclass(frozen=True)
class _Plan:
    """A range of 2^-halvings of the distance to the nearest cut, or of 1. On one side alone, U may have a kink at w*.

    A formula often stays smooth `past_ends` of the prior, which are then no cuts.
    """

    both_sides: bool
    halvings: int
    past_ends: bool


_PLANS = (
    _Plan(True, 4, True),
    _Plan(True, 8, True),
    _Plan(True, 3, False),
    _Plan(False, 3, True),
    _Plan(False, 7, True),
    _Plan(False, 3, False),
)


@dataclass(frozen=True)
class _Fits:
    """U = t^power Σ coefficients[k] t^k at t = h/unit, for these points of a frame."""

    rows: Indices
    unit: Floats
    power: Indices
    coefficients: Numbers

    def __getitem__(self, which: Mask | Indices) -> "_Fits":
        return _Fits(self.rows[which], self.unit[which], self.power[which], self.coefficients[which])


class Series:
    """The polynomials of the latest frame of w*. `taylor` holds the term of U in h², if U is known to be smooth."""

    def __init__(self, formula: sp.Expr, offset: sp.Symbol, taylor: tuple[sp.Expr, ...]) -> None:
        self._formula, self._offset, self._taylor = formula, offset, taylor
        self._credit: dict[tuple[_Plan, int], int] = {}

    def fit(self, frame: Frame, cuts: Numbers, log_m: float, lacking: Mask | bool = True) -> None:
        """For the w* that are `lacking`. A row of `cuts` has the offsets of the prior's ends, kinks and valleys."""
        self._frame, self._log_m, self._nats = frame, log_m, frame.nats + _MARGIN
        self._fits: list[tuple[_Fits, Floats, Arithmetic]] = []
        self._place = np.full((2, frame.size, 2), -1)
        sizes = frame.arithmetic.log_abs(cuts.ravel()).reshape(cuts.shape)
        is_end = (cuts == cuts[:, :1]) | (cuts == cuts[:, -1:])
        zones = np.where(np.minimum(sizes[:, 0], sizes[:, -1]) < -2, np.sign(sizes[:, 0] - sizes[:, -1]), 0)
        for plan in _PLANS:
            room = sizes.min(axis=1, initial=0, where=(cuts != 0) & ~(is_end & plan.past_ends))
            reach = room - plan.halvings * math.log(2)
            wanted = lacking & (self._place[..., 0] < 0) & (log_m + reach > 2 * _LEAST_ENERGY) & (reach > -600)
            side, rows = np.nonzero(wanted.all(axis=0)[None, :] if plan.both_sides else wanted)
            unit = np.exp(reach[rows]) * (1 if plan.both_sides else 2 * side - 1)
            for zone in (-1, 0, 1):
                own = np.flatnonzero(zones[rows] == zone)
                own = own[np.argsort(-self._nats[rows[own]], kind="stable")]
                self._while_it_pays(plan, zone, rows[own], unit[own])

    def _while_it_pays(self, plan: _Plan, zone: int, rows: Indices, unit: Floats) -> None:
        """A few at first, and more as they succeed. Beside each end of the prior, a plan keeps a separate account."""
        credit, budget = self._credit.get((plan, zone), _FIRST_CREDIT), self._frame.budget
        credit += credit < 1
        while credit > 0 and len(rows):
            count = min(credit, int((self._nats[rows] > self._nats[rows[0]] - 9).sum()))
            before = budget.spent
            try:
                served = self._try(plan, rows[:count], unit[:count])
            except OverBudget:
                raise
            except OutOfReach:
                served = 0
            if plan.past_ends and zone and not served:
                # Past an end the integrand may have no value in its tails, which is dear to find out.
                credit -= int((budget.spent - before) / _WORK_PER_CREDIT)
            credit, rows, unit = min(credit + 4 * served - count, _MOST_CREDIT), rows[count:], unit[count:]
        self._credit[plan, zone] = credit

    def values(self, frame: Frame) -> Numbers:
        """U at points that descend from the fitted frame, and NaN wherever no polynomial has it."""
        result = np.tile(frame.arithmetic.constant(math.nan), frame.size)
        if not self._fits or (rows := frame.rows_in(self._frame)) is None:
            return result
        h = frame.values(self._offset)
        (group, place), log_h = self._place[(h > 0).astype(int), rows].T, frame.arithmetic.log_abs(h)
        for number, (fits, log_sizes, arithmetic) in enumerate(self._fits):
            at = np.flatnonzero(group == number)
            log_t = log_h[at] - np.log(np.abs(fits.unit[place[at]]))
            if len(at := at[inside := (log_t <= 0) & (log_t > -np.inf)]):
                terms = log_sizes[place[at]] + log_t[inside, None] * np.arange(log_sizes.shape[1])
                needed = terms > -frame.nats[at, None] - 8
                frame.budget.spend(200 + (3 * needed.sum() + 8 * len(at)) * arithmetic.cost)
                with arithmetic.scope():
                    result[at] = _evaluated(arithmetic, fits[place[at]], h[at], needed)
        return result

    def _try(self, plan: _Plan, rows: Indices, unit: Floats) -> int:
        """How many of them it serves."""
        count = 2 * math.ceil(self._nats[rows].max() / _NATS_PER_NODE / 2 + 1)
        nodes = np.cos(np.pi * (np.arange(count) + 0.5) / count)
        nodes = nodes if plan.both_sides else (1 + nodes) / 2
        nodes = nodes[np.argsort(np.abs(nodes))]
        # U cancels as h² at the most, and the powers of t are a poor basis.
        depth = 2 * count + 1.2 * self._nats[rows].max() - 2 * math.log(np.abs(unit).min() * abs(nodes[0]))
        arithmetic = type(self._frame.arithmetic)(math.ceil((depth + 20) / math.log(2)))
        with arithmetic.scope():
            # A rough look first, since an integral that has no value is dear at full accuracy.
            ends = np.array([1.0, -1.0] if plan.both_sides else [1.0])
            edges = self._points(arithmetic, depth, rows, unit, ends, np.full(len(rows), 3.0))
            energies = (self._log_m + arithmetic.log_abs(edges.values(self._formula))).reshape(len(rows), -1)
            if not (promising := ((energies > _LEAST_ENERGY) & (energies < np.inf)).all(axis=1)).any():
                return 0
            rows, unit = rows[promising], unit[promising]
            points = self._points(arithmetic, depth, rows, unit, nodes, self._nats[rows])
            fits, log_sizes = self._interpolated(points, rows, unit, nodes)
            # In terms of Chebyshev's polynomials, which are about this small when they are monic.
            tail = (log_sizes + np.arange(count) * math.log(0.5 if plan.both_sides else 0.25))[:, -2:].max(axis=1)
            steady = np.logaddexp.reduce(log_sizes[:, 1:], axis=1) < -0.7
            whole = fits.power % 2 == 0 if plan.both_sides else True
            good = np.flatnonzero((tail < -self._nats[rows] - 1) & steady & whole & (fits.power > 0))
            if self._taylor and len(good):
                edges = self._points(arithmetic, depth, rows[good], unit[good], np.ones(1), self._nats[rows[good]])
                limit, first = edges.values(sp.Add(*self._taylor)), fits.coefficients[good, 0]
                good = good[_agree(arithmetic, limit, first, edges.nats) & (fits.power[good] == 2)]
        for way in () if self._taylor else (1, -1)[: 1 + plan.both_sides]:
            good = good[self._meets_formula(arithmetic, fits[good], way)] if len(good) else good
        for side in (0, 1):
            own = good[plan.both_sides | ((unit[good] > 0) == side)]
            self._place[side, rows[own], 0], self._place[side, rows[own], 1] = len(self._fits), own
        if len(good):
            self._fits.append((fits, log_sizes, arithmetic))
        return len(good)

    def _points(
        self, arithmetic: Arithmetic, depth: float, rows: Indices, unit: Floats, t: Floats, nats: Floats
    ) -> Frame:
        """The same t beside each of these w*, without the guard digits that m would need."""
        truths, each = self._frame.take(rows, arithmetic), np.repeat(np.arange(len(rows)), len(t))
        truths.nats, truths.depth, truths.levels = nats, depth, self._frame.levels + 1
        h = np.outer(arithmetic.numbers(unit), arithmetic.numbers(t)).ravel()
        return truths.child({self._offset: arithmetic.centres(h)}, each, nats[each])

    def _interpolated(self, points: Frame, rows: Indices, unit: Floats, nodes: Floats) -> tuple[_Fits, Floats]:
        """With ln of each coefficient's size, relative to the first."""
        arithmetic = points.arithmetic
        values, t = arithmetic.centres(points.values(self._formula)), arithmetic.numbers(nodes)
        logs = arithmetic.log_abs(values).reshape(len(rows), -1)
        slope = (logs[:, 2] - logs[:, 0]) / math.log(abs(nodes[2] / nodes[0]))
        power = np.clip(np.nan_to_num(np.rint(slope)), 0, 8).astype(np.intp)
        table = values.reshape(logs.shape) * np.stack([t**-k for k in range(power.max() + 1)])[power]
        for k in range(1, len(t)):
            table[:, k:] = (table[:, k:] - table[:, k - 1 : -1]) / (t[k:] - t[:-k])
        for k in reversed(range(len(t) - 1)):
            table[:, k:-1] = table[:, k:-1] - table[:, k + 1 :] * t[k : k + 1]
        points.budget.spend(500 + 2 * table.size * len(t) * arithmetic.cost)
        flat = arithmetic.centres(table.ravel())
        sizes = arithmetic.log_abs(flat).reshape(table.shape)
        return _Fits(rows, unit, power, flat.reshape(table.shape)), sizes - sizes[:, :1]

    def _meets_formula(self, rough: Arithmetic, fits: _Fits, way: int) -> Mask:
        """Where m U is about 1."""
        arithmetic, nats = self._frame.arithmetic, self._nats[fits.rows]
        log_t = np.minimum((-self._log_m - arithmetic.log_abs(fits.coefficients[:, 0])) / fits.power, -0.4)
        h = arithmetic.centres(arithmetic.apply("exp", arithmetic.numbers(log_t)) * arithmetic.numbers(way * fits.unit))
        direct = self._frame.child({self._offset: h}, fits.rows, nats).values(self._formula)
        with rough.scope():
            return _agree(rough, direct, _evaluated(rough, fits, h, np.ones(fits.coefficients.shape, bool)), nats)


def _evaluated(arithmetic: Arithmetic, fits: _Fits, h: Numbers, needed: Mask) -> Numbers:
    """Without the terms beyond the last that is `needed`."""
    t, total = h / arithmetic.numbers(fits.unit), np.tile(arithmetic.constant(0), len(h))
    begun = np.zeros(len(h), dtype=bool)
    for k in reversed(range(needed.shape[1])):
        begun |= needed[:, k]
        total[begun] = total[begun] * t[begun] + fits.coefficients[begun, k]
    for k in range(fits.power.max()):
        total[fits.power > k] *= t[fits.power > k]
    return arithmetic.centres(total)


def _agree(arithmetic: Arithmetic, first: Numbers, second: Numbers, nats: Floats) -> Mask:
    close: Mask = arithmetic.log_abs(arithmetic.centres(first - second)) < arithmetic.log_abs(second) - nats + 1
    return close
