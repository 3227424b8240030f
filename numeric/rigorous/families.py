"""An inner integral ∫f(x, t) dx, as one finite sum Σ w f(x, t) whose error is proved at every real t of a cell.

The tails are dealt with here, on the real line. The sum is a formula in t, which the outer integral may take off it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import sympy as sp
from flint import acb, arb, ctx

from numeric.effort import Budget, Noisy
from numeric.evaluate import Point
from numeric.problem import Axis
from numeric.rigorous.branches import T, X, exchanged, has_kinks, plain, separated
from numeric.rigorous.formula import Formula, Vanishing, constant, formula, holding, sign_on
from numeric.rigorous.intervals import ZERO, Interval
from numeric.rigorous.partition import Unbounded, integrals
from numeric.rigorous.pieces import Piece, smoothed
from numeric.rigorous.sides import WHOLE, charts, kinks_and_valleys
from numeric.switches import Switches, is_small, projected, solutions

_BOUND, _RULE, _NODE = 8.0, 10.0, 0.5
"""Nominal microseconds for one step of a formula: on a cell, in the search for a rule, and at a node."""

_TYPICAL = sp.Rational(613, 1013)


@dataclass(frozen=True)
class Family:
    """The sides of an inner integral along one side of the outer one. Its `cuts` move with t, and so may cross."""

    sides: tuple[tuple[sp.Expr, sp.Expr], ...]
    cuts: tuple[sp.Expr, ...]

    def is_ordered(self, cell: Interval) -> bool:
        gaps = (exchanged(b - a) for a, b in pairwise(self.cuts) if a != -sp.oo and b != sp.oo)
        return all(sign_on(smoothed(gap, cell), cell) == 1 for gap in gaps)


def meetings(potential: sp.Expr, axis: Axis, marks: Switches) -> Switches:
    """Functions of the outer variable that vanish where two cuts meet."""
    return projected(kinks_and_valleys(potential, axis, marks), axis.variable, (axis.low, axis.high))


def family(potential: sp.Expr, axis: Axis, marks: Switches, outer: Point, carried: sp.Basic | None = None) -> Family:
    """`outer` gives the outer variable in t. An atom is a side on which nothing depends on x.

    Each side has the potential and the density, or in place of the potential whatever is to be `carried`.
    """

    def in_t(f: sp.Expr) -> sp.Expr:
        return plain(f).xreplace(outer)

    def typical(cut: sp.Expr) -> Interval:
        return constant(cut.xreplace({T: _TYPICAL}))

    cuts, high, u, density = [in_t(axis.low)], in_t(axis.high), in_t(carried or potential), in_t(axis.density)
    found = (solutions(switch, axis.variable) for switch in kinks_and_valleys(potential, axis, marks))
    roots = sorted({in_t(root) for each in found for root in each or ()} or {sp.S.Zero}, key=sp.default_sort_key)
    for root in sorted((root for root in roots if not root.has(sp.I)), key=lambda root: typical(root).low):
        if typical(cuts[-1]).high < typical(root).low and typical(root).high < typical(high).low:
            cuts.append(root)
    cuts = [*cuts, *[sp.S.Zero] * (cuts == [-sp.oo] and high == sp.oo), high] if density != 0 else []
    places = [(place, density.xreplace({axis.variable: place}) * stretch) for place, stretch in charts(cuts)]
    places += [(in_t(place), in_t(mass)) for place, mass in axis.atoms]
    return Family(tuple((u.xreplace({axis.variable: place}), mass) for place, mass in places), tuple(cuts))


@dataclass(frozen=True)
class Member(Piece):
    """A piece for every t in `span`. It notes the nodes of its rules, and sums them at the middle t alone."""

    span: Interval
    budget: Budget
    nodes: list[tuple["Member", arb, arb]] = field(repr=False)

    @cached_property
    def _energy(self) -> Formula:
        return self._times_m(self.potential)

    @cached_property
    def _drift(self) -> Formula:
        """∂E/∂t."""
        return self._times_m(_derivative(self.potential, T))

    @cached_property
    def _order(self) -> int:
        """How many derivatives in x vanish at 0, up to two."""
        order, f = 0, self.potential
        while f.has(T) and not has_kinks(f) and order < 2 and self._is_zero_at_origin(f):
            order, f = order + 1, _derivative(f, X)
        return order

    def _times_m(self, f: sp.Expr) -> Formula:
        return _times(self.m, f, self._order, ctx.prec)

    def _is_zero_at_origin(self, f: sp.Expr) -> bool:
        with holding(self.span):
            value = _at_origin(f)
            return not value.has(sp.nan, sp.zoo, sp.oo, -sp.oo) and _is_zero(smoothed(value, WHOLE))

    @cached_property
    def length(self) -> int:
        return 8 + len(self._energy) + sum(map(len, self._parts[:2]))

    def bounds(self, cell: Interval, tight: bool) -> tuple[arb, arb]:
        self.budget.spend(_BOUND * self.length)
        return super().bounds(cell, tight)

    def values(self, x: arb) -> tuple[arb, arb]:
        with holding(self.span.ball.mid()):
            return super().values(x)

    def at(self, x: arb) -> tuple[Any, Any]:
        """At whatever t is held, be it a series."""
        return super().values(x)

    def on_box(self, x: arb, t: acb) -> tuple[acb, acb] | None:
        """The same on a box of t, or None unless it is analytic there."""
        with holding(t):
            weight, lift, energy = (f.analytic(acb(x)) for f in (*self._parts[:2], self._energy))
            if weight is None or lift is None or energy is None:
                return None
            drift = self._drift.analytic(acb(x)) if energy.rad() > 0.125 else None
        if drift is not None:
            # The mean value form, since t occurs in terms that nearly cancel.
            with holding(centre := t.real.mid()):
                energy = min(energy, self._energy.at(x) + drift * (t - centre), key=acb.rad)
        value = weight * (lift - energy).exp()
        return value, value * energy

    def integrals(self, cell: Interval, tolerances: Sequence[arb], bits: int) -> list[arb] | None:
        self.budget.spend(_RULE * self.length)
        rule, in_log = self.rule(cell, tolerances, bits)
        if rule is None:
            return None
        self.budget.spend(_NODE * self.length * rule.points)
        self.nodes.extend((self, x.exp(), w * x.exp()) if in_log else (self, x, w) for x, w in rule.nodes())
        return rule.apply(self._values_in_log if in_log else self.values)


@lru_cache(maxsize=256)
def _times(m: sp.Expr, f: sp.Expr, order: int, _: int) -> Formula:
    product = sp.Mul(m, separated(f), evaluate=False)
    return Vanishing(product, order, m * f.diff(X, order)) if order else formula(product)


@lru_cache(maxsize=256)
def _derivative(f: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    return f.diff(variable)


@lru_cache(maxsize=256)
def _at_origin(f: sp.Expr) -> sp.Expr:
    return plain(f.xreplace({X: sp.S.Zero}))


@lru_cache(maxsize=256)
def _is_zero(f: sp.Expr) -> bool:
    return bool(f == 0 or (is_small(f, 200) and not has_kinks(f) and sp.cancel(sp.expand(f)) == 0))


@dataclass(frozen=True)
class Scheme:
    """Nodes with their weights, and how far the two sums may be from the two integrals."""

    nodes: list[tuple[Member, arb, arb]]
    errors: list[arb]

    @property
    def cost(self) -> float:
        return _NODE * sum(member.length for member, _, _ in self.nodes)

    def sums(self, t: arb) -> tuple[arb, arb]:
        mass = moment = ZERO
        with holding(t):
            for member, x, weight in self.nodes:
                value, energy = member.at(x)
                mass, moment = mass + weight * value, moment + weight * energy
        return mass, moment

    def on_box(self, box: acb) -> tuple[acb, acb] | None:
        """None unless they are analytic there."""
        mass = moment = acb(0)
        for member, x, weight in self.nodes:
            if (values := member.on_box(x, box)) is None:
                return None
            mass, moment = mass + weight * values[0], moment + weight * values[1]
        return mass, moment


def scheme(members: Iterator[Member], span: Interval, scale: arb, bits: int, most_cells: int) -> Scheme | None:
    """To about 2^-bits of the integral, or of `scale` if that is larger. None if the span is too wide for that."""
    first, *rest = members
    try:
        with holding(span):
            sums = integrals([first, *rest], [scale, ZERO], bits, most_cells)
    except (Unbounded, Noisy):
        return None
    return Scheme(first.nodes, [total.rad() for total in sums])
