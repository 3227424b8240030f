"""A potential that is constant along a ridge, as a problem in the coordinates across the ridge alone.

Each such coordinate t = φ(x) takes the place of a variable that it can be solved for. The other variables then leave
the potential, and are integrated out in the density of t. That integral has no peak and no layer at any m.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from numeric.arithmetic import Arb
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import Point, frame_at, roughly
from numeric.free_energy import Axis, Problem
from numeric.inert import Integral
from numeric.laplace import Constants
from numeric.stable import stabilised
from numeric.switches import derivative, factored, irreducible, is_small, solutions, spikes

_MOST_TRIED = 24
_MOST_KEPT = 4
_MOST_WORK_ON_TRIAL = 2e6


@dataclass(frozen=True)
class _Branch:
    """One solution for the variables that have gone: the density there, wherever the `conditions` hold."""

    density: sp.Expr
    conditions: tuple[sp.Basic, ...] = ()


@dataclass(frozen=True)
class _Chart:
    """The problem in the `new` coordinates and the `old` axes that remain. `marks` may give further coordinates."""

    potential: sp.Expr
    marks: tuple[sp.Expr, ...]
    new: tuple[sp.Symbol, ...]
    old: tuple[Axis, ...]
    branches: tuple[_Branch, ...]

    @property
    def idle(self) -> list[Axis]:
        return [axis for axis in self.old if not self.potential.has(axis.variable)]

    @property
    def cost(self) -> tuple[int, ...]:
        mentions = sum(self.potential.count(axis.variable) for axis in self.old)
        return -len(self.idle), mentions, len(self.branches), sum(sp.count_ops(b.density) for b in self.branches)


@lru_cache(maxsize=64)
def across_ridge(problem: Problem, constants: Constants) -> Problem | None:
    """The same free energy over fewer axes, if such coordinates are found."""
    # Nothing would mark a spike of the prior in the new coordinates.
    if problem.average or len(problem.axes) < 2 or problem.has_atoms or any(spikes(a.density) for a in problem.axes):
        return None
    charts = [_Chart(problem.potential, problem.marks, (), problem.axes, (_Branch(sp.S.One),))]
    while charts and len(charts[0].old) > 1:
        charts = sorted((moved for chart in charts for moved in _steps(chart)), key=lambda chart: chart.cost)
        if found := list(dict.fromkeys(filter(None, map(_reduced, charts)))):
            fewest = [reduced for reduced in found if len(reduced.axes) == len(found[0].axes)]
            return _cheapest(fewest[:_MOST_KEPT], dict(constants))
        charts = charts[:_MOST_KEPT]
    return None


def _cheapest(candidates: list[Problem], constants: Point) -> Problem:
    """By the work that the density takes near the origin. Which variable is solved for can change that tenfold."""
    best, least = candidates[0], _MOST_WORK_ON_TRIAL
    for reduced in candidates if len(candidates) > 1 else ():
        near = {axis.variable: sp.Rational(1, 97 + 34 * j) for j, axis in enumerate(reduced.axes)}
        with suppress(OutOfReach), (arithmetic := Arb(300)).scope():
            root = frame_at(arithmetic, [constants], 50, 90, budget := Budget(least))
            frame = root.child({t: root.value(x) for t, x in near.items()}, np.zeros(1, dtype=np.intp), root.nats)
            if arithmetic.finite(frame.values(stabilised(reduced.axes[-1].density))).all():
                best, least = reduced, budget.spent
    return best


def _reduced(chart: _Chart) -> Problem | None:
    idle, kept = chart.idle, [axis for axis in chart.old if axis not in chart.idle]
    gone = [axis.variable for axis in idle]
    if not idle or not all(map(chart.potential.has, chart.new)) or any(_needs(axis) & set(gone) for axis in kept):
        return None
    prior = sp.Mul(*(axis.density for axis in idle))
    pieces = ((prior * branch.density, sp.And(*branch.conditions)) for branch in chart.branches)
    density = sp.Add(*(sp.Piecewise(piece, (0, True), evaluate=False) for piece in pieces))
    for axis in reversed(idle):
        density = Integral(density, (axis.variable, axis.low, axis.high))
    *outer, last = kept + [Axis(t, -sp.oo, sp.oo, sp.S.One) for t in chart.new]
    marks = tuple(mark for mark in chart.marks if not mark.has(*gone))
    return Problem(chart.potential, (*outer, replace(last, density=density, is_marginal=True)), marks=marks)


def _needs(axis: Axis) -> set[sp.Symbol]:
    """The other variables that its law depends on."""
    return set(sp.Tuple(axis.low, axis.high, axis.density).free_symbols - {axis.variable})


def _steps(chart: _Chart) -> Iterator[_Chart]:
    variables = {axis.variable for axis in chart.old}
    needed = set().union(*map(_needs, chart.old))
    parts = (*irreducible(chart.marks), *(part for mark in chart.marks for part in sp.preorder_traversal(mark)))
    forms = (_unsquared(f) for f in parts if (f.is_Add or f.is_Mul) and len(f.free_symbols & variables) > 1)
    every = (*chart.new, *(axis.variable for axis in chart.old))
    smooth = (f for f in forms if f.free_symbols <= set(every) and not f.has(sp.Piecewise, sp.Abs, sp.Max, sp.Min))
    seen = [mark for mark in chart.marks if mark.free_symbols <= set(every) and mark not in variables]
    if (rank := _rank(seen, every)) == len(every):
        return
    for form in list(dict.fromkeys(smooth))[:_MOST_TRIED]:
        # It must be constant wherever all that the outputs see is.
        if _rank([*seen, form], every) <= rank:
            for axis in reversed(chart.old):
                if axis.variable in form.free_symbols - needed and (moved := _solved(chart, form, axis)):
                    yield moved


def _unsquared(form: sp.Expr) -> sp.Expr:
    """ab for a²b². A variance is such a square, and its root has one solution where it has two."""
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(form)]
    return sp.Mul(*(base ** (n / 2) for base, n in powers)) if all(n.is_even for _, n in powers) else form


def _rank(functions: list[sp.Expr], variables: tuple[sp.Symbol, ...]) -> int:
    """Of their Jacobian, at a point near the origin that is nothing special. It only guides the search."""
    point = {x: np.array([0.1 / math.sqrt(3 + 4 * j)]) for j, x in enumerate(variables)}
    rows = np.array([[roughly(derivative(f, x), point)[0] for x in variables] for f in functions], ndmin=2)
    rows = rows[np.isfinite(rows).all(axis=1) & rows.any(axis=1)]
    return int(np.linalg.matrix_rank(rows / np.abs(rows).max(axis=1, keepdims=True), 1e-9)) if len(rows) else 0


def _solved(chart: _Chart, form: sp.Expr, axis: Axis) -> _Chart | None:
    """With t = form - form(0) in place of this axis. At the origin it is 0, where the potential usually is."""
    x, t = axis.variable, sp.Dummy(f"t{len(chart.new)}", real=True)
    level = form.xreplace(dict.fromkeys(form.free_symbols, sp.S.Zero))
    if not (roots := _roots(form - (level := level if level.is_finite else sp.S.Zero), t, x)):
        return None
    constant, core = form.as_independent(*form.free_symbols, as_Add=True)

    def moved(f: sp.Expr, root: sp.Expr) -> sp.Expr:
        # Where the form stands whole, that spares undoing the root.
        return _plainer(f.xreplace({core: t + level - constant, -core: constant - level - t}).xreplace({x: root}))

    potentials = {moved(chart.potential, root) for root in roots}
    if len(potentials) > 1:
        return None
    branches = []
    for root in roots:
        sides = (sp.Gt, axis.low), (sp.Lt, axis.high)
        # A comparison with an infinite end still says that the root is real.
        real = root.is_rational_function()
        inside = [side(root, end, evaluate=False) for side, end in sides if not (end.is_infinite and real)]
        rate = sp.Abs(slope := factored(derivative(root, t)), evaluate=slope.is_number)
        for old in chart.branches:
            conditions = (
                c.func(*(side.xreplace({x: root}) for side in c.args), evaluate=False) for c in old.conditions
            )
            branches.append(_Branch((old.density * axis.density).xreplace({x: root}) * rate, (*conditions, *inside)))
    marks = dict.fromkeys([t, *(moved(mark, root) for mark in chart.marks for root in roots if mark != x)])
    rest = tuple(other for other in chart.old if other != axis)
    return _Chart(potentials.pop(), tuple(marks), (*chart.new, t), rest, tuple(branches))


def _roots(form: sp.Expr, t: sp.Symbol, x: sp.Symbol) -> list[sp.Expr]:
    """Every real x at which the form is t, once each. Where there is none, the formula is not a real number."""
    if not is_small(form):
        return []
    top, _ = sp.together(form - t).as_numer_denom()
    if top.is_polynomial(x) and sp.degree(top, x) <= 2:
        return [factored(root) for root in solutions(sp.collect(sp.expand(top), x), x) or ()]
    # Of other equations, only a chain of one-to-one functions has no spurious solution.
    holders = (node for node in sp.preorder_traversal(form) if node.has(x) and node != x)
    return list(solutions(form - t, x) or ()) if form.count(x) == 1 and all(map(_is_one_to_one, holders)) else []


def _is_one_to_one(node: sp.Expr) -> bool:
    if node.is_Pow:
        return bool(node.exp.is_odd or (node.base.is_positive and node.base.is_number))
    return bool(node.is_Add or node.is_Mul or isinstance(node, sp.exp | sp.log | sp.sinh | sp.asinh | sp.tanh))


@lru_cache(maxsize=4096)
def _plainer(f: sp.Basic) -> sp.Basic:
    """With sums and products put over one denominator, only where a variable then drops out."""
    args = [_plainer(arg) for arg in f.args]
    if any(new is not old for new, old in zip(args, f.args, strict=True)):
        f = f.func(*args)
    if f.is_Mul and len(bumps := [factor for factor in f.args if isinstance(factor, sp.exp)]) > 1:
        rest = (factor for factor in f.args if factor not in bumps)
        f = sp.Mul(*rest, sp.exp(_plainer(sp.Add(*(bump.args[0] for bump in bumps)))))
    if isinstance(f, Relational):
        other = f.func(_plainer(f.lhs - f.rhs), 0)
    else:
        other = factored(f) if (f.is_Add or f.is_Mul) and len(f.free_symbols) > 1 else f
    return other if other.free_symbols < f.free_symbols else f
