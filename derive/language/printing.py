"""Expressions as text: in the model language, which reads back, and in Unicode for a terminal."""

from typing import Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE, precedence
from sympy.printing.str import StrPrinter

from derive.language.vectors import Dot, Loop, Total, split_place

_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_NAMES = {"Abs": "abs", "Max": "max", "Min": "min", "ceiling": "ceil"}


def formula(expression: sp.Basic) -> str:
    """In the model language."""
    return str(Language().doprint(expression))


def with_factorial(logarithm: sp.Expr) -> sp.Expr | None:
    """ln Γ(50) for the logarithm of 49!, which SymPy writes out in full."""
    (n,), k, product = logarithm.args, 1, 1
    while n.is_Integer and n > 10**20 and product < n.p:
        product *= (k := k + 1)
    return sp.loggamma(k + 1, evaluate=False) if k > 1 and product == n.p else None


def display(expression: sp.Basic) -> str:
    """For people: w* for w_star, √, superscripts, and products without a sign."""
    return str(_Unicode().doprint(expression)).replace("-", "−")


def ordered_terms(total: sp.Expr) -> list[sp.Expr]:
    """Terms as a person orders them: 1 - exp(...), w - w*, and never a minus sign first."""
    terms = total.as_ordered_terms()
    terms.sort(key=lambda term: term.could_extract_minus_sign())
    return list(terms)


def is_square(expression: sp.Basic) -> bool:
    """Whether it is the squared length of a vector."""
    return isinstance(expression, Dot) and expression.args[0] == expression.args[1]


class Language(StrPrinter):  # type: ignore[misc]
    def _as_ordered_terms(self, expr: sp.Expr, order: Any = None) -> list[sp.Expr]:
        return ordered_terms(expr)

    def _call(self, name: str, *args: Any) -> str:
        return f"{name}({', '.join(map(self._print, args))})"

    def _print_Function(self, expr: sp.Expr) -> str:
        name = type(expr).__name__
        return self._call(_NAMES.get(name, name), *expr.args)

    _print_LatticeOp = _print_Max = _print_Min = _print_Function

    def _print_Dummy(self, expr: sp.Dummy) -> str:
        return str(self._print_Symbol(expr))

    def _print_Dot(self, expr: Dot) -> str:
        return self._call("dot", *expr.args[:2])

    def _print_Sealed(self, expr: sp.Expr) -> str:
        return self._call("", *expr.args)

    def _print_Loop(self, expr: Loop) -> str:
        body, k, n = map(self._print, expr.args)
        return f"{expr.word}({body} for {k} in range({n}))"

    _print_Total = _print_Product = _print_Loop

    def _print_MatrixBase(self, expr: sp.Matrix) -> str:
        return f"[{', '.join('[' + ', '.join(map(self._print, row)) + ']' for row in expr.tolist())}]"

    def _print_Exp1(self, _: sp.Expr) -> str:
        return "exp(1)"

    def _print_EulerGamma(self, _: sp.Expr) -> str:
        return "(-polygamma(0, 1))"

    def _print_log(self, expr: sp.Expr) -> str:
        short = with_factorial(expr)
        return self._print_Function(expr) if short is None else self._print_loggamma(short)

    def _print_loggamma(self, expr: sp.Expr) -> str:
        return str(self._print(sp.log(sp.gamma(*expr.args, evaluate=False), evaluate=False)))

    def _print_Heaviside(self, expr: sp.Expr) -> str:
        return str(self._print(sp.Piecewise((1, expr.args[0] > 0), (0, True))))

    def _print_Pow(self, expr: sp.Pow, rational: bool = False) -> str:
        if expr.exp.is_Rational and expr.exp < 0:
            return "1/" + str(self.parenthesize(sp.Pow(expr.base, -expr.exp), PRECEDENCE["Mul"]))
        if expr.exp == sp.S.Half:
            return self._root(expr.base)
        return self._raised(self.parenthesize(expr.base, PRECEDENCE["Pow"]), expr.exp)

    def _root(self, base: sp.Expr) -> str:
        return self._call("sqrt", base)

    def _raised(self, base: str, exponent: sp.Expr) -> str:
        return f"{base}^{self.parenthesize(exponent, PRECEDENCE['Pow'])}"

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        (value, condition), *rest = expr.args
        if not rest:
            return str(self._print(value))
        return self._call("where", condition, value, sp.Piecewise(*rest, evaluate=False))

    def _print_Relational(self, expr: sp.Basic) -> str:
        return f"{self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)}"

    def _joined(self, word: str, expr: sp.Basic) -> str:
        parts = sorted(expr.args, key=sp.default_sort_key)
        return f" {word} ".join(self._print(p) if p.is_Relational else f"({self._print(p)})" for p in parts)

    def _print_And(self, expr: sp.And) -> str:
        return self._joined("and", expr)

    def _print_Or(self, expr: sp.Or) -> str:
        return self._joined("or", expr)

    def _print_Not(self, expr: sp.Not) -> str:
        return f"not ({self._print(expr.args[0])})"

    def _print_ITE(self, expr: sp.Basic) -> str:
        return str(self._print(expr.to_nnf(simplify=False)))

    def _print_Integral(self, expr: sp.Integral | sp.Sum) -> str:
        name, text = "summation" if isinstance(expr, sp.Sum) else "integrate", self._print(expr.function)
        for limit in expr.limits:
            text = f"{name}({text}, {self._call('', *limit)})"
        return str(text)

    _print_Sum = _print_Integral


class _Unicode(Language):
    def _print_Symbol(self, expr: sp.Symbol) -> str:
        stem, index = split_place(expr.name)
        stem = stem.removesuffix("_bar") + "\N{COMBINING MACRON}" if stem.endswith("_bar") else stem
        stem = stem.removesuffix("_star") + "*" if stem.endswith("_star") else stem
        return stem + (f"[{', '.join(map(str, index))}]" if index else "")

    def _print_Pi(self, _: sp.Expr) -> str:
        return "π"

    def _print_Infinity(self, _: sp.Expr) -> str:
        return "∞"

    def _print_NegativeInfinity(self, _: sp.Expr) -> str:
        return "-∞"

    def _print_Exp1(self, _: sp.Expr) -> str:
        return "e"

    def _print_EulerGamma(self, _: sp.Expr) -> str:
        return "γ_E"

    def _print_log(self, expr: sp.Expr) -> str:
        return self._call("ln", *expr.args)

    def _print_gamma(self, expr: sp.Expr) -> str:
        return self._call("Γ", *expr.args)

    def _print_acos(self, expr: sp.Expr) -> str:
        return self._call("arccos", *expr.args)

    def _print_polygamma(self, expr: sp.Expr) -> str:
        order, x = expr.args
        return self._call("ψ" + "′" * int(order), x) if order in range(3) else self._call("polygamma", order, x)

    def _print_Abs(self, expr: sp.Expr) -> str:
        return f"|{self._print(expr.args[0])}|"

    def _print_Dot(self, expr: Dot) -> str:
        u, v, _ = expr.args
        return f"|{self._print(u)}|²" if u == v else "·".join(self.parenthesize(f, PRECEDENCE["Add"]) for f in (u, v))

    def _print_Loop(self, expr: Loop) -> str:
        (body, k, n), sign = expr.args, "Σ" if isinstance(expr, Total) else "Π"
        return f"{sign}[{self._print(k)} = 0, {n - 1}] {self.parenthesize(body, PRECEDENCE['Add'])}"

    _print_Total = _print_Product = _print_Loop

    def _print_Mul(self, expr: sp.Mul) -> str:
        if expr.could_extract_minus_sign() and expr.as_coeff_Mul()[0] < 0:
            coefficient, rest = expr.as_coeff_Mul()
            positive = rest if coefficient == -1 else sp.Mul(-coefficient, *sp.Mul.make_args(rest), evaluate=False)
            return "-" + str(self.parenthesize(positive, PRECEDENCE["Add"]))
        above, below = [], []
        for factor in expr.as_ordered_factors():
            if factor.is_Rational:
                above += [sp.Integer(factor.p)] * (factor.p != 1)
                below += [sp.Integer(factor.q)] * (factor.q != 1)
            elif factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
                below.append(sp.Pow(factor.base, -factor.exp))
            else:
                above.append(factor)
        top, bottom = (" ".join(self.parenthesize(f, PRECEDENCE["Mul"]) for f in part) for part in (above, below))
        return (top or "1") + ("" if not below else f"/{bottom}" if len(below) == 1 else f"/({bottom})")

    def parenthesize(self, item: sp.Basic, level: int, strict: bool = False) -> str:
        loosest = PRECEDENCE["Mul" if is_square(item) else "Add"]
        crowded = isinstance(item, Dot | Loop | sp.Integral | sp.Sum) and level > loosest
        return f"({self._print(item)})" if crowded else str(super().parenthesize(item, level, strict))

    def _root(self, base: sp.Expr) -> str:
        if is_square(base):
            return f"|{self._print(base.args[0])}|"
        bare = base.is_Atom and precedence(base) > PRECEDENCE["Mul"]
        return f"√{self._print(base)}" if bare else f"√({self._print(base)})"

    def _raised(self, base: str, exponent: sp.Expr) -> str:
        return base + str(exponent).translate(_RAISED) if exponent.is_Integer else super()._raised(base, exponent)

    def _print_Relational(self, expr: sp.Basic) -> str:
        sign = {"<=": "≤", ">=": "≥", "!=": "≠", "==": "="}.get(expr.rel_op, expr.rel_op)
        return f"{self._print(expr.lhs)} {sign} {self._print(expr.rhs)}"

    def _print_Integral(self, expr: sp.Integral | sp.Sum) -> str:
        text = self.parenthesize(expr.function, PRECEDENCE["Add"])
        for variable, low, high in (map(self._print, limit) for limit in expr.limits):
            if isinstance(expr, sp.Sum):
                text = f"Σ[{variable} = {low}, {high}] {text}"
            else:
                text = f"∫[{low}, {high}] {text} d{variable}"
        return str(text)

    _print_Sum = _print_Integral
