"""Cells are taken heaviest first. Each is summed by a rule that suits it, at two orders, or else it is split."""

import heapq
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Numbers
from numeric.cells.blocks import Block
from numeric.cells.charts import Charts
from numeric.cells.combinations import combinations_of
from numeric.cells.fibres import Fibres
from numeric.cells.orders import Orders
from numeric.cells.patches import BITS, Cell, first_cells
from numeric.cells.pilots import Pilot
from numeric.cells.products import MOST_NODES, Product
from numeric.cells.pyramids import around_apex
from numeric.cells.shears import Shear, shear_of
from numeric.cells.weights import Weight
from numeric.effort import Budget, Unresolved
from numeric.evaluate import frame_at
from numeric.free_energy import FreeEnergy
from numeric.gauss import SAFETY
from numeric.inert import nesting
from numeric.plateau import plateau_share
from numeric.problem import Problem
from numeric.scatter import is_lost_to_doubles

MOST_DIGITS = 23
"""Pairs of doubles have no more to give."""

_MOST_CELLS = 8000
_LARGEST_PRODUCT = 4e6
_MOST_SHORTFALL = 12.0
_MOST_LOG_M_FOR_PRODUCTS = 100.0
_MOST_LOG_M_FOR_SHEARS = 50.0
_NATS_ACROSS_A_KINK = 12.0


def suits_cells(problem: Problem) -> bool:
    return len(problem.axes) == 3 and not (problem.average or nesting(problem.potential) or problem.has_atoms)


class Partition:
    """F(m) and its slope to exp(-nats), at one w*. Where the integrand does not suit, it raises `Unresolved`.

    Half the error is shared out by mass, and half equally among as many cells as there may be.
    """

    def __init__(self, problem: Problem, m: sp.Expr, log_m: float, nats: float, budget: Budget) -> None:
        if not suits_cells(problem):
            raise Unresolved("the integrand is not a closed form in three variables")
        if any(map(is_lost_to_doubles, problem.axes)):
            raise Unresolved("doubles lose the prior")
        self._nats, self._budget, cutoff = nats + math.log(2), budget, nats + 13
        self._queue: list[tuple[float, int, Cell]] = []
        with (arithmetic := Arb(BITS)).scope():
            combinations = combinations_of(problem)
            self._arithmetic, self._total, self._count = arithmetic, arithmetic.numbers(np.zeros(2)), 0
            self._weight = Weight(m, log_m, log_m < math.log(1.5 * cutoff) and plateau_share(problem) > 0.2)
            cells = first_cells(problem, combinations.forms, log_m)
            if self._weight.taken_off:
                root, mass = frame_at(arithmetic, [{}], cutoff, 2 * cutoff, budget), sum(cell.mass for cell in cells)
                self._total = np.concatenate([root.exact(height * mass) for height in self._weight.plateau])
                if not self._total[0] > 0:
                    raise Unresolved("the prior's mass cannot be found")
            self._window = combinations.window(self._weight, cutoff)
            self._enqueue(self._weighed(cells))

    @property
    def _floor(self) -> float:
        """ln of the error that any cell may have."""
        return self._arithmetic.log_size(self._total[0]) - self._nats - math.log(_MOST_CELLS)

    def free_energy(self) -> FreeEnergy:
        """After `OverBudget`, it can be called again."""
        with self._arithmetic.scope():
            # What is left out counts in the slope with an energy of up to about `nats`.
            while self._queue and -self._queue[0][0] + math.log(self._nats) > self._floor:
                bound, _, cell = self._queue[0]
                if isinstance(found := self._summed(pilot := self._pilot(cell), -bound), int):
                    halves = self._weighed((pilot.is_plain and around_apex(cell)) or cell.halves(found))
                else:
                    halves, self._total = [], self._total + self._arithmetic.centres(found)
                heapq.heappop(self._queue)
                self._enqueue(halves)
            if not self._total[0] > 0:
                raise Unresolved("no cell has any mass")
            return FreeEnergy.of(self._arithmetic, self._total[0], self._total[1], self._nats - math.log(2))

    def _pilot(self, cell: Cell) -> Pilot:
        """It is made anew when needed, since the tables of thousands would fill gigabytes."""
        return Pilot(cell, self._weight, self._window, self._budget)

    def _weighed(self, cells: Iterable[Cell]) -> list[tuple[float, Cell]]:
        """With a bound on the mass of each."""
        return [(self._pilot(cell).log_mass(), cell) for cell in cells]

    def _enqueue(self, cells: list[tuple[float, Cell]]) -> None:
        for bound, cell in cells:
            if self._count > _MOST_CELLS or math.isnan(bound):
                raise Unresolved("the integrand needs too many cells")
            heapq.heappush(self._queue, (-bound, self._count, cell))
            self._count += 1

    def _summed(self, pilot: Pilot, bound: float) -> Numbers | int:
        """The cell's sums, or else the side to split."""
        if not pilot.is_plain:
            return pilot.worst_side()
        if (sums := self._by_fibres(pilot, charts := Charts(pilot, self._budget), bound)) is not None:
            return sums
        shear = shear_of(pilot) if self._weight.log_m < _MOST_LOG_M_FOR_SHEARS and not charts.suits_fibres else None
        if shear is not None and (sums := self._by_shear(pilot, shear)) is not None:
            return sums
        is_smooth = not pilot.kinks or bound < self._floor + _NATS_ACROSS_A_KINK
        if self._weight.log_m < _MOST_LOG_M_FOR_PRODUCTS and pilot.is_broad and is_smooth:
            return self._by_one_product(pilot)
        return pilot.worst_side()

    def _allowed(self, sums: Numbers, least: float) -> float:
        return max(least, self._arithmetic.log_size(sums[0].mid()) - self._nats)

    def _lacking(self, rough: Numbers, fine: Numbers, least: float) -> float:
        """The nats by which two orders fail to agree. The moment may be out in proportion to the slope."""
        if not self._arithmetic.finite(fine - rough).all():
            return math.inf
        size, (mass, moment) = self._arithmetic.log_size, self._total + self._arithmetic.centres(fine)
        excess = max(size(moment) - size(mass), 0) if mass > 0 else 0
        changes = fine - self._arithmetic.centres(rough)
        errors = [np.logaddexp(size(change.mid()) + SAFETY, size(change.rad())) for change in changes]
        return float(max(errors[0], errors[1] - excess) - self._allowed(fine, least)) if mass > 0 else -math.inf

    def _by_fibres(self, pilot: Pilot, charts: Charts, bound: float) -> Numbers | None:
        if self._window is None or (chart := charts.best()) is None:
            return None
        fibres = Fibres(pilot.cell, chart, self._window, self._weight, self._budget)
        wanted = max(min(self._nats, bound - self._floor), 3) + SAFETY
        orders = Orders(wanted, charts.log_thinness(chart), self._weight.log_m, self._window.breadths.max())
        with suppress(Unresolved):
            rough, before = fibres.sums(orders)[0], math.inf
            for _ in range(4):
                orders = orders.raised()
                fine, beyond = fibres.sums(orders)
                lacking = self._lacking(rough, fine, self._floor)
                if max(beyond, pilot.log_outside) + math.log(self._nats) > self._allowed(fine, self._floor):
                    return None
                if lacking < 0:
                    return fine
                if not lacking < min(before - 2, 22):
                    return None
                rough, before = fine, lacking
        return None

    def _by_shear(self, pilot: Pilot, shear: Shear) -> Numbers | None:
        total, beyond = self._arithmetic.numbers(np.zeros(2)), pilot.log_outside if shear.banks else -math.inf
        with suppress(Unresolved):
            for product, sums in self._by_blocks(shear.blocks(pilot, self._budget)):
                beyond = np.logaddexp.reduce([beyond, *map(product.log_tail, shear.open_ends(product.block))])
                total = total + sums
            if beyond + math.log(self._nats) < self._allowed(total, self._floor) and self._has_met(pilot, total):
                return total
        return None

    def _by_blocks(self, pending: list[Block]) -> Iterator[tuple[Product, Numbers]]:
        """All are planned before any is summed. One that no rule suits is halved, but only a few times."""
        spare, plans = len(pending) // 2 + 3, list[tuple[Product, list[float]]]()
        least = self._floor - math.log(len(pending) + spare)
        while pending or plans:
            if spare < 0 or sum(math.prod(nodes) for _, nodes in plans) > _LARGEST_PRODUCT:
                raise Unresolved("the cell is too large for its blocks")
            if pending:
                product = Product(pending.pop(), self._weight, self._budget)
                if max(nodes := self._nodes(product, least)) < MOST_NODES:
                    plans.append((product, nodes))
                    continue
            else:
                product, nodes = plans.pop()
            if isinstance(sums := self._by_product(product, nodes, least), int):
                pending, spare = pending + product.block.halves(sums), spare - 1
            else:
                yield product, sums

    def _by_one_product(self, pilot: Pilot) -> Numbers | int:
        product = Product(Block(pilot.cell), self._weight, self._budget)
        if (nodes := self._nodes(product, self._floor)).count(math.inf) > 1:
            return pilot.worst_side()
        # Most of such a product's nodes would miss the valley, which smaller cells can follow.
        if pilot.is_thin and math.prod(nodes) > _LARGEST_PRODUCT / 10:
            return int(np.argmax(nodes))
        sums = self._by_product(product, nodes, self._floor)
        return sums if isinstance(sums, int) or self._has_met(pilot, sums) else pilot.worst_side()

    def _has_met(self, pilot: Pilot, sums: Numbers) -> bool:
        """Whether the rules have met whatever the pilot saw."""
        return pilot.log_seen <= max(self._floor, self._arithmetic.log_size(sums[0]) + _MOST_SHORTFALL)

    def _nodes(self, product: Product, least: float) -> list[float]:
        """For each side. A block of a shear is halved as soon as one side has too many."""
        nodes = [0.0] * len(product.block.order)
        for j in range(len(nodes)):
            nodes[j] = product.nodes(j, self._nats + SAFETY, least - SAFETY)
            if nodes[j] > MOST_NODES and not product.block.is_whole:
                break
        return nodes

    def _by_product(self, product: Product, nodes: list[float], least: float) -> Numbers | int:
        """Any error below exp(least) will do."""
        own, before = -math.inf, math.inf
        while max(nodes) < MOST_NODES and math.prod(nodes) < _LARGEST_PRODUCT:
            own = max(own, product.rough_mass([math.ceil(n / 3) + 2 for n in nodes]) - self._nats)
            floor = max(least, own) - SAFETY - math.log(self._nats) - 1
            rough = product.sums([math.ceil(n) for n in nodes], floor)
            for factor in (1.1, 1.25):
                fine = product.sums([math.ceil(factor * math.ceil(n)) + (factor > 1.1) for n in nodes], floor)
                rough, lacking = fine, self._lacking(rough, fine, least)
                if lacking < 0 and floor + math.log(self._nats) + 1 < self._allowed(fine, least):
                    return fine
                if not lacking < 3:
                    break
            if not 0 < lacking < min(before - 3, 16):
                break
            nodes, before = [n * math.exp(0.1 + lacking / 18) for n in nodes], lacking
        return int(np.argmax(nodes))
