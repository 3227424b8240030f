"""The true claims are textbook steps. Each false one fails at the point or for the cause given beside it.

`related` is called directly, so that no search for a counterexample hides an unsound argument.
"""

import pytest

from derive.checker import meaning
from derive.checker.calculus import related
from derive.checker.judgement import judge

N = ("n integer", "n >= 1")
Z = "integrate(exp(-b*x^2 - x^4), (x, -oo, oo))"


def slow(*row):
    return pytest.param(*row, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("claim", "assumptions", "argument"),
    [
        (f"{Z} = 2*integrate(exp(-b*x^2 - x^4), (x, 0, oo))", (), "folded"),
        (f"log({Z}) = log(integrate(exp(-u^2 - u^4/b^2), (u, -oo, oo))) - log(b)/2", ("b > 0",), "is changed to"),
        ("integrate(exp(-b*x^2)/(1 + x^4), (x, 0, oo)) < sqrt(pi/b)/2", ("b > 0",), "at most 1"),
        ("integrate(exp(-x^2/2 - b*x^4), (x, -oo, oo)) >= sqrt(2*pi)*exp(-3*b)", ("b > 0",), "Jensen"),
        ("summation(sqrt(n - k), (k, 0, n)) = summation(sqrt(k), (k, 1, n))", N, "reversed"),
        ("summation(harmonic(k), (k, 1, n)) = (n + 1)*harmonic(n) - n", N, "induction"),
        ("summation(exp(-b*k^2), (k, 1, oo)) <= sqrt(pi/b)/2", ("b > 0",), "bounded by an integral"),
        slow("product(1 - k/m, (k, 1, n - 1)) <= exp(-n*(n - 1)/(2*m))", (*N, "m >= n"), "logarithms"),
        slow("integrate(exp(-t^3), (t, x, oo)) <= exp(-x^3)/(3*x^2)", ("x > 0",), "differentiating"),
        slow(
            "integrate(z*exp(-z^2/2)*tanh(b*z), (z, -oo, oo)) = b*integrate(exp(-z^2/2)/cosh(b*z)^2, (z, -oo, oo))",
            ("b > 0",),
            "by parts",
        ),
        slow(
            "integrate(integrate(exp(-b*x^2*y^4)/(1 + x*y), (x, 0, 1)), (y, 0, 1))"
            " = integrate(integrate(exp(-b*x^2*y^4)/(1 + x*y), (y, 0, 1)), (x, 0, 1))",
            ("b > 0",),
            "Fubini",
        ),
    ],
)
def test_a_true_step_is_proved(claim, assumptions, argument):
    assert argument in related(*meaning.claim(claim, assumptions))


@pytest.mark.parametrize(
    ("claim", "assumptions"),
    [
        slow("integrate(exp(-t^4), (t, 0, x)) >= 0", ()),  # x = -1
        slow("integrate(exp(-t^4), (t, 0, x)) > 0", ("x >= 0",)),  # x = 0
        ("integrate(exp(-x^4), (x, -1, 1)) = integrate(2*u*exp(-u^8), (u, -1, 1))", ()),  # u² is not one-to-one
        ("integrate(exp(x^3)/x, (x, -1, 1)) = integrate((exp(x^3) - exp(-x^3))/x, (x, 0, 1))", ()),  # a pole
        ("summation(1/k - 1/(k + 1), (k, 1, oo)) = summation(1/k, (k, 1, oo)) - summation(1/k, (k, 2, oo))", ()),
        slow(
            "integrate(exp(-x^4 - b^2*x^2), (x, -oo, oo)) = integrate(exp(-u^4/b^4 - u^2), (u, -oo, oo))/b", ("b != 0",)
        ),
        slow("summation(k^k, (k, 1, n)) >= 2 - m", (*N, "m integer", "n >= m", "m >= 0")),  # n = 1, m = 0
        slow("summation(1/k, (k, 1, n)) < 1 + log(n)", N),  # n = 1
        slow("integrate(exp(-b*x)/(2 + x), (x, 0, oo)) < oo", ("b >= 0",)),  # b = 0
        slow(  # -π/4 and π/4
            "integrate(integrate((x^2 - y^2)/(x^2 + y^2)^2, (x, 0, 1)), (y, 0, 1))"
            " = integrate(integrate((x^2 - y^2)/(x^2 + y^2)^2, (y, 0, 1)), (x, 0, 1))",
            (),
        ),
        slow(  # 1/2 or more, and 0, at b = 0
            "diff(integrate(b^3*exp(-b^2*x)/(1 + exp(-x^2)), (x, 0, oo)), b)"
            " = integrate((3*b^2 - 2*b^4*x)*exp(-b^2*x)/(1 + exp(-x^2)), (x, 0, oo))",
            (),
        ),
    ],
)
def test_a_false_step_is_not(claim, assumptions):
    assert related(*meaning.claim(claim, assumptions)) is None


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("summation(exp(-40)*40^k/factorial(k), (k, 0, 3000)) > 0.999", "proved"),
        slow(f"diff({Z}, b) = -integrate(x^2*exp(-b*x^2 - x^4), (x, -oo, oo))", "proved"),
        slow(f"diff({Z}, b) = integrate(x^2*exp(-b*x^2 - x^4), (x, -oo, oo))", "refuted"),
        slow(f"diff(log({Z}), b, 2) >= 0", "proved"),
    ],
)
def test_verdict(claim, verdict):
    assert judge(claim).verdict == verdict
