"""The paper's other integrals where quadrature does not reach, against closed forms and product rules."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from mpmath import log, mpf, pi
from scipy import stats

from derive.distance.subject import subject_of
from derive.integrals.evaluator import Choices, Evaluator
from derive.model.source import assignments
from numeric.precision import Policy
from tests.support import question

pytestmark = pytest.mark.slow

RULE = "sign(sum(sign(dot(w[k], x[k])) for k in range(3)))"
COMMITTEE = question("w = Sphere(4, size=3)", f"y = Flip({RULE}, 1/10)", "x = Normal(0, 1, size=(3, 4))")


def means(at=""):
    return question("w = Normal(0, 1, size=4)", "y = Normal(w, 1)", at=at)


def check(asked, quantity, m, truth, widest, q="", **options):
    evaluator = Evaluator(subject_of(asked), Choices(q=tuple(assignments(q, "q").items())))
    number = evaluator.best(quantity, sp.S(m), Policy(6, effort=0.1, **options)).number
    assert number.kind == "sampled"
    assert abs(number.value - truth) <= number.error < widest


def test_both_sides_of_4_for_four_gaussian_means():
    """Each mean gives a Gaussian integral."""
    check(means(), "free_annealed", 7, 4 * (3.5 * log(4 * pi) + log(4.5) / 2 + mpf(7) / 18), 0.6)
    check(means(), "free_high_temperature", 7, 4 * (3.5 * (log(2 * pi) + 1) + log(8) / 2 + mpf(7) / 16), 0.8)


def test_a_q_that_ignores_one_parameter():
    """Its part of D_Q is a function of w* alone."""
    asked = question("w = Normal(0, 1, size=4); s = Uniform(1, 2)", "y = Normal(w, 1); z = Normal(0, s)")
    ignored = mpmath.quad(lambda s: (s * s - 1) / 2 - log(s), [1, 2])
    check(asked, "upper_q", 10, 2 * log(11) + mpf(20) / 11 + 10 * ignored, 0.7, q="z=Normal(0, 1)")


@pytest.mark.parametrize("m", [7, 10**30])
def test_the_volume_of_a_ball_follows_chi_squared(m):
    radius = -8 * math.log1p(-1 / m)
    volume = stats.chi2.cdf(radius, 4)
    check(means("w=0"), "log_volume", m, math.log(volume), 0.08)
    check(means("w=0"), "volume_exponent", m, 8 * stats.chi2.pdf(radius, 4) / (m - 1) / volume, 0.25)


def test_the_volume_averaged_over_the_prior():
    """A small ball has the volume π² r⁴/2, and the prior's entropy is 2 ln 2πe."""
    check(means(), "log_volume", 10**5, log(pi**2 / 2 * 8e-5**2) - 2 * log(2 * pi) - 2, 0.8)


def test_a_noisy_committee_against_a_product_rule():
    """The rules disagree with the chance 1/2 - (Σr + r₁r₂r₃)/8, where r = 1 - 2θ/π."""
    x, weights = np.polynomial.legendre.leggauss(160)
    weights = math.prod(np.ix_(*[weights * np.cos(np.pi * x / 2) ** 2] * 3))
    a, b, c = np.ix_(x, x, x)
    apart = 0.5 - (a + b + c + a * b * c) / 8

    def energy(potential):
        return -math.log((weights * np.exp(-30 * potential)).sum())

    def cross_entropy(eta):
        wrong = 0.1 + 0.8 * apart
        return -wrong * math.log(eta) - (1 - wrong) * math.log(1 - eta)

    entropy = stats.entropy([0.1, 0.9])
    check(COMMITTEE, "free_annealed", 30, energy(-np.log(0.82 - 0.64 * apart)), 0.05, sample=True)
    check(COMMITTEE, "free_high_temperature", 30, energy(cross_entropy(0.1)), 0.05, sample=True)
    check(COMMITTEE, "upper_q", 30, energy(cross_entropy(0.25) - entropy), 0.05, f"y=Flip({RULE}, 1/4)", sample=True)
    check(COMMITTEE, "log_volume", 8, math.log(weights[0.4 * apart <= 1 / 8].sum()), 0.1, sample=True)
