"""The ways to many digits where a valley runs across the axes: by cells, by lines, by merging, and across it.

Which is the quickest cannot be told beforehand. So each is tried briefly, and later at length.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial

import sympy as sp

from numeric.attempts import depth_for, log_of, nats_for, solve, suits_doubles
from numeric.cells.partition import MOST_DIGITS, Partition, suits_cells
from numeric.effort import Budget, OutOfReach, OverBudget, Unresolved
from numeric.evaluate import Point
from numeric.free_energy import FreeEnergy
from numeric.levels import USUAL_DIGITS, across_ridge
from numeric.lines.nest import Nest
from numeric.merging import merged
from numeric.problem import Problem
from numeric.windows import windowed

_GLANCE = 5.0
_FIRST_TRY = 12.0
_CHECK, _DIGITS_OF_CHECK = 5.0, 5
_LEAP = 40.0
_LONGEST = 60.0
_LONGER_FOR_LINES = 3
"""They know beforehand whether they are likely to end within it."""
_USUAL_RARITY = 10.0

Way = Callable[[int, float], FreeEnergy]
"""The result with so many digits or fewer, within so much work."""


class Ridge:
    """Each generator returns whether it gave a result. A way that fails for any reason but work is not tried again.

    `nearest` is the best result that fell short.
    """

    def __init__(
        self, problem: Problem, m: sp.Expr, constants: Point, digits: int, arithmetic: str, work: float
    ) -> None:
        self._problem, self._m, self._constants, self._arithmetic = problem, m, constants, arithmetic
        self._rungs = [*(rung for rung in (20, 30, 50, 100) if rung < digits and digits > MOST_DIGITS), digits]
        self._work, self._patience = work, 3 * min(work, _LONGEST)
        self._in_pairs: dict[Way, Budget] = {self._in_cells: Budget(), self._in_lines: Budget()}
        self._ways: list[Way] = [*(self._in_pairs if arithmetic == "arb" else ()), self._merged, self._across]
        self.nearest: FreeEnergy | None = None

    def at_once(self) -> Generator[FreeEnergy, None, bool]:
        """Briefly, if doubles could give a few digits in the meantime."""
        leap = min(self._work, _LEAP) if suits_doubles(self._problem, self._m, self._arithmetic) else self._patience
        if (yield from self._climb([(self._in_cells, min(self._work, _GLANCE))], None)):
            return True
        turns: list[tuple[Way, float]] = [(self._across, leap / 2)] * _is_plain_across(self._problem, self._constants)
        turns += [(self._in_lines, leap / 2), (self._merged, leap), (self._in_cells, leap / 2)]
        if (yield from self._climb([*turns, (self._in_lines, 2.5 * leap), (self._in_cells, leap / 2)], None)):
            return True
        return self._in_cells not in self._ways and (yield from self._climb([(self._across, leap)], None))

    def at_length(self, known: FreeEnergy | None) -> Generator[FreeEnergy, None, bool]:
        """A result must bear out the few digits that are `known`."""
        turns: list[tuple[Way, float]] = [(self._in_lines, _LONGER_FOR_LINES * self._patience)]
        turns += [(way, self._patience) for way in (self._in_cells, self._merged, self._across)]
        turns += [(way, 3 * self._work - self._patience) for way in self._in_pairs]
        return (yield from self._climb(turns, known))

    def _climb(self, turns: Sequence[tuple[Way, float]], known: FreeEnergy | None) -> Generator[FreeEnergy, None, bool]:
        for way, work in turns:
            if way not in self._ways or not work > 0:
                continue
            try:
                found = way(self._rungs[0], work)
            except OutOfReach as failure:
                if not isinstance(failure, OverBudget) or (way not in self._in_pairs and work >= self._patience):
                    self._ways.remove(way)
                continue
            if (other := known or self._check) is not None and not found.bears_out(other):
                self._ways.remove(way)
            elif found.reaches(self._rungs[0]):
                yield found
                yield from self._higher(way)
                return True
            else:
                self.nearest = min(found, self.nearest or found, key=lambda energy: energy.error)
                self._ways.remove(way)
        return False

    @cached_property
    def _check(self) -> FreeEnergy | None:
        """A few digits by the general method, if they come soon."""
        with suppress(OutOfReach):
            if suits_doubles(self._problem, self._m, self._arithmetic):
                return solve(self._problem, self._m, _DIGITS_OF_CHECK, "arb", self._constants, Budget(1e6 * _CHECK))
        return None

    def _higher(self, first: Way) -> Iterator[FreeEnergy]:
        """Pairs have no more digits to give."""
        rungs = self._rungs[1:]
        for way in [way for way in (self._ways if first in self._in_pairs else [first]) if way not in self._in_pairs]:
            with suppress(OutOfReach):
                while rungs and (found := way(rungs[0], self._work)).reaches(rungs[0]):
                    yield found
                    del rungs[0]

    @cached_property
    def _partition(self) -> Partition:
        problem = self._problem.at(self._constants)
        return Partition(problem, self._m, log_of(self._m), nats_for(self._rungs[0]), self._in_pairs[self._in_cells])

    def _in_cells(self, _: int, work: float) -> FreeEnergy:
        """It goes on from where it was stopped."""
        self._in_pairs[self._in_cells].grant(1e6 * work)
        return self._partition.free_energy()

    @cached_property
    def _nest(self) -> Nest:
        if not suits_cells(self._problem):
            raise Unresolved("the integrand is not a closed form in three variables")
        problem = self._problem.at(self._constants)
        return Nest(problem, self._m, nats_for(self._rungs[0]), self._in_pairs[self._in_lines])

    def _in_lines(self, _: int, work: float) -> FreeEnergy:
        """So does this."""
        self._in_pairs[self._in_lines].grant(1e6 * work)
        return self._nest.free_energy()

    def _merged(self, digits: int, work: float) -> FreeEnergy:
        if (problem := merged(self._problem.at(self._constants))) is None:
            raise Unresolved("no two variables enter in one combination alone")
        return solve(problem, self._m, digits, self._arithmetic, {}, Budget(1e6 * work))

    def _across(self, digits: int, work: float) -> FreeEnergy:
        return _across(self._problem, self._m, digits, self._arithmetic, self._constants, Budget(1e6 * work))


def _is_plain_across(problem: Problem, constants: Point) -> bool:
    """Whether fewer integrals are left across the ridge, as when Normal parameters are integrated in closed form."""
    if all(axis.ends != (-sp.oo, sp.oo) for axis in problem.axes):
        return False
    reduced = across_ridge(problem, tuple(constants.items()), USUAL_DIGITS)
    return reduced is not None and reduced.dimension < problem.dimension


def _across(given: Problem, m: sp.Expr, digits: int, arithmetic: str, constants: Point, budget: Budget) -> FreeEnergy:
    if (problem := across_ridge(given, tuple(constants.items()), max(digits, USUAL_DIGITS))) is None:
        raise Unresolved("no combination can take the place of a variable")
    nats, rarity = nats_for(digits), _USUAL_RARITY
    for _ in range(2):
        inside, lowest = windowed(problem, m, depth_for(m, nats), nats + 15 + rarity, constants, budget)
        result = solve(inside, m, digits, arithmetic, constants, budget)
        if not result.reaches(digits):
            break
        if result.value.value < lowest + rarity:
            return result
        # The prior is thin at the peak, so more of the tails matter.
        rarity = float(result.value.value) - lowest + 5
    raise Unresolved("the density across the ridge does not converge")


def few_digits(
    problem: Problem, m: sp.Expr, digits: int, arithmetic: str, constants: Point, budget: Budget
) -> FreeEnergy:
    """By the general method, or by those for ridges if that is slow or falls short."""
    general, allowed = partial(solve, problem, m, digits, arithmetic, constants, budget), budget.allowed
    if arithmetic != "arb" or not suits_cells(problem):
        return general()

    def across() -> FreeEnergy | None:
        is_plain = _is_plain_across(problem, constants)
        return _across(problem, m, digits, arithmetic, constants, budget) if is_plain else None

    def in_cells() -> FreeEnergy:
        return Partition(problem.at(constants), m, log_of(m), nats_for(digits), budget).free_energy()

    def in_lines() -> FreeEnergy:
        return Nest(problem.at(constants), m, nats_for(digits), budget).free_energy()

    for way, work in ((general, _FIRST_TRY), (across, _FIRST_TRY), (in_lines, _LEAP), (in_cells, _LEAP)):
        budget.allowed, found = min(allowed, budget.spent + 1e6 * work), None
        with suppress(OutOfReach):
            found = way()
        budget.allowed = allowed
        if found is not None and found.reaches(digits - 1):
            return found
    return general()
