"""Averages whose distance is tabulated in both w and w*, against products of fixed rules in Arb and against mpmath."""

from fractions import Fraction
from itertools import pairwise

import flint
import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import arb, arb_mat
from mpmath import mpf

from derive.distance.subject import subject_of
from derive.integrals.evaluator import Evaluator
from derive.integrals.quantities import Quantities
from numeric.arithmetic import Arb
from numeric.effort import Budget
from numeric.frames import Frame
from numeric.matrices import Sliced
from numeric.pairs import Pairs
from numeric.precision import Policy
from tests.support import GAUSSIAN_INPUT, UNIT, UNIT_INPUT, assert_holds, question

NORMAL = "w = Normal(0, 1)"
HALF_LINE = (0, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 7, 10.5)


@pytest.fixture(autouse=True)
def precision():
    with flint.ctx.workprec(128), mpmath.workdps(38):
        yield


def bound(asked, quantity, m):
    """With the work that `derive bounds` allows."""
    return Evaluator(subject_of(asked)).best(quantity, sp.Integer(m), Policy(20, work=40)).number


def legendre(edges, order=24):
    roots = [arb.legendre_p_root(order, k, weight=True) for k in range(order)]
    return [((arb(a) + b + (arb(b) - a) * x) / 2, (arb(b) - a) * c / 2) for a, b in pairwise(edges) for x, c in roots]


def gauss(x, mean=0, width=1):
    return (-(((x - mean) / width) ** 2) / 2).exp() / (2 * arb.pi()).sqrt() / width


def both_sides(rule):
    return [(sign * x, c * gauss(x)) for x, c in rule for sign in (1, -1)]


def averaged(prior, left, right, weight):
    """-⟨ln ⟨weight⟩⟩, where `weight` takes the inner product of left(w*) and right(w)."""
    products = arb_mat([left(w) for w, _ in prior]) * arb_mat([right(w) for w, _ in prior]).transpose()
    masses = (sum(c * weight(a) for (_, c), a in zip(prior, row, strict=True)) for row in products.tolist())
    return -mpf_of(sum(c * mass.log() for (_, c), mass in zip(prior, masses, strict=True)))


def lower(prior, roots, m):
    """1 - Δ is the inner product of the roots of two laws."""
    return averaged(prior, roots, roots, lambda overlap: (m * (overlap - 1)).exp())


def mpf_of(x):
    return mpf(x.mid().str(36, radius=False))


def test_a_product_of_sliced_matrices_matches_exact_fractions():
    rng = np.random.default_rng(0)
    highs = [rng.normal(size=shape) * 10.0 ** rng.integers(-9, 3, shape) for shape in ((5, 40), (40, 3))]
    a, b = (Pairs(high, high * rng.normal(size=high.shape) * 5e-17, 0 * high) for high in highs)
    exact = np.frompyfunc(lambda high, low: Fraction(high) + Fraction(low), 2, 1)
    errors = exact(*(Sliced.of(a) @ Sliced.of(b)).parts) - exact(*a.parts) @ exact(*b.parts)
    assert np.abs(errors).max() < 1e-27 * np.abs(a.high).max() * np.abs(b.high).max()


def looked_up(asked, stars, others, nats, m=1000):
    """Δ from the surface alone, with the points where it has that."""
    problem, arithmetic = Quantities(subject_of(asked)).lower, Arb(256)
    with arithmetic.scope():
        star, w = arithmetic.numbers(stars), arithmetic.numbers(others)
        given = {problem.average[0].variable: star, problem.axes[0].variable: w - star}
        frame = Frame(arithmetic, given, np.full(len(stars), float(nats)), 80, Budget(), float(np.log(float(m))))
        values = problem.surface({}, sp.Integer(m)).values(frame)
        return [(mpf(stars[i]), mpf(others[i]), mpf_of(values[i])) for i in np.flatnonzero(arithmetic.finite(values))]


def regression(mean, u, v, cuts):
    return mpmath.quad(lambda x: -mpmath.expm1(-((mean(u, x) - mean(v, x)) ** 2) / 8), cuts)


@pytest.mark.parametrize(
    ("text", "mean", "cuts"),
    [
        ("atan(w*x)", lambda w, x: mpmath.atan(w * x), lambda u, v: [0, 1]),
        ("max(0, atan(x - w))", lambda w, x: max(0, mpmath.atan(x - w)), lambda u, v: sorted([0, u, v, 1])),
        (
            "w*x + tanh(10^7*(1 + w)*x)",
            lambda w, x: w * x + mpmath.tanh(10**7 * (1 + w) * x),
            lambda u, v: [0, *(mpf(3) ** -k for k in range(16, -1, -1))],
        ),
    ],
    ids=["smooth", "moving kinks", "layer at an end"],
)
def test_a_surface_matches_quadrature_between_its_nodes_and_beside_its_diagonal(text, mean, cuts):
    rng = np.random.default_rng(1)
    stars = rng.uniform(0.2, 0.45, 400)
    others = np.where(np.arange(400) % 2, rng.uniform(0.2, 0.45, 400), stars + rng.normal(size=400) * 1e-9)
    found = looked_up(question(UNIT, f"y = Normal({text}, 1)", UNIT_INPUT), stars, others, 50, 10**20)
    assert len(found) > 390
    for u, v, value in found[:4]:
        assert abs(value / regression(mean, u, v, cuts(u, v)) - 1) < mpmath.exp(-50)


@pytest.mark.slow
def test_a_rough_surface_does_not_smooth_over_a_second_zero():
    """Δ vanishes where w = 1 - w*. A survey that saw it smoothed would lose half the mass."""
    rng, near = np.random.default_rng(2), np.geomspace(1e-12, 0.3, 1500)
    stars = np.concatenate([3 - rng.permutation(near), rng.uniform(0.6, 3, 1500)])
    others = 1 - stars + np.tile(near, 2) * rng.choice([-1, 1], 3000)
    asked = question("w = Uniform(-3, 3)", "y = Normal(abs(w - 1/2)*tanh(x), 1)", UNIT_INPUT)
    found = np.array(looked_up(asked, stars, others, 3, 10**40), dtype=float)
    x, weights = np.polynomial.legendre.leggauss(30)
    gaps = np.outer(np.abs(found[:, 0] - 0.5) - np.abs(found[:, 1] - 0.5), np.tanh((1 + x) / 2))
    assert len(found) > 50
    assert np.abs(found[:, 2] / (-np.expm1(-(gaps**2) / 8) @ weights / 2) - 1).max() < np.exp(-3)


@pytest.mark.slow
def test_a_tanh_unit_under_normal_laws_matches_a_product_of_legendre_rules():
    """exp(-(a - b)²/8) is the sum over k of φ(a) φ(b), with φ(a) = exp(-a²/8) (a/2)ᵏ/√k!."""
    inputs = [(x, (2 * c * gauss(x)).sqrt()) for x, c in legendre(HALF_LINE, 22)]
    steps = [1 / (2 * arb(k).sqrt()) for k in range(1, 18)]

    def roots(w):
        found = []
        for x, c in inputs:
            found.append(c * (-((a := (w * x).tanh()) ** 2) / 8).exp())
            for step in steps:
                found.append(found[-1] * a * step)
        return found

    truth = lower(both_sides(legendre((0, *HALF_LINE[2:]), 20)), roots, 10)
    assert_holds(bound(question(NORMAL, "y = Normal(tanh(w*x), 1)", GAUSSIAN_INPUT), "lower", 10), truth, 20)


@pytest.mark.slow
def test_a_mixture_of_poisson_laws_whose_terms_overflow_doubles_matches_a_plain_sum():
    def roots(w):
        laws = ([(k * rate.log() - rate - arb(k + 1).lgamma()).exp() for k in range(480)] for rate in (arb(190), w))
        return [((p + q) / 2).sqrt() for p, q in zip(*laws, strict=True)]

    prior = [(w, c / 40) for w, c in legendre((200, 210, 220, 230, 240))]
    asked = question("w = Uniform(200, 240)", "y = Mixture([1/2, 1/2], [Poisson(190), Poisson(w)])")
    assert_holds(bound(asked, "annealed", 30), averaged(prior, roots, roots, lambda overlap: overlap**30), 20)


@pytest.mark.slow
def test_the_upper_bound_of_a_mixture_of_unlike_widths_matches_a_product_of_legendre_rules():
    """The relative entropy is the inner product of (p, Σ p ln p) and (-ln q, 1)."""
    outputs = legendre([k / 4 for k in range(-16, 17)]) + legendre(range(-12, -3)) + legendre(range(4, 15))

    def law(w):
        return [gauss(y, 0, arb(1) / 3) / 3 + 2 * gauss(y, w) / 3 for y, _ in outputs]

    def left(w):
        masses = [c * p for (_, c), p in zip(outputs, law(w), strict=True)]
        return [*masses, sum(mass * p.log() for mass, p in zip(masses, law(w), strict=True))]

    prior = [(w, c / 2) for w, c in legendre((0, 0.5, 1, 1.5, 2))]
    truth = averaged(prior, left, lambda w: [*(-q.log() for q in law(w)), 1], lambda entropy: (-20 * entropy).exp())
    asked = question("w = Uniform(0, 2)", "y = Mixture([1/3, 2/3], [Normal(0, 1/3), Normal(w, 1)])")
    assert_holds(bound(asked, "upper", 20), truth, 20)


@pytest.mark.slow
def test_a_poisson_regression_whose_distance_is_not_analytic_on_the_diagonal_matches_laplaces_method():
    """J = ⟨x² exp(wx)⟩ = (1 + w²) exp(w²/2), and the higher moments grow too fast for a Taylor series."""
    m = 10**60
    truth = mpmath.quad(lambda w: mpmath.log(m * (1 + w**2) / (8 * mpmath.pi)) / 2 + w**2 / 4, [1, 2])
    assert_holds(bound(question("w = Uniform(1, 2)", "y = Poisson(exp(w*x))", GAUSSIAN_INPUT), "lower", m), truth, 20)
