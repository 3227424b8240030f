"""A costly potential in two variables that vanishes on lines parallel to the axes alone, as a cheap formula.

It is Π |x - c|^p times a smooth positive function, whose logarithm a Chebyshev series holds. Each power p is measured.
"""

import math
from dataclasses import dataclass

import numpy as np
import sympy as sp
from numpy.polynomial import chebyshev

from numeric.arithmetic import Floats, Numbers
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import values_at
from numeric.problem import Axis, Problem

_COUNTS, _TOLERANCE = (12, 28), 2e-5
_NEAR = sp.Rational(1, 10**6)


@dataclass(frozen=True, eq=False)
class Planes:
    """For each axis: its ends, and the place and power of each zero. `error` bounds that of ln U."""

    ends: tuple[tuple[float, float], ...]
    zeros: tuple[dict[sp.Rational, int], ...]
    series: Floats
    error: float

    def logs(self, *places: Numbers) -> Floats:
        """ln U, at points whose coordinates have as many digits as their distance from a zero needs."""
        units = (
            (2 * x.astype(float) - low - high) / (high - low) for x, (low, high) in zip(places, self.ends, strict=True)
        )
        total: Floats = chebyshev.chebval2d(*units, self.series)  # type: ignore[call-overload]
        for x, zeros in zip(places, self.zeros, strict=True):
            for c, power in zeros.items():
                total += power * np.log(abs((x * c.q - c.p).astype(float) / c.q))
        return total


def planes_of(problem: Problem) -> Planes | None:
    """None unless it has this form, with a line in each direction or a power above 2."""
    axes = problem.axes
    if not all(end.is_Rational for axis in axes for end in (axis.low, axis.high)):
        return None
    try:
        zeros = tuple(_zeros(problem, axis, other) for axis, other in (axes, axes[::-1]))
        if not (all(zeros) or any(power > 2 for each in zeros for power in each.values())):
            return None
        for count in _COUNTS:
            if (found := _fitted(problem, zeros, count)).error < _TOLERANCE:
                return found
    except OutOfReach:
        pass
    return None


def _logs(problem: Problem, points: list[dict[sp.Symbol, sp.Expr]]) -> Floats:
    values = np.array([float(u) for u in values_at(problem.potential, points, 8, Budget(2e7))])
    if not ((values > 0) & (values < math.inf)).all():
        raise OutOfReach("the potential is not positive and finite")
    return np.asarray(np.log(values), dtype=float)


def _zeros(problem: Problem, axis: Axis, other: Axis) -> dict[sp.Rational, int]:
    x, found = axis.variable, {}
    lines = [f for f in problem.marks if f.free_symbols == {x} and f.diff(x).is_Rational]
    for c in {sp.S.Zero, axis.low, axis.high, *(-f.subs(x, 0) / f.diff(x) for f in lines)}:
        if c.is_Rational and axis.low <= c <= axis.high:
            step = (axis.high - axis.low) * (-1 if c == axis.high else 1)
            aside = {other.variable: other.low + (other.high - other.low) * sp.Rational(71, 97)}
            near, nearer = _logs(problem, [aside | {x: c + step * _NEAR**k} for k in (1, 2)])
            if power := round((near - nearer) / -math.log(_NEAR)):
                found[c] = power
    return found


def _fitted(problem: Problem, zeros: tuple[dict[sp.Rational, int], ...], count: int) -> Planes:
    nodes = chebyshev.chebpts1(count)
    grids = [[a.low + (a.high - a.low) * sp.Rational((1 + u) / 2) for u in nodes] for a in problem.axes]
    first, second = (axis.variable for axis in problem.axes)
    logs = _logs(problem, [{first: x, second: y} for x in grids[0] for y in grids[1]]).reshape(count, count)
    known = [
        np.array([sum(power * math.log(abs(x - c)) for c, power in each.items()) for x in grid])
        for grid, each in zip(grids, zeros, strict=True)
    ]
    inverse = np.linalg.inv(chebyshev.chebvander(nodes, count - 1))
    series = inverse @ (logs - known[0][:, None] - known[1]) @ inverse.T
    error = 3 * (abs(series[-2:]).sum() + abs(series[:, -2:]).sum()) + 1e-7
    return Planes(tuple((float(a.low), float(a.high)) for a in problem.axes), zeros, series, float(error))
