"""The parts into which level sets of a form cut a cell. Each is a smooth image of a cube, and so suits a product rule.

The innermost variable is cut where it meets a level set. The middle one is cut where those cuts leave the cell, and
the outermost where the middle one's do.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
import sympy as sp

from numeric.arithmetic import Floats
from numeric.cells.patches import Cell, in_doubles
from numeric.cells.slices import MOST_STEPS, with_row
from numeric.effort import Budget, Unresolved
from numeric.frames import Frame
from numeric.pairs import Pairs
from numeric.switches import derivative


@dataclass(frozen=True)
class Wall:
    """Where the `function` vanishes, when each variable further in is at one of its `ends`."""

    function: sp.Expr
    ends: tuple[int, ...]
    is_rising: bool


End = int | Wall
"""The index of the cell's own end, or a wall."""


@dataclass(frozen=True)
class Block:
    """The variables in this `order`, outermost first, each run between the two ends of one of the `sides`.

    Of each side it has the `shares` from one number to another.
    """

    cell: Cell
    order: tuple[int, ...] = (0, 1, 2)
    sides: tuple[tuple[End, End], ...] = ((0, 1),) * 3
    shares: tuple[tuple[float, float], ...] = ((0.0, 1.0),) * 3

    @property
    def variables(self) -> list[sp.Symbol]:
        return [self.cell.patch.variables[j] for j in self.order]

    @property
    def is_whole(self) -> bool:
        return self == Block(self.cell)

    def halves(self, k: int) -> list["Block"]:
        low, high = self.shares[k]
        halves = pairwise((low, (low + high) / 2, high))
        return [replace(self, shares=(*self.shares[:k], half, *self.shares[k + 1 :])) for half in halves]

    def parts(self, functions: Sequence[sp.Expr], budget: Budget) -> Iterator["Block"]:
        """With the sides that it still lacks. Each function must be monotone wherever its zero is sought."""
        if (depth := len(self.sides)) == len(self.order):
            yield self
            return
        j, middle = self.order[depth], self.roughly([np.array(0.5)] * depth, budget)[0]
        walls = []
        for f, ends in product(functions, product((0, 1), repeat=len(self.order) - depth - 1)):
            t = self.at(f, [*middle, self.cell.bounds[j], *self._pinned(ends)], budget)
            walls += [Wall(f, ends, bool(t[1] > 0))] if min(t) < 0 < max(t) else []
        cuts, (last, stop), least = list[End]([0]), self.cell.bounds[j], 1e-14 * self.cell.lengths[j]
        for place, k in sorted((float(self._rough_end(wall, middle, budget)), k) for k, wall in enumerate(walls)):
            if last + least < place < stop - least:
                cuts, last = [*cuts, walls[k]], place
        for side in pairwise([*cuts, 1]):
            yield from replace(self, sides=(*self.sides, side)).parts(functions, budget)

    def at(self, function: sp.Expr, points: Sequence[Floats], budget: Budget) -> Floats:
        """In doubles, at coordinates that broadcast."""
        x = np.broadcast_arrays(*points)
        return self._frame(np.reshape(x, (len(x), -1)), budget).values(function).reshape(x[0].shape)

    def _frame(self, x: Floats, budget: Budget) -> Frame:
        budget.spend(50)
        return self.cell.patch.frame(in_doubles(budget), x[np.argsort(self.order)])

    def _pinned(self, ends: tuple[int, ...]) -> list[Floats]:
        return [self.cell.bounds[j, end] for j, end in zip(self.order[::-1], ends[::-1], strict=False)][::-1]

    def roughly(self, shares: Sequence[Floats], budget: Budget) -> tuple[list[Floats], Floats]:
        """The points at these shares of the first sides, and the Jacobian. Shares broadcast, and so do the results."""
        points, jacobian = list[Floats](), np.ones(())
        for share, side, (start, stop) in zip(shares, self.sides, self.shares, strict=False):
            low, high = (self._rough_end(end, points, budget) for end in side)
            points.append(low + (high - low) * (start + (stop - start) * share))
            jacobian = jacobian * (high - low) * (stop - start)
        return points, jacobian

    def _rough_end(self, end: End, outer: Sequence[Floats], budget: Budget) -> Floats:
        """Of the next variable, by Newton's method within a bracket. A wall that has left the cell is its face."""
        depth = len(outer)
        low, high = bounds = self.cell.bounds[self.order[depth]]
        if not isinstance(end, Wall):
            return np.array(bounds[end])
        columns = np.broadcast_arrays(*outer, bounds.mean(), *self._pinned(end.ends))
        x, slope = np.reshape(columns, (len(columns), -1)), derivative(end.function, self.variables[depth])
        for _ in range(2 * MOST_STEPS):
            frame = self._frame(x, budget)
            gap = frame.values(end.function)
            is_past = (gap > 0) == end.is_rising
            low, high = np.where(is_past, low, x[depth]), np.where(is_past, x[depth], high)
            after = np.clip(x[depth] - gap / frame.values(slope), *bounds)
            after = np.where((low <= after) & (after <= high), after, (low + high) / 2)
            step, x[depth] = np.abs(after - x[depth]).max(), after
            if step < 1e-9 * np.ptp(bounds):
                break
        found: Floats = x[depth].reshape(columns[0].shape)
        return found

    def ends(self, outer: Pairs, root: Frame) -> list[Pairs]:
        """Of the next variable, at each column of the `outer` ones. The root's arithmetic is Arb."""
        (depth, count), own = outer.high.shape, Pairs.of(self.cell.ends)[[*self.order]]
        found = []
        for end in self.sides[depth]:
            pinned = (0, *end.ends) if isinstance(end, Wall) else (end,)
            x = Pairs.joined([outer, *(own[depth + i, np.full((1, count), k)] for i, k in enumerate(pinned))], axis=0)
            found.append(self._on_wall(end, x, depth, root) if isinstance(end, Wall) else x[depth])
        low, high = found
        return [low + (high - low) * Pairs.exactly(share)[0] for share in self.shares[depth]]

    def _on_wall(self, wall: Wall, x: Pairs, depth: int, root: Frame) -> Pairs:
        """Neighbouring blocks have other nodes, so their common wall must be exact."""
        x = with_row(x, depth, Pairs.exactly(self._rough_end(wall, list(x.high[:depth]), root.budget))[0])
        functions = [wall.function, derivative(wall.function, self.variables[depth])]
        f = self.cell.patch.in_pairs(root, functions, x[np.argsort(self.order)])
        move = f[0] * f[1].reciprocal()
        if not np.abs(move.high).max() < 1e-12 * self.cell.lengths[self.order[depth]]:
            raise Unresolved("a level set is not a graph over the cell")
        return x[depth] - move
