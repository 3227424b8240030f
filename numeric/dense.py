"""One grid for thousands of similar integrals, in doubles: no survey, and so a tenth of the work.

Without a survey, a narrow bump or step could hide between the nodes. So the exponents and the arguments of steps in
the integrand are looked at on the same grid, where a narrow feature shows as a large difference. An integral that
fails any check is NaN, and is then done the careful way.
"""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import expm1

from numeric.arithmetic import Floats, Indices, Mask
from numeric.stable import sigmoid
from numeric.switches import landmarks, solutions

if TYPE_CHECKING:
    from numeric.frames import Frame

_FINEST_STEP = 1 / 32
_FARTHEST = 40.0


@lru_cache(maxsize=256)
def _watched(function: sp.Expr, variable: sp.Symbol) -> tuple[sp.Expr, list[sp.Expr], list[sp.Expr]]:
    """A centre for the grid, the exponents of bumps, and the arguments of steps."""
    bumps = [node.args[0] for node in function.atoms(sp.exp, expm1) if node.args[0].diff(variable).has(variable)]
    steps = [node.args[0] for node in function.atoms(sigmoid, sp.tanh, sp.erf, sp.erfc, sp.atan) if node.has(variable)]
    marks = (mark for mark in landmarks(function) if mark.diff(variable).is_number)
    centres = [root for mark in marks for root in solutions(mark, variable) or ()]
    return sp.Add(*centres) / max(len(centres), 1), bumps, steps


def dense_integral(frame: "Frame", function: sp.Expr, variable: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Floats:
    centre, bumps, steps = _watched(function, variable)
    whole = (low, high) == (-sp.oo, sp.oo)
    origin = frame.values(centre if whole else high if low == -sp.oo else low)
    span = (
        np.ones(frame.size)
        if whole or high == sp.oo
        else -np.ones(frame.size)
        if low == -sp.oo
        else frame.values(high - low)
    )

    def sampled(rows: Indices, tau: Floats) -> tuple[Floats, "Frame"]:
        if whole:
            place, rate = np.sinh(tau), np.cosh(tau)
        elif sp.oo in (high, -low):
            place = np.exp(tau - np.exp(-tau))
            rate = place * (1 + np.exp(-tau))
        else:
            place = 1 / (1 + np.exp(-2 * np.sinh(tau)))
            rate = np.cosh(tau) / (2 * np.cosh(np.sinh(tau)) ** 2)
        x = origin[rows, None] + span[rows, None] * place
        each = np.repeat(rows, len(tau))
        child = frame.child({variable: x.ravel()}, each, frame.nats[each] + 3)
        return child.values(function).reshape(x.shape) * rate * np.abs(span[rows, None]), child

    rows, step = np.arange(frame.size), 0.5
    tolerance = np.exp(-frame.nats - 1)
    reach = [-3.5, 3.5]
    pilot = rows[:: max(1, frame.size // 16)]
    for side in (0, 1) if whole else (1,) if sp.oo in (high, -low) else ():
        far = np.arange(0, _FARTHEST, step) * (2 * side - 1)
        sizes = np.nan_to_num(np.abs(sampled(pilot, far)[0]))
        matters = sizes > 0.01 * tolerance[pilot, None] * np.maximum(
            sizes.max(axis=1, keepdims=True), np.exp(-frame.ceiling)
        )
        reach[side] = far[min(np.flatnonzero(matters.any(axis=0)).max(initial=1) + 1, len(far) - 1)]
    tau = np.arange(reach[0], reach[1] + step / 2, step)
    terms, _ = sampled(rows, tau)
    total, size = terms.sum(axis=1) * step, np.abs(terms).sum(axis=1) * step
    allowed = tolerance * np.maximum(size, np.exp(-frame.ceiling))
    rows = rows[np.abs(terms[:, 0]) + np.abs(terms[:, -1]) < allowed]
    result, before = np.full(frame.size, np.nan), np.abs(total - terms[:, tau % 1 == 0].sum(axis=1))
    while len(rows) and step > _FINEST_STEP:
        tau, step = np.arange(reach[0] + step / 2, reach[1], step), step / 2
        terms, child = sampled(rows, tau)
        change = terms.sum(axis=1) * step - total[rows] / 2
        total[rows] += change
        done = np.maximum(np.abs(change), before[rows] ** 2 / np.maximum(size[rows], 1e-300) / 100) < allowed[rows]
        done &= _resolved(child, bumps, steps, terms.shape)
        before[rows], result[rows[done]] = np.abs(change), total[rows[done]]
        rows = rows[~done & np.isfinite(change)]
    return result


def _resolved(child: "Frame", bumps: list[sp.Expr], steps: list[sp.Expr], shape: tuple[int, ...]) -> Mask:
    resolved = np.ones(shape[0], dtype=bool)
    for exponent in bumps:
        table = child.values(exponent).reshape(shape)
        top = np.clip(np.argmax(table, axis=1), 1, shape[1] - 2)
        left, middle, right = np.take_along_axis(table, top[:, None] + np.arange(-1, 2), axis=1).T
        resolved &= (2 * middle - left - right < 6) | (middle < np.maximum(left, right))
    for argument in steps:
        table = child.values(argument).reshape(shape)
        resolved &= ~((table[:, 1:] * table[:, :-1] < 0) & (np.abs(np.diff(table, axis=1)) > 12)).any(axis=1)
    return resolved
