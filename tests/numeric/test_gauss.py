"""A Gauss rule of n nodes must give the first 2n moments, which are values of Γ."""

from fractions import Fraction

import mpmath
import pytest

from numeric.arithmetic import ARITHMETICS
from numeric.gauss import crowded, peaked, weight_of

KINDS = pytest.mark.parametrize("kind", ARITHMETICS.values())


def plain(kind, *columns):
    return zip(*([kind(200).to_mpf(x) for x in column] for column in columns), strict=True)


@KINDS
@pytest.mark.parametrize(
    ("alpha", "gamma", "both"), [("0", "2", True), ("5/2", "1", False), ("0", "4", True), ("-1/2", "3/2", False)]
)
def test_a_peak_has_its_moments(kind, alpha, gamma, both):
    rule = peaked(weight_of(Fraction(alpha), Fraction(gamma), both), 7, kind, 192)
    with mpmath.workdps(70):
        a, g = (mpmath.mpf(Fraction(x).numerator) / Fraction(x).denominator for x in (alpha, gamma))
        for k in range(14):
            terms = (
                w * x**k * abs(x) ** a * mpmath.exp(-(abs(x) ** g)) for x, w in plain(kind, rule.nodes, rule.weights)
            )
            half = mpmath.gamma((a + k + 1) / g) / g
            assert abs(sum(terms) - half * (1 + both * (-1) ** k)) < 1e-50 * half


@KINDS
@pytest.mark.parametrize(
    ("singular", "a", "b"), [((False, False), 9, 5), ((True, False), 0.5, 3), ((False, True), 2, 1.5)]
)
def test_crowded_nodes_remove_a_square_root(kind, singular, a, b):
    with mpmath.workdps(70):
        total = sum(w * x ** (a - 1) * (1 - x) ** (b - 1) for x, w in plain(kind, *crowded(9, singular, kind, 192)))
        assert abs(total - mpmath.beta(a, b)) < 1e-50
