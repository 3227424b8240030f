"""A cell cut along the level sets of one function: at a kink, or on both sides of a valley that is thin in one form."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
import sympy as sp

from numeric.arithmetic import Floats, Mask
from numeric.cells.blocks import Block, Wall
from numeric.cells.pilots import Pilot
from numeric.effort import Budget
from numeric.switches import derivative

GRID = np.clip((1 - np.cos(np.linspace(0, np.pi, 9))) / 2, 1e-9, 1 - 1e-9)
_LOG_LEAST_WINDOWS = 0.5
_LEAST_RATIO = 0.15
"""Of a slope's least size to its greatest, where the level sets run."""


@dataclass(frozen=True)
class Shear:
    """The cuts are where the `form` has one of the `levels`. If there are several, nothing counts beyond them."""

    form: sp.Expr
    levels: tuple[float, ...]
    order: tuple[int, ...]

    def blocks(self, pilot: Pilot, budget: Budget) -> list[Block]:
        blocks = Block(pilot.cell, self.form, self.order, ()).parts(self.levels, budget)
        return [block for block in blocks if len(self.levels) == 1 or self._holds(block, budget)]

    def _holds(self, block: Block, budget: Budget) -> bool:
        middle, _ = block.roughly([np.array(0.5)] * len(self.order), budget)
        return bool(self.levels[0] < block.at(self.form, middle, budget) < self.levels[-1])

    def open_ends(self, block: Block) -> list[int]:
        """Those of its last side beyond which the valley's tail was left out."""
        return [k for k, end in enumerate(block.sides[-1]) if isinstance(end, Wall) and end.level != 0]


def shear_of(pilot: Pilot) -> Shear | None:
    """The one that is likely to leave the fewest blocks."""
    for form, levels in _cuts(pilot):
        t, variables = pilot.table(form), pilot.cell.patch.variables
        slopes = np.array([pilot.table(derivative(form, x)) for x in variables])
        near, scored = pilot.near(t, levels[0], levels[-1]), []
        for order in permutations(range(len(variables))):
            own, is_near = slopes[[*order]].transpose(0, *(j + 1 for j in order)), near.transpose(order)
            faces = [end for end in (0, -1) if is_near[..., end].any()]
            edges = [(slice(None), *ends) for ends in product((0, -1), faces) if is_near[:, *ends].any()]
            ratio = min([_ratio(own[2], is_near), *(_ratio(own[1, ..., end], is_near[..., end]) for end in faces)])
            # If the valley were thicker than the cell, its walls would cross.
            is_deep = np.ptp(t.transpose(order), axis=2)[is_near.any(axis=2)] >= levels[-1] - levels[0]
            if ratio > _LEAST_RATIO and is_deep.all() and all(_has_one_sign(own[0][edge]) for edge in edges):
                scored.append((ratio * 0.5 ** (len(faces) + len(edges)), order))
        if scored:
            return Shear(form, levels, max(scored)[1])
    return None


def is_resolved(block: Block, form: sp.Expr, pilot: Pilot, budget: Budget) -> bool:
    """Whether no valley of another form is so narrow in the block that a product rule might miss it."""
    if pilot.window is None:
        return True
    points, _ = block.roughly(np.meshgrid(GRID, GRID, GRID, indexing="ij", sparse=True), budget)
    for other, (low, high) in zip(block.cell.patch.forms, pilot.window.bounds, strict=True):
        t = block.at(other, points, budget)
        step = max(np.abs(np.diff(t, axis=j)).max() for j in range(t.ndim))
        if other != form and step > high - low and t.min() - step < high and t.max() + step > low:
            return False
    return True


def _cuts(pilot: Pilot) -> Iterator[tuple[sp.Expr, tuple[float, ...]]]:
    """Forms that would serve, the thinnest first, with their levels."""
    patch = pilot.cell.patch
    kinks = [kink for kink in patch.kinks if pilot.table(kink).min() < 0 < pilot.table(kink).max()]
    if pilot.window is not None:
        for i in np.argsort(-pilot.log_windows):
            form, (low, high) = patch.forms[i], pilot.window.bounds[i]
            if pilot.log_windows[i] > _LOG_LEAST_WINDOWS and all(_vanish_together(pilot, form, f) for f in kinks):
                yield form, (low, 0.0, high) if kinks else (low, high)
    if kinks and pilot.is_broad and all(_vanish_together(pilot, kinks[0], kink) for kink in kinks):
        yield kinks[0], (0.0,)


def _vanish_together(pilot: Pilot, first: sp.Expr, second: sp.Expr) -> bool:
    return _has_one_sign(np.sign(pilot.table(first)) * np.sign(pilot.table(second)))


def _has_one_sign(table: Floats) -> bool:
    return bool(table.min() >= 0 or table.max() <= 0)


def _ratio(slope: Floats, near: Mask) -> float:
    sizes = np.abs(slope[near])
    return float(np.nan_to_num(sizes.min() / sizes.max())) if near.any() and _has_one_sign(slope) else 0.0
