"""A free energy by sampling, at any m. The sampler grows where its own checks find it too small."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from derive.integrals.sampled.posterior import Posterior
from derive.integrals.sampled.scalings import Scalings
from numeric.arithmetic import Floats
from numeric.effort import OutOfReach
from numeric.sampling.estimates import Sampler
from numeric.sampling.levels import walked
from numeric.sampling.slopes import Slopes
from numeric.sampling.target import GROUPS, BeyondDoubles, Estimate, Repeated, TooFewNodes, TooFewParticles
from numeric.sampling.tempering import Climb

_PARTICLES = 1 << 15
_USUAL_COST = 2000.0
"""Nanoseconds for one particle. A costlier potential gets fewer."""

_MOST_COORDINATES = 1 << 21
_MOST_ENLARGEMENTS = 2
_MOST_SAMPLERS = 4
_FEWEST_FOR_SLOPES = 128
_STARTS = [k * math.log(10) for k in (6, 9, 12)]
_LATER_STARTS = [k * math.log(10) for k in (18, 24)]
_LARGEST_LOG_M = 70.0


@dataclass(frozen=True)
class Effort:
    """`truths` asks for at least so many w* in an average."""

    seed: int = 0
    factor: float = 1.0
    truths: int = GROUPS


@dataclass(frozen=True)
class Size:
    """So many integrals, each with two populations of `particles`, and with `nodes` inside the potential."""

    integrals: int
    particles: int
    nodes: int


class Sampling(ABC):
    """The estimates of one free energy. They are kept, and each depends only on its m and on the effort."""

    def __init__(self, dimension: int, averaged: bool) -> None:
        self.dimension, self.averaged = dimension, averaged
        self._starts: dict[tuple[float, Size, int, int], tuple[Estimate, Posterior, Floats]] = {}
        self._kept: dict[tuple[float, Effort], Estimate] = {}

    @abstractmethod
    def target(self, size: Size, rng: Generator) -> Posterior: ...

    @abstractmethod
    def demands(self) -> tuple[int, float]:
        """The nodes that the potential needs, and its cost with those."""

    def unusual_share(self) -> float:
        """About the most prior mass on which the potential grows unlike it does elsewhere."""
        return 0.0

    def check_scales(self) -> None:
        """Raises `OutOfReach` if the growth of F could change beyond any m that sampling reaches."""
        return

    @property
    def is_cheap(self) -> bool:
        with np.errstate(all="ignore"):
            return self.demands()[1] <= _USUAL_COST

    def size(self, effort: Effort) -> tuple[Size, int]:
        """That of one batch, and the number of batches."""
        with np.errstate(all="ignore"):
            nodes, cost = self.demands()
        least = power_of_two(min(max(16 * self.dimension, 48) * min(effort.factor, 1) ** 0.5, 512), 32)
        wanted = effort.factor * _PARTICLES * min(1, _USUAL_COST / cost)
        total = min(wanted, _MOST_COORDINATES / max(self.dimension, 8))
        if self.averaged:
            size = Size(max(power_of_two(total / (2 * least), GROUPS), effort.truths), least, nodes)
        else:
            size = Size(GROUPS, power_of_two(total / (2 * GROUPS), least), nodes)
        return size, max(round(wanted / (2 * size.integrals * size.particles)), 1)

    def estimate(self, log_m: float, effort: Effort) -> Estimate:
        if (log_m, effort) not in self._kept:
            size, batches = self.size(effort)
            parts = [self._batch(log_m, size, effort.seed, batch) for batch in range(batches)]
            value, slope = _pooled([part.value for part in parts]), _pooled([part.slope for part in parts])
            self._kept[log_m, effort] = Estimate(value, slope, any(part.guided for part in parts))
        return self._kept[log_m, effort]

    def points(self, log_m: float, effort: Effort) -> tuple[float, Floats, Floats]:
        """This ln m, or a smaller that doubles resolve, and there ln of the weights and the energies of many points."""
        size = self.size(effort)[0]
        for start in [log_m] * (log_m < _STARTS[-1]) + [start for start in _STARTS[1::-1] if start < log_m]:
            with suppress(BeyondDoubles):
                _, target, z = self._climbed(start, size, effort.seed, 0)
                return start, *walked(target, math.exp(start), z, np.random.default_rng([effort.seed, 3]))
        raise BeyondDoubles("sampling works in doubles, which do not resolve this m")

    @property
    def may_cross(self) -> bool:
        """Whether `slopes` applies: there is one integral, and its potential does not change with m."""
        return False

    def slopes(self, effort: Effort) -> Slopes:
        size = self.size(replace(effort, factor=1))[0]
        with np.errstate(all="ignore"):
            target = self.target(size, np.random.default_rng([effort.seed, 8]))
            particles = power_of_two(effort.factor * max(size.particles, _FEWEST_FOR_SLOPES), 32)
            return Slopes.of(Climb(target, particles, (effort.seed, 9), Scalings(target)))

    @abstractmethod
    def changes(self, target: Posterior, z: Floats, logs: tuple[float, float]) -> Floats:
        """As `far.carried`."""

    def _batch(self, log_m: float, size: Size, seed: int, batch: int) -> Estimate:
        """Far out, by scaling what was found at a smaller m. Where that fails, the climb may still get there."""
        whys, starts = [], [start for start in _STARTS if start < log_m]
        later = [start for start in _LATER_STARTS if start < log_m]
        for start in [*starts, log_m, *later] if log_m > _STARTS[-1] + 1e-6 else [log_m, *starts]:
            try:
                if start != log_m:
                    return self._scaled(start, log_m, size, seed, batch)
                if log_m < _LARGEST_LOG_M:
                    return self._climbed(log_m, size, seed, batch)[0]
            except BeyondDoubles as why:
                whys.append(str(why))
        raise BeyondDoubles(
            f"sampling works in doubles, which do not resolve this m: {'; '.join(dict.fromkeys(whys[-2:]))}"
        )

    def _scaled(self, start: float, log_m: float, size: Size, seed: int, batch: int) -> Estimate:
        if (key := (start, size, seed, batch)) not in self._starts:
            self._starts[key] = self._climbed(*key)
        near, target, z = self._starts[key]
        value, slope, spread = self.changes(target, z, (start, log_m))
        doubt = float(np.mean(spread**2 + spread / 8))
        if not doubt < (0.01 if start < _STARTS[-1] else 1):
            raise BeyondDoubles(
                "the posterior has not closed in on points or smooth ridges, from which it could be scaled"
            )
        pairs = (near.value, value), (near.slope, slope)
        moved = (
            Repeated(own.values + change.reshape(GROUPS, -1).mean(axis=1), own.bias + doubt) for own, change in pairs
        )
        value_there, slope_there = moved
        return Estimate(value_there, slope_there, near.guided)

    def rises(self, logs: Floats, effort: Effort) -> Floats:
        """F at these large ln m less a constant, in a column for each integral. It is NaN where scaling fails."""
        size = self.size(effort)[0]
        found, (target, sampler) = np.full((len(logs), size.integrals), np.nan), self._sampler(size, effort.seed, 0)
        for start in (*_STARTS, *_LATER_STARTS):
            rows = np.flatnonzero(np.isnan(found).any(axis=0))
            if not len(rows) or (start > _STARTS[-1] and len(rows) > size.integrals / 2):
                break
            try:
                z = sampler.points(math.exp(start))[rows]
                for k, log_m in enumerate(logs):
                    value, _, spread = self.changes(target.only(rows), z, (start, log_m))
                    rows, z = rows[spread < 0.3], z[spread < 0.3]
                    found[k, rows] = value[spread < 0.3]
                    if not len(rows):
                        break
            except (BeyondDoubles, TooFewParticles):
                break
        return found

    def _climbed(self, log_m: float, size: Size, seed: int, batch: int) -> tuple[Estimate, Posterior, Floats]:
        for left in range(_MOST_ENLARGEMENTS, -1, -1):
            try:
                target, sampler = self._sampler(size, seed, batch)
                found, z = sampler.estimate(math.exp(log_m))
                return found, target, z
            except (TooFewParticles, TooFewNodes) as why:
                if not left:
                    raise OutOfReach(f"sampling failed its own check: {why}") from None
                more = {"nodes": 4 * size.nodes} if isinstance(why, TooFewNodes) else {"particles": 4 * size.particles}
                size = replace(size, **more)
        raise AssertionError

    def _sampler(self, size: Size, seed: int, batch: int) -> tuple[Posterior, Sampler]:
        """The latest few are kept with their particles, whichever free energies they serve."""
        key = self, size, seed, batch
        if (found := _SAMPLERS.pop(key, None)) is None:
            with np.errstate(all="ignore"):
                target = self.target(size, np.random.default_rng([seed, batch, 7, 7, 7]))
            found = target, Sampler(target, size.particles, (seed, batch))
        _SAMPLERS[key] = found
        if len(_SAMPLERS) > _MOST_SAMPLERS:
            del _SAMPLERS[next(iter(_SAMPLERS))]
        return found


_SAMPLERS: dict[tuple[Sampling, Size, int, int], tuple[Posterior, Sampler]] = {}


def power_of_two(size: float, least: int) -> int:
    return max(1 << max(round(math.log2(size)), 0), least)


def _pooled(parts: list[Repeated]) -> Repeated:
    return Repeated(np.mean([part.values for part in parts], axis=0), float(np.mean([part.bias for part in parts])))
