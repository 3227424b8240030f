"""Importance sampling on Sobol points, from a Student law for each mode that the particles show.

Where these laws fit, the error is far below that of the climb, and does not grow with the number of its stages.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from numeric.arithmetic import Floats
from numeric.sampling.moves import root_of_covariance
from numeric.sampling.target import Target, sobol

_MOST_MODES = 8
_NEIGHBOURS = 12


@dataclass(frozen=True)
class Mode:
    share: float
    centre: Floats
    root: Floats

    @classmethod
    def fitted(cls, z: Floats, weights: Floats) -> "Mode":
        share = weights.sum()
        # Offsets from one point of the mode are exact, where a sum of the points would round its width away.
        anchor = z[np.argmax(weights)]
        centre = anchor + weights @ (z - anchor) / share
        return cls(share, centre, root_of_covariance((z - centre) * np.sqrt(weights / share)[:, None]))

    def distances(self, z: Floats) -> Floats:
        """Squared, in units of the mode's own widths."""
        white = (z - self.centre) @ np.linalg.inv(self.root)
        squares: Floats = np.einsum("ij,ij->i", white, white)
        return squares

    def log_density(self, z: Floats) -> Floats:
        from scipy.special import gammaln

        d = z.shape[-1]
        nu = _freedom(d)
        height = gammaln((nu + d) / 2) - gammaln(nu / 2) - d / 2 * np.log(np.pi * nu)
        height += np.log(self.share) - np.log(np.abs(np.diag(self.root))).sum()
        logs: Floats = height - (nu + d) / 2 * np.log1p(self.distances(z) / nu)
        return logs


Mixture = list[Mode]


def _freedom(dimension: int) -> float:
    return 5 + dimension / 2


def log_density(mixture: Mixture, z: Floats) -> Floats:
    logs: Floats = np.logaddexp.reduce([mode.log_density(z) for mode in mixture], axis=0)
    return logs


def mixture_of(z: Floats) -> Mixture:
    """Fitted to equally weighted points. It is empty if the modes are many, or one has too few points to be fitted."""
    pending, modes = [z], Mixture()
    while pending:
        points = pending.pop()
        if len(modes) + len(pending) >= _MOST_MODES or len(points) < 2 * z.shape[1] + 2:
            return []
        if halves := _split(points):
            pending += halves
        else:
            modes.append(Mode.fitted(points, np.full(len(points), 1 / len(z))))
    return modes


def _split(z: Floats) -> list[Floats]:
    """At a gap in one coordinate that dwarfs the spacing of the points on both its sides."""
    ordered, columns = np.sort(z, axis=0), np.arange(z.shape[1])
    widest = np.argmax(np.diff(ordered, axis=0), axis=0)
    steps = (-_NEIGHBOURS, 0, 1, 1 + _NEIGHBOURS)
    before, left, right, after = (ordered[np.clip(widest + step, 0, len(z) - 1), columns] for step in steps)
    clarity = (right - left) / (np.maximum(left - before, after - right) + 1e-300)
    # A few points in a tail can leave a wide gap by chance.
    clarity /= np.where(np.minimum(widest + 1, len(z) - 1 - widest) < _NEIGHBOURS, 30, 3)
    k = np.argmax(clarity)
    return [z[z[:, k] <= left[k]], z[z[:, k] > left[k]]] if clarity[k] > 1 else []


def refitted(mixture: Mixture, z: Floats, weights: Floats) -> Mixture:
    """One step of expectation and maximisation. A mode with too few effective points keeps its shape."""
    if not weights.any():
        return mixture
    logs = np.array([mode.log_density(z) for mode in mixture])
    owned = weights * np.exp(logs - np.logaddexp.reduce(logs, axis=0))
    modes = []
    for old, own in zip(mixture, owned, strict=True):
        new = Mode.fitted(z, own) if own.sum() ** 2 > (4 * z.shape[1] + 8) * (own @ own) + 1e-100 else old
        modes.append(Mode(0.9 * own.sum() + 0.1 / len(mixture), new.centre, new.root))
    return modes


def _proposed(mixtures: list[Mixture], d: int, count: int, rng: Generator) -> tuple[Floats, Floats]:
    """Points from each mixture, and ln of their density."""
    from scipy.special import gammaincinv, ndtr, ndtri

    u, nu = sobol(rng, len(mixtures), count, d + 2), _freedom(d)
    # The χ² quantile is smooth in the normal score, so that a table of it is exact to 1e-7.
    scores = np.linspace(-6.4, 6.4, 8193)
    stretch = np.interp(ndtri(u[..., d]), scores, np.sqrt(nu / (2 * gammaincinv(nu / 2, ndtr(scores)))))
    white = ndtri(u[..., :d]) * stretch[..., None]
    z, logs = np.empty(white.shape), np.empty(u.shape[:2])
    for i, mixture in enumerate(mixtures):
        which = np.searchsorted(np.cumsum([mode.share for mode in mixture[:-1]]), u[i, :, -1])
        for k, mode in enumerate(mixture):
            z[i, which == k] = mode.centre + white[i, which == k] @ mode.root
        logs[i] = log_density(mixture, z[i])
    return z, logs


def tried(
    target: Target, m: float, mixtures: list[Mixture], spare: Floats, count: int, rng: Generator
) -> tuple[Floats, Floats, Floats]:
    """Points, their energies, and ln of their weights. A point outside the prior is swapped for the `spare` one."""
    z, logs = _proposed(mixtures, spare.shape[-1], count, rng)
    prior = target.log_prior(z)
    z = np.where((prior > -np.inf)[..., None], z, spare[:, None])
    energy = target.energy(z, m)
    return z, energy, prior - energy - logs
