"""Coordinates that follow the valleys through one point: polynomials that can be solved one after another.

The first is the one whose zeros are nearest, along any axis. That variable is eliminated from the others by resultants,
and so on. It is Gauss's elimination with full pivoting. A chart only proposes points: a poor one adds no bias.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from numeric.arithmetic import Floats, Mask, Numbers
from numeric.sampling.crossings.polynomials import Points, Table, coefficients, exponentials, midpoints

_MOST_TERMS, _MOST_PAIRS = 150, 4000
_PREFERENCE = math.log(4)
"""How much nearer than the axes and the potential's own polynomials any other must be."""


@dataclass(frozen=True)
class Step:
    """f = c₀ + c₁ t + c₂ t² with t = w[axis]^power, where c₂ may be absent. All are numbers in a table."""

    f: int
    axis: int
    power: int
    coefficients: tuple[int, ...]
    derivative: int

    @property
    def branches(self) -> int:
        return (len(self.coefficients) - 1) * (2 - self.power % 2)

    def solved(self, points: Points, u: Numbers, rng: Generator) -> Numbers:
        """A root of f = u, picked at random. It is NaN if that one is not real."""
        rest, b, *leading = map(points.value, self.coefficients)
        t = u - rest if points.table.rules[self.coefficients[0]] else u
        if leading:
            root = _root(b * b + 4 * leading[0] * t, 2)
            t = (rng.choice([-1, 1], len(u)) * root - b) / (2 * leading[0])
        elif points.table.rules[self.coefficients[1]] != 1:
            t = t / b
        if self.power > 1:
            t = _root(t, self.power)
        roots: Numbers = t if self.power % 2 else t * rng.choice([-1, 1], len(u))
        return midpoints(roots)


def _root(values: Numbers, n: int) -> Numbers:
    values = midpoints(values)
    signs = np.where(values < 0, -1, 1) if n % 2 else 1
    sizes = signs * values
    roots: Numbers = signs * (sizes ** (1 / n) if sizes.dtype == float else np.array([x.root(n) for x in sizes]))
    return roots


@dataclass(frozen=True)
class Chart:
    """Its coordinates are ln |f| and the sign of f, for each step. No step holds the axis of an earlier one."""

    steps: tuple[Step, ...]

    @property
    def branches(self) -> int:
        return math.prod(step.branches for step in self.steps)

    def points(self, table: Table, logs: Floats, positive: Mask, rng: Generator) -> Points:
        points = Points(table, {}, len(logs))
        for k, step in reversed(list(enumerate(self.steps))):
            roots = step.solved(points, exponentials(logs[:, k], positive[:, k]), rng)
            points.columns[step.axis] = roots
        return points

    def coordinates(self, points: Points) -> tuple[Floats, Mask]:
        logs, signs = zip(*(points.signed(step.f) for step in self.steps), strict=True)
        return np.stack(logs, axis=1), np.stack(signs, axis=1)

    def sharpness(self, points: Points) -> Floats:
        """ln of the Jacobian of the coordinates. It is large where they see a thin valley."""
        total: Floats = np.sum([points.log(step.derivative) - points.log(step.f) for step in self.steps], axis=0)
        return total


class Atlas:
    """Makes charts from the `axes`, the `valleys` of the potential and the `walls` of the prior."""

    def __init__(
        self, table: Table, axes: Iterable[int], valleys: Iterable[int], walls: Iterable[int], widths: Floats
    ) -> None:
        self._table, self._log_widths = table, np.log(widths)
        self.steps, self._eliminated = cache(self._steps), cache(self._resultant)
        self.plain = Chart(tuple(self.steps(f)[0] for f in axes))
        own = dict.fromkeys([*(step.f for step in self.plain.steps), *valleys], 0.0)
        bends = (
            g.derivative(k) for g in map(table.polynomials.__getitem__, own) for k, n in enumerate(g.degrees()) if n > 1
        )
        others = [*walls, *(f for bend in bends for f in table.factored(bend)[1])]
        self._handicaps = dict.fromkeys(others, _PREFERENCE) | own

    def chart_at(self, point: Points) -> Chart | None:
        handicaps, steps = self._handicaps, list[Step]()
        while len(steps) < len(self._log_widths):
            distances = {
                step: float(point.log(f)[0] - point.log(step.derivative)[0])
                - self._log_widths[step.axis]
                + handicap
                + math.log(step.branches)
                for f, handicap in handicaps.items()
                for step in self.steps(f)
            }
            if not distances:
                return None
            steps.append(pivot := min(distances, key=distances.__getitem__))
            slope = self._table.factored(self._table.polynomials[pivot.coefficients[-1]])[1]
            left = dict.fromkeys(slope, _PREFERENCE)
            for f, handicap in handicaps.items():
                # What is left of the pivot's own axis is no axis any more.
                demoted = f == self.plain.steps[pivot.axis].f
                for g in self._eliminated(f, pivot.f, pivot.axis):
                    left[g] = min(left.get(g, math.inf), _PREFERENCE if demoted else handicap)
            handicaps = left
        return Chart(tuple(steps))

    def _steps(self, f: int) -> list[Step]:
        g, number, found = self._table.polynomials[f], self._table.number, []
        for axis in (axis for axis, degree in enumerate(g.degrees()) if degree > 0):
            parts = coefficients(g, axis)
            power = math.gcd(*parts)
            if max(parts) <= 2 * power:
                each = tuple(number(parts.get(k, 0 * g)) for k in range(0, max(parts) + 1, power))
                found.append(Step(f, axis, power, each, number(g.derivative(axis))))
        return found

    def _resultant(self, f: int, pivot: int, axis: int) -> tuple[int, ...]:
        """The factors of what f becomes where the pivot is 0. That of the pivot itself is its discriminant."""
        g, h = self._table.polynomials[f], self._table.polynomials[pivot]
        if not g.degrees()[axis]:
            return (f,)
        g = g.derivative(axis) if f == pivot else g
        if not g.degrees()[axis] or len(g) * len(h) * g.degrees()[axis] * h.degrees()[axis] > _MOST_PAIRS:
            return ()
        factors = g.resultant(h, axis).factor()[1]
        return tuple(self._table.number(factor) for factor, _ in factors if len(factor) <= _MOST_TERMS)
