"""Where a surveyed integrand has mass that matters."""

from dataclasses import dataclass

import numpy as np

from numeric.arithmetic import Floats, Indices, Mask, Numbers
from numeric.panels import Panels
from numeric.survey import Height, Samples, Survey, from_left, from_right

_STENCIL = np.array([-3, -2, -1, 1e-9, 1, 2, 3])
_SIXTH_DIFFERENCE = np.array([1, -6, 15, -20, 15, -6, 1]) / 20


@dataclass(frozen=True)
class Stretches:
    """The runs of samples that lie below their integral's level, each with a neighbour on either side.

    In `samples`, the number of the stretch stands where the panel's did.
    """

    samples: Samples
    panel: Indices
    below: Mask

    @classmethod
    def of(cls, survey: Survey, level: Floats, wanted: Mask) -> "Stretches":
        samples = survey.samples
        row = survey.panels.row[samples.panel]
        below = (samples.height < level[row]) & wanted[row]
        linked = samples.inner() & (below[:-1] | below[1:])
        before, after = from_left(linked)[: len(below)], from_right(linked)[: len(below)]
        near, opens = before | after, after & ~before
        y, height = samples.y.copy(), samples.height.copy()
        for outer, inward in ((np.flatnonzero(opens & ~below), 1), (np.flatnonzero(before & ~after & ~below), -1)):
            # A gentle tail is a straight line, so the stretch can end soon after that crosses the level.
            run, rise = y[outer] - y[outer + inward], height[outer] - height[outer + inward]
            share = np.minimum((level[row[outer]] + 1 - height[outer + inward]) / rise, 1)
            gentle = (rise <= 4 * np.abs(run)) & (np.abs(run) > 2)
            y[outer] = np.where(gentle, y[outer + inward] + share * run, y[outer])
            height[outer] = np.where(gentle, height[outer + inward] + share * rise, height[outer])
        numbered = Samples((np.cumsum(opens) - 1)[near], y[near], height[near])
        return cls(numbered, samples.panel[opens], below[near])

    def uneven(self, panels: Panels, log_length: Floats, exact: bool) -> Mask:
        """Whether a stretch has a knee, in the sense of `knees`, that nodes spread over exp(log_length) would miss.

        Heights that are not `exact` come from rough integrals.
        """
        samples, panel = self.samples, self.panel[self.samples.panel]
        log_t = panels.log_stretch(panel, samples.y)
        half = 2 * samples.panel + ((samples.y > 0) & ~panels.endless[panel])
        # The heights at the ends of a stretch may be interpolated.
        if not len(order := np.flatnonzero(self.below)):
            return np.zeros(len(self.panel), dtype=bool)
        order = order[np.lexsort((log_t[order], half[order]))]
        half, log_t, height = half[order], log_t[order], (samples.height + log_t)[order]
        first = np.searchsorted(half, half)
        second = np.minimum(first + 1, len(half) - 1)
        hidden = (log_t < log_length[half // 2] - 3) & (log_t[first] < log_t)
        power = np.round(2 * np.nan_to_num((height[second] - height[first]) / (log_t[second] - log_t[first]))) / 2
        change = np.nan_to_num(np.abs(height - height[first] - power * (log_t - log_t[first])), nan=0, posinf=1e9)
        noise = 1e-10 * (1 + np.abs(height[first]) + np.abs(power * log_t[first])) if exact else 0.03
        grown = np.maximum.accumulate(np.log(change.clip(1e-20, 1e9)) + 100 * half)
        stride = 2 * np.abs(log_t).max() + 10
        later = np.minimum(np.searchsorted(half * stride + log_t, half * stride + log_t + 2.7), len(half) - 1)
        level = (half[later] == half) & (grown[later] - grown < np.minimum((log_t[later] - log_t) / 4, 1.5))
        return np.bincount(half[hidden & level & (change > noise)] // 2, minlength=len(self.panel)) > 0

    def bumpy(self, panels: Panels, height: Height, low: Numbers, high: Numbers, walls: Indices) -> Mask:
        """Whether the height at a stretch's first cut is not what nodes spread over (low, high) would make it.

        A steep base hides a bump from `uneven`, but not from interpolation. The heights must be exact.
        `walls` has 1 for a kink at the low end and 2 for one at the high end. Nodes crowd there.
        """
        arithmetic, cut, result = panels.arithmetic, panels.start[self.panel], np.zeros(len(self.panel), dtype=bool)
        if len(at := np.flatnonzero((cut > low) & (cut < high) & (panels.span[self.panel] > 0))):
            cut, length = cut[at], high[at] - low[at]
            share = arithmetic.floats((cut - low[at]) / length)
            room = np.minimum(np.where(walls[at] & 1, share, 1), np.where(walls[at] & 2, 1 - share, 1))
            steps = np.minimum(room / 8, 1 / 60)[:, None] * _STENCIL
            x = arithmetic.centres((cut[:, None] + length[:, None] * arithmetic.numbers(steps)).ravel())
            heights = height(np.repeat(panels.row[self.panel[at]], len(_STENCIL)), x).reshape(steps.shape)
            result[at] = ~(np.abs(heights @ _SIXTH_DIFFERENCE) < 1e-3) & (room > 1e-3)
        return result
