"""A claim tried at one exact point."""

from dataclasses import dataclass, replace
from typing import Literal

import sympy as sp
from flint import arb, ctx, fmpq

from derive.checker.balls import BITS, Value, holds, sign
from derive.checker.closing import Closed, is_infinite, plain_needs
from derive.checker.conditions import FALSE, Condition, Exists
from derive.checker.facts import Facts
from derive.checker.identities import vanishes
from derive.checker.operators import OperatorValues, outermost
from derive.checker.terms import Claim, Derivative, Operator, Point, Term

ALLOWED = {"=": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}
"""The signs of left - right under each relation."""
Outcome = Literal["holds", "level", "fails", "lopsided", "neither", "unknown"]
"""level: the sides agree as far as the balls can tell. lopsided: one side alone has a value."""
_OPERATOR_BITS = (96, 256)
_LEAST_AGREEMENT = 1e-12


@dataclass(frozen=True)
class Trial:
    """A side with no value is None. `divergence` is the argument, if that is for want of convergence."""

    point: Point
    outcome: Outcome
    left: Value = None
    right: Value = None
    gap: Value = None
    rigorous: bool = True
    divergence: str = ""


class _Sides(OperatorValues):
    def __init__(self, point: Point) -> None:
        super().__init__(point)
        self._without: set[sp.Basic] = set()
        self.divergence = ""

    def other(self, expression: sp.Expr) -> Value:
        count, value = len(self.undefined), super().other(expression)
        if len(self.undefined) > count:
            self._without.add(expression)
            self.divergence = self.divergence if isinstance(expression, Derivative) else self.undefined[-1]
        return value

    def holds(self, condition: Condition) -> bool | None:
        if isinstance(condition, Exists):
            value = self.of(condition.args[0])
            # An infinite value counts, in the extended reals.
            return False if condition.args[0] in self._without else None if _is_nan(value) else True
        return super().holds(condition)

    def side(self, term: Term, plain: bool | None) -> Value:
        """None if it has no value, and not a number if that is unknown."""
        defined = plain and self.holds(term.needs)
        if not defined:
            return None if defined is False else arb.nan()
        return self.of(term.value)


def _is_nan(value: Value) -> bool:
    return isinstance(value, arb) and not value.is_finite() and not (value.is_exact() and not value.is_nan())


def is_finite(value: Value) -> bool:
    return isinstance(value, fmpq) or (value is not None and bool(value.is_finite()))


class Trials:
    """Tries one claim, by its closed form where that stands for it. It is `stated` if it names an infinite value."""

    def __init__(self, claim: Claim, closed: Closed) -> None:
        self.claim, self.closed = claim, closed
        self.stated = is_infinite(claim.left.value) or is_infinite(claim.right.value)
        self.costly = any(outermost(part) for part in (*closed.claim.left, *closed.claim.right))
        self._forms = {form: (_gap(form), plain_needs(form.left), plain_needs(form.right))
                       for form in (claim, closed.claim)}  # fmt: skip

    def at(self, point: Point, most: int = BITS[1]) -> Trial:
        inside = holds(self.closed.where, point)
        claim = self.closed.claim if inside else self.claim
        steps = [b for b in (*BITS, 8 * BITS[-1]) if b <= most]
        if self.costly or not inside:
            steps = list(_OPERATOR_BITS[: 1 + (most > BITS[1])])
        best = Trial(point, "unknown")
        for bits in steps:
            with ctx.workprec(bits):
                found = self._once(claim, point)
            best = best if found.outcome == "unknown" else found
            if found.outcome not in ("level", "unknown"):
                break
        if best.outcome == "level" and 0 not in ALLOWED[claim.relation] and self._is_equal(claim, point):
            return replace(best, outcome="fails", gap=fmpq(0), rigorous=True)
        return best

    def _is_equal(self, claim: Claim, point: Point) -> bool:
        gap = self._forms[claim][0]
        modest = all(value.is_Rational is not True or max(abs(value.p), value.q) < 1000 for value in point.values())
        return modest and not gap.has(Operator) and bool(vanishes(gap.xreplace(point), Facts(), 0.3))

    def _once(self, claim: Claim, point: Point) -> Trial:
        values, (difference, *needs) = _Sides(point), self._forms[claim]
        plain = [values.holds(each) for each in needs]
        left, right = values.side(claim.left, plain[0]), values.side(claim.right, plain[1])
        outcome: Outcome
        gap, divergence = None, values.divergence
        if claim is not self.claim and FALSE in (claim.left.needs, claim.right.needs):
            divergence = "; ".join(self.closed.reasons)
        if _is_nan(left) or _is_nan(right):
            outcome = "unknown"
        elif left is None or right is None:
            outcome = "lopsided" if is_finite(left) or is_finite(right) or (self.stated and divergence) else "neither"
        else:
            gap = _difference(values, difference, left, right)
            outcome = self._compared(left, right, gap)
        return Trial(point, outcome, left, right, gap, values.rigorous, divergence)

    def _compared(self, left: Value, right: Value, gap: Value) -> Outcome:
        if not (is_finite(left) or is_finite(right) or self.stated):
            return "neither"
        if (found := sign(gap)) is not None:
            return "holds" if found in ALLOWED[self.claim.relation] else "fails"
        size = arb(abs(left) + abs(right))
        close = gap.is_finite() and gap.abs_upper() < _LEAST_AGREEMENT * (1e-8 if size.contains(0) else size)
        return "level" if close else "unknown"


def _gap(claim: Claim) -> sp.Expr:
    return claim.left.value - claim.right.value


def _difference(values: _Sides, difference: sp.Expr, left: Value, right: Value) -> Value:
    if is_finite(left) and is_finite(right):
        # SymPy has cancelled what the sides share, which saves precision.
        found = values.of(difference)
        return found if is_finite(found) else left - right
    ends = [0 if is_finite(side) else sign(side) or 0 for side in (left, right)]
    return fmpq(ends[0] - ends[1])
