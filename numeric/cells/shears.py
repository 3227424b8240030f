"""A cell cut along the level sets of one function: at a kink, or on both sides of a valley that is thin in one form."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
import sympy as sp

from numeric.arithmetic import Floats, Mask
from numeric.cells.blocks import Block, Wall
from numeric.cells.grids import chebyshev_shares, near
from numeric.cells.pilots import Pilot
from numeric.effort import Budget, Unresolved
from numeric.switches import derivative

_LEAST_STEP = 0.15
_MOST_EFFORT = 0.7
"""In cubed steps. A side whose steps are one window long needs some 200 nodes."""
_GRID = chebyshev_shares(9)
_LOG_LEAST_WINDOWS = 0.5
_LEAST_RATIO = 0.15
"""Of a slope's least size to its greatest, where the level sets run."""


@dataclass(frozen=True)
class Shear:
    """The cuts are level sets of the `form`, and the zeros of the `kinks` and the `banks`.

    There are two banks or none. The valley lies between them, where one is positive and the other negative.
    """

    form: sp.Expr
    kinks: tuple[sp.Expr, ...]
    banks: tuple[sp.Expr, ...]
    order: tuple[int, ...]

    def blocks(self, pilot: Pilot, budget: Budget) -> list[Block]:
        """In none is the valley of another form so narrow that a product rule might miss it."""
        parts = Block(pilot.cell, self.order, ()).parts((*self.kinks, *self.banks), budget)
        pending, blocks = [part for part in parts if self._holds(part, budget)], list[Block]()
        effort = 0.0
        while pending:
            steps = self._steps(block := pending.pop(), pilot, budget)
            if effort + (own := float(np.prod(steps + _LEAST_STEP))) > _MOST_EFFORT:
                raise Unresolved("the valley is thin in another form too")
            if steps.max() > 1:
                pending += block.halves(int(np.argmax(steps)))
            else:
                blocks, effort = [*blocks, block], effort + own
        return blocks

    def _steps(self, block: Block, pilot: Pilot, budget: Budget) -> Floats:
        """For each side, the longest step of a grid near the windows of the other forms, in those windows."""
        steps = np.zeros(len(self.order))
        if pilot.window is not None:
            points, _ = block.roughly(np.meshgrid(*[_GRID] * len(steps), indexing="ij", sparse=True), budget)
            for form, (low, high) in zip(block.cell.patch.forms, pilot.window.bounds, strict=True):
                if form != self.form and near(t := block.at(form, points, budget), low, high).any():
                    steps = np.maximum(steps, [np.abs(np.diff(t, axis=j)).max() / (high - low) for j in range(t.ndim)])
        return steps

    def _holds(self, block: Block, budget: Budget) -> bool:
        middle, _ = block.roughly([np.array(0.5)] * len(self.order), budget)
        return not self.banks or sum(np.sign(block.at(bank, middle, budget)) for bank in self.banks) == 0

    def open_ends(self, block: Block) -> list[int]:
        """Those of its last side beyond which the valley's tail was left out."""
        ends = enumerate(zip(block.sides[-1], block.shares[-1], strict=True))
        return [k for k, (end, share) in ends if isinstance(end, Wall) and end.function in self.banks and share == k]


def shear_of(pilot: Pilot) -> Shear | None:
    """The one that is likely to leave the fewest blocks."""
    for form, kinks, window in _cuts(pilot):
        levels = sorted([*kinks.values(), *window])
        t, variables = pilot.table(form), pilot.cell.patch.variables
        slopes = np.array([pilot.table(derivative(form, x)) for x in variables])
        band, scored = near(t, levels[0], levels[-1]), []
        for order in permutations(range(len(variables))):
            own, is_near = slopes[[*order]].transpose(0, *(j + 1 for j in order)), band.transpose(order)
            faces = [end for end in (0, -1) if is_near[..., end].any()]
            edges = [(slice(None), *ends) for ends in product((0, -1), faces) if is_near[:, *ends].any()]
            ratio = min([_ratio(own[2], is_near), *(_ratio(own[1, ..., end], is_near[..., end]) for end in faces)])
            # If the valley were thicker than the cell, its walls would cross.
            is_deep = np.ptp(t.transpose(order), axis=2)[is_near.any(axis=2)] >= levels[-1] - levels[0]
            if ratio > _LEAST_RATIO and is_deep.all() and all(_has_one_sign(own[0][edge]) for edge in edges):
                scored.append((ratio * 0.5 ** (len(faces) + len(edges)), order))
        if scored:
            return Shear(form, tuple(kinks), tuple(form - sp.Rational(level) for level in window), max(scored)[1])
    return None


def _cuts(pilot: Pilot) -> Iterator[tuple[sp.Expr, dict[sp.Expr, float], tuple[float, ...]]]:
    """Forms that would serve, the thinnest first, each with its levels at the kinks and at the banks."""
    if pilot.window is not None:
        for i in np.argsort(-pilot.log_windows):
            form, (low, high) = pilot.cell.patch.forms[i], pilot.window.bounds[i]
            if pilot.log_windows[i] > _LOG_LEAST_WINDOWS and (kinks := _levels(pilot, form)) is not None:
                yield form, {kink: level for kink, level in kinks.items() if low < level < high}, (low, high)
    if pilot.kinks and pilot.is_broad and (kinks := _levels(pilot, pilot.kinks[0])) is not None:
        yield pilot.kinks[0], kinks, ()


def _levels(pilot: Pilot, form: sp.Expr) -> dict[sp.Expr, float] | None:
    """The form's value at each kink in the cell, if they are all its level sets."""
    levels = pilot.cell.levels(form) if pilot.kinks else {}
    return {kink: float(levels[kink]) for kink in pilot.kinks} if levels.keys() >= set(pilot.kinks) else None


def _has_one_sign(table: Floats) -> bool:
    return bool(table.min() >= 0 or table.max() <= 0)


def _ratio(slope: Floats, is_near: Mask) -> float:
    sizes = np.abs(slope[is_near])
    return float(np.nan_to_num(sizes.min() / sizes.max())) if is_near.any() and _has_one_sign(slope) else 0.0
