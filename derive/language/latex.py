"""Expressions in LaTeX, as a mathematician writes them."""

import re
import unicodedata
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter, greek_letters_set, tex_greek_dictionary

from derive.language.printing import is_square, ordered_terms
from derive.language.vectors import Dot, Loop, Total, split_place

_SPECIAL = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
}


def latex(expression: sp.Basic) -> str:
    return str(_Latex({"ln_notation": True, "inv_trig_style": "full"}).doprint(expression))


def escaped(text: str) -> str:
    """Text that LaTeX takes as text."""
    return "".join(_SPECIAL.get(character, character) for character in text)


def _word(word: str) -> str:
    if len(word) == 1 and (greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(word, ""))):
        word = greek[2].lower().replace("lamda", "lambda")
        word = word.capitalize() if greek[1] == "CAPITAL" else word
    if word in tex_greek_dictionary:
        return str(tex_greek_dictionary[word])
    if word.lower() in greek_letters_set and word[1:].islower():
        return "\\" + word
    return word if len(word) == 1 or word.isdigit() else rf"\mathit{{{escaped(word)}}}"


def name_latex(name: str) -> str:
    """w^*_{0} from w_star[0], and \\sigma_{1} from sigma1 or sigma_1."""
    stem, index = split_place(name)
    if stem.endswith("_bar") and not index:
        return rf"\bar{{{name_latex(stem.removesuffix('_bar'))}}}"
    star = "^*" if stem.endswith("_star") else ""
    stem = stem.removesuffix("_star")
    parts = re.fullmatch(r"([^\W\d_]+)(?:_?(\d+)|_([^\W_]+))", stem)
    below = [*([_word(parts[2] or parts[3])] if parts else []), *map(str, index)]
    return _word(parts[1] if parts else stem) + star + (f"_{{{','.join(below)}}}" if below else "")


class _Latex(LatexPrinter):  # type: ignore[misc]
    def _as_ordered_terms(self, expr: sp.Expr, order: Any = None) -> list[sp.Expr]:
        return ordered_terms(expr)

    def _print_Symbol(self, expr: sp.Symbol, style: str = "plain") -> str:
        return name_latex(expr.name)

    _print_Dummy = _print_Symbol

    def _print_Dot(self, expr: Dot, exp: str | None = None) -> str:
        text = r" \cdot ".join(map(self._bracketed, expr.args[:2]))
        if is_square(expr):
            text = rf"\left|{self._print(expr.args[0])}\right|^2"
        return rf"\left({text}\right)^{{{exp}}}" if exp else text

    def _print_Loop(self, expr: Loop, exp: str | None = None) -> str:
        body, k, n = expr.args
        sign = r"\sum" if isinstance(expr, Total) else r"\prod"
        text = rf"{sign}_{{{self._print(k)}=0}}^{{{self._print(n - 1)}}} {self._bracketed(body)}"
        return rf"\left({text}\right)^{{{exp}}}" if exp else text

    _print_Total = _print_Product = _print_Loop

    def _bracketed(self, expr: sp.Expr) -> str:
        return rf"\left({self._print(expr)}\right)" if expr.is_Add else str(self._print(expr))

    def _needs_mul_brackets(self, expr: sp.Expr, first: bool = False, last: bool = False) -> bool:
        return (isinstance(expr, Loop) and not last) or bool(super()._needs_mul_brackets(expr, first, last))

    def _print_EulerGamma(self, _: sp.Expr) -> str:
        return r"\gamma_{\mathrm{E}}"

    def _print_exp(self, expr: sp.Expr, exp: str | None = None) -> str:
        if sp.count_ops(expr.args[0]) < 3:
            return str(self._do_exponent(f"e^{{{self._print(expr.args[0])}}}", exp))
        return str(self._do_exponent(rf"\exp\left({self._print(expr.args[0])}\right)", exp))
