"""ln V_ε and its exponent, from the law exp(-MΔ) at the M whose typical Δ is ε."""

import math

from derive.integrals.sampled.free_energies import Effort, Sampling
from numeric.approximation import Approximation
from numeric.sampling import levels
from numeric.sampling.target import Repeated

_LEAST_LEVEL = 0.25
_MOST_STEPS = 16


def sampled_volume(sampling: Sampling, exponent: bool, log_m: float, effort: Effort) -> Approximation:
    """At ε = 1/m."""
    level = _level(sampling, log_m, effort)
    found = sampling.estimate(log_m + math.log(level), effort)
    start, logs, energy = sampling.points(log_m + math.log(level), effort)
    # Far out the points come from a smaller M, where the energies have the same law if they have the same mean.
    drift = abs((sampling.estimate(start, effort).slope.values - found.slope.values).mean())
    if exponent:
        own = levels.exponent(logs, energy, level)
        return Repeated(own.values, own.bias + 2 * drift).number
    share = levels.log_share(logs, energy, level)
    bias = share.bias + found.value.bias + drift * (1 + abs(math.log(level)))
    return Repeated(share.values - found.value.values, bias).number


def _level(sampling: Sampling, log_m: float, effort: Effort) -> float:
    """Mε, where that is about the mean energy. Their ratio falls with M. For a power law one step is exact."""
    low, high, place = -math.inf, math.inf, math.log(sampling.dimension / 2)
    for _ in range(_MOST_STEPS):
        mean = max(float(sampling.estimate(log_m + place, effort).slope.values.mean()), _LEAST_LEVEL)
        if abs(mean - math.exp(place)) < 0.3 * math.sqrt(mean):
            break
        low, high = (place, high) if math.log(mean) > place else (low, place)
        place = math.log(mean) if math.isinf(high - low) else (low + high) / 2
    return math.exp(place)
