"""Twenty digits of averages over one parameter, where the distance itself needs quadrature."""

from itertools import pairwise

import mpmath
import pytest
import sympy as sp
from mpmath import mpf
from mpmath.calculus.quadrature import GaussLegendre

from derive.distance.subject import subject_of
from derive.integrals.evaluator import Evaluator
from derive.integrals.quantities import Quantities
from numeric.attempts import solve
from numeric.effort import Budget
from numeric.precision import Policy
from numeric.ratios import in_feature, in_ratio
from tests.support import POSITIVE, SYMMETRIC, UNIT, UNIT_INPUT, assert_holds, question

pytestmark = pytest.mark.slow
CAUCHY_SCALE = question(POSITIVE, "y = Cauchy(0, w)")


def bound(asked, quantity, m, digits=20, work=40):
    """By default with the work that `derive bounds` allows."""
    return Evaluator(subject_of(asked)).best(quantity, sp.Integer(m), Policy(digits, work=work)).number


def legendre(low, high, degree=4):
    """3 × 2^(degree - 1) nodes and their weights."""
    rule = GaussLegendre(mpmath.mp).calc_nodes(degree, mpmath.mp.prec)
    return [(low + (high - low) * (1 + x) / 2, (high - low) * weight / 2) for x, weight in rule]


def by_laplace(fisher, low, high, m, curvature):
    """F to O(1/m) for a uniform prior: the Gaussian peak, and the part of it that each end cuts off."""

    def width(w):
        return 1 / mpmath.sqrt(2 * curvature * m * fisher(w))

    bulk = sum(-weight * mpmath.log(mpmath.sqrt(2 * mpmath.pi) * width(w)) for w, weight in legendre(low, high, 5))
    layer = mpmath.quad(lambda z: -mpmath.log(mpmath.ncdf(z)), [0, 2, 6, 14])
    return mpmath.log(high - low) + (bulk + layer * (width(low) + width(high))) / (high - low)


def test_a_cauchy_scale_matches_its_elliptic_integral():
    """The affinity is √(ab)/AGM(a, b). In t = ln(w/w*) the inner integral is cut off only beside the prior's ends."""
    m = 10**12
    with mpmath.workdps(45):
        width = mpmath.sqrt(mpf(8) / m)

        def mass(low, high):
            rule = legendre(low, high, 5)
            return sum(c * mpmath.exp(t - m * (1 - mpmath.exp(t / 2) / mpmath.agm(1, mpmath.exp(t)))) for t, c in rule)

        reach = 12 * width
        left, right = mass(-reach, 0), mass(0, reach)
        truth = -mpmath.log(left + right) - (2 * mpmath.log(2) - 1)
        for t, c in legendre(0, reach / 3) + legendre(reach / 3, reach):
            truth -= c * mpmath.exp(t) * mpmath.log((mass(-t, 0) + right) / (left + right))
            truth -= c * 2 * mpmath.exp(-t) * mpmath.log((left + mass(0, t)) / (left + right))
    assert_holds(bound(CAUCHY_SCALE, "lower", m), truth, 20)


@pytest.mark.parametrize(
    ("quantity", "m", "curvature"), [("annealed", 10**1000, 0.125), ("upper", 10**30, 0.5)], ids=["annealed", "upper"]
)
def test_a_logistic_slope_matches_laplaces_method(quantity, m, curvature):
    with mpmath.workdps(40):
        inputs = legendre(0, 1)
        truth = by_laplace(
            lambda w: sum(c * (x / 2 / mpmath.cosh(w * x / 2)) ** 2 for x, c in inputs), -1, 1, mpf(m), curvature
        )
    assert_holds(bound(question(SYMMETRIC, "y = Bernoulli(sigmoid(w*x))", UNIT_INPUT), quantity, m), truth, 20)


def test_a_potential_with_a_kink_at_the_truth_matches_laplaces_method():
    """Δ has a term in |h|³, which moves F by about 1/√m."""
    with mpmath.workdps(40):
        inputs, m = legendre(0, 1), 10**60
        truth = by_laplace(lambda w: sum(c * (x * mpmath.cos(w * x)) ** 2 for x, c in inputs), 0, 1, mpf(m), 0.125)
    assert_holds(bound(question(UNIT, "y = Laplace(sin(w*x), 1)", UNIT_INPUT), "lower", m), truth, 20)


def test_a_model_that_is_even_in_w_matches_a_product_of_legendre_rules():
    """The prior is lopsided, so |w| has a step in its density."""
    with mpmath.workdps(35):
        inputs = legendre(0, 1, 3)
        means = [(c / 1.5, [mpmath.cos(w * x) for x, _ in inputs]) for w, c in legendre(mpf(-0.5), 1)]

        def distance(first, second):
            return 1 - sum(
                c * mpmath.exp(-((a - b) ** 2) / 8) for (_, c), a, b in zip(inputs, first, second, strict=True)
            )

        truth = -sum(c * mpmath.log(sum(d * mpmath.exp(-10 * distance(f, g)) for d, g in means)) for c, f in means)
    assert_holds(
        bound(question("w = Uniform(-1/2, 1)", "y = Normal(cos(w*x), 1)", UNIT_INPUT), "lower", 10, 15), truth, 15
    )


def test_two_sines_that_cross_match_a_sum_between_their_crossings():
    """With x = sin²θ the arcsine law is uniform. The sines cross where (w + w*) x = π."""
    with mpmath.workdps(35):
        star = mpf(5) / 4

        def distance(w):
            cuts = [
                0,
                *([mpmath.asin(mpmath.sqrt(mpmath.pi / (w + star)))] if w + star > mpmath.pi else []),
                mpmath.pi / 2,
            ]
            rule = [node for a, b in pairwise(cuts) for node in legendre(a, b, 5)]
            gaps = ((abs(mpmath.sin(w * (x := mpmath.sin(t) ** 2)) - mpmath.sin(star * x)) / 2, c) for t, c in rule)
            return 2 / mpmath.pi * sum(c * (1 - (1 + gap) * mpmath.exp(-gap)) for gap, c in gaps)

        knee = mpmath.pi - star
        rule = (
            legendre(0.5, star)
            + legendre(star, knee)
            + [(knee + s**2, 2 * s * c) for s, c in legendre(0, mpmath.sqrt(3 - knee), 5)]
        )
        truth = -mpmath.log(sum(c * mpmath.exp(-10 * distance(w)) for w, c in rule) / 2.5)
    asked = question("w = Uniform(1/2, 3)", "y = Laplace(sin(w*x), 1)", "x = Beta(1/2, 1/2)", at="w=5/4")
    assert_holds(bound(asked, "lower", 10), truth, 20)


@pytest.mark.parametrize(
    ("output", "fisher"),
    [
        ("y = Logistic(0, w)", lambda: (mpmath.pi**2 + 3) / 9),
        ("y = Cauchy(0, w)", lambda: mpf(1) / 2),
        ("y = Weibull(1, w)", lambda: (1 - mpmath.euler) ** 2 + mpmath.pi**2 / 6),
    ],
    ids=["scale", "heavy tails", "shape"],
)
def test_a_potential_of_the_ratio_alone_has_the_constant_of_its_fisher_information(output, fisher):
    """J is a known number over w². Under Gamma(3, 1), ⟨ln w⟩ = ψ(3) and the entropy is 3 + ln 2 - 2ψ(3)."""
    with mpmath.workdps(40):
        truth = mpmath.log(10**30 * fisher() / (8 * mpmath.pi)) / 2 + 3 + mpmath.log(2) - 3 * mpmath.digamma(3)
    assert_holds(bound(question("w = Gamma(3, 1)", output), "lower", 10**30), truth, 20)


def test_a_potential_that_is_only_nearly_one_of_the_ratio_keeps_its_variable():
    problem = Quantities(subject_of(question(POSITIVE, "y = Cauchy(0, w + 1/10^15)"))).lower
    assert in_ratio(problem) is problem


def by_fisher(fisher, prior, ends, m, curvature=0.125):
    """F to o(1), from the Gaussian peak at each w*."""

    def term(w):
        return prior(w) * (mpmath.log(curvature * fisher(w) / mpmath.pi) / 2 - mpmath.log(prior(w)))

    return mpmath.log(m) / 2 + mpmath.quad(term, ends)


def spread_fisher(w):
    """2 ∫dx/(w + x²)²."""
    return (1 / (1 + w) + mpmath.acot(mpmath.sqrt(w)) / mpmath.sqrt(w)) / w


def shape_fisher(w):
    return ((1 - mpmath.euler) ** 2 + mpmath.pi**2 / 6) / w**2


@pytest.mark.parametrize(
    ("asked", "fisher", "prior", "high"),
    [
        (("w = Beta(2, 2)", "y = Normal(0, w + x^2)", UNIT_INPUT), spread_fisher, lambda w: 6 * w * (1 - w), 1),
        ((UNIT, "y = Weibull(1, w)"), shape_fisher, lambda _: 1, 1),
        (("w = Uniform(0, 2)", "y = Gamma(w + x, 1)", UNIT_INPUT), lambda w: 1 / w, lambda _: mpf(0.5), 2),
    ],
    ids=["spread", "shape", "gamma"],
)
def test_a_distance_that_is_singular_at_an_end_has_the_constant_of_its_fisher_information(asked, fisher, prior, high):
    with mpmath.workdps(40):
        truth = by_fisher(fisher, prior, [0, high], mpf(10) ** 1000)
    assert_holds(bound(question(*asked), "lower", 10**1000), truth, 20)


def test_a_weight_whose_entropy_has_no_value_past_the_prior_has_the_constant_of_its_fisher_information():
    with mpmath.workdps(20):
        laws = [(mpmath.npdf(k / mpf(8)), mpmath.npdf(k / mpf(8), 2)) for k in range(-100, 150)]

        def fisher(w):
            return sum((p - q) ** 2 / (w * p + (1 - w) * q) for p, q in laws) / 8

        truth = by_fisher(fisher, lambda _: 1, [0, 1], mpf(10) ** 40, 0.5)
    asked = question(UNIT, "y = Mixture([w, 1 - w], [Normal(0, 1), Normal(2, 1)])")
    assert_holds(bound(asked, "upper", 10**40, 12, work=6), truth, 12)


def test_a_laplace_slope_matches_a_sum_over_its_closed_entropy():
    """Under an exponential x, the relative entropy is h²/(1 + |h|)."""
    with mpmath.workdps(35):

        def side(end):
            return sum(c * mpmath.exp(-10 * h**2 / (1 + h)) for h, c in legendre(0, end, 5))

        truth = -2 * sum(c * mpmath.log(side(w) + side(1 - w)) for w, c in legendre(0, mpf(0.5), 5))
    assert_holds(bound(question(UNIT, "y = Laplace(w*x, 1)", "x = Exponential(1)"), "upper", 10), truth, 20)


def test_a_small_weibull_shape_matches_a_trapezoid_rule_in_the_logarithm():
    """The densities of ln y are smooth, and the outer sums are Legendre's."""
    with mpmath.workdps(20):
        logs = [mpf(k) / 6 for k in range(-1100, 130)]
        shapes = [(w + 0.25, c) for w, c in legendre(0, 1)]
        roots = [(c, [mpmath.sqrt(k * mpmath.exp(k * s - mpmath.exp(k * s)) / 6) for s in logs]) for k, c in shapes]
        truth = -sum(
            c * mpmath.log(sum(d * mpmath.exp(10 * mpmath.fdot(f, g) - 10) for d, g in roots)) for c, f in roots
        )
    assert_holds(bound(question(UNIT, "y = Weibull(1, w + 1/4)"), "lower", 10, 12), truth, 12)


@pytest.mark.parametrize(
    ("prior", "scale"),
    [("Uniform(0, 1/10^40)", "w + 1/10^40"), ("Gamma(3, 10^40)", "w + w^2/10^40")],
    ids=["small", "large"],
)
def test_a_potential_that_leaves_the_ratio_only_where_the_prior_lies_keeps_its_variable(prior, scale):
    problem = Quantities(subject_of(question(f"w = {prior}", f"y = Cauchy(0, {scale})"))).lower
    assert in_ratio(problem) is problem


def test_a_gamma_shape_that_vanishes_at_a_corner_reaches_twenty_digits_and_matches_laplaces_method():
    """J = 1/w. The next term comes from the end w = 2 and is of order 1/√m, and the corner adds O(ln² m/m)."""
    with mpmath.workdps(40):
        m = mpf(10) ** 12
        layer = mpmath.quad(lambda z: -mpmath.log(mpmath.ncdf(z)), [0, 2, 6, 14]) * mpmath.sqrt(8 / m) / 2
        truth = by_fisher(lambda w: 1 / w, lambda _: mpf(0.5), [0, 2], m) + layer
    problem = Quantities(subject_of(question("w = Uniform(0, 2)", "y = Gamma(w + x, 1)", UNIT_INPUT))).lower
    # The last rung alone, with less than the work that `derive bounds` has left for it.
    found = solve(problem, sp.Integer(10**12), 20, "arb", {}, Budget(90e6)).value
    assert found.reaches(20)
    assert abs(found.value - truth) < 1e-9


@pytest.mark.parametrize(
    ("prior", "output", "fisher"),
    [
        (UNIT, "y = Weibull(1, w + 1/100)", lambda w: shape_fisher(w + mpf(1) / 100)),
        ("w = Uniform(-8, 1)", "y = Weibull(1, exp(w))", lambda _: shape_fisher(1)),
        (POSITIVE, "y = Logistic(w^3, 1)", lambda w: 3 * w**4),
    ],
    ids=["shifted", "exponential", "location"],
)
def test_a_potential_of_one_feature_is_tabulated_and_has_the_constant_of_its_fisher_information(prior, output, fisher):
    problem = in_feature(Quantities(subject_of(asked := question(prior, output))).lower)
    assert problem.curve({})
    low, high = int(problem.average[0].low), int(problem.average[0].high)
    with mpmath.workdps(40):
        truth = by_fisher(fisher, lambda _: 1 / mpf(high - low), [low, high], mpf(10) ** 60)
    assert_holds(bound(asked, "lower", 10**60), truth, 20)


def test_a_feature_that_is_a_scale_only_away_from_the_prior_is_not_taken_for_one():
    problem = Quantities(subject_of(question("w = Uniform(-93, -91)", "y = Cauchy(0, exp(w) + 1/10^40)"))).lower
    curve = in_feature(problem).curve({})
    assert curve is None or curve.argument != problem.axes[0].variable
