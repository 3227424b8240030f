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
from numeric.arithmetic import Arb, Arithmetic, Double, Floats, Indices, Numbers
from numeric.cuts import Cuts
from numeric.effort import Budget, OutOfReach, Unresolved
from numeric.evaluate import Point, frame_at
from numeric.frames import Frame
from numeric.inert import nesting
from numeric.mirror import twins
from numeric.narrowness import extra_depth
from numeric.panels import Panels
from numeric.plateau import plateau_mass
from numeric.potential import Potential
from numeric.problem import Problem
from numeric.quadrature import Integrand, integrate
from numeric.stable import may_cancel, stabilised
from numeric.survey import Grain, Survey, heights
from numeric.tails import has_tail, joint_rarity, rarity, reach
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
        self._plateau: Numbers | None = None
        self._plateau_sums: Values | None = None
        self._rarity, self._is_narrow = 0.0, False

    def run(self, constants: Point, nats: float) -> FreeEnergy:
        arithmetic = self.arithmetic
        self.potential.lookup = self.problem.lookup(constants, arithmetic, nats)
        if isinstance(arithmetic, Arb):
            self.potential.surface = self.problem.surface(constants, self.potential.m)
        with arithmetic.scope():
            root = frame_at(arithmetic, [constants], nats, self.depth, self.budget)
            if not self.outer and any(has_tail(self.problem, axis) for axis in self.axes):
                self._rarity = joint_rarity(root, self.problem)
            self._plateau_sums = self._take_off_plateau(root, problem := self.problem.at(constants))
            # Between samples further apart than m, a peak could lie below both.
            self._is_narrow = extra_depth(problem) > 0 and bool(self.potential.m < self.depth)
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

    def _take_off_plateau(self, root: Frame, problem: Problem) -> Values | None:
        """What it adds to the two integrals. A trace of it is left, which rounding cannot take below 0."""
        arithmetic, m, nats = self.arithmetic, root.value(self.potential.m), float(root.nats[0])
        if arithmetic.floats(m)[0] > nats + 30 or (formula := plateau_mass(problem)) is None:
            return None
        mass = root.child({}, np.zeros(1, dtype=np.intp), root.nats + 3).values(stabilised(formula))
        if not arithmetic.finite(mass).all():
            return None
        height = arithmetic.apply("exp", -m) * (1 - arithmetic.apply("exp", arithmetic.constant(-nats - 8)))
        self._plateau = np.stack([height, height * m])
        return Values(sums := self._plateau * mass, arithmetic.log_abs(sums[:, 0])[:, None] - nats - 3)

    def _values(self, frame: Frame, level: int) -> Values:
        """Outside the logarithm, F and the slope. Inside it, ∫exp(-E) and ∫E exp(-E)."""
        if level == len(self.axes):
            energy = self.potential.energy(frame)
            weight = self.arithmetic.apply("exp", -energy)
            moment = weight * energy
            moment[self.arithmetic.floats(energy) > 1e15] = self.arithmetic.constant(0)
            both = np.stack([weight, moment])
            return Values(both if self._plateau is None else both - self._plateau, np.full((2, frame.size), -np.inf))
        if level != self.outer:
            return self._lines(frame, level)
        if (rest := self._plateau_sums) is not None:
            sums = self._lines(frame, level)
            whole = Values(sums.numbers + rest.numbers, np.logaddexp(sums.log_errors, rest.log_errors))
            return self._logarithm(frame, whole)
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
            energy = self.potential.energy(frame)
            if self._plateau is None:
                return heights(self.arithmetic, energy)
            return -self.arithmetic.log_abs(self.arithmetic.apply("exp", -energy) - self._plateau[0])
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
        axis, count = self.axes[level], len(self.problem.axes)
        if level < self.outer or not has_tail(self.problem, axis):
            return self._surveyed(frame, level, rough, np.full(frame.size, np.inf))
        rarest = rarity(frame, axis) + self._rarity + 2 * self.depth * count
        if level or self.problem.dimension == 1:
            return self._surveyed(frame, level, rough, rarest)
        # The outermost line is costly, and what it finds shows whether more of its tails could matter.
        margin = frame.nats + 15
        found = self._surveyed(frame, level, rough, guess := self._rarity + margin + self.depth * count / 2)
        needed = np.where(found[1].lowest < 1e12, found[1].lowest + margin, rarest)
        return found if needed <= guess else self._surveyed(frame, level, rough, np.minimum(needed, rarest))

    def _surveyed(self, frame: Frame, level: int, rough: bool, rarest: Floats) -> tuple[Integrand, Survey, Cuts]:
        """Points are left out where the height of the density is above `rarest`."""
        arithmetic, axis = self.arithmetic, self.axes[level]
        density = stabilised(axis.density)
        overhead = 0.1 + 8 * arithmetic.cost

        def of_prior(rows: Indices, x: Numbers) -> Floats:
            child = frame.child({axis.variable: x}, rows, np.full(len(rows), 3.0))
            return -arithmetic.log_abs(_density(child, density))

        def height(rows: Indices, x: Numbers) -> Floats:
            self.budget.spend(300 + len(rows) * overhead)
            child = frame.child({axis.variable: x}, rows, np.full(len(rows), 3.0))
            own = -arithmetic.log_abs(_density(child, density))
            # A heavy tail holds its density times its distance.
            live = own < rarest[rows] + (0 if level else arithmetic.log_abs(x).clip(0))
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
        grain = "deep" if self._is_narrow and level >= self.outer else grain
        closed = level + 1 == len(self.axes) == dimension
        layered = level == 0 and self.outer == 1 and len(self.axes) == 2 and arithmetic.bits > 53
        regime = partial(self._cuts_in_peak, frame) if layered else None
        # A distance is never negative, so the prior bounds the weight of a node.
        costly = level + 1 == len(self.axes) and self.problem.centred and nesting(self.problem.potential)
        floor = of_prior if self.outer and (level < self.outer or costly) else None
        integrand = Integrand(height, terms, 2, self.depth, grain, closed, regime, self.axes[-1].is_marginal, floor)
        low, high = axis.ends
        cuts = Cuts(frame, axis.variable, low, high, reach(frame, axis, rarest.max()), prior=True)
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
        ceiling = 0.0 if level < self.outer else math.inf
        if not level and self._plateau_sums is not None:
            ceiling = -float(self.arithmetic.log_abs(self._plateau_sums.numbers[0])[0])
        result = integrate(integrand, survey, frame.nats, ceiling, kinks)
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
