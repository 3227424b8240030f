"""The bounds at several m, filled in cell by cell so that a time limit loses nothing."""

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


def empty_table(sizes: tuple[sp.Expr, ...], wanted: tuple[str, ...], digits: int) -> Bounds:
    return Bounds(tuple(Row(m, notes=dict.fromkeys(wanted, PENDING)) for m in sizes), wanted, digits, complete=False)


def table(
    evaluator: Evaluator,
    sizes: tuple[sp.Expr, ...],
    wanted: tuple[str, ...],
    policy: Policy,
) -> Iterator[Bounds]:
    bounds = empty_table(sizes, wanted, policy.digits)
    rows, complete = list(bounds.rows), True
    for i, m in enumerate(sizes):
        for quantity in wanted:
            try:
                for found in evaluator.improving(quantity, m, policy):
                    short = policy.owed and not found.number.reaches(policy.digits)
                    notes = [found.note, f"fewer than {policy.digits} digits were within reach" * short]
                    rows[i] = _filled(rows[i], quantity, found.number, "; ".join(filter(None, notes)))
                    yield replace(bounds, rows=tuple(rows))
                complete &= not policy.certify or found.number.kind == "enclosure"
            except (Undecided, OutOfReach) as why:
                rows[i] = _filled(rows[i], quantity, None, str(why))
                complete &= isinstance(why, NotApplicable)
    yield replace(bounds, rows=tuple(rows), complete=complete)


def _filled(row: Row, quantity: str, number: Approximation | None, note: str) -> Row:
    cells: dict[str, Any] = {quantity: number}
    return replace(row, notes={key: text for key, text in (row.notes | {quantity: note}).items() if text}, **cells)
