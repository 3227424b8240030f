"""The far ends of each variable's range, where a slow function such as log(log(x)) may at last break a claim."""

from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp

from derive.algebra.patience import attempt
from derive.checker.balls import holds
from derive.checker.conditions import SIGNS, AllOf, AnyOf, Comparison, Condition, Whole, all_of
from derive.checker.facts import Facts
from derive.checker.operators import value_of
from derive.checker.points import Exact, Region, rational, samples
from derive.checker.terms import Approach, Claim, Limit, Operator, written
from derive.checker.trials import ALLOWED

_DECADES = (200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000)
_SECONDS = 0.5


class End(NamedTuple):
    """One variable tends to an end of its range, and the others stay at `base`."""

    approach: Approach
    base: Exact

    def __str__(self) -> str:
        x, point, side = self.approach
        fixed = ", ".join(f"{written(symbol)} = {written(value)}" for symbol, value in self.base.items())
        way = "" if point.is_infinite else "+" if side > 0 else "-"
        return f"{f'at {fixed}, ' if fixed else ''}as {written(x)} -> {written(point)}{way}"


def ends(region: Region) -> Iterator[End]:
    for point in samples(region.facts, region.symbols, 2 if len(region.free) > 1 else 1):
        for x in region.free[:4]:
            base = {other: point[other] for other in region.free if other != x}
            low, high = region.ends(x, base)
            places = [(-sp.oo if low is None else rational(low), 1), (sp.oo if high is None else rational(high), -1)]
            places += [(sp.S.Zero, side) for side in (1, -1) if (low is None or low < 0) and (high is None or high > 0)]
            for place, side in places:
                if place.is_infinite or not x.is_integer:
                    yield End(Approach(x, place, side), base)


def far_points(region: Region) -> Iterator[Exact]:
    """Their powers of ten are left as powers, so that they can be printed."""
    for (x, place, side), base in ends(region):
        for decades in _DECADES:
            step = sp.Pow(10, decades if place.is_infinite else -decades, evaluate=False)
            step = step if (side > 0) != place.is_infinite else sp.Mul(-1, step, evaluate=False)
            value = step if place.is_infinite or place == 0 else sp.Add(place, step, evaluate=False)
            if not region.fixed and (point := region.completed(base | {x: value})):
                yield point


def failing_end(claim: Claim, region: Region, where: Condition) -> str | None:
    """An end near which the claim is proved to fail, in words."""
    gap = claim.left.value - claim.right.value
    there = all_of(*region.facts.conditions, where, claim.left.needs, claim.right.needs)
    for end in () if gap.has(Operator, sp.oo, -sp.oo) or there.has(Operator) or region.fixed else ends(region):
        found = _final_sign(gap, end)
        if found is not None and found not in ALLOWED[claim.relation] and _finally(there, end):
            told = ("equal to", "above", "below")[found]
            return f"{end}, the leading terms show that the left side ends {told} the right side"
    return None


def _final_sign(e: sp.Expr, end: End) -> int | None:
    x, place, side = end.approach
    t = sp.Dummy(x.name, **x.assumptions0)
    body = sp.sign(e.xreplace(end.base | {x: t}), evaluate=False)
    found = attempt(lambda: value_of(Limit(body, t, place, side), Facts()).value, _SECONDS)
    return int(found) if found in (-1, 0, 1) else None


def _finally(condition: Condition, end: End) -> bool:
    """Whether it is proved to hold all the way to the end, from some point on."""
    if isinstance(condition, AllOf | AnyOf):
        return (all if isinstance(condition, AllOf) else any)(_finally(part, end) for part in condition.args)
    if end.approach.variable not in condition.free_symbols:
        return bool(holds(condition, end.base))
    if isinstance(condition, Comparison):
        return _final_sign(condition.expression, end) in SIGNS[type(condition)]
    return isinstance(condition, Whole) and bool(condition.args[0].is_integer)
