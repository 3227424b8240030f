"""Enclosures against closed forms, which mpmath evaluates with digits to spare."""

import random

import mpmath
import pytest
import sympy as sp
from mpmath import mpf

from derive.distance.subject import subject_of
from derive.integrals.evaluator import Evaluator
from derive.integrals.table import table
from numeric.precision import Policy
from tests.support import SQUARE, SYMMETRIC, UNIT, UNIT_INPUT, assert_holds, bound, perceptron, question


def assert_encloses(asked, quantity, m, truth, digits=30):
    number = bound(asked, quantity, m, digits, certify=True)
    assert number.kind == "enclosure"
    with mpmath.workdps(digits + 60 + len(str(sp.Rational(m).p))):
        assert_holds(number, truth(mpf(int(sp.Rational(m)))), digits)


@pytest.mark.parametrize("seed", range(8))
def test_gaussian_integrals_with_random_widths_sizes_and_digits(seed):
    """(1 - Δ)^m and exp(-m D) are Gaussian in w, and the prior's tails are infinite."""
    rng = random.Random(seed)
    std, centre = rng.randint(1, 30), rng.randint(-40, 40)
    m, digits = rng.randint(1, 9) * 10 ** rng.choice([0, 3, 20, 300]), rng.choice([5, 30, 90])
    asked = question(f"w = Normal(0, {std}/7)", "y = Normal(w, 1)", at=f"w={centre}/9")

    def truth(rate):
        spread = 1 + 2 * rate * (mpf(std) / 7) ** 2
        return mpmath.log(spread) / 2 + rate * (mpf(centre) / 9) ** 2 / spread

    assert_encloses(asked, "annealed", m, lambda m: truth(m / 8), digits)
    assert_encloses(asked, "upper", m, lambda m: truth(m / 2), digits)


def cauchy_tail(m):
    return -mpmath.log(mpmath.exp(m) * mpmath.erfc(mpmath.sqrt(m)))


def needle(m):
    """A second valley, 1e-40 wide, with a floor of 1/m."""
    return -mpmath.log(mpmath.sqrt(mpmath.pi / m) * (mpf(10) ** -45 + mpf(10) ** -40 / mpmath.e) / 2)


@pytest.mark.parametrize(
    ("asked", "m", "truth"),
    [
        (question("w = Cauchy(0, 1)", distance="w^2"), 7, cauchy_tail),
        (question("w = Gamma(1/3, 1)", distance="w"), 10**50, lambda m: mpmath.log1p(m) / 3),
        (question(UNIT, distance="sqrt(w)"), 10**1000, lambda m: 2 * mpmath.log(m) - mpmath.log(2)),
        (question(SYMMETRIC, distance="min(10^90*w^2, 10^80*(w - 1/3)^2 + 1/1000)"), 1000, needle),
        (
            question(UNIT, "y = sign(x - w)", UNIT_INPUT, "w=1/4"),
            8,
            lambda m: -mpmath.log((2 - mpmath.exp(-2) - mpmath.exp(-6)) / m),
        ),
        (perceptron(3), 100, lambda m: -mpmath.log((1 + mpmath.exp(-m)) / (2 + 2 * (m / mpmath.pi) ** 2))),
        (question(SQUARE, distance="a^2 + abs(b)"), 10**6, lambda m: mpmath.log(4 * m**3 / mpmath.pi) / 2),
        (
            question(SQUARE, distance="abs(a)*abs(b)"),
            9,
            lambda m: -mpmath.log((mpmath.euler + mpmath.log(m) + mpmath.e1(m)) / m),
        ),
    ],
    ids=["heavy tail", "pole", "cusp", "needle", "kink", "sphere", "separable", "monomial"],
)
def test_lower_bounds_with_elementary_integrals(asked, m, truth):
    assert_encloses(asked, "lower", m, truth)


def test_the_slope():
    """Z = (1 + m)^(-1/3)."""
    assert_encloses(question("w = Gamma(1/3, 1)", distance="w"), "slope", 5, lambda m: m / (1 + m) / 3)


def test_the_upper_bound_of_a_rule_is_enclosed_at_its_best_delta():
    """For the perceptron with N = 2, Δ is uniform on [0, 1]. mpmath finds the best δ by the secant method."""

    def truth(m):
        def upper(delta):
            c = m * mpmath.log(2 / delta - 1)
            return -m * mpmath.log(1 - delta / 2) - mpmath.log(-mpmath.expm1(-c) / c)

        return upper(mpmath.findroot(lambda delta: mpmath.diff(upper, delta), (0.003, 0.0031)))

    number = bound(perceptron(2), "upper", 100, 20, certify=True)
    with mpmath.workdps(50):
        assert number.kind == "enclosure"
        assert -number.error <= number.value - truth(mpf(100)) < 1e-20


def test_an_average_over_the_prior():
    """For the threshold the inner integral is elementary, and mpmath does the outer one."""
    asked = question(UNIT, "y = sign(x - w)", UNIT_INPUT)

    def energy(m):
        with mpmath.workdps(20):
            return mpmath.quad(lambda w: -mpmath.log((2 - mpmath.exp(-m * w) - mpmath.exp(m * w - m)) / m), [0, 1])

    assert_encloses(asked, "lower", 10, energy, 6)
    assert_encloses(asked, "slope", 10, lambda m: (energy(m * 1.00001) - energy(m * 0.99999)) / 2e-5, 6)


@pytest.mark.slow
def test_a_distance_that_is_itself_an_integral():
    """The affinity of two Cauchy laws h apart is 1/agm(1, √(1 + h²/4))."""

    def energy(m):
        with mpmath.workdps(25):
            return -mpmath.log(mpmath.quad(lambda h: mpmath.exp(m / mpmath.agm(1, mpmath.hypot(1, h / 2)) - m), [0, 1]))

    assert_encloses(question(SYMMETRIC, "y = Cauchy(w, 1)", at="w=0"), "lower", 100, energy, 8)


def test_a_double_integral_keeps_the_digits_that_its_work_can_prove():
    number = bound(question(UNIT, "y = sign(x - w)", UNIT_INPUT), "lower", 10, 30, certify=True, effort=0.02)
    assert (number.kind, number.reaches(6), number.reaches(30)) == ("enclosure", True, False)


@pytest.mark.parametrize(
    ("asked", "why"),
    [
        (question(UNIT, "y = sign(x - w)", UNIT_INPUT), "more work than is allowed"),
        (question(SQUARE, distance="(a - b)^2 + b^4"), "one dimension"),
    ],
)
def test_what_cannot_be_certified_says_so_and_is_incomplete(asked, why):
    *_, result = table(Evaluator(subject_of(asked)), (sp.S(10),), ("lower",), Policy(6, certify=True, effort=1e-4))
    (row,) = result.rows
    assert (row.lower.kind, result.complete) == ("estimate", False)
    assert row.notes["lower"].startswith("not certified")
    assert why in row.notes["lower"]


def test_a_slope_too_small_to_write_out_is_enclosed_about_0():
    """With two atoms it is m exp(-m)/(1 + exp(-m))."""
    number = bound(question("w = Bernoulli(1/2)", distance="w"), "slope", 10**40, 10, certify=True)
    assert_holds(number, mpf(10) ** 40 * mpmath.exp(-(mpf(10) ** 40)), 10)
    assert len(str(number)) < 50


def test_a_gamma_function_is_not_shifted_onto_a_pole():
    """Γ(2 + w) = (1 + w) w Γ(w) is 0 × ∞ at w*. Against mpmath's quadrature of the overlap of two gamma laws."""

    def energy(m):
        def weight(w):
            return mpmath.exp(m * (mpmath.gamma(2 + w / 2) / mpmath.sqrt(mpmath.gamma(2 + w)) - 1)) / 2

        with mpmath.workdps(30):
            return -mpmath.log(mpmath.quad(weight, [-1, 0, 1]))

    assert_encloses(question("w = Uniform(-1, 1)", "y = Gamma(2 + w, 1)", at="w=0"), "lower", 100, energy, 15)
