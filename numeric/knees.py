"""The scale at which a function levels out as it leaves a cut.

A Gauss rule has no nodes near a cut. A narrow bump there, on a broad base, escapes it at every order, so that orders
agree on a wrong value. Samples at all distances from the cut show the bump as a knee, which the nodes must resolve.
"""

import math
from fractions import Fraction

import numpy as np

from numeric.arithmetic import Floats


def log_knee(log_t: Floats, f: Floats, noise: Floats | float) -> float:
    """ln of the least distance past which the change in f fails to double over sixteen times that distance.

    The last axis of f runs over the distances, the least first. Changes below `noise` do not count.
    """
    change = np.maximum.accumulate(np.nan_to_num(np.abs(f - f[..., :1]), nan=0, posinf=0), axis=-1)
    later = np.searchsorted(log_t, log_t + math.log(15))
    at = np.flatnonzero(later < len(log_t))
    level = (change[..., later[at]] < 2 * change[..., at]) & (change > noise)[..., at]
    return float(log_t[at[level.reshape(-1, len(at)).any(axis=0)]].min(initial=np.inf)) if len(at) else math.inf


def log_knee_of_density(log_t: Floats, log_f: Floats) -> float:
    """The same for a density, once its power law at the cut is divided out."""
    log_f = log_f.reshape(-1, len(log_t))
    if not len(log_f := log_f[np.isfinite(log_f[:, :2]).all(axis=1)]):
        return math.inf
    slope = float(np.median(log_f[:, 1] - log_f[:, 0]) / (log_t[1] - log_t[0]))
    simple = float(Fraction(slope).limit_denominator(60))
    power, noise = (simple, 1e-12) if abs(simple - slope) < 1e-4 else (slope, 1e-7)
    return log_knee(log_t, log_f - power * log_t, noise * (1 + np.abs(log_f[:, :1])))
