"""Any model, by many simulated trials: each draws w*, its examples, and weighted rules for its posterior."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from derive.integrals.found import NotApplicable
from derive.integrals.information.route import RULED_OUT, ZERO, minus_infinity
from derive.integrals.information.simulation import scores
from derive.integrals.information.simulation.examples import Examples, Teacher
from derive.integrals.information.simulation.nodes import node_counts, roughness
from derive.integrals.information.simulation.posterior import Learner, Plan, Weighted
from derive.integrals.information.simulation.tally import GROUPS, LEAST_TRIALS, Asked, Sampling, bracketed, stages
from numeric.approximation import Approximation
from numeric.arithmetic import Floats
from numeric.effort import OutOfReach
from numeric.sampling.target import resampled, sobol

_LEVELS = 6
_NUMBERS_AT_ONCE = 1 << 21
_PILOT = 12
_ENOUGH_TRIALS = 400
_AUDITED = 16
_SMOOTH, _ROUGH = 0.01, 0.15
"""Allowances for the nodes, for each coordinate: one that more nodes would not repay, and one too large to trust."""

_MISSED = 1e-3
_MOST_LOST = 0.1
_LOST = "the simulation cannot find the rules that fit so many examples; try a smaller m"
_BLURRED = "the examples tell apart numbers that are the same in doubles, so they cannot be simulated"
_EXACT = "an example can give the exact value of a continuous function of the parameters"


def _cost_of_example(teacher: Teacher) -> float:
    """The least nominal seconds that one example adds to a trial."""
    plan = Plan.at(1, teacher.dimension)
    return (plan.draws + 4 * plan.particles * plan.moves) * teacher.term_cost + 1e-9


def affordable_size(teacher: Teacher, sampling: Sampling) -> int:
    """About the most examples, drawn one by one, that leave time for a useful number of trials."""
    return int(sampling.seconds / (_ENOUGH_TRIALS * _cost_of_example(teacher)))


@dataclass
class Simulated:
    teacher: Teacher
    asked: Asked
    sampling: Sampling

    def __post_init__(self) -> None:
        self._is_total = self.asked.quantity == "tempered"
        self._seen = self.asked.m - (self.asked.quantity == "gain")

    def require_finite(self) -> None:
        if not self.teacher.is_informative:
            return
        if self.asked.power < 0:
            raise self._why_not_negative()
        if not self.teacher.may_reveal:
            return
        with np.errstate(all="ignore"):
            if self.teacher.reveals(self.sampling.generator()):
                raise NotApplicable(f"it is infinite, since {_EXACT}") if self._is_total else OutOfReach(_EXACT)
        raise OutOfReach(f"the formula suggests that {_EXACT}, too rarely or finely to be seen; if so, I_m is infinite")

    def _why_not_negative(self) -> Exception:
        random, d = self.sampling.generator(), self.teacher.dimension
        with np.errstate(all="ignore"):
            examples = self.teacher.examples(random.standard_normal((64, 1, d)), min(self._seen, 64), random)
            logs = self.teacher.log_likelihood(random.standard_normal((64, 64, d)), examples)
        if np.isneginf(logs).any() and self.teacher.has_sharp_edges:
            return minus_infinity(RULED_OUT)
        return OutOfReach("with λ < 0 the worst rules count most, and a simulation cannot tell if (8) is finite")

    def improving(self) -> Iterator[Approximation]:
        from scipy.special import ndtri

        if not self.teacher.is_informative:
            yield ZERO
            return
        with np.errstate(all="ignore"):
            if self.teacher.is_blurred(self.asked.m):
                raise OutOfReach(_BLURRED)
            nodes = self._nodes()
            self.sampling.trials(_cost_of_example(self.teacher) * min(nodes or self._seen, 1e200) + 1e-9)
            level, cost = self._chosen(self._learner(nodes, 1))
        learner, trials, d = self._learner(nodes), self.sampling.trials(cost), self.teacher.dimension
        uniforms = sobol(learner.generator, GROUPS, 1 << (trials // GROUPS).bit_length(), d)
        truths, found = ndtri(uniforms).swapaxes(0, 1).reshape(-1, 1, d), np.empty((4, 0))
        for count in stages(trials, GROUPS):
            with np.errstate(all="ignore"):
                found = np.hstack([found, self._run(learner, level, truths[found.shape[1] :][:count])])
            low, high = found[:2] + np.array([[-1], [1]]) * self._widening(found[0], found[3])
            if (lost := ~np.isfinite(high)).mean() > _MOST_LOST * (not self._is_total):
                if found.shape[1] + GROUPS > trials or self._is_total:
                    raise OutOfReach(_LOST)
                continue
            # A trial that is still lost counts for twice the worst of the others.
            high[lost] = np.maximum(2 * np.abs(high[~lost]).max(), low[lost])
            yield bracketed(
                low,
                high,
                0.0 if self.asked.power <= 1 else -math.inf,
                rare=0.0 if nodes and not self._is_total else 1.0,
                grouped=True,
            )

    def _learner(self, nodes: int, *purpose: int) -> Learner:
        return Learner(self.teacher, float(self.asked.power), self.sampling.generator(self._seen, *purpose), nodes)

    def _nodes(self) -> int:
        """How many the examples need, or 0 if they must be drawn one by one."""
        best, d = (_ROUGH, 0), self.teacher.dimension
        for nodes in node_counts(self.teacher, self._seen):
            try:
                self.sampling.trials(_cost_of_example(self.teacher) * nodes)
                allowance = self._pilot(self._learner(nodes, 2), 1)[3].mean() / d
            except OutOfReach:
                break
            best = min(best, (allowance, nodes))
            if not _SMOOTH < allowance < 8 * _ROUGH:
                break
        return best[1]

    def _pilot(self, learner: Learner, level: int) -> Floats:
        return self._run(learner, level, learner.generator.standard_normal((_PILOT, 1, self.teacher.dimension)))

    def _run(self, learner: Learner, level: int, truths: Floats) -> Floats:
        d, count = self.teacher.dimension, learner.nodes or self._seen
        size = max(1, _NUMBERS_AT_ONCE // (Plan.at(level, d).numbers(d) + count * self.teacher.width))
        return np.hstack([self._trials(learner, level, truths[i : i + size]) for i in range(0, len(truths), size)])

    def _chosen(self, learner: Learner) -> tuple[int, float]:
        """The level that promises the least error in short pilots, and its cost for one trial."""
        best, refusal = None, OutOfReach(_LOST)
        for level in range(bool(learner.nodes), _LEVELS):
            learner.spent = 0.0
            (low, high, crowding, _), cost = self._pilot(learner, level), learner.spent / _PILOT
            try:
                trials = self.sampling.trials(cost)
            except OutOfReach as why:
                refusal = why if np.isfinite(high).mean() > 0.7 else refusal
                break
            if (found := np.isfinite(high)).mean() > 0.7:
                noise = 4 * low.std() / math.sqrt(trials) + 10 * np.ptp(low) / trials
                # The gap in so few trials is noisy, so it is also judged by the weights.
                scale = 1.0 if self._is_total else 2 * low.mean()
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

    def _bracket(self, learner: Learner, rules: Weighted) -> Floats:
        if self._is_total:
            return scores.tempered(learner, rules)
        return scores.tested(
            scores.gains if self.asked.quantity == "gain" else scores.errors, self.asked.m, learner, rules
        )

    def _trials(self, learner: Learner, level: int, truth: Floats) -> Floats:
        """The two ends, the sum of the squared weights, and the allowance for the nodes.

        Where the draws miss the posterior, a second try gives the high end. The first low end stays, and what it
        loses outweighs the selection. For I_m the second try may look about w*.
        """
        examples, hinted, count = learner.examples(truth, self._seen), self._is_total, len(truth)
        rules = learner.weighted(examples, truth, level)
        ends, missed = self._bracket(learner, rules), np.flatnonzero(rules.weights[:, 0] > 1 - _MISSED)
        if level or len(missed) <= count // 4:
            for trial in missed[: None if hinted else 1 + count // 4, None]:
                again = learner.weighted(examples.part(trial), truth[trial], 1 if hinted else level + 1, hinted)
                ends[1, trial] = np.minimum(
                    ends[1, trial], np.maximum(self._bracket(learner, again)[1], ends[0, trial])
                )
        return np.vstack([ends, (rules.weights**2).sum(axis=1), self._allowance(learner, rules, examples)])

    def _allowance(self, learner: Learner, rules: Weighted, examples: Examples) -> Floats:
        if not learner.nodes:
            return np.zeros(len(rules.z))
        z = np.take_along_axis(rules.z, resampled(rules.weights, _AUDITED, learner.generator)[..., None], 1)
        return roughness(self.teacher, z, examples, learner.examples(rules.z[:, :1], self._seen))

    def _widening(self, low: Floats, allowance: Floats) -> Floats:
        """Rough nodes raise the gain and the Gibbs error by the share tr δ²/d, and this is twice that."""
        if self._is_total:
            return allowance * max(1.0, float(self.asked.power))
        return np.asarray(low * np.minimum(2 * allowance / self.teacher.dimension, 1))
