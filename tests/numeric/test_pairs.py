"""Pairs of doubles and their functions, against mpmath at 60 digits."""

import flint
import mpmath
import numpy as np
import pytest
from flint import arb

from numeric.elementary import FUNCTIONS, LARGEST_FOR_GAMMA, gamma
from numeric.pairs import ONE, Pairs

EXACT = {"Abs": abs, "reciprocal": lambda x: 1 / x}
ALL = FUNCTIONS | {"sqrt": Pairs.sqrt, "reciprocal": Pairs.reciprocal}
LEAST = {"log": 0, "sqrt": 0, "log1p": -1}


@pytest.fixture(autouse=True)
def precise():
    with mpmath.workdps(60), flint.ctx.workprec(200), np.errstate(all="ignore"):
        yield


def drawn(seed, count=300):
    random = np.random.default_rng(seed)
    sizes = np.concatenate([np.exp(random.uniform(-60, 3, count // 3)), random.uniform(0, 3, 2 * count // 3)])
    high = (sizes * random.choice([-1, 1], count))[None, :]
    return Pairs(high, high * random.uniform(-5e-17, 5e-17, count), np.zeros(high.shape))


def exactly(x):
    return [mpmath.mpf(float(a)) + float(b) for a, b in zip(x.high.ravel(), x.low.ravel(), strict=True)]


def assert_within(found, truths, relative):
    for value, radius, truth in zip(exactly(found), found.radius.ravel(), truths, strict=True):
        assert abs(value - truth) <= radius <= relative * abs(truth) + 1e-190


@pytest.mark.parametrize("name", ALL)
def test_a_function_is_within_its_radius_and_that_is_small(name):
    x = drawn(1)
    x = x[:, x.high[0] > LEAST.get(name, -np.inf)]
    assert_within(ALL[name](x), map(EXACT.get(name) or getattr(mpmath, name), exactly(x)), 1e-26)


@pytest.mark.parametrize("name", ALL)
def test_a_function_carries_the_radius_of_its_argument(name):
    x = drawn(2)
    x = x[:, x.high[0] > LEAST.get(name, -np.inf)]
    moved = [point * (1 + mpmath.mpf(1e-9)) for point in exactly(x)]
    found = ALL[name](x.widened(1.001e-9 * np.abs(x.high)))
    assert_within(found, map(EXACT.get(name) or getattr(mpmath, name), moved), 1e-4)


@pytest.mark.parametrize("scale", [1, LARGEST_FOR_GAMMA / 21])
def test_gamma_is_within_its_radius_and_carries_that_of_its_argument(scale):
    beside_whole = Pairs(np.array([[1.0, 1, 2, 2, 7]]), np.array([[0, -1e-17, 0, -1e-17, 1e-16]]), np.zeros((1, 5)))
    x = Pairs.joined([abs(drawn(5)) * Pairs.exactly(scale), beside_whole], 1)
    assert_within(gamma(x), map(mpmath.gamma, exactly(x)), 1e-26)
    moved = [mpmath.gamma(point * (1 + mpmath.mpf(1e-9))) for point in exactly(x)]
    assert_within(gamma(x.widened(1.001e-9 * x.high)), moved, 1e-4)


def test_products_and_sums():
    x, y = drawn(3), drawn(4)
    products = [a * b for a, b in zip(exactly(x), exactly(y), strict=True)]
    assert_within(x * y, products, 1e-30)
    assert_within((x * y).sums(), [mpmath.fsum(products)], 1e-27)


def test_cancellation_shows_in_the_radius():
    small = Pairs.of(np.array([[arb(1) / 3 * arb(10) ** -25]], dtype=object))
    found = FUNCTIONS["exp"](small) - ONE
    assert_within(found, [mpmath.expm1(mpmath.mpf(10) ** -25 / 3)], 1e-3)
    assert found.radius > 1e-8 * found.high


def test_what_underflows_is_not_taken_for_an_exact_zero():
    small = Pairs.of(np.array([[arb(10) ** -500, arb(0)]], dtype=object))
    assert small.radius[0, 0] > 0 == small.radius[0, 1]
    assert (small * small).radius[0, 0] > 0
    assert FUNCTIONS["exp"](Pairs.exactly(-1e9)).radius > 0


@pytest.mark.parametrize(("name", "x"), [("log", -1), ("log", 0), ("sqrt", -1), ("exp", 1e4), ("reciprocal", 0)])
def test_out_of_range_there_is_no_number(name, x):
    found = ALL[name](Pairs.exactly(x))
    assert not np.isfinite(found.high + found.radius).any()
