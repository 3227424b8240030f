"""A tile is fitted once enough points have fallen in it, to the accuracy that they ask for, or else it is split.

A fit is trusted as far as its last coefficients allow, and as far as it agrees with U at some points off its grid.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from numeric.arithmetic import Floats, Indices, Mask
from numeric.frames import Frame
from numeric.surface.fits import Fit
from numeric.surface.nodes import Nodes
from numeric.surface.outline import Outline
from numeric.surface.spans import Span
from numeric.surface.tiles import Tile

MOST_NATS = 58

_GLANCE, _NATS_OF_GLANCE = 8, 16
_MOST_POINTS = 56
_SPARE, _USUAL_NATS = 8, 54
"""Later points often ask for so many more than the first, but seldom for more than the usual."""
_NEGLIGIBLE = 8
_FORESIGHT = 8
"""Each point that has come stands for so many in all."""
_WORK_PER_NODE = 80
"""Where they share a rule."""
_FEWEST_STARS = 6

Served = tuple[Tile, Fit, Indices]


@dataclass
class _State:
    """The fit is good to `nats`, and `top` is the largest ln U seen. They are `checked` for this depth and ln m.

    So many points have gone without the fit, and they belong to these w*. A tile that `is_final` gets no other.
    """

    fit: Fit | None = None
    nats: float = -math.inf
    top: float = math.inf
    checked: tuple[float, float] = (0, 0)
    demand: int = 0
    stars: set[float] = field(default_factory=set)
    parts: list[Tile] | None = None
    is_final: bool = False
    is_gentle: bool = False
    shares_rule: bool = True

    def needed(self, frame: Frame, rows: Indices) -> Floats:
        """Where the energy is far below 1, few of its digits count."""
        return frame.nats[rows] + min(self.top + frame.ceiling + 0.5, 0)

    def serves(self, frame: Frame, rows: Indices) -> Mask:
        needed = self.needed(frame, rows)
        return (needed.clip(1) <= self.nats) | (needed < -_NEGLIGIBLE)


class Tiling:
    def __init__(self, outline: Outline, nodes: Nodes) -> None:
        self._outline, self._nodes = outline, nodes
        self._states: dict[Tile, _State] = {}

    def serve(self, frame: Frame, roots: dict[Tile, Indices], logs: Floats) -> list[Served]:
        """The fits that are good enough for points of the frame. `logs` has those of their three numbers."""
        stars = frame.arithmetic.floats(frame.values(self._outline.star))
        while True:
            found = [own for tile, rows in roots.items() for own in self._descend(tile, rows, logs, stars, frame)]
            if self._check(found, frame):
                return found

    def _descend(self, tile: Tile, rows: Indices, logs: Floats, stars: Floats, frame: Frame) -> Iterator[Served]:
        state = self._states.setdefault(tile, _State())
        if not state.is_final and len(lacking := rows[~state.serves(frame, rows)]):
            state.demand += len(lacking)
            if len(state.stars) < _FEWEST_STARS:
                state.stars.update(stars[lacking].tolist())
            if state.fit is None and self._pays(tile, state, _GLANCE**2):
                self._glance(tile, state, frame)
            self._improve(tile, state, lacking, frame)
        if state.parts is not None:
            for part in reversed(state.parts):
                if (is_inside := part.holds(logs[:, rows])).any():
                    yield from self._descend(part, rows[is_inside], logs, stars, frame)
                    rows = rows[~is_inside]
        elif state.fit and len(rows := rows[state.serves(frame, rows)]):
            yield tile, state.fit, rows

    def _pays(self, tile: Tile, state: _State, nodes: int) -> bool:
        """Along a kink or a second valley, splitting would go on until each w* had tiles of its own."""
        if any(span.halvings > 3.5 for span in tile.spans) and len(state.stars) < _FEWEST_STARS:
            return False
        if not state.shares_rule:
            return state.demand >= nodes
        return state.demand * _FORESIGHT * max(self._nodes.lone_work / _WORK_PER_NODE, 5) >= nodes

    def _glance(self, tile: Tile, state: _State, frame: Frame) -> None:
        long = tile.first.is_endless, tile.second.is_endless
        if not any(long):
            is_kinked, is_near = self._outline.crossings(tile)
            if is_kinked:
                long = True, True
            elif is_near and not (tile.is_triangle or tile.is_strip):
                long = not self._is_gentle(tile.first, frame), not self._is_gentle(tile.second, frame)
        if any(long):
            self._split(tile, state, long)
            return
        self._make(tile, state, [_GLANCE] * 2, _NATS_OF_GLANCE, frame)
        state.is_gentle = bool(state.fit and state.fit.nats > 2)
        if state.shares_rule and not tile.has_edges:
            state.checked = math.inf, math.inf

    def _is_gentle(self, span: Span, frame: Frame) -> bool:
        """Whether U rises slowly from w = w* there. Then no valley of it is narrow enough to lie between the nodes."""
        for own in self._outline.branches.around(span):
            state = self._states.setdefault(tile := Tile(own, own, False), _State())
            if state.fit is None and not state.is_final:
                self._glance(tile, state, frame)
            if state.is_gentle:
                return True
        return False

    def _improve(self, tile: Tile, state: _State, rows: Indices, frame: Frame) -> None:
        while (fit := state.fit) and not state.is_final and not state.serves(frame, rows).all():
            nats = max(float(state.needed(frame, rows).max()), 1)
            aim = min(max(nats, 3) + _SPARE, max(nats + 1, _USUAL_NATS))
            first, second = counts = _counts(fit, aim)
            at_first, at_second = (span.touches_cut for span in tile.spans)
            if state.nats < fit.nats - (0.5 if at_first or at_second else 3):
                # Its check has failed, most likely beside a cut.
                self._split(tile, state, (at_first or not at_second, at_second or not at_first))
            elif _is_layered(tile, fit, second):
                state.parts, state.is_final = tile.strips(), True
            elif max(counts) > _MOST_POINTS:
                self._split(tile, state, (first > _MOST_POINTS, second > _MOST_POINTS))
            elif self._pays(tile, state, math.prod(counts)):
                self._make(tile, state, counts, aim + 2, frame)
            else:
                break

    def _split(self, tile: Tile, state: _State, which: tuple[bool, bool]) -> None:
        if all(span.is_divisible for span, is_split in zip(tile.spans, which, strict=True) if is_split):
            state.parts = tile.parts(which)
            for part in state.parts:
                self._states.setdefault(part, _State(shares_rule=state.shares_rule))
        state.is_final = True

    def _make(self, tile: Tile, state: _State, counts: list[int], sharpness: float, frame: Frame) -> None:
        logs, log_h, state.shares_rule = self._nodes.on_grid(tile, counts, sharpness, frame.budget)
        if not (known := np.isfinite(logs.high)).any():
            state.is_final = True
        elif not known.all():
            self._split(tile, state, (True, True))
        else:
            powers = [state.fit.power] if state.fit else [2, 1] if tile.touches_diagonal else [2, 1, 0]
            fits = (Fit.through(logs - log_h.scaled(power), power, sharpness) for power in powers)
            state.fit = min(fits, key=lambda fit: sum(fit.needs(_USUAL_NATS)))
            state.nats, state.top, state.checked = state.fit.nats, float(logs.high.max()), (0, 0)

    def _check(self, found: list[Served], frame: Frame) -> bool:
        """Whether all are as good as they seemed. It looks further than need be, since m often rises."""
        reach = frame.depth, max(frame.ceiling, 1)
        fits = {tile: fit for tile, fit, _ in found if np.less(self._states[tile].checked, reach).any()}
        if not fits:
            return True
        checked, holds = (1.2 * reach[0], 1.2 * reach[1] + 4), True
        for tile, nats, top in zip(fits, *self._nodes.agreement(fits, *checked, frame.budget), strict=True):
            state = self._states[tile]
            holds &= nats >= state.nats and top <= state.top + 0.5
            state.nats, state.top, state.checked = min(state.nats, nats), max(state.top, top), checked
        return holds


def _counts(fit: Fit, nats: float) -> list[int]:
    """The points for the next fit. It is sharper or has clearly more, so that a tile is not made again and again."""
    pairs = list(zip(fit.needs(nats), fit.coefficients.high.shape, strict=True))
    is_stuck = fit.sharpness > nats + 1 and all(needed <= had for needed, had in pairs)
    return [math.ceil(max(needed, 1.3 * had if needed > had or is_stuck else 5)) for needed, had in pairs]


def _is_layered(tile: Tile, fit: Fit, needs: float) -> bool:
    """Whether a triangle is so rough along its diagonal that halving it would not soon help."""
    most = _MOST_POINTS * (1 if tile.first.halvings > 1.5 else 2.5)
    return tile.is_triangle and not tile.first.touches_cut and needs > most and fit.is_rough_at_top
