"""Integrals inside Δ that a plain grid gets wrong, against mpmath's quadrature on fixed panels."""

import mpmath
import pytest
import sympy as sp
from mpmath import mpf

from derive.distance.subject import subject_of
from derive.integrals.quantities import Quantities
from numeric.evaluate import values_at
from numeric.formulas import Aim
from numeric.inert import Integral
from tests.support import GAUSSIAN_INPUT, UNIT_INPUT, assert_holds, bound, question


def distance(asked, star, w, digits):
    """At as many points as share a grid."""
    problem = Quantities(subject_of(asked)).lower
    point = {problem.average[0].variable: sp.S(star), problem.axes[0].variable: sp.S(w) - sp.S(star)}
    return values_at(problem.potential, [point] * 16, digits, ceiling=0)[0]


@pytest.mark.parametrize(
    ("text", "mean", "w"),
    [
        ("tanh(w*x)", lambda w, x: mpmath.tanh(w * x), 10**3),
        ("erf(w*x)", lambda w, x: mpmath.erf(w * x), 10**3),
        ("exp(-w*x) + x*log(w)", lambda w, x: mpmath.exp(-w * x) + x * mpmath.log(w), 10**6),
        ("exp(-(w*x)^2) + x*log(w)", lambda w, x: mpmath.exp(-((w * x) ** 2)) + x * mpmath.log(w), 10**3),
        ("x^w + (1 - x)*log(w)", lambda w, x: x**w + (1 - x) * mpmath.log(w), 10**6),
    ],
    ids=["tanh", "erf", "exponential", "bump", "power"],
)
def test_a_layer_that_vanishes_at_the_end_and_before_the_first_node_is_found(text, mean, w):
    with mpmath.workdps(30):
        near = [0, *(mpf(4) ** -k for k in range(12, 0, -1))]
        cuts = [*near, *(1 - x for x in reversed(near))]
        truth = mpmath.quad(
            lambda x: -mpmath.expm1(-((mean(mpf(w), x) - mean(mpf(2 * w), x)) ** 2) / 8), cuts, method="gauss-legendre"
        )
        asked = question("w = Uniform(1, 10^7)", f"y = Normal({text}, 1)", UNIT_INPUT)
        assert abs(distance(asked, w, 2 * w, 20) - truth) < 1e-20


def test_a_dip_of_every_width_inside_another_integral_matches_frullanis_formula():
    """The whole is the mean of ½ ln(1 + 10²⁰x²) over the unit interval."""
    t, x = sp.symbols("t x", positive=True)
    formula = Integral(sp.exp(-t) / (2 * t) * Integral(1 - sp.exp(-(10**20) * t * x**2), (x, 0, 1)), (t, 0, sp.oo))
    with mpmath.workdps(30):
        assert_holds(Aim(6).value(formula), 10 * mpmath.log(10) - 1 + mpmath.pi / 2 / 10**10, 6)


@pytest.mark.parametrize(("star", "w"), [("1/1000", "1/50"), ("3", "7")])
def test_students_laws_with_few_degrees_of_freedom_match_quadrature_in_the_logarithm(star, w):
    def root(n, s):
        law = (
            mpmath.gammaprod([(n + 1) / 2], [n / 2, 0.5])
            / mpmath.sqrt(n)
            * (1 + mpmath.exp(2 * s) / n) ** (-(n + 1) / 2)
        )
        return mpmath.sqrt(2 * law * mpmath.exp(s))

    with mpmath.workdps(30):
        a, b = (mpf(f.p) / f.q for f in map(sp.Rational, (star, w)))
        cuts = [-70, -40, -20, *range(-10, 10, 2), *(10 * 2**k for k in range(11))]
        truth = 1 - mpmath.quad(lambda s: root(a, s) * root(b, s), cuts)
        assert abs(distance(question("w = Gamma(3, 2)", "y = StudentT(w)"), star, w, 20) - truth) < 1e-20


def test_two_poisson_laws_with_a_log_link_match_the_plain_formula():
    with mpmath.workdps(40):
        truth = 1 - mpmath.quad(
            lambda x: mpmath.exp(mpmath.exp(1.5 * x) - (mpmath.exp(x) + mpmath.exp(2 * x)) / 2), [0, 1]
        )
        asked = question("w = Uniform(0, 3)", "y = Poisson(exp(w*x))", UNIT_INPUT)
        assert abs(distance(asked, 1, 2, 30) - truth) < 1e-30


@pytest.mark.slow
def test_a_frequency_under_a_normal_input_matches_the_trapezoid_rule():
    """The waves have no last zero to search for."""
    with mpmath.workdps(45):
        inputs = [(x, mpmath.npdf(x) / 10, mpmath.sin(2 * x)) for x in (mpf(k) / 20 for k in range(1, 260))]

        def weight(w):
            return mpmath.exp(-100 * sum(-c * mpmath.expm1(-((mpmath.sin(w * x) - s) ** 2) / 8) for x, c, s in inputs))

        truth = -mpmath.log(mpmath.quad(weight, mpmath.linspace(1, 3, 5), method="gauss-legendre") / 2)
    asked = question("w = Uniform(1, 3)", "y = Normal(sin(w*x), 1)", GAUSSIAN_INPUT, at="w=2")
    assert_holds(bound(asked, "lower", 100, 30), truth, 30)
