"""The coordinates in which the level sets of the forms are graphs over a cell, as its pilot shows them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations, product
from typing import Any

import numpy as np

from numeric.arithmetic import Arb, Floats, Numbers
from numeric.cells.patches import BITS
from numeric.cells.pilots import Pilot, minor_of
from numeric.cells.slices import inverted
from numeric.effort import Budget
from numeric.evaluate import frame_at

_LEAST_RATIO = 0.08
"""Of a minor's least size on a stratum to its greatest. Below that, a level set is about to turn."""

Stratum = tuple[Any, ...]
"""For each variable the index of an end, or a whole slice."""


@dataclass(frozen=True)
class Chart:
    """The variables that the forms are `solved` for, and those that are `kept`, outermost first.

    A form that vanishes on a face has one of the `signs` in the cell, and any other has 0 there.
    """

    solved: tuple[int, ...]
    kept: tuple[int, ...]
    signs: tuple[int, ...]


class Charts:
    """Use it with NumPy's warnings off."""

    def __init__(self, pilot: Pilot, budget: Budget) -> None:
        self._pilot, self._cell, self._window, self._budget = pilot, pilot.cell, pilot.window, budget
        self._count = len(pilot.cell.ends)

    @property
    def suits_fibres(self) -> bool:
        """Whether it is thin in every form and nowhere singular, so that smaller cells will soon have charts."""
        minors = [minor for free, minor in self._scaled_minors.items() if len(free) == len(self._pilot.t)]
        if not (self._pilot.is_thin and any(f.min() > 0 or f.max() < 0 for f in minors)):
            return False
        # Where two forms' gradients are nearly parallel, the valley is so much the thicker.
        return bool(self._pilot.log_windows.min() + np.log(np.abs(minors).max()) > 1.5)

    def best(self) -> Chart | None:
        """The best order of the variables in which every level set in the window is a graph, on every stratum."""
        floors, faces = self._cell.floors, product(range(self._count), (0, 1))
        if not self._window or not all(face in floors or self._cuts_across(face) for face in faces):
            return None
        signs = tuple(
            int((t > 0).all()) - int((t < 0).all()) if i in floors.values() else 0 for i, t in enumerate(self._pilot.t)
        )
        if not all(signs[i] for i in floors.values()):
            return None
        orders = permutations(range(self._count))
        charts = (Chart(order[: len(self._pilot.t)], order[len(self._pilot.t) :], signs) for order in orders)
        scored = [(min(map(self._ratio, self._strata(c))), c) for c in charts if c.solved == tuple(sorted(c.solved))]
        ratio, best = max(scored, key=lambda pair: pair[0])
        return best if ratio > _LEAST_RATIO else None

    def _strata(self, chart: Chart) -> Iterator[tuple[tuple[int, ...], Stratum]]:
        """Every set of variables that is solved for at some level, with where the other variables then are."""
        forms, everything = len(chart.solved), range(self._count)
        for level in range(1, self._count + 1):
            given = chart.kept[: max(level - forms, 0)]
            for free in combinations([j for j in everything if j not in given], min(level, forms)):
                choices = ([slice(None)] if j in free or j in given else [0, -1] for j in everything)
                yield from ((free, stratum) for stratum in product(*choices))

    def _ratio(self, pair: tuple[tuple[int, ...], Stratum]) -> float:
        free, stratum = pair
        if not self._pilot.live[stratum].any():
            return 1.0
        minor = self._scaled_minors[free][stratum]
        if np.abs(minor).max() < 1e-8 and minor.ndim < self._count and self._vanishes(free, stratum):
            return 1.0
        ratio = max(minor.min(), -minor.max()) / np.abs(minor).max()
        return float(ratio) if ratio > 0 else 0.0

    def _vanishes(self, free: tuple[int, ...], stratum: Stratum) -> bool:
        """Exactly. A minor that is merely tiny, as a slope of tanh is far out, bounds a sliver that still counts."""
        minor = minor_of(self._exact_slopes, free)[stratum]
        return bool(Arb(BITS).log_abs(np.ravel(minor)).max() + np.log(self._scale(free)) < -62)

    @cached_property
    def _exact_slopes(self) -> Numbers:
        """On a few points that lie all but exactly on the faces. It needs the scope of `Arb(BITS)`."""
        arithmetic, patch, (low, high) = Arb(BITS), self._cell.patch, self._cell.ends.T
        steps = np.outer(high - low, arithmetic.numbers(np.array([1e-35, 0.3819, -1e-35])))
        grid = np.array(np.meshgrid(*arithmetic.centres(np.stack([low, low, high], axis=1) + steps), indexing="ij"))
        frame = patch.frame(frame_at(arithmetic, [{}], 20, 60, self._budget), grid.reshape(self._count, -1))
        return np.array([[frame.values(f).reshape(grid.shape[1:]) for f in row] for row in patch.slopes])

    def _scale(self, free: tuple[int, ...]) -> float:
        """Of a minor: as if the cell were a unit cube, and each form's largest slope 1."""
        return float(self._cell.lengths[[*free]].prod() / self._rises[: len(free)].prod())

    @cached_property
    def _rises(self) -> Floats:
        slopes = np.abs(self._pilot.slopes).reshape(len(self._pilot.t), self._count, -1).max(axis=2)
        rises: Floats = (slopes * self._cell.lengths).max(axis=1)
        return rises

    @cached_property
    def _scaled_minors(self) -> dict[tuple[int, ...], Floats]:
        sets = (free for size in range(len(self._pilot.t)) for free in combinations(range(self._count), size + 1))
        return {f: minor_of(self._pilot.slopes, f) * self._scale(f) for f in sets}

    def _cuts_across(self, face: tuple[int, int]) -> bool:
        """The density of the forms would jump where a level set lies in a face."""
        j, end = face[0], -face[1]
        others = combinations([i for i in range(self._count) if i != j], len(self._pilot.t))
        steep = (np.abs(self._scaled_minors[free].take(end, axis=j)).max() > 1e-5 for free in others)
        return not self._pilot.live.take(end, axis=j).any() or any(steep)

    def log_thinness(self, chart: Chart) -> float:
        """ln of how many times longer the cell is than the way across the window, where that is longest."""
        assert self._window is not None
        rows = self._pilot.slopes[:, chart.solved] * self._cell.lengths[[*chart.solved]].reshape(-1, *[1] * self._count)
        ways = np.log(np.abs(inverted(rows)).reshape(len(rows), len(rows), -1).max(axis=2)) + self._window.log_widths
        return max(-float(ways.max()), 0)
