"""Trends of sequences whose behaviour is plain from their formulas, on short ladders and on long ones."""

import pytest
from flint import arb, ctx

from derive.checker.limits.trends import Values, trend_of

SEQUENCES = [
    (0, lambda t, log: 3 + log / t),
    (0, lambda t, log: arb(1) / 10 + 10 / log),
    (-1, lambda t, log: log**2 / t),
    (-1, lambda t, log: 1 / log + 1 / t),
    (-1, lambda t, log: log.log() / log),
    (-1, lambda t, log: (-t).exp()),
    (1, lambda t, log: 100 - log),
    (1, lambda t, log: 1000 + log.log()),
    (1, lambda t, log: t ** (arb(1) / 100)),
]
SLOW = [
    (0, lambda t, log: (log + 5) / (log + 1) + 1 / t.sqrt()),
    (1, lambda t, log: 50 + (1 + log).log().log()),
    (1, lambda t, log: 1 / t + log / 10**4),
    (1, lambda t, log: t ** (arb(1) / 20) / log**3),
    (-1, lambda t, log: 1 / log.log()),
    (-1, lambda t, log: log ** (-arb(1) / 100)),
    (-1, lambda t, log: log**3 / t ** (arb(1) / 20)),
    (0, lambda t, log: arb(1) / 100 + 1 / log.sqrt()),
    (0, lambda t, log: 2 + log.sin()),
]


def growth(f, stride, length):
    with ctx.workprec(256):
        places = [arb(6) * 2 ** (stride * k) for k in range(length)]
        found = trend_of(Values([f(t, t.log()) for t in places], [t.log() for t in places]))
    return found and found.growth


@pytest.mark.parametrize(("expected", "f"), SEQUENCES)
def test_a_long_ladder_finds_the_trend(expected, f):
    assert growth(f, 4, 13) == expected


@pytest.mark.parametrize(("expected", "f"), SEQUENCES + SLOW)
def test_no_ladder_finds_a_wrong_trend(expected, f):
    assert {growth(f, stride, length) for stride in (1, 2, 4) for length in range(7, 14)} <= {expected, None}
