"""Cusps, poles and heavy tails in an input. Each Δ is written out by hand here, and integrated by mpmath."""

import mpmath
import pytest
import sympy as sp
from mpmath import exp, log, sqrt

from tests.support import UNIT, UNIT_INPUT, derived, formula, question, value


def normal(mean):
    return lambda r, s: -mpmath.expm1(-((mean(r) - mean(s)) ** 2) / 8)


def poisson(rate):
    return lambda r, s: -mpmath.expm1(-((sqrt(rate(r)) - sqrt(rate(s))) ** 2) / 2)


def coin(p):
    return lambda r, s: ((sqrt(p(r)) - sqrt(p(s))) ** 2 + (sqrt(1 - p(r)) - sqrt(1 - p(s))) ** 2) / 2


def across(local, h):
    """∫ local(r, r - h) dr over (-½, ½), in pieces that grow geometrically away from 0 and from h."""
    steps = [h * mpmath.mpf(1000) ** k for k in range(40) if h * mpmath.mpf(1000) ** k < 0.4]
    cuts = [-0.5, *(-s for s in steps[::-1]), 0, h, *(h + s for s in steps), 0.5]
    return h * mpmath.quad(lambda r: local(r, r - h) / h if r not in (0, h) else 0, cuts)


POWERS = [
    ("Normal(abs(x - w)^(1/4), 1)", normal(lambda r: abs(r) ** 0.25), "3/2"),
    ("Normal(sign(x - w)*abs(x - w)^(1/8), 1)", normal(lambda r: mpmath.sign(r) * abs(r) ** 0.125), "5/4"),
    ("Poisson(1 + max(x - w, 0)^(1/4))", poisson(lambda r: 1 + max(r, 0) ** 0.25), "3/2"),
    ("Bernoulli(sqrt(max(x - w, 0)))", coin(lambda r: sqrt(max(r, 0))), "3/2"),
    ("Normal(where(x > w, 1 + (x - w)^(1/4), 0), 1)", normal(lambda r: 1 + r**0.25 if r > 0 else 0), "1"),
    ("Normal(log(abs(x - w)), 1)", normal(lambda r: log(abs(r))), "1"),
    ("Normal(abs(x - w)^(-1/4), 1)", normal(lambda r: abs(r) ** -0.25), "4/5"),
    ("Normal(1/(x - w), 1)", normal(lambda r: 1 / r), "1/2"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("law", "local", "gamma"), POWERS, ids=[row[0] for row in POWERS])
def test_the_leading_term_at_a_cusp_or_a_pole(law, local, gamma):
    result = derived(question(UNIT, f"y = {law}", UNIT_INPUT, at="w=1/2"))
    assert (result.status, result.gamma, result.d) == ("proved", (sp.Rational(gamma),), 1 / sp.Rational(gamma))
    h = sp.Rational(1, 10**16)
    with mpmath.workdps(30):
        assert abs(across(local, mpmath.mpf(h)) / value(result.leading, w=sp.S.Half + h) - 1) < 3e-3


@pytest.mark.parametrize(
    ("law", "local"),
    [("Normal(sqrt(abs(x - w)), 1)", normal(lambda r: sqrt(abs(r)))), ("Bernoulli(abs(x - w))", coin(abs))],
)
def test_the_logarithmic_borderline_in_an_input(law, local):
    """The term in h² without a logarithm drops out of the difference of Δ/h² at two values of h."""
    result = derived(question(UNIT, f"y = {law}", UNIT_INPUT, at="w=1/2"))
    assert (result.status, result.d, result.loglog) == ("proved", sp.S.Half, sp.S.Half)
    first, second = sp.Rational(1, 10**6), sp.Rational(1, 10**9)
    with mpmath.workdps(30):
        direct = [across(local, mpmath.mpf(h)) / mpmath.mpf(h) ** 2 for h in (first, second)]
        claimed = [value(result.leading, w=sp.S.Half + h) / mpmath.mpf(h) ** 2 for h in (first, second)]
        assert abs((direct[1] - direct[0]) / (claimed[1] - claimed[0]) - 1) < 1e-3


@pytest.mark.parametrize(
    ("output", "inputs", "local", "density", "gamma"),
    [
        ("Normal(w*x, 1)", "Cauchy(0, 1)", normal(lambda u: u), lambda x: 2 / (mpmath.pi * (1 + x**2)), "1"),
        (
            "Laplace(w*x^2, 1)",
            "Pareto(1, 3)",
            lambda r, _: 1 - (1 + r / 2) * exp(-r / 2),
            lambda x: 1.5 * x**-2.5 if x > 1 else 0,
            "3/2",
        ),
    ],
)
def test_heavy_tailed_inputs(output, inputs, local, density, gamma):
    """`density` is that of |x| or of x², whichever multiplies w."""
    result = derived(question(UNIT, f"y = {output}", f"x = {inputs}", at="w=1/2"))
    assert (result.status, result.gamma) == ("proved", (sp.Rational(gamma),))
    h = sp.Rational(1, 10**8)
    with mpmath.workdps(40):
        direct = mpmath.quad(lambda x: density(x) * local(x / 10**8, 0), [0, *(100**k for k in range(14))])
        assert abs(direct / value(result.leading, w=sp.S.Half + h) - 1) < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prior", "output", "inputs", "d", "loglog"),
    [
        ("t = Uniform(0, 1); a = Uniform(1, 2)", "Normal(a*abs(x - t)^(1/4), 1)", UNIT_INPUT, "2/3 + 1/2", "0"),
        ("t = Uniform(0, 1)", "Normal(abs(x - t)^(3/4), 1)", UNIT_INPUT, "1/2", "0"),
        ("t = Uniform(0, 1)", "abs(x - t)^(1/4) + StudentT(3)", UNIT_INPUT, "2/3", "0"),
        ("t = Uniform(0, 1); a = Uniform(1, 2)", "Poisson(a*max(x - t, 0))", UNIT_INPUT, "1/2 + 1/2", "1/2"),
        (
            "a = Uniform(0, 1); b = Uniform(0, 1)",
            "Normal(abs(x - a - b*z)^(1/4), 1)",
            "x = Normal(0, 1); z = Uniform(0, 1)",
            "2/3 + 2/3",
            "0",
        ),
        ("a = Uniform(0, 1); b = Uniform(0, 1)", "Normal(a*x + b, 1)", "x = Cauchy(0, 1)", "1 + 1/2", "0"),
        ("a = Uniform(0, 1)", "Normal(a*x, 1)", "x = StudentT(2)", "1/2", "1/2"),
        ("a = Uniform(0, 1)", "Normal(a*x, 1)", "x = StudentT(3)", "1/2", "0"),
    ],
)
def test_each_direction_adds_its_own_exponent(prior, output, inputs, d, loglog):
    """By hand, from γ = 1 + 2β at a cusp, and γ = min(α, 2) for a tail of index α."""
    result = derived(question(prior, f"y = {output}", inputs))
    assert (result.status, result.d, result.loglog) == ("proved", formula(d), formula(loglog))


@pytest.mark.slow
def test_an_exponent_that_is_a_parameter_is_averaged():
    """d(w*) = 1/k + ½ for a shifted gamma law of shape k < 2, and the mean of 1/k on (½, 3/2) is ln 3."""
    result = derived(question("m = Uniform(0, 1); k = Uniform(1/2, 3/2)", "y = m + Gamma(k, 1)"))
    assert (result.status, result.d, result.gamma) == ("proved", sp.log(3) + sp.S.Half, None)
