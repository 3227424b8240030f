"""Integrals along many lines at once, in doubles. Panels are trimmed and split until their coefficients die out."""

import math, os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from numeric.arithmetic import Floats, Indices
from numeric.effort import Unresolved
from numeric.frames import Frame
from numeric.lines.heights import Heights
from numeric.lines.panels import Panels
from numeric.lines.ranges import Range
from numeric.lines.spectra import Spectra, look

_ORDERS = np.array([8, 16, 28])
_NATS_FOR_ORDERS = [7, 18]
_MOST_NODES = 64
_DOUBT = float(os.environ.get('DO', 2.0))
_LOAD = float(os.environ.get('LO', .7))
NATS_IN_DOUBLES = 25.0
_POINTS = 30_000
_LINES = 4000
_INNER_SHARE = 1 / 12
_MOST_ROUNDS = 150


@dataclass(frozen=True)
class Plan:
    """The `sums` and their `errors` have a row for each of the heights, and leave out the `heavy` panels."""

    sums: Floats
    errors: Floats
    heavy: Panels
    allowed: Floats
    """The error that a panel of each line may have."""


@dataclass(frozen=True)
class Planner:
    """For the first of these nested ranges. A panel is halved at this `middle` share."""

    ranges: Sequence[Range]
    heights: Heights
    middle: float

    @property
    def inner(self) -> "Planner":
        return replace(self, ranges=self.ranges[1:])

    def plan(self, frame: Frame, floors: Floats, nats: float, is_final: bool = False) -> Plan:
        """For a line through each point of the frame, with an error of its floor or of exp(-nats) of its sum."""
        pending = self.ranges[0].pieces(frame, floors / 4)
        pending, heavy = replace(pending, order=pending.order * _ORDERS[0]), [pending[pending.line < 0]]
        sums, errors, found, seen = np.zeros((4, self.heights.count, frame.size))
        allowed = np.tile(floors / 4, (len(sums) - 1, 1))
        for _ in range(_MOST_ROUNDS):
            if not len(pending):
                return Plan(sums, errors, Panels.joined(heavy), allowed[0])
            order = pending.order.min()
            panels, pending = pending[pending.order == order], pending[pending.order > order]
            values, own, noise = self._look(frame, panels, allowed[0], min(nats, 1.5 * order, NATS_IN_DOUBLES))
            seen = np.maximum(seen, found + _by_line(np.abs(own), panels.line, frame.size))
            allowed = np.maximum(allowed, math.exp(-nats) / 4 * (seen[0] if is_final else seen[:-1]))
            spectra = Spectra(values, noise, limits := allowed.take(panels.line, axis=1))
            frame.budget.spend(600 + 0.012 * values.size + 0.25 * own.size)
            is_light = spectra.needs <= order
            is_light = (is_light & (spectra.errors < limits) if is_final else is_light | spectra.is_at_noise).all(axis=0)
            if is_final and len(self.ranges[0].variables) == 1:
                # Only what is heavy is summed twice.
                is_light &= spectra.wanted[0] < 3
            needs = spectra.ample(_DOUBT * (len(self.ranges) > 1)).max(axis=0)
            is_heavy = ~is_light & (needs <= (_MOST_NODES if order == _ORDERS[-1] else 1.5 * order)) & is_final
            sums += _by_line(own * is_light, panels.line, frame.size)
            errors[:-1] += _by_line(spectra.errors * is_light, panels.line, frame.size)
            found += _by_line(np.abs(own) * (is_light | is_heavy), panels.line, frame.size)
            heavy.append(replace(panels[is_heavy], order=np.ceil(needs[is_heavy]).astype(np.intp)))
            if len(rest := np.flatnonzero(~(is_light | is_heavy))):
                sizes = (np.abs(values.take(rest, axis=2)) / limits[:, None, rest]).max(axis=0)
                pending = Panels.joined([pending, *self._refined(panels[rest], sizes, spectra, rest)])
        raise Unresolved("a line does not converge")

    def _look(self, frame: Frame, panels: Panels, allowed: Floats, nats: float) -> tuple[Floats, Floats, Floats]:
        """The values that are analysed, times the span; the sums; and the noise. Only the sums include the moment."""
        count = len(panels) * (panels.order[0] + 2) // (_LINES if len(self.ranges) > 1 else _POINTS) + 1
        parts = (self._sampled(frame, panels[at], allowed, nats) for at in np.array_split(np.arange(len(panels)), count))
        values, sums, noise = (np.concatenate(f, axis=-1) for f in zip(*parts, strict=True))
        return values, sums, noise

    def _sampled(self, frame: Frame, panels: Panels, allowed: Floats, nats: float) -> tuple[Floats, Floats, Floats]:
        own, rule, spans = self.ranges[0], look(int(panels.order[0])), panels.spans
        shares, rates = panels.shares(rule.nodes)
        x, rows = panels.ends[0] + spans * shares, np.tile(panels.line, len(rule.nodes))
        # Just inside, since the integrand may jump at a cut.
        blur = 1e-15 * (np.abs(panels.ends).max(axis=0) + own.unit)
        x[0], x[-1] = panels.ends[0] + 2 * blur, panels.ends[1] - 2 * blur
        nodes = frame.child({own.variable: x.ravel()}, rows, np.broadcast_to(frame.nats[0], len(rows)))
        prior, rooted = own.rough_density(frame, nodes, panels, rule.nodes) * spans, own.rooted(panels)
        if (is_rooted := rooted.any(axis=0)).any():
            prior, rates = prior * np.where(is_rooted, rates, 1), np.where(is_rooted, 1, rates)
            prior[[0, -1]] = np.where(rooted, np.abs(rule.to_ends @ prior), prior[[0, -1]])
        if len(self.ranges) > 1:
            inner = self.inner.plan(nodes, (_INNER_SHARE * allowed[panels.line] / np.abs(prior)).ravel(), nats)
            heights, doubts = inner.sums, rule.weights @ (inner.errors[:-1].reshape(-1, *x.shape) * prior)
        else:
            heights, doubts = self.heights.roughly(nodes), np.zeros(1)
        values = heights.reshape(-1, *x.shape)
        values *= prior
        sums, values = rule.weights @ (values if rates.size == 1 else values * rates), values[:-1]
        largest = np.abs(values).max(axis=1)
        if len(at := np.flatnonzero((np.abs(panels.power) > 1) & ~is_rooted)):
            # Beside a cusp, the value just inside is not the limit.
            end = -(panels.power[at] < 0).astype(np.intp)
            limit = (rule.to_ends @ values[..., at])[:, end, np.arange(len(at))]
            is_near = np.abs(values[:, end, at] - limit) < largest[:, at] * 30 * np.sqrt(blur / spans)[at]
            values[:, end, at] = np.where(is_near, limit, values[:, end, at])
        return values, sums, doubts + largest * (self.heights.noise + 3 * blur / spans)

    def _refined(self, panels: Panels, sizes: Floats, spectra: Spectra, rows: Indices) -> Iterator[Panels]:
        """What takes their place. `sizes` are their values in allowed errors, and these `rows` their spectra."""
        shares, count = panels.shares(look(spectra.order).nodes)[0], np.arange(len(panels))
        gaps, ones = np.maximum(sizes[1:], sizes[:-1]) * np.diff(shares, axis=0), np.tri(len(sizes) - 1)
        first, last = ((f @ gaps < 0.02).sum(axis=0, dtype=np.int8).astype(np.intp) for f in (ones, ones.T))
        start, stop = (np.broadcast_to(shares, sizes.shape)[k, count] for k in (first, -1 - last))
        is_zoomed = (stop - start < 0.6) & (start < stop)
        start, stop = np.where(start < stop, start, 0), np.where(start < stop, stop, 1)
        ample = _ORDERS[np.searchsorted(_NATS_FOR_ORDERS, np.log(gaps.sum(axis=0)))]
        is_glimpsed = is_zoomed & (first + last >= spectra.order)
        orders = np.where(is_glimpsed, _ORDERS[0], np.maximum(ample, spectra.order))
        trimmed = replace(panels.part(start, stop), order=orders)
        worst = np.argmax(np.where(np.isinf(needs := spectra.needs[:, rows]), 1e3 + spectra.wanted[:, rows], needs), 0)
        places, is_hidden, is_singular = spectra.troubles((worst, rows))
        way = np.where(np.abs(places) > 0.9, -np.sign(places), 0).astype(np.intp)
        is_at_kink = (way != 0) & self.ranges[0].is_kink(trimmed.cuts[(way < 0).astype(np.intp), count])
        is_crowded = is_singular & is_at_kink & (trimmed.power == 1) & ~is_zoomed
        is_whole = is_zoomed | is_crowded | ((orders > spectra.order) & ~is_hidden)
        is_joined = is_whole & ~is_zoomed & ~is_crowded & (trimmed.power == 1)
        yield replace(trimmed, power=np.where(is_crowded, 2 * way, trimmed.power))[is_whole & ~is_joined]
        yield self._joined(trimmed[is_joined], spectra.loads[rows[is_joined]])
        near = np.where(is_hidden, 2 * look(spectra.order).nodes[1], 0.4 * self.middle)
        s = np.where(way > 0, near, np.where(way < 0, 1 - near, self.middle))
        crowding = np.abs(trimmed.power) ** 0.6
        yield trimmed[~is_whole].split(np.where(trimmed.power < 0, 1 - (1 - s) ** crowding, s**crowding)[~is_whole])

    def _joined(self, panels: Panels, loads: Floats) -> Panels:
        """Neighbours become one, where they are easy and the mark between them has shown no peak."""
        panels, loads = panels[ranks := np.lexsort((panels.ends[0], panels.line))], loads[ranks]
        is_first = np.ones(len(panels), dtype=bool)
        is_first[1:] = (np.diff(panels.line) > 0) | (panels.ends[0, 1:] != panels.ends[1, :-1])
        is_first |= self.ranges[0].is_kink(panels.cuts[0])
        carried = loads.copy()
        undecided = np.flatnonzero(~is_first)
        while len(undecided):
            is_next = np.diff(undecided, prepend=-1) > 1
            is_next[0] = True
            at, undecided = undecided[is_next], undecided[~is_next]
            is_first[at] = carried[at - 1] + loads[at] > _LOAD
            carried[at] += carried[at - 1] * ~is_first[at]
        first, last = panels[is_first], panels[np.roll(is_first, -1)]
        ends, cuts = np.stack([first.ends[0], last.ends[1]]), np.stack([first.cuts[0], last.cuts[1]])
        orders = np.maximum.reduceat(panels.order, np.flatnonzero(is_first)) if len(panels) else panels.order
        return replace(first, ends=ends, cuts=cuts, order=orders)


def _by_line(terms: Floats, line: Indices, count: int) -> Floats:
    return np.stack([np.bincount(line, row, count) for row in terms])
