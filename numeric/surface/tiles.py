"""Products of two spans. Where both are the same, the tile is the triangle on one side of w = w*."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from numeric import elementary
from numeric.arithmetic import Arithmetic, Floats, Indices, Numbers
from numeric.pairs import ONE, Pairs, chosen
from numeric.surface.spans import Span

_OFF_GRID = 0.37, -0.61


@dataclass(frozen=True)
class Tile:
    """`first` is the span on the later branch, or the farther along the same one. It holds w* unless `is_flipped`.

    In a triangle, the second coordinate runs from the start of the span to the diagonal.
    """

    first: Span
    second: Span
    is_flipped: bool

    @property
    def spans(self) -> tuple[Span, Span]:
        return self.first, self.second

    @property
    def is_triangle(self) -> bool:
        return self.first == self.second

    @property
    def has_edges(self) -> bool:
        """Whether it reaches a cut or the diagonal."""
        return self.is_triangle or any(span.touches_cut for span in self.spans)

    def parts(self, splits: tuple[bool, bool]) -> list["Tile"]:
        if self.is_triangle:
            near, far = self.first.halves()
            return [replace(self, first=a, second=b) for a, b in ((near, near), (far, near), (far, far))]
        firsts, seconds = (s.halves() if split else (s,) for s, split in zip(self.spans, splits, strict=True))
        return [replace(self, first=a, second=b) for a in firsts for b in seconds]

    @staticmethod
    def numbers_of(parts: Sequence["Tile"], logs: Floats) -> Indices:
        """The part in which each point lies. Its column holds the logarithms of its two distances."""
        numbers = np.zeros(logs.shape[1], dtype=np.intp)
        for k, part in enumerate(parts[1:], 1):
            numbers[(logs[0] > part.first.low) & (logs[1] > part.second.low)] = k
        return numbers

    def in_spans(self, x: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
        """The coordinates in its two spans of points of the tile."""
        return x, (x + 1) * (y + 1) / 2 - 1 if self.is_triangle else y

    def rough_coordinates(self, logs: Floats) -> tuple[Floats, Floats]:
        pairs = zip(self.spans, logs, strict=True)
        x, y = (np.exp(t - s.high) if s.touches_cut else (t - s.low) / (s.high - s.low) for s, t in pairs)
        if self.is_triangle:
            y = np.exp(logs[1] - logs[0]) if self.first.touches_cut else y / x
        return 2 * x - 1, 2 * y - 1

    def blur(self, first: Floats) -> Floats:
        """ln of how much the coordinates magnify the rounding of a logarithm. It is ∞ where that could misplace it."""
        sizes = (max(abs(s.high), 1) / min(s.high - s.low, 1) for s in self.spans)
        is_in_corner = self.is_triangle & (first - self.first.low < 1e-9)
        blur: Floats = np.where(is_in_corner, np.inf, np.log(max(sizes)))
        return blur

    def probes(self, arithmetic: Arithmetic, depth: float, nearness: float) -> tuple[Numbers, Numbers]:
        """A point off any grid, and those where a layer could hide: so many nats from a cut, or from the diagonal."""
        x, y = map(arithmetic.constant, _OFF_GRID)
        deep, near = (arithmetic.apply("exp", arithmetic.constant(-nats)) for nats in (depth, nearness))
        xs, ys = [x] + [deep - 1] * self.first.touches_cut, [y] + [2 * deep - 1] * self.second.touches_cut
        points = [(a, b) for a in xs for b in ys][: 3 if self.is_triangle else 4] + [(x, 1 - near)] * self.is_triangle
        first, second = map(np.concatenate, zip(*points, strict=True))
        return first, second


def coordinates(tiles: Sequence[Tile], which: Indices, first: Numbers, second: Numbers) -> tuple[Pairs, Pairs]:
    """Of points at these distances. Point i lies in the tile which[i]."""
    is_triangle = np.array([tile.is_triangle for tile in tiles])[which]
    # In the corner at a cut, both distances may be too small for doubles, and only their ratio counts.
    is_ratio = is_triangle & np.array([tile.first.touches_cut for tile in tiles])[which]
    second, shares = second.copy(), []
    second[is_ratio] /= first[is_ratio]
    for k, distances in enumerate((Pairs.of(first[None]), ratios := Pairs.of(second[None]))):
        low, high = np.array([(tile.spans[k].low, tile.spans[k].high) for tile in tiles]).T[:, which]
        in_log = (elementary.log(distances) - Pairs.exactly(low)).scaled(1 / (high - low))
        shares.append(chosen(low == -np.inf, distances * elementary.exp(Pairs.exactly(-high)), in_log))
    x, y = shares
    y = chosen(is_ratio, ratios, chosen(is_triangle, y * x.reciprocal(), y))
    return (x.scaled(2) - ONE)[0], (y.scaled(2) - ONE)[0]


def chebyshev_points(arithmetic: Arithmetic, n: int) -> Numbers:
    """The zeros of Tₙ."""
    pi = 4 * arithmetic.apply("atan", arithmetic.constant(1))
    return arithmetic.apply("cos", pi * arithmetic.numbers(np.arange(0.5, n, dtype=float)) / n)
