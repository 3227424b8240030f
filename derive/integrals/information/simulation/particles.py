"""Points near each trial's posterior, by sequential Monte Carlo on ever more of its examples.

They only shape a proposal, so a poor run costs accuracy and never truth.
"""

from dataclasses import dataclass

import numpy as np

from derive.integrals.information.simulation.examples import Examples, Teacher
from derive.integrals.information.simulation.proposal import fitted
from numeric.arithmetic import Floats, Indices

_IMPOSSIBLE = -1e6
"""What an impossible example counts for. It is finite, so that tempering can lead to the rules that make no error."""

_MOST_STAGES = 150
_MOST_SEARCHES = 4
_MOST_CLIMBS = 60


@dataclass
class Particles:
    """The target is the prior times exp(old + heat × new), where those are log-likelihoods of two runs of examples."""

    teacher: Teacher
    examples: Examples
    z: Floats
    moves: int
    generator: np.random.Generator
    terms: int = 0
    steps: int = 0
    _moved: int = 0

    def __post_init__(self) -> None:
        self._old, self._new, self._heat = np.zeros(self.z.shape[:2]), np.zeros(self.z.shape[:2]), np.zeros(len(self.z))
        self._stride, self._power, self._seen, self._end = np.ones(len(self.z)), 0.0, 0, 0

    @property
    def cost(self) -> float:
        """Nominal seconds so far."""
        return self.terms * self.teacher.term_cost + self.steps * (2e-7 + 1.2e-7 * self.teacher.dimension)

    def learn(self, power: float) -> None:
        """Bring them to the posterior with its likelihood raised to this power, which must not fall."""
        everyone, count = np.arange(len(self.z)), self.examples.count
        if self._power:
            self._new, self._heat[:], self._seen = self._old / self._power + self._new, self._power, 0
            self._old, self._power = np.zeros_like(self._old), power
            self._temper()
        self._power = power
        while self._end < count:
            self._seen, self._end = self._end, count if self.examples.counts else min(count, max(4, 2 * self._end))
            self._old += power * self._new
            self._new, self._heat[:] = self._fit(self.z, everyone, self._seen, self._end), 0
            self._temper()
        self._climb()
        for _ in range(_MOST_SEARCHES):
            if len(lost := self.lost):
                self._stage(lost, -5 * self._errors[lost])

    def _climb(self) -> None:
        """Far in the prior's tail they may stop short of the peak, and then moves still improve their fit."""
        trials = np.arange(len(self.z))
        for _ in range(_MOST_CLIMBS):
            before = self._target(trials).max(axis=1)
            for _ in range(2):
                self._step(trials)
            rise = self._target(trials).max(axis=1) - before
            if not len(trials := trials[(rise > 2 + self.z.shape[2] / 4)]):
                return
            self._stride[trials] = 4

    @property
    def _errors(self) -> Floats:
        return np.rint((self._old / self._power + self._new) / _IMPOSSIBLE)

    @property
    def lost(self) -> Indices:
        """The trials in which the examples rule out many of the particles."""
        return np.flatnonzero((self._errors > 0).mean(axis=1) > 0.1)

    def spread(self, power: float) -> None:
        """From copies of one rule that fits all the examples, outwards by ever longer steps."""
        everyone, self._power, self._end = np.arange(len(self.z)), power, self.examples.count
        self._new, self._heat[:] = self._fit(self.z, everyone, 0, self._end), power
        for length in np.geomspace(1e-14, 1, 20):
            self._try(everyone, self.z + length * self.generator.standard_normal(self.z.shape))
        for _ in range(20 + 4 * self.moves):
            self._move(everyone)

    def visited(self, rounds: int) -> Floats:
        """Their places after each of some more moves."""
        places = [self.z.copy()]
        for _ in range(rounds - 1):
            self._move(np.arange(len(self.z)))
            places.append(self.z.copy())
        return np.concatenate(places, axis=1)

    def _fit(self, z: Floats, trials: Indices, first: int, last: int) -> Floats:
        if first == last:
            return np.zeros(z.shape[:2])
        self.terms += z.shape[0] * z.shape[1] * (last - first)
        logs = self.teacher.log_likelihood(z, self.examples.part(trials, slice(first, last)), _IMPOSSIBLE)
        return np.asarray(np.nan_to_num(logs, posinf=1e100, neginf=-1e100))

    def _temper(self) -> None:
        for _ in range(_MOST_STAGES):
            if not len(trials := np.flatnonzero(self._heat < self._power)):
                return
            room = self._power - self._heat[trials]
            rise = _rise(self._new[trials], room)
            self._heat[trials] = np.where(rise == room, self._power, self._heat[trials] + rise)
            self._stage(trials, rise[:, None] * self._new[trials])

    def _stage(self, trials: Indices, logs: Floats) -> None:
        """Systematic resampling by these log-weights, and then moves."""
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        count, offsets = weights.shape[1], np.arange(len(trials))[:, None]
        ends = np.cumsum(weights, axis=1)
        marks = (np.arange(count) + self.generator.random((len(trials), 1))) / count
        found = np.searchsorted((ends / ends[:, -1:] + offsets).ravel(), marks + offsets) - count * offsets
        chosen = trials[:, None], found.clip(0, count - 1)
        self.z[trials], self._old[trials], self._new[trials] = self.z[chosen], self._old[chosen], self._new[chosen]
        for _ in range(self.moves):
            self._move(trials)

    def _target(self, trials: Indices) -> Floats:
        return self._old[trials] + self._heat[trials, None] * self._new[trials]

    def _move(self, trials: Indices) -> None:
        self._moved += 1
        (self._leap if self._moved % 3 == 0 else self._step)(trials)

    def _step(self, trials: Indices) -> None:
        """Along the difference of two others. A whole difference can jump between modes."""
        z, random, rows = self.z[trials], self.generator, np.arange(len(trials))[:, None]
        _, count, d = z.shape
        difference = z[rows, random.permutation(count)] - z[rows, random.permutation(count)]
        spread = z.std(axis=1, keepdims=True).min(axis=2, keepdims=True)
        difference += (0.2 * spread + 1e-13) * random.standard_normal(z.shape) * (random.random((count, 1)) < 0.3)
        lengths = self._stride[trials, None] * np.exp(0.6 * random.standard_normal(count)) * 1.5 / np.sqrt(d)
        rate = self._try(trials, z + np.where(random.random(count) < 0.1, 1, lengths)[..., None] * difference)
        self._stride[trials] = np.minimum(self._stride[trials] * np.exp(2 * (rate - 0.3)), 2)

    def _leap(self, trials: Indices) -> None:
        """To fresh draws from a law that is fitted to them all."""
        z = self.z[trials]
        law = fitted(z, 1, self.generator)
        tried = law.drawn(z.shape[1], self.generator)
        self._try(trials, tried, law.log_ratio(z) - law.log_ratio(tried))

    def _try(self, trials: Indices, tried: Floats, odds: Floats | None = None) -> Floats:
        """Metropolis's rule. Returns the share of each trial's particles that moved."""
        z = self.z[trials]
        odds = (z * z - tried * tried).sum(axis=2) / 2 if odds is None else odds
        old, new = (
            self._power * self._fit(tried, trials, 0, self._seen),
            self._fit(tried, trials, self._seen, self._end),
        )
        gain = old + self._heat[trials, None] * new - self._target(trials) + odds
        taken = gain > -self.generator.exponential(size=gain.shape)
        self.z[trials] = np.where(taken[..., None], tried, z)
        self._old[trials] = np.where(taken, old, self._old[trials])
        self._new[trials] = np.where(taken, new, self._new[trials])
        self.steps += taken.size
        return np.asarray(taken.mean(axis=1))


def _rise(logs: Floats, room: Floats) -> Floats:
    """The largest rise in heat, up to `room`, that keeps about half of the particles effective."""
    logs = logs - logs.max(axis=1, keepdims=True)

    def is_gentle(rise: Floats) -> Floats:
        weights = np.exp(rise[:, None] * logs)
        return np.asarray(weights.sum(axis=1) ** 2 >= 0.45 * logs.shape[1] * (weights * weights).sum(axis=1))

    # At the low end, half of the weights are near 1.
    low, high = np.minimum(room, 0.3 / (1e-300 - np.median(logs, axis=1))), room
    for _ in range(7):
        middle = np.sqrt(low * high)
        gentle = is_gentle(middle)
        low, high = np.where(gentle, middle, low), np.where(gentle, high, middle)
    return np.where(is_gentle(room), room, low)
