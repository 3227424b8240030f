"""From independent trials to a value with its error. Each trial gives two numbers, whose means bracket the truth."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import sympy as sp
from mpmath import mpf

from numeric.approximation import Approximation
from numeric.arithmetic import Floats
from numeric.effort import OutOfReach

LEAST_TRIALS = 48
GROUPS = 24
"""Trial i belongs to group i mod 24. The groups are independent, and within one the w* may be spread evenly."""

_USUAL_SECONDS = 12.0
_OVERRUN = 4
_STANDARD_ERRORS = 4
_FEW_EVENTS = 4
_ROUNDING = 1e-14


class TooLong(OutOfReach):
    """The effort does not pay for enough trials."""


@dataclass(frozen=True)
class Asked:
    """`gain`, `gibbs`, or `tempered`, which is I_m at the power 1."""

    quantity: str
    m: int
    power: sp.Rational = sp.S.One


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
            raise TooLong(f"a simulation of this size is too long; {hint}")
        return max(LEAST_TRIALS, int(min(self.seconds / cost, most * self.effort)))


def stages(trials: int, least: int) -> Iterator[int]:
    """The trials in runs that are multiples of `least`, each as long as all before it. A value is given after each."""
    units, done = max(trials // least, 1), 0
    for halvings in range(min(units.bit_length() - 1, 6), -1, -1):
        yield least * ((units >> halvings) - done)
        done = units >> halvings


def margin(values: Floats, reach: float = 0.0, grouped: bool = False) -> float:
    """Four standard errors of the mean, with Student's correction and room for events too rare to have been seen.

    Such an event is taken to be as large as the largest seen, and at least `reach`.
    """
    from scipy import special

    means = values.reshape(-1, GROUPS).mean(axis=0) if grouped else values
    reach, tail = max(reach, np.abs(values - values.mean()).max()), special.ndtr(-_STANDARD_ERRORS)
    spread = -special.stdtrit(len(means) - 1, tail) * means.std(ddof=1) / math.sqrt(len(means))
    # An event with chance p goes unseen with probability exp(−np).
    return math.hypot(spread, -math.log(tail) * reach / len(values))


def bracketed(
    low: Floats, high: Floats, least: float = 0.0, most: float = math.inf, rare: float = 0.0, grouped: bool = False
) -> Approximation:
    """The middle of the bracket, with each end moved out by its margin. The truth lies from `least` to `most`.

    If nearly all trials agree, the mean is decided by rare events, whose size is taken to be `rare`.
    """
    deviations = np.abs(low - np.median(low))
    rare *= deviations.sum() <= _FEW_EVENTS * deviations.max() or deviations.max() < 1e-9 * rare
    ends = [each.mean() + side * margin(each, rare, grouped) for each in (low, high) for side in (-1, 1)]
    first, last = ends[0], max(ends)
    value = min(max(least, (low.mean() + high.mean()) / 2), most)
    error = max(value - max(first, least), min(last, most) - value, _ROUNDING * abs(value))
    if not math.isfinite(error):
        raise OutOfReach("the simulation leaves the range of doubles")
    return Approximation(mpf(float(value)), mpf(float(error)), "sampled")
