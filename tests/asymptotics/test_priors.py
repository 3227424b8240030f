"""w* on an edge of the prior, priors that vanish or diverge there, priors on lattices, and redundant parameters."""

import mpmath
import pytest
import sympy as sp

from derive.distance.subject import subject_of
from tests.support import (
    GAUSSIAN_INPUT,
    SQUARE,
    UNIT,
    UNIT_INPUT,
    assert_proved,
    bound,
    derived,
    formula,
    question,
    value,
)

UNIT_SQUARE = "a = Uniform(0, 1); b = Uniform(0, 1)"
LINE = "y = Normal(a + b*x, 1)"
COINS = "y = Bernoulli(a); z = Bernoulli(b)"

# Each integral is done by hand with the leading terms of Δ. A regular direction gives √(8π/J), and half of that at a
# wall; ∫ g^(a-1) exp(-C g^γ) dg = Γ(a/γ)/(γ C^(a/γ)); a quadrant holds the share ¼ + asin(ρ)/2π of a Gaussian.
BY_HAND = [
    (question("a = Beta(3, 1); b = Uniform(0, 1)", LINE, GAUSSIAN_INPUT, "a=0,b=1/2"), "2", "-log(48*pi)"),
    (question(UNIT_SQUARE, LINE, UNIT_INPUT, "a=0,b=0"), "1", "-log(8*pi*sqrt(12)/12)"),
    (question("w = Gamma(3, 1)", "y = Cauchy(w, 1)", at="w=0"), "3/2", "-log(8*sqrt(pi))"),
    (question(UNIT_SQUARE, COINS, at="a=0,b=1/2"), "3/2", "-log(2*sqrt(2*pi))"),
    (question("a = Beta(1/2, 1/2); b = Beta(2, 2)", COINS, at="a=0,b=1"), "5/2", "-log(24*sqrt(2/pi))"),
    (question("w = Gamma(2, 1)", "y = Poisson(w)", at="w=0"), "2", "-log(4)"),
    (question(UNIT, "y = Geometric(w)", at="w=1"), "1", "-log(2)"),
    (question(UNIT, "y = Categorical([w^2, 2*w*(1 - w), (1 - w)^2])", at="w=0"), "1", "0"),
    (question(UNIT_SQUARE, "y = Poisson(a + b*x)", UNIT_INPUT, "a=0,b=0"), "2", "-log(8)"),
    (
        question("t = Uniform(0, 1); e = Uniform(0, 1/2)", "y = Flip(sign(x - t), e)", UNIT_INPUT, "t=1/2,e=0"),
        "2",
        "-log(8)",
    ),
    (question("a = Uniform(0, 1/2); b = Uniform(1/2, 1)", "y = a < x < b", UNIT_INPUT, "a=0,b=3/4"), "2", "-log(8)"),
    (question(SQUARE, "y = Normal(abs(a) + b*x, 1)", GAUSSIAN_INPUT, "a=0,b=1/2"), "1", "-log(2*pi)"),
    (question("a = Beta(2, 1); b = Uniform(2, 3)", "y = Uniform(a, b)", at="a=0,b=5/2"), "3", "-log(500)"),
    (
        question("a = Uniform(0, 1); b = Uniform(a, 1)", "y = Normal(a, 1); z = Normal(b, 1)", at="a=1/2,b=1/2"),
        "1",
        "-log(8*pi)",
    ),
    # The affinity is 4w/3 + (1 - w)^(3/2) to first order, so Δ ≈ w/6.
    (question(UNIT, "y = Triangular(0, 1, w)", at="w=0"), "1", "-log(6)"),
    (question("n = Poisson(3)", "y = Normal(n, 1)", at="n=2"), "0", "3 - log(9/2)"),
    (question("n = 1 + Geometric(1/10)", "y = Uniform(0, n)"), "0", "10*log(10) - 9*log(9)"),
    (question("n = Geometric(1/2); s = Uniform(1, 2)", "y = Normal(n, s)", at="n=2,s=3/2"), "1/2", "log(4/sqrt(9*pi))"),
    (question("t = Uniform(0, 5)", "y = x > t", "x = Poisson(2)"), "0", "log(5)"),
    # With redundant parameters, the prior is replaced by the law of the function that matters.
    (question(UNIT_SQUARE, "y = Normal(a + b, 1)"), "1/2", "1/2 - log(8*pi)/2"),
    (question(UNIT_SQUARE, "y = Normal(a + b, 1)", at="a=1/2,b=1/4"), "1/2", "-log(3*sqrt(8*pi)/4)"),
    (question("u = Normal(0, 1); w = Normal(u, 1)", "y = Normal(w, 1)"), "1/2", "(1 - log(2))/2"),
    (
        question("a = Uniform(1, 2); b = Uniform(1, 2)", "y = Normal(a*b, 1)", at="a=3/2,b=3/2"),
        "1/2",
        "-log(sqrt(8*pi)*log(16/9))",
    ),
]


@pytest.mark.parametrize(("asked", "d", "constant"), BY_HAND)
def test_d_and_the_constant(asked, d, constant, precise):
    result = derived(asked)
    assert_proved(result, d, constant)
    assert result.gamma is None or sum(1 / gamma for gamma in result.gamma) == result.d


@pytest.mark.slow
@pytest.mark.parametrize(
    "asked",
    [
        question("a = Beta(1/2, 1); b = Uniform(0, 1)", LINE, UNIT_INPUT, "a=0,b=1/2"),
        question("a = Beta(2, 1); b = Gamma(3, 1)", LINE, UNIT_INPUT, "a=0,b=0"),
        question("a = Density(3*a^2/2, -1, 1); b = Uniform(-1, 1)", LINE, UNIT_INPUT, "a=0,b=0"),
        question("w = Beta(2, 2)", "y = Bernoulli(sigmoid(w*x))", GAUSSIAN_INPUT, "w=0"),
        question("a = Uniform(0, 1/2); b = Uniform(0, 1/2)", "y = Categorical([a, b, 1 - a - b])", at="a=0,b=1/4"),
        question("p = Uniform(0, 1); r = Uniform(1, 3)", "y = Mixture([p, 1 - p], [0, Poisson(r)])", at="p=0,r=2"),
        question("a = Beta(2, 1); s = Uniform(1, 2)", "y = a + Exponential(s)", at="a=0,s=1"),
        question("w = Beta(2, 1/2)", "y = Binomial(100, w)", at="w=1"),
    ],
)
def test_the_constant_against_the_integral_itself(asked, precise):
    result = derived(asked)
    assert result.status == "proved"
    predicted = value(result.d) * mpmath.log(10**16) + result.constant_value.value
    assert abs(bound(asked, "lower", 10**16, digits=7).value - predicted) < 1e-5


def test_a_prior_with_a_logarithmic_pole():
    """∫ -ln|w| exp(-m w²/8) dw/2 ≈ (ln m)/4 × √(8π/m)."""
    result = derived(question("w = Density(-log(abs(w))/2, -1, 1)", "y = Normal(w, 1)", at="w=0"))
    assert (result.status, result.d, result.loglog) == ("proved", sp.S.Half, -1)
    assert abs(result.constant_value.value + mpmath.log(mpmath.pi / 2) / 2) < 1e-14


def test_the_entropy_of_a_poisson_prior():
    result = derived(question("n = Poisson(3)", "y = Normal(n, 1)"))
    masses = [mpmath.exp(-3) * 3**k / mpmath.factorial(k) for k in range(60)]
    assert result.d == 0
    assert abs(result.constant_value.value + sum(p * mpmath.log(p) for p in masses)) < 1e-13


@pytest.mark.parametrize(
    ("asked", "d"),
    [
        (question("n = Poisson(2); a = Uniform(1, 2)", "y = Normal(n*a, 1)"), "(1 - exp(-2))/2"),
        (question("n = Geometric(1/2); a = Uniform(1, 2)", "y = Cauchy((n - 3)*a, 1)"), "(1 - 1/8)/2"),
        (question("n = 1 + Poisson(5); p = Uniform(0, 1)", "y = Binomial(n, p)"), "1/2"),
        (question("t = Uniform(0, 5); m = Uniform(1, 2)", "y = Normal(m*(x > t), 1)", "x = Poisson(2)"), "1/2"),
        (question(SQUARE, "y = Normal(max(a, 0) + b*x, 1)", GAUSSIAN_INPUT, "a=-1/2,b=1/2"), "1/2"),
    ],
)
def test_parts_of_the_prior_in_which_a_parameter_has_no_effect(asked, d):
    """By hand: ½ for each continuous parameter that the law feels, times the prior mass on which it does."""
    result = derived(asked)
    assert result.status == "proved"
    assert sp.simplify(result.d - formula(d)) == 0


@pytest.mark.parametrize(
    ("asked", "true_d"),
    [
        (question(UNIT_SQUARE, "y = Bernoulli(a*b)", at="a=0,b=0"), "1"),
        (question(UNIT_SQUARE, "y = Normal(a + b, 1)", at="a=0,b=0"), "1"),
        (question(UNIT + "; v = Uniform(w, 1)", "y = w < x < v", UNIT_INPUT, "w=1/2,v=1/2"), "1"),
        (question(UNIT_SQUARE, "y = a^2 < x^2 + z^2 < b^2", "x = Normal(0, 1); z = Normal(0, 1)", "a=1/2,b=1/2"), "0"),
        (question("a = Uniform(0, 1); b = Uniform(-1, 1)", "y = Normal(b, sqrt(1 + a^2))", at="a=0,b=0"), "3/4"),
        (question(UNIT_SQUARE, "y = Bernoulli(sqrt(a)); z = Bernoulli(b)", at="a=0,b=1/2"), "5/2"),
        (
            question(
                "a = Uniform(-1, 1); b = Uniform(-1, a^2)", "y = Normal(a, 1); z = x > b", GAUSSIAN_INPUT, "a=0,b=0"
            ),
            "3/2",
        ),
    ],
)
def test_a_trap_on_an_edge_is_declined_or_answered_rightly(asked, true_d):
    """Each true d is the exponent of the prior mass of {Δ ≤ ε}, worked by hand."""
    result = derived(asked)
    assert result.d == sp.Rational(true_d) if result.status == "proved" else result.reason
    assert result.d is None or result.d >= sp.Rational(true_d)


def test_a_mean_of_d_with_no_closed_form_is_estimated():
    """The line z = a x + b misses the unit square if both its ends lie below it, or both above. By mpmath."""
    inputs = "x = Uniform(0, 1); z = Uniform(0, 1)"
    result = derived(question("a = Normal(0, 1); b = Normal(0, 1)", "y = z > a*x + b", inputs))
    with mpmath.workdps(25):
        below = mpmath.quad(lambda b: mpmath.npdf(b) * mpmath.ncdf(-b), [-mpmath.inf, 0])
        above = mpmath.quad(lambda b: mpmath.npdf(b) * mpmath.ncdf(b - 1), [1, mpmath.inf])
        assert result.status == "estimated"
        assert abs(mpmath.mpf(str(result.d)) - 2 * (1 - below - above)) < 1e-18


@pytest.mark.parametrize(
    ("asked", "d", "beside"),
    [
        # J = ∫ x/(1 - w x) dx ≈ ln(1/t), and likewise for the others.
        (question(UNIT, "y = Bernoulli(w*x)", UNIT_INPUT, "w=1"), "1/2", lambda t: {"w": 1 - t}),
        (question(UNIT, "y = Density((1 + w*y)/2, -1, 1)", at="w=1"), "1/2", lambda t: {"w": 1 - t}),
        (question(UNIT_SQUARE, "y = Poisson(a + b*x)", UNIT_INPUT, "a=0,b=1/2"), "1", lambda t: {"a": t, "b": "1/2"}),
    ],
)
def test_a_probability_that_touches_zero_brings_in_a_logarithm(asked, d, beside):
    """Against quadrature of Δ. Its term in t² without a logarithm drops out of the difference of Δ/t² at two t."""
    result = derived(asked)
    assert (result.status, result.d, result.loglog) == ("proved", sp.Rational(d), sp.S.Half)
    first, second = sp.Rational(1, 10**5), sp.Rational(1, 10**7)
    claimed, direct = (
        value(f, **beside(second)) * 10**14 - value(f, **beside(first)) * 10**10
        for f in (result.leading, subject_of(asked).delta.formula)
    )
    assert abs(direct / claimed - 1) < 1e-3


def test_a_rate_that_touches_zero_gently():
    """Δ ≈ ∫ (√(w + x²) - |x|)² dx/2 is of order w^(3/2), by scaling x with √w."""
    result = derived(question(UNIT, "y = Poisson(w + x^2)", GAUSSIAN_INPUT, "w=0"))
    assert (result.status, result.gamma) == ("proved", (sp.Rational(3, 2),))
