"""Models on which the plain rules give a wrong d. Each true value is the prior mass of {Δ ≤ ε}, worked by hand."""

import pytest
import sympy as sp

from derive.errors import InputError
from tests.support import (
    GAUSSIAN_INPUT,
    POSITIVE,
    SYMMETRIC,
    UNIT,
    UNIT_INPUT,
    assert_proved,
    derived,
    question,
)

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
    "a heavy tail along the ray of zeros": (
        question("w = Cauchy(0, 1, size=3)", "y = sign(dot(w, x))", "x = Normal(0, 1, size=3)", "w=[1,0,0]"),
        1,
        0,
    ),
    "inputs with no mass": (
        question(UNIT_SQUARE, "y = Normal(a + b*cos(pi*x), 1)", "x = Mass((1 + (-1)^x)*3/8/2^x, 0, oo)"),
        "1/2",
        0,
    ),
    "a rule that oscillates ever faster": (
        question(POSITIVE, "y = z > sin(w/x^2)", "x = Uniform(0, 1); z = Uniform(-2, 2)"),
        2,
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
        # Only the inputs x = 0, of mass exp(-2), feel w. There Δ ≈ |h|/(2w).
        (question(POSITIVE, "y = Uniform(0, where(x > 0, 1, w))", "x = Poisson(2)", "w=3/2"), "1", "-2 - log(6)"),
        # The mean jumps by π.
        (question(UNIT, "y = Normal(atan(1/(x - w)), 1)", UNIT_INPUT), "1", "log((1 - exp(-pi^2/8))/2)"),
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
    assert_proved(result, d, constant)


def test_a_kink_along_a_plane_does_no_harm():
    """Both weights show on the half-plane where the unit is on."""
    inputs = "x = Normal(0, 1); z = Normal(0, 1)"
    result = derived(question("a = Uniform(1, 2); b = Uniform(1, 2)", "y = Normal(max(a*x + b*z, 0), 1)", inputs))
    assert (result.status, result.d) == ("proved", 1)


def test_two_points_of_a_lattice_with_one_law_are_not_counted_apart():
    """k = 0 and k = 2 merge, so the entropy of the prior, 1.9315, is not the constant."""
    result = derived(question("k = Poisson(3)", "y = Normal((k - 1)^2, 1)"))
    assert result.d == 0
    assert result.constant_value is None or abs(result.constant_value.value - 1.801637) < 1e-6


def test_a_law_scaled_by_zero_is_refused_and_its_hint_works():
    """Half of the prior is an atom, with d(w*) = 0."""
    with pytest.raises(InputError, match="must not be 0"):
        derived(question("s = Bernoulli(1/2); w = s*Normal(0, 1)", "y = Normal(w, 1)"))
    with pytest.raises(InputError, match="must not be 0"):
        derived(question("g = Bernoulli(1/10, size=100); w = g*Normal(0, 1, size=100)", "y = Normal(w, 1)"))
    result = derived(question("s = Bernoulli(1/2); w = where(s == 1, Normal(0, 1), 0)", "y = Normal(w, 1)"))
    assert result.d == sp.Rational(1, 4)
