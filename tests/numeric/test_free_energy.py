"""Every expected value is a closed form in erf, Γ or the incomplete Γ, evaluated by mpmath."""

import mpmath
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.free_energy import Infinite
from numeric.minimum import minimum
from numeric.precision import Policy, free_energy
from numeric.problem import Axis, Problem
from tests.support import assert_holds

u, v = sp.symbols("u v", real=True)
ONE = sp.S.One


def number(rational):
    return mpmath.mpf(rational.p) / rational.q


@settings(max_examples=40)
@given(
    gamma=st.sampled_from(["1/2", "1", "3/2", "2", "4"]),
    power=st.sampled_from(["1/2", "1", "5/2", "40"]),
    exponent=st.sampled_from([0, 1, 3, 8, 40, 150]),
    digits=st.integers(5, 45),
    arithmetic=st.sampled_from(["arb", "mpmath"]),
)
def test_power_law_against_a_power_law_prior(gamma, power, exponent, digits, arithmetic):
    gamma, a, m = sp.Rational(gamma), sp.Rational(power), sp.S(10) ** exponent
    found = free_energy(Problem(u**gamma, (Axis(u, sp.S.Zero, ONE, a * u ** (a - 1)),)), m, Policy(digits, arithmetic))
    with mpmath.workdps(90):
        d, size = number(a / gamma), number(m)
        mass, moment = (mpmath.gammainc(s, 0, size) if exponent < 8 else mpmath.gamma(s) for s in (d, d + 1))
        assert_holds(found.value, d * mpmath.log(size) - mpmath.log(d * mass), digits)
        assert_holds(found.slope, moment / mass, digits)


@settings(max_examples=25)
@given(
    centre=st.fractions(-1, 1, max_denominator=1000),
    exponent=st.sampled_from([0, 2, 6, 30, 400]),
    digits=st.integers(5, 40),
)
def test_a_peak_is_found_without_being_marked(centre, exponent, digits):
    c, m = sp.Rational(centre), sp.S(10) ** exponent
    found = free_energy(Problem(sp.expand((u - c) ** 2), (Axis(u, -ONE, ONE, ONE / 2),)), m, Policy(digits))
    with mpmath.workdps(90):
        root = mpmath.sqrt(number(m))
        share = mpmath.erf(root * (1 - number(c))) + mpmath.erf(root * (1 + number(c)))
        assert_holds(found.value, -mpmath.log(mpmath.sqrt(mpmath.pi) * share / (4 * root)), digits)


def test_every_zero_of_an_oscillating_potential_counts(precise):
    problem = Problem(sp.sin(50 * u) ** 2, (Axis(u, sp.S.Zero, sp.pi, 1 / sp.pi),), marks=(sp.sin(50 * u),))
    half = mpmath.mpf(10) ** 6 / 2
    assert_holds(free_energy(problem, sp.S(10) ** 6, Policy(20)).value, half - mpmath.log(mpmath.besseli(0, half)), 20)


@pytest.mark.parametrize("correlation", ["0", "19/20", "999999/1000000"])
def test_a_tilted_valley(correlation, precise):
    rho = sp.Rational(correlation)
    axes = (Axis(u, -ONE, ONE, ONE / 2), Axis(v, -ONE, ONE, ONE / 2))
    found = free_energy(Problem(u**2 + 2 * rho * u * v + v**2, axes, marks=(u, v)), sp.S(10) ** 60, Policy(12))
    assert_holds(
        found.value, mpmath.log(4e0 * mpmath.mpf(10) ** 60 * mpmath.sqrt(1 - number(rho) ** 2) / mpmath.pi), 12
    )


def test_a_ridge(precise):
    """∫∫ exp(-m(u + v)²)/4 is the integral of a Gaussian against a triangle."""
    axes = (Axis(u, -ONE, ONE, ONE / 2), Axis(v, -ONE, ONE, ONE / 2))
    m = mpmath.mpf(10) ** 8
    truth = -mpmath.log((2 * mpmath.sqrt(mpmath.pi / m) - 1 / m) / 4)
    assert_holds(free_energy(Problem((u + v) ** 2, axes, marks=(u + v,)), sp.S(10) ** 8, Policy(15)).value, truth, 15)


def test_an_infinite_potential_is_told_from_a_failure():
    with pytest.raises(Infinite):
        free_energy(
            Problem(sp.Piecewise((sp.oo, u > -2), (0, True)), (Axis(u, -ONE, ONE, ONE / 2),)), sp.S(5), Policy(5)
        )
    with pytest.raises(OutOfReach, match=r"converge|growing"):
        free_energy(Problem(u, (Axis(u, sp.S.Zero, ONE, 1 / u),)), sp.S(5), Policy(5))


def test_minimum_of_exp_s_minus_three_s(precise):
    def f(s, digits):
        return Approximation(mpmath.exp(s) - 3 * s, mpmath.mpf(10) ** -digits)

    place, least = minimum(f, mpmath.mpf(-20), 30)
    assert abs(place - mpmath.log(3)) < 1e-14
    assert abs(least.value - (3 - 3 * mpmath.log(3))) <= least.error < 1e-29
