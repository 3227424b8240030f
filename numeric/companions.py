"""The real roots of many polynomials at once: eigenvalues in doubles, then Newton's method at full precision."""

import math

import numpy as np

from numeric.arithmetic import Arithmetic, Mask, Numbers

_CLOSEST = 1e-3
_MOST_STEPS = 14


def real_roots(arithmetic: Arithmetic, coefficients: Numbers) -> tuple[Numbers, Mask]:
    """Each row holds a polynomial's coefficients, highest first. Its roots come padded with NaN.

    A row is not `found`, and has no roots, if some lie too close together for doubles to tell which are real.
    """
    count, degree = len(coefficients), coefficients.shape[1] - 1
    rough = arithmetic.floats(coefficients)
    monic = rough[:, 1:] / rough[:, :1]
    found: Mask = np.abs(monic).max(axis=1) < 1e8
    companion = np.tile(np.eye(degree, k=-1), (count, 1, 1))
    companion[found, 0] = -monic[found]
    guesses = np.linalg.eigvals(companion)
    gaps = np.abs(guesses[:, :, None] - guesses[:, None, :]) + np.diag(np.full(degree, np.inf))
    found &= gaps.min(axis=(1, 2)) > _CLOSEST * (1 + np.abs(guesses).max(axis=1))
    row, column = np.nonzero((guesses.imag == 0) & found[:, None])
    x, live = arithmetic.numbers(guesses.real[row, column].astype(float)), np.arange(len(row))
    for _ in range(_MOST_STEPS):
        here, (value, *rest) = x[live], coefficients[row[live]].T
        slope = 0 * value
        for coefficient in rest:
            value, slope = value * here + coefficient, slope * here + value
        step = arithmetic.centres(value * arithmetic.apply("reciprocal", slope))
        x[live] = arithmetic.centres(here - step)
        # The error after a step is about the square of that step, over the gap to the next root.
        allowed = np.maximum(arithmetic.log_abs(x[live]) - arithmetic.bits * math.log(2) + math.log(_CLOSEST), -1e300)
        if not len(live := live[~(2 * arithmetic.log_abs(step) <= allowed)]):
            break
    found[row[live]] = False
    roots = np.tile(arithmetic.constant(math.nan), (count, degree))
    roots[row[found[row]], column[found[row]]] = x[found[row]]
    return roots, found
