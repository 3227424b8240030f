"""How far out the cuts of an integral inside an expression are searched for, where they have no formula."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from numeric.arithmetic import Numbers
from numeric.humps import humps

if TYPE_CHECKING:
    from numeric.frames import Frame

_RADII = 2.0 ** np.arange(-40, 100, 0.5)
_SPARE = 40


@lru_cache(maxsize=1024)
def has_waves(function: sp.Expr, variable: sp.Symbol) -> bool:
    return any(wave.has(variable) for wave in function.atoms(sp.sin, sp.cos))


def search_reach(frame: "Frame", function: sp.Expr, variable: sp.Symbol, low: sp.Expr, high: sp.Expr) -> float:
    """Waves have no end of cuts. They get none where the factor in the variable alone has died out."""
    if humps(function, variable):
        return math.exp(min(max(frame.depth, 70), 690))
    sides = [side for side, end in ((-1.0, low), (1.0, high)) if end == side * sp.oo]
    if not (sides and has_waves(function, variable)):
        return 1e30
    weight = sp.Mul(*(f for f in sp.Mul.make_args(function) if f.free_symbols == {variable}))
    x = np.concatenate([side * _RADII for side in sides])
    far = frame.child({variable: frame.arithmetic.numbers(x)}, np.zeros(len(x), np.intp), np.full(len(x), 3.0))
    masses = frame.arithmetic.log_abs(far.values(weight)) + np.log(np.abs(x))
    matters = np.abs(x)[masses > np.nanmax(masses, initial=-np.inf) - frame.nats.max() - _SPARE]
    finite = (abs(float(end)) for end in (low, high) if end.is_number and end.is_finite)
    return float(max([1.5 * matters.max(), *finite])) if len(matters) else 1e30


def evenly(frame: "Frame", cuts: Numbers, reach: float, pieces: int) -> Numbers:
    """These rows of cuts, with more that divide the range out to the reach into so many pieces."""
    more = frame.arithmetic.numbers(np.linspace(-reach, reach, pieces + 1) if pieces else np.zeros(0))
    return np.sort(np.hstack([cuts, np.minimum(np.maximum(more, cuts[:, :1]), cuts[:, -1:])]), axis=1)
