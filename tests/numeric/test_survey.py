"""Heights that are rough or unknown in places, as those of an inner integral are."""

import math

import numpy as np
import pytest

from numeric.arithmetic import Arb
from numeric.panels import Panels
from numeric.survey import Survey, heights

ARITHMETIC = Arb(300)


def surveyed(height, most_calls):
    """Over (0, 1)."""
    calls = iter(range(most_calls))

    def counted(_, x):
        assert next(calls, None) is not None, "the survey does not end soon"
        return height(x)

    with ARITHMETIC.scope():
        panels = Panels.from_cuts(ARITHMETIC, ARITHMETIC.numbers(np.array([[0.0, 1.0]])))
        return Survey(panels, counted, 1, 100, "usual", rough=False)


def plateau(x, m, dip):
    """m U with a narrow peak at 0, and a plateau that is lower by the share `dip` around x = 1/2."""
    floats = ARITHMETIC.floats(x)
    shape = np.minimum(1e8 * floats**2, 1 + floats / 1000) * (1 - dip * (np.abs(floats - 0.5) < 0.01))
    return heights(ARITHMETIC, ARITHMETIC.numbers(shape) * m)


def test_a_step_far_above_the_peak_is_not_taken_for_a_valley():
    """The mass is that of the half Gaussian at 0."""
    survey = surveyed(lambda x: plateau(x, 10**4, 0.05), 30)
    assert not survey.falling.any()
    assert abs(survey.estimate()[0] + math.log(math.sqrt(math.pi / 1e12) / 2)) < 1


@pytest.mark.parametrize(("dip", "most_calls"), [(0.001, 1), (0.05, 30)])
def test_noise_is_not_chased_at_energies_beyond_doubles(dip, most_calls):
    def height(x):
        floats = ARITHMETIC.floats(x)
        shape = 1 - dip * (np.abs(floats - 0.5) < 0.01)
        return heights(ARITHMETIC, ARITHMETIC.numbers(shape) * ARITHMETIC.rational(10**1000, 1))

    assert not surveyed(height, most_calls).falling.any()


def test_a_true_valley_in_a_plateau_is_still_followed_down():
    """Beside the valley at 1/3, the mass is that of a Gaussian."""

    def height(x):
        square = (x - ARITHMETIC.rational(1, 3)) ** 2
        return heights(ARITHMETIC, 10**30 * square / (square + ARITHMETIC.rational(1, 100)))

    assert abs(surveyed(height, 100).estimate()[0] + math.log(math.sqrt(math.pi / 1e32))) < 1


def test_a_valley_that_ends_at_unknown_heights_is_closed_in_on():
    def height(x):
        floats = ARITHMETIC.floats(x)
        return np.where(x < ARITHMETIC.rational(1, 3), -40 * floats, np.where(floats < 0.49, np.nan, 0))

    assert (np.abs(ARITHMETIC.floats(surveyed(height, 3000).panels.end) - 1 / 3) < 1e-15).any()
