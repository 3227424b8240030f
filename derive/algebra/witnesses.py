"""Points at which inequalities hold, or on a surface. Doubles propose them, and exact or interval tests confirm."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import mpmath
import numpy as np
import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.algebra.intervals import Interval, enclose
from numeric.arithmetic import Floats
from numeric.evaluate import exact, roughly, values_at

Box = dict[sp.Symbol, Interval]
Place = Mapping[sp.Symbol, float]
Segment = tuple[Place, Place]

_CLOUD = 1200
_MOST_BOXES = 200


def _values(f: sp.Expr, cloud: Mapping[sp.Symbol, Floats], at: Place) -> Floats:
    size = max(map(len, cloud.values()), default=1)
    return roughly(f, {**cloud, **{w: np.full(size, value) for w, value in at.items()}})


def _least(facts: Sequence[sp.Expr], cloud: Mapping[sp.Symbol, Floats], at: Place) -> Floats:
    columns = [_values(fact, cloud, at) for fact in (sp.S.One, *facts)]
    least: Floats = np.nan_to_num(np.fmin.reduce(columns), nan=-np.inf)
    return np.where(np.isnan(columns).any(axis=0), np.minimum(least, 0), least)


def _unit_points(facts: Sequence[sp.Expr], inputs: Domain, at: Place, count: int) -> Floats:
    """Rows of the unit cube at which the facts seem positive. The search closes in on the best, for a small set."""
    generator = np.random.default_rng(2)
    unit = 0.002 + 0.996 * generator.random((_CLOUD, len(inputs.ranges)))
    for radius in 0.25 ** np.arange(1, 14):
        least = _least(facts, inputs.floats(unit), at)
        if (least > 0).sum() >= count:
            break
        best = unit[np.argsort(-least)[:4]]
        nearby = np.repeat(best, 100, axis=0) + radius * generator.uniform(-1, 1, (100 * len(best), unit.shape[1]))
        unit = np.clip(np.vstack([best, nearby]), 1e-9, 1 - 1e-9)
    return unit[_least(facts, inputs.floats(unit), at) > 0]


def rounded(point: Point) -> Place:
    return {w: float(values_at(value, [{}], 15)[0]) for w, value in point.items()}


def points_where(facts: Sequence[sp.Expr], inputs: Domain, point: Point, count: int) -> list[Point]:
    """Up to `count` values of the inputs at which the facts are positive, each joined with the point."""
    rows = _unit_points(facts, inputs, rounded(point), count)[:count] if inputs.ranges else np.zeros((1, 0))
    return _confirmed(facts, [point | inputs.exact(row, 12) for row in rows])


def _confirmed(facts: Sequence[sp.Expr], points: list[Point]) -> list[Point]:
    for fact in facts:
        values = values_at(fact, points, 30) if points else []
        points = [point for point, value in zip(points, values, strict=True) if value > 1e-50]
    return points


def crossings(
    f: sp.Expr, facts: Sequence[sp.Expr], inputs: Domain, at: Place, one_will_do: bool = False
) -> Iterator[list[Segment]]:
    """Segments along which f seems to rise through 0 where the facts hold, ever shorter ones about the same zeros."""
    ends = [_unit_points([side * f, *facts], inputs, at, 40) for side in (-1, 1)]
    count = min(*map(len, ends), 60)
    if not count:
        return
    low, high = (inputs.floats(unit[:count]) for unit in ends)
    if not facts:
        # The extremes of f are the ends that serve the most parameters.
        clouds = [inputs.floats(unit) for unit in ends]
        picks = [np.argmax(np.abs(_values(f, cloud, at))) for cloud in clouds]
        first, second = ({x: float(v[i]) for x, v in c.items()} for c, i in zip(clouds, picks, strict=True))
        yield [(first, second)]
        if one_will_do:
            return
    left, right = np.zeros(count), np.ones(count)

    def along(s: Floats) -> dict[sp.Symbol, Floats]:
        return {x: low[x] + s * (high[x] - low[x]) for x in low}

    for _ in range(44):
        above = _values(f, along(middle := (left + right) / 2), at) > 0
        left, right = np.where(above, left, middle), np.where(above, middle, right)
    room = _least(facts, along(left), at)
    kept = [i for i in np.argsort(-room, kind="stable") if room[i] > 0]
    for reach in (0.3, 0.1, 0.02, 1e-3, 1e-9):
        starts, stops = along(np.maximum(left - reach, 0)), along(np.minimum(right + reach, 1))
        yield [({x: float(v[i]) for x, v in starts.items()}, {x: float(v[i]) for x, v in stops.items()}) for i in kept]


def points_on(f: sp.Expr, facts: Sequence[sp.Expr], inputs: Domain, point: Point, count: int) -> list[Point]:
    """Distinct zeros of f at which the facts hold, closer to true zeros than the balls of a rank test are wide."""
    *_, segments = [], *crossings(f, facts, inputs, rounded(point))
    distinct = {tuple(round(x, 6) for x in start.values()): (start, stop) for start, stop in segments}
    digits, found = 140 + 4 * len(point), []
    for start, stop in list(distinct.values())[:count]:

        def place(s: mpmath.mpf, start: Place = start, stop: Place = stop) -> Point:
            return point | {
                x: sp.Rational(a) + exact(s) * (sp.Rational(stop[x]) - sp.Rational(a)) for x, a in start.items()
            }

        with mpmath.workdps(digits):
            s = mpmath.findroot(lambda s, place=place: values_at(f, [place(s)], digits)[0], (0, 1), verify=False)
        if abs(values_at(f, [place(s)], digits)[0]) < mpmath.mpf(10) ** (15 - digits):
            found.append(place(s))
    return _confirmed(facts, found)


def holds_on(facts: Sequence[sp.Expr], box: Box) -> bool:
    return all(enclose(fact, box)[0] > 0 for fact in facts)


def spans(f: sp.Expr, facts: Sequence[sp.Expr], segment: Segment, box: Box) -> bool:
    """Whether, for all parameters in the box, f changes sign on the segment and the facts hold all along it."""
    start, stop = ({x: (value, value) for x, value in end.items()} for end in segment)
    hull = {x: (min(*start[x], *stop[x]), max(*start[x], *stop[x])) for x in start}
    low, high = enclose(f, box | hull)
    rises = holds_on([-f], box | start) and holds_on([f], box | stop)
    return rises and math.isfinite(high - low) and holds_on(facts, box | hull)


def covers(parameters: Domain, formula: sp.Basic, test: Callable[[Box, Place], bool | None]) -> bool:
    """Whether halving yields boxes that cover the parameters and pass the test. None from the test gives up."""
    domain = parameters.relevant(formula)
    gaps = domain.gaps()
    pending = [domain.box]
    if not all(math.isfinite(high - low) and high - low < 1e100 for low, high in domain.box.values()):
        return False
    for _ in range(_MOST_BOXES):
        if not pending:
            return True
        box = pending.pop()
        if any(enclose(gap, box)[1] <= 0 for gap in gaps):
            continue
        if passed := test(box, {w: (low + high) / 2 for w, (low, high) in box.items()}):
            continue
        if passed is None or not box:
            return False
        widest = max(box, key=lambda w: (box[w][1] - box[w][0]) / (domain.box[w][1] - domain.box[w][0] or 1))
        low, high = box[widest]
        pending += [box | {widest: (low, (low + high) / 2)}, box | {widest: ((low + high) / 2, high)}]
    return False


def never(f: sp.Expr, facts: Sequence[sp.Expr], domain: Domain) -> bool:
    """Whether intervals show that f has no zero at which the facts hold."""

    def excluded(box: Box, _: Place) -> bool:
        low, high = enclose(f, box)
        return low > 0 or high < 0 or any(enclose(fact, box)[1] <= 0 for fact in facts)

    return covers(domain, sp.Tuple(f, *facts), excluded)
