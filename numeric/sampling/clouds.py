"""Weighted particles of the law prior × exp(-mΔ), from a climb under Δ itself or under B = -ln(1 - Δ).

A Hellinger distance has a ceiling, and so a plateau on which particles cannot tell where its zeros are. B has none,
and exp(-mΔ) is the mean of exp(-kB) over a Poisson k of mean m. So the stages of one climb under B give every term.
Another ceiling c comes to the same, with Δ/c and mc.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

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
    """The populations of each integral, each with weights that sum to 1.

    `log_mass` estimates ln of the integral, with a `variance` of at least this. `slope` is the mean energy.
    """

    z: Floats
    energy: Floats
    weights: Floats
    log_mass: Floats
    variance: Floats
    slope: Floats

    def pooled(self) -> "Cloud":
        """Both populations as one, each in proportion to its mass."""
        (log_mass, shares), shape = weighed(self.log_mass), (len(self.z), -1)
        z, weights = self.z.reshape(*shape, self.z.shape[-1]), (self.weights * shares[..., None]).reshape(shape)
        variance = self.variance.mean(axis=1) / 2
        return Cloud(z, self.energy.reshape(shape), weights, log_mass, variance, mean_of(self.slope, shares))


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
    blend, stage, bound = _Blend(climb.start), climb.start, np.zeros(1)
    b = climb.energy_at(stage.z, stage.energy, 0, 1.0)
    energy = -m * np.expm1(-b)
    for k, log_chance in _chances(m, lowest, int(m) + math.ceil(5 * math.sqrt(m)) + 5):
        if (log_chance + bound < blend.log_mass - _NEGLIGIBLE).all():
            continue
        if k > stage.following:
            blend.settle(stage.z, energy)
            stage = climb.below(k)
            b = climb.energy_at(stage.z, stage.energy, stage.m, 1.0)
            energy = -m * np.expm1(-b)
        term = _reweighted(stage, (stage.m - k) * b if k else np.zeros(b.shape), energy)
        blend.add(term, log_chance, rng)
        bound = term.log_mass
    blend.settle(stage.z, energy)
    weights = weighed(np.log(blend.weights))[1]
    return Cloud(blend.z, blend.energy, weights, blend.log_mass, blend.variance, blend.slope)


class _Blend:
    """A running sum of clouds. The terms of one stage share their particles, which are copied once, by `settle`."""

    def __init__(self, start: Stage) -> None:
        self.z, (self.energy, self.weights) = start.z.copy(), np.zeros((2, *start.energy.shape))
        self.log_mass = np.full(start.log_mass.shape, -np.inf)
        self.variance, self.slope = np.zeros((2, *start.log_mass.shape))
        self._taken = np.zeros(start.energy.shape, dtype=bool)

    def add(self, term: Cloud, log_chance: float, rng: Generator) -> None:
        """Each place among the particles goes to the new term with the chance of its share."""
        self.log_mass = np.logaddexp(self.log_mass, term.log_mass + log_chance)
        share = np.nan_to_num(np.exp(term.log_mass + log_chance - self.log_mass))
        taken = rng.random(self._taken.shape) < share[..., None]
        np.copyto(self.weights, term.weights, where=taken)
        self._taken |= taken
        self.variance += np.where(share > 0, share * (term.variance - self.variance), 0)
        self.slope += share * (term.slope - self.slope)

    def settle(self, z: Floats, energy: Floats) -> None:
        np.copyto(self.z, z, where=self._taken[..., None])
        np.copyto(self.energy, energy, where=self._taken)
        self._taken[:] = False


def _chances(m: float, start: int, end: int) -> Iterator[tuple[float, float]]:
    """Each k with ln of its chance. Large ones go in runs that are short beside the law's width."""
    while start < end:
        run = 1 if start < _ONE_BY_ONE else math.isqrt(start) // 8
        with mpmath.workdps(60):
            k = start + mpmath.mpf(run - 1) / 2
            log_chance = float(k * mpmath.log(m) - m - mpmath.loggamma(k + 1) + math.log(run))
        yield float(k), log_chance
        start += run
