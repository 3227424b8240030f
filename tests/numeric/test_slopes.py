"""The limit of a slope, from integrals that are written down with their least power of m."""

import numpy as np
import pytest

from derive.distance.subject import subject_of
from derive.integrals.evaluator import Evaluator
from derive.integrals.sampled.free_energies import Effort
from numeric.sampling.slopes import Slopes, Unsettled
from tests.support import SQUARE, question

LOGS = np.geomspace(24, 150, 5)


def slopes_of(integral):
    return Slopes(LOGS, -np.diff(np.log(integral)) / np.diff(LOGS), 1e-6 * np.eye(4), 4)


@pytest.mark.parametrize(
    "rest",
    [
        LOGS**0,
        LOGS + 3,
        LOGS**2 - 4 * LOGS + 30,
        1 - np.exp(-LOGS / 84),
        1 + 5 * np.exp(-LOGS / 10),
        LOGS**-0.5,
    ],
)
def test_the_least_power_lies_within_the_error(rest):
    limit = slopes_of(np.exp(-0.75 * LOGS) * rest).limit
    assert abs(limit.value - 0.75) < limit.error < 0.02


@pytest.mark.parametrize("order", [0, 1, 2])
def test_the_power_of_the_logarithm(order):
    found = slopes_of(np.exp(-0.75 * LOGS) * (LOGS - 2) ** order).log_log(0.75)
    assert abs(found.value + order) < found.error < 0.5


def test_a_slope_that_swings_has_no_limit():
    with pytest.raises(Unsettled, match="no known law"):
        _ = slopes_of(np.exp(-0.75 * LOGS + 3 * np.sin(LOGS))).limit


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("delta", "d"), [("a^2*b^2 + c^2", 1), ("(a^2 + b^3 + c^7)^2", 41 / 84)])
def test_a_climb_through_crossing_valleys(delta, d, seed):
    """By the sum rule, and by the weights 1/2, 1/3 and 1/7 under which the polynomial is homogeneous."""
    asked = question(SQUARE + "; c = Uniform(-1, 1)", distance=delta)
    limit = Evaluator(subject_of(asked)).quantities.sampled.lower.slopes(Effort(seed, 0.5)).limit
    assert abs(limit.value - d) < limit.error < 0.05
