"""Limits estimated from values along sequences, for formulas that have no known expansion."""

import time
from collections.abc import Callable, Iterator
from itertools import pairwise

import sympy as sp
from flint import arb, ctx

from derive.checker.limits.paths import Route, routes
from derive.checker.terms import Approach, Limit, Point, written
from derive.errors import Undecided

Evaluate = Callable[[sp.Expr, Point, int], arb]

_BITS = 192
_LENGTH, _LEAST = 15, 7
_SECONDS = 2.0
_SHRINKING = 0.87
"""Steps must shrink at least this fast when t doubles, as they do for errors like t^(-1/5)."""


def estimate(operator: Limit, evaluate: Evaluate) -> arb:
    """A ball whose radius is a guess, from the agreement of extrapolations along different sequences."""
    approach = Approach(operator.variable, operator.point, operator.side)
    ends = []
    for route in routes(approach, operator.needs):
        for values in sequences(operator.body, approach, route, evaluate):
            if values and (end := extrapolated(values)) is not None:
                ends.append(end)
            elif values or approach.side:
                raise Undecided(f"the values of {written(operator.body)} do not settle")
    if not ends or not all(end.overlaps(ends[0]) for end in ends):
        raise Undecided(f"the values of {written(operator.body)} do not settle")
    with ctx.workprec(_BITS):
        return max(ends, key=lambda end: end.rad()).union(ends[0])


def sequences(f: sp.Expr, approach: Approach, route: Route, evaluate: Evaluate) -> Iterator[list[arb]]:
    """Values as t doubles, along two sequences that no short period fits. They stop where digits or time run out."""
    for start in (6, 5) if route.modulus else (sp.Integer(6), sp.Rational(61, 7)):
        values: list[arb] = []
        end = time.process_time() + _SECONDS
        for k in range(_LENGTH):
            t = start * sp.Integer(2) ** k + (start == 5)
            place = -route.side * t if approach.point.is_infinite else approach.point + route.side / t
            value = evaluate(
                f.xreplace({approach.variable: place}) if not place.is_Rational else f,
                {approach.variable: place},
                _BITS,
            )
            if not value.is_finite() or (
                values and not value.rad() < 1e-6 * max(abs(v).mid() for v in (value, *values))
            ):
                if values:
                    break
                continue
            values.append(value)
            if len(values) >= _LEAST and time.process_time() > end:
                break
        yield values


def extrapolated(values: list[arb]) -> arb | None:
    """The limit by Wynn's ε algorithm, if the steps shrink geometrically. It removes errors like t^-a ln^k t."""
    if len(values) < _LEAST:
        return None
    with ctx.workprec(_BITS):
        steps = [b - a for a, b in pairwise(values)]
        if any(b.abs_lower() > _SHRINKING * a.abs_upper() for a, b in pairwise(steps[-4:])):
            return None
        best = values[-1] + arb(0, (steps[-1].abs_upper() + steps[-2].abs_upper()) / (1 - _SHRINKING))
        before, column = [arb(0)] * len(values), values
        for order in range(1, len(values) - 2):
            before, column = column, [c + 1 / (b - a) for c, (a, b) in zip(before[1:], pairwise(column), strict=False)]
            if order % 2 == 0 and all(value.is_finite() for value in column[-3:]):
                spread = (column[-1] - column[-2]).abs_upper() + (column[-2] - column[-3]).abs_upper()
                guess = column[-1] + arb(0, 10 * spread)
                if guess.rad() < best.rad() and guess.overlaps(best):
                    best = guess
        return best
