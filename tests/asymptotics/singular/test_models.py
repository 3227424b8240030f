"""From a model to its learning coefficient. Each value is worked by hand from the generators named beside it."""

import mpmath
import pytest
import sympy as sp

from derive.asymptotics.singular import search
from tests.support import GAUSSIAN_INPUT, SQUARE, derived, formula, question, value

CUBE = SQUARE + "; c = Uniform(-1, 1)"
LINE = "x = Uniform(-1, 1)"
CHANCES = "a = Uniform(0, 1); b = Uniform(0, 1)"


def order(result):
    assert result.status == "proved", result.reason
    return str(result.d), 1 - result.loglog


def mixed(first, second):
    return f"y = Mixture([1 - a, a], [{first}, {second}])"


@pytest.mark.parametrize(
    ("prior", "delta", "expected"),
    [
        # Monomials: the least (1 + power in the prior)/(power in Δ), as often as it occurs.
        (SQUARE, "1 - exp(-a^2*b^2)", ("1/2", 2)),
        (SQUARE, "sin(a*b)^2*(2 + cos(b))", ("1/2", 2)),
        (SQUARE, "abs(a)^(1/2)*b^2", ("1/2", 1)),
        ("a = Uniform(-pi, pi); b = Uniform(-1, 1)", "(1 - cos(a))*b^2", ("1/2", 2)),
        ("a = Beta(1/2, 1/2); b = Uniform(-1, 1)", "a^2*b^2", ("1/4", 1)),
        ("a = Laplace(0, 1); b = Gamma(2, 1)", "a^2*b^4", ("1/2", 2)),
        ("a = Triangular(0, 1, 1/2); b = Uniform(-1, 1)", "a^4*b^2", ("1/2", 2)),
        ("a = Mixture([1/2, 1/2], [0, Uniform(-1, 1)]); b = Uniform(-1, 1)", "a^2*b^2", ("0", 1)),
        # b = a u makes it a⁴u² with a uniform prior.
        ("a = Uniform(0, 1); b = Uniform(-a, a)", "a^2*b^2", ("1/4", 1)),
        # At most two of the three vanish together.
        ("p = Dirichlet([1, 1, 1])", "(p[0]*p[1]*p[2])^2", ("1/2", 2)),
        (CUBE, "log(1 + a^2*b^2 + c^4)", ("3/4", 2)),
        # The cusp, whose zeros keep away from the heavy tail.
        ("a = Cauchy(0, 1); b = Uniform(-1, 1)", "(a^2 - b^3)^2", ("5/12", 1)),
        # The curve meets the square in two corners only.
        (SQUARE, "(a*b - 1)^2", ("1", 1)),
    ],
)
def test_potentials(prior, delta, expected):
    assert order(derived(question(prior, distance=delta))) == expected


@pytest.mark.parametrize(
    ("prior", "output", "inputs", "at", "expected"),
    [
        (SQUARE, "y = Bernoulli(sigmoid(a*b*x))", GAUSSIAN_INPUT, "a=0,b=0", ("1/2", 2)),  # ab
        (SQUARE, "y = Poisson(exp(a*b^2*x))", GAUSSIAN_INPUT, "a=0,b=0", ("1/4", 1)),  # ab²
        (CHANCES, "y = Bernoulli(a*b)", "", "a=0,b=0", ("1", 2)),  # √(ab)
        (CUBE, "y = Normal(c*x + a*tanh(b*x), 1)", LINE, "a=0,b=0,c=0", ("2/3", 1)),  # c + ab, ab³
        (CUBE, "y = Normal(a*tanh(b*x + c), 1)", LINE, "a=0,b=0,c=0", ("1/2", 1)),  # ab, ac
        (CUBE, "y = Normal(a*exp(b*x) - a*exp(c*x), 1)", LINE, "a=0,b=0,c=0", ("1/2", 2)),  # a(b - c)
        (SQUARE, "y = Normal(a*sin(b*x), 2 + b^2)", LINE, "a=0,b=0", ("1/2", 2)),  # ab, b²
        (SQUARE, "y = Density(1/2 + a*b*y/2, -1, 1)", "", "a=0,b=0", ("1/2", 2)),  # ab
        (SQUARE, "y = Density(exp(-(y - a*b)^2/2)/sqrt(2*pi), -oo, oo)", "", "a=0,b=0", ("1/2", 2)),  # ab
        (CHANCES, mixed("Normal(0, 1)", "Normal(b, 1)"), "", "a=0,b=0", ("1/2", 2)),  # ab
        (
            CHANCES,
            "y = Density(((1 - a)*exp(-y^2/2) + a*exp(-(y - b)^2/2))/sqrt(2*pi), -oo, oo)",
            "",
            "a=0,b=0",
            ("1/2", 2),
        ),
        (CHANCES, mixed("Normal(0, 1)", "Normal(0, 1 + b/4)"), "", "a=0,b=0", ("1/2", 2)),  # ab
        # The mean, and a(1 - a)(b - c)².
        (CHANCES + "; c = Uniform(0, 1)", mixed("Poisson(c)", "Poisson(b)"), "", "a=1/2,b=1/2,c=1/2", ("3/4", 1)),
    ],
)
def test_outputs(prior, output, inputs, at, expected):
    assert order(derived(question(prior, output, inputs, at))) == expected


def test_the_whole_zero_set_counts_unless_local():
    asked = question(SQUARE, "y = Normal(a*b^2*x, 1)", GAUSSIAN_INPUT, "a=0,b=1/2")
    assert order(derived(asked, local=True)) == ("1/2", 1)
    whole = derived(asked)
    assert order(whole) == ("1/4", 1)
    (place,) = (step for step in whole.steps if step.statement.startswith("Most singular"))
    assert place.statement.endswith("b = 0")


def test_an_irrational_place_is_reported():
    result = derived(question(CHANCES, distance="((2*a^2 - 1)^2 - (3*b^2 - 1)^3)^2"))
    (place,) = (step for step in result.steps if step.statement.startswith("Most singular"))
    assert [float(x) for x in place.formulas[1::2]] == pytest.approx([2**-0.5, 3**-0.5])


@pytest.mark.parametrize(
    ("asked", "mass"),
    [
        # ∫ exp(-m a²b⁴) over b is 2Γ(5/4)(m a²)^(-1/4), and |a|^(-1/2) has the integral 4.
        (question(SQUARE, distance="a^2*b^4"), "2*gamma(5/4)"),
        (question(CHANCES, distance="(a + b)^2"), "1/2"),
        # The product of two normals has the density ln(1/|t|)/π near 0.
        (question("a = Normal(0, 1); b = Normal(0, 1)", distance="a^2*b^2"), "1/(2*sqrt(pi))"),
        # That of two uniforms has ln(1/|t|)/2, and Δ ≈ t²/24.
        (question(SQUARE, "y = Normal(a*tanh(b*x), 1)", LINE, "a=0,b=0"), "sqrt(24*pi)/4"),
    ],
)
def test_constants(asked, mass):
    assert abs(derived(asked).constant_value.value - value(formula(f"-log({mass})"))) < 1e-20


def test_the_constant_of_the_cusp_against_beta_functions():
    with mpmath.workdps(30):
        s, third = 1 - mpmath.mpf(5) / 6, mpmath.mpf(1) / 3
        line = (mpmath.beta(third, s) + mpmath.beta(0.5, s) + mpmath.beta(third, 0.5)) / 3
        expected = -mpmath.log(mpmath.gamma(mpmath.mpf(5) / 12) / 4 * 2 * line / 4)
        assert abs(derived(question(SQUARE, distance="(a^2 - b^3)^2")).constant_value.value - expected) < 1e-20


@pytest.mark.parametrize(
    ("asked", "truth"),
    [
        # Where |a| > m^(1/4) the integrand is about 1, and that has the mass m^(-1/4).
        (question("a = Cauchy(0, 1); b = Uniform(-1, 1)", distance="a^2*b^2/(1 + a^6)"), "1/4"),
        # The same where a > √(ln m)/2, of the mass m^(-1/8).
        (question("a = Normal(0, 1); b = Uniform(-1, 1)", distance="a^2*b^2*exp(-4*a^2)"), "1/8"),
    ],
)
def test_what_the_tails_decide_is_only_bounded(asked, truth):
    result = derived(asked)
    assert result.status == "bound" and result.d_at_least <= sp.Rational(truth) <= result.d


@pytest.mark.slow
def test_a_component_with_a_heavier_tail_is_not_taken_for_quadratic():
    """With the standard deviation 3, χ² is infinite and Δ grows like a^(9/8)."""
    prior = "a = Uniform(0, 1); b = Uniform(2, 4)"
    result = derived(question(prior, mixed("Normal(0, 1)", "Normal(0, b)"), at="a=0,b=3"))
    assert result.status != "proved" or result.d > sp.S.Half


def test_an_unresolved_chart_gives_a_bound(monkeypatch):
    monkeypatch.setattr(search, "past", lambda *_: None)
    result = derived(question(SQUARE, distance="((b^2 - a^3)^2 - 4*a^5*b - a^7)^2"))
    assert (result.status, result.loglog) == ("bound", None) and "unresolved" in result.reason
    assert 0 < result.d_at_least < sp.Rational(5, 24) <= result.d
