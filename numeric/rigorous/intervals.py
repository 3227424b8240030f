"""Real intervals with exact ends, rounded outwards. Unlike a ball, one can hold [1e-500, 1] or [2, ∞] tightly."""

from collections.abc import Callable
from typing import NamedTuple

from flint import arb

INFINITY, ZERO, ONE = arb.pos_inf(), arb(0), arb(1)
_HUGE = arb(2**64)


class Interval(NamedTuple):
    low: arb
    high: arb

    @property
    def ball(self) -> arb:
        return self.low.union(self.high)

    @property
    def size(self) -> arb:
        return max(self.high, (-self.low).upper())

    @property
    def sign(self) -> int | None:
        return 1 if self.low > 0 else -1 if self.high < 0 else 0 if self.low == self.high else None

    def meet(self, other: "Interval") -> "Interval":
        return Interval(max(self.low, other.low), min(self.high, other.high))


EVERYTHING = Interval(-INFINITY, INFINITY)


def between(low: arb, high: arb) -> Interval:
    """From the bottom of one ball to the top of another."""
    low, high = low.lower(), high.upper()
    return Interval(-INFINITY if low.is_nan() else low, INFINITY if high.is_nan() else high)


def around(x: arb) -> Interval:
    return between(x, x)


def hull(*parts: Interval) -> Interval:
    return Interval(min(part.low for part in parts), max(part.high for part in parts))


def plus(a: Interval, b: Interval) -> Interval:
    return between(a.low + b.low, a.high + b.high)


def negated(a: Interval) -> Interval:
    return between(-a.high, -a.low)


def _product(x: arb, y: arb) -> arb:
    if x.is_finite() and y.is_finite():
        return x * y
    # An infinite end is a limit of finite values, whose products with 0 are 0.
    return ZERO if x.is_zero() or y.is_zero() else INFINITY if (x > 0) == (y > 0) else -INFINITY


def times(a: Interval, b: Interval) -> Interval:
    if a.low >= 0 and b.low >= 0:
        return between(_product(a.low, b.low), _product(a.high, b.high))
    return hull(*(around(_product(x, y)) for x in a for y in b))


def reciprocal(a: Interval) -> Interval:
    if a.low >= 0 and a.high > 0:
        top = INFINITY if a.low.is_zero() else 1 / a.low if a.low.is_finite() else ZERO
        return between(1 / a.high if a.high.is_finite() else ZERO, top)
    return negated(reciprocal(negated(a))) if a.high <= 0 and a.low < 0 else EVERYTHING


def whole_power(a: Interval, n: int) -> Interval:
    if n < 0:
        return reciprocal(whole_power(a, -n))
    if n % 2 == 0:
        a = Interval(max(a.low, (-a.high).lower(), ZERO), a.size)
    return between(*(end**n if end.is_finite() else end for end in a))


def real_power(a: Interval, exponent: Interval) -> Interval:
    if not a.high >= 0 or not exponent.sign:
        return EVERYTHING
    if exponent.sign < 0:
        return reciprocal(real_power(a, negated(exponent)))
    ends = (max(a.low, ZERO), a.high)
    return between(*(end**exponent.ball if end.is_finite() and end > 0 else end for end in ends))


def _exp(a: Interval) -> Interval:
    return between(
        min(a.low, _HUGE).exp() if a.low > -_HUGE else ZERO, max(a.high, -_HUGE).exp() if a.high < _HUGE else INFINITY
    )


def _log(a: Interval) -> Interval:
    if not a.high >= 0:
        return EVERYTHING
    return between(*(-INFINITY if end <= 0 else end.log() if end.is_finite() else end for end in a))


def _rising(function: Callable[[arb], arb], reach: arb, limit: Callable[[], arb]) -> Callable[[Interval], Interval]:
    """An odd function that rises to `limit` at `reach`, where its domain ends or it has as good as levelled off."""

    def apply(a: Interval) -> Interval:
        low = -limit() if a.low <= -reach else function(min(a.low, reach))
        return between(low, limit() if a.high >= reach else function(max(a.high, -reach)))

    return apply


def _erfc(a: Interval) -> Interval:
    low = ZERO if a.high > _HUGE else max(a.high, -_HUGE).erfc()
    return between(low, arb(2) if a.low < -_HUGE else min(a.low, _HUGE).erfc()).meet(Interval(ZERO, arb(2)))


def _wave(name: str, slope: str) -> Callable[[Interval], Interval]:
    def apply(a: Interval) -> Interval:
        unit = Interval(-ONE, ONE)
        if not a.high - a.low < 7:
            return unit
        if abs(getattr(a.ball, slope)()) > 0:
            return hull(*(around(getattr(end, name)()) for end in a)).meet(unit)
        return around(getattr(a.ball, name)()).meet(unit)

    return apply


def _floor(a: Interval) -> Interval:
    return between(*(end.floor() if end.is_finite() else end for end in a))


_asin = _rising(arb.asin, ONE, lambda: arb.pi() / 2)

FUNCTIONS: dict[str, Callable[[Interval], Interval]] = {
    "exp": _exp,
    "log": _log,
    "sin": _wave("sin", "cos"),
    "cos": _wave("cos", "sin"),
    "atan": _rising(arb.atan, arb(2) ** 2**20, lambda: arb.pi() / 2),
    "erf": _rising(arb.erf, _HUGE, lambda: ONE),
    "erfc": _erfc,
    "asin": _asin,
    "acos": lambda a: plus(around(arb.pi() / 2), negated(_asin(a))),
    "floor": _floor,
}
"""Each holds every real value of the function on the interval. Other functions are taken on a ball."""
