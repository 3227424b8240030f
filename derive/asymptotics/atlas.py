"""A model cut into regions, with what both the averaged and the pointwise derivation need to know of them."""

from dataclasses import dataclass
from functools import cached_property

import mpmath
import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.algebra.forms import is_zero
from derive.algebra.rank import vanishes_at
from derive.asymptotics.breaks import Structure, structure
from derive.asymptotics.expansion import Expansion, Power, expansion, pinned_part
from derive.asymptotics.invariants import invariants
from derive.asymptotics.potentials import Term, power_terms
from derive.asymptotics.regions import Region, components, refined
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

    @property
    def is_constant(self) -> bool:
        """Whether the law, as it is written here, does not depend on w."""
        formulas = (f for s in self.structures for law in s.laws for f in law.formulas())
        return bool(self.structures) and not any(f.free_symbols & self.region.free for f in formulas)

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
        return Chart(
            region, [] if self.is_potential else [structure(scenario, region) for scenario in scenarios(self.model)]
        )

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
        found, directions = pinned_part(powers, region)
        found.flat = len(directions)
        found.log_volume = None if directions else found.log_volume
        return found

    def is_zero_of_delta(self, w: Point, star: Point | None = None) -> bool:
        point = w | {self.model.stars[name]: value for name, value in (star or {}).items()}
        if self.delta.closed is not None and mpmath.isfinite(values_at(self.delta.closed, [point], 12)[0]):
            return vanishes_at(self.delta.closed, point)
        # Put in exactly, since the integrand may then vanish identically.
        value = values_at(self.delta.definition.xreplace(point), [{}], 10, Budget(2e7), ceiling=70)[0]
        if value != value:
            raise Undecided("Δ could not be evaluated at a point that may be one of its zeros")
        return bool(abs(value) < 1e-32)

    def system(self, target: Chart, home: Chart, thorough: bool) -> System:
        """Equations for the zeros in `target`, for the w* in `home`."""
        truth = {w: self.model.stars[w] if self.truth is None else home.region.point[w] for w in home.region.free}
        generic = self.truth is None and self.model.uses_truth
        known = Domain(tuple(r.substituted(truth) for r in home.region.domain.ranges)) if generic else Domain()
        sample = {truth[w]: value for w, value in home.region.point.items()} if generic else {}
        if self.is_potential:
            atoms = {self.model.stars[w]: value.xreplace(truth) for w, value in home.region.atoms}
            equations = [Equation(target.region.rewrite(g).xreplace(atoms), sp.S.Zero) for _, g, _ in self.terms]
        else:
            there, here = (invariants(chart.structures, chart.region, thorough) for chart in (target, home))
            equations = [
                Equation(there[key].function, here[key].function.xreplace(truth), here[key].over)
                for key in there
                if key in here
            ]
        # Monotonicity shows w* to be the only solution only in a region that holds w*.
        own = target is home or (self.truth is not None and target.region.walls_at(self.truth) is not None)
        return System(tuple(equations), target.region.domain, known, sample, truth, own and self.model.uses_truth)

    def zeros(self, target: Chart, home: Chart) -> list[Point]:
        """Candidates, as functions of w* unless that is given."""
        try:
            found = candidates(self.system(target, home, thorough=False))
        except Undecided:
            found = candidates(self.system(target, home, thorough=True))
        return [zero | {w: value.xreplace(zero) for w, value in target.region.atoms} for zero in found]
