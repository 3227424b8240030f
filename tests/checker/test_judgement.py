"""The true claims are textbook results, named beside them. The false ones say where they fail."""

import mpmath
import pytest
import sympy as sp

from derive.checker.judgement import judge
from derive.errors import InputError

WHOLE = "n integer, n >= 1"


@pytest.mark.parametrize(
    ("claim", "assume", "argument"),
    [
        ("1/(x*(x + 1)) = 1/x - 1/(x + 1)", "", "exact algebra"),  # partial fractions
        ("abs(x*y) = abs(x)*abs(y)", "", "exact algebra"),
        ("gamma(x)*gamma(1 - x) = pi/sin(pi*x)", "0 < x < 1", "exact algebra"),  # Euler's reflection formula
        ("p + q = p*q", "1/p + 1/q = 1", "exact algebra"),  # conjugate exponents
        ("3*x*y*z <= x^3 + y^3 + z^3", "x, y, z >= 0", "polynomials"),  # the arithmetic and geometric means
        ("digamma(x) < log(x) - 1/(2*x)", "x > 0", "bounds on log and polygamma"),  # Binet's formula
        ("(1 + u)*log(1 + u) - u >= u^2/(2 + 2*u/3)", "u >= 0", "derivative"),  # from Bennett to Bernstein
        ("atan(x) + atan(1/x) = pi/2", "x > 0", "derivative in x is 0"),  # complementary angles
        ("erfc(x) <= exp(-x^2)", "x >= 0", "derivative"),  # Chernoff's bound
        ("acos(x)/pi >= 0.878*(1 - x)/2", "-1 <= x <= 1", "interval"),  # Goemans and Williamson's 0.87856
        ("factorial(n) >= sqrt(2*pi*n)*(n/e)^n", WHOLE, "induction"),  # Stirling
        ("binomial(2*n, n) >= 4^n/(2*n + 1)", WHOLE, "induction"),  # the largest of 2n + 1 terms
        ("exp(pi) > pi^e", "", "ball arithmetic"),  # 23.14 and 22.46
        ("acos(1 - 1/10^7) > 0", "", "ball arithmetic"),  # SymPy at times calls it 0
        ("(x^2 - 1)/(x - 1) = x + 1", "", "exact algebra"),  # a removable singularity is passed over
    ],
)
def test_a_proof_gives_its_argument(claim, assume, argument):
    found = judge(claim, [assume] if assume else [])
    assert (found.verdict, found.counterexample) == ("proved", None)
    assert argument in found.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("claim", "assume", "fails"),
    [
        ("x^2 > 0", "", lambda x: x == 0),
        ("(x^2 - 2)^2 > 0", "", lambda x: x**2 == 2),
        ("2^n >= n^2", WHOLE, lambda n: n == 3),
        ("abs(x - 1/3) > 1/10^9", "x > 0", lambda x: abs(3 * x - 1) <= sp.Rational(3, 10**9)),
        ("exp(x) <= 1 + x + x^2", "x <= 1.8", lambda x: 1.7932 < x <= sp.Rational(9, 5)),  # mpmath's root is 1.79328
        ("acos(x)/pi >= 0.879*(1 - x)/2", "-1 <= x <= 1", lambda x: mpmath.acos(x) / mpmath.pi < 0.4395 * (1 - x)),
        ("log(log(x)) < 10", "x > 2", lambda x: mpmath.log(x.doit().p) >= mpmath.exp(10)),
        ("x*sin(1/x) < x", "0 < x < 1/1000", lambda x: sp.sin(1 / x) == 1),
        ("abs(sin(n)) > 1/10^9", WHOLE, lambda n: abs(mpmath.sin(int(n))) < 1e-9),
        ("erf(x) = 1", "x > 1000", lambda x: x > 1000),  # erf never reaches 1
        ("log(x^2) = 2*log(x)", "", lambda x: x < 0),
        ("(-1)^n*(-1)^n = 1", "", lambda n: not n.is_integer),
        ("exp(pi*sqrt(163)) = 262537412640768744", "", lambda: True),  # short by 7.5e-13
    ],
)
def test_a_witness_lies_where_the_claim_fails(claim, assume, fails):
    found = judge(claim, [assume] if assume else [])
    assert found.verdict == "refuted"
    assert fails(**found.counterexample)


@pytest.mark.parametrize(
    ("claim", "assume", "told"),
    [
        ("log(log(log(x))) < 10", "x > 20", "as x -> oo"),  # it grows without bound
        ("cos(x) != x", "", "x = 0.73908513321516"),  # mpmath.findroot
    ],
)
def test_a_claim_is_refuted_where_no_witness_can_be_written(claim, assume, told):
    found = judge(claim, [assume] if assume else [])
    assert (found.verdict, found.counterexample) == ("refuted", None)
    assert told in found.reason


@pytest.mark.parametrize(
    ("claim", "assume", "repair"),
    [
        ("(a - b)^2 = a^2 + 2*a*b + b^2", "", "2*a*b on the right changed in sign"),
        ("diff(sqrt(x), x) = 1/sqrt(x)", "x > 0", "times 1/2"),
        ("log(sqrt(2*pi*s)) = log(s)/2", "s > 0", "log(2*pi)/2 added"),
        ("summation(k^2*exp(-r)*r^k/k!, (k, 0, oo)) = r^2", "r > 0", "with r added"),
        ("sqrt(x^2) = x", "", "if x >= 0 is assumed"),
        ("integrate(exp(-a*x), (x, 0, oo)) = 1/a", "", "if a > 0 is assumed"),
        ("log(1 + x) >= x", "x > 0", "with <= in place of >="),
        ("1/3 + 1/6 = 5/9", "", "with 1/2 on the right"),
    ],
)
def test_a_simple_slip_is_named(claim, assume, repair):
    assert repair in judge(claim, [assume] if assume else []).suggestion


@pytest.mark.slow
def test_support_says_what_was_searched():
    """Young's inequality, for which no proof is found."""
    found = judge("a*b <= a^p/p + b^q/q", ["a, b > 0", "p > 1", "1/p + 1/q = 1"])
    assert found.verdict == "supported"
    assert all(part in found.reason for part in ("edges", "scales", "ordering", "least gap"))


@pytest.mark.parametrize(
    ("claim", "assume", "cause"),
    [
        ("x = x + 1", "x > 1, x < 0", "contradict"),
        ("n = 0", "n integer, 0 < n < 1", "contradict"),
        ("x = 2", "exp(x) < 0", "contradict"),
        ("sqrt(-1 - x^2) = sqrt(-1 - x^2)", "", "no point"),
        ("log(x) = log(x)", "x < 0", "no point"),
        ("1/0 = 1/0", "", "no point"),
    ],
)
def test_an_empty_claim_is_refused_and_not_proved(claim, assume, cause):
    with pytest.raises(InputError, match=cause):
        judge(claim, [assume] if assume else [])
