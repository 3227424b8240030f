"""ln V by counting the draws that have Δ ≤ ε, where the ball is large and no quadrature serves."""

import math

import numpy as np
import sympy as sp
from mpmath import mpf

from derive.distance.subject import Subject
from derive.integrals.draws import drawn
from numeric.approximation import Approximation
from numeric.evaluate import roughly
from numeric.precision import Policy

_BATCH = 1 << 14
_FEWEST = 1000
"""Hits, for the error to be nearly normal."""


def counted(subject: Subject, m: sp.Expr, policy: Policy) -> Approximation | None:
    """For a Δ that holds no w*. The error is four standard errors."""
    delta, random = subject.delta.formula, np.random.default_rng(policy.seed)
    parameters, hits = subject.scalars.parameters_behind(delta), 0
    batches = math.ceil(policy.effort * (1 if delta.has(sp.Integral, sp.Sum) else 256))
    for _ in range(batches):
        values = roughly(delta, drawn(parameters, random.random((_BATCH, len(parameters)))))
        if np.isnan(values).any():
            return None
        hits += int((values <= 1 / float(m)).sum())
    if hits < _FEWEST:
        return None
    share = hits / (batches * _BATCH)
    # The few misses added keep the error true when nearly every draw hits.
    return Approximation(mpf(math.log(share)), mpf(4 * math.sqrt((1 - share + 8 / hits) / hits)), "sampled")
