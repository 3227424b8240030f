"""Formulas in X on intervals, balls and complex boxes, with more functions than `numeric.rigorous` knows."""

from functools import lru_cache, reduce
from operator import add, mul
from typing import Any

import sympy as sp
from flint import acb, arb, ctx

from derive.checker.balls import ball
from numeric.effort import OutOfReach
from numeric.rigorous.branches import X, branch, rebuilt
from numeric.rigorous.formula import Formula, formula
from numeric.rigorous.intervals import EVERYTHING, ONE, Interval, around, hull, plus, times, whole_power

_SPECIAL = {sp.besseli: "bessel_i", sp.besselj: "bessel_j", sp.besselk: "bessel_k", sp.zeta: "zeta"}
_SPECIAL |= {sp.LambertW: "lambertw"}


class Divided(sp.Function):  # type: ignore[misc]
    """Divided(u, g, m) is g(u)/u^m, for a `Held` g with a zero of order m at 0."""

    def _eval_derivative(self, _: sp.Symbol) -> sp.Expr:
        return sp.nan

    def _eval_evalf(self, _: int) -> None:
        return None


class Held(sp.AtomicExpr):  # type: ignore[misc]
    """An expression that no rewriting is to look into."""

    is_commutative = True
    expression: sp.Expr

    def __new__(cls, expression: sp.Expr) -> "Held":
        held: Held = sp.AtomicExpr.__new__(cls)
        held.expression = expression
        return held

    def _hashable_content(self) -> tuple[sp.Expr]:
        return (self.expression,)

    def _sympystr(self, printer: Any) -> str:
        return str(printer.doprint(self.expression))


def within(values: arb) -> sp.Expr:
    """Some number in the ball: the sine of an angle of which nothing is known spans the radius."""
    if not values.is_finite() or not (values.is_zero() or arb(2) ** -(2**14) < values.abs_upper() < arb(2) ** 2**14):
        raise OutOfReach("a value has no bound")
    radius = max(values.rad(), values.abs_upper() / 2**ctx.prec).upper()
    middle, radius = (sp.Rational(int(q.p), int(q.q)) for q in (values.mid().fmpq(), radius.fmpq()))
    return middle + radius * sp.sin(sp.Dummy(real=True))


def with_constants_enclosed(f: sp.Expr) -> sp.Expr:
    """Constants other than simple ones are left to `ball`, and so SymPy neither evaluates nor misjudges them."""
    if not isinstance(f, sp.Expr) or f.has(X):
        return rebuilt(f, [with_constants_enclosed(arg) for arg in f.args])
    if isinstance(f, sp.sin) and f.args[0].is_Dummy:
        return f
    if f.is_Add or f.is_Mul or f.is_Pow or isinstance(f, sp.exp | sp.log | sp.sin | sp.cos):
        return rebuilt(f, [with_constants_enclosed(arg) for arg in f.args])
    return f if f.is_Rational or f in (sp.pi, sp.E) else within(ball(f, {}, ctx.prec))


def with_ranges(f: sp.Expr, cell: Interval) -> sp.Expr:
    """Each function that `numeric.rigorous` lacks replaced by its range on the cell. It serves for bounds alone."""
    if isinstance(f, (Divided, *_SPECIAL)):
        return within(compiled(f).range(cell).ball)
    return rebuilt(f, [with_ranges(arg, cell) for arg in f.args])


class _Quotient:
    """g(u)/u^m, which near 0 is taken as a mean of g^(m)/m! between 0 and u."""

    def __init__(self, g: sp.Expr, m: int) -> None:
        self.g, self.m = formula(g), m

    def range(self, u: Interval) -> Interval:
        direct = times(self.g.range(u), whole_power(u, -self.m))
        return direct.meet(around(self.at(u.ball)) if u.ball.is_finite() else EVERYTHING)

    def at(self, u: arb) -> arb:
        return arb.nan() if (value := self.analytic(acb(u))) is None else value.real

    def analytic(self, z: acb) -> acb | None:
        value = acb(arb.nan()) if (top := self.g.analytic(z)) is None else top / z**self.m
        if not (value.is_finite() and 2 * value.rel_accuracy_bits() > ctx.prec):
            reach = z.union(acb(0))
            series = None if self.g.analytic(reach) is None else self.g.coefficients(reach, self.m + 1)
            if series and not (value.is_finite() and value.rad() < series[self.m].rad()):
                value = series[self.m]
        return value if value.is_finite() else None


class _Special:
    """A function that Arb knows. It is taken as analytic off the negative axis, but for poles."""

    def __init__(self, node: sp.Expr) -> None:
        *orders, _ = node.args
        if sp.Tuple(*orders).has(X) or (orders and node.func in (sp.zeta, sp.LambertW)):
            raise OutOfReach(f"{node.func} has no enclosure here")
        self.name, self.orders = _SPECIAL[node.func], [ball(order, {}, ctx.prec) for order in orders]
        self.entire = node.func in (sp.besseli, sp.besselj) and orders[0].is_Integer
        self.bounded = node.func == sp.besselj and self.orders[0] >= 0

    def range(self, u: Interval) -> Interval:
        found = around(self.at(u.ball)) if u.size < 2**20 else EVERYTHING
        return found.meet(Interval(-ONE, ONE)) if self.bounded else found

    def at(self, u: arb) -> arb:
        return arb.nan() if (value := self.analytic(acb(u))) is None else value.real

    def analytic(self, z: acb) -> acb | None:
        if not (abs(z) < 2**20 and (self.entire or z.real > 0 or abs(z.imag) > 0)):
            return None
        value = getattr(z, self.name)(*self.orders)
        return value if value.is_finite() else None


class Composite:
    """One operation on parts that are compiled in their turn."""

    def __init__(self, node: sp.Expr) -> None:
        self.node, operands = node, node.args
        self.outer: Formula | _Quotient | _Special | None = None
        if isinstance(node, Divided):
            self.outer, operands = _Quotient(node.args[1].expression, int(node.args[2])), node.args[:1]
        elif type(node) in _SPECIAL:
            self.outer, operands = _Special(node), node.args[-1:]
        elif node.is_Pow and node.exp.has(X):
            self.outer, operands = formula(sp.exp(X)), [sp.Mul(node.exp, sp.log(node.base), evaluate=False)]
        elif node.is_Pow:
            self.outer, operands = formula(X**node.exp), [node.base]
        elif not (node.is_Add or node.is_Mul or isinstance(node, branch)):
            if sp.Tuple(*node.args[:-1]).has(X):
                raise OutOfReach(f"{node.func} has no enclosure here")
            self.outer, operands = formula(node.func(*node.args[:-1], X, evaluate=False)), node.args[-1:]
        self.parts = [compiled(operand) for operand in operands]

    def range(self, cell: Interval) -> Interval:
        first, *others = (part.range(cell) for part in self.parts)
        if self.outer is not None:
            return self.outer.range(first)
        if isinstance(self.node, branch):
            possible = (first.low < 0, first.low <= 0 <= first.high, first.high > 0)
            return hull(*(value for value, taken in zip(others, possible, strict=True) if taken))
        return reduce(plus if self.node.is_Add else times, others, first)

    def at(self, x: arb) -> arb:
        values = [part.at(x) for part in self.parts]
        return self._joined(values) if self.outer is None else self.outer.at(values[0])

    def analytic(self, box: acb, log_box: acb | None = None) -> acb | None:
        """Its values on the box, or None unless it is proved analytic there."""
        values = [value for part in self.parts if (value := part.analytic(box, log_box)) is not None]
        if len(values) < len(self.parts):
            return None
        found = self._joined(values) if self.outer is None else self.outer.analytic(values[0])
        return found if found is not None and found.is_finite() else None

    def _joined(self, values: list[Any]) -> Any:
        if isinstance(self.node, branch):
            return values[0] * arb.nan()
        return reduce(add if self.node.is_Add else mul, values)


def compiled(f: sp.Expr) -> Formula | Composite:
    return _compiled(f, ctx.prec)


@lru_cache(maxsize=1 << 10)
def _compiled(f: sp.Expr, bits: int) -> Formula | Composite:
    return Composite(f) if f.has(Divided, *_SPECIAL) else formula(f)
