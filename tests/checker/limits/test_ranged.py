"""Integrals and sums without a closed form. Each test names where its expected terms come from."""

import pytest

from derive.checker.judgement import judge

CAUCHY = "1 - integrate(sqrt(1/(1 + y^2)/(1 + (y - h)^2))/pi, (y, -oo, oo))"


def verdicts(template, true, false, *assumptions):
    return [judge(template.format(part), assumptions).verdict for part in (true, false)]


def test_the_hellinger_distance_of_the_cauchy_model():
    """It is J h²/8, and the Fisher information is 1/2."""
    assert judge(f"{CAUCHY} = h^2/16 + O(h^4) as h -> 0+").verdict == "proved"
    assert "should be h^2/16" in judge(f"{CAUCHY} = h^2/8 + O(h^4) as h -> 0+").suggestion


@pytest.mark.parametrize(
    "case",
    [
        ("integrate(exp(-m*(w^2 + w^4)), (w, -oo, oo)) = sqrt(pi/m)*(1 - {} + O(1/m^2)) as m -> oo", "3/(4*m)", "1/m"),
        ("integrate(1/log(t), (t, 2, x)) = x/log(x) {} x/log(x)^2 + O(x/log(x)^3) as x -> oo", "+", "-"),
        ("summation(log(k)/k, (k, 1, n)) = {}*log(n)^2 + O(1) as n -> oo", "1/2", "1"),
    ],
)
def test_common_expansions(case):
    """The fourth moment of a Gaussian, and the series of li(x) and of ∫ ln(k)/k."""
    assert verdicts(*case) == ["proved", "refuted"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    [
        ("integrate(exp(-m*(w^2 - 1)^2), (w, -oo, oo)) ~ sqrt(pi/m){} as m -> oo", "", "/2"),
        ("integrate(exp(-m*t)*sin(t)^(N - 2), (t, 0, pi)) ~ gamma({})/m^(N - 1) as m -> oo", "N - 1", "N", "N > 2"),
        ("integrate(exp(-x^2/2 - g*x^4), (x, -oo, oo)) = sqrt(2*pi)*(1 - {}*g) + O(g^2) as g -> 0+", "3", "1"),
        ("integrate(cos(m*x)/(1 + x^2), (x, 0, 1)) = sin(m)/({}*m) + O(1/m^2) as m -> oo", "2", "1"),
        ("integrate(sin(t)/t, (t, 0, x)) = pi/2 {} cos(x)/x + O(1/x^2) as x -> oo", "-", "+"),
        ("integrate(exp(-x)/(x + h), (x, 0, oo)) ~ {}log(h) as h -> 0+", "-", ""),
        ("summation(exp(-h*k^2), (k, 1, oo)) = sqrt(pi/h)/2 {} 1/2 + O(h) as h -> 0+", "-", "+"),
        ("summation((-1)^k*log(k), (k, 1, n)) = (-1)^n*log(n){} + O(1) as n -> oo", "/2", ""),
    ],
)
def test_each_method(case):
    """By hand: Gaussian and Γ integrals at each peak, the series of Si and E₁, Jacobi's identity and Wallis's."""
    assert verdicts(*case) == ["proved", "refuted"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "claim",
    [
        "integrate(exp(-m*(1 - exp(-w^2/8))), (w, -oo, oo)) ~ sqrt(8*pi/m) as m -> oo",
        "integrate(exp(-m*w^2*(w - 3)^2)/(1 + w), (w, -1/2, 4)) ~ sqrt(pi/m)/3 as m -> oo",
    ],
)
def test_a_formal_expansion_is_no_proof(claim):
    """The first diverges. The second has another peak, which adds a quarter."""
    assert judge(claim).verdict == "refuted"


@pytest.mark.slow
def test_a_trend_that_turns_far_out_refutes_nothing():
    """The limit is 0 by dominated convergence, though the integral stays near 1/100 until m = exp(100)."""
    assert judge("limit(integrate(exp(-m*exp(-1/w)), (w, 0, 1/100)), m, oo) = 0").verdict != "refuted"


@pytest.mark.slow
def test_numbers_speak_where_no_expansion_does():
    """The mass π/2 of the integral escapes to ∞. The sum's constant is Stieltjes's γ₁ = -0.0728158 (DLMF 25.2.5)."""
    escaping = judge("integrate(h/(1 + h^2*y^2)/(1 + 1/y^2), (y, 1, oo)) = o(1) as h -> 0+")
    assert (escaping.verdict, escaping.reason[:14]) == ("undecided", "it looks false")
    assert "1.570" in escaping.reason
    found = judge("summation(log(k)/k, (k, 1, n)) = log(n)^2/2 + o(1) as n -> oo")
    assert (found.verdict, found.reason[:14]) == ("undecided", "it looks false")
    assert "-0.0728158" in found.suggestion
    exponential = "integrate(exp(-t)/t, (t, x, oo)) = -log(x) - euler_gamma + O(x) as x -> 0+"
    assert judge(exponential).verdict == "supported"
