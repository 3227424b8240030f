"""Twenty digits along ridges, and of averages whose Δ is an integral.

For a ridge, the reference is mpmath on the density of the combinations that the outputs see, worked out by hand.
"""

import mpmath
import pytest
import sympy as sp
from mpmath import mpf

from derive.distance.subject import subject_of
from derive.integrals.quantities import Quantities
from numeric.inert import Integral
from numeric.levels import across_ridge
from numeric.precision import Policy, free_energy
from numeric.problem import Axis, Problem
from tests.support import GAUSSIAN_INPUT, assert_holds, bound, question, three

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def precise():
    with mpmath.workdps(32):
        yield


def shifted_normal(m, density, low, high, dimensions=1):
    """-ln ∫ density(t) exp(-m Δ) dt for unit Normals whose means are t apart. Past 12 widths nothing is left."""
    width = mpmath.sqrt(8 / mpf(m))
    low, high = max(low / width, -12), min(high / width, 12)

    def integrand(s):
        return density(s * width) * s ** (dimensions - 1) * mpmath.exp(m * mpmath.expm1(-(s**2) / m))

    return -mpmath.log(width**dimensions * mpmath.quad(integrand, mpmath.linspace(low, high, 9)))


@pytest.mark.parametrize(
    ("m", "arithmetic", "digits"), [(2000, "arb", 20), (10**6, "arb", 20), (10**100, "arb", 20), (10**30, "mpmath", 12)]
)
def test_a_spherical_ridge(m, arithmetic, digits):
    asked = question(three("Uniform(-1, 1)"), "y = Normal(a^2 + b^2 + c^2, 1)", at="a=1/2, b=1/4, c=1/4")
    star = mpf(3) / 8
    truth = shifted_normal(m, lambda t: mpmath.pi / 4 * mpmath.sqrt(abs(star + t)), -star, 1 - star)
    assert_holds(bound(asked, "lower", m, digits, arithmetic), truth, digits)


@pytest.mark.parametrize("m", [10**5, 10**12])
def test_a_mixture_of_two_coins(m):
    """The chance of heads has twice the binary entropy as its density."""
    asked = question(three("Uniform(0, 1)"), "y = Bernoulli(a*b + (1 - a)*c)", at="a=1/2, b=1/4, c=1/2")
    with mpmath.workdps(45):
        star = mpf(3) / 8

        def integrand(p):
            delta = 1 - mpmath.sqrt(p * star) - mpmath.sqrt((1 - p) * (1 - star))
            return -2 * (p * mpmath.log(p) + (1 - p) * mpmath.log(1 - p)) * mpmath.exp(-m * delta)

        truth = -mpmath.log(mpmath.quad(integrand, [star + k / mpmath.sqrt(m) for k in range(-16, 17, 4)]))
    assert_holds(bound(asked, "lower", m), truth, 20)


@pytest.mark.parametrize("m", [10**6, 10**40])
def test_a_straight_ridge_through_a_cube(m):
    """With u = a - b and v = b - c both negative the density is (2 + u + v)/8, whose slope averages out."""
    asked = question(three("Uniform(-1, 1)"), "y = Normal(a - b, 1); z = Normal(b - c, 1)", at="a=0, b=1/4, c=1/2")
    truth = shifted_normal(m, lambda _: 2 * mpmath.pi * 3 / 16, 0, 1, dimensions=2)
    assert_holds(bound(asked, "lower", m), truth, 20)


@pytest.mark.parametrize("size", [1, 5])
def test_a_rank_one_regression_also_far_out_in_the_prior(size):
    """(ab, ac) has the density exp(-r)/(2πr) at the radius r."""
    at = f"a={size}, b={size}, c=0"
    asked = question(three("Normal(0, 1)"), "y = Normal(a*b, 1); z = Normal(a*c, 1)", at=at)

    def on_circle(t):
        radii = [abs(size**2 + t * mpmath.expjpi(mpf(k) / 8)) for k in range(16)]
        return mpmath.fsum(mpmath.exp(-r) / r for r in radii) / 16

    assert_holds(bound(asked, "lower", 10**7), shifted_normal(10**7, on_circle, 0, 1, dimensions=2), 20)


def test_the_annealed_bound_on_a_broad_ridge():
    """Its integrand is a Gaussian in s = a² + b² + c², whose density is π√s/4 up to s = 1."""
    asked = question(three("Uniform(-1, 1)"), "y = Normal(a^2 + b^2 + c^2, 1)", at="a=1/2, b=1/4, c=1/4")
    mass = mpmath.quad(lambda s: mpmath.sqrt(s) * mpmath.exp(-250 * (s - 0.375) ** 2), mpmath.linspace(0, 1, 9))
    assert_holds(bound(asked, "annealed", 2000), -mpmath.log(mpmath.pi / 4 * mass), 20)


@pytest.mark.parametrize("m", [10**3, 10**30])
def test_a_mean_that_is_a_monomial(m):
    """|a b² c³| has the density (1 - 4/√u + 3/u^(2/3))/2, by partial fractions. Here u = v⁶."""
    asked = question(three("Uniform(-1, 1)"), "y = Normal(a*b^2*c^3, 1)", at="a=0, b=0, c=0")

    def integrand(v):
        return 3 * (v**5 - 4 * v**2 + 3 * v) * mpmath.exp(m * mpmath.expm1(-(v**12) / 8))

    cuts = mpmath.linspace(0, min(1, 2 * mpf(m) ** (mpf(-1) / 12)), 9)
    assert_holds(bound(asked, "lower", m), -mpmath.log(mpmath.quad(integrand, cuts)), 20)


def test_two_ridges_that_fit_equally_well():
    """The mean is s² with s = a + b + c, whose density is (3 - s²)/8 for |s| < 1."""
    asked = question(three("Uniform(-1, 1)"), "y = Normal((a + b + c)^2, 1)", at="a=0, b=1/4, c=1/4")
    truth = shifted_normal(10**8, lambda t: (3 - (0.25 + t)) / 8 / mpmath.sqrt(0.25 + t), -0.25, 0.75)
    assert_holds(bound(asked, "lower", 10**8), truth, 20)


def test_an_average_whose_distance_is_an_integral_agrees_with_its_closed_form():
    """The closed form leaves two dimensions, and so takes none of the rules for inner integrals."""
    w, h, x = sp.symbols("w h x", real=True)
    scale = h**2 * (1 + w)
    axes = {
        "axes": (Axis(h, -w, 1 - w, sp.S.One),),
        "average": (Axis(w, sp.S.Zero, sp.S.One, sp.S.One),),
        "marks": (h,),
    }
    inert = Problem(Integral(scale * (1 + w + h) * sp.exp(-(1 + w + h) * x), (x, 0, 1)), **axes)
    closed = Problem(scale * (1 - sp.exp(-1 - w - h)), **axes)
    truth = free_energy(closed, sp.Integer(1000), Policy(26)).value.value
    assert_holds(free_energy(inert, sp.Integer(1000), Policy(20, work=40)).value, truth, 20)


def test_a_tanh_unit_averaged_has_the_constant_of_its_fisher_information():
    """At this m, F = ½ ln m + ⟨½ ln(J/8π)⟩ to 1e-14, with J = ⟨x² sech⁴(wx)⟩ by mpmath."""
    asked = question("w = Uniform(1, 2)", "y = Normal(tanh(w*x), 1)", GAUSSIAN_INPUT)

    def fisher(w):
        return 2 * mpmath.quad(lambda x: x**2 * mpmath.sech(w * x) ** 4 * mpmath.npdf(x), [0, 2, 10])

    with mpmath.workdps(18):
        mean = mpmath.quad(lambda w: mpmath.log(fisher(w) / (8 * mpmath.pi)), [1, 2], method="gauss-legendre")
        truth = (mpmath.log(10**32) + mean) / 2
    assert_holds(bound(asked, "lower", 10**32, 10), truth, 10)


def test_a_mean_with_an_exponential_is_one_coordinate():
    asked = question(three("Uniform(1, 2)"), "y = Normal(c/b*exp(-a/b), 1/2)", at="a=7/4, b=3/2, c=3/2")
    reduced = across_ridge(Quantities(subject_of(asked)).lower, ())
    (axis,) = reduced.axes
    assert reduced.potential == 1 - sp.exp(-(axis.variable**2) / 2)
