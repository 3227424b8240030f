"""How near to the origin the potential must be sampled for its peak to show.

A bounded U levels off. Samples that all lie on that plateau give no sign of the valley between them and a cut.
"""

import math
from contextlib import suppress
from functools import lru_cache

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Floats, Mask
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import frame_at
from numeric.problem import Problem
from numeric.products import axis_frame
from numeric.scatter import scattered
from numeric.stable import stabilised

_DEPTHS = (5.0, 10, 15, 20, 30, *(40 * 1.5**k for k in range(11)))
_SMALL = 0.3
_WORK = 2e6


@lru_cache(maxsize=64)
def narrowness(problem: Problem) -> float:
    """-ln of a distance within which U is small along every axis, and at least 5. Of an average, at one w*."""
    found, count = _DEPTHS[0], len(problem.axes)
    rays, budget = np.hstack([np.eye(count), -np.eye(count)]), Budget(_WORK)
    with suppress(OutOfReach):
        for depth in _DEPTHS:
            is_high = _is_high(problem, rays, depth, budget)
            # Along a ray on which U jumps at the origin, or has no zero there, it never becomes small.
            found, rays = found if is_high.all() else depth, rays[:, is_high]
            if not is_high.any():
                break
    return found


def _is_high(problem: Problem, rays: Floats, depth: float, budget: Budget) -> Mask:
    truth = np.repeat(scattered(problem.average, 1), rays.shape[1]).reshape(-1, rays.shape[1])
    with (arithmetic := Arb(math.ceil(1.5 * depth) + 96)).scope():
        root = frame_at(arithmetic, [{}], 5, depth + 30, budget)
        root.ceiling = 0
        offsets = arithmetic.centres(arithmetic.numbers(rays) * root.value(sp.exp(-sp.Rational(depth))))
        variables = [axis.variable for axis in problem.average + problem.axes]
        frame = axis_frame(root, dict(zip(variables, [*arithmetic.numbers(truth), *offsets], strict=True)))
        u = arithmetic.floats(frame.values(stabilised(problem.potential)))
    return (u > _SMALL) & (u < np.inf)
