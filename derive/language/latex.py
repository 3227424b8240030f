"""Expressions in LaTeX, as a mathematician writes them."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.latex import LatexPrinter, greek_letters_set, tex_greek_dictionary

from derive.language.printing import is_square, ordered_terms, with_factorial
from derive.language.vectors import Dot, Loop, Total, split_place

_SPECIAL = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
}


_OPERATORS = "ln log exp det min max lim sup inf sin cos tan cot sec csc sinh cosh tanh coth arcsin arccos arctan"
OPERATORS = tuple(_OPERATORS.split())
"""Those that LaTeX has a command for."""

_TALL = re.compile(r"\\(?:frac|int|sum|prod|lim|binom|left|begin)(?![a-z])")
_INNERMOST_FENCE = re.compile(r"\\left([(|\[])((?:(?!\\left(?![a-z])).)*?)\\right([)|\]])")


def latex(expression: sp.Basic, names: Callable[[str], str] | None = None) -> str:
    """`names` gives the LaTeX of a symbol from its name, in place of `name_latex`."""
    return _with_small_brackets(_Latex(names or name_latex).last(expression))


def _with_small_brackets(text: str) -> str:
    """Brackets grow only round something tall."""

    def fence(match: re.Match[str]) -> str:
        opening, inside, closing = match[1], match[2].strip(), match[3]
        if _TALL.search(inside):
            return match[0]
        return rf"\lvert {inside} \rvert" if opening == "|" else opening + inside + closing

    while (smaller := _INNERMOST_FENCE.sub(fence, text)) != text:
        text = smaller
    return text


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


def _is_indicator(expr: sp.Basic) -> bool:
    return (
        isinstance(expr, sp.Piecewise)
        and [piece.expr for piece in expr.args] == [1, 0]
        and expr.args[1].cond == sp.true
    )


def _is_large(factor: sp.Expr) -> bool:
    """Whether it belongs after a fraction, and not on top of one."""
    return factor.has(sp.Integral, sp.Sum, Loop) or (isinstance(factor, sp.Piecewise) and not _is_indicator(factor))


def _fraction(product: sp.Expr) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """The factors above and below the line, with √2/(2√π) as 1/√(2π)."""
    number, above, below = sp.S.One, [], []
    for factor in product.as_ordered_factors():
        if factor.is_Rational:
            number *= factor
        elif factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
            below.append(factor.base if factor.exp == -1 else sp.Pow(factor.base, -factor.exp, evaluate=False))
        else:
            above.append(factor)
    root = next((f for f in above if f.is_Pow and f.base.is_Integer and f.exp == sp.S.Half), None)
    for side in (above, below):
        if root and sp.sqrt(sp.pi) in side and (side is above or number.q % root.base == 0):
            side[side.index(sp.sqrt(sp.pi))] = sp.Pow(root.base * sp.pi, sp.S.Half, evaluate=False)
            above.remove(root)
            number *= root.base if side is below else 1
    above.sort(key=lambda f: (_is_large(f), isinstance(f, sp.log | sp.loggamma)))
    return [sp.S(number.p)] * (number.p != 1) + above, [sp.S(number.q)] * (number.q != 1) + below


class _Latex(LatexPrinter):  # type: ignore[misc]
    def __init__(self, names: Callable[[str], str]) -> None:
        super().__init__({"ln_notation": True, "inv_trig_style": "full"})
        self._names = names

    def last(self, expr: sp.Basic) -> str:
        """Where no factor follows, ln 2 needs no brackets."""
        if isinstance(expr, sp.log) and (short := with_factorial(expr)) is not None:
            return self._print_loggamma(short)
        if isinstance(expr, sp.log) and (expr.args[0].is_Integer or expr.args[0] == sp.pi) and expr.args[0] > 0:
            return rf"\ln {self._print(expr.args[0])}"
        return str(self._print(expr))

    def _print_Add(self, expr: sp.Expr, order: Any = None) -> str:
        texts = [self._bracketed(term) if term.is_Add else self.last(term) for term in ordered_terms(expr)]
        return texts[0] + "".join(f" - {t[1:].lstrip()}" if t[0] == "-" else f" + {t}" for t in texts[1:])

    def _print_Mul(self, expr: sp.Expr) -> str:
        sign, above, below = self._signed(expr)
        if not below:
            return sign + self._product(above)
        # A logarithm over a number, or anything large, stands after the fraction.
        after = [f for f in above if _is_large(f) or (isinstance(f, sp.log) and all(g.is_number for g in below))]
        top, bottom = (self._product(part, bare=True) for part in ([f for f in above if f not in after], below))
        return rf"{sign}\frac{{{top}}}{{{bottom}}}" + f" {self._product(after)}" * bool(after)

    def _signed(self, expr: sp.Expr) -> tuple[str, list[sp.Expr], list[sp.Expr]]:
        above, below = _fraction(expr)
        if above and above[0].is_Number and above[0].is_extended_negative:
            return "-", [-above[0]] * (above[0] != -1) + above[1:], below
        return "", above, below

    def _product(self, factors: list[sp.Expr], bare: bool = False) -> str:
        if bare and len(factors) == 1:
            return self.last(factors[0])
        text = ""
        for at, factor in enumerate(factors, 1):
            final = at == len(factors)
            piece = self.last(factor) if final else str(self._print(factor))
            dotted = isinstance(factor, Dot) and not is_square(factor) and len(factors) > 1
            if (self._needs_mul_brackets(factor, at == 1, final) and not _is_indicator(factor)) or dotted:
                piece = rf"\left({piece}\right)"
            # Side by side, these would be one number, a mixed number or a differential.
            joined = piece[0].isdigit() or piece.startswith(r"\frac") or re.search(r"(?:^| )d$", text)
            spaced = r"\mathit" in piece[:8] or bool(re.search(r"\\mathit\{[^{}]*\}(?:\^\*)?$", text))
            spaced = spaced or (at > 1 and factors[at - 2].is_Pow and factors[at - 2].exp == sp.S.Half)
            text += (r" \cdot " if joined else r" \, " if spaced else " ") * bool(text) + piece
        return text or "1"

    def _slashed(self, expr: sp.Expr) -> str:
        """For an exponent, where a built-up fraction would be too small to read."""
        if expr.is_Add:
            texts = [self._slashed(term) for term in ordered_terms(expr)]
            return texts[0] + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in texts[1:])
        if not (expr.is_Mul or expr.is_Rational):
            return str(self._print(expr))
        sign, above, below = self._signed(expr)
        if not below or any(isinstance(f, sp.log) for f in (*above, *below)):
            return str(self._print(expr))
        bottom = self._product(below)
        return f"{sign}{self._product(above)}/" + (bottom if len(below) == 1 else rf"\left({bottom}\right)")

    def _print_Rational(self, expr: sp.Rational) -> str:
        return str(super()._print_Rational(expr)).replace("- ", "-")

    def _print_Pow(self, expr: sp.Pow) -> str:
        base, power = expr.args
        if power == sp.S.Half:
            inside = self._print(base)
            return inside.removesuffix("^2") if is_square(base) else rf"\sqrt{{{inside}}}"
        if power.is_Rational and power < 0:
            return self._print_Mul(expr)
        if base.is_Function and power.is_Integer and not isinstance(base, sp.Piecewise):
            return str(self._print(base, exp=str(power)))
        text = self._print(base)
        plain = (
            (base.is_Symbol and "^" not in text)
            or base == sp.pi
            or (base.is_Integer and base >= 0)
            or isinstance(base, sp.Abs)
        )
        return (text if plain else rf"\left({text}\right)") + f"^{{{self._slashed(power)}}}"

    def _applied(self, name: str, args: tuple[sp.Basic, ...], exp: str | None) -> str:
        return name + f"^{{{exp}}}" * bool(exp) + rf"\left({', '.join(map(self.last, args))}\right)"

    def _print_log(self, expr: sp.Expr, exp: str | None = None) -> str:
        short = with_factorial(expr)
        return self._applied(r"\ln", expr.args, exp) if short is None else self._print_loggamma(short, exp)

    def _print_loggamma(self, expr: sp.Expr, exp: str | None = None) -> str:
        inside = self._applied(r"\Gamma", expr.args, None)
        return rf"\left(\ln {inside}\right)^{{{exp}}}" if exp else rf"\ln {inside}"

    def _print_Function(self, expr: sp.Expr, exp: str | None = None) -> str:
        name = type(expr).__name__
        if isinstance(expr, AppliedUndef):
            return str(self._do_exponent(self._applied(self._names(name), expr.args, None), exp))
        name = f"arc{name[1:]}" if name in ("asin", "acos", "atan") else name
        command = "\\" + name if name in OPERATORS else rf"\operatorname{{{escaped(name)}}}"
        return self._applied(command, expr.args, exp)

    def _print_Abs(self, expr: sp.Expr, exp: str | None = None) -> str:
        return rf"\left|{self._print(expr.args[0])}\right|" + f"^{{{exp}}}" * bool(exp)

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        if _is_indicator(expr):
            return rf"\mathbf{{1}}\{{{self._print(expr.args[0].cond)}\}}"
        tests = (r"\text{otherwise}" if c == sp.true else rf"\text{{if }} {self._print(c)}" for _, c in expr.args)
        rows = (f"{self._print(value)} & {test}" for (value, _), test in zip(expr.args, tests, strict=True))
        return r"\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}"

    def _print_Relational(self, expr: sp.Basic) -> str:
        """a < y in place of a − y < 0."""
        left, right = expr.args
        if right == 0 and left.is_Add and len(left.args) == 2:
            first, second = ordered_terms(left)
            if second.could_extract_minus_sign() and not first.could_extract_minus_sign():
                left, right = first, -second
        sign = {"==": "=", "!=": r"\ne", "<=": r"\le", ">=": r"\ge"}.get(expr.rel_op, expr.rel_op)
        return f"{self._print(left)} {sign} {self._print(right)}"

    def _print_And(self, expr: sp.And) -> str:
        """a < x and x < b as one chain."""
        parts = sorted(expr.args, key=sp.default_sort_key)
        if len(parts) == 2 and all(isinstance(part, sp.Lt | sp.Le | sp.Gt | sp.Ge) for part in parts):
            for first, second in (parts, parts[::-1]):
                if first.gts == second.lts:
                    low, high = ("<" if isinstance(part, sp.Lt | sp.Gt) else r"\le" for part in (first, second))
                    return f"{self._print(first.lts)} {low} {self._print(first.gts)} {high} {self._print(second.gts)}"
        return self._connected("and", parts)

    def _print_Or(self, expr: sp.Or) -> str:
        return self._connected("or", sorted(expr.args, key=sp.default_sort_key))

    def _connected(self, word: str, parts: list[sp.Basic]) -> str:
        texts = (self._print(p) if p.is_Relational else rf"\left({self._print(p)}\right)" for p in parts)
        return rf" \text{{ {word} }} ".join(texts)

    def _print_Integral(self, expr: sp.Integral) -> str:
        if any(len(limit) != 3 for limit in expr.limits):
            return str(super()._print_Integral(expr))
        text = self._bracketed(expr.function)
        for x, low, high in expr.limits:
            text = rf"\int_{{{self._slashed(low)}}}^{{{self._slashed(high)}}} {text} \, \mathrm{{d}}{self._print(x)}"
        return text

    def _print_MatrixBase(self, expr: sp.Matrix) -> str:
        rows = r" \\ ".join(" & ".join(map(self._slashed, row)) for row in expr.tolist())
        if expr.cols > 10:
            return rf"\left(\begin{{array}}{{{'c' * expr.cols}}} {rows} \end{{array}}\right)"
        return rf"\begin{{pmatrix}} {rows} \end{{pmatrix}}"

    def _print_Symbol(self, expr: sp.Symbol, style: str = "plain") -> str:
        return self._names(expr.name)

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
        if isinstance(expr, Dot) and is_square(expr):
            return False
        return (isinstance(expr, Loop) and not last) or bool(super()._needs_mul_brackets(expr, first, last))

    def _print(self, expr: Any, **options: Any) -> str:
        # SymPy lets Euler's constant print itself, as a γ that would be taken for the exponent.
        return r"\gamma_{\mathrm{E}}" if expr is sp.EulerGamma else str(super()._print(expr, **options))

    def _print_exp(self, expr: sp.Expr, exp: str | None = None) -> str:
        power = self._slashed(expr.args[0])
        if sp.count_ops(expr.args[0]) < 7 and not _TALL.search(_with_small_brackets(power)):
            return str(self._do_exponent(f"e^{{{power}}}", exp))
        return str(self._do_exponent(rf"\exp\left({self._print(expr.args[0])}\right)", exp))
