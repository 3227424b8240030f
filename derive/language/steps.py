"""Steps of a derivation, written once and rendered three ways."""

import re
from collections.abc import Callable

import sympy as sp

from derive.language.latex import escaped, latex
from derive.language.printing import display, formula
from derive.results import Step

_NOTATION = {
    "Δ": r"\Delta ",
    "γ": r"\gamma ",
    "θ": r"\theta ",
    "κ": r"\kappa ",
    "π": r"\pi ",
    "≈": r"\approx ",
    "≤": r"\le ",
    "→": r"\to ",
    "−": "-",
    "∫": r"\int ",
    "⟨": r"\langle ",
    "⟩": r"\rangle ",
    "√": r"\surd ",
    "·": r"\cdot ",
    "½": r"\tfrac12 ",
    "²": "^2",
    "*": "^*",
    "ln": r"\ln",
    "det": r"\det",
    "rank": r"\operatorname{rank}",
    ",  ": r",\quad ",
}
_PIECES = re.compile("‹([^›]*)›|" + "|".join(map(re.escape, _NOTATION)))


def step(template: str, *formulas: sp.Basic, because: str, assuming: tuple[str, ...] = ()) -> Step:
    """Each {} in the template takes a formula. Words go in ‹angle quotes›, and the rest is notation."""
    plain = re.sub("[‹›]", "", template)
    typeset = _PIECES.sub(lambda m: _NOTATION[m[0]] if m[1] is None else rf"\text{{{{{escaped(m[1])}}}}}", template)
    typeset = typeset.replace(r"\operatorname{rank}", r"\operatorname{{rank}}")
    return Step(
        statement=plain.format(*map(formula, formulas)),
        display=plain.format(*map(display, formulas)),
        latex=typeset.format(*map(latex, formulas)),
        reason=because,
        assuming=assuming,
        formulas=formulas,
    )


def series_step(
    name: str,
    terms: list[tuple[sp.Expr, sp.Expr]],
    remainder: sp.Expr,
    notes: list[sp.Basic],
    condition: sp.Basic,
    because: str,
) -> Step:
    """name = Σ coefficient × shape + O(remainder), in the order given. The notes are equations that define symbols."""

    def written(show: Callable[[sp.Basic], str], times: str, brackets: str, gap: str, words: str) -> str:
        text = ""
        for c, shape in terms:
            negative = c.could_extract_minus_sign() and not c.is_Add
            size = -c if negative else c
            if size.is_Rational or size.is_Float:
                term = show(sp.Mul(size, shape))
            elif size.is_Add:
                term = brackets.format(show(size)) + times + show(shape)
            else:
                # The shape goes last, or above the line if nothing else is there.
                top, bottom = sp.fraction(size)
                grouped = (brackets.format(show(f)) if f.is_Add else show(f) for f in (top, shape) if f != 1)
                term = times.join(grouped)
                if bottom != 1:
                    below = show(bottom) if bottom.is_Atom or bottom.is_Pow else brackets.format(show(bottom))
                    term = rf"\frac{{{term}}}{{{show(bottom)}}}" if show is latex else f"{term}/{below}"
            text += (" - " if negative else " + ") + term
        text += " + O" + brackets.format(show(remainder))
        parts = [
            "= " + (text[3:] if text[1] == "+" else "-" + text[3:]),
            *(f"{show(n.lhs)} = {show(n.rhs)}" for n in notes),
        ]
        return gap.join(parts + [words + show(condition)] * (condition is not sp.true))

    return Step(
        statement=f"{name} " + written(formula, "*", "({})", ",  ", "for "),
        display=f"{name} " + written(display, " ", "({})", ",  ", "for ").replace("-", "−"),
        latex=_NOTATION.get(name, name) + written(latex, r" \, ", r"\left({}\right)", r",\quad ", r"\text{for }"),
        reason=because,
        formulas=(sp.Add(*(c * shape for c, shape in terms)), remainder),
    )
