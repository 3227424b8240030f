"""-⟨ln ∫dw exp(-mU)⟩ for a potential U that need not vanish at w*, nor be least there."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import mpmath
import sympy as sp
from flint import arb
from mpmath import mpf

from derive.distance.divergences import pair
from derive.distance.subject import Subject
from derive.integrals.found import ZERO
from derive.integrals.problems import Integrals
from numeric import precision
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.evaluate import evaluate, exact, values_at
from numeric.free_energy import Infinite
from numeric.inert import Integral
from numeric.precision import Policy
from numeric.problem import Problem
from numeric.rigorous.energy import ball, enclosed, free_energy

_HIGHEST_ENERGY = 1e9
"""Quadrature looks for peaks in doubles, which cannot see one on top of more than this."""

_TRIAL = sp.S(10) ** 6
_TOO_HIGH = "the least energy is too large at this m for quadrature to find its peak"


@dataclass(frozen=True)
class Energy:
    """U = `potential` + `offset`, with an offset in w* alone.

    It `vanishes` if it is 0 at w* and least there. It `cancels` if it is an integral whose terms are as large as √U.
    """

    subject: Subject
    potential: sp.Expr
    offset: sp.Expr = sp.S.Zero
    nonnegative: bool = False
    vanishes: bool = False
    cancels: bool = False

    @cached_property
    def _integrals(self) -> Integrals:
        return Integrals(self.subject.scalars, self.subject.point)

    @property
    def _varies(self) -> bool:
        return bool(self.potential.has(*self.subject.scalars.symbols))

    @cached_property
    def _problem(self) -> Problem | None:
        if self.potential == sp.oo:
            raise Infinite("the potential is infinite everywhere")
        if not self._varies:
            return None
        model = self.subject.scalars
        if any(
            self.potential.has(star) and not self.potential.has(w) for w, star in model.stars.items() if star.is_Symbol
        ):
            raise OutOfReach("quadrature does not average over a part of w* that Q does not use")
        if self.vanishes:
            return self._integrals.problem(self.potential, sp.S.Half)
        return replace(self._integrals.problem(self.potential), centred=False)

    @cached_property
    def _mean_offset(self) -> sp.Expr:
        mean = self.offset + (0 if self._problem else self.potential)
        stars = self.subject.scalars.stars
        unstarred = mean.xreplace({star: w for w, star in stars.items() if star.is_Symbol})
        for axis in reversed(self._integrals.problem(unstarred).average if mean.free_symbols else ()):
            atoms = sp.Add(*(mass * mean.xreplace({axis.variable: place}) for place, mass in axis.atoms))
            spread = Integral(axis.density * mean, (axis.variable, axis.low, axis.high)) if axis.density != 0 else 0
            mean = atoms + spread
        return mean

    def enclosure(self, m: sp.Expr, digits: int) -> Approximation:
        def total(bits: int) -> arb:
            energy = free_energy(self._problem, m, bits, self.nonnegative)[0] if self._problem else 0
            if self._mean_offset.has(sp.Integral, sp.Sum):
                raise OutOfReach("a term of the potential has no closed form")
            return energy + ball(m) * ball(self._mean_offset)

        return enclosed(total, digits, m)

    def improving(self, m: sp.Expr, policy: Policy) -> Iterator[Approximation]:
        energy, excess = self.levelled
        if not energy._problem:
            yield energy._with_offset(ZERO, m, policy.digits)
            return
        if excess * int(m) > _HIGHEST_ENERGY:
            # The slope is the mean energy, which is large only if the least energy is.
            rough = precision.free_energy(energy._problem, _TRIAL / exact(excess), replace(policy, digits=3))
            if abs(rough.slope.value) > _TRIAL / 10**4:
                raise OutOfReach(_TOO_HIGH)
        lost = (int(m).bit_length() + 5) // 6 if self.cancels else 0
        for found in precision.improving(energy._problem, m, replace(policy, digits=policy.digits + 1 + lost)):
            if abs(found.value.value) > 1000 * _HIGHEST_ENERGY:
                raise OutOfReach(_TOO_HIGH)
            number = replace(found.value, error=found.value.error * 10**lost)
            yield energy._with_offset(number, m, policy.digits)

    @cached_property
    def levelled(self) -> tuple["Energy", mpf]:
        """With its value at w* moved into the offset if it seems least there, and the size of what is left at w*."""
        model = self.subject.scalars
        star, domain = pair(model, self.subject.point)
        if self.vanishes or not self._varies or (level := self.potential.xreplace(star)).has(sp.nan, sp.zoo):
            return self, mpf(0)
        far = domain.samples(6)
        near = [p | {w: (999 * star[w].xreplace(p) + p[w]) / 1000 for w in model.symbols} for p in far]
        # A difference of two integrals would cancel more digits than they have.
        closed = not level.has(sp.Integral, sp.Sum, sp.oo, -sp.oo)
        if closed and all(rise > -1e-12 for rise in values_at(self.potential - level, far + near, 15)):
            return Energy(self.subject, self.potential - level, self.offset + level), mpf(0)
        return self, max((abs(x) for x in values_at(level, far, 6) if mpmath.isfinite(x)), default=mpf(1))

    def _with_offset(self, energy: Approximation, m: sp.Expr, digits: int) -> Approximation:
        if self._mean_offset == 0:
            return energy
        length = math.ceil(math.log10(m.p) - math.log10(m.q))
        # The digits of m are needed only if the terms cancel.
        for wanted in (digits + 2, digits + 2 + length):
            offset = evaluate(self._mean_offset, wanted)
            with mpmath.workdps(wanted + length + 20):
                size = mpf(m.p) / m.q
                total = Approximation(energy.value + size * offset.value, energy.error + 1.01 * size * offset.error)
            if total.reaches(digits):
                break
        return total
