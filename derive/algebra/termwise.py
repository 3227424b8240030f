"""The expansion of integrals and sums, term by term.

An integral is cut where its integrand changes branch, and each piece is stretched onto fixed ends. A piece that closes
up at the point has polynomials for its terms. That each coefficient converges is for the caller to check.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cmp_to_key, reduce
from itertools import pairwise
from operator import add

import sympy as sp

from derive.algebra.branches import branch_switches, resolved
from derive.algebra.calculus import integral, summation
from derive.algebra.domain import Domain, Range
from derive.algebra.forms import shortest
from derive.algebra.power_series import Polynomial, Series
from derive.algebra.taylor import Expander
from derive.errors import Undecided
from derive.language.printing import display
from numeric.evaluate import values_at
from numeric.inert import Integral, Sum
from numeric.switches import factored, irreducible, solutions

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
        found = []
        for factor in irreducible(s for s in branch_switches(f) if self._is_own(s, v)):
            if (roots := solutions(factor, v)) is None:
                raise Undecided(f"the points where {display(factor)} = 0 cannot be solved for")
            found += [r for r in roots if not math.isnan(values_at(self.value(r), self.domain.samples(1), 5)[0])]
        return list(dict.fromkeys(found))

    def _piece(self, f: sp.Expr, v: sp.Symbol, a: sp.Expr, b: sp.Expr) -> Series:
        ends = [end for end in (a, b) if not end.is_infinite]
        middle = (a + b) / 2 if len(ends) == 2 else sp.Add(*ends) + int(b == sp.oo) - int(a == -sp.oo)
        f = resolved(f, lambda s: self.sign(s.xreplace({v: middle})) if self._is_own(s, v) else None)
        low, high = self.value(a), self.value(b)
        if len(ends) < 2:
            shift = sp.Add(*(end - self.value(end) for end in ends))
            return self._between(f.xreplace({v: v + shift}), Range(v, low, high))
        if self.vanishes(high - low):
            low, high = sp.S.Zero, sp.S.One
        stretch = (b - a) / (high - low)
        moved = f if (a, b) == (low, high) else f.xreplace({v: a + (v - low) * stretch})
        return self._between(moved, Range(v, low, high)) * self.series(stretch)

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

    def _between(self, f: sp.Expr, r: Range) -> Series:
        inner = replace(self, domain=self.domain + Domain((r,)), bound=self.bound | {r.variable})
        closable = self.wanted

        def total(degree: Fraction, p: Polynomial) -> Polynomial:
            nonlocal closable
            found = self.ring.of(sp.S.Zero)
            for shape, term in self.ring.split(p, self.steps).items():
                if shape.has(r.variable):
                    raise Undecided("the inputs and w − w* cannot be separated in its terms")
                if inner.vanishes(term):
                    continue
                value = self._total(term, r, degree <= closable)
                if isinstance(value, sp.Integral | sp.Sum):
                    # Later terms are only harder.
                    closable = min(closable, math.floor(degree))
                found += self.ring.of(shape) * self.ring.of(value)
            return found

        return inner.series(f).cut(self.reach).mapped(total)

    def _total(self, f: sp.Expr, r: Range, seek: bool) -> sp.Expr:
        v, (low, high, step) = r.variable, r.parts[0] if r.parts else (r.low, r.high, 0)
        if (low, high, step) == (0, 1, 0) and f.is_polynomial(v):
            terms = [term.as_independent(v, as_Add=False) for term in sp.Add.make_args(sp.expand_mul(f))]
            if all(power.as_base_exp()[0] in (v, 1) for _, power in terms):
                return sp.Add(*(c / (sp.degree(power, v) + 1) for c, power in terms))
        closed = (summation if step else integral)(f, v, low, high, self.domain) if seek else None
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
