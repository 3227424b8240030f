"""A potential that is constant along a ridge, as a problem in the coordinates across the ridge alone.

Each such coordinate t = φ(x) takes the place of a variable that it can be solved for. The other variables then leave
the potential, and are integrated out in the density of t. That integral has no peak and no layer at any m.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp
from sympy.core.relational import Relational

from numeric.free_energy import Axis, Problem
from numeric.inert import Integral
from numeric.switches import derivative, factored, irreducible, is_small, solutions, spikes

_MOST_TRIED = 24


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
def across_ridge(problem: Problem) -> Problem | None:
    """The same free energy over fewer axes, if such coordinates are found."""
    # Nothing would mark a spike of the prior in the new coordinates.
    if problem.average or len(problem.axes) < 2 or any(axis.atoms or spikes(axis.density) for axis in problem.axes):
        return None
    charts = [_Chart(problem.potential, problem.marks, (), problem.axes, (_Branch(sp.S.One),))]
    while charts and len(charts[0].old) > 1:
        charts = sorted((moved for chart in charts for moved in _steps(chart)), key=lambda chart: chart.cost)
        if found := next(filter(None, map(_reduced, charts)), None):
            return found
        charts = charts[:4]
    return None


def _reduced(chart: _Chart) -> Problem | None:
    idle, kept = chart.idle, [axis for axis in chart.old if axis not in chart.idle]
    gone = [axis.variable for axis in idle]
    if not idle or any(_needs(axis) & set(gone) for axis in kept):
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
    forms = (f for f in parts if (f.is_Add or f.is_Mul) and len(f.free_symbols & variables) > 1)
    for form in list(dict.fromkeys(forms))[:_MOST_TRIED]:
        if form.free_symbols <= variables | set(chart.new) and not form.has(sp.Piecewise, sp.Abs, sp.Max, sp.Min):
            for axis in reversed(chart.old):
                if axis.variable in form.free_symbols - needed and (moved := _solved(chart, form, axis)):
                    yield moved


def _solved(chart: _Chart, form: sp.Expr, axis: Axis) -> _Chart | None:
    """With t = form - form(0) in place of this axis. At the origin it is 0, where the potential usually is."""
    x, t = axis.variable, sp.Dummy(f"t{len(chart.new)}", real=True)
    level = (
        sp.S.Zero if form in irreducible(chart.marks) else form.xreplace(dict.fromkeys(form.free_symbols, sp.S.Zero))
    )
    if not level.is_finite or not (roots := _roots(form - level, t, x)):
        return None
    potentials = {_plainer(chart.potential.xreplace({x: root})) for root in roots}
    if len(potentials) > 1:
        return None
    branches = []
    for root in roots:
        sides = (sp.Gt, axis.low), (sp.Lt, axis.high)
        # Any comparison also says that the root is real.
        inside = [side(root, end, evaluate=False) for side, end in sides if not end.is_infinite or len(roots) > 1]
        rate = sp.Abs(factored(derivative(root, t)), evaluate=False)
        for old in chart.branches:
            conditions = (
                c.func(*(side.xreplace({x: root}) for side in c.args), evaluate=False) for c in old.conditions
            )
            branches.append(_Branch((old.density * axis.density).xreplace({x: root}) * rate, (*conditions, *inside)))
    marks = dict.fromkeys(
        [t, *(_plainer(mark.xreplace({x: root})) for mark in chart.marks for root in roots if mark != x)]
    )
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
    if isinstance(f, Relational):
        other = f.func(_plainer(f.lhs - f.rhs), 0)
    else:
        other = factored(f) if (f.is_Add or f.is_Mul) and len(f.free_symbols) > 1 else f
    return other if other.free_symbols < f.free_symbols else f
