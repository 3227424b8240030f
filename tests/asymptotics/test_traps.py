"""Models on which the plain rules give a wrong d. Each true value is the prior mass of {Δ ≤ ε}, worked by hand."""

import pytest
import sympy as sp

from tests.support import GAUSSIAN_INPUT, POSITIVE, SYMMETRIC, UNIT, UNIT_INPUT, derived, formula, question, value

CAUCHY_INPUT = "x = Cauchy(0, 1)"
UNIT_SQUARE = "a = Uniform(0, 1); b = Uniform(0, 1)"
HALF_PLANE = "a = Uniform(0, 1); b = Uniform(-1, 1)"

TRAPS = {
    "a tail outweighs a jump": (question(POSITIVE, "y = Uniform(0, w); z = Normal(w*x^2, 1)", CAUCHY_INPUT), 2, 0),
    "small noise outweighs a log": (question(UNIT, "y = w + Gamma(2, 1); z = Normal(w, x)", UNIT_INPUT), 1, 0),
    "a tail outweighs an edge": (question(UNIT, "y = Bernoulli(w); z = Normal(w*x^2, 1)", CAUCHY_INPUT, "w=0"), 2, 0),
    "two jumps meet": (question(UNIT_SQUARE, "y = sign((x - a)*(x - b))", UNIT_INPUT, "a=1/2,b=1/2"), 1, 0),
    "a saddle": (question(SYMMETRIC, "y = x*z > w", "x = Normal(0, 1); z = Normal(0, 1)", "w=0"), 1, 1),
    "two poles of the inputs": (
        question(SYMMETRIC, "y = z > x + w", "x = Gamma(1/4, 1); z = Gamma(1/4, 1)", "w=0"),
        2,
        0,
    ),
    "zeros touch a wall": (question(HALF_PLANE, "y = x > a + b^2", GAUSSIAN_INPUT, "a=0,b=0"), "3/2", 0),
    "a zero is a limit": (question("w = Uniform(0, 2)", "y = Normal(w^2*log(w), 1)", at="w=1"), "1/4", "1/2"),
    "a zero on a diagonal at infinity": (
        question(
            "a = Cauchy(0, 1); b = Normal(a, 1)", "y = Normal(a - b, 1); z = Normal(a/(1 + a^2)^4, 1)", at="a=0,b=0"
        ),
        "4/7",
        0,
    ),
    "J is infinite near one end": (question(UNIT, "y = Normal(x^w, 1)", "x = Pareto(1, 19/10)"), "761/1520", 0),
}


@pytest.mark.parametrize("name", TRAPS)
def test_it_is_declined_or_answered_rightly(name):
    asked, d, loglog = TRAPS[name]
    result = derived(asked)
    if result.status == "proved":
        assert (result.d, result.loglog) == (sp.Rational(d), sp.Rational(loglog))
    else:
        assert result.reason
        assert result.d is None or result.d >= sp.Rational(d)


@pytest.mark.parametrize(
    ("asked", "d", "constant"),
    [
        # Δ ≈ a/2 + a/8.
        (question(UNIT, "y = Bernoulli(w); z = Normal(sqrt(w), 1)", at="w=0"), "1", "log(5/8)"),
        # ∫ (1 - exp(-u²/8)) du/u² over both signs is √(π/2), and the density at the pole is 1/√(2π).
        (question(POSITIVE, "y = Normal(w/x, 1)", GAUSSIAN_INPUT), "1", "-log(4)"),
        # 1/x is a Cauchy variable too, so the pole doubles what the tail gives.
        (question(POSITIVE, "y = Normal(w*x + w/x, 1)", CAUCHY_INPUT), "1", "-log(2*pi)/2"),
        # a + b has the density ½ at 0, however the density of a behaves there.
        (question("a = Beta(1/2, 1); b = Uniform(-1, 1)", "y = Normal(a + b, 1)", at="a=0,b=0"), "1/2", "-log(2*pi)/2"),
        # w = 0 is a zero for each k, and the flattest is k = 2, with the mass ¼.
        (
            question("k = Binomial(2, 1/2); w = Uniform(0, 1)", "y = Normal(w^(k + 1), 1)", at="k=0,w=0"),
            "1/6",
            "-log(gamma(7/6)*sqrt(2)/4)",
        ),
    ],
)
def test_it_is_answered(asked, d, constant, precise):
    result = derived(asked)
    assert (result.status, result.d, result.loglog) == ("proved", sp.Rational(d), 0)
    assert abs(result.constant_value.value - value(formula(constant))) < 1e-20


def test_a_kink_along_a_plane_does_no_harm():
    """Both weights show on the half-plane where the unit is on."""
    inputs = "x = Normal(0, 1); z = Normal(0, 1)"
    result = derived(question("a = Uniform(1, 2); b = Uniform(1, 2)", "y = Normal(max(a*x + b*z, 0), 1)", inputs))
    assert (result.status, result.d) == ("proved", 1)
