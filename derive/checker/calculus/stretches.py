"""A range of integration cut into open stretches, on each of which the integrand is real and analytic.

A function that is continuous on a stretch and has no zero there keeps one sign. So each kink, pole and branch point is
dealt with from the inside out: all zeros of its argument are listed, and the stretch is cut at any that lie within it.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise
from math import prod
from typing import TypeVar

import sympy as sp
from sympy.core.relational import Relational

from derive.checker import conditions as are
from derive.checker.balls import ball
from derive.checker.calculus.cases import NeedsSign, holds_always, known_sign, nonnegative, sign_if_known, whole
from derive.checker.calculus.zeros import zeros
from derive.checker.facts import Facts
from derive.checker.terms import Undefined, written
from derive.errors import Undecided

T = TypeVar("T")
_MOST_STRETCHES = 130
_ENTIRE = (sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.tanh, sp.atan, sp.asinh, sp.erf, sp.erfc, sp.erfi, sp.Si)
_POSITIVE_WHERE_ANALYTIC: dict[type, Callable[[sp.Expr], list[sp.Expr]]] = {
    **dict.fromkeys((sp.log, sp.gamma, sp.loggamma, sp.polygamma, sp.besselk, sp.Ci), lambda u: [u]),
    **dict.fromkeys((sp.asin, sp.acos, sp.atanh), lambda u: [1 - u, 1 + u]),
    **dict.fromkeys((sp.acosh, sp.zeta), lambda u: [u - 1]),
    **dict.fromkeys((sp.factorial, sp.harmonic), lambda u: [u + 1]),
    sp.LambertW: lambda u: [u + 1 / sp.E],
}


class Cut(Undecided):
    """A sign changes, or may change, at this point inside the stretch."""

    def __init__(self, point: sp.Expr) -> None:
        super().__init__(f"it must be split at {written(point)}")
        self.point = point


class Stretch:
    """low < x < high, where low < high at every point of the facts. The facts are about the parameters alone."""

    def __init__(self, x: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> None:
        self.x, self.low, self.high, self.facts = x, low, high, facts
        self._signs: dict[sp.Expr, int] = {}
        self._smooth: dict[sp.Expr, sp.Expr] = {}

    @property
    def ends(self) -> tuple[sp.Expr, sp.Expr]:
        return self.low, self.high

    @property
    def inside(self) -> Facts:
        gaps = (self.x - self.low, self.high - self.x)
        return self.facts.also(*(are.Positive(gap) for gap in gaps if not gap.has(sp.oo, -sp.oo)))

    @property
    def point(self) -> sp.Expr:
        if self.low == -sp.oo:
            return sp.S.Zero if self.high == sp.oo else self.high - 1
        return self.low + 1 if self.high == sp.oo else (self.low + self.high) / 2

    def __str__(self) -> str:
        return f"({written(self.low)}, {written(self.high)})"

    def contains(self, point: sp.Expr) -> bool:
        gaps = [gap for gap in (point - self.low, self.high - point) if not gap.has(sp.oo, -sp.oo)]
        if any(sign_if_known(gap, self.facts) in (-1, 0) for gap in gaps):
            return False
        if any(sign_if_known(gap, self.facts) is None and nonnegative(-gap, self.facts) for gap in gaps):
            return False
        return all(known_sign(gap, self.facts) > 0 for gap in gaps)

    def sign(self, e: sp.Expr) -> int:
        """The one sign that e has throughout. Raises `Cut` if it has a zero inside."""
        if e not in self._signs:
            self._signs[e] = self._sign(self.smooth(e))
        return self._signs[e]

    def _sign(self, e: sp.Expr) -> int:
        if not e.has(self.x):
            return known_sign(e, self.facts)
        if e.is_Mul:
            return prod(map(self.sign, e.args))
        if isinstance(e, sp.exp | sp.cosh | sp.erfc | sp.gamma | sp.besselk):
            return 1
        if e.is_Pow and (e.exp.is_Integer or self.sign(e.base) > 0):
            return self.sign(e.base) if e.exp.is_Integer and e.exp % 2 else abs(self.sign(e.base))
        if e.is_Add and (sign := self._sign_of_all_terms(e)):
            return sign
        if e.free_symbols != {self.x} and e.diff(self.x).has(self.x) and (seen := sign_if_known(e, self.inside)):
            return seen
        try:
            roots = zeros(e, self.x, self.ends, self.facts)
            for root in roots or ():
                if self.contains(root):
                    raise Cut(root)
            if roots is not None:
                return known_sign(e.xreplace({self.x: self.point}), self.facts)
        except NeedsSign:
            if (known := sign_if_known(e, self.inside)) is None:
                raise
            return known
        if (known := sign_if_known(e, self.inside)) is None:
            raise Undecided(f"the zeros of {written(e)} on {self} are not known")
        return known

    def _sign_of_all_terms(self, total: sp.Expr) -> int:
        """The sign that is plain from those of its terms, or 0."""
        found = set()
        for term in total.args:
            scale, core = term.as_independent(self.x, as_Add=False)
            square = core.is_Pow and core.exp.is_Integer and core.exp % 2 == 0
            try:
                found.add((known_sign(scale, self.facts) * (1 if square else self.sign(core)), square))
            except Undecided:
                return 0
        signs = {sign for sign, _ in found}
        return signs.pop() if len(signs) == 1 and not all(square for _, square in found) else 0

    def smooth(self, e: sp.Expr) -> sp.Expr:
        """The formula without kinks that e is here, proved real and analytic. Raises `Cut` where it is not."""
        if not e.has(self.x) or e == self.x:
            return e
        if e not in self._smooth:
            found = self._smooth[e] = self._without_kink(e)
            self._smooth.setdefault(found, found)
        return self._smooth[e]

    def _without_kink(self, e: sp.Expr) -> sp.Expr:
        if isinstance(e, sp.Piecewise):
            for branch, test in e.args:
                if self._passes(test):
                    return self.smooth(branch)
            raise Undecided(f"no branch applies on {self}")
        args = [self.smooth(arg) for arg in e.args]
        u = args[-1]
        if isinstance(e, sp.Abs | sp.sign):
            return self.sign(u) * (u if isinstance(e, sp.Abs) else sp.S.One)
        if isinstance(e, sp.Max | sp.Min):
            way = 1 if isinstance(e, sp.Max) else -1
            return reduce(lambda a, b: a if way * self.sign(a - b) >= 0 else b, args)
        if isinstance(e, sp.floor | sp.ceiling):
            return self._floor(u) if isinstance(e, sp.floor) else -self._floor(-u)
        if any(arg.has(self.x) for arg in args):
            self._require_analytic(e, args)
        if args == list(e.args):
            return e
        # SymPy may bring a kink back, as in sqrt(x²).
        return self.smooth(e.func(*args))

    def _require_analytic(self, e: sp.Expr, args: list[sp.Expr]) -> None:
        u = args[-1]
        if e.is_Add or e.is_Mul or isinstance(e, _ENTIRE):
            return
        if e.is_Pow and not u.has(self.x) and whole(u, self.facts):
            fine = nonnegative(u, self.facts) or self.sign(args[0]) != 0
        elif e.is_Pow:
            fine = self.sign(args[0]) > 0
        elif isinstance(e, sp.tan | sp.cot):
            fine = self.sign(sp.cos(u) if isinstance(e, sp.tan) else sp.sin(u)) != 0
        elif isinstance(e, sp.Ei):
            fine = self.sign(u) != 0
        elif any(arg.has(self.x) for arg in args[:-1]):
            fine = False
        elif isinstance(e, sp.besseli | sp.besselj):
            fine = whole(args[0], self.facts) or self.sign(u) > 0
        else:
            parts = _POSITIVE_WHERE_ANALYTIC.get(type(e))
            fine = parts is not None and all(self.sign(part) > 0 for part in parts(u))
        if not fine:
            raise Undecided(f"{written(e)} is not known to be smooth on {self}")

    def _floor(self, u: sp.Expr) -> sp.Expr:
        if not u.has(self.x):
            return sp.floor(u)
        there = u.xreplace({self.x: self.point})
        if there.free_symbols or not (value := ball(there)).is_finite():
            raise Undecided(f"the steps of floor({written(u)}) on {self} are not known")
        n = sp.Integer(int(value.mid().floor().unique_fmpz()))
        if self.sign(u - n) < 0 or self.sign(n + 1 - u) <= 0:
            raise Undecided(f"the steps of floor({written(u)}) on {self} are not known")
        return n

    def _passes(self, test: sp.Basic) -> bool:
        if isinstance(test, Relational):
            return bool(test.func(self.sign(test.lhs - test.rhs), 0))
        if isinstance(test, sp.And | sp.Or):
            return (all if isinstance(test, sp.And) else any)(map(self._passes, test.args))
        if isinstance(test, sp.Not):
            return not self._passes(test.args[0])
        if isinstance(test, sp.ITE):
            return self._passes(test.args[1 if self._passes(test.args[0]) else 2])
        return bool(test)

    def meets(self, condition: are.Condition) -> bool:
        """Whether it holds throughout or fails throughout."""
        if not condition.has(self.x):
            if holds_always(condition, self.facts):
                return True
            if holds_always(condition.negated(), self.facts):
                return False
        if isinstance(condition, are.AllOf):
            return all(map(self.meets, condition.args))
        if isinstance(condition, are.AnyOf):
            return self._meets_any(condition)
        if isinstance(condition, are.Not):
            return not self.meets(condition.args[0])
        if type(condition) in are.SIGNS:
            return self.sign(condition.args[0]) in are.SIGNS[type(condition)]
        if isinstance(condition, are.Whole) and (u := self.smooth(condition.args[0])).has(self.x):
            return self.sign(u - self._floor(u)) == 0
        if isinstance(condition, are.Whole) and whole(u, self.facts):
            return True
        raise Undecided(f"the integrand is not shown to be defined on {self}")

    def _meets_any(self, condition: are.Condition) -> bool:
        doubts: list[Undecided] = []
        for option in condition.args:
            try:
                if self.meets(option):
                    return True
            except Undecided as doubt:
                doubts.append(doubt)
        if doubts:
            raise next((doubt for doubt in doubts if isinstance(doubt, Cut)), doubts[0])
        return False

    def cut_for(self, work: Callable[["Stretch"], T]) -> Iterator[tuple["Stretch", T]]:
        """Stretches from left to right, cut as often as `work` asks, each with its result."""
        waiting = [self]
        for _ in range(2 * _MOST_STRETCHES):
            if not waiting:
                return
            stretch = waiting.pop()
            try:
                found = work(stretch)
            except Cut as cut:
                for high, low in pairwise((stretch.high, cut.point, stretch.low)):
                    waiting.append(Stretch(self.x, low, high, self.facts))
                    waiting[-1]._signs |= stretch._signs
            else:
                yield stretch, found
        raise Undecided("it has too many kinks or poles")

    def pieces(self, f: sp.Expr, needs: are.Condition) -> list[tuple["Stretch", sp.Expr]]:
        """Raises `Undefined` if the needs of f fail on a whole stretch."""

        def work(stretch: Stretch) -> sp.Expr:
            if not stretch.meets(needs):
                raise Undefined(f"the integrand has no real value on {stretch}")
            return stretch.smooth(f)

        return list(self.cut_for(work))
