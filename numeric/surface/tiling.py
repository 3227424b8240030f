"""A tile is fitted once enough points have fallen in it, to the accuracy that they ask for, or else it is split.

A fit is trusted as far as its last coefficients allow, and as far as it agrees with U at some points off its grid.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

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
_MOST_POINTS = 40
_SPARE, _USUAL_NATS = 8, 54
"""Later points often ask for so many more than the first, but seldom for more than the usual."""
_FORESIGHT = 4
"""Each point that has come stands for so many in all."""
_NEGLIGIBLE = 8
_SHARING = 10
"""So many nodes that share a rule cost as much as a lone point."""

Served = tuple[Tile, Fit, Indices]


@dataclass
class _State:
    """The fit is good to `nats`, if its check to this `depth` is up to date. So many points have gone without it."""

    fit: Fit | None = None
    nats: float = -math.inf
    depth: float = 0.0
    demand: int = 0
    parts: list[Tile] | None = None
    is_final: bool = False
    is_gentle: bool = False
    shares_rule: bool = True
    top: float = math.inf
    """ln of the largest U that has been seen on it."""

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
        """The fits that are good enough for points of the frame. `logs` has a row for each of their two distances."""
        while True:
            found = [own for tile, rows in roots.items() for own in self._descend(tile, rows, logs, frame)]
            if self._check([tile for tile, _, _ in found if self._states[tile].depth < frame.depth], frame):
                return found

    def _descend(self, tile: Tile, rows: Indices, logs: Floats, frame: Frame) -> Iterator[Served]:
        state = self._states.setdefault(tile, _State())
        if state.fit is None and not state.is_final:
            state.demand += len(rows)
            if self._pays(state, _GLANCE**2):
                self._glance(tile, state, frame)
        if state.fit and not state.is_final and (lacking := rows[~state.serves(frame, rows)]).size:
            state.demand += len(lacking)
            self._improve(tile, state, max(float(state.needed(frame, lacking).max()), 1), frame)
        if state.parts is not None:
            numbers = tile.numbers_of(state.parts, logs[:, rows])
            for k, part in enumerate(state.parts):
                if len(own := rows[numbers == k]):
                    yield from self._descend(part, own, logs, frame)
        elif state.fit and len(rows := rows[state.serves(frame, rows)]):
            yield tile, state.fit, rows

    def _improve(self, tile: Tile, state: _State, nats: float, frame: Frame) -> None:
        while state.fit and state.nats < nats and not state.is_final:
            if (before := state.fit.nats) >= nats:
                # Its check has failed, most likely beside a cut.
                first, second = (span.touches_cut for span in tile.spans)
                return self._split(tile, state, (first or not second, second or not first))
            aim = min(nats + _SPARE, max(nats + 1, _USUAL_NATS))
            if max(needs := state.fit.needs(aim)) > _MOST_POINTS:
                return self._split(tile, state, (needs[0] > _MOST_POINTS, needs[1] > _MOST_POINTS))
            counts = [max(math.ceil(n), 5) for n in needs]
            if not self._pays(state, math.prod(counts)):
                break
            self._make(tile, state, counts, aim + 2, frame)
            if not state.is_final and state.fit.nats < min(before + 1, nats):
                self._split(tile, state, (True, True))
        return None

    def _pays(self, state: _State, nodes: int) -> bool:
        if not state.shares_rule:
            return state.demand * _FORESIGHT >= nodes
        return self._nodes.is_dear_apart or state.demand * _FORESIGHT * _SHARING >= nodes

    def _glance(self, tile: Tile, state: _State, frame: Frame) -> None:
        if state.is_final:
            return
        long = tile.first.is_endless, tile.second.is_endless
        if not any(long):
            is_kinked, is_near = self._outline.crossings(tile)
            if is_kinked:
                long = True, True
            elif is_near and not tile.is_triangle:
                long = not self._is_gentle(tile.first, frame), not self._is_gentle(tile.second, frame)
        if any(long):
            self._split(tile, state, long)
            return
        self._make(tile, state, [_GLANCE] * 2, _NATS_OF_GLANCE, frame)
        state.is_gentle = bool(state.fit and state.fit.power > 0 and state.fit.nats > 2)

    def _is_gentle(self, span: Span, frame: Frame) -> bool:
        """Whether U rises slowly from w = w* there. Then no valley of it is narrow enough to lie between the nodes."""
        for own in self._outline.branches.around(span):
            state = self._states.setdefault(tile := Tile(own, own, False), _State())
            if state.fit is None:
                self._glance(tile, state, frame)
            if state.is_gentle:
                return True
        return False

    def _split(self, tile: Tile, state: _State, which: tuple[bool, bool]) -> None:
        if all(span.is_divisible for span in tile.spans):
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
            powers = [state.fit.power] if state.fit else [2, 1, 0]
            fits = (Fit.through(logs - log_h.scaled(power), power, sharpness) for power in powers)
            state.fit = min(fits, key=lambda fit: sum(fit.needs(_USUAL_NATS)))
            state.nats, state.top = state.fit.nats, float(logs.high.max())
            state.depth = math.inf if sharpness == _NATS_OF_GLANCE and state.shares_rule and not tile.has_edges else 0

    def _check(self, tiles: list[Tile], frame: Frame) -> bool:
        """Whether all of them are as good as they seemed."""
        if not tiles:
            return True
        states, depth, holds = [self._states[tile] for tile in tiles], 1.2 * frame.depth, True
        fits = {tile: state.fit for tile, state in zip(tiles, states, strict=True) if state.fit}
        for state, nats, top in zip(states, *self._nodes.agreement(fits, depth, frame.budget), strict=True):
            holds &= nats >= state.nats and top <= state.top + 0.5
            state.nats, state.top, state.depth = min(state.nats, nats), max(state.top, top), depth
        return holds
