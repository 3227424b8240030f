"""I_m, ΔI_m, ε_m and J_m(λ) against textbook formulas, worked out here in mpmath."""

import random

import flint
import mpmath
import pytest
import sympy as sp
from mpmath import beta, binomial, digamma, fsum, harmonic, log, mpf

from tests.support import assert_holds, bound, perceptron, question


def threshold(m, a, b):
    model = question(f"w = Uniform({a}, {a + b})", "y = x > w", f"x = Uniform({a}, {a + b})")
    return model, harmonic(m + 1) - 1, mpf(2) / (3 * (m + 2))


def window(m, a, b):
    return question(f"w = Uniform(0, {b})", f"y = Uniform(w - {a}, w - {a} + {b})"), *threshold(m, a, b)[1:]


def circle(m, a, b):
    return perceptron(2), log(2) + harmonic(m) - 1, mpf(2) / (3 * (m + 1))


def gaussian(m, a, b):
    s = real(a / b) ** 2
    model = question(f"w = Normal(1, {a}, size=3)", f"y = Normal(w, {b})")
    return model, 3 * log(1 + m * s) / 2, 1 - (1 + s / (2 * (1 + m * s))) ** -1.5


def exponential(m, a, b):
    model, a = question(f"w = Gamma({a}, {b})", "y = Exponential(w)"), real(a)
    # In FLINT, since mpmath takes a minute over 4,000 digits of ψ.
    with flint.ctx.workprec(mpmath.mp.prec):
        a = flint.arb(a)
        information = a.lgamma() - (a + m).lgamma() + (a + m) * (a + m).digamma() - a * a.digamma() - m
        gibbs = 1 - (2 * ((a + m + 0.5).lgamma() - (a + m).lgamma())).exp() / (a + m)
    return model, mpf(information.mid()), mpf(gibbs.mid())


def endpoint(m, a, b):
    return question(f"w = Pareto({b}, {a})", "y = Uniform(0, w)"), log(1 + m / real(a)), 1 / (2 * (real(a) + m) + 1)


def coin(m, a, b):
    model, a, b = question(f"w = Beta({a}, {b})", "y = Bernoulli(w)"), real(a), real(b)
    counts = [(binomial(m, k), a + k, b + m - k) for k in range(m + 1)]
    entropy = -fsum(ways * beta(u, v) * log(beta(u, v) / beta(a, b)) for ways, u, v in counts) / beta(a, b)
    noise = digamma(a + b + 1) - (a * digamma(a + 1) + b * digamma(b + 1)) / (a + b)
    agree = fsum(ways * (beta(u + 0.5, v) ** 2 + beta(u, v + 0.5) ** 2) / beta(u, v) for ways, u, v in counts)
    return model, entropy - m * noise, 1 - agree / beta(a, b)


def real(x):
    return mpf(x.p) / x.q


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("case", [threshold, window, circle, gaussian, exponential, endpoint, coin])
def test_random_parameters_sizes_and_digits(case, seed):
    draw = random.Random(f"{case.__name__} {seed}")
    a, b = (sp.Rational(draw.randint(1, 40), draw.randint(1, 9)) for _ in range(2))
    m = draw.randint(2, 60) * (1 if case is coin else 10 ** draw.choice([0, 0, 3, 30, 998]))
    digits, arithmetic = draw.choice([5, 20, 60, 100 if case is coin else 1000]), ("arb", "mpmath")[seed % 2]
    with mpmath.workdps(digits + 3 * len(str(m)) + 40):
        (model, information, gibbs), before = case(m, a, b), case(m - 1, a, b)[1]
        truths = {"information": information, "gain": information - before, "gibbs": gibbs}
    for quantity, truth in truths.items():
        assert_holds(bound(model, quantity, m, digits, arithmetic), truth, digits)
