"""The range of a parameter as branches, each on one side of a cut, and as spans of the logarithm of the distance."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import sympy as sp

from numeric.arithmetic import Arithmetic, Floats, Indices, Mask, Numbers
from numeric.evaluate import values_at
from numeric.frames import Frame

_NARROWEST, _FARTHEST = 2.0**-20, 128


@dataclass(frozen=True)
class Span:
    """The distances from exp(low) to exp(high) on a branch. Its coordinate runs from -1 to 1.

    That is linear in the distance if the span touches the cut, and in its logarithm otherwise.
    """

    branch: int
    low: float
    high: float

    @property
    def touches_cut(self) -> bool:
        return self.low == -math.inf

    @property
    def is_endless(self) -> bool:
        return self.high == math.inf

    @property
    def is_divisible(self) -> bool:
        return self.high - self.low > _NARROWEST and self.low < _FARTHEST and self.high > -_FARTHEST

    @property
    def halvings(self) -> float:
        """About how many have made it from one of the spans that double."""
        length = self.high - self.low
        return math.log2(max(-self.low, self.high, 2) / 2 / length) if length < math.inf else 0

    def halves(self) -> tuple["Span", "Span"]:
        """Towards the cut and towards infinity, spans double in length."""
        if self.is_endless:
            middle = 0.0 if self.touches_cut else max(2 * self.low, 1)
        else:
            middle = min(2 * self.high, -1) if self.touches_cut else (self.low + self.high) / 2
        return Span(self.branch, self.low, middle), Span(self.branch, middle, self.high)

    def distances(self, arithmetic: Arithmetic, x: Numbers) -> Numbers:
        if self.touches_cut:
            near: Numbers = (x + 1) * arithmetic.apply("exp", arithmetic.constant(self.high)) / 2
            return near
        return arithmetic.apply("exp", (x * (self.high - self.low) + (self.low + self.high)) / 2)


@dataclass(frozen=True)
class Places:
    """Points by their branches and their distances along those. `log` is NaN for any that no span holds."""

    branch: Indices
    distance: Numbers
    log: Floats

    def where(self, mask: Mask, other: "Places") -> "Places":
        return Places(*(np.where(mask, *own) for own in zip(vars(self).values(), vars(other).values(), strict=True)))


class Branches:
    """A branch ends half way to the next cut, at a distance of 1. Numbers rise with the parameter."""

    def __init__(self, cuts: Sequence[sp.Expr], is_kink: Sequence[bool], low: sp.Expr, high: sp.Expr) -> None:
        """The cuts are in order, and include the finite ends. A point on a kink belongs to neither side."""
        self._is_kink = np.repeat(is_kink, 2)
        halves = [(b - a) / 2 for a, b in pairwise(cuts)]
        self._cuts = [cut for cut in cuts for _ in range(2)]
        self._units = [-sp.S.One, *(way * half for half in halves for way in (1, -1)), sp.S.One]
        self._middles = [float(values_at(cut + half, [{}], 20)[0]) for cut, half in zip(cuts, halves, strict=False)]
        self.roots = {k: Span(k, -math.inf, 0.0) for k in range(1, len(self._cuts) - 1)}
        outermost = (0, low), (len(self._cuts) - 1, high)
        self.roots |= {k: Span(k, -math.inf, math.inf) for k, end in outermost if end.is_infinite}
        self._tops = np.array([self.roots[k].high if k in self.roots else np.nan for k in range(len(self._cuts))])

    def around(self, span: Span) -> Iterator[Span]:
        """The spans that hold it, from its whole branch down to itself."""
        yield (own := self.roots[span.branch])
        while own != span:
            yield (own := own.halves()[span.low >= own.halves()[1].low])

    def places(self, frame: Frame, w: sp.Expr) -> Places:
        arithmetic, values = frame.arithmetic, frame.values(w)
        below = 2 * np.searchsorted(self._middles, arithmetic.floats(values))
        offset = values - np.concatenate([frame.value(cut) for cut in self._cuts])[below]
        branch = below + (arithmetic.centres(offset) > 0)
        distance = offset * np.concatenate([frame.value(1 / unit) for unit in self._units])[branch]
        logs = arithmetic.log_abs(distance)
        is_astray = ~(logs <= self._tops[branch] + 1e-6) | ((logs == -np.inf) & self._is_kink[branch])
        return Places(branch, distance, np.where(is_astray, np.nan, logs))

    def values(self, root: Frame, branch: int, distances: Numbers) -> Numbers:
        """The parameter at these distances."""
        return root.arithmetic.centres(root.value(self._cuts[branch]) + root.value(self._units[branch]) * distances)
