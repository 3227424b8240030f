"""Models from statistics textbooks. By hand, d is ½ for each identified regular parameter and 1 for a moving jump."""

import pytest
import sympy as sp

from derive.asymptotics.derivation import derived
from derive.distance.subject import subject_of
from tests.support import GAUSSIAN_INPUT, UNIT_INPUT, question

pytestmark = pytest.mark.slow

NORMALS = "a = Normal(0, 1); b = Normal(0, 1); c = Normal(0, 1)"
MODELS = {
    "Poisson change point": (
        "t = Uniform(0, 1); a = Gamma(2, 1); b = Gamma(2, 1)",
        "Poisson(where(x < t, a, b))",
        UNIT_INPUT,
        2,
    ),
    "truncated normal": (
        "m = Normal(0, 1)",
        "Density(exp(-(y - m)^2/2)*sqrt(2/pi)/erfc(-m/sqrt(2)), 0, oo)",
        "",
        "1/2",
    ),
    "ordered logit": (
        "b = Normal(0, 1); c = Normal(0, 1); e = Gamma(2, 1)",
        "Categorical([sigmoid(c - b*x), sigmoid(c + e - b*x) - sigmoid(c - b*x), 1 - sigmoid(c + e - b*x)])",
        GAUSSIAN_INPUT,
        "3/2",
    ),
    "ordered probit": (
        "b = Normal(0, 1); c = Normal(0, 1); e = Gamma(2, 1)",
        "Categorical([(1 + erf(c - b*x))/2, (erf(c + e - b*x) - erf(c - b*x))/2, (1 - erf(c + e - b*x))/2])",
        GAUSSIAN_INPUT,
        "3/2",
    ),
    "Kumaraswamy": ("a = Gamma(2, 1); b = Gamma(2, 1)", "Density(a*b*y^(a - 1)*(1 - y^a)^(b - 1), 0, 1)", "", 1),
    "one rectified unit": (NORMALS, "Normal(a*max(0, b*x + c), 1)", GAUSSIAN_INPUT, 1),
    "generalised normal": (
        "m = Normal(0, 1); b = Uniform(1, 4)",
        "Density(b/(2*gamma(1/b))*exp(-abs(y - m)^b), -oo, oo)",
        "",
        1,
    ),
    "wrapped Cauchy": (
        "m = Uniform(0, 2*pi); r = Beta(2, 2)",
        "Density((1 - r^2)/(2*pi*(1 + r^2 - 2*r*cos(y - m))), 0, 2*pi)",
        "",
        1,
    ),
    "a confounded treatment": (
        NORMALS,
        "Normal(a + c*t + b*x, 1)",
        "x = Normal(0, 1); t = Bernoulli(sigmoid(x))",
        "3/2",
    ),
    "inverse Gaussian": (
        "m = Gamma(3, 1); s = Gamma(2, 2)",
        "Density(sqrt(s/(2*pi*y^3))*exp(-s*(y - m)^2/(2*m^2*y)), 0, oo)",
        "",
        1,
    ),
    "generalised extreme value": (
        "m = Normal(0, 1); s = Gamma(2, 1); k = Uniform(1/10, 1/2)",
        "Density((1 + k*(y - m)/s)^(-1/k - 1)*exp(-(1 + k*(y - m)/s)^(-1/k))/s, m - s/k, oo)",
        "",
        "3/2",
    ),
    "power function": ("t = Pareto(1, 3); c = Gamma(2, 1)", "Density(c*y^(c - 1)/t^c, 0, t)", "", "3/2"),
    "auction": ("a = Uniform(1, 2); b = Uniform(0, 1)", "Uniform(0, a + b*x)", "x = Exponential(1)", 2),
    "linear plateau": (
        "a = Normal(0, 1); b = Gamma(2, 1); t = Uniform(1, 4); s = Gamma(2, 1)",
        "Normal(a + b*min(x, t), s)",
        "x = Uniform(0, 5)",
        2,
    ),
    "one special day": (NORMALS, "Normal(a + where(x == 100, b, 0), 1)", "x = Mass(1/365, 1, 365)", 1),
}


@pytest.mark.parametrize("name", MODELS)
def test_d(name):
    prior, output, inputs, d = MODELS[name]
    results = derived(subject_of(question(prior, f"y = {output}", inputs)), False, None, ())
    assert next(result.d for result in results if result.status == "proved") == sp.Rational(d)


def test_a_binomial_count_of_unknown_size_at_one_truth():
    """The size is found exactly, and the chance is a regular parameter."""
    asked = question("n = 10 + Poisson(20); p = Beta(2, 2)", "y = Binomial(n, p)", at="n=30,p=1/2")
    *_, result = derived(subject_of(asked), False, None, ())
    assert (result.status, result.d) == ("proved", sp.S.Half)
