"""Product rules. Expected values are Gaussian integrals, or products of one-dimensional closed forms."""

import math

import mpmath
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from numeric.arithmetic import ARITHMETICS
from numeric.cubature import cubature
from numeric.effort import Budget
from numeric.precision import Policy, free_energy
from numeric.problem import Axis, Problem
from tests.support import assert_holds

pytestmark = pytest.mark.slow

X = u, v, z = sp.symbols("u v z", real=True)
ZERO, ONE = sp.S.Zero, sp.S.One


def number(x):
    return mpmath.mpf(sp.N(x, mpmath.mp.dps))


def normal(x, mean=ZERO):
    return Axis(x, -sp.oo, sp.oo, sp.exp(-((x - mean) ** 2) / 2) / sp.sqrt(2 * sp.pi), reach=200)


def by_products(problem, m, digits, arithmetic="arb"):
    """With no other method to fall back on."""
    found = cubature(problem, (), ARITHMETICS[arithmetic])
    return found.free_energy(sp.S(m), math.log(m), digits * math.log(10) + 2, Budget())


@settings(max_examples=12)
@given(
    rho=st.sampled_from(["0", "1/2", "-9/10", "999/1000"]),
    exponent=st.sampled_from([6, 9, 30, 1000]),
    digits=st.integers(8, 40),
    arithmetic=st.sampled_from(["arb", "mpmath"]),
)
def test_a_tilted_peak_under_a_shifted_prior(rho, exponent, digits, arithmetic):
    """∫ N(x; μ) exp(-xᵀAx/2) = exp(μᵀ((1 + A)⁻¹ - 1)μ/2)/√det(1 + A)."""
    rho, m, mean = sp.Rational(rho), 10**exponent, sp.Matrix([1, -sp.S.Half])
    problem = Problem(u**2 + 2 * rho * u * v + v**2, (normal(u, mean[0]), normal(v, mean[1])), marks=(u, v))
    found = by_products(problem, m, digits, arithmetic)
    precision = sp.eye(2) + 2 * m * sp.Matrix([[1, rho], [rho, 1]])
    with mpmath.workdps(70):
        truth = mpmath.log(number(precision.det())) / 2 + number(mean.dot(mean - precision.inv() * mean)) / 2
        assert_holds(found.value, truth, digits)


@settings(max_examples=20)
@given(
    laws=st.lists(
        st.tuples(st.sampled_from([1, 2, 4]), st.sampled_from(["1", "3", "3/2", "2/3"])), min_size=2, max_size=2
    ),
    m=st.sampled_from([1, 17, 300, 10**4, 10**7, 10**40]),
    digits=st.integers(8, 30),
)
def test_a_corner_with_a_power_law_on_each_axis(laws, m, digits):
    laws = [(gamma, sp.Rational(a)) for gamma, a in laws]
    axes = tuple(Axis(x, ZERO, ONE, a * x ** (a - 1)) for x, (_, a) in zip(X, laws, strict=False))
    problem = Problem(sum(x**gamma for x, (gamma, _) in zip(X, laws, strict=False)), axes, marks=(u, v))
    found = free_energy(problem, sp.S(m), Policy(digits))
    with mpmath.workdps(70):
        shapes = [number(a / gamma) for gamma, a in laws]
        masses = [[mpmath.gammainc(s + k, 0, min(m, 10**4)) for k in (0, 1)] for s in shapes]
        truth = sum(s * mpmath.log(m) - mpmath.log(s * mass) for s, (mass, _) in zip(shapes, masses, strict=True))
        assert_holds(found.value, truth, digits)
        assert_holds(found.slope, sum(moment / mass for mass, moment in masses), digits)


@pytest.mark.parametrize("m", [3, 500, 10**8])
def test_every_zero_of_three_axes_counts(m):
    """∫ exp(-m sin²x) over a period is a Bessel function."""
    axes = tuple(Axis(x, ZERO, sp.pi, 1 / sp.pi) for x in X)
    found = by_products(Problem(sum(sp.sin(x) ** 2 for x in X), axes, marks=X), m, 20)
    with mpmath.workdps(50):
        assert_holds(found.value, 3 * (mpmath.mpf(m) / 2 - mpmath.log(mpmath.besseli(0, mpmath.mpf(m) / 2))), 20)


@pytest.mark.parametrize("m", [2, 10**6])
def test_a_triangle_is_straightened(m, precise):
    """The sum s = u + v has the density 2s on (0, 1)."""
    axes = Axis(u, ZERO, ONE, 2 - 2 * u), Axis(v, ZERO, 1 - u, 1 / (1 - u))
    found = by_products(Problem(u + v, axes, marks=(u, v)), m, 25)
    assert_holds(found.value, -mpmath.log(2 * mpmath.gammainc(2, 0, m) / m**2), 25)


def test_a_second_zero_off_the_cuts_counts(precise):
    """By symmetry, the zero at (1, 1) has the mass of the one at the origin, which Laplace's method gives."""
    axes = tuple(Axis(x, -ONE, 2 * ONE, ONE / 3) for x in (u, v))
    problem = Problem((u**2 + v**2) * ((u - 1) ** 2 + (v - 1) ** 2), axes, marks=(u, v))
    found = free_energy(problem, sp.S(10) ** 20, Policy(10))
    assert_holds(found.value, -mpmath.log(mpmath.pi / (9 * mpmath.mpf(10) ** 20)), 10)
