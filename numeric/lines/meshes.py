"""What takes the place of panels that a look has not resolved, and what guards those that it has."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from numeric.arithmetic import Floats, Indices, Mask
from numeric.lines.panels import Panels
from numeric.lines.ranges import Range
from numeric.spectra import Spectra, rule_of

LOOKS = np.array([8, 16, 28])
"""The orders of a look."""
MOST_NODES = 64

_NATS_FOR_LOOKS = [7, 18]
_NEGLIGIBLE = 0.02
_MOST_LOAD = 0.7
_GUARD = 16


def refined(
    own: Range, panels: Panels, sizes: Floats, spectra: Spectra, columns: Indices, middle: float
) -> Iterator[Panels]:
    """Each is trimmed, and then looked at more closely, crowded towards a kink, or split.

    `sizes` are its values in allowed errors, and one of these `columns` is its spectrum.
    """
    trimmed, is_zoomed = _trimmed(panels, sizes, spectra.is_at_noise[:, columns].all(axis=0))
    places, is_hidden, is_singular = spectra.troubles(columns)
    way = np.where(np.abs(places) > 0.9, -np.sign(places), 0).astype(np.intp)
    is_at_kink = (way != 0) & own.is_kink(np.where(way < 0, trimmed.cuts[1], trimmed.cuts[0]))
    is_crowded = is_singular & is_at_kink & (trimmed.power == 1) & ~is_zoomed
    is_whole = is_zoomed | is_crowded | ((trimmed.order > panels.order) & ~is_hidden)
    is_easy = is_whole & ~is_zoomed & ~is_crowded & (trimmed.power == 1)
    yield replace(trimmed, power=np.where(is_crowded, 2 * way, trimmed.power))[is_whole & ~is_easy]
    yield _joined(own, trimmed[is_easy], spectra.loads[columns[is_easy]])
    near = np.where(is_hidden, 8 * rule_of(spectra.order).nodes[1], 0.4 * middle)
    s, crowding = np.where(way > 0, near, np.where(way < 0, 1 - near, middle)), np.abs(trimmed.power) ** 0.6
    yield trimmed[~is_whole].split(np.where(trimmed.power < 0, 1 - (1 - s) ** crowding, s**crowding)[~is_whole])


def _trimmed(panels: Panels, sizes: Floats, is_blurred: Mask) -> tuple[Panels, Mask]:
    """Without their negligible ends, and with orders for their weights. Also which have lost much of their length.

    A brief look has rough inner integrals. If it `is_blurred` by those, only a closer one can help.
    """
    order = int(panels.order[0])
    shares, every = panels.shares(rule_of(order).nodes)[0], np.arange(len(panels))
    gaps, ones = np.maximum(sizes[1:], sizes[:-1]) * np.diff(shares, axis=0), np.tri(order + 1)
    first, last = ((f @ gaps < _NEGLIGIBLE).sum(axis=0, dtype=np.int8).astype(np.intp) for f in (ones, ones.T))
    start, stop = (np.broadcast_to(shares, sizes.shape)[k, every] for k in (first, -1 - last))
    is_zoomed = (stop - start < 0.6) & (start < stop)
    ample = np.maximum(
        np.searchsorted(_NATS_FOR_LOOKS, np.log(gaps.sum(axis=0))),
        np.searchsorted(LOOKS[1:], order, "right") + is_blurred,
    )
    orders = np.where(
        is_zoomed & (first + last >= order - 1), LOOKS[0], np.maximum(LOOKS.take(ample, mode="clip"), order)
    )
    kept = panels.part(np.where(start < stop, start, 0), np.where(start < stop, stop, 1))
    return replace(kept, order=orders), is_zoomed


def _joined(own: Range, panels: Panels, loads: Floats) -> Panels:
    """Neighbours become one where they are easy, since the mark between them has shown no peak."""
    panels, loads = panels[ranks := np.lexsort((panels.ends[0], panels.line))], loads[ranks]
    is_first = own.is_kink(panels.cuts[0]) | ~_follows(panels, 1)
    undecided = np.flatnonzero(~is_first)
    while len(undecided):
        is_next = np.diff(undecided, prepend=-1) > 1
        at, undecided = undecided[is_next], undecided[~is_next]
        is_first[at] = loads[at - 1] + loads[at] > _MOST_LOAD
        loads[at] += loads[at - 1] * ~is_first[at]
    first, last = panels[is_first], panels[np.roll(is_first, -1)]
    ends, cuts = np.stack([first.ends[0], last.ends[1]]), np.stack([first.cuts[0], last.cuts[1]])
    return replace(first, ends=ends, cuts=cuts, order=np.maximum.reduceat(panels.order, np.flatnonzero(is_first)))


def guarded(panels: Panels) -> Panels:
    """A layer in a short panel can reach into a long neighbour, too faintly for doubles. That gets nodes for it."""
    for way in (1, -1):
        panels = panels[np.lexsort((way * panels.ends[0], panels.line))]
        before, is_crowded = np.roll(panels.order, 1), way * panels.power > 1
        ratio = np.where(_follows(panels, way) & (before > _GUARD), panels.spans / np.roll(panels.spans, 1), 0)
        needs = np.ceil(0.6 * before.clip(max=22) * ratio ** np.where(is_crowded, 0.25, 0.5)).astype(np.intp)
        is_long = (needs > panels.order + _GUARD) & (ratio > 3) & ~is_crowded
        share = 1.5 / ratio[is_long]
        parts = panels[is_long].split(share if way > 0 else 1 - share)
        is_guard = np.repeat([way > 0, way < 0], len(share))
        parts = replace(parts, order=np.where(is_guard, parts.order.clip(_GUARD, _GUARD + 4), parts.order))
        raised = replace(panels, order=np.maximum(panels.order, needs.clip(max=MOST_NODES)))
        panels = Panels.joined([raised[~is_long], parts])
    return panels


def _follows(panels: Panels, way: int) -> Mask:
    """Whether each goes on this way from the one before it."""
    near, far = panels.ends[::way]
    follows: Mask = (panels.line == np.roll(panels.line, 1)) & (near == np.roll(far, 1))
    return follows
