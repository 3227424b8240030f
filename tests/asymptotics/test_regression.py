"""Laws of inner products and of long sums, with many parameters."""

import math

import numpy as np
import pytest
import sympy as sp
from numpy.polynomial.hermite_e import hermegauss
from scipy import integrate, special, stats

from derive.asymptotics.dimension import dimension
from derive.asymptotics.vectors.routes import whole
from derive.distance.subject import subject_of
from derive.errors import Undecided
from derive.language.vectors import component, spelled_out, starred, symbol
from tests.support import derived, question

N = symbol("N")
W, X, FIELD = "w = Normal(0, 1, size=N)", "x = Normal(0, 1, size=N)", "dot(w, x)"
SPIKES = "w = Mixture([3/4, 1/4], [0, Normal(0, 1)], size=N)"
LAYER = "W = Normal(0, 1, size=(3, N)); a = Normal(0, 1, size=3)"
SOFTMAX = "Categorical(exp(W @ x)/sum(exp(W @ x)))"
ORDINAL = "Categorical([sigmoid(a - η), sigmoid(b - η) - sigmoid(a - η), 1 - sigmoid(b - η)])"
slow = pytest.mark.slow


def model(law, prior=W, inputs=X, n=20, at=""):
    return question(prior, f"y = {law}".replace("η", FIELD), inputs, at, f"N = {n}")


def counted(asked, local=False):
    """The first proved result, which spares the work for the constant."""
    return next(result for result in dimension(subject_of(asked), local) if result.status == "proved")


def laplace(log_prior, fisher):
    """The constant of ∫dw exp(−m hᵀJh/8), from a Fisher matrix in full."""
    return -log_prior + np.linalg.slogdet(fisher)[1] / 2 - len(fisher) / 2 * math.log(8 * math.pi)


def constant(asked):
    return float(derived(asked).constant_value.value)


@pytest.mark.parametrize("n", [3, 300, 10_000])
def test_linear_regression_has_half_a_dimension_for_each_weight(n):
    """With the prior variance s times that of the noise, I_m → (N/2) ln(ms) by the Gaussian channel's formula."""
    result = derived(model("Normal(η, 1/2)", n=n), symbolic=("N",))
    assert (result.status, result.d, result.d_symbolic, result.gamma) == ("proved", sp.Rational(n, 2), N / 2, (2,) * n)
    assert float(result.information_constant) == pytest.approx(n / 2 * math.log(4))


def test_delta_of_linear_regression_matches_simulation():
    random, n = np.random.default_rng(0), 200
    teacher = random.normal(size=n)
    student, x = teacher + random.normal(size=n) / 8, random.normal(size=(50_000, n))
    y = x @ teacher + random.normal(size=len(x))
    affinity = np.sqrt(stats.norm.pdf(y, x @ student) / stats.norm.pdf(y, x @ teacher))
    names = ((symbol("w"), student), (starred(symbol("w")), teacher))
    point = {component(w, (i,)): sp.Float(value) for w, values in names for i, value in enumerate(values)}
    found = float(spelled_out(derived(model("Normal(η, 1)", n=n)).delta).xreplace(point))
    assert found == pytest.approx(1 - affinity.mean(), abs=4 * stats.sem(affinity))


@pytest.mark.parametrize("bias", [True, False])
def test_the_constant_with_off_centre_inputs_matches_the_full_fisher_matrix(bias):
    n, prior = 30, f"{W}; s = Uniform(1, 3)" + "; b = Uniform(-2, 2)" * bias
    asked = model(
        "Normal(η + b, s)" if bias else "Normal(η, s)",
        prior,
        "x = Uniform(0, 1, size=N)",
        n,
        "w = 1/2, s = 2" + ", b = 1" * bias,
    )
    means = np.r_[np.full(n, 0.5), [1] * bias]
    second = np.outer(means, means) + np.diag(np.r_[np.full(n, 1 / 12), [0] * bias])
    fisher = np.block([[second, np.zeros((len(means), 1))], [np.zeros(len(means)), 2]]) / 4
    log_prior = n * stats.norm.logpdf(0.5) - math.log(2) - bias * math.log(4)
    assert constant(asked) == pytest.approx(laplace(log_prior, fisher), rel=1e-12)


def test_the_constant_of_logistic_regression_matches_the_full_fisher_matrix():
    """J by a product Gauss-Hermite rule over all four inputs, with no use of symmetry."""
    w, b = np.array([0.5, -0.25, 0.75, 0.0]), 0.5
    nodes, weights = hermegauss(24)
    grid = np.indices((24,) * 4).reshape(4, -1).T
    x, mass = np.c_[nodes[grid], np.ones(len(grid))], (weights / weights.sum())[grid].prod(1)
    p = special.expit(x @ np.r_[w, b])
    fisher = (x.T * mass * p * (1 - p)) @ x
    asked = model("Bernoulli(sigmoid(η + b))", f"{W}; b = Normal(0, 1)", n=4, at="w = [1/2, -1/4, 3/4, 0], b = 1/2")
    assert constant(asked) == pytest.approx(laplace(stats.norm.logpdf(np.r_[w, b]).sum(), fisher), rel=1e-8)


def test_the_mean_constant_of_poisson_regression_matches_quadrature():
    """J = exp(|w|²/2)(1 + w wᵀ), and 100|w|² follows the χ² law."""
    n, length = 20, stats.chi2(20, scale=0.01)
    log_det = integrate.quad(lambda q: length.pdf(q) * (n * q / 2 + math.log1p(q)), 0, 3)[0]
    expected = n * stats.norm(0, 0.1).entropy() + log_det / 2 - n / 2 * math.log(8 * math.pi)
    assert constant(model("Poisson(exp(η))", "w = Normal(0, 1/10, size=N)")) == pytest.approx(expected, rel=1e-9)


def test_a_spike_and_slab_prior_counts_the_weights_that_are_not_zero():
    """The integral is led by the true pattern of zeros, times Laplace's integral over the other weights."""
    at = model("Normal(η, 2)", SPIKES, n=8, at="w = [1, 0, 0, 0, 2, 0, 0, 0]")
    log_prior = 6 * math.log(3 / 4) + 2 * math.log(1 / 4) + stats.norm.logpdf([1, 2]).sum()
    assert (derived(at).d, constant(at)) == (1, pytest.approx(laplace(log_prior, np.eye(2) / 4)))
    mean = model("Normal(η, 2)", SPIKES, n=100)
    each = stats.bernoulli(0.25).entropy() + laplace(-stats.norm.entropy(), np.eye(1) / 4) / 4
    assert (derived(mean).d, constant(mean)) == (sp.Rational(25, 2), pytest.approx(100 * each))


def test_a_parameter_of_the_prior_is_integrated_out_at_one_truth():
    """With a precision that follows Gamma(3, 1/2), the weights follow Student's law with 6 degrees of freedom."""
    prior = "t = Gamma(3, 1/2); w = Normal(0, 1/sqrt(t), size=N)"
    log_prior = stats.multivariate_t(np.zeros(20), np.eye(20) * 2 / 3, df=6).logpdf(np.full(20, 0.5))
    assert constant(model("Normal(η, 1)", prior, at="w = 1/2, t = 1")) == pytest.approx(laplace(log_prior, np.eye(20)))


def test_a_known_weight_on_each_example_is_averaged():
    """J = ⟨1/e²⟩ = ½ times the identity."""
    asked = model("Normal(η, e)", inputs=f"{X}; e = Uniform(1, 2)")
    assert constant(asked) == pytest.approx(laplace(-20 * stats.norm.entropy(), np.eye(20) / 2))


def test_softmax_loses_one_row_of_weights():
    asked = question("W = Normal(0, 1, size=(K, N))", f"y = {SOFTMAX}", X, constants="K = 4; N = 30")
    result = derived(asked, symbolic=("K", "N"))
    assert (result.d, sp.expand(result.d_symbolic - (symbol("K") - 1) * N / 2)) == (45, 0)


# Each d is a count by hand, for N = 20: ½ for each smooth direction, and 1 for each that moves a jump.
SMOOTH = {
    "an exposure": (10, "Poisson(e*exp(η))", W, "x = Uniform(0, 1, size=N); e = Uniform(1, 2)"),
    "squares, which a rotation of three units keeps": ("57/2", "Normal(sum((W @ x)^2), 1)", LAYER),
    "logistic, binary inputs": (10, "Bernoulli(sigmoid(η))", W, "x = Bernoulli(1/2, size=N)"),
    "Weibull with its shape": ("21/2", "Weibull(exp(η), k)", f"{W}; k = Uniform(1, 3)"),
    "Laplace noise": (10, "Laplace(η, 1)"),
    "identity link": (10, "Poisson(η)", "w = Uniform(1, 2, size=N)", "x = Uniform(0, 1, size=N)"),
    "ordinal": (11, ORDINAL, f"{W}; a = Uniform(-1, 0); b = Uniform(0, 1)"),
    "hierarchical prior": (10, "Normal(η, 1)", "t = Gamma(2, 1); w = Normal(0, t, size=N)"),
    "unknown sparsity": (5, "Normal(η, 1)", "p = Uniform(0, 1); w = Mixture([1 - p, p], [0, Normal(0, 1)], size=N)"),
    "integer weights": (0, "Normal(η, 1)", "w = Poisson(1, size=N)"),
    "weights with a random range": (0, "Normal(η, 1)", "n = 1 + Bernoulli(1/2); w = Binomial(n, 1/2, size=N)"),
    "mean and log scale": (
        20,
        "Normal(η, exp(dot(v, x)))",
        f"{W}; v = Normal(0, 1, size=N)",
        "x = Uniform(-1, 1, size=N)",
    ),
    "tanh network": ("63/2", "Normal(dot(a, tanh(W @ x)), 1)", LAYER),
    "ReLU network, whose units trade length for weight": (30, "Normal(dot(a, max(W @ x, 0)), 1)", LAYER),
    "a redundant scale": (10, "Normal(a*η, 1)", f"{W}; a = Uniform(1, 2)"),
}
BROKEN = {
    "uniform noise": (20, "Uniform(η - 1, η + 1)"),
    "a frontier with a bias": (21, "η + b + Exponential(1)", f"{W}; b = Normal(0, 1)", "x = Uniform(0, 1, size=N)"),
    "a jump at 0, whose place the length does not move": ("39/2", "Normal(η + sign(η), 1)"),
}
SUMS = {
    "spikes on centred inputs": ("5/2", "Normal(dot(w, x - 1/2), 1)", SPIKES, "x = Uniform(0, 1, size=N)"),
    "a spline": (10, "Normal(sum(w[k]*max(t - k/N, 0) for k in range(N)), 1)", W, "t = Uniform(0, 1)"),
    "centred inputs": (10, "Normal(dot(w, x - 1/2), 1)", W, "x = Uniform(0, 1, size=N)"),
    "a Fourier series": (10, "Bernoulli(sigmoid(sum(w[k]*cos(k*t) for k in range(N))))", W, "t = Uniform(-pi, pi)"),
    "squares too": ("41/2", "Normal(η + dot(v, x^2), s)", f"{W}; v = Normal(0, 1, size=N); s = Uniform(1, 2)"),
    "a quadratic form, which is symmetric": (
        "15/2",
        "Normal(dot(x, A @ x), 1)",
        "A = Normal(0, 1, size=(5, 5))",
        "x = Normal(0, 1, size=5)",
    ),
    "two vectors that add": (10, "Normal(dot(w + v, x), 1)", f"{W}; v = Normal(0, 1, size=N)"),
    "a scale times a vector": (10, "Normal(η, 1)", "z = Normal(0, 1, size=N); t = Uniform(1, 2); w = t*z"),
    "a mask times a vector": (1, "Normal(dot(g*w, x), 1)", f"{W}; g = Bernoulli(1/10, size=N)"),
    "weights that sum to 1": ("19/2", "Normal(η, 1)", "w = Dirichlet([1 for k in range(N)])"),
    "inputs with a common cause": (10, "Normal(η, 1)", W, "z = Normal(0, 1); x = Normal(z, 1, size=N)"),
    "inputs of rank 2": (1, "Normal(η, 1)", W, "u = Normal(0, 1); v = Normal(0, 1); x = [u + k*v for k in range(N)]"),
    "one mean for each group": (
        10,
        "Normal(sum(where(g == k, w[k], 0) for k in range(N)), 1)",
        W,
        "g = Categorical([1/N for k in range(N)])",
    ),
    "uniform noise on a series": (20, "sum(w[k]*t^k for k in range(N)) + Uniform(0, 1)", W, "t = Uniform(-1, 1)"),
}
COSTLY = {
    "rank 2 of 4 × 4": (
        6,
        "Normal(A @ (B @ x), 1)",
        "A = Normal(0, 1, size=(4, 2)); B = Normal(0, 1, size=(2, 4))",
        "x = Normal(0, 1, size=4)",
    ),
    "a jump at 1": (20, "Normal(η + sign(η - 1), 1)"),
    "a frontier with its rate": ("41/2", "η + Exponential(r)", f"{W}; r = Uniform(1, 2)"),
    "noise that vanishes on a hyperplane": ("39/2", "Normal(0, abs(η))"),
    "a bump that is absent for a < 0": ("63/8", "Normal(max(a - η^2, 0), 1)", f"{W}; a = Uniform(-1, 3)"),
}
COUNTS = SMOOTH | BROKEN | SUMS | COSTLY


@pytest.mark.slow
@pytest.mark.parametrize("name", [pytest.param(name, marks=[slow] * (name in COSTLY)) for name in COUNTS])
def test_d_is_the_count_by_hand(name):
    d, *parts = COUNTS[name]
    assert counted(model(*parts)).d == sp.Rational(d)


def test_both_zeros_of_phase_retrieval_are_regular():
    assert counted(model("Normal(η^2, 1)", at="w = 1")).d == 10


def test_a_network_at_one_truth_is_proved_only_near_it():
    at = "W = [[1, 0, 0, 2], [0, 1, 0, 1], [0, 0, 3, 1]], a = [1, -2, 3]"
    asked = model("Normal(dot(a, max(W @ x, 0)), 1)", LAYER, n=4, at=at)
    assert counted(asked, local=True).d == 6
    assert next(dimension(subject_of(asked))).status == "bound"


# A count of the parameters would be wrong for each of these.
TRAPS = {
    "an infinite J for long weights": ("Normal(exp(η^2/100), 1)",),
    "a marginal prior with a pole": (
        "Normal(η, 1)",
        "t = Gamma(2, 1); w = Normal(0, t, size=N)",
        X,
        20,
        "w = 0, t = 1",
    ),
    "atoms that move together": ("Normal(η, 1)", "a = Uniform(1, 2); w = Mixture([1/2, 1/2], [a, -a], size=N)"),
    "blocks on atoms that move together": (
        "Normal(w, 1)",
        "a = Uniform(1, 2); w = Mixture([1/2, 1/2], [a, -a], size=N)",
    ),
    "blocks with one factor": ("Normal(w, 1)", "u = Normal(0, 1); w = [u*k for k in range(N)]"),
    "signs of inputs that are formulas": ("sign(η)", "w = Sphere(N)", "z = Uniform(-1, 1, size=N); x = z^3"),
    "a pole at the corner of the inputs": (
        "Normal(η^(-5), 1)",
        "w = Uniform(1, 2, size=N)",
        "x = Uniform(0, 1, size=N)",
        4,
    ),
    "a scalar with no effect at w = 0": ("Normal(η, 1 + s*η^2)", f"{SPIKES}; s = Uniform(1, 2)"),
    "inputs with no variance": ("Normal(η, 1)", W, "x = Cauchy(0, 1, size=N)"),
    "softmax at a corner": (SOFTMAX, "W = Uniform(0, 1, size=(2, N))", X, 2, "W = [[1, 1], [0, 0]]"),
    "functions that are dependent": (
        "Normal(η + dot(v, sin(x)^2) + dot(u, cos(x)^2), 1)",
        f"{W}; v = Normal(0, 1, size=N); u = Normal(0, 1, size=N)",
    ),
    "a window that may be shut": (
        "Normal(max(η, 0)*max(a - dot(v, x), 0)*max(dot(v, x), 0), 1)",
        f"{W}; v = Normal(0, 1, size=N); a = Uniform(-1, 9)",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_is_declined(name):
    with pytest.raises(Undecided):
        list(whole(subject_of(model(*TRAPS[name])), True, dimension))
