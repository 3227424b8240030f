"""The zero of a potential that lies next to each particle, and the number of directions in which it grows there.

If U is homogeneous in the offset h from its zero, of any degree and shape, then L = ln U has L″h = -L′. So one step of
Newton's method on L lands on the zero, and near a smooth ridge a few steps do. The rank of L″ is its codimension.
"""

from collections.abc import Callable
from itertools import chain, combinations, repeat

import numpy as np

from numeric.arithmetic import Arb, Floats, Numbers

LEAST_FALL = 130.0
"""In ln U. By then the curvature of a ridge no longer shows in L″."""

_NUDGE, _FLAT = 1e-16, 1e-10


def steps_for(fall: float) -> int:
    return int(4 + fall / 14)


def nearest_zeros(
    potential: Callable[[Numbers], Numbers], arb: Arb, start: Numbers, fall: float, reach: float, most_lost: float
) -> tuple[Numbers, Floats] | None:
    """Points where ln U has fallen so far, and the codimension there, which is NaN if they are not within reach.

    Points have the shape (integrals, particles, coordinates). There is no answer if too many integrals fail.
    """
    here, scale = start, arb.numbers(np.full((*start.shape[:2], 1), 1e-20))
    lost, first, last = np.zeros(len(start), dtype=bool), None, np.full(start.shape[:2], np.inf)
    # Each step stops a little short, so that the distance left is known, and a wall at the zero is not crossed.
    for _, short in zip(range(2 * steps_for(fall)), chain((0.05, 1e-3, 1e-5), repeat(1e-7)), strict=False):
        level, gradient, curvature = _derivatives(potential, arb, here, scale)
        first = level if first is None else first
        done = level < first - fall
        lost |= ~(np.isfinite(curvature).all(axis=(2, 3)) & (done | (level < last - 1))).all(axis=1)
        curvature[lost], gradient[lost], last = np.eye(start.shape[2]), 1, level
        step = (np.linalg.pinv(curvature, _FLAT, hermitian=True) @ gradient[..., None])[..., 0]
        move = scale * arb.numbers(step * (1 - short))
        lost |= ~(np.abs(arb.floats(here + move - start)) <= reach).all(axis=(1, 2))
        if lost.mean() > most_lost:
            return None
        if done[~lost].all():
            sizes = np.abs(np.linalg.eigvalsh(curvature))
            return here, np.where(lost[:, None], np.nan, (sizes > _FLAT * sizes.max(axis=2, keepdims=True)).sum(axis=2))
        stays = (done | lost[:, None])[..., None]
        here = np.where(stays, here, arb.centres(here + move))
        scale = arb.centres(scale * arb.numbers(np.where(stays, 1, short * np.abs(step).max(axis=2, keepdims=True))))
    return None


def _derivatives(
    potential: Callable[[Numbers], Numbers], arb: Arb, here: Numbers, scale: Numbers
) -> tuple[Floats, Floats, Floats]:
    """L, and its first and second derivatives in units of the scale."""
    integrals, particles, n = here.shape
    axes, (i, j) = np.eye(n), np.array(list(combinations(range(n), 2)), dtype=int).reshape(-1, 2).T
    stencil = arb.numbers(_NUDGE * np.concatenate([np.zeros((1, n)), axes, -axes, axes[i] + axes[j]]))
    points = arb.centres(here[:, :, None] + scale[:, :, None] * stencil)
    values = arb.centres(potential(points.reshape(integrals, -1, n))).reshape(integrals, particles, -1)
    logs = arb.apply("log", values[..., 1:] / values[..., :1])
    up, down, both = logs[..., :n], logs[..., n : 2 * n], logs[..., 2 * n :]
    curvature = arb.floats(up + down)[..., None] * axes
    curvature[..., i, j] = curvature[..., j, i] = arb.floats(both - up[..., i] - up[..., j])
    return arb.log_abs(values[..., 0]), arb.floats(up - down) / (2 * _NUDGE), curvature / _NUDGE**2
