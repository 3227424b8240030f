"""A claim without parameters, judged by its values far along the approach where no expansion is known."""

import sympy as sp
from flint import ctx

from derive.checker.balls import ball, decimal, holds
from derive.checker.closing import plain_needs
from derive.checker.conditions import Condition, all_of
from derive.checker.limits.comparisons import ALLOWED, Outcome, explicit, remainders
from derive.checker.limits.estimates import BITS, Ladder
from derive.checker.limits.paths import Route, routes
from derive.checker.limits.trends import Trend, Values, leading_term, trend_of
from derive.checker.operators import value_at
from derive.checker.terms import BigO, Claim, Remainder, written
from derive.errors import Undecided


def by_numbers(claim: Claim, assumed: Condition) -> Outcome:
    """Raises `Undecided` unless sequences on each side show one clear behaviour."""
    assert claim.approach is not None
    needs = all_of(claim.left.needs, claim.right.needs, assumed)
    with ctx.workprec(BITS):
        tests = [_Test(claim, route) for route in routes(claim.approach, needs)]
        outcomes = []
        for test in (test for test in tests if test.applies(assumed)):
            if not (found := test.outcome()).holds:
                return found
            outcomes.append(found)
    if not outcomes:
        raise Undecided("neither side is defined near the point")
    return outcomes[0]._replace(reason=outcomes[0].reason + ", and likewise on the other side" * (len(outcomes) > 1))


def _unit(claim: Claim) -> tuple[sp.Expr, str]:
    """What left - right is measured by, and whether it must be O or o of that, or just have a sign."""
    right = claim.right.value
    if claim.left.value.has(Remainder):
        raise Undecided("a remainder on the left has no values")
    if not (rests := remainders(right)):
        return (right, "o") if claim.relation == "~" else (sp.S.One, "")
    marks = {rest: sp.Dummy() for rest in rests}
    factors = [right.xreplace(marks).diff(mark) for mark in marks.values()]
    sizes = [factor * rest.scale for factor, rest in zip(factors, rests, strict=True)]
    if any(size.has(Remainder, *marks.values()) for size in sizes) or len(set(map(type, rests))) > 1:
        raise Undecided("its remainders are not simply added")
    return sizes[0] if len(sizes) == 1 else sp.Add(*map(sp.Abs, sizes)), "O" if isinstance(rests[0], BigO) else "o"


class _Test:
    def __init__(self, claim: Claim, route: Route) -> None:
        assert claim.approach is not None
        self.claim, self.x = claim, claim.approach.variable
        self.unit, self.kind = _unit(claim)
        self.gap = claim.left.value - explicit(claim.right.value)
        self.ladder = Ladder(sp.Mul(self.gap, 1 / self.unit, evaluate=False), claim.approach, route)

    def applies(self, assumed: Condition) -> bool:
        needs = map(plain_needs, (self.claim.left, self.claim.right))
        inside, *defined = (holds(condition, self.ladder.far) for condition in (assumed, *needs))
        if inside is False or defined == [False, False]:
            return False
        if assumed.has(sp.sin, sp.cos, sp.floor) or not (inside and all(defined)):
            raise Undecided("the sides were not shown to be defined near the point")
        return True

    def outcome(self) -> Outcome:
        found = []
        for sequence in self.ladder.sequences():
            level = len(sequence.values) > 3 and all(abs(v) < self.ladder.negligible for v in sequence.values[-3:])
            trend = trend_of(sequence) if sequence.values and not sequence.values[-1].contains(0) else None
            if trend is None and not level:
                raise Undecided("its values show no clear trend" if sequence.values else "its values are out of reach")
            found.append((trend or Trend(-1, 0), sequence))
        verdicts = {self._is_met(trend, sequence) for trend, sequence in found}
        if len(verdicts) > 1:
            raise Undecided("its values differ from one sequence to another")
        trend, sequence = found[0]
        return Outcome(met := verdicts.pop(), self._told(trend, sequence), "" if met else self._repair(trend, sequence))

    def _is_met(self, trend: Trend, sequence: Values) -> bool:
        allowed = ALLOWED.get(self.claim.relation, (0,))
        if self.kind and trend.growth <= (0 if self.kind == "O" else -1):
            return True
        if not trend.sign:
            if allowed == (0,) and all(value.contains(0) for value in sequence.values):
                return True
            raise Undecided("the sides are too close to be told apart")
        unit = value_at(self.unit, {self.x: self._last(sequence)}).ball
        if unit.contains(0):
            raise Undecided("the sign of the remainder's size is not known")
        return trend.sign * (1 if unit > 0 else -1) in allowed

    def _last(self, sequence: Values) -> sp.Expr:
        return self.ladder.place(sp.Integer(round(float(sequence.logs[-1].exp()))))

    def _told(self, trend: Trend, sequence: Values) -> str:
        name, point = written(self.x), self.ladder.approach.point
        far = ball(self._last(sequence) - (0 if point.is_infinite else point))
        distance = name if point.is_infinite else written(self.x - point)
        where = f"at {len(sequence.values)} points on each of two sequences, as far as {distance} = {decimal(far, 2)}"
        unit = written(self.unit) if self.unit.is_Atom else f"({written(self.unit)})"
        ratio = "left/right - 1" if self._is_ratio else f"(left - right)/{unit}" if self.unit != 1 else "left - right"
        if trend.limit is not None:
            return f"{where}, {ratio} settles at {decimal(trend.limit, 6)}"
        last = decimal(sequence.values[-1], 3)
        return f"{where}, {ratio} {'grows without bound' if trend.growth > 0 else 'falls towards 0'}, reaching {last}"

    @property
    def _is_ratio(self) -> bool:
        return self.claim.relation == "~" and not self.claim.right.value.has(Remainder)

    def _repair(self, trend: Trend, sequence: Values) -> str:
        if self._is_ratio and trend.limit is not None and abs(trend.limit + 1) > 1e-3:
            return f"The right side lacks a factor of about {decimal(trend.limit + 1, 6)}"
        if self.claim.relation not in ("=", "~"):
            return ""
        ratios = Values([v + 1 for v in sequence.values], sequence.logs) if self._is_ratio else sequence
        if (found := leading_term(ratios)) is None:
            return ""
        point, side = self.ladder.approach.point, self.ladder.route.side
        t = -side * self.x if point.is_infinite else 1 / (side * (self.x - point))
        size = self.unit * t ** sp.Rational(*found[1]) * sp.log(t) ** sp.Rational(found[2])
        number, size = decimal(found[0], 6), f"({written(size)})" if size.is_Add else written(size)
        term = number if size == "1" else {"1": "", "-1": "-"}.get(number, f"{number}*") + size
        return f"The left side is about {term}" if self._is_ratio else f"The next term is about {term}"
