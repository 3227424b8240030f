"""|f| within constant factors, as a sum of products of powers of polynomials."""

from dataclasses import dataclass
from itertools import product

import sympy as sp

from derive.algebra.domain import Domain
from derive.errors import Undecided
from derive.language.printing import display
from numeric.stable import sigmoid

Term = tuple[tuple[sp.Expr, sp.Rational], ...]
"""Π |polynomial|^power."""

_MOST_TERMS = 400
_INVERSES = {
    sp.exp: sp.log,
    sp.log: sp.exp,
    sp.tanh: sp.atanh,
    sp.sinh: sp.asinh,
    sp.atan: sp.tan,
    sp.asinh: sp.sinh,
    sp.erf: sp.erfinv,
    sigmoid: lambda p: sp.log(p / (1 - p)),
}
_ENTIRE = (sp.exp, sp.tanh, sp.sinh, sp.cosh, sp.sin, sp.cos, sp.atan, sp.asinh, sp.erf, sp.Abs, sigmoid)


def raised(terms: list[Term], power: sp.Expr) -> list[Term]:
    return [tuple((f, k * power) for f, k in term) for term in terms]


def written(terms: list[Term]) -> sp.Expr:
    return sp.Add(*(sp.Mul(*((f if k.is_even else sp.Abs(f, evaluate=False)) ** k for f, k in term)) for term in terms))


def unpacked(f: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """(c, s, g) with f = c + s g, for numbers c and s."""
    shift, rest = f.as_independent(*f.free_symbols, as_Add=True)
    scale, inner = rest.as_independent(*f.free_symbols, as_Add=False)
    if inner.is_Pow and inner.exp == -1 and isinstance(inner.base - 1, sp.exp):
        inner = sigmoid(-(inner.base - 1).exp)
    return shift, scale, inner


@dataclass
class Sizes:
    """The constants hold on each compact part of the closed domain.

    `fades` records that far away, |f| may fall below the terms by more than any power of the distance.
    """

    domain: Domain
    fades: bool = False

    def of(self, f: sp.Expr, poles: bool = False) -> list[Term]:
        """With `poles`, a power may be negative."""
        if not f.free_symbols:
            return [] if f == 0 else [()]
        if isinstance(f, sp.Abs):
            return self.of(f.args[0], poles)
        if f.is_Mul:
            choices = [self.of(factor, poles) for factor in f.args]
            if sp.prod(map(len, choices)) <= _MOST_TERMS:
                return [sum(choice, ()) for choice in product(*choices)]
        if f.is_Pow and f.exp.is_Rational:
            if f.exp < 0 and self._is_unit(f.base):
                self.fades |= not (f.base.is_polynomial() or self._is_bounded(f.base))
                return [()]
            terms = self.of(f.base, poles)
            if f.exp > 0 or (poles and len(terms) == 1):
                return raised(terms, f.exp)
        if (f.is_Add or isinstance(f, sp.Max)) and all(map(self._is_nonnegative, f.args)):
            try:
                return [term for part in f.args for term in self.of(part, poles)]
            except Undecided:
                pass
        if f.is_polynomial():
            if any(c.is_number for c in f.atoms(sp.NumberSymbol, sp.Function, sp.Pow)):
                f = sp.factor_terms(f).as_independent(*f.free_symbols, as_Add=False)[1]
            return [((f, sp.S.One),)]
        if self._is_unit(f):
            low, high = self.domain.enclosure(f)
            self.fades |= low <= 0 <= high
            return [()]
        if f.is_Add and (merged := sp.factor_terms(sp.together(f))).is_Mul and merged.as_coeff_Mul()[1].is_Mul:
            return self.of(merged, poles)
        if (inner := self._unwrapped(f)) is not None:
            return self.of(inner, poles)
        raise Undecided(f"{display(f)[:80]} is not within constant factors of any polynomial that could be found")

    def _is_nonnegative(self, f: sp.Expr) -> bool:
        scale, rest = f.as_coeff_Mul()
        is_root = scale > 0 and rest.is_Pow and rest.exp.is_Rational and not rest.exp.is_Integer
        return bool(is_root or f.is_nonnegative or (not f.is_polynomial() and self.domain.nonnegative(f)))

    def _is_bounded(self, f: sp.Expr) -> bool:
        return bool(max(map(abs, self.domain.enclosure(f))) < sp.oo)

    def _is_unit(self, f: sp.Expr) -> bool:
        """Continuous and never 0 on the closed domain."""
        low, high = self.domain.enclosure(f)
        if isinstance(f, sp.exp | sigmoid) or (f.is_Pow and self.domain.enclosure(f.base)[0] > 0):
            low = 1
        return bool(low > 0 or high < 0) and self._is_continuous(f)

    def _is_continuous(self, f: sp.Expr) -> bool:
        if f.is_Symbol or not f.free_symbols:
            return True
        if isinstance(f, sp.log | sp.gamma) or (f.is_Pow and not (f.exp.is_number and f.exp > 0)):
            low, high = self.domain.enclosure(f.args[0])
            if not (low > 0 or (high < 0 and f.is_Pow and f.exp.is_Integer)):
                return False
        elif not (f.is_Add or f.is_Mul or f.is_Pow or isinstance(f, (*_ENTIRE, sp.Max, sp.Min))):
            return False
        return all(map(self._is_continuous, f.args))

    def _is_steady(self, f: sp.Expr) -> bool:
        """A monotone function, with a slope that is neither 0 nor infinite, of something continuous."""
        is_root = f.is_Pow and f.exp.is_Rational and self.domain.enclosure(f.base)[0] > 0
        return bool(type(f) in _INVERSES or is_root) and self._is_continuous(f)

    def _unwrapped(self, f: sp.Expr) -> sp.Expr | None:
        """u - v from F(u) - F(v), and u² from 1 - cos u."""
        shift, scale, g = unpacked(f)
        level = -shift / scale
        if g.is_Add and len(g.args) == 2 and shift == 0:
            (_, first, u), (_, second, v) = map(unpacked, g.args)
            if first == -second and u.func == v.func and u.args[1:] == v.args[1:] and all(map(self._is_steady, (u, v))):
                self.fades |= not (self._is_bounded(u.args[0]) or self._is_bounded(v.args[0]))
                return u.args[0] - v.args[0]
        if self._is_steady(g) and not (isinstance(g, sp.atan) and abs(level) >= sp.pi / 2):
            known = [node.args[0] for node in level.atoms(g.func) if not g.is_Pow and g.func(*node.args) == level]
            root = known[0] if known else level ** (1 / g.exp) if g.is_Pow else _INVERSES[g.func](level)
            return g.args[0] - root if root.is_real and root.is_finite and (level > 0 or not g.is_Pow) else None
        for function, value, power, reach in ((sp.sin, 0, 1, 3.14), (sp.tan, 0, 1, 1.57), (sp.cos, 1, 2, 6.28)):
            if isinstance(g, function) and level == value and max(map(abs, self.domain.enclosure(g.args[0]))) < reach:
                return g.args[0] ** power
        return g.args[0] ** 2 if isinstance(g, sp.cosh) and level == 1 and self._is_continuous(g) else None
