"""The term of Δ that each break point and each face adds."""

from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.branches import is_analytic, only_where
from derive.algebra.domain import Domain, Point, Range
from derive.algebra.finiteness import is_finite
from derive.algebra.forms import compact, raised
from derive.algebra.rank import vanishes_at
from derive.algebra.witnesses import never, points_where
from derive.asymptotics.breaks import Break
from derive.asymptotics.faces import Face
from derive.asymptotics.pins import Pins, fitting, of_position, rank_along
from derive.asymptotics.regions import Region, Singular
from derive.asymptotics.smooth import probes
from derive.distance.fisher import Direction, along
from derive.distance.outcomes import Scenario
from derive.errors import Undecided
from derive.language.printing import display
from derive.model.laws import Continuous
from numeric.switches import derivative, factored

_MARGIN = sp.Rational(1, 10**6)


@dataclass(frozen=True)
class Shift:
    """⟨weight × |change of position|^γ⟩, over those inputs of `rest` at which the `facts` are positive."""

    position: sp.Expr
    weight: sp.Expr
    rest: Scenario
    facts: tuple[sp.Expr, ...]

    def mean(self, f: sp.Expr, domain: Domain, closed: bool = True) -> sp.Expr:
        f = only_where(f, self.facts)
        found = self.rest.average(f, domain) if closed else None
        return self.rest.average_by_quadrature(f, domain) if found is None else compact(found, domain)


@dataclass(frozen=True)
class Power:
    """A term of Δ of order `gamma` in the changes of the `pinned` functions of w.

    With one function η it is coefficient × |η - η*|^gamma. Otherwise it is the sum of the `shifts`, if they are known.
    """

    pinned: Pins
    gamma: sp.Expr
    coefficient: sp.Expr | None
    logarithmic: bool = False
    shifts: tuple[Shift, ...] = ()

    def towards(self, direction: Direction, domain: Domain) -> sp.Expr | None:
        """Its leading coefficient on the ray from w in this direction."""
        if self.coefficient is not None:
            return self.coefficient * _size(along(self.pinned[0], direction), self.gamma)
        terms = [s.mean(s.weight * _size(along(s.position, direction), self.gamma), domain) for s in self.shifts]
        return sp.Add(*terms) if terms else None

    def leading(self, region: Region) -> sp.Expr | None:
        """In w and w*."""
        stars, domain = region.stars, region.domain
        if self.coefficient is None:
            terms = [s.mean(self._local(s, stars), domain, closed=False) for s in self._starred(stars)]
            return sp.Add(*terms) if terms else None
        (eta,) = self.pinned
        coefficient, change = self.coefficient, eta - eta.xreplace(stars)
        if len(eta.free_symbols) == 1 and eta.free_symbols <= region.free:
            # With several parameters the curvature of a level set counts too, so the change is left exact.
            (w,) = eta.free_symbols
            coefficient, change = compact(coefficient * raised(eta.diff(w), self.gamma, domain), domain), w - stars[w]
        return coefficient.xreplace(stars) * _size(change, self.gamma.xreplace(stars), self.logarithmic)

    def _starred(self, stars: Point) -> list[Shift]:
        return [
            replace(s, weight=s.weight.xreplace(stars), facts=tuple(f.xreplace(stars) for f in s.facts))
            for s in self.shifts
        ]

    def _local(self, shift: Shift, stars: Point) -> sp.Expr:
        position, moved = shift.position, [w for w in stars if shift.position.has(w)]
        if len(moved) > len(self.pinned) and not any(not p.exp.is_integer for p in position.atoms(sp.Pow)):
            change = position - position.xreplace(stars)
        else:
            change = sp.Add(*(derivative(position, w).xreplace(stars) * (w - stars[w]) for w in moved))
        return shift.weight * _size(change, self.gamma.xreplace(stars), self.logarithmic)


def _size(change: sp.Expr, gamma: sp.Expr, logarithmic: bool = False) -> sp.Expr:
    size = sp.Abs(change, evaluate=not change.free_symbols)
    return (change if gamma.is_even else size) ** gamma * (sp.log(1 / size) if logarithmic else 1)


def of_break(moving: Break, region: Region) -> Power:
    assert moving.gamma is not None
    gamma = moving.gamma if region.centre is None else moving.gamma.xreplace(region.point)
    where = f"the {moving.kind} at {display(moving.variable)} = {display(moving.position)}"
    points = points_where(moving.facts, moving.rest.domain, region.point, len(region.free) + 6)
    # Only inputs at which the break is felt can tell its directions apart.
    strength = moving.cusp.strength if moving.cusp else moving.coefficient
    felt = [point for point in moving.rest.possible(points) if not vanishes_at(strength, point)]
    if not felt:
        raise Singular(f"{where} is not felt at this w*")
    pins = fitting(of_position(moving.position, region), rank_along(moving.position, felt, region), region)
    if pins is None:
        raise Singular(f"the directions in which {where} moves could not be told apart")
    shift = Shift(moving.position, moving.coefficient, moving.rest, moving.facts)
    if moving.cusp is None:
        return _checked(_power(pins, gamma, moving.logarithmic, [shift], region, where), region, where)
    rough = Power(pins, gamma, None, moving.logarithmic, (replace(shift, weight=strength ** (gamma / 2)),))
    _checked(rough, region, where)
    return _power(pins, gamma, moving.logarithmic, [shift] if moving.cusp.exact else [], region, where)


def of_face(face: Face, scenario: Scenario, region: Region) -> Power:
    shifts = []
    for sheet in face.sheets:
        local = (dict(scenario.inputs)[sheet.variable].weight * face.jump).xreplace({sheet.variable: sheet.position})
        shifts.append(Shift(sheet.position, local, sheet.rest, sheet.facts))
    where = f"the boundary {display(face.switch)} = 0"
    power = _power(face.pins, sp.S.One, False, shifts, region, where)
    # Under light tails, a surface cannot move so fast far out that the integral over it diverges.
    light = all(p.weight.has(sp.exp) or (p.high - p.low).is_finite is not False for _, p in scenario.inputs)
    # A wave can, unless its phase is plainly bounded.
    xs = scenario.domain.variables
    phases = (wave.args[0] for wave in face.switch.atoms(sp.sin, sp.cos, sp.tan) if wave.has(*xs))
    bounded = [x for x, part in scenario.inputs if (part.high - part.low).is_finite]
    light = light and all(u.is_polynomial(*xs) and u.free_symbols & set(xs) <= set(bounded) for u in phases)
    if not light and not shifts and len(scenario.inputs) > 1:
        raise Undecided(
            f"the inputs have heavy tails or the rule oscillates, and {where} cannot be solved for one of them"
        )
    # The weight is finite for almost every w*, but not where the surface meets a saddle, or poles of the density.
    if light and (region.centre is None or len(scenario.inputs) == 1 or _is_steady(face, scenario, region.point)):
        return power
    if not shifts and len(scenario.inputs) > 1:
        raise Undecided(f"{where} may have a singular point at this w*")
    return _checked(power, region, where)


def _is_steady(face: Face, scenario: Scenario, point: Point) -> bool:
    """Whether it provably moves at a locally bounded speed, through inputs of bounded density."""
    f, inputs = face.switch.xreplace(point), scenario.domain
    closed = Domain(tuple(Range(r.variable, r.low - _MARGIN, r.high + _MARGIN) for r in inputs.ranges))
    slopes = [derivative(f, x) for x, part in scenario.inputs if isinstance(part, Continuous)]
    bounded = all(inputs.enclosure(part.weight)[1] < sp.oo for _, part in scenario.inputs)
    if not bounded or not is_analytic(
        face.switch, closed + Domain(tuple(Range(w, x - _MARGIN, x + _MARGIN) for w, x in point.items()))
    ):
        return False
    return any(closed.sign(slope) for slope in slopes) or never(sp.Add(f**2, *(s**2 for s in slopes)), (), closed)


def _power(pins: Pins, gamma: sp.Expr, logarithmic: bool, shifts: list[Shift], region: Region, where: str) -> Power:
    domain, coefficient = region.domain, None
    if len(pins) == 1 and shifts:
        (eta,) = pins
        slopes = {w: derivative(eta, w) for w in region.continuous}
        if (w := next((w for w, slope in slopes.items() if not vanishes_at(slope, region.point)), None)) is None:
            raise Singular(f"{where} stands still at this w*, which makes it a singular point")
        coefficient = sp.S.Zero
        for shift in shifts:
            rate = factored(derivative(shift.position, w) / slopes[w])
            coefficient += shift.mean(shift.weight * raised(rate, gamma, domain + shift.rest.domain), domain)
    return Power(pins, gamma, coefficient, logarithmic, tuple(shifts))


def _checked(power: Power, region: Region, where: str) -> Power:
    """Unless its average over the inputs is infinite. One input at a time is tried where there are many."""
    for shift in power.shifts:
        slopes = (derivative(shift.position, w) for w in region.continuous)
        size = shift.weight * sp.Add(*(slope**2 for slope in slopes)) ** (power.gamma / 2)
        if not is_finite(
            shift.mean(size, region.domain, closed=False), probes(region, 1) if shift.rest.inputs else [region.point]
        ):
            raise Undecided(f"the weight of {where}, averaged over the inputs, is infinite or could not be computed")
    return power
