"""One grid for many similar integrals: no survey, and whatever they have in common is computed once.

Each range is cut at its kinks. A finite piece tries Gauss rules, and any piece the trapezoid rule in a variable that
makes the integrand decay doubly exponentially. A thin layer at an end is stretched first. An integral that fails any
check is NaN, and is then done the careful way.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import sympy as sp

from numeric.arithmetic import Arithmetic, Double, Floats, Indices, Mask, Numbers
from numeric.gauss import ORDERS, SAFETY, crowded, lobatto, order_from
from numeric.humps import hump_widths
from numeric.inert import nesting
from numeric.layers import END, STRETCHED, WIDTH, log_widths, stretched
from numeric.sheets import Ranges, Sheet, sheets
from numeric.switches import landmarks, solutions

if TYPE_CHECKING:
    from numeric.frames import Frame

_FINEST_STEP = 1 / 32
_HOPELESS = 20
"""A feature that even the finest step would miss by this factor is left to the survey at once."""
_OUTWARD = np.concatenate([np.arange(0, 8, 0.5), np.arange(8, 24), np.arange(24, 41, 2)]).astype(float)
_FARTHER = np.concatenate([_OUTWARD, np.arange(42, 64, 2), np.arange(64, 130, 8)]).astype(float)
"""Only for a tail that has not died by then. So far out, a formula that cancels gives rounding alone."""
_NEARER = (0, 1, 2, 3.5)
"""Further τ towards 0, where no precision is lost, for a power such as x^-0.9 whose mass spans hundreds of decades."""
_THIN, _THINNEST = 3, 60
"""ln of a range over the width of its layer: where a stretched variable starts to pay, and where it could miss."""
_LN2 = math.log(2)


class _Map(NamedTuple):
    """Places as a function of τ, for a range with so many `endless` sides. Past the `knees` they run off faster."""

    endless: int
    kind: type[Arithmetic]
    bits: int
    knees: tuple[float, ...] = (math.inf, math.inf)

    def rule(self, first: float, last: float, apart: float, step: float) -> tuple[Numbers, Numbers]:
        places, rate = self.at(tuple(np.arange(first, last + step / 4, apart)))
        return places, rate * step

    def at(self, tau: tuple[float, ...]) -> tuple[Numbers, Numbers]:
        """The places, and d place/dτ. Call it inside the arithmetic's scope."""
        return _places(self, tau)


@lru_cache(maxsize=256)
def _places(grid: _Map, tau: tuple[float, ...]) -> tuple[Numbers, Numbers]:
    arithmetic = Double() if grid.kind is Double else grid.kind(grid.bits)
    apply, t = arithmetic.apply, arithmetic.numbers(np.array(tau))
    if not grid.endless:
        place = apply("sigmoid", y := 2 * apply("sinh", t))
        return place, 2 * place * apply("sigmoid", -y) * apply("cosh", t)
    y, rate = t, 1 + 0 * t
    for way, knee in zip((-1, 1), grid.knees, strict=True):
        if knee < math.inf:
            bend = apply("exp", way * t - knee)
            y, rate = y + way * bend, rate + bend
    if grid.endless == 2:
        return apply("sinh", y), apply("cosh", y) * rate
    return (place := apply("exp", y)), place * rate


@lru_cache(maxsize=256)
def _centre(function: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    marks = (mark for mark in landmarks(function) if mark.diff(variable).is_number)
    centres = [root for mark in marks for root in solutions(mark, variable) or ()]
    return sp.Add(*centres) / max(len(centres), 1)


@lru_cache(maxsize=256)
def _has_cliff(function: sp.Expr, variable: sp.Symbol) -> bool:
    powers = (power for bump in function.atoms(sp.exp) for power in bump.args[0].atoms(sp.Pow))
    return any(power.exp.is_negative and power.base.has(variable) for power in powers)


def dense_integral(
    frame: "Frame", function: sp.Expr, variable: sp.Symbol, cuts: Numbers, apart: bool = False
) -> Numbers:
    """From the first of each row of cuts to the last. If they set humps `apart`, each of those counts as a layer."""
    arithmetic, infinity = frame.arithmetic, frame.arithmetic.constant(math.inf)
    row, column = np.nonzero(cuts[:, :-1] < cuts[:, 1:])
    low, high = cuts[row, column], cuts[row, column + 1]
    totals, floor = np.tile(arithmetic.constant(0), frame.size), np.full(frame.size, -frame.ceiling)
    leftward, rightward = low == -infinity, high == infinity
    widths = np.stack([log_widths(frame, function, variable, row, ends) for ends in (low, high)])
    if apart:
        widths = np.fmin(widths, [hump_widths(frame, function, variable, row, ends) for ends in (low, high)])
    if (widths < np.inf).any():
        reach = np.where(leftward | rightward, arithmetic.constant(1), arithmetic.centres(high - low))
        thin = widths < arithmetic.log_abs(reach) - _THIN
        reach = np.where(thin.all(axis=0), reach / 2, reach)
        side, at = np.nonzero(thin)
        ends, spans = np.where(side, high[at], low[at]), np.where(side, -reach[at], reach[at])
        if len(at):
            np.add.at(totals, row[at], _in_layers(frame, function, variable, row[at], ends, spans, widths[thin], floor))
        low[thin[0]] = arithmetic.centres(low[thin[0]] + reach[thin[0]])
        high[thin[1]] = arithmetic.centres(high[thin[1]] - reach[thin[1]])
        rest = ~thin.any(axis=0) | leftward | rightward
        row, low, high, leftward, rightward = (f[rest] for f in (row, low, high, leftward, rightward))
    for endless in range(3):
        if not len(at := np.flatnonzero(leftward.astype(int) + rightward == endless)):
            continue
        if endless == 0:
            origin, span = low[at], arithmetic.centres(high[at] - low[at])
        elif endless == 1:
            origin, span = np.where(leftward, high, low)[at], arithmetic.numbers(np.where(leftward, -1.0, 1.0)[at])
        else:
            origin, span = frame.values(_centre(function, variable))[row[at]], arithmetic.constant(1)
        ranges = Ranges(row[at], _shared(arithmetic.centres(origin)), _shared(span), not endless)
        np.add.at(totals, ranges.row, _summed(frame, function, variable, ranges, endless, floor, cuts.shape[1] - 1))
    return totals


def _summed(
    frame: "Frame", function: sp.Expr, variable: sp.Symbol, ranges: Ranges, endless: int, floor: Floats, most: int
) -> Numbers:
    pieces = _Pieces(frame, ranges, endless, floor, most)
    for sheet in sheets(frame, function, variable, ranges):
        pieces.sum_by(sheet)
    totals: Numbers = pieces.totals * np.abs(ranges.span)
    return totals


def _in_layers(
    frame: "Frame",
    function: sp.Expr,
    variable: sp.Symbol,
    rows: Indices,
    ends: Numbers,
    spans: Numbers,
    log_widths: Floats,
    floor: Floats,
) -> Numbers:
    """From each end over its span, which has a sign."""
    arithmetic = frame.arithmetic
    totals, lengths = np.tile(arithmetic.constant(math.nan), len(rows)), arithmetic.log_abs(spans) - log_widths
    if len(at := np.flatnonzero(lengths < _THINNEST)):
        length = arithmetic.numbers(lengths[at])
        width = arithmetic.centres(spans[at] / arithmetic.apply("expm1", length))
        # Rules too coarse for a layer often agree to the one or two digits that a survey asks for.
        layers = frame.child({END: ends[at], WIDTH: width}, rows[at], np.maximum(frame.nats[rows[at]], 6))
        ranges, own = Ranges(np.arange(len(at)), arithmetic.constant(0), length, True), floor[rows[at]]
        totals[at] = _summed(layers, stretched(function, variable), STRETCHED, ranges, 0, own, 2)
        np.maximum.at(floor, rows[at], own)
    return totals


def _shared(values: Numbers) -> Numbers:
    return values[:1] if values[0] == values[-1] and (values == values[:1]).all() else values


class _Pieces:
    """Pieces with so many `endless` sides. Each is wanted relative to the largest of its integral, kept in `floor`."""

    def __init__(self, frame: "Frame", ranges: Ranges, endless: int, floor: Floats, most: int) -> None:
        self._arithmetic, self._row, self._endless, self._floor = frame.arithmetic, ranges.row, endless, floor
        self._nats, count = frame.nats[ranges.row] + 1 + math.log(most), len(ranges.row)
        self._log_span = np.broadcast_to(frame.arithmetic.log_abs(ranges.span), count)
        self._from_zero = np.broadcast_to(ranges.origin == 0, count) & (endless < 2)
        self.totals = np.tile(frame.arithmetic.constant(math.nan), count)
        self._pending, self._lost = np.ones(count, dtype=bool), np.zeros(len(floor), dtype=bool)

    def sum_by(self, sheet: Sheet) -> None:
        """Those that are still pending. Afterwards that is only where this sheet's rounding was in the way."""
        live, self._noisy = np.flatnonzero(self._pending), np.zeros(len(self._row), dtype=bool)
        if not self._endless and len(live):
            rooted = sheet.ends_at_root()[live]
            self._by_gauss(sheet, live[~rooted], self._lobatto)
            self._by_gauss(sheet, live[rooted], self._crowded)
        live = np.flatnonzero(self._pending)
        for nearer in _NEARER[: 1 if nesting(sheet.function) else None]:
            if len(live):
                live = self._by_trapezoid(sheet, live, nearer)
                live = live[self._from_zero[live] & ~self._noisy[live]]
        self._pending &= self._noisy & ~self._lost[self._row]

    def _allowed(self, live: Indices, log_size: Floats) -> Floats:
        """ln of the error that each may have, if these are their sizes. One that matters is soon near its true size."""
        floor = self._floor.copy()
        np.fmax.at(floor, self._row[live], log_size + self._log_span[live])
        allowed: Floats = floor[self._row[live]] - self._log_span[live] - self._nats[live]
        return allowed

    def _keep(self, done: Indices, totals: Numbers, log_size: Floats) -> None:
        self.totals[done], self._pending[done] = totals, False
        np.maximum.at(self._floor, self._row[done], log_size + self._log_span[done])

    def _is_clean(self, live: Indices, log_size: Floats, log_noise: Floats, allowed: Floats) -> Mask:
        clean: Mask = log_noise <= allowed - 1
        self._noisy[live[~clean]] = True
        return clean & (log_size < np.inf)

    def _lobatto(self, n: int) -> tuple[Numbers, Numbers]:
        places, weights = lobatto(n, type(self._arithmetic), 64 * math.ceil(self._arithmetic.bits / 64))
        # A piece may end at a jump, so its ends are taken from just inside.
        inside = self._arithmetic.apply("exp", self._arithmetic.constant(-self._nats.max() - 1))
        return np.concatenate([inside, places[1:-1], 1 - inside]), weights

    def _crowded(self, n: int) -> tuple[Numbers, Numbers]:
        return crowded(n, (True, True), type(self._arithmetic), 64 * math.ceil(self._arithmetic.bits / 64))

    def _by_gauss(self, sheet: Sheet, live: Indices, rule: Callable[[int], tuple[Numbers, Numbers]]) -> None:
        if not len(live):
            return
        arithmetic, order = self._arithmetic, order_from(max(5, self._nats[live].mean() / 5))
        sums = sheet.sums(live, *rule(ORDERS[order]))
        rough, before = sums.total, sums.log_size
        # Between two kinks, what is exactly zero at one point is so throughout. In doubles it may have underflowed.
        empty = (sums.log_size == -np.inf) & (sums.log_noise == -np.inf) & sums.resolved & (arithmetic.bits > 53)
        self._keep(live[empty], rough[empty], before[empty])
        going = ~empty & self._is_clean(live, sums.log_size, sums.log_noise, self._allowed(live, before))
        while len(live := live[going]):
            order, n = order + 2, ORDERS[order]
            sums, before = sheet.sums(live, *rule(ORDERS[order])), before[going]
            allowed, change = self._allowed(live, sums.log_size), arithmetic.log_abs(sums.total - rough[going])
            clean = self._is_clean(live, sums.log_size, sums.log_noise, allowed)
            done = clean & sums.resolved & (change <= allowed - SAFETY)
            done &= ~_rises(sums.log_ends + 0.7, sums.log_size, sums.log_noise)
            self._keep(live[done], sums.total[done], sums.log_size[done])
            # The trapezoid rule would need some three nodes for each nat.
            rate = np.maximum((before - change) / (0.3 * n), 0.25 * (n < self._nats[live] / 2))
            lacking = np.maximum(change - allowed + SAFETY, 1)
            going = clean & ~done & (lacking < rate * (1.5 * self._nats[live] + 12 - n))
            rough, before = sums.total, change

    def _map(self, sheet: Sheet, live: Indices, outward: Floats = _OUTWARD) -> tuple[_Map, float, float]:
        """With its first and last τ. On an endless side, a few of the pieces are followed out until they have died."""
        most, plain = self._nats[live].max(), _Map(self._endless, type(self._arithmetic), self._arithmetic.bits)
        reach, knees = [max(3.5, math.ceil(2 * math.log(most + 10)) / 2)] * 2, [math.inf] * 2
        if nesting(sheet.function) and not self._endless:
            # No nearer to the ends than need be: the integrals inside must look nearer still.
            reach = [math.ceil(8 * math.log(most + 10)) / 8] * 2
        if self._endless:
            pilot = live[:: max(1, len(live) // (16 if self._arithmetic.bits <= 53 else 6))]
            # The finite end of a half-line is a power law, unless it is like exp(-1/x²).
            sides = 2 if self._endless == 2 or _has_cliff(sheet.function, sheet.variable) else 1
            knees[0] = math.inf if sides == 2 else 0
            places, rate = plain.at(tuple(np.concatenate([outward, -outward][:sides])))
            sizes = sheet.log_values(pilot, places) + self._arithmetic.log_abs(rate)
            sizes = np.nan_to_num(sizes, nan=-np.inf, neginf=-np.inf)
            top = sizes.max(axis=1)
            least = self._allowed(pilot, top) + self._nats[pilot] - most - 7
            for side, own in zip((1, 0), np.split(sizes, sides, axis=1), strict=False):
                end, knee = (_beyond(outward, own > level[:, None]) for level in (least, np.maximum(top - 4, least)))
                if end == outward[-1] < _FARTHER[-1]:
                    return self._map(sheet, live, _FARTHER)
                reach[side] = end
                if end > knee + 6:
                    # The tail is a power law.
                    reach[side], knees[side] = knee + math.ceil(2 * math.log(end - knee)) / 2 + 0.5, knee
        return plain._replace(knees=tuple(knees)), -reach[0], reach[1]

    def _by_trapezoid(self, sheet: Sheet, live: Indices, nearer: float) -> Indices:
        """Returns those that have not died out at the ends of the grid."""
        log_abs, (grid, first, last) = self._arithmetic.log_abs, self._map(sheet, live)
        finest = min(_FINEST_STEP, 0.7 / self._nats[live].max())
        step = 0.25 if self._nats[live].mean() > 24 else 0.5
        first -= nearer
        first, last = first - (slack := (first - last) % (2 * step)) / 2, last + slack / 2
        sums = sheet.sums(live, *grid.rule(first, last, 2 * step, 2 * step))
        total, size, noise, before = sums.total, sums.log_size, sums.log_noise, np.full(len(live), np.inf)
        edge = sums.log_ends - math.log(2 * step)
        cut_short = [live[:0]]
        while len(live) and step >= finest / 2:
            sums = sheet.sums(live, *grid.rule(first + step, last, 2 * step, step))
            change = sums.total - total / 2
            total, latest = total + change, log_abs(change)
            size, noise = (np.logaddexp(a - _LN2, b) for a, b in ((size, sums.log_size), (noise, sums.log_noise)))
            allowed = self._allowed(live, size)
            clean = self._is_clean(live, size, noise, allowed) & (edge <= allowed) & ~_rises(edge + 1, size, noise)
            cut_short.append(live[edge > allowed])
            # Two rules can agree by chance, but not far better than the change before lets one expect.
            done = clean & sums.resolved & (np.fmax(latest, 2 * before - size - 4.6) <= allowed) & (before < np.inf)
            self._keep(live[done], total[done], size[done])
            self._lost[self._row[live[sums.coarseness > _HOPELESS * step / finest]]] = True
            going, step = clean & ~done & ~self._lost[self._row[live]], step / 2
            live, total, size, noise, before, edge = (f[going] for f in (live, total, size, noise, latest, edge))
        return np.concatenate(cut_short)


def _rises(log_ends: Floats, log_size: Floats, log_noise: Floats) -> Mask:
    """Whether the outermost nodes dominate. However small they are, any mass at all may then lie past them."""
    # A logarithm can be so large that a margin of a nat is lost in its rounding.
    rises: Mask = log_ends + 1e-12 * np.abs(log_ends) > np.maximum(log_size, log_noise + 2)
    return rises


def _beyond(outward: Floats, matters: Mask) -> float:
    """The first of these τ past every one that matters in some row."""
    return float(outward[min(np.flatnonzero(matters.any(axis=0)).max(initial=1) + 1, len(outward) - 1)])
