"""Ranks of matrices of functions. Ball arithmetic at points bounds one from below, and exact algebra from above."""

import math
from collections.abc import Sequence

import sympy as sp
from flint import arb

from derive.algebra.domain import Point
from derive.algebra.forms import is_zero
from derive.algebra.patience import attempt
from derive.errors import Undecided
from numeric.arithmetic import Arb
from numeric.effort import Budget
from numeric.evaluate import frame_at, values_at
from numeric.stable import stabilised
from numeric.switches import factored


def independent(blocks: Sequence[tuple[Sequence[sp.Expr], Sequence[Point]]], count: int) -> list[int]:
    """Some of `count` columns that are provably independent, as many as could be found.

    Each block gives a row of functions and the points at which to take it. A pivot counts only if its ball excludes 0.
    """
    arithmetic = Arb(300 + 10 * count)
    with arithmetic.scope():
        rows: list[list[arb]] = []
        for functions, points in blocks:
            frame = frame_at(arithmetic, points, 30.0, 100.0, Budget())
            rows += map(list, zip(*(frame.values(stabilised(f)) for f in functions), strict=True))
        rows = [row for row in rows if all(x.is_finite() for x in row)]
        found = []
        for column in range(count):
            usable = [row for row in rows if not row[column].contains(0)]
            if usable:
                pivot = max(usable, key=lambda row: (row[column].rel_accuracy_bits() // 40, abs(row[column]).mid()))
                rows = [_reduced(row, pivot, column) for row in rows if row is not pivot]
                found.append(column)
    return found


def _reduced(row: list[arb], pivot: list[arb], column: int) -> list[arb]:
    ratio = row[column] / pivot[column]
    return [x - ratio * p for x, p in zip(row, pivot, strict=True)]


def vanishes_at(f: sp.Expr, point: Point) -> bool:
    """Whether f is 0 at the point, as far as two precisions can tell. It is not if it is undefined."""
    if f.is_Number:
        return bool(f == 0)
    coarse, fine = (abs(values_at(f, [point], digits)[0]) for digits in (12, 40))
    return bool(fine == 0 or (math.isfinite(coarse) and fine < 1e-40 and not coarse / 2 < fine < 2 * coarse))


def vanishes(f: sp.Expr, point: Point) -> bool:
    """Whether an analytic f is 0 everywhere. The point must be one at which nothing special happens."""
    if not vanishes_at(f, point):
        return False
    if is_zero(f) or attempt(lambda: sp.simplify(f) == 0, 2.0):
        return True
    raise Undecided("a function seems to vanish identically, but that could not be proved")


def generic_rank(rows: list[list[sp.Expr]], point: Point) -> int:
    """The rank at almost every point, by exact elimination."""
    rank = 0
    while rows:
        row = rows.pop()
        if (column := next((j for j, x in enumerate(row) if not vanishes(x, point)), None)) is not None:
            rows = [
                [factored(x - other[column] * p / row[column]) for x, p in zip(other, row, strict=True)]
                for other in rows
            ]
            rank += 1
    return rank
