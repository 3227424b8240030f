"""Points spread over the range of a prior, for tests of what holds all over it."""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from numeric.arithmetic import Floats
from numeric.evaluate import roughly
from numeric.problem import Axis


def scattered(axes: Sequence[Axis], count: int) -> Floats:
    """A row for each axis. Along an endless one they thin out."""
    columns: dict[sp.Symbol, Floats] = {}
    for axis, share in zip(axes, np.random.default_rng(0).random((len(axes), count)), strict=True):
        low, high = (np.arctan(roughly(end, columns)) for end in (axis.low, axis.high))
        columns[axis.variable] = np.tan(low + (high - low) * share)
    return np.array(list(columns.values()))


def unit_of(axis: Axis) -> float:
    """About the width of its density."""
    x = np.outer([-1, 1], 2.0 ** np.arange(-30, 30, 0.25)).ravel()
    x = x[(x > float(axis.low)) & (x < float(axis.high))]
    others = dict.fromkeys(axis.density.free_symbols, np.zeros(len(x)))
    density = np.nan_to_num(roughly(axis.density, others | {axis.variable: x}), posinf=0)
    return float(abs(x[np.argmax(density * np.abs(x))])) if len(x) else 1.0
