"""Interval arithmetic in doubles, rounded outwards: a cheap proof that a function keeps its sign on a box."""

import math
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import sympy as sp

Interval = tuple[float, float]
_EVERYTHING = (-math.inf, math.inf)
_PAD = 2.0**-46
_RISING: dict[Any, Callable[[float], float]] = {
    sp.exp: math.exp,
    sp.log: lambda x: math.log(x) if x else -math.inf,
    sp.sinh: math.sinh,
    sp.tanh: math.tanh,
    sp.asinh: math.asinh,
    sp.atan: math.atan,
    sp.asin: math.asin,
    sp.erf: math.erf,
    sp.sign: lambda x: (x > 0) - (x < 0),
    sp.Heaviside: lambda x: (x > 0) + (x == 0) / 2,
}
_FALLING: dict[Any, Callable[[float], float]] = {sp.erfc: math.erfc, sp.acos: math.acos}


def _outward(*values: float) -> Interval:
    low, high = min(values), max(values)
    low, high = min(low, 1e300), max(high, -1e300)
    return low - abs(low) * _PAD - 1e-300 * (low != 0), high + abs(high) * _PAD + 1e-300 * (high != 0)


def _at_ends(function: Callable[[float], float], x: Interval) -> Interval:
    return _outward(function(x[0]), function(x[1]))


def _saturating(function: Callable[[float], float]) -> Callable[[float], float]:
    def value(x: float) -> float:
        try:
            return function(x)
        except OverflowError:
            return math.copysign(math.inf, x)

    return value


def _times(a: Interval, b: Interval) -> Interval:
    return _outward(*(x * y if x and y else 0.0 for x in a for y in b))


def _size(x: Interval) -> Interval:
    return max(x[0], -x[1], 0.0), max(-x[0], x[1])


def _power(base: Interval, exponent: sp.Expr, box: Mapping[sp.Symbol, Interval]) -> Interval:
    if exponent.is_Integer and exponent < 0:
        low, high = _power(base, -exponent, box)
        if low < 0 < high:
            return _EVERYTHING
        return _outward(1 / high if high else -math.inf, 1 / low if low else math.inf)
    if exponent.is_Integer:
        n = int(exponent)
        return _at_ends(_saturating(lambda x: x**n), _size(base) if n % 2 == 0 else base)
    if base[1] < 0:
        return _EVERYTHING
    logarithm = _at_ends(_RISING[sp.log], (max(base[0], 0.0), base[1]))
    return _at_ends(_saturating(math.exp), _times(logarithm, enclose(exponent, box)))


def _sine(x: Interval) -> Interval:
    if not x[1] - x[0] < 6 or max(-x[0], x[1]) > 1e6:
        return -1.0, 1.0
    turns = range(math.ceil(x[0] / math.pi - 0.5 - 1e-9), math.floor(x[1] / math.pi - 0.5 + 1e-9) + 1)
    values = [math.sin(x[0]), math.sin(x[1]), *((-1.0) ** k for k in turns)]
    return max(min(values) - 1e-9, -1.0), min(max(values) + 1e-9, 1.0)


def enclose(expression: sp.Expr, box: Mapping[sp.Symbol, Interval]) -> Interval:
    """An interval that holds every real value of the expression on the box."""
    try:
        low, high = _enclose(expression, box)
    except (ValueError, OverflowError, TypeError):
        return _EVERYTHING
    return (low, high) if low <= high else _EVERYTHING


def _enclose(node: sp.Expr, box: Mapping[sp.Symbol, Interval]) -> Interval:
    if node.is_Symbol:
        return box.get(node, _EVERYTHING)
    if node.is_Atom:
        value = float(node)
        if node in (sp.oo, -sp.oo) or (node.is_Integer and abs(value) < 2**53):
            return value, value
        return _outward(value) if value else (-1e-300, 1e-300)
    if isinstance(node, sp.Piecewise):
        lows, highs = zip(*(enclose(branch, box) for branch, _ in node.args), strict=True)
        return min(lows), max(highs)
    if node.is_Pow:
        return _power(enclose(node.base, box), node.exp, box)
    if not (node.is_Add or node.is_Mul or node.is_Function or isinstance(node, sp.Max | sp.Min)):
        return _EVERYTHING
    args = [enclose(arg, box) for arg in node.args]
    lows, highs = zip(*args, strict=True)
    if node.is_Add:
        return _outward(math.fsum(lows))[0], _outward(math.fsum(highs))[1]
    if node.is_Mul:
        return reduce(_times, args)
    if isinstance(node, sp.Max | sp.Min):
        return (max(lows), max(highs)) if isinstance(node, sp.Max) else (min(lows), min(highs))
    if function := _RISING.get(type(node)) or _FALLING.get(type(node)):
        return _at_ends(_saturating(function), args[0])
    if isinstance(node, sp.Abs):
        return _size(args[0])
    if isinstance(node, sp.cosh):
        return _at_ends(_saturating(math.cosh), _size(args[0]))
    if isinstance(node, sp.sin | sp.cos):
        shift = math.pi / 2 if isinstance(node, sp.cos) else 0
        return _sine((lows[0] + shift, highs[0] + shift))
    return _EVERYTHING


def is_positive_on(expression: sp.Expr, box: Mapping[sp.Symbol, Interval], most_boxes: int = 200) -> bool:
    """Whether bisecting the closed box proves the expression positive."""
    pending = [{symbol: box.get(symbol, _EVERYTHING) for symbol in sorted(expression.free_symbols, key=str)}]
    for _ in range(most_boxes):
        if not pending:
            break
        part = pending.pop()
        if enclose(expression, part)[0] > 0:
            continue
        if not part:
            return False
        widest = max(part, key=lambda symbol: math.atan(part[symbol][1]) - math.atan(part[symbol][0]))
        low, high = part[widest]
        middle = min(max(math.tan((math.atan(low) + math.atan(high)) / 2), low), high)
        pending += [part | {widest: (low, middle)}, part | {widest: (middle, high)}]
    return not pending
