"""Draws against SciPy's quantile functions and densities."""

import numpy as np
import pytest
from scipy import stats

from derive.distance.subject import subject_of
from derive.integrals.draws import drawn, log_weight, quantile
from derive.language.vectors import symbol
from tests.support import question

U = np.linspace(0.001, 0.999, 61)
LAWS = {
    "Normal(3*w, w)": lambda w: stats.norm(3 * w, w),
    "Uniform(-w, w^2)": lambda w: stats.uniform(-w, w + w**2),
    "1 + Exponential(w)": lambda w: stats.expon(1, 1 / w),
    "Gamma(w/3, 2)": lambda w: stats.gamma(w / 3, scale=2),
    "Beta(w/2, 1/2)": lambda w: stats.beta(w / 2, 0.5),
    "Laplace(w, w)": lambda w: stats.laplace(w, w),
    "Cauchy(100*w, 1/50)": lambda w: stats.cauchy(100 * w, 0.02),
    "Logistic(w, 2)": lambda w: stats.logistic(w, 2),
    "StudentT(w)": stats.t,
    "LogNormal(w, 1/100)": lambda w: stats.lognorm(0.01, scale=np.exp(w)),
    "Weibull(2, w)": lambda w: stats.weibull_min(w, scale=2),
    "Pareto(w, w)": lambda w: stats.pareto(w, scale=w),
    "Triangular(0, 3, w)": lambda w: stats.triang(w / 3, scale=3),
    "Density(y/w^2 * exp(-y^2/(2*w^2)), 0, oo)": lambda w: stats.rayleigh(scale=w),
    "Poisson(300*w)": lambda w: stats.poisson(300 * w),
    "Binomial(500, w/3)": lambda w: stats.binom(500, w / 3),
    "Geometric(w/7)": lambda w: stats.geom(w / 7),
    "Bernoulli(w/pi)": lambda w: stats.bernoulli(w / np.pi),
}


def output(law):
    return subject_of(question("w = Uniform(1, 2)", f"y = {law}")).scalars.outputs[0]


@pytest.mark.parametrize("law", LAWS)
def test_quantiles_and_weights_match_scipy(law):
    y = output(law)
    for w in (np.array([1.3]), np.linspace(1.9, 1.1, len(U))):
        given, known = {symbol("w"): w}, LAWS[law](w)
        values = quantile(y, U, given)
        assert values == pytest.approx(known.ppf(U), rel=1e-5, abs=1e-6)
        log = known.logpmf if hasattr(known.dist, "logpmf") else known.logpdf
        assert log_weight(y, given | {y.symbol: values}) == pytest.approx(log(values), abs=1e-8)


def test_a_mixture_gives_each_part_its_share():
    y = output("Mixture([1/5, w/5, 1/5, (3 - w)/5], [7, Normal(-50, 1), Laplace(50, w), 100 + Poisson(w)])")
    u = (np.arange(4000) + 0.5) / 4000
    values = quantile(y, u, {symbol("w"): np.full(len(u), 1.5)})
    shares = [np.mean(values == 7), np.mean(values < 0), np.mean(np.abs(values - 50) < 30), np.mean(values >= 100)]
    assert shares == pytest.approx([0.2, 0.3, 0.2, 0.3], abs=1e-3)
    assert values[values >= 100].mean() == pytest.approx(101.5, abs=0.01)


def test_a_dirichlet_vector_has_its_means():
    model = subject_of(question("p = Dirichlet([1/2, 2, 3, 9/2])", "y = Categorical(p)")).scalars
    values = drawn(model.parameters, stats.qmc.Sobol(3, seed=1).random(4096))
    assert [values[w].mean() for w in model.symbols] == pytest.approx([0.05, 0.2, 0.3], abs=1e-3)
