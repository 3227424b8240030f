"""Any model, by many simulated trials: each draws w*, its examples, and weighted rules for its posterior."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy as sp

from derive.integrals.found import NotApplicable
from derive.integrals.information.route import RULED_OUT, ZERO, Route, minus_infinity
from derive.integrals.information.simulation import scores
from derive.integrals.information.simulation.examples import Teacher
from derive.integrals.information.simulation.posterior import Learner, Plan, Weighted
from derive.integrals.information.simulation.tally import LEAST_TRIALS, Sampling, bracketed
from numeric.approximation import Approximation
from numeric.arithmetic import Floats
from numeric.effort import OutOfReach
from numeric.formulas import Aim

Bracket = Callable[[Learner, Weighted], Floats]

_LEVELS = 6
_NUMBERS_AT_ONCE = 1 << 21
_PILOT = 12
_MISSED = 1e-3
_MOST_LOST = 0.1
_LOST = "the simulation cannot find the rules that fit so many examples; try a smaller m"
_EXACT = "an example can give the exact value of a continuous function of the parameters"


@dataclass
class Simulated(Route):
    teacher: Teacher
    sampling: Sampling

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power < 0 and self.teacher.is_informative:
            raise self._why_not_negative(m)
        return self._mean(scores.tempered, m, float(power))

    def gain(self, m: int, aim: Aim) -> Approximation:
        return self._mean(partial(scores.tested, scores.gains, m), m - 1)

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        return self._mean(partial(scores.tested, scores.errors, m), m)

    def _why_not_negative(self, m: int) -> Exception:
        random, d = self.sampling.generator(), self.teacher.dimension
        with np.errstate(all="ignore"):
            examples = self.teacher.examples(random.standard_normal((64, 1, d)), min(m, 64), random)
            logs = self.teacher.log_likelihood(random.standard_normal((64, 64, d)), examples)
        if np.isneginf(logs).any() and self.teacher.has_sharp_edges:
            return minus_infinity(RULED_OUT)
        return OutOfReach("with λ < 0 the worst rules count most, and a simulation cannot tell if (8) is finite")

    def _mean(self, bracket: Bracket, m: int, power: float = 1.0) -> Approximation:
        if not self.teacher.is_informative:
            return ZERO
        with np.errstate(all="ignore"):
            if self.teacher.reveals(self.sampling.generator()):
                raise (
                    NotApplicable(f"it is infinite, since {_EXACT}")
                    if bracket is scores.tempered
                    else OutOfReach(_EXACT)
                )
        plan = Plan.at(1, self.teacher.dimension)
        self.sampling.trials(
            (plan.draws + 4 * plan.particles * plan.moves) * self.teacher.term_cost * min(m, 1e200) + 1e-9
        )
        with np.errstate(all="ignore"):
            level, cost = self._chosen(bracket, m, Learner(self.teacher, power, self.sampling.generator(m, 1)))
            learner, trials = Learner(self.teacher, power, self.sampling.generator(m)), self.sampling.trials(cost)
            batches = [self._trials(bracket, m, learner, level, count) for count in self._batches(trials, m, level)]
        low, high, _ = np.concatenate(batches, axis=1)
        if (lost := ~np.isfinite(high)).mean() > _MOST_LOST * (bracket is not scores.tempered):
            raise OutOfReach(_LOST)
        # A trial that is still lost counts for twice the worst of the others.
        high[lost] = np.maximum(2 * np.abs(high[~lost]).max(), low[lost])
        return bracketed(low, high, 0.0 if power <= 1 else -math.inf, rare=1.0)

    def _batches(self, trials: int, m: int, level: int) -> list[int]:
        d = self.teacher.dimension
        size = max(1, _NUMBERS_AT_ONCE // (Plan.at(level, d).numbers(d) + m * self.teacher.width))
        return [min(size, trials - done) for done in range(0, trials, size)]

    def _chosen(self, bracket: Bracket, m: int, learner: Learner) -> tuple[int, float]:
        """The level that promises the least error in short pilots, and its cost for one trial."""
        best, refusal = None, OutOfReach(_LOST)
        for level in range(_LEVELS):
            learner.spent = 0.0
            pilots = [self._trials(bracket, m, learner, level, count) for count in self._batches(_PILOT, m, level)]
            (low, high, crowding), cost = np.concatenate(pilots, axis=1), learner.spent / _PILOT
            try:
                trials = self.sampling.trials(cost)
            except OutOfReach as why:
                refusal = why if np.isfinite(high).mean() > 0.7 else refusal
                break
            if (found := np.isfinite(high)).mean() > 0.7:
                noise = 4 * low.std() / math.sqrt(trials) + 10 * np.ptp(low) / trials
                # The gap in so few trials is noisy, so it is also judged by the weights.
                scale = 1.0 if bracket is scores.tempered else 2 * low.mean()
                gap = max((high - low)[found].mean(), scale * crowding.mean()) + 10 * scale * (1 - found.mean())
                if level == 0 and crowding.max() > 0.05:
                    # The prior serves some trials far worse than others, and a pilot seldom meets the worst.
                    gap = 8 * max(gap, noise)
                best = min(best or (math.inf, 0, 0.0), (noise + gap / 2, level, cost))
                if gap < noise / 2 or level > best[1] + 1:
                    break
            if level and 3 * cost * LEAST_TRIALS > (2 if best else 4) * self.sampling.seconds:
                break
        if best is None:
            raise refusal
        return best[1:]

    def _trials(self, bracket: Bracket, m: int, learner: Learner, level: int, count: int) -> Floats:
        """The two ends, and the sum of the squared weights.

        Where the draws miss the posterior, a second try gives the high end. The first low end stays, and what it
        loses outweighs the selection. For I_m the second try may look about w*.
        """
        truth = learner.generator.standard_normal((count, 1, self.teacher.dimension))
        examples, hinted = learner.examples(truth, m), bracket is scores.tempered
        rules = learner.weighted(examples, truth, level)
        ends, missed = bracket(learner, rules), np.flatnonzero(rules.weights[:, 0] > 1 - _MISSED)
        if level or len(missed) <= count // 4:
            for trial in missed[: None if hinted else 1 + count // 4, None]:
                again = learner.weighted(examples.part(trial), truth[trial], 1 if hinted else level + 1, hinted)
                ends[1, trial] = np.minimum(ends[1, trial], np.maximum(bracket(learner, again)[1], ends[0, trial]))
        return np.vstack([ends, (rules.weights**2).sum(axis=1)])
