"""U at the points of a frame, wherever a tile has it to the accuracy that they ask for. Elsewhere it is NaN."""

import math

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Indices, Numbers
from numeric.frames import Frame
from numeric.surface.fits import in_pairs
from numeric.surface.nodes import Nodes
from numeric.surface.outline import Outline
from numeric.surface.spans import Places
from numeric.surface.tiles import Tile, coordinates
from numeric.surface.tiling import MOST_NATS, Served, Tiling
from numeric.switches import Switches

_NATS_IN_DOUBLES, _NATS_IN_PAIRS = 33, 67


class Surface:
    """Of a potential in w* and the offset h. One that `is_symmetric` is the same with w and w* exchanged."""

    def __init__(
        self, potential: sp.Expr, h: sp.Symbol, star: sp.Symbol, ends: Switches, marks: Switches, is_symmetric: bool
    ) -> None:
        self._h, self._star, self._is_symmetric = h, star, is_symmetric
        w = sp.Dummy("w", real=True)
        function, *valleys = (f.xreplace({h: w - star}) for f in (potential, *marks))
        outline = Outline(function, star, w, ends, tuple(valleys))
        self._branches, self._tiling = outline.branches, Tiling(outline, Nodes(function, outline))

    def values(self, frame: Frame) -> Numbers:
        h = frame.exact(self._h)
        first, second, roots = self._located(frame, np.broadcast_to(h, frame.size))
        nearer = np.where(first.branch == second.branch, np.fmin(first.log, second.log), second.log)
        excess = frame.arithmetic.log_abs(first.distance - second.distance) - nearer
        logs = np.stack([first.log, nearer, np.where(excess < -40, excess, np.log(np.logaddexp(0, excess)))])
        found, fine = self._tiling.serve(frame, roots, logs), list[Served]()
        frame.budget.spend(400 + 150 * len(found) + 12 * frame.arithmetic.cost * frame.size)
        with (modest := Arb(128)).scope():
            result, powers = np.tile(modest.constant(math.nan), frame.size), np.zeros(frame.size, dtype=np.intp)
            for tile, fit, rows in found:
                powers[rows], asked = fit.power, frame.nats[rows] + fit.gain + tile.blur(logs[:, rows])
                if len(at := rows[asked < _NATS_IN_DOUBLES]):
                    result[at] = modest.numbers(fit.roughly(*tile.rough_coordinates(logs[:, at])))
                if len(at := rows[(asked >= _NATS_IN_DOUBLES) & (asked < _NATS_IN_PAIRS)]):
                    fine.append((tile, fit, at))
            if fine:
                tiles, fits, parts = zip(*fine, strict=True)
                which, at = np.repeat(np.arange(len(fine)), [len(part) for part in parts]), np.concatenate(parts)
                x, y = coordinates(modest, tiles, which, first.distance[at], second.distance[at])
                result[at] = in_pairs(fits, which, x, y).centres()
                frame.budget.spend(3000 + 300 * len(fine) + 9 * len(at))
            values: Numbers = modest.apply("exp", result) * np.abs(h) ** powers.astype(object)
        return values

    def _located(self, frame: Frame, h: Numbers) -> tuple[Places, Places, dict[Tile, Indices]]:
        """Where w* and w lie, in the order of a tile's spans, and the points in each of the largest tiles."""
        star, w = (self._branches.places(frame, f) for f in (self._star, self._star + self._h))
        is_flipped = np.where(star.branch == w.branch, (h > 0) == (w.branch % 2 == 1), w.branch > star.branch)
        first, second = w.where(is_flipped, star), star.where(is_flipped, w)
        usable = (first.log + second.log < np.inf) & (h != 0) & (frame.nats <= MOST_NATS)
        kinds = np.stack([first.branch, second.branch, is_flipped & (not self._is_symmetric)])
        numbers, roots = np.ravel_multi_index(tuple(kinds), tuple(kinds.max(axis=1) + 1)), {}
        for number in np.unique(numbers[usable]):
            rows = np.flatnonzero(usable & (numbers == number))
            a, b, flip = kinds[:, rows[0]].tolist()
            roots[Tile(self._branches.roots[a], self._branches.roots[b], bool(flip))] = rows
        return first, second, roots
