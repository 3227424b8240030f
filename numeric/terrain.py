"""The potential and the prior of a multiple integral, mapped once for every m on the product of its rulers.

At a given m the map names boxes that hold all the mass that matters. At large m they come from the laws of the zeros,
and the map vouches that U is not small elsewhere. Otherwise they come from the samples themselves. Wherever U may
vanish unseen, as along a ridge, it is taken to be 0, so that only the prior can rule such a place out.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from numeric.arithmetic import Floats, Mask
from numeric.knees import log_knee, log_knee_of_density
from numeric.landscape import Uncharted
from numeric.products import along, log_sum
from numeric.rulers import Place, Ruler
from numeric.zeros import Zero

_BIN = 0.125
_SHARP = 0.9


@dataclass(frozen=True)
class Interval:
    """One side of a box. Most of the mass is within exp(log_core) of `centre`."""

    low: Place
    high: Place
    centre: Place
    log_core: float


@dataclass(frozen=True)
class Box:
    """It has a `zero` if it holds that one's peak whole, and no other."""

    sides: tuple[Interval, ...]
    zero: Zero | None


class Terrain:
    """ln U and ln of the prior's density have an axis for each ruler. U has an absolute and a relative `noise`.

    If U is `radial`, none of its valleys holds a zero of its own.
    """

    def __init__(
        self,
        rulers: list[Ruler],
        log_u: Floats,
        log_prior: Floats,
        zeros: list[Zero],
        noise: tuple[float, float],
        radial: bool,
    ) -> None:
        self.rulers, self.zeros, self._radial, count = rulers, zeros, radial and bool(zeros), len(rulers)
        log_widths = reduce(np.add, (along(ruler.log_width, j, count) for j, ruler in enumerate(rulers)))
        live = (log_prior > -np.inf) & (log_u != np.inf)
        if not (live.any() and (log_prior < np.inf).all()):
            raise Uncharted
        self._prior = np.where(live, -log_prior - log_widths, np.inf)
        law, law_prior = np.full(log_u.shape, np.inf), np.zeros(log_u.shape)
        for zero in zeros:
            own, own_prior = zero.laws([along(r.offsets(r.cuts[zero.cut[j]]), j, count) for j, r in enumerate(rulers)])
            law, law_prior = np.minimum(law, own), np.where(own < law, own_prior, law_prior)
        log_floor = math.log(noise[0])
        log_u = np.where(np.isnan(log_u) | (log_u < log_floor), np.where(law < log_floor + 3, law, -np.inf), log_u)
        doubtful, self._log_u, self._banks = self._inspected(np.where(live, log_u, np.inf), law)
        self._sharp = np.nonzero(self._banks > -np.inf)
        self._banks = self._banks[self._sharp]
        self._doubt = -log_sum(-self._prior[doubtful])
        self.log_knees = [_log_knees(ruler, j, log_u, log_prior, self._prior, noise) for j, ruler in enumerate(rulers)]
        self._log_mass = log_sum(-self._prior.ravel())
        sure = live & ~doubtful
        self._envelope = _Envelope(law[sure], log_u[sure], (log_prior - law_prior)[sure]) if zeros else None

    def _inspected(self, log_u: Floats, law: Floats) -> tuple[Mask, Floats, Floats]:
        """Where U dips in a way that the laws do not explain; the least ln U near each sample; a sharp dip's banks."""
        doubtful, lowered, banks = log_u == -np.inf, log_u.copy(), np.full(log_u.shape, -np.inf)
        for j, ruler in enumerate(self.rulers):
            tables = log_u, log_u - law, self._prior, lowered, banks
            (u, excess, prior, low, bank), doubt = (np.moveaxis(f, j, -1) for f in tables), np.moveaxis(doubtful, j, -1)
            first, last = ruler.ends()
            inner, higher = ~(first | last)[1:-1], np.maximum(u[..., :-2], u[..., 2:])
            valley = inner & (u[..., 1:-1] < u[..., :-2] - 1e-9) & (u[..., 1:-1] <= u[..., 2:]) & (higher < np.inf)
            rise = np.where(valley, higher - u[..., 1:-1], 0)
            sharp = rise > _SHARP
            low[..., 1:-1] -= np.where(sharp, np.inf, rise / 4)
            bank[..., 1:-1] = np.where(sharp, np.maximum(higher, bank[..., 1:-1]), bank[..., 1:-1])
            doubt[..., 1:-1] |= sharp & ~(np.diff(excess, 2) < _SHARP / 2) & (not self._radial)
            for ends, inward in ((np.flatnonzero(first), 1), (np.flatnonzero(last), -1)):
                falling = (u[..., ends] < u[..., ends + inward] - 0.05) & (u[..., ends + inward] < np.inf)
                low[..., ends] -= np.where(falling, np.inf, 0)
                endless = ruler.side[ends] != inward
                doubt[..., ends] |= falling & (endless | ~(excess[..., ends] > excess[..., ends + inward] - 0.025))
            # A spike of the prior between samples, or a tail that they do not reach, would go unweighed.
            line = prior.min(axis=tuple(range(prior.ndim - 1)))
            pit = inner & (line[1:-1] < line[:-2]) & (line[1:-1] <= line[2:])
            if (np.diff(line, 2)[pit] > 30).any():
                raise Uncharted
        return doubtful & (self._prior < np.inf), np.where(self._prior < np.inf, lowered, np.inf), banks

    def covers(self, log_m: float, nats: float) -> Iterator[tuple[list[Box], float]]:
        """Ways to hold all but exp(-nats) of the mass, each with the height that this mass is taken to have."""
        for way in (self._by_laws, self._by_samples):
            try:
                yield way(log_m, nats)
            except Uncharted:
                continue

    def _by_laws(self, log_m: float, nats: float) -> tuple[list[Box], float]:
        if self._envelope is None:
            raise Uncharted
        heights = np.array([zero.height(log_m) for zero in self.zeros])
        lowest = -log_sum(-heights)
        if self._doubt < lowest + nats:
            raise Uncharted
        wide, log_slack, surplus = self._envelope.beyond(math.log(max(lowest + self._log_mass, 0) + nats) - log_m)
        boxes = []
        for zero, height in zip(self.zeros, heights, strict=True):
            shape = zero.shapes.sum()
            if (own := lowest + nats - height + surplus + shape * log_slack) > 0:
                tight = math.log(shape + own + math.sqrt(2 * shape * own)) + log_slack - log_m
                boxes.append(self._about(zero, log_m, min(wide, tight)))
        return boxes, lowest

    def _about(self, zero: Zero, log_m: float, log_u: float) -> Box:
        sides, alone = [], len({other.cut for other in self.zeros}) == 1
        columns = zero.cut, zero.side, zero.log_reaches(log_u), zero.log_units(log_m), zero.shapes, zero.gamma
        for ruler, cut, side, log_reach, log_unit, shape, gamma in zip(self.rulers, *columns, strict=True):
            for way in (side,) if side else (-1, 1):
                wall = cut + way
                while alone and not ruler.singular[wall]:
                    wall += way
                if log_reach > math.log(abs(ruler.cuts[wall] - ruler.cuts[cut]) / (1 if alone else 2)):
                    raise Uncharted
            low, high = (Place(cut) if side == -way else Place(cut, way, log_reach) for way in (-1, 1))
            log_core = log_unit + math.log(max(shape, 1)) / float(gamma)
            sides.append(Interval(low, high, Place(cut, side, log_core) if side else Place(cut), log_core))
        return Box(tuple(sides), zero)

    def _by_samples(self, log_m: float, nats: float) -> tuple[list[Box], float]:
        heights = np.exp(np.minimum(self._log_u + log_m, 700)) + self._prior
        least = float(heights.min())
        lowest = -log_sum(-heights[heights < least + 15])
        level = lowest + nats + len(self.rulers)
        if not least < 1e12 or ((self._banks + log_m > 2) & (self._prior[self._sharp] < level)).any():
            raise Uncharted
        boxes = []
        for runs in product(*(_runs(r, line < level) for r, line in zip(self.rulers, _lines(heights), strict=True))):
            if (part := heights[tuple(runs)]).min() < level:
                mode = np.unravel_index(np.argmin(part), part.shape)
                columns = zip(self.rulers, runs, _lines(part), mode, strict=True)
                sides = tuple(_interval(ruler, run, line, int(at), level) for ruler, run, line, at in columns)
                inside = [zero for zero in self.zeros if all(map(_holds, self.rulers, sides, zero.cut, zero.side))]
                boxes.append(Box(sides, inside[0] if len(inside) == 1 else None))
        return boxes, lowest


class _Envelope:
    """How far U falls below its laws, and the prior rises above its own, as the laws' U grows."""

    def __init__(self, law: Floats, log_u: Floats, surplus: Floats) -> None:
        finite = law < np.inf
        if not finite.any():
            raise Uncharted
        self._start = law[finite].min()
        bins = ((law[finite] - self._start) / _BIN).astype(np.intp)
        slack, above, least = (np.full(bins.max() + 1, bound) for bound in (-np.inf, -np.inf, np.inf))
        np.maximum.at(slack, bins, (law - log_u)[finite])
        np.maximum.at(above, bins, surplus[finite])
        np.minimum.at(least, bins, log_u[finite])
        # An empty bin may be as bad as the next that is not.
        following = np.minimum.accumulate(np.where(least < np.inf, np.arange(len(least)), len(least))[::-1])[::-1]
        self._slack, self._surplus = (np.maximum.accumulate(np.maximum(f, 0))[following] for f in (slack, above))
        self._edges = self._start + _BIN * np.arange(len(least))
        outside = np.minimum(np.minimum.accumulate(least[::-1])[::-1], log_u[~finite].min(initial=np.inf))
        self._least = np.minimum(outside, self._edges - self._slack) - _BIN

    def beyond(self, log_u: float) -> tuple[float, float, float]:
        """ln of a U by the laws past which the true U exceeds exp(log_u); up to there, the two shortfalls."""
        if not (enough := self._least > log_u).any() or self._slack[at := int(np.argmax(enough))] > 3:
            raise Uncharted
        edge = self._edges[at] - (0 if at else self._least[0] - log_u)
        return float(edge), float(self._slack[at]) + _BIN, float(self._surplus[at])


def _log_knees(
    ruler: Ruler, j: int, log_u: Floats, log_prior: Floats, heights: Floats, noise: tuple[float, float]
) -> Floats:
    """For each cut of axis j, ln of the scale of the narrowest feature beside it, on lines that the prior favours."""
    typical = log_prior.flat[np.argmin(heights)]
    knees, log_u, log_prior = np.full(len(ruler.cuts), np.inf), np.moveaxis(log_u, j, -1), np.moveaxis(log_prior, j, -1)
    for cut, side in set(zip(ruler.cut.tolist(), ruler.side.tolist(), strict=True)):
        at = np.flatnonzero((ruler.cut == cut) & (ruler.side == side))[::side]
        lines = (log_prior[..., at] > typical - 10).any(axis=-1) | (log_u[..., at[0]] < math.log(noise[0]) / 4)
        u, log_t = np.exp(np.minimum(log_u[..., at][lines], 700)), ruler.log_t[at]
        own = log_knee(log_t, u, 1e-13 + noise[1] * u[:, :1]), log_knee_of_density(log_t, log_prior[..., at][lines])
        knees[cut] = min(knees[cut], *own)
    return knees


def _lines(heights: Floats) -> list[Floats]:
    """For each axis, the least height across the others."""
    return [heights.min(axis=tuple(i for i in range(heights.ndim) if i != j)) for j in range(heights.ndim)]


def _runs(ruler: Ruler, below: Mask) -> list[slice]:
    """The stretches of samples that are `below`, with a neighbour on each side. No kink lies within one."""
    below, (first, last) = below.copy(), ruler.ends()
    for start, stop in zip(np.flatnonzero(first), np.flatnonzero(last) + 1, strict=True):
        if len(at := start + np.flatnonzero(below[start:stop])):
            # A rule is no dearer for reaching a cut that is so near.
            for end, inward, edge, far in ((start, 1, at[0], at[-1]), (stop - 1, -1, at[-1], at[0])):
                gap, extent = np.abs(ruler.offsets(ruler.cuts[ruler.cut[end]])[[edge, far]])
                if ruler.side[end] == inward and gap < extent / 8:
                    below[min(end, edge) : max(end, edge) + 1] = True
    linked = (below[:-1] | below[1:]) & ~(last[:-1] & np.array(ruler.singular)[ruler.cut[:-1]])
    changes = np.diff(np.concatenate([[0], linked, [0]]))
    return [slice(a, b + 1) for a, b in zip(np.flatnonzero(changes > 0), np.flatnonzero(changes < 0), strict=True)]


def _interval(ruler: Ruler, run: slice, line: Floats, mode: int, level: float) -> Interval:
    least, edges, at = line[mode], [], np.flatnonzero(line < level)
    for inside, outward in ((int(at[0]), -1), (int(at[-1]), 1)):
        outside, i = inside + outward, run.start + inside
        place = ruler.place(i)
        end = run.start if outward < 0 else run.stop - 1
        if ruler.ends()[outward > 0][end] and ruler.side[end] == -outward:
            edges.append(Place(int(ruler.cut[end])))
            continue
        if not 0 <= outside < len(line) or (place.side == outward and _is_deep(ruler, place)):
            raise Uncharted
        beyond = ruler.place(i + outward)
        # The height grows like a power of the distance.
        near, far, goal = (math.log1p(h - least) for h in (line[inside], line[outside], level))
        share = min((goal - near) / (far - near) + 0.15, 1) if far < 600 and beyond[:2] == place[:2] else 1
        edges.append(beyond._replace(log_t=place.log_t + share * (beyond.log_t - place.log_t)))
    centre = ruler.place(run.start + mode)
    return Interval(edges[0], edges[1], centre, centre.log_t)


def _is_deep(ruler: Ruler, place: Place) -> bool:
    return place.log_t < ruler.log_span(place.cut, place.side) - 15


def _holds(ruler: Ruler, interval: Interval, cut: int, side: int) -> bool:
    """Whether it is the range of a peak at this cut: it starts there or spans it, and dies out before any other."""
    for edge, way in ((interval.low, -1), (interval.high, 1)):
        if side == -way:
            if edge != Place(cut):
                return False
        elif (
            edge.log_t == -math.inf
            or way * (ruler.cuts[edge.cut] - ruler.cuts[cut] + edge.side * math.exp(edge.log_t)) <= 0
        ):
            return False
    return True
