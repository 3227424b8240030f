"""Each exact method against the definition, summed or integrated here, or against a limit that theory gives."""

import math
import random
from itertools import product

import mpmath
import numpy as np
import pytest
import sympy as sp
from mpmath import fsum, log, mpf
from scipy import integrate, linalg, special, stats

from derive.distance.subject import subject_of
from derive.integrals.evaluator import Choices, Evaluator
from derive.integrals.found import NotApplicable
from numeric.precision import Policy
from tests.support import UNIT, UNIT_INPUT, assert_holds, bound, perceptron, question

pytestmark = pytest.mark.slow

ARITHMETICS = ["arb", pytest.param("mpmath", marks=pytest.mark.slow)]
NOISY_RULES = question("w = Uniform(0, 2)", "y = Flip(x > w, 1/10)", "x = Bernoulli(1/2)")


def exact(model, quantity, m, digits=10, arithmetic="arb", tempering="1/2"):
    evaluator = Evaluator(subject_of(model), Choices(sp.Rational(tempering)))
    number = evaluator.best(quantity, sp.Integer(m), Policy(digits, arithmetic, effort=0.01)).number
    assert number.kind != "sampled"
    assert number.reaches(digits)
    return number


def near(number, truth, tolerance=1e-9):
    return abs(number.value - truth) <= number.error + tolerance


def enumerated(masses, laws, m, power=1):
    """J_m(λ) and ε_m, over every sequence of examples. A law lists the chance of each example."""
    tempered = gibbs = 0
    for data in product(range(len(laws[0])), repeat=m):
        likelihoods = [mpmath.fprod(law[k] for k in data) for law in laws]
        rules = [(mass, fit, law) for mass, fit, law in zip(masses, likelihoods, laws, strict=True) if fit]
        heated, evidence = (fsum(mass * fit**each for mass, fit, _ in rules) for each in (power, 1))
        tempered += fsum(mass * fit * log(fit**power / heated) for mass, fit, _ in rules)
        roots = (fsum(mass * fit * mpmath.sqrt(law[k]) for mass, fit, law in rules) for k in range(len(laws[0])))
        gibbs += evidence - fsum(root**2 for root in roots) / evidence if rules else 0
    return tempered, gibbs


@pytest.mark.parametrize("seed", range(6))
def test_random_finite_models(seed):
    draw = random.Random(seed)
    chances = [sp.Rational(k, 10) for k in draw.sample(range(11) if seed % 2 else range(1, 10), 3)]
    first, second = draw.randint(1, 5), draw.randint(1, 5)
    masses = [sp.Rational(k, 12) for k in (first, second, 12 - first - second)]
    model, m = question(f"w = Mixture({masses}, {chances})", "y = Bernoulli(w)"), draw.randint(2, 6)
    power, arithmetic = draw.choice(["1/3", "2"] if seed % 2 else ["-1", "3/2"]), ("arb", "mpmath")[seed // 3]
    with mpmath.workdps(60):
        laws, weights = [[mpf(1 - p), mpf(p)] for p in chances], [mpf(p) for p in masses]
        (information, gibbs), before = enumerated(weights, laws, m), enumerated(weights, laws, m - 1)[0]
        truths = {"information": information, "gibbs": gibbs, "gain": information - before}
        truths["tempered"] = enumerated(weights, laws, m, mpf(sp.Rational(power)))[0]
    for quantity, truth in truths.items():
        assert_holds(exact(model, quantity, m, 30, arithmetic, power), truth, 30)


@pytest.mark.parametrize("m", [1, 5, 10**1000], ids=["1", "5", "1e1000"])
def test_a_table_of_bits(m):
    """A bit is learnt when its place has been seen."""
    model = question(
        "w = Bernoulli(1/2, size=3)", "y = where(x == 0, w[0], where(x == 1, w[1], w[2]))", "x = Binomial(2, 1/3)"
    )
    with mpmath.workdps(60):
        unseen = {p: mpmath.exp(m * log(1 - p)) for p in (mpf(4) / 9, mpf(1) / 9)}
        places = [mpf(4) / 9, mpf(4) / 9, mpf(1) / 9]
        information, gibbs = log(2) * fsum(1 - unseen[p] for p in places), fsum(p * unseen[p] for p in places) / 2
    assert near(exact(model, "information", m, 30), information, 1e-55)
    assert near(exact(model, "gibbs", m, 30), gibbs, 1e-55)
    assert near(exact(model, "gibbs_bound", m, 30), gibbs, 1e-55)


def test_the_bound_on_a_miss():
    """Two rules differ at x = 1 alone. The constant is 1/(2(ln 2 − h₂(η))), and a Gibbs draw must keep to the bound."""
    laws = [[0.45, 0.05, 0.05, 0.45], [0.45, 0.05, 0.45, 0.05]]
    gain = enumerated([0.5, 0.5], laws, 4)[0] - enumerated([0.5, 0.5], laws, 3)[0]
    miss = exact(NOISY_RULES, "miss", 3)
    assert near(miss, gain / (2 * (math.log(2) - special.entr([0.1, 0.9]).sum())))
    assert enumerated([0.5, 0.5], laws, 3)[1] / (1 - 2 * math.sqrt(0.09)) < miss.value
    assert near(exact(NOISY_RULES, "gibbs_bound", 3), 1 - mpmath.exp(-gain))
    with pytest.raises(NotApplicable, match="flipped at a known rate"):
        exact(question(UNIT, "y = Bernoulli(w)"), "miss", 3)


def test_dirichlet():
    """The entropy of the sequences, less that of the noise."""
    a, m = np.array([0.5, 2, 3]), 4
    counts = np.array([np.bincount(data, minlength=3) for data in product(range(3), repeat=m)])
    chances = special.poch(a, counts).prod(axis=1) / special.poch(a.sum(), m)
    noise = special.digamma(a.sum() + 1) - a @ special.digamma(a + 1) / a.sum()
    roots = special.poch(a + counts, 0.5) / special.poch(a.sum() + m, 0.5)
    model = question("p = Dirichlet([1/2, 2, 3])", "y = Categorical(p)")
    assert near(exact(model, "information", m), special.entr(chances).sum() - m * noise)
    assert near(exact(model, "gibbs", m), 1 - chances @ (roots**2).sum(axis=1))
    merged = question("p = Dirichlet([1/2, 2, 3])", "y = Bernoulli(p[0] + p[2])")
    assert near(exact(merged, "gibbs", m), exact(question("p = Beta(7/2, 2)", "y = Bernoulli(p)"), "gibbs", m).value)


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
def test_poisson(arithmetic):
    """The entropy of the gamma prior, less that of the posterior."""
    k, y = np.arange(400)[:, None], np.arange(120)
    chances = stats.nbinom.pmf(k[:, 0], 2, 1 / 11)
    learnt = stats.gamma.entropy(2) - chances @ stats.gamma.entropy(2 + k[:, 0], scale=1 / 11)
    logs = (2 + k) * np.log(11 / 11.5) + special.gammaln(2 + k + y / 2) - special.gammaln(2 + k) - y / 2 * np.log(11.5)
    model = question("w = Gamma(2, 1)", "y = Poisson(w)")
    assert near(exact(model, "information", 10, 10, arithmetic), learnt)
    gibbs = 1 - chances @ np.exp(2 * logs - special.gammaln(y + 1)).sum(axis=1)
    assert near(exact(model, "gibbs", 10, 10, arithmetic), gibbs)


def gamma_affinity(shape, count):
    """The mean affinity of two gamma laws whose rates are drawn from one gamma law."""
    return stats.beta(shape, shape).expect(lambda b: (4 * b * (1 - b)) ** (count / 2), epsabs=1e-12)


@pytest.mark.parametrize(("output", "count"), [("Normal(0, 1/sqrt(w))", 0.5), ("Gamma(3, 1/w)", 3)])
def test_the_gibbs_error_of_a_scale(output, count):
    number = exact(question("w = Gamma(3, 2)", f"y = {output}"), "gibbs", 7)
    assert near(number, 1 - gamma_affinity(3 + 7 * count, count))


def test_normal_gamma():
    """The entropy of the examples, which follow a Student law, less that of the noise."""
    model = question("t = Gamma(3, 2); u = Normal(1, 2/sqrt(t))", "y = Normal(u, 1/sqrt(t))")
    whole = stats.multivariate_t(shape=(np.eye(5) + 4) / 6, df=6).entropy()
    noise = 5 * (math.log(2 * math.pi * math.e) - special.digamma(3) - math.log(2)) / 2
    assert near(exact(model, "information", 5), whole - noise)
    assert near(exact(model, "gibbs", 5), 1 - gamma_affinity(5.5, 0.5) / math.sqrt(1 + 4 / 21 / 2))


def test_regression():
    """In one dimension XᵀX is χ², and I_m is symmetric in m and N."""
    truth = stats.chi2(10).expect(lambda x: math.log1p(x) / 2)
    assert near(exact(question("w = Normal(0, 1)", "y = Normal(w*x, 1)", "x = Normal(0, 1)"), "information", 10), truth)
    model = perceptron(10, "y = Normal(dot(w, x), 1)", "w = Normal(0, 1, size=N)")
    assert near(exact(model, "information", 1), truth)
    x = np.random.default_rng(0).standard_normal((40_000, 12, 10))
    values = np.linalg.slogdet(np.eye(10) + x.swapaxes(1, 2) @ x)[1] / 2
    assert near(exact(model, "information", 12), values.mean(), values.std() / 50)


def gauss_rule(low, high, count=60):
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (high - low) / 2 * nodes + (high + low) / 2, (high - low) / 2 * weights


def on_a_grid(prior, laws, weights, distances):
    """I_m and ε_m, from the law of a statistic at each node of the prior."""
    evidence = prior @ laws
    information = prior @ (special.xlogy(laws, laws / evidence) @ weights)
    joint = prior[:, None] * laws
    return information, ((joint * (distances @ joint)).sum(axis=0) / evidence) @ weights


def test_a_coin_with_another_prior():
    w, prior = gauss_rule(0.2, 0.7)
    distances = 1 - (np.sqrt(np.outer(w, w)) + np.sqrt(np.outer(1 - w, 1 - w))) ** 2
    truths = on_a_grid(2 * prior, stats.binom.pmf(np.arange(13), 12, w[:, None]), np.ones(13), distances)
    model = question("w = Uniform(1/5, 7/10)", "y = Binomial(2, w)")
    assert all(near(exact(model, name, 6), truth) for name, truth in zip(("information", "gibbs"), truths, strict=True))


@pytest.mark.parametrize("quantity", ["information", pytest.param("gibbs", marks=pytest.mark.slow)])
def test_a_gaussian_mean_with_another_prior(quantity):
    (w, prior), (s, weights) = gauss_rule(0, 1), gauss_rule(-1.5, 2.5, 200)
    distances = -np.expm1(-((w[:, None] - w) ** 2) / 8)
    truths = on_a_grid(prior, stats.norm.pdf(s, w[:, None], 0.2), weights, distances)
    assert near(exact(question(UNIT, "y = Normal(w, 1)"), quantity, 25, 8), truths[quantity == "gibbs"])


def test_an_endpoint_with_another_prior():
    """The entropy of the largest example, less its entropy given the endpoint."""

    def density(s):
        return 3 * s**2 * (max(s, 1) ** -2 - 1 / 4) / 2

    whole = integrate.quad(lambda s: special.entr(density(s)), 0, 2, points=[1], epsabs=1e-12)[0]
    truth = whole - (2 / 3 - math.log(3) + 2 * math.log(2) - 1)
    assert near(exact(question("w = Uniform(1, 2)", "y = Uniform(0, w)"), "information", 3), truth)


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
def test_a_threshold_with_another_prior(arithmetic):
    """Two inputs cut the line in three. The prior's distribution function is w²."""
    model = question("w = Beta(2, 1)", "y = x > w", UNIT_INPUT)

    def mean(f):
        return 2 * integrate.dblquad(lambda b, a: f(0, a) + f(a, b) + f(b, 1), 0, 1, lambda a: a, 1, epsabs=1e-11)[0]

    def error(a, b):
        return 2 * ((a * a + b * b) * (b**3 - a**3) / 3 - (b**5 - a**5) / 5 - (a * b) ** 2 * (b - a)) / (b * b - a * a)

    assert near(exact(model, "information", 2, 8, arithmetic), mean(lambda a, b: special.entr(b * b - a * a)), 1e-8)
    assert near(exact(model, "gibbs", 2, 8, arithmetic), mean(error), 1e-8)


def test_one_window_on_a_gaussian_prior():
    """The entropy of the one example, since that of the noise is 0."""
    truth = integrate.quad(lambda y: special.entr(special.ndtr(y) - special.ndtr(y - 1)), -9, 10)[0]
    assert near(exact(question("w = Normal(0, 1)", "y = Uniform(w, w + 1)"), "information", 1, 7), truth)


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
def test_clarke_and_barron_at_a_huge_size(arithmetic):
    m, model = 10**1000, question(UNIT, "y = Bernoulli(w)")
    with mpmath.workdps(50):
        assert_holds(bound(model, "information", m, 15, arithmetic), log(m / (2 * mpmath.pi * mpmath.e)) / 2 + 1, 15)
        for quantity, limit in (("gain", 0.5), ("gibbs", 0.25)):
            number = bound(model, quantity, m, 15, arithmetic)
            assert abs(number.value * m - limit) <= number.error * m < 1e-15


def test_a_scale_far_from_one_is_not_passed_over():
    """The prior's rate is worth 1e60 examples, so the line in ln m starts only beyond that."""
    with mpmath.workdps(40):
        constant = 2 - 1.5 * mpmath.digamma(2) - log(2 * mpmath.pi * mpmath.e) / 2
        truth = 100 * log(10) + constant
    assert_holds(exact(question("w = Gamma(2, 10^-60)", "y = Poisson(w)"), "information", 10**260, 8), truth, 8)


def test_the_replica_equation():
    """It holds at the ε that is returned, by SciPy's quadrature."""
    q = math.cos(math.pi * exact(perceptron(50), "gibbs_replica", 100).value)
    mean = integrate.quad(lambda t: math.exp(-(1 + q) * t * t / 2 - special.log_ndtr(-t * q**0.5)), -12, 12)[0]
    assert abs(q / math.sqrt(1 - q) - 2 / math.pi * mean / math.sqrt(2 * math.pi)) < 1e-8


def test_an_exact_value_is_never_simulated():
    policy, m = Policy(6, sample=True), sp.Integer(10)
    known, unknown = (Evaluator(subject_of(question(UNIT, f"y = {law}"))) for law in ("Bernoulli(w)", "Cauchy(w, 1)"))
    assert known.information.exact("information", m, policy).number.kind == "enclosure"
    assert unknown.information.exact("information", m, policy) is None


@pytest.mark.slow
def test_the_gibbs_error_of_a_geometric_law():
    """The definition, by Gauss–Jacobi over each posterior. Past 4,000 failures the posterior keeps its shape."""

    def error(failures):
        nodes, weights = linalg.eigh_tridiagonal(*jacobi_matrix(12, 5 + failures))
        p, weights = nodes[:, None], weights[0] ** 2
        return 1 - weights @ (np.sqrt(p * p.T) / (1 - np.sqrt((1 - p) * (1 - p.T)))) @ weights

    def jacobi_matrix(a, b):
        n = np.arange(1.0, 41)
        s = 2 * n + a + b
        odd, even = (n + a - 1) * (n + a + b - 2) / ((s - 3) * (s - 2)), n * (n + b - 1) / ((s - 2) * (s - 1))
        return odd + np.append(0, even[:-1]), np.sqrt(odd * even)[:-1]

    masses = stats.betanbinom(10, 2, 5).pmf(np.arange(4000))
    truth = masses @ [error(k) for k in range(4000)] + (1 - masses.sum()) * error(8000)
    assert abs(bound(question("p = Beta(2, 5)", "y = Geometric(p)"), "gibbs", 10, 6).value - truth) < 1e-7


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rate", "atom", "power"), [("max(w, 0)", 0.5, 1), ("w^2", 0, 2)], ids=["on an interval", "at a point"]
)
def test_a_poisson_rate_that_reaches_zero(rate, atom, power):
    """The entropy of the total count, less that at a known rate, by Gauss-Legendre in u, where the rate is u^power."""
    u, weights = np.polynomial.legendre.leggauss(300)
    masses = stats.poisson.pmf(np.arange(70)[:, None], 10 * ((u + 1) / 2) ** power)
    weights = (1 - atom) * weights / 2
    marginal = masses @ weights + atom * (np.arange(70) == 0)
    truth = special.entr(marginal).sum() - special.entr(masses).sum(axis=0) @ weights
    number = bound(question("w = Uniform(-1, 1)", f"y = Poisson({rate})"), "information", 10, 6)
    assert number.kind == "estimate"
    assert abs(number.value - truth) < number.error + 1e-9 < 1e-6
