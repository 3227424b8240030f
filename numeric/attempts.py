"""The general method at a given number of digits: its guard digits, and the retries when those fall short."""

import math

import sympy as sp

from numeric.arithmetic import ARITHMETICS, Double
from numeric.effort import Budget, Noisy, OverBudget, Unresolved
from numeric.evaluate import Point
from numeric.free_energy import Attempt, FreeEnergy
from numeric.narrowness import extra_depth
from numeric.ordering import in_best_order
from numeric.problem import Problem
from numeric.scatter import is_lost_to_doubles

MOST_DIGITS_IN_DOUBLES = 8
_DEEPEST_IN_DOUBLES = 640.0
_WORK_IN_DOUBLES = 6e6
_MOST_RETRIES = 5


def nats_for(digits: int) -> float:
    return digits * math.log(10) + 2


def log_of(m: sp.Expr) -> float:
    return max(math.log(m.p) - math.log(m.q) if m.is_Rational else float(sp.log(m, evaluate=False).evalf()), 0.0)


def depth_for(m: sp.Expr, nats: float) -> float:
    """A peak is about 1/m wide at the narrowest unless U has a cusp, and its tail must be followed for `nats`."""
    return log_of(m) + 1.2 * nats + 15


def solve(problem: Problem, m: sp.Expr, digits: int, arithmetic: str, constants: Point, budget: Budget) -> FreeEnergy:
    problem, nats = in_best_order(problem), nats_for(digits)
    # The ranges in a marginal density shrink to points, and lose digits as they do. That defeats doubles.
    marginal = any(axis.is_marginal for axis in problem.axes)
    # At a kink, such a density is often as singular as 1/√t.
    singular = any(axis.kinks for axis in problem.axes)
    extra = extra_depth(problem.at(constants))
    depth, guard, best = depth_for(m, nats) + 0.7 * nats * singular + extra, 20 + 2 * nats * marginal, None
    if digits <= MOST_DIGITS_IN_DOUBLES and suits_doubles(problem, m, arithmetic) and not marginal and extra < 15:
        # Integrals that are this slow one by one are quicker from a surface.
        with budget.briefly(_WORK_IN_DOUBLES if problem.surface(constants, m) else math.inf):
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


def suits_doubles(problem: Problem, m: sp.Expr, arithmetic: str) -> bool:
    fits = arithmetic == "arb" and problem.dimension > 1 and log_of(m) < 240
    return fits and not any(map(is_lost_to_doubles, problem.average))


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
