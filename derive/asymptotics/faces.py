"""Decision boundaries: the surfaces f(x, w) = 0 among the inputs, across which the law changes its formula.

A face that the law jumps across adds  ∫ κ ρ(x) |∇_w f·h| / |∇_x f| dS  to Δ, where κ is the squared Hellinger distance
across it. So γ = 1 in as many directions as ∇_w f spans along the face. A face may be there for some w and not for
others, and the prior is then cut.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations
from operator import methodcaller

import sympy as sp

from derive.algebra.branches import branch_switches, cases, singular_switches
from derive.algebra.domain import Domain, Point, finite
from derive.algebra.forms import compact, is_zero
from derive.algebra.quantifiers import Facts, roots_of, solvable, unwrapped
from derive.algebra.rank import vanishes_at
from derive.algebra.witnesses import Box, Place, Segment, covers, crossings, never, points_on, points_where, spans
from derive.asymptotics.pins import Pins, fitting, of_position, of_switch, rank_along
from derive.asymptotics.regions import Region, Singular, Split
from derive.distance.divergences import squared_hellinger
from derive.distance.outcomes import Outcome, Scenario
from derive.errors import Undecided
from derive.language.printing import display
from derive.model.laws import Continuous
from numeric.switches import derivative, factored, irreducible

Laws = tuple[Outcome, ...]


@dataclass(frozen=True)
class Sheet:
    """The part of a face on which variable = position, where the other inputs, those of `rest`, make `facts` hold."""

    variable: sp.Symbol
    position: sp.Expr
    facts: Facts
    rest: Scenario


@dataclass(frozen=True, eq=False)
class Face:
    """Where switch = 0 and the `facts` are positive. `sides` are the laws where the switch is positive and negative.

    `jump` is κ, and 0 at a kink. `points` lie on the face at the region's own point. There are no `sheets` if the
    switch could not be solved for an input.
    """

    switch: sp.Expr
    facts: Facts
    sides: tuple[Laws, Laws]
    inputs: tuple[sp.Symbol, ...]
    sheets: tuple[Sheet, ...] = ()
    points: tuple[Point, ...] = ()
    jump: sp.Expr = sp.S.Zero
    pins: Pins = ()


@lru_cache(maxsize=64)
def choices(formulas: sp.Tuple, ys: tuple[sp.Symbol, ...], domain: Domain) -> list[tuple[Facts, Point]]:
    """Each case of the branches that the outputs take no part in, with what to put for each of them."""
    branching = formulas.atoms(sp.Piecewise, sp.Abs, sp.Max, sp.Min, sp.sign)
    nodes = sorted((node for node in branching if not node.has(*ys)), key=sp.default_sort_key)
    return [(facts, dict(zip(nodes, values, strict=True))) for facts, values in cases(sp.Tuple(*nodes), domain)]


def pieces(laws: Laws, domain: Domain) -> list[tuple[Facts, Laws]]:
    """The laws in each such case."""
    found = choices(sp.Tuple(*(f for law in laws for f in law.formulas())), tuple(law.y for law in laws), domain)
    return [(facts, tuple(law.rewritten(methodcaller("xreplace", chosen)) for law in laws)) for facts, chosen in found]


def faces(laws: Laws, scenario: Scenario, region: Region) -> list[Face]:
    """Those that move with w, and are there throughout the region."""
    return list(_Faces(scenario, region).of(laws))


class _Faces:
    def __init__(self, scenario: Scenario, region: Region) -> None:
        self.scenario, self.region, self.inputs = scenario, region, scenario.domain
        self.domain = region.domain + self.inputs
        self.count = len(region.free) + 6
        self.slanted = tuple(gap for gap in self.inputs.gaps() if len(gap.free_symbols) > 1)

    def of(self, laws: Laws) -> Iterator[Face]:
        x = self.inputs.variables
        written = dict.fromkeys(s for law in laws for f in law.formulas() for s in branch_switches(f))
        found = [
            (tuple(unwrapped(self._as_written(fact, written), x, self.domain) for fact in facts), facts, own)
            for facts, own in pieces(laws, self.domain)
        ]
        if any(list(branch_switches(p.weight)) and not self.domain.sign(p.weight) for _, p in self.scenario.inputs):
            raise Undecided("the density of an input may vanish on part of its range. Write it as a Mixture")
        for _, _, own in found:
            self._refuse_poles(own)
        for (first, first_raw, above), (second, second_raw, below) in combinations(found, 2):
            # Two cases part at the first fact on which they differ, so only there can they touch.
            k = next(k for k, pair in enumerate(zip(first_raw, second_raw, strict=False)) if pair[0] != pair[1])
            f, facts = first[k], tuple(dict.fromkeys((*first[:k], *first[k + 1 :], *second[k + 1 :])))
            if above == below or not f.has(*self.region.continuous) or any(-fact in facts for fact in facts):
                continue
            if not f.has(*x):
                self.region.sign(f)
                continue
            if not any(f.has(z) and isinstance(part, Continuous) for z, part in self.scenario.inputs):
                raise Undecided(f"the boundary {display(f)} = 0 passes between the values of whole-numbered inputs")
            for face in self._solved(Face(f, facts, (above, below), x)):
                if self._is_there(face):
                    yield self._measured(face)

    def _as_written(self, fact: sp.Expr, switches: Iterable[sp.Expr]) -> sp.Expr:
        """Not multiplied out, which is better to read and gives tighter intervals."""
        for switch in (s for s in switches if s.free_symbols == fact.free_symbols):
            ratio = factored(switch) / fact
            ratio = ratio if ratio.is_number else factored(ratio)
            if not ratio.has(*self.inputs.variables) and (sign := self.region.domain.sign(ratio)):
                return sign * switch
        return fact

    def _refuse_poles(self, laws: Laws) -> None:
        ys, w = [law.y for law in laws], self.region.free
        found = (s for law in laws for f in law.formulas() for s in singular_switches(f) if not s.has(*ys))
        for pole in irreducible(s for s in found if not self.domain.sign(s)):
            if pole.free_symbols & w and pole.free_symbols - w and not self.domain.sign(pole):
                raise Undecided(f"the model has a pole or a cusp at {display(pole)} = 0, which moves among the inputs")

    def _solved(self, face: Face) -> list[Face]:
        """With its sheets. Two roots are two faces unless they join, as the halves of a circle do."""
        options = []
        for x, part in reversed(self.scenario.inputs):
            rest = replace(self.scenario, inputs=tuple(pair for pair in self.scenario.inputs if pair[0] != x))
            needed = any(f.has(x) for _, other in rest.inputs for f in other.formulas())
            if face.switch.has(x) and isinstance(part, Continuous) and not needed:
                try:
                    options.append((roots_of(face.switch, x, self.domain)[0], x, part, rest))
                except Undecided:
                    continue
        if not options:
            return [face]
        found, x, part, rest = min(options, key=lambda o: (len(o[0].roots), self.domain.sign(o[0].scale) is None))
        sheets = []
        for root in found.roots:
            gaps = (root - part.low, part.high - root, *(fact.xreplace({x: root}) for fact in face.facts))
            facts = (*found.conditions, *map(factored, finite(gaps)))
            if any(fact == 0 for fact in facts[len(found.conditions) :]):
                raise Undecided(f"the boundary {display(face.switch)} = 0 lies along another")
            sheets.append(Sheet(x, root, tuple(fact for fact in facts if self.domain.sign(fact) != 1), rest))
        powers = (f.as_base_exp() for square in found.conditions for f in sp.Mul.make_args(square))
        if len(sheets) < 2 or any(power.is_odd and base.has(*rest.domain.variables) for base, power in powers):
            return [replace(face, sheets=tuple(sheets))] if sheets else []
        beyond = x - factored(sp.Add(*found.roots) / 2)
        return [
            replace(face, facts=(*face.facts, s * beyond), sheets=(e,)) for s, e in zip((-1, 1), sheets, strict=True)
        ]

    def _is_there(self, face: Face) -> bool:
        """The same for almost all w in the region. Raises `Split` where it is not."""
        if any(self._has_plain_witness(sheet) for sheet in face.sheets):
            return True
        try:
            answers = [solvable(sheet.facts, sheet.rest.domain, self.region.domain) for sheet in face.sheets]
        except Undecided:
            answers = []
        if any(answer is True for answer in answers) or (answers and all(answer is False for answer in answers)):
            return any(answers)
        if self._is_crossed(face, 1):
            return True
        if never(face.switch, face.facts, self.domain):
            return False
        for answer in answers:
            if answer is not False:
                raise Split(answer)
        if len(self.inputs.ranges) == 1 and self._has_steady_roots(face):
            return bool(self._points(face))
        raise Undecided(f"for which w the boundary {display(face.switch)} = 0 meets the inputs could not be found")

    def _has_plain_witness(self, sheet: Sheet) -> bool:
        """Whether one value of the other inputs serves for all w, as the origin does for a half-space through it."""
        rest = sheet.rest.domain
        origin = dict.fromkeys(rest.variables, sp.S.Zero)
        points = [origin] * (rest.holds(origin) and not any(r.parts for r in rest.ranges)) + rest.samples(2, margin=0.4)
        return any(all(self.region.domain.sign(f.xreplace(x)) == 1 for f in sheet.facts) for x in points)

    def _is_crossed(self, face: Face, pieces: int) -> bool:
        """Whether intervals prove that for every w the face cuts this many separate segments."""
        if any(r.parts for r in self.inputs.ranges):
            return False
        f, facts = face.switch, (*face.facts, *self.slanted)
        served: list[Segment] = []

        def test(box: Box, centre: Place) -> bool | None:
            if pieces == 1 and any(spans(f, facts, segment, box) for segment in served[:-4:-1]):
                return True
            seen = False
            for segments in crossings(f, facts, self.inputs, centre, one_will_do=pieces == 1):
                seen, ends = seen or bool(segments), list[tuple[float, ...]]()
                for segment in segments[: 4 if pieces == 1 else None]:
                    low, high = sorted(next(iter(end.values())) for end in segment)
                    if all(high < a or b < low for a, b in ends) and spans(f, facts, segment, box):
                        ends.append((low, high))
                    if len(ends) == pieces:
                        served.append(segment)
                        return True
            return False if seen else None

        return covers(self.region.domain, sp.Tuple(f, *facts), test)

    def _has_steady_roots(self, face: Face) -> bool:
        """In one input: whether no two roots meet, and none leaves the range. Raises `Split` where they do."""
        ((x, part),) = self.scenario.inputs
        f, ends = face.switch, [end for end in (part.low, part.high) if end.is_finite]
        if not all(g.is_polynomial(x) for g in (f, *face.facts)):
            return False
        events = [f.xreplace({x: end}) for end in ends] + [sp.resultant(f, fact, x) for fact in face.facts]
        events += [sp.LC(f, x)] * (len(ends) < 2)
        events += [] if self.domain.sign(f.diff(x), strict=False) else [sp.discriminant(f, x)]
        for event in irreducible(events):
            self.region.sign(event)
        return True

    def _points(self, face: Face) -> list[Point]:
        point = self.region.point
        if not face.sheets:
            return points_on(face.switch, (*face.facts, *self.slanted), self.inputs, point, self.count)
        return [
            p | {sheet.variable: sheet.position.xreplace(p)}
            for sheet in face.sheets
            for p in points_where(sheet.facts, sheet.rest.domain, point, self.count)
        ]

    def _measured(self, face: Face) -> Face:
        """With its points, the jump across it, and what it pins."""
        points, where = self._points(face), f"the boundary {display(face.switch)} = 0"
        density = sp.Mul(*(part.weight for _, part in self.scenario.inputs))
        if not points or any(vanishes_at(density, point) for point in points[:3]):
            raise Singular(f"{where} has no room among the inputs at this w*")
        face = replace(face, points=tuple(points))
        pairs = [
            pair for a, b in zip(*face.sides, strict=True) for pair in zip(a.formulas(), b.formulas(), strict=True)
        ]
        if all(a == b or self._agree_on(face, a, b) for a, b in pairs):
            return face
        affinity = sp.S.One
        for above, below in zip(*face.sides, strict=True):
            local = squared_hellinger(above, below, self.domain)
            affinity *= 1 - (local.definition if local.closed is None else local.closed)
        jump = compact(1 - affinity, self.domain)
        if all(vanishes_at(jump, point) for point in points[:3]):
            raise Singular(f"the law does not jump across {where} at this w*")
        return replace(face, jump=jump, pins=self._pins(face, where))

    def _agree_on(self, face: Face, a: sp.Expr, b: sp.Expr) -> bool:
        f = face.switch
        lines = [(v, slope) for v in sorted(f.free_symbols, key=str) if not (slope := derivative(f, v)).has(v)]
        places = [{v: -f.xreplace({v: sp.S.Zero}) / slope} for v, slope in lines[:1]]
        places = places or [{sheet.variable: sheet.position} for sheet in face.sheets]

        def there(g: sp.Expr, place: Point) -> sp.Expr:
            return g.xreplace(place).replace(lambda n: n.is_Add, factored)

        return bool(places) and all(is_zero(there(a, place) - there(b, place)) for place in places)

    def _pins(self, face: Face, where: str) -> Pins:
        region, points = self.region, list(face.points)
        rank = rank_along(face.switch, points, region)
        if not rank:
            raise Singular(f"{where} stands still at this w*, which makes it a singular point")
        candidates = [*of_position(face.sheets[0].position, region)] if len(face.sheets) == 1 else []
        found = fitting([*candidates[:1], *of_switch(face.switch, region), *candidates[1:]], rank, region)
        if face.sheets or len(self.inputs.ranges) > 1:
            if found is not None:
                return found
        elif found is not None and (rank == 1 or self._is_crossed(face, rank)):
            return found
        elif self._has_steady_roots(face) and not self._shares_parameters(face):
            # Each root stays in place just when f keeps vanishing there.
            (x,) = self.inputs.variables
            return found or tuple(face.switch.xreplace({x: point[x]}) for point in points)
        raise Singular(f"the directions in which {where} moves could not be told apart")

    def _shares_parameters(self, face: Face) -> bool:
        own = face.switch.free_symbols & self.region.free
        return any(f.free_symbols & own for laws in face.sides for law in laws for f in law.formulas())
