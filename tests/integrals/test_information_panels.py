"""Priors that are narrow, vague, lumpy or on a lattice, against the definitions on plain grids in doubles."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special, stats

from derive.distance.subject import subject_of
from derive.integrals.information.conjugate import Counts, Maximum, Waits
from derive.integrals.information.endpoints import Endpoint
from derive.integrals.information.families import family_of
from derive.integrals.information.tabulated import Tabulated
from derive.model.scalars import scalars
from numeric.formulas import Aim
from tests.integrals.test_information_structure import gauss_rule, on_a_grid
from tests.support import UNIT_INPUT, assert_holds, bound, question

slow = pytest.mark.slow


def assert_agree(model, m, truths, tolerance=1e-11, arithmetic="arb"):
    """`truths` are I_m and then, if given, ε_m."""
    for quantity, truth in zip(("information", "gibbs"), truths, strict=False):
        number = bound(model, quantity, m, 9, arithmetic)
        assert number.reaches(9)
        assert abs(number.value - truth) <= number.error + tolerance


def gaussian_mean(w, prior, m, low, high):
    s = np.arange(low, high, 0.1 / math.sqrt(m))
    laws = stats.norm.pdf(s, w[:, None], 1 / math.sqrt(m)) + 1e-300
    return on_a_grid(prior, laws, np.full(len(s), s[1] - s[0]), -np.expm1(-((w[:, None] - w) ** 2) / 8))


@pytest.mark.parametrize(
    ("prior", "output"), [("Gamma(200, 1)", "w, 1"), pytest.param("Gamma(200, 10^-9)", "w, 10^-9", marks=slow)]
)
def test_a_narrow_prior_far_from_zero(prior, output):
    w = np.arange(100, 340, 0.4)
    truths = gaussian_mean(w, 0.4 * stats.gamma.pdf(w, 200), 1, 90, 350)
    assert_agree(question(f"w = {prior}", f"y = Normal({output})"), 1, truths)


@pytest.mark.parametrize("arithmetic", ["arb", pytest.param("mpmath", marks=slow)])
def test_a_gaussian_mean_on_a_lattice(arithmetic):
    w = np.arange(60.0)
    truths = gaussian_mean(w, stats.poisson.pmf(w, 8), 3, -6, 65)
    assert_agree(question("w = Poisson(8)", "y = Normal(w, 1)"), 3, truths, arithmetic=arithmetic)


@pytest.mark.parametrize("output", ["Normal(w, 1)", "Bernoulli(sigmoid(w))"])
def test_a_lattice_that_is_learnt(output):
    """The entropy of the prior. The second model tells nothing until m is about exp(200)."""
    truth = special.entr(stats.poisson.pmf(np.arange(99), 8)).sum()
    assert_agree(question("w = 200 + Poisson(8)", f"y = {output}"), 10**1000, [truth, 0])


@slow
def test_a_vague_prior_at_a_huge_size():
    """Against the sum over the counts for the conjugate prior."""
    model = scalars(subject_of(question("w = Gamma(1/1000, 1)", "y = Poisson(w)")).model)
    number = Tabulated(family_of(model), model.parameters[0]).tempered(10**400, sp.S.One, Aim(6))
    assert_holds(number, Counts(sp.Rational(1, 1000), sp.S.One).tempered(10**400, sp.S.One, Aim(6)).value, 6)


@slow
def test_a_mixture_of_vague_priors():
    """The entropy of the count, a mixture of negative binomials, less its mean entropy at a known rate."""
    k, noise = np.arange(1500), 0
    marginal = (stats.nbinom.pmf(k, 0.01, 1 / 31) + stats.nbinom.pmf(k, 0.1, 1 / 4)) / 2
    for u in np.arange(-40, 6, 0.1):
        density = (stats.gamma.pdf(math.exp(u), 0.01, scale=10) + stats.gamma.pdf(math.exp(u), 0.1)) / 2
        noise += 0.1 * math.exp(u) * density * special.entr(stats.poisson.pmf(k, 3 * math.exp(u))).sum()
    model = question("w = Mixture([1/2, 1/2], [Gamma(1/100, 10), Gamma(1/10, 1)])", "y = Poisson(w)")
    assert_agree(model, 3, [special.entr(marginal).sum() - noise])


def test_a_steep_link_beside_the_edge_of_a_panel():
    """One label has the entropy ln 2, less its mean entropy. That lies where the prior's density is 1/√(2π)."""
    noise = math.pi**2 / 3 / math.sqrt(2 * math.pi) / 1e6
    assert_agree(question("w = Normal(0, 1)", "y = Bernoulli(sigmoid(10^6*w))"), 1, [math.log(2) - noise])


@pytest.mark.parametrize(
    ("method", "prior", "output", "closed", "m"),
    [
        (Endpoint, "Pareto(2, 3)", "Uniform(0, w)", Maximum(sp.S(3), sp.S.One), 1),
        (Endpoint, "Pareto(2, 3)", "Uniform(0, w)", Maximum(sp.S(3), sp.S.One), 10**60),
        pytest.param(Tabulated, "Gamma(3, 2)", "Exponential(w)", Waits(sp.S(3), sp.S.One), 2, marks=slow),
        pytest.param(Tabulated, "Gamma(3, 2)", "Exponential(w)", Waits(sp.S(3), sp.S.One), 10**60, marks=slow),
        pytest.param(Tabulated, "Gamma(1/2, 1)", "Poisson(w)", Counts(sp.S.Half, sp.S.One), 1000, marks=slow),
    ],
)
def test_panels_against_a_conjugate_prior(method, prior, output, closed, m):
    model = scalars(subject_of(question(f"w = {prior}", f"y = {output}")).model)
    route = method(family_of(model), model.parameters[0])
    assert_holds(route.tempered(m, sp.S.One, Aim(18)), closed.tempered(m, sp.S.One, Aim(22)).value, 18)
    assert_holds(route.gibbs(m, Aim(18)), closed.gibbs(m, Aim(22)).value, 18)


@pytest.mark.parametrize("arithmetic", ["arb", pytest.param("mpmath", marks=slow)])
def test_the_gibbs_error_of_an_endpoint_at_a_huge_size(arithmetic):
    """Two draws exceed the largest example by exponential shares of mean 1/m, and Δ is half their distance."""
    number = bound(question("w = Uniform(1, 2)", "y = Uniform(0, w)"), "gibbs", 10**1000, 6, arithmetic)
    assert abs(number.value * 10**1000 - 0.5) <= number.error * 10**1000 < 1e-6


@slow
def test_a_faint_kink_between_two_lumps():
    """One example is an exponentially modified Gaussian: its entropy by mpmath, less the 1 of the noise."""

    def term(y):
        density = sum(mpmath.exp(0.5 + c - y) * mpmath.ncdf(y - c - 1) for c in (0, 30)) / 2
        return -density * mpmath.log(density)

    with mpmath.workdps(36):
        truth = mpmath.quad(term, [*range(-14, 46), 50, 60, 80, 130], method="gauss-legendre") - 1
    model = question("w = Mixture([1/2, 1/2], [Normal(0, 1), Normal(30, 1)])", "y = w + Exponential(1)")
    assert_holds(bound(model, "information", 1, 30), truth, 30)


def test_the_largest_serial_number():
    w = np.arange(1.0, 150)
    laws = np.where(w <= w[:, None], (w**3 - (w - 1) ** 3) / w[:, None] ** 3, 0)
    distances = 1 - np.sqrt(np.minimum(w, w[:, None]) / np.maximum(w, w[:, None]))
    truths = on_a_grid(stats.geom.pmf(w, 0.2), laws, np.ones(len(w)), distances)
    assert_agree(question("w = Geometric(1/5)", "y = Mass(1/w, 1, w)"), 3, truths)


def test_a_threshold_on_a_lattice():
    """Every pair of cells that two inputs can fall in, with each pair of labels."""
    w = np.arange(40.0)
    cells = np.diff(np.append(stats.expon.cdf(w, scale=5), 1))
    one = np.hstack([cells * (w >= w[:, None]), cells * (w < w[:, None])])
    laws = (one[:, :, None] * one[:, None, :]).reshape(len(w), -1)
    laws, seen = laws[:, laws.any(axis=0)], stats.expon.cdf(w, scale=5)
    truths = on_a_grid(stats.poisson.pmf(w, 4), laws, np.ones(laws.shape[1]), np.abs(seen - seen[:, None]))
    assert_agree(question("w = Poisson(4)", "y = x > w", "x = Exponential(1/5)"), 2, truths)


@slow
def test_a_threshold_with_unlike_scales():
    """One input at x gives the entropy of its label. It leaves two sides, each with a Gibbs error ∫ 2LR/(L + R)."""
    x, weights = gauss_rule(-0.09, 0.09, 300)
    weights, below = weights * stats.norm.pdf(x), special.ndtr(100 * x)
    information = weights @ (special.entr(below) + special.entr(special.ndtr(-100 * x)))

    def side(end):
        t, own = gauss_rule(-0.09, end, 200)
        left, whole = special.ndtr(100 * t), special.ndtr(100 * end)
        return own @ (stats.norm.pdf(t) * 2 * left * (whole - left)) / whole

    gibbs = 2 * (weights @ [side(end) for end in x] + special.ndtr(-0.09) * side(0.09))
    assert_agree(question("w = Normal(0, 1/100)", "y = x > w", "x = Normal(0, 1)"), 1, [information, gibbs])


def test_a_threshold_whose_prior_has_no_closed_distribution():
    """The mean entropy of one label, from SciPy's incomplete beta function."""
    truth = integrate.quad(lambda x: 2 * special.entr(special.betainc(4 / 3, 4 / 3, x)), 0, 1, epsabs=1e-13)[0]
    assert_agree(question("w = Beta(4/3, 4/3)", "y = x > w", UNIT_INPUT), 1, [truth])


def test_a_regression_on_one_feature():
    """½ ln det(1 + KXᵀX) for two inputs, by product Gauss rules."""
    x, weights = gauss_rule(0, 1)
    truth = weights @ np.log1p(4 * (x**2 + x[:, None] ** 2)) @ weights / 2
    assert_agree(question("w = Normal(1, 2)", "y = Normal(w*x, 1)", UNIT_INPUT), 2, [truth])
    x, weights = gauss_rule(-7, 9, 200)
    weights *= stats.norm.pdf(x, 1)
    determinant = (1 + 2 * 9 / 4) * (1 + (x**2 + x[:, None] ** 2) / 4) - 9 / 16 * (x + x[:, None]) ** 2
    model = question("a = Normal(0, 3); b = Normal(5, 1)", "y = Normal(a + b*x, 2)", "x = Normal(1, 1)")
    assert_agree(model, 2, [weights @ np.log(determinant) @ weights / 2])


@slow
def test_a_regression_with_a_loud_signal():
    """One example gives the mean of ln(10⁴⁰ x), and that of ln x is −1."""
    model = question("w = Normal(0, 10^40)", "y = Normal(w*x, 1)", UNIT_INPUT)
    with mpmath.workdps(30):
        truth = 40 * mpmath.log(10) - 1
    assert_holds(bound(model, "information", 1, 6), truth, 6)


@slow
def test_a_gamma_law_of_small_shape_is_simulated():
    """The entropy of ln y, less that at a known shape, on a grid in the logarithm of the shape."""
    w = np.exp(np.arange(-22, 4, 0.05))
    prior, t = 0.05 * w * np.exp(-w), np.arange(-24, 2.5, 0.01)
    s = np.sinh(t)
    marginal = prior @ np.exp(w[:, None] * s - np.exp(s) - special.gammaln(w)[:, None])
    noise = prior @ (special.gammaln(w) + w - w * special.digamma(w))
    number = bound(question("w = Exponential(1)", "y = Gamma(w, 1)"), "information", 1, effort=0.1)
    assert abs(number.value - (0.01 * np.cosh(t) @ special.entr(marginal) - noise)) <= number.error < 0.1


@slow
def test_a_lattice_with_a_heavy_tail_is_simulated():
    """The noise hides nothing, so this is the entropy of the zeta law."""
    truth = mpmath.log(mpmath.zeta(2)) - 2 * mpmath.zeta(2, derivative=1) / mpmath.zeta(2)
    model = question("w = Mass(6/(pi^2*w^2), 1, oo)", "y = Normal(w, 1/100)")
    number = bound(model, "information", 1, effort=0.1)
    assert abs(number.value - truth) <= number.error < 0.2
