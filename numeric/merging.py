"""Two variables that the potential sees only in one combination t = φ(x, y), as a problem with t in their place.

The density of t is an integral. But t is the outermost axis, so that integral stands beside the others and not
inside them, and three dimensions cost as much as two.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from numeric.arithmetic import Arb
from numeric.effort import Budget
from numeric.evaluate import frame_at
from numeric.inert import nesting
from numeric.plateau import prior_mass
from numeric.problem import Axis, Problem
from numeric.products import axis_frame
from numeric.scatter import scattered
from numeric.substitution import Coordinates, cheapest, has_endless_wave, level_of, needs, solved, unsquared
from numeric.switches import branching, derivative, has_branches, irreducible, landmarks, solutions, spikes, switches

_MOST_TRIED = 8
_MOST_KEPT = 4
_PROBES = 200


@lru_cache(maxsize=64)
def merged(problem: Problem) -> Problem | None:
    """The same free energy over one axis less, if there is such a pair."""
    if problem.average or len(problem.axes) < 2:
        return None
    plain = [axis for axis in problem.axes if not axis.atoms]
    found = []
    for pair in combinations(plain, 2):
        own = {axis.variable for axis in pair}
        if any(needs(axis) - own if axis in pair else needs(axis) & own for axis in problem.axes):
            continue
        for form in list(dict.fromkeys(_forms(problem, own)))[:_MOST_TRIED]:
            orders = (order for order in (pair[::-1], pair) if order[0].variable not in needs(order[1]))
            if options := list(filter(None, (_without(problem, form, *order) for order in orders))):
                found += options
                break
    # A square root in the density has a range that is hard to follow where it shrinks.
    found = [option for option in found if not _has_root(option.axes[0])] or found
    found.sort(key=lambda option: sp.count_ops(option.axes[0].density))
    return replace(cheapest(found[:_MOST_KEPT], {}), mass=prior_mass(problem)) if found else None


def _has_root(axis: Axis) -> bool:
    return any(c.has(sp.oo) and c.has(sp.S.Half) for c in axis.density.atoms(Relational))


def _forms(problem: Problem, own: set[sp.Symbol]) -> Iterator[sp.Expr]:
    """The parts of sums and products that hold both variables and no other."""
    others = [axis.variable for axis in problem.axes if axis.variable not in own]
    for mark in (*problem.marks, problem.potential):
        for node in sp.preorder_traversal(mark):
            if node.is_Add or node.is_Mul:
                gathered = sp.factor_terms(node.as_independent(*own, as_Add=True)[1]) if node.is_Add else node
                for part in (node, *sp.Mul.make_args(gathered)):
                    form = part.as_independent(*others, as_Add=part.is_Add)[0] if others else part
                    if form.free_symbols == own and not has_branches(form):
                        yield unsquared(form.as_independent(*own, as_Add=form.is_Add)[1])


def _without(problem: Problem, form: sp.Expr, first: Axis, second: Axis) -> Problem | None:
    """The form takes the place of the first axis, and the second is integrated out."""
    if (moved := solved(Coordinates.of(problem), form, first)) is None:
        return None
    (t,), y = moved.new, second.variable
    marks = tuple(mark for mark in moved.marks if not mark.has(y))
    potential = moved.potential
    if potential.has(y) and (potential := _at_one_value(problem, moved, form, y)) is None:
        return None
    if (axis := _law(form, t, first, second)) is None:
        return None
    others = (other for other in moved.old if other != second)
    return Problem(potential, (axis, *others), marks=marks, centred=problem.centred)


def _law(form: sp.Expr, t: sp.Symbol, *pair: Axis) -> Axis | None:
    """That of t. Each variable is measured from a place where the density may be singular, so that nothing cancels."""
    special = irreducible(derivative(form, axis.variable) for axis in pair)
    if any(axis.density.is_Add or spikes(axis.density) for axis in pair):
        # Where narrow components of the two priors meet, t has a narrow bump.
        special += tuple(mark for axis in pair for mark in landmarks(axis.density) + switches(axis.density))
    values, origins = [form], {}
    for axis in reversed(pair):
        x = axis.variable
        places = [
            *(root for f in special if f.free_symbols == {x} for root in solutions(f, x) or ()),
            axis.low,
            axis.high,
        ]
        values += [f.xreplace({x: place}) for place in places for f in values]
        origins[x] = next(filter(_is_real, places), sp.S.Zero)
    shift = {x: x + origin for x, origin in origins.items()}
    axes = [axis.at(shift) for axis in pair]
    axes = [replace(a, low=a.low - origins[a.variable], high=a.high - origins[a.variable]) for a in axes]
    shifted = form.xreplace(shift)
    if (moved := solved(Coordinates.of(Problem(sp.S.Zero, tuple(axes))), shifted, axes[0])) is None:
        return None
    density = moved.density(axes[1:]).xreplace({moved.new[0]: t + level_of(form) - level_of(shifted)})
    kinks = irreducible(t + level_of(form) - value for value in values if _is_real(value))
    return None if has_endless_wave(density) else Axis(t, -sp.oo, sp.oo, density, is_marginal=True, kinks=kinks)


def _is_real(value: sp.Expr) -> bool:
    return bool(value.is_number and value.is_comparable and value.is_finite)


def _at_one_value(problem: Problem, moved: Coordinates, form: sp.Expr, y: sp.Symbol) -> sp.Expr | None:
    """U at one y, where y cancels for a reason such as √(t/y) √y = √t. No kink may move with it."""
    kinks = irreducible(f for node in sp.preorder_traversal(moved.potential) for f in branching(node))
    if nesting(problem.potential) or sum(mark.has(y) for mark in moved.marks) > 1 or any(f.has(y) for f in kinks):
        return None
    variables, points = [axis.variable for axis in problem.axes], scattered(problem.axes, _PROBES)
    points = np.hstack([points, points * np.geomspace(1, 1e-6, _PROBES)])
    typical = sp.Rational(np.median(points[variables.index(y), :_PROBES])).limit_denominator(97)
    fixed = moved.potential.xreplace({y: typical})
    back = fixed.xreplace({moved.new[0]: form - level_of(form)})
    with (arithmetic := Arb(300)).scope():
        root = frame_at(arithmetic, [{}], 20, 60, Budget())
        frame = axis_frame(root, dict(zip(variables, arithmetic.numbers(points), strict=True)))
        before, after = (arithmetic.centres(frame.values(f)) for f in (problem.potential, back))
        return fixed if (arithmetic.log_abs(after - before) <= arithmetic.log_abs(before) - 100).all() else None
