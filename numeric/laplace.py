"""A one-dimensional free energy from a few dozen points: Gauss rules on the stretches that its landscape shows.

A narrow peak takes the rule for its own power law, which gains two powers of its width with each node. Other stretches
take Legendre's rule. Two orders are compared, and a hundred times their difference is the error, which also covers the
slow convergence at a weak singularity. Whatever does not converge quickly is left to the general method.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mpf

from numeric.approximation import Approximation, exponential
from numeric.arithmetic import Arithmetic, Numbers
from numeric.cuts import Cuts
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import frame_at
from numeric.free_energy import FreeEnergy, Problem
from numeric.gauss import ORDERS, Weight, legendre, order_from, peaked
from numeric.landscape import GRID, Landscape, Stretch, Uncharted
from numeric.panels import Panels
from numeric.program import Program
from numeric.stable import stabilised

_MAPPING_BITS = 768
_SAFETY = math.log(100)
_LN2 = math.log(2)

Constants = tuple[tuple[sp.Symbol, sp.Expr], ...]


class _Line:
    """The panels and the integrand at one precision. Make and use it inside the arithmetic's scope."""

    def __init__(self, problem: Problem, constants: Constants, arithmetic: Arithmetic) -> None:
        (axis,), ((kinks, marks),) = problem.axes, problem.switches
        frame = frame_at(arithmetic, [dict(constants)], 20, 60, Budget())
        cuts = Cuts(frame, axis.variable, axis.low, axis.high, axis.reach)
        self.arithmetic, self.panels = arithmetic, Panels.from_cuts(arithmetic, cuts.of(kinks + marks, anchor=True))
        self.program = Program(frame, axis.variable, (stabilised(problem.potential), stabilised(axis.density)))
        panels, hard = self.panels, cuts.of(kinks)[0].tolist()
        self.ends = list(zip(panels.start, panels.end, strict=True))
        self.spans = panels.span.tolist()
        self.smooth = [[not any(end == kink for kink in hard) for end in ends] for ends in self.ends]
        self.exp, self.log, self.number = map(arithmetic.scalar, ("exp", "log", "number"))

    def mapped(self) -> Landscape:
        arithmetic, count = self.arithmetic, len(self.panels)
        which, kind = np.divmod(np.arange(count * len(GRID)), len(GRID))
        x, _ = self.panels.locate(which, arithmetic.numbers(GRID), kind)
        u, prior = (arithmetic.centres(np.array(f, dtype=object)) for f in self.program(list(x)))
        log_u, log_prior = (np.where(f < 0, np.nan, arithmetic.log_abs(f)).reshape(count, -1) for f in (u, prior))
        return Landscape(self.panels, log_u, log_prior)

    def point(self, panel: int, y: float) -> Any:
        start, end = self.ends[panel]
        if math.isinf(y):
            return end if y > 0 else start
        distance = self.spans[panel] * self.exp(self.number(y if self.panels.endless[panel] else -abs(y)))
        if self.panels.endless[panel]:
            return start + distance
        distance /= 1 + math.exp(-abs(y))
        return end - distance if y > 0 else start + distance


@lru_cache(maxsize=256)
def _line(problem: Problem, constants: Constants, kind: type[Arithmetic], bits: int) -> _Line:
    arithmetic = kind(bits)
    with arithmetic.scope():
        return _Line(problem, constants, arithmetic)


@dataclass(frozen=True)
class _Piece:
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
    """A problem with one axis and a closed potential, ready for any m."""

    def __init__(self, problem: Problem, constants: Constants, kind: type[Arithmetic]) -> None:
        self._kind, self._lines = kind, lru_cache(maxsize=64)(lambda bits: _line(problem, constants, kind, bits))
        line = self._lines(_MAPPING_BITS)
        with line.arithmetic.scope():
            self._landscape = line.mapped()

    def free_energy(self, m: sp.Rational, nats: float) -> FreeEnergy:
        """F and its slope, with errors of a few times exp(-nats). Raises `Uncharted` if that cannot be had."""
        log_m = math.log(m.p) - math.log(m.q)
        # What is left out counts in the slope with an energy of about `nats`.
        cutoff = nats + 5 + math.log(nats)
        stretches, level = self._landscape.stretches(log_m, cutoff)
        # U cancels as many digits as m has, and a narrow peak must be told from its cut.
        guard = max([log_m, *(-s.peak.log_unit(log_m) for s in stretches if s.peak)])
        line = self._lines(64 * math.ceil((guard + nats + 20) / _LN2 / 64))
        if len(line.ends) != self._landscape.count:
            raise Uncharted
        with line.arithmetic.scope():
            total = _Sum(line, line.number(m.p) / m.q, nats, level - cutoff)
            for group in _grouped(line, stretches):
                if not (group[0].peak and total.add(self._about_peak(line, group, log_m, nats))) and not all(
                    total.add(_between(line, stretch, level)) for stretch in group
                ):
                    raise Uncharted
            return total.result()

    def _about_peak(self, line: _Line, group: list[Stretch], log_m: float, nats: float) -> _Piece:
        landscape, first = self._landscape, group[0]
        assert first.peak
        log_unit, reaches = first.peak.log_unit(log_m), []
        for stretch in group:
            y = -stretch.low if stretch.end else stretch.high
            log_share = y if landscape.endless[stretch.panel] else min(y, 0) - math.log1p(math.exp(-abs(y)))
            reaches.append(math.exp(landscape.log_span[stretch.panel] + log_share - log_unit))
        unit = line.exp(line.number(log_unit))
        # The unit is known only as a double, which limits what a node can gain.
        room = min(landscape.log_span[stretch.panel] for stretch in group) - log_unit
        gain = min(max(2 * room - math.log1p(first.peak.alpha), 2.5), 30)
        weight = replace(first.peak.weight, both_sides=True) if len(group) > 1 else first.peak.weight
        window = -reaches[1] if len(group) > 1 else 0, reaches[0]
        origin, order = line.ends[first.panel][first.end], order_from((nats + _SAFETY) / gain)
        return _Piece(origin, unit if _runs_right(line, first) else -unit, order, weight, window)


def _runs_right(line: _Line, stretch: Stretch) -> bool:
    return bool(line.spans[stretch.panel] > 0) != bool(stretch.end)


def _grouped(line: _Line, stretches: list[Stretch]) -> list[list[Stretch]]:
    """One by one, except that the two sides of a smooth peak go together."""
    groups: list[list[Stretch]] = []
    for stretch in stretches:
        twin = next((group for group in groups if len(group) == 1 and _mirrors(line, group[0], stretch)), None)
        groups.append([stretch]) if twin is None else twin.append(stretch)
    return groups


def _mirrors(line: _Line, a: Stretch, b: Stretch) -> bool:
    return bool(
        a.peak
        and b.peak
        and line.smooth[a.panel][a.end]
        and line.ends[a.panel][a.end] == line.ends[b.panel][b.end]
        and (a.peak.alpha, a.peak.gamma) == (b.peak.alpha, b.peak.gamma)
        and a.peak.alpha == a.peak.gamma % 2 == 0
        and abs(a.peak.log_c - b.peak.log_c) < 1e-9
    )


def _between(line: _Line, stretch: Stretch, level: float) -> _Piece:
    ys, smooth = (stretch.low, stretch.high), line.smooth[stretch.panel]
    start, end = (line.point(stretch.panel, y) for y in ys)
    singular = (math.isinf(ys[0]) and not smooth[0], math.isinf(ys[1]) and not smooth[1])
    return _Piece(start, end - start, order_from(0.5 * (level - stretch.height) + 2), singular=singular)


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
            reached = max(log_mass, -self._lowest) - change - _SAFETY
            if reached > self._nats:
                self._mass, self._moment = self._mass + mass, self._moment + moment
                return True
            if not reached + _SAFETY > 1.1 * before:
                return False
            before, last = reached + _SAFETY, orders[-1]
            wanted = order_from(ORDERS[last - 1] * min((self._nats + _SAFETY) / before, 3))
            orders = [last + 1] if wanted <= last else [wanted, wanted + 1]
        return False

    def _is_affordable(self, piece: _Piece, order: int) -> bool:
        """Making a rule of n nodes takes some n² operations."""
        if order >= len(ORDERS) or ORDERS[order] > 2 * self._nats + 20:
            return False
        if piece.weight is None:
            return ORDERS[order] ** 2 * self._line.arithmetic.cost < 3e5
        return ORDERS[order] ** 2 * self._line.arithmetic.cost < (2e4 if piece.weight.is_classical else 1e3)

    def _sums(self, piece: _Piece, orders: list[int]) -> list[tuple[Any, Any]]:
        line, origin, unit = self._line, piece.origin, piece.unit
        kind, rules = type(line.arithmetic), []
        for order in orders:
            if piece.weight is None:
                rules.append(_crowded(ORDERS[order], piece.singular, kind, self._bits))
            else:
                rule = peaked(piece.weight, ORDERS[order], kind, self._bits)
                first, last = rule.places.searchsorted(piece.window)
                rules.append((rule.nodes[first:last], rule.weights[first:last]))
        u, prior = line.program([origin + unit * x for nodes, _ in rules for x in nodes])
        minus_m, exp, sums, start = -self._m, line.exp, [], 0
        for _, weights in rules:
            mass = moment = line.number(0)
            for weight, potential, density in zip(weights, u[start:], prior[start:], strict=False):
                term = exp(minus_m * potential) * density * weight
                mass, moment = mass + term, moment + term * potential
            start += len(weights)
            sums.append((mass * abs(unit), moment * abs(unit) * self._m))
        return sums

    def result(self) -> FreeEnergy:
        arithmetic, mass = self._line.arithmetic, self._mass
        # The landscape's heights decided what to leave out, so they must be borne out.
        if not arithmetic.log_size(mass) > -self._lowest - 3:
            raise Uncharted
        value, slope = -self._line.log(mass), self._moment / mass
        errors = -self._nats, max(arithmetic.log_size(slope), 0) - self._nats
        pairs = zip((value, slope), errors, strict=True)
        return FreeEnergy(*(Approximation(arithmetic.to_mpf(x), exponential(error)) for x, error in pairs))


@lru_cache(maxsize=256)
def _crowded(n: int, singular: tuple[bool, bool], kind: type[Arithmetic], bits: int) -> tuple[Numbers, Numbers]:
    """Legendre's rule in a variable whose square is the distance to each singular end, which removes a square root."""
    arithmetic = kind(bits)
    rule = legendre(n, arithmetic)
    x, w = rule.nodes, rule.weights
    with arithmetic.finer(30).scope():
        if all(singular):
            x, w = x * x * (3 - 2 * x), 6 * w * x * (1 - x)
        elif any(singular):
            x, w = (x * x if singular[0] else 1 - x * x), 2 * w * x
        return arithmetic.centres(x), arithmetic.centres(w)


@lru_cache(maxsize=64)
def chart(problem: Problem, constants: Constants, kind: type[Arithmetic]) -> Chart | None:
    if problem.dimension > 1 or problem.axes[0].atoms:
        return None
    try:
        return Chart(problem, constants, kind)
    except (Uncharted, OutOfReach):
        return None
