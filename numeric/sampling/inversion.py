"""The quantile function of any density, for many rows of its arguments at once.

The line is cut at the density's kinks and landmarks, and each piece is stretched so that its ends lie at t = ±∞. Cells
in t are halved until a polynomial holds the density in each, and a quantile is a root of that polynomial's integral.
"""

from dataclasses import dataclass

import numpy as np
import sympy as sp
from numpy.polynomial import legendre, polynomial

from numeric.arithmetic import Floats, Indices
from numeric.cuts import Cuts
from numeric.frames import Frame
from numeric.sampling.doubles import logs
from numeric.switches import landmarks, switches

_NODES, _WEIGHTS = legendre.leggauss(10)
_TO_LEGENDRE = np.linalg.inv(legendre.legvander(_NODES, 9))
_TO_POWERS = np.linalg.inv(polynomial.polyvander(_NODES, 9))
_EDGES = np.array([-600, -150, -40, -16, -8, -4, -2, 0, 2, 4, 8, 16, 40, 150, 600], dtype=float)
_TOLERANCE = 1e-8


def _stretched(low: Floats, high: Floats, t: Floats) -> tuple[Floats, Floats]:
    """The point, which rises with t, and its derivative."""
    small, width = np.exp(-np.abs(t)), high - low
    near = width * small / (1 + small)
    rate = np.where(np.isfinite(width), near / (1 + small), np.exp(np.where(high == np.inf, t, -t)))
    between = np.where(t < 0, low + near, high - near)
    return np.where(np.isfinite(width), between, np.where(high == np.inf, low + rate, high - rate)), rate


@dataclass(frozen=True)
class Inverse:
    """Cells in order of row and place. `cells` holds each one's piece (low, high), and its centre and radius in t."""

    row: Indices
    cells: Floats
    heights: Floats
    masses: Floats

    def quantile(self, rows: Indices, u: Floats) -> Floats:
        shares = self.heights @ _WEIGHTS / self.masses[self.row]
        ends = np.cumsum(shares)
        first, last = np.searchsorted(self.row, rows), np.searchsorted(self.row, rows, side="right") - 1
        level = ends[first] - shares[first] + u
        cell = np.clip(np.searchsorted(ends, level), first, last)
        fraction = np.clip(1 + (level - ends[cell]) / shares[cell], 0, 1)
        slope = (self.heights @ _TO_POWERS.T / (self.heights @ _WEIGHTS)[:, None]).T
        slope, area = slope[:, cell], polynomial.polyint(slope, lbnd=-1)[:, cell]
        s, below, above = 2 * fraction - 1, -np.ones(len(u)), np.ones(len(u))
        for _ in range(12):
            excess = polynomial.polyval(s, area, tensor=False) - fraction
            if (np.abs(excess) * shares[cell] < 1e-11).all():
                break
            below, above = np.where(excess < 0, s, below), np.where(excess > 0, s, above)
            s = s - excess / polynomial.polyval(s, slope, tensor=False)
            s = np.where((below <= s) & (s <= above), s, (below + above) / 2)
        low, high, centre, radius = self.cells[:, cell]
        return _stretched(low, high, centre + radius * s)[0]


def tabulated(frame: Frame, y: sp.Symbol, density: sp.Expr, low: sp.Expr, high: sp.Expr) -> Inverse:
    cuts = Cuts(frame, y, low, high).of(switches(density) + landmarks(density), anchor=True)
    row, piece = np.nonzero(cuts[:, :-1] < cuts[:, 1:])
    # With few rows there is time to look closely for peaks that the formula gives no sign of.
    edges = np.unique([*_EDGES, *np.arange(-16, 16, 1 / 16)]) if frame.size <= 4 else _EDGES
    ends = cuts[row, piece, None], cuts[row, piece + 1, None]
    cells = np.reshape(np.broadcast_arrays(*ends, (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2), (4, -1))
    row, kept = row.repeat(len(edges) - 1), []
    for halvings in range(24, -1, -1):
        start, end, centre, radius = cells[:, :, None]
        x, rate = _stretched(start, end, centre + radius * _NODES)
        each = row.repeat(len(_NODES))
        log = logs(frame.child({y: x.ravel()}, each, frame.nats[each]), density).reshape(x.shape)
        heights = np.nan_to_num(np.exp(log) * rate * radius, posinf=0)
        error = np.abs(heights @ _TO_LEGENDRE[-2:].T).sum(axis=1)
        # A cell that looks empty may hold the foot of a narrow peak, which shows as a bend in the logarithm.
        peaked = (np.argmax(log, axis=1) % 9 > 0) & (np.ptp(log, axis=1) > 30) & np.isfinite(log).all(axis=1)
        rough = ((error > _TOLERANCE) | (peaked & (radius[:, 0] > 1e-4))) & (halvings > 0)
        keep = ~rough & (heights.max(axis=1) > 1e-30)
        kept.append((row[keep], cells[:, keep].T, heights[keep]))
        if not rough.any():
            break
        row, cells = row[rough].repeat(2), cells[:, rough].repeat(2, axis=1)
        cells[3] /= 2
        cells[2] += cells[3] * np.tile([-1, 1], len(row) // 2)
    row, cells, heights = (np.concatenate(column) for column in zip(*kept, strict=True))
    order = np.lexsort((cells[:, 2], cells[:, 0], row))
    masses = np.bincount(row, heights @ _WEIGHTS, frame.size).astype(float)
    return Inverse(row[order], cells[order].T, heights[order], masses)
