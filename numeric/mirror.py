"""A problem that looks the same in a mirror has the same F at w* and at its image, so one of the two is enough."""

import numpy as np
import sympy as sp

from numeric.arithmetic import Arithmetic, Indices, Numbers


def is_even(formulas: tuple[sp.Expr, ...], ends: tuple[sp.Expr, sp.Expr], image: dict[sp.Symbol, sp.Expr]) -> bool:
    """Whether the substitution visibly keeps each formula, and turns the range between the ends about 0."""
    low, high = ends
    return bool(low.xreplace(image) == -high) and all(formula.xreplace(image) == formula for formula in formulas)


def twins(arithmetic: Arithmetic, x: Numbers, total: Numbers) -> Indices:
    """For each point, a lower one that is its image total - x to within its own rounding, or else itself."""
    x, twin = arithmetic.centres(x), np.arange(len(x))
    image = arithmetic.centres(total - x)
    lower, upper = np.flatnonzero(x < image), np.flatnonzero(x > image)
    if len(lower) and len(upper):
        lower = lower[np.argsort(x[lower], kind="stable")]
        rounding = (np.abs(x[upper]) + np.abs(total)) * arithmetic.rational(1, 2 ** (arithmetic.bits - 1))
        least, most = (arithmetic.centres(image[upper] + sign * rounding) for sign in (-1, 1))
        nearest = lower[np.minimum(np.searchsorted(x[lower], least), len(lower) - 1)]
        same = (x[nearest] >= least) & (x[nearest] <= most)
        twin[upper[same]] = nearest[same]
    return twin
