"""A range as copies of (0, 1]. Each has a cut, an end or infinity at 0, where floating point is finest."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import sympy as sp
from flint import arb, ctx

from numeric.effort import Noisy, OutOfReach
from numeric.problem import Axis
from numeric.rigorous.branches import X, branch, plain
from numeric.rigorous.formula import constant
from numeric.rigorous.intervals import ONE, ZERO, Interval
from numeric.switches import Switches, irreducible, landmarks, solutions, switches

WHOLE = Interval(ZERO, ONE)
_SHARE = sp.Rational(499, 1009)
"""Sides meet, and cells are split, at fractions that no model is likely to hold."""


def sides(axis: Axis, potential: sp.Expr, marks: Switches) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """The potential and the density in x, on each side of each kink and each zero of a mark that has a formula."""
    if axis.density == 0:
        return
    for place, stretch in charts(cuts_of(axis, kinks_and_valleys(potential, axis, marks))):
        moved = {axis.variable: place}
        yield plain(potential).xreplace(moved), plain(axis.density).xreplace(moved) * stretch


def charts(cuts: list[sp.Expr]) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """For each side of each of these rising cuts: the variable in x, and the size of its derivative."""
    for a, b in pairwise(cuts):
        if a == -sp.oo or b == sp.oo:
            end, step = (a, 2 * _SHARE) if b == sp.oo else (b, -2 * _SHARE)
            yield from ((end + step * X, abs(step)), (end + step / X, abs(step) / X**2))
        else:
            near, far = (b - a) * _SHARE, (b - a) * (1 - _SHARE)
            yield from ((a + near * X, near), (b - far * X, far))


def cuts_of(axis: Axis, marks: Switches) -> list[sp.Expr]:
    if not constant(axis.low).high < constant(axis.high).low:
        raise OutOfReach("the ends of the prior cannot be told apart")
    roots = {root for mark in marks for root in solutions(mark, axis.variable) or ()} | {sp.S.Zero}
    real = (plain(root) for root in roots if root.is_number and not root.has(sp.I))
    cuts = [plain(axis.low)]
    for root in sorted(sorted(real, key=sp.default_sort_key), key=lambda root: constant(root).low):
        if constant(cuts[-1]).high < constant(root).low and constant(root).high < constant(axis.high).low:
            cuts.append(root)
    return [*cuts, plain(axis.high)]


def kinks_and_valleys(potential: sp.Expr, axis: Axis, marks: Switches) -> Switches:
    kinks = (node.args[0] for f in (potential, axis.density) for node in plain(f).atoms(branch))
    simple = [kink for kink in kinks if not kink.has(branch)]
    found = (*switches(potential), *switches(axis.density), *landmarks(axis.density), *irreducible([*marks, *simple]))
    return tuple(switch for switch in found if switch.has(axis.variable))


def is_wide(cell: Interval) -> bool:
    return not cell.high < 4 * cell.low


def halves(cell: Interval) -> list[Interval]:
    """Towards 0 the exponent doubles, so that a peak of width 1e-1000 is a dozen splits away."""
    low, high = cell
    if low.is_zero():
        middle = high * min(high, arb(0.2503))
    else:
        middle = (low * high).sqrt() if is_wide(cell) else low + (high - low) * float(_SHARE)
    return split(cell, middle)


def split(cell: Interval, *places: arb) -> list[Interval]:
    ends = [cell.low, *(place.mid() for place in places if cell.low < place.mid() < cell.high), cell.high]
    if len(ends) == 2 or not (cell.high - cell.low) * 2 ** (ctx.prec - 8) > cell.high:
        raise Noisy("a feature of the integrand is too fine to resolve")
    return [Interval(a, b) for a, b in pairwise(ends)]


def crossing(f: Callable[[arb], arb], cell: Interval, bits: int) -> Interval | None:
    """A part of the cell, about 2^-bits of it, at whose ends f has opposite signs. None unless the cell's own have."""
    a, b = cell
    fa, fb = f(a), f(b)
    if not fa * fb < 0:
        return None
    margin, weight = (b - a) / 2**bits, fa
    # The Illinois method: regula falsi, in which an end that stays has its value halved.
    for _ in range(200):
        x = (b - fb.mid() * (b - a) / (fb - weight).mid()).mid()
        if not abs(fx := f(x)) > 0 or abs(x - b) < margin:
            break
        a, weight = (b, fb) if fx * fb < 0 else (a, weight / 2)
        b, fb = x, fx
    for _ in range(bits // 8 + 1):
        part = Interval(max((x - margin).lower(), cell.low), min((x + margin).upper(), cell.high))
        if x.is_finite() and part != cell and f(part.low) * f(part.high) < 0:
            return part
        margin *= 256
    return None
