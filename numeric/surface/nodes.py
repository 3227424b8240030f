"""ln U at points of tiles. On a grid its integrals share one rule; elsewhere, or failing that, each is on its own."""

import math
from contextlib import suppress

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Arithmetic, Floats, Indices, Numbers
from numeric.effort import Budget, OutOfReach
from numeric.frames import Frame
from numeric.overlap import with_overlap
from numeric.pairs import Pairs
from numeric.stable import stabilised
from numeric.surface.fits import Fit, in_pairs
from numeric.surface.outline import Outline
from numeric.surface.tiles import Tile, chebyshev_points
from numeric.surface.together import together

_CANCELLED = 30
"""Nats that are lost between the nearest points of a grid."""
_WORK_PER_NODE, _WORK_PER_TILE = 1e4, 5e5
"""The most that a grid may take, and the probes."""
_DEAR = 8e3
"""The work of a lone point beyond which it is dear."""


class Nodes:
    def __init__(self, function: sp.Expr, outline: Outline) -> None:
        self._function, self._outline = stabilised(function), outline
        self._lone_work, self._lone_points, self._is_dear = 0.0, 0, False

    @property
    def lone_work(self) -> float:
        """Of a point by itself, as far as the probes have shown."""
        return 10 * _DEAR if self._is_dear else self._lone_work / (self._lone_points + 30)

    def on_grid(self, tile: Tile, counts: list[int], nats: float, budget: Budget) -> tuple[Pairs, Pairs, bool]:
        """ln U and ln |w - w*| at so many of Chebyshev's points along each coordinate, and whether one rule did."""
        root = _root([tile], nats, 0, _WORK_PER_NODE * (count := math.prod(counts)))
        with (arithmetic := root.arithmetic).scope():
            x, y = (chebyshev_points(arithmetic, n) for n in counts)
            star, w = self._outline.parameters(root, tile, x[:, None], y[None])
            given = {self._outline.star: star, self._outline.w: w}
            groups = {s: np.broadcast_to(np.arange(f.size).reshape(f.shape), counts).ravel() for s, f in given.items()}
            points = {s: f.ravel()[groups[s]] for s, f in given.items()}
            frame = root.child(points, np.zeros(count, np.intp), np.full(count, nats))
            values = np.tile(arithmetic.constant(math.nan), count)
            rows, columns = (np.array([0, n // 2, n - 1]) for n in counts)
            with suppress(OutOfReach):
                values = together(frame, self._function, groups, np.add.outer(rows * counts[1], columns).ravel())
            if len(rest := np.flatnonzero(~arithmetic.finite(values))):
                values[rest] = self._apart(frame.take(rest))
            budget.spend(root.budget.spent + 2000 + 12 * count)
            logs, log_h = (arithmetic.apply("log", f) for f in (values.reshape(counts), np.abs(w - star)))
            return Pairs.of(arithmetic.centres(logs)), Pairs.of(log_h), not len(rest)

    def agreement(self, fits: dict[Tile, Fit], depth: float, log_m: float, budget: Budget) -> Floats:
        """A row of the nats to which the fits are borne out at their probes, and one of the largest ln U there."""
        nearness = {tile: log_m / max(fit.power, 1) for tile, fit in fits.items()}
        deepest = max(max(depth * tile.second.touches_cut, nearness[tile] * tile.touches_diagonal) for tile in fits)
        root = _root(list(fits), max(1, *(fit.nats for fit in fits.values())), deepest, _WORK_PER_TILE * len(fits))
        with (arithmetic := root.arithmetic).scope():
            probes = [tile.probes(arithmetic, depth, nearness[tile]) for tile in fits]
            places = (self._outline.parameters(root, tile, *own) for tile, own in zip(fits, probes, strict=True))
            star, w = map(np.concatenate, zip(*places, strict=True))
            x, y = (Pairs.of(np.concatenate(own)) for own in zip(*probes, strict=True))
            which = np.repeat(np.arange(len(fits)), [len(own) for own, _ in probes])
            nats, powers = np.array([(max(fit.nats, 1) + 2, fit.power) for fit in fits.values()]).T[:, which]
            frame = root.child({self._outline.star: star, self._outline.w: w}, 0 * which, nats)
            logs, log_h = (arithmetic.apply("log", f) for f in (self._probed(frame, which), np.abs(w - star)))
            gaps = logs - log_h * arithmetic.numbers(powers) - in_pairs(list(fits.values()), which, x, y).centres()
            found = np.stack([arithmetic.log_abs(arithmetic.centres(gaps)), arithmetic.floats(logs)])
        budget.spend(root.budget.spent + 3000)
        errors, tops = np.maximum.reduceat(np.nan_to_num(found, nan=np.inf), np.unique(which, True)[1], axis=1)
        return np.stack([-errors, tops])

    def _probed(self, frame: Frame, which: Indices) -> Numbers:
        """Each by itself, unless that has proved slow. Then those of one tile share a rule, with their own cuts."""
        values, allowed = np.tile(frame.arithmetic.constant(math.nan), frame.size), frame.budget.allowed
        if not self._is_dear:
            frame.budget.allowed = min(allowed, _DEAR * (frame.size + 8) * _slowness(frame.arithmetic))
            values = self._apart(frame)
            self._lone_work, self._lone_points = self._lone_work + frame.budget.spent, self._lone_points + frame.size
            self._is_dear = frame.budget.spent > frame.budget.allowed or not frame.arithmetic.finite(values).all()
            frame.budget.allowed = allowed
        for k in np.unique(which[~frame.arithmetic.finite(values)]):
            part = frame.take(rows := np.flatnonzero(which == k))
            with suppress(OutOfReach):
                values[rows] = together(part, self._function, {}, None)
        if len(rest := np.flatnonzero(~frame.arithmetic.finite(values))):
            values[rest] = self._apart(frame.take(rest))
        return values

    def _apart(self, frame: Frame) -> Numbers:
        frame.levels = 2
        with suppress(OutOfReach):
            return frame.arithmetic.centres(with_overlap(frame, self._function, (self._outline.w,)))
        return np.tile(frame.arithmetic.constant(math.nan), frame.size)


def _root(tiles: list[Tile], nats: float, nearness: float, work: float) -> Frame:
    """With the precision for points that are so many nats from the edges of these tiles."""
    ends = (abs(end) for tile in tiles for span in tile.spans for end in (span.low, span.high) if end > -math.inf)
    depth = 2 * (max(ends) + nearness) + 1.5 * nats + _CANCELLED
    arithmetic = Arb(math.ceil((depth + 20) / math.log(2)))
    return Frame(arithmetic, {}, np.array([nats]), depth, Budget(work * _slowness(arithmetic)))


def _slowness(arithmetic: Arithmetic) -> float:
    return arithmetic.cost / Arb(256).cost
