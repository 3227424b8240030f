"""Steps of a derivation, written once and rendered three ways."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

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
    "λ": r"\lambda ",
    "≍": r"\asymp ",
    "≠": r"\ne ",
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
    return Step(
        statement=plain.format(*map(formula, formulas)),
        display=plain.format(*map(display, formulas)),
        latex=filled(template, map(latex, formulas)),
        reason=because,
        assuming=assuming,
        formulas=formulas,
        template=template,
    )


def filled(template: str, formulas: Iterable[str]) -> str:
    """A template in LaTeX, with these formulas, which are in LaTeX already."""
    typeset = _PIECES.sub(lambda m: _NOTATION[m[0]] if m[1] is None else rf"\text{{{{{escaped(m[1])}}}}}", template)
    typeset = typeset.replace(r"\operatorname{rank}", r"\operatorname{{rank}}").format(*formulas)
    return re.sub(r"\((\\frac\{\d+\}\{\d+\})\) \\ln", r"\1 \\ln", typeset)


@dataclass(frozen=True)
class _Style:
    show: Callable[[sp.Basic], str]
    times: str
    brackets: str = "({})"
    comma: str = ",  "
    where: str = "for "

    def product(self, factors: list[sp.Expr]) -> str:
        shown = (self.brackets.format(self.show(f)) if f.is_Add else self.show(f) for f in factors if f != 1)
        return self.times.join(shown)

    def term(self, c: sp.Expr, shape: sp.Expr) -> str:
        """With its sign, and with the shape last above the line."""
        number, rest = c.as_coeff_Mul() if c.is_Float else c.as_content_primitive()
        sign, rest = rest.as_coeff_Mul()
        top, bottom = ([part] for part in abs(number * sign).as_numer_denom())
        for f in rest.as_ordered_factors():
            bottom.append(1 / f) if f.is_Pow and f.exp.is_Rational and f.exp < 0 else top.append(f)
        above, below = self.product([*top, shape]), self.product(bottom)
        if below and self.show is latex:
            above = rf"\frac{{{above}}}{{{below}}}"
        elif below:
            above += f"/({below})" if sum(f != 1 for f in bottom) > 1 else f"/{below}"
        return (" - " if number * sign < 0 else " + ") + above


_STYLES = (
    _Style(formula, "*"),
    _Style(display, " "),
    _Style(latex, r" \, ", r"\left({}\right)", r",\quad ", r"\text{for }"),
)


def series_step(
    terms: list[tuple[sp.Expr, sp.Expr]], remainder: sp.Expr, notes: list[sp.Eq], condition: sp.Basic, because: str
) -> Step:
    """Δ = Σ coefficient × shape + O(remainder), in the order given. The notes define symbols."""

    def written(style: _Style) -> str:
        total = "".join(style.term(*term) for term in terms) + " + O" + style.brackets.format(style.show(remainder))
        parts = ["-" * total.startswith(" -") + total[3:], *(" = ".join(map(style.show, n.args)) for n in notes)]
        return style.comma.join(parts + [style.where + style.show(condition)] * (condition is not sp.true))

    statement, shown, typeset = map(written, _STYLES)
    formulas = (sp.Add(*(c * shape for c, shape in terms)), remainder)
    return Step(f"Δ = {statement}", f"Δ = {shown}".replace("-", "−"), rf"\Delta = {typeset}", because, (), formulas)
