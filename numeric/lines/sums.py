"""The heavy panels of a plan, summed in pairs. Each node opens a line of the next variable, with its own plan."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from numeric.arithmetic import Arb, Floats, Indices, Numbers
from numeric.effort import Unresolved
from numeric.frames import Frame
from numeric.gauss import legendre
from numeric.lines.panels import NO_CUT, Panels
from numeric.lines.plans import Planner
from numeric.paired import Walk, in_pairs, leaves
from numeric.pairs import CHUNK, Pairs, chosen
from numeric.products import axis_frame

BITS = 192
_LINES = 3000
_MOST_POWER = 32
_NARROWEST = 3e-14
_NEGLIGIBLE = 1e-50


@dataclass(frozen=True)
class Sums:
    """Use it in the scope of `Arb(BITS)`, which the frame `exact` is in. The frame `rough` is in doubles.

    Each line may be out by exp(-nats) of its sum. Every panel takes this `factor` times the nodes that it needs.
    """

    planner: Planner
    exact: Frame
    rough: Frame
    nats: float
    factor: float

    def over(self, panels: Panels, outer: Pairs, weights: Pairs, allowed: Floats) -> Numbers:
        """The mass and the moment. Each line has a column of `outer` variables, a weight, and an `allowed` error."""
        panels = replace(panels, order=np.ceil(self.factor * panels.order).astype(np.intp))
        own, inner = self.planner.ranges[0], replace(self, planner=self.planner.inner)
        # Where a peak has narrowed to this, other lines may have lost it altogether.
        is_narrow = panels.spans < _NARROWEST * (np.abs(panels.ends[0]) + own.unit)
        if (is_narrow & (panels.cuts == NO_CUT).any(axis=0)).any():
            raise Unresolved("the valley grows too narrow for doubles")
        if not inner.planner.ranges:
            return self._innermost(panels, outer, weights)
        total = self.exact.arithmetic.numbers(np.zeros(2))
        for at, x, distances, volumes in _nodes(panels, own.exact_ends(self.exact, outer, panels), _LINES):
            points = Pairs.joined([outer[:, line := panels.line[at]], x[None]], axis=0)
            volumes = volumes * own.exact_density(self.exact, points, distances, own.rooted(panels[at]))
            frame = axis_frame(self.rough, dict(zip(own.variables, points.high, strict=True)))
            floors = allowed[line] / np.abs(volumes.high * panels.order[at])
            plan, factors = inner.planner.plan(frame, floors, self.nats, is_final=True), weights[line] * volumes
            total = total + (Pairs.exactly(plan.sums[[1, 0]]) * factors).sums().balls()
            if len(plan.heavy):
                total = total + inner.over(plan.heavy, points, factors, plan.allowed)
        return total

    def _innermost(self, panels: Panels, outer: Pairs, weights: Pairs) -> Numbers:
        (own,), functions = self.planner.ranges, (self.planner.heights.mass, self.planner.heights.moment)
        outside = list(dict.fromkeys(leaf for f in (*functions, own.density) for leaf in leaves(f, (own.variable,))))
        fixed, roots = in_pairs(self.exact, own.variables[:-1], outside, outer), own.rooted(panels)
        total = self.exact.arithmetic.numbers(np.zeros(2))
        for at, x, distances, volumes in _nodes(panels, own.exact_ends(self.exact, outer, panels), CHUNK):
            line, rooted = panels.line[at], roots.take(at, axis=1)
            given = {f: fixed[n][line[None, : len(at) if f.free_symbols else 1]] for n, f in enumerate(outside)}
            walk = Walk(self.exact, (own.variable,), {own.variable: x[None], **given}, shape=(1, len(at)))
            if rooted.any():
                prior = own.exact_density(self.exact, Pairs.joined([outer[:, line], x[None]], 0), distances, rooted)
            else:
                prior = walk.value(own.density)
            heights = Pairs.joined([walk.table(f) for f in functions], axis=0)
            if len(lost := np.flatnonzero(~(heights.radius[0] < 1e-15 * heights.high[0] + _NEGLIGIBLE))):
                found = self._in_arb(Pairs.joined([outer[:, line[lost]], x[None, lost]], axis=0))
                heights.high[:, lost], heights.low[:, lost], heights.radius[:, lost] = *found.parts, found.radius
            self.exact.budget.spend(400 + 0.15 * len(at))
            total = total + (heights * (weights[line] * volumes * prior)).sums().balls()
        return total

    def _in_arb(self, points: Pairs) -> Pairs:
        """The heights where a term of their formula has left the range of pairs."""
        frame = axis_frame(self.exact, dict(zip(self.planner.ranges[0].variables, points.centres(), strict=True)))
        return Pairs.around(
            np.stack([frame.values(f) for f in (self.planner.heights.mass, self.planner.heights.moment)])
        )


def _nodes(panels: Panels, ends: Pairs, most: int) -> Iterator[tuple[Indices, Pairs, Pairs, Pairs]]:
    """So many at a time: their panels, their places, their distances from the crowded end, and their weights."""
    kinds, kind = np.unique(panels.order * _MOST_POWER + np.abs(panels.power), return_inverse=True)
    table, orders = Pairs.joined([_rule(*divmod(int(k), _MOST_POWER)) for k in kinds], axis=1), kinds // _MOST_POWER
    starts, firsts = np.cumsum(orders) - orders, np.cumsum(panels.order) - panels.order
    every, spans = np.repeat(np.arange(len(panels)), panels.order), ends[1] - ends[0]
    entries, ways = np.arange(len(every)) + (starts[kind] - firsts)[every], np.sign(panels.power)
    anchors = chosen(ways > 0, ends[0], ends[1])
    for k in range(0, len(every), most):
        at, entry = every[k : k + most], entries[k : k + most]
        distances = (span := spans[at]) * table[0][entry]
        yield at, anchors[at] + distances.scaled(ways[at]), distances, span * table[1][entry]


@cache
def _rule(order: int, power: int) -> Pairs:
    """A row of shares, and one of weights."""
    rule = legendre(order, Arb(BITS))
    return Pairs.of(np.stack([rule.nodes**power, power * rule.nodes ** (power - 1) * rule.weights]))
