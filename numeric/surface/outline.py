"""What the formula of U says of its shape: the cuts in one argument, and the curves that it bends along in both."""

import math

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Numbers
from numeric.effort import Budget
from numeric.evaluate import frame_at, roughly, values_at
from numeric.frames import Frame
from numeric.surface.spans import Branches
from numeric.surface.tiles import Tile
from numeric.switches import Switches, irreducible, solutions, switches

_NEAR = 0.05


class Outline:
    """Of a function of w* and w that may have valleys where the `marks` vanish."""

    def __init__(self, function: sp.Expr, star: sp.Symbol, w: sp.Symbol, ends: Switches, marks: Switches) -> None:
        self.star, self.w = star, w
        places, kinks = {sp.S.Zero: False} | dict.fromkeys(ends, True), switches(function)
        self._kinks, self._marks = list[sp.Expr](), [w - star]
        for f in dict.fromkeys(kinks + irreducible(marks)):
            if len(f.free_symbols) == 1 and (roots := solutions(f.xreplace({w: star}), star)) is not None:
                places |= {root: places.get(root, False) or f in kinks for root in roots}
            elif f not in (w - star, star - w):
                (self._kinks if f in kinks else self._marks).append(f)
        low, high = (values_at(end, [{}], 30)[0] for end in ends)
        found = {values_at(place, [{}], 30)[0]: place for place in sorted(places, key=places.__getitem__)}
        cuts = [found[x] for x in sorted(x for x in found if abs(x) < math.inf and low <= x <= high)]
        self.branches = Branches(cuts, [places[cut] for cut in cuts], *ends)

    def parameters(self, root: Frame, tile: Tile, x: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
        """w* and w at these coordinates, which broadcast. Call it inside the root's scope."""
        pairs = zip(tile.spans, tile.distances(root.arithmetic, x, y), strict=True)
        first, second = (self.branches.values(root, span.branch, own) for span, own in pairs)
        return (second, first) if tile.is_flipped else (first, second)

    def crossings(self, tile: Tile) -> tuple[bool, bool]:
        """Whether a kink runs through it, and whether a valley may run through it or close by."""
        with (arithmetic := Arb(80)).scope():
            x, root = arithmetic.numbers(np.linspace(-1, 1, 13)), frame_at(arithmetic, [{}], 3, 60, Budget())
            star, w = np.broadcast_arrays(*(f.astype(float) for f in self.parameters(root, tile, x[:, None], x[None])))
        point = {self.star: star.ravel(), self.w: w.ravel()}
        kinks, marks = ([roughly(f, point) for f in own] for own in (self._kinks, self._marks))
        is_kinked = any((f > 0).any() and (f < 0).any() for f in kinks)
        return is_kinked, any(f.min() <= _NEAR * f.max() and (-f).min() <= _NEAR * (-f).max() for f in marks + kinks)
