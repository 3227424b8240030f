"""Many surveyed integrals at once, each by the cheapest rule that suits it.

Gauss rules come first, where there are enough integrals to learn their orders from. A lone smooth peak that dies out
inside the range takes the trapezoid rule in x itself. Everything else takes it in τ,
where a panel's coordinate is y = τ - exp(τ₀ - τ) + exp(τ - τ₁). That makes long tails decay doubly exponentially; a
term is left out on a side where the integrand already falls off a cliff. Either rule doubles its digits each time the
step is halved, whatever the peak's width or the singularities at the cuts.
"""

import math
from dataclasses import dataclass

import numpy as np

from numeric.arithmetic import Floats, Indices, Mask, Numbers
from numeric.panels import Panels
from numeric.pieces import Pieces
from numeric.stretches import Stretches
from numeric.survey import Grain, Height, Survey, from_left, from_right
from numeric.trapezoid import Terms, Trapezoid, Values

_MOST_SPLITS = 5
_FEWEST_FOR_GAUSS = 8
_NEVER = 2.0**40


@dataclass(frozen=True)
class Integrand:
    """`height` is that of the first component of `terms`. These are `closed` if they hold no integral or sum.

    Wherever the number that `regime` gives changes, the terms may have a layer that their height does not show. If
    they hold a `marginal` density, Gauss rules are worth trying even on a single integral. `floor` is a height
    that costs little and is never above the true one. It spares the digits of nodes in a prior's tail.
    """

    height: Height
    terms: Terms
    components: int
    depth: float
    grain: Grain
    closed: bool = False
    regime: Height | None = None
    marginal: bool = False
    floor: Height | None = None
    guides: tuple[Height, ...] = ()

    def survey(self, panels: Panels, count: int, rough: bool = False) -> Survey:
        return Survey(panels, self.height, count, self.depth, self.grain, rough, self.guides)


def integrate(
    integrand: Integrand, survey: Survey, nats: Floats, ceiling: float, kinks: Numbers | None, splits: int = 0
) -> Values:
    """Each integral, to exp(-nats) times ∫|f| or times exp(-ceiling), whichever is larger.

    `kinks` has a row for each integral: those of its cuts at which it may not be smooth. None means all of them.
    """
    arithmetic, count = survey.panels.arithmetic, survey.count
    scale = np.minimum(survey.lowest, ceiling)
    level = scale + nats + 2 + np.log1p(nats)
    survey.sharpen(level)
    totals = np.tile(arithmetic.constant(0), (integrand.components, count))
    errors = np.tile(np.logaddexp(survey.log_tails(level), -scale - nats - 3), (integrand.components, 1))

    def add(rows: Indices, part: Values, kept: Mask) -> None:
        for component in range(integrand.components):
            np.add.at(totals[component], rows[kept], part.numbers[component, kept])
            np.logaddexp.at(errors[component], rows[kept], part.log_errors[component, kept])

    pending = ~survey.infinite & (survey.lowest < 1e12)
    if kinks is not None and arithmetic.bits > 53 and pending.sum() >= (1 if integrand.marginal else _FEWEST_FOR_GAUSS):
        pieces = Pieces(survey, Stretches.of(survey, level, pending), level, kinks, nats, scale, integrand)
        part, done = pieces.integrals(integrand.height, integrand.terms, integrand.components)
        add(pieces.row, part, done)
        pending[pieces.row[done]] = False
    if kinks is not None:
        even = _Even(integrand, survey, Stretches.of(survey, level, pending), level, kinks)
        add(even.rows, even.converge(nats, ceiling), even.converged)
        pending[even.rows[even.converged]] = False
    rule = _Bent(integrand, survey, Stretches.of(survey, level, pending), level)
    result = rule.converge(nats, ceiling)
    rough = np.flatnonzero(~np.isnan(rule.roughest) & (splits < _MOST_SPLITS))
    if len(rough):
        y = arithmetic.numbers(rule.y(rough, rule.roughest[rough]))
        points, _ = survey.panels.locate(rule.panel[rough], y, np.arange(len(rough)))
        again = integrand.survey(survey.panels.split(rule.panel[rough], points), count)
        wanted = np.maximum(nats + 1 - np.fmax(np.minimum(again.lowest, ceiling) - scale, 0), 1)
        add(
            np.arange(count), integrate(integrand, again, wanted, ceiling, None, splits + 1), np.ones(count, dtype=bool)
        )
    add(rule.rows, result, ~np.isin(rule.panel, rule.panel[rough]))
    return Values(np.where(survey.infinite, arithmetic.constant(math.inf), totals), errors)


class _Bent(Trapezoid):
    def __init__(self, integrand: Integrand, survey: Survey, stretches: Stretches, level: Floats) -> None:
        samples, count, self.panel = stretches.samples, len(stretches.panel), stretches.panel
        super().__init__(survey.panels.arithmetic, integrand.terms, integrand.components, survey.panels.row[self.panel])
        self.panels, self.samples = survey.panels, samples
        self._floor = integrand.floor
        self.level, self.lowest = level[self.rows], survey.lowest[self.rows]
        least = samples.least(count)
        first, last = samples.extent(np.ones(len(samples.y), dtype=bool), count)
        bulk, bends = samples.height < least[samples.panel] + 1, np.zeros(len(samples.y), dtype=bool)
        bulk[samples.valleys()] = bends[samples.bends()] = True
        bends &= samples.height < (self.level + self.lowest)[samples.panel] / 2
        if integrand.grain == "deep":
            # At small m, the step from a peak to its plateau is too low to show as a bend.
            bends |= samples.height < self.level[samples.panel] - 4
        best = samples.height == least[samples.panel]
        # The knees τ₀ and τ₁ lie beyond every feature, since past them the nodes thin out.
        features = [samples.extent(chosen, count) for chosen in (bulk & stretches.below, best, bends)]
        left = np.minimum.reduce([features[0][0] + 2, features[1][0], features[2][0]])
        right = np.maximum.reduce([features[0][1] - 2, features[1][1], features[2][1]])
        if integrand.regime is not None:
            low, high = self._layers(integrand.regime, first, last)
            left, right = np.minimum(left, low), np.maximum(right, high)
        spans_middle = ~self.panels.endless[self.panel] & (first < 0) & (last > 0)
        left, right = (
            np.where(spans_middle, np.minimum(left, 0), left),
            np.where(spans_middle, np.maximum(right, 0), right),
        )
        cliff = 1 + 2 * np.log(np.maximum(self.level - least, 2))
        self.left = np.where(left - first > cliff, np.round(left), -_NEVER)
        self.right = np.where(last - right > cliff, np.round(right), _NEVER)
        self.first, self.last = self._inverse(first), self._inverse(last)
        self._stride = 4 * (np.abs(samples.y).max(initial=0) + 1)
        self._keys = samples.panel * self._stride + samples.y

    def _layers(self, regime: Height, first: Floats, last: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest y in each stretch at which the regime changes."""
        y = np.linspace(first, last, 2 + int((last - first).max(initial=0) / 2)).T
        which = np.repeat(self.panel, y.shape[1])
        x, _ = self.panels.locate(which, self.arithmetic.numbers(y.ravel()), np.arange(y.size))
        changes, y = np.diff(regime(self.panels.row[which], x).reshape(y.shape)) != 0, (y[:, 1:] + y[:, :-1]) / 2
        return y.min(axis=1, where=changes, initial=np.inf), y.max(axis=1, where=changes, initial=-np.inf)

    def y(self, which: Indices | slice, tau: Floats) -> Floats:
        y: Floats = tau - np.exp(self.left[which] - tau) + np.exp(tau - self.right[which])
        return y

    def _inverse(self, y: Floats) -> Floats:
        tau = np.clip(y, self.left - np.log1p(np.abs(self.left - y)), self.right + np.log1p(np.abs(y - self.right)))
        for _ in range(5):
            tau -= (self.y(slice(None), tau) - y) / (1 + np.exp(self.left - tau) + np.exp(tau - self.right))
        return tau

    def points(self, which: Indices, tau: Floats) -> tuple[Numbers, Numbers, Floats, Floats]:
        arithmetic = self.arithmetic
        if arithmetic.bits > 53:
            # Stretches of one shape share their nodes.
            shapes = np.unique(self.left + 1j * self.right, return_inverse=True)[1]
            _, chosen, kind = np.unique(shapes[which] + 1j * tau, return_index=True, return_inverse=True)
        else:
            chosen = kind = np.arange(len(tau))
        y, rate = arithmetic.numbers(tau[chosen]), arithmetic.numbers(np.ones(len(chosen)))
        for sign, knee in ((-1, self.left[which[chosen]]), (1, self.right[which[chosen]])):
            bent = np.abs(knee) < _NEVER
            bend = arithmetic.apply("exp", arithmetic.numbers(sign * (tau[chosen] - knee)[bent]))
            y[bent], rate[bent] = y[bent] + sign * bend, rate[bent] + bend
        y, panel = arithmetic.centres(y), self.panel[which]
        x, stretch = self.panels.locate(panel, y, kind)
        # A node of little weight needs few digits.
        surveyed = self.samples.height
        after = np.searchsorted(self._keys, which * self._stride + arithmetic.floats(y)[kind])
        height = np.minimum(surveyed[np.maximum(after - 1, 0)], surveyed[np.minimum(after, len(surveyed) - 1)])
        own = height
        if self._floor is not None:
            # In a tail the samples lie tens of nats apart.
            own = self._floor(self.rows[which], x) - self.panels.log_stretch(panel, arithmetic.floats(y)[kind])
        nats = _inner_nats(self.level[which] - np.maximum(np.fmax(own, height), self.lowest[which]))
        return x, stretch * rate[kind] * np.abs(self.panels.span)[panel], nats, 2 - height

    def gives_up(self, step: float, nats: Floats, gain: Floats) -> Mask:
        return step <= 0.5 / np.maximum(nats, 16)


def _inner_nats(below_level: Floats) -> Floats:
    nats = np.maximum(below_level, 0)
    wanted: Floats = np.maximum(nats - 1 - np.log1p(nats) / 2, 2)
    return wanted


class _Even(Trapezoid):
    """x = centre + unit × τ, for the integrals that are one smooth bump. The centre is the cut nearest its top."""

    def __init__(
        self, integrand: Integrand, survey: Survey, stretches: Stretches, level: Floats, kinks: Numbers
    ) -> None:
        panels, samples, arithmetic = survey.panels, stretches.samples, survey.panels.arithmetic
        panel = stretches.panel[samples.panel]
        row = panels.row[panel]
        height = samples.height + panels.log_stretch(panel, samples.y)
        order = np.lexsort((height, row))
        rows, tops = np.unique(row[order], return_index=True)
        top = order[tops]
        centre = np.where(samples.y[top] > 0, panels.end[panel[top]], panels.start[panel[top]])
        inner = samples.inner()
        edges = np.flatnonzero(~(from_left(inner) & from_right(inner))[: len(row)])
        x, _ = panels.locate(panel[edges], arithmetic.numbers(samples.y[edges]), np.arange(len(edges)))
        order = np.argsort(x, kind="stable")
        order = order[np.argsort(row[edges][order], kind="stable")]
        bounds = np.searchsorted(row[edges][order], rows), np.searchsorted(row[edges][order], rows, side="right") - 1
        (low, low_height), (high, high_height) = ((x[order[at]], height[edges[order[at]]]) for at in bounds)
        log_length, cutoff = arithmetic.log_abs(high - low), (level - survey.lowest)[rows]
        dies_out = np.minimum(low_height, high_height) - log_length > level[rows] - 2
        broad = log_length - height[top] + survey.lowest[rows] < np.log(8 * np.sqrt(np.maximum(cutoff, 1)))
        smooth = ~((kinks[rows] > low[:, None]) & (kinks[rows] < high[:, None])).any(axis=1)
        owner = np.searchsorted(rows, panels.row[stretches.panel])
        smooth &= ~np.isin(rows, rows[owner[stretches.uneven(panels, log_length[owner], integrand.closed)]])
        if integrand.closed and arithmetic.bits > 53:
            bumpy = stretches.bumpy(panels, integrand.height, low[owner], high[owner], np.zeros_like(owner))
            smooth &= ~np.isin(rows, rows[owner[bumpy]])
        used = np.flatnonzero(dies_out & broad & smooth)
        super().__init__(arithmetic, integrand.terms, integrand.components, rows[used])
        self.cutoff, self.lowest = cutoff[used], survey.lowest[self.rows]
        self._floor, self._level = integrand.floor, (level[rows] + log_length)[used]
        centre, low, high = centre[used], low[used], high[used]
        self.centre = np.where((centre > low) & (centre < high), centre, arithmetic.centres((low + high) / 2))
        self.unit = arithmetic.centres((high - low) / 8)
        self.first, self.last = (arithmetic.floats((end - self.centre) / self.unit) for end in (low, high))

    def points(self, which: Indices, tau: Floats) -> tuple[Numbers, Numbers, Floats, Floats]:
        x = self.arithmetic.centres(self.centre[which] + self.unit[which] * self.arithmetic.numbers(tau))
        outward = (2 * tau - self.first[which] - self.last[which]) / 8
        room = self.cutoff[which] * (1 - outward**4)
        if self._floor is not None:
            room = np.fmin(room, self._level[which] - self._floor(self.rows[which], x))
        return x, self.unit[which], _inner_nats(room), 2 - self.lowest[which]

    def gives_up(self, step: float, nats: Floats, gain: Floats) -> Mask:
        return (step <= 1 / np.maximum(nats, 16)) | ((step <= 4 / np.maximum(nats, 32)) & (gain < 2.5))
