"""The operators inside an operator, replaced by their values."""

import sympy as sp

from derive.checker.calculus.cases import NeedsSign, sign_if_known
from derive.checker.conditions import TRUE, Comparison, Condition, Exists, all_of, from_boolean
from derive.checker.facts import Facts
from derive.checker.operators import outermost, resolved, value_of
from derive.checker.terms import Operator, Ranged, Undefined, written
from derive.errors import Undecided

INFINITE = (sp.oo, -sp.oo)


def ends_of(operator: Ranged, facts: Facts) -> tuple[sp.Expr, sp.Expr]:
    low, high = (resolved(end, facts).value for end in (operator.low, operator.high))
    if any(end.has(sp.nan, sp.zoo, sp.I, *INFINITE) and end not in INFINITE for end in (low, high)):
        raise Undecided(f"an end of {written(operator)} is not a real number")
    return low, high


def opened(body: sp.Expr, needs: Condition, inside: Facts) -> tuple[sp.Expr, Condition]:
    """The body and its needs, free of operators, at the points `inside` the range."""
    values: dict[sp.Basic, sp.Basic] = {}
    for operator in outermost(sp.Tuple(body, needs)):
        try:
            value = value_of(operator, inside).value
        except Undefined as fault:
            # The range may be empty, or the branch not taken.
            raise Undecided(str(fault)) from None
        if value.has(Operator, *INFINITE):
            raise Undecided(f"{written(operator)} has no finite closed form")
        values |= {Exists(operator): TRUE, operator: value}
    body = body.xreplace(values)
    if body.has(sp.nan, sp.zoo, sp.I, *INFINITE):
        raise Undecided(f"{written(body)} is not a real number throughout")
    return body, all_of(needs.xreplace(values))


def single(value: sp.Expr, facts: Facts) -> sp.Expr:
    """A value that is finite throughout, or one infinity. Raises `NeedsSign` if that depends on the parameters."""
    if value in INFINITE or not value.has(*INFINITE):
        return value
    for choice in value.atoms(sp.Piecewise):
        for test in (c for _, case in choice.args for c in from_boolean(case).atomic()):
            if isinstance(test, Comparison) and sign_if_known(test.expression, facts) is None:
                raise NeedsSign(test.expression)
    raise Undecided("whether it is finite depends on the parameters")
