"""An average whose costly potential depends on w/w* alone, as for a scale, with that ratio as its variable.

One table of U then serves every w*, however small or large.
"""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from numeric.effort import Budget, OutOfReach
from numeric.evaluate import values_at
from numeric.inert import nesting
from numeric.problem import Axis, Problem
from numeric.switches import irreducible, switches

_RATIOS = tuple(map(sp.Rational, ("-3/7", "1/11", "5/3")))
_SCALES = tuple(map(sp.Rational, ("1", "8/13", "17/7")))
_DIGITS = 30
_WORK = 2e6


@lru_cache(maxsize=64)
def in_ratio(problem: Problem) -> Problem:
    """In r = h/w*, if U is a function of that. Otherwise the problem as it is."""
    if not (len(problem.axes) == len(problem.average) == nesting(problem.potential) == 1):
        return problem
    (axis,), (truth,) = problem.axes, problem.average
    h, w = axis.variable, truth.variable
    if axis.atoms or not truth.low.is_nonnegative or problem.curve({}) or not _is_homogeneous(problem, h, w):
        return problem
    if _differs_under_prior(problem.potential, h, truth):
        return problem
    low, high = (end if end == sp.oo else sp.expand(end / w) for end in (axis.low, axis.high))
    density = axis.density.xreplace({h + w: w * (1 + h), h: w * h}) * w
    return replace(
        problem,
        potential=problem.potential.xreplace(unit := {w: sp.S.One}),
        axes=(Axis(h, low, high, density),),
        marks=(h,),
        taylor=lambda: tuple(term.xreplace(unit) for term in problem.taylor()),
        tables={},
    )


def _is_homogeneous(problem: Problem, h: sp.Symbol, w: sp.Symbol) -> bool:
    """With no kink but at h = 0 it is analytic on each side, where a few points decide an identity."""
    special = switches(problem.potential) + irreducible(problem.marks)
    if problem.potential.free_symbols != {h, w} or not all(f == h or _keeps_sign(f, h, w) for f in special):
        return False
    for digits in (6, _DIGITS):
        for r in _RATIOS:
            try:
                first, *others = values_at(problem.potential, [{w: s, h: r * s} for s in _SCALES], digits + 3)
            except OutOfReach:
                return False
            if not all(abs(other - first) * 10**digits < abs(first) for other in others):
                return False
    return True


def _differs_under_prior(potential: sp.Expr, h: sp.Symbol, truth: Axis) -> bool:
    """A scale such as w + 10⁻⁴⁰ passes for w near 1, though the prior may lie where the two are far apart."""
    w, r = truth.variable, _RATIOS[-1]
    scales = {truth.high} - {sp.oo}
    if places := [s for k in range(-400, 400) if truth.low < (s := sp.Integer(2) ** k) < truth.high]:
        densities = values_at(w * truth.density, [{w: s} for s in places], 3)
        scales.add(max(zip(densities, places, strict=True), key=lambda pair: pair[0])[1])
    for s in scales - {1}:
        with suppress(OutOfReach):
            first, other = values_at(potential, [{w: x, h: r * x} for x in (sp.S.One, s)], _DIGITS + 3, Budget(_WORK))
            if abs(other - first) * 10**_DIGITS > abs(first):
                return True
    return False


def _keeps_sign(f: sp.Expr, h: sp.Symbol, w: sp.Symbol) -> bool:
    """Wherever w* and w* + h are positive."""
    first, second = sp.Dummy(positive=True), sp.Dummy(positive=True)
    value = sp.expand(f.xreplace({h: second - first, w: first}))
    return bool(value.is_positive or value.is_negative)
