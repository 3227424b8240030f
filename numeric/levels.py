"""A potential that is constant along a ridge, as a problem in the coordinates across the ridge alone.

Each such coordinate t = φ(x) takes the place of a variable that it can be solved for. The other variables then leave
the potential, and are integrated out in the density of t. That integral has no peak and no layer at any m.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
import sympy as sp

from numeric.evaluate import roughly
from numeric.laplace import Constants
from numeric.plateau import prior_mass
from numeric.problem import Axis, Problem
from numeric.substitution import Coordinates, cheapest, has_endless_wave, needs, solved, unsquared
from numeric.switches import derivative, has_branches, irreducible, spikes
from numeric.wrapping import wrapped

USUAL_DIGITS = 20
_MOST_TRIED = 24
_MOST_KEPT = 4


@lru_cache(maxsize=64)
def across_ridge(problem: Problem, constants: Constants, digits: int = USUAL_DIGITS) -> Problem | None:
    """The same free energy over fewer axes, if such coordinates are found. It is good to these digits."""
    # Nothing would mark a spike of the prior in the new coordinates.
    if problem.average or len(problem.axes) < 2 or problem.has_atoms or any(spikes(a.density) for a in problem.axes):
        return None
    charts = [Coordinates.of(problem)]
    while charts and len(charts[0].old) > 1:
        charts = sorted((moved for chart in charts for moved in _steps(chart)), key=lambda chart: chart.cost)
        if found := list(dict.fromkeys(filter(None, (_reduced(chart, digits) for chart in charts)))):
            fewest = [reduced for reduced in found if len(reduced.axes) == len(found[0].axes)]
            return replace(cheapest(fewest[:_MOST_KEPT], dict(constants)), mass=prior_mass(problem))
        charts = charts[:_MOST_KEPT]
    return None


def _reduced(chart: Coordinates, digits: int) -> Problem | None:
    idle, kept = chart.idle, [axis for axis in chart.old if axis not in chart.idle]
    gone = [axis.variable for axis in idle]
    if not idle or not all(map(chart.potential.has, chart.new)) or any(needs(axis) & set(gone) for axis in kept):
        return None
    rest = sp.Tuple(*(f for branch in chart.branches for f in (branch.density, *branch.conditions)))
    needed = set().union(*map(needs, idle))
    idle = [axis if axis.variable in needed else wrapped(axis, rest, digits) for axis in idle]
    if has_endless_wave(density := chart.density(idle)):
        return None
    *outer, last = kept + [Axis(t, -sp.oo, sp.oo, sp.S.One) for t in chart.new]
    marks = tuple(mark for mark in chart.marks if not mark.has(*gone))
    return Problem(chart.potential, (*outer, replace(last, density=density, is_marginal=True)), marks=marks)


def _steps(chart: Coordinates) -> Iterator[Coordinates]:
    variables = {axis.variable for axis in chart.old}
    needed = set().union(*map(needs, chart.old))
    # The factors of a mark with branches are those of one branch.
    smooth = (mark for mark in chart.marks if not has_branches(mark))
    parts = (*irreducible(smooth), *(part for mark in chart.marks for part in sp.preorder_traversal(mark)))
    forms = (unsquared(f) for f in parts if (f.is_Add or f.is_Mul) and len(f.free_symbols & variables) > 1)
    every = (*chart.new, *(axis.variable for axis in chart.old))
    own = (f for f in forms if f.free_symbols <= set(every) and not f.has(sp.Piecewise))
    seen = [mark for mark in chart.marks if mark.free_symbols <= set(every) and mark not in variables]
    if (rank := _rank(seen, every)) == len(every):
        return
    for form in list(dict.fromkeys(own))[:_MOST_TRIED]:
        # It must be constant wherever all that the outputs see is.
        if _rank([*seen, form], every) <= rank:
            for axis in reversed(chart.old):
                if axis.variable in form.free_symbols - needed and (moved := solved(chart, form, axis)):
                    yield moved


def _rank(functions: list[sp.Expr], variables: tuple[sp.Symbol, ...]) -> int:
    """Of their Jacobian, at a point near the origin that is nothing special. It only guides the search."""
    point = {x: np.array([0.1 / math.sqrt(3 + 4 * j)]) for j, x in enumerate(variables)}
    rows = np.array([[roughly(derivative(f, x), point)[0] for x in variables] for f in functions], ndmin=2)
    rows = rows[np.isfinite(rows).all(axis=1) & rows.any(axis=1)]
    return int(np.linalg.matrix_rank(rows / np.abs(rows).max(axis=1, keepdims=True), 1e-9)) if len(rows) else 0
