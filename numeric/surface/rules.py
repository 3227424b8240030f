"""One rule for an integral or a sum at all the pairs of a tile. A few of them choose its panels and their orders."""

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
from numeric.surface.pairings import Pairing, of_rows
from numeric.surface.spans import Span
from numeric.switches import landmarks, switches

Rule = tuple[Pairs, Pairs]
"""Nodes and weights, with a row for each pair or one for all."""

_LOOK = 24
_MOST_NODES = 44
_MOST_ROUNDS, _MOST_PANELS = 24, 300
_FARTHEST = 512
_NEAR, _FAR = (-math.inf, 0.0), (-math.inf, 0.0, 1.0, 2.0, 3.0, math.inf)
"""The edges of the first spans of a finite branch, and of an endless one."""
_LEVELS = (0.0, *(-(2.0**k) for k in range(8)))
_MOST_TERMS = 1 << 14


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
        anchors, units = (of_rows(f, sample.rows).high[..., None] for f in (self._anchors, self._units))
        shape, symbols = (len(sample.rows), anchors.shape[1], len(shares)), sample.function.free_symbols
        given = {s: sample.frame.values(s)[sample.rows, None, None].astype(float) for s in symbols - {sample.variable}}
        given[sample.variable] = anchors + units * shares
        point, found = {s: np.broadcast_to(f, shape).ravel() for s, f in given.items()}, np.zeros(shape, bool)[..., 1:]
        for fade in fades(sample.function, sample.variable):
            z = argument_of(fade, lambda f: roughly(f, point)).reshape(shape)
            found |= is_hidden(fade, z[..., -1:], z[..., :-1]) & (z[..., -1:] < np.inf)
        hiding: Mask = found.any(axis=0)
        return hiding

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
        pending = self._spans
        orders, settled = dict[Span, int](), np.zeros(len(self._sample.rows))
        for _ in range(_MOST_ROUNDS):
            looked = [span for span in pending if not span.is_endless]
            # Just inside a cut, where the integrand may jump, but a narrow hump on the cut still shows.
            insides = [min(self._insides[s.branch] * math.exp(-s.high), 1e-6) * s.touches_cut for s in looked]
            shares = np.clip(rule_of(_LOOK).nodes, np.array(insides)[:, None], 1)
            x, rates = self._at(looked, np.full(len(looked), _LOOK + 2), Pairs.exactly(shares.ravel()))
            table = self._sample.table(x) * of_rows(rates, self._sample.rows)
            values, radii = (
                f.reshape(len(settled), len(looked), -1).swapaxes(1, 2) for f in (table.high, table.radius)
            )
            if not np.isfinite(values + radii).all():
                raise Unresolved("the integrand has no value")
            sizes, tops = rule_of(_LOOK).weights @ np.abs(values), np.abs(values).max(axis=1)
            allowed = (settled + sizes.sum(axis=1))[:, None] * math.exp(-nats) / 10 + 1e-300
            noise = radii[:, 1:-1].max(axis=1) + 2e-14 * tops
            needs = Spectra(values, noise, np.broadcast_to(allowed, tops.shape), False).ample
            is_slight = (tops < allowed / 3).all(axis=0)
            is_dying = (np.abs(values[:, -1]) <= np.minimum(np.abs(values[:, -4]), allowed / 30) + radii[:, -1]).all(
                axis=0
            )
            tails = {(span.branch, span.low): span for span in pending if span.is_endless}
            pending = []
            for k, span in enumerate(looked):
                if (tail := tails.get((span.branch, span.high))) and not is_dying[k]:
                    pending += tail.halves()
                if needs[k] <= _MOST_NODES and not is_slight[k]:
                    orders[span], settled = math.ceil(needs[k]), settled + sizes[:, k]
                elif not is_slight[k]:
                    pending += span.halves()
            if not pending and orders:
                return orders, allowed
            if (
                not 0 < len(pending) < _MOST_PANELS - len(orders)
                or max(abs(s.low if s.is_endless else s.high) for s in pending) > _FARTHEST
            ):
                break
        raise Unresolved("the panels do not converge")

    def _at(self, spans: Sequence[Span], counts: Indices, shares: Pairs) -> Rule:
        """The points at these shares, of which each span has its count, and their rates of change."""
        branch, low, high = (
            np.repeat(column, counts) for column in zip(*((s.branch, s.low, s.high) for s in spans), strict=True)
        )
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
        terms, steps = self._sample.table(x) * of_rows(weights, self._sample.rows), np.arange(orders.max())
        at = (np.cumsum(orders) - orders)[:, None] + np.minimum(steps, orders[:, None] - 1)
        padded = terms[:, at].scaled(1.0 * (steps < orders[:, None]))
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


def terms(sample: Pairing, low: sp.Expr, high: sp.Expr, nats: float) -> Rule:
    """Those of a sum that matter. It is followed past the top of every hump."""
    from numeric.humps import ahead

    frame, count = sample.frame, 64
    if not (low.is_Integer and (high.is_Integer or high == sp.oo)):
        raise Unresolved("the sum has no fixed range")
    while count <= _MOST_TERMS:
        k = int(low) + np.arange(float(min(count, high - low + 1)))
        sizes = np.abs(sample.table(Pairs.exactly(k)).high)
        if not np.isfinite(sizes).all():
            break
        matters = (sizes > sizes.sum(axis=1, keepdims=True) * math.exp(-nats - 2) / len(k)).any(axis=0)
        last = frame.arithmetic.numbers(np.full(len(sample.rows), k[-1]))
        if matters.any() and (
            len(k) < count
            or not (
                matters[-count // 4 :].any() or ahead(frame, sample.function, sample.variable, sample.rows, last).any()
            )
        ):
            return Pairs.exactly(k[matters]), ONE
        count *= 2
    raise Unresolved("the sum has too many terms")
