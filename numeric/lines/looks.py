"""The integrand of some panels in doubles, at the nodes of a rule and just inside their ends."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from numeric.arithmetic import Floats, Mask
from numeric.frames import Frame
from numeric.lines.panels import Panels
from numeric.lines.ranges import Range
from numeric.spectra import Rule, rule_of

_HIDDEN = 60
"""A layer so many times the noise shows in the mass itself."""
_FEW_NODES = 12
_STEEP = 6.0

Inner = Callable[[Frame, Floats], tuple[Floats, Floats]]
"""What the prior multiplies at these points, where it has these values, and the errors of that."""


@dataclass(frozen=True)
class Look:
    """Each has a row for each height, the moment first, and a column for each panel.

    `values` have the nodes in between, and include the prior and the span. `faces` are the heights at kinks and ends.
    """

    values: Floats
    sums: Floats
    noise: Floats
    faces: Floats

    @classmethod
    def at(cls, frame: Frame, own: Range, panels: Panels, inner: Inner, noise: float, plain: int) -> "Look":
        """All panels have one order. Heights have this relative `noise`, and all but the first `plain` are of faces."""
        rule, spans = rule_of(int(panels.order[0])), panels.spans
        shares, rates = panels.shares(rule.nodes)
        x, rows = panels.ends[0] + spans * shares, np.tile(panels.line, len(rule.nodes))
        # Just inside, since the integrand may jump at a cut.
        blur = 1e-15 * (np.abs(panels.ends).max(axis=0) + own.unit)
        x[0], x[-1] = panels.ends[0] + 2 * blur, panels.ends[1] - 2 * blur
        nodes = frame.child({own.variable: x.ravel()}, rows, np.broadcast_to(frame.nats[0], len(rows)))
        density, rooted = own.rough_density(frame, nodes, panels, rule.nodes), own.rooted(panels)
        prior = density * spans
        if (is_rooted := rooted.any(axis=0)).any():
            prior, rates = prior * np.where(is_rooted, rates, 1), np.where(is_rooted, 1, rates)
            prior[[0, -1]] = np.where(rooted, np.abs(rule.to_ends @ prior), prior[[0, -1]])
        values, errors = inner(nodes, prior)
        odds = own.unit * density[[0, -1]]
        weights = own.is_kink(panels.cuts) * np.where(panels.cuts < 2, 1, odds / (1 + odds))
        faces = (values[:, [0, -1]] * weights).sum(axis=1)
        _weigh(values, prior, rule)
        sums, largest = rule.weights @ (values if rates.size == 1 else values * rates), np.abs(values).max(axis=1)
        _mend_cusps(values, rule, panels, (np.abs(panels.power) > 1) & ~is_rooted, largest * np.sqrt(blur / spans))
        # Where two faces meet, they count as one.
        values[plain:, [0, -1]] = np.maximum(values[plain:, [0, -1]], rule.to_ends @ values[plain:])
        if len(rule.nodes) < _FEW_NODES:
            _raise_peaks(values[1], np.diff(shares, axis=0), prior)
        doubts = rule.weights @ (errors * prior) if errors.size else 0
        return cls(values, sums, doubts + largest * (noise + 3 * blur / spans), faces)

    def dim_faces(self, plain: int) -> None:
        """To the strength of the layers that the noise of the mass could hide."""
        factors = np.minimum(_HIDDEN * self.noise[1] / (np.abs(self.values[plain:]).max(axis=1) + 1e-300), 1)
        self.values[plain:] *= factors[:, None]
        self.noise[plain:] *= factors

    @classmethod
    def joined(cls, parts: "list[Look]") -> "Look":
        return cls(*(np.concatenate(field, -1) for field in zip(*(vars(p).values() for p in parts), strict=True)))


def _weigh(values: Floats, prior: Floats, rule: Rule) -> None:
    """Where the prior vanishes at an end, it would hide a peak there. What is amiss gets the first node's prior."""
    lacking = np.where(prior[[0, -1]] < prior[[1, -2]] / 2, prior[[1, -2]], 0)
    heights = values[..., at := np.flatnonzero(lacking.any(axis=0))]
    values *= prior
    for k, amiss in zip((0, -1), np.moveaxis(heights[:, [0, -1]] - rule.to_ends @ heights, 1, 0), strict=True):
        is_peak = heights[:, k] > heights[:, 1 + 3 * k]
        values[:, k, at] += np.where(is_peak, amiss.clip(0, heights[:, k]), 0) * lacking[k, at]


def _mend_cusps(values: Floats, rule: Rule, panels: Panels, is_crowded: Mask, rises: Floats) -> None:
    """Beside a cusp, the value just inside an end differs from the limit by about so much."""
    if len(at := np.flatnonzero(is_crowded)):
        end = -(panels.power[at] < 0).astype(np.intp)
        limit, seen = (rule.to_ends @ values[..., at])[:, end, np.arange(len(at))], values[:, end, at]
        values[:, end, at] = np.where(np.abs(seen - limit) < 30 * rises[:, at], limit, seen)


def _raise_peaks(values: Floats, gaps: Floats, prior: Floats) -> None:
    """A node that towers over both neighbours may be on the flank of a peak that no cut marks. It gets that height."""
    rises = np.diff(np.log(np.maximum(values, 1e-300)), axis=0)
    node, panel = np.nonzero((rises[:-1] > _STEEP) & (rises[1:] < -_STEEP))
    before, after = (np.broadcast_to(gaps, rises.shape)[node + k, panel] for k in (0, 1))
    excess = np.maximum(rises[node, panel] * after / before, -rises[node + 1, panel] * before / after)
    seen = values[node + 1, panel]
    values[node + 1, panel] = np.minimum(seen * np.exp(excess), np.maximum(seen, prior[node + 1, panel]))
