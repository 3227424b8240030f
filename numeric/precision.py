"""The precision policy for free energies: which method is tried when, and when to settle for fewer digits."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import sympy as sp

from numeric.arithmetic import ARITHMETICS
from numeric.attempts import MOST_DIGITS_IN_DOUBLES, log_of, nats_for, solve
from numeric.cubature import cubature
from numeric.effort import Budget, OutOfReach, OverBudget
from numeric.evaluate import Point
from numeric.free_energy import FreeEnergy, Infinite
from numeric.landscape import Uncharted
from numeric.laplace import chart
from numeric.mixtures import combined, components, strata
from numeric.monomials import in_own_value
from numeric.problem import Problem
from numeric.ratios import in_feature, in_ratio
from numeric.ridges import Ridge, few_digits

_LEAST_PATIENCE = 60.0
_LONGEST_LEAP = 30.0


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
    if problem.average:
        problem = in_feature(in_ratio(problem))
    elif len(problem.axes) > 1:
        problem = in_own_value(problem)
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
    deep = problem.dimension > 2 and not problem.average and policy.digits > MOST_DIGITS_IN_DOUBLES
    ridge = Ridge(problem, m, constants or {}, policy.digits, policy.arithmetic, policy.work)
    divisible = deep and problem.dimension == 3
    if divisible and (whole := _in_parts(components(problem), m, policy, constants or {})) is not None:
        yield whole
        return
    if deep and (yield from ridge.at_once()):
        return
    is_long = policy.arithmetic == "arb" and policy.digits > 12 and problem.dimension == 3
    if is_long and problem.surface(constants or {}, m):
        yield from _on_surface(problem, m, policy, constants or {}, budget)
        return
    # An average in three dimensions can have twenty digits, and is given the time for them.
    work = policy.work * (3 if problem.average and problem.dimension == 3 and policy.digits > 12 else 1)
    for digits in _ladder(problem, policy, m):
        # The first answer may overrun: a late one is better than none.
        budget.allowed = 1e6 * (work if started else max(4 * policy.work, _LEAST_PATIENCE))
        before = budget.spent
        try:
            result = by_cubature(digits) if charted and digits > MOST_DIGITS_IN_DOUBLES else None
            method = few_digits if digits <= MOST_DIGITS_IN_DOUBLES else solve
            result = result or method(problem, m, digits, policy.arithmetic, constants or {}, budget)
        except OutOfReach:
            if started or (deep and (yield from ridge.at_length(None))):
                return
            if ridge.nearest is None:
                raise
            yield ridge.nearest
            return
        yield result
        if result.reaches(policy.digits):
            return
        parts = strata(problem) if divisible and not started and problem.has_atoms else []
        if (whole := _in_parts(parts, m, policy, constants or {})) is not None:
            yield min(whole, result, key=lambda energy: energy.error)
            return
        if deep and not started and (yield from ridge.at_length(result)):
            return
        if ridge.nearest is not None and ridge.nearest.reaches(12) and ridge.nearest.bears_out(result):
            yield ridge.nearest
            return
        started = True
        if budget.spent + (budget.spent - before) * problem.dimension > 1e6 * work:
            return


def _on_surface(problem: Problem, m: sp.Expr, policy: Policy, constants: Point, budget: Budget) -> Iterator[FreeEnergy]:
    """A rung on the way to twenty digits would have every tile made twice. If those fail, their tiles serve twelve."""

    def rung(digits: int, work: float) -> FreeEnergy:
        budget.grant(1e6 * work)
        return solve(problem, m, digits, policy.arithmetic, constants, budget)

    yield (best := rung(6, max(4 * policy.work, _LEAST_PATIENCE)))
    with suppress(OutOfReach):
        for digits in [digits for digits in _ladder(problem, policy, m) if digits > 12]:
            if (found := rung(digits, policy.work * (6 if digits <= 20 else 3))).error < best.error:
                yield (best := found)
            if not found.reaches(digits):
                break
    with suppress(OutOfReach):
        if not best.reaches(12) and (found := rung(12, policy.work)).error < best.error:
            yield found


def _in_parts(parts: list[Problem], m: sp.Expr, policy: Policy, constants: Point) -> FreeEnergy | None:
    energies = []
    try:
        for part in parts:
            with suppress(Infinite):
                energies.append(free_energy(part, m, replace(policy, digits=policy.digits + 1), constants))
    except OutOfReach:
        return None
    return combined(energies) if energies else None


def _by_chart(problem: Problem, m: sp.Expr, policy: Policy, constants: Point) -> FreeEnergy | None:
    found = chart(problem, tuple(constants.items()), ARITHMETICS[policy.arithmetic]) if m.is_Rational else None
    try:
        return found.free_energy(m, nats_for(policy.digits)) if found else None
    except Uncharted:
        return None


def _by_cubature(
    problem: Problem, m: sp.Expr, arithmetic: str, constants: Point, budget: Budget, digits: int
) -> FreeEnergy | None:
    found = cubature(problem, tuple(constants.items()), ARITHMETICS[arithmetic])
    try:
        return found.free_energy(m, log_of(m), nats_for(digits), budget) if found else None
    except Uncharted:
        return None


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
