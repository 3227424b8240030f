"""Claims with O, o and ~. Expected series are Taylor's and Stirling's, and those of the DLMF, worked by hand."""

import pytest

from derive.checker.judgement import judge

UNIT = "0 < p < 1"
STIRLING = "factorial(n) = sqrt(2*pi*n)*(n/e)^n*(1 + {} + O(1/n^2)) as n -> oo"


@pytest.mark.parametrize(
    ("template", "true", "false", "assumptions"),
    [
        ("log(1 + x) = x - x^2/2 + {}(x^3) as x -> 0", "O", "o", []),
        ("1 - sqrt(p*(p + h)) - sqrt((1 - p)*(1 - p - h)) ~ h^2/({}*p*(1 - p)) as h -> 0", "8", "4", [UNIT]),
        (STIRLING, "1/(12*n)", "1/(6*n)", []),
        ("log(factorial(n)) = n*log(n) - n + O({}) as n -> oo", "log(n)", "1", []),
        ("binomial(2*n, n) ~ 4^n/sqrt({}*n) as n -> oo", "pi", "2*pi", []),
        ("gamma(n + a)/gamma(n + b) ~ n^({}) as n -> oo", "a - b", "b - a", []),
        ("erfc(x) = exp(-x^2)/(x*sqrt(pi))*(1 {} 1/(2*x^2) + O(x^-4)) as x -> oo", "-", "+", []),
        ("acos(1 - h) = sqrt(2*h) + O(h^{}) as h -> 0+", "(3/2)", "2", []),
        ("1 - (1 + abs(h)/2)*exp(-abs(h)/2) = h^2/8 + O(h^{}) as h -> 0", "3", "4", []),
        ("sqrt(x^2 + x^4) ~ x as x -> {}", "0+", "0", []),
        ("n^(1/n) = 1 + O({}/n) as n -> oo", "log(n)", "log(log(n))", []),
        ("x*sin(1/x) = {}(x) as x -> 0", "O", "o", []),
        ("sin(pi*sqrt(n^2 + 1)) = {}(1/n) as n -> oo", "O", "o", ["n integer"]),
        ("(1 - 1/n)^n {} 1/e as n -> oo", "<", ">", []),
        ("exp(n + {}(1)) ~ exp(n) as n -> oo", "o", "O", []),
        ("m*log(m) = m^(1 + {}) as m -> oo", "o(1)", "O(1/log(m))", []),
        ("besselk(0, x) = -log(x/2) {} euler_gamma + o(1) as x -> 0+", "-", "+", []),
        ("lambertw(x) = log(x) - {} + o(1) as x -> oo", "log(log(x))", "1", []),
    ],
)
def test_a_slip_turns_a_proof_into_a_refutation(template, true, false, assumptions):
    assert judge(template.format(true), assumptions).verdict == "proved"
    assert judge(template.format(false), assumptions).verdict == "refuted"


@pytest.mark.parametrize(
    ("claim", "repair"),
    [
        ("log(1 + x) = x + x^2/2 + O(x^3) as x -> 0", "The term x^2/2 should be -x^2/2"),
        ("sin(x) = x + O(x^4) as x -> 0", "Add the term -x^3/6"),
        ("1 - cos(x) ~ x^2 as x -> 0", "Write ~ x^2/2"),
        ("abs(x) ~ x as x -> 0", "It holds as x -> 0+"),
    ],
)
def test_repair(claim, repair):
    assert repair in judge(claim).suggestion


def test_the_witness_is_in_the_case_that_fails():
    found = judge("x^a = o(x) as x -> 0+", ["a > 0"])
    assert found.verdict == "refuted"
    assert 0 < found.counterexample["a"] <= 1
    assert "a > 1" in found.suggestion


@pytest.mark.parametrize(
    ("claim", "assumptions", "verdict"),
    [
        ("limit(x^x, x, 0+) = 1", [], "proved"),
        ("limit(exp(-1/x), x, 0+) = 0", [], "proved"),
        ("limit(exp(-1/x), x, 0) = 0", [], "refuted"),
        ("limit(sin(pi*n), n, oo) = 0", ["n integer"], "proved"),
        ("limit(sin(pi*x), x, oo) = 0", [], "refuted"),
        ("limit((-1)^n, n, oo) = 1", ["n integer"], "refuted"),
        ("limit(log(exp(a*m) + exp(b*m))/m, m, oo) = max(a, b)", [], "proved"),
        ("limit((x^a - 1)/a, a, 0) = log(x)", ["x > 0"], "proved"),
        ("limit(log(m)/log(log(m)), m, oo) = oo", [], "proved"),
    ],
)
def test_limit(claim, assumptions, verdict):
    assert judge(claim, assumptions).verdict == verdict
