"""Rows of an `align`, and what `derive check` needs to be told so that it reads them as they are meant."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import sympy as sp

from derive.errors import InputError
from derive.language import tex
from derive.language.printing import formula
from derive.language.tex.vocabulary import GREEK_CHARACTERS
from derive.language.vectors import Dot, Loop, split_place, starred
from derive.report.document.breaking import width
from derive.report.document.paper import Paper

ROOM = 262.0
"""For the right side. With a left side and a number, that fills the 345 pt of a plain article."""

_MOST_SIGNS = 2
"""With more coordinates their signs make too many cases, so the checker gets only the lines on which all rise."""

ON_PRIOR = "the checker has no integrals over a prior"
ON_VECTORS = "the checker has no vectors or matrices"
ON_INTEGRALS = "the distance has no closed form, and the checker needs one"
_ON_NAMES = "the checker does not have all of these names"


@dataclass(frozen=True)
class Row:
    """`unchecked` says why the checker has to pass over it. `directives` come before it. `before` is a sentence."""

    left: str
    relation: str
    lines: tuple[str, ...]
    unchecked: str = ""
    label: str = ""
    directives: tuple[str, ...] = ()
    before: str = ""


def aligned(rows: list[Row], end: str = ".") -> str:
    """One display, with the sentences between its rows."""
    written = [rows[0].before] * bool(rows[0].before) + [r"\begin{align}"]
    for at, row in enumerate(rows):
        last = at + 1 == len(rows)
        written += [rf"  \intertext{{{row.before}}}"] * bool(at and row.before)
        written += [f"  % derive: {directive}" for directive in row.directives]
        for k, line in enumerate(row.lines):
            if row.unchecked:
                written.append(f"  % derive: skip % {row.unchecked}")
            if row.unchecked and width(line) > 1.1 * ROOM:
                line = rf"\resizebox{{0.7\linewidth}}{{!}}{{$\displaystyle {line}$}}"
            text = rf"  &\quad {line}" if k else f"  {row.left} &{row.relation} {line}"
            if k + 1 < len(row.lines):
                written.append(rf"{text} \nonumber \\")
            else:
                stop = end if last else "." if rows[at + 1].before else ","
                goes_on = not last and not rows[at + 1].left
                stop = "" if goes_on or (stop == "." and line.endswith(r"\ldots")) else stop
                written.append(text + stop + rf" \label{{{row.label}}}" * bool(row.label) + r" \\" * (not last))
    return "\n".join([*written, r"\end{align}"])


def _plain(name: str) -> str:
    """As a directive spells a coordinate: w_0_star from w_star[0]."""
    stem, index = split_place(name)
    first, mark, rest = stem.removesuffix("_star").partition("_")
    return "_".join([GREEK_CHARACTERS.get(first, first) + mark + rest, *map(str, index)]) + "_star" * stem.endswith(
        "_star"
    )


class Checker:
    """What the checker can be asked about this model."""

    def __init__(self, paper: Paper) -> None:
        self._paper, self._on_a_ray = paper, False
        self._declared = {_plain(line.name) for line in paper.source.lines if line.table != "distance"}

    @cached_property
    def _read_as(self) -> dict[sp.Symbol, str]:
        """The name under which each coordinate and its true value are read from the page, if they can be read."""
        found = {}
        symbols = (*self._paper.truth, *map(starred, self._paper.truth))
        own = self._declared | {_plain(symbol.name) for symbol in symbols}
        for symbol in symbols:
            with suppress(InputError):
                name = self._reading(symbol, "")
                if name.isidentifier() and (name == _plain(symbol.name) or name not in own):
                    found[symbol] = name
        return found

    def _reading(self, symbol: sp.Symbol, page: str) -> str:
        """ϑ is read as theta, unless the page has θ as well."""
        letters = "".join(sorted(set(re.findall(r"\\(?:var)?(?:theta|phi|epsilon|rho|sigma|kappa)(?![a-z])", page))))
        return tex.formula(f"{self._paper.notation.name(symbol.name)} > 2 {letters}").partition(" > ")[0]

    def preamble(self, page: str) -> list[str]:
        paper = self._paper
        truth = ", ".join(f"{name}={' '.join(value.split())}" for name, value in paper.at)
        lines = [f'model "{paper.model_file}"' + f" at {truth}" * bool(truth)]
        lines += [f"let {_plain(starred(w).name)} = {formula(x)}" for w, x in paper.truth.items() if x.is_number]
        read_as = {symbol: self._reading(symbol, page) for symbol in self._read_as}
        for symbol, name in read_as.items():
            if name != _plain(symbol.name):
                lines.append(f"let {name} = {_plain(symbol.name)}")
        # A sentence such as "with θ = …" would otherwise leave it open whether θ is still a variable.
        free = [name for w, name in read_as.items() if w in paper.truth and name == _plain(w.name)]
        lines += [f"assume {', '.join(f'{name} real' for name in free)}"] * bool(free)
        return [f"% derive: {line}" for line in lines]

    def why_not(self, quantity: str, *formulas: sp.Basic) -> str:
        """Why a claim about Delta, J, gamma or d in these formulas cannot be put to the checker, if it cannot."""
        if any(each.has(Dot, Loop) or isinstance(each, sp.MatrixBase) for each in formulas):
            return ON_VECTORS
        known = all(each.free_symbols <= self._read_as.keys() for each in formulas)
        shadowed = self._declared & ({quantity, "e", "pi"} if formulas else {quantity})
        return "" if known and not shadowed else _ON_NAMES

    @property
    def limit(self) -> str:
        """w → w* as a condition that the checker reads, if there is just one coordinate."""
        if len(self._paper.truth) != 1:
            return ""
        ((w, star),) = self._paper.truth.items()
        if self._read_as.get(w) != _plain(w.name) or "[" in w.name or w.name in self._paper.notation.chosen:
            return ""
        return rf"\quad ({self._paper.notation.formula(w)} \to {self._paper.notation.formula(star)})"

    def ray(self) -> tuple[str, ...]:
        """The checker takes limits in one variable, so from here on w approaches w* along any straight line."""
        if self._on_a_ray:
            return ()
        self._on_a_ray, used = True, self._declared | set(self._read_as.values())
        fresh = (name for k in count() if (name := f"ray{k}") not in used)
        t = next(fresh)
        steps = {w: next(fresh) for w in self._paper.truth}
        lines = [f"let {_plain(w.name)} = {formula(x)} + {t}*{steps[w]}" for w, x in self._paper.truth.items()]
        if len(steps) > _MOST_SIGNS:
            lines.append("assume " + ", ".join(f"{step} > 0" for step in steps.values()))
        return (*(re.sub(r"\w+\[[\d, ]+\]", lambda name: _plain(name[0]), line) for line in lines), f"assume {t} -> 0+")
