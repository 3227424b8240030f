"""An integrand at many pairs (w*, w) and the same nodes, in pairs of doubles.

What holds only w* or only w, such as the root of a density, is computed once for each of its values.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from numeric.arithmetic import Indices, Mask
from numeric.frames import Frame
from numeric.paired import Walk, leaves
from numeric.pairs import CHUNK, Pairs

Rule = tuple[Pairs, Pairs]
"""Nodes and weights, with a row for each pair or one for all."""

_NOISE = 1e-14


@dataclass(frozen=True)
class Pairing:
    """Row i is the frame's point rows[i]. Rows with the same number in `groups[w]` have the same w."""

    frame: Frame
    function: sp.Expr
    variable: sp.Symbol
    leaves: dict[sp.Basic, Pairs]
    groups: dict[sp.Symbol, Indices]
    rows: Indices

    @classmethod
    def of(cls, frame: Frame, function: sp.Expr, variable: sp.Symbol, groups: dict[sp.Symbol, Indices]) -> "Pairing":
        fixed = {leaf: Pairs.of(frame.value(leaf)[:, None]) for leaf in leaves(function, (variable,))}
        return cls(frame, function, variable, fixed, groups, np.arange(frame.size))

    def __getitem__(self, which: Indices) -> "Pairing":
        return replace(self, rows=self.rows[which])

    def table(self, x: Pairs) -> Pairs:
        """Each row is good to a double's rounding of its largest. `x` has a row for each point of the frame, or one."""
        values = Pairs.joined([values for _, values in self._parts(x)], axis=0)
        is_noisy = values.radius > _NOISE * np.abs(values.high).max(axis=1, keepdims=True)
        return self._mended(values, is_noisy, self.rows, x.rows(self.rows))

    def sums(self, x: Pairs, weights: Pairs, nats: float) -> Pairs:
        """With their rounding, which is within exp(-nats) of each unless that of the nodes themselves is more."""
        parts = []
        for at, values in self._parts(x):
            total = (terms := values * weights.rows(at)).sums()
            if (is_noisy := total.radius > (allowed := math.exp(-nats) * np.abs(total.high))).any():
                lost = is_noisy[:, None] & (terms.radius > allowed[:, None] / terms.high.shape[1] / 2)
                total = (self._mended(values, lost, at, x.rows(at)) * weights.rows(at)).sums()
                # A node beside a singular end is rounded to that end's precision.
                total = total.widened(is_noisy * (np.abs(values.high) * x.rows(at).radius).max(axis=1))
            parts.append(total)
        return Pairs.joined(parts, axis=0)

    def _parts(self, x: Pairs) -> Iterator[tuple[Indices, Pairs]]:
        count, common = x.high.shape[1], []
        for w, group in self.groups.items() if len(x.high) == 1 else ():
            _, first, place = np.unique(group[self.rows], return_index=True, return_inverse=True)
            if len(first) < len(self.rows):
                own = {f: v.rows(self.rows[first]) for f, v in self.leaves.items() if f.free_symbols <= {w}}
                common.append((Walk(self.frame, (self.variable,), {self.variable: x, **own}), place))
        chunks = min(math.ceil(len(self.rows) * count / CHUNK), len(self.rows))
        for part in np.array_split(np.arange(len(self.rows)), chunks):
            at = self.rows[part]
            known = {leaf: values.rows(at) for leaf, values in {self.variable: x, **self.leaves}.items()}
            shared = [(walk, place[part]) for walk, place in common]
            walk = Walk(self.frame, (self.variable,), known, shared, (len(at), count))
            values = walk.table(self.function)
            yield at, self._mended(values, ~np.isfinite(values.radius), at, known[self.variable])

    def _mended(self, values: Pairs, lost: Mask, at: Indices, x: Pairs) -> Pairs:
        """By Arb, where the formula has cancelled or has left the range of doubles."""
        if not lost.any():
            return values
        row, column = np.nonzero(lost)
        points = {self.variable: x[row % len(x.high), column].centres()}
        found = Pairs.around(self.frame.child(points, at[row], self.frame.nats[at[row]]).values(self.function))
        values = Pairs(values.high.copy(), values.low.copy(), values.radius.copy())
        values.high[lost], values.low[lost], values.radius[lost] = *found.parts, found.radius
        return values
