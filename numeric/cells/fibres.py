"""A cell's integral as one over t of exp(-E) times the density of t = φ(x). That has no peak and no layer at any m.

The cell is a curved polytope in the forms and the variables that are kept. Each of these coordinates in turn is cut at
the vertices of the slice that the earlier ones leave. Between such cuts everything is analytic, so Gauss rules converge
quickly. The density is costly, and is computed only at the few Gauss nodes of the weight exp(-E).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Floats, Indices, Numbers
from numeric.cells.charts import Chart
from numeric.cells.combinations import Window
from numeric.cells.orders import Orders
from numeric.cells.patches import BITS, Cell
from numeric.cells.polynomials import gauss_nodes, interpolated
from numeric.cells.slices import MOST_STEPS, Slices, Vertices, in_rows, inverted, with_row
from numeric.cells.weights import Weight
from numeric.effort import Budget, Unresolved
from numeric.elementary import exp
from numeric.evaluate import frame_at
from numeric.gauss import legendre, midpoints
from numeric.pairs import Pairs
from numeric.switches import has_branches

_MOST_POINTS = 30_000
_POINTS_PER_GRADE = 12_000
_MOST_GRADES = 4
_MOST_LOG_M_IN_PAIRS = 15
"""U cancels as many digits as m has."""


class Fibres:
    """Use it in the scope of `Arb(BITS)`. Beyond the `window`, exp(-E) should be negligible."""

    def __init__(self, cell: Cell, chart: Chart, window: Window, weight: Weight, budget: Budget) -> None:
        self._cell, self._patch, self._chart, self._window, self._budget = cell, cell.patch, chart, window.ends, budget
        self._m, self._log_m, self._arithmetic = weight.m, weight.log_m, Arb(BITS)
        self._root = frame_at(self._arithmetic, [{}], 20, 60, budget)
        self._plateau = [Pairs.of(self._root.value(f)[None]) for f in weight.plateau]
        self._slices = Slices(cell, self._root)
        self._ranges = np.where(np.outer(chart.signs, [1, -1]) > 0, 0 * window.ends, window.ends)
        # A cut at the floor of the valley also crowds the nodes there, which a narrow core needs.
        self._has_kink = has_branches(cell.patch.potential)
        self._levels = [
            [*cell.levels(form).values(), *[0 * end] * int(self._has_kink or breadth > 7)]
            for form, end, breadth in zip(cell.patch.forms, window.ends[:, 0], window.breadths, strict=True)
        ]

    def sums(self, orders: Orders) -> tuple[Numbers, float]:
        """∫exp(-E) and ∫E exp(-E) as balls that hold their rounding, and ln of what may lie beyond the window."""
        arithmetic = self._arithmetic
        t, weights, edge = np.empty((0, 1), dtype=object), arithmetic.constant(1), np.zeros(1)
        if len(self._window) > 1:
            t, weights, edge = self._lines(orders)
        line, low, high = self._pieces(t)
        vertices = self._middles(Pairs.of(np.vstack([t[:, line], (low + high) / 2])))
        if not len(met := np.unique(vertices.row)):
            return arithmetic.numbers(np.zeros(2)), -math.inf
        line, low, high = line[met], low[met], high[met]
        pieces = _Pieces(t[:, line], low, high - low, vertices.of(met))
        rule = legendre(orders.weight(self._shares(-1, pieces.span).max()), arithmetic)
        places, factors = Pairs.of(rule.nodes[None]), Pairs.of(rule.weights[None])
        energy = self._energy(pieces, places, orders.energy)
        fall = exp(-energy)
        weight, moment = fall - self._plateau[0], fall * energy - self._plateau[1]
        if not np.isfinite(weight.high).all():
            raise Unresolved("the potential is not defined on a level set")
        density = self._densities(pieces, places, weight.high * factors.high, orders)
        terms, scale = (values := density * weight) * factors, weights[line] * pieces.span
        sums = np.array([f.sums().balls().dot(scale) for f in (terms, density * moment * factors)])
        walls = np.stack([low == self._window[-1, 0], high == self._window[-1, 1]], axis=1)
        sides = np.abs(values.high[:, [np.argmin(rule.places), np.argmax(rule.places)]])
        beyond = (sides * walls).sum(axis=1) / 10 + edge[line] * np.abs(terms.high).sum(axis=1)
        return sums, arithmetic.log_size(arithmetic.numbers(beyond).dot(scale))

    def _shares(self, form: int, spans: Numbers) -> Floats:
        return self._arithmetic.floats(spans / (self._window[form, 1] - self._window[form, 0]))

    def _middles(self, t: Pairs) -> Vertices:
        """Of the level sets at the columns of t. U must have one value on each."""
        vertices = self._slices.vertices(t)
        if len(row := vertices.row):
            u = self._patch.in_pairs(self._root, [self._patch.potential], vertices.x)[0]
            gaps = u - u[np.searchsorted(row, row)]
            if (np.abs(gaps.high) > 4 * gaps.radius + 1e-27).any():
                raise Unresolved("the potential depends on more than the forms")
        return vertices

    def _lines(self, orders: Orders) -> tuple[Numbers, Numbers, Floats]:
        """Values of the first of two forms, their weights, and how many times each stands for the tail too."""
        _, low, high = self._pieces(np.empty((0, 1), dtype=object))
        parts = []
        for j, share in enumerate(self._shares(0, high - low)):
            walls = low[j] == self._window[0, 0], high[j] == self._window[0, 1]
            if all(walls):
                nodes, weights = midpoints(math.ceil(0.62 * orders.weight(1)), Arb, BITS)
            else:
                nodes, weights = (rule := legendre(orders.weight(share), self._arithmetic)).nodes, rule.weights
            edge, span = np.zeros(len(nodes)), high[j] - low[j]
            for wall, end in zip(walls, (np.argmin(nodes), np.argmax(nodes)), strict=True):
                edge[end] = wall * (1 if all(walls) else 0.1 / float(weights[end]))
            parts.append((self._arithmetic.centres(nodes * span + low[j]), weights * span, edge))
        t, weights, edge = map(np.concatenate, zip(*parts, strict=True))
        return t[None], weights, edge

    def _pieces(self, t: Numbers) -> tuple[Indices, Numbers, Numbers]:
        """The pieces of the window for the next form: to which column of the given ones each belongs, and its ends."""
        arithmetic, (low, high), count = self._arithmetic, self._ranges[len(t)], t.shape[1]
        cuts = np.tile(np.clip(np.array([low, *self._levels[len(t)], high]), low, high), (count, 1))
        found = [self._slices.vertices(Pairs.of(t))]
        if self._has_kink and len(t) + 2 == len(self._window):
            found.append(self._second_kinks)
        for vertices in (vertices for vertices in found if len(vertices.row)):
            values = self._patch.in_pairs(self._root, [self._patch.forms[len(t)]], vertices.x)[0]
            # The valley often runs exactly through a vertex.
            rounded = arithmetic.centres(np.where(np.abs(values.high) > 1e-28, values.centres(), low * 0))
            cuts = np.hstack([cuts, in_rows(vertices.row, np.clip(rounded, low, high), count, low)])
        cuts = np.sort(cuts, axis=1)
        line, column = np.nonzero(arithmetic.floats((cuts[:, 1:] - cuts[:, :-1]) / (high - low)) > 1e-29)
        return line, cuts[line, column], cuts[line, column + 1]

    @cached_property
    def _second_kinks(self) -> Vertices:
        """Where the second form has a kink on an edge. That shows as one along the first form."""
        floors = tuple((1 - form, j, place) for form, j, place in self._patch.floors)
        patch = replace(self._patch, forms=self._patch.forms[::-1], floors=floors)
        found = Slices(replace(self._cell, patch=patch), self._root).vertices(Pairs.of(np.array([self._levels[1]])))
        return replace(found, row=0 * found.row)

    def _densities(self, pieces: "_Pieces", places: Pairs, masses: Floats, orders: Orders) -> Pairs:
        """At these places of each piece, well enough for its masses there. Light pieces need few digits."""
        heaviest = np.abs(masses).max(axis=1, keepdims=True) + 1e-200
        points = len(masses) * orders.density * orders.along ** len(self._chart.kept)
        step = orders.nats / min(math.ceil(points / _POINTS_PER_GRADE), _MOST_GRADES)
        grades = np.minimum(np.log(heaviest.max() / heaviest[:, 0]), orders.nats - 1) // step
        masses, parts = np.maximum(masses, 1e-30 * heaviest), []
        for grade in np.unique(grades):
            rows, own = np.flatnonzero(grades == grade), orders.lighter(grade * (step - 1))
            nodes = gauss_nodes(places.high[0], masses[rows], own.density)
            size = _MOST_POINTS // own.along ** len(self._chart.kept) + 1
            found = [self._density(*part, own.along) for part in pieces.slices(rows, Pairs.exactly(nodes), size)]
            self._budget.spend(masses[rows].size * (0.15 * own.density + 0.5))
            parts.append(interpolated(nodes, Pairs.joined(found, axis=0).reshaped(nodes.shape), places))
        return Pairs.joined(parts, axis=0)[np.argsort(np.argsort(grades, kind="stable"))]

    def _density(self, t: Pairs, near: Vertices, order: int) -> Pairs:
        """At each column of t."""
        count, (solved, kept) = t.high.shape[1], (self._chart.solved, self._chart.kept)
        rule, slices = legendre(order, self._arithmetic), self._slices
        nodes, factors = (Pairs.of(f[None]) for f in (rule.nodes, rule.weights))
        owner, x, weights = np.arange(count), slices.centres(count), Pairs.exactly(np.ones(count))[0]
        for level, j in enumerate(kept):
            vertices = slices.vertices(t[:, owner], x, kept[:level]) if level else slices.followed(t, near)
            row, low, high = slices.spans(vertices, len(owner), j)
            x = x[:, row]
            if j == kept[-1]:
                x, step = self._solved(t[:, owner[row]], with_row(x, j, (low + high).scaled(0.5)))
                inside = slices.holds(x) & (step < 1e-9)
                row, low, high, x = row[inside], low[inside], high[inside], x[:, inside]
            span, each = (high - low)[:, None], np.repeat(np.arange(len(row)), order)
            self._budget.foresee(2.0 * len(each))
            owner, weights = owner[row[each]], (weights[row, None] * span * factors).reshaped(-1)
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
            points = self._on_level_sets(pieces, places)
            return self._patch.in_pairs(self._root, [energy], points).reshaped((len(pieces.low), -1))
        nodes = (1 - np.cos(np.pi * np.arange(0.5, order) / order))[None] / 2
        points = self._on_level_sets(pieces, Pairs.exactly(nodes))
        values = self._in_arb(pieces.at(self._arithmetic.numbers(nodes)), points.centres())
        return interpolated(nodes, values.reshaped((-1, order)), places)

    def _on_level_sets(self, pieces: "_Pieces", places: Pairs) -> Pairs:
        """A point on the one at each of these places of each piece."""
        rows, points = np.arange(len(pieces.low)), []
        for t, near in pieces.slices(rows, places, _MOST_POINTS // 3):
            every = np.arange(t.high.shape[1])
            found = self._slices.followed(t, near.of(every, 1))
            # On a sliver, the first vertex may be one that only rounding has let in.
            found = found if len(found.row) == len(every) else self._slices.followed(t, near).of(every, 1)
            if len(found.row) < len(every):
                raise Unresolved("a level set cannot be found")
            points.append(found.x)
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


@dataclass(frozen=True)
class _Pieces:
    """On each, the earlier forms have the values of a column of `given`, and the last runs from `low` by `span`.

    All the level sets of one piece have their vertices on the same edges or faces as its `middle` one.
    """

    given: Numbers
    low: Numbers
    span: Numbers
    middle: Vertices

    def at(self, places: Numbers) -> Numbers:
        """A column of the forms' values for each place of each piece."""
        last = self.low[:, None] + self.span[:, None] * places
        return np.vstack([np.repeat(self.given, last.shape[1], axis=1), last.ravel()])

    def slices(self, rows: Indices, places: Pairs, size: int) -> Iterator[tuple[Pairs, Vertices]]:
        """Those columns for some pieces, with vertices near theirs. So many come at a time, which bounds the memory."""
        last = Pairs.of(self.low[rows, None]) + Pairs.of(self.span[rows, None]) * places
        each = np.repeat(np.arange(len(rows)), last.high.shape[1])
        t = Pairs.joined([Pairs.of(self.given[:, rows])[:, each], last.reshaped((1, -1))], axis=0)
        for start in range(0, len(each), size):
            yield t[:, start : start + size], self.middle.of(rows[each[start : start + size]])
