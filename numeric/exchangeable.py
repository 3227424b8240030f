"""The free energy of h units that are all alike, by one Gauss rule on every axis and a sum over multisets of its nodes.

Unit j flips with probability t_j, whose prior ρ is proportional to sin^k(πt), and U is the mean of a table g over the
number of flips. U is symmetric, so n nodes make about n^h/h! terms. It is linear in each t_j, so the marginal of one
is ρ(t) Z(t) with ln Z convex. The chord of ln Z therefore gives a weight ρ(t) exp(-λt) that no tail can outlast.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from numeric.arithmetic import Arithmetic, Floats, Indices, Mask, Numbers
from numeric.effort import Budget, OutOfReach
from numeric.free_energy import FreeEnergy
from numeric.gauss import ORDERS, SAFETY, legendre, of_measure, order_from

_MOST_TERMS_AT_ONCE = 4e6
_MOST_NODES = 160
_FEWEST_NATS = 14.0
"""Sampling is better than a sum that agrees to less."""


@dataclass(frozen=True)
class Units:
    """`costs` is g, from no flip to h, and `power` is k. The energy is mU, or -m ln(1 - U) if `annealed`."""

    costs: tuple[sp.Rational, ...]
    power: int
    annealed: bool = False

    @property
    def count(self) -> int:
        return len(self.costs) - 1

    @property
    def is_parity(self) -> bool:
        return self.costs[2:] == self.costs[:-2]

    @property
    def is_mirrored(self) -> bool:
        """Whether Z(1 - t) = Z(t)."""
        return self.is_parity or self.costs == self.costs[::-1]


class _Window:
    """The range of t that matters, and the weight's λ, from bounds in doubles. Lengths are in units of 1/`scale`."""

    def __init__(self, units: Units, m: sp.Rational, nats: float) -> None:
        h, k, costs = units.count, units.power, np.array(units.costs, dtype=float)
        self.scale, self.end = max(m, sp.S.One), sp.S.Half if units.is_mirrored else sp.S.One
        size, log_scale = float(m / self.scale), math.log(self.scale.p) - math.log(self.scale.q)
        steps, end, shrink = np.diff(costs), float(self.end), math.exp(-log_scale)
        least = float((costs[:-1] + end * steps).min())
        if costs[0] or not least > 0:
            raise OutOfReach("the distance has zeros that are not symmetries of the units")
        top = float(min(self.end * self.scale, 10**6 * (k + 1) / least))
        s = np.geomspace(min(k + 1, top) * 1e-6, top, 20_001)
        with np.errstate(divide="ignore"):
            log_rho = k * np.log(np.abs(np.sinc(s * shrink))) + (k + 1) * np.log(math.pi * s)
        log_rho += math.lgamma(k / 2 + 1) - math.lgamma(k / 2 + 0.5) - math.log(math.pi) / 2 + math.log(s[1] / s[0] - 1)
        steepest, flattest = (log_rho - size * slope * s for slope in (steps.max(), steps.min() * (end == 1)))
        mass = np.logaddexp.reduce(steepest)
        # Z(0) is at least what the steepest slope leaves of the other units, and Z(end) at most exp(-m × least).
        self.rate = (size * least - (h - 1) * ((k + 1) * log_scale - mass) * shrink) / end
        beyond = np.logaddexp.accumulate((log_rho - self.rate * s)[::-1])[::-1] - mass
        high, self.rate = _first(s, beyond < -nats), max(self.rate, 0.0)
        if units.annealed:
            # The annealed mass is smaller by about mU², and by no more than if m were doubled.
            nats += min(size * shrink * (h * high * costs.max()) ** 2, h * (k + 1))
            high = _first(s, beyond < -nats)
            steepest = log_rho - size * steps.max() * (1 + min(h * high * shrink, 1)) * s
        low = _first(s, np.logaddexp.accumulate(steepest) > np.logaddexp.reduce(steepest) - nats) * s[0] / s[1]
        self.low, self.high = low if low > high / 8 else 0.0, high if high < top else math.inf
        self.depth = nats + beyond[0]
        # Peaks lie between these, unless the units are too nearly independent to have a second.
        self.first = _mean(s, steepest)
        self.last = min(0.9 * high, _mean(s, flattest)) if size * shrink * (h * high) ** 2 * costs.max() > 1 else 0.0


def _first(s: Floats, reached: Mask) -> float:
    return float(s[np.argmax(reached) if reached.any() else -1])


def _mean(s: Floats, log_weights: Floats) -> float:
    return float(np.average(s, weights=np.exp(log_weights - log_weights.max())))


class _Nodes(NamedTuple):
    """Each node's t and 1 - t, and its weight under the prior."""

    flips: Numbers
    stays: Numbers
    weights: Numbers


def _nodes(units: Units, window: _Window, n: int, nats: float, arithmetic: Arithmetic) -> _Nodes:
    """Gauss's rule for the weight. If Z is mirrored, its half below 1/2, which is Gauss's rule in t(1 - t)."""
    scale, end = (arithmetic.rational(x.p, x.q) for x in (window.scale, window.end))
    low, high = window.low / scale, window.high / scale if window.high < math.inf else end
    count = 2 * n + nats + 1.5 * math.sqrt(nats * window.depth)
    fine, k = legendre(ORDERS[min(order_from(count), len(ORDERS) - 1)], arithmetic), units.power
    pi, rate = 4 * arithmetic.apply("atan", arithmetic.constant(1)), window.rate * scale

    def tilt(t: Numbers) -> Numbers:
        # A sum of the two mirror images would have complex zeros near 1/2, and the rule would converge slowly.
        return arithmetic.apply("exp", arithmetic.centres(-rate * (t * (1 - t) if units.is_mirrored else t)))

    t = arithmetic.centres(low + (high - low) * fine.nodes)
    top, bottom = (arithmetic.apply("gamma", arithmetic.rational(k + j, 2)) for j in (2, 1))
    norm = arithmetic.apply("sqrt", pi) * top / bottom * (high - low)
    weights = arithmetic.apply("sin", pi * t) ** k * tilt(t) * fine.weights * norm
    rule = of_measure(arithmetic, (t * (1 - t) if units.is_mirrored else t) / high, weights, n)
    t = rule.nodes * high
    t = 2 * t / (1 + arithmetic.apply("sqrt", 1 - 4 * t)) if units.is_mirrored else t
    return _Nodes(*map(arithmetic.centres, (t, 1 - t, rule.weights / tilt(t))))


class _Level(NamedTuple):
    """Multisets that add a `node` to a `parent` of the level before, and so hold that node `repeats` + 1 times."""

    parent: Indices
    node: Indices
    repeats: Indices


def _multisets(first: int, n: int, size: int) -> list[_Level]:
    """Those whose least node is `first`."""
    levels = [_Level(np.array([0]), np.array([first]), np.array([0]))]
    while len(levels) < size:
        _, node, repeats = levels[-1]
        parent = np.repeat(np.arange(len(node)), n - node)
        rise = np.arange(len(parent)) - np.searchsorted(parent, np.arange(len(node)))[parent]
        levels.append(_Level(parent, node[parent] + rise, np.where(rise, 0, repeats[parent] + 1)))
    return levels


def _pruned(levels: list[_Level], kept: Indices) -> list[_Level]:
    result = []
    for level in reversed(levels):
        parents, parent = np.unique(level.parent[kept], return_inverse=True)
        result.append(_Level(parent, level.node[kept], level.repeats[kept]))
        kept = parents
    return result[::-1]


def _folded(levels: list[_Level], costs: Numbers, nodes: _Nodes, combine: np.ufunc) -> tuple[Numbers, Numbers]:
    """U on each multiset, and its weights combined. `nodes.weights` has a row for each number of repeats."""
    table, weights = list(costs[:, None]), None
    for parent, node, repeats in levels:
        flips, stays, own = nodes.flips[node], nodes.stays[node], nodes.weights[repeats, node]
        table = [a * stays + b * flips for a, b in pairwise(column[parent] for column in table)]
        weights = own if weights is None else combine(weights[parent], own)
    assert weights is not None
    return table[0], weights


class _Sums:
    """∫exp(-E) and ∫E exp(-E) at any order. Use it inside the arithmetic's scope."""

    def __init__(self, units: Units, m: sp.Rational, nats: float, arithmetic: Arithmetic, budget: Budget) -> None:
        self._units, self._nats, self._arithmetic, self._budget = units, nats, arithmetic, budget
        self._window, self._m = _Window(units, m, nats), arithmetic.rational(m.p, m.q)
        costs = np.concatenate([arithmetic.rational(g.p, g.q) for g in units.costs])
        # Of the mirror images of the nodes, a parity sees only whether they are an even number.
        self._tables = [costs, np.append(costs[1:], costs[-2])] if units.is_parity else [costs]
        self._images = 2 ** (units.count - 1) if units.is_parity else 1

    def fewest_nodes(self) -> int:
        """A rule that does not span the places where a peak may lie could converge without that peak."""
        window, n = self._window, 2
        while n < _MOST_NODES:
            t = _nodes(self._units, window, n, 20, self._arithmetic).flips
            s = self._arithmetic.floats(t * self._arithmetic.rational(window.scale.p, window.scale.q))
            if s.min() <= window.first and s.max() >= window.last:
                break
            n += 1 + n // 5
        return n

    def at(self, n: int) -> tuple[Any, Any]:
        arithmetic, units, h = self._arithmetic, self._units, self._units.count
        count = n * (2 if units.is_mirrored and not units.is_parity else 1)
        terms = math.comb(count + h - 1, h) * len(self._tables)
        if n > _MOST_NODES or terms * h / (count + h - 1) > _MOST_TERMS_AT_ONCE * len(self._tables):
            raise OutOfReach("a product rule over these angles has too many terms")
        self._budget.spend(0.1 * terms)
        flips, stays, weights = _nodes(units, self._window, n, self._nats, arithmetic)
        if count > n:
            flips, stays, weights = np.append(flips, stays), np.append(stays, flips), np.tile(weights, 2)
        nodes = _Nodes(flips, stays, np.stack([weights / repeats for repeats in range(1, h + 1)]))
        parts = list(self._heavy(nodes, self._nats + math.log(terms)))
        self._budget.spend(sum(len(levels[-1].node) for _, levels in parts) * 12 * arithmetic.cost)
        mass = moment = arithmetic.constant(0)[0]
        for costs, levels in parts:
            u, weights = _folded(levels, costs if units.annealed else -costs * self._m, nodes, np.multiply)
            exponent = arithmetic.apply("log1p", -u) * self._m if units.annealed else u
            values = arithmetic.apply("exp", exponent) * weights
            mass, moment = mass + values.sum(), moment - values.dot(exponent)
        return mass * (math.factorial(h) * self._images), moment * (math.factorial(h) * self._images)

    def _heavy(self, nodes: _Nodes, nats: float) -> Iterator[tuple[Numbers, list[_Level]]]:
        """Each table with its multisets, less those that doubles show to be exp(-nats) of a term already met."""
        floats, (h, n), heaviest = self._arithmetic.floats, nodes.weights.shape, -math.inf
        log_weights = self._arithmetic.log_abs(nodes.weights.ravel()).reshape(h, n)
        rough, m = _Nodes(floats(nodes.flips), floats(nodes.stays), log_weights), floats(self._m)[0]
        for first in range(n):
            levels = _multisets(first, n, h)
            for costs in self._tables:
                u, logs = _folded(levels, floats(costs), rough, np.add)
                logs = logs + m * (np.log1p(-u.clip(max=1)) if self._units.annealed else -u) if m < 1e280 else 0 * u
                heaviest = max(heaviest, logs.max())
                kept = np.flatnonzero(logs > heaviest - nats)
                yield from ((costs, _pruned(levels, kept[at : at + 50_000])) for at in range(0, len(kept), 50_000))


def improving(
    units: Units, m: sp.Rational, digits: int, kind: type[Arithmetic], budget: Budget
) -> Iterator[FreeEnergy]:
    """Ever better values of F(m) and its slope. There is at least one, or else `OutOfReach` is raised."""
    nats, d = digits * math.log(10) + 2, units.count * (units.power + 1)
    arithmetic = kind(64 * math.ceil((1.3 * nats + math.log(d) + 50) / math.log(2) / 64))
    with arithmetic.scope():
        sums = _Sums(units, m, nats + 6 + math.log(nats), arithmetic, budget)
        n = sums.fewest_nodes()
    best, earlier = _FEWEST_NATS, (0, -SAFETY)
    known: dict[int, tuple[Any, Any]] = {}
    while True:
        finer = n + 1 + n // 12
        try:
            with arithmetic.scope():
                known = {order: known.get(order) or sums.at(order) for order in (n, finer)}
                reached, energy = _compared(arithmetic, known[n], known[finer], nats)
        except OutOfReach:
            if best > _FEWEST_NATS:
                return
            raise
        if reached > best or reached >= nats:
            best = reached
            yield energy
        if reached >= nats:
            return
        rate = max((reached - earlier[1]) / (n - earlier[0]), (reached + SAFETY) / n, 1e-3)
        earlier, n = (n, reached), max(finer, math.ceil(min(n + (nats - reached) / rate, 1.4 * n)))


def _compared(arithmetic: Arithmetic, rough: Any, fine: Any, nats: float) -> tuple[float, FreeEnergy]:
    """The nats to which the finer sums are good, up to those wanted, and the free energy that they give."""
    size, (mass, moment) = arithmetic.log_size, fine
    excess = max(size(moment / mass), 0)
    change = max(size(mass - rough[0]), size(moment - rough[1]) - excess)
    reached = min(size(mass) - change - SAFETY, nats)
    if not math.isfinite(reached):
        raise OutOfReach("the sum over the angles does not converge")
    return reached, FreeEnergy.of(arithmetic, mass, moment, reached)
