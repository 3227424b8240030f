"""How fast a sampled free energy grows: the d of d ln m + b ln ln m + c through three of its values.

Differences of F at one w* are far less noisy than its slope. The error counts all that the term in b changes.
Where zeros cross that is too much. If `crossings` does not apply, the slopes of one long climb take over.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import mpmath
import numpy as np

from derive.integrals.sampled.free_energies import Effort, Sampling
from numeric.approximation import Approximation
from numeric.arithmetic import Floats
from numeric.effort import OutOfReach
from numeric.sampling.slopes import Slopes, Unsettled
from numeric.sampling.target import GROUPS, BeyondDoubles, Repeated

_SHARES = np.array([0.4, 0.7, 1]) * math.log(10)
_FAR = 100
_EFFORTS = ((0.25, 64), (1, 512))
_LEAST_TOP = 15
_TOPS = (24, 18, 12, 9, 6, 4)
"""log₁₀ of the largest m, for a posterior that cannot be scaled: the first that doubles resolve."""


def sampled_growth(sampling: Sampling, effort: Effort) -> Approximation:
    if is_crossing(sampling, effort):
        with suppress(Unsettled):
            return settled_slopes(sampling, effort).limit
    unusual, report = sampling.unusual_share(), ""
    for factor, truths in _EFFORTS:
        # A part of the prior with a d of its own may have had no w*, if its mass is below about 6/truths.
        if (unseen := min(unusual, 6 / truths)) > 0.012:
            continue
        growth, drift, top = _fitted(sampling, replace(effort, factor=factor * effort.factor, truths=truths))
        noise, allowed = mpmath.hypot(growth.error, unseen * max(growth.value, 0.5)), _allowed(growth)
        growth = replace(growth, error=noise + drift)
        if growth.error < allowed:
            return growth
        report = f"by sampling up to m = 1e{top} it is {growth}"
        if drift > noise + allowed or noise > 6 * allowed:
            break
    # A slope that is still on the move says nothing certain of its limit.
    raise OutOfReach(f"{report}, which has not settled")


def is_crossing(sampling: Sampling, effort: Effort) -> bool:
    """Whether the posterior at one w* closes in on neither points nor smooth ridges."""
    factor, truths = _EFFORTS[0]
    return sampling.may_cross and not _rises(sampling, replace(effort, factor=factor * effort.factor, truths=truths))


@lru_cache(maxsize=4)
def settled_slopes(sampling: Sampling, effort: Effort) -> Slopes:
    """From a second climb with more particles, if that is cheap and may bring the limit within a verdict's 2%."""
    sampling.check_scales()
    slopes = sampling.slopes(effort)
    limit = slopes.limit
    if 1 <= limit.error / _allowed(limit) < 2 and sampling.is_cheap:
        with suppress(Unsettled):
            finer = sampling.slopes(replace(effort, factor=4 * effort.factor))
            if (sharper := finer.limit).error < limit.error:
                slopes, limit = finer, sharper
    if limit.error >= _allowed(limit) and slopes.top < _LEAST_TOP:
        raise OutOfReach(f"by sampling up to m = 1e{slopes.top} it is {limit}, which has not settled")
    return slopes


def _allowed(growth: Approximation) -> float:
    """An error just within the 2% that a verdict needs."""
    return float(max(growth.value, 1)) / 51


def rough_growth(sampling: Sampling) -> Approximation:
    """From the least effort, whether or not the slope has settled. It is no ground for a verdict."""
    growth, drift, _ = _fitted(sampling, Effort(0, _EFFORTS[0][0]))
    return replace(growth, error=growth.error + drift)


def far_values(sampling: Sampling, effort: Effort, whole: bool) -> Iterator[tuple[Floats, Floats, float]]:
    """Three large ln m, a row of repetitions of F for each, and their bias, with ever more work.

    Unless they are `whole`, each repetition may lack a constant, which is far cheaper.
    """
    for factor, truths in _EFFORTS[: 2 if sampling.is_cheap else 1]:
        each = replace(effort, factor=factor * effort.factor, truths=truths)
        if whole:
            found = [sampling.estimate(log_m, each).value for log_m in _FAR * _SHARES]
            yield _FAR * _SHARES, np.array([f.values for f in found]), max(f.bias for f in found)
        elif rises := _rises(sampling, each):
            yield _FAR * _SHARES, rises[0], 5e-3 + rises[1]
        else:
            raise OutOfReach("sampling does not reach a large enough m")


@lru_cache(maxsize=4)
def _rises(sampling: Sampling, effort: Effort) -> tuple[Floats, float] | None:
    """With the share of the w* that scaling failed for, if that is small."""
    values = sampling.rises(_FAR * _SHARES, effort)
    if (lost := np.isnan(values).any(axis=0)).mean() >= 0.02:
        return None
    values[:, lost] = values[:, ~lost].mean(axis=1, keepdims=True)
    return values.reshape(3, GROUPS, -1).mean(axis=2), float(lost.mean())


def _fitted(sampling: Sampling, effort: Effort) -> tuple[Approximation, float, int]:
    """With what the term in b changes, and log₁₀ of the largest m."""
    if rises := _rises(sampling, effort):
        values, lost = rises
        # Scaling takes a few particles, and each w* that it failed for may have any d.
        bias = 1e-3 + lost * (values[2] - values[0]).mean() / (_FAR * np.ptp(_SHARES))
        return *_through(_FAR * _SHARES, values, np.zeros(3), bias), _FAR
    sampling.check_scales()
    for top in _TOPS:
        try:
            found = [sampling.estimate(log_m, effort).value for log_m in top * _SHARES[::-1]][::-1]
        except BeyondDoubles:
            continue
        values, biases = np.array([each.values for each in found]), np.array([each.bias for each in found])
        return *_through(top * _SHARES, values, biases, 0.0), top
    raise OutOfReach("doubles do not resolve the posterior at any large m")


def _through(logs: Floats, values: Floats, biases: Floats, more: float) -> tuple[Approximation, float]:
    weights, window = np.linalg.inv(np.array([logs, np.log(logs), np.ones(3)]).T)[0], logs[2] - logs[1]
    fitted = Repeated(weights @ values, abs(weights @ biases) + biases.max() / window + more)
    return fitted.number, float(abs((fitted.values - (values[2] - values[1]) / window).mean()))
