"""The double integrals of `Gaps` on the prior's panels, whatever the scales of the prior and of the inputs.

For ends a < b, write p for the chance that an example parts them and μ for the prior mass between. Over the prior,

    I_m = ∫∫ (1 − (1 − p)^m)/μ,    ΔI_m = ∫∫ (1 − p)^(m−1) p/μ,    ε_m = 4 ∫∫ (1 − p)^m (2∫pμ − μ∫p)/μ³,

where the last two integrals run from a to b. They are carried along as b moves away from a.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import mpmath
import numpy as np
import sympy as sp

from derive.integrals.information.charted import (
    Chart,
    has_valley,
    log_scale_of,
    require_whole,
    roots_within,
    side_by_side,
)
from derive.integrals.information.mesh import (
    Pass,
    Span,
    converged,
    from_both_ends,
    halves,
    hidden_step,
    integral,
    is_resolved,
    rival,
)
from derive.integrals.information.running import is_polynomial, order_for_polynomial, primitive, running
from derive.integrals.information.settling import decades
from derive.integrals.information.thresholds import PLACE, Gaps
from derive.model.laws import VALUE, Continuous
from numeric.approximation import Approximation
from numeric.arithmetic import Numbers
from numeric.effort import OutOfReach
from numeric.formulas import Aim, combination
from numeric.switches import landmarks, switches

_MOST_OPERATIONS = 80

_Nodes = Callable[[Numbers], tuple[Numbers, Numbers]]
"""From the coordinate of a rule to u and its rate, for all rows or for each."""


@dataclass(frozen=True)
class _Accumulated:
    """A chart whose last function is the prior's mass below u, from a polynomial on each panel."""

    chart: Chart
    spans: list[Span]
    polynomials: list[Numbers]

    @classmethod
    def of(cls, work: Pass, chart: Chart, masses: dict[Span, float], start: Numbers) -> "_Accumulated":
        found, pending = cls(chart, [], []), list(masses.items())[::-1]
        while pending:
            span, mass = pending.pop()
            nodes, weights = work.rule(span, order_for_polynomial(work, mass))
            terms = chart.at(work, nodes)[0] * weights
            logs = work.logs(terms)
            size = np.logaddexp.reduce(logs)
            if is_polynomial(np.exp(logs - size)[None, :], np.array([work.nats + size + 2]))[0]:
                found.spans.append(span)
                found.polynomials.append(own := primitive(work, terms))
                own[-1], start = own[-1] + start[0], start + terms.sum()
            else:
                pending += [(half, mass) for half in halves(span)[::-1]]
        return found

    def at(self, work: Pass, u: Numbers) -> Numbers:
        table, numbers = self.chart.at(work, u), work.numbers
        which = np.searchsorted(numbers.numbers(np.array([low for low, _ in self.spans[1:]])), u)
        for i in np.unique(which):
            low, high = numbers.numbers(np.array(self.spans[i]))
            x = np.minimum(numbers.centres((2 * u[which == i] - low - high) / (high - low)), numbers.constant(1))
            table[-1, which == i] = numbers.centres(np.polyval(self.polynomials[i], x))
            work.spend(100, 1.5 * x.size * len(self.polynomials[i]))
        return table


@dataclass(frozen=True)
class _Panel:
    chart: Chart | _Accumulated
    span: Span
    mass: float


class _Rows:
    """Some values of a, and their integrals over b so far."""

    def __init__(
        self, work: Pass, quantity: str, m: int, seen: Numbers, below: Numbers, shares: Numbers, kinked: bool
    ) -> None:
        self._kinked = kinked or work.is_retry
        self._work, self._quantity, self._size = work, quantity, work.number(sp.S(m))
        self._seen, self._below, self._shares = seen[:, None], below[:, None], shares.astype(float)[:, None]
        self.total, self._once, self._twice = (0 * shares for _ in range(3))
        self._least = work.numbers.rational(1, 2 ** (work.numbers.bits - 10))
        self.is_done = self._has_begun = False

    def along(self, chart: Chart | _Accumulated, nodes: _Nodes, spans: list[Span], log_size: float) -> None:
        pending = [(span, log_size) for span in reversed(spans)]
        while pending and not self.is_done:
            span, guess = pending.pop()
            if (sizes := self._step(chart, nodes, span, guess)) is not None:
                pending += list(zip(halves(span), sizes, strict=True))[::-1]

    def _step(self, chart: Chart | _Accumulated, nodes: _Nodes, span: Span, guess: float) -> list[float] | None:
        """None if it is done, and else the logarithms of the sizes of its halves."""
        work = self._work
        # At b = a, the running integrals are divided by a power of 0, and Gauss's doubling of the digits is lost.
        at_start = self._quantity == "gibbs" and not self._has_begun
        order = order_for_polynomial(work, guess) if at_start else work.order(guess)
        terms, log, carried, moments = self._terms(chart, nodes, span, order)
        if not np.isfinite(sizes := terms.astype(float) * self._shares).all():
            raise OutOfReach("an integrand has no value at some point")
        wanted, sums = work.nats + np.minimum(np.log(np.abs(sizes).sum(axis=1)), 3), terms.sum(axis=1)
        smooth = is_resolved(sizes, wanted).all()
        if smooth and carried is not None:
            logs = work.logs(carried)
            shapes = np.nan_to_num(np.exp(logs - logs.max(axis=1, keepdims=True)))
            each = np.tile(wanted, 2) if len(shapes) > 2 else np.full(2, wanted.max())
            smooth = (is_polynomial if at_start else is_resolved)(shapes, each).all()
        if smooth and self._kinked and wanted.max() > 0:
            gaps = (sums - self._terms(chart, nodes, span, rival(order))[0].sum(axis=1)).astype(float)
            smooth = np.abs(gaps * self._shares[:, 0]).max() < math.exp(
                2 + wanted.max().clip(work.nats) - 2 * work.nats
            )
        if not smooth:
            return list(np.log(np.abs(sizes).max(axis=0).reshape(2, -1).sum(axis=1)))
        self.total, self._has_begun = self.total + sums, True
        if moments:
            self._once, self._twice = (moment[:, -1] for moment in moments)
        self.is_done = self._quantity != "information" and work.numbers.floats(log[:, -1]).max() < -work.nats - 8
        return None

    def _terms(
        self, chart: Chart | _Accumulated, nodes: _Nodes, span: Span, order: int
    ) -> tuple[Numbers, Numbers, Numbers | None, list[Numbers]]:
        """With the logarithm of the power of 1 − p, and for the Gibbs error the `_moments`."""
        work, numbers = self._work, self._work.numbers
        v, weights = work.rule(span, order)
        u, rate = nodes(v)
        density, seen, below = chart.at(work, u.ravel()).reshape(3, *u.shape)
        source, mass = density * rate * weights, np.abs(numbers.centres(below - self._below)) + self._least
        parted = np.minimum(np.abs(numbers.centres(seen - self._seen)), 1 - self._least)
        log = numbers.apply("log1p", -parted) * (self._size - int(self._quantity == "gain"))
        log = np.maximum(numbers.centres(log), numbers.constant(-1e4))
        work.spend(300, 24 * log.size)
        if self._quantity == "information":
            return -numbers.apply("expm1", log) * source / mass, log, None, []
        terms = numbers.apply("exp", log) * source / mass * self._size
        if self._quantity == "gain":
            return terms * parted, log, None, []
        carried, (once, twice) = self._moments(source, seen, below)
        share = numbers.centres(4 * (2 * twice[:, :-1] / mass - once[:, :-1]) / mass)
        # Rounding cannot take it past what the ends of the interval allow.
        return terms * np.minimum(np.abs(share), parted), log, carried, [once, twice]

    def _moments(self, source: Numbers, seen: Numbers, below: Numbers) -> tuple[Numbers, list[Numbers]]:
        """The terms that were integrated, and ∫p and ∫pμ at each node and then at the end of the panel."""
        # Where the rows share their nodes, they share the integrals from the first node on.
        origin = (seen[:, :1], below[:, :1]) if len(source) == 1 else (self._seen, self._below)
        p, mass = (self._work.numbers.centres(x - start) for x, start in zip((seen, below), origin, strict=True))
        terms = np.vstack([p * source, p * mass * source, *([source, mass * source] if len(source) == 1 else [])])
        integrals = np.column_stack([running(self._work, terms), terms.sum(axis=1)])
        if len(source) == 1:
            p, mass = origin[0] - self._seen, origin[1] - self._below
            once = integrals[0] + p * integrals[2]
            twice = integrals[1] + p * integrals[3] + mass * once
            terms = np.vstack([source, (seen - self._seen[-1]) * source * (below - self._below[-1])])
        else:
            once, twice = np.split(integrals, 2)
        return terms, [self._once[:, None] + once, self._twice[:, None] + twice]


@dataclass
class Intervals(Gaps):
    @cached_property
    def _accumulates(self) -> bool:
        """Whether the prior's distribution function has no formula, or one that costs more than a polynomial."""
        return self.mass is None or sp.count_ops(self.mass) > _MOST_OPERATIONS

    @property
    def _functions(self) -> tuple[sp.Expr, sp.Expr]:
        return self.seen, self.density if self._accumulates else self._closed_mass

    @cached_property
    def _charts(self) -> list[Chart]:
        (span,) = self.domain.ranges
        points = roots_within(switches(sp.Tuple(self.rate, *self._functions)), PLACE, span.low, span.high)
        if decades(self._functions) > 1:
            points += roots_within(landmarks(self.rate), PLACE, span.low, span.high, every=False)
        pieces = side_by_side([Continuous(self.density, span.low, span.high)], PLACE, points)
        return [Chart(piece, PLACE, self._functions) for piece in pieces]

    def _pass(self, quantity: str, m: int, aim: Aim, nats: float) -> mpmath.mpf:
        """I_m, or m times the others."""
        if self.sliding and m < 2 * nats:
            raise OutOfReach("the windows part at a kink")
        log_scale = log_scale_of([self.seen, self.density.xreplace({PLACE: VALUE}), *self.scales[2:]])
        cancelled = (0.3 + (quantity == "gibbs") + self._accumulates) * nats + 2 * min(log_scale, 100) + math.log(m)
        work = Pass(aim, nats, aim.numbers(nats + cancelled + 30))
        with work.numbers.scope():
            panels, total, kinked = (
                list[_Panel](),
                work.numbers.constant(0),
                self.density.is_Add and self.density.has(sp.exp),
            )
            for chart in self._charts:
                found, mass = chart.panels(work, 16 + 2 * log_scale)
                own: Chart | _Accumulated = chart
                if self._accumulates and found:
                    own = _Accumulated.of(work, chart, found, total)
                    mass = own.at(work, work.numbers.constant(max(found)[1]))[-1] - total
                panels += [each for span in found for each in _showing_steps(work, _Panel(own, span, found[span]), m)]
                total, kinked = total + mass, kinked or has_valley(found)
            require_whole(work, total)
            inner = partial(_over_ends, work, quantity, m, kinked)
            parts = (integral(work, partial(inner, panels[i:]), [panel.span], kinked) for i, panel in enumerate(panels))
            return work.numbers.to_mpf(sum(parts, 0 * total)[0])

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power < 0:
            return super().tempered(m, power, aim)
        return converged(partial(self._pass, "information", m, aim), aim)

    def gain(self, m: int, aim: Aim) -> Approximation:
        if m == 1:
            return self.tempered(m, sp.S.One, aim)
        return combination((sp.Rational(1, m), converged(partial(self._pass, "gain", m, aim), aim)))

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        return combination((sp.Rational(1, m), converged(partial(self._pass, "gibbs", m, aim), aim)))


def _showing_steps(work: Pass, panel: _Panel, m: int) -> Iterator[_Panel]:
    """Halved until the inputs have no mass that its nodes would all pass over."""
    nodes = np.concatenate([work.numbers.numbers(np.array(panel.span)), work.rule(panel.span, 16)[0]])
    seen = panel.chart.at(work, nodes)[1]
    rise = work.numbers.centres(seen[1:2] - seen[0])
    if panel.mass + min(work.logs(rise)[0] + math.log(m), 0) > -work.nats:
        shares = ((seen - seen[0]) / rise).astype(float)[None, :]
        if max(shares[0, 2], 1 - shares[0, -1]) > 0.3 or hidden_step(shares[:, 2:], shares[:, :2])[0] > 1e-6:
            for half in halves(panel.span):
                yield from _showing_steps(work, _Panel(panel.chart, half, panel.mass), m)
            return
    yield panel


def _over_ends(work: Pass, quantity: str, m: int, kinked: bool, panels: list[_Panel], a: Numbers) -> Numbers:
    """The prior's density at each u of the first panel, times the integral over b."""
    numbers, own = work.numbers, panels[0]
    density, seen, below = own.chart.at(work, a)
    rows = _Rows(work, quantity, m, seen, below, density * numbers.constant(own.span[1] - own.span[0]), kinked)
    near = 1 + int(len(panels) > 1 and panels[1].chart is own.chart and panels[1].span[0] == own.span[1])
    # Beside a, each row has its own nodes: even within the distance that m examples resolve, and logarithmic beyond.
    length = numbers.centres(numbers.constant(panels[near - 1].span[1]) - a)
    ahead = own.chart.at(work, numbers.centres(a + (a[-1] - a[0]) / 4096))[1]
    rate = np.abs(numbers.centres((ahead - seen) * 4096 / (a[-1] - a[0]))) * work.number(sp.S(m))
    logs = numbers.centres(numbers.apply("log1p", 1 + length * rate / 8))[:, None]
    last = float(numbers.floats(logs).max())
    unit, speed = length[:, None] / numbers.apply("expm1", logs), logs / numbers.constant(last)

    def beside(v: Numbers) -> tuple[Numbers, Numbers]:
        offset = unit * numbers.apply("expm1", speed * v)
        return numbers.centres(a[:, None] + offset), (offset + unit) * speed

    spans = from_both_ends(last, min(last / 4, 1) if quantity == "gibbs" else 2)
    rows.along(own.chart, beside, spans, own.mass)
    for panel in panels[near:]:
        rows.along(panel.chart, lambda v: (v[None, :], numbers.constant(1)), [panel.span], min(own.mass, panel.mass))
    terms: Numbers = (density * rows.total)[None, :]
    return terms


def on_panels(route: object) -> Intervals | None:
    return Intervals(*(getattr(route, name) for name in Gaps.__dataclass_fields__)) if isinstance(route, Gaps) else None
