"""The paper's other integrals, against sums and integrals that are written out here for mpmath."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from mpmath import exp, log, mpf, pi, sqrt

from derive.distance.subject import subject_of
from derive.errors import InputError
from derive.integrals.evaluator import Choices, Evaluator
from derive.integrals.found import NotApplicable
from derive.integrals.variants.counting import counted
from derive.model.source import assignments
from numeric.effort import OutOfReach
from numeric.precision import Policy
from tests.support import SQUARE, SYMMETRIC, UNIT, UNIT_INPUT, assert_holds, perceptron, question

pytestmark = pytest.mark.slow

COINS = "w = Mixture([1/2, 1/2], [1/5, 7/10])"
GAUSSIAN = ("w = Normal(0, 1)", "y = Normal(w, 1)")
THRESHOLD = (UNIT, "y = sign(x - w)", UNIT_INPUT)
both_arithmetics = pytest.mark.parametrize("arithmetic", ["arb", "mpmath"])


@pytest.fixture(autouse=True)
def _spare_digits():
    with mpmath.workdps(60):
        yield


def found(asked, quantity, m, digits=12, arithmetic="arb", q="", **options):
    evaluator = Evaluator(subject_of(asked), Choices(q=tuple(assignments(q, "q").items())))
    return evaluator.best(quantity, sp.Rational(m), Policy(digits, arithmetic, **options))


def check(asked, quantity, m, truth, digits=12, **options):
    assert_holds(found(asked, quantity, m, digits, **options).number, truth, digits)


def comparison(z):
    return 2 * (z - log(z) - 1) / (1 - sqrt(z)) ** 2


def test_the_terms_of_the_hellinger_bound_add_up_to_it():
    """For the perceptron with N = 2, Δ is uniform on [0, 1]."""
    c = comparison(mpf(1) / 20000)
    check(perceptron(2), "hellinger_factor", 10, c, 30)
    check(perceptron(2), "hellinger_remainder", 10, 3 * c / 10, 30)
    check(perceptron(2), "upper_hellinger", 10, -log((1 - exp(-10 * c)) / (10 * c)) + 3 * c / 10, 30, certify=True)


@pytest.mark.parametrize("certify", [False, True])
def test_the_bounded_ratio_form(certify):
    delta = 1 - sqrt(mpf(14) / 100) - sqrt(mpf(24) / 100)
    coins = -log((1 + exp(-3 * comparison(mpf(2) / 7) * delta)) / 2)
    check(question(COINS, "y = Bernoulli(w)"), "upper_ratio", 3, coins, certify=certify)
    rate = 50 * comparison(mpf(1) / 9) * 2 / 5
    noisy = perceptron(2, "y = Flip(sign(dot(w, x)), 1/10)")
    check(noisy, "upper_ratio", 50, -log((1 - exp(-rate)) / rate), certify=certify)


@pytest.mark.parametrize(
    ("asked", "quantity", "q", "why"),
    [
        (question(*GAUSSIAN), "upper_ratio", "", "unbounded"),
        (question(*THRESHOLD), "free_high_temperature", "", "∞"),
        (question(UNIT, "y = Poisson(w + 1)", at="w=1/2"), "upper_q", "y=Bernoulli(w)", "∞"),
        (question(UNIT, "y = Poisson(w + 1)", at="w=1/2"), "upper_q", "y=1 + Poisson(w + 1)", "∞"),
        (question(*THRESHOLD, "w=1/2"), "upper_q", "y=Poisson(1)", "∞"),
        (question(*GAUSSIAN, at="w=0"), "upper_q", "y=Uniform(w - 9, w + 9)", "∞"),
        (question(UNIT, distance="1 + w"), "log_volume", "", "is 0"),
        (question(UNIT, distance="w"), "free_annealed", "", "potential"),
    ],
)
def test_what_does_not_apply_says_why(asked, quantity, q, why):
    with pytest.raises(NotApplicable, match=why):
        found(asked, quantity, 10, q=q)


@both_arithmetics
def test_both_sides_of_4_for_coins(arithmetic):
    asked, p = question(COINS, "y = Bernoulli(w)", at="w=1/5"), mpf(1) / 5
    coins = (p, mpf(7) / 10)
    annealed = -log(sum((p * w + (1 - p) * (1 - w)) ** 3 for w in coins) / 2)
    hot = -log(sum((w**p * (1 - w) ** (1 - p)) ** 3 for w in coins) / 2)
    check(asked, "free_annealed", 3, annealed, arithmetic=arithmetic)
    check(asked, "free_high_temperature", 3, hot, arithmetic=arithmetic)


@pytest.mark.parametrize("m", [mpf(7), mpf(10) ** 30])
def test_both_sides_of_4_averaged_over_a_gaussian_prior(m):
    annealed = m * log(4 * pi) / 2 + log(1 + m / 2) / 2 + m / (4 + 2 * m)
    hot = m * (log(2 * pi) + 1) / 2 + log(1 + m) / 2 + m / (2 + 2 * m)
    check(question(*GAUSSIAN), "free_annealed", int(m), annealed)
    check(question(*GAUSSIAN), "free_high_temperature", int(m), hot)


def test_an_annealed_energy_whose_peak_is_at_the_edge():
    """The overlap of Bernoulli(3/10) with Bernoulli(w) is linear in w, and greatest at w = 0."""
    asked, m = question(UNIT, "y = Bernoulli(w)", at="w=3/10"), mpf(10) ** 20
    check(asked, "free_annealed", int(m), -(m + 1) * log(mpf(7) / 10) + log((m + 1) * 2 / 5), 30)
    with pytest.raises(OutOfReach, match="too large"):
        found(asked, "free_annealed", int(m), arithmetic="mpmath")


def test_the_high_temperature_energy_of_counts():
    """For Poisson(w) and an exponential prior, ∫dw exp(-β⟨E⟩) is a gamma function."""
    mean_log_factorial = sum(exp(-2) * 2**k / mpmath.factorial(k) * mpmath.loggamma(k + 1) for k in range(80))
    truth = 5 * mean_log_factorial + 11 * log(6) - mpmath.loggamma(11)
    check(question("w = Exponential(1)", "y = Poisson(w)", at="w=2"), "free_high_temperature", 5, truth)


@both_arithmetics
@pytest.mark.parametrize("m", [mpf(10), mpf(10) ** 12])
def test_a_gaussian_q_that_is_too_wide_and_off_centre(m, arithmetic):
    """D = ln 2 - 3/8 + (w + 5 - w*)²/8."""
    truth = m * (log(2) - mpf(3) / 8) + log(1 + m / 4) / 2 + 2 * m / (1 + m / 4)
    asked = question(*GAUSSIAN, at="w=1")
    if arithmetic == "arb" or m < 100:
        check(asked, "upper_q", int(m), truth, 20, q="y=Normal(w + 5, 2)", arithmetic=arithmetic)
    truth = m * (log(2) - mpf(3) / 8) + log(1 + m / 4) / 2 + m / (8 + 2 * m)
    check(asked, "upper_q", int(m), truth, 20, q="y=Normal(w, 2)", arithmetic=arithmetic)


def test_a_q_that_depends_on_m():
    """The prior average of -ln of the length of the w within r of w*, plus m ln(1 + 2r)."""
    truth = log(10) + 10 * log(mpf(11) / 10) + (1 - log(2)) / 10
    check(question(UNIT, "y = Uniform(w, w + 1)"), "upper_q", 10, truth, q="y=Uniform(w - 1/(2*m), w + 1 + 1/(2*m))")


def test_a_noisy_q_keeps_the_symmetry_of_a_perceptron():
    rate = 100 * log(99)
    truth = -100 * log(mpf(99) / 100) - log((1 + exp(-rate)) / (2 + 2 * (rate / pi) ** 2))
    check(perceptron(3), "upper_q", 100, truth, q="y=Flip(sign(dot(w, x)), 1/100)")


@pytest.mark.parametrize(
    ("output", "q", "masses"),
    [
        ("Bernoulli(w)", "Poisson(w)", lambda w: ([1 - w, w], [exp(-w), w * exp(-w)])),
        ("Bernoulli(w)", "Poisson(w) - 1", lambda w: ([1 - w, w], [w * exp(-w), w**2 * exp(-w) / 2])),
        ("Bernoulli(w)", "Bernoulli(1/3)", lambda w: ([1 - w, w], [mpf(2) / 3, mpf(1) / 3])),
        (
            "Binomial(2, w)",
            "Categorical([1/2, w/2, (1 - w)/2])",
            lambda w: ([(1 - w) ** 2, 2 * w * (1 - w), w**2], [0.5, w / 2, (1 - w) / 2]),
        ),
        ("1 + Binomial(1, w)", "Poisson(w)", lambda w: ([1 - w, w], [w * exp(-w), w**2 * exp(-w) / 2])),
    ],
)
def test_a_q_on_other_values_than_p(output, q, masses):
    p = masses(mpf(1) / 4)[0]
    mass = mpmath.quad(lambda w: mpmath.fprod((b / a) ** (4 * a) for a, b in zip(p, masses(w)[1], strict=True)), [0, 1])
    check(question(UNIT, f"y = {output}", at="w=1/4"), "upper_q", 4, -log(mass), q=f"y={q}")


@pytest.mark.parametrize(
    ("q", "cause"),
    [
        ("z=Normal(w, 1)", "no output `z`"),
        ("y=Normal(w, -1)", "positive"),
        ("y=Normal(v, 1)", "`v`"),
        ("y=Normal(w, 1, size=2)", "size 1 in the model, and 2 in Q"),
        ("y=Density(exp(-y^2), -oo, oo)", "does not integrate to 1"),
    ],
)
def test_a_bad_q_is_refused_at_its_option(q, cause):
    with pytest.raises(InputError, match=cause) as error:
        found(question(*GAUSSIAN), "upper_q", 10, q=q)
    assert error.value.place == "q"


@both_arithmetics
@pytest.mark.parametrize("m", [mpf(3), mpf(10) ** 20])
def test_the_volume_of_a_gaussian_mean(m, arithmetic):
    """Δ ≤ ε on |w| ≤ r, where r² = -8 ln(1 - ε)."""
    r, asked = sqrt(-8 * mpmath.log1p(-1 / m)), question(*GAUSSIAN, at="w=0")
    volume = mpmath.erf(r / sqrt(2))
    check(asked, "log_volume", int(m), log(volume), arithmetic=arithmetic)
    check(asked, "volume_exponent", int(m), 8 * mpmath.npdf(r) / (r * (m - 1) * volume), arithmetic=arithmetic)


def test_the_volume_of_a_threshold_averaged_over_the_prior():
    """V = 2ε, except within ε of an end, where it is ε plus the distance."""
    check(question(*THRESHOLD), "log_volume", 10, log(mpf(1) / 5) + (log(2) - 1) / 5, 8)
    check(question(*THRESHOLD), "volume_exponent", 10, 1 + (log(2) - 1) / 5, 4)


@pytest.mark.parametrize("m", [mpf(100), mpf(10) ** 40])
def test_the_volume_where_delta_is_an_integral(m):
    """The affinity of Cauchy laws at a distance h is 1/AGM(1, √(1 + h²/4))."""
    with mpmath.workdps(120):
        radius = mpmath.findroot(lambda t: m * (1 - 1 / mpmath.agm(1, sqrt(1 + t**2 / (4 * m)))) - 1, (4, 4.1)) / sqrt(
            m
        )
    check(question(SYMMETRIC, "y = Cauchy(w, 1)", at="w=0"), "log_volume", int(m), log(radius))


def test_the_volume_of_a_monomial_has_its_logarithm():
    """|ab| ≤ ε has the mass ε (1 + ln(1/ε))."""
    asked = question(SQUARE, distance="abs(a)*abs(b)")
    check(asked, "log_volume", 1000, log((1 + log(1000)) / 1000), certify=True)
    check(asked, "volume_exponent", 1000, 1 - 1 / (1 + log(1000)), certify=True)


DISCS = question(SQUARE, "y = Normal(a, 1); z = Normal(a + b, 1)", at="a=0,b=0")


@pytest.mark.parametrize("m", [100, pytest.param(10**9, marks=pytest.mark.slow)])
def test_the_volume_of_an_ellipse(m):
    """Its area is -8π ln(1 - ε). At m = 100 it is found directly, and at 1e9 from F."""
    depth = -mpmath.log1p(-1 / mpf(m))
    check(DISCS, "log_volume", m, log(2 * pi * depth), 6)
    check(DISCS, "volume_exponent", m, 1 / ((m - 1) * depth), 3 if m == 100 else 6)


def test_counting_draws_covers_the_ellipse():
    numbers = [counted(subject_of(DISCS), sp.S(100), Policy(1, seed=seed, effort=0.02)) for seed in range(20)]
    scores = [4 * (number.value - log(-2 * pi * log(0.99))) / number.error for number in numbers]
    assert max(map(abs, scores)) < 4
    assert 0.5 < mpmath.norm(scores) / sqrt(20) < 1.5


def test_a_q_with_a_heavy_tail_mixed_in():
    """Both integrals by the trapezoidal rule in doubles, which is exponentially accurate for these bells."""
    y, w = np.linspace(-12, 12, 2401)[:, None], np.linspace(-9, 9, 901)
    p = np.exp(-(y**2) / 2) / np.sqrt(2 * np.pi)
    q = 0.99 * np.exp(-((y - w) ** 2) / 2) / np.sqrt(2 * np.pi) + 0.01 / (np.pi * (1 + y**2))
    distance = 0.01 * (p * np.log(p / q)).sum(axis=0)
    truth = -np.log(0.02 * np.exp(-100 * distance - w**2 / 2).sum() / np.sqrt(2 * np.pi))
    q = "y=Mixture([1 - 1/m, 1/m], [Normal(w, 1), Cauchy(0, 1)])"
    check(question(*GAUSSIAN, at="w=0"), "upper_q", 100, mpf(float(truth)), 8, q=q)
