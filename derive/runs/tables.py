"""A run's results as LaTeX tables: one for each case and set of options, with a row for each m."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import sympy as sp

from derive.language.latex import name_latex
from derive.language.numbers import exact
from derive.report.document.breaking import width
from derive.report.document.tables import number, on_points
from derive.report.document.text import code, in_ascii, sentence, text
from derive.report.wording import HEADINGS, cell, footnotes, legend, size_text
from derive.results import Bounds, Row
from derive.runs.export import Entry, unusual
from derive.runs.records import Case, Options

_HEAD = "% Written by derive sweep. It needs \\usepackage{amsmath,booktabs,longtable}.\n"
_ROOM, _GAP, _LETTER = 340.0, 12.0, 5.0
"""In points, for the narrowest text of the standard classes."""
_FIGURES = 42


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
        found = entry.result and entry.result.values.get(quantity)
        note = entry.note(quantity) if entry.result else "not yet computed"
        if quantity in agreements and agreements[quantity].verdict == "disagrees":
            # A number known to be in doubt must not reach a paper.
            found, note = None, "withheld, because the recheck disagrees"
        numbers[quantity] = found and found.approximation()
        notes |= {quantity: note} if note else {}
    return Row(m, notes=notes, **numbers)


def _table(case: Case, options: Options, entries: list[Entry]) -> Iterator[str]:
    bounds = Bounds(tuple(map(_row, entries)), options.quantities, options.digits, complete=False)
    shown = [quantity for quantity in bounds.quantities if any(getattr(row, quantity) for row in bounds.rows)]
    trust = (line.replace("± four", "to within four") for line in legend(bounds))
    caption, notes = _caption(case, options), " ".join(map(sentence, (*trust, *footnotes(bounds))))
    if not shown:
        yield rf"{{\raggedright\noindent {caption} There is no value. {notes}\par}}\medskip" + "\n"
        return
    head = ["$m$", *(HEADINGS[quantity][1] for quantity in shown)]
    notes += " Equation numbers are those of Opper and Haussler (1995)." * bool(re.search(r"\(\d", "".join(head)))
    columns = [[size_text(row.m) for row in bounds.rows]]
    columns += [[cell(row, q, options.digits) if getattr(row, q) else "" for row in bounds.rows] for q in shown]
    written = [list(map(number, column)) for column in columns]
    widths = (max(_LETTER * len(title), *map(width, column)) for title, column in zip(head, written, strict=True))
    if sum(each + _GAP for each in widths) <= _ROOM:
        rows = zip([f"${m}$" for m in written[0]], *map(on_points, written[1:]), strict=True)
        form, lines = "r" + "c" * len(shown), [" & ".join(row) + r" \\" for row in rows]
    else:
        form, lines, head = "ll", list(_stacked(head, columns)), ["Quantity", "Value"]
    yield from (rf"\begin{{longtable}}{{{form}}}", rf"\caption{{{caption}}} \\")
    yield from (rf"\toprule {' & '.join(head)} \\ \midrule \end{which}head" for which in ("first", ""))
    yield from (*lines, r"\bottomrule", r"\end{longtable}")
    yield rf"{{\small\raggedright\noindent {notes}\par}}\medskip" + "\n"


def _caption(case: Case, options: Options) -> str:
    pairs = (*case.constants, *((f"{name}_star", value) for name, value in case.at))
    settings = [f"${in_ascii(name_latex(name))} =$ {_value(value)}".replace("$ $", " ") for name, value in pairs]
    settings += [code(words[:200]) for words in [unusual(options)] if words]
    settings += [f"seed {options.seed}"] * bool(options.seed) + ["on mpmath"] * (options.arithmetic != "arb")
    return ", ".join([text((case.title or case.label)[:200]), *settings]) + "."


def _value(typed: str) -> str:
    if re.fullmatch(r"-?[0-9./]{1,20}(e-?[0-9]+)?", typed):
        return f"${number(typed)}$"
    return code(typed if len(typed) <= 200 else typed[:200] + "...")


def _stacked(head: list[str], columns: list[list[str]]) -> Iterator[str]:
    """Too wide for columns: a row for each number, or several, so that a page can break within it."""
    for index, row in enumerate(zip(*columns, strict=True)):
        yield from [r"\addlinespace"] * bool(index)
        for title, value in zip(head, row, strict=True):
            for at, piece in enumerate(_pieces(value)):
                yield rf"{title * (not at)} & ${piece}$ \\" + "*" * (title == head[0])


def _pieces(value: str) -> list[str]:
    """An error or a power of ten is never cut."""
    rest = value.lstrip("(−0123456789.")
    figures = value.removesuffix(rest)
    if len(value) <= _FIGURES:
        return [number(value)] * bool(value)
    pieces = [number(figures[at : at + _FIGURES]) for at in range(0, len(figures), _FIGURES)]
    if rest and len(pieces[-1] + rest) > _FIGURES + 5:
        pieces.append("{}")
    return [*pieces[:-1], pieces[-1] + number(rest)]
