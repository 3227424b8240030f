"""A run's results as LaTeX tables: one for each case and set of options, with a row for each m."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import sympy as sp

from derive.language.latex import escaped
from derive.language.numbers import exact
from derive.report.wording import HEADINGS, cell, footnotes, harmless, legend, size_text
from derive.results import Bounds, Row
from derive.runs.export import Entry, unusual
from derive.runs.records import Case, Options

_HEAD = "% Written by derive sweep. It needs \\usepackage{booktabs,longtable}.\n"
_SIGNS = {"−": "$-$", "±": r"$\pm$", "—": "---", "δ": r"$\delta$", "Δ": r"$\Delta$"}


def latex_text(entries: Sequence[Entry]) -> str:
    groups: dict[tuple[Case, Options], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.task.case, entry.task.job.options].append(entry)
    return "\n".join([_HEAD, *(line for key, group in groups.items() for line in _table(*key, group))])


def _row(entry: Entry) -> Row:
    numerator, _, denominator = entry.task.job.m.partition("/")
    m: sp.Expr = exact(numerator) / exact(denominator or "1")
    agreements = entry.agreements()
    numbers: dict[str, Any] = {}
    notes: dict[str, str] = {}
    for quantity in entry.task.job.options.quantities:
        number = entry.result and entry.result.values.get(quantity)
        note = entry.note(quantity) if entry.result else "not yet computed"
        if quantity in agreements and agreements[quantity].verdict == "disagrees":
            # A number known to be in doubt must not reach a paper.
            number, note = None, "withheld, because the recheck disagrees"
        numbers[quantity] = number and number.approximation()
        notes |= {quantity: note} if note else {}
    return Row(m, notes=notes, **numbers)


def _table(case: Case, options: Options, entries: list[Entry]) -> Iterator[str]:
    bounds = Bounds(tuple(map(_row, entries)), options.quantities, options.digits, complete=False)
    lines = [[size_text(r.m), *(cell(r, q, options.digits) for q in bounds.quantities)] for r in bounds.rows]
    yield r"\begin{longtable}{" + "r" * len(lines[0]) + "}"
    yield rf"\caption{{{_text(', '.join(filter(None, (str(case), unusual(options)))))}}}\\ \toprule"
    yield " & ".join(["$m$", *(HEADINGS[q][1] for q in bounds.quantities)]) + r"\\ \midrule \endhead"
    yield from (" & ".join(map(_text, line)) + r"\\" for line in lines)
    yield "\\bottomrule\n\\end{longtable}"
    yield _text(" ".join([*legend(bounds), *footnotes(bounds)])) + "\n"


def _text(words: str) -> str:
    return re.sub("[^ -~]", lambda c: _SIGNS.get(c[0], f"U+{ord(c[0]):04X}"), escaped(harmless(words)))
