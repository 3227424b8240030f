"""Rigorous enclosures of the bounds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import mpmath
import sympy as sp
from flint import arb
from mpmath import mpf

from derive.distance.divergences import relative_entropy
from derive.distance.repairs import SLACK, Repaired, is_deterministic, label_count, repairs
from derive.distance.subject import Subject
from derive.integrals.found import ZERO, Found, NotApplicable
from derive.integrals.problems import Integrals
from derive.integrals.quantities import Quantities
from derive.integrals.smoothing import smoothed_rule
from derive.integrals.variants.hellinger import hellinger_factor, lower_enclosed
from numeric.approximation import Approximation
from numeric.effort import OutOfReach, OverBudget
from numeric.evaluate import exact, values_at
from numeric.free_energy import FreeEnergy, Infinite
from numeric.minimum import minimum
from numeric.monomials import in_own_value
from numeric.precision import Policy
from numeric.precision import free_energy as estimate
from numeric.problem import Problem
from numeric.rigorous.energy import ball, enclosed, free_energy, is_double, require_reach
from numeric.stable import surprisal

_FIRST_DIGITS = (6, 15)
_WORK = 40.0
"""Nominal seconds for one attempt at a double integral."""


def enclosures(quantities: Quantities, quantity: str, m: sp.Expr, policy: Policy) -> Iterator[Found]:
    """Ever narrower ones. Raises `Undecided` or `OutOfReach`, with the reason, if there is none."""
    costly = quantities.dimension == 2 and is_double(quantities.lower)
    ladder = [*(digits for digits in _FIRST_DIGITS if costly and digits < policy.digits), policy.digits]
    for digits in ladder:
        try:
            found = _enclosure(quantities, quantity, m, replace(policy, digits=digits, work=_WORK * policy.effort))
        except OutOfReach as why:
            if digits > ladder[0]:
                return
            if isinstance(why, OverBudget):
                advice = "Give one w* with --at, or raise --effort" if quantities.lower.average else "Raise --effort"
                raise OutOfReach(
                    f"a proof for this double integral takes more work than is allowed. {advice}"
                ) from None
            raise
        yield found
        if found.number.reaches(policy.digits):
            return


def _enclosure(quantities: Quantities, quantity: str, m: sp.Expr, policy: Policy) -> Found:
    subject, model = quantities.subject, quantities.subject.scalars
    if quantity == "upper_hellinger":
        c = hellinger_factor(model, m)
        return Found(lower_enclosed(quantities, m * c, policy.digits, 3 * c / m, policy.work))
    if subject.delta.formula == 0:
        return Found(ZERO)
    if quantity == "upper":
        return _upper_bound(quantities, m, replace(policy, certify=False))
    problem = in_own_value(quantities.lower)
    if quantity == "annealed":
        if model.potential is not None and not model.pair_domain.nonnegative(1 - model.potential):
            raise NotApplicable("(1 − Δ)^m needs Δ ≤ 1, which this potential is not known to obey")
        problem = replace(problem, potential=surprisal(problem.potential))
    # A user's potential was only searched for negative values, which proves nothing.
    nonnegative = model.potential is None or model.pair_domain.nonnegative(model.potential)
    which = int(quantity == "slope")
    return Found(
        enclosed(lambda bits: free_energy(problem, m, bits, nonnegative, policy.work)[which], policy.digits, m)
    )


@lru_cache(maxsize=8)
def _integrals(subject: Subject) -> Integrals:
    return Integrals(subject.scalars, subject.point)


def _energy(problem: Problem, m: sp.Expr, policy: Policy) -> Approximation:
    return enclosed(lambda bits: free_energy(problem, m, bits, True, policy.work)[0], policy.digits, m)


def _upper_bound(quantities: Quantities, m: sp.Expr, policy: Policy) -> Found:
    """Every Q gives a true bound, so Q may be chosen by estimates. Only the bound at that Q needs a proof."""
    subject, model = quantities.subject, quantities.subject.scalars
    if model.potential is not None:
        raise NotApplicable("(6) needs the law of the outputs, and this model gives only a potential")
    if (entropy := relative_entropy(model, subject.point).formula) != sp.oo:
        try:
            return Found(_energy(_integrals(subject).problem(entropy), m, policy))
        except Infinite:
            pass
    if (count := label_count(model)) and is_deterministic(model):
        return _smoothed_rule(quantities.lower, count, m, policy)
    for repaired in repairs(model, subject.point):
        try:
            return _repaired(repaired, _integrals(subject).problem(repaired.distance.formula), m, policy)
        except Infinite:
            continue
    raise NotApplicable("(6) is infinite with Q = P, and with every wider Q that was tried")


def _stated(delta: mpf, m: sp.Expr, policy: Policy) -> tuple[sp.Expr, str]:
    """The bound is flat at its minimum, so δ needs only half the digits."""
    text = mpmath.nstr(delta, policy.digits // 2 + 6)
    return sp.Rational(text), f"enclosed at a δ that is best to the digits asked, δ = {text}"


def _smoothed_rule(lower: Problem, k: int, m: sp.Expr, policy: Policy) -> Found:
    """D_Q = -(1 - Δ) ln(1 - δ + δ/K) - Δ ln(δ/K)."""
    require_reach(lower)

    def energy_at(size: sp.Expr, digits: int) -> FreeEnergy:
        if is_double(lower):
            return estimate(lower, size, replace(policy, digits=digits))
        slope = enclosed(lambda bits: free_energy(lower, size, bits, True)[1], digits, size)
        return FreeEnergy(_energy(lower, size, replace(policy, digits=digits)), slope)

    delta, note = _stated(smoothed_rule(energy_at, m, k, policy.digits + 2)[1], m, policy)
    right, wrong = (-sp.log(p, evaluate=False) for p in (1 - delta + delta / k, delta / k))

    def bound(bits: int) -> arb:
        rest = 0 if delta == 1 else free_energy(lower, m * (wrong - right), bits, True, policy.work)[0]
        return ball(m * right) + rest

    return Found(enclosed(bound, policy.digits, m), f"Q = (1 − δ) P + δ/{k}, {note}")


def _repaired(repaired: Repaired, problem: Problem, m: sp.Expr, policy: Policy) -> Found:
    require_reach(problem)

    def at(s: mpf, digits: int) -> Approximation:
        return estimate(problem, m, replace(policy, digits=digits), {SLACK: exact(1 / (1 + mpmath.exp(-s)))}).value

    start = -mpmath.log(values_at(2 * m + 2, [{}], 15)[0])
    s, _ = minimum(at, start, policy.digits + 2 if repaired.canonical else 1)
    with mpmath.workdps(policy.digits + 20):
        best = 1 / (1 + mpmath.exp(-s))
    if repaired.canonical:
        slack, note = _stated(best, m, policy)
    else:
        text = min(mpmath.nstr(best, 2), "0.99", key=mpf)
        slack, note = sp.Rational(text), f"with {repaired.letter} = {text}"
    fixed = replace(problem, potential=problem.potential.xreplace({SLACK: slack}))
    return Found(_energy(fixed, m, policy), f"{repaired.description}, {note}")
