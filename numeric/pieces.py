"""Gauss rules for many surveyed integrals that resemble one another, such as the inner ones of a nested integral.

Stretches that meet at a smooth cut form a piece. One that is nearly a Gaussian or an exponential takes Hermite's or
Laguerre's rule, one that ends at a kink Legendre's, and any other the midpoint rule.
A few pieces go first, and the rest start from the order
that their neighbour needed. Every piece is summed at two orders, and a hundred times their difference is its error.
"""

import math
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from numeric.arithmetic import Floats, Indices, Mask, Numbers
from numeric.gauss import ORDERS, SAFETY, crowded, midpoints, peaked, weight_of
from numeric.stretches import Stretches
from numeric.survey import Height, Survey
from numeric.trapezoid import Terms, Values

if TYPE_CHECKING:
    from numeric.quadrature import Integrand

_NONE, _HERMITE, _LAGUERRE, _MIDPOINT = range(-1, 3)
"""Then come Legendre's rules, crowded towards the cut at the low end, at the high end, and at both."""

_ORDERS = np.array(ORDERS)
_PILOTS_APART = 12


class Pieces:
    """Piece i belongs to integral row[i]. It is wanted to exp(-nats) of its size, or of exp(-scale) if that is more."""

    def __init__(
        self,
        survey: Survey,
        stretches: Stretches,
        level: Floats,
        kinks: Numbers,
        nats: Floats,
        scale: Floats,
        integrand: "Integrand",
    ) -> None:
        height, cheap = integrand.height, integrand.closed
        panels, samples = survey.panels, stretches.samples
        self._arithmetic, row = panels.arithmetic, panels.row[stretches.panel]
        (low, high), (closed_low, closed_high) = _ends(survey, stretches, level)
        order = np.argsort(low, kind="stable")
        order = order[np.argsort(row[order], kind="stable")]
        before, after = order[:-1], order[1:]
        joined = (row[before] == row[after]) & closed_high[before] & (high[before] == low[after])
        joined &= ~(kinks[row[after]] == low[after, None]).any(axis=1)
        opens = np.concatenate([[True], ~joined])[: len(order)]
        first, last, owner = order[opens], order[np.roll(opens, -1)], (np.cumsum(opens) - 1)[np.argsort(order)]
        self.row, self._low, self._high = row[first], low[first], high[last]
        self._closed = closed_low[first] + 2 * closed_high[last]
        self._log_length = self._arithmetic.log_abs(self._high - self._low)
        self._cutoff, self._scale = (level - survey.lowest)[self.row], scale[self.row]
        self._nats = nats[self.row] + 1.5 + np.log(np.bincount(self.row)[self.row])
        top, density = np.full(len(first), np.inf), panels.log_stretch(stretches.panel[samples.panel], samples.y)
        np.minimum.at(top, owner[samples.panel], samples.height + density)
        widths = 12 * np.maximum(self._cutoff, 1) ** np.where(self._closed > 0, 1, 0.5)
        self._usable = self._log_length - top + survey.lowest[self.row] < np.log(widths)
        self._usable[owner[stretches.uneven(panels, self._log_length[owner], cheap)]] = False
        if cheap:
            bumpy = stretches.bumpy(panels, height, self._low[owner], self._high[owner], self._closed[owner])
            self._usable[owner[bumpy]] = False
        self._origin, self._unit = self._low.copy(), self._high - self._low
        columns = owner[samples.panel], *self._positions(survey, stretches, owner), samples.height + density
        self._samples: tuple[Numbers, ...] = tuple(column[stretches.below] for column in columns)
        # These rules cannot spare the digits of light nodes, which is dear if the potential holds an integral.
        self._family = np.where(self._usable & (cheap or integrand.marginal), _MIDPOINT + self._closed, _NONE)
        self._order = np.searchsorted(_ORDERS, 0.6 * self._nats)
        self._bits = 64 * math.ceil((nats.max() + 15) / math.log(2) / 64)

    def integrals(self, height: Height, terms: Terms, components: int) -> tuple[Values, Mask]:
        """The integral over each piece, and whether all the pieces of its row converged."""
        self._terms, count = terms, len(self.row)
        zero = np.tile(self._arithmetic.constant(0), (components, count))
        self._result, self._done = Values(zero, np.full(zero.shape, np.inf)), np.zeros(count, dtype=bool)
        self._fit_peaks(height)
        self._family[~self._whole_rows(self._family != _NONE)] = _NONE
        kinds = self._family * 4 + self._closed
        for kind in np.unique(kinds[self._family != _NONE]):
            self._led_by_pilots(np.flatnonzero(kinds == kind))
        return self._result, self._whole_rows(self._done)

    def _whole_rows(self, good: Mask) -> Mask:
        return ~np.isin(self.row, self.row[~good])

    def _positions(self, survey: Survey, stretches: Stretches, owner: Indices) -> tuple[Floats, Floats]:
        """For each sample, how far along its piece it lies, and how far its nearest cut does."""
        panels, samples, panel = survey.panels, stretches.samples, stretches.panel
        ends = (panels.start[panel], panels.end[panel])
        start, end = (self._arithmetic.floats((x - self._low[owner]) / self._unit[owner])[samples.panel] for x in ends)
        which, y = panel[samples.panel], samples.y
        log_t = panels.log_stretch(which, y) + np.where(panels.endless[which], 0, np.log1p(np.exp(-np.abs(y))))
        from_end = (y > 0) & ~panels.endless[which]
        way = np.where(from_end != (panels.span[panel] < 0)[samples.panel], -1, 1)
        cut = np.where(from_end, end, start)
        return cut + way * np.exp(log_t - self._log_length[owner][samples.panel]), cut

    def _fit_peaks(self, height: Height) -> None:
        """Take the rule of a Gaussian or an exponential where one fits the top of a piece, its edge and its samples."""
        arithmetic, count = self._arithmetic, len(self.row)
        if not len(at := np.flatnonzero(self._usable & (self._closed < 3) & (self._cutoff > 12))):
            return
        bump, backward = self._closed == 0, self._closed == 2
        start, length = np.where(backward, self._high, self._low), np.where(backward, -self._unit, self._unit)
        places = np.where(bump[:, None], [7 / 16, 1 / 2, 9 / 16, 15 / 16], [1 / 128, 2 / 128, 3 / 128, 15 / 16])
        x = arithmetic.centres((start[at, None] + length[at, None] * arithmetic.numbers(places[at])).ravel())
        probes = np.full((count, 4), np.nan)
        probes[at] = height(np.repeat(self.row[at], 4), x).reshape(-1, 4)
        (a, b, c, edge), step = probes.T, places[:, 1] - places[:, 0]
        slope, bend = (c - a) / (2 * step), np.where(bump, (a - 2 * b + c) / (2 * step**2), 0)
        unit, centre = np.where(bump, bend**-0.5, 1 / slope), np.where(bump, 0.5 - slope / (2 * bend), 0)
        piece, along, cut, seen = self._samples
        along, cut = (np.where(backward[piece], 1 - f, f) for f in (along, cut))
        misfit = np.full(count, 1e-14)
        for own, place, true in ((piece, along, seen), (np.arange(count), places[:, 3], edge)):
            run = place - places[own, 1]
            rise = slope[own] * run + bend[own] * run**2
            np.maximum.at(misfit, own, np.abs(rise + b[own] - true) / (np.abs(rise) + 4))
        # So few nodes would miss whatever lies at a cut out in the tail.
        misfit[piece[(cut > 0) & (cut < 1) & ~(np.abs(cut - centre[piece]) < unit[piece])]] = np.inf
        at = np.flatnonzero((misfit < 0.02) & (unit > 0) & (unit < 0.3) & (np.abs(centre - 0.5 * bump) < 0.25))
        self._origin[at] = arithmetic.centres(start[at] + length[at] * arithmetic.numbers(centre[at]))
        self._unit[at] = arithmetic.centres(length[at] * arithmetic.numbers(unit[at]))
        self._family[at] = np.where(bump[at], _HERMITE, _LAGUERRE)
        self._order[at] = np.searchsorted(_ORDERS, self._nats[at] / (np.where(bump, 0.7, 1) * -np.log(misfit))[at])

    def _led_by_pilots(self, alike: Indices) -> None:
        nearest = np.arange(len(alike)) // _PILOTS_APART * _PILOTS_APART + _PILOTS_APART // 2
        leader = alike[np.minimum(nearest, len(alike) - 1)]
        pilots, guesses = np.unique(leader), _ORDERS[self._order]
        needed = self._raise_orders(pilots)
        follows = self._done[leader] & (alike != leader)
        rest, leader = alike[follows], leader[follows]
        self._order[rest] = np.searchsorted(_ORDERS, guesses[rest] * needed[leader] / guesses[leader])
        self._raise_orders(rest)

    def _raise_orders(self, live: Indices) -> Floats:
        """Until two agree or they gain too slowly. Returns the nodes that would just have done, for every piece."""
        log_abs, needed = self._arithmetic.log_abs, np.zeros(len(self.row))
        most = np.where(self._family < _MIDPOINT, 0.5, 1.8) * self._nats + 10
        most = np.minimum(most, np.sqrt(np.where(self._family < _MIDPOINT, 2e4, 3e5) / self._arithmetic.cost))
        live = live[_ORDERS[np.minimum(self._order[live], len(ORDERS) - 2)] < most[live]]
        rough = self._sums(live, self._order[live]).numbers
        while len(live):
            fine, n = self._sums(live, self._order[live] + 1), _ORDERS[self._order[live]]
            sizes, changes = (log_abs(f.ravel()).reshape(f.shape) for f in (fine.numbers, fine.numbers - rough))
            sizes = np.maximum(np.maximum(sizes, sizes[0]), -self._scale[live])
            errors = np.logaddexp(changes + SAFETY, fine.log_errors)
            # Errors that come from within cannot be cured here.
            reached = np.where(changes < fine.log_errors - 3, np.inf, sizes - changes - SAFETY).min(axis=0)
            done = (reached > self._nats[live]) & (errors < sizes - self._nats[live] + 3).all(axis=0)
            self._done[live[done]] = True
            self._result.numbers[:, live[done]] = fine.numbers[:, done]
            self._result.log_errors[:, live[done]] = errors[:, done]
            needed[live] = n * np.clip((self._nats[live] + 2 + SAFETY) / (reached + SAFETY), 0.6, 3) ** 0.75
            going = ~(reached > self._nats[live]) & (reached > -SAFETY) & (needed[live] < most[live])
            going &= _ORDERS[self._order[live] + 1] < most[live]
            live, rough = live[going], fine.numbers[:, going]
            following = np.searchsorted(_ORDERS, needed[live])
            leaps = following > self._order[live] + 1
            self._order[live] = np.maximum(following, self._order[live] + 1)
            rough[:, leaps] = self._sums(live[leaps], self._order[live[leaps]]).numbers
        return needed

    def _rule(self, family: int, n: int) -> tuple[Numbers, Numbers, Floats]:
        """Nodes, weights, and the nats by which each node is lighter than the heaviest."""
        kind = type(self._arithmetic)
        if family == _MIDPOINT:
            return *midpoints(n, kind, self._arithmetic.bits), np.zeros(n)
        if family > _MIDPOINT:
            ends = family - _MIDPOINT
            return *crowded(n, (ends % 2 == 1, ends > 1), kind, self._bits), np.zeros(n)
        gamma = 2 if family == _HERMITE else 1
        rule = peaked(weight_of(Fraction(0), Fraction(gamma), gamma == 2), n, kind, self._bits)
        return rule.nodes, rule.weights, np.array(rule.places) ** gamma

    def _sums(self, which: Indices, orders: Indices) -> Values:
        arithmetic, shape = self._arithmetic, (len(self._result.numbers), len(which))
        sums = Values(np.tile(arithmetic.constant(0), shape), np.full(shape, -np.inf))
        kinds = self._family[which] * len(ORDERS) + orders
        for kind in np.unique(kinds).tolist():
            family, order = divmod(kind, len(ORDERS))
            at, (nodes, weights, lightness) = np.flatnonzero(kinds == kind), self._rule(family, ORDERS[order])
            own = which[at]
            x = arithmetic.centres(self._origin[own, None] + self._unit[own, None] * nodes)
            nats = np.maximum(self._nats[own, None] + 3 - 0.8 * lightness, 2)
            values = self._terms(np.repeat(self.row[own], len(nodes)), x.ravel(), nats.ravel())
            numbers, size = values.numbers.reshape(-1, *x.shape), np.abs(self._unit[own])
            sums.numbers[:, at] = numbers.dot(weights) * size
            if not (values.log_errors == -np.inf).all():
                inherited = values.log_errors.reshape(numbers.shape) + arithmetic.log_abs(weights)
                sums.log_errors[:, at] = np.logaddexp.reduce(inherited, axis=2) + arithmetic.log_abs(size)
            for end in (0, 1) if family >= _MIDPOINT else ():
                # Past an open end the integrand falls by a nat or more in each 1/cutoff of the length.
                edge = arithmetic.log_abs(numbers[:, :, -end].ravel()).reshape(-1, len(own))
                tail = edge + self._log_length[own] - np.log(np.maximum(self._cutoff[own] / 4, 1))
                tail = np.where(self._closed[own] & (1 + end), -np.inf, tail)
                sums.log_errors[:, at] = np.logaddexp(sums.log_errors[:, at], tail)
        return sums


def _ends(survey: Survey, stretches: Stretches, level: Floats) -> tuple[Numbers, Mask]:
    """The low and the high end of each stretch, and whether each is a cut. A rule is no dearer for reaching one."""
    panels, samples, panel = survey.panels, stretches.samples, stretches.panel
    which, row, endless = np.arange(len(panel)), panels.row[panel], panels.endless[panel]
    outer = np.stack([np.searchsorted(samples.panel, which), np.searchsorted(samples.panel, which, side="right") - 1])
    inner = outer + np.array([[1], [-1]])
    # The height grows like a power of the distance.
    heights = samples.height[inner], samples.height[outer], level[row] + 1
    near, far, goal = (np.log1p(height - survey.lowest[row]) for height in heights)
    share = np.where((far > goal) & (far < 600), np.clip((goal - near) / (far - near) + 0.1, 0, 1), 1)
    first, last = y = samples.y[inner] + share * (samples.y[outer] - samples.y[inner])
    closed = np.stack([first < np.where(endless, last, np.minimum(last, 0)) - 3, ~endless & (last > first.clip(0) + 3)])
    x, _ = panels.locate(np.tile(panel, 2), panels.arithmetic.numbers(y.ravel()), np.arange(y.size))
    x, backward = np.where(closed, [panels.start[panel], panels.end[panel]], x.reshape(y.shape)), panels.span[panel] < 0
    return np.where(backward, x[::-1], x), np.where(backward, closed[::-1], closed)
