"""Ridges summed cell by cell, against densities worked out by hand and against methods that share no node with it."""

import mpmath
import pytest
import sympy as sp
from mpmath import mpf

from derive.distance.subject import subject_of
from derive.integrals.quantities import Quantities
from numeric.attempts import depth_for, log_of, nats_for, solve
from numeric.cells.partition import Partition
from numeric.effort import Budget, OverBudget
from numeric.levels import across_ridge
from numeric.merging import merged
from numeric.problem import Axis, Problem
from numeric.windows import windowed
from tests.support import assert_holds, question, three

pytestmark = pytest.mark.slow
CUBE, BOX = three("Uniform(-1, 1)"), three("Uniform(1, 2)")


@pytest.fixture(autouse=True)
def precise():
    with mpmath.workdps(40):
        yield


def lower(prior, output, at):
    return Quantities(subject_of(question(prior, output, at=at))).lower


def partition(problem, m, budget=None):
    return Partition(problem, sp.Integer(m), log_of(sp.Integer(m)), nats_for(20), budget or Budget(1e8))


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
    ],
    ids=["plateau", "broad", "endless", "singular prior", "kinks"],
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
