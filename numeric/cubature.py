"""A multiple integral's free energy by product rules, on the boxes that its terrain shows.

A narrow peak takes the Gauss rules of its own laws, in coordinates that make it round. Any other box takes Legendre's
rule on each side, crowded towards a narrow core or a singular end where that saves nodes. Lines through the box choose
the rules and their orders. The whole product is then summed at two orders, and a hundred times their difference is the
error. Whatever does not converge quickly is left to the general method.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial, reduce
from typing import Any

import numpy as np
import sympy as sp

from numeric.arithmetic import Arithmetic, Floats
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import frame_at
from numeric.frames import Frame
from numeric.free_energy import FreeEnergy
from numeric.gauss import ORDERS, SAFETY, order_from
from numeric.inert import nesting
from numeric.landscape import Uncharted
from numeric.laplace import Constants
from numeric.mapping import in_doubles, terrain_of
from numeric.problem import Problem
from numeric.products import along, axis_frame, slabs
from numeric.rulers import Block
from numeric.sides import Nodes, Side
from numeric.terrain import Box

_MARGIN = 2.0
"""By how much the mass may turn out to fall short of what the terrain promised, in nats."""

Sums = tuple[Any, Any]
Family = Callable[[int], Nodes]


class Cubature:
    """A problem at one w*, ready for any m."""

    def __init__(self, problem: Problem, constants: Constants, kind: type[Arithmetic]) -> None:
        self._block, self._kind = Block(problem, dict(constants)), kind
        self._terrain = terrain_of(self._block, kind)
        self._cuts = lru_cache(maxsize=16)(self._cuts_at)

    def _cuts_at(self, bits: int) -> list[Any]:
        root = frame_at(self._kind(bits), [{}], 20, 60, Budget())
        return [self._block.cuts(root, j)[0] for j in range(len(self._block.axes))]

    def free_energy(self, m: sp.Expr, log_m: float, nats: float, budget: Budget) -> FreeEnergy:
        """F and its slope, with errors of exp(-nats) relative to 1 and the slope. Or else it raises `Uncharted`."""
        block, terrain = self._block, self._terrain
        # What is left out counts in the slope with an energy of about `nats`.
        cutoff = nats + 4 + _MARGIN + math.log(nats)
        # U cancels as many digits as m has, and a narrow peak must be told from its cut.
        guard = max((log_m, *(-zero.log_units(log_m).min() for zero in terrain.zeros)))
        depth = guard + (1.2 * nats + 15 if nesting(block.potential) else nats)
        arithmetic = self._kind(64 * math.ceil((depth + 20) / math.log(2) / 64))
        with arithmetic.scope():
            root, cuts = frame_at(arithmetic, [{}], cutoff, depth, budget), self._cuts(arithmetic.bits)
            root.ceiling = log_m
            for boxes, lowest in terrain.covers(log_m, cutoff):
                own, mass, moment = nats + math.log(2 * len(boxes)), 0, 0
                try:
                    for box in boxes:
                        columns = zip(cuts, terrain.rulers, terrain.log_knees, box.sides, strict=True)
                        sides = [Side(root, *column, cutoff) for column in columns]
                        part = _Product(block, root, m, box, sides, lowest, own).integral()
                        mass, moment = mass + part[0], moment + part[1]
                except Uncharted:
                    continue
                # The terrain's heights decided what to leave out, so they must be borne out.
                if boxes and arithmetic.log_size(mass) > -lowest - _MARGIN:
                    return FreeEnergy.of(arithmetic, mass, moment, nats)
        raise Uncharted


class _Product:
    """∫exp(-E) and ∫E exp(-E) over one box. Over all boxes the first has about the height `lowest`."""

    def __init__(
        self, block: Block, root: Frame, m: sp.Expr, box: Box, sides: list[Side], lowest: float, nats: float
    ) -> None:
        self._block, self._root, self._box, self._sides, self._lowest, self._nats = (
            block,
            root,
            box,
            sides,
            lowest,
            nats,
        )
        self._m, self._log_m, self._cutoff = root.value(m), root.ceiling, float(root.nats[0])
        pairs = list(zip(block.densities, block.variables, strict=True))
        self._own = [density if density.free_symbols <= {x} else sp.S.One for density, x in pairs]
        self._shared = [density for density, x in pairs if density.free_symbols - {x}]
        self._sums, self._points = cache(self._summed), 0

    def integral(self) -> Sums:
        for peaked, families in self._choices():
            spent, self._points = self._root.budget.spent, 0
            rules = [self._chosen(j, candidates, peaked) for j, candidates in enumerate(families)]
            if len(chosen := [rule for rule in rules if rule]) < len(rules):
                continue
            # Two orders, of whose points about half are too light to count.
            count = math.prod(ORDERS[order] for _, order in chosen) * (len(chosen) > 1)
            self._root.budget.foresee(count * self._cost((self._root.budget.spent - spent) / max(self._points, 1)))
            top = max(order for _, order in chosen)
            if found := self._converged(partial(self._raised, chosen, top), top, self._most(peaked), -self._lowest):
                return found[1]
        raise Uncharted

    def _cost(self, on_a_line: float) -> float:
        """Of one point. On a line, overheads hide the cost of a closed form."""
        return on_a_line if nesting(self._block.potential) else 15 * self._root.arithmetic.cost

    def _most(self, peaked: bool) -> float:
        """The most nodes on one side."""
        return 0.6 * self._nats + 10 if peaked else 6 * self._nats + 40

    def _choices(self) -> Iterator[tuple[bool, list[list[Family]]]]:
        if (zero := self._box.zero) is not None and zero.height(self._log_m) > self._lowest - 3:
            units = zero.log_units(self._log_m)
            if all(unit < side.log_finest for unit, side in zip(units, self._sides, strict=True)):
                yield True, [[partial(side.peaked, zero, j, units[j])] for j, side in enumerate(self._sides)]
        # On a single line, the general method is as quick.
        if len(self._sides) > 1:
            yield False, [side.families(wary=False) for side in self._sides]
            # An end may be singular only off the line through the centre.
            if any(side.has_singular_end for side in self._sides):
                yield False, [side.families(wary=True) for side in self._sides]

    def _on_line(self, j: int, family: Family, order: int) -> Sums:
        return self._sums(tuple((family, ORDERS[order]) if i == j else None for i in range(len(self._sides))))

    def _raised(self, chosen: list[tuple[Family, int]], top: int, order: int) -> Sums:
        return self._sums(tuple((family, ORDERS[own + order - top]) for family, own in chosen))

    def _chosen(self, j: int, families: list[Family], peaked: bool) -> tuple[Family, int] | None:
        """The family that needs the fewest nodes on the line through the centre, and their order."""
        best, most, gain = None, self._most(peaked), min(max(self._log_m / 2.5, 3), 26) if peaked else 2
        for family in families:
            line = partial(self._on_line, j, family)
            if found := self._converged(line, order_from(self._nats / gain), most, -math.inf):
                order, sums = found
                # The other lines are likely to need a little more than this one.
                while order and len(self._sides) > 1 and self._agreement(line(order - 1), sums) > self._nats + 3:
                    order -= 1
                best, most = (family, order), ORDERS[order]
                if most < self._nats:
                    break
        return best

    def _agreement(self, rough: Sums, fine: Sums, floor: float = -math.inf) -> float:
        """The nats to which the finer sums are good, relative to their mass or to exp(floor)."""
        size = self._root.arithmetic.log_size
        log_mass = max(size(fine[0]), floor)
        excess = max(size(fine[1]) - log_mass, 0)
        return log_mass - max(size(fine[0] - rough[0]), size(fine[1] - rough[1]) - excess) - SAFETY

    def _converged(self, sums: Callable[[int], Sums], order: int, most: float, floor: float) -> tuple[int, Sums] | None:
        """The first order, from this one on, that agrees with the next; and the sums at the next."""
        last, tried = order_from(most + 1) - 2, [(0, -SAFETY)]
        while order <= last:
            if (reached := self._agreement(sums(order), sums(order + 1), floor)) > self._nats:
                return order, sums(order + 1)
            # A peak's rule gains in steps, a few nodes apart.
            n, (earlier, before) = ORDERS[order], tried[-1]
            if math.isnan(reached) or any(0 < k < n / 1.5 - 3 and reached < other + 1 for k, other in tried):
                return None
            rate = max((reached - before) / (n - earlier), (reached + SAFETY) / n, 1e-3)
            guess = n + (self._nats - reached) / rate
            if reached > 5 and guess > 2 * most:
                return None
            tried.append((n, reached))
            order = max(order + 1, min(order_from(min(guess, 2 * n)), last))
        return None

    def _summed(self, rules: tuple[tuple[Family, int] | None, ...]) -> Sums:
        """By the product of the rules. A side without one has its centre alone."""
        block, root, arithmetic = self._block, self._root, self._root.arithmetic
        nodes = [rule[0](rule[1]) if rule else side.centre for rule, side in zip(rules, self._sides, strict=True)]
        zero, whole = self._box.zero, None not in rules
        if whole and zero is not None and nodes[0].standard is not None and zero.coupling.any():
            return self._sheared(nodes)
        axes = [axis_frame(root, {x: own.x[own.inside]}) for x, own in zip(block.variables, nodes, strict=True)]
        weights = [n.weights[n.inside] * axis.value(f) for n, axis, f in zip(nodes, axes, self._own, strict=True)]
        kept, nats = np.ones([axis.size for axis in axes], dtype=bool), None
        if not kept.size:
            raise Uncharted
        root.budget.spend(kept.size * 0.05)
        if whole and (heights := self._heights(axes, weights, nodes)) is not None:
            kept = ~(heights > self._cutoff + math.log(kept.size) / 2)
            nats = np.clip(self._cutoff - np.nan_to_num(heights), 5, self._cutoff)
        mass = moment = arithmetic.constant(0)[0]
        for frame, at in slabs(root, axes, kept, nats):
            terms, energy = self._terms(frame, self._shared, weights[-1][at[-1]])
            starts = np.flatnonzero(reduce(np.logical_or, (np.diff(i, prepend=-1) for i in at[:-1]), at[-1] < 0))
            starts = starts if len(at) > 1 else np.zeros(1, dtype=np.intp)
            outer = math.prod(w[i[starts]] for w, i in zip(weights, at[:-1], strict=False))
            mass += (np.add.reduceat(terms, starts) * outer).sum()
            moment += (np.add.reduceat(terms * energy, starts) * outer).sum()
        return mass, -moment

    def _terms(self, frame: Frame, densities: list[sp.Expr], weights: Any) -> Sums:
        """At each point, the term of the sum and minus the energy."""
        arithmetic = frame.arithmetic
        frame.budget.spend(300 + frame.size * 12 * arithmetic.cost)
        self._points += frame.size
        exponent = frame.values(self._block.potential) * -self._m
        terms = reduce(np.multiply, map(frame.value, densities), arithmetic.apply("exp", exponent) * weights)
        return terms, exponent

    def _heights(self, axes: list[Frame], weights: list[Any], nodes: list[Nodes]) -> Floats | None:
        """-ln of each term's share in the whole mass, where doubles can tell and the terms are many."""
        block, arithmetic, count = self._block, self._root.arithmetic, len(axes)
        shape = [axis.size for axis in axes]
        if self._log_m > 28 or self._shared or count == 1 or math.prod(shape) < 200 / 10 ** nesting(block.potential):
            return None
        points = [arithmetic.floats(axis.values(x)) for x, axis in zip(block.variables, axes, strict=True)]
        u = in_doubles(block, points, np.ones(shape, dtype=bool), self._log_m, 4, self._root.budget)
        logs = (along(-arithmetic.log_abs(w), j, count) for j, w in enumerate(weights))
        # Beside a wall, a double may have rounded onto it.
        heights: Floats = reduce(np.add, logs, np.where(u < np.inf, u, np.nan) * math.exp(self._log_m)) - self._lowest
        for j, own in enumerate(nodes):
            if (np.moveaxis(heights, j, 0)[own.open_ends] < self._nats + 3).any():
                raise Uncharted
        return heights

    def _sheared(self, nodes: list[Nodes]) -> Sums:
        """The peak's rules in coordinates u that make it round: s = T u, where Tᵀ `metric` T = 1."""
        block, root, arithmetic, zero = self._block, self._root, self._root.arithmetic, self._box.zero
        assert zero is not None
        shear = np.linalg.cholesky(np.linalg.inv(zero.metric))
        standard = [own.standard for own in nodes if own.standard is not None]
        grids = np.meshgrid(*(rule.places for rule in standard), indexing="ij", sparse=True)
        s = [sum(t * grid for t, grid in zip(row, grids, strict=True)) for row in shear]
        inside: Any = reduce(
            np.logical_and, ((x > n.window[0]) & (x < n.window[1]) for x, n in zip(s, nodes, strict=True))
        )
        root.budget.spend(inside.size * 0.05)
        mass = moment = arithmetic.constant(0)[0]
        for flat in np.array_split(np.flatnonzero(inside), inside.size // 20_000 + 1):
            at, values, weights = np.unravel_index(flat, inside.shape), {}, 1
            for j, (x, own) in enumerate(zip(block.variables, nodes, strict=True)):
                row = arithmetic.numbers(shear[j]) * own.unit
                parts = ((standard[i].nodes * row[i])[at[i]] for i in range(j + 1) if shear[j, i])
                values[x] = reduce(np.add, parts) + own.origin
                weights = weights * (standard[j].weights * abs(row[j]))[at[j]]
            if len(flat):
                terms, energy = self._terms(axis_frame(root, values), block.densities, weights)
                mass, moment = mass + terms.sum(), moment - (terms * energy).sum()
        return mass, moment


@lru_cache(maxsize=8)
def cubature(problem: Problem, constants: Constants, kind: type[Arithmetic]) -> Cubature | None:
    try:
        return Cubature(problem, constants, kind)
    except (Uncharted, OutOfReach):
        return None
