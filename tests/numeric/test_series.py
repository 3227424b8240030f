"""Series about each w*, against the closed forms of their integrals in mpmath."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from mpmath import mpf

from numeric.arithmetic import Arb, Mpmath
from numeric.effort import Budget
from numeric.frames import Frame
from numeric.inert import Integral
from numeric.series import Series

x, w, h = sp.symbols("x w h", real=True)
NATS, LOG_M = 46.0, 200 * math.log(10)
OFFSETS = [sign * 10.0**-k for k in (4, 9, 30, 100) for sign in (-1, 1)]
SMOOTH = (sp.exp((w + h) * x) - sp.exp(w * x)) ** 2
FISHER = (h**2 * Integral(x**2 * sp.exp(2 * w * x), (x, 0, 1)),)


def smooth(w, h):
    return sum(c * mpmath.expm1(rate) / rate for c, rate in ((1, 2 * w), (-2, 2 * w + h), (1, 2 * w + 2 * h)))


def served(integrand, truth, taylor=(), truths=(0.25, 0.5, 0.875), kind=Arb, cut=0.0):
    """How many of the points the series gives a value for, each of which must be right."""
    arithmetic, count = kind(1200), len(truths)
    with arithmetic.scope(), mpmath.workprec(1500):
        root = Frame(arithmetic, {}, np.array([NATS]), 500, Budget())
        frame = root.child({w: arithmetic.numbers(np.array(truths))}, np.zeros(count, int), np.full(count, NATS))
        cuts = np.array([sorted([-star, cut, 0, 1 - star]) for star in truths])
        series = Series(Integral(integrand, (x, 0, 1)), h, taylor)
        series.fit(frame, arithmetic.numbers(cuts), LOG_M)
        rows, offsets = np.repeat(np.arange(count), len(OFFSETS)), np.tile(OFFSETS, count)
        values = series.values(frame.child({h: arithmetic.numbers(offsets)}, rows, frame.nats[rows]))
        known = np.flatnonzero(arithmetic.finite(values))
        for i in known:
            exact = truth(mpf(truths[rows[i]]), mpf(offsets[i]))
            assert abs(arithmetic.to_mpf(values[i]) / exact - 1) < math.exp(-NATS - 2)
    return len(known)


@pytest.mark.parametrize(("taylor", "kind"), [(FISHER, Arb), ((), Arb), (FISHER, Mpmath)])
def test_a_smooth_potential_is_served_at_every_small_offset(taylor, kind):
    assert served(SMOOTH, smooth, taylor, kind=kind) == 24


def test_a_kink_at_the_truth_is_served_from_each_side():
    assert served(SMOOTH + abs(h) * x, lambda w, h: smooth(w, h) + abs(h) / 2) == 24


def test_a_faint_cusp_that_rules_the_peak_is_not_smoothed_away():
    assert served(SMOOTH + abs(h) / 10**60, lambda w, h: smooth(w, h) + abs(h) / 10**60) == 0


def test_a_power_that_changes_far_inside_the_nodes_is_not_extrapolated():
    fisher = (4 * h**2 * w**2 * Integral(x, (x, 0, 1)),)
    quartic = x * h**2 * (h + 2 * w) ** 2
    assert served(quartic, lambda w, h: (h * (h + 2 * w)) ** 2 / 2, fisher, truths=(1e-40,)) < 8


def test_a_series_stops_short_of_a_cut():
    """The second zero, at h = -1e-30, leaves no trace at offsets that are much larger."""
    near = sp.Rational(1e-30)
    two = x * sp.Min(h**2, (h + near) ** 2)
    assert served(two, lambda _, h: min(h**2, (h + mpf(1e-30)) ** 2) / 2, cut=-1e-30) == 6
