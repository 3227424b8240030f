import math

import mpmath
import numpy as np
import pytest
import sympy as sp

from numeric.arithmetic import Arb, Double, Mpmath
from numeric.effort import Budget
from numeric.evaluate import frame_at
from numeric.inert import Integral
from numeric.interpolation import Table
from numeric.offset import Curve, as_curve
from numeric.stable import cancelling, root_gap

h, a, x, y = sp.symbols("h a x y", real=True)
ZERO = (sp.S.Zero,)


def looked_up(curve, arithmetic, places, nats, work=math.inf):
    with arithmetic.scope():
        frame = frame_at(arithmetic, [{h: sp.Rational(place)} for place in places], nats, 100, Budget(work))
        return [arithmetic.to_mpf(value) for value in Table(curve, arithmetic).values(frame, nats)]


def shifted_pole(at):
    return sp.Piecewise((sp.exp(at - y) / sp.sqrt(sp.pi * (y - at)), y > at), (0, True))


def test_a_location_family_is_tabulated_to_the_accuracy_asked(precise):
    """For Gamma(1/2) the affinity is ∫ exp(-y - h/2) (y (y + h))^(-1/4)/√π dy, which is Tricomi's U."""
    distance = Integral(root_gap(shifted_pole(a), shifted_pole(a + h)), (y, sp.Min(a, a + h), sp.oo))
    places = ["1e-40", "-3e-3", "0.7"]
    for place, found in zip(places, looked_up(as_curve(distance, h, (h,)), Double(), places, 16), strict=True):
        z = abs(mpmath.mpf(place))
        affinity = mpmath.exp(-z / 2) * mpmath.sqrt(z / mpmath.pi) * mpmath.gamma(0.75) * mpmath.hyperu(0.75, 1.5, z)
        assert abs(found / (1 - affinity) - 1) < math.exp(-16)


@pytest.mark.parametrize("arithmetic", [Arb(400), Mpmath(400)])
def test_digits_beyond_doubles_survive_cancellation(arithmetic, precise):
    """The route is mpmath's sine, in 1 - cos h = 2 sin²(h/2)."""
    places = ["1e-70", "-2e-5", "1.5"]
    for place, found in zip(places, looked_up(Curve(1 - sp.cos(h), h, ZERO), arithmetic, places, 50), strict=True):
        assert abs(found / (2 * mpmath.sin(mpmath.mpf(place) / 2) ** 2) - 1) < math.exp(-50)


def test_what_a_polynomial_cannot_follow_is_declined():
    """A zero at 1/3, a kink at -1/5 and a wall at 3, none of which is among the cuts. The route is NumPy."""
    function = sp.Piecewise((sp.oo, h > 3), (h**2 * (3 * h - 1) ** 2 * (1 + abs(5 * h + 1)), True))
    places = np.linspace(-1, 4, 400)
    found = np.array(looked_up(Curve(function, h, ZERO), Double(), places, 12), dtype=float)
    truth = np.where(places > 3, np.inf, places**2 * (3 * places - 1) ** 2 * (1 + abs(5 * places + 1)))
    known = ~np.isnan(found)
    assert 50 < known.sum() < 400
    assert np.allclose(found[known], truth[known], rtol=math.exp(-12), atol=0)


def test_cuts_far_below_the_natural_scale(precise):
    """The route is the formula in mpmath."""
    r = sp.Rational(1, 10**30)
    function = sp.Piecewise((sp.sqrt(r - h) + h + r, abs(h) < r), (sp.oo, True))
    places = ["-9e-31", "1e-50", "0.999999e-30", "1.1e-30", "-0.5"]
    found = looked_up(Curve(function, h, (-r, sp.S.Zero, r)), Arb(300), places, 20)
    assert found[3:] == [mpmath.inf] * 2
    for place, value in zip(map(mpmath.mpf, places[:3]), found, strict=False):
        assert abs(value / (mpmath.sqrt(mpmath.mpf(r) - place) + place + mpmath.mpf(r)) - 1) < math.exp(-20)


def test_only_a_true_function_of_the_offset_is_a_curve():
    def bump(centre, width=1):
        return 1 / (width + (y - centre) ** 2)

    def distance(p, q, low=-sp.oo):
        return Integral(root_gap(p, q), (y, low, sp.oo))

    assert as_curve(Integral(distance(bump(a * x), bump((a + h) * x)), (x, 0, 1)), h, (h,)).cuts == ZERO
    assert as_curve(distance(bump(a), bump(a + h)), h, (h, h - 2, h + 2 * a)).cuts == (0, 2)
    assert as_curve(distance(bump(a), bump(a + h), low=0), h, (h,)) is None
    assert as_curve(distance(bump(a, a), bump(a + h, a + h)), h, (h,)) is None
    assert as_curve(distance(bump(a**2), bump((a + h) ** 2)), h, (h,)) is None


def test_the_truth_cancels_inside_a_minimum():
    """The route is the formula in h alone, as SymPy evaluates it at a point."""
    gap = sp.exp(sp.Min(a * x, (a + h) * x) - a * x) + sp.exp(a * x - sp.Max(a * x, (a + h) * x))
    function = as_curve(Integral(gap, (x, -1, 1)), h, (h,)).function.function
    assert all(function.subs({h: 2, x: place}) == 1 + sp.exp(-2 * abs(place)) for place in (-3, 5))
    assert as_curve(Integral(sp.exp(sp.Min(2 * a * x, (a + h) * x) - a * x), (x, -1, 1)), h, (h,)) is None


def test_a_closed_form_that_cancels_as_a_square_is_tabulated_at_the_first_try(precise):
    """Under exp(-x), the mean of exp(-hx) - 1 + hx is h²/(1 + h)."""
    function = Integral(cancelling(sp.exp(-h * x) + h * x - 1) * sp.exp(-x), (x, 0, sp.oo))
    places = ["1e-20", "1e-30", "1e-40"]
    for place, found in zip(places, looked_up(Curve(function, h, ZERO), Arb(200), places, 3, 5e4), strict=True):
        assert abs(found / mpmath.mpf(place) ** 2 - 1) < math.exp(-3)


def test_a_table_reaches_laws_whose_mass_no_survey_covers():
    """As a Weibull shape k tends to 0, its affinity with shape 1 is √k ∫exp((s - exp s)/2) ds/√e = √(2πk/e)."""
    distance = Integral(root_gap(sp.exp(-y), h * y ** (h - 1) * sp.exp(-(y**h))), (y, 0, sp.oo))
    (found,) = looked_up(Curve(distance, h, ZERO), Double(), ["1e-9"], 14)
    assert abs(1 - found - math.sqrt(2e-9 * math.pi / math.e)) < math.exp(-14)
