"""A one-dimensional free energy from a few dozen points: Gauss rules on the stretches that its landscape shows.

A narrow peak takes the rule for its own power law, which gains two powers of its width with each node. Other stretches
take Legendre's rule. Two orders are compared, and a hundred times their difference is the error, which also covers the
slow convergence at a weak singularity. Whatever does not converge quickly is left to the general method.
"""

import math
from bisect import bisect
from contextlib import suppress
from functools import lru_cache
from itertools import repeat
from operator import mul
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from numeric.arithmetic import Arithmetic, Floats
from numeric.cuts import Cuts
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import frame_at
from numeric.free_energy import FreeEnergy
from numeric.gauss import ORDERS, SAFETY, Weight, crowded, order_from, peaked
from numeric.landscape import Landscape, Stretch, TooCoarse, Uncharted, grid_of
from numeric.narrowness import narrowness
from numeric.panels import Panels
from numeric.problem import Problem
from numeric.program import Program
from numeric.stable import stabilised

_MAPPING_BITS = 768
_LN2 = math.log(2)

Constants = tuple[tuple[sp.Symbol, sp.Expr], ...]


class _Line:
    """The panels and the integrand at one precision. Use it inside the arithmetic's scope."""

    def __init__(self, problem: Problem, constants: Constants, arithmetic: Arithmetic) -> None:
        (axis,), ((kinks, marks),) = problem.axes, problem.switches
        with arithmetic.scope():
            frame = frame_at(arithmetic, [dict(constants)], 20, 60, Budget())
            cuts = Cuts(frame, axis.variable, axis.low, axis.high, axis.reach, prior=True)
            panels, hard = Panels.from_cuts(arithmetic, cuts.of(kinks + marks, anchor=True)), cuts.of(kinks)[0].tolist()
            self.program = Program(frame, axis.variable, (stabilised(problem.potential), stabilised(axis.density)))
        self.arithmetic, self.panels, self.spans = arithmetic, panels, panels.span.tolist()
        self.ends = list(zip(panels.start, panels.end, strict=True))
        self.smooth = [[not any(end == kink for kink in hard) for end in ends] for ends in self.ends]
        self.exp, self.log, self.number = map(arithmetic.scalar, ("exp", "log", "number"))

    def mapped(self) -> Landscape:
        for fineness in (1, 3, 10, 30):
            with suppress(TooCoarse):
                return self._sampled(grid_of(fineness))
        return self._sampled(grid_of(100))

    def _sampled(self, grid: Floats) -> Landscape:
        arithmetic, count = self.arithmetic, len(self.panels)
        which, kind = np.divmod(np.arange(count * len(grid)), len(grid))
        x, _ = self.panels.locate(which, arithmetic.numbers(grid), kind)
        u, prior = (arithmetic.centres(np.array(f, dtype=object)) for f in self.program(list(x)))
        log_u, log_prior = (np.where(f < 0, np.nan, arithmetic.log_abs(f)).reshape(count, -1) for f in (u, prior))
        return Landscape(self.panels, grid, log_u, log_prior)

    def point(self, panel: int, y: float) -> Any:
        start, end = self.ends[panel]
        if math.isinf(y):
            return end if y > 0 else start
        distance = self.spans[panel] * self.exp(self.number(y if self.panels.endless[panel] else -abs(y)))
        if self.panels.endless[panel]:
            return start + distance
        distance /= 1 + math.exp(-abs(y))
        return end - distance if y > 0 else start + distance


class _Piece(NamedTuple):
    """A rule's nodes x go to origin + unit × x. Those outside `window` are skipped, and `order` is the first tried.

    Without a `weight` the rule is Legendre's, with its nodes crowded towards the ends that are `singular`.
    """

    origin: Any
    unit: Any
    order: int
    weight: Weight | None = None
    window: tuple[float, float] = (0, 1)
    singular: tuple[bool, bool] = (False, False)


class Chart:
    """A problem with one axis and a closed potential, ready for any m.

    An end of a panel is 0 or 1, in the order of its coordinate y. That is from left to right unless it is `_reversed`.
    """

    def __init__(self, problem: Problem, constants: Constants, kind: type[Arithmetic]) -> None:
        self._line = lru_cache(maxsize=64)(lambda bits: _Line(problem, constants, kind(bits)))
        line = self._line(_MAPPING_BITS)
        if line.panels.log_span.max(initial=0) + narrowness(problem.at(dict(constants))) > grid_of(1)[-1]:
            raise Uncharted
        with line.arithmetic.scope():
            self._landscape = line.mapped()
        self._smooth, self._reversed = line.smooth, [bool(span < 0) for span in line.spans]
        self._joined = [self._joins(panel) for panel in range(self._landscape.count - 1)] + [False]

    def _joins(self, panel: int) -> bool:
        """Whether one rule may run on from this panel into the next."""
        left, right = (
            self._landscape.peaks.get(place) for place in ((panel, 1 - self._reversed[panel]), (panel + 1, 0))
        )
        if not (self._smooth[panel][1 - self._reversed[panel]] and self._smooth[panel + 1][0]):
            return False
        if not (left and right):
            return not (left or right)
        return (
            left.weights == right.weights and left.alpha == left.gamma % 2 == 0 and abs(left.log_c - right.log_c) < 1e-9
        )

    def _sides(self, stretch: Stretch) -> tuple[float, float]:
        """Its y on the left and on the right."""
        return (stretch.high, stretch.low) if self._reversed[stretch.panel] else (stretch.low, stretch.high)

    def _runs(self, stretches: list[Stretch]) -> list[list[Stretch]]:
        """The stretches from left to right, those that meet at a smooth cut together."""
        runs: list[list[Stretch]] = []
        open_at = -1
        for stretch in sorted(stretches, key=lambda s: (s.panel, -s.low if self._reversed[s.panel] else s.low)):
            left, right = self._sides(stretch)
            if stretch.panel != open_at or not math.isinf(left):
                runs.append([])
            runs[-1].append(stretch)
            open_at = stretch.panel + 1 if math.isinf(right) and self._joined[stretch.panel] else -1
        return runs

    def free_energy(self, m: sp.Rational, nats: float) -> FreeEnergy:
        """F and its slope, with errors of exp(-nats) relative to 1 and the slope. Or else it raises `Uncharted`."""
        landscape, log_m = self._landscape, math.log(m.p) - math.log(m.q)
        # What is left out counts in the slope with an energy of about `nats`.
        cutoff = nats + 5 + math.log(nats)
        stretches, level = landscape.stretches(log_m, cutoff)
        # U cancels as many digits as m has, and a narrow peak must be told from its cut.
        guard = max((log_m, *(-peak.log_unit(log_m) for peak in landscape.peaks.values())))
        line = self._line(64 * math.ceil((guard + nats + 20) / _LN2 / 64))
        if len(line.ends) != landscape.count:
            raise Uncharted
        with line.arithmetic.scope():
            runs = self._runs(stretches)
            total = _Sum(line, line.number(m.p) / m.q, nats + math.log(2 * len(runs)), level - cutoff)
            for run in runs:
                peak = self._about_peak(line, run, log_m, nats)
                if not ((peak and total.add(peak)) or total.add(self._between(line, run, level))):
                    raise Uncharted
            return total.result(nats)

    def _about_peak(self, line: _Line, run: list[Stretch], log_m: float, nats: float) -> _Piece | None:
        """The rule for a peak's power law, if the run is that peak and little else."""
        landscape, height = self._landscape, min(stretch.height for stretch in run)
        for at, stretch in enumerate(run):
            for end in (0, 1):
                peak = landscape.peaks.get((stretch.panel, end))
                if peak and abs(peak.height(log_m) - height) < 3 and peak.log_unit(log_m) < landscape.log_finest(run):
                    log_unit, rightward = peak.log_unit(log_m), self._reversed[stretch.panel] == end
                    ahead, behind = (run[at:], run[:at][::-1]) if rightward else (run[at::-1], run[at + 1 :])
                    if behind and not math.isinf(stretch[1 + end]):
                        return None
                    near = math.exp(min(landscape.log_distance(stretch.panel, stretch[1 + end], end) - log_unit, 99))
                    if math.log1p(near) > peak.log_reach(log_m, 1) - log_unit + 1:
                        # It is the peak at the panel's other end that this run holds.
                        continue
                    window = -self._reach(behind, not rightward, log_unit) if behind else near
                    far = self._reach(ahead, rightward, log_unit)
                    if math.isinf(far - window):
                        return None
                    # The unit is known only as a double, which limits what a node can gain.
                    gain = min(2 * peak.bend / (peak.gamma + peak.bend) * (peak.log_radius - log_unit), 26)
                    if not self._smooth[stretch.panel][1 - end] or peak.log_radius == math.inf:
                        gain = min(gain, 2 * (landscape.log_span[stretch.panel] - log_unit) - math.log1p(peak.alpha))
                    unit = line.exp(line.number(log_unit))
                    order = order_from((nats + SAFETY) / max(gain, 1.7) + 0.5)
                    origin, weight = line.ends[stretch.panel][end], peak.weights[bool(behind)]
                    return _Piece(origin, unit if rightward else -unit, order, weight, (window, far))
        return None

    def _reach(self, side: list[Stretch], rightward: bool, log_unit: float) -> float:
        """How many units from the cut at which they start these stretches die out. Infinite if a cut ends them."""
        landscape, last = self._landscape, side[-1]
        if math.isinf(y := self._sides(last)[rightward]):
            return math.inf
        logs = [landscape.log_span[stretch.panel] for stretch in side[:-1]]
        logs.append(landscape.log_distance(last.panel, y, int(self._reversed[last.panel] == rightward)))
        return sum(math.exp(min(log - log_unit, 99)) for log in logs)

    def _between(self, line: _Line, run: list[Stretch], level: float) -> _Piece:
        ends = (run[0].panel, self._sides(run[0])[0]), (run[-1].panel, self._sides(run[-1])[1])
        start, stop = (line.point(*end) for end in ends)
        left, right = (math.isinf(y) and not self._smooth[panel][y > 0] for panel, y in ends)
        share = 0.55 if any(math.isinf(y) for _, y in ends) and len(run) == 1 else 1
        resolving = math.exp(min(line.arithmetic.log_size(stop - start) - self._landscape.log_finest(run), 99))
        order = order_from(max(share * (level - min(stretch.height for stretch in run)), resolving))
        return _Piece(start, stop - start, order, singular=(left, right))


class _Sum:
    """∫exp(-E) and ∫E exp(-E), piece by piece. Their sum has about the height `lowest`."""

    def __init__(self, line: _Line, m: Any, nats: float, lowest: float) -> None:
        self._line, self._m, self._nats, self._lowest = line, m, nats, lowest
        self._bits = 64 * math.ceil((nats + 12) / _LN2 / 64)
        self._mass = self._moment = line.number(0)

    def add(self, piece: _Piece) -> bool:
        """Whether it converged."""
        size, orders, before = self._line.arithmetic.log_size, [piece.order, piece.order + 1], 0.0
        sums: list[tuple[Any, Any]] = []
        while self._is_affordable(piece, orders[-1]):
            sums += self._sums(piece, orders)
            (rough, rough_moment), (mass, moment) = sums[-2:]
            log_mass = size(mass)
            if not log_mass < math.inf:
                return False
            excess = max(size(moment) - max(log_mass, -self._lowest), 0)
            change = max(size(mass - rough), size(moment - rough_moment) - excess)
            reached = max(log_mass, -self._lowest) - change - SAFETY
            if reached > self._nats:
                self._mass, self._moment = self._mass + mass, self._moment + moment
                return True
            if not reached + SAFETY > before + 1:
                return False
            before, last = reached + SAFETY, orders[-1]
            wanted = order_from(ORDERS[last - 1] * min((self._nats + SAFETY) / before, 3))
            orders = [last + 1] if wanted <= last else [wanted, wanted + 1]
        return False

    def _is_affordable(self, piece: _Piece, order: int) -> bool:
        """Making a rule of n nodes takes some n² operations."""
        if order >= len(ORDERS) or ORDERS[order] > 4 * self._nats + 20:
            return False
        if piece.weight is None:
            return ORDERS[order] ** 2 * self._line.arithmetic.cost < 3e5
        return ORDERS[order] ** 2 * self._line.arithmetic.cost < (2e4 if piece.weight.is_classical else 1e3)

    def _sums(self, piece: _Piece, orders: list[int]) -> list[tuple[Any, Any]]:
        line, origin, unit = self._line, piece.origin, piece.unit
        kind, rules = type(line.arithmetic), []
        for order in orders:
            if piece.weight is None:
                nodes, weights = crowded(ORDERS[order], piece.singular, kind, self._bits)
                rules.append((nodes.tolist(), weights.tolist()))
            else:
                rule = peaked(piece.weight, ORDERS[order], kind, self._bits)
                first, last = (bisect(rule.places, edge) for edge in piece.window)
                rules.append((rule.nodes[first:last].tolist(), rule.weights[first:last].tolist()))
        u, prior = line.program([origin + unit * x for nodes, _ in rules for x in nodes])
        values = list(map(mul, map(line.exp, map(mul, u, repeat(-self._m))), prior))
        sums, start, size = [], 0, abs(unit)
        for _, factors in rules:
            terms = list(map(mul, values[start:], factors))
            sums.append((sum(terms) * size, sum(map(mul, terms, u[start:])) * size * self._m))
            start += len(factors)
        return sums

    def result(self, nats: float) -> FreeEnergy:
        arithmetic, mass = self._line.arithmetic, self._mass
        # The landscape's heights decided what to leave out, so they must be borne out.
        if not -1 < arithmetic.log_size(mass) + self._lowest < 8:
            raise Uncharted
        return FreeEnergy.of(arithmetic, mass, self._moment, nats)


@lru_cache(maxsize=64)
def chart(problem: Problem, constants: Constants, kind: type[Arithmetic]) -> Chart | None:
    if problem.dimension > 1 or problem.axes[0].atoms:
        return None
    try:
        return Chart(problem, constants, kind)
    except (Uncharted, OutOfReach):
        return None
