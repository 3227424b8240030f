"""∫ρ exp(-E) and ∫ρ E exp(-E) over all sides. Each cell is proved negligible, integrated with a proved error, or split.

The cell that may hold the most goes first. No needle can hide, since a cell is only dropped on a bound over all of it.
"""

import heapq
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Protocol

from flint import arb, ctx

from numeric.effort import Noisy, OutOfReach
from numeric.rigorous.intervals import ZERO, Interval
from numeric.rigorous.sides import WHOLE

_MOST_CELLS = 6000
_DEEPEST = arb(2) ** -(2**24)


class Unbounded(OutOfReach):
    """The cells that are allowed do not suffice."""


class Integrand(Protocol):
    """As `pieces.Piece`."""

    @property
    def is_smooth(self) -> bool: ...

    def on(self, cell: Interval) -> "Integrand": ...

    def bounds(self, cell: Interval, tight: bool) -> tuple[arb, arb]: ...

    def values(self, x: arb) -> tuple[arb, arb]: ...

    def integrals(self, cell: Interval, tolerances: Sequence[arb], bits: int) -> list[arb] | None: ...

    def parts(self, cell: Interval, bits: int) -> Sequence[tuple["Integrand", Interval]]: ...


def integrals(pieces: Iterable[Integrand], known: list[arb], bits: int, most_cells: int = 0) -> list[arb]:
    """Added to what is `known` from atoms. Each cell may be off by 2^-bits of the whole."""
    sums, dropped, order = list(known), [ZERO, ZERO], count()
    pending: list[tuple[arb, int, Integrand, Interval]] = []

    def tolerances(mass: arb = ZERO, moment: arb = ZERO) -> list[arb]:
        scale = max(sums[0].abs_lower(), mass)
        return [scale / 2**bits, max(scale, sums[1].abs_lower(), moment) / 2**bits]

    def drop(bounds: tuple[arb, arb]) -> bool:
        if small := all(bound <= tolerance for bound, tolerance in zip(bounds, tolerances(), strict=True)):
            dropped[:] = (total + bound for total, bound in zip(dropped, bounds, strict=True))
        return small

    def add(piece: Integrand, cell: Interval) -> None:
        piece = piece.on(cell)
        if not drop(piece.bounds(cell, tight=False)) and not drop(bounds := piece.bounds(cell, tight=True)):
            heapq.heappush(pending, (_Larger(bounds), next(order), piece, cell))

    for piece in pieces:
        add(piece, WHOLE)
    for _ in range(most_cells or _MOST_CELLS + 2 * ctx.prec):
        if not pending:
            return [total + error * arb(0, 1) for total, error in zip(sums, dropped, strict=True)]
        bounds, _, piece, cell = heapq.heappop(pending)
        if drop(bounds):
            continue
        if cell.high < _DEEPEST:
            raise Unbounded("a tail or a singularity of the integrand could not be bounded")
        if piece.is_smooth:
            sample = (abs(value) * (cell.high - cell.low) for value in piece.values(_typical(cell)))
            allowed = tolerances(*(value.abs_lower() if value.is_finite() else ZERO for value in sample))
            if allowed[0] > 0 and (found := piece.integrals(cell, allowed, bits)):
                if not found[0].rad() < allowed[0] * 2**12:
                    raise Noisy("rounding errors swamp the integrand")
                sums = [total + value for total, value in zip(sums, found, strict=True)]
                continue
        for part in piece.parts(cell, bits):
            add(*part)
    raise Unbounded("the integrand could not be bounded on a few thousand cells")


def _typical(cell: Interval) -> arb:
    return ((cell.low + cell.high) / 2).mid()


class _Larger(tuple[arb, arb]):
    """Bounds that sort with the larger mass first."""

    def __lt__(self, other: tuple[arb, ...]) -> bool:
        return bool(self[0] > other[0])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and bool(self[0] == other[0])
