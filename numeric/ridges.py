"""The two ways to many digits where a valley runs across the axes: cell by cell, and in coordinates across it.

Which is the quicker cannot be told beforehand. So each is tried briefly, and later at length.
"""

from collections.abc import Callable, Generator, Iterator
from functools import cached_property

import sympy as sp

from numeric.attempts import depth_for, log_of, nats_for, solve, suits_doubles
from numeric.cells.partition import MOST_DIGITS, Partition
from numeric.effort import Budget, OutOfReach, OverBudget, Unresolved
from numeric.evaluate import Point
from numeric.free_energy import FreeEnergy, Problem
from numeric.levels import across_ridge
from numeric.windows import windowed

_LEAP_IN_CELLS = 20.0
_LEAP_ACROSS = 40.0
_LONGEST = 60.0
_USUAL_RARITY = 10.0

Way = Callable[[int, float], FreeEnergy]
"""The result with so many digits, within so much work."""


class Ridge:
    """Each generator returns whether it gave a result. A way that fails for any reason but work is not tried again."""

    def __init__(
        self, problem: Problem, m: sp.Expr, constants: Point, digits: int, arithmetic: str, work: float
    ) -> None:
        self._problem, self._m, self._constants, self._arithmetic = problem, m, constants, arithmetic
        self._rungs = [*(rung for rung in (20, 30, 50, 100) if rung < digits and digits > MOST_DIGITS), digits]
        self._work, self._patience, self._budget = work, 3 * min(work, _LONGEST), Budget()
        self._ways: list[Way] = [self._in_cells, self._across] if arithmetic == "arb" else [self._across]

    def at_once(self) -> Generator[FreeEnergy, None, bool]:
        """Briefly, if doubles could give a few digits in the meantime."""
        brief = suits_doubles(self._problem, self._m, self._arithmetic)
        across = min(self._work, _LEAP_ACROSS) if brief else self._patience
        return (yield from self._climb({self._in_cells: min(self._work, _LEAP_IN_CELLS), self._across: across}, None))

    def at_length(self, known: FreeEnergy | None) -> Generator[FreeEnergy, None, bool]:
        """A result must bear out the few digits that are `known`."""
        if (yield from self._climb(dict.fromkeys(self._ways, self._patience), known)):
            return True
        return (yield from self._climb({self._in_cells: 3 * self._work - self._patience}, known))

    def _climb(self, works: dict[Way, float], known: FreeEnergy | None) -> Generator[FreeEnergy, None, bool]:
        for way in [way for way in self._ways if works.get(way, 0) > 0]:
            try:
                found = way(self._rungs[0], works[way])
            except OutOfReach as failure:
                if not isinstance(failure, OverBudget) or (way == self._across and works[way] >= self._patience):
                    self._ways.remove(way)
                continue
            if known is None or abs(found.value.value - known.value.value) <= found.value.error + known.value.error:
                yield found
                yield from self._higher()
                return True
        return False

    def _higher(self) -> Iterator[FreeEnergy]:
        try:
            for digits in self._rungs[1:]:
                yield self._across(digits, self._work)
        except OutOfReach:
            return

    @cached_property
    def _partition(self) -> Partition:
        problem = self._problem.at(self._constants)
        return Partition(problem, self._m, log_of(self._m), nats_for(self._rungs[0]), self._budget)

    def _in_cells(self, _: int, work: float) -> FreeEnergy:
        """It goes on from where it was stopped."""
        self._budget.allowed = self._budget.spent + 1e6 * work
        return self._partition.free_energy()

    def _across(self, digits: int, work: float) -> FreeEnergy:
        m, constants, budget = self._m, self._constants, Budget(1e6 * work)
        if (problem := across_ridge(self._problem, tuple(constants.items()))) is None:
            raise Unresolved("no combination can take the place of a variable")
        nats, rarity = nats_for(digits), _USUAL_RARITY
        for _ in range(2):
            inside, lowest = windowed(problem, m, depth_for(m, nats), nats + 15 + rarity, constants, budget)
            result = solve(inside, m, digits, self._arithmetic, constants, budget)
            if not result.reaches(digits):
                break
            if result.value.value < lowest + rarity:
                return result
            # The prior is thin at the peak, so more of the tails matter.
            rarity = float(result.value.value) - lowest + 5
        raise Unresolved("the density across the ridge does not converge")
