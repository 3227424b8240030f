"""Integrals on which a rule can agree with itself and be wrong, and the digits within reach in each dimension."""

import mpmath
import numpy as np
import pytest
from mpmath import exp, log, mpf, npdf, pi, quad, sqrt

from tests.support import SYMMETRIC, UNIT, UNIT_INPUT, assert_holds, bound, question

pytestmark = pytest.mark.slow

NORMAL = "w = Normal(0, 1)"


def narrow_bump(density, gap):
    """∫ density × exp(-Δ) at m = 1, where 1 - Δ = gap(1e5 (w - 3)): the base 1/e, and the bump by mpmath's quad."""
    bump = quad(lambda s: density(3 + s / 10**5) * (exp(gap(s)) - 1), [-300, -60, -10, 0, 10, 60, 300]) / 10**5
    return 1 - log(1 + bump)


@pytest.mark.parametrize(
    ("prior", "density"), [(NORMAL, npdf), ("w = Uniform(0, 4)", lambda w: mpf(1) / 4)], ids=["normal", "uniform"]
)
@pytest.mark.parametrize(
    ("law", "gap"),
    [("Normal", lambda s: exp(-s * s / 8)), ("Laplace", lambda s: (1 + abs(s) / 2) * exp(-abs(s) / 2))],
    ids=["smooth", "kinked"],
)
def test_a_narrow_bump_on_a_broad_base(prior, density, law, gap):
    with mpmath.workdps(40):
        found = bound(question(prior, f"y = {law}(10^5*w, 1)", at="w=3"), "lower", 1, 20)
        assert_holds(found, narrow_bump(density, gap), 20)


def test_a_peak_far_out_in_the_tail_of_a_plateau():
    """The plateau has the mass exp(-m). The peak's is by mpmath's quad. An atom keeps the problem off the map."""
    with mpmath.workdps(30):
        peak = quad(lambda h: npdf(h - 771, 0, 100) * mpmath.expm1(20 * exp(-h * h / 8)), [-30, -3, -1, 0, 1, 3, 30])
        prior = "w = Mixture([1/2, 1/2], [Normal(0, 100), 0])"
        assert_holds(bound(question(prior, "y = Normal(w, 1)", at="w=-771"), "lower", 20, 8), 20 - log(1 + peak / 2), 8)


def test_a_narrow_bump_along_one_of_two_axes():
    """1 - Δ = √(2s/(1 + s²)) exp(-h²/(4(1 + s²))), and each term of its exponential is a Gaussian in h."""
    asked = question("w = Uniform(0, 4); s = Uniform(1/2, 2)", "y = Normal(10^5*w, s)", at="w=3, s=1")
    with mpmath.workdps(30):

        def bump(s):
            top, spread = sqrt(2 * s / (1 + s * s)), 4 * (1 + s * s)
            return sum(top**k / mpmath.factorial(k) * sqrt(pi * spread / k) for k in range(1, 30))

        assert_holds(bound(asked, "lower", 1, 15), 1 - log(1 + quad(bump, [0.5, 1, 2]) / (6 * 10**5)), 15)


def test_a_peak_wider_than_the_range_of_its_power_law():
    """Δ is quadratic only within 1e-9 of w*. By mpmath's quad in √w."""
    with mpmath.workdps(40):
        star = mpf(10) ** -9

        def f(r):
            return 24 * r**3 * (1 - r * r) ** 2 * exp(-(10**6) * (1 - r * sqrt(star) - sqrt((1 - r * r) * (1 - star))))

        found = bound(question("w = Beta(2, 3)", "y = Bernoulli(w)", at="w=1/10^9"), "lower", 10**6, 20)
        assert_holds(found, -log(quad(f, mpmath.linspace(0, 0.02, 11))), 20)


@pytest.mark.parametrize("m", [10**3, 10**8])
def test_three_zeros_of_unequal_width(m):
    """The relative entropy is 2(w³ - w)², which mpmath's quad takes between its zeros."""
    with mpmath.workdps(40):
        near = [centre + k / sqrt(m) for centre in (-1, 0, 1) for k in (-9, -3, -1, 0, 1, 3, 9)]
        mass = quad(lambda w: npdf(w) * exp(-2 * m * (w**3 - w) ** 2), near)
        assert_holds(bound(question(NORMAL, "y = Normal(w^3 - w, 1/2)", at="w=0"), "upper", m, 20), -log(mass), 20)


@pytest.mark.parametrize("m", [20, 10**9])
def test_an_average_with_boundary_layers(m):
    """For a threshold the inner integral is (2 - exp(-m w*) - exp(-m(1 - w*)))/m."""
    with mpmath.workdps(45):
        cuts = [0, *(mpf(k) / m for k in (1, 8, 30, 120) if 2 * k < m), mpf(1) / 2]
        truth = log(m) - 2 * quad(lambda w: log(2 - exp(-m * w) - exp(-m * (1 - w))), cuts)
        assert_holds(bound(question(UNIT, "y = sign(x - w)", UNIT_INPUT), "lower", m, 30), truth, 30)


def test_a_bump_on_a_base_that_a_gauss_rule_takes_exactly():
    """Far out, the inner integrand is the exponential prior but for a bump at w*. By mpmath's quad, nested."""
    with mpmath.workdps(14):

        def free_energy(star):
            def f(w):
                return exp(-w) * mpmath.expm1(3 * exp(-((w * w - star * star) ** 2) / 8))

            cuts = [sqrt(max(star * star + k, 0)) for k in (-16, -5, 0, 5, 16)]
            return 3 - mpmath.log1p(quad(f, cuts, method="gauss-legendre"))

        truth = quad(lambda s: exp(-s) * free_energy(s), [0, 1, 2, 4, 10, 30], method="gauss-legendre")
        assert_holds(bound(question("w = Laplace(0, 1)", "y = Normal(w^2, 1)"), "lower", 3, 10), truth, 10)


@pytest.mark.parametrize("m", [200, 10**30])
def test_three_parameters_to_twenty_digits(m):
    """In linear regression (6) is a Gaussian integral, with the moments of the inputs for its matrix."""
    prior = "a = Normal(0, 1); b = Normal(0, 1); c = Normal(0, 1)"
    asked = question(prior, "y = Normal(a + b*x + c*x^2, 1)", "x = Normal(0, 1)", at="a=0, b=0, c=0")
    with mpmath.workdps(40):
        moments = mpmath.matrix([[1, 0, 1], [0, 1, 0], [1, 0, 3]])
        assert_holds(bound(asked, "upper", m, 20), log(mpmath.det(mpmath.eye(3) + m * moments)) / 2, 20)


@pytest.mark.parametrize(("m", "arithmetic"), [(3, "arb"), (10**1000, "arb"), (10**1000, "mpmath")])
def test_a_thousand_digits(m, arithmetic):
    """(6) for a Gaussian mean under a uniform prior is an error function."""
    with mpmath.workdps(1050):
        root = sqrt(mpf(m) / 2)
        mass = sqrt(pi) * (mpmath.erf(root / 2) + mpmath.erf(3 * root / 2)) / (4 * root)
        found = bound(question(SYMMETRIC, "y = Normal(w, 1)", at="w=1/2"), "upper", m, 1000, arithmetic)
        assert_holds(found, -log(mass), 1000)


@pytest.mark.parametrize("arithmetic", ["arb", "mpmath"])
def test_a_prior_whose_formula_cancels_at_the_peak(arithmetic):
    """The density is (1 - cos w)³ multiplied out, and loses 37 digits. By mpmath's quad of its half-angle form."""
    prior = "w = Density((1 - 3*cos(w) + 3*cos(w)^2 - cos(w)^3)/(5*pi/2), 0, pi)"
    with mpmath.workdps(40):
        unit = mpf(10) ** -6
        mass = quad(lambda u: (mpmath.sin(unit * u / 2) / unit) ** 6 * exp(-((u - 1) ** 2) / 2), [0, 1, 5, 18])
        found = bound(question(prior, "y = Normal(w, 1)", at="w=1/10^6"), "upper", 10**12, 20, arithmetic)
        assert_holds(found, -log(mass * unit**7 * 16 / (5 * pi)), 20)


def test_seven_zeros_of_a_periodic_mean():
    """By Laplace's method, which is exact to O(1/m). The sine has the same slope at each."""
    with mpmath.workdps(50):
        found = bound(question("w = Uniform(-10, 10)", "y = Normal(sin(w), 1)", at="w=1/2"), "upper", 10**60, 30)
        assert_holds(found, -log(sqrt(2 * pi / 10**60) / mpmath.cos(0.5) * 7 / 20), 30)


def test_a_distance_by_quadrature_against_its_elliptic_integral():
    """Two Cauchy laws a distance w apart have the affinity (2/π) K(-w²/4). The rest is by mpmath's quad."""
    with mpmath.workdps(30):
        mass = quad(lambda w: npdf(w) * exp(-1000 * (1 - 2 / pi * mpmath.ellipk(-w * w / 4))), [0, 0.2, 0.6, 2])
        assert_holds(bound(question(NORMAL, "y = Cauchy(w, 1)", at="w=0"), "lower", 1000, 20), -log(2 * mass), 20)


@pytest.mark.slow
def test_a_weibull_shape_whose_prior_reaches_laws_with_their_mass_out_of_sight():
    """By the trapezoid rule in ln y and in ln w, in doubles."""
    asked = question("w = Gamma(2, 1)", "y = Density(w*y^(w - 1)*exp(-y^w), 0, oo)", at="w=5/4")
    w, u, star = np.exp(np.arange(-16, 4, 1 / 16))[:, None], np.arange(-60, 6, 1 / 256), 1.25
    exponent = (w + star) * u - np.exp(np.minimum(w * u, 99)) - np.exp(star * u)
    overlap = np.sqrt(w * star)[:, 0] * np.exp(exponent / 2).sum(axis=1) / 256
    truth = -np.log((w[:, 0] ** 2 * np.exp(-w[:, 0] - 7 * (1 - overlap))).sum() / 16)
    number = bound(asked, "lower", 7)
    assert number.reaches(20)
    assert abs(number.value - truth) < 1e-12
