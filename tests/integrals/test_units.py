"""Trees of units that are all alike, at high precision."""

import itertools
import math
import random

import mpmath
import numpy as np
import pytest
from mpmath import log, mpf, pi

from tests.support import assert_holds, bound, question

SIGNS = "sign(dot(w[k], x[k])) for k in range(h)"
COMMITTEE, PARITY = f"sign(sum({SIGNS}))", f"prod({SIGNS})"
UNANIMITY = f"sign(sum({SIGNS}) - h + 1)"
LEGENDRE = mpmath.calculus.quadrature.GaussLegendre(mpmath.mp)


def tree(h, n, rule):
    return question("w = Sphere(n, size=h)", f"y = {rule}", "x = Normal(0, 1, size=(h, n))", "", f"h = {h}; n = {n}")


def moments(n, f, count):
    """E f(t)^k for t = θ/π, with the density sin^(n - 2) θ, by a Gauss-Legendre rule of mpmath's."""
    rule = LEGENDRE.get_nodes(0, 1, 5, 160)
    terms, factors = [w * mpmath.sinpi(t) ** (n - 2) for t, w in rule], [f(t) for t, _ in rule]
    total = sum(terms)
    for _ in range(count):
        yield sum(terms) / total
        terms = [term * factor for term, factor in zip(terms, factors, strict=True)]


def of_product(h, n, f, rate):
    """F and the slope where m U = rate × (1 - Π f(t_j)), by the series of the exponential, whose terms factorise."""
    powers = enumerate(moments(n, f, int(rate + 15 * math.sqrt(rate) + 40)))
    terms = [mpf(rate) ** k / mpmath.factorial(k) * moment**h for k, moment in powers]
    return rate - log(sum(terms)), rate - sum(k * term for k, term in enumerate(terms)) / sum(terms)


def overlap(t):
    return 1 - 2 * t


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(k, marks=pytest.mark.slow) for k in range(2, 8))])
def test_parity_and_unanimity_hold_their_series(seed):
    """Δ is (1 - Π(1 - 2t))/2 for parity, and 2^(1 - h) (1 - Π(1 - t)) where every unit must agree."""
    rng = random.Random(seed)
    h, n, m, digits = rng.randint(2, 5), rng.randint(2, 9), rng.choice([1, 7, 40, 90]), rng.randint(10, 22)
    rule, f, height = (PARITY, overlap, 0.5) if seed % 2 else (UNANIMITY, lambda t: 1 - t, 2.0 ** (1 - h))
    arithmetic = "mpmath" if seed % 3 == 1 else "arb"
    with mpmath.workdps(45):
        for quantity, truth in zip(("lower", "slope"), of_product(h, n, f, m * height), strict=True):
            assert_holds(bound(tree(h, n, rule), quantity, m, digits, arithmetic), truth, digits)


def test_the_annealed_bound_of_parity_is_a_binomial_sum():
    with mpmath.workdps(45):
        mass = sum(math.comb(25, k) * moment**5 for k, moment in enumerate(moments(3, overlap, 26))) / 2**25
        assert_holds(bound(tree(5, 3, PARITY), "annealed", 25, 25), -log(mass), 25)


def test_label_noise_scales_both_distances():
    """At the flip rate 1/10, Δ and D are 2/5 and (4/5) ln 9 times the disagreement."""
    asked = tree(4, 3, f"Flip({PARITY}, 1/10)")
    with mpmath.workdps(45):
        for quantity, scale in (("lower", mpf(2) / 5), ("upper", 4 * log(9) / 5)):
            assert_holds(bound(asked, quantity, 20, 20), of_product(4, 3, overlap, 10 * scale)[0], 20)


def test_a_committee_of_five_at_large_m():
    """Laplace's method is exact to O(1/m). A flip turns the vote with probability 3/8, and t has the density 2π²t²."""
    with mpmath.workdps(70):
        truth = -5 * log(4 * pi**2 / (mpf(3) / 8 * 10**80) ** 3)
        assert_holds(bound(tree(5, 4, COMMITTEE), "lower", 10**80, 50), truth, 50)


@pytest.mark.slow
def test_a_committee_of_five_at_small_m():
    """By a product rule in doubles, with the agreement of two votes from the Fourier coefficients of the majority."""
    t, w = np.polynomial.legendre.leggauss(20)
    r, weights = np.meshgrid(*[-t] * 5, indexing="ij", sparse=True), w * np.cos(np.pi * t / 2) * np.pi / 4
    squares = {1: 9 / 64, 3: 1 / 64, 5: 9 / 64}
    agreement = sum(c * math.prod(chosen) for k, c in squares.items() for chosen in itertools.combinations(r, k))
    mass = np.exp(-12 * (1 - agreement) / 2)
    for _ in range(5):
        mass = mass @ weights
    found = bound(tree(5, 3, COMMITTEE), "lower", 12, 25)
    assert found.reaches(25)
    assert abs(found.value + math.log(mass)) < 1e-13


@pytest.mark.slow
def test_the_upper_bound_of_a_rule_is_least_over_its_smoothing():
    """With Q = (1 - δ) P + δ/2 it is m ln(1 + e^-c) + F(mc). The least is found by mpmath's findroot."""
    with mpmath.workdps(35):

        def upper(c):
            lower, slope = of_product(4, 2, overlap, 15 * c)
            return 30 * log(1 + mpmath.exp(-c)) + lower, slope / c - 30 / (1 + mpmath.exp(c))

        best = mpmath.findroot(lambda c: upper(c)[1], (2.5, 2.6), tol=1e-25)
        assert_holds(bound(tree(4, 2, PARITY), "upper", 30, 15), upper(best)[0], 15)


def test_units_that_differ_are_sampled():
    rule = "sign(sum((k + 1) * sign(dot(w[k], x[k])) for k in range(h)) + 1/2)"
    assert bound(tree(4, 2, rule), "lower", 5).kind == "sampled"
