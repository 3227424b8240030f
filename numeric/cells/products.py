"""A block's integral by one product of Legendre's rules. The nodes on a side grow as its length over a valley's width.

Doubles choose the orders and sum the light terms. The heavy ones are summed in pairs.
"""

import math
from collections.abc import Iterator
from functools import lru_cache, reduce
from itertools import pairwise
from operator import add

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Floats, Mask, Numbers
from numeric.cells.blocks import Block
from numeric.cells.grids import arguments_of, chebyshev_shares, dips, steps
from numeric.cells.patches import BITS, in_doubles
from numeric.cells.weights import Weight
from numeric.effort import Budget
from numeric.evaluate import frame_at
from numeric.frames import Frame
from numeric.gauss import ORDERS, legendre, order_from
from numeric.inert import times
from numeric.paired import Walk, leaves
from numeric.pairs import CHUNK, Pairs
from numeric.products import axis_frame

MOST_NODES = 400
_BATCHES = (3, 18, 32, 55, 90, 150, 0.65 * MOST_NODES)
_ACROSS = chebyshev_shares(13)
_NATS_PER_NODE = 10
_VISIBLE = 3
_LINES = 100
_SHARES = np.random.default_rng(0).beta(0.5, 0.5, (3, _LINES, 1))


class Product:
    """Use it in the scope of `Arb(BITS)`. Sides are in the block's order."""

    def __init__(self, block: Block, weight: Weight, budget: Budget) -> None:
        self.block, self._variables, self._budget = block, block.variables, budget
        density, energy = block.cell.patch.density, times(weight.m, block.cell.patch.potential)
        self._size = times(density, sp.exp(times(-1, energy), evaluate=False))
        self._weight, self._moment = (
            sp.Add(f, times(-plateau, density), evaluate=False) if weight.taken_off else f
            for f, plateau in zip((self._size, times(energy, self._size)), weight.plateau, strict=True)
        )
        self._log_m, self._nats_in_doubles = weight.log_m, min(28.0, 32 - weight.log_m)

    def nodes(self, j: int, nats: float, floor: float) -> float:
        """How many side j needs for an error of exp(-nats) of the mass, or of exp(floor). From scattered lines."""
        least = self._nodes_for_layers(j, floor)
        return max(least, self._nodes_by_convergence(j, nats, floor)) if least < MOST_NODES else least

    def _nodes_for_layers(self, j: int, floor: float) -> float:
        """On a plateau of U, an exponential that is dying out makes a layer too faint for doubles to show."""
        points, jacobian = self.block.roughly([*_SHARES[:j], _ACROSS, *_SHARES[j + 1 :]], self._budget)
        grid, shape, fall = self._grid(points), (_LINES, len(_ACROSS)), 0.0
        logs = np.log(np.abs(grid.values(self._size).reshape(shape) * jacobian)) + self._log_m
        for argument, _ in arguments_of(self.block.cell.patch.potential):
            depth = np.nan_to_num(np.abs(grid.values(argument)).reshape(shape) / 2, nan=1e6, posinf=1e6)
            is_alive = (logs - (depth - dips(depth, 1)).clip(0) > floor) & (depth > _VISIBLE)
            fall = max(fall, steps(depth, 1).max(where=is_alive, initial=0))
        return len(_ACROSS) * fall / _NATS_PER_NODE

    def _nodes_by_convergence(self, j: int, nats: float, floor: float) -> float:
        before, is_seen = np.zeros(_LINES), False
        seen: list[tuple[int, float]] = []
        for n, sums in self._line_sums(j):
            size, is_seen = np.log(sums.mean()), is_seen or bool(sums.any())
            reached = min(size - np.log(np.abs(sums - before).mean()), 36)
            wanted = min(nats, size + 2 - floor)
            if reached > max(min(wanted, self._nats_in_doubles, 22), 4):
                # The nats grow as the nodes, or on a Gaussian as their square.
                earlier, then = next(((k, got) for k, got in reversed(seen) if got < reached / 2 and got > 1), (0, 0))
                power = np.clip(math.log(n / earlier) / math.log(reached / then), 0.55, 1) if earlier else 0.9
                return float((n + 1) * max(wanted / reached, 1) ** power)
            if n > 16 and not is_seen:
                return 8
            before = sums
            seen.append((n, reached))
        return math.inf

    def _line_sums(self, j: int) -> Iterator[tuple[int, Floats]]:
        """At rising orders, each with the order before it. Several share one evaluation."""
        for start, stop in pairwise(map(order_from, _BATCHES)):
            shares, weights = zip(*((f.high for f in _rule(n)) for n in ORDERS[start:stop]), strict=True)
            terms = self.roughly([*_SHARES[:j], np.concatenate(shares), *_SHARES[j + 1 :]]) * np.concatenate(weights)
            sums = np.add.reduceat(terms, np.cumsum([0, *ORDERS[start : stop - 1]]), axis=1)
            yield from zip(ORDERS[start - 1 :], sums.T, strict=False)

    def roughly(self, shares: list[Floats]) -> Floats:
        """The integrand on the cube, at shares that broadcast. Beside a root's zero, a double may have rounded past."""
        points, jacobian = self.block.roughly(shares, self._budget)
        values: Floats = np.nan_to_num(self._grid(points).values(self._weight), posinf=0)
        return values.reshape(np.broadcast_shapes(*(x.shape for x in points))) * jacobian

    def _grid(self, points: list[Floats]) -> Frame:
        """At coordinates that broadcast to a table. What is the same along a row or a column is computed once."""
        shape = np.broadcast_shapes(*(x.shape for x in points))
        root, (rows, columns) = in_doubles(self._budget), np.indices(shape).reshape(2, -1)
        self._budget.spend(150)
        given = dict(zip(self._variables, points, strict=True))
        fixed = {v: x.ravel() for v, x in given.items() if x.shape == (shape[0], 1)}
        lines = axis_frame(root, fixed) if fixed else root.take(np.zeros(shape[0], dtype=np.intp))
        moving = {v: x for v, x in given.items() if v not in fixed}
        if all(x.ndim == 1 for x in moving.values()):
            return lines.crossed(axis_frame(root, moving), rows, columns, lines.nats[rows])
        return lines.child({v: np.broadcast_to(x, shape).ravel() for v, x in moving.items()}, rows, lines.nats[rows])

    def rough_mass(self, orders: list[int]) -> float:
        """ln of it, in doubles."""
        *outer, inner = ([f.high for f in _rule(n)] for n in orders)
        shares, weights = ([f.reshape(-1, 1) for f in np.meshgrid(*fs)] for fs in zip(*outer, strict=True))
        return float(np.log(self.roughly([*shares, inner[0]]) @ inner[1] @ np.prod(weights, axis=0).ravel()))

    def log_tail(self, end: int) -> float:
        """ln of what may lie beyond one end of the last side, if the integrand is dying out there."""
        return float(np.log(np.abs(self.roughly([*_SHARES[:2], np.array([end, end], dtype=float)])).mean() / 10))

    def sums(self, orders: list[int], floor: float) -> Numbers:
        """∫exp(-E) and ∫E exp(-E), as balls that hold their rounding."""
        self._budget.foresee(0.1 * math.prod(orders))
        root, last = frame_at(arithmetic := Arb(BITS), [{}], 20, 60, self._budget), self._variables[-1]
        (outer, low, span, across), (shares, along) = self._lines(orders[:-1], root), _rule(orders[-1])
        light, kept = self._light(outer.high, low.high, span.high, across.high, orders[-1], floor)
        self._budget.foresee(0.5 * kept.sum())
        live, parts = np.flatnonzero(kept.any(axis=1)), [arithmetic.numbers(light)]
        if not len(live):
            return parts[0]
        outer, low, span, across = outer[:, live], low[live], span[live], across[live]
        found = list(dict.fromkeys(leaves(self._moment, (last,)) + leaves(self._weight, (last,))))
        points = Pairs.joined([outer, low[None]], axis=0)[np.argsort(self.block.order)]
        fixed, (row, column) = self.block.cell.patch.in_pairs(root, found, points), np.nonzero(kept[live])
        for start in range(0, len(row), CHUNK):
            i, k = row[None, start : start + CHUNK], column[None, start : start + CHUNK]
            x = (low[0:1] + span[0:1] * shares)[k] if self._is_straight else low[i] + span[i] * shares[k]
            walk = Walk(root, (last,), {last: x, **{leaf: fixed[n][i] for n, leaf in enumerate(found)}})
            volumes = across[i] * along[k]
            parts.append(
                np.concatenate([(walk.value(f) * volumes).sums().balls() for f in (self._weight, self._moment)])
            )
        totals: Numbers = reduce(add, parts)
        return totals

    @property
    def _is_straight(self) -> bool:
        """Whether every line along the last side has the same nodes."""
        return self.block.sides[-1] == (0, 1)

    def _lines(self, orders: list[int], root: Frame) -> tuple[Pairs, Pairs, Pairs, Pairs]:
        """Along the last side: a column of the other variables for each, its start, its length, and its weight."""
        outer, across = Pairs.exactly(np.empty((0, 1))), Pairs.exactly(1)[0]
        for n in orders:
            (low, high), (shares, weights) = self.block.ends(outer, root), _rule(n)
            span, each = (high - low)[:, None], np.repeat(np.arange(len(low.high)), n)
            outer = Pairs.joined([outer[:, each], (low[:, None] + span * shares).reshaped((1, -1))], axis=0)
            across = (across[:, None] * span * weights).reshaped(-1)
        low, high = self.block.ends(outer, root)
        return outer, low, high - low, across * (high - low)

    def _light(
        self, outer: Floats, low: Floats, span: Floats, across: Floats, order: int, floor: float
    ) -> tuple[Floats, Mask]:
        """The sums of the terms that doubles give to within exp(floor) in all, and the others, a line to a row."""
        (shares, weights), count, sums, heavy = _rule(order), len(low) * order, np.zeros(2), []
        limit = math.exp(floor + self._nats_in_doubles) / count
        for rows in np.array_split(np.arange(len(low)), count // 30_000 + 1):
            at = 0 if self._is_straight else rows[:, None]
            grid = self._grid([*outer[:, rows, None], low[at] + span[at] * shares.high])
            volumes = np.outer(across[rows], weights.high).ravel()
            light = grid.values(self._size) * np.abs(volumes) <= limit
            sums += [np.nansum((grid.values(f) * volumes)[light]) for f in (self._weight, self._moment)]
            heavy.append(~light.reshape(len(rows), -1))
        return sums, np.concatenate(heavy)


@lru_cache(maxsize=512)
def _rule(n: int) -> tuple[Pairs, Pairs]:
    rule = legendre(n, Arb(BITS))
    return Pairs.of(rule.nodes), Pairs.of(rule.weights)
