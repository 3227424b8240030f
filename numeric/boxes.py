"""A smooth integrand on a finite box by one product of Legendre's rules, whatever the shape of its valleys.

This suits a ridge at moderate m, while it is still broad enough to meet the prior's edges everywhere. The nodes on a
side grow as √m. Doubles choose the orders and drop the points that are too light; the rest are summed in pairs.
"""

import math
from functools import partial, reduce
from operator import add

import numpy as np
import sympy as sp

from numeric.approximation import Approximation, exponential
from numeric.arithmetic import Arb, Arithmetic, Double, Floats, Mask, Numbers
from numeric.effort import Budget, Unresolved
from numeric.evaluate import Point, frame_at
from numeric.frames import Frame
from numeric.free_energy import FreeEnergy, Problem
from numeric.gauss import ORDERS, SAFETY, legendre, order_from
from numeric.inert import nesting
from numeric.paired import Walk, is_paired, leaves
from numeric.pairs import CHUNK, Pairs
from numeric.products import axis_frame
from numeric.stable import stabilised
from numeric.switches import spikes

_BITS = 160
_LINES = 150
_MOST_NODES = 700
_NATS_IN_DOUBLES = 22.0


class WholeBox:
    """F(m) to exp(-nats), for about so much `work`. Making one raises `Unresolved` if the integrand does not suit."""

    def __init__(self, problem: Problem, m: sp.Expr, nats: float, constants: Point, budget: Budget) -> None:
        self._nats, self._budget, self._variables = nats, budget, [axis.variable for axis in problem.axes]
        self._ends = [[end.xreplace(constants) for end in (axis.low, axis.high)] for axis in problem.axes]
        self._energy = sp.Mul(m, stabilised(problem.potential.xreplace(constants)), evaluate=False)
        density = stabilised(sp.Mul(*(axis.density for axis in problem.axes)).xreplace(constants))
        self._weight = sp.Mul(density, sp.exp(sp.Mul(-1, self._energy, evaluate=False), evaluate=False), evaluate=False)
        finite = all(end.is_number and end.is_finite for ends in self._ends for end in ends)
        # A spike of the prior could lie between the nodes.
        plain = not problem.average and not any(axis.atoms or spikes(axis.density) for axis in problem.axes)
        if not (finite and plain and not nesting(self._weight) and is_paired(self._weight, (self._variables[-1],))):
            raise Unresolved("the integrand is not a closed form on a finite box")
        self._orders = [self._order(j) for j in range(len(problem.axes))]
        # Two orders cost about a nominal microsecond for each point of the first.
        self.work = float(math.prod(ORDERS[order] for order in self._orders))

    def free_energy(self, known: Approximation) -> FreeEnergy:
        """Nothing is surveyed, so the result must bear out the few digits of F that are `known`."""
        sums = partial(self._sums, height=float(known.value))
        rough = sums(self._orders)
        for extra in (1, 2):
            mass, moment = fine = sums([order + extra for order in self._orders])
            with (arithmetic := Arb(_BITS)).scope():
                value, slope = -mass.log(), moment / mass
                change = max(arithmetic.log_size((a - b.mid()) / mass) for a, b in zip(fine, rough, strict=True))
            if change + SAFETY < -self._nats:
                errors = -self._nats, max(arithmetic.log_size(slope), 0) + math.log(2) - self._nats
                pairs = zip((value, slope), errors, strict=True)
                found = FreeEnergy(*(Approximation(arithmetic.to_mpf(x), exponential(e)) for x, e in pairs))
                if abs(found.value.value - known.value) <= known.error < 1e-5:
                    return found
                break
            rough = fine
        raise Unresolved("one rule for the whole box does not converge")

    def _rule(self, root: Frame, j: int, order: int) -> tuple[Numbers, Numbers]:
        (low, high), rule = map(root.value, self._ends[j]), legendre(ORDERS[order], root.arithmetic)
        return root.arithmetic.centres(low + (high - low) * rule.nodes), (high - low) * rule.weights

    def _root(self, arithmetic: Arithmetic) -> Frame:
        return frame_at(arithmetic, [{}], 20, 60, self._budget)

    def _on_lines(self, others: dict[sp.Symbol, Floats], j: int, order: int) -> Floats:
        """The terms along axis j, with a row for each value of the other variables. Call it in the scope of doubles."""
        root = self._root(Double())
        (x, weights), lines = self._rule(root, j, order), axis_frame(root, others)
        rows, columns = np.indices((lines.size, len(x))).reshape(2, -1)
        grid = lines.crossed(axis_frame(root, {self._variables[j]: x}), rows, columns, lines.nats[rows])
        terms: Floats = grid.values(self._weight).reshape(lines.size, -1) * weights
        return terms

    def _order(self, j: int) -> int:
        """From scattered lines along axis j. The nats that a rule gains on a Gaussian grow as its nodes squared."""
        shares = np.random.default_rng(0).beta(0.4, 0.4, (len(self._ends), _LINES))
        columns = zip(self._variables, self._ends, shares, strict=True)
        others = {x: float(a) + float(b - a) * share for x, (a, b), share in columns if x != self._variables[j]}
        with Double().scope():
            before = np.zeros(_LINES)
            for order in range(order_from(8), order_from(_MOST_NODES)):
                sums = self._on_lines(others, j, order).sum(axis=1)
                if np.abs(sums - before).sum() < math.exp(-_NATS_IN_DOUBLES) * sums.sum():
                    return order_from((ORDERS[order - 1] + 4) * math.sqrt((self._nats + SAFETY) / _NATS_IN_DOUBLES))
                before = sums
        raise Unresolved("the integrand is too narrow or too rough for one rule")

    def _kept(self, orders: list[int], height: float) -> Mask:
        """With a row for each line along the last axis."""
        count = math.prod(ORDERS[order] for order in orders)
        self._budget.foresee(0.1 * count)
        with Double().scope():
            rules = [self._rule(self._root(Double()), j, order) for j, order in enumerate(orders[:-1])]
            points, weights = ([f.ravel() for f in np.meshgrid(*fs, indexing="ij")] for fs in zip(*rules, strict=True))
            least = math.exp(-height - self._nats - SAFETY - 3) / count / np.prod(weights, axis=0)
            parts = []
            for rows in np.array_split(np.arange(len(least)), count // 50_000 + 1):
                others = {x: column[rows] for x, column in zip(self._variables, points, strict=False)}
                parts.append(~(self._on_lines(others, len(rules), orders[-1]) < least[rows, None]))
        return np.concatenate(parts)

    def _sums(self, orders: list[int], height: float) -> Numbers:
        """∫exp(-E) and ∫E exp(-E), as balls that hold their rounding. The first is about exp(-height)."""
        kept, last = self._kept(orders, height), self._variables[-1]
        self._budget.foresee(0.5 * kept.sum())
        with (arithmetic := Arb(_BITS)).scope(), np.errstate(all="ignore"):
            root, live = self._root(arithmetic), np.flatnonzero(kept.any(axis=1))
            *rules, own = (self._rule(root, j, order) for j, order in enumerate(orders))
            at = np.unravel_index(live, [len(x) for x, _ in rules])
            lines = axis_frame(root, {x: rule[0][i] for x, rule, i in zip(self._variables, rules, at, strict=False)})
            fixed = {leaf: Pairs.of(lines.values(leaf)) for leaf in leaves(self._weight, (last,))}
            across = Pairs.of(reduce(np.multiply, (rule[1][i] for rule, i in zip(rules, at, strict=True))))
            (x, along), (row, column), parts = map(Pairs.of, own), np.nonzero(kept[live]), []
            for start in range(0, len(row), CHUNK):
                i, k = row[None, start : start + CHUNK], column[None, start : start + CHUNK]
                walk = Walk(root, (last,), {last: x[k], **{leaf: values[i] for leaf, values in fixed.items()}})
                terms = walk.value(self._weight) * across[i] * along[k]
                parts.append(np.concatenate([f.sums().balls() for f in (terms, terms * walk.value(self._energy))]))
            totals: Numbers = reduce(add, parts, arithmetic.numbers(np.zeros(2)))
        return totals
