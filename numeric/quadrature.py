"""The trapezoid rule, on many surveyed integrals at once.

In a panel's coordinate y the integrand is a bump. Where its tail is long, y = τ - exp(τ₀ - τ) + exp(τ - τ₁) makes
the decay doubly exponential; where it already falls off a cliff, that term is left out. The trapezoid rule in τ then
doubles its digits each time the step is halved, whatever the peak's width or the singularities at the ends.

The error reported is the whole of the last change, plus the tails, plus the errors of inner integrals. It is never
extrapolated: the value is usually good to twice the digits claimed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from numeric.arithmetic import Floats, Indices, Numbers
from numeric.panels import Panels
from numeric.survey import Height, Survey

_MOST_SPLITS = 5
_NEVER = 2.0**40


@dataclass(frozen=True)
class Values:
    """Several components (rows) at several points (columns), and ln of their absolute errors."""

    numbers: Numbers
    log_errors: Floats


@dataclass(frozen=True)
class Integrand:
    """`terms(rows, x, nats)` gives the components to a relative error of exp(-nats); `height` is that of the first."""

    height: Height
    terms: Callable[[Indices, Numbers, Floats], Values]
    components: int
    depth: float
    thorough: bool = False

    def survey(self, panels: Panels, count: int) -> Survey:
        return Survey(panels, self.height, count, self.depth, self.thorough)


def integrate(integrand: Integrand, survey: Survey, nats: Floats, ceiling: float = math.inf, splits: int = 0) -> Values:
    """Each integral, to exp(-nats) times ∫|f| or times exp(-ceiling), whichever is larger."""
    arithmetic, count = survey.panels.arithmetic, survey.count
    scale = np.minimum(survey.lowest, ceiling)
    level = scale + nats + 2 + np.log1p(nats)
    survey.sharpen(level)
    rule = _Rule(integrand, survey, level)
    sums, errors, rough = rule.converge(nats, ceiling)
    rows = rule.panels.row
    totals = np.tile(arithmetic.constant(0), (integrand.components, count))
    total_errors = np.tile(np.logaddexp(survey.log_tails(level), -scale - nats - 3), (integrand.components, 1))
    kept = np.ones(len(rows), dtype=bool)
    if len(rough) and splits < _MOST_SPLITS:
        which = np.array(list(rough))
        points, _ = rule.panels.locate(which, arithmetic.numbers(np.array(list(rough.values()))), np.arange(len(which)))
        again = integrand.survey(rule.panels.split(which, points), count)
        wanted = np.maximum(nats + 1 - np.maximum(again.lowest - scale, 0), 1)
        rest = integrate(integrand, again, wanted, ceiling, splits + 1)
        totals, total_errors = rest.numbers, np.logaddexp(total_errors, rest.log_errors)
        kept[which] = False
    for component in range(integrand.components):
        np.add.at(totals[component], rows[kept], sums[component, kept])
        np.logaddexp.at(total_errors[component], rows[kept], errors[component, kept])
    return Values(np.where(survey.infinite, arithmetic.constant(math.inf), totals), total_errors)


class _Rule:
    """Nested trapezoid rules on the panels whose height comes below their integral's level."""

    def __init__(self, integrand: Integrand, survey: Survey, level: Floats) -> None:
        samples, count = survey.samples, len(survey.panels)
        row = survey.panels.row[samples.panel]
        below = (samples.height < level[row]) & ~survey.infinite[row] & (survey.lowest[row] < 1e12)
        least = samples.least(count)
        inner, near = samples.inner(), below.copy()
        near[:-1] |= below[1:] & inner
        near[1:] |= below[:-1] & inner
        first, last = samples.extent(near, count)
        bulk = samples.height < least[samples.panel] + 1
        valleys = samples.valleys()
        bulk[valleys] |= below[valleys]
        bulk_first, bulk_last = samples.extent(bulk, count)
        best_first, best_last = samples.extent(samples.height == least[samples.panel], count)
        cliff = 1 + 2 * np.log(np.maximum(level[survey.panels.row] - least, 2))
        bends = np.zeros(len(below), dtype=bool)
        bends[samples.bends()] = True
        bent_first, bent_last = samples.extent(bends & (samples.height < (level + survey.lowest)[row] / 2), count)
        left = np.minimum.reduce([bulk_first + 2, best_first, bent_first])
        right = np.maximum.reduce([bulk_last - 2, best_last, bent_last])
        # The middle of a finite panel is a feature too, and must not fall where the nodes thin out.
        spans_middle = ~survey.panels.endless & (first < 0) & (last > 0)
        left = np.where(spans_middle, np.minimum(left, 0), left)
        right = np.where(spans_middle, np.maximum(right, 0), right)
        left = np.where(left - first > cliff, np.round(left), -_NEVER)
        right = np.where(last - right > cliff, np.round(right), _NEVER)

        used = np.flatnonzero(first < last)
        self.integrand, self.survey, self.panels, self.used = integrand, survey, survey.panels.select(used), used
        self.level, self.left, self.right = level[self.panels.row], left[used], right[used]
        self.first, self.last = self._inverse(first[used]), self._inverse(last[used])
        self._stride = 4 * (np.abs(samples.y).max(initial=0) + 1)
        self._keys = samples.panel * self._stride + samples.y

    def _y(self, which: Indices | slice, tau: Floats) -> Floats:
        y: Floats = tau - np.exp(self.left[which] - tau) + np.exp(tau - self.right[which])
        return y

    def _inverse(self, y: Floats) -> Floats:
        tau = np.clip(y, self.left - np.log1p(np.abs(self.left - y)), self.right + np.log1p(np.abs(y - self.right)))
        for _ in range(5):
            tau -= (self._y(slice(None), tau) - y) / (1 + np.exp(self.left - tau) + np.exp(tau - self.right))
        return tau

    def _nodes(self, live: Indices, step: float, shift: float) -> tuple[Indices, Floats, Indices]:
        """All τ = shift + k × step in the live panels: their panels, their values, and how many each panel has."""
        start = np.ceil((self.first[live] - shift) / step).astype(np.intp)
        counts = np.maximum(np.floor((self.last[live] - shift) / step).astype(np.intp) - start + 1, 0)
        k = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts - start, counts)
        return np.repeat(live, counts), shift + k * step, counts

    def _terms(self, which: Indices, tau: Floats) -> Values:
        """f dx/dτ at the nodes."""
        arithmetic, panels = self.panels.arithmetic, self.panels
        if arithmetic.bits > 53:
            shapes = np.unique(self.left + 1j * self.right, return_inverse=True)[1]
            _, chosen, kind = np.unique(shapes[which] + 1j * tau, return_index=True, return_inverse=True)
        else:
            chosen = kind = np.arange(len(tau))
        y = arithmetic.numbers(tau[chosen])
        rate = arithmetic.numbers(np.ones(len(chosen)))
        for sign, knee in ((-1, self.left[which[chosen]]), (1, self.right[which[chosen]])):
            bent = np.abs(knee) < _NEVER
            bend = arithmetic.apply("exp", arithmetic.numbers(sign * (tau[chosen] - knee)[bent]))
            y[bent], rate[bent] = y[bent] + sign * bend, rate[bent] + bend
        x, stretch = panels.locate(which, arithmetic.centres(y), kind)
        weight = stretch * rate[kind] * np.abs(panels.span)[which]
        # A node of little weight needs few digits.
        surveyed = self.survey.samples.height
        after = np.searchsorted(self._keys, self.used[which] * self._stride + self._y(which, tau))
        height = np.minimum(surveyed[np.maximum(after - 1, 0)], surveyed[np.minimum(after, len(surveyed) - 1)])
        nats = np.maximum(self.level[which] - np.maximum(height, self.survey.lowest[panels.row[which]]), 0)
        values = self.integrand.terms(panels.row[which], x, np.maximum(nats - 1 - np.log1p(nats) / 2, 2))
        log_errors = values.log_errors
        if (log_errors > -np.inf).any():
            log_errors = log_errors + arithmetic.log_abs(weight)
        numbers = values.numbers * weight
        unknown = ~np.isfinite(arithmetic.floats(numbers[0] * arithmetic.constant(0))) | np.isnan(log_errors[0])
        if unknown.any():
            numbers[:, unknown] = arithmetic.constant(0)
            log_errors = np.where(unknown, 2 - height, log_errors)
        return Values(numbers, log_errors)

    def _tails(self) -> Floats:
        """ln of what lies beyond each panel's nodes. The decay there is at least exp(-τ), so the last term bounds it."""
        which = np.tile(np.arange(len(self.panels)), 2)
        edge = self._terms(which, np.round(np.concatenate([self.first, self.last]) * 256) / 256)
        left, right = np.split(self._log_abs(edge.numbers), 2, axis=1)
        tails: Floats = np.logaddexp(left, right) - 1
        return tails

    def converge(self, nats: Floats, ceiling: float) -> tuple[Numbers, Floats, dict[int, float]]:
        """The panels' integrals, ln of their errors, and the roughest y of each panel that did not converge."""
        arithmetic, rows = self.panels.arithmetic, self.panels.row
        shape = (self.integrand.components, len(rows))
        sums = np.tile(arithmetic.constant(0), shape)
        inherited, size, change, errors = (np.full(shape, -np.inf) for _ in range(4))
        rough: dict[int, float] = {}
        live, step = np.arange(len(rows)), 0.5
        tails = self._tails() if len(live) else errors
        while len(live):
            opening = step == 0.5
            which, tau, counts = self._nodes(live, step, 0) if opening else self._nodes(live, 2 * step, step)
            terms = self._terms(which, tau)
            ends = np.cumsum(counts)
            fresh = _totals(terms.numbers, counts, arithmetic.constant(0), np.add)
            if opening:
                coarse = np.where(tau % 1 == 0, terms.numbers, arithmetic.constant(0))
                previous, current = _totals(coarse, counts, arithmetic.constant(0), np.add), fresh * step
                mass = _totals(np.abs(terms.numbers), counts, arithmetic.constant(0), np.add) * step
                size = self._log_abs(mass)
                change = size - 2
            else:
                previous = sums[:, live]
                current = previous * 0.5 + fresh * step
            sums[:, live] = current
            fresh_errors = _totals(terms.log_errors, counts, np.array([-np.inf]), np.logaddexp) + math.log(step)
            inherited[:, live] = np.logaddexp(inherited[:, live] - math.log(2), fresh_errors)
            latest = self._log_abs(current - previous)
            # Two rules can agree by chance, but not far better than the change before lets one expect.
            own = np.fmax(latest, 2 * change[:, live] - size[:, live] - 5)
            change[:, live] = latest
            floor = np.logaddexp(inherited[:, live], tails[:, live])
            errors[:, live] = np.logaddexp(own, floor)

            scale = np.full((shape[0], self.survey.count), -ceiling)
            for component in range(shape[0]):
                np.maximum.at(scale[component], rows, np.maximum(size[component], size[0]))
            allowed = scale[:, rows[live]] - nats[rows[live]] - 1.5
            done = (own <= np.maximum(allowed, floor)).all(axis=0)
            done &= (counts > 3) | ~np.isfinite(own[0]) | (size[0, live] < allowed[0])
            stuck = ~done & (step <= 0.5 / np.maximum(nats[rows[live]], 16))
            for i in np.flatnonzero(stuck & (counts > 8)):
                part = slice(ends[i] - counts[i], ends[i])
                worst = np.argmax(own[:, i] - allowed[:, i])
                roughness = arithmetic.log_abs(np.diff(terms.numbers[worst, part], 6))
                rough[live[i]] = float(self._y(which[part], tau[part])[np.argmax(roughness) + 3])
            live, step = live[~done & ~stuck], step / 2
        return sums, errors, rough

    def _log_abs(self, table: Numbers) -> Floats:
        return self.panels.arithmetic.log_abs(table.ravel()).reshape(table.shape)


def _totals(table: Numbers, counts: Indices, zero: Numbers, combine: np.ufunc) -> Numbers:
    """Each row of the table, combined over consecutive runs of `counts` columns."""
    totals = np.tile(zero, (len(table), len(counts)))
    filled = counts > 0
    if filled.any():
        totals[:, filled] = combine.reduceat(table, (np.cumsum(counts) - counts)[filled], axis=1)
    return totals
