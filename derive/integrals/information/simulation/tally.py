"""From independent trials to a value with its error. Each trial gives two numbers, whose means bracket the truth."""

import math
from dataclasses import dataclass

import numpy as np
from mpmath import mpf

from numeric.approximation import Approximation
from numeric.arithmetic import Floats
from numeric.effort import OutOfReach

LEAST_TRIALS = 48
_USUAL_SECONDS = 12.0
_OVERRUN = 4
_STANDARD_ERRORS = 4
_FEW_EVENTS = 4


@dataclass(frozen=True)
class Sampling:
    """The seed, and the work as a multiple of the usual."""

    seed: int
    effort: float

    @property
    def seconds(self) -> float:
        """Nominal ones: work is counted and never timed, so that a seed gives the same result on every machine."""
        return _USUAL_SECONDS * self.effort

    def generator(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])

    def trials(self, cost: float, most: float = math.inf) -> int:
        """How many can be afforded, at `cost` seconds each."""
        needed = LEAST_TRIALS * cost / (_OVERRUN * _USUAL_SECONDS)
        if needed > max(self.effort, 1):
            hint = f"it needs an effort of {math.ceil(needed)} or more" if needed < 1e4 else "try a smaller m"
            raise OutOfReach(f"a simulation of this size is too long; {hint}")
        return max(LEAST_TRIALS, int(min(self.seconds / cost, most * self.effort)))


def margin(values: Floats, reach: float = 0.0) -> float:
    """Four standard errors of the mean, with Student's correction and room for events too rare to have been seen.

    Such an event is taken to be as large as the largest seen, and at least `reach`.
    """
    from scipy import special

    n, squares = len(values), (values - values.mean()) ** 2
    reach = max(reach, math.sqrt(squares.max()))
    tail = special.ndtr(-_STANDARD_ERRORS)
    spread = -special.stdtrit(n - 1, tail) * math.sqrt(squares.sum() / (n - 1) / n)
    # An event with chance p goes unseen with probability exp(−np).
    return math.hypot(spread, -math.log(tail) * reach / n)


def bracketed(
    low: Floats, high: Floats, least: float = 0.0, most: float = math.inf, rare: float = 0.0
) -> Approximation:
    """The middle of the bracket, with each end moved out by its margin. The truth lies from `least` to `most`.

    If nearly all trials agree, the mean is decided by rare events, whose size is taken to be `rare`.
    """
    deviations = np.abs(low - np.median(low))
    rare *= deviations.sum() <= _FEW_EVENTS * deviations.max() or deviations.max() < 1e-9 * rare
    ends = [each.mean() + side * margin(each, rare) for each in (low, high) for side in (-1, 1)]
    first, last = ends[0], max(ends)
    value = min(max(least, (low.mean() + high.mean()) / 2), most)
    error = max(value - max(first, least), min(last, most) - value)
    if not math.isfinite(error):
        raise OutOfReach("the simulation leaves the range of doubles")
    return Approximation(mpf(float(value)), mpf(float(error)), "sampled")
