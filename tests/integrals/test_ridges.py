"""Ridges in three or more dimensions, which the merging of parameters takes away."""

import mpmath
import pytest
from mpmath import exp, log, mpf, pi, quad, sqrt

from derive.distance.subject import subject_of
from derive.integrals.ridges import without_ridges
from tests.support import GAUSSIAN_INPUT, assert_holds, bound, question

NORMAL = "a = Normal(0, 1); b = Normal(0, 1); c = Normal(0, 1)"
CUBE = "a = Uniform(0, 1); b = Uniform(0, 1); c = Uniform(0, 1)"
slow = pytest.mark.slow


@pytest.mark.parametrize(("m", "arithmetic"), [(4, "arb"), (10**30, "mpmath")])
def test_two_linear_forms_of_four_normal_parameters(m, arithmetic):
    """(6) is a Gaussian integral, in the covariance of the two forms and the distance of the truth from their mean."""
    prior = "a = Normal(1, 2); b = Normal(0, 1); c = Normal(-1, 1/2); d = Normal(0, 3)"
    asked = question(prior, "y = Normal((a + b)*x + b - 2*c + d, 1)", GAUSSIAN_INPUT, "a=0, b=1/2, c=0, d=1")
    with mpmath.workdps(70):
        spread, gap = mpmath.eye(2) + m * mpmath.matrix([[5, 1], [1, 11]]), mpmath.matrix([-0.5, -0.5])
        truth = log(mpmath.det(spread)) / 2 + m * (gap.T * spread**-1 * gap)[0] / 2
        assert_holds(bound(asked, "upper", m, 25, arithmetic), truth, 25)


def test_a_ridge_averaged_over_the_prior():
    """The same Gaussian integral, where the squared distance has the form's variance for its mean."""
    with mpmath.workdps(40):
        truth = log(1 + 6 * 50) / 2 + mpf(6 * 50) / (1 + 6 * 50) / 2
        assert_holds(bound(question(NORMAL, "y = Normal(a + 2*b - c, 1)"), "upper", 50, 20), truth, 20)


def three_uniforms(s):
    return sum((-1) ** k * mpmath.binomial(3, k) * max(s - k, 0) ** 2 for k in range(3)) / 2


@pytest.mark.parametrize("m", [7, pytest.param(10**6, marks=slow)])
@pytest.mark.parametrize(
    ("prior", "mean", "density", "cuts", "star"),
    [
        (CUBE, "a + b + c", three_uniforms, [0, 1, 2, 3], 1.75),
        (CUBE, "a*b*c", lambda s: log(s) ** 2 / 2, [0, 1], 0.125),
        (NORMAL, "a^2 + b^2 + c^2", lambda s: sqrt(s / 2 / pi) * exp(-s / 2), [0, 10, 40], 1.3125),
        (CUBE, "a*b/c", lambda s: (1 - 2 * log(s)) / 4 if s < 1 else 1 / (4 * s * s), [0, 1, 10, 40], 0.5),
    ],
    ids=["sum", "product", "sphere", "ratio"],
)
def test_one_combination_of_three(prior, mean, density, cuts, star, m):
    """By mpmath's quad over the combination, whose density is that of the textbooks."""
    with mpmath.workdps(30):
        near = [s for k in (-14, -4, 0, 4, 14) if cuts[0] < (s := star + k / sqrt(m)) < cuts[-1]]
        mass = quad(lambda s: density(s) * exp(-m * (s - star) ** 2 / 2), sorted(cuts + near))
        asked = question(
            prior, f"y = Normal({mean}, 1)", at="a=1/2, b=1/4, c=1" if "/" not in mean else "a=1/2, b=1, c=1"
        )
        assert_holds(bound(asked, "upper", m, 20), -log(mass), 20)


def test_a_ridge_that_shrinks_to_a_corner():
    """The sum lies t below 3 with the density t²/2, which has lost all its digits if it is multiplied out."""
    with mpmath.workdps(40):
        found = bound(question(CUBE, "y = Normal(a + b + c, 1)", at="a=1, b=1, c=1"), "upper", 10**100, 20)
        assert_holds(found, -log(sqrt(pi / 8) / mpf(10) ** 150), 20)


@pytest.mark.parametrize(
    ("prior", "mean"),
    [
        (CUBE, "(a + b)*x + a*c*x^2 + c"),
        (NORMAL, "a + b + (b + c)*x + (a + c)*x^2"),
        (NORMAL, "a^2 + b^2 + sign(a)*x + c*x^2"),
        ("a = Normal(0, 1); b = Normal(a, 1); c = Normal(0, 1)", "a + b + c*x"),
    ],
)
def test_parameters_that_are_told_apart_or_tied_stay(prior, mean):
    model = subject_of(question(prior, f"y = Normal({mean}, 1)", GAUSSIAN_INPUT)).scalars
    assert without_ridges(model, None)[0] is model
