"""A formula in x, enclosed on intervals, balls and complex boxes. Its tree is walked once, into a list of steps."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, reduce
from operator import add, mul
from typing import Any

import sympy as sp
from flint import acb, acb_series, arb, arb_series, ctx, fmpq

from numeric.effort import OutOfReach
from numeric.rigorous import intervals
from numeric.rigorous.branches import T, X, core, plain
from numeric.rigorous.intervals import EVERYTHING, INFINITY, ZERO, Interval, around, between, hull, plus, times

_ORDER = 10
"""Of Taylor forms. They see through cancellation up to this power."""

_METHODS = {name: name for name in "exp log sin cos tan atan asin acos erf erfc gamma sinc".split()}  # noqa: SIM905
_METHODS |= {"loggamma": "lgamma", "Ei": "ei", "steps": "floor"}
_OF_ORDER = {"lowergamma": "gamma_lower", "uppergamma": "gamma_upper", "polygamma": "polygamma"}
_CONSTANTS = {
    sp.pi: arb.pi,
    sp.E: arb.const_e,
    sp.EulerGamma: arb.const_euler,
    sp.oo: arb.pos_inf,
    -sp.oo: arb.neg_inf,
}


def _off_negative_axis(z: acb) -> bool:
    return bool(z.real > 0 or abs(z.imag) > 0)


def _off_real_rays(z: acb) -> bool:
    return bool(abs(z.real) < 1 or abs(z.imag) > 0)


_CLEAR_OF_CUT: dict[str, Callable[[acb], bool]] = {
    **dict.fromkeys(("power", "log", "lgamma", "gamma_lower", "gamma_upper"), _off_negative_axis),
    **dict.fromkeys(("asin", "acos"), _off_real_rays),
    "atan": lambda z: _off_real_rays(z * acb(0, 1)),
    **dict.fromkeys(("ei", "polygamma"), lambda z: bool(z.real > 0)),
}
"""The other functions are meromorphic, and a pole shows as a ball that is not finite."""


_OUTER: ContextVar[tuple[Interval, Any]] = ContextVar("outer", default=(EVERYTHING, arb.nan()))


@contextmanager
def holding(t: Interval | arb | acb | arb_series) -> Iterator[None]:
    """What t stands for in every formula. A result then holds at each t of the interval, ball or box."""
    token = _OUTER.set((t, t.ball) if isinstance(t, Interval) else (around(t) if isinstance(t, arb) else EVERYTHING, t))
    try:
        yield
    finally:
        _OUTER.reset(token)


def constant(number: sp.Expr) -> Interval:
    return _constant(number, ctx.prec)


@lru_cache(maxsize=1 << 12)
def _constant(number: sp.Expr, bits: int) -> Interval:
    if number.is_Rational:
        return around(arb(fmpq(int(number.p), int(number.q))))
    if number.is_Atom:
        return around(_CONSTANTS[number]()) if number in _CONSTANTS else EVERYTHING
    if (simple := plain(number)) != number:
        return constant(simple)
    name, operands, extra = _operation(number)
    return _on_intervals(name, [constant(operand) for operand in operands], extra)


def _operation(node: sp.Expr) -> tuple[str, tuple[sp.Expr, ...], Any]:
    """Its name, its operands, and the exponent or order that goes with it."""
    name = type(node).__name__
    if node.is_Pow and node.exp.is_Integer:
        return "whole", (node.base,), int(node.exp)
    if node.is_Pow and not node.exp.has(X, T):
        return "power", (node.base,), constant(node.exp).ball
    if node.is_Pow:
        return "exp", (sp.Mul(node.exp, sp.log(node.base), evaluate=False),), None
    if name in _OF_ORDER and not node.args[0].has(X, T):
        return _OF_ORDER[name], node.args[1:], constant(node.args[0]).ball
    if name in _METHODS or name in ("Add", "Mul", "branch"):
        return _METHODS.get(name, name), node.args, None
    if name in _SAME_AGAIN:
        return "Add", (plain(node),), None
    raise OutOfReach(f"{name} has no enclosure in ball arithmetic here")


_SAME_AGAIN = ("Abs", "cot", "sign")
"""SymPy brings these back when it simplifies."""


def _on_intervals(name: str, args: list[Interval], extra: Any) -> Interval:
    first = args[0]
    if name in ("Add", "Mul"):
        return reduce(plus if name == "Add" else times, args)
    if name == "whole":
        return intervals.whole_power(first, extra)
    if name == "power":
        return intervals.real_power(first, around(extra))
    if name == "branch":
        possible = (first.low < 0, first.low <= 0 <= first.high, first.high > 0)
        return hull(*(arg for arg, taken in zip(args[1:], possible, strict=True) if taken))
    if name in intervals.FUNCTIONS:
        return intervals.FUNCTIONS[name](first)
    value = _on_balls(name, [acb(first.ball)], extra)
    return around(value.real) if value.is_finite() and value.imag.contains(0) else EVERYTHING


def _on_balls(name: str, args: list[Any], extra: Any) -> Any:
    """For real balls, complex balls and power series alike."""
    first = args[0]
    if name in ("Add", "Mul"):
        return reduce(add if name == "Add" else mul, args)
    if name == "whole":
        # FLINT takes the power of a series through its logarithm, and so not at 0.
        result = first
        for bit in bin(abs(extra))[3:]:
            result = result * result * first if bit == "1" else result * result
        return result if extra > 0 else 1 / result
    if name == "power":
        return first.sqrt() if extra == 0.5 else first.rsqrt() if extra == -0.5 else (first.log() * extra).exp()
    if name in ("branch", "floor"):
        return first * arb.nan()
    if name == "polygamma" and isinstance(first, arb):
        return acb(first).polygamma(extra).real
    return getattr(first, name)(*(() if extra is None else (extra,)))


@contextmanager
def series_length(length: int) -> Iterator[None]:
    before, ctx.cap = ctx.cap, length
    try:
        yield
    finally:
        ctx.cap = before


class Formula:
    """Its constants are enclosed once, at the precision in force. Kinks are enclosed on intervals only."""

    def __init__(self, expression: sp.Expr) -> None:
        self.expression = expression
        self._steps: list[tuple[str, list[int], Any]] = []
        self._places = {X: 0, T: 1}
        self._last = self._place(expression)

    def __len__(self) -> int:
        return len(self._steps)

    def _place(self, node: sp.Expr) -> int:
        if node not in self._places:
            if node.has(X, T):
                name, operands, extra = _operation(node)
                self._steps.append((name, [self._place(operand) for operand in operands], extra))
            else:
                self._steps.append(("constant", [], (value := constant(node), value.ball)))
            self._places[node] = len(self._steps) + 1
        return self._places[node]

    def range(self, cell: Interval) -> Interval:
        values = [cell, _OUTER.get()[0]]
        for name, places, extra in self._steps:
            values.append(_on_intervals(name, [values[i] for i in places], extra) if places else extra[0])
        return values[self._last]

    def at(self, x: Any) -> Any:
        """At a real ball or a series."""
        values = [x, _OUTER.get()[1]]
        for name, places, extra in self._steps:
            values.append(_on_balls(name, [values[i] for i in places], extra) if places else extra[1])
        return values[self._last]

    def analytic(self, box: acb, log_box: acb | None = None) -> acb | None:
        """Its values on the box, or None unless it is proved analytic there. With `log_box`, as a function of ln x."""
        values = [box, acb(_OUTER.get()[1])]
        for name, places, extra in self._steps:
            if not places:
                value = acb(extra[1])
            elif log_box is not None and places == [0] and name in ("whole", "power", "log"):
                value = log_box if name == "log" else (log_box * extra).exp()
            elif name in _CLEAR_OF_CUT and not _CLEAR_OF_CUT[name](values[places[0]]):
                return None
            else:
                value = _on_balls(name, [values[i] for i in places], extra)
            if not value.is_finite():
                return None
            values.append(value)
        return values[self._last]

    def coefficients(self, x: acb, count: int) -> list[acb] | None:
        """Those of its Taylor series, at every point of a box on which it is analytic."""
        with series_length(count):
            try:
                series = self.at(acb_series([x, 1], prec=count)) + acb_series([], prec=count)
            except (ValueError, ZeroDivisionError, AttributeError, TypeError):
                return None
        found = [series[k] for k in range(count)]
        return found if series.prec >= count and all(c.is_finite() for c in found) else None

    def _taylor_forms(self, box: acb, *centres: acb) -> list[list[acb]]:
        """Polynomials in x - centre that hold its values. The remainder is a mean over a segment in the box."""
        over = None if self.analytic(box) is None else self.coefficients(box, _ORDER + 1)
        if over is None:
            return []
        return [[*head, over[-1]] for centre in centres if (head := self.coefficients(centre, _ORDER))]

    def tight(self, box: acb, rough: acb) -> acb:
        """Its values on the box, by a Taylor form if that beats the `rough` enclosure."""
        for form in self._taylor_forms(box, box.mid()):
            offset = box - box.mid()
            value = reduce(lambda total, c: total * offset + c, reversed(form))
            if value.rad() < rough.rad():
                return value
        return rough

    def tight_range(self, cell: Interval) -> Interval:
        """By Taylor forms at both ends. Horner's rule then sees that c x² is least at the low end, however wide."""
        found, width = self.range(cell), (cell.high - cell.low).upper()
        forms = self._taylor_forms(acb(cell.ball), *map(acb, cell))
        if len(forms) == 2:
            for form, offset in zip(forms, (Interval(ZERO, width), between(-width, ZERO)), strict=True):
                terms = (around(c.real) for c in reversed(form))
                found = found.meet(reduce(lambda total, c: plus(times(total, offset), c), terms))
        return found

    def slope(self, x: arb) -> arb:
        found = None if self.analytic(acb(x)) is None else self.coefficients(acb(x), 2)
        return EVERYTHING.ball if found is None else found[1].real


class Vanishing(Formula):
    """One that is 0 at x = 0 with its first `order` - 1 derivatives, whatever t is.

    Over a range of t its terms would not cancel. But it is x^order/order! times a mean of the next `derivative`.
    """

    def __init__(self, expression: sp.Expr, order: int, derivative: sp.Expr) -> None:
        super().__init__(expression)
        self._order, self._derivative = order, formula(derivative / sp.factorial(order))

    def range(self, cell: Interval) -> Interval:
        found, reach = super().range(cell), Interval(ZERO, cell.high)
        if self._derivative.analytic(acb(reach.ball)) is None:
            return found
        return found.meet(times(intervals.whole_power(cell, self._order), self._derivative.range(reach)))

    def analytic(self, box: acb, log_box: acb | None = None) -> acb | None:
        found = super().analytic(box, log_box)
        if found is None or found.rad() < 0.03 or (mean := self._derivative.analytic(box.union(acb(0)))) is None:
            return found
        return min(found, mean * box**self._order, key=acb.rad)


def formula(expression: sp.Expr) -> Formula:
    return _formula(expression, ctx.prec)


@lru_cache(maxsize=1 << 10)
def _formula(expression: sp.Expr, bits: int) -> Formula:
    return Formula(expression)


def sign_on(f: sp.Expr, cell: Interval) -> int | None:
    """The sign of f at every positive x of the cell, if that can be proved."""
    g = formula(core(f))
    sign = g.range(cell).sign
    return g.tight_range(cell).sign if sign is None else sign


def floor_on(f: sp.Expr, cell: Interval) -> int | None:
    low, high = intervals.FUNCTIONS["floor"](formula(f).range(cell))
    return int(low.unique_fmpz()) if low == high and abs(low) < INFINITY else None
