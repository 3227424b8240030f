"""Sampled bounds against closed forms, one-dimensional quadrature in SciPy, and the product's own quadrature."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize, special, stats

from derive.api import jobs
from derive.distance.subject import subject_of
from derive.integrals.evaluator import Evaluator
from derive.integrals.found import Found
from derive.integrals.growth import growth_of_lower, growth_of_upper
from derive.integrals.quantities import Quantities
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.precision import Policy
from tests.support import GAUSSIAN_INPUT, SQUARE, UNIT, UNIT_INPUT, bound, question, three

pytestmark = pytest.mark.slow

slow = pytest.mark.slow
UNIT_SQUARE = "a = Uniform(0, 1); b = Uniform(0, 1)"
COMMITTEE = "sign(sum(sign(dot(w[k], x[k])) for k in range(h)))"
PARITY = "prod(sign(dot(w[k], x[k])) for k in range(h))"


def sampled(asked, quantity, m, **options):
    number = bound(asked, quantity, m, sample=True, **{"effort": 0.1} | options)
    assert number.kind == "sampled"
    return number


def assert_covers(number, truth, widest):
    assert abs(number.value - truth) <= number.error < widest


def tree(h, n, rule=COMMITTEE):
    return question("w = Sphere(n, size=h)", f"y = {rule}", "x = Normal(0, 1, size=(h, n))", "", f"h = {h}; n = {n}")


def gaussian_means(n, width=1, at="w=0"):
    return question(f"w = Normal(0, {width}, size={n})", "y = Normal(w, 1)", at=at)


def radial(n, width, energy):
    """-ln of the mean of exp(-energy(|w|)) for a Gaussian vector, by the trapezoid rule in ln |w|."""
    t = np.linspace(-30, math.log(12 * width * math.sqrt(n)), 200_001)
    logs = stats.chi.logpdf(np.exp(t), n, scale=width) + t - energy(np.exp(t))
    return -special.logsumexp(logs) - math.log(t[1] - t[0])


def test_too_many_dimensions_are_sampled_unasked_and_a_seed_repeats():
    """(1 - Δ)^m is Gaussian, so the annealed bound at w* = 0 is (n/2) ln(1 + m/4)."""
    numbers = [bound(gaussian_means(4), "annealed", 100, seed=seed, effort=0.1) for seed in (1, 1, 2)]
    assert numbers[0] == numbers[1] != numbers[2]
    assert numbers[0].kind == "sampled"
    assert_covers(numbers[0], 2 * math.log(26), 0.03)


def test_a_value_does_not_depend_on_the_rest_of_the_table():
    evaluator, policy = Evaluator(subject_of(gaussian_means(4))), Policy(6, effort=0.1)
    evaluator.best("lower", sp.S(10**5), policy)
    assert evaluator.best("lower", sp.S(70), policy).number == sampled(gaussian_means(4), "lower", 70)


def test_the_prior_average_at_an_m_beyond_doubles():
    """Each mean gives ½ ln(1 + m/4) + ½ m/(m + 4)."""
    assert_covers(sampled(gaussian_means(2, at=""), "annealed", 10**1000), 1000 * math.log(10) - math.log(4) + 1, 0.5)


def test_the_slopes_of_a_basin_count_too():
    """Without them, the value is out by twice its error."""
    truth = radial(1, 1e8, lambda r: -1000 * np.expm1(-r * r / 8))
    assert_covers(sampled(gaussian_means(1, "1e8"), "lower", 1000, effort=1), truth, 1e-3)


@slow
def test_a_plateau_is_not_taken_for_the_whole_beside_a_thin_ridge():
    """The ridge has a mass of about 1e-8, and the plateau one of exp(-30). Given b, the output's mean is normal."""
    asked = question(three("Normal(0, 1)"), "y = Normal(a*exp(b) + c, 1e-8)", at="a=0, b=0, c=0")
    b = np.linspace(-12, 12, 2401)
    spread = 1 + np.exp(2 * b)
    truth = poisson_sum(30, lambda k: math.log(stats.norm.pdf(b) @ (1 + k * spread * 1e16 / 4) ** -0.5 / 100))[0]
    assert_covers(sampled(asked, "lower", 30), truth, 3)
    bare = question(three("Normal(0, 1)"), distance="1 - exp(-1e16*(a*exp(b) + c)^2/8)")
    assert_covers(sampled(bare, "lower", 30), truth, 3)
    flat = question(three("Normal(0, 1)"), distance="min(1, 1e16*(a*exp(b) + c)^2/8)")
    with pytest.raises(OutOfReach, match="missed the neighbourhood"):
        sampled(flat, "lower", 30)


def poisson_sum(m, log_overlap):
    """F and its slope, since exp(-mΔ) is the mean of (1 - Δ)^k over a Poisson k."""
    k = np.arange(int(m + 12 * math.sqrt(m)))
    logs = stats.poisson.logpmf(k, m) + [log_overlap(each) for each in k]
    return -special.logsumexp(logs), m - special.softmax(logs) @ k


@slow
@pytest.mark.parametrize(
    ("n", "width", "output", "star", "exponent", "m"),
    [
        (8, 3, "Normal(abs(w), 1/5)", 2, lambda w: 25 * (abs(w) - 2) ** 2 / 8, 300),
        (4, 1, "Normal(w^2, 1/10)", 1, lambda w: 100 * (w * w - 1) ** 2 / 8, 100),
        (8, 2, "Poisson(1 + 10*w^4)", 1, lambda w: (np.sqrt(1 + 10 * w**4) - math.sqrt(11)) ** 2 / 2, 29),
        (8, 5, "Poisson(1 + w^2)", "1/2", lambda w: (np.sqrt(1 + w * w) - math.sqrt(1.25)) ** 2 / 2, 20),
    ],
)
def test_every_zero_counts_beside_a_plateau(n, width, output, star, exponent, m):
    """There are 2^n of them. At m = 29 they outweigh the plateau only together. Against a sum of products."""
    asked = question(f"w = Normal(0, {width}, size={n})", f"y = {output}", at=f"w={star}")
    w = np.linspace(-8 * width, 8 * width, 100_001)
    prior, own = stats.norm.pdf(w, 0, width) * (w[1] - w[0]), exponent(w)
    truths = poisson_sum(m, lambda k: n * math.log(prior @ np.exp(-k * own)))
    evaluator = Evaluator(subject_of(asked))
    for quantity, truth, widest in zip(("lower", "slope"), truths, (0.4, 2), strict=True):
        assert_covers(evaluator.best(quantity, sp.S(m), Policy(6)).number, truth, widest)


@pytest.mark.parametrize(("n", "width", "m"), [(3, 1000, 20), (3, 1000, 10**4), pytest.param(20, 1, 35, marks=slow)])
def test_the_basin_is_found_beside_a_plateau(n, width, m):
    truth = radial(n, width, lambda r: -m * np.expm1(-r * r / 8))
    assert_covers(sampled(gaussian_means(n, width), "lower", m), truth, 0.15)


@pytest.mark.parametrize(
    ("asked", "quantity", "m"),
    [
        (question("w = Uniform(-1, 1)", "y = Normal(w^2, 1)", at="w=1/2"), "lower", 10**40),
        (question("w = Mixture([1/3, 2/3], [0, Normal(0, 1)])", "y = Normal(w, 1)"), "lower", 1000),
        (question("w = Beta(1/2, 1/2)", "y = Bernoulli(w)", at="w=0"), "slope", 1000),
        (question("w = Uniform(-2, 2)", "y = Bernoulli(sigmoid(w*x))", GAUSSIAN_INPUT, "w=1"), "upper", 1000),
        pytest.param(question("w = Uniform(-1, 1)", "y = w + StudentT(3)", at="w=0"), "lower", 100, marks=slow),
        (question("w = Uniform(1, 2)", "y = Uniform(0, w)", at="w=3/2"), "upper", 1000),
        (question(UNIT, "y = sign(x - w)", UNIT_INPUT), "upper", 100),
        (
            question("a = Uniform(0, 1/2); b = Uniform(1/2, 1)", "y = a < x and x < b", UNIT_INPUT, "a=1/4,b=3/4"),
            "upper",
            5,
        ),
        (question(SQUARE, distance="a^2*b^2"), "lower", 10**4),
    ],
)
def test_sampling_agrees_with_quadrature(asked, quantity, m):
    assert_covers(
        sampled(asked, quantity, m, effort=0.1 if asked.at else 0.4), bound(asked, quantity, m, 8).value, 0.35
    )


def test_a_boundary_is_resolved_however_thin_the_disagreement():
    """The lines v = a + b u disagree with v = 0 on an area ⟨|a + b u|⟩/8, whose unit ball has a known area."""
    asked = question(SQUARE, "y = sign(v - a - b*u)", "u = Uniform(-1, 1); v = Uniform(-4, 4)", "a=0,b=0")

    def gauge(angle):
        a, b = abs(math.cos(angle)), abs(math.sin(angle))
        return (a if a > b else (a * a + b * b) / (2 * b)) / 8

    volume = integrate.quad(lambda angle: gauge(angle) ** -2, 0, math.pi / 2, points=[math.pi / 4])[0]
    assert_covers(sampled(asked, "lower", 10**5), 2 * math.log(10**5) - math.log(volume), 0.1)


@pytest.mark.parametrize("m", [1, 3, 10, 20])
def test_the_best_smoothing_is_found_with_few_examples(m):
    """The slope of F is then far from constant. Against a search over δ on a product rule."""
    x, weights = np.polynomial.legendre.leggauss(40)
    weights = math.prod(np.ix_(*[weights * np.cos(np.pi * x / 2) ** 2] * 3))
    a, b, c = np.ix_(x, x, x)
    delta = 0.5 - (a + b + c + a * b * c) / 8
    halves = np.geomspace(0.01, 0.5, 100)
    truth = -math.log(max((weights * (half**delta * (1 - half) ** (1 - delta)) ** m).sum() for half in halves))
    assert_covers(sampled(tree(3, 4), "upper", m), truth, 0.15)


@slow
def test_discrete_inputs_too_many_to_list_are_sampled():
    """With fair signs for inputs, D = |w|²/2 at w* = 0."""
    asked = question("w = Normal(0, 1, size=9)", "y = Normal(dot(w, x), 1)", "x = 2*Bernoulli(1/2, size=9) - 1", "w=0")
    assert_covers(bound(asked, "upper", 10, effort=0.02), 4.5 * math.log(11), 0.3)


@slow
def test_a_long_regression_is_reduced_to_its_plane():
    """Δ = 1 - (1 + |h|²/4)^(-1/2), and D = |h|²/2, which gives (n/2) ln(1 + m) + |w*|² m/(2(1 + m))."""
    entries = "w = Normal(0, 1, size=200)", "y = Normal(dot(w, x), 1)", "x = Normal(0, 1, size=200)"
    truth = radial(200, 1, lambda r: 2000 * (1 - (1 + r * r / 4) ** -0.5))
    assert_covers(sampled(question(*entries, "w=0"), "lower", 2000), truth, 0.05)
    assert_covers(sampled(question(*entries, "w=1/2"), "upper", 9), 100 * math.log(10) + 22.5, 0.05)


@slow
def test_q_is_widened_in_many_dimensions():
    """D = ln(1 + 2r) within r of w*, so each output adds m ln(1 + 2r) - ln 2r + 2r (1 - ln 2)."""
    evaluator = Evaluator(subject_of(question("w = Uniform(0, 1, size=3)", "y = Uniform(w, w + 1)")))
    found = evaluator.best("upper", sp.S(10), Policy(6, effort=0.1))
    assert "widened" in found.note
    r = float(found.note.rpartition("r = ")[2])
    assert 0.03 < r < 0.08
    assert_covers(found.number, 3 * (10 * math.log1p(2 * r) - math.log(2 * r) + 2 * r * (1 - math.log(2))), 0.5)


@slow
@pytest.mark.parametrize(
    ("output", "inputs"), [("y = Triangular(w - 1, w + 1, w)", ""), ("y = Uniform(w*x, w*x + 1)", UNIT_INPUT)]
)
def test_the_sampled_widening_is_nearly_the_best(output, inputs):
    """Quadrature searches for the best r."""
    asked = question(UNIT, output, inputs, "w=1/2")
    number, best = sampled(asked, "upper", 100), bound(asked, "upper", 100, 4).value
    assert best - number.error < number.value < best + 0.5


@pytest.mark.parametrize("rule", [COMMITTEE, f"Flip({PARITY}, 1/10)"])
def test_three_units_against_a_product_rule(rule):
    """Δ is 1/2 - (Σr + r₁r₂r₃)/8 for the committee, and κ(1 - r₁r₂r₃)/2 for parity, with r = 1 - 2θ/π."""
    x, weights = np.polynomial.legendre.leggauss(80)
    weights = weights * np.cos(np.pi * x / 2) ** 2
    a, b, c = np.ix_(x, x, x)
    delta = 0.5 - (a + b + c + a * b * c) / 8 if rule == COMMITTEE else 0.4 * (1 - a * b * c) / 2
    masses = math.prod(np.ix_(weights, weights, weights)) * np.exp(-60 * delta)
    assert_covers(sampled(tree(3, 4, rule), "lower", 60), -math.log(masses.sum()), 0.04)
    assert_covers(sampled(tree(3, 4, rule), "slope", 60), 60 * (masses * delta).sum() / masses.sum(), 0.2)


@slow
def test_unlike_units_against_their_asymptote():
    """Influences 3/4, 1/4 and 1/4, and each angle's density θ/2 near 0, give F → Σ ln(2 (m A/π)²)."""
    rule = "sign(2*sign(dot(w[0], x[0])) + sign(dot(w[1], x[1])) + sign(dot(w[2], x[2])) + 1/2)"
    truth = sum(math.log(2 * (1e40 * a / math.pi) ** 2) for a in (3 / 4, 1 / 4, 1 / 4))
    assert_covers(sampled(tree(3, 3, rule), "lower", 10**40), truth, 0.1)


def test_the_slope_of_a_wide_committee_has_its_hump_near_twice_n():
    """Against the saddle point at equal angles, which is exact as the units grow long."""
    h, n = 101, 100
    evaluator = Evaluator(subject_of(tree(h, n)))
    fair = [stats.binom.pmf(np.arange(k + 1), k, 0.5) for k in range(h + 1)]
    walks = [np.abs(2 * np.arange(k + 1) - k) for k in range(h + 1)]
    g = [fair[k] @ (walks[k][:, None] > walks[h - k]) @ fair[h - k] for k in range(h + 1)]

    def delta(angle):
        return stats.binom.pmf(np.arange(h + 1), h, angle / math.pi) @ g

    slopes = {}
    for alpha in (2, 12, 1000):
        best = optimize.minimize_scalar(
            lambda t, alpha=alpha: alpha * delta(math.exp(t)) - math.log(math.sin(math.exp(t))), bounds=(-9, 0.45)
        )
        slopes[alpha] = evaluator.best("slope", sp.S(alpha * h * (n - 1)), Policy(6, effort=0.1)).number.value
        assert abs(slopes[alpha] / (h * (n - 1)) - alpha * delta(math.exp(best.x))) < 0.005
    assert max(slopes[2], slopes[1000]) < 1.1 * h * n < 1.8 * h * n < slopes[12]


@pytest.mark.parametrize(
    ("asked", "d", "volume"),
    [
        # Near w*, Z is the density of the one function that the outputs feel, times ∫dt exp(-mΔ).
        (question(SQUARE, "y = Normal(a + b, 1)", at="a=0,b=0"), 0.5, math.sqrt(8 * math.pi) / 2),
        (question(UNIT_SQUARE, "y = Normal(a*b, 1)", at="a=1/2,b=1/2"), 0.5, math.sqrt(8 * math.pi) * math.log(4)),
        (question(UNIT_SQUARE, "y = x > a*b", UNIT_INPUT, "a=1/2,b=1/2"), 1, 2 * math.log(4)),
        (
            question("w = Normal(0, 1, size=4)", "y = Normal(dot(w, w), 1)", at="w=1/2"),
            0.5,
            math.sqrt(8 * math.pi) * stats.chi2.pdf(1, 4),
        ),
        (
            question("w = Uniform(0, 10)", "y = Normal(sin(w), 1)", at="w=1"),
            0.5,
            0.4 * math.sqrt(8 * math.pi) / math.cos(1),
        ),
    ],
    ids=["line", "hyperbola", "rule", "sphere", "four points"],
)
def test_ridges_and_unrelated_zeros_beyond_doubles(asked, d, volume):
    assert_covers(sampled(asked, "lower", 10**100), 100 * d * math.log(10) - math.log(volume), 0.7)


def test_ridges_that_cross_are_not_scaled():
    """F has a term -ln ln m, which no change of scale gives."""
    with pytest.raises(OutOfReach, match="doubles"):
        sampled(question(SQUARE, "y = Normal(a*b, 1)", at="a=0,b=0"), "lower", 10**100)


@slow
def test_a_parameter_too_weak_to_feel_gives_no_growth():
    asked = question(SQUARE, "y = Normal(a, 1); z = Normal(b/10^40, 1)")
    with pytest.raises(OutOfReach, match="too weak"):
        growth_of_lower(Evaluator(subject_of(asked)).quantities, Policy(4, sample=True))


@pytest.mark.parametrize(
    ("asked", "d"),
    [
        (tree(7, 4), 21),
        pytest.param(question("p = Dirichlet([1, 1, 1])", "y = Categorical(p)"), 1, marks=slow),
        pytest.param(question(SQUARE, "y = Normal(a + b, 1)"), 0.5, marks=slow),
        pytest.param(question(SQUARE, "y = Normal(a, 1); z = Normal(max(b, 0), 1)"), 0.75, marks=slow),
    ],
)
def test_growth_is_measured_on_both_sides(asked, d):
    """Half a unit for each smooth direction that the outputs feel, and a whole one for each of a rule."""
    quantities = Evaluator(subject_of(asked)).quantities
    for growth in (growth_of_lower, growth_of_upper):
        assert_covers(growth(quantities, Policy(4, sample=True)), d, max(d, 1) / 50)


@slow
def test_a_network_with_mirrored_zeros_is_confirmed_and_a_wrong_d_is_not():
    asked = question(SQUARE, "y = Normal(a*tanh(b*x), 1)", GAUSSIAN_INPUT)
    *_, result = jobs.verdict(asked, sp.S.One, "", "arb")
    assert (result.verdict, result.sides, result.measured.kind) == ("confirmed", ("lower", "upper"), "sampled")
    assert abs(result.measured.value - 0.95) > result.measured.error


@slow
@pytest.mark.parametrize(
    ("asked", "quantity", "m", "truth"),
    [
        (gaussian_means(2, at=""), "annealed", 100, math.log(26) + 100 / 104),
        (gaussian_means(4), "upper", 30, 2 * math.log(31)),
        # ∫∫ exp(-m |a b|) over the unit square is (γ + ln m)/m, but for e^-m.
        (question(SQUARE, distance="abs(a*b)"), "lower", 100, -math.log((np.euler_gamma + math.log(100)) / 100)),
        # For one unit with two inputs, the angle is uniform.
        (tree(1, 2), "lower", 30, math.log(30)),
        # Δ ≤ ε is the disc |w|² ≤ -8 ln(1 - ε), whose mass is 1 - (1 - ε)⁴.
        (gaussian_means(2), "log_volume", 100, math.log(1 - 0.99**4)),
    ],
)
def test_errors_cover_at_their_stated_rate(asked, quantity, m, truth):
    """An error is four standard errors. So all of 40 seeds should lie within it, and 95% within half of it."""
    evaluator = Evaluator(subject_of(asked))
    policies = (Policy(6, sample=True, seed=seed, effort=0.05) for seed in range(40))
    numbers = [evaluator.best(quantity, sp.S(m), policy).number for policy in policies]
    scores = np.array([float(4 * (number.value - truth) / number.error) for number in numbers])
    assert np.abs(scores).max() < 4
    assert (np.abs(scores) > 2).sum() <= stats.binom.ppf(0.999, 40, 0.054)
    # Nor are they far too wide, or off centre.
    assert 0.3 < scores.std() < 1.4
    assert abs(scores.mean()) < 0.6


def test_a_closed_form_that_is_0_over_0_at_the_truth():
    """D has 1/(e - e*) in it. Against Laplace's method, with the Fisher information 2⟨x²⟩ = 2/3."""
    asked = question("e = Uniform(0, 1)", "y = Normal(0, exp(e*x))", "x = Uniform(-1, 1)", "e=1/2")
    assert_covers(sampled(asked, "upper", 10**12), math.log(1e12 / (3 * math.pi)) / 2, 0.05)


def test_a_discrete_prior_whose_distance_is_a_sum():
    """Against the sums written out."""
    k = np.arange(30)
    roots, prior = np.sqrt(stats.binom.pmf(np.arange(32), k[:, None] + 1, 0.5)), stats.poisson.pmf(k, 3)
    truth = -math.log(np.exp(-100 * (1 - roots @ roots[5])) @ prior)
    assert_covers(sampled(question("k = Poisson(3)", "y = Binomial(k + 1, 1/2)", at="k=5"), "lower", 100), truth, 0.15)


def test_the_sampled_hellinger_bound():
    """For one unit with two inputs Δ is uniform, so that F(m c) = ln(m c) but for e^(-m c)."""
    z = 1 / (2 * 30**4)
    c = 2 * (z - math.log(z) - 1) / (1 - math.sqrt(z)) ** 2
    assert_covers(sampled(tree(1, 2), "upper_hellinger", 30), math.log(30 * c) + c / 10, 0.05)


@slow
def test_a_tail_in_which_the_formula_overflows_keeps_its_weight():
    """cosh w overflows on a thousandth of a Cauchy prior. Against SciPy's quadrature in the angle atan w."""

    def weight(angle):
        return math.exp(math.expm1(-((math.sqrt(math.cosh(min(math.tan(angle), 50))) - 1) ** 2) / 2))

    truth = -math.log(integrate.quad(weight, 0, math.pi / 2)[0] * 2 / math.pi)
    asked = question("w = Cauchy(0, 1)", "y = Poisson(cosh(w))", at="w=0")
    assert_covers(sampled(asked, "lower", 1, effort=1), truth, 3e-4)


def test_the_overlap_with_a_fair_coin_needs_no_sampling():
    """It is 1/2 for every w."""
    number = bound(question("w = Uniform(0, 1)", "y = Bernoulli(w)", at="w=1/2"), "free_annealed", 10, sample=True)
    assert abs(number.value - 10 * math.log(2)) < 1e-14


def test_the_error_of_an_exponent_allows_for_a_kink():
    """V = ε up to ε = 1/10, where the ball meets an end of the prior, and (ε + 1/10)/2 from there on."""
    asked = question("w = Uniform(-1/10, 19/10)", distance="abs(w)")
    assert_covers(sampled(asked, "volume_exponent", "101/10", effort=1), 1, 0.4)


def test_a_vague_quadrature_gives_way_to_sampling(monkeypatch):
    """The annealed bound of one mean at w* = 0 is ½ ln(1 + m/4)."""
    vague = Found(Approximation(mpmath.mpf(1.5), mpmath.mpf(0.3)))
    monkeypatch.setattr(Quantities, "_by_quadrature", lambda *_: iter([vague]))
    assert_covers(bound(gaussian_means(1), "annealed", 100, effort=0.1), math.log(26) / 2, 0.03)
