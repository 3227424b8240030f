"""Ridges on which two parameters merge into one whose density has no formula."""

from dataclasses import replace

import mpmath
import pytest
import sympy as sp
from mpmath import mpf

from derive.distance.subject import subject_of
from derive.integrals.quantities import Quantities
from numeric.attempts import solve
from numeric.effort import Budget
from numeric.merging import merged
from numeric.problem import Axis, Problem
from numeric.stable import surprisal
from tests.support import assert_holds, bound, question, three

x, y, z = sp.symbols("x y z", real=True)
SLOPES = {"b": lambda b: b, "b^2": lambda b: b**2, "tanh(b)": mpmath.tanh}


@pytest.fixture(autouse=True)
def forty_digits():
    with mpmath.workdps(40):
        yield


def overlap(m, offset, variance):
    """⟨exp(-m (t - offset)²/8)⟩ over a centred Normal t."""
    return mpmath.exp(-m * offset**2 / (8 + 2 * m * variance)) / mpmath.sqrt(1 + m * variance / 4)


def over_normal(f):
    return mpmath.quad(lambda b: mpmath.npdf(b) * f(b), [-15, -6, -3, -1, 0, 1, 3, 6, 15])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slope", "m", "digits", "arithmetic"),
    [
        ("b", 1, 20, "arb"),
        ("b", 1000, 30, "arb"),
        ("b", 10**6, 9, "mpmath"),
        ("b^2", 10**12, 20, "arb"),
        ("tanh(b)", 10**40, 20, "arb"),
    ],
)
def test_a_mean_that_is_normal_given_one_parameter(slope, m, digits, arithmetic):
    """Given b, the annealed integrand is a Gaussian in a Normal variable."""
    asked, f = question(three("Normal(0, 1)"), f"y = Normal(a*{slope} + c, 1)", at="a=1, b=1/2, c=1/4"), SLOPES[slope]
    truth = -mpmath.log(over_normal(lambda b: overlap(mpf(m), f(mpf(0.5)) + 0.25, 1 + f(b) ** 2)))
    assert_holds(bound(asked, "annealed", m, digits, arithmetic), truth, digits)


@pytest.mark.slow
def test_a_heavy_tail_along_the_ridge():
    """As above, with Student's law for b."""
    prior = "a = Normal(0, 1); b = StudentT(3); c = Normal(0, 1)"
    asked = question(prior, "y = Normal(a*b + c, 1)", at="a=1, b=1/2, c=1/4")

    def integrand(angle):
        return 4 / mpmath.pi * mpmath.cos(angle) ** 2 * overlap(mpf(1000), 0.75, 1 + 3 * mpmath.tan(angle) ** 2)

    assert_holds(bound(asked, "annealed", 1000), -mpmath.log(mpmath.quad(integrand, [0, 1, mpmath.pi / 2])), 20)


@pytest.mark.slow
def test_a_rate_that_is_a_product_of_three_exponential_variables():
    """Its density is a Meijer G. In the root of the rate, the annealed integrand is a Gaussian."""
    asked, m = question(three("Exponential(1)"), "y = Poisson(a*b*c)", at="a=2, b=1/2, c=1"), 10**4

    def term(s):
        root = 1 + s / mpmath.sqrt(m)
        return 2 * root * mpmath.meijerg([[], []], [[0, 0, 0], []], root**2) * mpmath.exp(-(s**2) / 2)

    mass = sum(term(mpf(k) / 2) for k in range(-24, 25)) / 2 / mpmath.sqrt(m)
    assert_holds(bound(asked, "annealed", m), -mpmath.log(mass), 20)


@pytest.mark.slow
@pytest.mark.parametrize("narrow", ["0", "Normal(0, 1/1000)"])
def test_a_spike_and_a_slab(narrow):
    """Each component of the prior of a leaves a Normal mean, given b."""
    prior = f"a = Mixture([1/4, 3/4], [{narrow}, Normal(0, 1)]); b = Uniform(1, 2); c = Normal(0, 1)"
    asked = question(prior, "y = Normal(a*b + c, 1)", at="a=1, b=3/2, c=1/4")

    def mass(scale):
        return mpmath.quad(lambda b: overlap(mpf(1000), 1.75, 1 + (scale * b) ** 2), [1, 2])

    truth = -mpmath.log((mass(mpf(narrow != "0") / 1000) + 3 * mass(1)) / 4)
    assert_holds(bound(asked, "annealed", 1000), truth, 20)


def test_no_pair_merges_in_a_symmetric_form():
    asked = question(three("Uniform(1, 2)"), "y = Normal(a*b + b*c + c*a, 1)", at="a=3/2, b=3/2, c=3/2")
    assert merged(Quantities(subject_of(asked)).lower) is None


@pytest.mark.parametrize(("extra", "merges"), [(0, True), (y**2 / 10**20, False), (sp.Max(y - 0.9999, 0), False)])
def test_a_potential_that_sees_more_than_its_marks_is_left_alone(extra, merges):
    mark = (x + 2) * (y + 2) + z - 4
    axes = tuple(Axis(v, -sp.S.One, sp.S.One, sp.S.Half) for v in (x, y, z))
    assert (merged(Problem(mark**2 + extra, axes, marks=(mark,))) is not None) == merges


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_a_ridge_that_crosses_a_spike_keeps_its_mass(order):
    """Whatever b is, a + b has the density 1/6 around the truth."""
    priors = ["a = Uniform(-3, 3)", "b = Mixture([1/2, 1/2], [Normal(1/3, 1/10^6), Uniform(-1, 1)])"]
    asked = question("; ".join(priors[::order]), "y = Normal(a + b, 1)", at="a=1/7, b=1/2")
    assert_holds(bound(asked, "annealed", 10**12, 12), -mpmath.log(mpmath.sqrt(8 * mpmath.pi / 10**12) / 6), 12)


@pytest.mark.slow
@pytest.mark.parametrize("m", [10**3, 10**12])
def test_a_rank_one_regression_at_its_singular_point(m):
    """b² + c² merges, and leaves ⟨1/(1 + m a²/4)⟩, which is Mills's ratio."""
    asked = question(three("Normal(0, 1)"), "y = Normal(a*b, 1); z = Normal(a*c, 1)", at="a=0, b=0, c=0")
    k = 2 / mpmath.sqrt(m)
    assert_holds(bound(asked, "annealed", m), -mpmath.log(k * mpmath.ncdf(-k) / mpmath.npdf(k)), 20)


@pytest.mark.slow
def test_a_density_whose_integrand_is_a_long_plateau_that_ends_in_a_cliff():
    """Near a cos b = 0 the integrand is 1/|cos b| over many decades. Given b, the mean is Normal."""
    prior = "a = Normal(0, 1); b = Uniform(0, 3); c = Normal(0, 1)"
    problem = Quantities(subject_of(question(prior, "y = Normal(a*cos(b) + c, 1)", at="a=1, b=1, c=0"))).lower
    annealed = replace(problem, potential=surprisal(problem.potential))
    mass = mpmath.quad(lambda b: overlap(mpf(10**4), mpmath.cos(1), 1 + mpmath.cos(b) ** 2), [0, 1.5, 3]) / 3
    assert_holds(solve(merged(annealed), sp.Integer(10**4), 20, "arb", {}, Budget(6e7)).value, -mpmath.log(mass), 20)


@pytest.mark.slow
def test_two_narrow_bumps_in_the_merged_density():
    prior = "a = Normal(1, 1/1000); b = Mixture([1/2, 1/2], [Uniform(1, 1.001), Uniform(1.1, 1.101)]); c = Normal(0, 1)"
    asked, m = question(prior, "y = Normal(a*b + c, 1)", at="a=1, b=1.1, c=0"), mpf(10**6)
    ranges = ([low, low + mpf("0.001")] for low in (mpf(1), mpf("1.1")))
    mass = 500 * sum(mpmath.quad(lambda b: overlap(m, mpf("1.1") - b, 1 + b**2 / 10**6), ends) for ends in ranges)
    assert_holds(bound(asked, "annealed", 10**6), -mpmath.log(mass), 20)
