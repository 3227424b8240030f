"""The integrands ρ exp(-E) and ρ E exp(-E) on one cell: bounds on their integrals, and a rule if they are analytic."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import sympy as sp
from flint import acb, arb

from numeric.rigorous.branches import X, branch, has_kinks, leading, plain, resolved, separated, steps
from numeric.rigorous.formula import Formula, floor_on, formula, sign_on
from numeric.rigorous.gauss import Rule, shortest_rule
from numeric.rigorous.intervals import INFINITY, ONE, ZERO, Interval, between, negated, plus, times
from numeric.rigorous.sides import crossing, halves, is_wide, split
from numeric.rigorous.tails import mass_bound

_STEEP = 100
"""A power of the density above this joins the exponent, where its pull against the energy is seen to cancel."""


def smoothed(f: sp.Expr, cell: Interval) -> sp.Expr:
    """The piece of f that holds on the cell. Simplifying it can bring out a new kink, as in √u²."""
    piece = plain(resolved(f, partial(sign_on, cell=cell), partial(floor_on, cell=cell)))
    return f if piece == f else smoothed(piece, cell)


def kink_in(f: sp.Expr, cell: Interval, bits: int) -> Interval | None:
    """A sliver of the cell that holds a kink of f."""
    for node in () if is_wide(cell) else sorted(f.atoms(branch, steps), key=sp.default_sort_key):
        switch = leading(node.args[0])[1] if isinstance(node, branch) else sp.sin(sp.pi * node.args[0], evaluate=False)
        if not has_kinks(switch) and (sliver := crossing(formula(switch).at, cell, bits)):
            return sliver
    return None


def _exp(x: arb) -> arb:
    """An upper bound on it."""
    value = ZERO if x == -INFINITY else x.exp()
    return value.upper() if value.is_finite() else INFINITY


@dataclass(frozen=True)
class Piece:
    """E is m × potential, give or take `blur`, and is at least `floor`. The density is split as weight × exp(lift)."""

    potential: sp.Expr
    density: sp.Expr
    m: sp.Expr
    floor: arb
    blur: arb = field(default_factory=arb, kw_only=True)

    def on(self, cell: Interval) -> Self:
        """Without the kinks that lie outside the cell."""
        potential, density = smoothed(self.potential, cell), smoothed(self.density, cell)
        same = (potential, density) == (self.potential, self.density)
        return self if same else replace(self, potential=potential, density=density)

    @cached_property
    def _density(self) -> sp.Expr:
        return separated(self.density)

    @cached_property
    def _energy(self) -> Formula:
        return formula(sp.Mul(self.m, separated(self.potential), evaluate=False))

    @cached_property
    def _parts(self) -> tuple[Formula, Formula, Formula]:
        """The weight, the lift, and the height E - lift."""
        weight, lift = sp.S.One, sp.S.Zero
        for factor in sp.Mul.make_args(self._density):
            base, power = factor.as_base_exp()
            if isinstance(factor, sp.exp):
                lift += power
            elif base.has(X) and power.is_Rational and abs(power) > _STEEP and formula(base).range(_ALL).low >= 0:
                lift += power * sp.log(base)
            else:
                weight *= factor
        return formula(weight), formula(lift), formula(sp.Add(self._energy.expression, -lift, evaluate=False))

    def values(self, x: arb) -> tuple[arb, arb]:
        weight, lift, _ = self._parts
        energy = self._energy.at(x)
        value = weight.at(x) * (lift.at(x) - energy).exp()
        return value, value * energy

    def _values_in_log(self, t: arb) -> list[arb]:
        x = t.exp()
        return [value * x for value in self.values(x)]

    @property
    def is_smooth(self) -> bool:
        return not (has_kinks(self.potential) or has_kinks(self.density))

    def energies(self, cell: Interval, tight: bool = False) -> Interval:
        """Without the blur."""
        return self._energy.tight_range(cell) if tight else self._energy.range(cell)

    def bounds(self, cell: Interval, tight: bool) -> tuple[arb, arb]:
        """On the absolute values of both integrals over the cell."""
        weight, lift, height = self._parts
        energy = self._energy.range(cell)
        if tight and not energy.high - energy.low < 4:
            energy = self._energy.tight_range(cell)
        blur = between(-self.blur, self.blur)
        energy = plus(energy, blur).meet(Interval(self.floor, INFINITY))
        if energy.low == INFINITY or self.density == 0:
            return ZERO, ZERO
        lifted = lift.range(cell)
        exponent = plus(lifted, negated(energy))
        if tight and not lifted.high - lifted.low < 4:
            exponent = exponent.meet(plus(negated(height.tight_range(cell)), blur))
        largest = times(Interval(ZERO, weight.range(cell).size), Interval(ZERO, _exp(exponent.high))).high
        mass = (largest * (cell.high - cell.low)).upper() if largest < INFINITY else INFINITY
        if is_wide(cell) and (tight or mass == INFINITY):
            tail = times(Interval(ZERO, mass_bound(self._density, cell)), Interval(ZERO, _exp(-energy.low)))
            mass = min(mass, tail.high)
        moment = times(Interval(ZERO, mass), Interval(ZERO, energy.size)).high
        if not energy.size < 2 * abs(energy.low) + 8:
            # |E| exp(-E) ≤ (|a| + 1) exp(-a) for every E ≥ a.
            prior = times(Interval(ZERO, formula(self._density).range(cell).size), _span(cell)).high
            prior = min(prior, mass_bound(self._density, cell)) if is_wide(cell) and prior == INFINITY else prior
            peak = times(Interval(ZERO, (abs(energy.low) + 1).upper()), Interval(ZERO, _exp(-energy.low)))
            moment = min(moment, times(Interval(ZERO, prior), peak).high) if energy.low.is_finite() else moment
        return mass, moment

    def _sizes(self, box: acb, log_box: acb | None = None) -> tuple[arb, arb] | None:
        weight, lift, height = self._parts
        size, lifted, energy = (f.analytic(box, log_box) for f in (weight, lift, self._energy))
        if size is None or lifted is None or energy is None:
            return None
        if energy.rad() > 4:
            energy = self._energy.tight(box, energy)
        depth = height.tight(box, energy - lifted) if lifted.rad() > 4 else energy - lifted
        bound = size.abs_upper() * _exp(((0 if log_box is None else log_box.real) - depth.real).upper())
        return (bound, bound * energy.abs_upper()) if bound.is_finite() else None

    def integrals(self, cell: Interval, tolerances: Sequence[arb], bits: int) -> list[arb] | None:
        """Within the tolerances, if a rule of moderate length, in x or in ln x, can be proved to do that."""
        found, blur = self._sharp_integrals(cell, tolerances, bits), self.blur * arb(0, 1)
        if found is None or self.blur.is_zero():
            return found
        # |E| ≤ E + 2 |least E|, so that the moment bounds its own change.
        least = min(ZERO, max(self._energy.range(cell).low, (self.floor - self.blur).lower()))
        (mass, moment), change = found, blur.expm1()
        return [mass + mass * change, moment + (moment - 2 * least * mass) * change + blur * mass * (1 + change)]

    def _sharp_integrals(self, cell: Interval, tolerances: Sequence[arb], bits: int) -> list[arb] | None:
        energy = self._energy.range(cell).ball
        if self.potential != 0 and energy.rad() * 2**bits < 1:
            # Far out in a heavy tail E has levelled off, though it may be wild just off the real line.
            level, prior = (-energy).exp(), Piece(sp.S.Zero, self.density, self.m, ZERO)
            mass = prior.integrals(cell, [tolerances[0] / level] * 2, bits)
            return mass and [mass[0] * level, mass[0] * level * energy]
        rule, in_log = self.rule(cell, tolerances, bits)
        return rule.apply(self._values_in_log if in_log else self.values) if rule else None

    def rule(self, cell: Interval, tolerances: Sequence[arb], bits: int) -> tuple[Rule | None, bool]:
        """And whether it is in ln x."""
        most = bits // 3 + 16
        straight = shortest_rule(self._sizes, *cell, tolerances, most)
        if cell.low > 0 and not cell.high < 2 * cell.low:
            ends, most = (end.log() for end in cell), straight.points // 2 if straight else most
            if curved := shortest_rule(lambda t: self._sizes(t.exp(), t), *ends, tolerances, most):  # type: ignore[call-arg]
                return curved, True
        return straight, False

    def parts(self, cell: Interval, bits: int) -> list[tuple[Self, Interval]]:
        """Cut closely round a kink or a needle if there is one, since bisection gains only a bit at a time."""
        if not self.is_smooth:
            sliver = kink_in(self.potential, cell, bits) or kink_in(self.density, cell, bits)
        else:
            sliver = None if is_wide(cell) else self._needle(cell)
        return [(self, part) for part in (split(cell, *sliver) if sliver else halves(cell))]

    def _needle(self, cell: Interval) -> Interval | None:
        width, (left, right) = cell.high - cell.low, map(self._energy.slope, cell)
        rise = min(-left.mid(), right.mid()) * width
        if not (left < 0 < right and rise > 2**24):
            return None
        return crossing(self._energy.slope, cell, int(float(rise.log()) * 0.72) - 6)


_ALL = Interval(ZERO, ONE)


def _span(cell: Interval) -> Interval:
    return Interval(ZERO, (cell.high - cell.low).upper())
