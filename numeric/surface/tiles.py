"""Products of two spans: squares, triangles on one side of w = w*, and strips along it.

A point is known by three numbers: the distances of its two arguments from their cuts, and on one branch the gap, which
is ln of their ratio.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from numeric import elementary
from numeric.arithmetic import Arithmetic, Floats, Indices, Mask, Numbers
from numeric.pairs import ONE, Pairs, chosen
from numeric.surface.spans import Span

_OFF_GRID = 0.37, -0.61


@dataclass(frozen=True)
class Tile:
    """`first` is the span on the later branch, or the farther along the same one. It holds w* unless `is_flipped`.

    In a triangle, the second coordinate runs from the start of the span to the diagonal. In a strip, the second span is
    one of gaps.
    """

    first: Span
    second: Span
    is_flipped: bool
    is_strip: bool = False

    @property
    def spans(self) -> tuple[Span, Span]:
        return self.first, self.second

    @property
    def is_triangle(self) -> bool:
        return self.first == self.second and not self.is_strip

    @property
    def touches_diagonal(self) -> bool:
        return self.is_triangle or (self.is_strip and self.second.touches_cut)

    @property
    def has_edges(self) -> bool:
        return self.is_triangle or any(span.touches_cut for span in self.spans)

    def parts(self, splits: tuple[bool, bool]) -> list["Tile"]:
        if self.is_triangle:
            near, far = self.first.halves()
            return [replace(self, first=a, second=b) for a, b in ((near, near), (far, near), (far, far))]
        firsts, seconds = (s.halves() if split else (s,) for s, split in zip(self.spans, splits, strict=True))
        return [replace(self, first=a, second=b) for a in firsts for b in seconds]

    def strips(self) -> list["Tile"]:
        """Two that cover a triangle which does not touch its cut."""
        top = math.ceil(8 * math.log(self.first.high - self.first.low)) / 8
        edges = (-math.inf, top - 2), (top - 2, top)
        return [replace(self, second=Span(self.first.branch, *ends), is_strip=True) for ends in edges]

    def holds(self, logs: Floats) -> Mask:
        """Which of these points lie beyond its low ends. The rows are the logarithms of their three numbers."""
        first, second = self._own(logs)
        beyond: Mask = (first >= self.first.low) & (second >= self.second.low)
        return beyond

    def _own(self, logs: Floats) -> tuple[Floats, Floats]:
        return logs[0], logs[1 + self.is_strip]

    def distances(self, arithmetic: Arithmetic, x: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
        """Of the two arguments, at these coordinates."""
        first = self.first.distances(arithmetic, x)
        second = self.second.distances(arithmetic, (x + 1) * (y + 1) / 2 - 1 if self.is_triangle else y)
        return first, first * arithmetic.apply("exp", -second) if self.is_strip else second

    def rough_coordinates(self, logs: Floats) -> tuple[Floats, Floats]:
        pairs = zip(self.spans, self._own(logs), strict=True)
        x, y = (np.exp(t - s.high) if s.touches_cut else (t - s.low) / (s.high - s.low) for s, t in pairs)
        if self.is_triangle:
            y = np.exp(logs[1] - logs[0]) if self.first.touches_cut else y / x
        return 2 * x - 1, 2 * y - 1

    def blur(self, logs: Floats) -> Floats:
        """ln of how much the coordinates magnify the rounding of a logarithm. It is ∞ where that could misplace it."""
        sizes = (max(abs(s.high), 1) / min(s.high - s.low, 1) for s in self.spans)
        is_in_corner = self.is_triangle & (logs[0] - self.first.low < 1e-9)
        blur: Floats = np.where(is_in_corner, np.inf, np.log(max(sizes)))
        return blur

    def probes(self, arithmetic: Arithmetic, depth: float, nearness: float) -> tuple[Numbers, Numbers]:
        """A point off any grid, and those where a layer could hide: so many nats from a cut, or from the diagonal."""
        x, y = map(arithmetic.constant, _OFF_GRID)
        deep, near = (arithmetic.apply("exp", arithmetic.constant(-nats)) for nats in (depth, nearness))
        xs = [x] + [deep - 1] * self.first.touches_cut
        ys = [y] + [(near if self.is_strip else 2 * deep) - 1] * self.second.touches_cut
        points = [(a, b) for a in xs for b in ys]
        points = [*points[:3], (x, 1 - near)] if self.is_triangle else points
        first, second = map(np.concatenate, zip(*points, strict=True))
        return first, second


def coordinates(
    arithmetic: Arithmetic, tiles: Sequence[Tile], which: Indices, first: Numbers, second: Numbers
) -> tuple[Pairs, Pairs]:
    """Of points at these distances. Point i lies in the tile which[i]."""
    kinds = np.array([(tile.is_strip, tile.is_triangle, tile.first.touches_cut) for tile in tiles])
    (is_strip, is_triangle, at_cut), second, shares = kinds[which].T, second.copy(), []
    second[is_strip] = arithmetic.apply("log1p", (first[is_strip] - second[is_strip]) / second[is_strip])
    # In the corner at a cut, both distances may be too small for doubles, and only their ratio counts.
    is_ratio = is_triangle & at_cut
    second[is_ratio] /= first[is_ratio]
    for k, distances in enumerate((Pairs.of(first[None]), ratios := Pairs.of(second[None]))):
        low, high = np.array([(tile.spans[k].low, tile.spans[k].high) for tile in tiles]).T[:, which]
        in_log = (elementary.log(distances) - Pairs.exactly(low)) * Pairs.exactly(high - low).reciprocal()
        shares.append(chosen(low == -np.inf, distances * elementary.exp(Pairs.exactly(-high)), in_log))
    x, y = shares
    y = chosen(is_ratio, ratios, chosen(is_triangle, y * x.reciprocal(), y))
    return (x.scaled(2) - ONE)[0], (y.scaled(2) - ONE)[0]


def chebyshev_points(arithmetic: Arithmetic, n: int) -> Numbers:
    """The zeros of Tₙ."""
    pi = 4 * arithmetic.apply("atan", arithmetic.constant(1))
    return arithmetic.apply("cos", pi * arithmetic.numbers(np.arange(0.5, n, dtype=float)) / n)
