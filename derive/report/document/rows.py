"""Rows of an `align`, and what `derive check` needs to be told so that it reads them as they are meant."""

from collections.abc import Iterable
from dataclasses import dataclass

import sympy as sp

from derive.checker.vocabulary import spelt
from derive.language.vectors import Loop, split_name, split_place
from derive.report.document.breaking import width
from derive.report.document.notation import reading
from derive.report.document.paper import Paper


@dataclass(frozen=True)
class Row:
    """`directives` come before it, for the checker. `before` is a sentence."""

    left: str
    relation: str
    lines: tuple[str, ...]
    label: str = ""
    directives: tuple[str, ...] = ()
    before: str = ""


def aligned(rows: list[Row], room: float, end: str = ".") -> str:
    """One display, with the sentences between its rows."""
    written = [rows[0].before] * bool(rows[0].before) + [r"\begin{align}"]
    for at, row in enumerate(rows):
        last = at + 1 == len(rows)
        written += [rf"  \intertext{{{row.before}}}"] * bool(at and row.before)
        written += [f"  % derive: {directive}" for directive in row.directives]
        for k, line in enumerate(row.lines):
            if width(line) > 1.1 * room:
                line = rf"\resizebox{{{room:.0f}pt}}{{!}}{{$\displaystyle {line}$}}"
            text = rf"  &\quad {line}" if k else f"  {row.left} &{row.relation} {line}"
            if k + 1 < len(row.lines):
                written.append(rf"{text} \nonumber \\")
            else:
                stop = end if last else "." if rows[at + 1].before else ","
                goes_on = not last and not rows[at + 1].left
                stop = "" if goes_on or (stop == "." and line.endswith(r"\ldots")) else stop
                written.append(text + stop + rf" \label{{{row.label}}}" * bool(row.label) + r" \\" * (not last))
    return "\n".join([*written, r"\end{align}"])


class Checker:
    """The names under which the checker reads this model's symbols from the page."""

    def __init__(self, paper: Paper) -> None:
        self._paper, self._shown = paper, set[str]()

    def notice(self, *formulas: sp.Basic) -> None:
        """Their letters are declared in the preamble."""
        names = {name.name for formula in formulas for name in formula.free_symbols}
        names -= {loop.args[1].name for formula in formulas for loop in formula.atoms(Loop)}
        self._shown |= {name if split_name(name)[1] else split_place(name)[0] for name in names}

    def preamble(self, page: str) -> list[str]:
        paper, notation = self._paper, self._paper.notation.as_read
        declared = [line.name for line in paper.source.lines if line.table != "distance"]
        read_as = {name: reading(notation.name(name), page) for name in declared}
        others = [f"{name}={own}" for name, own in read_as.items() if own and own != spelt(name)]
        aliases = ((paper.notation.chosen[name], alias) for name, alias in paper.notation.aliases.items())
        truth = [f"{name}={' '.join(value.split())}" for name, value in paper.at]
        lines = [f"read {group} as {alias}" for group, alias in aliases]
        lines += [f'model "{paper.model_file}"{_listed(" at ", truth)}{_listed(" naming ", others)}']
        # A sentence such as "with θ = …" would otherwise leave it open whether θ is still a variable.
        free = sorted({reading(notation.name(name), page) for name in self._shown} - {""})
        lines += filter(None, [_listed("assume ", (f"{name} real" for name in free))])
        return [f"% derive: {line}" for line in lines]


def _listed(opening: str, items: Iterable[str]) -> str:
    text = ", ".join(items)
    return opening + text if text else ""
