"""An average whose costly potential depends on w/w* alone, as for a scale, with that ratio as its variable.

One table of U then serves every w*, however small or large. So does one in η(w)/η(w*) or η(w) - η(w*), where U sees
the parameter only through some η, such as exp(w) for a scale.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from numeric.effort import Budget, OutOfReach
from numeric.evaluate import values_at
from numeric.inert import nesting
from numeric.offset import Curve, as_curve
from numeric.problem import Axis, Problem
from numeric.stable import precisely
from numeric.switches import Switches, irreducible, solutions, switches

_RATIOS = tuple(map(sp.Rational, ("-3/7", "1/11", "5/3")))
_SCALES = tuple(map(sp.Rational, ("1", "8/13", "17/7")))
_DIGITS = 30
_WORK = 2e6
_MOST_FEATURES = 6
_A, _B = (sp.Dummy(name, real=True) for name in "ab")


@lru_cache(maxsize=64)
def in_ratio(problem: Problem) -> Problem:
    """In r = h/w*, if U is a function of that. Otherwise the problem as it is."""
    if not _lacks_table(problem):
        return problem
    (axis,), (truth,) = problem.axes, problem.average
    h, w = axis.variable, truth.variable
    if not truth.low.is_nonnegative or not _is_homogeneous(problem.potential, problem.marks, h, w):
        return problem
    if _differs_under_prior(problem.potential, h, w, _places(truth)):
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


@lru_cache(maxsize=64)
def in_feature(problem: Problem) -> Problem:
    """With U as a function of η(w) - η(w*) or of ln η(w)/η(w*), if it is one. Otherwise the problem as it is."""
    curve = _lacks_table(problem) and _through_feature(problem.potential, problem.axes[0].variable, problem.average[0])
    return replace(problem, reduced=curve) if curve else problem


def _lacks_table(problem: Problem) -> bool:
    suits = len(problem.axes) == len(problem.average) == nesting(problem.potential) == 1
    return suits and not problem.has_atoms and problem.curve({}) is None


def _through_feature(potential: sp.Expr, h: sp.Symbol, truth: Axis) -> Curve | None:
    w, u = truth.variable, sp.Dummy("u", real=True)
    for eta, pair in _features(potential, h, w):
        moved, in_offset = eta.xreplace({w: w + h}), pair.xreplace({_A: _B + u})
        if curve := as_curve(in_offset, u, (u,)):
            return replace(curve, argument=precisely(moved - eta))
        scales = [eta.xreplace({w: place}) for place in _places(truth)]
        if _is_homogeneous(in_offset, (), u, _B) and not _differs_under_prior(in_offset, u, _B, scales):
            # Where η is negative this has no value, and the table stands aside.
            argument = sp.log(moved) - sp.log(eta)
            function = pair.xreplace({_A: sp.exp(u), _B: sp.S.One})
            return Curve(function, u, (sp.S.Zero,), argument if argument == h else precisely(argument))
    return None


def _features(potential: sp.Expr, h: sp.Symbol, w: sp.Symbol) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Each η for which U is exactly a formula in a = η(w* + h) and b = η(w*), with that formula."""
    nodes = (f for f in sp.preorder_traversal(potential) if isinstance(f, sp.Expr))
    parts = (f.as_coeff_Mul()[1] for f in nodes if f.is_Add or f.is_Pow or f.is_Function)
    for eta in list(sp.ordered({f for f in parts if f.free_symbols == {w}}))[:_MOST_FEATURES]:
        meaning = {_A: eta.xreplace({w: w + h}), _B: eta}
        swaps = [{value: name for name, value in meaning.items()}]
        swaps += [{w: root, h: root.xreplace({_B: _A}) - root} for root in solutions(eta - _B, w) or ()]
        for pair in map(potential.xreplace, swaps):
            if pair.free_symbols == {_A, _B} and pair.xreplace(meaning) == potential:
                yield eta, pair
                break


def _is_homogeneous(potential: sp.Expr, marks: Switches, h: sp.Symbol, w: sp.Symbol) -> bool:
    """With no kink but at h = 0 it is analytic on each side, where a few points decide an identity."""
    special = switches(potential) + irreducible(marks)
    if potential.free_symbols != {h, w} or not all(f == h or _keeps_sign(f, h, w) for f in special):
        return False
    for digits in (6, _DIGITS):
        for r in _RATIOS:
            try:
                first, *others = values_at(potential, [{w: s, h: r * s} for s in _SCALES], digits + 3)
            except OutOfReach:
                return False
            if not all(abs(other - first) * 10**digits < abs(first) for other in others):
                return False
    return True


def _places(truth: Axis) -> list[sp.Expr]:
    """The prior's ends, and the power of 2 near which it has most mass."""
    w, found = truth.variable, [end for end in (truth.low, truth.high) if end.is_finite]
    powers = (sign * sp.Integer(2) ** k for sign in (1, -1) for k in range(-400, 400))
    if places := [s for s in powers if truth.low < s < truth.high]:
        densities = values_at(abs(w) * truth.density, [{w: s} for s in places], 3)
        found.append(max(zip(densities, places, strict=True), key=lambda pair: pair[0])[1])
    return found


def _differs_under_prior(potential: sp.Expr, h: sp.Symbol, w: sp.Symbol, scales: list[sp.Expr]) -> bool:
    """A scale such as w + 10⁻⁴⁰ passes for w near 1, though the prior may lie where the two are far apart."""
    r = _RATIOS[-1]
    for s in {s for s in scales if s.is_positive} - {1}:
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
