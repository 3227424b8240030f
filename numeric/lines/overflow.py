"""Formulas in doubles, mended where a term of them overflows."""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Floats, Indices
from numeric.frames import Frame

_SAMPLES = 8
_NEGLIGIBLE = 1e-60


def mended(frame: Frame, functions: Sequence[sp.Expr]) -> Floats:
    """A row for each function. Arb computes the points that are lost, unless a sample shows them to vanish there.

    Where Arb has no value either, as on a pole, it is 0.
    """
    rows = np.stack([frame.values(f) for f in functions])
    if not np.isfinite(rows.sum()) and len(lost := np.flatnonzero(~np.isfinite(rows).all(axis=0))):
        sample = _in_arb(frame, functions[:2], lost[:: len(lost) // _SAMPLES + 1])
        rows[:, lost] = 0 if (np.abs(sample) < _NEGLIGIBLE).all() else _in_arb(frame, functions, lost)
    return rows


def _in_arb(frame: Frame, functions: Sequence[sp.Expr], rows: Indices) -> Floats:
    with (arithmetic := Arb(128)).scope():
        part = frame.take(rows, arithmetic)
        return np.nan_to_num([arithmetic.floats(part.values(f)) for f in functions], posinf=0, neginf=0)
