"""The density of a potential's values: d/dε of the prior mass of {U ≤ ε}, from above, as Σ ρ/|U'| over U = ε."""

import sympy as sp
from flint import arb

from numeric.effort import OutOfReach
from numeric.rigorous.branches import X, has_kinks, leading, separated
from numeric.rigorous.formula import constant, formula
from numeric.rigorous.intervals import ZERO, Interval
from numeric.rigorous.pieces import kink_in, smoothed
from numeric.rigorous.sides import WHOLE, crossing, halves, is_wide, split

_MOST_CELLS = 3000
_DEEPEST = arb(2) ** -(2**20)


def density_at_zero(gap: sp.Expr, density: sp.Expr, bits: int) -> arb:
    """Over one side, for gap = U - ε."""
    total, pending = ZERO, [(gap, density, WHOLE)]
    for _ in range(_MOST_CELLS):
        if not pending:
            return total
        gap, density, cell = pending.pop()
        if cell.high < _DEEPEST:
            break
        gap, density = smoothed(gap, cell), smoothed(density, cell)
        if (found := _on_cell(separated(gap), separated(density), cell, bits)) is not None:
            total += found
            continue
        sliver = kink_in(gap, cell, bits)
        pending += [(gap, density, part) for part in (split(cell, *sliver) if sliver else halves(cell))]
    raise OutOfReach("the points at which Δ = ε could not be isolated")


def _on_cell(gap: sp.Expr, density: sp.Expr, cell: Interval, bits: int) -> arb | None:
    f, weight = formula(gap), formula(density)
    # Where U = ε all along, raising ε adds nothing.
    if density == 0 or gap == 0 or f.range(cell).sign or f.tight_range(cell).sign:
        return ZERO
    if has_kinks(gap):
        return None
    power, rest = leading(gap)
    if cell.low.is_zero() and float(power) > 0 and (side := formula(rest).range(cell).sign):
        # U = ε on the cut itself.
        if side < 0:
            return ZERO
        limit = formula(separated(density * X ** (1 - power) / (power * rest))).range(Interval(ZERO, ZERO)).ball
        return limit if limit.is_finite() and constant(power).sign == 1 else None
    if is_wide(cell) or not formula(gap.diff(X)).tight_range(cell).sign:
        return None
    if f.at(cell.low) * f.at(cell.high) > 0:
        return ZERO
    if (sliver := crossing(f.at, cell, bits)) is None:
        return None
    return weight.range(sliver).ball / abs(formula(gap.diff(X)).tight_range(sliver).ball)
