"""The posteriors of many statistics at once, as weights on nodes.

A narrow posterior gets an even grid of its own about the best fit. The others share the prior's panels, which are
halved for those statistics that need it. Since θ is monotone along a line, the ends of a panel show if it matters.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from derive.integrals.information.channel import Channel, Points, Rows
from derive.integrals.information.charted import Chart
from derive.integrals.information.mesh import NATS_IN_DOUBLES, Span, halves, hidden_step, is_resolved
from numeric.arithmetic import Floats, Indices, Mask, Numbers
from numeric.effort import OutOfReach

_WIDEST = 11.0
"""The standard deviations of the likelihood across which one panel is worth a try."""

_NARROW = 12.0
_MOST_STEPS, _MANY_HALVINGS = 30, 12


@dataclass(frozen=True)
class Block:
    """Prior mass times exp(−U), for these rows at these points. Rows that share their points have a `name` for them."""

    rows: Indices
    points: Points
    energy: Numbers
    weights: Numbers
    name: tuple[int, Span] | None


@dataclass
class Line(ABC):
    """A part of the prior. `masses` has its panels in order, with the logarithms of their masses."""

    channel: Channel
    masses: dict[Span, float]

    @abstractmethod
    def ends(self, span: Span) -> Points: ...

    @abstractmethod
    def blocks(self, rows: Rows) -> Iterator[Block]: ...

    def _block(self, rows: Rows, which: Indices, points: Points, masses: Numbers, span: Span | None) -> Block:
        energy, work = rows[which].energy(points), self.channel.work
        work.spend(100, 11 * energy.size)
        weights = work.numbers.apply("exp", -energy) * masses
        return Block(which, points, energy, weights, span and (id(self), span))


def _least_energy(roots: Floats) -> Floats:
    """Between two ends."""
    least: Floats = np.where(np.sign(roots).prod(axis=1) > 0, np.abs(roots).min(axis=1) ** 2 / 2, 0)
    return least


@dataclass
class Atoms(Line):
    """In the order of η. A span holds those from its first number up to its second."""

    points: Points
    weights: Numbers

    def ends(self, span: Span) -> Points:
        return self.points[[int(span[0]), int(span[1]) - 1]]

    @cached_property
    def _logs(self) -> Floats:
        return self.channel.work.logs(self.weights)

    def blocks(self, rows: Rows) -> Iterator[Block]:
        pending = [((0, len(self.weights)), np.arange(len(rows.total)))]
        while pending:
            (low, high), which = pending.pop()
            roots = self.channel.rough_roots(rows[which], self.ends((low, high)))
            matters = self._logs[low:high].max() - _least_energy(roots) > -self.channel.work.nats - 5
            if not len(which := which[matters]):
                continue
            if high - low > 48 or (high - low > 4 and np.ptp(roots[matters], axis=1).min() > _WIDEST):
                pending += [((low, (low + high) // 2), which), (((low + high) // 2, high), which)]
            else:
                yield self._block(rows, which, self.points[low:high], self.weights[low:high], (low, high))


@dataclass
class Density(Line):
    """`coarse` is the channel at a precision that does not grow with m."""

    chart: Chart
    coarse: Channel

    def __post_init__(self) -> None:
        self._ends: dict[Span, Points] = {}
        self._nodes: dict[Span, tuple[Numbers, Points, Numbers]] = {}
        eta = np.concatenate([self._rule(span, mass)[1].eta for span, mass in self.masses.items()])
        steps, room = np.diff(eta), np.abs(eta[1:]) * math.ldexp(1, -min(self.channel.work.numbers.bits - 20, 1000))
        if not self.channel.work.numbers.finite(eta).all() or ((steps > room).any() and (steps < -room).any()):
            raise OutOfReach("the law of the outputs turns back at a point that cannot be solved for")

    def _at(self, u: Numbers, channel: Channel | None = None) -> tuple[Points, Numbers]:
        channel = channel or self.channel
        density, theta, opposite = self.chart.at(channel.work, u.ravel()).reshape(3, *u.shape)
        return channel.points(theta, opposite), density

    def ends(self, span: Span) -> Points:
        if span not in self._ends:
            self._ends[span] = self._at(self.channel.work.numbers.numbers(np.array(span)))[0]
        return self._ends[span]

    def _rule(self, span: Span, mass: float) -> tuple[Numbers, Points, Numbers]:
        if span not in self._nodes:
            nodes, weights = self.channel.work.rule(span, self.channel.work.order(mass))
            points, density = self._at(nodes)
            self._nodes[span] = nodes, points, density * weights
        return self._nodes[span]

    def blocks(self, rows: Rows) -> Iterator[Block]:
        work, every = self.channel.work, np.arange(len(rows.total))
        left, held, roots = np.ones(len(every), dtype=bool), np.zeros(len(every), dtype=bool), {}
        for span, mass in self.masses.items():
            roots[span] = own = self.channel.rough_roots(rows, self.ends(span))
            held |= (inside := np.signbit(own[:, 0]) != np.signbit(own[:, 1]))
            inside &= np.abs(own).max(axis=1) > _NARROW
            for method in (self._needles, self._peaks):
                if (inside := inside & left).any() and (block := method(rows, every[inside], span, mass)) is not None:
                    left[block.rows] = False
                    yield block
        pending = [(span, mass, 0, every[left], roots[span][left]) for span, mass in self.masses.items()]
        while pending:
            span, mass, depth, which, own = pending.pop()
            matters = mass - _least_energy(own) > -work.nats - 2
            if depth > _MANY_HALVINGS and self._log_mass(span) < -work.nats - 2:
                # A fit that no panel holds sees only the very end of one.
                matters &= held[which]
            which, coarse = which[matters], np.ptp(own[matters], axis=1) > _WIDEST
            if not coarse.all():
                block = self._block(rows, which[~coarse], *self._rule(span, mass)[1:], span)
                good = self._is_resolved(block, mass, own[matters][~coarse] ** 2 / 2)
                coarse[~coarse] = ~good
                yield Block(block.rows[good], block.points, block.energy[good], block.weights[good], block.name)
            if len(which := which[coarse]):
                for half in halves(span):
                    pending.append(
                        (half, mass, depth + 1, which, self.channel.rough_roots(rows[which], self.ends(half)))
                    )

    def _log_mass(self, span: Span) -> float:
        """Of a panel so short that the density hardly changes on it."""
        work = self.channel.work
        return float(work.logs(self._at(work.numbers.constant(span[0]))[1])[0]) + math.log(span[1] - span[0])

    def _is_resolved(self, block: Block, mass: float, at_ends: Floats) -> Mask:
        """Over all statistics, an error in proportion to exp(−U) adds up to as much of the panel's mass."""
        logs = self.channel.work.logs(block.weights)
        top = logs.max(axis=1, keepdims=True)
        energy = block.energy.astype(float)
        least = np.minimum(energy.min(axis=1), at_ends.min(axis=1))
        wanted = self.channel.work.nats + mass - least
        step = hidden_step(np.exp(least[:, None] - energy), np.exp(least[:, None] - at_ends))
        good: Mask = is_resolved(np.nan_to_num(np.exp(logs - top)), wanted) & (np.log(step) < 4 - wanted)
        return good

    def _peaks(self, rows: Rows, which: Indices, span: Span, mass: float) -> Block | None:
        """The trapezoid rule, for those rows whose likelihood dies out both ways and is nearly Gaussian in u."""
        work, numbers = self.channel.work, self.channel.work.numbers

        def root(live: Indices, u: Numbers) -> Numbers:
            return self.channel.roots(rows[which[live]], self._at(u[:, None])[0])[:, 0]

        found, centre, width = self._fits(root, rows.fit.eta[which], span, mass)
        wanted = max(work.nats + mass, 6) + 4
        step, reach = 0.82 * math.pi * math.sqrt(2 / wanted), 1.2 * math.sqrt(2 * work.nats + 4)
        places = numbers.constant(step) * numbers.numbers(np.arange(-(half := math.ceil(reach / step)), half + 1.0))
        if not found.any():
            return None
        which, centre, width = which[found], centre[found, None], width[found, None]
        roots = self.channel.rough_roots(rows[which], self._at(numbers.centres(centre + width * places[[0, -1]]))[0])
        dies = (np.abs(roots).min(axis=1) ** 2 > 2 * work.nats + 4) & (np.abs(roots).max(axis=1) < 1.5 * reach)
        if not dies.any():
            return None
        points, density = self._at(numbers.centres(centre[dies] + width[dies] * places))
        block = self._block(rows, which[dies], points, density * (width[dies] * numbers.constant(step)), None)
        # The rule errs by the Fourier transform at 2π/step. A Gaussian's is known from a lower frequency.
        logs, share = work.logs(block.weights), min(0.4, math.sqrt(NATS_IN_DOUBLES / wanted / 1.5))
        terms = np.exp(logs - logs.max(axis=1, keepdims=True))
        wave = np.abs(terms @ np.exp(2j * math.pi * share * np.arange(len(places)))) / terms.sum(axis=1)
        good = wave < math.exp(-1.25 * wanted * share**2)
        # A pole d steps away costs exp(−2πd), and shows as 7!/d⁸ in the eighth differences of the logarithm.
        rounding = 1e-13 * np.abs(logs).max(axis=1)
        good &= np.abs(np.diff(logs, 8)).max(axis=1) < 500 / max(wanted / 4.5, 5) ** 8 + rounding
        return Block(block.rows[good], points[good], block.energy[good], block.weights[good], None)

    def _needles(self, rows: Rows, which: Indices, span: Span, mass: float) -> Block | None:
        """Two points a standard deviation off, for those rows in which Laplace's method has all the digits."""
        channel, numbers, nats = self.channel, self.channel.work.numbers, self.channel.work.nats
        place = channel.place(rows.fit[which])
        spread = channel.spread(place)
        if not (thin := channel.work.logs(spread) < -nats / 2 - 12).any():
            return None
        which, place, spread, rough = which[thin], place[thin], spread[thin], self.coarse.work.numbers
        # The fit is needed only to the digits of the answer, and not to within the likelihood's width.
        with rough.scope():
            unit = rough.apply("exp", rough.constant(-2 * nats - 12))

            def excess(live: Indices, u: Numbers) -> Numbers:
                return rough.centres((self.coarse.place(self._at(u, self.coarse)[0]) - place[live]) / unit)

            found, centre, width = self._fits(excess, rows.fit.eta[which], span, mass)
            sizes = channel.work.logs(np.stack([width, width * spread / unit])) - math.log(min(1, span[1] - span[0]))
            if not (found := found & (sizes[0] < -nats - 6) & (sizes[1] < -nats / 2 - 12)).any():
                return None
            weight = self._at(centre[found], self.coarse)[1] * width[found] * spread[found] / unit
        weights = np.repeat(weight[:, None] * channel.work.number(sp.sqrt(sp.pi / 2)), 2, axis=1)
        places = numbers.centres(place[found, None] + spread[found, None] * numbers.numbers(np.array([-1.0, 1.0])))
        points = channel.rows(channel.statistic(places)[0]).fit
        return Block(which[found], points, 0 * weights + numbers.constant(0.5), weights, None)

    def _fits(
        self, excess: Callable[[Indices, Numbers], Numbers], eta: Numbers, span: Span, mass: float
    ) -> tuple[Mask, Numbers, Numbers]:
        """By secants on a function that vanishes at each η: whether its zero was found, that u, and 1/|slope| there."""
        numbers, (nodes, points, _) = self.channel.work.numbers, self._rule(span, mass)
        way = 1 if points.eta[0] < points.eta[-1] else -1
        after = np.searchsorted(way * points.eta, way * eta)
        nodes = np.concatenate([numbers.constant(span[0]), nodes, numbers.constant(span[1])])
        old, new, live = nodes[after], nodes[after + 1], np.arange(len(eta))
        before, here = excess(live, old), excess(live, new)
        # Over a longer bracket, θ may grow like an exponential.
        while numbers.floats(new - old).max() > 0.5:
            value = excess(live, middle := numbers.centres((old + new) / 2))
            past = (value > 0) == (here > 0)
            old, new = np.where(past, old, middle), np.where(past, middle, new)
            before, here = np.where(past, before, value), np.where(past, value, here)
        width, found = new - old, np.zeros(len(new), dtype=bool)
        for _ in range(_MOST_STEPS):
            width[live] = numbers.centres((new[live] - old[live]) * numbers.apply("reciprocal", here - before))
            old[live], new[live] = new[live], numbers.centres(new[live] - here * width[live])
            inside = np.abs(numbers.floats(new[live]) - sum(span) / 2) < span[1] - span[0]
            live, before = live[inside], here[inside]
            if not len(live):
                break
            here = excess(live, new[live])
            done = (np.abs(numbers.floats(here)) < 0.01) & (np.abs(numbers.floats(before)) < 1)
            found[live[done]] = True
            live, before, here = live[~done], before[~done], here[~done]
        return found, new, np.abs(width)
