"""The value of an expression at exact points, to a given number of digits."""

import math
from collections.abc import Mapping, Sequence

import mpmath
import numpy as np
import sympy as sp
from mpmath import mpf

from numeric.approximation import Approximation
from numeric.arithmetic import Arb, Arithmetic, Double, Floats
from numeric.effort import Budget, OutOfReach
from numeric.frames import Frame
from numeric.inert import nesting
from numeric.stable import stabilised

Point = Mapping[sp.Symbol, sp.Expr]


def exact(number: mpf) -> sp.Rational:
    return sp.Rational(*map(int, mpmath.libmp.to_rational(number._mpf_)))


def frame_at(arithmetic: Arithmetic, points: Sequence[Point], nats: float, depth: float, budget: Budget) -> Frame:
    """A frame that holds the points. Call it inside the arithmetic's scope."""
    constants = Frame(arithmetic, {}, np.array([nats]), depth, budget)
    values = {symbol: np.concatenate([constants.value(p[symbol]) for p in points]) for symbol in points[0]}
    return Frame(arithmetic, values, np.full(len(points), nats), depth, budget)


def values_at(
    expression: sp.Expr, points: Sequence[Point], digits: int, budget: Budget | None = None, ceiling: float = math.inf
) -> list[mpf]:
    """The expression at each point: NaN where it is undefined, or where an integral in it does not converge.

    Integrals are good to `digits` relative to ∫|f| or to exp(-ceiling). The working precision is over twice that,
    against cancellation.
    """
    nats, budget = digits * math.log(10) + 2, budget or Budget()
    results = [mpmath.nan] * len(points)
    nested = nesting(expression)
    if nested > 1 and digits <= 6:
        results = _in_doubles(expression, points, nats, budget, ceiling)
    for boost in (1, 4, 16) if nested else (1, 4):
        missing = [i for i, result in enumerate(results) if mpmath.isnan(result)]
        if not missing:
            break
        depth = boost * (2.2 * nats + 20)
        arithmetic = Arb(math.ceil((depth + 20) / math.log(2)))
        with arithmetic.scope():
            frame = frame_at(arithmetic, [points[i] for i in missing], nats, depth, budget)
            frame.ceiling = ceiling
            for i, number in zip(missing, frame.values(stabilised(expression)), strict=True):
                results[i] = arithmetic.to_mpf(number)
    return results


def _in_doubles(expression: sp.Expr, points: Sequence[Point], nats: float, budget: Budget, ceiling: float) -> list[mpf]:
    arithmetic = Double()
    with arithmetic.scope():
        frame = frame_at(arithmetic, points, nats, 2.2 * nats + 20, budget)
        frame.ceiling = ceiling
        found = frame.values(stabilised(expression))
        return [mpf(float(x)) if math.isfinite(x) else mpmath.nan for x in found]


def evaluate(expression: sp.Expr, digits: int, budget: Budget | None = None) -> Approximation:
    """A number without free variables, to 10^-digits × max(1, |value|) unless its integrals cancel heavily."""
    (value,) = values_at(expression, [{}], digits + (3 if digits > 6 else 1), budget, ceiling=0)
    if not mpmath.isfinite(value):
        raise OutOfReach("it is undefined, or an integral in it does not converge")
    with mpmath.workprec(53):
        return Approximation(value, mpf(10) ** -digits * max(1, abs(value)) / 2)


def vanishing(functions: Sequence[sp.Expr], box: Mapping[sp.Symbol, Sequence[sp.Expr]]) -> tuple[sp.Expr, ...]:
    """Those that ball arithmetic cannot show to keep their sign while each variable stays between its two ends."""
    finite = {x: ends for x, ends in box.items() if all(end.is_finite for end in ends)}
    with (arithmetic := Arb(128)).scope():
        low, high = (
            frame_at(arithmetic, [{x: ends[i] for x, ends in finite.items()}], 3, 60, Budget()) for i in (0, 1)
        )
        balls = {x: np.array([low.value(x)[0].union(high.value(x)[0])]) for x in finite}
        frame = Frame(arithmetic, balls, low.nats, 60, Budget())
        known = (f for f in functions if f.free_symbols <= set(finite) and f.is_polynomial())
        signed = {f for f in known if not frame.value(f)[0].contains(0)}
    return tuple(f for f in functions if f not in signed)


def roughly(expression: sp.Basic, values: Mapping[sp.Symbol, Floats]) -> Floats:
    """The expression in doubles, for searches whose findings are confirmed afterwards."""
    arithmetic = Double()
    size = max((len(column) for column in values.values()), default=1)
    with arithmetic.scope():
        frame = Frame(arithmetic, values, np.full(size, 12.0), 60.0, Budget())
        return np.array(frame.values(stabilised(expression)), dtype=float)
