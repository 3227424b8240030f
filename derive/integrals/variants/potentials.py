"""A variant's potential, and the choice between quadrature and sampling for its free energy."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import mpmath
import numpy as np
import sympy as sp
from mpmath import mpf

from derive.algebra.domain import Point
from derive.distance.conditional import conditional
from derive.distance.divergences import Distance
from derive.distance.subject import Subject
from derive.distance.symmetry import MOST_ANGLES, Tree
from derive.errors import Undecided
from derive.integrals.found import ZERO, NotApplicable
from derive.integrals.sampled.bounds import log_of_size
from derive.integrals.sampled.free_energies import Effort
from derive.integrals.sampled.general import General
from derive.integrals.sampled.trees import Tables, TreeSampling
from derive.integrals.variants.energies import Energy
from derive.model.scalars import Scalars
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.free_energy import Infinite
from numeric.precision import Policy

Builder = Callable[[Scalars, Point | None], Distance]

_tables = lru_cache(maxsize=4)(Tables)


@dataclass(frozen=True)
class Potential:
    """U is `distance` + `offset`, or -ln `distance` if that is an `overlap`. `written` makes one formula of it."""

    subject: Subject
    written: Callable[[Subject], Energy]
    distance: Builder
    offset: Builder | None = None
    overlap: bool = False

    @cached_property
    def _reduced(self) -> Subject:
        return self.subject.in_planes() or self.subject

    @cached_property
    def energy(self) -> Energy:
        if (tree := self.subject.symmetry) and len(tree.units) > MOST_ANGLES:
            raise OutOfReach("this tree has too many units for quadrature")
        return self.written(self._reduced)

    def improving(self, m: sp.Expr, policy: Policy) -> Iterator[Approximation]:
        whys, started = [], False
        if not policy.sample or self._is_flat():
            try:
                for number in self.energy.improving(m, policy):
                    started = True
                    yield number
                return
            except (Undecided, OutOfReach) as why:
                if started or isinstance(why, Infinite | NotApplicable):
                    raise
                whys.append(str(why))
        try:
            tree, effort = self.subject.symmetry, Effort(policy.seed, policy.effort)
            yield self._of_tree(tree, m, effort) if tree else self._of_model(m, effort)
        except Infinite:
            raise
        except (Undecided, OutOfReach) as why:
            raise OutOfReach("; ".join(dict.fromkeys([*whys, str(why)]))) from None

    def _is_flat(self) -> bool:
        """Then there is nothing to sample, as for the overlap with a fair coin."""
        model = self._reduced.scalars
        if self.subject.symmetry or conditional(model):
            return False
        return not self.distance(model, self._reduced.point).formula.has(*model.symbols)

    @cached_property
    def _sampling(self) -> tuple[General, Distance | None]:
        """With the offset, which is averaged apart."""
        model, point = self._reduced.scalars, self._reduced.point
        if given := conditional(model):
            model, point = given, point and point | {x.symbol: x.symbol for x in given.given}
        distance, offset = self.distance(model, point), self.offset and self.offset(model, point)
        if distance.formula == (0 if self.overlap else sp.oo):
            raise Infinite("the potential is infinite everywhere")
        if not given and distance.closed is not None and not self.offset:
            levelled = self.energy.levelled[0]
            return General(model, point, Distance.of(levelled.potential)), Distance.of(levelled.offset)
        if self.overlap:
            terms = ((None, sp.S.One), *((scenario, -f) for scenario, f in distance.terms))
            distance = Distance(1 - distance.formula, 1 - distance.definition, terms)
        return General(model, point, distance, annealed=self.overlap), offset

    def _of_model(self, m: sp.Expr, effort: Effort) -> Approximation:
        sampling, offset = self._sampling
        if not sampling.finite_shares(0.0)[0].all():
            raise OutOfReach("the potential is infinite on too much of the prior to be sampled")
        energy = sampling.estimate(log_of_size(m), effort).value.number
        return energy if offset is None or offset.formula == 0 else _plus(energy, m, sampling.mean_of(offset, effort))

    def _of_tree(self, tree: Tree, m: sp.Expr, effort: Effort) -> Approximation:
        tables, digits = _tables(tree), 20 + max(math.ceil(log_of_size(m) / 2), 0)
        level, costs = tables.levelled(self.distance, digits)
        if not np.isfinite(costs).all() or not mpmath.isfinite(level):
            raise Infinite("the potential is infinite almost everywhere")
        if self.overlap:
            with mpmath.workdps(digits):
                level, costs = -mpmath.log(level), costs / -float(level)
        if (costs < -1e-14 * np.abs(costs).max()).any():
            raise OutOfReach("a tree is sampled only where its potential is least at w*")
        level += tables.levelled(self.offset, digits)[0] if self.offset else 0
        sampling = TreeSampling(tables, lambda _: np.maximum(costs, 0), annealed=self.overlap)
        energy = sampling.estimate(log_of_size(m), effort).value.number if costs.any() else ZERO
        return _plus(energy, m, Approximation(level, abs(level) * 1e-14))


def _plus(energy: Approximation, m: sp.Expr, offset: Approximation) -> Approximation:
    with mpmath.workdps(30):
        size = mpf(m.p) / m.q
        return Approximation(energy.value + size * offset.value, energy.error + size * offset.error, "sampled")
