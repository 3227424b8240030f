"""Sequential Monte Carlo: particles go from the prior to prior × exp(-E), with m as the inverse temperature.

The stages do not depend on which m is asked for. So one climb serves a whole table, and a value is the same whatever
else is in that table.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from numeric.arithmetic import Floats
from numeric.sampling.moves import Scales, Walk
from numeric.sampling.target import BeyondDoubles, Target, TooFewParticles, efficiency, resampled, weighed

MOST_ROUNDING = 0.03
_LONGEST_STEP, _SHORTEST_STEP = math.log(16), 0.01
_MOST_BYTES_KEPT = 1e8


@dataclass(frozen=True)
class Stage:
    """Twin populations at m. `log_mass` estimates ln ∫dz prior exp(-E), and `variance` is the least that it can have.

    `following` is the m of the next stage, and so the largest that these particles can be reweighted to.
    """

    number: int
    m: float
    following: float
    z: Floats
    energy: Floats
    log_mass: Floats
    variance: Floats
    scales: Scales


class Climb:
    """`stir` may add moves of its own at each stage."""

    def __init__(
        self, target: Target, count: int, seed: tuple[int, ...], stir: Callable[[Walk], None] = lambda _: None
    ) -> None:
        self.target, self._seed, self._stir = target, seed, stir
        z = target.drawn(np.random.default_rng([*seed, 0]), 2 * count)
        z = z.reshape(len(z), 2, count, -1)
        nothing = np.zeros(z.shape[:3])
        first = self._first_size(z)
        self._stages = [Stage(0, 0.0, first, z, nothing, nothing[..., 0], nothing[..., 0], Scales.initial(z))]
        self._failure: tuple[float, TooFewParticles | BeyondDoubles] | None = None

    @property
    def start(self) -> Stage:
        """The draws from the prior."""
        return self._stages[0]

    def below(self, m: float) -> Stage:
        """The last stage before m."""
        if self._failure and m > self._failure[0]:
            raise self._failure[1]
        stage = max((stage for stage in self._stages if stage.m < m), key=lambda stage: stage.m)
        while stage.following < m:
            try:
                stage = self._next(stage)
            except (TooFewParticles, BeyondDoubles) as why:
                self._failure = stage.following, why
                raise
            if (len(self._stages) + 1) * (stage.z.nbytes + stage.energy.nbytes) > _MOST_BYTES_KEPT:
                self._stages = self._stages[::2]
            self._stages.append(stage)
        return stage

    def energy_at(self, z: Floats, energy: Floats, old: float, new: float) -> Floats:
        if self.target.is_linear and old:
            return energy * (new / old)
        return self.target.energy(z.reshape(len(z), -1, z.shape[-1]), new).reshape(z.shape[:-1])

    def _first_size(self, z: Floats) -> float:
        m, energy = 1.0, self.energy_at(z, z, 0, 1.0)
        while m > 1e-30 and not _is_gentle(energy):
            m, energy = m / 4, self.energy_at(z, energy, m, m / 4)
        return m

    def _next(self, stage: Stage) -> Stage:
        m, rng = stage.following, np.random.default_rng([*self._seed, stage.number + 1])
        energy = self.energy_at(stage.z, stage.energy, stage.m, m)
        gain, weights = weighed(stage.energy - energy)
        if np.isneginf(energy).any():
            raise BeyondDoubles("the potential overflows doubles")
        if not np.isfinite(gain).all():
            raise TooFewParticles("every particle of a population has an infinite energy")
        chosen = resampled(weights, weights.shape[-1], rng)
        z, energy = np.take_along_axis(stage.z, chosen[..., None], 2), np.take_along_axis(energy, chosen, 2)
        step = math.log(m / stage.m) if stage.m else 1.0
        if (
            m > 1e8 * self.start.following
            and stage.number % 4 == 0
            and rounding(self.target, z[:, 0], m) > MOST_ROUNDING
        ):
            raise BeyondDoubles(f"rounding errors show from about m = 1e{math.log10(m):.0f} on")
        walk = Walk(self.target, m, z, energy, stage.scales.narrowed(step), rng)
        self._stir(walk)
        walk.mix()
        step = min(1.3 * step, _LONGEST_STEP)
        while step > _SHORTEST_STEP and not _is_gentle(self.energy_at(z, energy, m, m * math.exp(step)) - energy):
            step *= 0.75
        variance = stage.variance + (1 / efficiency(weights) - 1) / weights.shape[-1]
        return Stage(stage.number + 1, m, m * math.exp(step), z, energy, stage.log_mass + gain, variance, walk.scales)


def _is_gentle(rise: Floats) -> bool:
    """Whether nearly all populations keep half their weight."""
    return bool(np.quantile(efficiency(weighed(-rise)[1]), 0.1) > 0.45)


def rounding(target: Target, z: Floats, m: float) -> float:
    """The noise in the energy: that of its formula, and that from the last bits of the coordinates."""
    z = z[:, :4]
    nudge = 3e-16 * np.abs(z) * np.random.default_rng(0).choice([-1, 1], z.shape)
    change = np.abs(target.energy(z + nudge, m) - target.energy(z, m))
    return float(np.where(np.isfinite(change), change, 0).mean()) + target.rounding(z, m)
