"""A model cut into regions, with what both the averaged and the pointwise derivation need to know of them."""

from dataclasses import dataclass
from functools import cached_property

import mpmath
import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.algebra.forms import is_zero
from derive.algebra.rank import vanishes_at
from derive.asymptotics.breaks import Structure, structure
from derive.asymptotics.expansion import Expansion, expansion, pinned_part
from derive.asymptotics.invariants import invariants
from derive.asymptotics.lattices import check_alike
from derive.asymptotics.matching import Option, matchings, of_faces, of_terms, paired
from derive.asymptotics.potentials import Term, power_terms
from derive.asymptotics.powers import Power
from derive.asymptotics.regions import Region, components, refined
from derive.asymptotics.superpositions import terms
from derive.asymptotics.zeros import Equation, System, candidates
from derive.distance.outcomes import scenarios
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.model.scalars import Variable
from numeric.effort import Budget
from numeric.evaluate import values_at


@dataclass(frozen=True, eq=False)
class Chart:
    """A region and the model's structure in it."""

    region: Region
    structures: list[Structure]

    @property
    def breaks(self) -> list[list[str]]:
        """The variable of each break. Laws that differ in this differ."""
        return [sorted(moving.variable.name for moving in structure.breaks) for structure in self.structures]

    @cached_property
    def idle(self) -> tuple[sp.Symbol, ...]:
        """The parameters on which the law, as it is written here, does not depend."""
        formulas = sp.Tuple(*(f for s in self.structures for law in s.laws for f in law.formulas()))
        return tuple(w for w in self.region.domain.variables if self.structures and not formulas.has(w))

    @property
    def is_constant(self) -> bool:
        return bool(self.structures) and len(self.idle) == len(self.region.free)

    def representative(self) -> Point:
        return self.region.point | {w: value.xreplace(self.region.point) for w, value in self.region.atoms}


class Atlas:
    def __init__(self, subject: Subject) -> None:
        self.model, self.truth, self.delta = subject.scalars, subject.point, subject.delta
        self.is_potential = self.model.potential is not None

    @cached_property
    def parameters(self) -> list[Variable]:
        """Those that the model depends on. The others integrate to 1."""
        model = self.model
        formulas = [model.potential] if self.is_potential else [f for y in model.outputs for f in y.law.formulas()]
        return model.parameters_behind(sp.Tuple(*formulas))

    @cached_property
    def components(self) -> list[Region]:
        return components(self.parameters)

    def chart(self, region: Region) -> Chart:
        chart = Chart(
            region, [] if self.is_potential else [structure(scenario, region) for scenario in scenarios(self.model)]
        )
        if region.counted and region.continuous and self.truth is None:
            check_alike(self.expansion(chart), chart.structures)
        return chart

    @cached_property
    def charts(self) -> list[Chart]:
        return [chart for component in self.components for _, chart in refined(component, self.chart)]

    @cached_property
    def terms(self) -> list[Term]:
        """Of a potential."""
        domain = self.model.pair_domain if self.truth is None else self.model.domain
        return power_terms(self.delta.formula, tuple(parameter.symbol for parameter in self.parameters), domain)

    def expansion(self, chart: Chart) -> Expansion:
        if not self.is_potential:
            return expansion(chart.structures, chart.region)
        region, on_diagonal = chart.region, {star: w for w, star in self.model.stars.items()}
        powers = []
        for coefficient, g, gamma in self.terms:
            g = region.rewrite(g)
            if g.has(*on_diagonal):
                own = g.as_independent(*on_diagonal, as_Add=True)[0]
                if not is_zero(g - (own - own.xreplace(self.model.stars))):
                    raise Undecided("the potential is not made of differences g(w) − g(w*). Give one w* with --at")
                g = own
            powers.append(Power((g,), gamma, region.rewrite(coefficient).xreplace(on_diagonal)))
        return pinned_part(powers, region)

    def is_zero_of_delta(self, w: Point, star: Point | None = None) -> bool:
        point = w | {self.model.stars[name]: value for name, value in (star or {}).items()}
        if self.delta.closed is not None and mpmath.isfinite(values_at(self.delta.closed, [point], 12)[0]):
            return vanishes_at(self.delta.closed, point)
        # Put in exactly, since the integrand may then vanish identically.
        value = values_at(self.delta.definition.xreplace(point), [{}], 10, Budget(2e7), ceiling=70)[0]
        if value != value:
            raise Undecided("Δ could not be evaluated at a point that may be one of its zeros")
        return bool(abs(value) < 1e-32)

    def systems(self, target: Chart, home: Chart, thorough: bool = False) -> list[System]:
        """Equations for the zeros in `target`, one set of which each obeys. They hold w* unless it is given."""
        region, generic = home.region, self.truth is None and self.model.uses_truth
        truth = region.stars if generic else region.point
        near = region if region.centre is None else region.around(region.point)
        known = Domain(tuple(r.substituted(truth) for r in near.domain.ranges)) if generic else Domain()
        sample = {truth[w]: value for w, value in region.point.items()} if generic else {}
        parts: list[list[Option]] = []
        if self.is_potential:
            atoms = {self.model.stars[w]: value.xreplace(truth) for w, value in region.atoms}
            common = tuple(Equation(target.region.rewrite(g).xreplace(atoms), sp.S.Zero) for _, g, _ in self.terms)
        else:
            there, here = (invariants(chart.structures, chart.region, thorough) for chart in (target, home))
            common = paired(there, here, truth)
            for other, own in zip(target.structures, home.structures, strict=True):
                parts += of_faces(other, target.region, own, region, truth)
            sums = (
                terms(f.function, f.over, region.domain, region.point) for k, f in here.items() if there.get(k) == f
            )
            parts += of_terms(next(filter(None, sums), []), truth)
        # Monotonicity shows w* to be the only solution only in a region that holds w*.
        own_region = target is home or (self.truth is not None and target.region.reaches(self.truth))
        holds_truth = own_region and self.model.uses_truth and target.region.free <= region.free
        return [
            System((*equations, *common), target.region.domain, known, sample, truth, holds_truth)
            for equations in matchings(parts, target.region.domain, sample)
        ]

    def zeros(self, target: Chart, home: Chart) -> list[Point]:
        """Candidates, as functions of w* unless that is given. Idle parameters are put at some point of their range."""
        idle = {w: target.region.point[w] for w in target.idle}
        unknowns = tuple(w for w in target.region.domain.variables if w not in idle)

        def solved(thorough: bool) -> list[Point]:
            systems = self.systems(target, home, thorough)
            return [zero | idle for system in systems for zero in candidates(system, unknowns)]

        try:
            found = solved(thorough=False)
        except Undecided:
            found = solved(thorough=True)
        return [zero | {w: value.xreplace(zero) for w, value in target.region.atoms} for zero in found]
