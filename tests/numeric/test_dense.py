"""Many similar integrals on one grid, against their closed forms in mpmath."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from mpmath import mpf

from numeric.arithmetic import Arb, Double
from numeric.companions import real_roots
from numeric.dense import dense_integral
from numeric.effort import Budget
from numeric.evaluate import frame_at, values_at, vanishing
from numeric.frames import Frame
from numeric.inert import Integral
from numeric.switches import irreducible, projected, solutions

x, y, p = sp.symbols("x y p", real=True)
SPREAD = [sp.Rational(k, 21) for k in range(1, 21)]
TINY = [sp.Rational(1, 10 ** (2 * k)) for k in range(1, 21)]


def indicator(condition, value=1):
    return sp.Piecewise((value, condition), (0, True))


def real_cubic_root(q):
    return mpmath.findroot(lambda z: z**3 + z - q, 0.5)


CASES = {
    "a kink": (Integral(abs(x - p) * sp.exp(x), (x, 0, 1)), SPREAD, lambda q: 2 * mpmath.exp(q) - 1 - q - mpmath.e * q),
    "a power-law tail": (
        Integral(1 / ((1 + x**2) * (p**2 + x**2)), (x, -sp.oo, sp.oo)),
        SPREAD,
        lambda q: mpmath.pi / (q * (1 + q)),
    ),
    "a root at both ends": (
        Integral(indicator(x**2 < p, sp.cos(x) / sp.sqrt(p - x**2)), (x, -1, 1)),
        SPREAD,
        lambda q: mpmath.pi * mpmath.besselj(0, mpmath.sqrt(q)),
    ),
    "a root just past an end": (
        Integral(1 / sp.sqrt(x + p), (x, 0, 1)),
        TINY,
        lambda q: 2 * (mpmath.sqrt(1 + q) - mpmath.sqrt(q)),
    ),
    "a root at one end and just past the other": (
        Integral(1 / (sp.sqrt(x + p) * sp.sqrt(1 - x)), (x, 0, 1)),
        TINY,
        lambda q: mpmath.pi - 2 * mpmath.atan(mpmath.sqrt(q)),
    ),
    "a narrow bump": (
        Integral(1 + sp.exp(-(10**12) * (x - p) ** 2), (x, 0, 1)),
        SPREAD,
        lambda q: 1 + mpmath.sqrt(mpmath.pi) / 10**6,
    ),
    "a cliff at the end of a half-line": (
        Integral(sp.exp(-(x**2) - p**2 / x**2), (x, 0, sp.oo)),
        SPREAD + TINY[:4],
        lambda q: mpmath.sqrt(mpmath.pi) / 2 * mpmath.exp(-2 * q),
    ),
    "a cut with no formula": (Integral(indicator(x**3 + x < p), (x, 0, 1)), SPREAD, real_cubic_root),
    "an area under a hyperbola": (
        Integral(Integral(indicator(x * y < p), (y, 0, 1)), (x, 0, 1)),
        SPREAD[:10] + TINY[:10],
        lambda q: q * (1 - mpmath.log(q)),
    ),
}


@pytest.mark.parametrize("digits", [20, 35])
@pytest.mark.parametrize("name", CASES)
def test_a_batch_of_integrals_has_its_digits(name, digits):
    integral, points, closed = CASES[name]
    found = values_at(integral, [{p: point} for point in points], digits)
    with mpmath.workdps(90):
        for value, point in zip(found, points, strict=True):
            assert abs(value / closed(mpf(point.p) / point.q) - 1) < mpf(10) ** -digits


@pytest.mark.parametrize(
    ("integral", "closed"),
    [
        (Integral(1 + sp.exp(-x / p), (x, 0, 1)), lambda q: 1 - q * mpmath.expm1(-1 / q)),
        (CASES["a cliff at the end of a half-line"][0], CASES["a cliff at the end of a half-line"][2]),
    ],
)
def test_a_faint_layer_at_an_end_is_never_passed_over(integral, closed):
    """One that moves only the last few digits may leave the integral without a value."""
    found = values_at(integral, [{p: point} for point in TINY], 20)
    with mpmath.workdps(90):
        errors = [abs(value / closed(mpf(point.p) / point.q) - 1) for value, point in zip(found, TINY, strict=True)]
    assert sum(error < 1e-20 for error in errors) >= 19
    assert not any(error >= 1e-20 for error in errors)


def test_real_roots_are_those_that_made_the_polynomials():
    random = np.random.default_rng(0)
    roots = np.sort(random.integers(-40, 40, (50, 3)), axis=1) / 8
    rows = np.array([np.polymul(np.poly(three), [1, 0, 2]) for three in roots])
    with (arithmetic := Arb(200)).scope():
        found, done = real_roots(arithmetic, arithmetic.numbers(rows) / 3)
        distinct = (np.diff(roots, axis=1) > 0).all(axis=1)
        assert (done == distinct).all()
        for own, truths in zip(found[done], roots[done], strict=True):
            real = sorted(own[arithmetic.finite(own)])
            assert all(abs(float(root - truth)) < 1e-50 for root, truth in zip(real, truths, strict=True))


def test_a_polynomial_that_loses_its_degree_is_left_to_the_search():
    with (arithmetic := Double()).scope():
        found, done = real_roots(arithmetic, np.array([[0.0, 1, 0, -1], [1, 0, 0, -8]]))
    assert done.tolist() == [False, True]
    assert np.isnan(found[0]).all()
    assert np.nanmax(found[1]) == pytest.approx(2)


def kinks_in_p(functions, *ranges):
    functions = irreducible(functions)
    for variable, *ends in ranges:
        functions = projected(functions, variable, tuple(map(sp.S, ends)), near=False)
    return {root for f in functions for root in solutions(f, p)}


def test_the_area_of_a_disc_in_a_square_has_kinks_where_it_appears_and_meets_sides_and_corners():
    assert kinks_in_p([x**2 + y**2 - p], (y, -1, 1), (x, -1, 1)) == {0, 1, 2}


def test_a_saddle_of_a_sine_is_a_kink():
    assert 0 in kinks_in_p([y * sp.sin(x) - p], (y, -1, 2), (x, -1, 1))


def test_a_difference_of_two_steps_vanishes_only_where_their_arguments_meet():
    assert set(irreducible([sp.tanh(p * x) - sp.tanh(y * x)])) in ({x, p - y}, {x, y - p})


def test_only_functions_that_keep_their_sign_in_a_box_are_dropped():
    box = {x: (sp.S(-1), sp.S(1)), y: (sp.S(2), sp.S(3))}
    assert vanishing([x - y, 3 * x - y, x - p, x - 1], box) == (3 * x - y, x - p, x - 1)


@pytest.mark.parametrize("high", [1, sp.oo])
def test_a_layer_counts_though_all_around_it_is_below_the_absolute_tolerance(high):
    """∫ p²/(p + x)² is p/(1 + p) up to 1, and p in all. At any ordinary node the integrand is about p²."""
    arithmetic, widths = Arb(200), 10.0 ** -np.arange(12, 28)
    with arithmetic.scope():
        frame = Frame(arithmetic, {p: arithmetic.numbers(widths)}, np.full(16, 5.0), 100, Budget(), ceiling=42.0)
        values = arithmetic.floats(frame.values(Integral(p**2 / (p + x) ** 2, (x, 0, high))))
    assert (np.abs(values - widths) < np.exp(-5) * np.maximum(widths, np.exp(-frame.ceiling))).all()


def on_the_grid(function, high, places, nats, ceiling=math.inf):
    """From 0, with no survey to fall back on."""
    with (arithmetic := Arb(200)).scope():
        frame = frame_at(arithmetic, [{p: place} for place in places], nats, 100, Budget())
        frame.ceiling, cuts = ceiling, arithmetic.numbers(np.tile([0.0, high], (len(places), 1)))
        return [arithmetic.to_mpf(value) for value in dense_integral(frame, function, x, cuts)]


@pytest.mark.parametrize("high", [1, math.inf])
def test_a_power_that_is_barely_integrable_is_followed_towards_zero(high, precise):
    """The route is the incomplete gamma function."""
    for q, found in zip(SPREAD, on_the_grid(x ** (p - 1) * sp.exp(-x), high, SPREAD, 40), strict=True):
        assert abs(found / mpmath.gammainc(mpf(q), 0, high) - 1) < math.exp(-40)


def test_a_power_that_is_not_integrable_has_no_value():
    assert all(map(mpmath.isnan, on_the_grid(x ** (-p - 1), 1, [sp.S.Zero, *SPREAD], 20)))


@pytest.mark.parametrize("ceiling", [10, math.inf])
def test_a_needle_made_of_a_power_and_an_exponential_is_not_passed_over(ceiling):
    """Weibull's density has mass 1."""
    density = p * x ** (p - 1) * sp.exp(-((x / 3) ** p)) / 3**p
    for shape in (10**4, 10**8, 10**20):
        (found,) = on_the_grid(density, math.inf, [sp.Integer(shape)], 20, ceiling)
        assert mpmath.isnan(found) or abs(found - 1) < math.exp(-20)


def test_a_pole_of_the_gamma_function_just_past_an_end_is_seen_at_a_surveys_accuracy(precise):
    """The trigamma function is the derivative of the digamma function."""
    places = [sp.Rational(1, round(1.1**k)) for k in range(50, 400, 7)]
    for q, found in zip(places, on_the_grid(sp.polygamma(1, x + p), 1, places, 3), strict=True):
        assert abs(found * mpf(q) - 1) < math.exp(-3)


def test_a_rough_integral_over_a_layer_is_as_good_as_was_asked(precise):
    """The integral of x/(x + p)³ is 1/(2p (1 + p)²)."""
    places = [sp.Rational(1, round(1.01**k)) for k in range(3500, 5000, 3)]
    for q, found in zip(places, on_the_grid(x / (x + p) ** 3, 1, places, 3), strict=True):
        assert abs(found * mpf(2 * q * (1 + q) ** 2) - 1) < math.exp(-3)


def test_what_cannot_vanish_is_not_searched_for_zeros():
    assert set(irreducible([1 / (x + p) ** 2 + 4 / (y + p) ** 2])) == {x + p, y + p}
    assert irreducible([1 - sp.erf(x + p), (1 + sp.tanh(x)) / 2]) == ()
    assert all(irreducible([f]) for f in (1 - 2 * sp.erf(x), sp.tanh(x), 1 / x**2 - 1, 1 / x + 1 / y))


@pytest.mark.parametrize("ceiling", [math.inf, 0])
@pytest.mark.parametrize("decades", [5, 10, 20])
def test_a_bump_between_the_outermost_nodes_is_not_missed(decades, ceiling):
    """The mass of a narrow normal law beside an end of the range, against its distribution function."""
    bump = sp.exp(-(100**decades) * (x - p) ** 2 / 2) * 10**decades / sp.sqrt(2 * sp.pi)
    found = values_at(Integral(bump, (x, 0, 1)), [{p: sp.Rational(3, 10**k)} for k in range(1, 17)], 3, ceiling=ceiling)
    assert all(abs(value - mpmath.ncdf(3 * mpf(10) ** (decades - k))) < 1e-3 for k, value in enumerate(found, 1))
