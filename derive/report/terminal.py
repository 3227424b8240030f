"""Results as a page for a terminal."""

import re
from collections.abc import Iterator
from itertools import pairwise

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from derive.report.wording import (
    HEADINGS,
    cell,
    conditions,
    consequence,
    exact_text,
    footnotes,
    further_checks,
    harmless,
    headline,
    legend,
    measured_text,
    size_text,
)
from derive.results import DEFAULT_QUANTITIES, Bounds, Dimension, Reading, Verification

_WIDEST = 100
_GLUE = "\ue000"
"""Stands for a space at which no line may break. Rich breaks at a no-break space too."""
_COLOURS = {"proved": "green", "confirmed": "green", "contradicted": "red"}


def page(reading: Reading | None, *results: Dimension | Bounds | Verification) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, _WIDEST)
    parts = list(_model(reading)) if reading else []
    for result in results:
        if isinstance(result, Dimension):
            parts += _derivation(result, console.width)
        elif isinstance(result, Bounds):
            parts += _bounds(result, console.width)
        else:
            parts += _verdict(result)
    with console.capture() as capture:
        for part in parts:
            console.print(part)
    print("\n".join(line.rstrip() for line in capture.get().replace(_GLUE, " ").strip("\n").splitlines()))


def _heading(title: str) -> Text:
    return Text("\n" + title, style="bold")


def _indented(text: str, depth: int = 2, style: str = "") -> Padding:
    return Padding(Text(harmless(text), style=style, overflow="fold"), (0, 0, 0, depth), expand=False)


def _grid(columns: int) -> Table:
    grid = Table.grid(padding=(0, 1))
    for column in range(columns):
        grid.add_column(overflow="fold", no_wrap=column < columns - 1)
    return grid


def _model(reading: Reading) -> Iterator[RenderableType]:
    yield _heading(harmless(reading.name) or "Model")
    if reading.description:
        yield _indented(reading.description, style="italic")
    grid = _grid(4)
    for role, name, relation, formula, _ in reading.lines:
        grid.add_row(Text(role + " ", style="dim"), Text(name[:40]), relation, Text(formula[:2000]))
    yield Padding(grid, (0, 0, 0, 2), expand=False)


def _derivation(result: Dimension, width: int) -> Iterator[RenderableType]:
    yield _heading("Derivation")
    grid = _grid(2)
    for number, step in enumerate(result.steps, 1):
        grid.add_row(f"{number:>2}.", Text(_glued(step.display, width - 6)))
        grid.add_row("", _indented(_sentence(step.reason), 2, "dim"))
        for hypothesis in step.assuming:
            grid.add_row("", _indented(f"Assuming that {hypothesis}.", 2, "dim"))
    if result.steps:
        yield Padding(grid, (0, 0, 1, 1), expand=False)
    if known := conditions(result):
        yield _indented("The paper's conditions")
        yield _answers(known)
        yield from [_indented(consequence(result))] * bool(consequence(result))
        yield Text()
    yield _indented(headline(result), style="bold " + _COLOURS.get(result.status, "yellow"))


def _answers(lines: list[tuple[str, str]]) -> Padding:
    grid = _grid(2)
    for answer, text in lines:
        grid.add_row(answer.ljust(4), Text(harmless(text), style="dim"))
    return Padding(grid, (0, 0, 0, 4), expand=False)


def _glued(formula: str, room: int) -> str:
    """So that lines break between the outermost terms that fit, and before a sign."""
    if len(formula) <= room or " " not in formula:
        return formula.replace(" ", _GLUE)
    depth, ranks = 0, {}
    for i, c in enumerate(formula):
        depth += (c in "([") - (c in ")]")
        if c == " ":
            between_parts = formula[i - 1 : i] == " " or formula[i + 1 : i + 2] == " "
            ranks[i] = (depth, 0 if between_parts else 1 if formula[i + 1 : i + 3] in ("+ ", "− ", "= ", "≈ ") else 2)
    loosest = min(ranks.values())
    cuts = [-1, *(i for i, rank in ranks.items() if rank == loosest), len(formula)]
    pieces = [formula[a + 1 : b] for a, b in pairwise(cuts)]
    return " ".join(_glued(piece, room) for piece in pieces)


def _sentence(reason: str) -> str:
    is_word = (
        reason.split(" ", 1)[0].isalpha() and reason[:2].isascii() and (reason[1:2].islower() or reason[:2] == "a ")
    )
    return (reason[0].upper() + reason[1:] if is_word else reason) + "."


def _bounds(bounds: Bounds, width: int) -> Iterator[RenderableType]:
    usual = set(bounds.quantities) <= {*DEFAULT_QUANTITIES, "upper_hellinger"}
    yield _heading("Bounds on I_m, in nats" if usual else "Values, with natural logarithms")
    sizes = [size_text(row.m) for row in bounds.rows]
    columns = {q: _aligned([cell(row, q, bounds.digits) for row in bounds.rows]) for q in bounds.quantities}
    widths = [max(map(len, sizes)), *(max(len(column[0]), len(HEADINGS[q][0])) for q, column in columns.items())]
    if sum(widths) + 3 * len(widths) <= width + 1:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        table.add_column("m", justify="right", overflow="fold")
        for quantity in columns:
            table.add_column(HEADINGS[quantity][0], overflow="fold")
        for line in zip(sizes, *columns.values(), strict=True):
            table.add_row(*line)
    else:
        # Too many digits for columns: one number to a line.
        table = _grid(3)
        for m, row in zip(sizes, bounds.rows, strict=True):
            for i, quantity in enumerate(bounds.quantities):
                table.add_row(
                    f"m = {m[:30]} " * (i == 0),
                    HEADINGS[quantity][0] + " ",
                    cell(row, quantity, bounds.digits),
                )
    yield Padding(table, (0, 0, 1, 2), expand=False)
    for note in (*legend(bounds), *footnotes(bounds)):
        yield _indented(note, style="dim")


def _aligned(numbers: list[str]) -> list[str]:
    """On their decimal points, and of one length."""
    leads = [len(re.split(r"[. ]", number)[0]) for number in numbers]
    padded = [" " * (max(leads) - lead) + number for lead, number in zip(leads, numbers, strict=True)]
    return [number.ljust(max(map(len, padded))) for number in padded]


def _verdict(result: Verification) -> Iterator[RenderableType]:
    yield _heading("Verdict")
    grid = _grid(2)
    if result.d is not None:
        grid.add_row("d to be tested ", exact_text(result.d))
    for side, number in (("lower", result.measured), ("upper", result.measured_upper)):
        if number is not None:
            grid.add_row(f"growth of the {side} bound ", measured_text(number))
    if grid.row_count:
        yield Padding(grid, (0, 0, 0, 2), expand=False)
    if checks := further_checks(result):
        yield _indented("Further checks")
        yield _answers(checks)
    for note in result.notes:
        yield _indented(note, style="dim")
    yield Text()
    yield _indented(f"{result.verdict}: {result.reason}.", style="bold " + _COLOURS.get(result.verdict, "yellow"))
