"""The terms of a sum that matter at some pairs of a tile."""

import math

import numpy as np
import sympy as sp

from numeric.effort import Unresolved
from numeric.humps import ahead
from numeric.pairs import ONE, Pairs
from numeric.surface.pairings import Pairing, Rule

_FIRST_TERMS, _MOST_TERMS = 64, 1 << 14


def terms(sample: Pairing, low: sp.Expr, high: sp.Expr, nats: float) -> Rule:
    """An endless sum is followed until it has died out, and past the top of every hump."""
    if not (low.is_Integer and (high.is_Integer or high == sp.oo)):
        raise Unresolved("the sum has no fixed range")
    frame, count = sample.frame, _FIRST_TERMS if high == sp.oo else int(high - low) + 1
    while 0 < count <= _MOST_TERMS:
        k = int(low) + np.arange(count, dtype=float)
        sizes = np.abs(sample.table(Pairs.exactly(k)).high)
        matters = (sizes > sizes.sum(axis=1, keepdims=True) * math.exp(-nats - 2) / count).any(axis=0)
        if not np.isfinite(sizes).all() or (high != sp.oo and not matters.any()):
            break
        last = frame.arithmetic.numbers(np.full(len(sample.rows), k[-1]))
        goes_on = not matters.any() or matters[-count // 4 :].any()
        if high != sp.oo or not (goes_on or ahead(frame, sample.function, sample.variable, sample.rows, last).any()):
            return Pairs.exactly(k[matters]), ONE
        count *= 2
    raise Unresolved("the sum has too many terms")
