"""Whether the assumptions can be met, and whether two sides are defined at the same points but for a thin set."""

from collections.abc import Iterator

import sympy as sp

from derive.checker.anchors import roots
from derive.checker.balls import ball, sign_at
from derive.checker.closing import Closed, closed_term, is_infinite, plain_needs
from derive.checker.conditions import (
    FALSE,
    TRUE,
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
    any_of,
    conjuncts,
    needs_of,
)
from derive.checker.facts import Facts, in_order
from derive.checker.identities import vanishes
from derive.checker.points import Exact, probes, samples
from derive.checker.reals import implied, impossible, proposal
from derive.checker.signs import shown
from derive.checker.slopes import STEPS, derivative
from derive.checker.terms import Claim, Operator, Term
from derive.errors import Undecided

_ENTIRE = (sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.tanh, sp.atan, sp.erf, sp.erfc)


def on_curves(facts: Facts, symbols: set[sp.Symbol], count: int, depth: int = 3) -> Iterator[Exact]:
    """Points, not always rational, found by solving one of the equations among the facts."""
    for condition in facts.conditions if depth else ():
        for x in in_order(condition.free_symbols) if isinstance(condition, Zero) else ():
            for root in () if x.is_integer else roots(condition.expression, x):
                rest = Facts(c for c in facts.conditions if c != condition).replaced({x: root}).also(needs_of(root))
                others = (symbols | facts.symbols) - {x}
                for point in probes(rest, others, count) or on_curves(rest, others, count, depth - 1):
                    at = {**point, x: root.xreplace(point)}
                    defined = ball(at[x]).is_finite() and ball(condition.expression, at).is_finite()
                    if defined and vanishes(condition.expression.xreplace(at), Facts(), 0.3):
                        yield at


def inhabited(facts: Facts) -> bool | None:
    """Whether any point meets the facts, or None if that is unknown."""
    groups = {facts.about(condition.free_symbols) for condition in facts.conditions}
    found = {_inhabited(group) for group in groups}
    return False if False in found else None if None in found else True


def _inhabited(facts: Facts) -> bool | None:
    if impossible(facts.with_flags()):
        return False
    if probes(facts, (), 1) or next(on_curves(facts, set(), 1), None) is not None:
        return True
    parts = [c for condition in facts.conditions for c in condition.atomic()]
    polynomial = all(isinstance(c, Comparison) and _is_rational_polynomial(c.expression) for c in parts)
    if polynomial and not any(s.is_integer for s in facts.symbols) and proposal(facts, 5) is not None:
        return True
    for condition in facts.conditions:
        others = Facts(c for c in facts.conditions if c != condition)
        if isinstance(condition, Comparison) and shown(condition.negated(), others, 1):
            return False
    return None


def _is_rational_polynomial(e: sp.Expr) -> bool:
    return bool(e.free_symbols and (poly := e.as_poly(*e.free_symbols)) is not None and poly.domain in (sp.ZZ, sp.QQ))


def thin(e: sp.Expr, facts: Facts, depth: int = 2) -> bool:
    """Whether the zeros of e are proved to fill no interval."""
    values, rest = facts.solved
    e = e.xreplace(values)
    if e.has(Operator, *STEPS) or any(isinstance(c, Zero) for c in rest.about(e.free_symbols).conditions):
        return False
    if e.is_Mul:
        return all(thin(factor, rest, depth) for factor in e.args)
    if e.is_Pow or isinstance(e, sp.Abs | sp.sign):
        return thin(e.args[0], rest, depth)
    if implied(NonZero(e), rest.also(needs_of(e))):
        return True
    varying = [part for part in e.atoms(sp.Function, sp.Pow, sp.Min, sp.Max) if part.free_symbols]
    if all(isinstance(part, _ENTIRE) or (part.is_Pow and part.exp.is_Integer) for part in varying):
        # An analytic function that is not 0 everywhere.
        return any(sign_at(e, point, 128) for point in samples(rest, e.free_symbols, 3))
    # Where a function is 0 on a set of positive measure, so is its derivative, almost everywhere on that set.
    return depth > 0 and _moves(e, rest, depth - 1)


def _moves(e: sp.Expr, facts: Facts, depth: int) -> bool:
    try:
        real = (x for x in in_order(e.free_symbols) if not x.is_integer)
        return any(thin(sp.together(derivative(e, x)), facts, depth) for x in real)
    except Undecided:
        return False


def adjusted(condition: Condition, facts: Facts, wider: bool) -> Condition:
    """The condition with thin sets added to it, or taken from it."""
    if isinstance(condition, AllOf | AnyOf):
        joined = all_of if isinstance(condition, AllOf) else any_of
        return joined(*(adjusted(part, facts, wider) for part in condition.args))
    if isinstance(condition, Not):
        return adjusted(condition.args[0], facts, not wider).negated()
    e = condition.args[0]
    if isinstance(condition, Whole):
        return FALSE if not wider and _moves(e.xreplace(facts.solved[0]), facts, 1) else condition
    changes = {Positive: NonNegative(e), NonZero: TRUE} if wider else {NonNegative: Positive(e), Zero: FALSE}
    return changes[type(condition)] if type(condition) in changes and e.free_symbols and thin(e, facts) else condition


def same_domain(claim: Claim, closed: Closed, facts: Facts, converge: bool = False) -> bool:
    """Whether no interval has just one side defined. With `converge`, their operators are known to have values."""
    pairs = [(claim.left, claim.right), (claim.right, claim.left)]
    if not all(_plainly_within(b, a, facts) for a, b in pairs):
        return False
    left, right, inside = closed.claim.left.needs, closed.claim.right.needs, facts.also(closed.where)
    return converge or not (_lacking(left, right, inside) or _lacking(right, left, inside))


def _lacking(given: Condition, wanted: Condition, facts: Facts) -> list[Condition]:
    """The parts of `wanted` that are not proved to follow from `given`, thin sets aside."""
    open_ = [c for c in conjuncts(wanted) if not implied(c, facts.also(given))]
    if not open_:
        return []
    there = facts.also(adjusted(given, facts, False))
    lacking = []
    # Each part may rely on the earlier ones, which say where its own terms are defined.
    for condition in open_:
        if not (implied(wide := adjusted(condition, facts, True), there) or shown(wide, there)):
            lacking.append(wide)
        there = there.also(adjusted(condition, facts, False))
    return lacking


def _plainly_within(side: Term, other: Term, facts: Facts) -> bool:
    """Whether the side has no finite value wherever the plain needs of the other fail."""
    given = plain_needs(side)
    for condition in _lacking(given, plain_needs(other), facts):
        there = facts.also(given, condition.negated())
        value, needs = closed_term(side, there, [], [])
        if not (is_infinite(value) or impossible(there.also(needs))):
            return False
    return True
