"""ln U at points of tiles. On a grid its integrals share one rule; elsewhere, or failing that, each is on its own."""

import math
from contextlib import suppress

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Floats, Indices, Numbers
from numeric.effort import Budget, OutOfReach, Unresolved
from numeric.frames import Frame
from numeric.inert import nesting
from numeric.logscale import in_exponents, in_logarithm
from numeric.overlap import with_overlap
from numeric.paired import is_paired
from numeric.pairs import Pairs
from numeric.stable import stabilised
from numeric.surface.fits import Fit, in_pairs
from numeric.surface.outline import Outline
from numeric.surface.pairings import Pairing
from numeric.surface.rules import Line, terms
from numeric.surface.tiles import Tile, chebyshev_points

_CANCELLED = 30
"""Nats that are lost between the nearest points of a grid."""
_USUAL_DEPTH = 70
"""What an attempt's depth has beyond ln m."""
_MARGIN = 1.0
_MOST_NATS = 66
_WORK_PER_NODE, _WORK_PER_PROBE = 1e4, 5e5
WHY = []


class Nodes:
    def __init__(self, function: sp.Expr, outline: Outline) -> None:
        self._function, self._outline = stabilised(function), outline
        self._names = {node: sp.Dummy(real=True) for node in sp.ordered(self._function.atoms(sp.Integral, sp.Sum))}
        self._outer = self._function.xreplace(self._names)

    def on_grid(self, tile: Tile, counts: list[int], nats: float, budget: Budget) -> tuple[Pairs, Pairs]:
        """ln U and ln |w - w*| at so many of Chebyshev's points along each coordinate."""
        root = _root([tile], nats, 0, _WORK_PER_NODE * (count := math.prod(counts)))
        with (arithmetic := root.arithmetic).scope():
            x, y = (chebyshev_points(arithmetic, n) for n in counts)
            star, w = self._outline.parameters(root, tile, x[:, None], y[None])
            given = {self._outline.star: star, self._outline.w: w}
            groups = {s: np.broadcast_to(np.arange(f.size).reshape(f.shape), counts).ravel() for s, f in given.items()}
            points = {s: f.ravel()[groups[s]] for s, f in given.items()}
            frame = root.child(points, np.zeros(count, np.intp), np.full(count, nats))
            values = np.tile(arithmetic.constant(math.nan), count)
            # A triangle's corners are nearly the same point.
            rows, columns = (np.array([0, n // 2, n - 1]) for n in counts)
            try:
                values = self._together(frame, groups, np.add.outer(rows * counts[1], columns).ravel())
            except OutOfReach as why:
                WHY.append(str(why))
            if len(rest := np.flatnonzero(~arithmetic.finite(values))):
                WHY.append(len(rest))
                values[rest] = self._apart(frame.take(rest))
            budget.spend(root.budget.spent + 2000 + 12 * count)
            logs, log_h = (arithmetic.apply("log", f) for f in (values.reshape(counts), np.abs(w - star)))
            return Pairs.of(arithmetic.centres(logs)), Pairs.of(log_h)

    def agreement(self, fits: dict[Tile, Fit], depth: float, budget: Budget) -> Floats:
        """The nats to which each fit is borne out at its probes, for attempts that look so deep."""
        nearness = max(depth - _USUAL_DEPTH, 6) / 2
        deepest = max(depth if t.second.touches_cut else nearness * t.is_triangle for t in fits)
        root = _root(list(fits), max(fit.nats for fit in fits.values()), deepest, _WORK_PER_PROBE * len(fits))
        with (arithmetic := root.arithmetic).scope():
            probes = [tile.probes(arithmetic, depth, nearness) for tile in fits]
            found = (self._outline.parameters(root, tile, *own) for tile, own in zip(fits, probes, strict=True))
            star, w = map(np.concatenate, zip(*found, strict=True))
            x, y = (Pairs.of(np.concatenate(own)) for own in zip(*probes, strict=True))
            which = np.repeat(np.arange(len(fits)), [len(own) for own, _ in probes])
            nats, powers = np.array([(fit.nats + 2, fit.power) for fit in fits.values()]).T[:, which]
            frame = root.child({self._outline.star: star, self._outline.w: w}, 0 * which, nats)
            ratios = self._apart(frame) / np.abs(w - star) ** powers.astype(int).astype(object)
            gaps = arithmetic.apply("log", ratios) - in_pairs(list(fits.values()), which, x, y).centres()
            errors, worst = arithmetic.log_abs(arithmetic.centres(gaps)), np.full(len(fits), -np.inf)
        budget.spend(root.budget.spent + 3000)
        np.maximum.at(worst, which, np.nan_to_num(errors, nan=np.inf))
        return -worst

    def _apart(self, frame: Frame) -> Numbers:
        frame.levels = 2
        with suppress(OutOfReach):
            return frame.arithmetic.centres(with_overlap(frame, self._function, (self._outline.w,)))
        return np.tile(frame.arithmetic.constant(math.nan), frame.size)

    def _together(self, frame: Frame, groups: dict[sp.Symbol, Indices], sample: Indices) -> Numbers:
        """NaN where rounding is in the way. A U that magnifies the errors of its integrals asks more of them."""
        arithmetic, nats, every = frame.arithmetic, float(frame.nats[0]), np.arange(frame.size)
        if nesting(self._function) > 1:
            raise Unresolved("the integrals are nested")
        asked = nats + _MARGIN
        for _ in range(2):
            sums = {name: _summed(frame, node, groups, sample, asked) for node, name in self._names.items()}
            centres = {name: found.centres() for name, found in sums.items()}
            values = arithmetic.centres(frame.child(centres, every, frame.nats).values(self._outer))
            excess = np.full(frame.size, -np.inf)
            for name, found in sums.items():
                errors = arithmetic.numbers(found.radius + math.exp(-asked) * np.abs(found.high))
                moved = frame.child(centres | {name: centres[name] + errors}, every, frame.nats).values(self._outer)
                change = arithmetic.log_abs(arithmetic.centres(moved - values)) - arithmetic.log_abs(values)
                excess = np.logaddexp(excess, change + nats)
            if self._outer.is_Symbol or (excess < 0).all() or asked >= _MOST_NATS:
                break
            asked = min(asked + np.nan_to_num(excess, nan=np.inf).max() + 2, _MOST_NATS)
        return np.where(excess < 0, values, arithmetic.constant(math.nan))


def _root(tiles: list[Tile], nats: float, nearness: float, work: float) -> Frame:
    """With the precision for points that are so many nats from the edges of these tiles."""
    ends = (abs(end) for tile in tiles for span in tile.spans for end in (span.low, span.high) if end > -math.inf)
    depth = 2 * (max(ends) + nearness) + 1.5 * nats + _CANCELLED
    arithmetic = Arb(math.ceil((depth + 20) / math.log(2)))
    return Frame(arithmetic, {}, np.array([nats]), depth, Budget(work * arithmetic.cost / Arb(256).cost))


def _summed(
    frame: Frame, node: sp.Integral | sp.Sum, groups: dict[sp.Symbol, Indices], sample: Indices, nats: float
) -> Pairs:
    function, (x, low, high), is_sum = node.function, node.limits[0], isinstance(node, sp.Sum)
    if is_sum:
        function = in_exponents(function, x)
    else:
        function, x, low, high = in_logarithm(function, x, low, high)
    if not is_paired(function, (x,)):
        raise Unresolved("the integrand cannot be computed in pairs")
    pairing = Pairing.of(frame, function, x, groups)
    rule = terms(pairing[sample], low, high, nats) if is_sum else Line(pairing, sample, low, high).rule(nats)
    return pairing.sums(*rule, nats)
