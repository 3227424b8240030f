import flint
import mpmath
import pytest
import sympy as sp

from numeric.arithmetic import Arb, Double, Mpmath
from numeric.effort import Budget
from numeric.evaluate import frame_at, values_at
from numeric.inert import Integral, Sum
from numeric.stable import stabilised

x, t = sp.symbols("x t", real=True)
FUNCTIONS = [
    sp.exp(x) * sp.log(x) / sp.sqrt(1 + x**3),
    sp.sin(x) + sp.cos(x) * sp.tan(x) - sp.asin(x) * sp.acos(x) + sp.atan(x),
    sp.sinh(x) * sp.cosh(x) + sp.tanh(x) + sp.asinh(x) + sp.atanh(x) + sp.acosh(1 + x),
    sp.erf(x) + 2 * sp.erfc(x) + sp.gamma(x) + sp.loggamma(x) + sp.polygamma(0, x) + sp.polygamma(1, x),
    sp.factorial(x) + sp.binomial(5, x) + x**x + sp.pi + sp.E + sp.EulerGamma,
    sp.Max(x, x**2) - sp.Min(x, 1) * sp.sign(x - 1) + sp.Abs(x - 2) + sp.floor(10 * x + sp.S.Half),
    sp.Piecewise((1 / x, (x > 0) & (x < 1)), (sp.sqrt(-x), True)),
    1 - 1 / (1 + sp.exp(-x)) + (1 - sp.exp(-x)) * (1 + sp.erf(x)) * (1 - sp.tanh(x)),
]


@pytest.mark.parametrize(("arithmetic", "digits"), [(Arb(150), 40), (Mpmath(150), 40), (Double(), 13)])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_arithmetic_agrees_with_sympys_evalf(arithmetic, digits, function, precise):
    point = {x: sp.Rational(3, 10)}
    with arithmetic.scope():
        found = arithmetic.to_mpf(frame_at(arithmetic, [point], 10, 50, Budget()).values(stabilised(function))[0])
    assert abs(found - mpmath.mpf(str(function.subs(point).evalf(60)))) < 10.0**-digits * 100


@pytest.mark.parametrize("arithmetic", [Arb(80), Mpmath(80), Double()])
def test_outside_its_domain_a_function_is_nan(arithmetic):
    with arithmetic.scope():
        frame = frame_at(arithmetic, [{x: sp.S(-2)}], 10, 50, Budget())
        assert all(mpmath.isnan(arithmetic.to_mpf(frame.values(f(x))[0])) for f in (sp.log, sp.sqrt, sp.asin))


def test_precision_is_restored():
    before = mpmath.mp.prec, flint.ctx.prec
    values_at(Integral(sp.exp(-(t**2)), (t, 0, sp.oo)), [{}], 100)
    with Mpmath(500).scope():
        assert mpmath.mp.prec == 500
    assert (mpmath.mp.prec, flint.ctx.prec) == before


KNOWN = [
    (Integral(sp.exp(-((t - 100) ** 2) / 2), (t, -sp.oo, sp.oo)), sp.sqrt(2 * sp.pi)),
    (
        Integral(sp.exp(-t) + 1000 * sp.exp(-(10**12) * (t - sp.Rational(3, 10)) ** 2), (t, 0, 1)),
        1 - 1 / sp.E + sp.sqrt(sp.pi) / 1000,
    ),
    (Integral(sp.Abs(sp.sin(2 * t)), (t, 0, 2 * sp.pi)), sp.S(4)),
    (Integral(sp.log(1 - t) / sp.sqrt(1 - t), (t, 0, 1)), sp.S(-4)),
    (Integral(t ** sp.Rational(-9, 10), (t, 0, 1)), sp.S(10)),
    (Integral(1 / (1 + t**2), (t, -sp.oo, sp.oo)), sp.pi),
    (Integral(Integral(sp.Abs(x - t), (t, 0, 1)), (x, 0, 1)), sp.Rational(1, 3)),
    (Sum(1 / t**2, (t, 1, sp.oo)), sp.pi**2 / 6),
    (Sum(sp.exp(-3000) * 3000**t / sp.factorial(t), (t, 0, sp.oo)), sp.S(1)),
    (Sum(sp.exp(-sp.Abs(t)), (t, -sp.oo, sp.oo)), (sp.E + 1) / (sp.E - 1)),
]


@pytest.mark.parametrize(("node", "truth"), KNOWN)
def test_integrals_and_sums_against_textbook_values(node, truth, precise):
    assert abs(values_at(node, [{}], 25)[0] - mpmath.mpf(str(truth.evalf(50)))) < 1e-24


@pytest.mark.parametrize(
    "node",
    [Integral(1 / t, (t, 0, 1)), Integral(t**2 / (1 + t**2), (t, -sp.oo, sp.oo)), Sum(1 / t, (t, 1, sp.oo))],
)
def test_a_divergent_integral_has_no_value(node):
    assert mpmath.isnan(values_at(node, [{}], 10)[0])


def test_the_corner_of_a_long_plateau_is_found(precise):
    """By hand, ∫ dt/((t + x)(t + 1)) = ln(1/x)/(1 - x). In ln t the integrand is level from ln x to 0."""
    point = {x: sp.Rational(1, 10**85)}
    with (arithmetic := Arb(500)).scope():
        frame = frame_at(arithmetic, [point], 25, 300, Budget())
        found = arithmetic.to_mpf(frame.values(Integral(1 / ((t + x) * (t + 1)), (t, 0, sp.oo)))[0])
    assert abs(found / (85 * mpmath.log(10)) - 1) < mpmath.exp(-25)
