"""The functions of w through which a formula depends on w. Where they agree for w and w*, so does the formula."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import sympy as sp

from numeric.switches import branching

_MOST_TERMS = 120
ONE_TO_ONE = (sp.exp, sp.log, sp.tanh, sp.sinh, sp.atan, sp.asinh, sp.atanh, sp.asin, sp.acos, sp.erf, sp.erfc)


def separated(f: sp.Expr, w: frozenset[sp.Symbol], expand: bool = True) -> dict[sp.Expr, sp.Expr]:
    """f as Σ η(w) T, by T. Each T is 1, or holds other variables; it holds w too only if it cannot be separated."""
    others = f.free_symbols - w
    if not others or not f.free_symbols & w:
        return {f: sp.S.One} if others else {sp.S.One: f}
    result: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    if f.is_Add:
        for term in f.args:
            for shape, eta in separated(term, w, expand).items():
                result[shape] += eta
        return _scaled(result)
    is_power = f.is_Pow and f.exp.is_Integer and 1 < f.exp <= 6 and f.base.is_Add and expand
    if f.is_Mul or is_power:
        first, rest = f.as_two_terms() if f.is_Mul else (f.base, f.base ** (f.exp - 1))
        left, right = separated(first, w, expand), separated(rest, w, expand)
        if len(left) * len(right) <= _MOST_TERMS:
            for a, x in left.items():
                for b, y in right.items():
                    result[a * b] += x * y
            return _scaled(result)
    if isinstance(f, sp.exp) and expand:
        own, mixed = f.exp.expand(power_exp=False, multinomial=False).as_independent(*others, as_Add=True)
        return {sp.exp(mixed): sp.exp(own)}
    return {f: sp.S.One}


def _scaled(terms: dict[sp.Expr, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
    """With constants moved out of the shapes, and sums of shapes taken apart."""
    result: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for shape, eta in terms.items():
        for term in sp.Add.make_args(shape):
            scale, core = (
                term.as_independent(*term.free_symbols, as_Add=False) if term.free_symbols else (term, sp.S.One)
            )
            result[core] += scale * eta
    return {shape: eta for shape, eta in result.items() if eta != 0}


def features(formulas: Iterable[sp.Basic], w: frozenset[sp.Symbol], expand: bool) -> list[sp.Expr]:
    """Functions of w alone that between them fix all the formulas."""
    return list(dict.fromkeys(eta for f in formulas for eta in _features(f, w, expand) if eta.free_symbols))


def _features(f: sp.Basic, w: frozenset[sp.Symbol], expand: bool) -> Iterator[sp.Expr]:
    if not f.free_symbols & w:
        return
    if not isinstance(f, sp.Expr) or (isinstance(f, sp.Piecewise) and not f.free_symbols <= w):
        for part in branching(f) or f.args:
            yield from _features(part, w, expand)
        return
    for shape, eta in separated(f, w, expand).items():
        yield core(eta)
        for factor in sp.Mul.make_args(shape):
            for arg in factor.args if factor == f or not factor.is_Add else [factor]:
                yield from _features(arg, w, expand)


def core(f: sp.Expr) -> sp.Expr:
    """The simplest function of which f is a one-to-one function."""
    while variables := f.free_symbols:
        inner = f.as_independent(*variables, as_Add=f.is_Add)[1] if f.is_Add or f.is_Mul else f
        if isinstance(f, ONE_TO_ONE) or (f.is_Pow and not f.exp.free_symbols and not f.exp.is_even):
            inner = f.args[0]
        elif f.is_Pow and not f.base.free_symbols:
            inner = f.exp
        elif f.is_Pow and f.exp.is_even and f.exp != 2:
            inner = f.base**2
        elif f.is_Add and inner == f:
            inner = f.as_content_primitive()[1]
            inner = -inner if inner.could_extract_minus_sign() else inner
        if inner == f:
            break
        f = inner
    return f
