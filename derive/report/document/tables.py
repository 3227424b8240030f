"""Tables in booktabs style, with only the digits that the errors support."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import sympy as sp

from derive.report.document.breaking import width
from derive.report.document.files import cited
from derive.report.document.paper import LINE_WIDTH, Paper
from derive.report.document.text import prose, sentence, text
from derive.report.wording import cell, footnotes, legend, measured_text, size_text
from derive.results import Row

_HEADINGS = {"lower": r"Lower bound $F(m)$", "upper": "Upper bound", "slope": r"$\mathrm{d}F/\mathrm{d}\ln m$"}
_MOST_ROWS = 30


def number(written: str) -> str:
    """Mathematics from a number as the terminal shows it."""
    written = re.sub(r"(?<=± )([\d.]+)e[-−]([1-5])$", lambda e: format(Decimal(f"{e[1]}e-{e[2]}"), "f"), written)
    written = re.sub(r"(?<![\d.])1e([-−]?\d+)", r"10^{\1}", written)
    return re.sub(r"e([-−]?\d+)", r" \\times 10^{\1}", written).replace("−", "-").replace("±", r"\pm")


def _table(
    columns: str, head: Sequence[str], rows: Sequence[Sequence[str]], caption: str, label: str, wide: bool
) -> str:
    """A long one is cut into several, since a float cannot break across pages. A `wide` one spans two columns."""
    tables, kind = [], "table*" if wide else "table"
    for start in range(0, len(rows), _MOST_ROWS):
        lines = [rf"    {' & '.join(row)} \\" for row in rows[start : start + _MOST_ROWS]]
        title = r"  \caption{Continued.}" if start else rf"  \caption{{{caption}}}\label{{{label}}}"
        opening = [
            rf"\begin{{{kind}}}[{'tp' if wide else 'htbp'}]",
            r"  \centering",
            title,
            r"  \smallskip",
            rf"  \begin{{tabular}}{{{columns}}}",
        ]
        rules = [r"    \toprule", rf"    {' & '.join(head)} \\", r"    \midrule", *lines, r"    \bottomrule"]
        tables.append("\n".join([*opening, *rules, r"  \end{tabular}", rf"\end{{{kind}}}"]))
    return "\n\n".join(tables)


def bounds_table(paper: Paper) -> str:
    bounds = paper.run.bounds
    shown = [q for q in bounds.quantities if any(getattr(row, q) for row in bounds.rows)]
    notes = " ".join(cited(sentence(_renamed(note))) for note in footnotes(bounds))
    if not shown:
        return f"No value of the bounds was computed. {notes}"
    trust = " ".join(legend(replace(bounds, quantities=tuple(shown)))).split(" The slope")[0]
    trust = prose(_renamed(trust).replace("± four", "with an error of four"))
    about = ", at the given $w^*$" if paper.at else ", averaged over $w^*$" * paper.has_truth
    caption = f"{text(paper.title[:200])}: the bounds in nats{about}. {trust}"
    cells = [[_cell(row, q, bounds.digits) for q in shown] for row in bounds.rows]
    sizes = [number(size_text(row.m)) for row in bounds.rows]
    widths = [max(map(width, column)) for column in (sizes, *zip(*cells, strict=True))]
    needed = widths[0] + sum(max(each + 12, 90) for each in widths[1:]) + 10
    if needed <= max(paper.width, LINE_WIDTH):
        columns = [on_points(column) for column in zip(*cells, strict=True)]
        rows = [[f"${m}$", *row] for m, *row in zip(sizes, *columns, strict=True)]
        head = ["$m$", *map(_HEADINGS.__getitem__, shown)]
        table = _table("r" + "c" * len(shown), head, rows, caption, paper.label("table"), needed > paper.width)
        return "\n".join(filter(None, (rf"Table~\ref{{{paper.label('table')}}} has the values.", notes, "", table)))
    # Too many digits for columns: one number to a paragraph.
    items = (
        rf"  \item {_HEADINGS[q]} at $m = {_breakable(m)}$: ${_breakable(value)}$"
        for m, row in zip(sizes, cells, strict=True)
        for q, value in zip(shown, row, strict=True)
        if value
    )
    return "\n".join([caption, notes, r"\begin{itemize}\raggedright", *items, r"\end{itemize}"])


def _renamed(note: str) -> str:
    return re.sub(r"\b(lower|upper) \([69]\)", r"the \1 bound", note).replace("; slope", "; the slope")


def _cell(row: Row, quantity: str, digits: int) -> str:
    return number(cell(row, quantity, digits)) if getattr(row, quantity) else ""


def _breakable(value: str) -> str:
    return re.sub(
        r"(?<![{\d-])(-?\d*\.?)(\d{11,})",
        lambda run: run[1] + r"\,\allowbreak ".join(re.findall(r"\d{1,5}", run[2])),
        value,
    )


def on_points(column: Sequence[str]) -> list[str]:
    """Padded to one width on both sides of the decimal point."""
    halves = [(found[1], found[2]) for value in column if (found := re.fullmatch(r"([^. ]*)(.*)", value))]
    before, after = (max(part, key=width) for part in zip(*halves, strict=True))
    if all(re.fullmatch(r"\d*", left) and re.fullmatch(r"[.\d]*", right) for left, right in halves):
        return [
            f"${_blank(len(before) - len(left))}{left}{right}{_blank(len(after) - len(right))}$" if left else "---"
            for left, right in halves
        ]
    return [f"${value}$" if value else "---" for value in column]


def _blank(digits: int) -> str:
    return rf"\phantom{{{'0' * digits}}}" * (digits > 0)


def comparison(papers: Sequence[Paper], label: str) -> str:
    rows = []
    for paper in papers:
        result, verdict, show = paper.run.dimension, paper.run.verify, paper.notation.formula
        sign = {"bound": r"\le ", "estimated": r"\approx "}.get(result.status, "")
        gammas = ", ".join(show(gamma) for gamma in dict.fromkeys(result.gamma or ()))
        loglog = show(result.loglog) if result.loglog is not None else ""
        constant = number(result.constant_value.supported(5)) if result.constant_value else ""
        measured = verdict.measured and (
            verdict.measured.supported(4) if verdict.measured.reaches(3) else measured_text(verdict.measured)
        )
        d = "" if result.d is None else sign + show(result.d if width(show(result.d)) < 40 else sp.N(result.d, 5))
        cells = [f"${each}$" if each else "---" for each in (gammas, d, loglog, constant, number(measured or ""))]
        title = rf"\parbox[t]{{0.24\linewidth}}{{\raggedright\hspace{{0pt}}{text(paper.title[:120])}\strut}}"
        rows.append([title, *cells, verdict.verdict])
    caption = (
        r"The models compared. In $F(m) = d \ln m + k \ln \ln m + c + o(1)$, the terms are derived, and $\gamma$ lists "
        r"the exponents with which the Hellinger distance grows~\cite{opper1995bounds}. The measured $d$ comes from "
        "the integrals alone. A dash marks what was not found, or does not exist."
    )
    head = ["Model", r"$\gamma$", "$d$", "$k$", "$c$", "Measured", "Verdict"]
    table = _table("@{}lcccrrl@{}", head, rows, caption, label, papers[0].width < LINE_WIDTH)
    return table.replace(
        r"\smallskip", r"\smallskip\small\setlength{\tabcolsep}{4pt}\renewcommand{\arraystretch}{1.25}"
    )
