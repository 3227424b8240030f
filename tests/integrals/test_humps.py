"""Distances between laws whose humps are narrow, far apart or spread over many decades."""

import mpmath
import pytest
import sympy as sp
from mpmath import mpf

from derive.distance.subject import subject_of
from derive.integrals.quantities import Quantities
from numeric.arithmetic import Arb, Double
from numeric.effort import Budget
from numeric.evaluate import frame_at
from numeric.stable import stabilised
from tests.support import assert_holds, bound, question

WAYS = pytest.mark.parametrize(
    ("arithmetic", "nats", "levels"),
    [(Arb(140), 45, 2), (Arb(140), 45, 0), (Arb(434), 3, 0), (Double(), 12, 2)],
    ids=["grid", "survey", "rough", "doubles"],
)


def distance(output, star, w, arithmetic, nats, levels):
    """As at a node of a bound at small m. From two levels on, the shared grid goes first."""
    problem = Quantities(subject_of(question("w = Exponential(1)", f"y = {output}"))).lower
    point = {
        problem.average[0].variable: sp.Rational(star),
        problem.axes[0].variable: sp.Rational(w) - sp.Rational(star),
    }
    with arithmetic.scope():
        frame = frame_at(arithmetic, [point], nats, 0.55 * max(arithmetic.bits, 100), Budget())
        frame.levels, frame.ceiling = levels, 2
        return arithmetic.to_mpf(frame.values(stabilised(problem.potential))[0])


@WAYS
@pytest.mark.parametrize(
    ("laws", "star", "w", "affinity"),
    [
        ("Normal(0, 1), Normal(w, 1/100)", 20, "20.02", lambda: mpmath.exp(-0.5)),
        ("Normal(0, 1), Normal(w, 1)", 1000, 10**30, lambda: 0),
        ("Logistic(0, 1), Logistic(w, 1)", 1000, 1002, lambda: 1 / mpmath.sinh(1)),
        ("LogNormal(0, 1), LogNormal(w, 1/100)", 100, 200, lambda: 0),
        ("Exponential(1), Exponential(1/w)", 10**30, 10**48, lambda: 2 / (mpf(10) ** 9 + mpf(10) ** -9)),
    ],
    ids=["narrow", "remote", "logistic", "in the logarithm", "broad"],
)
def test_a_component_far_from_the_other_gives_half_its_own_closed_distance(
    laws, star, w, affinity, arithmetic, nats, levels
):
    found = distance(f"Mixture([1/2, 1/2], [{laws}])", star, w, arithmetic, nats, levels)
    with mpmath.workdps(40):
        assert abs(found - (1 - affinity()) / 2) < mpmath.exp(-nats)


@pytest.mark.parametrize(("law", "star", "w"), [("Poisson(w)", 900, 1024), ("300 + Poisson(w)", 4, 9)])
def test_a_late_component_of_a_count_gives_half_the_closed_distance_of_poissons_law(law, star, w):
    found = distance(f"Mixture([1/2, 1/2], [Poisson(1), {law}])", star, w, Arb(140), 45, 2)
    with mpmath.workdps(40):
        assert abs(found + mpmath.expm1(-((mpmath.sqrt(star) - mpmath.sqrt(w)) ** 2) / 2) / 2) < 1e-19


@WAYS
@pytest.mark.parametrize("w", ["2.001", 3])
def test_a_narrow_cauchy_component_matches_mpmaths_quadrature(w, arithmetic, nats, levels):
    with mpmath.workdps(25):
        centres = mpf(2), mpf(w)

        def overlap(y):
            return mpmath.sqrt(
                mpmath.fprod(mpmath.npdf(y) + 100 / mpmath.pi / (1 + (100 * (y - c)) ** 2) for c in centres)
            )

        cuts = sorted({*range(-9, 10), *(c + k * mpf(4) ** -j for c in centres for k in (-1, 1) for j in range(5))})
        truth = 1 - mpmath.quad(overlap, [-mpmath.inf, *cuts, mpmath.inf]) / 2
        found = distance("Mixture([1/2, 1/2], [Normal(0, 1), Cauchy(w, 1/100)])", 2, w, arithmetic, nats, levels)
        assert abs(found - truth) < mpmath.exp(-nats)


@WAYS
@pytest.mark.parametrize(("star", "ratio"), [("1/1000", 100), (2, 10**20)])
def test_weibull_shapes_match_mpmaths_quadrature_in_the_logarithm(star, ratio, arithmetic, nats, levels):
    with mpmath.workdps(30):
        rate = (1 + 1 / mpf(ratio)) / 2
        overlap = mpmath.quad(
            lambda s: mpmath.exp(rate * s - (mpmath.exp(s) + mpmath.exp(s / ratio)) / 2), [-130, -30, -5, 0, 3, 6]
        )
        found = distance("Weibull(1, w)", star, sp.Rational(star) * ratio, arithmetic, nats, levels)
        assert abs(found - 1 + overlap / mpmath.sqrt(ratio)) < mpmath.exp(-nats)


def test_an_average_over_a_distant_component_matches_a_sum_over_the_closed_distance():
    with mpmath.workdps(20):
        rule = [((1 + x) / 2, c / 2) for x, c in zip(*mpmath.gauss_quadrature(48), strict=True)]

        def mass(star):
            return sum(c * mpmath.exp(1.5 * mpmath.expm1(-12.5 * (w - star) ** 2)) for w, c in rule)

        truth = -sum(c * mpmath.log(mass(star)) for star, c in rule)
    asked = question("w = Uniform(100, 101)", "y = Mixture([1/2, 1/2], [Normal(0, 1), Normal(w, 1/10)])")
    assert_holds(bound(asked, "lower", 3, 6), truth, 6)
