"""Integrals, sums, limits and derivatives inside a larger expression: their proved values, and their balls."""

from functools import lru_cache

import sympy as sp
from flint import arb, ctx, fmpq

from derive.checker.balls import Value, Values
from derive.checker.conditions import Whole, Zero
from derive.checker.facts import Facts
from derive.checker.slopes import derivative, smooth
from derive.checker.terms import Derivative, Enclosure, Limit, Operator, Point, Shown, Undefined, has_infinity, written
from derive.errors import Undecided


def outermost(expression: sp.Basic) -> list[Operator]:
    """The operators that lie inside no other."""
    found, walk = dict[Operator, None](), sp.preorder_traversal(expression)
    for part in walk:
        if isinstance(part, Operator):
            found[part] = None
            walk.skip()
    return list(found)


def resolved(expression: sp.Expr, facts: Facts) -> Shown:
    """The expression with each operator replaced by its proved value. Raises `Undefined` or `Undecided`."""
    values = {operator: value_of(operator, facts) for operator in outermost(expression)}
    for operator, found in values.items():
        if has_infinity(found.value) and expression not in (operator, -operator):
            raise Undecided(f"{written(operator)} is infinite")
    reason = "; ".join(found.reason for found in values.values())
    return Shown(expression.xreplace({operator: found.value for operator, found in values.items()}), reason)


def value_of(operator: Operator, facts: Facts) -> Shown:
    found = _value_of(operator, facts.about(operator.free_symbols))
    if isinstance(found, Exception):
        raise found.with_traceback(None)
    return found


@lru_cache(maxsize=512)
def _value_of(operator: Operator, facts: Facts) -> Shown | Undefined | Undecided:
    # These call back here for the operators inside their own.
    from derive.checker.calculus import closed
    from derive.checker.limits import limit

    try:
        if isinstance(operator, Derivative):
            return _differentiated(operator, facts)
        return limit(operator, facts) if isinstance(operator, Limit) else closed(operator, facts)
    except (Undefined, Undecided) as failure:
        return failure


def _differentiated(operator: Derivative, facts: Facts) -> Shown:
    from derive.checker.calculus import differentiated
    from derive.checker.signs import shown

    x, at = operator.variable, operator.at
    body, near = operator.body, facts
    if at.is_Symbol and not at.is_integer and at not in body.free_symbols:
        # What is assumed of the point holds near it too, but for equations, and for the thin edge of a closed range.
        near = Facts(c for c in facts.conditions if not (c.has(at) and c.has(Zero, Whole)))
        body, x = body.xreplace({x: at}), at
    try:
        value, reason = resolved(body, near)
        if value.has(Operator):
            return Shown(differentiated(value, x, near).xreplace({x: at}), reason)
    except Undecided:
        return Shown(differentiated(body, x, near).xreplace({x: at}), "Leibniz's rule applies")
    if has_infinity(value):
        raise Undefined(f"{reason}, so there is no derivative")
    if value.has(sp.Piecewise, sp.floor) and not shown(smooth(value, x), near):
        raise Undecided(f"{written(value)} may have no derivative")
    return Shown(derivative(value, x).xreplace({x: at}), f"{reason}, which is then differentiated")


class OperatorValues(Values):
    """Values at an exact point, operators included. `undefined` gathers the arguments that one has no value."""

    def __init__(self, point: Point) -> None:
        super().__init__(point)
        self.rigorous = True
        self.undefined: list[str] = []

    def other(self, expression: sp.Expr) -> Value:
        if not isinstance(expression, Operator):
            return arb.nan()
        exact = {symbol: _exact(self.point[symbol]) for symbol in expression.free_symbols if symbol in self.point}
        operator = expression.xreplace(exact)
        if operator.free_symbols:
            return arb.nan()
        try:
            found = self._enclosed(operator)
        except Undefined as reason:
            self.undefined.append(str(reason))
            return arb.nan()
        except Undecided:
            return arb.nan()
        self.rigorous &= found.rigorous
        return found.ball

    def _enclosed(self, operator: Operator) -> Enclosure:
        from derive.checker.calculus import enclose
        from derive.checker.limits import estimate

        if not isinstance(operator, Limit | Derivative):
            return enclose(operator, ctx.prec)
        try:
            return Enclosure(self.of(value_of(operator, Facts()).value), True)
        except Undecided:
            if isinstance(operator, Limit):
                return Enclosure(estimate(operator), False)
            return Enclosure(_difference_quotient(operator), False)


def _exact(value: Value) -> sp.Expr:
    if not isinstance(value, arb | fmpq):
        return sp.S.One * value
    fraction = value.mid().fmpq() if isinstance(value, arb) else value
    return sp.Rational(int(fraction.p), int(fraction.q))


def _difference_quotient(operator: Derivative) -> arb:
    """Central differences at two steps, whose disagreement is the error."""
    size, estimates = abs(operator.at) or 1, []
    for step in (sp.Rational(1, 2**20) * size, sp.Rational(1, 2**24) * size):
        above, below = (value_at(operator.body, {operator.variable: operator.at + s}, 128).ball for s in (step, -step))
        estimates.append((above - below) / Values({}).of(2 * step))
    return estimates[1] + arb(0, (estimates[0] - estimates[1]).abs_upper())


def value_at(expression: sp.Expr, point: Point | None = None, bits: int = 128) -> Enclosure:
    with ctx.workprec(bits):
        values = OperatorValues(point or {})
        return Enclosure(arb(values.of(expression)), values.rigorous)
