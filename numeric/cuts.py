"""The points at which a range of integration is cut: the zeros of its switches, for every point of a frame."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from numeric.arithmetic import Double, Floats, Indices, Numbers
from numeric.companions import real_roots
from numeric.effort import OutOfReach
from numeric.switches import Switches, derivative, is_small, solutions, with_turning_points

if TYPE_CHECKING:
    from numeric.frames import Frame

_FINEST_SCAN = 1 << 13
_MOST_SCANNED = 700_000
_MOST_PERIODS = 64
_NOISE_IN_DOUBLES = 1e-13
_FARTHEST = 1e200
"""For a heavy tail. Doubles could not measure from both ends of a longer panel."""


class Cuts:
    """The cuts of one range. Each function's zeros are found once, whichever sets of switches it is asked for in.

    Zeros that have no formula are searched for within `reach` of the origin. If it is a prior's, none beyond it counts.
    """

    def __init__(
        self, frame: "Frame", variable: sp.Symbol, low: sp.Expr, high: sp.Expr, reach: float = 1e30, prior: bool = False
    ) -> None:
        self._frame, self._variable, self._reach = frame, variable, reach
        self._lows, highs = (frame.arithmetic.centres(frame.values(end)) for end in (low, high))
        self._highs = np.where(highs > self._lows, highs, self._lows)
        farthest = frame.arithmetic.constant((reach if reach < 1e20 else _FARTHEST) if prior else math.inf)
        self._near = -farthest if low == -sp.oo else self._lows, farthest if high == sp.oo else self._highs
        self._whole_line = low == -sp.oo and high == sp.oo
        self._at_formula: dict[sp.Expr, list[Numbers]] = {}
        self._searched: dict[sp.Expr, list[Numbers]] = {}

    def of(self, functions: Switches, anchor: bool = False) -> Numbers:
        """A sorted row of cuts, from the low end to the high one, for each point of the frame. Rows may repeat a cut.

        With `anchor`, the whole line gets at least one finite cut to hang its two panels on.
        """
        frame, lows, highs = self._frame, self._lows, self._highs
        formulas, unsolved = _plan(functions, self._variable)
        columns = []
        for formula in formulas:
            if formula not in self._at_formula:
                self._at_formula[formula] = self._inside([frame.arithmetic.centres(frame.values(formula))])
            columns += self._at_formula[formula]
        for function in unsolved:
            if function not in self._searched:
                self._searched[function] = self._inside(self._search(function))
            columns += self._searched[function]
        if anchor and self._whole_line:
            anchored = np.any([column > lows for column in columns], axis=0) if columns else np.zeros(frame.size, bool)
            columns.append(np.where(anchored, lows, frame.arithmetic.constant(0)))
        return np.sort(np.stack([lows, *columns, highs], axis=1), axis=1)

    def _search(self, function: sp.Expr) -> list[Numbers]:
        frame, variable, rest = self._frame, self._variable, np.arange(self._frame.size)
        columns: list[Numbers] = []
        if (periodic := self._periodic(function)) is not None:
            return periodic
        if frame.size >= 16 and (coefficients := _coefficients(function, variable)):
            table = np.stack([frame.arithmetic.centres(frame.values(c)) for c in coefficients], axis=1)
            slopes = table[:, :-1] * frame.arithmetic.numbers(np.arange(len(coefficients) - 1.0, 0, -1))
            (zeros, found), (turns, _) = (real_roots(frame.arithmetic, f) for f in (table, slopes))
            frame.budget.spend(8 * table.size * len(coefficients) * frame.arithmetic.cost)
            columns, rest = [*zeros.T, *turns.T], rest[~found]
        if len(rest):
            part = frame.child({}, rest, frame.nats[rest])
            for column in _zeros(part, function, variable, (self._lows[rest], self._highs[rest]), self._reach).T:
                columns.append(np.tile(frame.arithmetic.constant(math.nan), frame.size))
                columns[-1][rest] = column
        return columns

    def _periodic(self, function: sp.Expr) -> list[Numbers] | None:
        """The zeros of a sine or a cosine of a linear form, unless they are many."""
        if (form := _half_turns(function, self._variable)) is None:
            return None
        arithmetic = self._frame.arithmetic
        rate, phase = (arithmetic.centres(self._frame.values(part)) for part in form)
        ends = np.stack([arithmetic.floats(rate * end + phase) for end in (self._lows, self._highs)])
        first, last = np.floor(ends.min(axis=0)), np.ceil(ends.max(axis=0))
        if not ((last - first < _MOST_PERIODS) & (np.abs(first) < 1e9)).all():
            return None
        spacing = arithmetic.apply("reciprocal", rate)
        self._frame.budget.spend(6 * (count := int((last - first).max()) + 1) * len(rate) * arithmetic.cost)
        return [arithmetic.centres((arithmetic.numbers(first + k) - phase) * spacing) for k in range(count)]

    def _inside(self, columns: list[Numbers]) -> list[Numbers]:
        """With the low end in place of every cut that is out of range, and without columns that hold no other."""
        low, high = self._near
        inside = ((column, (column > low) & (column < high)) for column in columns)
        return [np.where(keep, column, self._lows) for column, keep in inside if keep.any()]


@lru_cache(maxsize=1024)
def _plan(functions: Switches, variable: sp.Symbol) -> tuple[Switches, Switches]:
    solved = {f: solutions(f, variable) for f in with_turning_points(functions, variable) if f.has(variable)}
    formulas = dict.fromkeys(root for roots in solved.values() for root in roots or ())
    # A search finds the turning points by itself.
    return tuple(formulas), tuple(f for f in functions if solved.get(f, ()) is None)


@lru_cache(maxsize=1024)
def _coefficients(function: sp.Expr, variable: sp.Symbol) -> list[sp.Expr]:
    """Highest first, if it is a polynomial of modest degree."""
    found = sp.Poly(function, variable).all_coeffs() if function.is_polynomial(variable) and is_small(function) else []
    return found if 3 <= len(found) <= 13 else []


@lru_cache(maxsize=1024)
def _half_turns(function: sp.Expr, variable: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """a and b, if it is ±sin(π(a × variable + b))."""
    if not isinstance(function, sp.sin | sp.cos):
        return None
    turns = function.args[0] / sp.pi + (sp.S.Half if isinstance(function, sp.cos) else 0)
    if not turns.is_polynomial(variable) or (rate := turns.diff(variable)).has(variable):
        return None
    return rate, turns.xreplace({variable: sp.S.Zero})


def _zeros(
    frame: "Frame", function: sp.Expr, variable: sp.Symbol, ends: tuple[Numbers, Numbers], reach: float
) -> Numbers:
    """Zeros and turning points, padded with NaN. Between turning points there is at most one zero, however close."""
    slope = derivative(function, variable)
    low, high = (np.clip(frame.arithmetic.floats(end), -reach, reach) for end in ends)
    count, before, noise = 48, None, 0.0
    while True:
        grid = frame.arithmetic.numbers(_scan(low, high, count))
        brackets = _sign_changes(frame, slope, variable, grid, noise)
        if len(brackets[0]) == before:
            break
        if count > 400 and not noise and isinstance(frame.arithmetic, Double):
            # Doubles have no radius, so a slope that is all rounding would seem to oscillate.
            noise = _NOISE_IN_DOUBLES
        if count > _FINEST_SCAN:
            raise OutOfReach("the integrand oscillates too often for all its peaks to be found")
        count, before = 3 * count + 1, len(brackets[0])
        if count * frame.size > _MOST_SCANNED:
            return _zeros_by_halves(frame, function, variable, ends, reach)
    turns = _padded(frame, brackets[0], _refine(frame, slope, variable, *brackets))
    grid = np.sort(np.hstack([grid, np.where(turns == turns, turns, grid[:, :1])]), axis=1)
    brackets = _sign_changes(frame, function, variable, grid, noise)
    return np.hstack([turns, _padded(frame, brackets[0], _refine(frame, function, variable, *brackets))])


def _zeros_by_halves(
    frame: "Frame", function: sp.Expr, variable: sp.Symbol, ends: tuple[Numbers, Numbers], reach: float
) -> Numbers:
    """So that the few lines that need a fine scan do not force it on thousands."""
    rows, points = [], []
    for half in np.array_split(np.arange(frame.size), 2):
        part = frame.child({}, half, frame.nats[half])
        found = _zeros(part, function, variable, (ends[0][half], ends[1][half]), reach)
        rows.append(np.repeat(half, found.shape[1]))
        points.append(found.ravel())
    return _padded(frame, np.concatenate(rows), np.concatenate(points))


def _scan(low: Floats, high: Floats, count: int) -> Floats:
    """Points that crowd towards the ends and thin out far from 0, spaced so that no period can hide among them."""
    fraction = (1 - np.cos(np.pi * (np.arange(count) + math.sqrt(0.2)) / count)) / 2
    fraction = np.concatenate([[1e-13, 1e-8], fraction, [1 - 1e-8, 1 - 1e-13]])
    start, stop = np.arcsinh(low)[:, None], np.arcsinh(high)[:, None]
    points: Floats = np.sort(np.sinh(start + (stop - start) * fraction), axis=1)
    return points


def _evaluate(frame: "Frame", function: sp.Expr, variable: sp.Symbol, rows: Indices, x: Numbers) -> Numbers:
    return frame.arithmetic.centres(frame.child({variable: x}, rows, frame.nats[rows]).values(function))


def _sign_changes(
    frame: "Frame", function: sp.Expr, variable: sp.Symbol, grid: Numbers, noise: float
) -> tuple[Indices, Numbers, Numbers]:
    rows = np.repeat(np.arange(frame.size), grid.shape[1])
    # A ball that holds zero has no sign, so rounding is not taken for oscillation.
    values = frame.child({variable: grid.ravel()}, rows, frame.nats[rows]).values(function).reshape(grid.shape)
    above, below = values > noise, values < -noise
    row, column = np.nonzero((above[:, :-1] & below[:, 1:]) | (below[:, :-1] & above[:, 1:]))
    return row, grid[row, column], grid[row, column + 1]


def _refine(frame: "Frame", function: sp.Expr, variable: sp.Symbol, rows: Indices, a: Numbers, b: Numbers) -> Numbers:
    """Newton's method to full precision, kept inside the bracket by bisection."""
    arithmetic, slope = frame.arithmetic, derivative(function, variable)
    rising = _evaluate(frame, function, variable, rows, b) > 0
    a, b, x = a.copy(), b.copy(), arithmetic.centres((a + b) / 2)
    resolution = arithmetic.log_abs(np.abs(a) + np.abs(b)) - (arithmetic.bits - 4) * math.log(2)
    live = np.arange(len(rows))
    for _ in range(2 * arithmetic.bits):
        if not len(live):
            break
        here = x[live]
        value = _evaluate(frame, function, variable, rows[live], here)
        past = (value > 0) == rising[live]
        a[live], b[live] = np.where(past, a[live], here), np.where(past, here, b[live])
        step = value * arithmetic.apply("reciprocal", _evaluate(frame, slope, variable, rows[live], here))
        newton = arithmetic.centres(here - step)
        middle = arithmetic.centres((a[live] + b[live]) / 2)
        usable = ((newton > a[live]) & (newton < b[live])) | (newton == here)
        x[live] = np.where(usable, newton, middle)
        live = live[arithmetic.log_abs(x[live] - here) > resolution[live]]
    return x


def _padded(frame: "Frame", rows: Indices, points: Numbers) -> Numbers:
    place = np.arange(len(rows)) - np.searchsorted(rows, rows)
    table = np.tile(frame.arithmetic.constant(math.nan), (frame.size, place.max(initial=-1) + 1))
    table[rows, place] = points
    return table
