"""The three integrals in their cheapest order. Each outermost panel is summed until two runs agree on it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import permutations

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Double, Floats, Numbers
from numeric.effort import Budget, OutOfReach, OverBudget, Unresolved
from numeric.evaluate import exact, frame_at, values_at
from numeric.free_energy import FreeEnergy
from numeric.gauss import SAFETY
from numeric.lines.heights import Heights
from numeric.lines.plans import Plan, Planner
from numeric.lines.ranges import ranges_of
from numeric.lines.sums import BITS, Sums
from numeric.ordering import SEARCH, hardness
from numeric.pairs import ONE, Pairs
from numeric.plateau import prior_mass
from numeric.problem import Problem
from numeric.substitution import needs

_NATS_ON_TRIAL = 10.0
_WORK_ON_TRIAL = (1e6, 5e6)
_NEARLY = 1.3
_WORK_PER_TRIAL, _USUAL_NATS = 120, 48
"""So many nats usually take so many times the work of the trial."""
_RUNS = ((0.47, 8), (0.52, 10), (0.44, 9), (0.55, 11), (0.49, 10))
"""Their middles and their glances, so that each has other nodes than the last."""
_GROWTH = 1.1
"""Of every order, from one run to the next."""
_MARGIN = SAFETY + 1
_LARGEST_M = 1e15
_SMALLEST = 1e-140


class Nest:
    """F(m) and its slope to exp(-nats), at one w*. Where the integrand does not suit, it raises `Unresolved`.

    After `OverBudget`, it can be asked again and goes on from where it was.
    """

    def __init__(self, problem: Problem, m: sp.Expr, nats: float, budget: Budget) -> None:
        self._problem, self._nats, self._budget, self._arithmetic = problem, nats, budget, Arb(BITS)
        if m > _LARGEST_M:
            raise Unresolved("the valley is too narrow for doubles")
        self._runs: dict[int, list[Numbers]] = {}
        with self._arithmetic.scope(), np.errstate(all="ignore"):
            self._heights, self._size = Heights(problem, m), 1.0
            self._exact, self._rough = (frame_at(f, [{}], 20, 60, budget) for f in (self._arithmetic, Double()))
            self._plateau = self._arithmetic.numbers(np.zeros(2))
            if self._heights.is_taken_off:
                if not (mass := values_at(prior_mass(problem), [{}], 28)[0]) > 0:
                    raise Unresolved("the prior's mass cannot be found")
                self._plateau = np.concatenate([self._exact.exact(f * sp.exp(-m) * exact(mass)) for f in (1, m)])

    @cached_property
    def _candidates(self) -> list[tuple[float, Planner]]:
        """The orders that give a few digits with the least work or nearly so, and that work."""
        found, orders = list[tuple[float, Planner]](), list(_orders(self._problem))
        for most in _WORK_ON_TRIAL:
            for problem in tuple(orders):
                self._budget.foresee(0)
                trial = Budget(_NEARLY * found[0][0] if found else most)
                try:
                    planner = Planner(ranges_of(problem, self._heights.banks), self._heights, *_RUNS[0])
                    self._weigh(planner, trial)
                    found = sorted([*found, (trial.spent, planner)], key=lambda pair: pair[0])
                except OutOfReach as failure:
                    orders = [other for other in orders if other is not problem or isinstance(failure, OverBudget)]
                self._budget.spent += trial.spent
            if found:
                return [(work, planner) for work, planner in found if work < _NEARLY * found[0][0]]
        raise Unresolved("the lines do not converge")

    def _weigh(self, planner: Planner, budget: Budget) -> None:
        """Finds the size of the integral, to which all errors are in proportion. Only the last try counts as work."""
        while self._size > _SMALLEST:
            self._budget.spent, budget.spent = self._budget.spent + budget.spent, 0
            frame, floors = frame_at(Double(), [{}], 20, 60, budget), np.array([self._size / math.exp(_NATS_ON_TRIAL)])
            found = float(planner.plan(frame, floors, _NATS_ON_TRIAL).sums[1, 0] + float(self._plateau[0]))
            self._size, before = max(found, 1e-8 * self._size), self._size
            if found > before / 3:
                return
        raise Unresolved("no line has any mass")

    @cached_property
    def _planned(self) -> tuple[Planner, Plan]:
        """Of the outermost range. A singularity that a few digits do not feel can spoil one order and not the next."""
        nats = self._nats + _MARGIN
        floors = np.array([self._size * math.exp(-nats)])
        for patience in (0.5, 1.5, math.inf):
            for work, planner in self._candidates:
                left = self._budget.allowed - self._budget.spent
                trial = Budget(min(left, patience * _WORK_PER_TRIAL * work) if len(self._candidates) > 1 else left)
                try:
                    return planner, planner.plan(frame_at(Double(), [{}], 20, 60, trial), floors, nats, is_final=True)
                except OutOfReach:
                    if len(self._candidates) == 1 or trial.spent > left:
                        raise
                finally:
                    self._budget.spent += trial.spent
        raise Unresolved("the lines do not converge")

    @property
    def _plan(self) -> Plan:
        return self._planned[1]

    def free_energy(self) -> FreeEnergy:
        """Where rounding or the last run leaves it short, its error says so."""
        with self._arithmetic.scope(), np.errstate(all="ignore"):
            if not self._runs:
                self._budget.foresee(_WORK_PER_TRIAL * self._candidates[0][0] * (self._nats / _USUAL_NATS) ** 2 / 2)
            for k in range(len(self._plan.heavy)):
                while len(self._runs.setdefault(k, [])) < 2:
                    self._run(k)
            while self._runs:
                gaps = {k: self._gap(runs) for k, runs in self._runs.items()}
                worst = max(gaps, key=gaps.__getitem__)
                if sum(gaps.values()) < math.exp(-self._nats) / 2 or len(self._runs[worst]) == len(_RUNS):
                    break
                self._run(worst)
            mass, moment = total = self._total
            error = sum(map(self._gap, self._runs.values())) + self._share(total - self._arithmetic.centres(total))
            if not (error < 1e-5 and abs(float(mass) / self._size - 1) < 1e-2):
                raise Unresolved("the lines do not converge")
            nats = -math.log(max(error + math.exp(-self._nats) / 4, math.exp(-self._nats)))
            return FreeEnergy.of(self._arithmetic, mass.mid(), moment.mid(), nats)

    @property
    def _total(self) -> Numbers:
        light = self._plateau + self._arithmetic.numbers(self._plan.sums[[1, 0], 0])
        return sum((runs[-1] for runs in self._runs.values()), light)

    def _gap(self, runs: list[Numbers]) -> float:
        """The error that the last two leave."""
        return math.exp(SAFETY) * self._share(self._arithmetic.centres(runs[-1] - runs[-2]))

    def _share(self, errors: Numbers) -> float:
        """Of the whole. The moment may be out in proportion to the slope."""
        sizes: Floats = np.maximum.accumulate(self._total.astype(float))
        return float(np.max([float(error.abs_upper()) for error in errors] / sizes))

    def _run(self, k: int) -> None:
        turn, plan = len(self._runs[k]), self._plan
        planner = Planner(self._planned[0].ranges, self._heights, *_RUNS[turn])
        sums = Sums(planner, self._exact, self._rough, self._nats + _MARGIN + 2 * turn, _GROWTH**turn)
        outer, allowed = Pairs.exactly(np.empty((0, 1))), plan.allowed * math.exp(-2 * turn)
        found = sums.over(plan.heavy[np.array([k])], outer, ONE[0], allowed)
        if not self._arithmetic.finite(found).all():
            raise Unresolved("the integrand is not defined on a line")
        self._runs[k].append(found)


def _orders(problem: Problem) -> Iterator[Problem]:
    """Those in which each prior comes after what it depends on, and the innermost cuts need the fewest searches."""
    allowed = [
        (hardness(problem, axes[-1].variable), axes)
        for axes in permutations(problem.axes)
        if not any(later.variable in needs(axis) for j, axis in enumerate(axes) for later in axes[j:])
    ]
    least = min(own for own, _ in allowed)
    for own, axes in sorted(allowed, key=lambda pair: pair[0]):
        if own < least + SEARCH / 2:
            yield replace(problem, axes=axes)
