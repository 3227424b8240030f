"""Weighted rules for each trial, drawn from a proposal that has seen its examples and not its true rule."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from derive.integrals.information.simulation.examples import Examples, Teacher
from derive.integrals.information.simulation.nodes import on_nodes
from derive.integrals.information.simulation.particles import Particles
from derive.integrals.information.simulation.proposal import Mixture, fitted, log_sum
from numeric.arithmetic import Floats
from numeric.effort import OutOfReach

_MOST_FITTED = 40
_MOST_RESTARTS = 6


@dataclass(frozen=True)
class Plan:
    """Without particles, the draws come from the prior."""

    draws: int
    particles: int = 0
    moves: int = 0
    rounds: int = 0
    components: int = 0

    @classmethod
    def at(cls, level: int, d: int) -> "Plan":
        """Each level takes about three times the work of the one before, in d coordinates."""
        if level == 0 or d > _MOST_FITTED:
            return cls(256 * 4**level)
        size, moves = 2 ** (level - 1), math.ceil((1 + 0.6 * d + d * d / 12) * math.sqrt(level))
        components = min(d + 1, 3) if level == 1 else min(2 * size + 2, 32) if d <= 6 else min(2 * size, 8)
        return cls((160 + 32 * d + 12 * d * d) * size, (32 + 8 * d) * size, moves, 3 + 3 * d // 2, components)

    def numbers(self, d: int) -> int:
        """About how many one trial holds at once."""
        return max(self.draws, self.particles * self.rounds) * (d + 1) * (2 + self.components)


def normalised(logs: Floats) -> Floats:
    return np.asarray(np.exp(logs - log_sum(logs, 1)[:, None]))


@dataclass(frozen=True)
class Weighted:
    """The rules of some trials, with w* first. `log_ratios` are those of the prior to the proposal."""

    z: Floats
    log_ratios: Floats
    log_likelihoods: Floats

    def logs(self, power: float = 1.0) -> Floats:
        return self.log_ratios + power * self.log_likelihoods

    @cached_property
    def weights(self) -> Floats:
        return normalised(self.logs())


@dataclass
class Learner:
    """Its proposals serve the posterior, and also the one tempered by `power`. `spent` is in nominal seconds.

    With `nodes`, its examples are counts on so many of them.
    """

    teacher: Teacher
    power: float
    generator: np.random.Generator
    nodes: int = 0
    spent: float = 0.0

    def examples(self, truth: Floats, count: int) -> Examples:
        self.spent += len(truth) * self.teacher.drawing_cost(self.nodes or count)
        if self.nodes:
            return on_nodes(self.teacher, truth, self.nodes, count, self.generator)
        return self.teacher.examples(truth, count, self.generator)

    def weighted(self, examples: Examples, truth: Floats, level: int, hinted: bool = False) -> Weighted:
        """A `hinted` proposal is fitted about w*. Its draws still give the evidence without bias."""
        trials, _, d = truth.shape
        plan, random = Plan.at(level, d), self.generator
        proposal = self._proposal(examples, plan, truth if hinted else None) if plan.particles else None
        draws = proposal.drawn(plan.draws, random) if proposal else random.standard_normal((trials, plan.draws, d))
        z = np.concatenate([truth, draws], axis=1)
        each = examples.count * self.teacher.term_cost + 1e-7 + d * (6e-8 + 3e-8 * plan.components)
        self.spent += trials * plan.draws * each
        logs = self.teacher.log_likelihood(z, examples)
        if np.isposinf(logs).any() or np.isnan(logs).any():
            raise OutOfReach("the model's likelihood cannot be simulated in doubles")
        return Weighted(z, -proposal.log_ratio(z) if proposal else np.zeros(z.shape[:2]), logs)

    def _proposal(self, examples: Examples, plan: Plan, hint: Floats | None) -> Mixture:
        places = self._places(examples, plan, _MOST_RESTARTS) if hint is None else self._about(hint, examples, plan)
        self.spent += places.size * plan.components * 8e-8
        first, *other = (fitted(each, plan.components, self.generator) for each in places)
        return first.beside(other[0], 0.5) if other else first

    def _about(self, truth: Floats, examples: Examples, plan: Plan) -> Floats:
        particles = Particles(self.teacher, examples, truth.repeat(plan.particles, axis=1), plan.moves, self.generator)
        particles.spread(self.power)
        places = particles.visited(plan.rounds)
        self.spent += particles.cost
        return places[None]

    def _places(self, examples: Examples, plan: Plan, restarts: int) -> Floats:
        """For each power. A trial whose particles are stuck among rules that the examples rule out starts again."""
        trials, d, found = len(examples.outputs[0]), self.teacher.dimension, []
        start = self.generator.standard_normal((trials, plan.particles, d))
        particles = Particles(self.teacher, examples, start, plan.moves, self.generator)
        for power in sorted({self.power, 1.0}):
            particles.learn(power)
            found.append(particles.visited(plan.rounds))
        self.spent += particles.cost
        places, lost = np.array(found), particles.lost
        if restarts and 0 < len(lost) <= 3 + trials // 2:
            places[:, lost] = self._places(examples.part(lost), plan, restarts - 1)
        return places
