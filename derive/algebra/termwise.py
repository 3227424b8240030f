"""The expansion of integrals and sums, term by term.

An integral is cut where its integrand changes branch, and each piece is stretched onto fixed ends. A piece that closes
up at the point has Beta integrals for its terms. That each coefficient converges is for the caller to check.

Where a singular point closes in on an end, as both ends of a moving support do, the terms diverge there. The expansion
is then matched: split the integral at a distance Λ from the end, with gap ≪ Λ ≪ 1, expand the outer part as it stands,
and the inner layer in z = distance/gap. Λ must cancel between the two, so each gives only its finite part, and the
layer's ln(Λ/gap) leaves a logarithm of the gap.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cmp_to_key, reduce
from itertools import pairwise
from operator import add

import sympy as sp

from derive.algebra.branches import branch_switches, resolved, singular_switches
from derive.algebra.calculus import integral, summation
from derive.algebra.domain import Domain, Range
from derive.algebra.finite_parts import FiniteParts
from derive.algebra.forms import shortest
from derive.algebra.power_series import Polynomial, Series
from derive.algebra.taylor import Expander
from derive.errors import Undecided
from derive.language.printing import display
from numeric.evaluate import values_at
from numeric.inert import Integral, Sum, nesting
from numeric.switches import factored, irreducible, singular, solutions

_MOST_TERMS_WRITTEN_OUT = 32


@dataclass(frozen=True)
class Termwise(Expander):
    """Closed forms are sought for the terms up to the degree `wanted`."""

    wanted: int = 0

    def integral(self, node: sp.Integral | sp.Sum) -> Series:
        f, ((v, low, high),) = node.function, node.limits
        if isinstance(node, sp.Sum):
            return self._summed(f, v, low, high)
        low, high = (resolved(end, self.sign) for end in (low, high))
        if self._order(low, high) >= 0:
            return Series({})
        inside = (root for root in self._roots(f, v) if self._order(low, root) < 0 and self._order(root, high) < 0)
        cuts = [low, *sorted(inside, key=cmp_to_key(self._order)), high]
        return reduce(add, (self._piece(f, v, a, b) for a, b in pairwise(cuts) if self._order(a, b)))

    def _order(self, a: sp.Expr, b: sp.Expr) -> int:
        return int(sp.sign(a - b)) if (a - b).is_infinite else self.sign(a - b)

    def _is_own(self, switch: sp.Expr, v: sp.Symbol) -> bool:
        """Not one of an inner integral."""
        return bool({v} <= switch.free_symbols <= {v, *self.moves, *self.domain.variables})

    def _roots(self, f: sp.Expr, v: sp.Symbol) -> list[sp.Expr]:
        found: list[sp.Expr] = []
        for factor in irreducible(s for s in branch_switches(f) if self._is_own(s, v)):
            if (roots := solutions(factor, v)) is None:
                raise Undecided(f"the points where {display(factor)} = 0 cannot be solved for")
            found += filter(self._is_real, roots)
        return list(dict.fromkeys(found))

    def _is_real(self, root: sp.Expr) -> bool:
        """Asking for the signs cuts the domain wherever the answer could change, so one point of it then tells."""
        for node in sp.postorder_traversal(root):
            signs = [self.sign(s) for s in singular(node) if not (node.is_Pow and node.exp.is_Integer)]
            if signs == [-1] and isinstance(node, sp.Pow | sp.log):
                return False
        return not math.isnan(values_at(self.value(root), self.domain.samples(1), 5)[0])

    def _piece(self, f: sp.Expr, v: sp.Symbol, a: sp.Expr, b: sp.Expr) -> Series:
        ends = [end for end in (a, b) if not end.is_infinite]
        middle = (a + b) / 2 if len(ends) == 2 else sp.Add(*ends) + int(b == sp.oo) - int(a == -sp.oo)
        f = resolved(f, lambda s: self.sign(s.xreplace({v: middle})) if self._is_own(s, v) else None)
        low, high = self.value(a), self.value(b)
        if len(ends) < 2:
            shift = sp.Add(*(end - self.value(end) for end in ends))
            return self._matched(f.xreplace({v: v + shift}), Range(v, low, high))
        closes = self.vanishes(high - low)
        low, high = (sp.S.Zero, sp.S.One) if closes else (low, high)
        stretch = (b - a) / (high - low)
        moved, r = f if (a, b) == (low, high) else f.xreplace({v: a + (v - low) * stretch}), Range(v, low, high)
        return (self._between(moved, r, divergent=True) if closes else self._matched(moved, r)) * self.series(stretch)

    def _matched(self, f: sp.Expr, r: Range) -> Series:
        """Over a range that stays open, with the layer at each end that a singular point closes in on."""
        ends = [(end, side) for end, side in ((r.low, 1), (r.high, -1)) if not end.is_infinite]
        gaps = ((end, side, self._gap(f, r.variable, end, side)) for end, side in ends)
        layers = [self._layer(f, r.variable, end, side, gap) for end, side, gap in gaps if gap is not None]
        # A layer without terms, as where a density falls faster than any power, leaves the outer ones convergent.
        return reduce(add, filter(None, layers), self._between(f, r, any(layers)))

    def _gap(self, f: sp.Expr, v: sp.Symbol, end: sp.Expr, side: int) -> sp.Expr | None:
        """How far beyond the end a singular point lies that reaches it at w*. One step of Newton's method will do."""
        for factor in irreducible(s for s in singular_switches(f) if self._is_own(s, v)):
            height, slope = (g.xreplace({v: end}) for g in (factor, factor.diff(v)))
            if not factor.has(v) or not self.vanishes(self.value(height)) or not self.sign(height):
                continue
            if self.vanishes(self.value(slope)) or self.sign(gap := factored(side * height / slope)) < 0:
                raise Undecided("√P is singular at a point that moves with w, in a way that is not covered")
            return gap
        return None

    def _layer(self, f: sp.Expr, v: sp.Symbol, end: sp.Expr, side: int, gap: sp.Expr) -> Series | None:
        z = sp.Dummy("z", positive=True)
        inner = self._inside(Range(z, sp.S.Zero, sp.oo))
        parts = cache(FiniteParts(z, self.vanishes, lambda g, top: Integral(g, (z, 0, top))).to_infinity)
        terms = (inner.series(f.xreplace({v: end + side * gap * z})) * self.series(gap)).cut(self.reach)
        if not terms.terms and terms.reach >= self.reach:
            return None
        constant, slope = (inner._integrated(terms, z, lambda g, _, k=k: parts(g)[k]) for k in (0, 1))  # type: ignore[misc]
        return constant + (slope * self.series(sp.log(gap))).scaled(-1) if slope.terms else constant

    def _summed(self, f: sp.Expr, k: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Series:
        roots = self._roots(f, k)
        if low.has(*self.moves) or high.has(*self.moves) or not all(root.is_Rational for root in roots):
            raise Undecided("the range of a sum in Δ moves with w")
        if not roots:
            return self._between(f, Range(k, low, high).on_integers())
        last = sp.Min(sp.floor(max(roots)), high)
        if not (last - low).is_Integer or last - low > _MOST_TERMS_WRITTEN_OUT:
            raise Undecided("a sum in Δ changes its form too far from its first term")
        head = sp.Add(*(f.xreplace({k: low + i}) for i in range(last - low + 1)))
        tail = resolved(f, lambda s: self.sign(s.xreplace({k: last + 1})) if self._is_own(s, k) else None)
        rest = Series({}) if last == high else self._between(tail, Range(k, sp.Max(last + 1, low), high).on_integers())
        return self.series(head) + rest

    def _inside(self, r: Range) -> "Termwise":
        return replace(self, domain=self.domain + Domain((r,)), bound=self.bound | {r.variable})

    def _between(self, f: sp.Expr, r: Range, divergent: bool = False) -> Series:
        """With `divergent`, the terms may have powers of the distance to an end, and each gives its finite part."""
        closable = self.wanted

        def total(term: sp.Expr, degree: Fraction) -> sp.Expr:
            nonlocal closable

            def convergent(g: sp.Expr, top: sp.Expr) -> sp.Expr:
                return self._total(g, Range(r.variable, sp.S.Zero, top), degree <= closable)

            if divergent:
                value = FiniteParts(r.variable, self.vanishes, convergent).between(term, r.low, r.high)
            else:
                value = self._total(term, r, degree <= closable)
            if nesting(value):
                # Later terms are only harder.
                closable = min(closable, math.floor(degree))
            return value

        inner = self._inside(r)
        return inner._integrated(inner.series(f).cut(self.reach), r.variable, total)

    def _integrated(self, s: Series, v: sp.Symbol, total: Callable[[sp.Expr, Fraction], sp.Expr]) -> Series:
        """With each coefficient, a function of v, replaced by its total."""

        def replaced(degree: Fraction, p: Polynomial) -> Polynomial:
            found = self.ring.of(sp.S.Zero)
            for shape, term in self.ring.split(p, self.steps).items():
                if shape.has(v):
                    raise Undecided("the inputs and w − w* cannot be separated in its terms")
                if not self.vanishes(term):
                    found += self.ring.of(shape) * self.ring.of(total(term, degree))
            return found

        return s.mapped(replaced)

    def _total(self, f: sp.Expr, r: Range, seek: bool) -> sp.Expr:
        v, (low, high, step) = r.variable, r.parts[0] if r.parts else (r.low, r.high, 0)
        closed = (summation if step else integral)(f, v, low, high, self.domain) if seek else None
        if closed is None and seek and step and low.is_Integer and 0 < low <= _MOST_TERMS_WRITTEN_OUT:
            # The tail of a sum that is known from 0 on.
            whole, head = summation(f, v, sp.S.Zero, high, self.domain), (f.xreplace({v: sp.S(k)}) for k in range(low))
            closed = None if whole is None else whole - sp.Add(*head)
        return (
            (Sum if step else Integral)(shortest(f, _factored_in_exponentials(f)), (v, low, high))
            if closed is None
            else closed
        )


def _factored_in_exponentials(f: sp.Expr) -> sp.Expr:
    """With exp(k u) taken for a power of exp(u), which brings the derivatives of a sigmoid over one line."""
    units: dict[sp.Expr, sp.Symbol] = {}
    powers = {}
    for node in f.atoms(sp.exp):
        k, u = node.exp.as_coeff_Mul()
        powers[node] = units.setdefault(sp.exp(sp.sign(k) * u / k.q), sp.Dummy(positive=True)) ** abs(k.p)
    return factored(f.xreplace(powers)).xreplace({z: unit for unit, z in units.items()})
