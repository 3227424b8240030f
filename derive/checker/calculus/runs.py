"""A range of whole numbers, cut into runs on each of which a term has one formula."""

from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp

from derive.checker.balls import ball
from derive.checker.calculus.cases import holds_always, known_sign, nonnegative, sign_if_known, whole
from derive.checker.calculus.inner import INFINITE
from derive.checker.conditions import NonNegative, from_boolean
from derive.checker.facts import Facts
from derive.checker.terms import written
from derive.errors import Undecided
from numeric.switches import factored

INDEX = sp.Dummy("j", integer=True, nonnegative=True)
"""It counts the terms of a run from 0."""
_KINKS = (sp.Abs, sp.sign, sp.Min, sp.Max, sp.Piecewise)
_MOST_CUTS = 4


class Run(NamedTuple):
    """low ≤ k ≤ high. The facts are about the parameters alone."""

    k: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    facts: Facts

    @property
    def inside(self) -> Facts:
        gaps = (self.k - self.low, self.high - self.k)
        return self.facts.also(*(NonNegative(gap) for gap in gaps if not gap.has(*INFINITE)))

    @property
    def count(self) -> sp.Expr:
        return sp.oo if self.low == -sp.oo or self.high == sp.oo else sp.expand(self.high - self.low + 1)

    def is_empty(self) -> bool:
        """Raises `NeedsSign` if it may or may not be."""
        if self.low == sp.oo or self.high == -sp.oo:
            return True
        return nonnegative(-self.count, self.facts) or known_sign(self.count, self.facts) <= 0

    def from_zero(self, f: sp.Expr) -> Iterator[tuple["Run", sp.Expr]]:
        """The same terms on runs of `INDEX` that start at 0."""
        if self.low == -sp.oo and self.high == sp.oo:
            yield from self._replace(low=sp.S.Zero).from_zero(f)
            yield from self._replace(high=-sp.S.One).from_zero(f)
        else:
            place = self.high - INDEX if self.low == -sp.oo else self.low + INDEX
            yield Run(INDEX, sp.S.Zero, self.count - 1, self.facts), f.xreplace({self.k: place})

    def pieces(self, f: sp.Expr, cuts: int = _MOST_CUTS) -> list[tuple["Run", sp.Expr]]:
        """Runs that are not empty, each with the term there, free of kinks."""
        if self.is_empty():
            return []
        if self.count == 1:
            return [(self, f.xreplace({self.k: self.low}))]
        while (kink := self._innermost_kink(f)) is not None:
            formula, switch = self._chosen(kink)
            if formula is None:
                if not cuts:
                    raise Undecided("its terms change their formula too often")
                return [piece for part in self._cut(switch) for piece in part.pieces(f, cuts - 1)]
            f = f.xreplace({kink: formula})
        return [(self, f)]

    def _innermost_kink(self, f: sp.Expr) -> sp.Expr | None:
        for node in sp.postorder_traversal(f):
            if node.has(self.k) and (isinstance(node, _KINKS) or (node.is_Pow and node.base == 0)):
                return node
            if isinstance(node, sp.binomial) and self._starts_late(*node.args):
                return node
        return None

    def _starts_late(self, top: sp.Expr, bottom: sp.Expr) -> bool:
        """Whether the binomial coefficient is 0 on a part of the run, as its top is still below its bottom."""
        if not (top.has(self.k) and top.is_integer and bottom.is_integer and nonnegative(top, self.inside)):
            return False
        return not nonnegative(top - bottom, self.inside)

    def _chosen(self, kink: sp.Expr) -> tuple[sp.Expr | None, sp.Expr]:
        """Its formula on the whole run, or None; and the switch that decides it."""
        first = kink.args[0]
        if isinstance(kink, sp.Piecewise):
            test = from_boolean(first[1])
            if holds_always(test, self.inside):
                return first[0], first
            if holds_always(test.negated(), self.inside):
                return sp.Piecewise(*kink.args[1:]) if kink.args[1:] else sp.nan, first
            switches = (c.args[0] for c in test.atomic())
            return None, next((s for s in switches if sign_if_known(s, self.inside) is None), sp.S.Zero)
        if isinstance(kink, sp.binomial):
            gap = first - kink.args[1]
            return sp.S.Zero if sign_if_known(gap, self.inside) == -1 else None, gap
        if isinstance(kink, sp.sign | sp.Pow):
            sign = sign_if_known(switch := kink.args[-1], self.inside)
            return None if sign is None else kink.func(*kink.args[:-1], sp.Integer(sign)), switch
        other = -first if isinstance(kink, sp.Abs) else kink.func(*kink.args[1:])
        switch = other - first if isinstance(kink, sp.Min) else first - other
        return first if nonnegative(switch, self.inside) else other if nonnegative(
            -switch, self.inside
        ) else None, switch

    def _cut(self, switch: sp.Expr) -> list["Run"]:
        """Before the root of a linear switch, at it, and after it."""
        if not switch.is_polynomial(self.k) or not (slope := switch.diff(self.k)).is_number or slope == 0:
            raise Undecided(f"the sign of {written(switch)} is not known for each term")
        root = factored(self.k - switch / slope)
        if root.is_number and (below := ball(sp.floor(root, evaluate=False))).is_integer():
            root = sp.Integer(int(below.unique_fmpz()))
        if not whole(root, self.facts):
            raise Undecided(f"it is not known between which terms {written(switch)} changes its sign")
        for gap in (root - self.low, self.high - root):
            if not nonnegative(gap, self.facts) and known_sign(gap, self.facts) < 0:
                raise Undecided(f"the sign of {written(switch)} is not known for each term")
        ends = ((self.low, root - 1), (root, root), (root + 1, self.high))
        return [self._replace(low=low, high=high) for low, high in ends]
