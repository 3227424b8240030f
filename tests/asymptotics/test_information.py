"""The constant b of I_m = d ln m + b + o(1)."""

import mpmath
import pytest
from mpmath import digamma, log, loggamma

from tests.support import POSITIVE, UNIT, UNIT_INPUT, derived, question, value

HUGE = 10**25


def gamma_entropy(a):
    return a + loggamma(a) + (1 - a) * digamma(a)


def clarke_barron(entropy, mean_log_fisher):
    return entropy + mean_log_fisher / 2 - log(2 * mpmath.pi * mpmath.e) / 2


def waiting_times(m, a=2):
    """I_m itself, for an exponential law whose rate has a gamma prior."""
    return loggamma(a) - loggamma(a + m) + (a + m) * digamma(a + m) - a * digamma(a) - m


@pytest.mark.parametrize(
    ("asked", "route", "decimals"),
    [
        # Clarke and Barron's formula, with the prior's entropy and ⟨ln J⟩ worked by hand.
        (question(UNIT, "y = Bernoulli(w)"), lambda: clarke_barron(0, 2), "-0.418938533205"),
        (
            question("w = Beta(1/2, 1/2)", "y = Bernoulli(w)"),
            lambda: clarke_barron(log(mpmath.pi / 4), log(16)),
            "-0.274208647355",
        ),
        (
            question("w = Gamma(2, 1)", "y = Poisson(w)"),
            lambda: clarke_barron(gamma_entropy(2), -digamma(2)),
            "-0.053115035852",
        ),
        # The exact I_m of a conjugate model, at a huge m.
        (
            question("w = Gamma(2, 1)", "y = Exponential(w)"),
            lambda: waiting_times(HUGE) - log(HUGE) / 2,
            "-0.264507203402",
        ),
        (
            question("w = Normal(0, 3)", "y = Normal(w, 2)"),
            lambda: log((4 + 9 * HUGE) / mpmath.mpf(4 * HUGE)) / 2,
            "0.405465108108",
        ),
        (
            question("w = Normal(0, 2, size=3)", "y = Normal(dot(w, x), 1)", "x = Normal(0, 1, size=3)"),
            lambda: 3 * log(4) / 2,
            "2.079441541680",
        ),
    ],
)
def test_the_clarke_barron_constant(asked, route, decimals, precise):
    result = derived(asked)
    assert abs(result.information_constant_value.value - route()) < 1e-20
    assert abs(value(result.information_constant) - route()) < 1e-20
    assert abs(route() - mpmath.mpf(decimals)) < 1e-12


@pytest.mark.parametrize("asked", [question(POSITIVE, "y = Uniform(0, w)"), question(UNIT, "y = x > w", UNIT_INPUT)])
def test_a_model_that_is_not_regular_has_none(asked):
    result = derived(asked)
    assert (result.status, result.information_constant, result.information_constant_value) == ("proved", None, None)
