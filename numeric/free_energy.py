"""F(m) = -ln ∫dw exp(-m U(w, w*)) and its slope dF/d ln m = m⟨U⟩, at one w* or averaged over w*.

The integral is nested, one axis at a time, and every line is surveyed for its own peaks. So ridges, several zeros,
kinks and boundaries need no special treatment. Nothing is assumed of how U grows.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from mpmath import mpf

from numeric.approximation import Approximation, exponential
from numeric.arithmetic import Arithmetic, Double, Floats, Indices, Numbers
from numeric.cuts import Cuts
from numeric.effort import Budget, OutOfReach, Unresolved
from numeric.evaluate import Point, frame_at
from numeric.frames import Frame
from numeric.inert import nesting
from numeric.mirror import twins
from numeric.panels import Panels
from numeric.potential import Potential
from numeric.problem import Axis, Problem
from numeric.quadrature import Integrand, integrate
from numeric.stable import may_cancel, stabilised
from numeric.survey import Grain, Survey, heights
from numeric.switches import spikes
from numeric.trapezoid import Values


class Infinite(OutOfReach):
    """The potential is infinite almost everywhere, so F = +∞."""


@dataclass(frozen=True)
class FreeEnergy:
    value: Approximation
    slope: Approximation

    @classmethod
    def of(cls, arithmetic: Arithmetic, mass: Any, moment: Any, nats: float) -> "FreeEnergy":
        """From ∫exp(-E) and ∫E exp(-E), each good to exp(-nats) of the larger. Call it in the arithmetic's scope."""
        value, slope = -arithmetic.scalar("log")(mass), moment / mass
        pairs = (value, -nats), (slope, max(arithmetic.log_size(slope), 0) + math.log(2) - nats)
        return cls(*(Approximation(arithmetic.to_mpf(x), exponential(error)) for x, error in pairs))

    @property
    def error(self) -> mpf:
        return self.value.error + self.slope.error

    def reaches(self, digits: int) -> bool:
        return self.value.reaches(digits) and self.slope.reaches(digits)

    def bears_out(self, other: "FreeEnergy") -> bool:
        return bool(abs(self.value.value - other.value.value) <= self.value.error + other.value.error)


def _density(frame: Frame, density: sp.Expr, doublings: int = 3) -> Numbers:
    """With more precision wherever it cancels, as 1 - cos w does at 0. A survey would explore that noise for ever."""
    arithmetic, values = frame.arithmetic, frame.values(density)
    if isinstance(arithmetic, Double) or not doublings or not may_cancel(density) or nesting(density):
        return values
    with (finer := arithmetic.finer(arithmetic.bits)).scope():
        better = finer.centres(frame.take(np.arange(frame.size), finer).values(density)).copy()
        change = finer.log_abs(finer.centres(better - finer.adopt(values))) - finer.log_abs(better)
        # Where the first has any digit, the second has all.
        if len(rest := np.flatnonzero(~(change < -3))):
            better[rest] = _density(frame.take(rest, finer), density, doublings - 1)
    return better


def _reach(frame: Frame, axis: Axis, rarest: float) -> float:
    """How far out to search for cuts: only while the height of the density may be below `rarest`."""
    if rarest == np.inf or axis.reach > 1e20 or axis.density.free_symbols != {axis.variable} or spikes(axis.density):
        return axis.reach
    radii = axis.reach * 2.0 ** -np.arange(0, 12, 0.5)
    places = frame.arithmetic.numbers(np.outer(radii, [-1, 1]).ravel())
    child = frame.child({axis.variable: places}, np.zeros(len(places), dtype=np.intp), np.full(len(places), 3.0))
    inside = (places > child.values(axis.low)) & (places < child.values(axis.high))
    live = inside & ~(-frame.arithmetic.log_abs(child.values(stabilised(axis.density))) > rarest)
    return float(radii[max(int(np.argmax(live)) // 2 - 1, 0)])


class Attempt:
    """One evaluation at a fixed precision and depth."""

    def __init__(self, problem: Problem, m: sp.Expr, arithmetic: Arithmetic, depth: float, budget: Budget) -> None:
        self.problem, self.arithmetic, self.depth, self.budget = problem, arithmetic, depth, budget
        origin = {axis.variable: sp.S.Zero for axis in problem.axes}
        ends = (end.xreplace(origin) for axis in problem.axes for end in (axis.low, axis.high))
        room = sp.Min(1, *(sp.Abs(end, evaluate=False) for end in ends if end not in (sp.oo, -sp.oo)), evaluate=False)
        wanted = isinstance(arithmetic, Double) or (len(problem.average) == 1 and nesting(problem.potential))
        taylor = tuple(map(stabilised, problem.taylor())) if wanted else ()
        self.potential = Potential(stabilised(problem.potential), m, tuple(origin), room, taylor)
        self.axes = problem.average + problem.axes
        self.outer = len(problem.average)
        self._centre: Numbers | None = None

    def run(self, constants: Point, nats: float) -> FreeEnergy:
        arithmetic = self.arithmetic
        self.potential.lookup = self.problem.lookup(constants, arithmetic, nats)
        with arithmetic.scope():
            root = frame_at(arithmetic, [constants], nats, self.depth, self.budget)
            result = self._values(root, 0)
            numbers, log_errors = result.numbers[:, 0], result.log_errors[:, 0]
            if self._centre is not None:
                size = self._size(self._centre)
                numbers, log_errors = self._centre + numbers * size, log_errors + arithmetic.log_abs(size)
            values = [arithmetic.to_mpf(number) for number in numbers]
        if not (all(map(mpmath.isfinite, values)) and (log_errors < np.inf).all()):
            raise Unresolved("the integral does not converge")
        with mpmath.workprec(53):
            # The energy is held to this relative error, and its mean is the slope.
            rounding = mpmath.exp(-nats - 1) * max(1, abs(values[1]))
            errors = [mpmath.exp(log_error) + rounding for log_error in log_errors]
        return FreeEnergy(*(Approximation(value, mpf(error)) for value, error in zip(values, errors, strict=True)))

    def _values(self, frame: Frame, level: int) -> Values:
        """Outside the logarithm, F and the slope. Inside it, ∫exp(-E) and ∫E exp(-E)."""
        if level == len(self.axes):
            energy = self.potential.energy(frame)
            weight = self.arithmetic.apply("exp", -energy)
            moment = weight * energy
            moment[self.arithmetic.floats(energy) > 1e15] = self.arithmetic.constant(0)
            return Values(np.stack([weight, moment]), np.full((2, frame.size), -np.inf))
        if level != self.outer:
            return self._lines(frame, level)
        if self.problem.mirror is None:
            return self._logarithm(frame, self._lines(frame, level))
        twin = twins(self.arithmetic, frame.values(self.axes[0].variable), frame.exact(self.problem.mirror))
        rows, place = np.unique(twin, return_inverse=True)
        nats = np.zeros(len(rows))
        np.maximum.at(nats, place, frame.nats)
        sums = self._lines(frame.child({}, rows, nats), level)
        return self._logarithm(frame, Values(sums.numbers[:, place], sums.log_errors[:, place]))

    def _lines(self, frame: Frame, level: int) -> Values:
        parts = [self._line(part, level) for part in frame.batches()]
        return Values(np.hstack([p.numbers for p in parts]), np.hstack([p.log_errors for p in parts]))

    def _logarithm(self, frame: Frame, sums: Values) -> Values:
        arithmetic = self.arithmetic
        mass, moment = arithmetic.centres(sums.numbers)
        log_mass = arithmetic.log_abs(mass)
        if isinstance(arithmetic, Double) and (log_mass < -640).any():
            raise Unresolved("the integral is too small for doubles")
        if ((log_mass == -np.inf) & (sums.log_errors[0] == -np.inf)).any():
            raise Infinite("the potential is infinite almost everywhere")
        numbers = np.stack([-arithmetic.apply("log", mass), moment * arithmetic.apply("reciprocal", mass)])
        relative = sums.log_errors - log_mass
        relative[1] = np.logaddexp(relative[1], relative[0] + arithmetic.log_abs(numbers[1]))
        # Errors of over half the mass say nothing of its logarithm.
        log_errors = np.where(relative[0] < -0.7, relative + 0.7, np.nan)
        if not self.outer:
            return Values(numbers, log_errors)
        # Averaging the difference from a typical value makes a constant exact.
        if self._centre is None:
            self._centre = arithmetic.centres(numbers[:, np.argmax(np.where(np.isnan(log_errors[0]), 0, frame.nats))])
        size = self._size(self._centre)
        numbers = (numbers - self._centre[:, None]) * arithmetic.apply("reciprocal", size)[:, None]
        return Values(numbers, log_errors - arithmetic.log_abs(size)[:, None])

    def _size(self, centre: Numbers) -> Numbers:
        return np.where(np.abs(centre) > 1, np.abs(centre), self.arithmetic.constant(1))

    def _height(self, frame: Frame, level: int) -> Floats:
        """Roughly -ln of the first of `_values`, at a fraction of the cost."""
        if level <= self.outer:
            return np.zeros(frame.size)
        if level == len(self.axes):
            return heights(self.arithmetic, self.potential.energy(frame))
        results = []
        for part in frame.batches():
            estimate = self.survey(part, level, rough=True)[1].estimate()
            for child, mass in self._atoms(part, level):
                estimate = -np.logaddexp(-estimate, self.arithmetic.log_abs(mass) - self._height(child, level + 1))
            results.append(estimate)
        return np.concatenate(results)

    def _atoms(self, frame: Frame, level: int) -> list[tuple[Frame, Numbers]]:
        axis, rows = self.axes[level], np.arange(frame.size)
        return [
            (frame.child({axis.variable: self.arithmetic.centres(frame.values(place))}, rows, frame.nats), mass)
            for place, mass in ((place, frame.values(mass)) for place, mass in axis.atoms)
        ]

    def survey(self, frame: Frame, level: int, rough: bool = False) -> tuple[Integrand, Survey, Cuts]:
        arithmetic, axis = self.arithmetic, self.axes[level]
        density = stabilised(axis.density)
        overhead = 0.1 + 8 * arithmetic.cost
        rarest = self._rarest(frame, axis) if level >= self.outer else np.full(frame.size, np.inf)

        def rarity(rows: Indices, x: Numbers) -> Floats:
            return -arithmetic.log_abs(
                _density(frame.child({axis.variable: x}, rows, np.full(len(rows), 3.0)), density)
            )

        def height(rows: Indices, x: Numbers) -> Floats:
            self.budget.spend(300 + len(rows) * overhead)
            child = frame.child({axis.variable: x}, rows, np.full(len(rows), 3.0))
            own = -arithmetic.log_abs(_density(child, density))
            live = own < rarest[rows]
            if not live.all():
                own = np.where(live | np.isnan(own), own, np.inf)
                child = frame.child({axis.variable: x[live]}, rows[live], child.nats[live])
            if live.any():
                own[live] += self._height(child, level + 1)
            return own

        def terms(rows: Indices, x: Numbers, nats: Floats) -> Values:
            self.budget.spend(300 + len(rows) * overhead)
            # A node of little weight has a large energy, whose relative error counts that many times over.
            child = frame.child({axis.variable: x}, rows, np.maximum(nats, 5) if level + 1 == len(self.axes) else nats)
            return self._weighted(child, level, _density(child, density))

        dimension = self.problem.dimension
        grain: Grain = "sparse" if dimension > 3 else "fine" if frame.size <= 4 and dimension < 3 else "usual"
        closed = level + 1 == len(self.axes) == dimension
        layered = level == 0 and self.outer == 1 and len(self.axes) == 2 and arithmetic.bits > 53
        regime = partial(self._cuts_in_peak, frame) if layered else None
        # A distance is never negative, so the prior bounds the weight of a node.
        costly = level + 1 == len(self.axes) and self.problem.centred and nesting(self.problem.potential)
        floor = rarity if self.outer and (level < self.outer or costly) else None
        integrand = Integrand(height, terms, 2, self.depth, grain, closed, regime, self.axes[-1].is_marginal, floor)
        low, high = axis.ends
        cuts = Cuts(frame, axis.variable, low, high, _reach(frame, axis, rarest.max()))
        points = cuts.of(sum(self.problem.switches[level], ()), anchor=True)
        if level + 1 == len(self.axes):
            self.potential.prepare(frame, points)
        survey = integrand.survey(Panels.from_cuts(arithmetic, points), frame.size, rough)
        if survey.falling.any():
            raise Unresolved("the integrand is still growing as close to a cut as can be looked")
        return integrand, survey, cuts

    def _cuts_in_peak(self, frame: Frame, rows: Indices, truth: Numbers) -> Floats:
        """At each w*, how many cuts of the inner axis have an energy below 1. F has a layer where one more joins."""
        outer, axis = self.axes
        frame = frame.child({outer.variable: truth}, rows, np.full(len(rows), 3.0))
        cuts = Cuts(frame, axis.variable, axis.low, axis.high, axis.reach).of(sum(self.problem.switches[1], ()))
        distinct = np.pad(cuts[:, 1:] != cuts[:, :-1], ((0, 0), (1, 0)), constant_values=True)
        row, column = np.nonzero(distinct & self.arithmetic.finite(cuts))
        if not len(row):
            return np.zeros(frame.size)
        energy = self.potential.energy(frame.child({axis.variable: cuts[row, column]}, row, frame.nats[row]))
        return np.bincount(row, ~(self.arithmetic.floats(energy) > 1), frame.size).astype(float)

    def _rarest(self, frame: Frame, axis: Axis) -> Floats:
        """The height of the density beyond which a point cannot matter, since energies are not negative."""
        if not self.problem.centred or not (axis.low == -sp.oo or axis.high == sp.oo):
            return np.full(frame.size, np.inf)
        arithmetic, rows, places = self.arithmetic, np.arange(frame.size), [self.arithmetic.constant(0)]
        if axis.is_marginal:
            # It may be infinite at the origin, or vanish there.
            beside = arithmetic.centres(arithmetic.apply("exp", arithmetic.constant(10 - self.depth)))
            places = [beside, -beside]
        origins = (frame.child({axis.variable: place}, rows, np.full(frame.size, 3.0)) for place in places)
        at_origin = np.fmin.reduce([-arithmetic.log_abs(own.values(stabilised(axis.density))) for own in origins])
        return np.where(np.isfinite(at_origin), at_origin + 2 * self.depth * len(self.problem.axes), np.inf)

    def _weighted(self, child: Frame, level: int, weight: Numbers) -> Values:
        inner = self._values(child, level + 1)
        log_errors = inner.log_errors
        if level + 1 < len(self.axes):
            log_errors = log_errors + self.arithmetic.log_abs(weight)
        return Values(inner.numbers if self._is_one(weight) else inner.numbers * weight, log_errors)

    @staticmethod
    def _is_one(weight: Numbers) -> bool:
        return weight.strides == (0,) and bool(weight[0] == 1)

    def _line(self, frame: Frame, level: int) -> Values:
        integrand, survey, cuts = self.survey(frame, level)
        if level + 1 == len(self.axes):
            self._audit(frame, survey)
        kinks = cuts.of(self.problem.switches[level][0])
        result = integrate(integrand, survey, frame.nats, 0.0 if level < self.outer else math.inf, kinks)
        for child, mass in self._atoms(frame, level):
            atom = self._weighted(child, level, mass)
            result = Values(result.numbers + atom.numbers, np.logaddexp(result.log_errors, atom.log_errors))
        return result

    def _audit(self, frame: Frame, survey: Survey) -> None:
        """Check the energy's rounding at the lowest point of each panel; in doubles, of a few of them."""
        samples, panels = survey.samples, survey.panels
        best = np.flatnonzero((samples.height == samples.least(len(panels))[samples.panel]) & (samples.height < 1e12))
        if isinstance(self.arithmetic, Double):
            best = best[:: max(1, len(best) // 3)][:3]
        if len(best):
            which = samples.panel[best]
            x, _ = panels.locate(which, self.arithmetic.numbers(samples.y[best]), np.arange(len(best)))
            rows = panels.row[which]
            child = frame.child({self.axes[-1].variable: x}, rows, frame.nats[rows] + 2)
            self.potential.audit(child, samples.height[best] - survey.lowest[rows])
