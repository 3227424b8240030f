"""Enclosures of F(m) = -ln ∫dw exp(-m U), of its slope, and of the prior mass of {U ≤ ε}.

A problem may have any number of variables with finitely many values. Its continuous variables must separate, and w*
must be given or have finitely many values: what is left is then integrals in one dimension. Given some `work`, a single
variable may have a second integral beside its own: the average over w*, or one inside the potential.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import mpmath
import sympy as sp
from flint import arb, ctx

from numeric.approximation import Approximation
from numeric.effort import Budget, Noisy, OutOfReach
from numeric.evaluate import Point
from numeric.free_energy import Infinite
from numeric.inert import nesting
from numeric.problem import Axis, Problem
from numeric.rigorous.averages import averaged
from numeric.rigorous.branches import branch, plain, resolved
from numeric.rigorous.formula import constant
from numeric.rigorous.intervals import INFINITY, ZERO
from numeric.rigorous.levels import density_at_zero
from numeric.rigorous.nested import nested_sums
from numeric.rigorous.partition import integrals
from numeric.rigorous.pieces import Piece
from numeric.rigorous.sides import kinks_and_valleys, sides
from numeric.switches import Switches, switches

_SPARE_BITS = 24
"""For the number of cells, whose errors add up."""


def enclosed(compute: Callable[[int], arb], digits: int, m: sp.Expr) -> Approximation:
    """The ball that `compute(bits)` gives, at a precision that is raised until it has the digits."""
    bits = math.ceil(digits * math.log2(10)) + _SPARE_BITS
    with ctx.workprec(64):
        # The potential cancels as many bits as m has.
        precision = bits + 64 + max(0, math.ceil(1.45 * float(constant(m).high.log())))
    best = None
    for doubling in range(4):
        with ctx.workprec(64 * math.ceil(precision * 2**doubling / 64)):
            try:
                ball = compute(bits + 16 * doubling)
            except Noisy:
                continue
            if ball.is_finite():
                found = _approximation(ball, bits)
                best = found if best is None or found.error < best.error else best
        if best is not None and best.reaches(digits):
            break
    if best is None:
        raise OutOfReach("no precision that was tried resolves the integrand")
    return best


def _approximation(ball: arb, bits: int) -> Approximation:
    """Midpoint and radius exactly, after rounding outwards to a length that is fit to print."""
    if not ball.is_zero() and abs(ball) * 2**ctx.prec < 1:
        # As exp(-m) is, whose decimals nobody could write out.
        ball = arb(0, 1) / 2**bits
    if not ball.is_exact():
        ball += arb(0, 1) * abs(ball).upper() / 2 ** (bits + 16)
    ball = ball if ball.is_exact() or abs(ball.mid()) > ball.rad() / 2**64 else abs(ball).upper() * arb(0, 1)
    value, error = (mpmath.libmp.from_man_exp(*map(int, x.man_exp())) for x in (ball.mid(), ball.rad()))
    return Approximation(mpmath.make_mpf(value), mpmath.make_mpf(error), "enclosure")


def ball(number: sp.Expr) -> arb:
    return constant(number).ball


def free_energy(problem: Problem, m: sp.Expr, bits: int, nonnegative: bool, work: float = 0) -> tuple[arb, arb]:
    """F and its slope. If the potential is known to be `nonnegative`, a tail needs no other bound on it."""
    if work and nonnegative and is_double(problem):
        parts = problem.potential, problem.axes[0], problem.average, problem.marks
        return _double(*parts, m, bits - _SPARE_BITS + 10, work, ctx.prec)
    value = slope = ZERO
    for share, each in _truths(problem):
        mass, moment = _sums(each.potential, each.axes, each.marks, m, nonnegative, bits, ctx.prec)
        if mass.is_zero():
            raise Infinite("the potential is infinite almost everywhere")
        value, slope = value - share * mass.log(), slope + share * moment / mass
    return value, slope


def is_double(problem: Problem) -> bool:
    """Whether it is one integral inside another, and no more."""
    continuous = any(axis.density != 0 for axis in problem.average)
    return len(problem.axes) == 1 >= len(problem.average) and continuous + nesting(problem.potential) == 1


@lru_cache(maxsize=64)
def _double(
    potential: sp.Expr,
    axis: Axis,
    average: tuple[Axis, ...],
    marks: Switches,
    m: sp.Expr,
    bits: int,
    work: float,
    _: int,
) -> tuple[arb, arb]:
    budget = Budget(1e6 * work)
    if not average:
        mass, moment = nested_sums(potential, axis, marks, m, bits, budget)
        return -mass.log(), moment / mass
    (star,) = average
    atoms = Problem(potential, (axis,), (replace(star, density=sp.S.Zero),), marks)
    value, slope = averaged(potential, axis, star, marks, m, bits, budget)
    more = free_energy(atoms, m, bits, True)
    return value + more[0], slope + more[1]


def log_volume(problem: Problem, level: sp.Expr, bits: int) -> arb:
    return -free_energy(_below(problem, level), sp.S.One, bits, True)[0]


def volume_exponent(problem: Problem, level: sp.Expr, bits: int) -> arb:
    """d ln V/d ln ε, from above."""
    total = ZERO
    for share, each in _truths(problem):
        if len(each.axes) > 1:
            raise OutOfReach(_TOO_DEEP)
        (axis,) = each.axes
        found = sides(axis, each.potential - level, kinks_and_valleys(each.potential, axis, each.marks))
        growth = sum(density_at_zero(gap, density, bits) for gap, density in found)
        total += share * ball(level) * growth / log_volume(each, level, bits).exp()
    return total


def _below(problem: Problem, level: sp.Expr) -> Problem:
    marks = (*problem.marks, *switches(problem.potential))
    return replace(problem, potential=branch(problem.potential - level, 0, 0, sp.oo), marks=marks)


_TOO_DEEP = "enclosures need integrals in one dimension, and this one has more"


def _truths(problem: Problem) -> Iterator[tuple[arb, Problem]]:
    """Each w* with its prior mass."""
    if problem.potential.has(sp.Integral, sp.Sum):
        raise OutOfReach("the potential has no closed form")
    if not problem.average:
        yield arb(1), problem
        return
    first, *rest = problem.average
    if first.density != 0:
        raise OutOfReach(f"{_TOO_DEEP}. Give one w*, with --at")
    for place, mass in first.atoms:
        point = {first.variable: place}
        marks = tuple(mark.xreplace(point) for mark in problem.marks)
        fixed = Problem(_put(problem.potential, point), _fixed(problem.axes, point), _fixed(rest, point), marks)
        yield from ((ball(mass) * share, each) for share, each in _truths(fixed))


def _put(f: sp.Expr, point: Point) -> sp.Expr:
    """Kinks that the point decides are taken out first, so that a branch that is not taken cannot spoil the rest."""

    def sign(switch: sp.Expr) -> int | None:
        there = switch.xreplace(point)
        return constant(there).sign if there.is_number else None

    return resolved(plain(f), sign).xreplace(point)


def _fixed(axes: Sequence[Axis], point: Point) -> tuple[Axis, ...]:
    return tuple(
        replace(
            axis,
            low=_put(axis.low, point),
            high=_put(axis.high, point),
            density=_put(axis.density, point),
            atoms=tuple((_put(place, point), _put(mass, point)) for place, mass in axis.atoms),
        )
        for axis in axes
    )


@lru_cache(maxsize=256)
def _sums(
    potential: sp.Expr, axes: tuple[Axis, ...], marks: Switches, m: sp.Expr, nonnegative: bool, bits: int, prec: int
) -> tuple[arb, arb]:
    """∫exp(-E) and ∫E exp(-E)."""
    if not axes:
        if constant(potential).low == INFINITY:
            return ZERO, ZERO
        energy = ball(m) * ball(potential)
        return (-energy).exp(), energy * (-energy).exp()
    axis = next((a for a in axes if a.density == 0 and not _formulas(a).free_symbols), axes[0])
    others = tuple(other for other in axes if other is not axis)
    sums = [ZERO, ZERO]
    for place, mass in axis.atoms:
        point = {axis.variable: place}
        moved = tuple(mark.xreplace(point) for mark in marks)
        inner = _sums(_put(potential, point), _fixed(others, point), moved, m, nonnegative, bits, prec)
        sums = [total + ball(mass) * each for total, each in zip(sums, inner, strict=True)]
    if axis.density == 0:
        return sums[0], sums[1]
    if not others:
        floor = ZERO if nonnegative else -INFINITY
        pieces = (Piece(*side, m, floor) for side in sides(axis, potential, marks))
        mass, moment = integrals(pieces, sums, bits)
        return mass, moment
    rest, own = potential.as_independent(axis.variable, as_Add=True)
    if own.free_symbols - {axis.variable} or any(_formulas(other).has(axis.variable) for other in others):
        raise OutOfReach(_TOO_DEEP)
    a, da = _sums(own, (replace(axis, atoms=()),), marks, m, False, bits, prec)
    b, db = _sums(rest, others, marks, m, False, bits, prec)
    return sums[0] + a * b, sums[1] + a * db + da * b


def _formulas(axis: Axis) -> sp.Tuple:
    return sp.Tuple(axis.low, axis.high, axis.density, *(f for atom in axis.atoms for f in atom))


def require_reach(problem: Problem) -> None:
    """Raises `OutOfReach` early, before any search that would be wasted."""
    if is_double(problem):
        return
    next(_truths(problem))
    if sum(axis.density != 0 for axis in problem.axes) > 1 and not problem.potential.is_Add:
        raise OutOfReach(_TOO_DEEP)
