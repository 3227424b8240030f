"""Bounds on |f(y, h)| as y tends to an end, uniform in small h ≥ 0.

h is a wanderer that tends to 0. A bound that holds for every such function of y is uniform near the end: if it were
not, a sequence of worse and worse points would define a function for which it fails.
"""

from contextlib import suppress
from functools import cache

import sympy as sp

from derive.checker.calculus.cases import holds_always
from derive.checker.conditions import Condition, NonNegative
from derive.checker.limits.ranged.setting import NoMethod, Setting, is_integrable
from derive.checker.limits.scale import Unreal
from derive.errors import Undecided

_BOUNDED = (sp.sin, sp.cos, sp.tanh, sp.erf, sp.erfc, sp.atan, sp.asin, sp.acos)


class Majorants:
    """`upper` and `lower` give monomials, true up to a constant factor."""

    def __init__(self, at: Setting, y: sp.Symbol, end: sp.Expr, way: int, h: sp.Symbol) -> None:
        self.path, self.weight = at.towards(y, end, way)
        self.scale, self.y, self.h = self.path.scale, y, h
        self._small = {h: self.scale.wanderer("small", h)}
        self.upper = cache(self._upper)

    def eventually(self, condition: Condition) -> bool:
        return self._is_shown(condition) or bool(self.path.eventually(condition.xreplace(self._small)))

    def dominates(self, f: sp.Expr) -> bool:
        """Whether |f| is below one integrable function."""
        with suppress(Undecided, Unreal):
            if all(is_integrable(self.scale, self.upper(term) * self.weight) for term in sp.Add.make_args(f)):
                return True
        with suppress(Undecided, Unreal):
            return is_integrable(self.scale, self._tame(f) * self.weight)
        return False

    def _is_shown(self, condition: Condition) -> bool:
        y, facts = self.path.near()
        facts = facts.also(NonNegative(self.h), NonNegative(sp.Rational(1, 1000) - self.h))
        return holds_always(condition.xreplace({self.y: y}), facts)

    def _tame(self, f: sp.Expr) -> sp.Expr:
        return self.path.tame(f.xreplace(self._small))

    def _size(self, f: sp.Expr) -> sp.Expr:
        return sp.S.Zero if (lead := self.scale.lead(f)) is None else lead.monomial

    def _largest(self, sizes: list[sp.Expr]) -> sp.Expr:
        """Exponents that tend to 0 have no order, so they are bounded apart."""
        scale = self.scale
        powers = (factor.as_base_exp() for size in sizes for factor in sp.Mul.make_args(size))
        loose = {b for b, power in powers if scale.settled(power) != power}
        slack = sp.Mul(*(b ** scale.wanderer("small", (b, *sizes)) for b in sp.ordered(loose)))
        return self._size(sp.Add(*map(scale.settled, sizes))) * slack

    def _upper(self, f: sp.Expr) -> sp.Expr:
        if f.is_Mul:
            return sp.Mul(*map(self.upper, f.args))
        if f.is_Pow and not f.exp.has(self.y, self.h):
            side = self.scale.case.sign(f.exp)
            return (self.upper(f.base) if side >= 0 else self._lower(f.base)) ** f.exp
        if isinstance(f, sp.exp) and f.has(self.h):
            terms = sp.Add.make_args(sp.expand_mul(f.exp))
            f = sp.exp(sp.Add(*(u for u in terms if not (u.has(self.h) and self._is_shown(NonNegative(-u))))))
        with suppress(Undecided):
            return self._size(self._tame(f))
        if f.is_Add:
            return self._largest([self.upper(term) for term in f.args])
        if isinstance(f, _BOUNDED):
            return sp.S.One
        if isinstance(f, sp.exp | sp.cosh | sp.sinh):
            size, small = self.upper(f.args[0]), False
            with suppress(Undecided):
                small = self.scale.end(self._tame(f.args[0]) / size) == 0
            return self._size(self.scale.exp(self.scale.wanderer("small" if small else "bounded", f) * size))
        if isinstance(f, sp.log):
            sizes = (self.upper(f.args[0]), 1 / self._lower(f.args[0]))
            return self._size(1 + sp.Add(*(self._size(self.scale.log(u)) for u in sizes)))
        raise NoMethod

    def _lower(self, f: sp.Expr) -> sp.Expr:
        with suppress(Undecided):
            if self.scale.sign(tame := self._tame(f)):
                lead = self.scale.lead(tame, firm=True)
                assert lead is not None
                return lead.monomial
        if f.is_Mul:
            return sp.Mul(*map(self._lower, f.args))
        if f.is_Pow and f.exp.is_Rational:
            return 1 / self.upper(1 / f)
        if isinstance(f, sp.cosh):
            return sp.S.One
        if isinstance(f, sp.exp):
            return 1 / self.upper(sp.exp(-f.exp))
        for part in (f.as_independent(self.h, as_Add=True)[0], *f.args) if f.is_Add else ():
            with suppress(Undecided):
                if self.scale.sign(self._tame(part)) == 1 and self._is_shown(NonNegative(f - part)):
                    return self._lower(part)
        raise NoMethod
