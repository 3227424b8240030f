"""Break points that move with w: ends of the support, jumps, poles, cusps and decision boundaries.

Let √p have the singular part a± |y - s|^β on the two sides of s(w), and let t = s(w) - s(w*). Then, from that point,

    β < ½:  Δ ≈ C |t|^(1 + 2β),  C = Γ(1 + β)² (a₊² + a₋² - 2 a₊ a₋ cos πβ) / (2 Γ(2 + 2β) cos πβ)
    β = ½:  Δ ≈ (a₊² + a₋²) t² ln(1/|t|) / 8
    β > ½:  nothing beyond the Fisher information.

A jump has β = 0. At a jump in an input x, C is the input's density times the squared Hellinger distance across it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import sympy as sp

from derive.algebra.branches import branch_switches, linear_factors, on, resolved, singular_switches
from derive.algebra.calculus import at_zero, leading_term, limit_at_zero
from derive.algebra.domain import Domain, Point, finite
from derive.algebra.forms import compact, is_zero, raised
from derive.algebra.rank import vanishes_at
from derive.algebra.witnesses import points_where
from derive.asymptotics.cusps import DISTANCE, Cusp, cusp, singular_cost
from derive.asymptotics.faces import Face, Laws, faces, pieces
from derive.asymptotics.regions import Region, Singular
from derive.distance.divergences import squared_hellinger
from derive.distance.outcomes import Outcome, Scenario, range_of
from derive.errors import Undecided
from derive.language.printing import display
from derive.model.laws import Continuous, Lattice, Rewrite
from numeric.evaluate import values_at
from numeric.switches import factored, irreducible

_MOST_LATTICE_POINTS = 60


@dataclass(frozen=True)
class Break:
    """At variable = position. It adds ⟨coefficient × |t|^gamma⟩ to Δ, averaged over the inputs of `rest`.

    It is there for the inputs at which the `facts` are positive. A break with no `gamma` is harmless: a kink, or an end
    that the density meets gently. One that is a `cusp` in an input may have a coefficient that is not exact.
    """

    variable: sp.Symbol
    position: sp.Expr
    kind: str
    rest: Scenario
    gamma: sp.Expr | None = None
    coefficient: sp.Expr = sp.S.Zero
    logarithmic: bool = False
    facts: tuple[sp.Expr, ...] = ()
    cusp: Cusp | None = None


@dataclass(frozen=True)
class Structure:
    """One scenario in one region: its laws with the branches in w settled, and its moving breaks and faces."""

    scenario: Scenario
    laws: tuple[Outcome, ...]
    breaks: tuple[Break, ...]
    faces: tuple[Face, ...] = ()


def structure(scenario: Scenario, region: Region) -> Structure:
    return _Finder(scenario, region).structure()


class _Finder:
    def __init__(self, scenario: Scenario, region: Region) -> None:
        self.scenario, self.region, self.w = scenario, region, region.free
        self.domain = region.domain + scenario.domain
        self.inputs = dict(scenario.inputs)
        self.laws = tuple(law.rewritten(self._settled) for law in scenario.outcomes(dict(region.atoms) or None))

    def _settled(self, f: sp.Expr) -> sp.Expr:
        f = on(self.domain, f)
        for switch in (*branch_switches(f), *singular_switches(f)):
            for factor in irreducible([switch]) if not self.domain.sign(switch) else ():
                if factor.free_symbols <= self.w:
                    self.region.sign(factor)
            if switch.free_symbols and switch.free_symbols <= self.w:
                self.region.sign(switch)
        return f

    def structure(self) -> Structure:
        whole = {x for x, part in self.inputs.items() if isinstance(part, Lattice)}
        for switch in (s for law in self.laws for f in law.formulas() for s in branch_switches(f)):
            if switch.free_symbols and switch.free_symbols <= whole:
                raise Undecided(f"the ties {display(switch)} = 0 among whole-numbered inputs could not be set apart")
        places = self._places()
        breaks = [found for law in self.laws for found in self._in_output(law)]
        surfaces = faces(self.laws, self.scenario, self.region) if places is None else []
        breaks = [*self._in_input(places or []), *breaks]
        for a, b in combinations({moving.gamma for moving in breaks if moving.gamma} | {sp.S.One for _ in surfaces}, 2):
            self.region.sign(a - b)
        return Structure(self.scenario, self.laws, tuple(breaks), tuple(surfaces))

    def _sign(self, f: sp.Expr, domain: Domain) -> int | None:
        f = factored(f)
        if f.free_symbols <= self.w:
            return self.region.sign(f)
        for factor in sp.Mul.make_args(f):
            if factor.free_symbols and factor.free_symbols <= self.w:
                self.region.sign(factor)
        return domain.sign(f)

    def _moving(self, switches: Iterator[sp.Expr], domain: Domain) -> list[sp.Expr]:
        """The switches that depend both on w and on something else, and may vanish."""
        found = irreducible(switch for switch in switches if not domain.sign(switch))
        return [s for s in found if s.free_symbols & self.w and s.free_symbols - self.w and not domain.sign(s)]

    def _beside(self, f: sp.Expr, variable: sp.Symbol, position: sp.Expr, side: int, domain: Domain) -> sp.Expr:
        """f at position + side × t, for small positive t. Branches that other variables decide are left."""

        def sign(switch: sp.Expr) -> int | None:
            if list(branch_switches(switch)):
                return None
            for _ in range(5):
                value = factored(switch.xreplace({DISTANCE: sp.S.Zero}))
                if not is_zero(value):
                    return self._sign(value, domain) if not value.has(sp.nan, sp.zoo) else None
                switch = switch.diff(DISTANCE)
            return 0 if switch == 0 else None

        moved = f.xreplace({variable: position + side * DISTANCE})
        # Multiplying out lets y - s(w) cancel to t, wherever it stands.
        moved = moved.replace(
            lambda n: n.is_Add and n.has(DISTANCE) and is_zero(n.xreplace({DISTANCE: sp.S.Zero})), factored
        )
        return resolved(moved, sign)

    def _inside(self, position: sp.Expr, part: Continuous, domain: Domain, closed: bool) -> bool:
        gaps = finite((position - part.low, part.high - position))
        signs = [self._sign(gap, domain) for gap in gaps]
        if None in signs and -1 not in signs:
            raise Undecided("a break point crosses the end of a range as the inputs vary")
        return all(sign == 1 or (closed and sign == 0) for sign in signs)

    def _places(self) -> list[tuple[sp.Symbol, sp.Expr]] | None:
        """Where the laws are not analytic in the inputs, if that is at values of one input. Otherwise at faces."""
        ys, formulas = [law.y for law in self.laws], [f for law in self.laws for f in law.formulas()]
        poles, branches = (
            self._moving((s for f in formulas for s in switches(f) if not s.has(*ys)), self.domain)
            for switches in (singular_switches, branch_switches)
        )
        moving = [s for s in dict.fromkeys((*poles, *branches)) if not self._passes_between_integers(s)]
        if not moving:
            return []
        inputs = [x for x in self.inputs if any(s.has(x) for s in moving)]
        if len(inputs) > 1 and not (poles and len(moving) == 1):
            return None
        inputs.sort(key=lambda x: (self.inputs[x].high - self.inputs[x].low).is_finite is not False)
        return next((places for x in inputs if (places := self._solved(moving, x)) is not None), None)

    def _solved(self, moving: list[sp.Expr], x: sp.Symbol) -> list[tuple[sp.Symbol, sp.Expr]] | None:
        needed = any(f.has(x) for z, other in self.inputs.items() if z != x for f in other.formulas())
        if needed or not isinstance(self.inputs[x], Continuous):
            return None
        places: dict[tuple[sp.Symbol, sp.Expr], None] = {}
        for switch in moving:
            try:
                constant, roots = linear_factors(switch, x, self.domain)
            except Undecided:
                return None
            if not self._sign(constant, self.domain):
                return None
            places |= {(x, factored(root)): None for root in roots if root.free_symbols & self.w}
        return list(places)

    def _passes_between_integers(self, switch: sp.Expr) -> bool:
        """Whether it holds a whole-numbered input alone. The prior is then cut wherever it meets an integer."""
        x, *others = switch.free_symbols - self.w
        if others or not isinstance(part := self.inputs[x], Lattice):
            return False
        constant, roots = linear_factors(switch, x, self.domain)
        self._sign(constant, self.domain)
        for root in roots:
            low, high = self.region.domain.enclosure(root)
            low, high = max(low, self.domain.box[x][0]), min(high, self.domain.box[x][1])
            if not high - low < _MOST_LATTICE_POINTS or part.low.free_symbols or part.high.free_symbols:
                raise Undecided(f"the boundary {display(switch)} = 0 passes too many of the values of {x.name}")
            for k in range(math.ceil(low), math.floor(high) + 1) if low <= high else ():
                self.region.sign(factored(root - k))
        return True

    def _in_input(self, places: list[tuple[sp.Symbol, sp.Expr]]) -> Iterator[Break]:
        for x, position in places:
            part = self.inputs[x]
            assert isinstance(part, Continuous)
            if self._inside(position, part, self.domain, closed=False) and (found := self._across(x, position, part)):
                yield found

    def _across(self, x: sp.Symbol, position: sp.Expr, part: Continuous) -> Break | None:
        rest = replace(self.scenario, inputs=tuple(pair for pair in self.scenario.inputs if pair[0] != x))
        domain = self.region.domain + rest.domain

        def at_edge(f: sp.Expr) -> sp.Expr:
            return compact(limit_at_zero(f, DISTANCE, domain, self._point(rest)), domain)

        beside = [partial(self._beside, variable=x, position=position, side=side, domain=domain) for side in (-1, 1)]
        density, other = (at_edge(rewrite(part.weight)) for rewrite in beside)
        left, right = (tuple(law.rewritten(rewrite) for law in self.laws) for rewrite in beside)
        pairs = [
            pair for p, q in zip(left, right, strict=True) for pair in zip(p.formulas(), q.formulas(), strict=True)
        ]
        if density == other == 0:
            return None
        if self.region.centre is not None and (density != other or vanishes_at(density, self._point(rest))):
            raise Singular(f"the density of {x.name} vanishes or jumps at the break point {display(position)}")
        steep = self._cusp((left, right), beside, rest)
        if steep is None and all(a.xreplace({DISTANCE: -DISTANCE}) == b and at_edge(a) == at_edge(b) for a, b in pairs):
            return None
        if (steep and self._sign(steep.power + 2, domain) != 1) or all(
            a == b or is_zero(at_edge(a) - at_edge(b)) for a, b in pairs
        ):
            if steep is None:
                return Break(x, position, "kink", rest)
            kind = "cusp" if self._sign(steep.power + 2, domain) == 1 else "pole"
            cost = compact(density * steep.coefficient, domain)
            return Break(x, position, kind, rest, steep.gamma, cost, steep.power == -1, cusp=steep)
        affinity = sp.S.One
        for p, q in zip(left, right, strict=True):
            local = squared_hellinger(p.rewritten(at_edge), q.rewritten(at_edge), domain)
            affinity *= 1 - (local.definition if local.closed is None else local.closed)
        return Break(x, position, "jump", rest, sp.S.One, compact(density * (1 - affinity), domain))

    def _point(self, rest: Scenario) -> Point:
        return self.region.point | rest.domain.samples(1, seed=3)[0]

    def _cusp(self, sides: tuple[Laws, Laws], beside: Sequence[Rewrite], rest: Scenario) -> Cusp | None:
        """Even a kink in an argument is a cusp in √P if the law degenerates there, as Bernoulli(|x - w|) does."""
        domain = self.region.domain + rest.domain
        margins = [self.region.rewrite(r.margin) for y in self.scenario.outputs for r in y.law.requirements]
        suspects = [rewrite(margin) for margin in margins for rewrite in beside]
        for law in (*sides[0], *sides[1]):
            suspects += [*law.weights(), *(s for f in law.formulas() for s in singular_switches(f))]
        if not any(f.has(DISTANCE) and is_zero(at_zero(f, DISTANCE, domain)) for f in suspects):
            return None

        def sign(f: sp.Expr) -> int:
            if (known := self._sign(f, domain)) is None:
                raise Undecided("the power of a cusp or a pole in an input depends on the other inputs")
            return known

        return cusp(sides, domain, self._point(rest), sign)

    def _in_output(self, law: Outcome) -> Iterator[Break]:
        y = law.y
        if (lattice := law.lattice) is not None:
            domain = self.domain + Domain((range_of(y, lattice),))
            switches = (s for s in (*branch_switches(lattice.weight), *singular_switches(lattice.weight)) if s.has(y))
            if sp.Tuple(*self._moving(switches, domain), lattice.low, lattice.high).has(*self.region.continuous):
                raise Undecided(f"the mass function of {y.name} has a break point that moves with the parameters")
        if law.density is None or not self._candidates(y, law.density, self.domain):
            return
        for facts, (piece,) in pieces((law,), self.domain):
            assert piece.density is not None
            domain, points = self.domain.given(*facts), points_where(facts, self.scenario.domain, self.region.point, 1)
            for position in self._candidates(y, piece.density, domain) if points else ():
                if self._inside(position, piece.density, domain, closed=True):
                    found = self._at_output(piece, position, domain, points[0])
                    yield from [replace(found, facts=facts)] if found else []

    def _candidates(self, y: sp.Symbol, part: Continuous, domain: Domain) -> list[sp.Expr]:
        """Where the density may fail to be analytic in y, at places that move."""
        inside, found = domain.extended(y, part.low, part.high), [part.low, part.high]
        switches = (s for s in (*branch_switches(part.weight), *singular_switches(part.weight)) if s.has(y))
        for switch in self._moving(switches, inside):
            if switch.has(y):
                found += linear_factors(switch, y, inside)[1]
        return list(dict.fromkeys(factored(place) for place in found if place.free_symbols & self.w))

    def _at_output(self, law: Outcome, position: sp.Expr, domain: Domain, point: Point) -> Break | None:
        y = law.y
        sides = [self._beside(law.whole_density(), y, position, side, domain) for side in (-1, 1)]
        if any(s.has(DISTANCE) for f in sides for s in branch_switches(f)):
            raise Undecided(f"two break points of {y.name} cross as the inputs vary")
        (c0, p0), (c1, p1) = (leading_term(f, DISTANCE, domain, point) for f in sides)
        least, orders = self._least(p0, p1, domain)
        if least == sp.oo:
            return None
        amplitudes = [
            raised(c, sp.S.Half, domain) if leads else sp.S.Zero for c, leads in zip((c0, c1), orders, strict=True)
        ]
        beta, kind = least / 2, "end of the support" if 0 in sides else "jump"
        if least == 0 and all(orders) and self._equal(c0, c1, point):
            (b0, q0), (b1, q1) = (
                leading_term(f - c, DISTANCE, domain, point) for f, c in zip(sides, (c0, c1), strict=True)
            )
            beta, orders = self._least(q0, q1, domain)
            amplitudes = [
                b / (2 * amplitudes[0]) if leads else sp.S.Zero for b, leads in zip((b0, b1), orders, strict=True)
            ]
            kind = "cusp"
        elif least != 0 and 0 not in sides:
            kind = "pole" if self._sign(least, domain) == -1 else "cusp"
        excess = 1 if beta == sp.oo else self._sign(beta - sp.S.Half, domain)
        if excess is None or (excess < 1 and beta.free_symbols - self.w):
            raise Undecided(f"the power with which the density of {y.name} meets its break point depends on the inputs")
        if excess == 1:
            return Break(y, position, "kink" if kind == "cusp" else kind, self.scenario)
        a, b = amplitudes
        if excess == 0:
            return Break(y, position, kind, self.scenario, sp.S(2), compact((a**2 + b**2) / 8, domain), True)
        cost = (a - b) ** 2 / 2 if beta == 0 else singular_cost(beta, a**2 + b**2, a * b)
        return Break(y, position, kind, self.scenario, 1 + 2 * beta, compact(cost, domain))

    def _least(self, first: sp.Expr, second: sp.Expr, domain: Domain) -> tuple[sp.Expr, list[bool]]:
        """The smaller exponent, and which sides have it."""
        if sp.oo in (first, second):
            return first if second == sp.oo else second, [first != sp.oo, second != sp.oo]
        order = self._sign(first - second, domain)
        if order is None:
            raise Undecided("the powers on the two sides of a break point change their order as the inputs vary")
        return first if order <= 0 else second, [order <= 0, order >= 0]

    def _equal(self, a: sp.Expr, b: sp.Expr, point: Point) -> bool:
        if is_zero(a - b):
            return True
        if abs(values_at(a - b, [point], 30)[0]) < 1e-40:
            raise Undecided("whether the density jumps at a break point could not be decided")
        return False
