"""The precision policy for free energies: guard digits, retries, and when to settle for fewer digits."""

import math
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import sympy as sp

from numeric.arithmetic import ARITHMETICS, Double
from numeric.boxes import WholeBox
from numeric.cubature import cubature
from numeric.effort import Budget, Noisy, OutOfReach, OverBudget, Unresolved
from numeric.evaluate import Point
from numeric.free_energy import Attempt, FreeEnergy, Problem
from numeric.landscape import Uncharted
from numeric.laplace import chart
from numeric.levels import across_ridge
from numeric.monomials import in_own_value
from numeric.windows import windowed

_MOST_DIGITS_IN_DOUBLES = 8
_DEEPEST_IN_DOUBLES = 640.0

_MOST_RETRIES = 5
_LEAST_PATIENCE = 60.0
_LONGEST_LEAP = 30.0
_LEAP_ACROSS = 40.0
_QUICK_BOX = 15.0
_USUAL_RARITY = 10.0


@dataclass(frozen=True)
class Policy:
    """Aim for `digits`. Past `work` nominal seconds, settle for the digits in hand.

    The digits are `owed` if someone asked for them. If not, once a value overruns its work, later ones may aim lower.
    `certify` asks for rigorous enclosures, and `sample` for sampling even where quadrature would do. Sampling starts
    from `seed`, and does `effort` times its usual work.
    """

    digits: int
    arithmetic: str = "arb"
    work: float = math.inf
    owed: bool = True
    certify: bool = False
    sample: bool = False
    seed: int = 0
    effort: float = 1.0


def free_energy(problem: Problem, m: sp.Expr, policy: Policy, constants: Point | None = None) -> FreeEnergy:
    """F(m) and its slope, with the policy's digits or as many as its work allows."""
    *_, best = improving(problem, m, policy, constants)
    return best


def improving(
    problem: Problem, m: sp.Expr, policy: Policy, constants: Point | None = None, budget: Budget | None = None
) -> Iterator[FreeEnergy]:
    """Ever better values of F(m) and its slope. There is at least one, or else `OutOfReach` is raised."""
    problem = in_own_value(problem) if len(problem.axes) > 1 else problem
    if (result := _by_chart(problem, m, policy, constants or {})) is not None:
        yield result
        return
    budget, started, charted = budget or Budget(), False, not problem.average and problem.dimension > 1
    by_cubature = partial(_by_cubature, problem, m, policy.arithmetic, constants or {}, budget)
    if charted:
        # If all the digits come soon, no rung is needed on the way.
        budget.allowed = budget.spent + 1e6 * min(policy.work, _LONGEST_LEAP)
        with suppress(OverBudget):
            if (result := by_cubature(policy.digits)) is not None:
                yield result
                return
            charted = False
    deep = problem.dimension > 2 and not problem.average and policy.digits > _MOST_DIGITS_IN_DOUBLES
    ridge = _Ridge(problem, m, policy, constants or {})
    if deep and (yield from ridge.at_once()):
        return
    # An average in three dimensions can have twenty digits, and is given the time for them.
    work = policy.work * (3 if problem.average and problem.dimension == 3 and policy.digits > 12 else 1)
    for digits in _ladder(problem, policy, m):
        # The first answer may overrun: a late one is better than none.
        budget.allowed = 1e6 * (work if started else max(4 * policy.work, _LEAST_PATIENCE))
        before = budget.spent
        try:
            result = by_cubature(digits) if charted and digits > _MOST_DIGITS_IN_DOUBLES else None
            result = result or _solve(problem, m, digits, policy.arithmetic, constants or {}, budget)
        except OutOfReach:
            if started or (deep and (yield from ridge.at_length(None))):
                return
            raise
        yield result
        if result.reaches(policy.digits):
            return
        if deep and not started and (yield from ridge.at_length(result)):
            return
        started = True
        if budget.spent + (budget.spent - before) * problem.dimension > 1e6 * work:
            return


class _Ridge:
    """The two ways to many digits where a valley runs across the axes. Each generator returns whether it gave any."""

    def __init__(self, problem: Problem, m: sp.Expr, policy: Policy, constants: Point) -> None:
        self._problem, self._m, self._policy, self._constants = problem, m, policy, constants
        self._rungs = [*(rung for rung in (20, 30, 50, 100) if rung < policy.digits), policy.digits]
        self._patience = 3e6 * min(policy.work, _LEAST_PATIENCE)
        self._box: WholeBox | None = None
        self._hopeless = False

    def at_once(self) -> Generator[FreeEnergy, None, bool]:
        """Across the ridge, unless the whole box is quick. If doubles can give a few digits first, only briefly."""
        brief = _suits_doubles(self._problem, self._m, self._policy.arithmetic)
        leap = 1e6 * min(self._policy.work, _LEAP_ACROSS) if brief else self._patience
        if self._policy.arithmetic == "arb" and self._problem.dimension == 3:
            with suppress(OutOfReach):
                nats = _nats(self._rungs[0])
                self._box = WholeBox(self._problem, self._m, nats, self._constants, Budget(self._patience))
        return not (self._box and self._box.work < 1e6 * _QUICK_BOX) and (yield from self._across(self._rungs, leap))

    def at_length(self, known: FreeEnergy | None) -> Generator[FreeEnergy, None, bool]:
        if known and self._box and self._box.work < self._patience:
            with suppress(OutOfReach):
                yield self._box.free_energy(known.value)
                yield from self._across(self._rungs[1:], 1e6 * self._policy.work)
                return True
        return (yield from self._across(self._rungs, self._patience))

    def _across(self, rungs: list[int], work: float) -> Generator[FreeEnergy, None, bool]:
        """The first rung has this much work, and the rest the policy's."""
        budget, given = Budget(work), False
        if not rungs or self._hopeless:
            return False
        try:
            if (reduced := across_ridge(self._problem, tuple(self._constants.items()))) is None:
                return False
            for digits in rungs:
                yield _in_window(reduced, self._m, digits, self._policy.arithmetic, self._constants, budget)
                budget.allowed, given = budget.allowed if given else budget.spent + 1e6 * self._policy.work, True
        except OutOfReach as failure:
            self._hopeless = not isinstance(failure, OverBudget) or work >= self._patience
        return given


def _in_window(
    problem: Problem, m: sp.Expr, digits: int, arithmetic: str, constants: Point, budget: Budget
) -> FreeEnergy:
    nats, rarity = _nats(digits), _USUAL_RARITY
    for _ in range(2):
        inside, lowest = windowed(problem, m, _depth(m, nats), nats + 15 + rarity, constants, budget)
        result = _solve(inside, m, digits, arithmetic, constants, budget)
        if not result.reaches(digits):
            break
        if result.value.value < lowest + rarity:
            return result
        # The prior is thin at the peak, so more of the tails matter.
        rarity = float(result.value.value) - lowest + 5
    raise Unresolved("the density across the ridge does not converge")


def _depth(m: sp.Expr, nats: float) -> float:
    """A peak is about 1/m wide at the narrowest unless U has a cusp, and its tail must be followed for `nats`."""
    return _log(m) + 1.2 * nats + 15


def _by_chart(problem: Problem, m: sp.Expr, policy: Policy, constants: Point) -> FreeEnergy | None:
    found = chart(problem, tuple(constants.items()), ARITHMETICS[policy.arithmetic]) if m.is_Rational else None
    try:
        return found.free_energy(m, _nats(policy.digits)) if found else None
    except Uncharted:
        return None


def _by_cubature(
    problem: Problem, m: sp.Expr, arithmetic: str, constants: Point, budget: Budget, digits: int
) -> FreeEnergy | None:
    found = cubature(problem, tuple(constants.items()), ARITHMETICS[arithmetic])
    try:
        return found.free_energy(m, _log(m), _nats(digits), budget) if found else None
    except Uncharted:
        return None


def _nats(digits: int) -> float:
    return digits * math.log(10) + 2


def _log(m: sp.Expr) -> float:
    return max(math.log(m.p) - math.log(m.q) if m.is_Rational else float(sp.log(m, evaluate=False).evalf()), 0.0)


def _ladder(problem: Problem, policy: Policy, m: sp.Expr) -> list[int]:
    """Digits to try in turn. Each rung of a deep integral costs several times all those before it."""
    if problem.dimension <= 2:
        rungs = [15, 100] if policy.digits > 200 else []
    else:
        # At large m an average has no boundary layers, and its lowest rungs would save nothing.
        lowest = [2, 4] if m > 1e20 else [0, 1, 2, 4][5 - problem.dimension :]
        rungs = (
            lowest * (problem.dimension > 3)
            + [6]
            + [8] * (problem.dimension > 3 or policy.digits <= 12)
            + [12, 20, 30, 50, 100]
        )
    return [*(rung for rung in rungs if rung < policy.digits), policy.digits]


def _solve(problem: Problem, m: sp.Expr, digits: int, arithmetic: str, constants: Point, budget: Budget) -> FreeEnergy:
    nats = _nats(digits)
    # The ranges in a marginal density shrink to points, and lose digits as they do. That defeats doubles.
    marginal = problem.axes[-1].is_marginal
    depth, guard, best = _depth(m, nats), 20 + 2 * nats * marginal, None
    if digits <= _MOST_DIGITS_IN_DOUBLES and _suits_doubles(problem, m, arithmetic) and not marginal:
        best = _in_doubles(problem, m, depth + nats, nats, constants, budget)
        if best is not None and best.reaches(digits - (problem.dimension > 2)):
            return best
    for retry in range(_MOST_RETRIES + 1):
        numbers = ARITHMETICS[arithmetic](math.ceil((depth + guard) / math.log(2)))
        try:
            result = Attempt(problem, m, numbers, depth, budget).run(constants, nats)
        except (Unresolved, Noisy, OverBudget) as failure:
            if best is None and (retry == _MOST_RETRIES or isinstance(failure, OverBudget)):
                raise
            if isinstance(failure, OverBudget):
                break
            depth, guard = (
                (depth, guard + depth * 2**retry)
                if isinstance(failure, Noisy)
                else (2 * depth, guard + 2 * depth * retry)
            )
            continue
        stalled = best is not None and result.error > best.error / 4
        best = result if best is None or result.error < best.error else best
        if stalled or result.reaches(digits):
            break
        # Most often a tail was not followed far enough.
        depth, nats = depth + nats + (0 if result.reaches(digits - 1) else depth), nats + 3
    assert best is not None
    return best


def _suits_doubles(problem: Problem, m: sp.Expr, arithmetic: str) -> bool:
    return arithmetic == "arb" and problem.dimension > 1 and _log(m) < 240


def _in_doubles(
    problem: Problem, m: sp.Expr, depth: float, nats: float, constants: Point, budget: Budget
) -> FreeEnergy | None:
    try:
        return Attempt(problem, m, Double(), depth, budget).run(constants, nats)
    except Noisy:
        return None
    except Unresolved:
        # A table is as accurate at any depth, so doubles can follow a cusp to the end of their range.
        if depth >= _DEEPEST_IN_DOUBLES or problem.curve(constants) is None:
            return None
    return _in_doubles(problem, m, min(2 * depth, _DEEPEST_IN_DOUBLES), nats, constants, budget)
