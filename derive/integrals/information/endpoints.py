"""The largest of n uniform draws below θ, under any prior, in one sweep from the greatest θ down.

Write t = ln θ, and P for the prior. The largest draw has the density n z(t), and with c = `count`/2,

    z(t) = ∫ exp(−n(t' − t)) dP(t') over t' > t,      I_m = −1 − ∫ n z ln z dt,
    d(t) = z(t) less the same at n + c,               ε_m = 2 ∫ n g dt,
    z(t) g(t) = ∫ exp(−2n(t' − t)) d(t') dP(t').

Each of z, d and g decays at a known rate and is fed by those before it, so the work does not grow with m.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from derive.integrals.information.charted import (
    Chart,
    atoms_of,
    log_scale_of,
    require_whole,
    roots_within,
    side_by_side,
)
from derive.integrals.information.families import Family
from derive.integrals.information.mesh import Pass, Span, halves, hidden_step, is_resolved, rival
from derive.integrals.information.passes import InPasses
from derive.integrals.information.running import at_last, decayed, order_for_polynomial
from derive.model.laws import Atom, Continuous
from derive.model.scalars import Scalars
from numeric.arithmetic import Numbers
from numeric.effort import OutOfReach
from numeric.formulas import Aim
from numeric.switches import derivative, landmarks, switches


class _Sweep:
    """z, d and g at the t that has been reached, and so far the mass and I_m or mε_m."""

    def __init__(self, work: Pass, m: int, count: sp.Expr, gibbs: bool) -> None:
        self._work, self._gibbs = work, gibbs
        self._m, self._n, self._c = (work.number(x) for x in (sp.S(m), m * count, count / 2))
        self._z = self._d = self._g = self.mass = self.total = work.numbers.constant(0)
        self._t: Any = None

    def fall_to(self, t: Any) -> None:
        """Across a stretch where the prior has no mass. None stands for −∞."""
        numbers, before, self._t = self._work.numbers, self._t, t
        if before is None or self._z[0] == 0:
            return
        length = numbers.constant(1e6) / self._n if t is None else numbers.centres(np.array([before - t]))
        if length[0] < 0 and self._work.logs(length)[0] > -self._work.nats - 10:
            raise OutOfReach("the end of the range does not move one way with the parameter")
        fall = np.minimum(numbers.centres(self._n * np.abs(length)), numbers.constant(1e6))
        kept, gone = numbers.apply("exp", -fall), -numbers.apply("expm1", -fall)
        self.mass = self.mass + self._z * gone
        if self._gibbs:
            self.total = self.total + 2 * self._m * self._g * gone
        else:
            self.total = self.total - self._z * (numbers.apply("log", self._z) * gone + kept * fall)
        self._d = kept * (self._d - (self._z - self._d) * numbers.apply("expm1", -self._c * np.abs(length)))
        self._z, self._d, self._g = (numbers.centres(x) for x in (self._z * kept, self._d, self._g * kept))
        self._work.spend(60, 40)

    def add_atom(self, mass: Any) -> None:
        self._g = (self._g * self._z + self._d * mass) / (self._z + mass)
        self._z = self._work.numbers.centres(self._z + mass)

    def cross(self, chart: Chart, span: Span, log_mass: float, way: int) -> None:
        """Through a panel, in the direction `way` of u."""
        pending = [(span, log_mass)]
        while pending:
            span, guess = pending.pop()
            if (sizes := self._step(chart, span, guess, way)) is not None:
                pending += list(zip(halves(span)[::way], sizes, strict=True))[::-1]

    def _step(self, chart: Chart, span: Span, guess: float, way: int) -> list[float] | None:
        """None if it is done, and else the logarithms of the masses in its halves."""
        work, numbers, order = self._work, self._work.numbers, order_for_polynomial(self._work, guess)
        ends = chart.at(work, numbers.numbers(np.array(span[::way])))[1]
        t, terms, found = self._solved(chart, span, order, way)
        sizes = terms.astype(float)
        wanted = work.nats + np.minimum(np.log(np.abs(sizes).sum(axis=1)), 3)
        step = hidden_step((t - ends[0]).astype(float)[None, :], (ends - ends[0]).astype(float)[None, :])[0]
        # What the panel was handed counts too: a decay that is over before the first node would show nowhere else.
        lost = work.logs(numbers.centres(self._z + terms[2].sum() - found[0] - found[2]))[0]
        if is_resolved(sizes, wanted).all() and lost < 2 - work.nats and (step == 0 or wanted.max() < 1):
            gaps = numbers.centres(found - self._solved(chart, span, rival(order), way)[2])
            if (work.logs(gaps) < 2 - work.nats + np.maximum(work.logs(found), 0)).all():
                self.mass, self.total, self._t = self.mass + found[0], self.total + found[1], ends[1]
                self._z = np.abs(found[2:3])
                if self._gibbs:
                    self._d, self._g = found[3:4] / self._m, found[4:] / self._m
                return None
        return list(np.log(np.abs(sizes).max(axis=0).reshape(2, -1).sum(axis=1)))

    def _solved(self, chart: Chart, span: Span, order: int, way: int) -> tuple[Numbers, Numbers, Numbers]:
        """t at the nodes; terms for the mass, the total, P and z; the first two sums, and z, md and mg at the end."""
        work, numbers = self._work, self._work.numbers
        nodes, weights = work.rule(span, order)
        density, t, slope = chart.at(work, nodes[::way])
        source, fall = density * weights, np.abs(slope) * weights
        if not numbers.finite(source + fall + t).all() or (way * slope > 0).any():
            raise OutOfReach("the end of the range does not move one way with the parameter")
        loss = self._n * fall
        states = [z := np.abs(decayed(work, self._z, loss, source))]
        if self._gibbs:
            d = decayed(work, self._d, loss + self._c * fall, self._c * fall * z)
            states += [self._m * d, self._m * decayed(work, self._g, loss + source / z, source / z * d)]
        own = 2 * states[2] if self._gibbs else -z * (numbers.apply("log", z) + 1)
        terms = np.stack([loss * z, loss * own, source, z * weights / weights.sum()])
        return t, terms, np.concatenate([terms[:2].sum(axis=1), *(at_last(work, y) for y in states)])


@dataclass
class Endpoint(InPasses):
    @cached_property
    def _charts(self) -> list[Chart]:
        w, theta, parts = self.prior.symbol, self.family.theta, self.prior.parts
        points = roots_within(switches(theta), w, -sp.oo, sp.oo) + [p.value for p in parts if isinstance(p, Atom)]
        points += roots_within(landmarks(theta), w, -sp.oo, sp.oo, every=False)
        pieces = side_by_side([part for part in parts if isinstance(part, Continuous)], w, points)
        log = theta.exp if isinstance(theta, sp.exp) else sp.log(theta, evaluate=False)
        return [Chart(piece, w, (log,), (derivative(theta, w) / theta,)) for piece in pieces]

    def _pass(self, m: int, aim: Aim, gibbs: bool, nats: float) -> mpmath.mpf:
        """I_m, or mε_m."""
        log_scale = log_scale_of(self.scales)
        work = Pass(aim, nats + 3, aim.numbers(2 * nats + 50 + 2 * log_scale + math.log(m)))
        with (numbers := work.numbers).scope():
            sweep, (masses, thetas) = (
                _Sweep(work, m, self.family.count, gibbs),
                atoms_of(work, self.prior, [self.family.theta]),
            )
            places = numbers.centres(numbers.apply("log", thetas))
            if not numbers.finite(places).all():
                raise OutOfReach("the range of the outputs is empty at an atom of the prior")
            steps = [((t, t), partial(sweep.add_atom, mass)) for t, mass in zip(places, masses, strict=True)]
            for chart in self._charts:
                for span, mass in chart.panels(work, 16 + 2 * log_scale)[0].items():
                    first, last = chart.at(work, numbers.numbers(np.array(span)))[1]
                    way = 1 if first > last else -1
                    steps.append(((first, last)[::way], partial(sweep.cross, chart, span, mass, way)))
            for (t, _), step in sorted(steps, key=lambda step: step[0], reverse=True):
                sweep.fall_to(t)
                step()
            sweep.fall_to(None)
            require_whole(work, sweep.mass)
            return numbers.to_mpf(sweep.total[0])


def endpoint(model: Scalars, family: Family | None) -> Endpoint | None:
    return Endpoint(family, model.parameters[0]) if family is not None and family.kind == "endpoint" else None
