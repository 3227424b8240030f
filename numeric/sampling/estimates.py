"""F(m) and its slope for each integral of a target, from the climb or from a mixture fitted to its particles.

Sampling gives the integral without bias, but not its logarithm. So each value is made from two halves, and corrected
by the jackknife. What that may leave is counted in the error.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.random import Generator

from numeric.arithmetic import Floats
from numeric.effort import OutOfReach
from numeric.sampling.basin import Basins, has_rivals, missed_basins
from numeric.sampling.clouds import Cloud, climbed, poisson_mixture
from numeric.sampling.mixtures import log_density, mixture_of, refitted, tried
from numeric.sampling.target import (
    GROUPS,
    BeyondDoubles,
    Estimate,
    Repeated,
    Target,
    TooFewNodes,
    TooFewParticles,
    efficiency,
    mean_of,
    resampled,
    weighed,
)
from numeric.sampling.tempering import MOST_ROUNDING, Climb, rounding

_LEAST_EFFICIENCY = 0.04
_MOST_CORRECTION = 0.3
_NEAR_CEILING = 0.6
_PLAIN = 4.0
"""Up to this energy of a plateau, no part of the prior that the particles miss can outweigh it."""


@dataclass
class _Found:
    """For each integral: `values` holds F and the slope, and `bias` their corrections. `z` follows its law."""

    values: Floats
    bias: Floats
    z: Floats
    is_lost: bool = False
    is_partial: bool = False
    missed: Floats | float = 0.0


class Sampler:
    """The integrals of the target fall into `GROUPS` independent groups, in order."""

    def __init__(self, target: Target, particles: int, seed: tuple[int, ...]) -> None:
        self.target, self._particles, self._seed = target, particles, seed
        with np.errstate(all="ignore"):
            self._climb = Climb(target, particles, seed)

    def estimate(self, m: float) -> tuple[Estimate, Floats]:
        """With some points of each integral's law."""
        with np.errstate(all="ignore"):
            found, guided = self._found(m, np.random.default_rng([*self._seed, int(np.float64(m).view(np.uint64)), 1]))
            if found.is_lost:
                raise TooFewParticles("the particles have missed the neighbourhood of the true parameter")
            if found.is_partial:
                raise OutOfReach("Δ has several zeros in a plateau, and the particles cannot find them all")
            if np.abs(found.bias[0]).mean() > _MOST_CORRECTION or not np.isfinite(found.values).all():
                raise TooFewParticles("independent populations disagree too much")
            if (noise := rounding(self.target, found.z, m)) > MOST_ROUNDING:
                raise BeyondDoubles("rounding errors show at this m")
            # No spread shows a part of the law that is too rare to have had a particle.
            unseen = 4 / (self._particles * len(found.z)) * min(np.abs(found.values[1]).mean(), 1)
            values, bias = found.values, _left_over(found.bias) + noise + unseen + found.missed
            if not self.target.is_final:
                change, more = self._to_final(found.z, m)
                values, bias = values + change, bias + np.abs(more.mean(axis=1))
        means = values.reshape(2, GROUPS, -1).mean(axis=2)
        return Estimate(Repeated(means[0], float(bias[0])), Repeated(means[1], float(bias[1])), guided), found.z

    def points(self, m: float) -> Floats:
        """The same points, with no check of how well they follow their law."""
        with np.errstate(all="ignore"):
            return self._found(m, np.random.default_rng([*self._seed, 0, 1]))[0].z

    def _cloud(self, m: float, rng: Generator) -> Cloud:
        if (ceiling := self.target.ceiling) and m * ceiling > _PLAIN and self._uncapped:
            # Where Δ rounds to c and the logarithm has no closed form, there may be no particle to start from.
            with suppress(TooFewParticles):
                return poisson_mixture(self._uncapped, m * ceiling, rng)
        return climbed(self._climb, m)

    @cached_property
    def _uncapped(self) -> Climb | None:
        """None unless most of the prior is near the ceiling of Δ. Elsewhere this climb would meet the same plateaus."""
        ceiling, draws = self.target.ceiling, self._climb.start.z[:, 0, :16]
        if ceiling is None or np.median(self.target.energy(draws, 1.0)) < _NEAR_CEILING * ceiling:
            return None
        return Climb(self.target.uncapped(), self._particles, self._seed)

    def _found(self, m: float, rng: Generator) -> tuple[_Found, bool]:
        twins = self._cloud(m, rng)
        cloud = twins.pooled()
        found = _Found(*_jackknifed(twins.log_mass, twins.slope), self._kept(cloud.z, cloud.weights, rng))
        before = found.values[0].copy()
        self._fit(found, cloud, m, rng)
        if basins := missed_basins(self.target, m, cloud.energy, cloud.weights, rng):
            self._join(found, basins, m, rng)
        led = before - found.values[0] > 0.5 + 6 * (2 * cloud.variance) ** 0.5
        guided = bool(led.mean() > 0.1)
        found.is_partial = guided and basins is not None and has_rivals(self.target, m, basins, led, rng)
        return found, guided

    def _fit(self, found: _Found, cloud: Cloud, m: float, rng: Generator) -> None:
        """Replace the climb's values by those from a mixture, wherever that does better."""
        mixtures = [mixture_of(own) for own in cloud.z]
        rows = np.flatnonzero([len(mixture) for mixture in mixtures])
        if not len(rows):
            return
        target, mixtures, count = self.target.only(rows), list(filter(None, mixtures)), 4 * self._particles
        for _ in range(2):
            z, _, logs = tried(target, m, mixtures, found.z[rows, 0], count, rng)
            log_mass, weights = weighed(logs)
            mixtures = list(map(refitted, mixtures, z, weights))
        # The choice is made before the points that count are drawn, so that it cannot favour lucky ones.
        share = efficiency(weights)
        fits = (share > max(_LEAST_EFFICIENCY, 20 / count)) & ((1 / share - 1) / (2 * count) < 4 * cloud.variance[rows])
        # The particles show what part of the law lies where the mixture would seldom put a point.
        densities = np.array([log_density(mixture, own) for mixture, own in zip(mixtures, cloud.z[rows], strict=True)])
        shares = np.exp(target.log_prior(cloud.z[rows]) - cloud.energy[rows] - densities - log_mass[:, None]) / count
        neglect = np.where(shares > 1 / 8, np.minimum(shares, 1), 0)
        # A plateau's energy is far above the mean, so even a small part of the law has much weight in the slope there.
        slope = found.values[1, rows, None]
        leverage = np.maximum(np.abs(cloud.energy[rows] - slope), 4)
        neglect[(leverage > 6 + 4 * np.sqrt(np.abs(slope))) & (shares > 1e-3)] = 1
        missed = mean_of(np.array([neglect, neglect * leverage]), cloud.weights[rows])
        fits &= missed[0] < 0.1
        if (missed[:, fits].sum(axis=1) > 4 * found.values.std(axis=1) * np.sqrt(len(found.z))).any():
            # That would cost more than the climb's whole error.
            fits[:] = False
        # An unbiased estimate is rarely far too large. So if it is far above the climb's, the climb has lagged.
        # But on a curved ridge, a single point that happens to hit it can have that much weight.
        fits |= log_mass + found.values[0, rows] > np.where(share * count > 4, 3, 8)
        if not fits.any():
            return
        rows, mixtures = rows[fits], list(compress(mixtures, fits))
        z, energy, logs = tried(self.target.only(rows), m, mixtures, found.z[rows, 0], 2 * count, rng)
        log_mass, halves = weighed(logs.reshape(len(z), 2, -1))
        values, bias = _jackknifed(log_mass, mean_of(energy.reshape(halves.shape), halves))
        # A mixture that has missed a mode or a tail shows as a shortfall against the climb.
        excess = values[0] - found.values[0, rows]
        if len(rows) < 8 or excess.mean() < 3 * excess.std() / np.sqrt(len(rows)) + abs(found.bias[0, rows].mean()):
            found.values[:, rows], found.bias[:, rows] = values, bias
            found.z[rows] = self._kept(z, weighed(logs)[1], rng)
            found.missed = missed[:, fits].sum(axis=1) / len(found.z)

    def _join(self, found: _Found, basins: Basins, m: float, rng: Generator) -> None:
        """Take each basin from its own points, and the rest as it was found."""
        rows, z = basins.rows, found.z[basins.rows]
        energy = self.target.only(rows).energy(z, m)
        held, (log_mass, weights) = basins.hold(z, energy), weighed(basins.logs)
        outside = np.log(1 - held.mean(axis=1)) - found.values[0, rows]
        total = np.logaddexp(outside, log_mass)
        share = np.exp(log_mass - total)
        at_most = np.maximum(share, np.exp(basins.log_thinness - total))
        found.is_lost = bool(np.max(at_most * (efficiency(weights) < 0.03)) > 0.1)
        others = ~held / np.maximum((~held).sum(axis=1, keepdims=True), 1)
        rest = found.values[1, rows] + mean_of(energy, others) - energy.mean(axis=1)
        found.values[:, rows] = -total, share * mean_of(basins.energy, weights) + (1 - share) * rest
        found.bias[:, rows] *= 1 - share
        chances = np.hstack([others * (1 - share)[:, None], weights * share[:, None]])
        found.z[rows] = self._kept(np.concatenate([z, basins.z], axis=1), chances, rng)

    def _kept(self, z: Floats, weights: Floats, rng: Generator) -> Floats:
        chosen = resampled(weights, max(self._particles // 2, 32), rng)
        return np.take_along_axis(z, rng.permuted(chosen, axis=1)[..., None], 1)

    def _to_final(self, z: Floats, m: float) -> tuple[Floats, Floats]:
        """What changes when the final energy replaces its likeness, and the correction in that."""
        rough, (first, second) = self.target.energy(z, m), self.target.final(z, m)
        energies = np.array([(first + second) / 2, first, second])
        gain, weights = weighed(rough - energies)
        if not np.isfinite(gain).all() or efficiency(weights[0]).mean() < 0.5:
            raise TooFewNodes("the integrals over the inputs and outputs are too rough at this m")
        values = np.array([-gain, mean_of(energies, weights) - rough.mean(axis=1)])
        nodes = values[:, 0] - values[:, 1:].mean(axis=1)
        log_mass, halves = weighed((rough - energies[0]).reshape(len(z), 2, -1))
        points = _jackknifed(log_mass, mean_of(energies[0].reshape(halves.shape), halves))[1]
        return values[:, 0] + nodes + points, nodes + points


def _jackknifed(log_mass: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """F and the slope from two halves, which lie along the last axis, and the corrections that they hold."""
    together, shares = weighed(log_mass)
    values = np.array([-together, mean_of(slopes, shares)])
    bias = values - np.array([-log_mass, slopes]).mean(axis=2)
    # A half that has gone astray says that the value is poor, but not by how much.
    bias = np.where(bias[0] > -2, bias, np.array([[-2], [0]]))
    return values + bias, bias


def _left_over(corrections: Floats) -> Floats:
    """For log-normal halves, a correction c leaves a bias of ⅔⟨c²⟩. The halves are not quite that, or independent."""
    bias: Floats = 2 * np.abs(corrections * corrections[0]).mean(axis=1) + np.abs(corrections.mean(axis=1)) / 4
    return bias
