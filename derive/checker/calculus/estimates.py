"""Estimates, for what has no proved enclosure. The error is judged from how the last refinements differ."""

import time
from collections.abc import Callable
from itertools import pairwise

import mpmath
import sympy as sp
from flint import arb, ctx

from derive.checker.balls import Value
from derive.checker.calculus.quadrature import landmarks
from derive.checker.operators import OperatorValues
from derive.checker.terms import Integral, Point, written
from derive.errors import Undecided

_BITS, _GOAL, _FAIR, _LEVELS, _SECONDS = 192, 2.0**-52, 2.0**-12, 7, 4.0
_TERMS, _SERIES_GOAL = 60, 2.0**-34


class _Nested(OperatorValues):
    """Inner integrals are estimated too."""

    def __init__(self, point: Point, deadline: float) -> None:
        super().__init__(point)
        self.deadline = deadline

    def other(self, expression: sp.Expr) -> Value:
        return self.integral(expression) if isinstance(expression, Integral) else super().other(expression)

    def integral(self, operator: Integral) -> arb:
        x = operator.variable
        low, high = (arb(self.of(end)) for end in (operator.low, operator.high))
        way = -1 if low > high else 1
        low, high = (low, high)[::way]
        marks = (arb(self.of(mark)) for mark in landmarks(operator.body, x))
        cuts = [low, *sorted({mark.mid() for mark in marks if low < mark < high}), high]

        def f(place: arb) -> arb:
            if time.process_time() > self.deadline:
                raise Undecided("its numerical value takes too long to find")
            values = _Nested({**self.point, x: place}, self.deadline)
            return arb.nan() if values.holds(operator.needs) is False else arb(values.of(operator.body))

        return way * sum((_double_exponential(f, a, b) for a, b in pairwise(cuts)), arb(0))


def _double_exponential(f: Callable[[arb], arb], low: arb, high: arb) -> arb:
    """Takahasi and Mori's rule, on a range with a finite end. Not a number unless it settles."""

    def term(t: float) -> arb:
        growth, speed = (arb.pi() * arb(t).sinh()).exp(), arb.pi() * arb(t).cosh()
        if low.is_finite() and high.is_finite():
            share = growth / (1 + growth)
            return f((low + (high - low) * share).mid()) * (high - low) * speed * share / (1 + growth)
        root = growth.sqrt()
        return f((low + root if low.is_finite() else high - root).mid()) * root * speed / 2

    known, reach = {0.0: term(0.0)}, []
    for way in (-1, 1):
        for step in range(1, 9):
            edge = known[way * step / 2] = term(way * step / 2)
            if step > 2 and abs(edge) < _GOAL / 64 * max(abs(value).mid() for value in known.values()):
                break
        reach.append(way * step / 2)
    total, size = sum(known.values(), arb(0)) / 2, sum(map(abs, known.values()), arb(0)).mid() / 2
    cut_off, change = (abs(known[reach[0]]) + abs(known[reach[1]])).upper(), arb.pos_inf()
    for level in range(2, _LEVELS):
        step_size = 2.0**-level
        places = (reach[0] + step_size * i for i in range(1, int((reach[1] - reach[0]) / step_size), 2))
        total, before = total / 2 + step_size * sum(map(term, places)), total
        change = abs(total.mid() - before.mid()).upper()
        if size > 0 and not change > size * _GOAL**0.5:
            # Once it settles, each halving of the step about doubles the digits.
            change = (size * (change / size) ** 1.75).upper() if change > 0 else change
            break
    error = 4 * change + cut_off
    return total + arb(0, error.upper()) if error <= size * _FAIR else arb.nan()


def estimated_integral(operator: Integral) -> arb:
    with ctx.workprec(_BITS):
        found = _Nested({}, time.process_time() + _SECONDS).integral(operator)
    if not found.is_finite():
        raise Undecided(f"the numerical value of {written(operator)} does not settle")
    return found


def estimated_series(term: Callable[[int], arb]) -> arb:
    """The sum from 0 of a series known to converge, by Levin's transformation of two stretches of its terms."""
    with ctx.workprec(16 * _TERMS), mpmath.workprec(16 * _TERMS):
        values = [term(j) for j in range(2 * _TERMS)]
        if not all(value.rel_accuracy_bits() > 8 * _TERMS and value != 0 for value in values[_TERMS // 4 :]):
            raise Undecided("the terms of the series are not known well enough to extrapolate")
        found = []
        for skipped, count in ((_TERMS // 4, _TERMS // 2), (_TERMS, _TERMS // 2), (_TERMS, _TERMS)):
            terms = [mpmath.mpf(value.mid().str(300, radius=False)) for value in values[skipped : skipped + count]]
            limit, _ = mpmath.levin(method="levin", variant="u").update(terms)
            found.append(sum(values[:skipped], arb(str(limit))))
        error = 16 * max(abs(other - found[-1]).upper() for other in found[:-1])
        if not error < abs(found[-1]) * _SERIES_GOAL:
            raise Undecided("the numerical value of the series does not settle")
        return found[-1] + arb(0, error)
