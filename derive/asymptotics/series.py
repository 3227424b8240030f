"""The series of Δ in h = w − w*, to any order.

Each side of a kink is expanded on its own, and the two are then joined into powers of h and |h|. Where the branch
depends on w*, or on several components of h at once, the series has cases.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import sympy as sp

from derive.algebra.branches import cells, on
from derive.algebra.domain import Domain, Point, Range
from derive.algebra.forms import compact, distributed, shortest, with_split_logs
from derive.algebra.power_series import Ring
from derive.algebra.rank import vanishes_at
from derive.algebra.taylor import Fork
from derive.algebra.termwise import Termwise
from derive.asymptotics.coordinates import Coordinates
from derive.errors import Undecided
from derive.model.laws import Continuous
from derive.model.scalars import Variable
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import values_at
from numeric.inert import nesting
from numeric.switches import factored

_MOST_CASES = 64
_MOST_NESTING = 2
_WORK = 1e6

Terms = dict[tuple[Fraction, sp.Expr], sp.Expr]
"""Coefficients, by degree and by shape. A shape is a function of the steps h and their sizes |h|."""


@dataclass(frozen=True)
class Case:
    """The terms hold for w* in `stars`, and for those w at which each of `switches` is positive."""

    stars: Domain
    switches: tuple[sp.Expr, ...]
    terms: Terms


@dataclass(frozen=True)
class Axis:
    """One parameter. `side` is ±1 if w* lies on an edge of its range, and otherwise 0."""

    w: sp.Symbol
    star: sp.Expr
    h: sp.Symbol
    size: sp.Symbol
    side: int


class DeltaSeries:
    """Up to the degree `order`, with the terms of up to one degree more, which tell the size of the remainder."""

    def __init__(self, given: Coordinates, order: int) -> None:
        self.model, self.star, self.meanings, self.order = given.model, given.star, given.meanings, order
        self.domain = Domain(tuple(map(self._range, self.model.parameters, self.model.domain.ranges)))
        if not self.model.uses_truth and not (self.allows(self.star) and vanishes_at(given.delta, self.star)):
            raise Undecided(
                "the potential is not 0 at the point of expansion, which is the origin unless --at moves it"
            )
        self.held = {w.symbol: self.star[w.symbol] for w in self.model.parameters if not self._spread(w)}
        if len(self.held) == len(self.model.parameters):
            raise Undecided("the prior is discrete here, so w cannot come near w*")
        self.delta = given.delta.xreplace(self.held)
        if nesting(self.delta) > _MOST_NESTING:
            raise Undecided(f"Δ nests {nesting(self.delta)} integrals, too many for a series to be checked against")
        self.axes = [self._axis(w) for w in self.model.symbols if w not in self.held and self.delta.has(w)]
        if not self.axes:
            raise Undecided("near w*, Δ does not change with w")
        self._formula = self.delta if given.closed is None else given.closed.xreplace(self.held)
        self.method = "term by term under the integral or sum" if nesting(self._formula) else "from its closed form"

    def _spread(self, w: Variable) -> list[Continuous]:
        """The parts of its prior with a density, but for those that are known to lie away from w*."""

        def reaches(part: Continuous) -> bool:
            gaps = (gap.xreplace(self.star) for gap in (w.symbol - part.low, part.high - w.symbol) if gap != sp.oo)
            return not any(gap.is_number and Domain().sign(gap) == -1 for gap in gaps)

        return [part for part in w.parts if isinstance(part, Continuous) and reaches(part)]

    def _range(self, w: Variable, whole: Range) -> Range:
        """Without the atoms of a parameter that also has a density."""
        spans = tuple((part.low, part.high, sp.S.Zero) for part in self._spread(w))
        if not spans or not whole.parts:
            return whole
        return Range(w.symbol, *spans[0][:2]) if len(spans) == 1 else replace(whole, parts=spans)

    def allows(self, point: Point) -> bool:
        return all(Domain().sign(gap.xreplace(point)) in (0, 1) for gap in self.domain.gaps())

    def _axis(self, w: sp.Symbol) -> Axis:
        walls = (g for g in self.domain.gaps() if g.free_symbols == {w} and g.xreplace(self.star) == 0)
        side = next((int(g.diff(w)) for g in walls if g.diff(w) in (1, -1)), 0)
        return Axis(w, self.star[w], sp.Dummy("h", real=True), sp.Dummy("size", positive=True), side)

    @cached_property
    def stars(self) -> Domain:
        """Of w*."""
        return Domain(tuple(r.substituted(self.star) for r in self.domain.ranges if self.star[r.variable].is_Symbol))

    @cached_property
    def cases(self) -> list[Case]:
        return self._cases(self.stars, {axis: axis.side for axis in self.axes}, {})

    def _cases(self, stars: Domain, sides: dict[Axis, int], signs: dict[sp.Expr, int]) -> list[Case]:
        try:
            return [Case(stars, tuple(side * s for s, side in signs.items()), self._terms(stars, sides, signs))]
        except Fork as fork:
            switch = fork.switch
        if axis := next((axis for axis in self.axes if axis.h == switch), None):
            found = self._both_sides(axis, *(self._cases(stars, sides | {axis: side}, signs) for side in (1, -1)))
        elif switch.has(*(axis.w for axis in self.axes)):
            found = [case for side in (1, -1) for case in self._cases(stars, sides, signs | {switch: side})]
        elif switch.free_symbols <= set(stars.variables):
            found = []
            for cell in cells(stars, switch):
                if not (sign := Domain().sign(switch.xreplace(cell.samples(1, seed=7)[0]))):
                    raise Undecided("the prior could not be cut where Δ changes its form")
                found += self._cases(cell.given(sign * switch), sides, signs)
        else:
            raise Undecided("a branch of Δ depends on w − w* in a way that could not be taken apart")
        if len(found) > _MOST_CASES:
            raise Undecided(f"it would have more than {_MOST_CASES} cases")
        shown = [{key: c for key, c in case.terms.items() if key[0] <= self.order} for case in found]
        if all(terms == shown[0] for terms in shown):
            # The later terms of any case serve only to size the remainder.
            terms = {key: c for case in found for key, c in case.terms.items()}
            return [Case(stars, tuple(side * s for s, side in signs.items()), terms)]
        return found

    def _both_sides(self, axis: Axis, above: list[Case], below: list[Case]) -> list[Case]:
        if [(c.stars.ranges, c.switches) for c in above] == [(c.stars.ranges, c.switches) for c in below]:
            return [
                replace(a, terms=_joined(axis, a.terms, b.terms, a.stars, self.order))
                for a, b in zip(above, below, strict=True)
            ]
        halves = ((1, above), (-1, below))
        return [replace(c, switches=(side * (axis.w - axis.star), *c.switches)) for side, half in halves for c in half]

    def _terms(self, stars: Domain, sides: dict[Axis, int], signs: dict[sp.Expr, int]) -> Terms:
        moves = {a.w: (a.star, side * a.size if side else a.h) for a, side in sides.items()}
        steps = (
            Range(a.size, sp.S.Zero, sp.S.One) if side else Range(a.h, -sp.S.One, sp.S.One) for a, side in sides.items()
        )
        domain, reach = stars + Domain(tuple(steps)), self.order + 1
        # A root or a quotient of small quantities loses some of the reach.
        for working in (reach, reach + 2, 2 * reach + 4, 4 * reach + 12):
            ring = Ring(64 + 8 * len(moves) + 4 * reach + (256 if nesting(self._formula) else 0))
            expander = Termwise(ring, moves, domain, signs, working, wanted=self.order)
            if (found := expander.series(self._formula)).reach >= reach:
                break
        else:
            raise Undecided("too many of its terms cancel")
        terms = {}
        for degree, p in found.cut(reach).terms.items():
            for shape, c in _by_shape(ring.split(p, expander.steps), sides).items():
                if not _vanishes(c, stars, degree <= self.order):
                    if degree <= 0 or any(f.exp.is_negative for f in shape.atoms(sp.Pow)):
                        raise Undecided("Δ is not a sum of positive powers of w − w* here")
                    terms[degree, shape] = _neat(c, stars) if degree <= self.order else c
        return terms


def _by_shape(terms: dict[sp.Expr, sp.Expr], sides: dict[Axis, int]) -> dict[sp.Expr, sp.Expr]:
    """With sums of steps multiplied out, and those under a root or a logarithm written alike on both sides."""
    signed = {axis.size: side * axis.h for axis, side in sides.items() if side and not axis.side}
    found: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for shape, c in terms.items():
        factors = (sp.expand_multinomial(f) if f.is_Pow and f.exp.is_Integer else f for f in sp.Mul.make_args(shape))
        for term in sp.Add.make_args(distributed(sp.Mul(*factors))):
            number, rest = term.xreplace({s: s.xreplace(signed) for s in term.atoms(sp.Add)}).as_coeff_Mul()
            found[rest] += number * c
    return found


def _vanishes(c: sp.Expr, stars: Domain, thorough: bool = True) -> bool:
    if c.is_Number or nesting(c) > thorough:
        return bool(c == 0)
    points = stars.samples(2 if c.free_symbols else 1, seed=13)
    try:
        # A few digits settle most integrals, and many digits of one that diverges would never come.
        if nesting(c) and not abs(values_at(c, points[:1], 6, Budget(_WORK))[0]) < 1e-4:
            return False
    except OutOfReach:
        return False
    return all(vanishes_at(c, point) for point in points)


def _neat(c: sp.Expr, stars: Domain) -> sp.Expr:
    if c.is_Rational or nesting(c):
        return c
    c = on(stars, c.xreplace({g: sp.expand_func(g) for g in c.atoms(sp.gamma) if g.args[0].is_Rational}))
    c = shortest(*(_gathered(form, stars) for form in {c, _reflected(c)}))
    return shortest(_gathered(split, stars), c) if (split := with_split_logs(c, stars)) != c else c


def _reflected(c: sp.Expr) -> sp.Expr:
    """With Γ(3/4) written in Γ(1/4), and so on, where it holds both."""
    xs = {g.args[0] for g in c.atoms(sp.gamma) if g.args[0].is_Rational}
    return c.xreplace({sp.gamma(x): sp.pi / (sp.sin(sp.pi * x) * sp.gamma(1 - x)) for x in xs if x > 1 - x in xs})


def _gathered(c: sp.Expr, stars: Domain) -> sp.Expr:
    product = compact(factored(c), stars)
    return product if product.is_Mul and c.free_symbols else shortest(product, compact(c, stars))


def _joined(axis: Axis, above: Terms, below: Terms, stars: Domain, order: int) -> Terms:
    """The parts that are even and odd in h, from the two sides, each of which is written in |h|."""
    joined: Terms = defaultdict(lambda: sp.S.Zero)
    for degree, shape in above | below:
        plus, minus = (side.get((degree, shape), sp.S.Zero) for side in (above, below))
        rest, k = _power_of(axis.size, shape)
        even = axis.h**k if k.is_even else axis.size**k
        odd = axis.h**k if k.is_odd else sp.sign(axis.h) * axis.size**k if k < 1 else axis.h * axis.size ** (k - 1)
        for c, power in (((plus + minus) / 2, even), ((plus - minus) / 2, odd)):
            if not _vanishes(c, stars, degree <= order):
                joined[degree, rest * power] += (
                    plus if plus in (minus, -minus) else c if degree > order else _neat(c, stars)
                )
    return dict(joined)


def _power_of(size: sp.Symbol, shape: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    k = sp.S(shape.as_powers_dict().get(size, 0))
    return shape / size**k, k
