"""Finding where the mass of an integrand lies, before any is summed.

The survey works on the height ψ(y) = -ln |f dx/dy|. Unlike f, the height shows a peak from far away: exp(-m x²) is
zero at every point that a rule would try, but m x² slopes towards it. Samples at doubling distances from the cuts
find each valley of ψ, and bisection follows it down. A valley too narrow for the trapezoid rule is located by
parabolas and becomes a new cut.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from numeric.arithmetic import Arithmetic, Floats, Indices, Mask, Numbers
from numeric.panels import Panels

Height = Callable[[Indices, Numbers], Floats]
"""-ln |f| at the points x of the integrals `rows`: +∞ where f = 0, and NaN where f is unknown."""

Grain = Literal["fine", "usual", "sparse", "deep"]
"""How closely the first samples lie. The more integrals there are, the less each can afford.

Deep ones go on evenly, all the way to the cuts.
"""

_HUGE = 1e250
_SPACING = 0.5
_SHARP = 8.0
_WIDEST_CORNER = 8.0
_MOST_ROUNDS = 8


def from_left(gaps: Numbers) -> Numbers:
    """For each sample, the entry of the gap on its left."""
    return np.concatenate([np.zeros(1, dtype=gaps.dtype), gaps])


def from_right(gaps: Numbers) -> Numbers:
    return np.concatenate([gaps, np.zeros(1, dtype=gaps.dtype)])


def heights(arithmetic: Arithmetic, energy: Numbers) -> Floats:
    """Energies as doubles. Beyond 1e250 the scale is logarithmic, which keeps their order for any m."""
    result = arithmetic.floats(energy)
    huge = result > _HUGE
    if huge.any():
        result = result.copy()
        result[huge] = _HUGE * (1 + arithmetic.log_abs(energy[huge]) - math.log(_HUGE))
    return result


def _proportional(table: Floats) -> Floats:
    """Rows of heights back on a linear scale, each row up to a factor."""
    top = np.maximum(np.max(np.where(np.isfinite(table), table, 0), axis=1, keepdims=True) / _HUGE, 1)
    scaled = np.where(table > _HUGE, np.exp(table / _HUGE - top), table / _HUGE * np.exp(1 - top))
    return np.where(top > 1, scaled, table)


@dataclass(frozen=True)
class Samples:
    """Heights, sorted by panel and then by y."""

    panel: Indices
    y: Floats
    height: Floats

    def select(self, which: Mask | Indices) -> "Samples":
        return Samples(self.panel[which], self.y[which], self.height[which])

    def inner(self) -> Mask:
        """For each gap between neighbours, whether both lie in one panel."""
        same: Mask = self.panel[:-1] == self.panel[1:]
        return same

    def least(self, count: int) -> Floats:
        """The lowest height in each of `count` panels."""
        result = np.full(count, np.inf)
        np.minimum.at(result, self.panel, self.height)
        return result

    def extent(self, chosen: Mask, count: int) -> tuple[Floats, Floats]:
        """The least and greatest y among the chosen samples of each panel."""
        first, last = np.full(count, np.inf), np.full(count, -np.inf)
        np.minimum.at(first, self.panel[chosen], self.y[chosen])
        np.maximum.at(last, self.panel[chosen], self.y[chosen])
        return first, last

    def ends(self) -> tuple[Indices, Indices]:
        """The outermost samples of each panel, and their neighbours."""
        inner = self.inner()
        first = np.flatnonzero(inner & ~from_left(inner)[:-1])
        last = np.flatnonzero(inner & ~from_right(inner)[1:]) + 1
        return np.concatenate([first, last]), np.concatenate([first + 1, last - 1])

    def bends(self) -> Indices:
        """Samples, far apart, at which the height changes its slope: one power law gives way to another."""
        width = np.diff(self.y)
        slope, wide = np.diff(self.height) / width, self.inner() & (width >= 2)
        change = np.abs(np.diff(slope))
        return np.flatnonzero(wide[:-1] & wide[1:] & (change > 0.05 + 0.6 / width[1:]) & (change < 3)) + 1

    def valleys(self) -> Indices:
        """Samples lower than their neighbours by more than rounding explains."""
        left, centre, right = self.height[:-2], self.height[1:-1], self.height[2:]
        inner = self.inner()
        rise = np.maximum(left, right) - centre
        low = (centre < left) & (centre <= right) & (rise > 1e-8 * np.abs(centre)) & inner[:-1] & inner[1:]
        return np.flatnonzero(low) + 1

    def gaps_at_lows(self) -> Indices:
        """The wide gaps beside each valley, and beside each outermost sample that is lower than its neighbour."""
        at, (last, before) = self.valleys(), self.ends()
        gaps = np.union1d([at - 1, at], np.minimum(last, before)[self.height[last] < self.height[before]])
        wide: Indices = gaps[np.diff(self.y)[gaps] > 2]
        return wide


class Survey:
    """The heights of `count` integrands, each on its own panels, with every valley resolved.

    Three masks name the exceptions. An integrand is `infinite` on a whole panel, `unknown` on one, or still `falling`
    towards a peak that the depth or the precision does not reach.

    `guides` are the heights of parts of the integrand, whose valleys the other parts could hide.
    """

    def __init__(
        self,
        panels: Panels,
        height: Height,
        count: int,
        depth: float,
        grain: Grain,
        rough: bool,
        guides: tuple[Height, ...] = (),
    ) -> None:
        self._height, self._depth, self.count, self._guides = height, depth, count, guides
        # Above this height two digits will do, and soon if only an `estimate` is wanted.
        self._remote = 20 * depth if rough else 1e12
        self._lowest = np.full(count, np.inf)
        self.infinite = np.zeros(count, dtype=bool)
        self.unknown = np.zeros(count, dtype=bool)
        self.panels = panels.select(np.arange(0))
        self.samples = Samples(np.arange(0), np.zeros(0), np.zeros(0))
        self.falling = np.zeros(count, dtype=bool)
        self.blind = self.samples
        for _ in range(_MOST_ROUNDS):
            if not len(panels):
                break
            panels = self._explore(panels, _grid(depth, "sparse" if rough and grain != "deep" else grain))
        # A remote integrand may be lowest at the wall past which its prior is left out, and be split there for ever.
        self.falling[panels.row[self._lowest[panels.row] <= self._remote]] = True
        self.falling[self.panels.row[self.samples.panel[self._falling_ends(self.panels, self.samples)]]] = True
        # A sliver between two cuts that differ only by rounding may be all noise.
        sizeable = self.panels.endless | (self.panels.log_span > -depth / 4)
        self.unknown[self.panels.row[sizeable & (np.bincount(self.samples.panel, minlength=len(self.panels)) == 0)]] = (
            True
        )
        self.lowest = np.full(count, np.inf)
        np.minimum.at(self.lowest, self.panels.row, self.samples.least(len(self.panels)))

    def _sample(self, panels: Panels, which: Indices, y: Floats, guide: Height | None = None) -> Floats:
        distinct, kind = np.unique(y, return_inverse=True)
        x, _ = panels.locate(which, panels.arithmetic.numbers(distinct), kind)
        return (guide or self._height)(panels.row[which], x) - panels.log_stretch(which, y)

    def _explore(self, panels: Panels, grid: Floats) -> Panels:
        """Keep the panels that hold no sharp peak, and return the pieces of the others."""
        nearest, farthest = panels.limits(self._depth)
        table = grid + np.maximum(nearest + 2, 0)[:, None]
        if (excess := panels.log_excess[:, None]).any():
            table = np.sort(np.hstack([table, *(np.where(excess, grid + way * excess, table) for way in (-1, 1))]))
        table = np.minimum(np.maximum(table, np.ceil(nearest)[:, None]), np.floor(farthest)[:, None])
        which, column = np.nonzero(np.diff(table, axis=1, prepend=-np.inf) > 0)
        y = table[which, column]
        for guide in self._guides:
            own = Samples(which, y, self._sample(panels, which, y, guide))
            while len(gaps := own.gaps_at_lows()):
                own = self._bisected(panels, own, gaps, guide=guide)
            which, y = own.panel, own.y
        found = Samples(which, y, self._sample(panels, which, y))
        self.infinite[panels.row[which[(found.height == -np.inf) & (y == 0)]]] = True
        while len(gaps := self._gaps_before_blindness(found)):
            found = self._bisected(panels, found, gaps, unknown=np.nan)
        usable = found.height > -np.inf
        blind, found = found.select(~usable), found.select(usable)
        while len(gaps := self._gaps_at_valleys(panels, found)):
            found = self._bisected(panels, found, gaps)
        valleys = self._live_valleys(panels, found)
        around = valleys[:, None] + np.arange(-1, 2)
        sharp = around[found.height[around] @ [1.0, -2.0, 1.0] > _SHARP]
        owners, peaks = self._polish(panels, found.panel[sharp[:, 1]], found.y[sharp], found.height[sharp])
        kept = np.ones(len(panels), dtype=bool)
        kept[owners] = False
        number = np.cumsum(kept) - 1 + len(self.panels)
        self.samples, self.blind = (
            _appended(old, new.select(kept[new.panel]), number)
            for old, new in ((self.samples, found), (self.blind, blind))
        )
        self.panels = self.panels.joined(panels.select(np.flatnonzero(kept)))
        return panels.split(owners, peaks) if len(owners) else panels.select(owners)

    def _bisected(
        self, panels: Panels, samples: Samples, gaps: Indices, unknown: float = np.inf, guide: Height | None = None
    ) -> Samples:
        which, y = samples.panel[gaps], (samples.y[gaps] + samples.y[gaps + 1]) / 2
        height = self._sample(panels, which, y, guide)
        height = np.where(height > -np.inf, height, unknown)
        columns = zip((samples.panel, samples.y, samples.height), (which, y, height), strict=True)
        return Samples(*(np.insert(old, gaps + 1, new) for old, new in columns))

    def _gaps_before_blindness(self, samples: Samples) -> Indices:
        """Wide gaps between an unknown height and one that is falling towards it."""
        height, wide = samples.height, samples.inner() & (np.diff(samples.y) > 4)
        blind, change = np.isnan(height), np.where(samples.inner(), np.diff(height) / (1 + np.abs(height[1:])), 0)
        rightward = wide & blind[1:] & (from_left(change)[:-1] < -0.01)
        return np.flatnonzero(rightward | (wide & blind[:-1] & (from_right(change)[1:] > 0.01)))

    def _hopeless(self, rows: Indices, height: Floats, fall: Floats) -> Mask:
        """Whether a valley that may still fall by about `fall` must stay far above its integrand's lowest."""
        # The lowest sample may sit on a needle, whose mass is smaller by as much as exp(-depth).
        above = height - self._lowest[rows] - 2 * self._depth
        settled = (fall < 0.004 * height) & (height > self._remote)
        # On the logarithmic scale, a fall is already relative.
        hopeless: Mask = np.where(height < _HUGE, (50 * fall < above) | settled, fall < 0.004 * _HUGE)
        return hopeless | (fall < 1e-9 * height)

    def _live_valleys(self, panels: Panels, samples: Samples) -> Indices:
        np.minimum.at(self._lowest, panels.row[samples.panel], samples.height)
        at = samples.valleys()
        fall = np.maximum(samples.height[at - 1], samples.height[at + 1]) - samples.height[at]
        return at[~self._hopeless(panels.row[samples.panel[at]], samples.height[at], 2 * fall)]

    def _gaps_at_valleys(self, panels: Panels, samples: Samples) -> Indices:
        at = self._live_valleys(panels, samples)
        gaps = np.concatenate([at - 1, at])
        width, rise = np.diff(samples.y)[gaps], np.abs(np.diff(samples.height)[gaps])
        steep = np.tile(np.maximum(rise[: len(at)], rise[len(at) :]) > 2.5, 2)
        ends = self._falling_ends(panels, samples)
        return np.union1d(gaps[(width > _SPACING * 1.01) & (steep | (width > 2))], ends[np.diff(samples.y)[ends] > 2])

    def _polish(self, panels: Panels, which: Indices, start: Floats, height: Floats) -> tuple[Indices, Numbers]:
        """Close each bracket of three points on its minimum. Returns the minima that are sharp and matter.

        Each round tries the two midpoints, which always halves the bracket, and a small bracket around the vertex of
        the parabola. That one shrinks quadratically for as long as it holds the minimum.
        """
        arithmetic = panels.arithmetic
        y = arithmetic.numbers(start.ravel()).reshape(start.shape)
        shrink, live = np.full(len(which), 1 / 16), np.arange(len(which))
        wanted, walled = np.zeros((2, len(which)), dtype=bool)
        finest = 6 - arithmetic.bits * math.log(2) + np.log1p(np.abs(start[:, 1]))
        ledge, since = height[:, 1].copy(), np.log(start[:, 2] - start[:, 0])
        while len(live):
            left, centre, right = y[live].T
            width = right - left
            at = arithmetic.floats((centre - left) / width)
            low, middle, high = _proportional(height[live]).T
            down, up = (middle - low) / at, (high - middle) / (1 - at)
            vertex = np.clip(np.nan_to_num(at / 2 - down / (2 * (up - down)), nan=0.5), 1e-3, 1 - 1e-3)
            # A bracket narrower than the peak itself would only measure rounding.
            natural = np.where(height[live].max(axis=1) < _HUGE, 0.7 / np.sqrt(up - down), 0)
            step = np.minimum(np.fmax(shrink[live], natural), np.minimum(vertex, 1 - vertex) * 0.9)
            fractions = np.stack([at / 2, (1 + at) / 2, vertex - step, vertex, vertex + step], axis=1)
            trial = arithmetic.centres(left[:, None] + width[:, None] * arithmetic.numbers(fractions))
            owner = np.repeat(which[live], 5)
            x, _ = panels.locate(owner, trial.ravel(), np.arange(trial.size))
            new = self._height(panels.row[owner], x) - panels.log_stretch(owner, arithmetic.floats(trial.ravel()))
            # Unknown heights are passed over, until that keeps a bracket from closing. Then they are a wall.
            new = np.where(new > -np.inf, new, np.repeat(np.where(walled[live], np.inf, np.nan), 5))
            new = np.where(np.abs(fractions - at[:, None]).ravel() > 1e-13, new, np.nan)
            places = np.hstack([np.zeros((len(live), 1)), at[:, None], np.ones((len(live), 1)), fractions])
            table = np.hstack([height[live], new.reshape(-1, 5)])
            order = np.argsort(np.where(np.isnan(table), 2, places), axis=1, kind="stable")
            table = np.take_along_axis(table, order, axis=1)
            best = np.clip(np.nanargmin(table, axis=1), 1, np.sum(~np.isnan(table), axis=1) - 2)
            around = best[:, None] + np.arange(-1, 2)
            chosen = np.take_along_axis(order, around, axis=1)
            y[live] = np.take_along_axis(np.hstack([y[live], trial]), chosen, axis=1)
            height[live] = np.take_along_axis(table, around, axis=1)
            shrink[live] = np.where(np.isin(chosen[:, 1], (1, 6)), np.maximum(step**2, 1e-10), np.sqrt(step) / 4)
            rows, bottom = panels.row[which[live]], height[live, 1]
            np.minimum.at(self._lowest, rows, bottom)
            fall = height[live].max(axis=1) - bottom
            log_width = arithmetic.log_abs(y[live, 2] - y[live, 0])
            walled[live] |= log_width > arithmetic.log_abs(width) - 0.1
            # All eight points count, since a lopsided bracket can be level and still hold a valley.
            top = np.nanmax(table, axis=1)
            # A small step, as between two rough integrals, stays as high and no deeper however its bracket shrinks.
            scale = np.where(bottom < _HUGE, bottom - self._lowest[rows] - 2 * self._depth, _HUGE)
            moved = live[~(level := (ledge[live] - bottom < 0.002 * scale) & (top - bottom < 0.3 * scale))]
            ledge[moved], since[moved] = bottom[~level], log_width[~level]
            hopeless = self._hopeless(rows, bottom, top - bottom) | (log_width < since[live] - 7)
            resolved, blurred = fall < 2, log_width < finest[live]
            self.falling[rows[blurred & ~resolved & ~hopeless & (fall < np.inf)]] = True
            wanted[live] = (resolved & (log_width < -0.7)) | (blurred & (fall == np.inf))
            live = live[~(resolved | blurred | hopeless)]
        return which[wanted], panels.locate(which[wanted], y[wanted, 1], np.arange(wanted.sum()))[0]

    def _falling_ends(self, panels: Panels, samples: Samples) -> Indices:
        """The outermost gaps across which the height falls outwards: a peak may lie beyond them."""
        last, before = samples.ends()
        fall, rows = samples.height[before] - samples.height[last], panels.row[samples.panel[last]]
        falling = (fall > 1e-3) & (fall < np.inf) & ~self._hopeless(rows, samples.height[last], fall / 25)
        return np.minimum(last, before)[falling]

    def estimate(self) -> Floats:
        """-ln of each integral, to within about 1. For an integral too small to matter, to about two digits."""
        samples = self.samples
        rows = self.panels.row[samples.panel]
        gap = np.concatenate([[0], np.where(samples.inner(), np.minimum(np.diff(samples.y), 2), 0), [0]])
        weight = np.nan_to_num(np.exp(self.lowest[rows] - samples.height)) * (gap[:-1] + gap[1:])[: len(rows)] / 2
        total = np.bincount(rows, weight, minlength=self.count)
        result = self.lowest - np.log(np.maximum(total, 0.1))
        result = np.where(self._lowest > self._remote, self._lowest, result)
        return np.where(self.infinite, -np.inf, np.where(self.unknown & (result == np.inf), np.nan, result))

    def sharpen(self, level: Floats) -> None:
        """Add samples until it is plain where each integrand's height crosses its `level`, and bends below it."""
        while True:
            samples = self.samples
            below = samples.height < level[self.panels.row[samples.panel]]
            width, rise = np.diff(samples.y), np.abs(np.diff(samples.height))
            crossing = samples.inner() & (below[:-1] != below[1:]) & (width > _SPACING * 1.01)
            # The corner of a long plateau, such as that of 1/x, can lie anywhere in a wide gap.
            bent = np.zeros(len(below), dtype=bool)
            bent[samples.bends()] = True
            cornered = ((bent & below)[:-1] | (bent & below)[1:]) & (width > _WIDEST_CORNER)
            # So can the cliff at which it ends.
            bulk = samples.height < self.lowest[self.panels.row[samples.panel]] + 1
            cornered |= samples.inner() & (bulk[:-1] != bulk[1:]) & (width > _WIDEST_CORNER / 2) & (rise > 2 * width)
            gaps = np.flatnonzero((crossing & (rise > 4 * width)) | cornered)
            if not len(gaps):
                return
            self.samples = self._bisected(self.panels, samples, gaps)

    def log_tails(self, level: Floats) -> Floats:
        """ln of the mass that lies beyond the samples, or where the integrand is unknown, for each integral."""
        samples, blind = self.samples, self.blind
        last, before = samples.ends()
        slope = (samples.height[last] - samples.height[before]) / np.abs(samples.y[last] - samples.y[before])
        rows = self.panels.row[samples.panel[last]]
        tails = np.where(self.unknown | self.falling, np.inf, -np.inf)
        matters = samples.height[last] < level[rows]
        np.logaddexp.at(tails, rows[matters], (-samples.height[last] - np.log(np.maximum(slope, 1e-9)))[matters])
        first, final = samples.extent(samples.height < level[self.panels.row[samples.panel]], len(self.panels))
        among = (blind.y > first[blind.panel]) & (blind.y < final[blind.panel])
        tails[self.panels.row[blind.panel[among]]] = np.inf
        return tails


def _appended(old: Samples, new: Samples, number: Indices) -> Samples:
    pairs = zip((old.panel, old.y, old.height), (number[new.panel], new.y, new.height), strict=True)
    return Samples(*(np.concatenate(pair) for pair in pairs))


def _grid(depth: float, grain: Grain) -> Floats:
    powers = np.arange(1, math.ceil(math.log2(depth)) + 2)
    near = {"fine": np.arange(0.25, 6, 0.25), "usual": np.array([1.0]), "deep": np.arange(1, depth + 3, 3)}
    half = np.union1d(near.get(grain, ()), 2.0 ** (powers[::2] if grain == "sparse" else powers))
    return np.concatenate([-half[::-1], [0.0], half])
