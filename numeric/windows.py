"""For a density that is costly: the box outside which exp(-m U) is too small for any prior to matter.

It is found from the potential alone, under a Cauchy law on each axis.
"""

import math
from dataclasses import replace

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb
from numeric.effort import Budget
from numeric.evaluate import Point, exact, frame_at
from numeric.free_energy import Attempt
from numeric.problem import Axis, Problem
from numeric.survey import from_left, from_right


def windowed(
    problem: Problem, m: sp.Expr, depth: float, margin: float, constants: Point, budget: Budget
) -> tuple[Problem, float]:
    """With windows that leave out about exp(-margin) of the mass under those laws. Also -ln of that mass."""
    if any(end.free_symbols for axis in problem.axes for end in (axis.low, axis.high)):
        return problem, math.inf
    arithmetic = Arb(math.ceil((depth + 20) / math.log(2)))
    bare = [Axis(axis.variable, axis.low, axis.high, 1 / (1 + axis.variable**2)) for axis in problem.axes]
    # Across a ridge, a coordinate can leave the range in which U has a value.
    potential = sp.Piecewise((problem.potential, sp.Lt(problem.potential, sp.oo, evaluate=False)), (sp.oo, True))
    axes, lowest = [], math.inf
    with arithmetic.scope():
        root = frame_at(arithmetic, [constants], 3, depth, budget)
        for axis, own in zip(problem.axes, bare, strict=True):
            first = Problem(potential, (own, *(other for other in bare if other is not own)), marks=problem.marks)
            survey = Attempt(first, m, arithmetic, depth, budget).survey(root, 0)[1]
            survey.sharpen(survey.lowest + margin)
            samples, lowest = survey.samples, min(lowest, survey.lowest[0])
            live = samples.height < survey.lowest[0] + margin
            gaps = samples.inner() & (live[:-1] | live[1:])
            near = np.flatnonzero(from_left(gaps) | from_right(gaps))
            x, _ = survey.panels.locate(samples.panel[near], arithmetic.numbers(samples.y[near]), np.arange(len(near)))
            ends = (
                end if live[near[at]] else exact(arithmetic.to_mpf(x[at]))
                for end, at in ((axis.low, np.argmin(x)), (axis.high, np.argmax(x)))
            )
            axes.append(replace(axis, window=tuple(ends)))
    return replace(problem, axes=tuple(axes)), lowest
