"""One rule for an integral at all the pairs of a tile. A few of them choose its panels and their orders."""

import math
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
import sympy as sp

from numeric import elementary
from numeric.arithmetic import Arb, Floats, Indices, Mask, Numbers
from numeric.cuts import Cuts
from numeric.effort import Unresolved
from numeric.evaluate import roughly
from numeric.fades import argument_of, fades, is_hidden
from numeric.gauss import legendre
from numeric.humps import modes
from numeric.pairs import ONE, TINY, Pairs, chosen
from numeric.reaches import search_reach
from numeric.spectra import Spectra, rule_of
from numeric.surface.pairings import Pairing, Rule
from numeric.surface.spans import Span
from numeric.switches import landmarks, switches

_LOOK = 24
_MOST_NODES = 44
_MOST_ROUNDS, _MOST_PANELS = 24, 300
_FARTHEST = 300
_ROUNDING = 2e-14
_NEAR, _FAR = (-math.inf, 0.0), (-math.inf, 0.0, 1.0, 2.0, 3.0, math.inf)
"""The edges of the first spans of a finite branch, and of an endless one."""
_LEVELS = (0.0, *(-(2.0**k) for k in range(8)))


class Line:
    """The range of an integral, as branches on each side of its kinks and of the tops of its humps.

    Within a tile humps move little, so those of one pair mark them for all. Without a `sample`, each has its own.
    """

    def __init__(self, pairing: Pairing, sample: Indices | None, low: sp.Expr, high: sp.Expr) -> None:
        frame, self._sample = pairing.frame, pairing if sample is None else pairing[sample]
        cuts, arithmetic = _cuts(pairing, sample, low, high), frame.arithmetic
        anchors, units, self._spans = list[Numbers](), list[Numbers](), list[Span]()
        for start, stop in pairwise(cuts.T):
            ends = [(end, way) for end, way in ((start, 1), (stop, -1)) if arithmetic.finite(end).all()]
            unit, edges = (
                (arithmetic.centres(stop - start) / 2, _NEAR) if len(ends) == 2 else (0 * ends[0][0] + 1, _FAR)
            )
            for end, way in ends if (start < stop).any() else ():
                self._spans += [Span(len(units), *own) for own in pairwise(edges)]
                anchors, units = [*anchors, end], [*units, way * unit]
        if not units:
            raise Unresolved("the range is empty")
        self._anchors, self._units = (Pairs.of(np.stack(columns, axis=1)) for columns in (anchors, units))
        sizes = np.abs(self._anchors.high) / (np.abs(self._units.high).max(axis=0) + TINY)
        self._insides = 1e-24 * sizes.max(axis=0) + math.exp(-min(frame.depth, 250))
        self._spans = [part for span in self._spans for part in self._graded(span)]

    @cached_property
    def _hiding(self) -> Mask:
        """For each branch, whether a span from its cut to each of the `_LEVELS` would hide a layer."""
        sample = self._sample
        shares = np.append(rule_of(_LOOK).nodes[1] * np.exp(_LEVELS), 0)
        anchors, units = (f.rows(sample.rows).high[..., None] for f in (self._anchors, self._units))
        shape, symbols = (len(sample.rows), anchors.shape[1], len(shares)), sample.function.free_symbols
        given = {s: sample.frame.values(s)[sample.rows, None, None].astype(float) for s in symbols - {sample.variable}}
        given[sample.variable] = anchors + units * shares
        point, found = {s: np.broadcast_to(f, shape).ravel() for s, f in given.items()}, np.zeros(shape, bool)[..., 1:]
        for fade in fades(sample.function, sample.variable):
            z = argument_of(fade, lambda f: roughly(f, point)).reshape(shape)
            found |= is_hidden(fade, z[..., -1:], z[..., :-1]) & (z[..., -1:] < np.inf)
        return np.asarray(found.any(axis=0))

    def _graded(self, span: Span) -> list[Span]:
        if not (span.touches_cut and span.high in _LEVELS and self._hiding[span.branch, _LEVELS.index(span.high)]):
            return [span]
        near, far = span.halves()
        return [*self._graded(near), far]

    def rule(self, nats: float) -> Rule:
        """A panel is kept once a higher order agrees with its own. One with a faint singularity has to be split."""
        doubted, allowed = self._planned(nats)
        kept = dict[Span, int]()
        while len(kept) + len(doubted) < _MOST_PANELS:
            spans, orders = list(doubted), np.array(list(doubted.values()))
            sums = self._panel_sums(spans * 2, np.concatenate([orders, finer := orders + orders // 4 + 2]))
            gaps, doubted = sums[:, : len(spans)] - sums[:, len(spans) :], {}
            excesses = (np.abs(gaps.high) / (allowed + gaps.radius)).max(axis=0)
            for span, order, higher, excess in zip(spans, orders, finer, excesses, strict=True):
                if excess <= 1:
                    kept[span] = order
                elif order < _LOOK * 2 / 3 or (excess < 30 and higher < _MOST_NODES):
                    doubted[span] = higher + 2
                else:
                    doubted |= dict.fromkeys(span.halves(), min(order, _LOOK))
            if not doubted:
                return self._gauss(list(kept), np.array(list(kept.values())))
        raise Unresolved("the rule does not converge")

    def _planned(self, nats: float) -> tuple[dict[Span, int], Floats]:
        """The panels that matter, the nodes that each seems to need, and the error that each pair allows on one."""
        pending, orders, settled = self._spans, dict[Span, int](), np.zeros(len(self._sample.rows))
        for _ in range(_MOST_ROUNDS):
            looked = [span for span in pending if not span.is_endless]
            values, radii = self._look(looked)
            sizes = np.abs(values)
            masses, tops = rule_of(_LOOK).weights @ sizes, sizes.max(axis=1)
            allowed = (settled + masses.sum(axis=1))[:, None] * math.exp(-nats) / 10 + 1e-300
            noise = radii[:, 1:-1].max(axis=1) + _ROUNDING * tops
            needs = Spectra(values, noise, np.broadcast_to(allowed, tops.shape), doubted=False).ample
            has_died = (sizes[:, -1] <= np.minimum(sizes[:, -4], allowed / 30) + radii[:, -1]).all(axis=0)
            alive = {(span.branch, span.high) for span, died in zip(looked, has_died, strict=True) if not died}
            pending = [part for s in pending if s.is_endless and (s.branch, s.low) in alive for part in s.halves()]
            for k in np.flatnonzero((tops >= allowed / 3).any(axis=0)):
                if needs[k] <= _MOST_NODES:
                    orders[looked[k]], settled = math.ceil(needs[k]), settled + masses[:, k]
                else:
                    pending += looked[k].halves()
            if orders and not pending:
                return orders, allowed
            is_too_far = any(s.high < -_FARTHEST or s.low >= _FARTHEST for s in pending)
            if is_too_far or not 0 < len(pending) < _MOST_PANELS - len(orders):
                break
        raise Unresolved("the panels do not converge")

    def _look(self, spans: Sequence[Span]) -> tuple[Floats, Floats]:
        """The integrand and its rounding, by pair, node and span."""
        # Just inside a cut, where the integrand may jump, but a narrow hump on the cut still shows.
        insides = [min(self._insides[s.branch] * math.exp(-s.high), 1e-6) * s.touches_cut for s in spans]
        shares = np.maximum(rule_of(_LOOK).nodes, np.array(insides)[:, None])
        x, rates = self._at(spans, np.full(len(spans), _LOOK + 2), Pairs.exactly(shares.ravel()))
        table = (self._sample.table(x) * rates.rows(self._sample.rows)).reshaped((-1, *shares.shape))
        if not np.isfinite(table.high + table.radius).all():
            raise Unresolved("the integrand has no value")
        return table.high.swapaxes(1, 2), table.radius.swapaxes(1, 2)

    def _at(self, spans: Sequence[Span], counts: Indices, shares: Pairs) -> Rule:
        """The points at these shares, of which each span has its count, and their rates of change."""
        branch = np.repeat([s.branch for s in spans], counts)
        low, high = np.repeat([(s.low, s.high) for s in spans], counts, axis=0).T
        is_linear = low == -np.inf
        length = np.where(is_linear, 0, high - low)
        far = elementary.exp(Pairs.exactly(high) + (shares - ONE) * Pairs.exactly(length))
        units = self._units[:, branch]
        distance, rate = chosen(is_linear, far * shares, far), far * Pairs.exactly(np.where(is_linear, 1, length))
        return self._anchors[:, branch] + units * distance, abs(units) * rate

    def _gauss(self, spans: Sequence[Span], orders: Indices) -> Rule:
        table = Pairs.joined([_legendre(int(n)) for n in orders], axis=1)
        x, rates = self._at(spans, orders, table[:1])
        return x, rates * table[1:]

    def _panel_sums(self, spans: Sequence[Span], orders: Indices) -> Pairs:
        x, weights = self._gauss(spans, orders)
        terms, steps = self._sample.table(x) * weights.rows(self._sample.rows), np.arange(orders.max())
        at = (np.cumsum(orders) - orders)[:, None] + np.minimum(steps, orders[:, None] - 1)
        padded = terms[:, at].scaled(np.where(steps < orders[:, None], 1.0, 0.0))
        return padded.reshaped((-1, len(steps))).sums().reshaped((-1, len(spans)))


def _cuts(pairing: Pairing, sample: Indices | None, low: sp.Expr, high: sp.Expr) -> Numbers:
    """A sorted row for each pair, or one for all. All but the ends are finite."""
    frame, f, x = pairing.frame, pairing.function, pairing.variable
    reach = search_reach(frame, f, x, low, high)
    hard = Cuts(frame, x, low, high, reach).of(switches(f))
    # Waves have too many tops to mark, and a grid finds them by itself.
    tops = tuple(mark for mark in landmarks(f) + modes(f, x) if not mark.has(sp.sin, sp.cos, sp.tan))
    marked = frame if sample is None else frame.take(sample[len(sample) // 2, None])
    soft = Cuts(marked, x, low, high, reach).of(tops, anchor=True)[:, 1:-1]
    hard = hard[:1] if len(soft) == 1 and (hard == hard[:1]).all() else hard
    cuts = np.sort(np.hstack([hard, np.minimum(np.maximum(soft, hard[:, :1]), hard[:, -1:])]), axis=1)
    for k in reversed(range(1, cuts.shape[1] - 2)):
        cuts[:, k] = np.where(frame.arithmetic.finite(cuts[:, k]), cuts[:, k], cuts[:, k + 1])
    return cuts


@cache
def _legendre(order: int) -> Pairs:
    with (arithmetic := Arb(160)).scope():
        rule = legendre(order, arithmetic)
        return Pairs.of(np.stack([rule.nodes, rule.weights]))
