import math

import mpmath
import pytest
import sympy as sp

from numeric.arithmetic import Arb
from numeric.effort import Budget
from numeric.evaluate import frame_at
from numeric.inert import Integral
from numeric.potential import Potential
from numeric.stable import cancelling, root_gap, surprisal
from tests.support import assert_holds, bound, question

h, y = sp.symbols("h y", real=True)


def energies(formula, m, offsets, nats, depth, work=math.inf):
    with (arithmetic := Arb(math.ceil((depth + 20) / math.log(2)))).scope():
        frame = frame_at(arithmetic, [{h: offset} for offset in offsets], nats, depth, Budget(work))
        return [arithmetic.to_mpf(x) for x in Potential(formula, sp.Integer(m), (h,), sp.S.One).energy(frame)]


@pytest.mark.parametrize("m", [10**7, 10**9])
def test_doubles_are_not_trusted_where_a_cusp_is_narrower_than_their_rounding(m, precise):
    """By the affinity's Bessel form, Δ = C √|h| (1 + O(h^(3/2))), with C = √2 Γ(3/4)²/π. So F = 2 ln(C m/2)."""
    asked = question("a = Uniform(0, 1)", "y = a + Gamma(1/2, 1)", at="a=1/2")
    truth = 2 * mpmath.log(mpmath.sqrt(2) * mpmath.gamma(0.75) ** 2 / mpmath.pi * m / 2)
    assert_holds(bound(asked, "lower", m, digits=4), truth, 4)


@pytest.mark.parametrize("annealed", [False, True])
@pytest.mark.parametrize("ratio", [10**4, 10**20])
def test_a_law_whose_mass_is_out_of_reach_is_compared_by_its_overlap(ratio, annealed):
    """Weibull shapes k and 1/k have the same affinity with shape 1. The route is mpmath's quadrature in k ln y."""
    delta = Integral(root_gap(sp.exp(-y), h * y ** (h - 1) * sp.exp(-(y**h))), (y, 0, sp.oo))
    shapes = [sp.Integer(ratio), sp.Rational(1, ratio)] * 8
    with mpmath.workdps(25):

        def overlap(s):
            return mpmath.exp(((1 + 1 / mpmath.mpf(ratio)) * s - mpmath.exp(s / ratio) - mpmath.exp(s)) / 2)

        affinity = mpmath.quad(overlap, [-120, -20, 0, 3, 6]) / mpmath.sqrt(ratio)
        for found in energies(surprisal(delta) if annealed else delta, 1, shapes, 30, 120):
            assert abs((mpmath.exp(-found) if annealed else 1 - found) - affinity) < math.exp(-30)


def test_a_survey_spares_the_guard_digits_of_a_huge_m_only_where_they_are_not_needed(precise):
    """The integral is c²/6 (1 + O(c)), where c = h (1 - h) has a second zero far from the first."""
    c, near = h * (1 - h), sp.Rational(1, 10**400)
    formula = Integral(cancelling(sp.exp(c * y) - 1 - c * y), (y, 0, 1))
    offsets = [near, 1 - near, sp.Rational(1, 10**29)]
    for offset, found in zip(offsets, energies(formula, 10**1000, offsets, 3, 2350), strict=True):
        assert abs(6 * found / mpmath.mpf(10**1000 * c.subs(h, offset) ** 2) - 1) < math.exp(-3)
    assert all(energies(formula, 10**1000, [sp.Rational(k, 10**22) for k in range(1, 200)], 3, 2350, work=1.5e5))
