"""ln V_ε(w*), the prior mass of {Δ ≤ ε}, and its exponent d ln V/d ln ε, both at ε = 1/m."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import cache, partial

import mpmath
import sympy as sp

from derive.distance.subject import Subject
from derive.integrals.variants import crossings
from derive.integrals.variants.counting import counted
from derive.integrals.variants.transform import inverted
from numeric import precision
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.free_energy import FreeEnergy, Infinite
from numeric.monomials import in_own_value
from numeric.precision import Policy
from numeric.problem import Problem
from numeric.rigorous.energy import enclosed, log_volume, volume_exponent

_VAGUEST = 2e-5
"""An inversion with a larger error has met a kink, and its error cannot be trusted."""

_WIDE = 10**4
"""Up to this m a valley is wide enough for a scan to meet it."""

_WORK_FOR_A_WALL = 10.0
_RUNGS = (6, 14)


class Volumes:
    def __init__(self, subject: Subject, problem: Problem) -> None:
        self.subject, self.problem = subject, in_own_value(problem)
        self._energy, self._log_volume = cache(self._energy_of), cache(self._log_volume_of)
        self._closed = not problem.potential.has(sp.Integral, sp.Sum)

    def enclosure(self, exponent: bool, m: sp.Expr, digits: int) -> Approximation:
        compute = volume_exponent if exponent else log_volume
        return enclosed(lambda bits: compute(self.problem, 1 / m, bits), digits, m)

    def improving(self, exponent: bool, m: sp.Expr, policy: Policy) -> Iterator[Approximation]:
        if self.problem.average and not (self._closed and len(self.problem.axes) == 1):
            raise OutOfReach("quadrature gives the volume of this model at one w* only")
        direct = self._is_direct(m)
        if direct and (yield from self._ladder(partial(self._directly, exponent, m), policy)):
            return
        # A ball that draws can hit is too large for the inversion to do much better.
        if m <= _WIDE and not (exponent or self.problem.average) and (number := counted(self.subject, m, policy)):
            yield number
        elif self.problem.average or not (yield from self._ladder(partial(self._by_inversion, exponent, m), policy)):
            raise OutOfReach("no method resolves the surface Δ = ε at this ε")

    def _is_direct(self, m: sp.Expr) -> bool:
        if len(self.problem.axes) == 1:
            return bool(self._closed or m <= _WIDE or crossings.valleys(self.problem) is not None)
        return bool(self._closed and m <= _WIDE)

    def _ladder(self, ask: Callable[[Policy], Approximation], policy: Policy) -> Generator[Approximation, None, bool]:
        """Ever more digits. Returns whether there were any."""
        best, rungs = None, [rung for rung in _RUNGS if rung < policy.digits and self.problem.dimension > 1]
        for digits in (*rungs, policy.digits):
            try:
                number = ask(replace(policy, digits=digits))
            except OutOfReach as why:
                if isinstance(why, Infinite) and len(self.problem.axes) == 1:
                    raise
                break
            yield (best := number if best is None or number.error < best.error else best)
            if not number.reaches(digits):
                break
        return best is not None

    def _energy_of(self, m: sp.Expr, policy: Policy) -> FreeEnergy:
        return precision.free_energy(self.problem, m, policy)

    def _by_inversion(self, exponent: bool, m: sp.Expr, policy: Policy) -> Approximation:
        finer, best, stalled, d = replace(policy, digits=policy.digits + 6), None, 0, mpmath.mpf(0)
        # Z feels the shell Δ = ε most at m = d/ε.
        for each in (replace(policy, digits=3),) * 3 + (finer,):
            d = max(self._energy(m * int(1 + d), each).slope.value, mpmath.mpf(0))
        for both in inverted(lambda size: self._energy(size, finer), m, d, policy.digits):
            number = both[exponent]
            stalled = stalled + 1 if best and number.error > best.error / 2 else 0
            best = number if best is None or number.error < best.error else best
            if best.reaches(policy.digits) or stalled == 3:
                break
        if not (best and best.error < _VAGUEST):
            raise OutOfReach("V is too far from a power law")
        return best

    def _log_volume_of(self, m: sp.Expr, policy: Policy) -> Approximation:
        if not self._closed:
            return crossings.log_volume(self.problem, m, policy.digits)
        # -ln V is the free energy of a potential that is 0 up to the wall Δ = ε, and infinite beyond it.
        inside = sp.Le(self.problem.potential - 1 / m, 0, evaluate=False)
        wall = sp.Piecewise((0, inside), (sp.oo, True), evaluate=False)
        problem = replace(self.problem, potential=wall, taylor=tuple, centred=False, tables={})
        work = policy.work if len(problem.axes) == 1 else min(policy.work, _WORK_FOR_A_WALL)
        energy = precision.free_energy(problem, m, replace(policy, work=work)).value
        return replace(energy, value=mpmath.fneg(energy.value, exact=True))

    def _directly(self, exponent: bool, m: sp.Expr, policy: Policy) -> Approximation:
        if not exponent:
            return self._log_volume(m, policy)
        # Differences from above, of third order. What the last of them adds is the error.
        places = policy.digits // 2 + 2
        finer = replace(policy, digits=policy.digits + places + 2 + len(str(int(m).bit_length())))
        if policy.digits > _RUNGS[0] and not self._log_volume(m, finer).reaches(finer.digits - 3):
            raise OutOfReach("ln V has too few digits for differences")
        logs = [self._log_volume(m / (1 + sp.Rational(k, 10**places)), finer) for k in range(4)]
        with mpmath.workdps(finer.digits + 20):
            a, b, c, d = (log.value for log in logs)
            third, noise = d - 3 * c + 3 * b - a, 7 * max(log.error for log in logs)
            return Approximation(((4 * b - 3 * a - c) / 2 + third / 3) * 10**places, (abs(third) + noise) * 10**places)
