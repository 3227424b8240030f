"""A cell around a singular point of the valley, blown up into pyramids whose common apex is that point.

A cone is a cylinder in their coordinates. So a few cells serve each scale of distance, where boxes would need dozens.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb
from numeric.cells.patches import BITS, Cell, Patch
from numeric.evaluate import exact

_RADIUS = sp.Dummy("r", positive=True)


def around_apex(cell: Cell) -> Sequence[Cell]:
    """Its parts, if the valley is singular at the origin and the cell holds that. A pyramid's tip is cut off."""
    if _RADIUS in cell.patch.variables:
        return cell.halves(j) if cell.bounds[j := cell.patch.variables.index(_RADIUS), 0] == 0 else ()
    return _pyramids(cell) if (cell.bounds.prod(axis=1) <= 0).all() and _is_singular(cell.patch) else ()


def _pyramids(cell: Cell) -> list[Cell]:
    """One on each face that does not hold the apex. In each, a share of the height takes one variable's place."""
    patch, arithmetic, cells = cell.patch, Arb(BITS), []
    for j, end in product(range(len(cell.ends)), (0, 1)):
        if height := exact(arithmetic.to_mpf(cell.ends[j, end])):
            moved = {x: _RADIUS * (height if i == j else x) for i, x in enumerate(patch.variables)}
            variables = (*patch.variables[:j], _RADIUS, *patch.variables[j + 1 :])
            potential, density, *forms = (f.xreplace(moved) for f in (patch.potential, patch.density, *patch.forms))
            density *= abs(height) * _RADIUS ** (len(variables) - 1)
            ends, units = cell.ends.copy(), cell.lengths.copy()
            ends[j], units[j] = arithmetic.numbers(np.array([0.0, 1.0])), 1
            cells.append(Cell(Patch(variables, potential, density, tuple(forms), ()), ends, units))
    return cells


@lru_cache(maxsize=64)
def _is_singular(patch: Patch) -> bool:
    origin = dict.fromkeys(patch.variables, sp.S.Zero)
    flat = (f.xreplace(origin).is_zero for f in (*patch.forms, *patch.slopes[0]))
    return len(patch.forms) == 1 and all(flat)
