"""Beyond the reach of a simulation, by way of the lower bound, which can be had at any m.

Once the posterior only shrinks and keeps its shape, I_m − F and the ratios of mΔI_m and mε_m to the slope of F stay
as they are. They are simulated at two smaller sizes. The error counts their drift, and every change in the slope on
the way to m. If the slope changes much, the shape does too, and there is no answer.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import mpmath
import sympy as sp
from mpmath import mpf

from derive.integrals.found import Found
from derive.integrals.growth import prefers_sampling
from derive.integrals.information.simulation.tally import Asked, Sampling
from derive.integrals.quantities import Quantities
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.precision import Policy

_STEP = 8
_REST = 1 / (math.sqrt(_STEP) - 1)
"""What is left of a drift like 1/√m, as a share of its last step."""

_LEAD = 3
"""Δ is a quarter of the relative entropy or more, so the posterior of m examples is like exp(−3mΔ)."""

_STEADY, _UNSTEADY = 0.04, 0.25

Simulation = Callable[[Asked, Sampling], Iterator[Approximation]]


@dataclass
class Extrapolation:
    quantities: Quantities
    asked: Asked
    sampling: Sampling

    @cached_property
    def _policy(self) -> Policy:
        sample = prefers_sampling(self.quantities)
        return Policy(4, work=2.0, owed=False, sample=sample, seed=self.sampling.seed)

    def _of_lower(self, quantity: str, m: int) -> Approximation:
        return self.quantities.best(quantity, sp.Integer(_LEAD * m), self._policy).number

    def _change(self, start: int) -> mpf:
        """The most that the slope is seen to move between this size and m."""
        m, first = self.asked.m, self._of_lower("slope", start)
        sizes = [m, min(m, _STEP * start), math.isqrt(m * start), math.ceil(start * min(1, self.asked.power))]
        slopes = (self._of_lower("slope", int(size)) for size in sizes)
        return max(abs(slope.value - first.value) + mpmath.hypot(slope.error, first.error) / 2 for slope in slopes)

    def start(self, sizes: list[int]) -> int:
        """The first of these rising sizes from which the slope is steady, or else the last if it is nearly so."""
        scale = max(self._of_lower("slope", self.asked.m).value, 0.1)
        for size in sizes:
            if self._change(size) < (_UNSTEADY if size == sizes[-1] else _STEADY) * scale:
                return size
        raise OutOfReach(f"the growth of the lower bound still changes beyond m = {sizes[-1]:.3g}")

    def improving(self, start: int, simulation: Simulation) -> Iterator[Found]:
        note, change = f"extrapolated from a simulation at m = {start:.4g}, along the lower bound", self._change(start)
        runs = (
            simulation(replace(self.asked, m=size), replace(self.sampling, effort=share * self.sampling.effort))
            for size, share in ((start // _STEP, 0.2), (start, 0.8))
        )
        *_, last = next(runs)
        before = self._carried(last, start // _STEP)
        if self.asked.quantity == "tempered":
            power = float(self.asked.power)
            change *= 1 + power + abs(math.log(power))
        else:
            change /= self.asked.m
        for number in next(runs):
            here = self._carried(number, start)
            noise = mpmath.hypot((1 + _REST) * here.error, _REST * before.error)
            error = noise + _REST * abs(here.value - before.value) + change
            yield Found(Approximation(here.value, error, "sampled"), note)

    def _carried(self, number: Approximation, size: int) -> Approximation:
        quantity = "lower" if self.asked.quantity == "tempered" else "slope"
        near, far = (self._of_lower(quantity, each) for each in (size, self.asked.m))
        doubt = mpmath.hypot(near.error, far.error)
        if quantity == "lower":
            return Approximation(number.value + far.value - near.value, mpmath.hypot(number.error, doubt))
        # The change in the slope is all in the error, so where it is faint its ratio is not needed.
        factor = mpf(size) / self.asked.m * (far.value / near.value if near.value > 0.05 else 1)
        return Approximation(factor * number.value, mpmath.hypot(factor * number.error, doubt / self.asked.m))
