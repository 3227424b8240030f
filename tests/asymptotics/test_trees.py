"""Tree networks: exact Δ, zeros, constants, the wide limit and d as a formula in the sizes."""

import math
from itertools import product

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special, stats

from derive.asymptotics.vectors.wide import MEAN_ANGLE
from derive.language.vectors import Dot, Loop, Product, Total, component, spelled_out, starred, symbol
from tests.support import derived, question

UNIT = "sign(dot(w[k], x[k]))"
VOTES = f"sum({UNIT} for k in range(h))"
COMMITTEE = f"sign({VOTES})"
PARITY = f"prod({UNIT} for k in range(h))"
S = [UNIT.replace("k", str(k)) for k in range(4)]
N, H = symbol("N"), symbol("h")


def tree(rule, h, n=2, prior="Sphere(N/h, size=h)", at=""):
    return question(f"w = {prior}", f"y = {rule}", "x = Normal(0, 1, size=(h, N/h))", at, f"N = {n * h}; h = {h}")


def at_angles(formula, angles):
    """For units in the plane whose teachers point along the first axis."""
    w, point = symbol("w"), {}
    for k, angle in enumerate(angles):
        for i, (student, teacher) in enumerate([(math.cos(angle), 1), (math.sin(angle), 0)]):
            point |= {component(w, (k, i)): sp.Float(student), component(starred(w), (k, i)): sp.S(teacher)}
    return float(spelled_out(formula).xreplace(point))


def enumerated(distance, angles):
    """Over every pattern of the teacher's signs and of the student's."""
    patterns, total = list(product((1, -1), repeat=len(angles))), 0.0
    for true, signs in product(patterns, repeat=2):
        chances = (1 - a / math.pi if s == t else a / math.pi for a, s, t in zip(angles, signs, true, strict=True))
        total += math.prod(chances) * distance(true, signs) / len(patterns)
    return total


def differ(rule):
    return lambda a, b: float(rule(a) != rule(b))


def committee_at_equal_angles(h, angle):
    """j units flip, and the vote changes if their sum outweighs that of the others."""
    total = 0.0
    for j in range(h + 1):
        flipped, kept = np.arange(j + 1), np.arange(h - j + 1)
        outweighs = np.abs(2 * flipped - j)[:, None] > np.abs(2 * kept - h + j)
        change = stats.binom.pmf(flipped, j, 0.5) @ outweighs @ stats.binom.pmf(kept, h - j, 0.5)
        total += stats.binom.pmf(j, h, angle / math.pi) * change
    return total


def with_equal_angles(delta, angle):
    """Without writing out the product over the units."""
    delta = delta.xreplace({node: sp.Float(math.cos(angle)) for node in delta.atoms(Dot)})
    delta = delta.xreplace({node: node.args[0] ** node.args[2] for node in delta.atoms(Product)})

    def value(f, point):
        if isinstance(f, Total):
            return sum(value(f.args[0], point | {f.args[1]: sp.Float(i)}) for i in range(f.args[2]))
        return f.func(*(value(g, point) for g in f.args)) if f.has(Loop) else f.xreplace(point).evalf()

    return float(value(delta, {}))


def noisy(a, b):
    """The squared Hellinger distance between Bernoulli laws."""
    return 1 - math.sqrt(a * b) - math.sqrt((1 - a) * (1 - b))


RULES = {
    "committee": (COMMITTEE, 3, differ(lambda s: sum(s) > 0)),
    "committee with ties": (COMMITTEE, 4, differ(lambda s: np.sign(sum(s)))),
    "committee of seven": (COMMITTEE, 7, differ(lambda s: sum(s) > 0)),
    "five votes of seven": (f"{VOTES} > 2", 7, differ(lambda s: sum(s) > 2)),
    "parity": (PARITY, 4, differ(math.prod)),
    "and": (f"min({UNIT} for k in range(h))", 4, differ(min)),
    "multiplexer": (f"where({S[0]} > 0, {S[1]}, {S[2]})", 3, differ(lambda s: s[1] if s[0] > 0 else s[2])),
    "chairman": (f"sign(2*{S[0]} + {S[1]} + {S[2]} + {S[3]})", 4, differ(lambda s: s[0] + sum(s) > 0)),
    "label noise": (f"Flip({COMMITTEE}, 1/10)", 3, lambda a, b: noisy(0.1, 0.9) * (sum(a) * sum(b) < 0)),
    "regression": (f"Normal({VOTES}, 1)", 3, lambda a, b: 1 - math.exp(-((sum(a) - sum(b)) ** 2) / 8)),
    "soft vote": (f"Bernoulli(sigmoid({VOTES}))", 3, lambda a, b: noisy(*special.expit([sum(a), sum(b)]))),
}


@pytest.mark.parametrize("name", RULES)
def test_delta_and_its_leading_term_match_enumeration(name):
    rule, h, distance = RULES[name]
    result, angles = derived(tree(rule, h)), np.linspace(0.3, 2.5, h)
    assert (result.status, result.d, result.gamma) == ("proved", h, (1,) * h)
    assert at_angles(result.delta, angles) == pytest.approx(enumerated(distance, angles), rel=1e-9)
    assert at_angles(result.leading, angles / 1e4) == pytest.approx(enumerated(distance, angles / 1e4), rel=1e-3)


@pytest.mark.parametrize(("rule", "output"), [(COMMITTEE, lambda s: np.sign(s.sum(1))), (PARITY, lambda s: s.prod(1))])
def test_delta_matches_simulated_networks(rule, output):
    random, (h, n), draws = np.random.default_rng(1), (3, 4), 200_000
    teacher = random.normal(size=(h, n))
    student, x = teacher + random.normal(size=(h, n)), random.normal(size=(draws, h, n))
    simulated = np.mean(output(np.sign((x * student).sum(2))) != output(np.sign((x * teacher).sum(2))))
    names = ((symbol("w"), student), (starred(symbol("w")), teacher))
    point = {component(w, index): sp.Float(values[index]) for w, values in names for index in np.ndindex(h, n)}
    delta = derived(tree(rule, h, n, "Normal(0, 1, size=(h, N/h))")).delta
    assert float(spelled_out(delta).xreplace(point)) == pytest.approx(simulated, abs=4 * 0.5 / math.sqrt(draws))


def test_a_committee_of_five_has_the_value_from_random_walks():
    """Σ Pr(k units flip) g_k, with g = (0, 3/8, 3/8, 5/8, 5/8, 1) from two independent walks."""
    delta = derived(tree(COMMITTEE, 5)).delta
    assert at_angles(delta, [0.3, 0.6, 0.9, 1.2, 1.5]) == pytest.approx(0.34544945, abs=1e-8)


@pytest.mark.parametrize(
    ("h", "tabulated"), [(3, 0.204768413), (11, 0.246073397), pytest.param(101, 0.259763506, marks=pytest.mark.slow)]
)
def test_committees_at_equal_angles_match_the_binomial_sum(h, tabulated):
    assert committee_at_equal_angles(h, 0.5) == pytest.approx(tabulated, abs=1e-9)
    assert with_equal_angles(derived(tree(COMMITTEE, h)).delta, 0.5) == pytest.approx(tabulated, abs=1e-9)


@pytest.mark.parametrize(
    "name", ["committee", "committee with ties", "parity", "multiplexer", "chairman", "regression"]
)
def test_the_constant_counts_every_zero(name):
    """In the plane each angle is uniform on (0, π), so a corner of the cube gives Π 1/(π m × slope of Δ)."""
    rule, h, distance = RULES[name]
    mass, step = 0.0, 1e-7
    for corner in map(np.array, product((0.0, math.pi), repeat=h)):
        if enumerated(distance, corner) == 0:
            slopes = [enumerated(distance, np.abs(corner - step * ray)) / step for ray in np.eye(h)]
            mass += math.prod(1 / (math.pi * slope) for slope in slopes)
    assert float(derived(tree(rule, h)).constant) == pytest.approx(-math.log(mass), abs=1e-6)


def test_the_constant_of_a_wide_unit_matches_quadrature_over_the_angles():
    """Two units of 5 inputs, whose parity has Δ = p + q − 2pq and two zeros that are alike."""
    m, result = 1e7, derived(tree(PARITY, 2, 5))

    def integrand(u, v):
        a, b = math.pi * u / m, math.pi * v / m
        return (0.75 * math.pi * m**3) ** 2 * (math.sin(a) * math.sin(b)) ** 3 * math.exp(-u - v + 2 * u * v / m)

    mass = 2 * integrate.dblquad(integrand, 0, 60, 0, 60)[0]
    assert (result.d, float(result.constant)) == (8, pytest.approx(-math.log(mass), abs=1e-5))


def test_the_local_constant_leaves_out_the_other_zeros_of_a_parity():
    asked = tree(PARITY, 4, at="w = [[1, 0], [1, 0], [0, 1], [0, 1]]")
    assert sp.expand_log(derived(asked, local=True).constant - derived(asked).constant) == 3 * sp.log(2)


def test_a_unit_that_is_always_outvoted_does_not_count():
    assert derived(tree(f"sign(2*{S[0]} + 2*{S[1]} + 2*{S[2]} + {S[3]})", 4, 5)).d == 3 * 4


@pytest.mark.parametrize("rule", [COMMITTEE, PARITY])
@pytest.mark.parametrize(("h", "n"), [(3, 2), (5, 2000), (101, 10)])
def test_each_unit_loses_its_length(rule, h, n):
    result = derived(tree(rule, h, n), symbolic=("N", "h"))
    assert (result.status, result.d, result.d_symbolic) == ("proved", h * n - h, N - H)


def test_a_formula_keeps_the_sizes_that_were_not_named():
    assert derived(tree(COMMITTEE, 3, 4), symbolic=("N",)).d_symbolic == N - 3


def test_there_is_no_formula_where_units_are_picked_out():
    result = derived(tree(RULES["multiplexer"][0], 3), symbolic=("N", "h"))
    assert (result.d, result.d_symbolic) == (3, None)
    assert "no formula in N, h" in result.reason


def test_the_wide_committee_has_twice_the_dimension():
    result = derived(tree(COMMITTEE, 11, 10), symbolic=("N", "h"))
    wide = result.wide_limit
    assert (wide.gamma, sp.expand(wide.d), wide.crossover) == (sp.S.Half, 2 * N - 2 * H, 2 / H)
    small, smaller = (float(wide.delta.subs(MEAN_ANGLE, sp.Rational(1, 10**k))) for k in (6, 8))
    assert math.log(small / smaller, 100) == pytest.approx(0.5, abs=1e-6)


def test_finite_committees_tend_to_the_wide_delta():
    """Their error goes like 1/h, which Richardson's extrapolation removes."""
    limit = float(derived(tree(COMMITTEE, 5)).wide_limit.delta.subs(MEAN_ANGLE, 0.5))
    coarse, fine = (committee_at_equal_angles(h, 0.5) for h in (101, 303))
    assert limit == pytest.approx((3 * fine - coarse) / 2, abs=1e-5)
    assert limit == pytest.approx(0.261245244, abs=1e-9)


def test_the_exponent_crosses_over_where_it_is_said_to():
    """By the binomial sum the local γ is 1 far below the crossover, ½ far above it, and between these at it."""
    h = 301
    crossover = float(derived(tree(COMMITTEE, h)).wide_limit.crossover)

    def exponent(angle):
        return math.log(committee_at_equal_angles(h, 1.01 * angle) / committee_at_equal_angles(h, angle), 1.01)

    assert exponent(crossover / 100) == pytest.approx(1, abs=0.01)
    assert exponent(crossover * 30) == pytest.approx(0.5, abs=0.03)
    # The large-h form of the local γ, in Bessel functions of the mean number of flips.
    b0, b1 = (float(mpmath.besseli(order, h * crossover / math.pi)) for order in (0, 1))
    assert exponent(crossover) == pytest.approx(b0 / (b0 + b1), abs=0.005)
    assert 0.7 < exponent(crossover) < 0.8


@pytest.mark.parametrize("name", ["parity", "and", "chairman"])
def test_only_a_vote_has_a_wide_limit(name):
    assert derived(tree(*RULES[name][:2])).wide_limit is None
