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
