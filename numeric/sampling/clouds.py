"""Weighted particles of the law prior × exp(-mΔ), from a climb under Δ itself or under B = -ln(1 - Δ).

A Hellinger distance has a ceiling, and so a plateau on which particles cannot tell where its zeros are. B has none,
and exp(-mΔ) is the mean of exp(-kB) over a Poisson k of mean m. So the stages of one climb under B give every term.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import mpmath
import numpy as np
from numpy.random import Generator

from numeric.arithmetic import Floats
from numeric.sampling.target import efficiency, mean_of, weighed
from numeric.sampling.tempering import Climb, Stage

_NEGLIGIBLE = 15.0
_ONE_BY_ONE = 400


@dataclass(frozen=True)
class Cloud:
    """Both populations of each integral, each with weights that sum to 1.

    `log_mass` estimates ln of the integral, with a `variance` of at least this. `slope` is the mean energy.
    """

    z: Floats
    energy: Floats
    weights: Floats
    log_mass: Floats
    variance: Floats
    slope: Floats


def climbed(climb: Climb, m: float) -> Cloud:
    stage = climb.below(m)
    energy = climb.energy_at(stage.z, stage.energy, stage.m, m)
    return _reweighted(stage, stage.energy - energy, energy)


def _reweighted(stage: Stage, log_weights: Floats, energy: Floats) -> Cloud:
    gain, weights = weighed(log_weights)
    variance = stage.variance + (1 / efficiency(weights) - 1) / weights.shape[-1]
    return Cloud(stage.z, energy, weights, stage.log_mass + gain, variance, mean_of(energy, weights))


def poisson_mixture(climb: Climb, m: float, rng: Generator) -> Cloud:
    """From a climb under B."""
    # No integral of exp(-kB) exceeds 1, and the Poisson law's lower tail is below a Gaussian's.
    depth = _NEGLIGIBLE - min(np.nan_to_num(climbed(climb, m).log_mass, neginf=-m).min(), 0)
    lowest = max(int(m) - math.ceil(math.sqrt(2 * m * depth)), 0)
    total, bound = None, np.zeros(1)
    for k, log_chance in _chances(m, lowest, int(m) + math.ceil(5 * math.sqrt(m)) + 5):
        if total is not None and (log_chance + bound < total.log_mass - _NEGLIGIBLE).all():
            continue
        stage = climb.below(k or 1e-300)
        b = climb.energy_at(stage.z, stage.energy, stage.m, 1.0)
        term = _reweighted(stage, (stage.m - k) * b if k else np.zeros(b.shape), -m * np.expm1(-b))
        bound, term = term.log_mass, replace(term, log_mass=term.log_mass + log_chance)
        total = term if total is None else _added(total, term, rng)
    assert total is not None
    return replace(total, weights=weighed(np.log(total.weights))[1])


def _added(total: Cloud, term: Cloud, rng: Generator) -> Cloud:
    """Each place among the particles goes to the new term with the chance of its share."""
    log_mass = np.logaddexp(total.log_mass, term.log_mass)
    share = np.nan_to_num(np.exp(term.log_mass - log_mass))
    taken = rng.random(term.energy.shape) < share[..., None]
    return Cloud(
        np.where(taken[..., None], term.z, total.z),
        np.where(taken, term.energy, total.energy),
        np.where(taken, term.weights, total.weights),
        log_mass,
        total.variance + np.where(share > 0, share * (term.variance - total.variance), 0),
        total.slope + share * (term.slope - total.slope),
    )


def _chances(m: float, start: int, end: int) -> Iterator[tuple[float, float]]:
    """Each k with ln of its chance. Large ones go in runs that are short beside the law's width."""
    while start < end:
        run = 1 if start < _ONE_BY_ONE else math.isqrt(start) // 8
        with mpmath.workdps(60):
            k = start + mpmath.mpf(run - 1) / 2
            log_chance = float(k * mpmath.log(m) - m - mpmath.loggamma(k + 1) + math.log(run))
        yield float(k), log_chance
        start += run
