"""Signs on a box by interval arithmetic, halving the box until each part is settled."""

from collections.abc import Mapping
from functools import reduce

import sympy as sp
from flint import arb, ctx

from derive.checker.balls import Values, ball, holds, sign_at
from derive.checker.conditions import all_of
from derive.checker.facts import Facts
from derive.checker.slopes import KINKS, STEPS, derivative, smooth
from derive.checker.terms import Point
from derive.errors import Undecided
from numeric.rigorous import intervals
from numeric.rigorous.intervals import EVERYTHING, INFINITY, Interval, around, between

Box = Mapping[sp.Symbol, Interval]
_BITS = 128
_RISING = {"sinh": None, "tanh": 1, "asinh": None}


class Ranges:
    """Intervals that hold every real value of an expression on a box."""

    def __init__(self, box: Box) -> None:
        self.known: dict[sp.Basic, Interval] = dict(box)

    def of(self, e: sp.Expr) -> Interval:
        if (found := self.known.get(e)) is None:
            found = self.known[e] = self._compute(e)
        return found

    def _compute(self, e: sp.Expr) -> Interval:
        if not e.free_symbols:
            return around(arb(Values({}).of(e)))
        if e.is_Symbol or not (e.is_Add or e.is_Mul or e.is_Pow or e.is_Function or isinstance(e, sp.Min | sp.Max)):
            return EVERYTHING
        if isinstance(e, sp.Piecewise):
            return intervals.hull(*(self.of(value) for value, _ in e.args))
        name, args = type(e).__name__, [self.of(arg) for arg in e.args]
        if e.is_Add or e.is_Mul:
            return reduce(intervals.plus if e.is_Add else intervals.times, args)
        if e.is_Pow:
            return self._power(e, *args)
        if name in intervals.FUNCTIONS:
            return intervals.FUNCTIONS[name](args[0])
        if name in ("Min", "Max"):
            pick = min if name == "Min" else max
            return Interval(pick(arg.low for arg in args), pick(arg.high for arg in args))
        if name in ("Abs", "cosh"):
            size = Interval(max(args[0].low, (-args[0].high).lower(), arb(0)), args[0].size)
            return size if name == "Abs" else between(*(end.cosh() if end.is_finite() else end for end in size))
        if name in _RISING:
            top = arb(_RISING[name] or INFINITY)
            return between(*(getattr(x, name)() if x.is_finite() else top if x > 0 else -top for x in args[0]))
        dummies = [arg if not arg.free_symbols else sp.Dummy() for arg in e.args]
        point = {dummy: arg.ball for dummy, arg in zip(dummies, args, strict=True) if dummy.is_Dummy}
        return around(arb(Values(point).of(e.func(*dummies, evaluate=False))))

    def _power(self, e: sp.Expr, base: Interval, exponent: Interval) -> Interval:
        if e.exp.is_Integer:
            return intervals.whole_power(base, int(e.exp))
        if e.exp.is_Rational:
            return intervals.real_power(base, exponent)
        if not base.low > 0:
            return EVERYTHING
        return intervals.FUNCTIONS["exp"](intervals.times(exponent, intervals.FUNCTIONS["log"](base)))


def _middle(span: Interval) -> arb:
    low, high = span
    if not high.is_finite():
        return arb(0) if low < 0 else (low * low + 2 * low + 1).mid()
    if not low.is_finite():
        return -_middle(intervals.negated(span))
    if low > 0 and high > 16 * low:
        return (low * high).sqrt().mid()
    return ((low + high) / 2).mid()


def changes_sign(e: sp.Expr, x: sp.Symbol, point: Point, facts: Facts) -> bool:
    """Whether e is proved to have a zero that meets the facts, within 1e-30 of the point along x."""
    if x.is_integer:
        return False
    ends = [{**point, x: point[x] + side * sp.Rational(1, 10**30)} for side in (-1, 1)]
    with ctx.workprec(256):
        span = ball(x, ends[0], 256).union(ball(x, ends[1], 256))
    continuous = holds(all_of(*facts.conditions, smooth(e, x)), {**point, x: span})
    return bool(continuous) and {sign_at(e, end) for end in ends} == {-1, 1}


class Subdivision:
    """Shows that an expression is positive on a box. It must be defined on the whole box, but for its faces."""

    def __init__(self, expression: sp.Expr, symbols: tuple[sp.Symbol, ...]) -> None:
        self.expression, self.symbols, self.count = expression, symbols, 0
        try:
            jumps = expression.has(*KINKS, *STEPS)
            self.slopes = None if jumps else [derivative(expression, x) for x in symbols]
        except Undecided:
            self.slopes = None

    def positive(self, box: Box, most: int) -> bool:
        """False if `most` parts do not settle it."""
        pending = [(dict(box), 0)]
        with ctx.workprec(_BITS):
            while pending:
                part, depth = pending.pop()
                self.count += 1
                if self._least(part) > 0:
                    continue
                if self.count > most or depth > 60 * len(self.symbols):
                    return False
                x = self.symbols[depth % len(self.symbols)]
                (low, high), middle = part[x], _middle(part[x])
                if not (low < middle < high and abs(middle) < 1e300):
                    return False
                pending += [(part | {x: half}, depth + 1) for half in (Interval(low, middle), Interval(middle, high))]
        return True

    def _least(self, box: Box) -> arb:
        ranges = Ranges(box)
        least = ranges.of(self.expression).low
        if least > 0 or self.slopes is None or not all(end.is_finite() for span in box.values() for end in span):
            return least
        # The mean value theorem, from the face where the expression is least if it is monotonic.
        slopes, centre = [ranges.of(slope) for slope in self.slopes], {}
        for x, slope in zip(self.symbols, slopes, strict=True):
            if not slope.size.is_finite():
                return least
            centre[x] = box[x].low if slope.low >= 0 else box[x].high if slope.high <= 0 else _middle(box[x])
        total = around(arb(Values(centre).of(self.expression)))
        for x, slope in zip(self.symbols, slopes, strict=True):
            total = intervals.plus(total, intervals.times(slope, intervals.plus(box[x], around(-centre[x]))))
        return total.low
