"""A cell's integral by one product of Legendre's rules. The nodes on a side grow as its length over the valley's width.

Doubles choose the orders and sum the light terms. The heavy ones are summed in pairs.
"""

import math
from functools import reduce
from operator import add

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Floats, Mask, Numbers
from numeric.cells.patches import BITS, Cell, in_doubles
from numeric.cells.weights import Weight
from numeric.effort import Budget
from numeric.evaluate import frame_at
from numeric.frames import Frame
from numeric.gauss import ORDERS, legendre, order_from
from numeric.paired import Walk, leaves
from numeric.pairs import CHUNK, Pairs
from numeric.products import axis_frame

MOST_NODES = 400
_LINES = 100


class Product:
    """Use it in the scope of `Arb(BITS)`."""

    def __init__(self, cell: Cell, weight: Weight, budget: Budget) -> None:
        self._cell, self._variables, self._budget = cell, cell.patch.variables, budget
        density, energy = cell.patch.density, _times(weight.m, cell.patch.potential)
        self._size = _times(density, sp.exp(_times(-1, energy), evaluate=False))
        self._weight, self._moment = (
            sp.Add(f, _times(-plateau, density), evaluate=False) if weight.taken_off else f
            for f, plateau in zip((self._size, _times(energy, self._size)), weight.plateau, strict=True)
        )
        self._nats_in_doubles = min(28.0, 32 - weight.log_m)

    def nodes(self, j: int, nats: float, floor: float) -> float:
        """How many side j needs for an error of exp(-nats) of the mass, or of exp(floor). From scattered lines."""
        shares = np.random.default_rng(0).beta(0.5, 0.5, (len(self._variables), _LINES))
        others = {x: self._cell.places(i, shares[i]) for i, x in enumerate(self._variables) if i != j}
        before = np.zeros(_LINES)
        seen: list[tuple[int, float]] = []
        for order in range(order_from(3), order_from(MOST_NODES * 0.65)):
            x, weights = self._rule(root := in_doubles(self._budget), j, ORDERS[order])
            sums = self._roughly(self._grid(root, others, j, x)).reshape(_LINES, -1) @ weights
            size, n = np.log(sums.mean()), ORDERS[order - 1]
            reached = min(size - np.log(np.abs(sums - before).mean()), 36)
            wanted = min(nats, size + np.log(np.delete(self._cell.lengths, j)).sum() + 2 - floor)
            if reached > max(min(wanted, self._nats_in_doubles, 22), 4):
                # The nats grow as the nodes, or on a Gaussian as their square.
                earlier, then = next(((k, got) for k, got in reversed(seen) if got < reached / 2 and got > 1), (0, 0))
                power = np.clip(math.log(n / earlier) / math.log(reached / then), 0.55, 1) if earlier else 0.9
                return float((n + 1) * max(wanted / reached, 1) ** power)
            if size == -np.inf and n > 12:
                return 8
            before = sums
            seen.append((n, reached))
        return math.inf

    def _roughly(self, frame: Frame) -> Floats:
        """Beside a root's zero, a double may have rounded past it."""
        return np.nan_to_num(frame.values(self._weight), posinf=0)

    def _rule(self, root: Frame, j: int, n: int) -> tuple[Numbers, Numbers]:
        (low, high), rule = self._cell.ends[j], legendre(n, arithmetic := Arb(BITS))
        x, weights = arithmetic.centres(rule.nodes * (high - low) + low), rule.weights * (high - low)
        return (x, weights) if root.arithmetic.bits > 53 else (x.astype(float), weights.astype(float))

    def _grid(self, root: Frame, others: dict[sp.Symbol, Floats], j: int, x: Floats) -> Frame:
        """A line along side j for each value of the other variables."""
        lines = axis_frame(root, others)
        rows, columns = np.indices((lines.size, len(x))).reshape(2, -1)
        self._budget.spend(150)
        return lines.crossed(axis_frame(root, {self._variables[j]: x}), rows, columns, lines.nats[rows])

    def _light(self, orders: list[int], floor: float) -> tuple[Floats, Mask]:
        """The sums of the terms that doubles give to within exp(floor) in all, and the others, a line to a row."""
        root, count = in_doubles(self._budget), math.prod(orders)
        self._budget.foresee(0.1 * count)
        *rules, (x, weights) = (self._rule(root, j, n) for j, n in enumerate(orders))
        points, factors = ([f.ravel() for f in np.meshgrid(*fs, indexing="ij")] for fs in zip(*rules, strict=True))
        across, sums, heavy = np.prod(factors, axis=0), np.zeros(2), []
        limit = math.exp(floor + self._nats_in_doubles) / count
        for rows in np.array_split(np.arange(len(across)), count // 30_000 + 1):
            grid = self._grid(root, dict(zip(self._variables, (p[rows] for p in points), strict=False)), len(rules), x)
            volumes = np.outer(across[rows], weights).ravel()
            light = grid.values(self._size) * volumes <= limit
            sums += [np.nansum((grid.values(f) * volumes)[light]) for f in (self._weight, self._moment)]
            heavy.append(~light.reshape(len(rows), -1))
        return sums, np.concatenate(heavy)

    def rough_mass(self, orders: list[int]) -> float:
        """ln of it, in doubles."""
        root = in_doubles(self._budget)
        x, weights = (np.meshgrid(*f) for f in zip(*(self._rule(root, *f) for f in enumerate(orders)), strict=True))
        values = self._roughly(self._cell.patch.frame(root, np.reshape(x, (len(x), -1))))
        return float(np.log(values @ np.prod(weights, axis=0).ravel()))

    def sums(self, orders: list[int], floor: float) -> Numbers:
        """∫exp(-E) and ∫E exp(-E), as balls that hold their rounding."""
        (light, kept), last, arithmetic = self._light(orders, floor), self._variables[-1], Arb(BITS)
        self._budget.foresee(0.5 * kept.sum())
        root, live = frame_at(arithmetic, [{}], 20, 60, self._budget), np.flatnonzero(kept.any(axis=1))
        *rules, own = (self._rule(root, j, n) for j, n in enumerate(orders))
        at, parts = np.unravel_index(live, orders[:-1]), [arithmetic.numbers(light)]
        if not len(live):
            return parts[0]
        outer = [[Pairs.of(f)[i] for f in rule] for rule, i in zip(rules, at, strict=True)]
        points = Pairs.joined([x[None] for x, _ in (*outer, outer[0])], axis=0)
        found = list(dict.fromkeys(leaves(self._moment, (last,)) + leaves(self._weight, (last,))))
        fixed, across = self._cell.patch.in_pairs(root, found, points), reduce(Pairs.__mul__, (w for _, w in outer))
        (x, along), (row, column) = map(Pairs.of, own), np.nonzero(kept[live])
        for start in range(0, len(row), CHUNK):
            i, k = row[None, start : start + CHUNK], column[None, start : start + CHUNK]
            walk = Walk(root, (last,), {last: x[k], **{leaf: fixed[n][i] for n, leaf in enumerate(found)}})
            volumes = across[i] * along[k]
            parts.append(
                np.concatenate([(walk.value(f) * volumes).sums().balls() for f in (self._weight, self._moment)])
            )
        totals: Numbers = reduce(add, parts)
        return totals


def _times(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    return sp.Mul(first, second, evaluate=False)
