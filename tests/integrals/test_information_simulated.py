"""Simulated values against closed forms, and against brute force written here."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy import special

from derive.distance.subject import subject_of
from derive.errors import Undecided
from derive.integrals.evaluator import Choices, Evaluator
from derive.integrals.found import NotApplicable
from derive.integrals.information.simulation.tally import bracketed
from numeric.effort import OutOfReach
from numeric.precision import Policy
from tests.support import UNIT, UNIT_INPUT, perceptron, question

pytestmark = pytest.mark.slow

THRESHOLD = question(UNIT, "y = x > w", UNIT_INPUT)
GAUSSIAN = question("w = Normal(0, 1)", "y = Normal(w, 1)")


def simulated(model, quantity, m, effort=0.02, seed=0, tempering="1/2", sample=True):
    evaluator = Evaluator(subject_of(model), Choices(sp.Rational(tempering)))
    found = evaluator.best(quantity, sp.Integer(m), Policy(10, sample=sample, seed=seed, effort=effort))
    assert found.number.kind == "sampled"
    return found.number


def assert_covers(number, truth, share):
    """Within the error, which is at most this share of the truth."""
    assert abs(number.value - truth) <= number.error <= share * abs(truth)


def harmonic(m):
    return special.digamma(m + 1.0) + np.euler_gamma


def threshold_values(m):
    return {"information": harmonic(m + 1) - 1, "gain": 1 / (m + 1), "gibbs": 2 / (3 * (m + 2))}


def gaussian_values(m, n=1, s=1):
    gain, gibbs = math.log1p(s / (1 + (m - 1) * s)), 1 - (1 + s / (2 + 2 * m * s)) ** (-n / 2)
    return {"information": n * math.log1p(m * s) / 2, "gain": n * gain / 2, "gibbs": gibbs}


@pytest.mark.parametrize("quantity", ["information", "gain", "gibbs"])
@pytest.mark.parametrize(("model", "values"), [(THRESHOLD, threshold_values), (GAUSSIAN, gaussian_values)])
def test_closed_forms(model, values, quantity):
    assert_covers(simulated(model, quantity, 12, 0.06), values(12)[quantity], 0.25)


@pytest.mark.parametrize("power", [0.25, 3])
def test_tempered_gaussian(power):
    """A Gaussian integral."""
    t = 10 * power
    truth = (math.log1p(t) + (1 - power) * t / (1 + t)) / 2
    number = simulated(GAUSSIAN, "tempered", 10, tempering=str(power))
    assert abs(number.value - truth) <= number.error < 0.2


def test_a_seed_repeats_and_another_differs():
    first, again, other = (simulated(THRESHOLD, "gibbs", 3, 0.01, seed) for seed in (5, 5, 6))
    assert first == again != other


def test_symmetric_modes_are_all_found():
    """w² has the law of an exponential, and its posterior in w has two modes. Exponential rates have a closed form."""
    model = question("w = Density(abs(w)*exp(-w^2), -oo, oo)", "y = Exponential(w^2)")
    truth = -special.gammaln(201) + 201 * special.digamma(201) + np.euler_gamma - 200
    assert_covers(simulated(model, "information", 200, 0.06), truth, 0.15)


def test_a_mass_beside_a_density():
    """y = 0 tells nothing, so the examples are a binomial number of Gaussian ones."""
    model = question("w = Normal(0, 1)", "y = Mixture([1/2, 1/2], [0, Normal(w, 1)])")
    truth = sum(math.comb(6, k) * math.log1p(k) / 2 for k in range(7)) / 64
    assert_covers(simulated(model, "information", 6, sample=False), truth, 0.15)


@pytest.mark.parametrize("m", [10**7, 10**100], ids=["on nodes", "extrapolated"])
@pytest.mark.parametrize("quantity", ["information", "gain", "gibbs"])
def test_a_smooth_model_at_any_size(quantity, m):
    truth = gaussian_values(m)[quantity] if quantity != "gibbs" else 1 / (4 * m)
    assert_covers(simulated(GAUSSIAN, quantity, m, 0.06), truth, 0.02 if quantity == "information" else 0.15)


def test_a_rule_far_beyond_the_examples_that_can_be_drawn():
    assert_covers(simulated(THRESHOLD, "information", 10**20, 0.1), threshold_values(10**20)["information"], 0.02)


@pytest.mark.parametrize("model", [THRESHOLD, perceptron(2)], ids=["threshold", "perceptron"])
def test_values_come_while_the_trials_go_on(model):
    """So a time limit has something to keep."""
    run = Evaluator(subject_of(model)).improving("gibbs", sp.Integer(9), Policy(10, sample=True, effort=0.05))
    errors = [found.number.error for found in run]
    assert len(errors) > 3
    assert errors[-1] < errors[0] / 2


def test_one_sharp_example():
    model = question("w = Normal(0, 1)", "y = Normal(w, 1/10000)")
    assert_covers(simulated(model, "information", 2), gaussian_values(2, s=1e8)["information"], 0.03)


def test_a_long_vector_of_blocks():
    model = question("w = Normal(0, 1, size=5000)", "y = Normal(w, 1)")
    assert_covers(simulated(model, "information", 10), gaussian_values(10, 5000)["information"], 0.1)


def test_regression_error():
    """The definition, with the posterior's covariance inverted."""
    x = np.random.default_rng(1).standard_normal((100_000, 11, 3))
    covariances = np.linalg.inv(np.eye(3) + x[:, 1:].swapaxes(1, 2) @ x[:, 1:])
    errors = 1 - (1 + np.einsum("ti,tij,tj->t", x[:, 0], covariances, x[:, 0]) / 2) ** -0.5
    model = perceptron(3, "y = Normal(dot(w, x), 1)", "w = Normal(0, 1, size=N)")
    number = simulated(model, "gibbs", 10, sample=False)
    assert abs(number.value - errors.mean()) < number.error + 4 * errors.std() / 316 < 0.003


@pytest.mark.parametrize("m", [7, 10**200], ids=["7", "1e200"])
def test_the_perceptron_on_a_circle(m):
    """The version space is the arc between two of m uniform cuts."""
    truths = {"information": math.log(2) + harmonic(m) - 1, "gain": 1 / m, "gibbs": 2 / (3 * (m + 1))}
    for quantity, truth in truths.items():
        assert_covers(simulated(perceptron(2), quantity, m, 0.02), truth, 0.5)


@pytest.mark.parametrize("output", ["y = sign(dot(w, x))", "y = Flip(sign(dot(w, x)), 1/5)"])
def test_perceptrons_against_a_net_of_directions(output):
    """A Fibonacci lattice on the sphere stands for the prior."""
    eta, random, k = 0.2 * ("Flip" in output), np.random.default_rng(2), np.arange(3000)
    height, turn = (2 * k + 1) / len(k) - 1, k * math.pi * (3 - 5**0.5)
    net = np.array([np.cos(turn) * np.sqrt(1 - height**2), np.sin(turn) * np.sqrt(1 - height**2), height])
    values = []
    for _ in range(1500):
        votes = random.standard_normal((5, 3)) @ net > 0
        errors = (votes != (votes[:, random.choice(k)] ^ (random.random(5) < eta))[:, None]).sum(axis=0)
        posterior = (eta / (1 - eta)) ** errors
        values.append(math.log(len(k)) - special.entr(posterior / posterior.sum()).sum())
    number = simulated(perceptron(3, output), "information", 5, sample=False)
    assert abs(number.value - np.mean(values)) < number.error + 4 * np.std(values) / 38 < 0.12 * np.mean(values) + 0.05


def test_the_learning_curve_of_a_large_perceptron():
    """The replica value at α = 2 is 0.2403, and a finite N lowers it by about a part in N."""
    evaluator = Evaluator(subject_of(perceptron(60)))
    found = evaluator.best("gibbs", sp.Integer(120), Policy(10, effort=0.02))
    assert abs(found.number.value - 0.24031 * 59 / 60) < found.number.error + 0.002 < 0.015
    assert "0.721 d/m = 0.3547" in found.note
    assert "0.6247 d/m = 0.3071" in found.note


def test_an_exact_real_output_has_infinite_information():
    with pytest.raises(NotApplicable, match="infinite"):
        simulated(question(UNIT, "y = Mixture([999/1000, 1/1000], [Normal(0, 1), w*x])", UNIT_INPUT), "information", 3)


@pytest.mark.parametrize(
    ("model", "quantity", "m", "reason"),
    [
        (question(UNIT, "y = Normal(w/10^40, 1)"), "information", 10**100, "still changes"),
        (perceptron(10_000), "gibbs", 10**5, "too long"),
        (question(UNIT, "y = Cauchy(w, 1)"), "tempered", 5, "cannot tell"),
        (THRESHOLD, "tempered", 5, "−∞"),
    ],
)
def test_what_is_out_of_reach_says_why(model, quantity, m, reason):
    with pytest.raises((Undecided, OutOfReach), match=reason):
        simulated(model, quantity, m, tempering="-1")


@pytest.mark.parametrize("law", ["normal", "exponential", "rare"])
def test_margins_cover_skewed_and_rare_events(law):
    """Four standard errors miss once in 16,000. Each of these laws has the mean 1."""
    random = np.random.default_rng(3)
    shape = (3000, 48)
    rare = 50.0 * (random.random(shape) < 0.02)
    draws = {"normal": random.normal(1, 0.1, shape), "exponential": random.exponential(size=shape), "rare": rare}[law]
    numbers = (bracketed(row, row, rare=50.0) for row in draws)
    assert sum(abs(number.value - 1) > number.error for number in numbers) <= 1


@pytest.mark.parametrize("quantity", ["information", "gain", "gibbs"])
def test_errors_cover_at_their_rate(quantity):
    """All lie within the error, and the root mean square miss is at most about one standard error, a quarter of it."""
    misses = []
    for seed in range(30):
        model, values = [(THRESHOLD, threshold_values), (GAUSSIAN, gaussian_values)][seed % 2]
        number = simulated(model, quantity, m := 1 + 3 * seed, 0.01, seed)
        misses.append(float((number.value - values(m)[quantity]) / number.error))
    assert max(map(abs, misses)) < 1
    assert 0.08 < np.sqrt(np.mean(np.square(misses))) < 0.35
