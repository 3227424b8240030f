"""A cell's integral as one over t of exp(-E) times the density of t = φ(x). That has no peak and no layer at any m.

The cell is a curved polytope in the forms and the variables that are kept. Each of these coordinates in turn is cut at
the vertices of the slice that the earlier ones leave. Between such cuts everything is analytic, so Gauss rules converge
quickly. The density is costly, and is computed only at the few Gauss nodes of the weight exp(-E).
"""

import math
from dataclasses import astuple, dataclass

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Floats, Indices, Numbers
from numeric.cells.combinations import Window
from numeric.cells.patches import BITS, Cell
from numeric.cells.pilots import Chart
from numeric.cells.polynomials import gauss_nodes, interpolated
from numeric.cells.slices import MOST_STEPS, Slices, in_rows, inverted, with_row
from numeric.cells.weights import Weight
from numeric.effort import Budget, Unresolved
from numeric.elementary import exp
from numeric.evaluate import frame_at
from numeric.gauss import legendre, midpoints
from numeric.pairs import Pairs
from numeric.switches import branching

_MOST_POINTS = 30_000
_MOST_LOG_M_IN_PAIRS = 15
"""U cancels as many digits as m has."""


@dataclass(frozen=True)
class Orders:
    """Nodes on each piece: `along` a level set, and across them for the `density`, for E and for exp(-E)."""

    along: int
    density: int
    energy: int
    weight: int

    def raised(self, factor: float) -> "Orders":
        return Orders(*(math.ceil(factor * n) for n in astuple(self)))


class Fibres:
    """Use it in the scope of `Arb(BITS)`. Beyond the `window`, exp(-E) should be negligible."""

    def __init__(self, cell: Cell, chart: Chart, window: Window, weight: Weight, budget: Budget) -> None:
        self._patch, self._chart, self._window, self._budget = cell.patch, chart, window.ends, budget
        self._m, self._log_m, self._arithmetic = weight.m, weight.log_m, Arb(BITS)
        self._root = frame_at(self._arithmetic, [{}], 20, 60, budget)
        self._plateau = [Pairs.of(self._root.value(f)[None]) for f in weight.plateau]
        self._slices = Slices(cell, self._root)
        # A cut at the floor of the valley also crowds the nodes there, which a narrow core needs.
        has_kink = any(map(branching, sp.preorder_traversal(cell.patch.potential)))
        self._cut_at_floor = has_kink | (window.breadths > 7)

    def sums(self, orders: Orders) -> tuple[Numbers, float]:
        """∫exp(-E) and ∫E exp(-E) as balls that hold their rounding, and ln of what may lie beyond the window."""
        arithmetic, rule = self._arithmetic, legendre(orders.weight, self._arithmetic)
        t, weights, edge = np.empty((0, 1), dtype=object), arithmetic.constant(1), np.zeros(1)
        if len(self._window) > 1:
            t, weights, edge = self._lines(orders.weight)
        line, low, high = self._pieces(t)
        middle = Pairs.of(np.vstack([t[:, line], (low + high) / 2]))
        if not len(met := self._met(middle)):
            return arithmetic.numbers(np.zeros(2)), -math.inf
        line, low, high = line[met], low[met], high[met]
        pieces, places = _Pieces(t[:, line], low, high - low), Pairs.of(rule.nodes[None])
        energy, factors = self._energy(pieces, places, orders.energy), Pairs.of(rule.weights[None])
        fall = exp(-energy)
        weight, moment = fall - self._plateau[0], fall * energy - self._plateau[1]
        masses = factors.high * np.maximum(weight.high, 1e-30 * np.abs(weight.high).max(axis=1, keepdims=True) + 1e-200)
        if not np.isfinite(masses).all():
            raise Unresolved("the potential is not defined on a level set")
        nodes = gauss_nodes(places.high[0], masses, orders.density)
        columns = _in_chunks(
            pieces.in_pairs(Pairs.exactly(nodes)), _MOST_POINTS // orders.along ** len(self._chart.kept) + 1
        )
        density = Pairs.joined([self._density(t, orders.along) for t in columns], axis=0).reshaped(nodes.shape)
        self._budget.spend(masses.size * (0.15 * orders.density + 0.5))
        density = interpolated(nodes, density, places)
        terms, scale = (values := density * weight) * factors, weights[line] * pieces.span
        sums = np.array([f.sums().balls().dot(scale) for f in (terms, density * moment * factors)])
        walls = np.stack([low == self._window[-1, 0], high == self._window[-1, 1]], axis=1)
        sides = np.abs(values.high[:, [np.argmin(rule.places), np.argmax(rule.places)]])
        beyond = (sides * walls).sum(axis=1) / 10 + edge[line] * np.abs(terms.high).sum(axis=1)
        return sums, arithmetic.log_size(arithmetic.numbers(beyond).dot(scale))

    def _met(self, t: Pairs) -> Indices:
        """The columns of t whose level sets meet the cell. U must have one value on each."""
        row, vertices = self._slices.vertices(t, self._slices.centres(t.high.shape[1]), ())
        if len(row):
            u = self._patch.in_pairs(self._root, [self._patch.potential], vertices)[0]
            gaps = u - u[np.searchsorted(row, row)]
            if (np.abs(gaps.high) > 4 * gaps.radius + 1e-27).any():
                raise Unresolved("the potential depends on more than the forms")
        return np.unique(row)

    def _lines(self, order: int) -> tuple[Numbers, Numbers, Floats]:
        """Values of the first of two forms, their weights, and how many times each stands for the tail too."""
        _, low, high = self._pieces(np.empty((0, 1), dtype=object))
        rule, whole = legendre(order, self._arithmetic), len(low) == 1
        nodes, weights = midpoints(math.ceil(0.62 * order), Arb, BITS) if whole else (rule.nodes, rule.weights)
        t = self._arithmetic.centres(low[:, None] + (high - low)[:, None] * nodes)
        edge = np.zeros(t.shape)
        for end in ((0, np.argmin(nodes)), (-1, np.argmax(nodes))):
            edge[end] = 1 if whole else 0.1 / float(weights[end[1]])
        return t.reshape(1, -1), ((high - low)[:, None] * weights).ravel(), edge.ravel()

    def _pieces(self, t: Numbers) -> tuple[Indices, Numbers, Numbers]:
        """The pieces of the window for the next form: to which column of the given ones each belongs, and its ends."""
        arithmetic, (low, high), count = self._arithmetic, self._window[len(t)], t.shape[1]
        row, vertices = self._slices.vertices(Pairs.of(t), self._slices.centres(count), ())
        cuts = np.tile(np.array([low, low * 0 if self._cut_at_floor[len(t)] else low, high]), (count, 1))
        if len(row):
            values = self._patch.in_pairs(self._root, [self._patch.forms[len(t)]], vertices)[0]
            # The valley often runs exactly through a vertex.
            rounded = np.where(np.abs(values.high) > 1e-28, values.centres(), low * 0)
            cuts = np.hstack([cuts, in_rows(row, np.clip(arithmetic.centres(rounded), low, high), count, low)])
        cuts = np.sort(cuts, axis=1)
        line, column = np.nonzero(arithmetic.floats((cuts[:, 1:] - cuts[:, :-1]) / (high - low)) > 1e-29)
        return line, cuts[line, column], cuts[line, column + 1]

    def _density(self, t: Pairs, order: int) -> Pairs:
        """At each column of t."""
        count, (solved, kept) = t.high.shape[1], (self._chart.solved, self._chart.kept)
        rule, slices = legendre(order, self._arithmetic), self._slices
        nodes, factors = (Pairs.of(f[None]) for f in (rule.nodes, rule.weights))
        owner, x, weights = np.arange(count), slices.centres(count), Pairs.exactly(np.ones(count))[0]
        for level, j in enumerate(kept):
            row, low, high = slices.spans(t[:, owner], x, kept[:level], j)
            if j == kept[-1]:
                middle, step = self._solved(t[:, owner[row]], with_row(x[:, row], j, (low + high).scaled(0.5)))
                inside = slices.holds(middle) & (step < 1e-9)
                row, low, high = row[inside], low[inside], high[inside]
            span, each = (high - low)[:, None], np.repeat(row, order)
            self._budget.foresee(2.0 * len(each))
            owner, weights = owner[each], (weights[row, None] * span * factors).reshaped(-1)
            x = with_row(x[:, each], j, (low[:, None] + span * nodes).reshaped(-1))
        if not len(owner):
            return Pairs.exactly(np.zeros(count))
        x, step = self._solved(t[:, owner], x)
        if not (step < 1e-11).all():
            raise Unresolved("a level set is not a graph over the cell")
        slopes = [row[j] for row in self._patch.slopes for j in solved]
        f = self._patch.in_pairs(self._root, [self._patch.density, *slopes], x)
        terms = weights * f[0] * abs(f[1] if len(solved) == 1 else f[1] * f[4] - f[2] * f[3]).reciprocal()
        runs = terms.reshaped((-1, order)).sums()
        return Pairs(*(in_rows(owner[::order], part, count, 0.0) for part in (*runs.parts, runs.radius))).sums()

    def _solved(self, t: Pairs, x: Pairs) -> tuple[Pairs, Floats]:
        return self._slices.solve(t, x, np.tile(np.array(self._chart.solved)[:, None], x.high.shape[1]))

    def _energy(self, pieces: "_Pieces", places: Pairs, order: int) -> Pairs:
        """At these places of each piece. At large m it is nearly a polynomial, of which Arb gives `order` values."""
        if self._log_m < _MOST_LOG_M_IN_PAIRS:
            energy = sp.Mul(self._m, self._patch.potential, evaluate=False)
            points = self._on_level_sets(pieces.in_pairs(places))
            return self._patch.in_pairs(self._root, [energy], points).reshaped((len(pieces.low), -1))
        nodes = (1 - np.cos(np.pi * np.arange(0.5, order) / order))[None] / 2
        points = self._on_level_sets(pieces.in_pairs(Pairs.exactly(nodes)))
        values = self._in_arb(pieces.at(self._arithmetic.numbers(nodes)), points.centres())
        return interpolated(nodes, values.reshaped((-1, order)), places)

    def _on_level_sets(self, t: Pairs) -> Pairs:
        """A point on each, all of which should meet the cell."""
        points = []
        for part in _in_chunks(t, _MOST_POINTS // 6):
            row, vertices = self._slices.vertices(part, self._slices.centres(count := part.high.shape[1]), ())
            owners, first = np.unique(row, return_index=True)
            if len(owners) < count:
                raise Unresolved("a level set cannot be found")
            points.append(vertices[:, first])
        return Pairs.joined(points, axis=1)

    def _in_arb(self, t: Numbers, x: Numbers) -> Pairs:
        """E at each column of t, from a point near its level set."""
        patch, solved = self._patch, [*self._chart.solved]
        with (arithmetic := Arb(math.ceil(self._log_m / math.log(2)) + 140)).scope():
            root, x = frame_at(arithmetic, [{}], 20, 60, self._budget), arithmetic.centres(x)
            wanted = arithmetic.log_abs(self._window[:, 1] - self._window[:, 0]).min() - 64
            for _ in range(MOST_STEPS):
                frame = patch.frame(root, x)
                gap = arithmetic.centres(np.array([frame.values(f) for f in patch.forms]) - t)
                if (arithmetic.log_abs(gap.ravel()) < wanted).all():
                    return Pairs.around(frame.values(patch.potential) * root.value(self._m))
                slopes, x = np.array([[frame.values(row[j]) for j in solved] for row in patch.slopes]), x.copy()
                x[solved] = arithmetic.centres(x[solved] - (inverted(slopes) * gap).sum(axis=1))
        raise Unresolved("a level set cannot be followed")


def _in_chunks(t: Pairs, size: int) -> list[Pairs]:
    """So that memory stays bounded, however many columns there are."""
    return [t[:, start : start + size] for start in range(0, t.high.shape[1], size)]


@dataclass(frozen=True)
class _Pieces:
    """On each, the earlier forms have the values of a column of `given`, and the last runs from `low` by `span`."""

    given: Numbers
    low: Numbers
    span: Numbers

    def at(self, places: Numbers) -> Numbers:
        """A column of the forms' values for each place of each piece."""
        last = self.low[:, None] + self.span[:, None] * places
        return np.vstack([np.repeat(self.given, last.shape[1], axis=1), last.ravel()])

    def in_pairs(self, places: Pairs) -> Pairs:
        last = Pairs.of(self.low[:, None]) + Pairs.of(self.span[:, None]) * places
        given = Pairs.of(self.given)[:, np.repeat(np.arange(len(self.low)), last.high.shape[1])]
        return Pairs.joined([given, last.reshaped((1, -1))], axis=0)
