"""Values at a point: exact while they stay rational, and otherwise balls that hold the true value."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy as sp
from flint import acb, arb, ctx, fmpq, fmpz

from derive.checker.conditions import SIGNS, AllOf, AnyOf, Comparison, Condition, Not, Whole, branches
from derive.checker.terms import Pinned, Point

Value = Any
"""An fmpq or an arb."""
BITS = (128, 1024, 8192)
_EXACT_BITS = 200_000
_NAN = arb.nan()
_CONSTANTS = {
    sp.pi: arb.pi,
    sp.E: arb.const_e,
    sp.EulerGamma: arb.const_euler,
    sp.Catalan: arb.const_catalan,
    sp.oo: arb.pos_inf,
    -sp.oo: arb.neg_inf,
}


def ball(expression: sp.Expr, point: Point | None = None, bits: int = 128) -> arb:
    """Not a number where the expression is undefined, or cannot be evaluated."""
    with ctx.workprec(bits):
        return arb(Values(point or {}).of(expression))


def sign_at(expression: sp.Expr, point: Point | None = None, most: int = BITS[-1]) -> int | None:
    """The sign, with as many bits as it takes up to `most`. 0 only if the value is exactly zero."""
    for bits in (b for b in BITS if b <= most):
        with ctx.workprec(bits):
            value = Values(point or {}).of(expression)
        if (found := sign(value)) is not None or (bits > BITS[0] and value.is_nan()):
            return found
    return None


def holds(condition: Condition, point: Point | None = None) -> bool | None:
    for bits in BITS[:2]:
        with ctx.workprec(bits):
            if (found := Values(point or {}).holds(condition)) is not None:
                return found
    return None


def sign(value: Value) -> int | None:
    return 1 if value > 0 else -1 if value < 0 else 0 if value == 0 else None


def decimal(value: Value, digits: int = 10) -> str:
    """The leading digits that the ball supports."""
    if isinstance(value, fmpq) and value.height_bits() < 40:
        return str(value)
    with ctx.workprec(4 * digits + 64):
        value = arb(value)
        if not value.is_finite():
            return "oo" if value > 0 else "-oo" if value < 0 else "undefined"
        if value.contains(0):
            return "0" if value.is_zero() else f"0 ± {value.abs_upper().str(2, radius=False)}"
        mantissa, e, exponent = str(value.str(digits, radius=False)).partition("e")
    return (mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + e + exponent.lstrip("+")


def _whole(value: Value) -> int | None:
    if isinstance(value, fmpq):
        return int(value.p) if value.q == 1 else None
    return int(value.unique_fmpz()) if value.is_integer() and abs(value) < 2**4096 else None


def _power(base: Value, exponent: Value) -> Value:
    if (n := _whole(exponent)) is not None:
        if base == 0 and n < 0:
            return _NAN
        if isinstance(base, fmpq) and (base in (0, 1, -1) or base.height_bits() * abs(n) < _EXACT_BITS):
            return base ** (n if base not in (0, 1, -1) or n == 0 else 2 - n % 2)
        # Arb's power of a ball around zero is not a number.
        if (base := arb(base)).contains(0) and n > 0:
            top = base.abs_upper() ** n
            return top.union(-top if n % 2 else arb(0))
        return base ** fmpz(n)
    if base == 0:
        return fmpq(0) if exponent > 0 else _NAN
    if isinstance(base, fmpq) and isinstance(exponent, fmpq) and base > 0 and exponent.q < 64:
        root = fmpq(base.p.root(int(exponent.q)), base.q.root(int(exponent.q)))
        if root ** int(exponent.q) == base:
            return _power(root, fmpq(exponent.p))
    return arb(base) ** arb(exponent) if base > 0 else _NAN


def _gamma(x: Value) -> Value:
    if (n := _whole(x)) is not None and n < 3000:
        return fmpq(fmpz.fac_ui(n - 1)) if n > 0 else _NAN
    return arb(x).gamma()


def _binomial(n: Value, k: Value) -> Value:
    top, count = _whole(n), _whole(k)
    if count is not None and (count < 0 or (top is not None and 0 <= top < count)):
        return fmpq(0)
    if count is not None and count < 2000:
        return reduce(lambda product, j: product * (n - j) / (j + 1), range(count), fmpq(1))
    return _gamma(n + 1) * arb(k + 1).rgamma() * arb(n - k + 1).rgamma()


def _polygamma(order: Value, x: Value) -> Value:
    if (n := _whole(order)) is None or not 0 <= n < 10**4:
        return _NAN
    if n and not x > 0:
        return acb(arb(x)).polygamma(n).real
    return (-1) ** (n + 1) * _gamma(fmpq(n + 1)) * arb(n + 1).zeta(arb(x)) if n else arb(x).digamma()


def _harmonic(n: Value, order: Value = 1) -> Value:
    if (count := _whole(n)) is not None and 0 <= count < 500:
        return sum((_power(fmpq(k), -order * fmpq(1)) for k in range(1, count + 1)), fmpq(0))
    return arb(n + 1).digamma() + arb.const_euler() if order == 1 else arb(order).zeta() - arb(order).zeta(arb(n + 1))


def _rounded(name: str) -> Callable[[Value], Value]:
    return lambda x: fmpq(getattr(x, name)()) if isinstance(x, fmpq) else getattr(x, name)()


def _least(*values: Value) -> Value:
    if any(isinstance(value, arb) and value.is_nan() for value in values):
        return _NAN
    return reduce(lambda a, b: a if a <= b else b if b <= a else arb(a).min(arb(b)), values)


def _method(name: str) -> Callable[..., Value]:
    return lambda *args: getattr(arb(args[-1]), name)(*map(arb, args[:-1]))


_SAME = "exp log sin cos tan cot sec csc asin acos atan sinh cosh tanh coth sech csch asinh acosh atanh erf erfc erfi"
_RENAMED = {"loggamma": "lgamma", "LambertW": "lambertw", "Ei": "ei", "Si": "si", "Ci": "ci"}
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _method(name) for name in _SAME.split()},
    **{name: _method(method) for name, method in _RENAMED.items()},
    **{f"bessel{kind}": _method(f"bessel_{kind}") for kind in "ijk"},
    "lowergamma": _method("gamma_lower"),
    "uppergamma": _method("gamma_upper"),
    "polylog": _method("polylog"),
    "zeta": lambda s, *a: arb(s).zeta(*map(arb, a)) if abs(s) < 10**6 or s > 0 else _NAN,
    "Abs": abs,
    "sign": lambda x: fmpq(found) if (found := sign(x)) is not None else _NAN if x.is_nan() else arb(0, 1),
    "floor": _rounded("floor"),
    "ceiling": _rounded("ceil"),
    "gamma": _gamma,
    "factorial": lambda x: _gamma(x + 1),
    "beta": lambda a, b: _gamma(a) * _gamma(b) * arb(a + b).rgamma(),
    "binomial": _binomial,
    "polygamma": _polygamma,
    "harmonic": _harmonic,
    "Min": _least,
    "Max": lambda *values: -_least(*(-value for value in values)),
}


class Values:
    """Evaluates at one point and at the current precision. A subclass gives operators a value in `other`."""

    def __init__(self, point: Point) -> None:
        self.point = point
        self._known: dict[sp.Basic, Value] = {}

    def of(self, expression: sp.Expr) -> Value:
        if (found := self._known.get(expression)) is None:
            found = self._known[expression] = self._compute(expression)
        return found

    def other(self, expression: sp.Expr) -> Value:
        return _NAN

    def _compute(self, expression: sp.Expr) -> Value:
        if expression.is_Rational:
            return fmpq(int(expression.p), int(expression.q))
        if expression.is_Symbol:
            given = self.point.get(expression, _NAN)
            return self.of(given) if isinstance(given, sp.Expr) else fmpq(given) if isinstance(given, int) else given
        if expression in _CONSTANTS:
            return _CONSTANTS[expression]()
        if isinstance(expression, Pinned):
            return self.of(expression.args[0])
        if isinstance(expression, sp.Piecewise):
            return self._chosen(expression)
        if expression.is_Add:
            return sum(map(self.of, expression.args), fmpq(0))
        if expression.is_Mul:
            return reduce(lambda a, b: a * b, map(self.of, expression.args))
        function = _power if expression.is_Pow else _FUNCTIONS.get(type(expression).__name__)
        if function is None:
            return self.other(expression)
        args = [self.of(arg) for arg in expression.args]
        if any(isinstance(arg, arb) and arg.is_nan() for arg in args):
            return _NAN
        value = function(*args)
        # Exact values such as exp(0) and log(1) keep what is built on them exact.
        return fmpq(n) if isinstance(value, arb) and (n := _whole(value)) is not None else value

    def _chosen(self, choice: sp.Piecewise) -> Value:
        possible = []
        for value, condition in branches(choice):
            if (taken := self.holds(condition)) is not False:
                possible.append(self.of(value))
            if taken:
                return possible[-1]
        complete = possible and choice.args[-1][1] is sp.true
        return reduce(lambda a, b: a.union(b), map(arb, possible)) if complete else _NAN

    def holds(self, condition: Condition) -> bool | None:
        if isinstance(condition, AllOf | AnyOf):
            decisive, unknown = isinstance(condition, AnyOf), False
            for part in condition.args:
                if (found := self.holds(part)) is decisive:
                    return decisive
                unknown |= found is None
            return None if unknown else not decisive
        if isinstance(condition, Not):
            return None if (found := self.holds(condition.args[0])) is None else not found
        value = self.of(condition.args[0])
        if isinstance(condition, Comparison):
            if (known := sign(value)) is None:
                return True if SIGNS[type(condition)] == (0, 1) and value >= 0 else None
            return known in SIGNS[type(condition)]
        if isinstance(condition, Whole):
            if isinstance(value, fmpq):
                return bool(value.q == 1)
            return True if value.is_integer() else None if value.contains_integer() else False
        return True if isinstance(value, fmpq) or value.is_finite() else False if sign(value) else None
