"""Each closed form is compared with mpmath's quadrature or summation at one point. Divergence is by hand."""

import mpmath as mp
import pytest
import sympy as sp

from derive.checker.balls import ball
from derive.checker.calculus import closed
from derive.checker.meaning import term
from derive.checker.terms import Undefined

ASSUMPTIONS = ("a > 0", "0 < q < 1", "n integer", "n >= 1")
A, Q, N = 1.5, 0.25, 5
HALF_LINE, LINE = [0, 1, 10, mp.inf], [-mp.inf, -10, 0, A, 10, mp.inf]


def value(text):
    side, facts = term(text, ASSUMPTIONS)
    return closed(side.value, facts).value


def at_point(text):
    found = value(text)
    point = {s: sp.Rational({"a": A, "q": Q, "n": N}[s.name]) for s in found.free_symbols}
    return float(ball(found, point))


@pytest.mark.parametrize(
    ("body", "ends", "f", "cuts"),
    [
        ("x^(a - 1)*exp(-x)*log(x)", "0, oo", lambda x: x ** (A - 1) * mp.exp(-x) * mp.log(x), HALF_LINE),
        ("x^a*(1 - x)^q*log(1 - x)", "0, 1", lambda x: x**A * (1 - x) ** Q * mp.log(1 - x), [0, 1]),
        ("exp(-abs(x) - abs(x - a))", "-oo, oo", lambda x: mp.exp(-abs(x) - abs(x - A)), LINE),
        ("exp(-x^2)*erfc(a*x + q)", "-oo, oo", lambda x: mp.exp(-(x**2)) * mp.erfc(A * x + Q), LINE),
        ("(exp(-x) - exp(-a*x))/x", "0, oo", lambda x: (mp.exp(-x) - mp.exp(-A * x)) / x, HALF_LINE),
        ("(1 - cos(x))*exp(-a*x)/x^2", "0, oo", lambda x: mp.sinc(x / 2) ** 2 / 2 * mp.exp(-A * x), HALF_LINE),
        ("(1 - (1 - x)^n)/x", "0, 1", lambda x: (1 - (1 - x) ** N) / x, [0, 1]),
        ("x^4*exp(a*x)/(exp(a*x) - 1)^2", "0, oo", lambda x: x**4 / (2 * mp.sinh(A * x / 2)) ** 2, HALF_LINE),
        ("x*log(1 + q*exp(-x))", "0, oo", lambda x: x * mp.log1p(Q * mp.exp(-x)), HALF_LINE),
        ("sqrt(1 - x^2)/(1 + a - x)", "-1, 1", lambda x: mp.sqrt(1 - x**2) / (1 + A - x), [-1, 1]),
        # The usual antiderivatives of these two jump inside the range.
        ("1/(2 + cos(x))", "0, 4*pi", lambda x: 1 / (2 + mp.cos(x)), mp.linspace(0, 4 * mp.pi, 5)),
        ("sqrt(1 - cos(x))", "0, 4*pi", lambda x: mp.sqrt(1 - mp.cos(x)), mp.linspace(0, 4 * mp.pi, 5)),
    ],
)
def test_integral(body, ends, f, cuts):
    assert at_point(f"integrate({body}, (x, {ends}))") == pytest.approx(float(mp.quad(f, cuts)), rel=1e-9)


@pytest.mark.parametrize(
    ("body", "ends", "f", "terms"),
    [
        ("k^2*q^k", "1, n", lambda k: k**2 * Q**k, range(1, N + 1)),
        ("k^2*a^k/factorial(k)", "0, oo", lambda k: k**2 * A**k / mp.factorial(k), range(60)),
        ("k*binomial(k + a - 1, k)*q^k", "0, oo", lambda k: k * mp.binomial(k + A - 1, k) * Q**k, range(60)),
        ("q^abs(k)*cos(a*k)", "-oo, oo", lambda k: Q ** abs(k) * mp.cos(A * k), range(-60, 60)),
        (
            "binomial(n, k)*sqrt(q^k*a^(n - k))",
            "0, n",
            lambda k: mp.binomial(N, k) * Q ** (k / 2) * A ** ((N - k) / 2),
            range(6),
        ),
        ("a^k*sin(q*k)/factorial(k)", "2, oo", lambda k: A**k * mp.sin(Q * k) / mp.factorial(k), range(2, 60)),
        ("k*factorial(k)", "1, n", lambda k: k * mp.factorial(k), range(1, N + 1)),
        ("1/(k*(k + a))", "1, n", lambda k: 1 / (k * (k + A)), range(1, N + 1)),
        ("q^k/k^a", "1, oo", lambda k: Q**k / k**A, range(1, 60)),
        ("k", "3, n - 4", lambda k: k, range(0)),
    ],
)
def test_sum(body, ends, f, terms):
    assert at_point(f"summation({body}, (k, {ends}))") == pytest.approx(float(mp.fsum(map(f, terms))), rel=1e-12)


def test_product():
    assert at_point("product(1 + a/k, (k, 1, n))") == pytest.approx(float(mp.fprod(1 + A / k for k in range(1, N + 1))))


@pytest.mark.parametrize(
    "text", ["integrate(1/x^2, (x, -1, 1))", "summation(2^k, (k, 0, oo))", "summation(1/(k*log(k)), (k, 2, oo))"]
)
def test_a_formula_is_not_continued_to_where_it_diverges(text):
    assert value(text) == sp.oo


@pytest.mark.parametrize(
    "text", ["integrate(1/x, (x, -1, 2))", "integrate(x/(1 + x^2), (x, -oo, oo))", "summation((-1)^k, (k, 0, oo))"]
)
def test_there_are_no_principal_values_or_means(text):
    with pytest.raises(Undefined):
        value(text)


@pytest.mark.slow
def test_terms_that_do_not_cancel_have_no_finite_part():
    assert value("integrate((exp(-x) - 2*exp(-2*x))/x, (x, 0, oo))") == -sp.oo
