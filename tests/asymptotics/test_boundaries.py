"""Deterministic rules. d counts the independent ways in which the boundary can move, weighted by prior mass."""

import mpmath
import pytest
import sympy as sp

from derive.distance.subject import subject_of
from numeric.evaluate import values_at
from tests.support import GAUSSIAN_INPUT, derived, formula, question, value

PLANE = "x = Uniform(-1, 1); z = Uniform(-1, 1)"
DISC = "a = Uniform(-1/4, 1/4); b = Uniform(-1/4, 1/4); r = Uniform(1/4, 1/2)"
IN_DISC = "(x - a)^2 + (z - b)^2 < r^2"


@pytest.mark.parametrize(
    ("prior", "rule", "inputs", "d"),
    [
        (DISC, IN_DISC, PLANE, "3"),
        (DISC + "; e = Uniform(1/10, 1/5)", f"Flip({IN_DISC}, e)", PLANE, "3 + 1/2"),
        ("a = Uniform(1/4, 1/2); b = Uniform(1/4, 1/2)", "x^2/a^2 + z^2/b^2 < 1", PLANE, "2"),
        ("a = Uniform(0, 1); b = Uniform(0, 1)", "x < a and z < b", PLANE, "2"),
        ("a = Uniform(1/4, 1/2); p = Uniform(0, 1)", "z > a*sin(3*x + p)", PLANE, "2"),
        ("a = Uniform(1, 2); b = Uniform(1, 2)", "z < a*exp(-b*x)", "x = Exponential(1); z = Exponential(1)", "2"),
        ("a = Uniform(1, 2); b = Uniform(1, 2)", "sign(a*x + b*z)", PLANE, "1"),
        ("a = Uniform(0, 1); t = Uniform(0, 1)", "z > t + a*x", "x = Poisson(2); z = Normal(0, 1)", "2"),
        # Three real roots, where 4a³ + 27b² < 0, pin both parameters. That has the prior mass 2√3/45.
        ("a = Uniform(-1, 1); b = Uniform(-1, 1)", "sign(x^3 + a*x + b)", GAUSSIAN_INPUT, "1 + 2*sqrt(3)/45"),
        # The circle leaves the square at r = √2.
        ("r = Uniform(1, 2)", "x^2 + z^2 < r^2", PLANE, "sqrt(2) - 1"),
    ],
)
def test_d(prior, rule, inputs, d):
    result = derived(question(prior, f"y = {rule}", inputs))
    assert result.status == "proved"
    assert sp.simplify(result.d - formula(d)) == 0


@pytest.mark.parametrize(
    ("asked", "d", "constant"),
    [
        # Δ is the area between the circles over 4, so each radius has Δ ≈ π r |h|/2.
        (
            question("r = Uniform(1/4, 1/2); s = Uniform(1/2, 1)", "y = r^2 < x^2 + z^2 < s^2", PLANE, "r=1/3,s=3/4"),
            "2",
            "-log(512/pi^2)",
        ),
        # Δ = |t - t*|/π, and the prior's density is 1/2π.
        (
            question("t = Uniform(0, 2*pi)", "y = sign(cos(t)*x + sin(t)*z)", "x = Normal(0, 1); z = Normal(0, 1)"),
            "1",
            "0",
        ),
        # The roots are -1 and 2, with ∂(a, b)/∂(roots) = 3, and each has Δ ≈ |shift|/6.
        (
            question(
                "a = Uniform(1, 3); b = Uniform(0, 3/2)", "y = sign(x^2 - b*x - a)", "x = Uniform(-3, 3)", "a=2,b=1"
            ),
            "2",
            "-log(144)",
        ),
    ],
)
def test_the_constant_by_hand(asked, d, constant, precise):
    result = derived(asked)
    assert (result.status, result.d) == ("proved", sp.Rational(d))
    assert abs(result.constant_value.value - value(formula(constant))) < 1e-20


def test_the_leading_term_of_a_disc_against_the_area_that_it_sweeps():
    """The rim moves outwards by h_r + h_a cos φ + h_b sin φ."""
    result = derived(question(DISC, f"y = {IN_DISC}", PLANE, "a=0,b=0,r=1/3"))
    h = sp.Rational(1, 10**9)
    turn = mpmath.acos(-1 / mpmath.mpf(5))
    swept = mpmath.quad(lambda phi: abs(1 + 5 * mpmath.cos(phi)) / 3, [-mpmath.pi, -turn, turn, mpmath.pi])
    assert abs(value(result.leading, a=3 * h, b=4 * h, r=sp.Rational(1, 3) + h) * 4 * 10**9 / swept - 1) < 1e-6


def test_a_curved_rule_on_gaussian_inputs_is_not_taken_for_a_linear_one():
    """The squared radius is exponential, so Δ = |exp(-r²/2) - exp(-r*²/2)|."""
    asked = question("r = Uniform(1, 2)", "y = x^2 + z^2 < r^2", "x = Normal(0, 1); z = Normal(0, 1)", "r=1")
    (r,) = subject_of(asked).point
    (found,) = values_at(subject_of(asked).delta.formula, [{r: sp.S(2)}], 4)
    assert abs(found - (mpmath.exp(-0.5) - mpmath.exp(-2))) < 1e-3
