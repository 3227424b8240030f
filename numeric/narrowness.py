"""How near to the origin the integrand must be sampled for its peak to show.

A bounded U levels off, and a prior underflows. Samples that all lie out there give no sign of what is nearer to a cut.
"""

import math
from contextlib import suppress
from functools import lru_cache

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Floats, Mask
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import frame_at
from numeric.inert import nesting
from numeric.problem import Problem
from numeric.products import axis_frame
from numeric.scatter import scattered
from numeric.stable import stabilised

_DEPTHS = (5.0, 10.0, 15.0, 20.0, 30.0, *(40 * 1.5**k for k in range(11)))
_SMALL, _STEEP = 0.3, 100.0
_USUAL = 12.0
_WORK = 2e6


@lru_cache(maxsize=64)
def narrowness(problem: Problem) -> float:
    """-ln of a distance within which U is small and the prior not steep, along every axis. Of an average, at one w*."""
    found, count = _DEPTHS[0], len(problem.axes)
    rays, budget = np.hstack([np.eye(count), -np.eye(count)]), Budget(_WORK)
    with suppress(OutOfReach):
        for depth in _DEPTHS:
            is_outside = _is_outside(problem, rays, depth, budget)
            # Along a ray on which U jumps at the origin, or has no zero there, it never becomes small.
            found, rays = found if is_outside.all() else depth, rays[:, is_outside]
            if not is_outside.any():
                break
    return found


@lru_cache(maxsize=64)
def extra_depth(problem: Problem) -> float:
    """Beyond the usual, for a peak that is narrow even at m = 1 or that may lie far out in a long range."""
    numbers = sp.Tuple(*problem.marks, *(end for axis in problem.axes for end in axis.ends)).atoms(sp.Rational)
    log_range = max((math.log(abs(x.p) // x.q + 1) for x in numbers), default=0)
    return max(narrowness(problem) + log_range - _USUAL, 0)


def _is_outside(problem: Problem, rays: Floats, depth: float, budget: Budget) -> Mask:
    """Of the peak, at exp(-depth) along each ray."""
    variables = [axis.variable for axis in problem.average + problem.axes]
    truth = np.repeat(scattered(problem.average, 1), rays.shape[1]).reshape(-1, rays.shape[1])
    with (arithmetic := Arb(math.ceil(1.5 * depth) + 96)).scope():
        root = frame_at(arithmetic, [{}], 5, depth + 30, budget)
        root.ceiling, offsets = 0, arithmetic.numbers(rays) * root.exact(sp.exp(-sp.Rational(depth)))
        outer, inner = (
            axis_frame(root, dict(zip(variables, [*arithmetic.numbers(truth), *x], strict=True)))
            for x in (offsets, offsets / 2)
        )
        u, steep = arithmetic.floats(outer.values(stabilised(problem.potential))), np.zeros(rays.shape[1], dtype=bool)
        for axis, is_along in zip(problem.axes, rays != 0, strict=True):
            if not nesting(density := stabilised(axis.density)):
                far, near = (arithmetic.log_abs(frame.values(density)) for frame in (outer, inner))
                x, low, high = map(outer.exact, (axis.variable, axis.low, axis.high))
                steep |= is_along & (low < x) & (x < high) & ((near - far > _STEEP) | (far == -np.inf))
    return steep | ((u > _SMALL) & (u < np.inf))
