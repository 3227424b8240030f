"""Values along sequences that tend to the point, and limits estimated from them."""

import time
from collections.abc import Iterator
from functools import lru_cache, partial

import sympy as sp
from flint import arb, ctx

from derive.algebra.patience import attempt
from derive.checker.balls import ball, holds
from derive.checker.closing import plain_needs
from derive.checker.limits.paths import Route, routes
from derive.checker.limits.trends import LEAST, Values, limit_of
from derive.checker.operators import outermost, value_at
from derive.checker.terms import Approach, Integral, Limit, Operator, Sum, Term, written
from derive.errors import Undecided

BITS = 256
"""For the extrapolation."""
_WORKING_BITS, _ACCURATE_BITS = (96, 192, 384, 768), 26
_STRIDES, _LENGTH = (4, 2, 1), 13
"""t grows by 2^stride. Shorter strides are for formulas that are too slow to evaluate far out."""
_SECONDS, _SECONDS_FOR_A_VALUE = 3.0, 1.5
_FAR, _LARGEST_EXACT = sp.Integer(6) * 2**200, 10**4


def estimate(operator: Limit) -> arb:
    """A ball whose radius is a guess, from the agreement of extrapolations along different sequences."""
    if (found := _estimate(operator)) is None:
        raise Undecided(f"the values of {written(operator.body)} do not settle")
    return found


@lru_cache(maxsize=64)
def _estimate(operator: Limit) -> arb | None:
    approach, ends = Approach(operator.variable, operator.point, operator.side), []
    with ctx.workprec(BITS):
        for route in routes(approach, operator.needs):
            ladder = Ladder(operator.body, approach, route)
            if holds(plain_needs(Term(operator.body, operator.needs)), ladder.far) is False:
                continue
            for sequence in ladder.sequences():
                if (end := limit_of(sequence)) is None:
                    return None
                ends.append(end)
        if not ends or not all(end.overlaps(ends[0]) for end in ends):
            return None
        return max(ends, key=lambda end: end.rad()).union(ends[0])


def _largest_number(f: sp.Basic) -> float:
    """In bits, of a constant, its inverse or its denominator."""
    numbers = (g for g in sp.preorder_traversal(f) if isinstance(g, sp.Expr) and g.is_number)
    sizes = (arb(max(abs(g.p), g.q)) if g.is_Rational else abs(ball(g)) for g in numbers)
    return max((abs(float(size.log())) / 0.693 for size in sizes if size.is_finite() and size > 0), default=0.0)


def _with_factors_outside(operator: Operator) -> sp.Expr:
    """Outside it they are balls. Inside, SymPy would work out 2^n or n! exactly."""
    if not isinstance(operator, Integral | Sum):
        return operator
    outside, inside = operator.body.as_independent(operator.variable, as_Add=False)
    for factor in sp.Mul.make_args(inside):
        base, power = factor.as_base_exp()
        if (c := abs(base.as_coeff_Mul()[0])) != 1 and not power.has(operator.variable):
            outside, inside = outside * c**power, inside / factor * (base / c) ** power
    return outside * type(operator)(inside, *operator.args[1:])


def _exact_sizes(operator: Operator) -> Iterator[sp.Expr]:
    """Parts that must stay small, as the numbers that SymPy makes of them have so many digits."""
    for node in operator.body.atoms(sp.Pow, sp.exp, sp.factorial, sp.gamma, sp.loggamma, sp.harmonic, sp.polygamma):
        if isinstance(node, sp.exp):
            terms = (term.as_independent(sp.log) for term in sp.Add.make_args(sp.expand_mul(node.exp)))
            yield from (size for size, log in terms if log.has(sp.log) and not log.has(operator.variable))
        elif not node.is_Pow:
            yield node.args[-1]
        elif abs(node.base.as_independent(operator.variable, as_Add=False)[0]) != 1:
            yield node.exp
    yield from (node.args[1] for node in operator.body.atoms(sp.binomial))


class Ladder:
    """Enclosures of f as t grows. One below `negligible` need not have any true digit."""

    def __init__(self, f: sp.Expr, approach: Approach, route: Route) -> None:
        self.approach, self.route = approach, route
        self.f = f.xreplace({operator: _with_factors_outside(operator) for operator in outermost(f)})
        operators = self.f.atoms(Operator)
        self.reach = max(_largest_number(f), *(2 * _largest_number(operator) for operator in operators), 0) + 3
        """A constant c can hide the true behaviour until t is c or c², so t must pass 2^reach."""
        self.negligible = arb(2) ** -int(50 + 2 * min(self.reach, 1000))
        self.far = {approach.variable: self.place(_FAR)}
        self._sizes = [size for operator in operators for size in _exact_sizes(operator) if size.has(approach.variable)]
        self._values: dict[sp.Expr, arb | None] = {}

    def place(self, t: sp.Expr) -> sp.Expr:
        point, side = self.approach.point, self.route.side
        return -side * t if point.is_infinite else point + side / t

    def sequences(self) -> Iterator[Values]:
        """Two that no short period fits. One that does not get far enough is empty."""
        strides, top = list(_STRIDES), _STRIDES[0] * _LENGTH
        for start, shift in ((6, 0), (5, 1)) if self.route.modulus else ((6, 0), (sp.Rational(61, 11), 0)):
            while strides:
                found, top = self._climb(start, shift, range(0, min(top, strides[0] * _LENGTH), strides[0]))
                if len(found.values) >= LEAST + 2 * (strides[0] > 1):
                    break
                strides.pop(0)
            yield found if strides and found.logs[-1] > 0.693 * self.reach else Values([], [])

    def _climb(self, start: sp.Expr, shift: int, rungs: range) -> tuple[Values, int]:
        """The values, and the rung that was out of reach. The first rungs may lie outside the domain."""
        values, logs, effort, deadline = list[arb](), list[arb](), 0, time.process_time() + _SECONDS
        for k in rungs:
            t = start * sp.Integer(2) ** k + shift
            if t not in self._values:
                if time.process_time() > deadline:
                    return Values(values, logs), k
                self._values[t], effort = self._value(self.place(t), effort)
            if (value := self._values[t]) is not None:
                values.append(value)
                logs.append(ball(sp.log(start * sp.Integer(2) ** k), bits=BITS))
            elif values or k >= 8:
                return Values(values, logs), k
        return Values(values, logs), rungs.stop

    def _value(self, place: sp.Expr, effort: int) -> tuple[arb | None, int]:
        x = self.approach.variable
        if any(abs(ball(size, {x: place})) > _LARGEST_EXACT for size in self._sizes):
            return None, effort
        f, point = (self.f, {x: place}) if place.is_Rational else (self.f.xreplace({x: place}), {})
        for tried in range(effort, len(_WORKING_BITS)):
            found = attempt(partial(value_at, f, point, _WORKING_BITS[tried]), _SECONDS_FOR_A_VALUE)
            # An estimate of an integral may have missed a peak, and would go on missing it.
            if found is None or not found.rigorous or (found.ball.is_nan() and tried > effort):
                break
            value = found.ball
            if value.is_finite() and (value.rel_accuracy_bits() > _ACCURATE_BITS or abs(value) < self.negligible):
                return value, tried
        return None, effort
