"""Seeded integrals and sums, each as text and as a function for mpmath, which shares no code with the checker."""

from collections.abc import Callable
from fractions import Fraction
from random import Random
from typing import NamedTuple

import mpmath as mp

ASSUMPTIONS = ("a > 0", "b > 0", "n integer", "n >= 0")
_POSITIVE = {
    "x": lambda x, a, b, n: x,
    "x^2": lambda x, a, b, n: x**2,
    "x^a": lambda x, a, b, n: x**a,
    "x^(b - 1/2)": lambda x, a, b, n: x ** (b - 0.5),
    "1/sqrt(x)": lambda x, a, b, n: x**-0.5,
    "log(x)": lambda x, a, b, n: mp.log(x),
    "log(1 + x)": lambda x, a, b, n: mp.log1p(x),
    "1/(a + x)": lambda x, a, b, n: 1 / (a + x),
    "(1 - exp(-a*x))/x": lambda x, a, b, n: -mp.expm1(-a * x) / x,
}
_ANYWHERE = {
    "x": lambda x, a, b, n: x,
    "(x - a)^2": lambda x, a, b, n: (x - a) ** 2,
    "abs(x - a)": lambda x, a, b, n: abs(x - a),
    "max(x, b)": lambda x, a, b, n: max(x, b),
    "cos(a*x)": lambda x, a, b, n: mp.cos(a * x),
    "sin(b*x + 1)": lambda x, a, b, n: mp.sin(b * x + 1),
    "erf(a*x)": lambda x, a, b, n: mp.erf(a * x),
    "exp(-x/4)": lambda x, a, b, n: mp.exp(-x / 4),
}
_ON_HALF_LINE = {
    "exp(-b*x)": lambda x, a, b, n: mp.exp(-b * x),
    "exp(-b*x^2)": lambda x, a, b, n: mp.exp(-b * x**2),
    "exp(-b*x - a/x)": lambda x, a, b, n: mp.exp(-b * x - a / x),
    "x/(exp(b*x) - 1)": lambda x, a, b, n: x / mp.expm1(b * x),
    "1/(exp(b*x) + 1 + a)": lambda x, a, b, n: 1 / (mp.exp(b * x) + 1 + a),
    "1/cosh(b*x)^2": lambda x, a, b, n: mp.cosh(b * x) ** -2,
    "x^2/sinh(b*x)^2": lambda x, a, b, n: (x / mp.sinh(b * x)) ** 2,
    "log(1 + exp(-b*x))": lambda x, a, b, n: mp.log1p(mp.exp(-b * x)),
    "1/(b + x)^9": lambda x, a, b, n: (b + x) ** -9,
    "1/(1 + b*x^2)^5": lambda x, a, b, n: (1 + b * x**2) ** -5,
}
_ON_LINE = {
    "exp(-b*x^2 + x)": lambda x, a, b, n: mp.exp(-b * x**2 + x),
    "exp(-(1 + b)*abs(x))": lambda x, a, b, n: mp.exp(-(1 + b) * abs(x)),
    "1/cosh(x)": lambda x, a, b, n: 1 / mp.cosh(x),
}
_ON_UNIT = {
    "(1 - x)^b": lambda x, a, b, n: (1 - x) ** b,
    "(1 - x)^n": lambda x, a, b, n: (1 - x) ** n,
    "sqrt(1 - x^2)": lambda x, a, b, n: mp.sqrt(1 - x**2),
    "sqrt(x*(1 - x))": lambda x, a, b, n: mp.sqrt(x * (1 - x)),
    "(1 - x^b)/(1 - x)": lambda x, a, b, n: (1 - x**b) / (1 - x) if x != 1 else b,
    "sin(pi*x)^2": lambda x, a, b, n: mp.sin(mp.pi * x) ** 2,
}
_TERMS = {
    "x": lambda x, a, b, n: x,
    "(x - a)^2": lambda x, a, b, n: (x - a) ** 2,
    "(-1)^x": lambda x, a, b, n: (-1) ** x,
    "1/(x + 1)": lambda x, a, b, n: 1 / mp.mpf(x + 1),
    "1/(2*x + 1)": lambda x, a, b, n: 1 / mp.mpf(2 * x + 1),
    "1/(x + a)^2": lambda x, a, b, n: (x + a) ** -2,
    "cos(a*x)": lambda x, a, b, n: mp.cos(a * x),
    "abs(x - 2)": lambda x, a, b, n: abs(x - 2),
    "min(x, n)": lambda x, a, b, n: min(x, n),
    "binomial(x + a, x)": lambda x, a, b, n: mp.binomial(x + a, x),
    "sqrt(2^(-x))": lambda x, a, b, n: mp.sqrt(2) ** -x,
}
_OF_SERIES = {
    "exp(-b*x)": lambda x, a, b, n: mp.exp(-b * x),
    "(b/(1 + b))^x": lambda x, a, b, n: (b / (1 + b)) ** x,
    "b^x/factorial(x)": lambda x, a, b, n: b**x / mp.factorial(x),
    "b^x/factorial(2*x + 1)": lambda x, a, b, n: b**x / mp.factorial(2 * x + 1),
}
_OF_FINITE_SUMS = {
    "1": lambda x, a, b, n: 1,
    "b^x": lambda x, a, b, n: b**x,
    "binomial(n, x)": lambda x, a, b, n: mp.binomial(n, x),
    "binomial(n, x)*a^x*b^(n - x)": lambda x, a, b, n: mp.binomial(n, x) * a**x * b ** (n - x),
    "binomial(n, x)*binomial(b, x)": lambda x, a, b, n: mp.binomial(n, x) * mp.binomial(b, x),
}
_FAMILIES = (
    ("integrate", (0,), "oo", _ON_HALF_LINE, _POSITIVE | _ANYWHERE),
    ("integrate", (0,), "oo", _ON_HALF_LINE, _POSITIVE),
    ("integrate", (-mp.inf,), "oo", _ON_LINE, _ANYWHERE),
    ("integrate", (0,), "1", _ON_UNIT, _POSITIVE),
    ("summation", (0, 1, 3), "oo", _OF_SERIES, _TERMS),
    ("summation", (0, 1, 2), "n", _OF_FINITE_SUMS, _TERMS),
)
_DIGITS, _TERMS_TAKEN, _RELIABLE = 20, 600, 1e-13


class Draw(NamedTuple):
    text: str
    point: dict[str, Fraction]
    reference: Callable[[], mp.mpf | None]
    """None if mpmath does not trust its own value."""


def draw(seed: int) -> Draw:
    random = Random(seed)
    kind, lows, high, weights, factors = random.choice(_FAMILIES)
    chosen = [random.choice(list(weights.items())), *random.sample(list(factors.items()), random.choice((1, 1, 2)))]
    low, body = random.choice(lows), "*".join(f"({text})" for text, _ in chosen)
    point = {name: Fraction(random.randint(1, 6), 2) for name in "ab"} | {"n": Fraction(random.randint(0, 6))}

    def reference() -> mp.mpf | None:
        with mp.workdps(_DIGITS):
            a, b, n = mp.mpf(float(point["a"])), mp.mpf(float(point["b"])), int(point["n"])

            def f(x: mp.mpf) -> mp.mpf:
                return mp.fprod(factor(x, a, b, n) for _, factor in chosen)

            if kind == "summation":
                return mp.fsum(f(k) for k in range(low, (n if high == "n" else _TERMS_TAKEN) + 1))
            end = mp.inf if high == "oo" else 1
            cuts = sorted({x for x in (low, -40, -10, 0, a, b, 10, 20, 40, 80, end) if low <= x <= end})
            value, error = mp.quad(f, cuts, error=True, maxdegree=6)
            return value if error < _RELIABLE * (1 + abs(value)) else None

    return Draw(f"{kind}({body}, (x, {'-oo' if low == -mp.inf else low}, {high}))", point, reference)
