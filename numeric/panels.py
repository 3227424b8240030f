"""The stretches between cuts, each in a logarithmic coordinate y that runs over the whole real line.

On a finite panel y = ln((x - a)/(b - x)), and on a half-line y = ln |x - a|. A peak of any width at a cut, and any
power-law singularity there, becomes a bump of width about 1 in y. Rescaling a peak is then only a shift.
"""

import math
from dataclasses import dataclass

import numpy as np

from numeric.arithmetic import Arithmetic, Floats, Indices, Mask, Numbers

_LOG_LONG = 7.0


@dataclass(frozen=True)
class Panels:
    """Panel i belongs to integral row[i]. It runs from `start` to `end`, or from `start` towards span × ∞."""

    arithmetic: Arithmetic
    row: Indices
    start: Numbers
    end: Numbers
    span: Numbers
    endless: Mask
    log_span: Floats

    @classmethod
    def between(cls, arithmetic: Arithmetic, row: Indices, a: Numbers, b: Numbers) -> "Panels":
        """The panels [a, b], without those too short to hold a point."""
        distinct = a < b
        row, a, b = row[distinct], a[distinct], b[distinct]
        infinity, one = arithmetic.constant(math.inf), arithmetic.constant(1)
        leftward, rightward = a == -infinity, b == infinity
        start, endless = np.where(leftward, b, a), leftward | rightward
        span = np.where(leftward, -one, np.where(rightward, one, b - a))
        panels = cls(arithmetic, row, start, np.where(endless, start, b), span, endless, arithmetic.log_abs(span))
        nearest, farthest = panels.limits(math.inf)
        return panels.select(np.flatnonzero(endless | ((nearest < -1) & (farthest > 1))))

    @classmethod
    def from_cuts(cls, arithmetic: Arithmetic, cuts: Numbers) -> "Panels":
        row = np.repeat(np.arange(len(cuts)), cuts.shape[1] - 1)
        return cls.between(arithmetic, row, cuts[:, :-1].ravel(), cuts[:, 1:].ravel())

    def __len__(self) -> int:
        return len(self.row)

    def _columns(self) -> tuple[Numbers, ...]:
        return self.row, self.start, self.end, self.span, self.endless, self.log_span

    def select(self, which: Indices) -> "Panels":
        return Panels(self.arithmetic, *(column[which] for column in self._columns()))

    def joined(self, other: "Panels") -> "Panels":
        pairs = zip(self._columns(), other._columns(), strict=True)
        return Panels(self.arithmetic, *(np.concatenate(pair) for pair in pairs))

    def split(self, which: Indices, x: Numbers) -> "Panels":
        """The pieces into which the points x cut the panels `which`. A panel may be named more than once."""
        infinity = self.arithmetic.constant(math.inf)
        whole = np.unique(which)
        far = np.where(self.span[whole] > 0, infinity, -infinity)
        owner = np.concatenate([whole, whole, which])
        points = np.concatenate([self.start[whole], np.where(self.endless[whole], far, self.end[whole]), x])
        order = np.argsort(points, kind="stable")
        order = order[np.argsort(owner[order], kind="stable")]
        owner, points = owner[order], points[order]
        same = owner[:-1] == owner[1:]
        return Panels.between(self.arithmetic, self.row[owner[:-1][same]], points[:-1][same], points[1:][same])

    @property
    def log_excess(self) -> Floats:
        """ln of the span of a long panel, and 0 for any other. What lies at its ends does not grow with its length."""
        return np.where(self.log_span > _LOG_LONG, np.round(self.log_span), 0)

    def limits(self, depth: float) -> tuple[Floats, Floats]:
        """The range of y within `depth` whose points the precision can tell from the ends."""
        blur, deepest = 3 - self.arithmetic.bits * math.log(2) - self.log_span, depth + self.log_excess
        nearest = np.maximum(-deepest, self.arithmetic.log_abs(self.start) + blur)
        farthest = np.minimum(deepest, -(self.arithmetic.log_abs(self.end) + blur))
        return nearest, np.where(self.endless, np.maximum(depth, nearest + depth), farthest)

    def locate(self, which: Indices, y: Numbers, kind: Indices) -> tuple[Numbers, Numbers]:
        """The points of the panels `which` at y[kind], and the share of the span in dx/dy.

        Many panels share their values of y, so the exponentials are taken once for each.
        """
        apply = self.arithmetic.apply
        endless, right = self.endless[which], y > 0
        small = apply("exp", np.where(right, -y, y))
        whole = apply("reciprocal", 1 + small)
        fraction = small * whole
        stretch, offset = (fraction * whole)[kind], np.where(right, -fraction, fraction)[kind]
        if endless.any():
            distance = np.where(right, apply("reciprocal", small), small)[kind]
            stretch, offset = np.where(endless, distance, stretch), np.where(endless, distance, offset)
        origin = np.where(right[kind], self.end[which], self.start[which])
        return self.arithmetic.centres(origin + self.span[which] * offset), stretch

    def log_stretch(self, which: Indices, y: Floats) -> Floats:
        """ln |dx/dy|."""
        size = np.abs(y)
        return self.log_span[which] + np.where(self.endless[which], y, -size - 2 * np.log1p(np.exp(-size)))
