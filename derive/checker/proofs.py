"""Proofs that two sides are related wherever both have a value."""

from dataclasses import replace

import sympy as sp

from derive.checker.anchors import bounds
from derive.checker.balls import decimal
from derive.checker.candidates import finite_set
from derive.checker.closing import is_infinite
from derive.checker.conditions import NonNegative, Zero, branches, compared
from derive.checker.facts import Facts, in_order
from derive.checker.identities import ALGEBRA
from derive.checker.inequalities import POLYNOMIALS
from derive.checker.reals import functions_bounded, impossible
from derive.checker.search import Search
from derive.checker.signs import shown
from derive.checker.terms import Claim, Term, written
from derive.checker.trials import ALLOWED

_FIRST_INTEGERS = (1, 2, 5, 12)


def relation_shown(claim: Claim, facts: Facts, seconds: float) -> str | None:
    left, right = claim.left.value, claim.right.value
    there = facts.also(claim.left.needs, claim.right.needs)
    if any(_may_be_infinite(side) for side in (left, right)):
        return _in_extended_reals(claim, there, seconds)
    if left == right:
        return ALGEBRA if 0 in ALLOWED[claim.relation] else None
    condition = compared(left, claim.relation, right)
    reason = shown(condition, there, seconds)
    if reason and "real polynomials" in reason and (names := functions_bounded(condition, there)):
        reason += f", given the standard bounds on {' and '.join(names)}"
    if reason and reason.startswith(("it is ", "it has", "its ", "each of its", "interval", "for ", "taking")):
        # These speak of "it", the difference.
        order = "right - left" if claim.relation[0] == "<" else "left - right"
        return reason if reason == "it is assumed" else f"consider {order}: {reason}"
    return reason


def _may_be_infinite(side: sp.Expr) -> bool:
    return is_infinite(side) or (isinstance(side, sp.Piecewise) and any(_may_be_infinite(v) for v, _ in side.args))


def _in_extended_reals(claim: Claim, facts: Facts, seconds: float) -> str | None:
    for side in (claim.left, claim.right):
        if isinstance(side.value, sp.Piecewise) and _may_be_infinite(side.value):
            reasons = []
            for value, taken in branches(side.value):
                term = Term(value, side.needs)
                case = replace(claim, left=term) if side is claim.left else replace(claim, right=term)
                reasons += [] if impossible(facts.also(taken)) else [relation_shown(case, facts.also(taken), seconds)]
            return max(filter(None, reasons), key=len, default=POLYNOMIALS) if all(reasons) else None
    left, right = (int(sp.sign(side.value)) if is_infinite(side.value) else 0 for side in (claim.left, claim.right))
    return "so it holds in the extended reals" if sp.sign(left - right) in ALLOWED[claim.relation] else None


def by_trials(search: Search) -> str | None:
    """For a claim about one point, or a few."""
    points = finite_set(search.facts, search.claim.symbols, 30 if search.trials.costly else 2000)
    for point in points or ():
        if not ((trial := search.trial(point)).rigorous and trial.outcome in ("holds", "neither")):
            return None
    if not points or not search.agreeing:
        return None
    if len(points) > 1:
        return f"exact or ball arithmetic confirms it at each of its {len(points)} points"
    if trial.gap == 0:
        return "the sides are equal, in exact arithmetic"
    return f"in ball arithmetic, the left side is {decimal(trial.left)} and the right side is {decimal(trial.right)}"


def by_first_integers(claim: Claim, facts: Facts, seconds: float) -> str | None:
    """The first few values of a whole variable one by one, since an argument by calculus may fail between them."""
    there = facts.also(claim.left.needs, claim.right.needs)
    for n in (symbol for symbol in in_order(claim.symbols) if symbol.is_integer):
        for start in [end for end, _ in bounds(n, there)[0] if end.is_Integer][:1]:
            done = 0
            for count in _FIRST_INTEGERS:
                cases = [facts.also(Zero(n - start - k)) for k in range(done, count)]
                if not all(impossible(case) or relation_shown(claim, case, seconds / 4) for case in cases):
                    break
                done = count
                if reason := relation_shown(claim, facts.also(NonNegative(n - start - count)), seconds):
                    return f"each {written(n)} below {start + count} is checked singly, and from there on, {reason}"
    return None
