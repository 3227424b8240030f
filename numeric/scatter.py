"""Points spread over the range of a prior, for tests of what holds all over it, and the prior's scale."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Floats
from numeric.effort import Budget
from numeric.evaluate import frame_at, roughly
from numeric.inert import nesting
from numeric.problem import Axis
from numeric.products import axis_frame
from numeric.stable import stabilised, tamed

MOST_NOISE = 1e-5
"""The relative rounding of doubles beyond which they are no guide."""


def scattered(axes: Sequence[Axis], count: int) -> Floats:
    """A row for each axis. Along an endless one they thin out."""
    columns: dict[sp.Symbol, Floats] = {}
    for axis, share in zip(axes, np.random.default_rng(0).random((len(axes), count)), strict=True):
        low, high = (np.arctan(roughly(end, columns)) for end in (axis.low, axis.high))
        columns[axis.variable] = np.tan(low + (high - low) * share)
    return np.array(list(columns.values()))


def unit_of(axis: Axis) -> float:
    """About the width of its density, where any other variable is 0."""
    alone, x = _alone(axis), np.outer([-1, 1], 2.0 ** np.arange(-30, 30, 0.25)).ravel()
    x = x[(x > float(alone.low)) & (x < float(alone.high))]
    density = np.nan_to_num(roughly(tamed(alone.density), {axis.variable: x}), posinf=0)
    return float(abs(x[np.argmax(density * np.abs(x))])) if len(x) else 1.0


def rounding_of(axis: Axis, density: sp.Expr) -> float:
    """The relative error in doubles of this formula for its density. It is about 1 if a factor is lost to them."""
    alone, unit = _alone(axis), unit_of(axis)
    x = np.outer([-unit, unit], np.geomspace(0.01, 40, 24)).ravel()
    margin = 0.01 * min(unit, float(alone.high - alone.low))
    x = x[(x > float(alone.low) + margin) & (x < float(alone.high) - margin)]
    columns = dict.fromkeys(density.free_symbols, 0 * x) | {axis.variable: x}
    if not len(x):
        return 0.0
    with (arithmetic := Arb(200)).scope(), np.errstate(all="ignore"):
        given = {variable: arithmetic.numbers(column) for variable, column in columns.items()}
        true = arithmetic.floats(axis_frame(frame_at(arithmetic, [{}], 20, 60, Budget()), given).values(density))
        errors = np.nan_to_num(np.abs(roughly(density, columns) / true - 1), nan=1)
    return float(errors[(true * unit > 1e-40) & (true < np.inf)].max(initial=0))


@lru_cache(maxsize=256)
def is_lost_to_doubles(axis: Axis) -> bool:
    """As the 1/199! of a gamma density is. An integral is not looked into."""
    return not nesting(axis.density) and rounding_of(axis, stabilised(axis.density)) > MOST_NOISE


def _alone(axis: Axis) -> Axis:
    others = sp.Tuple(*axis.ends, axis.density).free_symbols - {axis.variable}
    return axis.at(dict.fromkeys(others, sp.S.Zero))
