"""Arrays of numbers that are each the sum of two doubles: 31 digits, at a tenth of the cost of Arb.

Each carries a bound on its rounding error, so a formula that cancels shows it. Overflow gives NaN. Use them with
NumPy's warnings off.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb

from numeric.arithmetic import Floats, Indices, Mask, Numbers

ROUNDING = 2.0**-102
"""Of one operation, relative to its operands."""

TINY = 1e-200
"""Anything smaller may be lost. Well above the subnormal doubles, which are slow."""

CHUNK = 8000
"""Numbers in one array. Larger ones leave the cache, and each asks the system for its memory."""

Doubled = tuple[Floats, Floats]
_as_arb = np.frompyfunc(arb, 1, 1)
_as_ball = np.frompyfunc(arb, 2, 1)
_radius = np.frompyfunc(arb.rad, 1, 1)


def _halves(a: Floats) -> Doubled:
    """Of 26 bits each, so that their products are exact."""
    high = 134217729.0 * a
    high -= high - a
    return high, a - high


def _normal(high: Floats, low: Floats) -> Doubled:
    total = high + low
    return total, low - (total - high)


def added(a: Doubled, b: Doubled) -> Doubled:
    total = a[0] + b[0]
    share = total - a[0]
    lost = a[0] - (total - share)
    lost += b[0] - share
    lost += a[1] + b[1]
    return _normal(total, lost)


def multiplied(a: Doubled, b: Doubled) -> Doubled:
    """The parts may overlap a little, which `added` and `_normal` mend."""
    (a1, a2), (b1, b2), product = _halves(a[0]), _halves(b[0]), a[0] * b[0]
    lost = a1 * b1
    lost -= product
    lost += a1 * b2
    lost += a2 * b1
    lost += a2 * b2
    lost += a[0] * b[1]
    lost += a[1] * b[0]
    return product, lost


@dataclass(frozen=True, slots=True)
class Pairs:
    """The numbers high + low, each within `radius` of the truth. Operations broadcast as NumPy's do."""

    high: Floats
    low: Floats
    radius: Floats

    @classmethod
    def exactly(cls, x: Floats | float) -> "Pairs":
        high = np.array(x, dtype=float, ndmin=2)
        return cls(high, np.zeros(high.shape), np.zeros(high.shape))

    @classmethod
    def of(cls, balls: Numbers) -> "Pairs":
        high = balls.astype(float)
        low, zero = (balls - _as_arb(high)).astype(float), high == 0
        radius = ROUNDING * np.abs(high) + TINY
        if zero.any():
            # A ball of infinite radius has midpoint 0, and so in doubles has a number that is merely small.
            radius[zero] = np.where(balls[zero] == 0, 0, _radius(balls[zero]).astype(float) + TINY)
        return cls(high, low, radius)

    @classmethod
    def around(cls, balls: Numbers) -> "Pairs":
        """With the balls' own radii."""
        return cls.of(balls).widened(_radius(balls).astype(float))

    @classmethod
    def joined(cls, parts: "Sequence[Pairs]", axis: int) -> "Pairs":
        return cls(*(np.concatenate(f, axis) for f in zip(*((p.high, p.low, p.radius) for p in parts), strict=True)))

    def reshaped(self, shape: int | tuple[int, ...]) -> "Pairs":
        return Pairs(self.high.reshape(shape), self.low.reshape(shape), self.radius.reshape(shape))

    def centres(self) -> Numbers:
        numbers: Numbers = _as_arb(self.high) + _as_arb(self.low)
        return numbers

    def balls(self) -> Numbers:
        numbers: Numbers = _as_ball(self.high, np.nan_to_num(self.radius, nan=np.inf)) + _as_arb(self.low)
        return numbers

    @property
    def parts(self) -> Doubled:
        return self.high, self.low

    def widened(self, by: Floats | float) -> "Pairs":
        return Pairs(self.high, self.low, self.radius + by)

    def __getitem__(self, index: Any) -> "Pairs":
        return Pairs(self.high[index], self.low[index], self.radius[index])

    def rows(self, which: Indices) -> "Pairs":
        """A single row stands for all."""
        return self if len(self.high) == 1 else self[which]

    def __neg__(self) -> "Pairs":
        return Pairs(-self.high, -self.low, self.radius)

    def __abs__(self) -> "Pairs":
        return self.scaled(np.copysign(1.0, self.high))

    def scaled(self, factor: Floats | float) -> "Pairs":
        """By powers of two, of either sign."""
        return Pairs(self.high * factor, self.low * factor, self.radius * np.abs(factor))

    def __add__(self, other: "Pairs") -> "Pairs":
        # Where the two cancel, the rounding is still that of their size, which each then carries as its share.
        own, others = (x.radius + ROUNDING * np.abs(x.high) for x in (self, other))
        return Pairs(*added(self.parts, other.parts), own + others)

    def __sub__(self, other: "Pairs") -> "Pairs":
        return self + -other

    def __mul__(self, other: "Pairs") -> "Pairs":
        size = np.abs(other.high)
        radius = np.abs(self.high) * (other.radius + ROUNDING * size)
        radius += self.radius * (size + other.radius)
        radius += TINY
        return Pairs(*_normal(*multiplied(self.parts, other.parts)), radius)

    def reciprocal(self) -> "Pairs":
        guess, size = 1 / self.high, np.abs(self.high)
        product, lost = multiplied(self.parts, (guess, np.zeros(1)))
        relative = self.radius / np.maximum(size - self.radius, 0) + ROUNDING
        return Pairs(*_normal(guess, guess * ((1 - product) - lost)), relative / size + TINY)

    def sqrt(self) -> "Pairs":
        """A ball that reaches zero has a root."""
        guess = np.sqrt(np.where(self.high < -self.radius, np.nan, np.maximum(self.high, 0)))
        square, lost = multiplied((guess, np.zeros(1)), (guess, np.zeros(1)))
        scale = 1 / np.maximum(guess, np.sqrt(self.radius) + TINY)
        step = np.where(guess > 0, ((self.high - square) - lost + self.low) / (2 * guess), 0)
        return Pairs(*_normal(guess, step), self.radius * scale + ROUNDING * guess)

    def sums(self) -> "Pairs":
        """Of each row."""
        high, low = self.parts
        rounding = ROUNDING * high.shape[1].bit_length() * np.abs(high).sum(axis=1)
        padding = ((0, 0), (0, (1 << (high.shape[1] - 1).bit_length()) - high.shape[1]))
        high, low = (np.pad(part, padding).T.copy() for part in (high, low))
        while half := len(high) // 2:
            high, low = added((high[:half], low[:half]), (high[half:], low[half:]))
        return Pairs(high[0], low[0], self.radius.sum(axis=1) + rounding)


ZERO, ONE = Pairs.exactly(0), Pairs.exactly(1)


def chosen(mask: Mask, first: Pairs, second: Pairs) -> Pairs:
    return Pairs(
        np.where(mask, first.high, second.high),
        np.where(mask, first.low, second.low),
        np.where(mask, first.radius, second.radius),
    )
