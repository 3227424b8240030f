"""The potential and the prior of a one-dimensional problem, mapped once for every m.

Each panel is sampled finely in its logarithmic coordinate. Where U vanishes at a cut, the last samples give its power
law and the prior's, which carry the map on to any depth. Where the mass lies at some m is then a few operations on
doubles. A problem that has a valley off its cuts, or no clean power law, gets no map.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from numeric.arithmetic import Floats, Indices
from numeric.gauss import Weight, weight_of
from numeric.knees import log_knee, log_knee_of_density
from numeric.panels import Panels

_STEP = 0.25
_SHARPEST = 8.0
"""The most by which a height may bend from one sample to the next, at a valley."""

_DEEP = 8
"""Beyond this |y| the samples are sparse, and a peak's power law stands in for them."""


class Uncharted(Exception):
    """The problem is not simple enough for this map, or for the rules that go with it."""


class TooCoarse(Uncharted):
    """The prior is too narrow for this grid."""


@cache
def grid_of(fineness: int) -> Floats:
    """The values of y at which a panel is sampled."""
    step = _STEP / fineness
    half = np.concatenate([np.arange(step, _DEEP, step), np.arange(_DEEP, 20, 4 * step), np.arange(20, 49, 4)])
    return np.concatenate([-half[::-1], [0.0], half])


@dataclass(frozen=True)
class Peak:
    """At a distance t from a cut, U ≈ exp(log_c) t^γ (1 ± (t/R)^`bend`) and the prior is exp(log_rho) t^α.

    `weights` are that power law's on one side and on both, and `log_radius` is ln R. Both laws hold up to
    the distance exp(log_hold), which takes in the first `held` samples.
    """

    weights: tuple[Weight, Weight]
    alpha: float
    gamma: float
    log_c: float
    log_rho: float
    bend: float
    log_radius: float
    log_hold: float
    held: int

    def log_unit(self, log_m: float) -> float:
        """ln of the distance at which m U = 1."""
        return -(log_m + self.log_c) / self.gamma

    def height(self, log_m: float) -> float:
        """-ln of its mass."""
        power = self.alpha + 1
        return math.log(self.gamma) - self.log_rho - math.lgamma(power / self.gamma) - power * self.log_unit(log_m)

    def log_reach(self, log_m: float, nats: float) -> float:
        """ln of a distance beyond which it has less than exp(-nats) of its mass."""
        shape = (self.alpha + 1) / self.gamma
        return self.log_unit(log_m) + math.log(shape + nats + math.sqrt(2 * shape * nats)) / self.gamma


class Stretch(NamedTuple):
    """Where a panel has mass that matters, from `low` to `high` in its coordinate y. An infinite y is the cut itself.

    `height` is -ln of that mass, roughly.
    """

    panel: int
    low: float
    high: float
    height: float


class Landscape:
    """`log_u` and `log_prior` have a row for each panel, with ln U and ln of the prior's density on the `grid`."""

    def __init__(self, panels: Panels, grid: Floats, log_u: Floats, log_prior: Floats) -> None:
        self._grid, last = grid, len(grid) - 1
        self.count, self.endless = len(panels), panels.endless.tolist()
        self.log_span: list[float] = panels.log_span.tolist()
        which = np.repeat(np.arange(self.count), len(grid))
        log_stretch = panels.log_stretch(which, np.tile(grid, self.count)).reshape(log_u.shape)
        log_u = np.where(log_prior == -np.inf, np.inf, log_u)
        prior = np.where(log_u == np.inf, np.inf, -log_prior - log_stretch)
        if not (prior > -np.inf).all() or np.isnan(log_u).any():
            raise Uncharted
        self.peaks: dict[tuple[int, int], Peak] = {}
        self.log_knees = np.full((self.count, 2), np.inf)
        for panel, end in np.ndindex(self.count, 2):
            if not (end and self.endless[panel]):
                at = np.arange(last + 1 if self.endless[panel] else last // 2)
                log_t, u, density = (f[panel, last - at if end else at] for f in (log_stretch, log_u, log_prior))
                u = np.exp(np.minimum(u, 700))
                self.log_knees[panel, end] = min(log_knee(log_t, u, 1e-12 * u[0]), log_knee_of_density(log_t, density))
        log_u = np.stack([_below(row, height) for row, height in zip(log_u, prior, strict=True)])
        for panel in range(self.count):
            for end, at in enumerate((np.arange(last + 1), np.arange(last, -1, -1))):
                if not log_u[panel, at[0]] < log_u[panel, at[1]] - 1e-6:
                    continue
                if end and self.endless[panel]:
                    # U may vanish at infinity, so only the prior can rule out what lies beyond.
                    log_u[panel, last] = -np.inf
                elif prior[panel, at[0]] < np.inf:
                    self.peaks[panel, end] = _peak(grid, *(f[panel, at] for f in (log_stretch, log_u, log_prior)))
        ends = prior[:, [0, last]]
        if (ends < prior[:, [1, last - 1]] + 0.2)[ends < np.inf].any():
            raise Uncharted
        self._log_u, self._prior = log_u, prior - np.log(np.gradient(grid))

    def stretches(self, log_m: float, nats: float) -> tuple[list[Stretch], float]:
        """Those that hold all but exp(-nats) of the mass, and the height at which they end."""
        heights = np.exp(np.minimum(self._log_u + log_m, 700)) + self._prior
        deep = {
            place: peak.height(log_m)
            for place, peak in self.peaks.items()
            if peak.log_reach(log_m, 2 * nats) < peak.log_hold
        }
        for panel, end in deep:
            heights[panel, :: -1 if end else 1][: self.peaks[panel, end].held] = np.inf
        lowest = min((least := float(heights.min()), *deep.values()))
        if not lowest < 1e12:
            raise Uncharted
        level, found = lowest + nats, []
        for (panel, end), height in deep.items():
            if height < level:
                y = self.peaks[panel, end].log_reach(log_m, nats) - self.log_span[panel]
                found.append(Stretch(panel, -y, math.inf, height) if end else Stretch(panel, -math.inf, y, height))
        if least < level:
            below = heights < level
            for panel in np.flatnonzero(below.any(axis=1)).tolist():
                at = np.flatnonzero(below[panel])
                runs = [at] if at[-1] - at[0] < len(at) else np.split(at, np.flatnonzero(np.diff(at) > 1) + 1)
                found += [self._stretch(panel, run, heights[panel], level, log_m, deep) for run in runs]
        return found, level

    def log_finest(self, run: list[Stretch]) -> float:
        """ln of the scale of the narrowest feature at a cut that these stretches reach."""
        knees = (self.log_knees[s.panel, end] for s in run for end in (0, 1) if math.isinf(s[1 + end]))
        return float(min(knees, default=math.inf))

    def log_distance(self, panel: int, y: float, end: int) -> float:
        """ln of the distance of the point y from one end of its panel."""
        y = -y if end else y
        return self.log_span[panel] + (y if self.endless[panel] else min(y, 0) - math.log1p(math.exp(-abs(y))))

    def _stretch(
        self, panel: int, run: Indices, heights: Floats, level: float, log_m: float, deep: dict[tuple[int, int], float]
    ) -> Stretch:
        first, last = int(run[0]), int(run[-1])
        mass = heights[first : last + 1]
        least = float(mass.min())
        height = least - math.log(np.exp(least - mass).sum())
        low = -math.inf if first == 0 else self._crossing(heights, first, first - 1, least, level)
        high = math.inf if last + 1 == len(heights) else self._crossing(heights, last, last + 1, least, level)
        endless = self.endless[panel]
        # A rule is no dearer for reaching a cut that is so near, and only then can it allow for a singularity there.
        low = -math.inf if low < min(high, math.inf if endless else 0) - 3 else low
        high = math.inf if not endless and high > max(low, 0) + 3 else high
        if (endless and high == math.inf) or any(
            (panel, end) in deep and y > _DEEP - 1 for end, y in enumerate((-low, high))
        ):
            raise Uncharted
        return Stretch(panel, low, high, height)

    def _crossing(self, heights: Floats, inside: int, outside: int, least: float, level: float) -> float:
        """Where the height reaches the level. It grows like a power of the distance, which is exponentially in y."""
        near, far, goal = (math.log1p(h - least) for h in (float(heights[inside]), float(heights[outside]), level))
        share = min((goal - near) / (far - near) + 0.1, 1) if far < 600 else 1
        return float(self._grid[inside] + share * (self._grid[outside] - self._grid[inside]))


def _below(log_u: Floats, prior: Floats) -> Floats:
    """ln U, lowered at its shallow valleys to what it may be between the samples."""
    with np.errstate(invalid="ignore"):
        valleys = [(f[1:-1] < f[:-2] - 1e-9) & (f[1:-1] <= f[2:]) for f in (log_u, prior)]
        rise, bend = np.maximum(log_u[:-2], log_u[2:]) - log_u[1:-1], np.diff(prior, 2)
    if (rise[valleys[0]] > 0.3).any():
        raise Uncharted
    if (bend[valleys[1]] > _SHARPEST).any():
        raise TooCoarse
    lowered: Floats = log_u - np.pad(np.where(valleys[0], rise, 0), 1)
    return lowered


def _peak(grid: Floats, log_t: Floats, log_u: Floats, log_prior: Floats) -> Peak:
    """From the samples in order of their distance from the cut."""
    gamma, alpha = (power_law(log_t[:3], f[:3]) for f in (log_u, log_prior))
    if not (gamma > 0 and alpha > -1):
        raise Uncharted
    half = len(grid) // 2
    # The peak bends by α γ per unit of y², and may lie where the samples are four steps apart.
    if alpha * gamma * (4 * grid[half + 1]) ** 2 > 2 * _SHARPEST:
        raise TooCoarse
    log_c, log_rho = (float(f[0] - float(power) * log_t[0]) for f, power in ((log_u, gamma), (log_prior, alpha)))
    excess = np.log(np.abs(log_u - log_c - float(gamma) * log_t)[:half])
    bend, log_radius = 1.0, math.inf
    if len(seen := np.flatnonzero(excess > -14)) > 1:
        bend = max(float((excess[seen[1]] - excess[seen[0]]) / (log_t[seen[1]] - log_t[seen[0]])), 0.1)
        log_radius = float(log_t[seen[0]] - excess[seen[0]] / bend)
    weights = weight_of(alpha, gamma, False), weight_of(alpha, gamma, True)
    holds = (excess < -2) & (np.abs(log_prior - log_rho - float(alpha) * log_t)[:half] < 0.5)
    held = int(np.argmin(holds & (grid[:half] <= -_DEEP)))
    return Peak(weights, float(alpha), float(gamma), log_c, log_rho, bend, log_radius, float(log_t[held - 1]), held)


def power_law(log_t: Floats, log_f: Floats) -> Fraction:
    """The exponent of f, which must be a simple fraction."""
    slopes = np.diff(log_f) / np.diff(log_t)
    if not np.isfinite(slopes).all():
        raise Uncharted
    exponent = Fraction(slopes[0]).limit_denominator(60)
    if np.abs(slopes - float(exponent)).max() > 1e-7:
        raise Uncharted
    return exponent
