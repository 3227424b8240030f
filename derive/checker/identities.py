"""Proofs that an expression is zero wherever it is defined."""

import sympy as sp

from derive.algebra.patience import attempt
from derive.checker.balls import ball, sign
from derive.checker.conditions import Condition, NonNegative, NonZero, Positive, Zero, branches, needs_of
from derive.checker.facts import Facts
from derive.checker.normal import Normal, UnknownSign
from derive.checker.points import samples
from derive.checker.reals import implied, impossible
from derive.checker.terms import Operator, has_infinity, written

ALGEBRA = "the difference of the sides reduces to 0 by exact algebra"
_MOST_SPLITS = 5


def vanishes(expression: sp.Expr, facts: Facts, seconds: float = 5.0) -> str | None:
    """The argument that the expression is 0 at every point of the facts at which it is defined."""
    if expression == 0:
        return ALGEBRA
    if expression.is_Rational or expression.has(sp.nan, sp.zoo) or has_infinity(expression):
        return None
    facts = facts.about(expression.free_symbols)
    if any(sign(ball(expression, point)) for point in samples(facts, expression.free_symbols, 3)):
        return None
    splits: list[sp.Expr] = []
    if not attempt(lambda: _is_zero(expression, facts.also(needs_of(expression)), _MOST_SPLITS, splits), seconds):
        return None
    cases = " and ".join(list(dict.fromkeys(map(written, splits)))[:3])
    return f"{ALGEBRA}, for each sign of {cases}" if splits else ALGEBRA


def possible_signs(expression: sp.Expr, facts: Facts) -> frozenset[int]:
    """A set that holds every sign the expression takes."""
    from derive.checker.signs import shown  # the two provers call each other on smaller problems

    if not expression.free_symbols and (known := sign(ball(expression, bits=512))) is not None:
        return frozenset({known})
    if expression.is_Symbol and expression.is_positive:
        return frozenset({1})
    facts = facts.about(expression.free_symbols)
    seen = {sign(ball(expression, point)) for point in samples(facts, expression.free_symbols, 8)}
    tests: dict[int, Condition] = {1: NonNegative(-expression), -1: NonNegative(expression), 0: NonZero(expression)}
    signs = {s for s, test in tests.items() if s in seen or not implied(test, facts)}
    for s in (1, -1):
        if seen == {s} and signs != {s} and not _is_algebraic(expression):
            strict, weak = Positive(s * expression), NonNegative(s * expression)
            signs = {s} if shown(strict, facts, 0.5) else signs - {-s} if shown(weak, facts, 0.5) else signs
    return frozenset(signs)


def _is_algebraic(expression: sp.Expr) -> bool:
    return not expression.atoms(sp.Function) and all(power.exp.is_Rational for power in expression.atoms(sp.Pow))


def _is_zero(expression: sp.Expr, facts: Facts, depth: int, splits: list[sp.Expr]) -> bool:
    values, facts = facts.solved
    expression = expression.xreplace(values)
    if expression == 0 or impossible(facts):
        return True
    if expression.has(sp.nan, sp.zoo):
        return False
    for choice in _choices(expression):
        cases = ((expression.xreplace({choice: value}), facts.also(taken)) for value, taken in branches(choice))
        return all(_is_zero(case, there.also(needs_of(case)), depth, splits) for case, there in cases)
    try:
        if Normal(lambda factor: possible_signs(factor, facts)).is_zero(expression):
            return True
    except UnknownSign as unknown:
        factor = unknown.factor
        cases_of_sign = (Positive(factor), Positive(-factor), Zero(factor))
        fresh = depth and not set(cases_of_sign) & set(facts.conditions)
        if fresh and all(_is_zero(expression, facts.also(case), depth - 1, splits) for case in cases_of_sign):
            splits.append(factor)
            return True
    return implied(Zero(expression), facts) or _is_algebraic_zero(expression)


def _choices(expression: sp.Expr) -> list[sp.Piecewise]:
    """The outermost `where`, if there is one outside all operators."""
    walk = sp.preorder_traversal(expression)
    for part in walk:
        if isinstance(part, sp.Piecewise):
            return [part]
        if isinstance(part, Operator):
            walk.skip()
    return []


def _is_algebraic_zero(constant: sp.Expr) -> bool:
    if not constant.is_number or not constant.is_algebraic or not ball(constant, bits=1024).contains(0):
        return False
    return bool(sp.minimal_polynomial(constant, sp.Dummy()).is_Symbol)
