"""How fast each bound grows with ln m, measured from the integrals alone.

F/ln m approaches d only like 1/ln m. The slope dF/d ln m is usually there to many digits by m = 1e25, and where F has
a ln ln m term it is d + b/ln m + ..., so that doubling ln m and extrapolating removes b.
"""

import mpmath
import sympy as sp
from mpmath import mpf

from derive.integrals.quantities import Quantities
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.precision import Policy

EXPONENTS = (25, 50, 100, 200, 400, 800)
"""log₁₀ m. The first three are always used, and the rest while the slope has not settled."""

_SETTLED = mpf("2e-4")


def growth_of_lower(quantities: Quantities, policy: Policy) -> Approximation:
    slopes = [quantities.best("slope", sp.S(10) ** k, policy).number for k in EXPONENTS[:3]]
    for k in EXPONENTS[3:]:
        if _has_settled(slopes):
            break
        try:
            slopes.append(quantities.best("slope", sp.S(10) ** k, policy).number)
        except OutOfReach:
            break
    if _is_waking(slopes):
        raise OutOfReach("the slope is still rising from 0 at the largest m tried")
    return _extrapolated(slopes)


def _extrapolated(slopes: list[Approximation]) -> Approximation:
    first, second, third = slopes[-3:]
    with mpmath.workdps(40):
        earlier, later = 2 * second.value - first.value, 2 * third.value - second.value
        return Approximation(later, abs(later - earlier) + 2 * third.error + second.error)


def _is_waking(slopes: list[Approximation]) -> bool:
    """Whether a slope near 0 is growing: Δ is tiny, and m is not yet large enough to feel it."""
    return bool(slopes[-1].value > 1e6 * abs(slopes[-2].value) and slopes[-1].value > mpf(10) ** -(2 * EXPONENTS[-1]))


def _has_settled(slopes: list[Approximation]) -> bool:
    numerical = sum(slope.error for slope in slopes[-3:])
    return not _is_waking(slopes) and _extrapolated(slopes).error < _SETTLED + 6 * numerical


def growth_of_upper(quantities: Quantities, policy: Policy) -> Approximation:
    """From U = d ln m + b ln ln m + c through three values. The error is what the term in b changes."""
    for start in range(len(EXPONENTS) - 2):
        exponents = EXPONENTS[start : start + 3]
        first, second, third = (quantities.best("upper", sp.S(10) ** k, policy).number for k in exponents)
        with mpmath.workdps(40):
            span = exponents[0] * mpmath.log(10)
            fitted, secant = (
                (third.value - 2 * second.value + first.value) / span,
                (third.value - second.value) / (2 * span),
            )
            noise = (first.error + 2 * second.error + third.error) / span
            growth = Approximation(fitted, abs(fitted - secant) + noise)
        if growth.error < max(fitted, 1) / 50 and third.value > 1e-20:
            break
    return growth
