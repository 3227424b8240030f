"""The basin of the origin, where the climb may have missed it.

A bounded potential has a plateau, and with many parameters or a wide prior the posterior leaves that at a transition
of first order. Particles from the prior then stay on the plateau long after it has lost its weight. So where their
energies look like a plateau's, other particles start at the origin, and the basin that they fill is integrated apart.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from numeric.arithmetic import Floats, Indices, Mask
from numeric.sampling.mixtures import Mode, refitted, tried
from numeric.sampling.moves import Scales, Walk
from numeric.sampling.target import Target, mean_of, weighed

_MOST_ROUNDS, _SWEEPS = 24, 6
_SCANNED, _SCAN_POINTS, _LOG_SLIGHT = 2, 8192, -6.0
_LOG_SPREADING, _LOG_THIN = 0.3, -8.0


@dataclass(frozen=True)
class Basins:
    """For the integrals `rows`: the region of energies below `tops` near each mode, and weighted points in it.

    Those points would miss a ridge that is thin and curved. Its share of the prior is at most exp(`log_thinness`).
    """

    rows: Indices
    modes: list[Mode]
    tops: Floats
    z: Floats
    energy: Floats
    logs: Floats
    log_thinness: Floats | float = -np.inf

    def hold(self, z: Floats, energy: Floats) -> Mask:
        near = [mode.distances(own) < 30 + 6 * z.shape[-1] for mode, own in zip(self.modes, z, strict=True)]
        inside: Mask = np.array(near) & (energy <= self.tops[:, None])
        return inside


def missed_basins(target: Target, m: float, energy: Floats, weights: Floats, rng: Generator) -> Basins | None:
    """The particles of the climb have these energies and weights."""
    mean = mean_of(energy, weights)
    variance = mean_of((energy - mean[:, None]) ** 2, weights)
    # About a zero, the energy follows a gamma law, whose mean is its variance.
    rows, count = np.flatnonzero(mean > 1.5 * variance + 1), min(energy.shape[1], 256)
    if not len(rows):
        return None
    log_shrinks, is_level = np.zeros(len(mean)), mean > m / 2
    z, log_shrinks[rows] = _start(target.only(rows), m, count, rng)
    known = np.isfinite(z).all(axis=(1, 2))
    rows, z = rows[known], z[known].reshape(-1, 2, z.shape[1] // 2 or 1, z.shape[2])
    if not len(rows):
        return None
    own, scales = target.only(rows).energy(z.reshape(len(z), count, -1), m).reshape(z.shape[:3]), Scales.initial(z)
    for _ in range(_MOST_ROUNDS):
        before, breadth = own.mean(axis=(1, 2)), _log_breadth(z)
        Walk(target.only(rows), m, z, own, scales, rng).mix(_SWEEPS)
        after = own.mean(axis=(1, 2))
        apart = after < (mean - np.sqrt(variance) - 0.25)[rows]
        settled = np.abs(after - before) < 3 * own.std(axis=(1, 2)) / np.sqrt(count)
        # Along a ridge they spread at a constant energy.
        settled &= (_log_breadth(z) < breadth + _LOG_SPREADING) | ~is_level[rows]
        rows, z, own = rows[apart], z[apart], own[apart]
        scales = Scales(scales.shaped[apart], scales.differential[apart], scales.single[apart])
        if not len(rows):
            return None
        if settled[apart].mean() > 0.9:
            break
    z, own = z.reshape(len(z), count, -1), own.reshape(len(z), count)
    plateau, is_thin = (mean - np.sqrt(variance)) * is_level, (log_shrinks < _LOG_THIN) & is_level
    basins = _integrated(target.only(rows), m, rows, z, own, plateau[rows], rng)
    return replace(basins, log_thinness=np.where(is_thin, log_shrinks + 2, -np.inf)[rows])


def has_rivals(target: Target, m: float, basins: Basins, among: Mask, rng: Generator) -> bool:
    """Whether a line along an axis, through the foot of one of these basins, meets another one beyond a barrier."""
    for k in np.flatnonzero(among[basins.rows])[:_SCANNED]:
        one, top = target.only(basins.rows[k, None]), basins.tops[k]
        foot = basins.z[k, np.argmin(np.where(basins.logs[k] > -np.inf, basins.energy[k], np.inf))][None, None]
        # The mirror image is tried besides, since a well may be far narrower than the gaps between the draws.
        places = np.concatenate([-foot, one.drawn(rng, _SCAN_POINTS)], axis=1)
        for axis in np.eye(foot.shape[-1], dtype=bool):
            line = np.where(axis, places, foot)
            z = line[:, one.log_prior(line)[0] > one.log_prior(foot)[0] + _LOG_SLIGHT]
            low = z[:, one.energy(z, m)[0] <= top] if z.size else z
            # Not halfway, where a third well would lie if they are evenly spaced.
            if low.size and (one.energy(foot + 0.382 * (low - foot), m) > top + 1).any():
                return True
    return False


def _log_breadth(z: Floats) -> Floats:
    """Of each integral's points, on average over the coordinates."""
    logs: Floats = np.log(np.ptp(z, axis=(1, 2)) + 1e-300).mean(axis=1)
    return logs


def _start(target: Target, m: float, count: int, rng: Generator) -> tuple[Floats, Floats]:
    """Draws from the prior, shrunk to the origin until their energy is about their dimension, and ln of the factors."""
    z = target.drawn(rng, count)
    low, high = np.full(len(z), -160.0), np.zeros(len(z))
    for _ in range(10):
        trial = target.shrunk(z[:, :8], np.exp((low + high) / 2))
        known = np.isfinite(trial.sum(axis=2))
        energy = target.energy(np.where(known[..., None], trial, z[:, :8]), m)
        wide = np.where(np.isfinite(energy) & known, energy, 0).mean(axis=1) > min(z.shape[-1], m / 8)
        low, high = np.where(wide, low, (low + high) / 2), np.where(wide, (low + high) / 2, high)
    near = target.shrunk(z, np.exp(low))
    usable = (target.log_prior(np.nan_to_num(near)) > -np.inf) & np.isfinite(near).all(axis=2)
    usable &= np.isfinite(target.energy(np.where(usable[..., None], near, z), m))
    chosen = np.argsort(~usable, axis=1, kind="stable")
    chosen = np.take_along_axis(chosen, np.arange(count) % np.maximum(usable.sum(axis=1), 1)[:, None], 1)
    return np.where(usable.sum(axis=1)[:, None, None] > 0, np.take_along_axis(near, chosen[..., None], 1), np.nan), low


def _integrated(
    target: Target, m: float, rows: Indices, z: Floats, energy: Floats, plateau: Floats, rng: Generator
) -> Basins:
    count, spare = z.shape[1], z[:, 0]
    modes = [Mode.fitted(own, np.full(count, 1 / count)) for own in z]
    tops = energy.max(axis=1) + 3 * energy.std(axis=1)
    # The climb has no particle on the slopes above these points either.
    tops += np.clip((plateau - tops) / 2, 0, 10)
    for _ in range(2):
        z, energy, logs = tried(target, m, [[mode] for mode in modes], spare, 4 * count, rng)
        weights = weighed(np.where(Basins(rows, modes, tops, z, energy, logs).hold(z, energy), logs, -np.inf))[1]
        modes = [refitted([mode], own, share)[0] for mode, own, share in zip(modes, z, weights, strict=True)]
    z, energy, logs = tried(target, m, [[mode] for mode in modes], spare, 8 * count, rng)
    inside = Basins(rows, modes, tops, z, energy, logs).hold(z, energy)
    return Basins(rows, modes, tops, z, energy, np.where(inside, logs, -np.inf))
