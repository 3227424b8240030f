"""Peaks, priors and truths whose scales lie many decades apart, and curved ridges of two parameters.

For Normal outputs, 1 - Δ = exp(-t²/8). So exp(-mΔ) is the mean of exp(-k t²/8) over a Poisson k of mean m, and that has
a closed integral over any parameter that t is linear in. The references are such sums.
"""

import mpmath
import pytest
from mpmath import mpf

from derive.distance.divergences import hellinger
from derive.distance.subject import subject_of
from tests.support import assert_holds, bound, question, value

NORMAL = "Normal(0, 1)"
BOTH = f"a = {NORMAL}; b = {NORMAL}"


@pytest.fixture(autouse=True)
def precise():
    with mpmath.workdps(36):
        yield


def poisson_mean(m, term):
    if m > 1e20:
        return term(mpf(m))
    weights = [mpmath.exp(-m)]
    for k in range(1, int(m + 13 * m**0.5) + 30):
        weights.append(weights[-1] * m / k)
    return weights[0] + mpmath.fsum(w * term(mpf(k)) for k, w in enumerate(weights) if k)


def under_normal(k, deviation, gap):
    """The mean of exp(-k (t - gap)²/8) for a centred Normal t."""
    spread = 1 + k * mpf(deviation) ** 2 / 4
    return mpmath.exp(-k * mpf(gap) ** 2 / 8 / spread) / mpmath.sqrt(spread)


@pytest.mark.parametrize("digits", [6, 20])
@pytest.mark.parametrize(("decades", "m"), [(12, 1), (30, 100), (100, 1000)])
def test_a_flat_prior_far_wider_than_the_noise(decades, m, digits):
    asked = question(f"w = Uniform(-1e{decades}, 1e{decades})", "y = Normal(w, 1)", at="w=1/2")
    truth = -mpmath.log(poisson_mean(m, lambda k: mpmath.sqrt(2 * mpmath.pi / k) / mpf(10) ** decades))
    assert_holds(bound(asked, "lower", m, digits), truth, digits)


@pytest.mark.parametrize("digits", [6, 14])
@pytest.mark.parametrize(("decades", "m"), [(15, 30), (40, 1000)])
@pytest.mark.parametrize(("mean", "variance", "level"), [("a", 1, 0.5), ("a + b", 2, 1.5)])
def test_noise_far_narrower_than_the_prior(mean, variance, level, decades, m, digits):
    asked, sharpness = question(BOTH, f"y = Normal({mean}, 1e-{decades})", at="a=1/2, b=1"), mpf(10) ** decades
    truth = -mpmath.log(
        poisson_mean(m, lambda k: under_normal(k, mpmath.sqrt(variance) * sharpness, level * sharpness))
    )
    assert_holds(bound(asked, "lower", m, digits), truth, digits)


def test_a_prior_far_narrower_than_the_noise():
    asked = question(f"a = Normal(0, 1e-40); b = {NORMAL}", "y = Normal(a + b, 1)", at="a=0, b=1")
    assert_holds(bound(asked, "lower", 1000, 8), -mpmath.log(poisson_mean(1000, lambda k: under_normal(k, 1, 1))), 8)


def test_a_second_zero_forty_decades_away():
    asked, far = question("w = Normal(0, 1e40)", "y = Normal(abs(w), 1)", at="w=1e40"), mpf(10) ** 40
    truth = -mpmath.log(poisson_mean(1000, lambda k: 2 * under_normal(k, far, far)))
    assert_holds(bound(asked, "lower", 1000, 14), truth, 14)


@pytest.mark.parametrize("digits", [6, 20])
@pytest.mark.parametrize("at", ["a=60, b=0", "a=0, b=60", "a=2000, b=0"])
def test_a_ridge_from_a_truth_that_the_prior_all_but_rules_out(at, digits):
    level = sum(int(part.partition("=")[2]) for part in at.split(","))
    truth = -mpmath.log(under_normal(mpf(10) ** 30, mpmath.sqrt(2), level))
    assert_holds(bound(question(BOTH, "y = Normal(a + b, 1)", at=at), "lower", 10**30, digits), truth, digits)


def over_b(m, density, places, *outputs):
    """Each output's mean is slope(b) a + rest(b) in units of its noise, less its true value. a is a unit Normal."""

    def integrand(b):
        (p, r), (q, s) = ([output(b) for output in outputs] + [(0, 0)])[:2]

        def term(k):
            spread = 1 + k * (p * p + q * q) / 4
            return mpmath.exp(-k * (r * r + s * s + k * (p * s - q * r) ** 2 / 4) / 8 / spread) / mpmath.sqrt(spread)

        return density(b) * poisson_mean(m, term)

    return -mpmath.log(mpmath.quad(integrand, places, method="gauss-legendre"))


def test_a_valley_that_meets_an_edge_of_the_prior_absurdly_far_out():
    """At b = 0 it lies at a ≈ 1e216."""
    output = "y = Normal(a*exp(-20*(b - 5)^2) + b, 1)"
    asked = question(f"a = {NORMAL}; b = Uniform(0, 6)", output, at="a=0, b=1/2")
    truth = over_b(
        1, lambda b: 1 / mpf(6), mpmath.linspace(0, 6, 13), lambda b: (mpmath.exp(-20 * (b - 5) ** 2), b - 0.5)
    )
    assert_holds(bound(asked, "lower", 1, 12), truth, 12)


def test_a_ridge_that_only_the_first_parameter_can_be_solved_for():
    asked = question(f"a = {NORMAL}; b = {NORMAL}", "y = Normal(a*(b^3 + b + 9*exp(b)) + exp(-b), 1)", at="a=0, b=0")
    places = mpmath.linspace(-6, 10, 33)
    truth = over_b(10**30, mpmath.npdf, places, lambda b: (b**3 + b + 9 * mpmath.exp(b), mpmath.exp(-b) - 1))
    assert_holds(bound(asked, "lower", 10**30, 7), truth, 7)


@pytest.mark.slow
def test_two_sharp_outputs_on_a_plateau_to_thirty_digits():
    outputs = "y = Normal(a*sqrt(1 + b^2) + b, 1/10); z = Normal(a + tanh(b), 1/100)"
    asked, places = question(f"a = {NORMAL}; b = Uniform(-1, 1)", outputs, at="a=0, b=0"), mpmath.linspace(-1, 1, 21)
    means = (lambda b: (10 * mpmath.sqrt(1 + b * b), 10 * b)), (lambda b: (100, 100 * mpmath.tanh(b)))
    assert_holds(bound(asked, "lower", 10, 30), over_b(10, lambda b: 0.5, places, *means), 30)


@pytest.mark.slow
@pytest.mark.parametrize("m", [3, 10**30])
@pytest.mark.parametrize(
    ("mean", "slope", "rest"),
    [
        ("a*sigmoid(b - 2) + c + tanh(b)", lambda b: 1 / (1 + mpmath.exp(2 - b)), mpmath.tanh),
        ("a*max(0, b) + c + b^3", lambda b: max(0, b), lambda b: b**3),
        ("a*exp(-(b - 2)^2) + c", lambda b: mpmath.exp(-((b - 2) ** 2)), lambda b: 0),
    ],
)
def test_two_normal_coefficients_of_functions_of_a_third_parameter(mean, slope, rest, m):
    """Given b, their sum is one Normal."""
    asked = question(f"{BOTH}; c = {NORMAL}", f"y = Normal({mean}, 1)", at="a=0, b=0, c=1")
    truth = over_b(m, mpmath.npdf, range(-11, 12), lambda b: (mpmath.hypot(slope(b), 1), rest(b) - 1))
    assert_holds(bound(asked, "lower", m), truth, 20)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prior", "density", "places"),
    [
        ("Normal(1, 2)", lambda b: mpmath.npdf(b, 1, 2), range(-21, 24)),
        ("Exponential(1)", lambda b: mpmath.exp(-b), range(56)),
        ("2 - Exponential(1)", lambda b: mpmath.exp(b - 2), range(-54, 3)),
    ],
)
def test_a_wave_under_an_endless_prior(prior, density, places):
    """Against mpmath's integral over the whole of that prior, which is not wound onto one period."""
    asked = question(f"a = {NORMAL}; b = {prior}; c = {NORMAL}", "y = Normal(a*cos(b) + c, 1)", at="a=0, b=1, c=1")
    truth = over_b(10**30, density, places, lambda b: (mpmath.hypot(mpmath.cos(b), 1), -1))
    assert_holds(bound(asked, "lower", 10**30), truth, 20)


def test_a_true_value_that_is_zero_in_disguise_does_not_stop_the_distance():
    outputs = "y = Normal(a*max(0, b) + c + sin(b) + sigmoid(10*b + 10), 1/100); z = Normal(b*c + 1/cosh(2*b - 4), 1)"
    subject = subject_of(question(f"a = {NORMAL}; b = Exponential(1); c = {NORMAL}", outputs, at="a=1/2, b=7/4, c=0"))
    delta = hellinger(subject.scalars, subject.point).formula
    assert abs(value(delta, a="1/2", b="7/4", c="1/100") + mpmath.expm1(-(1 + (mpf(7) / 400) ** 2) / 8)) < 1e-25


@pytest.mark.parametrize("second", ["b", "0*b"])
@pytest.mark.parametrize(
    ("near", "far", "density"),
    [
        (NORMAL, "Normal(3000, 1)", mpmath.npdf(0)),
        (NORMAL, "Uniform(2999, 3001)", mpf(1) / 2),
        ("Laplace(0, 1/10)", "Uniform(2999, 3001)", mpf(1) / 2),
    ],
)
def test_a_far_component_of_the_prior_that_holds_a_second_zero(near, far, density, second):
    """By Laplace's method at both zeros, where the mean has a slope of ±3000."""
    prior = f"a = Mixture([1/2, 1/2], [{near}, {far}]); b = {NORMAL}"
    asked, m = question(prior, f"y = Normal(a*(a - 3000), 1); z = Normal({second}, 1)", at="a=0, b=0"), 10**40
    width, at_zero = mpmath.sqrt(8 * mpmath.pi / m), mpmath.npdf(0) if near == NORMAL else 5
    mass = (at_zero + density) / 2 * width / 3000 * (mpmath.npdf(0) * width if second == "b" else 1)
    assert_holds(bound(asked, "lower", m, 10), -mpmath.log(mass), 10)
