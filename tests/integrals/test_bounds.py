import mpmath
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from mpmath import exp, log, mpf, pi, quad, sqrt

from derive.distance.subject import subject_of
from derive.integrals.evaluator import Evaluator
from derive.integrals.problems import Integrals
from derive.integrals.quantities import Quantities
from derive.integrals.table import table
from numeric.precision import Policy
from tests.support import (
    GAUSSIAN_INPUT,
    POSITIVE,
    SYMMETRIC,
    UNIT,
    UNIT_INPUT,
    assert_holds,
    bound,
    perceptron,
    question,
)

GAUSSIAN = ("w = Normal(0, 1)", "y = Normal(w, 1)")
THRESHOLD = (UNIT, "y = sign(x - w)", UNIT_INPUT)


@pytest.mark.slow
@settings(max_examples=25)
@given(
    star=st.fractions(-40, 40, max_denominator=50),
    m=st.sampled_from([1, 7, 10**3, 10**12, 10**100, 10**1000]),
    digits=st.integers(5, 45),
    arithmetic=st.sampled_from(["arb", "mpmath"]),
)
def test_gaussian_bounds_are_gaussian_integrals(star, m, digits, arithmetic):
    """∫ N(w) exp(-k (w - w*)²/2) = exp(-k w*²/(2(1 + k)))/√(1 + k), with k = m for (6) and m/4 for (1 - Δ)^m."""
    asked = question(*GAUSSIAN, at=f"w={star}")
    with mpmath.workdps(90):
        for quantity, k in (("upper", mpf(m)), ("annealed", mpf(m) / 4)):
            truth = log(1 + k) / 2 + k * (mpf(star.numerator) / star.denominator) ** 2 / (2 * (1 + k))
            assert_holds(bound(asked, quantity, m, digits, arithmetic), truth, digits)


@pytest.mark.parametrize("arithmetic", ["arb", "mpmath"])
def test_the_average_of_that_over_the_prior(arithmetic, precise):
    assert_holds(bound(question(*GAUSSIAN), "upper", 1000, 12, arithmetic), log(1001) / 2 + mpf(1000) / 2002, 12)


@pytest.mark.parametrize(("a", "b", "mirror"), [(1, 1, 1), (3, 3, 1), (2, 3, None)])
def test_an_average_is_halved_only_where_it_is_symmetric(a, b, mirror, precise):
    """At m = 2, (1 - Δ)^m is a square whose mean is in Beta functions. The average over w* is mpmath's."""
    asked, norm = question(f"w = Beta({a}, {b})", "y = Bernoulli(w)"), mpmath.beta(a, b)
    mean, cross = mpf(a) / (a + b), 2 * mpmath.beta(a + 0.5, b + 0.5) / norm

    def term(w):
        return -log(mean * w + (1 - mean) * (1 - w) + cross * sqrt(w * (1 - w))) * w ** (a - 1) * (1 - w) ** (b - 1)

    assert_holds(bound(asked, "annealed", 2, 15), quad(term, [0, 1]) / norm, 15)
    subject = subject_of(asked)
    assert Integrals(subject.scalars, None).problem(subject.delta.formula).mirror == mirror


def test_where_plain_quad_fails(precise):
    """Against mpmath.quad after rescaling by hand."""
    m, star = mpf(10) ** 12, mpf(3) / 10
    mass = quad(
        lambda u: mpmath.npdf(star + u / sqrt(m)) * exp(m * mpmath.expm1(-(u**2) / (8 * m))),
        mpmath.linspace(-60, 60, 13),
    )
    assert_holds(bound(question(*GAUSSIAN, at="w=0.3"), "lower", 10**12, 50), log(m) / 2 - log(mass), 50)


def threshold_lower(m):
    """The inner integral is (2 - exp(-m w*) - exp(-m (1 - w*)))/m."""
    return log(m) - 2 * quad(
        lambda s: log(2 - exp(-m * s) - exp(-m * (1 - s))), [0, *(k / m for k in (1, 4) if k < m / 2), 0.5]
    )


def test_threshold_lower_bound_and_slope():
    with mpmath.workdps(30):
        assert_holds(bound(question(*THRESHOLD), "lower", 100), threshold_lower(mpf(100)), 20)
        assert_holds(bound(question(*THRESHOLD), "slope", 100), 100 * mpmath.diff(threshold_lower, mpf(100)), 20)


def test_threshold_upper_bounds():
    """D_Q = -(1 - Δ) ln(1 - δ/2) - Δ ln(δ/2), minimised by mpmath.findroot; and (7) from its definition."""
    with mpmath.workdps(25):

        def upper(delta):
            return -10 * log(1 - delta / 2) + threshold_lower(10 * log((2 - delta) / delta))

        best = mpmath.findroot(
            lambda delta: (upper(delta + 1e-8) - upper(delta - 1e-8)) / 2e-8, mpf("0.054"), tol=1e-24
        )
        assert_holds(bound(question(*THRESHOLD), "upper", 10, 14), upper(best), 14)
        z = 1 / mpf(20000)
        c = 2 * (z - log(z) - 1) / (1 - sqrt(z)) ** 2
        assert_holds(bound(question(*THRESHOLD), "upper_hellinger", 10, 14), threshold_lower(10 * c) + 3 * c / 10, 14)


@pytest.mark.parametrize("m", [10, 100, 10**4])
def test_the_bounds_enclose_the_thresholds_exact_information(m):
    """I_m = H_(m+1) - 1."""
    lower, annealed, upper = (bound(question(*THRESHOLD), q, m, 6).value for q in ("lower", "annealed", "upper"))
    assert lower < annealed < mpmath.harmonic(m + 1) - 1 < upper


def test_a_moving_end_needs_no_repair(precise):
    """With a Pareto prior of index a, (6) is 1 + ln(1 + m/a)."""
    assert_holds(bound(question("w = Pareto(1, 2)", "y = Uniform(0, w)"), "upper", 10, 15), 1 + log(6), 15)


def test_two_moving_ends_need_a_wider_q(precise):
    """Q = Uniform(w - r, w + 1 + r) has D = ln(1 + 2r) within r of w*, and ∞ beyond."""
    found = Quantities(subject_of(question(UNIT, "y = Uniform(w, w + 1)", at="w=1/2"))).best(
        "upper", sp.S(100), Policy(20)
    )
    r = mpf(found.note.rpartition("r = ")[2])
    assert 0.003 < r < 0.008
    assert_holds(found.number, 100 * log(1 + 2 * r) - log(2 * r), 20)


def test_smoothing_a_rule_that_is_only_partly_random():
    """P(y = 1) is 1/2 inside (w, w + 1/2) and 0 outside, so D_Q is linear in |w - w*|."""
    asked = question("w = Uniform(0, 1/2)", "y = Bernoulli(where(w < x < w + 1/2, 1/2, 0))", UNIT_INPUT, at="w=1/4")
    with mpmath.workdps(30):

        def upper(delta):
            rest, slope = -log(1 - delta / 2) / 2, log(2) + log(1 - delta / 2) - log(delta * (2 - delta)) / 2
            return 100 * rest - log(-4 * mpmath.expm1(-25 * slope) / (100 * slope))

        best = mpmath.findroot(lambda delta: mpmath.diff(upper, delta), (0.002, 0.05), solver="anderson", tol=1e-30)
        assert_holds(bound(asked, "upper", 100, 12), upper(best), 12)


def test_the_circle_perceptron_is_elementary(precise):
    assert_holds(bound(perceptron(2), "lower", 50, 40), log(50 / (1 - exp(-50))), 40)
    assert_holds(bound(perceptron(2), "annealed", 50, 40), log(51), 40)


@pytest.mark.parametrize(("n", "m"), [(100, 10**4), (1000, 10**50), (10**4, 10**3)])
def test_the_perceptron_against_the_laplace_transform_of_a_sine_power(n, m, precise):
    """∫₀^π e^(-aθ) sinᵏθ dθ = k! (1 - e^(-aπ)) / (a Π (a² + j²)), over j = 2, 4, ..., k."""
    a, k = m / pi, n - 2
    integral = mpmath.factorial(k) * -mpmath.expm1(-m) / (a * mpmath.fprod(a**2 + j**2 for j in range(2, k + 1, 2)))
    assert_holds(bound(perceptron(n), "lower", m, 30), log(mpmath.beta(0.5, (n - 1) / 2) / integral), 30)


def test_with_few_examples_guessing_is_the_best_q(precise):
    assert_holds(bound(perceptron(10), "upper", 10, 15), 10 * log(2), 15)


def test_both_zeros_count(precise):
    """By symmetry, the prior on (-1, 1) gives what the prior on (0, 1) gives."""
    whole, half = (
        bound(question(prior, "y = Normal(w^2, 1)", at="w=1/2"), "lower", 10**20, 30) for prior in (SYMMETRIC, UNIT)
    )
    assert abs(whole.value - half.value) < 1e-29


def test_two_parameters_at_a_point(precise):
    """For two independent Gaussian means, (6) is the sum of the closed forms for each."""
    asked = question("w = Normal(0, 1, size=2)", "y = Normal(w, 1)", at="w=[1,0]")
    assert_holds(bound(asked, "upper", 99, 25), log(100) + mpf(99) / 200, 25)


@pytest.mark.slow
def test_two_parameters_averaged(precise):
    found = bound(question("w = Normal(0, 1, size=2)", "y = Normal(w, 1)"), "upper", 99, 3)
    assert_holds(found, log(100) + mpf(99) / 100, 3)


def test_a_distance_that_needs_quadrature():
    """For Cauchy laws D = ln(1 + (w - w*)²/4), whose powers integrate to an incomplete beta function."""
    model = SYMMETRIC, "y = Cauchy(w, 1)"
    with mpmath.workdps(25):

        def inner(gap):
            return mpmath.betainc(0.5, 99.5, 0, gap**2 / (4 + gap**2))

        assert_holds(bound(question(*model, at="w=0"), "upper", 100, 15), -log(inner(mpf(1))), 15)
        mean = -quad(lambda s: log((inner(1 - s) + inner(1 + s)) / 2), [0, 0.8, 1])
        assert_holds(bound(question(*model), "upper", 100, 6), mean, 6)
        assert_holds(bound(question(*model), "upper", 10**40, 6), log(10**40 / pi) / 2, 6)


def test_a_steep_sigmoid_is_nearly_a_threshold():
    """Its bump in x is a thousand times narrower than the input. Far from w*, Δ is that of the threshold."""
    steep = bound(question(UNIT, "y = Bernoulli(sigmoid(10^5*(x - w)))", GAUSSIAN_INPUT), "lower", 10, 4)
    sharp = bound(question(UNIT, "y = x > w", GAUSSIAN_INPUT), "lower", 10, 6)
    assert abs(steep.value - sharp.value) < 1e-3


def test_what_does_not_apply_has_a_reason():
    evaluator = Evaluator(subject_of(question(POSITIVE, distance="9*(w - w_star)^2")))
    *_, bounds = table(evaluator, (sp.S(10),), ("lower", "annealed", "upper"), Policy(5))
    (row,) = bounds.rows
    assert bounds.complete
    assert row.lower is not None
    assert (row.annealed, row.upper, sorted(row.notes)) == (None, None, ["annealed", "upper"])


@pytest.mark.slow
@pytest.mark.parametrize("digits", [6, 12])
def test_a_closed_form_with_a_removable_singularity(digits, precise):
    """Δ for two Laplace laws divides by the difference of their scales. J = diag(1, 1)/b², so F → ln(m/(8π b²))."""
    asked = question("a = Uniform(0, 1); b = Uniform(1, 2)", "y = Laplace(a, b)", at="a=1/2,b=3/2")
    assert_holds(bound(asked, "lower", 10**40, digits), log(10**40 / (18 * pi)), digits)


def test_a_mixture_whose_tails_underflow():
    """At large m, F = ln(m J/(8π))/2, with the Fisher information J by mpmath.quad."""
    asked = question(UNIT, "y = Mixture([w, 1 - w], [Normal(0, 1), Normal(3, 1)])", at="w=1/2")
    fisher = quad(
        lambda y: 2 * (mpmath.npdf(y) - mpmath.npdf(y, 3)) ** 2 / (mpmath.npdf(y) + mpmath.npdf(y, 3)),
        range(-12, 16, 3),
    )
    assert_holds(bound(asked, "lower", 10**30, 6), log(1e30 * fisher / (8 * pi)) / 2, 6)


@pytest.mark.slow
def test_an_average_read_from_a_table():
    """Two Cauchy laws h apart have D = ln(1 + h²/4). The rest is mpmath's quadrature."""
    with mpmath.workdps(20):
        truth = -quad(lambda w: log(quad(lambda h: (1 + h**2 / 4) ** -30, [-w, 0, 1 - w])), [0, 1])
    assert_holds(bound(question(UNIT, "y = Cauchy(w, 1)"), "upper", 30, digits=12), truth, 12)
