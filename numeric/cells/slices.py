"""The slices of a cell on which the forms and some variables are fixed: their vertices, and points inside them.

Points are found by Newton's method, in doubles and then for one step in pairs. A column holds one point.
"""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from numeric.arithmetic import Floats, Indices, Mask, Numbers
from numeric.cells.patches import Cell, in_doubles
from numeric.frames import Frame
from numeric.pairs import Pairs

MOST_STEPS = 24


@dataclass(frozen=True)
class Vertices:
    """The points `x`, in order of the `row` or slice that each belongs to. All but its `free` variables are pinned."""

    row: Indices
    x: Pairs
    free: Indices

    def of(self, rows: Indices, most: int = 12) -> "Vertices":
        """Up to so many of each of these rows, which may repeat and are numbered anew."""
        start, stop = np.searchsorted(self.row, rows), np.searchsorted(self.row, rows, "right")
        row, place = np.nonzero(np.arange(most) < (stop - start)[:, None])
        return Vertices(row, self.x[:, start[row] + place], self.free[:, start[row] + place])


class Slices:
    """The cell must have a chart, so that each of these equations has one solution at most."""

    def __init__(self, cell: Cell, root: Frame) -> None:
        self._patch, self._root, self._budget = cell.patch, root, root.budget
        self._ends, self._bounds, self._lengths = Pairs.of(cell.ends), cell.bounds, cell.lengths
        self._floors = cell.floors

    def centres(self, count: int) -> Pairs:
        return Pairs.exactly(np.tile(self._bounds.mean(axis=1)[:, None], count))

    def spans(self, vertices: Vertices, count: int, j: int) -> tuple[Indices, Pairs, Pairs]:
        """The pieces into which their vertices cut so many slices along variable j: whose each is, and its ends."""
        # NumPy sorts complex numbers by their real parts first, which is the order of pairs.
        ends = self._ends.high[j] + 1j * self._ends.low[j]
        places = in_rows(vertices.row, np.clip(vertices.x.high[j] + 1j * vertices.x.low[j], *ends), count, ends[0])
        # With the cell's own ends among the cuts, a vertex that was missed shows as slow convergence.
        cuts = np.sort(np.hstack([np.tile(ends, (len(places), 1)), places]), axis=1)
        gaps = np.diff(cuts, axis=1)
        row, column = np.nonzero(gaps.real + gaps.imag > 1e-29 * self._lengths[j])
        start, stop = (Pairs(z.real, z.imag, np.zeros(len(z))) for z in (cuts[row, column], cuts[row, column + 1]))
        return row, start, stop

    def vertices(self, t: Pairs, x: Pairs | None = None, given: tuple[int, ...] = ()) -> Vertices:
        """Of the slices in which the first forms are t and the `given` variables are as in x."""
        x = self.centres(t.high.shape[1]) if x is None else x
        others, count = [j for j in range(len(x.high)) if j not in given], x.high.shape[1]
        parallel = {face for face, form in self._floors.items() if form < len(t.high)}
        points, frees = [], []
        for moving in combinations(others, len(t.high)):
            pinned = [j for j in others if j not in moving]
            for sides in product((0, 1), repeat=len(pinned)):
                if parallel.intersection(zip(pinned, sides, strict=True)):
                    continue
                point = x
                for j, side in zip(pinned, sides, strict=True):
                    point = with_row(point, j, self._ends[j, side])
                points.append(point)
                frees.append(np.tile(np.array(moving, dtype=np.intp)[:, None], count))
        order = np.argsort(row := np.tile(np.arange(count), len(points)), kind="stable")
        return self.followed(t, Vertices(row[order], Pairs.joined(points, 1)[:, order], np.hstack(frees)[:, order]))

    def followed(self, t: Pairs, near: Vertices) -> Vertices:
        """The vertices of the slices at t, on the same edges or faces as these. Some may have left the cell."""
        if not len(t.high) or not len(near.row):
            return near
        rough, step, inverse = self._newton(t.high[:, near.row], near.x.high, near.free)
        row, free = near.row[met := np.flatnonzero(step < 1e-9)], near.free[:, met]
        found = self._polished(t[:, row], near.x[:, met], free, rough[:, met], inverse[..., met])[0]
        return Vertices(row, found, free)

    def holds(self, x: Pairs) -> Mask:
        """Beside a floor, rounding cannot tell the side. The form's sign must see to that."""
        within = np.stack([(x - self._ends[:, :1]).high >= 0, (self._ends[:, 1:] - x).high >= 0], axis=1)
        for face in self._floors:
            within[face] = True
        return np.asarray(within.all(axis=(0, 1)))

    def _newton(self, t: Floats, start: Floats, free: Indices) -> tuple[Floats, Floats, Floats]:
        """Held inside the cell. Also each point's last step as a share of the cell, and its inverse Jacobian."""
        x, live, root = start.copy(), np.arange(start.shape[1]), in_doubles(self._budget)
        step, inverse = np.zeros(len(live)), np.zeros((len(t), len(t), len(live)))
        for turn in range(MOST_STEPS):
            self._budget.spend(150 + 0.1 * len(live) * len(t))
            frame, own = self._patch.frame(root, x[:, live]), free[:, live]
            slopes = np.array([[frame.values(f) for f in row] for row in self._patch.slopes[: len(t)]])
            inverse[..., live] = local = inverted(np.take_along_axis(slopes, own[None], axis=1))
            move = (local * (np.array([frame.values(f) for f in self._patch.forms[: len(t)]]) - t[:, live])).sum(axis=1)
            before, lengths = x[own, live], self._lengths[own]
            step[live] = np.abs(move / lengths).max(axis=0)
            after = np.clip(
                before - move / (1 + (turn % 4 == 3 and turn > 4)), self._bounds[own, 0], self._bounds[own, 1]
            )
            x[own, live] = np.where(np.isnan(after), before, after)
            going = (np.abs(after - before) / lengths).max(axis=0) > np.maximum(1e-3 * step[live], 3e-14)
            if not len(live := live[going]):
                break
        return x, step, inverse

    def solve(self, t: Pairs, x: Pairs, free: Indices) -> tuple[Pairs, Floats]:
        """The points at which the forms are t, by moving the `free` variables. The last step may leave the cell."""
        if not x.high.shape[1]:
            return x, np.zeros(0)
        rough, _, inverse = self._newton(t.high, x.high, free)
        return self._polished(t, x, free, rough, inverse)

    def _polished(self, t: Pairs, x: Pairs, free: Indices, rough: Floats, inverse: Floats) -> tuple[Pairs, Floats]:
        if not (count := x.high.shape[1]):
            return x, np.zeros(0)
        at, x = (free, np.arange(count)), Pairs(rough, x.low.copy(), x.radius.copy())
        x.low[at] = x.radius[at] = 0
        gap = self._patch.in_pairs(self._root, self._patch.forms[: len(free)], x) - t
        move = (inverse * gap.high).sum(axis=1)
        moved = x[at] - Pairs.exactly(move)
        x.high[at], x.low[at] = moved.parts
        x.radius[at] = (np.abs(inverse) * gap.radius).sum(axis=1) + 1e-13 * np.abs(move)
        return x, np.abs(move / self._lengths[free]).max(axis=0)


def inverted(matrices: Numbers) -> Numbers:
    """Of order one or two, along the first two axes."""
    if len(matrices) == 1:
        return 1 / matrices
    (a, b), (c, d) = matrices
    inverse: Numbers = np.array([[d, -b], [-c, a]]) / (a * d - b * c)
    return inverse


def with_row(x: Pairs, j: int, row: Pairs) -> Pairs:
    copy = Pairs(x.high.copy(), x.low.copy(), x.radius.copy())
    copy.high[j], copy.low[j], copy.radius[j] = row.high, row.low, row.radius
    return copy


def in_rows(row: Indices, values: Numbers, count: int, padding: object) -> Numbers:
    """The values in their rows, which are in order."""
    place = np.arange(len(row)) - np.searchsorted(row, row)
    table = np.full((count, place.max(initial=0) + 1), padding, dtype=values.dtype)
    table[row, place] = values
    return table
