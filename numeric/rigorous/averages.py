"""The average of F = -ln Z and of its slope over a continuous w*, for a potential that is never negative.

On a cell of w*, Z is a finite sum with a proved error. Where that sum keeps to a half-plane on an ellipse, ln Z is
analytic there, and Gauss–Legendre applies. Near the ends it is enough that 0 ≤ slope ≤ F, and that Z is at least
what any one stretch of w gives.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import sympy as sp
from flint import acb, arb

from numeric.effort import Budget
from numeric.problem import Axis
from numeric.rigorous.branches import exchanged, has_kinks, plain, separated
from numeric.rigorous.families import Family, Member, Scheme, family, meetings, scheme
from numeric.rigorous.formula import constant, formula, holding
from numeric.rigorous.gauss import shortest_rule
from numeric.rigorous.intervals import FUNCTIONS, INFINITY, ONE, ZERO, Interval, times
from numeric.rigorous.partition import integrals
from numeric.rigorous.pieces import Piece, kink_in, smoothed
from numeric.rigorous.sides import WHOLE, charts, cuts_of, halves, is_wide, kinks_and_valleys, split
from numeric.rigorous.tails import mass_bound
from numeric.switches import Switches

_MOST_INNER_CELLS = 120


def averaged(
    potential: sp.Expr, axis: Axis, star: Axis, marks: Switches, m: sp.Expr, bits: int, budget: Budget
) -> tuple[arb, arb]:
    """Over the density of `star` alone."""
    outer = kinks_and_valleys(sp.S.Zero, star, meetings(potential, axis, marks))
    pieces = []
    for place, stretch in charts(cuts_of(star, outer)):
        inner = family(potential, axis, marks, {star.variable: exchanged(place)})
        pieces.append(_Truths(inner, plain(star.density).xreplace({star.variable: place}) * stretch, m, budget))
    # Starting from 1 makes the tolerance absolute where F is small.
    value, slope = integrals(pieces, [ONE, ZERO], bits)
    return value - 1, slope


@dataclass
class _Truths:
    """One side of the range of w*. Its `density` is in x, and its `inner` integrands call the same variable t.

    The inner rule of a cell is `kept` for its parts.
    """

    inner: Family
    density: sp.Expr
    m: sp.Expr
    budget: Budget
    kept: Scheme | None = None

    @property
    def is_smooth(self) -> bool:
        return not has_kinks(self.density)

    def on(self, cell: Interval) -> "_Truths":
        with holding(cell):
            sides = tuple((smoothed(u, WHOLE), smoothed(density, WHOLE)) for u, density in self.inner.sides)
        return replace(self, inner=replace(self.inner, sides=sides), density=smoothed(self.density, cell))

    def values(self, x: arb) -> tuple[arb, arb]:
        return ZERO, ZERO

    def parts(self, cell: Interval, bits: int) -> list[tuple["_Truths", Interval]]:
        sliver = kink_in(self.density, cell, bits)
        return [(self, part) for part in (split(cell, *sliver) if sliver else halves(cell))]

    def _members(self, cell: Interval) -> Iterator[Member]:
        nodes: list[tuple[Member, arb, arb]] = []
        return (Member(u, density, self.m, ZERO, cell, self.budget, nodes) for u, density in self.inner.sides)

    def _mass(self, cell: Interval) -> arb:
        return Piece(sp.S.Zero, self.density, self.m, ZERO).bounds(cell, tight=True)[0]

    def bounds(self, cell: Interval, tight: bool) -> tuple[arb, arb]:
        if not tight or not self.inner.is_ordered(cell):
            return (ZERO, ZERO) if self.density == 0 else (INFINITY, INFINITY)
        bound = times(Interval(ZERO, self._mass(cell)), Interval(ZERO, self._largest(cell))).high
        if bound == INFINITY and cell.low.is_zero():
            bound = min(self._by_jensen(*side, cell) for side in self.inner.sides)
        return bound, bound

    def _largest(self, cell: Interval) -> arb:
        """A bound on F: m times the largest potential, or what a stretch about as wide as the peak gives."""
        size, bounds, tops = max(constant(self.m).high, ONE), [], []
        with holding(cell):
            for member in self._members(cell):
                self.budget.spend(30 * member.length)
                tops.append(member.energies(WHOLE).high)
                for end in (ONE, size.rsqrt().mid(), (1 / size).mid()):
                    own = member.on(stretch := Interval(end / 2, end))
                    least = FUNCTIONS["log"](formula(separated(own.density)).range(stretch)).low
                    if least.is_finite() and (top := own.energies(stretch).high).is_finite():
                        bounds.append((top - least - (end / 2).log()).upper())
        return max(min([max(tops), *bounds]), ZERO)

    def _by_jensen(self, potential: sp.Expr, density: sp.Expr, cell: Interval) -> arb:
        """In a tail of w*, F has no bound. But F ≤ ln 2 + the mean of E - ln ρ over the far half of an inner side."""
        half = Interval(ONE / 2, ONE)
        with holding(cell):
            potential, density = smoothed(potential, half), smoothed(density, half)
        terms = [sp.log(2), self.m * potential]
        for base, power in (factor.as_base_exp() for factor in sp.Mul.make_args(separated(density))):
            terms.append(power * sp.log(base))
        if density == 0 or sp.Tuple(*terms).has(sp.oo, sp.I):
            return INFINITY
        with holding(half):
            return sum((mass_bound(separated(self.density * exchanged(term)), cell) for term in terms), ZERO).upper()

    def integrals(self, cell: Interval, tolerances: Sequence[arb], bits: int) -> list[arb] | None:
        if is_wide(cell) or not self.inner.is_ordered(cell) or not (mass := self._mass(cell)).is_finite():
            return None
        wanted = max(int(float((mass / tolerances[0]).log()) * 1.45), 0) + 6
        self.kept = self.kept or scheme(self._members(cell), cell, ZERO, wanted, _MOST_INNER_CELLS + 2 * wanted)
        if (found := self.kept) is None:
            return None
        rule = shortest_rule(partial(self._sizes, found), *cell, tolerances, bits // 3 + 16)
        if rule is None or (sums := self._on_box(found, acb(cell.ball))) is None:
            return None
        least, (error, moment_error) = sums[0].real.lower() - found.errors[0], found.errors
        if not mass * error < 16 * tolerances[0] * least:
            self.kept = None
            return None
        self.budget.spend(found.cost * rule.points)
        density, slope = formula(separated(self.density)), (sums[1] / sums[0]).abs_upper()

        def values(t: arb) -> list[arb]:
            total, moment = found.sums(t)
            return [-density.at(t) * total.log(), density.at(t) * moment / total]

        shifts = error / least, (moment_error + slope * error) / least
        return [total + mass * shift * arb(0, 1) for total, shift in zip(rule.apply(values), shifts, strict=True)]

    def _on_box(self, found: Scheme, box: acb) -> tuple[acb, acb] | None:
        self.budget.spend(5 * found.cost)
        return found.on_box(box)

    def _sizes(self, found: Scheme, box: acb) -> tuple[arb, arb] | None:
        density = formula(separated(self.density)).analytic(box)
        if density is None or (sums := self._on_box(found, box)) is None or not sums[0].real > 0:
            return None
        size, least, most = density.abs_upper(), sums[0].real.lower(), sums[0].abs_upper()
        return size * (max(abs(least.log()).upper(), abs(most.log()).upper()) + 2), size * sums[1].abs_upper() / least
