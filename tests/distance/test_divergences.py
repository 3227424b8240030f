"""Δ and D_P against SciPy's own densities, summed or integrated by `scipy.integrate.quad`."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, special, stats

from derive.distance.divergences import relative_entropy
from derive.distance.repairs import label_count
from derive.distance.subject import subject_of
from tests.support import GAUSSIAN_INPUT, POSITIVE, UNIT, UNIT_INPUT, question, value

FAMILIES = [
    ("Normal(w, w)", lambda w: stats.norm(w, w), True),
    ("Gamma(w, 2)", lambda w: stats.gamma(w, scale=2), True),
    ("Beta(w, 2*w)", lambda w: stats.beta(w, 2 * w), True),
    ("Laplace(w, 2)", lambda w: stats.laplace(w, 2), True),
    ("LogNormal(0, w)", lambda w: stats.lognorm(w), True),
    ("Weibull(w, 3)", lambda w: stats.weibull_min(3, scale=w), True),
    ("Pareto(1/w, w)", lambda w: stats.pareto(w, scale=1 / w), True),
    ("Uniform(0, w)", lambda w: stats.uniform(0, w), True),
    ("1/w + Exponential(w)", lambda w: stats.expon(1 / w, 1 / w), True),
    ("Density(y/w^2*exp(-y^2/(2*w^2)), 0, oo)", lambda w: stats.rayleigh(scale=w), True),
    ("Poisson(w)", stats.poisson, True),
    ("Binomial(40, w/3)", lambda w: stats.binom(40, w / 3), True),
    ("Geometric(1/(1 + w))", lambda w: stats.geom(1 / (1 + w)), True),
    ("Mass((y + 1)*(w/3)^2*(1 - w/3)^y, 0, oo)", lambda w: stats.nbinom(2, w / 3), True),
    ("Cauchy(w, 1)", stats.cauchy, False),
    ("StudentT(w)", stats.t, False),
]


def total(f, p, q):
    if hasattr(p, "pmf"):
        return f(p.pmf(np.arange(300)), q.pmf(np.arange(300))).sum()
    ends = sorted({*p.support(), *q.support(), p.median(), q.median()})
    return sum(integrate.quad(lambda y: f(p.pdf(y), q.pdf(y)), a, b)[0] for a, b in pairwise(ends))


@pytest.mark.parametrize(("law", "scipy_law", "closed"), FAMILIES)
def test_distances(law, scipy_law, closed):
    subject = subject_of(question(POSITIVE, f"y = {law}"))
    true, other = scipy_law(1.25), scipy_law(1.75)
    assert subject.delta.closed is not None or not closed
    for w, star in (("7/4", "5/4"), ("5/4", "7/4")):
        delta = value(subject.delta.formula, w=w, w_star=star)
        assert float(delta) == pytest.approx(1 - total(lambda p, q: np.sqrt(p * q), true, other), rel=1e-6)
    entropy = value(relative_entropy(subject.scalars, None).formula, w="7/4", w_star="5/4")
    truth = total(lambda p, q: special.rel_entr(p, np.maximum(q, 1e-300)), true, other)
    assert float(entropy) == pytest.approx(truth, rel=1e-6)


def test_the_relative_entropy_is_infinite_where_support_is_lost():
    entropy = relative_entropy(subject_of(question(POSITIVE, "y = Uniform(0, w)")).scalars, None).formula
    assert value(entropy, w="5/4", w_star="7/4") == float("inf")


def test_a_noisy_threshold_is_kappa_times_the_mass_between():
    delta = subject_of(question(UNIT, "y = Flip(x > w, 0.1)", GAUSSIAN_INPUT)).delta.closed
    between = stats.norm.cdf(0.9) - stats.norm.cdf(0.2)
    assert float(value(delta, w="1/5", w_star="9/10")) == pytest.approx((1 - 2 * np.sqrt(0.09)) * between)


@pytest.mark.parametrize(
    ("law", "before", "after"),
    [
        ("Poisson(1 + 2*where(x > w, 1, 0))", stats.poisson(1), stats.poisson(3)),
        ("Poisson(where(x > w, 3, 1))", stats.poisson(1), stats.poisson(3)),
        ("Geometric(where(x > w, 1/3, 1/2))", stats.geom(1 / 2), stats.geom(1 / 3)),
    ],
)
def test_a_change_point_in_counts_costs_the_distance_across_it(law, before, after):
    subject = subject_of(question(UNIT, f"y = {law}", UNIT_INPUT))
    delta, entropy = subject.delta.closed, relative_entropy(subject.scalars, None).closed
    for w, star, true, other in (("1/5", "9/10", before, after), ("9/10", "1/5", after, before)):
        across = 1 - total(lambda p, q: np.sqrt(p * q), true, other)
        assert float(value(delta, w=w, w_star=star)) == pytest.approx(0.7 * across)
        across = total(lambda p, q: special.rel_entr(p, np.maximum(q, 1e-300)), true, other)
        assert float(value(entropy, w=w, w_star=star)) == pytest.approx(0.7 * across)


def test_discrete_inputs_and_several_outputs_by_enumeration():
    delta = subject_of(question(UNIT, "y = Bernoulli(w/(1 + x)); z = Bernoulli(w)", "x = Bernoulli(1/4)")).delta.closed

    def affinity(p, q):
        return np.sqrt(p * q) + np.sqrt((1 - p) * (1 - q))

    truth = 1 - affinity(0.2, 0.9) * (0.75 * affinity(0.2, 0.9) + 0.25 * affinity(0.1, 0.45))
    assert float(value(delta, w="1/5", w_star="9/10")) == pytest.approx(truth)


@pytest.mark.parametrize(
    ("output", "count"),
    [
        ("y = sign(x - w)", 2),
        ("y = sign(x - w) - sign(x - w/2)", 2),
        ("y = x > w; z = x > w/2", 3),
        ("y = Normal(w, 1)", None),
    ],
)
def test_only_labels_that_can_occur_are_counted(output, count):
    assert label_count(subject_of(question(UNIT, output, UNIT_INPUT)).scalars) == count


def test_gaussian_inputs_enter_through_one_linear_form():
    """(w - w*)·x is Gaussian with mean 1/2 and variance 2, which SciPy averages over."""
    asked = question(
        "a = Uniform(0, 1); b = Uniform(0, 2)", "y = Normal(a*u + b*v, 1)", "u = Normal(1, 2); v = Normal(0, 1)"
    )
    delta = value(subject_of(asked).delta.closed, a="3/4", a_star="1/4", b="3/2", b_star="1/2")
    assert float(delta) == pytest.approx(1 - stats.norm(0.5, np.sqrt(2)).expect(lambda t: np.exp(-(t**2) / 8)))
