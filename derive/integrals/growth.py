"""How fast each bound grows with ln m, measured from the integrals alone.

F/ln m approaches d only like 1/ln m. The slope dF/d ln m is usually there to many digits by m = 1e30, and where F has
a ln ln m term it is d + b/ln m + ..., so that extrapolating in 1/ln m removes b.

Sampling takes over where quadrature is slow or fails. At a singular w*, it follows the valleys of Δ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import mpmath
import sympy as sp
from mpmath import mpf

from derive.integrals.quantities import Quantities
from derive.integrals.sampled.crossings.growth import Crossings, crossings_of
from derive.integrals.sampled.free_energies import Effort, Sampling
from derive.integrals.sampled.growth import sampled_growth
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.precision import Policy
from numeric.sampling.crossings.asymptote import Asymptote

EXPONENTS = (30, 60, 100, 200, 400, 800)
"""log₁₀ m. The first three are always used, and the rest while the slope has not settled."""

_SETTLED = mpf("2e-4")
_FOLLOWED = {
    True: "The growth was sampled along the valleys of Δ, up to m = 1e1000.",
    False: "The growth was sampled up to m = 1e1000, on polynomials that are within constant factors of Δ.",
}
"""By whether the model is a potential."""


@dataclass(frozen=True)
class Growth:
    """d, the values behind it if it came from following crossing valleys, and a sentence on the method."""

    d: Approximation
    asymptote: Asymptote | None = None
    note: str = ""


def growth_of_lower(quantities: Quantities, policy: Policy) -> Approximation:
    return lower_growth(quantities, policy).d


def lower_growth(quantities: Quantities, policy: Policy) -> Growth:
    usual = partial(_either_way, quantities, policy, _lower_by_quadrature, lambda: quantities.sampled.lower)
    return _with_crossings(quantities, policy, Crossings.lower, usual)


def growth_of_upper(quantities: Quantities, policy: Policy) -> Approximation:
    def sampling() -> Sampling:
        # For a rule, (6) is F(m c) and a constant, where c is about ln m. So it grows as F does.
        return quantities.sampled.lower if quantities.sampled.is_rule else quantities.sampled.choice.at(0)

    if quantities.is_potential:
        return _upper_by_quadrature(quantities, policy)
    usual = partial(_either_way, quantities, policy, _upper_by_quadrature, sampling)
    return _with_crossings(quantities, policy, Crossings.upper, usual).d


def _with_crossings(
    quantities: Quantities,
    policy: Policy,
    bound: Callable[[Crossings, Effort], Asymptote],
    usual: Callable[[], Approximation],
) -> Growth:
    """The valleys are followed first where the usual ways would be slow, and otherwise if those fall short."""
    if (crossings := crossings_of(quantities.subject)) is None:
        return Growth(usual())

    def followed() -> Growth:
        asymptote = bound(crossings, Effort(policy.seed, policy.effort))
        return Growth(asymptote.limit, asymptote, _FOLLOWED[quantities.is_potential])

    is_large = prefers_sampling(quantities) or min(len(crossings.variables), quantities.dimension or 0) > 2
    found: Approximation | OutOfReach | None = None
    if not (is_large and crossings.may_be_singular):
        found = _tried(usual)
        if isinstance(found, Approximation) and found.error <= max(found.value, 1) / 50:
            return Growth(found)
    try:
        return followed()
    except OutOfReach as why:
        found = found or _tried(usual)
        if isinstance(found, OutOfReach):
            raise OutOfReach(f"{found}; and the valleys of Δ could not be followed, because {why}") from None
        return Growth(found, note=f"The valleys of Δ were not followed to m = 1e1000, because {why}.")


def _tried(way: Callable[[], Approximation]) -> Approximation | OutOfReach:
    try:
        return way()
    except OutOfReach as why:
        return why


def prefers_sampling(quantities: Quantities) -> bool:
    """Where quadrature would take many seconds for each m. Over three angles of a tree it does."""
    return quantities.dimension is None or quantities.dimension > (2 if quantities.subject.symmetry else 3)


def _either_way(
    quantities: Quantities,
    policy: Policy,
    by_quadrature: Callable[[Quantities, Policy], Approximation],
    sampling: Callable[[], Sampling],
) -> Approximation:
    ways: list[Callable[[], Approximation]] = [
        lambda: by_quadrature(quantities, policy),
        lambda: sampled_growth(sampling(), Effort(policy.seed, policy.effort)),
    ]
    if policy.sample or quantities.dimension is None:
        return ways[1]()
    first, second = ways[::-1] if prefers_sampling(quantities) else ways
    try:
        return first()
    except OutOfReach as why:
        try:
            return second()
        except OutOfReach:
            raise why from None


def _integrated(quantities: Quantities, quantity: str, m: sp.Expr, policy: Policy) -> Approximation:
    number = quantities.best(quantity, m, policy).number
    if number.kind == "sampled":
        raise OutOfReach("quadrature does not reach the largest m")
    return number


def _lower_by_quadrature(quantities: Quantities, policy: Policy) -> Approximation:
    slopes = [_integrated(quantities, "slope", sp.S(10) ** k, policy) for k in EXPONENTS[:3]]
    for k in EXPONENTS[3:]:
        if _has_settled(slopes):
            break
        try:
            slopes.append(_integrated(quantities, "slope", sp.S(10) ** k, policy))
        except OutOfReach:
            break
    if _is_waking(slopes):
        raise OutOfReach("the slope is still rising from 0 at the largest m tried")
    return _extrapolated(slopes)


def _extrapolated(slopes: list[Approximation]) -> Approximation:
    (i, first), (j, second), (k, third) = list(zip(EXPONENTS, slopes, strict=False))[-3:]
    with mpmath.workdps(40):
        earlier, later = (j * second.value - i * first.value) / (j - i), (k * third.value - j * second.value) / (k - j)
        # Terms in 1/ln² m and 1/ln³ m can cancel in that change, so a shift of ln m by 1 is counted too.
        change = abs(later - earlier) + abs(third.value - later) / (j * mpmath.log(10))
        return Approximation(later, change + (k * third.error + j * second.error) / (k - j))


def _is_waking(slopes: list[Approximation]) -> bool:
    """Whether a slope near 0 is growing: Δ is tiny, and m is not yet large enough to feel it."""
    return bool(slopes[-1].value > 1e6 * abs(slopes[-2].value) and slopes[-1].value > mpf(10) ** -(2 * EXPONENTS[-1]))


def _has_settled(slopes: list[Approximation]) -> bool:
    numerical = sum(slope.error for slope in slopes[-3:])
    return not _is_waking(slopes) and _extrapolated(slopes).error < _SETTLED + 6 * numerical


def _upper_by_quadrature(quantities: Quantities, policy: Policy) -> Approximation:
    """From U = d ln m + b ln ln m + c through three values. The error is what the term in b changes."""
    for start in range(len(EXPONENTS) - 2):
        exponents = EXPONENTS[start : start + 3]
        _, second, third = bounds = [_integrated(quantities, "upper", sp.S(10) ** k, policy) for k in exponents]
        with mpmath.workdps(40):
            logs = [k * mpmath.log(10) for k in exponents]
            weights = (mpmath.matrix([[size, mpmath.log(size), 1] for size in logs]) ** -1)[0, :]
            fitted = mpmath.fdot(weights, [bound.value for bound in bounds])
            noise = mpmath.fdot(map(abs, weights), [bound.error for bound in bounds])
            growth = Approximation(fitted, abs(fitted - (third.value - second.value) / (logs[2] - logs[1])) + noise)
        if growth.error < max(fitted, 1) / 50 and third.value > 1e-20:
            break
    return growth
