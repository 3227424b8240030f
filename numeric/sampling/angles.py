"""F(m) for h exchangeable angles, under a potential that is linear in each, by importance sampling.

Each angle has the density sin^(n-2) θ, and its unit flips with probability θ/π. The potential is the mean of g[k] over
the number k of flips. Given the others, each angle then follows its prior tilted by exp(-λθ). So a mixture over λ of
products of such laws is close to the whole law, however many angles there are, and its density needs only Σθ.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from numeric.arithmetic import Floats, Indices
from numeric.effort import OutOfReach
from numeric.sampling.target import GROUPS, Estimate, Repeated, efficiency, mean_of, weighed

_TAIL = 40.0
_LARGEST_LOG_M = 300.0
_MOST_TILTS = 48
_DRAWS = 512


@dataclass(frozen=True)
class _Tilts:
    """The prior times exp(-λθ), for several λ: ln of its mass, its mean and spread, and its distribution function."""

    rates: Floats
    log_mass: Floats
    means: Floats
    spreads: Floats
    edges: Floats
    shares: Floats


class Angles:
    """`costs` is g, from 0 to h flips. With `annealed`, the potential is -ln(1 - its mean)."""

    def __init__(self, n: int, costs: Floats, annealed: bool = False) -> None:
        self._n, self._h, self._annealed = n, len(costs) - 1, annealed
        # Zeros at θ = π lie beyond the reach of doubles, so they are folded onto θ = 0.
        self._is_parity = self._h > 1 and np.allclose(costs[2:], costs[:-2], rtol=1e-9, atol=1e-13 * costs.max())
        self._top = np.pi / 2 if self._is_parity else np.pi
        self._costs = np.array([costs, np.append(costs[1:], costs[-2]) if self._is_parity else costs[::-1]])
        self._costs[1, 0] *= self._costs[1, 0] > 1e-13 * costs.max()

    def estimate(self, log_m: float, effort: float, rng: Generator) -> Estimate:
        # Beyond this, sin θ = θ and the potential is linear, to a hundred digits. So θ can be scaled with m.
        excess = max(log_m + math.log(self._costs[0, 1]) - _LARGEST_LOG_M, 0)
        m, count = math.exp(log_m - excess), max(int(_DRAWS * effort * (4 if self._h < 20 else 1)), 16)
        with np.errstate(all="ignore"):
            tilts, chances = self._proposal(m)
            sums = np.array([self._group(m, tilts, chances, count, rng) for _ in range(GROUPS)])
            log_mass, shares = weighed(sums[:, 0])
        if not np.isfinite(sums).all() or sums[:, 2].mean() < 0.02:
            raise OutOfReach("the angles of this tree are too far from independent to be sampled")
        slope, relative = shares @ sums[:, 1], GROUPS * shares
        # The groups are pooled before the logarithm, so each counts by its first-order effect.
        values = excess * self._h * (self._n - 1) - log_mass - (relative - 1)
        bias = float(relative.var() / GROUPS)
        return Estimate(Repeated(values, bias), Repeated(slope + relative * (sums[:, 1] - slope), bias))

    def points(self, log_m: float, effort: float, rng: Generator) -> tuple[Floats, Floats]:
        """ln of the weights and the energies of many points, in a row for each group."""
        m, count = (
            math.exp(min(log_m, _LARGEST_LOG_M - math.log(self._costs[0, 1]))),
            int(8 * _DRAWS * max(effort, 0.25)),
        )
        with np.errstate(all="ignore"):
            tilts, chances = self._proposal(m)
            halves = np.array([self._weighted(m, tilts, chances, count // 2, rng) for _ in range(2 * GROUPS)])
        return halves[:, 0].reshape(GROUPS, -1), halves[:, 1].reshape(GROUPS, -1)

    def _weighted(self, m: float, tilts: _Tilts, chances: Floats, count: int, rng: Generator) -> Floats:
        pieces = np.array_split(np.arange(count), math.ceil(count * self._h / 1e5))
        which = np.searchsorted(np.cumsum(chances)[:-1], (np.arange(count) + rng.random()) / count)
        return np.concatenate([self._draws(m, tilts, chances, which[piece], rng) for piece in pieces], axis=2)

    def _group(self, m: float, tilts: _Tilts, chances: Floats, count: int, rng: Generator) -> Floats:
        """ln of the mean weight, the mean energy, and the effective share of the draws."""
        logs, energies = self._weighted(m, tilts, chances, count, rng)
        log_mass, weights = weighed(logs.ravel())
        # Folding at Σθ = hπ/2 counts both sides in full, while a parity takes their mean.
        log_mass = log_mass + (0 if self._is_parity else math.log(2))
        return np.array([log_mass, mean_of(energies.ravel(), weights), efficiency(weights)])

    def _draws(self, m: float, tilts: _Tilts, chances: Floats, which: Indices, rng: Generator) -> Floats:
        angles = rng.random((self._h, len(which)))
        for j in np.unique(which):
            angles[:, which == j] = np.interp(angles[:, which == j], tilts.shares[j], tilts.edges[j])
        total = angles.sum(axis=0)
        density = np.log(chances) - self._h * tilts.log_mass - np.outer(total, tilts.rates)
        energies = self._energies(m, flips(angles / np.pi))
        logs = np.where(total <= self._h * np.pi / 2, -energies - np.logaddexp.reduce(density, axis=1), -np.inf)
        return np.array([logs, energies])

    def _energies(self, m: float, laws: Floats) -> Floats:
        """On both sides of the fold."""
        means = self._costs @ laws
        return -m * np.log1p(-np.minimum(means, 1)) if self._annealed else m * means

    def _proposal(self, m: float) -> tuple[_Tilts, Floats]:
        """Tilts whose means cover every Σθ that matters, and a chance for each. The search halves its gaps."""
        steepest = 2 * m * np.abs(np.diff(self._costs)).max() / np.pi + 4 * self._n
        places = np.linspace(0, np.arcsinh(steepest), 65)
        for _ in range(60):
            tilts = self._tilted(np.sinh(places), 128)
            heights = self._heights(m, tilts)
            # Neighbours are close enough if their laws of Σθ overlap well.
            gaps = -np.diff(tilts.means) * math.sqrt(self._h) / tilts.spreads[1:]
            edged = np.pad(heights, 1, constant_values=-np.inf)
            matters = (heights > heights.max() - 15) | ((heights >= edged[:-2]) & (heights >= edged[2:]))
            if not (wide := (gaps > 0.7) & (matters[1:] | matters[:-1])).any():
                break
            places = np.sort(np.append(places, (places[1:] + places[:-1])[wide] / 2))
        kept = np.flatnonzero(heights > heights.max() - 15)
        kept = kept[:: -(-len(kept) // _MOST_TILTS)]
        chances = weighed(heights[kept])[1]
        return self._tilted(np.sinh(places[kept]), 8192), 0.9 * chances + 0.1 / len(kept)

    def _heights(self, m: float, tilts: _Tilts) -> Floats:
        """ln of the mass that each tilt stands for, by the mean-field bound."""
        from scipy.special import gammaln, xlog1py, xlogy

        h, k, p = self._h, np.arange(self._h + 1)[:, None], tilts.means / np.pi
        law = np.exp(gammaln(h + 1) - gammaln(k + 1) - gammaln(h - k + 1) + xlogy(k, p) + xlog1py(h - k, -p))
        width = np.minimum(np.abs(np.gradient(tilts.means)) * math.sqrt(h) / tilts.spreads, 0.7)
        entropy = h * (tilts.log_mass + tilts.rates * tilts.means)
        heights: Floats = entropy + np.logaddexp(*-self._energies(m, law)) + np.log(width)
        return heights

    def _tilted(self, rates: Floats, cells: int) -> _Tilts:
        """By Simpson's rule, over a range outside which the law is below exp(-_TAIL)."""
        power = self._n - 2
        mode = np.arctan2(power, rates)
        reach = math.sqrt(2 * _TAIL / max(power, 1)) * np.sin(mode)
        low = np.maximum(mode - reach, 0)
        high = np.minimum(mode + np.minimum(reach + _TAIL / rates, math.sqrt(2 * _TAIL / max(power, 1e-9))), self._top)
        theta = low[:, None] + (high - low)[:, None] * np.linspace(0, 1, 2 * cells + 1)
        logs = (power * np.log(np.abs(np.sin(theta))) if power else 0) - rates[:, None] * theta
        top = logs.max(axis=1)
        heights = np.exp(logs - top[:, None])
        masses = (heights[:, :-1:2] + 4 * heights[:, 1::2] + heights[:, 2::2]) / 6
        total = masses.sum(axis=1)
        whole = math.log(math.pi) / 2 + math.lgamma((self._n - 1) / 2) - math.lgamma(self._n / 2)
        log_mass = top + np.log(total * (high - low) / cells) - whole + math.log(np.pi / self._top)
        masses, middles = masses / total[:, None], theta[:, 1::2]
        means = (masses * middles).sum(axis=1)
        spreads = means * np.sqrt((masses * (middles / means[:, None] - 1) ** 2).sum(axis=1))
        return _Tilts(rates, log_mass, means, spreads, theta[:, ::2], np.pad(masses.cumsum(axis=1), ((0, 0), (1, 0))))


def flips(chances: Floats) -> Floats:
    """The law of the number of flips, for each column of chances. Nothing is subtracted, so small values stay exact."""
    law = np.zeros((len(chances) + 1, chances.shape[1]))
    law[0] = 1
    for k, p in enumerate(chances):
        moved = law[: k + 1] * p
        law[: k + 1] *= 1 - p
        law[1 : k + 2] += moved
    return law
