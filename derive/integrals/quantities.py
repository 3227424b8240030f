"""The bounds of the paper at one m.

lower     F(m) = -⟨ln ∫dw exp(-mΔ)⟩, the last form in (9)
slope     dF/d ln m
annealed  -⟨ln ∫dw (1 - Δ)^m⟩, the sharper form in (9)
upper     -⟨ln ∫dw exp(-m D_Q)⟩, which is (6)
upper_hellinger  F(m c) + 3c/m with c = G(1/(K m⁴)), which is (7) with its o(1) written out

Each is found by quadrature where that reaches, and by sampling where it does not.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import mpmath
import sympy as sp
from mpmath import mpf

from derive.algebra.domain import Point
from derive.distance.conditional import conditional
from derive.distance.divergences import hellinger, relative_entropy
from derive.distance.repairs import SLACK, Repaired, is_deterministic, label_count, repairs
from derive.distance.subject import Subject
from derive.distance.symmetry import MOST_ANGLES
from derive.errors import Undecided
from derive.integrals.found import Found, NotApplicable
from derive.integrals.problems import Integrals, TooManyDimensions
from derive.integrals.ridges import without_ridges
from derive.integrals.sampled.bounds import GUIDED, ModelBounds, TreeBounds, log_of_size
from derive.integrals.sampled.free_energies import Effort
from derive.integrals.smoothing import smoothed_rule
from derive.integrals.units import Alike
from derive.model.scalars import Scalars
from numeric.approximation import Approximation
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import exact, values_at
from numeric.free_energy import FreeEnergy, Infinite
from numeric.minimum import minimum
from numeric.precision import Policy, free_energy, improving
from numeric.problem import Problem
from numeric.stable import surprisal
from numeric.valleys import energy_along, valleys_of

_VAGUE = 0.02
"""Where quadrature stops at a larger error, sampling may do better."""

_FEWEST_AFFORDED = 4
_MOST_KEPT = 500


class Quantities:
    """The bounds of one model. Results are kept, so that a table and a verdict share their work."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject.with_few_components()
        self._kept: dict[Hashable, tuple[Policy, FreeEnergy]] = {}
        self._affordable: dict[Policy, int] = {}
        self._plain_is_infinite = False
        self.is_potential = subject.model.potential is not None

    @cached_property
    def _whole(self) -> tuple[Scalars, Point | None]:
        """The model in the coordinates that its symmetry leaves, and w* in those."""
        subject = self.subject.in_planes() or self.subject
        return subject.scalars, subject.point

    @cached_property
    def _setting(self) -> tuple[Scalars, Point | None]:
        """The same for quadrature, which follows a ridge well enough in two dimensions but not in more."""
        model, truth = self._whole
        dimension = len(model.parameters) * (2 if truth is None and model.uses_truth else 1)
        merges = dimension > 2 and type(model) is Scalars and not self.subject.symmetry
        return without_ridges(model, truth) if merges else self._whole

    @cached_property
    def _integrals(self) -> Integrals:
        return Integrals(*self._setting)

    @cached_property
    def sampled(self) -> ModelBounds | TreeBounds:
        return TreeBounds(self.subject.symmetry) if self.subject.symmetry else ModelBounds(*self._whole)

    @cached_property
    def _alike(self) -> Alike | None:
        tree = self.subject.symmetry
        return Alike(tree) if tree and len(tree.units) > 1 else None

    @cached_property
    def lower(self) -> Problem:
        problem = self._integrals.problem(hellinger(*self._setting).formula, sp.Rational(1, 8))
        return replace(problem, is_symmetric=not self.is_potential)

    @cached_property
    def _may_exceed_one(self) -> bool:
        potential = self.subject.scalars.potential if self.is_potential else None
        return potential is not None and not self.subject.scalars.pair_domain.nonnegative(1 - potential)

    @cached_property
    def _annealed(self) -> Problem:
        return replace(self.lower, potential=surprisal(self.lower.potential))

    @cached_property
    def _upper(self) -> Problem | None:
        """With Q = P, unless that is infinite on its face."""
        entropy = relative_entropy(*self._setting).formula
        return None if entropy == sp.oo else self._integrals.problem(entropy, sp.S.Half)

    @cached_property
    def _repairs(self) -> list[tuple[Repaired, Problem]]:
        found = (repaired for repaired in repairs(*self._setting) if repaired.distance.formula != sp.oo)
        return [(repaired, self._integrals.problem(repaired.distance.formula)) for repaired in found]

    def improving(self, quantity: str, m: sp.Expr, policy: Policy) -> Iterator[Found]:
        """Ever better values. Raises `Undecided` or `OutOfReach` if there is none."""
        if quantity == "upper_hellinger":
            yield from self._hellinger_bound(m, policy)
        elif self._is_uninformative:
            yield Found(Approximation(mpf(0), mpf(0), "enclosure"))
        elif quantity == "upper" and self.is_potential:
            raise NotApplicable("(6) needs the law of the outputs, and this model gives only a potential")
        elif quantity == "annealed" and self._may_exceed_one:
            raise NotApplicable("(1 − Δ)^m needs Δ ≤ 1, which this potential is not known to obey")
        elif policy.sample or (self.dimension is None and not self._alike):
            yield self._by_sampling(quantity, m, policy)
        else:
            yield from self._either_way(quantity, m, policy)

    def _either_way(self, quantity: str, m: sp.Expr, policy: Policy) -> Iterator[Found]:
        last = None
        try:
            for last in self._by_quadrature(quantity, m, policy):
                yield last
        except (TooManyDimensions, OutOfReach) as why:
            if last or isinstance(why, Infinite):
                raise
            try:
                yield self._by_sampling(quantity, m, policy)
            except (Undecided, OutOfReach) as also:
                raise (also if self.dimension is None else OutOfReach(f"{why}; {also}")) from None
        if last and policy.owed and last.number.error > _VAGUE and not last.number.reaches(policy.digits):
            with suppress(Undecided, OutOfReach):
                if (sampled := self._by_sampling(quantity, m, policy)).number.error < last.number.error:
                    yield sampled

    def _by_quadrature(self, quantity: str, m: sp.Expr, policy: Policy) -> Iterator[Found]:
        if self._alike and self.dimension is None:
            yield from self._of_units(self._alike, quantity, m, policy)
            return
        if self._alike:
            with suppress(Undecided, OutOfReach):
                *_, found = self._of_units(self._alike, quantity, m, policy)
                if found.number.reaches(policy.digits):
                    yield found
                    return
        if quantity == "upper":
            yield from self._upper_bound(m, policy)
            return
        for energy in self._energies(self._annealed if quantity == "annealed" else self.lower, m, policy):
            yield Found(energy.slope if quantity == "slope" else energy.value)

    def _of_units(self, alike: Alike, quantity: str, m: sp.Expr, policy: Policy) -> Iterator[Found]:
        def energy_at(size: sp.Expr, digits: int) -> FreeEnergy:
            *_, energy = alike.energies("lower", size, replace(policy, digits=digits))
            return energy

        if quantity == "upper" and (count := self.sampled.labels) and self.sampled.is_rule:
            yield _of_rule(energy_at, m, count, policy.digits + policy.owed)
            return
        for energy in alike.energies(quantity, m, policy):
            yield Found(energy.slope if quantity == "slope" else energy.value)

    def _by_sampling(self, quantity: str, m: sp.Expr, policy: Policy) -> Found:
        sampled, effort = self.sampled, Effort(policy.seed, policy.effort)

        if quantity != "upper":
            estimate = (sampled.annealed if quantity == "annealed" else sampled.lower).estimate(log_of_size(m), effort)
            return Found((estimate.slope if quantity == "slope" else estimate.value).number, GUIDED * estimate.guided)
        if (count := sampled.labels) and sampled.is_rule:
            return _of_rule(lambda size, _: sampled.lower.estimate(log_of_size(size), effort).energy, m, count, 6)
        return sampled.choice.bound(m, effort)

    def best(self, quantity: str, m: sp.Expr, policy: Policy) -> Found:
        *_, found = self.improving(quantity, m, policy)
        return found

    @cached_property
    def _is_uninformative(self) -> bool:
        return not self._has_no_formula and bool(hellinger(*self._setting).formula == 0)

    @cached_property
    def _has_no_formula(self) -> bool:
        """Whether Δ has too many terms to write out, over the units of a tree or the values of discrete inputs."""
        if tree := self.subject.symmetry:
            return len(tree.units) > MOST_ANGLES
        return not self.is_potential and conditional(self._whole[0]) is not None

    @cached_property
    def dimension(self) -> int | None:
        """That of the lower bound's quadrature, or None if it has too many."""
        try:
            return None if self._has_no_formula else 0 if self._is_uninformative else self.lower.dimension
        except TooManyDimensions:
            return None

    def _energies(
        self, problem: Problem, m: sp.Expr, policy: Policy, constants: Point | None = None
    ) -> Iterator[FreeEnergy]:
        key = problem, m, policy.arithmetic, tuple((constants or {}).items())
        if key in self._kept:
            earlier, energy = self._kept[key]
            if energy.reaches(policy.digits) or (earlier.digits >= policy.digits and earlier.work >= policy.work):
                yield energy
                return
        if not (policy.owed or constants) and policy.arithmetic == "arb" and m > 1e4 and (found := valleys_of(problem)):
            # Five digits are enough for a verdict, and more would take minutes where valleys bend and cross.
            yield energy_along(found, m)
            return
        budget, digits = Budget(), self._affordable.get(policy, policy.digits)
        for energy in improving(problem, m, replace(policy, digits=digits), constants, budget):
            yield energy
        if len(self._kept) >= _MOST_KEPT:
            # A long ladder never comes back to a value, and the garbage collector would go over them all each time.
            self._kept.clear()
        self._kept[key] = policy, energy
        if not policy.owed and budget.spent > 1e6 * policy.work and digits > _FEWEST_AFFORDED:
            self._affordable[policy] = max(digits - 3, _FEWEST_AFFORDED)

    def _energy(self, problem: Problem, m: sp.Expr, policy: Policy, constants: Point | None = None) -> FreeEnergy:
        *_, energy = self._energies(problem, m, policy, constants)
        return energy

    def _upper_bound(self, m: sp.Expr, policy: Policy) -> Iterator[Found]:
        model = self._setting[0]
        if not self._plain_is_infinite and self._upper is not None:
            try:
                yield from (Found(energy.value) for energy in self._energies(self._upper, m, policy))
                return
            except Infinite:
                self._plain_is_infinite = True
        if (count := label_count(model)) and is_deterministic(model):

            def energy_at(size: sp.Expr, digits: int) -> FreeEnergy:
                return self._energy(self.lower, size, replace(policy, digits=digits))

            # The search for δ adds to the error, so digits that are owed need one to spare.
            yield _of_rule(energy_at, m, count, policy.digits + policy.owed)
            return
        for repaired, problem in self._repairs:
            try:
                yield self._repaired(repaired, problem, m, policy)
                return
            except Infinite:
                continue
        raise NotApplicable("(6) is infinite with Q = P, and with every wider Q that was tried")

    @cached_property
    def _labels(self) -> int | None:
        if self.is_potential:
            return None
        return self.sampled.labels if self._has_no_formula else label_count(self._setting[0])

    def _hellinger_bound(self, m: sp.Expr, policy: Policy) -> Iterator[Found]:
        labels = self._labels
        if labels is None:
            raise NotApplicable("(7) needs an output with finitely many values")
        z = 1 / (labels * m**4)
        c = 2 * (z - sp.log(z) - 1) / (1 - sp.sqrt(z)) ** 2 if z != 1 else sp.S(4)
        (c_value,) = values_at(c, [{}], policy.digits + 20)
        for found in self.improving("lower", m * exact(c_value), policy):
            with mpmath.workdps(policy.digits + 20):
                value = found.number.value + 3 * c_value * int(m.q) / int(m.p)
            yield Found(replace(found.number, value=value))

    def _repaired(self, repaired: Repaired, problem: Problem, m: sp.Expr, policy: Policy) -> Found:
        def at(target: Problem, s: mpf, digits: int, fixed: dict[sp.Symbol, sp.Expr]) -> Approximation:
            slack = exact(1 / (1 + mpmath.exp(-s)))
            return free_energy(target, m, replace(policy, digits=digits), fixed | {SLACK: slack}).value

        start = -mpmath.log(values_at(2 * m + 2, [{}], 15)[0])
        if repaired.canonical:
            s, number = minimum(lambda s, digits: at(problem, s, digits, {}), start, policy.digits)
            return Found(
                number, f"{repaired.description}, with the best δ = {mpmath.nstr(1 / (1 + mpmath.exp(-s)), 4)}"
            )
        # Any slack gives a true bound, so a good one for one typical w* will do.
        (point,) = self._setting[0].pair_domain.samples(1, margin=0.4)
        typical = {axis.variable: point[axis.variable] for axis in problem.average}
        s, _ = minimum(lambda s, digits: at(replace(problem, average=()), s, digits, typical), start, 1)
        text = mpmath.nstr(1 / (1 + mpmath.exp(-s)), 2)
        number = self._energy(problem, m, policy, {SLACK: min(sp.Rational(text), sp.Rational(99, 100))}).value
        return Found(number, f"{repaired.description}, with {repaired.letter} = {min(text, '0.99', key=mpf)}")


def _of_rule(energy_at: Callable[[sp.Expr, int], FreeEnergy], m: sp.Expr, labels: int, digits: int) -> Found:
    number, delta = smoothed_rule(energy_at, m, labels, digits)
    shown = mpmath.nstr(delta, 2 if number.kind == "sampled" else 4)
    return Found(number, f"Q = (1 − δ) P + δ/{labels}, with the best δ = {shown}")
