"""Proofs of conditions on a set of points, and above all of inequalities."""

from functools import lru_cache

import sympy as sp

from derive.algebra.patience import attempt
from derive.checker.balls import ball, holds, sign
from derive.checker.conditions import (
    AllOf,
    AnyOf,
    Comparison,
    Condition,
    NonNegative,
    NonZero,
    Not,
    Positive,
    Whole,
    Zero,
    all_of,
)
from derive.checker.facts import Facts
from derive.checker.identities import vanishes
from derive.checker.inequalities import POLYNOMIALS, Inequalities
from derive.checker.points import probes, samples
from derive.checker.reals import implied, proposal


def shown(condition: Condition, facts: Facts, seconds: float = 2.0) -> str | None:
    """The argument that the condition holds at every point of the facts, if one is found in the time."""
    return _shown(all_of(condition), facts.about(condition.free_symbols), seconds)


def sign_of(expression: sp.Expr, facts: Facts, seconds: float = 2.0) -> int | None:
    """The sign that the expression is proved to have at every point of the facts."""
    facts = facts.about(expression.free_symbols)
    seen = {sign(ball(expression, point)) for point in samples(facts, expression.free_symbols, 4)}
    for candidate in (1, -1):
        if seen <= {candidate, None} and shown(Positive(candidate * expression), facts, seconds):
            return candidate
    return 0 if seen <= {0, None} and shown(Zero(expression), facts, seconds) else None


@lru_cache(maxsize=4096)
def _shown(condition: Condition, facts: Facts, seconds: float) -> str | None:
    if condition in facts.conditions:
        return "it is assumed"
    if isinstance(condition, AllOf):
        reasons = []
        for part in condition.args:
            if (reason := shown(part, facts, seconds)) is None:
                return None
            reasons.append(reason)
        return "; ".join(dict.fromkeys(reasons)) or "there is nothing to show"
    if not condition.free_symbols and (known := holds(condition)) is not None:
        return "ball arithmetic decides it" if known else None
    if isinstance(condition, Zero) and (reason := vanishes(condition.expression, facts, seconds)):
        return reason
    if implied(condition, facts):
        return POLYNOMIALS
    if _fails_where_proposed(condition, facts):
        return None
    if any(holds(condition, point) is False for point in probes(facts, condition.free_symbols, 12)):
        return None
    if isinstance(condition, AnyOf):
        for part in condition.args:
            others = [other.negated() for other in condition.args if other != part]
            if reason := shown(part, facts.also(*others), seconds / 2):
                return reason
        return None
    if isinstance(condition, Comparison):
        return attempt(lambda: _compared(condition, facts, seconds), seconds)
    return _integrality(condition, facts)


def _fails_where_proposed(condition: Condition, facts: Facts) -> bool:
    """At the solver's own point, which is often an edge that the probes miss."""
    point = proposal(facts.also(condition.negated())) or {}
    if not facts.symbols | condition.free_symbols <= point.keys():
        return False
    return bool(holds(all_of(*facts.with_flags(point).conditions, condition.negated()), point))


def _compared(condition: Comparison, facts: Facts, seconds: float) -> str | None:
    e, prover = condition.expression, Inequalities(seconds)
    if isinstance(condition, NonZero):
        return prover.signed(e, facts)
    if isinstance(condition, Zero):
        return prover.constant(e, facts)
    return prover.prove(e, not isinstance(condition, NonNegative), facts)


def _integrality(condition: Condition, facts: Facts) -> str | None:
    if isinstance(condition, Whole):
        known = [c.args[0] for c in facts.conditions if isinstance(c, Whole)]
        value = sp.expand(condition.args[0].xreplace(facts.solved[0]))
        if any(sp.expand(value + k * other).is_integer for other in (0, *known) for k in (1, -1)):
            return "it is built from integers"
    elif isinstance(condition, Not) and isinstance(condition.args[0], Whole):
        value = condition.args[0].args[0]
        for point in samples(facts, value.free_symbols, 1):
            if (below := ball(sp.floor(value), point)).is_integer():
                floor = int(below.unique_fmpz())
                if implied(all_of(Positive(value - floor), Positive(floor + 1 - value)), facts):
                    return "it lies between two integers"
        if value.is_integer is False:
            return "it is an integer plus a fraction"
    return None
