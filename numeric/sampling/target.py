"""What a sampler needs to know of a problem, and the arithmetic of weights and errors that all samplers share."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from mpmath import mpf
from numpy.random import Generator

from numeric.approximation import Approximation
from numeric.arithmetic import Floats, Indices
from numeric.effort import OutOfReach
from numeric.free_energy import FreeEnergy

GROUPS = 32
"""Independent repetitions. Four standard errors from 32 normal values miss once in 2,700 times."""


class TooFewParticles(OutOfReach):
    """The populations have lost track of their law."""


class TooFewNodes(OutOfReach):
    """The integrals inside the potential are too rough for this m."""


class BeyondDoubles(OutOfReach):
    """Rounding errors show in the energy."""


class Target(Protocol):
    """Many integrals ∫dz prior(z) exp(-E(z, m)) at once. Points have the shape (integrals, points, coordinates).

    `energy` is m times a fixed function if it `is_linear`. Unless it `is_final`, it is only a cheap likeness, which
    `final` replaces by two independent estimates.
    """

    @property
    def is_linear(self) -> bool: ...

    @property
    def is_final(self) -> bool: ...

    @property
    def ceiling(self) -> float | None:
        """A c with Δ ≤ c, for an energy mΔ that may level off there."""

    def uncapped(self) -> "Target":
        """The same with the energy -m ln(1 - Δ/c), which has no such ceiling."""

    def only(self, rows: Indices) -> "Target":
        """Some of the integrals."""

    def shrunk(self, z: Floats, factors: Floats) -> Floats:
        """Each integral's points, moved towards its origin, which is a zero of the energy. NaN if none is known."""

    def drawn(self, rng: Generator, count: int) -> Floats: ...

    def log_prior(self, z: Floats) -> Floats: ...

    def energy(self, z: Floats, m: float) -> Floats: ...

    def final(self, z: Floats, m: float) -> Floats: ...

    def rounding(self, z: Floats, m: float) -> float:
        """The size of the rounding errors in `energy`."""


@dataclass(frozen=True)
class Repeated:
    """A value from each of several independent repetitions, and a bound on the bias that they share."""

    values: Floats
    bias: float = 0.0

    @property
    def number(self) -> Approximation:
        mean = float(self.values.mean())
        error = 4 * self.values.std(ddof=1) / np.sqrt(len(self.values)) + self.bias + 1e-13 * max(abs(mean), 1)
        return Approximation(mpf(mean), mpf(float(error)), "sampled")


@dataclass(frozen=True)
class Estimate:
    """It is `guided` if the particles alone would have missed much of the integral."""

    value: Repeated
    slope: Repeated
    guided: bool = False

    @property
    def energy(self) -> FreeEnergy:
        return FreeEnergy(self.value.number, self.slope.number)


def weighed(logs: Floats) -> tuple[Floats, Floats]:
    """Along the last axis: ln of the mean weight, and the weights scaled to sum to 1 (or all 0)."""
    top = logs.max(axis=-1, keepdims=True)
    weights = np.exp(logs - np.where(np.isfinite(top), top, 0))
    total = weights.sum(axis=-1, keepdims=True)
    return (top + np.log(total / logs.shape[-1]))[..., 0], weights / np.maximum(total, 1e-300)


def efficiency(weights: Floats) -> Floats:
    """The effective share of the points."""
    squares = (weights**2).sum(axis=-1)
    return np.where(squares > 0, 1 / (weights.shape[-1] * np.maximum(squares, 1e-300)), 0)


def mean_of(values: Floats, weights: Floats) -> Floats:
    mean: Floats = (np.where(weights > 0, values, 0) * weights).sum(axis=-1)
    return mean


def resampled(weights: Floats, count: int, rng: Generator) -> Indices:
    """Systematic resampling along the last axis."""
    flat = weights.reshape(-1, weights.shape[-1])
    rows = np.arange(len(flat))[:, None]
    levels = (np.arange(count) + rng.random((len(flat), 1))) / count * (1 - 1e-9)
    found = np.searchsorted((np.cumsum(flat, axis=1) + 2 * rows).ravel(), levels + 2 * rows, side="right")
    chosen: Indices = np.minimum(found - rows * flat.shape[1], flat.shape[1] - 1)
    return chosen.reshape(*weights.shape[:-1], count)


def sobol(rng: Generator, sets: int, count: int, dimension: int) -> Floats:
    """Sets of Sobol points, of the shape (sets, count, dimension). Each has its own random digital shift."""
    from scipy.stats import qmc

    digits = (qmc.Sobol(max(dimension, 1), bits=32, seed=rng).random(count) * 2**32).astype(np.uint32)
    shifts = rng.integers(2**32, size=(sets, 1, dimension), dtype=np.uint32)
    points: Floats = ((digits[:, :dimension] ^ shifts) + 0.5) / 2**32
    return points
