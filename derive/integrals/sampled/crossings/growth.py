"""d and the ln ln m coefficient at one w*. One ladder serves Δ and the relative entropy, if both are like K."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp

from derive.algebra.domain import Point
from derive.distance.divergences import Distance, hellinger, relative_entropy
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.integrals.sampled.crossings.comparison import compare
from derive.integrals.sampled.crossings.potentials import simplified
from derive.integrals.sampled.crossings.priors import flattened
from derive.integrals.sampled.crossings.residuals import residuals_of
from derive.integrals.sampled.free_energies import Effort
from derive.model.scalars import Scalars
from numeric.effort import OutOfReach
from numeric.sampling.crossings.asymptote import Asymptote
from numeric.sampling.crossings.integrand import Problem
from numeric.sampling.crossings.ladder import Level, levels_of
from numeric.sampling.crossings.polynomials import NotAlgebraic

_MOST_PARAMETERS = 20


@dataclass(frozen=True, eq=False)
class Crossings:
    """Its methods raise `OutOfReach` where the model is not covered, or the sampler has not settled."""

    model: Scalars
    truth: Point

    @cached_property
    def delta(self) -> Distance:
        return hellinger(self.model, self.truth or None)

    @cached_property
    def variables(self) -> tuple[sp.Symbol, ...]:
        return tuple(parameter.symbol for parameter in self.model.parameters_behind(self.delta.formula))

    @cached_property
    def _residuals(self) -> tuple[list[sp.Expr], list[sp.Expr]]:
        return residuals_of(self.model, self.truth, self.variables)

    @cached_property
    def problem(self) -> Problem:
        if len(self.variables) > _MOST_PARAMETERS:
            raise NotAlgebraic(f"there are more than {_MOST_PARAMETERS} parameters")
        model = self.model
        spans, density = flattened(model.parameters_behind(self.delta.formula), model.domain, self.truth)
        if model.potential is not None:
            return Problem(spans, simplified(self.delta.formula, model.domain), density)
        squared, plain = self._residuals
        return Problem(spans, sp.Add(*(f**2 for f in squared), *map(sp.Abs, plain)), density)

    @cached_property
    def may_be_singular(self) -> bool:
        """False if the polynomials pin every parameter down at w*, to first order."""
        try:
            if self.model.potential is not None or not self.problem.spans:
                return self.model.potential is not None
        except OutOfReach:
            return False
        rows = [[f.diff(w).xreplace(self.truth) for w in self.variables] for own in self._residuals for f in own]
        return bool(sp.Matrix(rows).rank() < len(self.variables))

    def lower(self, effort: Effort) -> Asymptote:
        return self._asymptote(self.delta, effort)

    def upper(self, effort: Effort) -> Asymptote:
        """With Q = P."""
        if (entropy := relative_entropy(self.model, self.truth)).formula == sp.oo:
            raise NotAlgebraic("(6) is infinite with Q = P")
        return self._asymptote(entropy, effort)

    def _asymptote(self, distance: Distance, effort: Effort) -> Asymptote:
        if isinstance(levels := _levels(self.problem, effort), OutOfReach):
            raise levels
        if self.model.potential is None:
            with np.errstate(all="ignore"):
                compare(distance, self.variables, levels[0], levels[-1])
        return Asymptote(*np.array([(level.log_m, level.value, level.error) for level in levels]).T)


@lru_cache(maxsize=8)
def crossings_of(subject: Subject) -> Crossings | None:
    """None for an average over w*, a tree, a single parameter, or a model that is too large to take apart."""
    try:
        if (
            subject.symmetry
            or type(model := subject.scalars) is not Scalars
            or (model.uses_truth and not subject.point)
        ):
            return None
        found = Crossings(model, subject.point or {})
        return found if len(found.variables) > 1 else None
    except Undecided:
        return None


@lru_cache(maxsize=4)
def _levels(problem: Problem, effort: Effort) -> list[Level] | OutOfReach:
    """A failure is kept too, since it takes as long."""
    try:
        with np.errstate(all="ignore"):
            return levels_of(problem, np.random.default_rng([effort.seed, 11]), effort.factor)
    except OutOfReach as why:
        return why
