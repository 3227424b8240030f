"""A claim with its integrals, sums, limits and derivatives replaced by their proved values."""

from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.patience import attempt
from derive.checker.conditions import FALSE, TRUE, Condition, Exists, all_of, conjuncts
from derive.checker.facts import Facts
from derive.checker.operators import outermost, value_of
from derive.checker.terms import Claim, Operator, Shown, Term, Undefined, has_infinity
from derive.errors import Undecided

_SECONDS = 15.0


@dataclass(frozen=True)
class Closed:
    """`claim` stands for the original at the points where `where` holds. `reasons` are the arguments for the values."""

    claim: Claim
    where: Condition = TRUE
    reasons: tuple[str, ...] = ()
    obstacles: tuple[str, ...] = ()


def plain_needs(term: Term) -> Condition:
    """What a side needs, leaving aside whether its operators converge."""
    found = []
    for condition in conjuncts(term.needs):
        if isinstance(condition, Exists):
            operator = condition.args[0]
            found += [c for c in conjuncts(operator.needs) if not c.has(operator.variable, Operator)]
        elif not condition.has(Operator):
            found.append(condition)
    return all_of(*found)


def is_infinite(value: sp.Expr) -> bool:
    return value in (sp.oo, -sp.oo)


def closed_claim(claim: Claim, facts: Facts) -> Closed:
    where = all_of(plain_needs(claim.left), plain_needs(claim.right))
    if where == FALSE or not any(part.has(Operator) for part in (*claim.left, *claim.right)):
        return Closed(claim)
    told: tuple[list[str], list[str]] = ([], [])
    left, right = (closed_term(side, facts.also(where), *told) for side in (claim.left, claim.right))
    return Closed(replace(claim, left=left, right=right), where, *(tuple(dict.fromkeys(each)) for each in told))


def closed_term(term: Term, facts: Facts, reasons: list[str], obstacles: list[str]) -> Term:
    """An operator with no proved value stays as it is. The arguments and the obstacles are added to the lists."""
    values: dict[sp.Basic, sp.Basic] = {}
    for operator in dict.fromkeys([*outermost(term.value), *outermost(term.needs)]):
        found = _value(operator, facts)
        if isinstance(found, Undefined) and Exists(operator) in conjuncts(term.needs):
            reasons.append(str(found))
            return Term(term.value, FALSE)
        if not isinstance(found, Shown):
            obstacles.append(str(found))
        elif not has_infinity(found.value) or _stays_clear(term, operator, found.value):
            reasons.append(found.reason)
            values |= {operator: found.value, Exists(operator): TRUE}
    return Term(term.value.xreplace(values), all_of(term.needs.xreplace(values)))


def _value(operator: Operator, facts: Facts) -> Shown | Exception:
    def value() -> Shown | Exception:
        try:
            return value_of(operator, facts)
        except (Undefined, Undecided) as failure:
            return failure

    return attempt(value, _SECONDS) or Undecided("no closed form was found in the time")


def _stays_clear(term: Term, operator: Operator, value: sp.Expr) -> bool:
    """Whether an infinite value can be put in without meeting another, or a factor of unknown sign."""
    if term.value == operator:
        return True
    return is_infinite(value) and outermost(term.value) == [operator] and is_infinite(term.value.subs(operator, value))
