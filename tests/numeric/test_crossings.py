"""The ladder against integrals in closed form, and its fit against values of F that are written down."""

import math

import numpy as np
import pytest
import sympy as sp

from numeric.sampling.crossings.asymptote import Asymptote
from numeric.sampling.crossings.integrand import Problem
from numeric.sampling.crossings.ladder import levels_of
from numeric.sampling.crossings.polynomials import NotAlgebraic
from numeric.sampling.crossings.region import Span
from numeric.sampling.slopes import Unsettled

a, b, c = sp.symbols("a b c", real=True)
LOGS = np.repeat(1000 * math.log(10) / 2.0 ** np.arange(4, -1, -1), 2)


def fitted(log_integral, seed=0):
    noise = 0.03 * np.random.default_rng(seed).standard_normal(len(LOGS))
    return Asymptote(LOGS, 0.75 * LOGS - log_integral + noise, np.full(len(LOGS), 0.03))


@pytest.mark.parametrize(
    ("rest", "log_log"),
    [
        (LOGS**0, 0),
        (LOGS + 30, -1),
        (LOGS**2 - 4 * LOGS + 30, -2),
        (1 - np.exp(-LOGS / 84), 0),
        (1 - np.exp(-LOGS / 220), 0),
        (1 + np.exp(-LOGS / 100), 0),
    ],
)
def test_the_errors_of_the_fit_cover(rest, log_log):
    for seed in range(20):
        found = fitted(np.log(rest), seed)
        assert abs(found.limit.value - 0.75) < found.limit.error < 1e-3
        assert abs(found.log_log.value - log_log) < found.log_log.error < 0.5


@pytest.mark.parametrize("order", [0, 1, 2])
def test_only_the_true_power_of_the_logarithm_is_allowed(order):
    found = fitted(order * np.log(LOGS))
    assert [k for k in range(5) if found.allows(0.75, -k)] == [order]


@pytest.mark.parametrize(("rest", "log_log"), [(LOGS + 1000, -1), (1 - np.exp(-LOGS / 900), 0)])
def test_a_term_that_hides_is_still_allowed(rest, log_log):
    assert fitted(np.log(rest)).allows(0.75, log_log)


def test_ladders_that_disagree_give_nothing():
    with pytest.raises(Unsettled, match="no known law"):
        _ = fitted(np.tile([0, math.log(2)], 5)).limit


def levels(potential, end=sp.S.One, seed=0):
    spans = tuple(Span(w, -end, end, sp.S.Zero) for w in (a, b, c))
    with np.errstate(all="ignore"):
        return levels_of(Problem(spans, potential), np.random.default_rng(seed))


def test_the_values_are_those_of_the_integral():
    """abc has the density ln²(1/|t|)/4 under the uniform law, so the integral is a second moment of ln Gamma(1/2)."""
    misses = []
    for level in levels((a * b * c) ** 2):
        # The ladder has divided the potential by a constant.
        log_m = level.log_m + level.log_potentials[0] - 2 * float(abs(math.prod(level.points[0])).log())
        moment = (log_m + np.euler_gamma + math.log(4)) ** 2 + math.pi**2 / 2
        misses.append((level.value - log_m / 2 + math.log(math.sqrt(math.pi) * moment / 2)) / level.error)
    assert len(misses) == 10 and np.abs(misses).max() < 4


@pytest.mark.slow
def test_roots_that_are_not_real_do_not_bias_an_unbounded_integral():
    """The weights 1/3, 1/2 and 1/2 make the polynomial homogeneous of degree 7/3, so F rises by 2/7 ln m."""
    found = levels((a * b**4 + a**4 * c**2 + 2 * a * c**4) ** 2, sp.oo)
    rests = np.array([level.value - 2 / 7 * level.log_m for level in found])
    assert np.abs(rests - rests.mean()).max() < 4 * max(level.error for level in found)


@pytest.mark.parametrize(
    ("potential", "why"),
    [
        ((a * b * c - sp.Rational(1, 10**600)) ** 2, "too far apart"),
        ((a**3 + a + b**3 + b + c**3 + c) ** 2, "cannot be solved"),
        ((a * b - sp.sqrt(2) * c) ** 2, "rational coefficients"),
    ],
)
def test_what_charts_cannot_follow_is_declined(potential, why):
    with pytest.raises(NotAlgebraic, match=why):
        levels(potential)


def test_a_potential_without_zeros_gives_no_values():
    with pytest.raises(Unsettled):
        levels((a * b * c - 2) ** 2)
