"""The order of a chart, between two proved bounds that meet when every chart that could matter is resolved.

A resolved chart gives an upper bound once a real point of it is found inside the prior. The lower bound is the least
that any chart could still give. A chart that cannot beat the best so far is left as it is.
"""

import heapq
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import count
from typing import Literal

from derive.asymptotics.singular.charts import Chart, Product, split
from derive.asymptotics.singular.newton import newton_bound, nondegenerate
from derive.asymptotics.singular.polyhedra import EMPTY, UNKNOWN, Order, monomial_order, of_product, of_sum
from derive.asymptotics.singular.polynomials import Polynomial
from derive.asymptotics.singular.reals import Witness, solution
from derive.asymptotics.singular.separation import separated
from derive.asymptotics.singular.simplification import simplified
from derive.asymptotics.singular.strategy import STYLES, Singular, advanced, is_finite, past

_LONGEST_TRAIL, _MOST_MONOMIALS, _MOST_NEWTON_BOUNDS = 400, 4000, 12


@dataclass(frozen=True)
class Attained:
    """Why the order is at most this. The witness is in the coordinates of the chart that the search began with."""

    order: Order
    chart: Chart
    witness: Witness
    rule: Literal["normal crossing", "newton", "newton bound", "sum", "product"]
    parts: tuple["Threshold", ...] = ()


@dataclass(frozen=True)
class Threshold:
    """`tally` counts the charts by the least order that each can have, and `unresolved` those that are still open."""

    lower: Order
    attained: Attained | None
    tally: Counter[Order] = field(default_factory=Counter)
    unresolved: int = 0

    @property
    def upper(self) -> Order:
        return self.attained.order if self.attained else EMPTY

    @property
    def is_exact(self) -> bool:
        return self.lower == self.upper


def thresholds(chart: Chart, seconds: float) -> Iterator[Threshold]:
    """Ever narrower bounds, from each way of choosing centres in turn, with more charts in each round."""
    end, best = time.process_time() + seconds, Threshold(UNKNOWN, None)
    styles = list(range(STYLES if chart.ring.size > 2 else 1))
    for charts in (400 * 5**k for k in count(0 if chart.ring.size > 2 else 3)):
        for style in list(styles):
            effort = _Effort(charts, end, style)
            found = _Search(effort).run(chart)
            if not effort.is_spent:
                styles.remove(style)
            best = replace(found if found.upper <= best.upper else best, lower=max(best.lower, found.lower))
            yield best
            if best.is_exact or not styles or time.process_time() > end:
                return


@dataclass
class _Effort:
    charts: int
    end: float
    style: int
    known: dict[Chart, Threshold] = field(default_factory=dict)

    @property
    def is_spent(self) -> bool:
        return self.charts <= 0 or time.process_time() > self.end


class _Search:
    def __init__(self, effort: _Effort) -> None:
        self.effort, self.tally = effort, Counter[Order]()
        self.best: Attained | None = None
        self.stuck: list[Order] = []
        self.singular: list[Chart] = []

    @property
    def upper(self) -> Order:
        return self.best.order if self.best else EMPTY

    def run(self, start: Chart) -> Threshold:
        serial = count()
        # Breadth first among equals, so that one branch without an end cannot starve the others.
        queue = [(UNKNOWN, next(serial), start)]
        while queue and queue[0][0] < self.upper and not self.effort.is_spent:
            floor, _, raw = heapq.heappop(queue)
            self.effort.charts -= 1
            if (chart := simplified(raw)) is None:
                continue
            if (floor := max(floor, _floor(chart))) >= self.upper:
                self.tally[floor] += 1
                continue
            if _is_worth_testing(chart) and solution(chart.closure()) is False:
                continue
            for child in self._children(chart, floor):
                heapq.heappush(queue, (floor, next(serial), child))
        floors = self.stuck + [max(floor, _rough_floor(chart)) for floor, _, chart in queue]
        if any(floor < self.upper for floor in floors):
            self._try_newton_bounds()
        self.tally.update(floor for floor in floors if floor >= self.upper)
        return Threshold(min([self.upper, *floors]), self.best, self.tally, sum(f < self.upper for f in floors))

    def _children(self, chart: Chart, floor: Order) -> list[Chart]:
        if any(f.coordinate is None for f in chart.factors) and (parts := separated(chart)):
            self._combine(chart, floor, *parts)
            return []
        is_large = len(chart.trail) > _LONGEST_TRAIL or any(f.size[0] > _MOST_MONOMIALS for f in chart.factors)
        if is_large and len({x for f in chart.factors for x in f.variables}) > 2:
            return self._give_up(chart, floor)
        move = advanced(chart)
        if move is None:
            return self._crossing(chart, floor)
        if not isinstance(move, Singular):
            return move
        if solution(chart.closure()) is False:
            return []
        if (order := nondegenerate(chart)) is not None:
            self.tally[order] += 1
            self._offer(Attained(order, chart, chart.traced(Witness({})), "newton"))
            return []
        self.singular.append(chart)
        children = past(chart, move, self.effort.style)
        return self._give_up(chart, floor) if children is None else children

    def _give_up(self, chart: Chart, floor: Order) -> list[Chart]:
        if solution(chart.closure()) is not False:
            self.stuck.append(max(floor, _rough_floor(chart)))
        return []

    def _offer(self, found: Attained) -> None:
        if found.order < self.upper:
            self.best = found

    def _crossing(self, chart: Chart, floor: Order) -> list[Chart]:
        """The factors are coordinates. The order is least where all vanish, if there is such a point in the prior."""
        order = _as_monomials(chart, list(chart.terms), chart.factors)
        if order >= self.upper:
            self.tally[order] += 1
            return []
        witness = solution(chart.inside(chart.factors))
        if witness and order != UNKNOWN:
            self.tally[order] += 1
            self._offer(Attained(order, chart, chart.traced(witness), "normal crossing"))
            return []
        if solution(chart.closure()) is False:
            return []
        if free := chart.axes - chart.zero:
            return split(chart, chart.ring.coordinates[min(free)])
        edges = {f for _, factors in chart.walls for f in factors if not chart.is_unit(f)}.difference(chart.factors)
        if edges:
            edge = min(edges, key=lambda f: (not chart.vanishes(f), not _may_vanish(chart, f), f.size))
            return [replace(chart, weight=chart.weight | {(edge, Fraction(0))})]
        return [] if witness is False else self._give_up(chart, max(floor, order))

    def _combine(self, chart: Chart, floor: Order, rule: Literal["sum", "product"], *parts: Chart) -> None:
        for part in parts:
            if part not in self.effort.known:
                self.effort.known[part] = _Search(self.effort).run(part)
        first, second = (self.effort.known[part] for part in parts)
        join = of_sum if rule == "sum" else of_product
        lower, upper = max(floor, join(first.lower, second.lower)), join(first.upper, second.upper)
        if first.attained and second.attained:
            a, b = first.attained.witness, second.attained.witness
            witness = chart.traced(Witness(a.point | b.point, a.exact and b.exact))
            self._offer(Attained(upper, chart, witness, rule, (first, second)))
        if lower < upper:
            self.stuck.append(lower)
        elif upper != EMPTY:
            self.tally[upper] += 1

    def _try_newton_bounds(self) -> None:
        for chart in self.singular[:_MOST_NEWTON_BOUNDS]:
            if all(f.coordinate is not None or power <= 0 for f, power in chart.weight):
                order = newton_bound(chart)
                axes = [chart.ring.coordinates[x] for x in sorted(chart.zero)]
                if order < self.upper and (witness := solution(chart.inside(axes))):
                    self._offer(Attained(order, chart, chart.traced(witness), "newton bound"))


def _is_worth_testing(chart: Chart) -> bool:
    """For points. It only saves work, and Z3 is slow on a curve with irrational coefficients."""
    is_slow = chart.modulus is not None and any(len(e.variables) > 1 for e in chart.equations)
    return bool(chart.equations) and not is_finite(chart) and not is_slow


def _may_vanish(chart: Chart, f: Polynomial) -> bool:
    return solution(replace(chart, equations=chart.equations | {f.on(chart.zero)}).closure()) is not False


def _as_monomials(chart: Chart, terms: list[Product], coordinates: list[Polynomial]) -> Order:
    def exponents(term: Product) -> tuple[Fraction, ...]:
        powers = dict(term)
        return tuple(powers.get(f, Fraction(0)) for f in coordinates)

    return monomial_order(map(exponents, terms), tuple(k + 1 for k in exponents(chart.weight)))


def _floor(chart: Chart) -> Order:
    """K is at least the sum of those terms that are monomials."""
    if any(f.coordinate is None and power < 0 for f, power in chart.weight):
        return UNKNOWN
    monomials = [term for term in chart.terms if all(f.coordinate is not None for f, _ in term)]
    axes = [chart.ring.coordinates[x] for x in sorted(chart.axes)]
    return _as_monomials(chart, monomials, axes) if monomials else UNKNOWN


def _rough_floor(chart: Chart) -> Order:
    """By Hölder's inequality in one term, since |f|^-c is integrable for c below 1/(the order of f's zero)."""
    if any(power < 0 for _, power in chart.weight):
        return UNKNOWN
    best = Fraction(0)
    for term in chart.terms:
        monomial = frozenset(pair for pair in term if pair[0].coordinate is not None)
        order = _as_monomials(chart, [monomial], [f for f, _ in monomial])
        inverse = sum((power * _depth(chart, f) for f, power in term - monomial), Fraction(0))
        inverse += 1 / Fraction(order.threshold) if monomial else 0
        best = max(best, 1 / inverse) if inverse else best
    return Order(best, UNKNOWN.loglog)


def _depth(chart: Chart, f: Polynomial) -> int:
    """At least the order of its zero at any point: the degree of a derivative that is a constant there."""
    tops: dict[tuple[int, ...], int] = {}
    for m in f.monomials:
        key = tuple(m[x] for x in sorted(chart.zero))
        tops[key] = max(tops.get(key, 0), sum(m[:-1]))
    return min(tops.values())
