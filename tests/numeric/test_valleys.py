"""Quadrature along valleys, against integrals that reduce to one dimension."""

import math

import flint
import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import arb, arb_poly

from numeric.inert import Integral
from numeric.problem import Axis, Problem
from numeric.roots import near_zeros
from numeric.valleys import energy_along, valleys_of

a, b = sp.symbols("a b", real=True)


def on_square(potential):
    return valleys_of(Problem(potential, tuple(Axis(v, sp.S.NegativeOne, sp.S.One, sp.S.Half) for v in (a, b))))


def test_a_hyperbola_against_the_density_of_a_product():
    """ab has the density ln(1/|t|)/2, which is smooth at 1/3."""
    energy = energy_along(on_square((a * b - sp.Rational(1, 3)) ** 2), sp.S(10) ** 20)
    assert abs(energy.value.value + mpmath.log(mpmath.log(3) / 2 * mpmath.sqrt(mpmath.pi / 1e20))) < energy.value.error
    assert abs(energy.slope.value - 0.5) < energy.slope.error < 1e-3


@pytest.mark.slow
def test_a_crossing_inside_a_function_against_the_same_density():
    """∫ ln(1/|t|)/2 exp(-mt²) dt = √(π/m) (ln m + γ + 2 ln 2)/4."""
    energy = energy_along(on_square(1 - sp.exp(-(a**2) * b**2)), sp.S(10) ** 20)
    logs = mpmath.log(1e20) + mpmath.euler + 2 * mpmath.log(2)
    assert abs(energy.value.value + mpmath.log(mpmath.sqrt(mpmath.pi / 1e20) * logs / 4)) < energy.value.error
    assert abs(energy.slope.value - (0.5 - 1 / logs)) < energy.slope.error < 1e-3


@pytest.mark.slow
def test_the_cusp_has_the_slope_that_scaling_gives():
    slope = energy_along(on_square((a**2 - b**3) ** 2), sp.S(10) ** 100).slope
    assert abs(slope.value - 5 / 12) < slope.error < 1e-3


@pytest.mark.parametrize("potential", [(sp.sin(a) - b**2) ** 2, (sp.exp(a * b) - 2) ** 2, sp.sin(9 * a * b) ** 2])
def test_valleys_that_no_polynomial_shows_are_not_followed(potential):
    assert on_square(potential) is None


def test_a_cluster_of_roots_is_taken_apart():
    with flint.ctx.workprec(600):
        roots = [arb(1) / 3 + k * arb(10) ** -40 for k in (-1, 0, 2)]
        found = near_zeros(arb_poly([c.mid() for c in arb_poly.from_roots(roots).coeffs()]), arb(-1), arb(1))
        assert all(abs(x - root) < 1e-80 for x, root in zip(found, roots, strict=True))


def test_an_integral_that_vanishes_on_lines_against_its_closed_form():
    x = sp.Symbol("x", real=True)
    valleys = on_square(Integral((a * b**2 * sp.exp(b * x)) ** 2, (x, 0, 1)))
    assert valleys.planes.zeros == ({0: 2}, {0: 4})
    (found,) = valleys.planes.logs(np.array([1e-30]), np.array([0.7]))
    assert abs(found - math.log(1e-60 * 0.7**4 * math.expm1(1.4) / 1.4)) < valleys.planes.error < 1e-4
    assert on_square(Integral((a * b * (a - b) * x) ** 2 + (a * b) ** 4, (x, 0, 1))) is None
