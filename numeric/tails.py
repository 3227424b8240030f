"""How far into the tails of a prior a survey must look. Energies are not negative, so the prior alone bounds those."""

import numpy as np
import sympy as sp

from numeric.arithmetic import Floats
from numeric.frames import Frame
from numeric.problem import Axis, Problem
from numeric.stable import stabilised
from numeric.switches import spikes


def has_tail(problem: Problem, axis: Axis) -> bool:
    """Whether the axis has one that may be left out."""
    return problem.centred and (axis.low == -sp.oo or axis.high == sp.oo)


def rarity(frame: Frame, axis: Axis) -> Floats:
    """The height of the axis's density at its origin, or +∞ if that is not finite."""
    arithmetic, rows, places = frame.arithmetic, np.arange(frame.size), [frame.arithmetic.constant(0)]
    if axis.is_marginal:
        # It may be infinite at the origin, or vanish there.
        beside = arithmetic.centres(arithmetic.apply("exp", arithmetic.constant(10 - frame.depth)))
        places = [beside, -beside]
    origins = (frame.child({axis.variable: place}, rows, np.full(frame.size, 3.0)) for place in places)
    heights = np.fmin.reduce([-arithmetic.log_abs(own.values(stabilised(axis.density))) for own in origins])
    return np.where(np.isfinite(heights), heights, np.inf)


def joint_rarity(root: Frame, problem: Problem) -> float:
    """Of w*, where it lies out in the tails. A ridge may trade one parameter's rarity for another's."""
    origin = {axis.variable: root.arithmetic.constant(0) for axis in problem.axes}
    frame = root.child(origin, np.zeros(1, dtype=np.intp), root.nats)
    heights = (float(rarity(frame, axis)[0]) for axis in problem.axes)
    return sum(height for height in heights if 0 < height < np.inf)


def reach(frame: Frame, axis: Axis, rarest: float) -> float:
    """How far out to search for cuts: only while the height of the density may be below `rarest`."""
    has_parts = spikes(axis.density) or axis.density.has(sp.Piecewise)
    if rarest == np.inf or axis.reach > 1e20 or axis.density.free_symbols != {axis.variable} or has_parts:
        return axis.reach
    radii = axis.reach * 2.0 ** -np.arange(0, 12, 0.5)
    places = frame.arithmetic.numbers(np.outer(radii, [-1, 1]).ravel())
    child = frame.child({axis.variable: places}, np.zeros(len(places), dtype=np.intp), np.full(len(places), 3.0))
    inside = (places > child.values(axis.low)) & (places < child.values(axis.high))
    heights = -frame.arithmetic.log_abs(child.values(stabilised(axis.density))) - np.log1p(np.repeat(radii, 2))
    return float(radii[max(int(np.argmax(inside & ~(heights > rarest))) // 2 - 1, 0)])
