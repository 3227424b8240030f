"""The bounds at several m, filled in cell by cell so that a time limit loses nothing."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import sympy as sp

from derive.errors import Undecided
from derive.integrals.evaluator import Evaluator
from derive.integrals.found import NotApplicable
from derive.results import Bounds, Row
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.precision import Policy

PENDING = "not reached"
_MOST_ROWS_AT_EVERY_CELL = 30


def empty_table(sizes: tuple[sp.Expr, ...], wanted: tuple[str, ...], digits: int) -> Bounds:
    return Bounds(tuple(Row(m, notes=dict.fromkeys(wanted, PENDING)) for m in sizes), wanted, digits, complete=False)


def table(
    evaluator: Evaluator,
    sizes: tuple[sp.Expr, ...],
    wanted: tuple[str, ...],
    policy: Policy,
) -> Iterator[Bounds]:
    bounds = empty_table(sizes, wanted, policy.digits)
    rows, complete, due = list(bounds.rows), True, 0.0
    for i, m in enumerate(sizes):
        for quantity in wanted:
            try:
                for found in evaluator.improving(quantity, m, policy):
                    short = policy.owed and not found.number.reaches(policy.digits)
                    notes = [found.note, f"fewer than {policy.digits} digits were within reach" * short]
                    rows[i] = _filled(rows[i], quantity, found.number, "; ".join(filter(None, notes)))
                    if (start := time.monotonic()) >= due:
                        yield replace(bounds, rows=tuple(rows))
                        # Handing on a long table costs more than a value does, so that gets a tenth of the time.
                        due = start + 10 * (time.monotonic() - start) * (len(rows) > _MOST_ROWS_AT_EVERY_CELL)
                complete &= not policy.certify or found.number.kind == "enclosure"
            except (Undecided, OutOfReach) as why:
                rows[i] = _filled(rows[i], quantity, None, str(why))
                complete &= isinstance(why, NotApplicable)
    yield replace(bounds, rows=tuple(rows), complete=complete)


def _filled(row: Row, quantity: str, number: Approximation | None, note: str) -> Row:
    cells: dict[str, Any] = {quantity: number}
    return replace(row, notes={key: text for key, text in (row.notes | {quantity: note}).items() if text}, **cells)
