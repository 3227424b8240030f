"""Steps of a derivation, written once and rendered three ways."""

import re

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
