"""Ridges summed cell by cell, against densities worked out by hand and against methods that share no node with it."""

import math
from dataclasses import replace

import mpmath
import numpy as np
import pytest
import sympy as sp
from mpmath import mpf

from derive.distance.subject import subject_of
from derive.integrals.quantities import Quantities
from numeric.attempts import depth_for, log_of, nats_for, solve
from numeric.cells.combinations import combinations_of
from numeric.cells.partition import Partition
from numeric.cells.weights import Weight
from numeric.effort import Budget, OverBudget
from numeric.levels import across_ridge
from numeric.merging import merged
from numeric.problem import Axis, Problem
from numeric.windows import windowed
from tests.support import assert_holds, bound, question, three

pytestmark = pytest.mark.slow
CUBE, BOX = three("Uniform(-1, 1)"), three("Uniform(1, 2)")


@pytest.fixture(autouse=True)
def forty_digits():
    with mpmath.workdps(40):
        yield


def lower(prior, output, at):
    return Quantities(subject_of(question(prior, output, at=at))).lower


def partition(problem, m, budget=None, digits=20):
    return Partition(problem, sp.Integer(m), log_of(sp.Integer(m)), nats_for(digits), budget or Budget(1e8))


@pytest.mark.parametrize("exponent", [24, 1000])
def test_a_twisted_cubic_through_two_corners(exponent):
    """With u and v the two means, each end is shortened by max(0, u/2, (u + v)/3).

    The Gaussian mean of such a maximum is σ/(2√(2π)) times the perimeter of the coefficients' triangle.
    """
    problem = lower(CUBE, "y = Normal(a - b^2, 1); z = Normal(c - a*b, 1)", "a=1/4, b=1/2, c=1/8")
    m, perimeter = mpf(10) ** exponent, 0.5 + mpmath.sqrt(2) / 3 + mpmath.sqrt(5) / 6
    truth = -mpmath.log(2 * mpmath.pi / m * (1 - perimeter / mpmath.sqrt(2 * mpmath.pi * m)))
    assert_holds(partition(problem, 10**exponent).free_energy().value, truth, 20)


@pytest.mark.parametrize(
    ("prior", "density", "cuts"),
    [
        ("Exponential(1)", lambda b: mpmath.exp(-b), [2, 5, 10, 20, 40, 90]),
        ("Uniform(0, 30)", lambda _: mpf(1) / 30, [2, 5, 10, 30]),
    ],
)
def test_the_slivers_that_a_saturated_tanh_leaves(prior, density, cuts):
    """Given b, the density of a tanh b + c is the length of an interval of a. At this m nothing else is left."""
    priors = f"a = Uniform(1, 2); b = {prior}; c = Uniform(1, 2)"
    problem = lower(priors, "y = Normal(a*tanh(b) + c, 1)", "a=5/4, b=7/4, c=5/4")
    t = 1.25 * (mpmath.tanh(1.75) + 1)

    def integrand(b):
        return density(b) * max(0, min(2, (t - 1) / mpmath.tanh(b)) - max(1, (t - 2) / mpmath.tanh(b)))

    kinks = sorted(mpmath.atanh(s) for s in ((t - 2) / 2, t - 2, (t - 1) / 2))
    truth = -mpmath.log(mpmath.quad(integrand, kinks + cuts) * mpmath.sqrt(8 * mpmath.pi / 10**40))
    assert_holds(partition(problem, 10**40).free_energy().value, truth, 20)


def test_a_mean_that_can_be_solved_for_no_parameter():
    """With s(x) = x + x³ + sin x and the prior s', the mean is a sum of three uniform variables on ±s(1)."""
    law = "Density((1 + 3*{0}^2 + cos({0}))/(4 + 2*sin(1)), -1, 1)"
    prior = "; ".join(f"{name} = {law.format(name)}" for name in "abc")
    mean = " + ".join(f"{name} + {name}^3 + sin({name})" for name in "abc")
    problem, m, half = lower(prior, f"y = Normal({mean}, 1)", "a=0, b=0, c=0"), 10**4, 2 + mpmath.sin(1)

    def integrand(t):
        return (3 - (t / half) ** 2) / (4 * half) * mpmath.exp(m * mpmath.expm1(-(t**2) / 8))

    truth = -mpmath.log(mpmath.quad(integrand, mpmath.linspace(0, 0.4, 9)))
    assert_holds(partition(problem, m).free_energy().value, truth, 20)


@pytest.mark.parametrize(
    ("prior", "output", "at", "m"),
    [
        (CUBE, "y = Normal(a*exp(b) + c, 1/100)", "a=1/4, b=1/2, c=1/8", 1),
        (CUBE, "y = Normal(a*exp(b) + c, 1)", "a=1/4, b=1/2, c=1/8", 10),
        ("a = Gamma(2, 1); b = Gamma(3, 1); c = Exponential(1)", "y = Poisson(a*b + c)", "a=1, b=2, c=1", 1000),
        (
            "a = Uniform(0, 1); b = Beta(1/2, 1/2); c = Uniform(0, 1)",
            "y = Bernoulli(sigmoid(a^2 + b*c))",
            "a=1/4, b=2/3, c=2/3",
            1000,
        ),
        (
            "a = Uniform(0, 1); b = Normal(0, 1); c = Laplace(0, 1)",
            "y = Laplace(a*tanh(b) + c, 1)",
            "a=1/2, b=1, c=1",
            10**12,
        ),
        (CUBE, "y = Normal(a*exp(b) + c, 1); z = Normal(c^2, 1)", "a=1/4, b=1/2, c=1/8", 10**6),
        (CUBE, "y = Laplace(a*exp(b) + c, 1)", "a=1/4, b=1/2, c=1/8", 10),
        (CUBE, "y = Uniform(a*exp(b) + c, a*exp(b) + c + 1)", "a=1/4, b=1/2, c=1/8", 10),
        (CUBE, "y = Uniform(a*exp(b) + c, a*exp(b) + c + 1/1000)", "a=1/4, b=1/2, c=1/8", 1),
        (
            "a = Laplace(0, 1); b = Uniform(1, 2); c = Uniform(-1, 1)",
            "y = Poisson(exp(a*b + c))",
            "a=1/4, b=1, c=0",
            10,
        ),
        (
            "a = Uniform(1, 2); b = Uniform(1, 2); c = Beta(1/2, 1/2)",
            "y = Normal(a*exp(b) + c, 1/1000)",
            "a=11/8, b=15/8, c=5/8",
            10,
        ),
    ],
    ids=[
        "plateau",
        "broad",
        "endless",
        "singular prior",
        "kinks",
        "thin in one form",
        "broad kink",
        "three kinks",
        "three kinks in a narrow valley",
        "faint layer",
        "plateau under a singular prior",
    ],
)
def test_cells_give_what_merging_a_pair_does(prior, output, at, m):
    problem = lower(prior, output, at)
    found, other = partition(problem, m).free_energy(), solve(merged(problem), sp.Integer(m), 23, "arb", {}, Budget())
    assert other.reaches(23)
    assert_holds(found.value, other.value.value, 20)
    assert_holds(found.slope, other.slope.value, 20)


@pytest.mark.parametrize("output", ["y = Normal(a/b, c/b)", "y = Exponential(a*b/(a + c))"])
def test_coordinates_across_a_ridge_give_what_cells_do(output):
    problem, m = lower(BOX, output, "a=5/4, b=3/2, c=7/4"), sp.Integer(3000)
    inside, _ = windowed(across_ridge(problem, ()), m, depth_for(m, 30), 50, {}, Budget())
    across, found = solve(inside, m, 12, "arb", {}, Budget()), partition(problem, m).free_energy()
    assert_holds(across.value, found.value.value, 12)
    assert_holds(across.slope, found.slope.value, 12)


def test_a_partition_that_was_stopped_goes_on_to_the_same_digits():
    problem = lower(CUBE, "y = Normal(a*b + b*c + c*a, 1)", "a=1/4, b=1/2, c=1/8")
    straight = partition(problem, 10**6, whole := Budget()).free_energy()
    stopped = partition(problem, 10**6, half := Budget(whole.spent / 2))
    with pytest.raises(OverBudget):
        stopped.free_energy()
    half.allowed *= 4
    assert stopped.free_energy() == straight


def test_a_mixture_of_two_coins_tossed_twice():
    """The mean μ and the variance v of the chance have the density ∫da/√(v a(1 - a)), over the a that allow them."""
    output = "y = Mixture([a, 1 - a], [Binomial(2, b), Binomial(2, c)])"
    problem = lower(three("Uniform(0, 1)"), output, "a=1/3, b=1/4, c=2/3")
    mean, v = mpf(19) / 36, mpf(2) / 9 * (mpf(5) / 12) ** 2
    angle = mpmath.atan((1 - mean) / mpmath.sqrt(v)) - mpmath.atan(mpmath.sqrt(v) / mean)
    chances = ((1 - mean) ** 2 + v) * 2 * (mean * (1 - mean) - v) * (mean**2 + v)
    truth = -mpmath.log(8 * mpmath.pi / 10**100 * angle * mpmath.sqrt(chances / v))
    assert_holds(partition(problem, 10**100).free_energy().value, truth, 20)


def test_a_narrow_valley_through_points_of_the_pilots_grid_is_not_missed():
    """The sum of three uniform variables has the density (3 - s²)/8 around 0."""
    s = sp.symbols("x y z", real=True)
    axes = tuple(Axis(x, -sp.S.One, sp.S.One, sp.S.Half) for x in s)
    problem = Problem(sum(s) ** 2, axes, marks=(sum(s),), centred=True)
    m = mpf(10) ** 10
    truth = -mpmath.log(mpmath.sqrt(mpmath.pi / m) * (3 - 1 / (2 * m)) / 8)
    assert_holds(partition(problem, 10**10).free_energy().value, truth, 20)


def test_a_valley_that_lies_in_a_face():
    """Given b and c, it is half a Gaussian in a. The mean of 1/(b + c + bc) over c is a logarithm."""
    prior = "a = Uniform(0, 1); b = Uniform(1, 2); c = Uniform(1, 2)"
    problem = lower(prior, "y = Normal(a*(b + c + b*c), 1)", "a=0, b=1, c=1")
    mean = mpmath.quad(lambda b: mpmath.log((3 * b + 2) / (2 * b + 1)) / (1 + b), [1, 2])
    truth = -mpmath.log(mean * mpmath.sqrt(2 * mpmath.pi / 10**60))
    assert_holds(partition(problem, 10**60).free_energy().value, truth, 20)


def test_a_cone():
    """The density of ab + bc + ca at 0 is the mean of 1/|2(a + b)| where |ab| < |a + b|, which is (3/2) ln 2."""
    problem = lower(CUBE, "y = Normal(a*b + b*c + c*a, 1)", "a=0, b=0, c=0")
    truth = -mpmath.log(1.5 * mpmath.log(2) * mpmath.sqrt(8 * mpmath.pi / 10**100))
    assert_holds(partition(problem, 10**100, digits=10).free_energy().value, truth, 10)


def test_cells_beside_the_crossings_of_a_valley_keep_their_mass():
    """Given a, the sum and the product fix b and c. That density is A ln|abc| + B, so one value gives its mean."""
    problem = lower(three("Normal(1, 2)"), "y = Normal(a + b + c, 1); z = Normal(a*b*c, 1)", "a=5/4, b=5/4, c=0")

    def density(product):
        def integrand(a):
            if (square := (2.5 - a) ** 2 - 4 * product / a) <= 0:
                return 0
            gap = mpmath.sqrt(square)
            return (
                2
                * mpmath.fprod(mpmath.npdf(x, 1, 2) for x in (a, (2.5 - a + gap) / 2, (2.5 - a - gap) / 2))
                / abs(a * gap)
            )

        folds = (
            x.real for x in mpmath.polyroots([1, -5, 6.25, -4 * product], 500, extraprec=200) if abs(x.imag) < 1e-9
        )
        near = [centre + way * mpf(10) ** -k for centre in (0, 2.5) for way in (-1, 1) for k in range(8)]
        return mpmath.quad(integrand, sorted([-30, -8, -3, 0, 2.5, 6, 12, 30, *folds, *near]))

    with mpmath.workdps(22):
        typical = 2e-6 * mpmath.exp(-(mpmath.euler + mpmath.log(2)) / 2)
        truth = -mpmath.log(4 * mpmath.pi / 10**12 * (density(typical) + density(-typical)))
    assert_holds(partition(problem, 10**12, digits=6).free_energy().value, truth, 6)


def test_two_forms_whose_windows_shrink_at_different_rates():
    """At a + b = 3/4 and ab + c = 1/4, a runs from -1/4 to 1. The two widths are √(8π/m) and 2/m."""
    problem = lower(CUBE, "y = Normal(a + b, 1); z = Uniform(a*b + c, a*b + c + 1)", "a=1/4, b=1/2, c=1/8")
    truth = -mpmath.log(mpf(5) / 32 * mpmath.sqrt(8 * mpmath.pi / 10**100) * 2 / 10**100)
    assert_holds(partition(problem, 10**100).free_energy().value, truth, 20)


def test_cells_give_six_digits_where_the_general_method_is_slow():
    """Given b and c, the density of a(b + c) + b is 1/(b + c) where a is in range."""
    t = mpf(93) / 16

    def integrand(b):
        return max(mpmath.log((b + min(2, t - 2 * b)) / (b + max(1, (t - 3 * b) / 2))), 0)

    truth = -mpmath.log(mpmath.quad(integrand, [1, (t - 2) / 3, (t - 2) / 2, 2]) * mpmath.sqrt(8 * mpmath.pi / 10**9))
    asked = question(BOX, "y = Normal(a*b + a*c + b, 1)", at="a=9/8, b=15/8, c=13/8")
    assert_holds(bound(asked, "lower", 10**9, 6), truth, 6)


def test_a_result_that_the_general_method_contradicts_is_dropped(monkeypatch):
    """Given b, the two means fix a and c. Here these are in range for every b, and the Jacobian is exp(b)."""
    honest = Partition.free_energy

    def wrong(self):
        found = honest(self)
        return replace(found, value=replace(found.value, value=found.value.value + mpf("0.001")))

    monkeypatch.setattr(Partition, "free_energy", wrong)
    monkeypatch.setattr("numeric.ridges._CHECK", 30)
    prior = "a = Uniform(-9, 9); b = Uniform(0, 1); c = Uniform(-9, 9)"
    asked = question(prior, "y = Normal(a*exp(b), 1); z = Normal(b + c, 1)", at="a=1/4, b=1/2, c=1")
    truth = -mpmath.log(-mpmath.expm1(-1) / 18**2 * 8 * mpmath.pi / 10**20)
    assert_holds(bound(asked, "lower", 10**20, 12), truth, 12)


def test_three_planes_of_zeros_that_cross_away_from_the_truth():
    """The Mellin transform of |abc| is a cube, whose triple pole gives all but a part in m."""
    asked, m = question(three("Normal(0, 1)"), "y = Normal(a*b*c, 1)", at="a=1/2, b=-1/2, c=0"), mpf(10) ** 30

    def regular(s):
        moment = 2 ** (-s / 2) * 2 * mpmath.gamma((3 - s) / 2) / mpmath.sqrt(mpmath.pi)
        return mpmath.gamma(s / 2) / 2 * (m / 8) ** (-s / 2) * moment**3

    assert_holds(bound(asked, "lower", 10**30, 12), -mpmath.log(mpmath.diff(regular, 1, 2) / 2), 12)


def test_every_turn_of_a_periodic_ridge_counts_under_an_endless_prior():
    """Given the angle, the two means fix r and u, with the Jacobian sin t. It is r that leaves its range first."""
    prior = "r = Uniform(1, 2); t = Normal(0, 1); u = Uniform(-1, 1)"
    problem = lower(prior, "y = Normal(r*cos(t) + u, 1); z = Normal(r*sin(t), 1)", "r=3/2, t=1/2, u=0")
    z = 1.5 * mpmath.sin(0.5)

    def integrand(t):
        return sum(mpmath.npdf(t + 2 * mpmath.pi * turn) for turn in range(-3, 3)) / (2 * mpmath.sin(t))

    truth = -mpmath.log(mpmath.quad(integrand, [mpmath.asin(z / 2), mpmath.asin(z)]) * 8 * mpmath.pi / 10**40)
    assert_holds(partition(problem, 10**40).free_energy().value, truth, 20)


def test_a_ridge_with_a_crease():
    """The density of the mean at 1/2 is (3/4 + ln 4)/8 from a > b, solved for c, and (3/2 + ln 4)/8 from a < b."""
    problem = lower(CUBE, "y = Normal(max(a, b) + a*c, 1)", "a=1/2, b=1/4, c=0")
    truth = -mpmath.log((2.25 + 2 * mpmath.log(4)) / 8 * mpmath.sqrt(8 * mpmath.pi / 10**60))
    assert_holds(partition(problem, 10**60).free_energy().value, truth, 20)


def test_a_narrow_bump_of_a_combination_far_in_the_priors_tail_counts():
    """Merging a and b finds the bump by the turning points of its formula."""
    prior = "a = Uniform(1, 2); b = Normal(0, 1); c = Uniform(-1/10, 1/10)"
    problem = lower(prior, "y = Normal(a*(1/(1 + b^2) + 1/(1 + 100*(b - 5)^2)) + c, 1)", "a=3/2, b=1/2, c=0")
    other = solve(merged(problem), sp.Integer(10**30), 15, "arb", {}, Budget())
    assert_holds(partition(problem, 10**30, digits=12).free_energy().value, other.value.value, 12)


def test_a_crease_under_normal_priors():
    """Given a, each side of the crease has a product of two Gaussians in |a - b|, cut at 0."""

    def given(a):
        spread, t = mpmath.sqrt(1 + a * a), mpf(1) / 4
        sides = (mpmath.npdf(t + s, 0, spread) * mpmath.ncdf((t - s * a * a) / abs(a) / spread) for s in (a, -a))
        return mpmath.npdf(a) * sum(sides)

    density = 2 * mpmath.quad(given, [1e-30, 1 / 64, 1 / 16, 1 / 4, 1, 2, 4, 8, 14], method="gauss-legendre")
    problem = lower(three("Normal(0, 1)"), "y = Normal(abs(a - b) + a*c, 1)", "a=1/2, b=1/4, c=0")
    truth = -mpmath.log(density * mpmath.sqrt(8 * mpmath.pi / mpf(10) ** 30))
    assert_holds(partition(problem, 10**30, digits=12).free_energy().value, truth, 12)


def test_the_window_of_a_broad_output_beside_a_sharp_one():
    """Less the plateau, the weight far out is exp(-m) m exp(-t²/8σ²). The window ends where that is exp(-60)."""
    problem = lower(BOX, "y = Normal(a + b + c, 1); z = Normal(a*b*c, 1/100)", "a=11/8, b=9/8, c=11/8")
    with np.errstate(all="ignore"):
        window = combinations_of(problem).window(Weight(sp.Integer(30), math.log(30), True), 60)
    edge = math.sqrt(8 * (30 + math.log(30)))
    assert window.bounds.ravel() == pytest.approx([-edge, edge, -edge / 100, edge / 100], rel=0.03)
