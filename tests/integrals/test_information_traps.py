"""Vague priors, other spellings of a known structure, look-alikes, and numbers that doubles cannot hold."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from mpmath import mpf
from scipy import integrate, special, stats

from derive.distance.subject import subject_of
from derive.integrals.evaluator import Choices, Evaluator
from derive.integrals.found import NotApplicable
from derive.integrals.information.conjugate import Counts, Multinomial
from derive.integrals.information.settling import Settling
from numeric.effort import OutOfReach
from numeric.formulas import Aim
from numeric.precision import Policy
from tests.support import GAUSSIAN_INPUT, SYMMETRIC, UNIT, UNIT_INPUT, assert_holds, bound, perceptron, question


def exact(model, quantity, m, digits=10, tempering="1/2"):
    information = Evaluator(subject_of(model), Choices(sp.Rational(tempering))).information
    found = information.exact(quantity, sp.Integer(m), Policy(digits))
    return found and found.number


def assert_near(number, truth, tolerance=1e-10):
    assert abs(number.value - truth) <= number.error + tolerance < 1e-6


def coin(chances, weights, m):
    """I_m, from the law of the number of heads at each node of the prior."""
    laws = stats.binom.pmf(np.arange(m + 1), m, np.maximum(chances, 1e-200)[:, None])
    return special.entr(weights @ laws).sum() - weights @ special.entr(laws).sum(axis=1)


def nodes(low, high):
    x, weights = special.roots_legendre(600)
    return low + (high - low) * (x + 1) / 2, (high - low) * weights / 2


@pytest.mark.slow
def test_a_vague_gamma_prior_at_a_huge_size():
    """Against the sum over the counts at m itself. Half of this prior still gives no count at all."""
    model, m = question("w = Gamma(1/1000, 1000)", "y = Poisson(w)"), 10**300
    direct = Counts(*[sp.Rational(1, 1000)] * 2)
    for quantity, truth in (("information", direct.tempered(m, sp.S.One, Aim(6))), ("gibbs", direct.gibbs(m, Aim(6)))):
        number = bound(model, quantity, m, 12)
        assert abs(number.value - truth.value) <= truth.error
        assert number.error < 1e-12 * number.value
    # Only rates above 1/m are learnt, each at ½ ln m. The error of that picture is of the order of the shape.
    assert abs(bound(model, "gain", m, 12).value * m - (1 - 10**-0.303) / 2) < 0.005


@pytest.mark.slow
def test_the_gain_under_a_vague_beta_prior():
    """Against a central difference in ln m of the sum over the counts, whose own error is below 1e-6."""
    m, direct = 10**40, Multinomial([sp.Rational(1, 100)] * 2)
    low, high = (direct.tempered(size, sp.S.One, Aim(7)).value for size in (m * 4 // 5, m * 5 // 4))
    number = bound(question("w = Beta(1/100, 1/100)", "y = Bernoulli(w)"), "gain", m, 8)
    assert abs(number.value * m - (high - low) / math.log(25 / 16)) < 1e-6
    assert number.error * m < 1e-8


def test_a_slope_that_creeps_is_not_taken_as_settled():
    """mε_m is a quarter of the prior's mass above 1/m, to the order of the shape."""
    m, aim = 10**1000, Aim(3)
    aim.budget.allowed = 5e5
    number = Settling(Counts(*[sp.Rational(1, 1000)] * 2)).gibbs(m, aim)
    assert abs(number.value * m - (1 - 10**-1.003) / 4) <= number.error * m + 0.002


@pytest.mark.parametrize(
    ("prior", "output", "ways"),
    [
        ("a = Mixture([1/2, 1/2], [1, 2]); b = Mixture([1/2, 1/2], [3, 6])", "log(a) + log(b)", [1, 2, 1]),
        ("w = Binomial(3, 1/2)", "sin(w)^2 + cos(w)^2", [1]),
        ("w = Uniform(0, 5/2)", "floor(w)", [2, 2, 1]),
    ],
)
def test_labels_count_by_their_value(prior, output, ways):
    """One example of a rule gives the entropy of its label."""
    assert_near(exact(question(prior, f"y = {output}"), "information", 1), stats.entropy(ways))


def test_a_threshold_that_no_input_reaches():
    """The mean binary entropy of the label, which is about 1e-43."""
    truth = integrate.quad(lambda x: stats.norm.pdf(x) * special.entr(special.ndtr(x - 20)), 0, 20, epsabs=0)[0]
    number = bound(question("w = Normal(20, 1)", "y = x > w", GAUSSIAN_INPUT), "information", 1, 3)
    assert abs(number.value - truth) <= number.error < 1e-6


@pytest.mark.parametrize(
    ("prior", "output", "inputs"),
    [
        (SYMMETRIC, "x > abs(w)", UNIT_INPUT),
        (UNIT, "abs(x) > w", "x = Uniform(-1, 1)"),
        (UNIT, "Bernoulli(x > w)", UNIT_INPUT),
        ("w = Laplace(0, 1)", "x > abs(w)", "x = Exponential(1)"),
    ],
)
def test_other_spellings_of_a_threshold(prior, output, inputs):
    """The entropy of the gaps between m uniform cuts."""
    with mpmath.workdps(60):
        truth = mpmath.harmonic(1001) - 1
    assert_holds(exact(question(prior, f"y = {output}", inputs), "information", 1000, 30), truth, 30)


@pytest.mark.parametrize(
    ("outputs", "tosses"),
    [
        ("y = Bernoulli(w); z = Binomial(2, 1 - w)", 3),
        ("y = Categorical([w^2, 2*w*(1 - w), (1 - w)^2])", 2),
        ("y = Categorical([w/3, 1 - w, 2*w/3])", 1),
    ],
)
def test_other_spellings_of_a_coin(outputs, tosses):
    """The number of heads is uniform, and the noise has the mean entropy ½."""
    n = 4 * tosses
    truth = sum(math.log((n + 1) * math.comb(n, k)) for k in range(n + 1)) / (n + 1) - n / 2
    assert_near(exact(question(UNIT, outputs), "information", 4), truth)


@pytest.mark.parametrize(
    ("output", "inputs"),
    [
        ("Categorical([w/2, 1/2, (1 - w)/2])", ""),
        ("Categorical([w^2, w*(1 - w), 1 - w])", ""),
        ("Bernoulli((x > w)/2)", UNIT_INPUT),
        ("abs(x - 1/4) > w", "x = Uniform(-1, 1)"),
    ],
)
def test_look_alikes_are_not_taken_for_a_structure(output, inputs):
    assert exact(question(UNIT, f"y = {output}", inputs), "information", 4) is None


@pytest.mark.parametrize(
    ("prior", "output"), [("Exponential(1)", "Beta(w, 1)"), ("Laplace(0, 1)", "Exponential(abs(w))")]
)
def test_other_spellings_of_a_waiting_time(prior, output):
    """The entropy of the gamma prior, less that of the posterior."""
    truth = 11 * special.digamma(11) - special.gammaln(11) + np.euler_gamma - 10
    assert_near(exact(question(f"w = {prior}", f"y = {output}"), "information", 10), truth)


def test_the_mean_of_the_weights_does_not_matter():
    """One example gives ½ ln(1 + |x|²)."""
    model = perceptron(3, "y = Normal(dot(w, x), 1)", "w = Normal([1, 2, 3], 1)")
    assert_near(exact(model, "information", 1), stats.chi2(3).expect(math.log1p) / 2, 1e-8)


def test_a_prior_that_crowds_both_ends():
    """Gauss–Legendre in u, where the distance to the nearer end is u¹⁰⁰."""
    u, weights = nodes(0, 0.5**0.01)
    weights = 100 * weights * (1 - u**100) ** -0.99 / special.beta(0.01, 0.01)
    truth = coin(0.1 + 0.8 * np.concatenate([u**100, 1 - u**100]), np.tile(weights, 2), 10)
    number = bound(question("w = Beta(1/100, 1/100)", "y = Bernoulli(1/10 + 4*w/5)"), "information", 10, 8)
    assert_near(number, truth)


def test_a_chance_that_is_cut_to_zero():
    """Gauss–Legendre in w, beside an atom at 0."""
    w, weights = nodes(0.5, 1)
    number = bound(question(UNIT, "y = Bernoulli(where(w > 1/2, w, 0))"), "information", 10, 8)
    assert_near(number, coin(np.append(w, 0), np.append(weights, 0.5), 10), 1e-9)


def test_a_wide_prior_is_not_taken_to_diverge():
    """The integrand of (8) falls like exp(−|w|/1e15 + 2|w|/1e20)."""
    model = question("w = Laplace(0, 10^15)", "y = Bernoulli(sigmoid(w/10^20))")
    with pytest.raises(OutOfReach, match="cannot tell"):
        Evaluator(subject_of(model), Choices(sp.S.NegativeOne)).best("tempered", sp.Integer(2), Policy(6))


@pytest.mark.parametrize(
    "model",
    [
        question("w = Normal(10^17, 1)", "y = Normal(w, 1)"),
        question("w = Normal(0, 1)", "y = Normal(10^17 + w, 1)"),
        question("w = Beta(1/100, 1/100)", "y = x > w", "x = Beta(1/100, 1/100)"),
        question("w = Gamma(1/1000, 1)", "y = x > w", "x = Gamma(1/1000, 1)"),
        question(UNIT, "y = 10^14 + (x > w)", UNIT_INPUT),
    ],
)
def test_what_doubles_blur_is_not_simulated(model):
    with pytest.raises(OutOfReach, match="same in doubles"):
        bound(model, "information", 10, sample=True, effort=0.01)


@pytest.mark.parametrize(
    ("prior", "output"), [(UNIT, "10^15 + w"), ("w = Normal(1, 10^-9)", "w"), (UNIT, "max(w, 0.99999)")]
)
def test_an_exact_output_that_is_hard_to_see_gets_no_finite_value(prior, output):
    with pytest.raises((OutOfReach, NotApplicable), match="infinite"):
        bound(question(prior, f"y = {output}"), "information", 1, effort=0.01)


@pytest.mark.slow
def test_a_fine_staircase_has_finite_information():
    """The entropy of a million even steps."""
    number = bound(question(UNIT, "y = floor(10^6*w)"), "information", 1, effort=0.05)
    assert abs(number.value - mpmath.log(mpf(10) ** 6)) <= number.error


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        (question(UNIT, "y = (x - w)/abs(x - w)", UNIT_INPUT), 0.5),
        (question("w = Uniform(0, 1); k = floor(4*w)", "y = k*x", GAUSSIAN_INPUT), math.log(4)),
        (perceptron(2, "y = dot(w, x)", "w = Bernoulli(1/2, size=N)"), math.log(4)),
    ],
)
def test_a_formula_that_only_seems_to_slide(model, truth):
    """The mean entropy of the label."""
    number = bound(model, "information", 1, effort=0.01)
    assert abs(number.value - truth) <= number.error < 0.1


@pytest.mark.parametrize("power", [-200, 18])
def test_the_gibbs_error_of_a_regression_at_extreme_scales(power):
    """A faint signal gives ¼ of the variance of w·x. A loud one leaves an affinity of at least 1/(10 σ)."""
    model = perceptron(3, "y = Normal(dot(w, x), 1)", f"w = Normal(0, 10^({power}), size=N)")
    number = bound(model, "gibbs", 1, effort=0.01)
    with mpmath.workdps(40):
        truth = 3 * mpf(10) ** (2 * power) / 4 if power < 0 else 1 - mpf(10) ** -(power + 1)
        assert abs(number.value - truth) <= number.error < truth / 20
