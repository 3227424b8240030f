"""One grid for many similar integrals: no survey, and whatever they have in common is computed once.

Without a survey, a narrow bump or step could hide between the nodes. So the exponents and the arguments of steps in
the integrand are looked at on the same grid, where a narrow feature shows as a large difference. An integral that
fails any check is NaN, and is then done the careful way.
"""

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import expm1

from numeric.arithmetic import Floats, Indices, Mask, Numbers
from numeric.stable import sigmoid
from numeric.switches import landmarks, solutions

if TYPE_CHECKING:
    from numeric.frames import Frame

_FINEST_STEP = 1 / 32
_FARTHEST = 40.0


@lru_cache(maxsize=256)
def _watched(function: sp.Expr, variable: sp.Symbol) -> tuple[sp.Expr, list[sp.Expr], list[sp.Expr]]:
    """A centre for the grid, the exponents of bumps, and the arguments of steps."""
    bumps = [node.args[0] for node in function.atoms(sp.exp, expm1) if node.args[0].diff(variable).has(variable)]
    steps = [node.args[0] for node in function.atoms(sigmoid, sp.tanh, sp.erf, sp.erfc, sp.atan) if node.has(variable)]
    marks = (mark for mark in landmarks(function) if mark.diff(variable).is_number)
    centres = [root for mark in marks for root in solutions(mark, variable) or ()]
    return sp.Add(*centres) / max(len(centres), 1), bumps, steps


class _Grid:
    """x = origin + span × place(τ), where the place makes the integrand decay doubly exponentially in τ."""

    def __init__(self, frame: "Frame", variable: sp.Symbol, low: sp.Expr, high: sp.Expr, centre: sp.Expr) -> None:
        self._frame, self._variable = frame, variable
        self.endless = (0, 1) if (low, high) == (-sp.oo, sp.oo) else (1,) if sp.oo in (high, -low) else ()
        self._origin = frame.value(centre if len(self.endless) == 2 else high if low == -sp.oo else low)
        self.span = frame.value(sp.S.One if high == sp.oo else -sp.S.One if low == -sp.oo else high - low)

    def _places(self, tau: Numbers) -> tuple[Numbers, Numbers]:
        apply = self._frame.arithmetic.apply
        if len(self.endless) == 2:
            return apply("sinh", tau), apply("cosh", tau)
        if self.endless:
            place = apply("exp", tau - (bend := apply("exp", -tau)))
            return place, place * (1 + bend)
        place = apply("sigmoid", y := 2 * apply("sinh", tau))
        return place, 2 * place * apply("sigmoid", -y) * apply("cosh", tau)

    def at(self, rows: Indices, tau: Floats) -> tuple["Frame", Numbers]:
        """The nodes of each of these integrals in turn, and d place/dτ."""
        frame, each = self._frame, np.repeat(rows, len(tau))
        place, rate = self._places(frame.arithmetic.numbers(tau))
        frame.budget.spend(len(each) * 3 * frame.arithmetic.cost)
        if len(self._origin) == len(self.span) == 1:
            first = np.zeros(len(tau), dtype=np.intp)
            x = frame.arithmetic.centres(self._origin + self.span * place)
            axis = frame.child({self._variable: x}, first, np.full(len(tau), frame.nats.max() + 3))
            return frame.crossed(axis, each, np.tile(np.arange(len(tau)), len(rows)), frame.nats[each] + 3), rate
        origin, span = (np.broadcast_to(f, frame.size)[rows, None] for f in (self._origin, self.span))
        x = frame.arithmetic.centres((origin + span * place).ravel())
        return frame.child({self._variable: x}, each, frame.nats[each] + 3), rate


def dense_integral(frame: "Frame", function: sp.Expr, variable: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Numbers:
    centre, bumps, steps = _watched(function, variable)
    arithmetic, grid, log_abs = frame.arithmetic, _Grid(frame, variable, low, high, centre), frame.arithmetic.log_abs
    rows, step, most = np.arange(frame.size), 0.5, float(frame.nats.max())
    floor = -frame.ceiling - np.broadcast_to(log_abs(grid.span), frame.size)

    def sampled(rows: Indices, tau: Floats) -> tuple[Numbers, Numbers, "Frame"]:
        child, rate = grid.at(rows, tau)
        return child.values(function).reshape(len(rows), -1), rate, child

    near = max(3.5, math.ceil(2 * math.log(most + 10)) / 2)
    reach, pilot = [-near, near], rows[:: max(1, frame.size // (16 if arithmetic.bits <= 53 else 4))]
    for side in grid.endless:
        far = np.arange(0, _FARTHEST, step) * (2 * side - 1)
        values, rate, _ = sampled(pilot, far)
        sizes = np.nan_to_num(log_abs((values * rate).ravel()), nan=-np.inf, neginf=-np.inf).reshape(values.shape)
        matters = sizes > (np.maximum(sizes.max(axis=1), floor[pilot]) - frame.nats[pilot] - 5.6)[:, None]
        reach[side] = far[min(np.flatnonzero(matters.any(axis=0)).max(initial=1) + 1, len(far) - 1)]
    tau = np.arange(reach[0], reach[1] + step / 2, step)
    values, rate, _ = sampled(rows, tau)
    terms = values * rate
    total, size = terms.sum(axis=1) * step, log_abs(np.abs(terms).sum(axis=1) * step)
    allowed = np.maximum(size, floor) - frame.nats - 1
    rows = rows[log_abs(np.abs(terms[:, 0]) + np.abs(terms[:, -1])) < allowed]
    result = np.tile(arithmetic.constant(math.nan), frame.size)
    before = log_abs(total - terms[:, tau % 1 == 0].sum(axis=1))
    while len(rows) and step > min(_FINEST_STEP, 0.7 / most):
        tau, step = np.arange(reach[0] + step / 2, reach[1], step), step / 2
        values, rate, child = sampled(rows, tau)
        change = values.dot(rate) * step - total[rows] / 2
        total[rows] += change
        latest = log_abs(change)
        done = np.fmax(latest, 2 * before[rows] - size[rows] - 4.6) < allowed[rows]
        done &= latest < np.inf
        if done.any():
            done &= _resolved(child, bumps, steps, values.shape)
        before[rows], result[rows[done]] = latest, total[rows[done]]
        rows = rows[~done & (latest < np.inf)]
    integrals: Numbers = result * np.abs(grid.span)
    return integrals


def _resolved(child: "Frame", bumps: list[sp.Expr], steps: list[sp.Expr], shape: tuple[int, ...]) -> Mask:
    resolved = np.ones(shape[0], dtype=bool)
    for exponent in bumps:
        table = child.arithmetic.floats(child.values(exponent)).reshape(shape)
        top = np.clip(np.argmax(table, axis=1), 1, shape[1] - 2)
        left, middle, right = np.take_along_axis(table, top[:, None] + np.arange(-1, 2), axis=1).T
        resolved &= (2 * middle - left - right < 6) | (middle < np.maximum(left, right))
    for argument in steps:
        table = child.arithmetic.floats(child.values(argument)).reshape(shape)
        resolved &= ~((table[:, 1:] * table[:, :-1] < 0) & (np.abs(np.diff(table, axis=1)) > 12)).any(axis=1)
    return resolved
