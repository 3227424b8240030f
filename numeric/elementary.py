"""The common functions of `Pairs`, each from its Taylor series about the nearest point of a grid."""

import math
from collections.abc import Callable
from functools import cached_property

import flint
import numpy as np
from flint import arb, arb_series

from numeric.arithmetic import Floats, Mask
from numeric.pairs import ONE, ROUNDING, TINY, ZERO, Pairs, added, chosen, multiplied

LARGEST_FOR_GAMMA = 40
_BITS = 256
_SMALLEST_EXPONENT = math.log(TINY) - 1


class _Series:
    """A function on [low, high], with `fineness` grid points to the unit. Terms beyond the `doubled` fit in doubles."""

    def __init__(
        self, function: Callable[[arb_series], arb_series], low: float, high: float, fineness: int, doubled: int
    ) -> None:
        self._first, self._last = math.floor(low * fineness), math.ceil(high * fineness)
        self._function, self._fineness, self._doubled = function, fineness, doubled

    @cached_property
    def _coefficients(self) -> Pairs:
        count, before = 2 * self._doubled + 1, flint.ctx.cap
        flint.ctx.cap = count
        try:
            with flint.ctx.workprec(_BITS):
                centres = (arb(k) / self._fineness for k in range(self._first, self._last + 1))
                series = [self._function(arb_series([centre, 1], prec=count)) for centre in centres]
                return Pairs.of(np.array([[own[j].mid() for own in series] for j in range(count)], dtype=object))
        finally:
            flint.ctx.cap = before

    def __call__(self, x: Pairs) -> Pairs:
        table, nearest = self._coefficients, np.rint(x.high * self._fineness)
        at = (nearest - self._first).astype(np.intp)
        gap = x.high - nearest / self._fineness
        step = (near := gap + x.low), x.low - (near - gap)
        tail = table.high[-1].take(at, mode="clip")
        for row in table.high[-2 : self._doubled - 1 : -1]:
            tail *= near
            tail += row.take(at, mode="clip")
        total, rounding = (tail, np.zeros(1)), 1e-15 * tail
        for j in reversed(range(self._doubled)):
            own = table.high[j].take(at, mode="clip"), table.low[j].take(at, mode="clip")
            slope, total = total[0], added(multiplied(total, step), own)
            rounding *= near
        # Within a ball this small, no slope here changes by more than the ball's radius.
        radius = np.where(x.radius < 1e-3, x.radius * (1.1 * np.abs(slope) + 2 * (np.abs(near) + x.radius)), np.inf)
        return Pairs(*total, radius + np.abs(rounding) + 2 * ROUNDING * np.abs(total[0]))


_EXPM1 = _Series(lambda x: x.exp() - 1, -0.35, 0.35, 2048, 4)
_LOG1P = _Series(lambda x: (1 + x).log(), -0.3, 0.42, 2048, 5)
_SIN = _Series(arb_series.sin, -1.6, 1.6, 1024, 4)
_ATAN = _Series(arb_series.atan, 0, 1, 1024, 5)
_ERF = _Series(arb_series.erf, 0, 0.5, 1024, 5)
_GAMMA = _Series(lambda x: x.gamma(), 1, 2, 1024, 5)
_ERFCX = _Series(lambda x: x.erfc() * (x * x).exp(), 0, 22, 64, 7)

with flint.ctx.workprec(_BITS):
    _LN2, _PI = (Pairs.of(np.array([[x]], dtype=object)) for x in (arb.const_log2(), arb.pi()))
_MINUS_ONE, _TWO = Pairs.exactly(-1), Pairs.exactly(2)


def _reduced_exponential(x: Pairs) -> tuple[Pairs, Floats, Mask]:
    """e and s with exp(x) = s (1 + e), and where exp(x) is too small to hold."""
    doublings = np.rint(x.high / math.log(2))
    rest = _EXPM1(x - Pairs.exactly(doublings) * _LN2)
    scale = np.ldexp(1.0, np.clip(doublings, -700, 2000).astype(np.int32))
    return rest, scale, x.high + x.radius < _SMALLEST_EXPONENT


def exp(x: Pairs) -> Pairs:
    rest, scale, lost = _reduced_exponential(x)
    found = (rest + ONE).scaled(scale)
    return chosen(lost, ZERO.widened(TINY), found) if lost.any() else found


def expm1(x: Pairs) -> Pairs:
    if (near := np.abs(x.high) < 0.34).all():
        return _EXPM1(x)
    rest, scale, lost = _reduced_exponential(x)
    return chosen(near, rest, chosen(lost, _MINUS_ONE.widened(TINY), (rest + ONE).scaled(scale) - ONE))


def log(x: Pairs) -> Pairs:
    doublings = np.rint(np.log2(x.high))
    scale = np.ldexp(1.0, -doublings.astype(np.int32))
    return _LOG1P(x.scaled(scale) - ONE) + Pairs.exactly(doublings) * _LN2


def log1p(x: Pairs) -> Pairs:
    near = np.abs(x.high) < 0.29
    return _LOG1P(x) if near.all() else chosen(near, _LOG1P(x), log(x + ONE))


def _sine(x: Pairs, quarters: int) -> Pairs:
    """sin(x + quarters × π/2)."""
    turns = np.rint(x.high / math.pi + quarters / 2)
    return _SIN(x - Pairs.exactly(turns - quarters / 2) * _PI).scaled(1 - 2 * (turns % 2))


def atan(x: Pairs) -> Pairs:
    size = abs(x)
    angle = _ATAN(chosen(far := size.high > 1, size.reciprocal(), size))
    return chosen(far, _PI.scaled(0.5) - angle, angle).scaled(np.copysign(1.0, x.high))


def tanh(x: Pairs) -> Pairs:
    fall = expm1(abs(x).scaled(-2))
    return (fall * (fall + _TWO).reciprocal()).scaled(-np.copysign(1.0, x.high))


def sinh(x: Pairs) -> Pairs:
    rise = expm1(abs(x))
    return (rise + rise * (rise + ONE).reciprocal()).scaled(np.copysign(0.5, x.high))


def cosh(x: Pairs) -> Pairs:
    large = exp(abs(x))
    return (large + large.reciprocal()).scaled(0.5)


def erfc(x: Pairs) -> Pairs:
    size = abs(x)
    tail = chosen(size.high - size.radius > 21.9, ZERO.widened(TINY), _ERFCX(size) * exp(-(x * x)))
    return chosen(x.high < 0, _TWO - tail, tail)


def erf(x: Pairs) -> Pairs:
    size = abs(x)
    return chosen(size.high < 0.5, _ERF(size), ONE - erfc(size)).scaled(np.copysign(1.0, x.high))


def gamma(x: Pairs) -> Pairs:
    """For 0 < x < `LARGEST_FOR_GAMMA`, by the recurrence from [1, 2]."""
    whole = np.floor(x.high)
    fraction = x - Pairs.exactly(whole)
    found = _GAMMA(fraction + ONE)
    for k in range(1, int(whole.max(initial=0))):
        found = chosen(whole > k, found * (fraction + Pairs.exactly(k)), found)
    return found if whole.all() else chosen(whole == 0, found * x.reciprocal(), found)


FUNCTIONS: dict[str, Callable[[Pairs], Pairs]] = {
    function.__name__: function for function in (exp, expm1, log, log1p, atan, tanh, sinh, cosh, erf, erfc)
} | {"sin": lambda x: _sine(x, 0), "cos": lambda x: _sine(x, 1), "Abs": abs}
"""Under SymPy's names."""
