"""d as a formula in the constants that set the sizes.

Each method counts its directions in the lengths of the entries' axes, and leaves that count in `d_symbolic`. Here the
lengths become the formulas that the model gives for them.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import sympy as sp

from derive.errors import Undecided
from derive.language.printing import display
from derive.language.steps import step
from derive.model.elaboration import Elaborated, Entry
from derive.model.rows import Row
from derive.model.sizes import Sizes, axis
from derive.results import Dimension


def lengths(entry: Entry) -> list[sp.Expr]:
    return [axis(entry.line.name, k) for k in range(len(entry.shape))]


def tally(rows: Iterable[tuple[Row, int]]) -> sp.Expr | None:
    """Σ (n + extra) over the rows, in the lengths of axes. None unless they fill their entries."""
    items: list[tuple[str, bool, int]] = []
    total = sp.S.Zero
    entries: dict[str, Entry] = {}
    for row, extra in rows:
        parts = [row] if row.is_whole else [Row(row.model, (name,), 1) for name in row.names]
        entries |= {part.entry.line.name: part.entry for part in parts}
        if len(parts) == 1:
            items.append((row.entry.line.name, row.is_whole, extra))
        elif any(part.entry.shape for part in parts):
            return None
        else:
            total += row.n + extra
    for (name, whole, extra), number in Counter(items).items():
        entry = entries[name]
        outer = len(entry.shape) - whole
        if number != math.prod(entry.shape[:outer]):
            return None
        total += sp.Mul(*lengths(entry)[:outer]) * (sp.Mul(*lengths(entry)[outer:]) + extra)
    return total


def in_sizes(result: Dimension, model: Elaborated, names: tuple[str, ...]) -> Dimension:
    """With d as a formula in these constants, or the reason why there is none."""
    count, result = result.d_symbolic, replace(result, d_symbolic=None)
    if not names or result.status != "proved" or result.d is None:
        return result
    try:
        sizes = Sizes(model, names)
        d = _formula(count, sizes, result.d)
    except Undecided as why:
        return replace(result, reason=f"there is no formula in {', '.join(names)}, since {why}")
    because = "the same count, with the sizes as the model writes them. At the given sizes it is " + display(result.d)
    assuming = (
        "the other sizes are not so small that the argument fails, as it does for a unit with no influence",
        *(f"the values that {name} takes in the laws do not make them degenerate" for name in sizes.in_laws),
    )
    result = replace(result, d_symbolic=d, steps=(*result.steps, step("d = {}", d, because=because, assuming=assuming)))
    if result.wide_limit is not None:
        wide, units = result.wide_limit, _units(count, sizes)
        crossover = wide.crossover * units.xreplace(sizes.values) / units
        result = replace(result, wide_limit=replace(wide, d=sp.factor(d / wide.gamma), crossover=crossover))
    absent = [name for name in names if name not in map(str, d.free_symbols)]
    return replace(result, reason="; ".join(_why_absent(name, sizes) for name in absent))


def _formula(count: sp.Expr | None, sizes: Sizes, d: sp.Expr) -> sp.Expr:
    if not any(length.free_symbols for length in sizes.axes.values()):
        raise Undecided("formulas are derived only in constants that set the size of a vector, and none of these does")
    if count is None:
        raise Undecided("the derivation did not count whole vectors at a time, so it holds only for these sizes")
    found = count.xreplace(sizes.axes)
    if sp.simplify(found.xreplace(sizes.values) - d) != 0:
        raise Undecided(f"the count {display(found)} failed its check against d")
    return min((sp.expand(found), sp.factor(found)), key=sp.count_ops)


def _units(count: sp.Expr | None, sizes: Sizes) -> sp.Expr:
    """The count is Σ (n - 1) over the units, so with every n at 0 it is minus their number."""
    assert count is not None
    return -count.xreplace(dict.fromkeys(sizes.last_axes, sp.S.Zero)).xreplace(sizes.axes)


def _why_absent(name: str, sizes: Sizes) -> str:
    if name in sizes.in_laws:
        return f"how d depends on {name} was not derived, since that is not through a size"
    return f"d does not depend on {name}"
