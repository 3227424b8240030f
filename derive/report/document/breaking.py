"""Formulas fitted to the line: what repeats gets a name, sums break between terms, and what is still too wide is named.

Widths are in points at 10 pt, estimated from the LaTeX source and rather too large than too small.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import sympy as sp

from derive.language.latex import OPERATORS
from derive.language.printing import ordered_terms
from derive.language.vectors import Loop

_TOKEN = re.compile(r"\\(?:begin|end)\{\w+\}|\\[A-Za-z]+|\\.|\S")
_WIDTHS = (
    dict.fromkeys(("+", "-", r"\times", r"\pm"), 12.3)
    | dict.fromkeys(("=", "<", ">", r"\le", r"\ge", r"\leq", r"\geq", r"\ne", r"\sim", r"\approx", r"\in"), 13.4)
    | dict.fromkeys(("(", ")", "[", "]", "|", ",", r"\lvert", r"\rvert", r"\left", r"\right", ".", "'"), 4.0)
    | dict.fromkeys((r"\mathit", r"\mathrm", r"\mathbf", r"\text", r"\tilde", r"\bar", r"\hat", r"\allowbreak"), 0.0)
    | dict.fromkeys((r"\sqrt", r"\int", r"\quad", r"\infty", "m", "M", "W"), 10.0)
    | dict.fromkeys((r"\sum", r"\prod", r"\to", r"\ldots", r"\qquad"), 17.0)
    | dict.fromkeys((*"0123456789*/", r"\operatorname"), 5.0)
    | {"\\" + word: 5.0 * len(word) + 3 for word in OPERATORS}
    | {r"\,": 1.7}
)
_LEAST_NAMED = 45.0
_MOST_NAMES = 200


def width(formula: str) -> float:
    return _run(_TOKEN.findall(formula)[::-1])


def _run(pending: list[str]) -> float:
    """Up to the end of the group or environment. The rows of an array are as wide as its columns together."""
    columns, column, here = Counter[int](), 0, 0.0
    while pending and (token := pending[-1]) != "}" and not token.startswith(r"\end"):
        if token in ("&", r"\\"):
            columns[column] = max(columns[column], int(here) + 1)
            column, here = column + 1 if pending.pop() == "&" else 0, 0.0
        else:
            here += _one(pending)
    del pending[-1:]
    return sum(w + 10 for at, w in columns.items() if at != column) + max(here, columns[column])


def _one(pending: list[str]) -> float:
    token = pending.pop() if pending else ""
    if token == "{":
        return _run(pending)
    if token.startswith(r"\begin"):
        return _run(pending) + 18
    if token in (r"\frac", r"\tfrac", r"\binom"):
        return max(_one(pending), _one(pending)) + (16 if token == r"\binom" else 3)
    if token in ("^", "_"):
        return 0.75 * _one(pending)
    return _WIDTHS.get(token, 8.0 if token.isupper() else 6.0)


class Named(NamedTuple):
    """`meaning` is what the name stands for, with no other name in it."""

    name: str
    lines: list[str]
    meaning: sp.Basic


class Breaker:
    """It collects the new names, each before any that uses it."""

    def __init__(self, show: Callable[[sp.Basic], str], letter: str) -> None:
        self._show, self._letter = show, letter
        self._names: dict[sp.Expr, sp.Expr] = {}
        self._meanings: dict[sp.Expr, sp.Expr] = {}
        self._new: list[Named] = []
        self._bound: tuple[sp.Symbol, ...] = ()
        """The variables of the integrals round the part that is being named."""

    def taken(self) -> list[Named]:
        """The names since the last call."""
        new, self._new = self._new, []
        return new

    def lines(self, expression: sp.Basic, room: float) -> list[str]:
        """Each line after the first starts with its sign."""
        if self._width(expression) <= room or not isinstance(expression, sp.Expr | sp.MatrixBase):
            return [self._show(expression)]
        expression = self._narrowed(self._without_repeats(expression, room), room - 25)
        if not getattr(expression, "is_Add", False):
            return [self._show(expression)]
        first, *rest = map(self._show, ordered_terms(expression))
        lines = [first]
        for term in (f"- {text[1:]}" if text[0] == "-" else f"+ {text}" for text in rest):
            if width(joined := f"{lines[-1]} {term}") <= room - 10 * (len(lines) > 1):
                lines[-1] = joined
            else:
                lines.append(term)
        return lines

    def _width(self, expression: sp.Basic) -> float:
        return width(self._show(expression))

    def _without_repeats(self, expression: sp.Basic, room: float) -> sp.Basic:
        while self._width(expression) > room and len(self._names) < _MOST_NAMES:
            places = list(_parts(expression))
            counts = Counter(part for part, _ in places)
            repeated = [
                (part, bound) for part, bound in dict(places).items() if counts[part] > 1 or part in self._names
            ]
            worth = [each for each in repeated if self._width(each[0]) >= _LEAST_NAMED]
            if not worth:
                break
            part, bound = max(worth, key=lambda each: counts[each[0]] * (self._width(each[0]) - 15))
            expression = expression.xreplace({part: self._name(part, bound, room)})
        return expression

    def _narrowed(self, expression: sp.Basic, room: float) -> sp.Basic:
        """With no term wider than the room."""
        while len(self._names) < _MOST_NAMES:
            terms = expression.args if getattr(expression, "is_Add", False) else (expression,)
            if (term := next((term for term in terms if self._width(term) > room), None)) is None:
                break
            places = [each for each in dict(_parts(term)).items() if self._width(each[0]) >= _LEAST_NAMED]
            # Best is a sum, which can be broken, and so large that naming it is enough.
            excess = self._width(term) - room
            enough = [each for each in places if each[0].is_Add and self._width(each[0]) > excess + 30]
            if places:
                part, bound = max(enough or places, key=lambda each: self._width(each[0]))
                expression = expression.xreplace({part: self._name(part, bound, room + 25)})
            elif term.is_Mul and len(term.args) > 3:
                half = len(term.args) // 2
                name = self._name(sp.Mul(*term.args[half:]), (), room + 25)
                expression = expression.xreplace({term: sp.Mul(*term.args[:half], name)})
            else:
                break
        return expression

    def _name(self, part: sp.Expr, bound: tuple[sp.Symbol, ...], room: float) -> sp.Expr:
        """A part under an integral is named as a function of the integral's variable."""
        if part not in self._names:
            outer = self._bound
            self._bound = bound = tuple(dict.fromkeys((*outer, *bound)))
            lines, self._bound = self.lines(part, room), outer
            label, variables = f"{self._letter}_{len(self._names) + 1}", [x for x in bound if part.has(x)]
            self._names[part] = name = sp.Function(label)(*variables) if variables else sp.Symbol(label)
            self._meanings[name] = meaning = part.xreplace(self._meanings)
            self._new.append(Named(self._show(name), lines, sp.Lambda(tuple(variables), meaning)))
        return self._names[part]


def _parts(whole: sp.Basic, bound: tuple[sp.Symbol, ...] = ()) -> Iterator[tuple[sp.Expr, tuple[sp.Symbol, ...]]]:
    """The proper parts that could be named, each with the variables that are bound round it."""
    if isinstance(whole, sp.Integral | sp.Sum):
        bound = (*bound, *whole.variables)
    for part in () if isinstance(whole, Loop) else whole.args:
        below_the_line = part.is_Pow and part.exp.is_Rational and part.exp < 0
        if isinstance(part, sp.Expr) and part.args and not below_the_line:
            yield from [(part, bound)] * (part.is_Add or not part.could_extract_minus_sign())
        yield from _parts(part, bound)
