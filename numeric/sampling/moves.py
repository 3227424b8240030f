"""Metropolis moves for many populations of particles at once.

Each integral has two populations, which are twins. A proposal fitted to the very particles that it moves would bias
the free energy, so each is fitted to the twin. Arrays have the shape (integrals, 2, particles, ...).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from numeric.arithmetic import Floats, Mask
from numeric.sampling.target import Target

_BOLD_SHARE = 0.15
_BINS = 16


def root_of_covariance(centred: Floats) -> Floats:
    """A triangular R with RᵀR = XᵀX. It is found from X itself, since a thin ridge would not survive squaring."""
    root: Floats = np.array(np.linalg.qr(centred, mode="r"))
    diagonal = np.arange(root.shape[-1])
    floor = 1e-16 * np.abs(centred).max(axis=-2) + 1e-150
    root[..., diagonal, diagonal] += np.where(root[..., diagonal, diagonal] < 0, -floor, floor)
    return root


@dataclass
class Scales:
    """ln of each population's step, for each kind of move."""

    shaped: Floats
    differential: Floats
    single: Floats

    @classmethod
    def initial(cls, z: Floats) -> "Scales":
        return cls(np.zeros(z.shape[:2]), np.full(z.shape[:2], -np.log(z.shape[-1]) / 2), np.log(z.std(axis=2) + 1e-9))

    def narrowed(self, log_ratio: float) -> "Scales":
        """A copy, for an m that is so much larger."""
        return Scales(self.shaped.copy(), self.differential.copy(), self.single - log_ratio / 2)


class Walk:
    """Moves the particles `z` in place, and keeps their law prior × exp(-E)."""

    def __init__(self, target: Target, m: float, z: Floats, energy: Floats, scales: Scales, rng: Generator) -> None:
        self.target, self.m, self.z, self.energy, self.scales, self.rng = target, m, z, energy, scales, rng
        self._flat = len(z), -1, z.shape[-1]
        self.prior = target.log_prior(z.reshape(self._flat)).reshape(energy.shape)
        self._centre = z.mean(axis=2, keepdims=True)[:, ::-1]
        self._root = root_of_covariance(z[:, ::-1] - self._centre) / np.sqrt(z.shape[2] - 1)
        self._inverse = np.linalg.inv(self._root)

    def mix(self, most: int | None = None) -> None:
        """Until the energies have forgotten where they began. The moves that change them most are tried most."""
        start, dimension = self.energy.copy(), self.z.shape[-1]
        # In a plane, a move of the whole point finds a well about as often as a redrawn coordinate does.
        moves = [self._shaped, self._differential, self._single] + [self._redrawn] * (dimension > 2)
        gains = np.zeros(len(moves))
        for sweep in range(most or 10 + 2 * dimension):
            chances = (gains / max(gains.max(), 1e-300)) ** 2 + 0.05
            k = sweep if sweep < len(moves) else self.rng.choice(len(moves), p=chances / chances.sum())
            before = self.energy.copy()
            moves[k]()
            # The populations that move least are those that need the next move.
            gains[k] = np.exp(np.log(((self.energy - before) ** 2).mean(axis=2) + 1e-30).mean())
            if sweep >= 2 + dimension // 3 and _correlation(start, self.energy) < 0.25:
                return

    def tried(self, z: Floats, log_ratio: Floats | float = 0.0) -> Mask:
        """Which particles went to these proposals. `log_ratio` is that of the proposals' densities, back over forth."""
        prior = self.target.log_prior(z.reshape(self._flat)).reshape(self.prior.shape)
        inside = np.where((prior > -np.inf)[..., None], z, self.z)
        energy = self.target.energy(inside.reshape(self._flat), self.m).reshape(prior.shape)
        gain = prior - self.prior + self.energy - energy + log_ratio
        accepted: Mask = gain > -self.rng.standard_exponential(prior.shape)
        np.copyto(self.z, z, where=accepted[..., None])
        np.copyto(self.prior, prior, where=accepted)
        np.copyto(self.energy, energy, where=accepted)
        return accepted

    def _shaped(self) -> None:
        """A step that keeps the twin's Gaussian: a fresh draw if that fits well, and a random walk if not."""
        step = np.exp(self.scales.shaped)[..., None, None]
        here = (self.z - self._centre) @ self._inverse
        change = step * self.rng.standard_normal(here.shape) - step**2 / (1 + np.sqrt(1 - step**2)) * here
        accepted = self.tried(self.z + change @ self._root, np.einsum("...i,...i", change, here + change / 2))
        self.scales.shaped = np.minimum(self.scales.shaped + 3 * (accepted.mean(axis=2) - 0.25), 0)

    def _differential(self) -> None:
        """A step along the difference of two particles. A whole difference can carry a particle to another mode."""
        integrals, _, count, dimension = self.z.shape
        pool, shape = self.z.reshape(-1, dimension), self.prior.shape
        first = count * (2 * np.arange(integrals)[:, None, None] + self.rng.integers(2, size=shape))
        a, b = (pool[first + self.rng.integers(count, size=shape)] for _ in range(2))
        bold = self.rng.random(shape) < _BOLD_SHARE
        step = np.where(bold, 1, np.exp(self.scales.differential)[..., None] * self.rng.uniform(0.5, 1.5, shape))
        z = self.z + step[..., None] * (a - b)
        # Where b is a copy of the particle, a tiny a rounds to 0, and there the energy may stay 0 for ever.
        accepted = self.tried(np.where((z == 0).any(axis=-1, keepdims=True), self.z, z))
        # With several modes most pairs straddle two of them, so the rate aimed at is low.
        rate = (accepted & ~bold).mean(axis=2)
        self.scales.differential = np.clip(self.scales.differential + 3 * (rate - 0.15), -4, 0)

    def _single(self) -> None:
        """A step in one coordinate, on a scale of its own, which still moves on a curved ridge."""
        shape, scales = self.prior.shape, self.scales.single
        which = self.rng.integers(self.z.shape[-1], size=shape)
        cell = (which + self.z.shape[-1] * np.arange(2 * len(scales)).reshape(-1, 2, 1)).ravel()
        bold = self.rng.random(len(cell)) < _BOLD_SHARE
        size = np.exp(np.where(bold, 0, scales.ravel()[cell]) + self.rng.standard_normal(len(cell)))
        z = self.z.copy()
        z.reshape(len(cell), -1)[np.arange(len(cell)), which.ravel()] += size * self.rng.standard_normal(len(cell))
        excess = np.where(bold, 0, self.tried(z).ravel() - 0.4)
        rate = np.bincount(cell, excess, scales.size) / (np.bincount(cell, None, scales.size) + 2)
        self.scales.single = np.minimum(scales + 4 * rate.reshape(scales.shape), 2)

    def _redrawn(self) -> None:
        """One coordinate afresh, from the twin's histogram of it. A step would seldom hit a well beside a plateau."""
        shape, z = self.prior.shape, self.z.copy()
        which = self.rng.integers(z.shape[-1], size=shape)
        cell = np.arange(len(z))[:, None, None], np.arange(2)[:, None], which
        edges, old = self._edges[cell], np.take_along_axis(z, which[..., None], 3)
        # Every bin has the same chance, so the proposal's density is inverse to the bin's width.
        here, there = (old >= edges).sum(axis=3, keepdims=True) - 1, self.rng.integers(_BINS, size=old.shape)
        widths = np.diff(edges, axis=3)
        before, after = (np.take_along_axis(widths, np.clip(k, 0, _BINS - 1), 3) for k in (here, there))
        new = np.take_along_axis(edges, there, 3) + after * self.rng.random(old.shape)
        possible = (here >= 0) & (here < _BINS) & (after > 0)
        np.put_along_axis(z, which[..., None], np.where(possible, new, old), 3)
        self.tried(z, (np.log(np.where(possible, after, 1)) - np.log(np.where(possible, before, 1)))[..., 0])

    @cached_property
    def _edges(self) -> Floats:
        """The twin's quantiles, of the shape (integrals, 2, coordinates, bins + 1)."""
        places = np.linspace(0, self.z.shape[-2] - 1, _BINS + 1).round().astype(int)
        return np.sort(np.swapaxes(self.z[:, ::-1], 2, 3), axis=3)[..., places]


def _correlation(a: Floats, b: Floats) -> float:
    a, b = a - a.mean(axis=2, keepdims=True), b - b.mean(axis=2, keepdims=True)
    return float(((a * b).sum(axis=2) / np.sqrt((a * a).sum(axis=2) * (b * b).sum(axis=2) + 1e-20)).mean())
