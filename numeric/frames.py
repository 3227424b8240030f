"""SymPy expressions evaluated at many points by walking their tree. No code is generated.

A `Frame` gives each variable an array of values. In a nested integral every level opens a child frame, whose points
each belong to one point of the parent. A subexpression is computed once, in the outermost frame that can, so that
whatever does not depend on the innermost variable stays out of the innermost loop.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, reduce
from operator import add, mul
from typing import Any

import numpy as np
import sympy as sp

from numeric.arithmetic import Arithmetic, Floats, Indices, Numbers
from numeric.definite import definite_integral, definite_sum
from numeric.effort import Budget, OutOfReach
from numeric.stable import cancelling, divergence, precisely, root_gap, softplus, softplus_parts, surprisal

_BATCH = 512
"""Integrals done at once: enough to hide Python's overhead, and few enough to stay in the cache."""


class Frame:
    """Values of variables at `size` points.

    Integrals met on the way are wanted to a relative error of exp(-nats) or an absolute one of exp(-ceiling), and
    look as close as exp(-depth) to their cuts. The frame lies inside so many `levels` of integration.
    """

    def __init__(
        self,
        arithmetic: Arithmetic,
        values: Mapping[sp.Symbol, Numbers],
        nats: Floats,
        depth: float,
        budget: Budget,
        ceiling: float = math.inf,
    ) -> None:
        self.arithmetic, self.nats, self.depth, self.budget, self.ceiling = arithmetic, nats, depth, budget, ceiling
        self.size, self.levels = len(nats), 0
        self._own = frozenset(values)
        self._known: dict[sp.Basic, Numbers] = dict(values)
        self._parent: tuple[Frame, Indices] | None = None
        self._axis: tuple[Frame, Indices] | None = None

    def child(self, values: Mapping[sp.Symbol, Numbers], rows: Indices, nats: Floats) -> "Frame":
        """New variables, whose i-th values go with this frame's point rows[i]."""
        frame = Frame(self.arithmetic, values, nats, self.depth, self.budget, self.ceiling)
        frame._parent, frame.levels = (self, rows), self.levels + bool(values)
        return frame

    def crossed(self, axis: "Frame", rows: Indices, columns: Indices, nats: Floats) -> "Frame":
        """A child whose i-th point joins this frame's point rows[i] to the point columns[i] of `axis`.

        Whatever depends on the variables of `axis` alone is computed there, once for each of its points.
        """
        frame = self.child({}, rows, nats)
        frame._own, frame._axis = axis._own, (axis, columns)
        return frame

    def batches(self) -> Iterator["Frame"]:
        """The points in order, in frames of a size that suits an integral at each."""
        if self.size <= _BATCH:
            yield self
            return
        for rows in np.array_split(np.arange(self.size), math.ceil(self.size / _BATCH)):
            yield self.child({}, rows, self.nats[rows])

    def take(self, rows: Indices, arithmetic: Arithmetic | None = None) -> "Frame":
        """Some of the points, as a frame of their own, in this arithmetic or a finer one."""
        arithmetic = arithmetic or self.arithmetic
        values = {symbol: arithmetic.adopt(numbers) for symbol, numbers in self._variables(rows).items()}
        return Frame(arithmetic, values, self.nats[rows], self.depth, self.budget, self.ceiling)

    def rows_in(self, ancestor: "Frame") -> Indices | None:
        """The points of that frame to which these belong, if they descend from it."""
        if self is ancestor:
            return np.arange(self.size)
        above = self._parent[0].rows_in(ancestor) if self._parent else None
        return None if above is None or self._parent is None else above[self._parent[1]]

    def _variables(self, rows: Indices) -> dict[sp.Symbol, Numbers]:
        outer = self._parent[0]._variables(self._parent[1][rows]) if self._parent else {}
        return outer | {symbol: self.values(symbol)[rows] for symbol in self._own}

    def values(self, expression: sp.Basic) -> Numbers:
        """The expression at every point."""
        return np.broadcast_to(self.value(expression), self.size)

    def value(self, expression: sp.Basic) -> Numbers:
        """As `values`, except that a constant is an array of one element."""
        result = self._known.get(expression)
        if result is None:
            variables = _variables_of(expression)
            if source := (self._own.isdisjoint(variables) and self._parent) or (variables <= self._own and self._axis):
                result = source[0].value(expression)
                result = result if len(result) == 1 else result[source[1]]
            else:
                result = _rule(type(expression).__mro__)(self, expression)
                self.budget.spend(3 + len(result) * max(1, len(expression.args)) * self.arithmetic.cost)
            self._known[expression] = result
        return result

    def exact(self, expression: sp.Basic) -> Numbers:
        """As `value`, in numbers that can be compared."""
        return self.arithmetic.centres(self.value(expression))


@lru_cache(maxsize=1 << 16)
def _variables_of(expression: sp.Basic) -> frozenset[sp.Symbol]:
    return frozenset(expression.free_symbols)


@lru_cache(maxsize=1 << 14)
def _operands(expression: sp.Expr, own: frozenset[sp.Symbol]) -> tuple[sp.Expr, ...]:
    """The terms or factors, those that an outer frame can compute gathered into one."""
    inner = [arg for arg in expression.args if not own.isdisjoint(_variables_of(arg))]
    outer = [arg for arg in expression.args if own.isdisjoint(_variables_of(arg))]
    if inner and len(outer) > 1:
        return (expression.func(*outer, evaluate=False), *inner)
    return tuple(expression.args)


def _fold(operation: Callable[[Numbers, Numbers], Numbers]) -> "Rule":
    return lambda frame, node: reduce(operation, map(frame.value, _operands(node, frame._own)))


def _power(frame: Frame, node: sp.Pow) -> Numbers:
    apply, base, exponent = frame.arithmetic.apply, frame.value(node.base), node.exp
    if not (exponent.is_Rational and exponent.q <= 2 and abs(exponent.p) <= 64):
        return apply("power", base, frame.value(exponent))
    if exponent.q == 2:
        base = apply("sqrt", base)
    result = base
    for bit in bin(abs(exponent.p))[3:]:
        result = result * result * base if bit == "1" else result * result
    return apply("reciprocal", result) if exponent.p < 0 else result


def _piecewise(frame: Frame, node: sp.Piecewise) -> Numbers:
    result = frame.arithmetic.constant(math.nan)
    for branch, condition in reversed(node.args):
        holds = frame.value(condition)
        if holds.any():
            result = np.where(holds, frame.value(branch), result)
    return result


def _extremum(beats: Callable[[Numbers, Numbers], Any]) -> "Rule":
    def rule(frame: Frame, node: sp.Expr) -> Numbers:
        return reduce(lambda a, b: np.where(beats(a, b) | (a != a), a, b), map(frame.exact, node.args))

    return rule


def _sign(frame: Frame, node: sp.Expr) -> Numbers:
    x, constant = frame.exact(node.args[0]), frame.arithmetic.constant
    return np.where(x > 0, constant(1), np.where(x < 0, constant(-1), x))


def _floor(frame: Frame, p: Numbers) -> Numbers:
    """A smooth trace above the rounding of a squared difference. Without it, a survey would explore the noise."""
    return p * frame.arithmetic.rational(1, 4 ** (frame.arithmetic.bits - 8))


def _precisely(frame: Frame, node: sp.Expr) -> Numbers:
    if frame.arithmetic.bits > 53:
        return frame.value(node.args[0])
    finer = frame.arithmetic.finer(250)
    with finer.scope():
        return finer.floats(frame.take(np.arange(frame.size), finer).values(node.args[0]))


def _surprisal(frame: Frame, node: sp.Expr) -> Numbers:
    delta = frame.exact(node.args[0])
    return np.where(delta >= 1, frame.arithmetic.constant(math.inf), -frame.arithmetic.apply("log1p", -delta))


def _cancelling(frame: Frame, node: sp.Expr) -> Numbers:
    result: Numbers = np.abs(frame.value(node.args[0])) + frame.arithmetic.rational(32, 2**frame.arithmetic.bits)
    return result


def _root(frame: Frame, p: sp.Expr) -> Numbers:
    """The ball of a very small exponential holds 0, and has no root. Its centre has one."""
    arithmetic, root = frame.arithmetic, frame.value(sp.Pow(p, sp.S.Half, evaluate=False))
    if root.dtype == object and p.has(sp.exp) and not (known := arithmetic.finite(root)).all():
        centres = frame.exact(p)
        return np.where(known | ~(arithmetic.log_abs(centres) < -1e6), root, arithmetic.apply("sqrt", np.abs(centres)))
    return root


def _root_gap(frame: Frame, node: sp.Expr) -> Numbers:
    gap = _root(frame, node.args[0]) - _root(frame, node.args[1])
    result: Numbers = gap * gap * frame.value(sp.S.Half) + _floor(frame, frame.value(node.args[0]))
    return result


def _divergence(frame: Frame, node: sp.Expr) -> Numbers:
    arithmetic = frame.arithmetic
    p, q = np.broadcast_arrays(*map(frame.exact, node.args))
    ratio = q * arithmetic.apply("reciprocal", p)
    result = p * (ratio - 1 - arithmetic.apply("log", ratio)) + _floor(frame, p)
    # In doubles, a q of 0 beside so small a p has only underflowed.
    absent = p < 1e-200 if p.dtype != object else p == 0
    return np.where(absent, q, np.where(q == 0, arithmetic.constant(math.inf), result))


def _gamma(frame: Frame, x: Numbers) -> Numbers:
    return frame.arithmetic.apply("gamma", x)


def _binomial(frame: Frame, node: sp.binomial) -> Numbers:
    n, k = map(frame.value, node.args)
    below = _gamma(frame, k + 1) * _gamma(frame, n - k + 1)
    ratio = _gamma(frame, n + 1) * frame.arithmetic.apply("reciprocal", below)
    excess = frame.arithmetic.floats(k - n)
    return np.where((excess > 0) & (excess % 1 == 0), frame.arithmetic.constant(0), ratio)


def _comparison(compare: Callable[[Numbers, Numbers], Any]) -> "Rule":
    return lambda frame, node: compare(frame.exact(node.lhs), frame.exact(node.rhs))


def _function(name: str) -> "Rule":
    return lambda frame, node: frame.arithmetic.apply(name, *map(frame.value, node.args))


def _same_as(rewrite: Callable[..., sp.Basic]) -> "Rule":
    return lambda frame, node: frame.value(rewrite(*node.args))


def _constant(value: float) -> "Rule":
    return lambda frame, _: frame.arithmetic.constant(value)


def _zeta(frame: Frame, node: sp.Expr) -> Numbers:
    """At whole numbers, where SymPy puts it for a polygamma."""
    order, shift = (*node.args, sp.S.One)[:2]
    if not (order.is_Integer and order > 1):
        raise OutOfReach("zeta cannot be evaluated numerically")
    return frame.value((-1) ** order * sp.polygamma(order - 1, shift, evaluate=False) / sp.factorial(order - 1))


Rule = Callable[[Frame, Any], Numbers]

_NAMES = (
    "exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh floor erf erfc gamma loggamma "
    "polygamma lowergamma uppergamma Ei sigmoid"
)
FUNCTIONS = frozenset(_NAMES.split())
"""Those that every arithmetic has under SymPy's own name."""

_RULES: dict[str, Rule] = {name: _function(name) for name in FUNCTIONS} | {
    "Rational": lambda frame, node: frame.arithmetic.rational(int(node.p), int(node.q)),
    "Infinity": _constant(math.inf),
    "NegativeInfinity": _constant(-math.inf),
    "NaN": _constant(math.nan),
    "ComplexInfinity": _constant(math.nan),
    "ImaginaryUnit": _constant(math.nan),
    "Pi": lambda frame, _: 4 * frame.arithmetic.apply("atan", frame.arithmetic.constant(1)),
    "Exp1": lambda frame, _: frame.arithmetic.apply("exp", frame.arithmetic.constant(1)),
    "EulerGamma": lambda frame, _: -frame.value(sp.polygamma(0, 1, evaluate=False)),
    "zeta": _zeta,
    "Add": _fold(add),
    "Mul": _fold(mul),
    "Pow": _power,
    "Abs": lambda frame, node: np.abs(frame.value(node.args[0])),
    "sign": _sign,
    "Heaviside": lambda frame, node: (_sign(frame, node) + 1) / 2,
    "Max": _extremum(np.greater),
    "Min": _extremum(np.less),
    "Piecewise": _piecewise,
    "ceiling": lambda frame, node: -frame.arithmetic.apply("floor", -frame.value(node.args[0])),
    "cot": _same_as(lambda x: sp.cos(x) / sp.sin(x)),
    "coth": _same_as(lambda x: sp.cosh(x) / sp.sinh(x)),
    "factorial": lambda frame, node: _gamma(frame, frame.value(node.args[0]) + 1),
    "binomial": _binomial,
    precisely.__name__: _precisely,
    surprisal.__name__: _surprisal,
    softplus.__name__: _same_as(softplus_parts),
    cancelling.__name__: _cancelling,
    divergence.__name__: _divergence,
    root_gap.__name__: _root_gap,
    "StrictLessThan": _comparison(np.less),
    "LessThan": _comparison(np.less_equal),
    "StrictGreaterThan": _comparison(np.greater),
    "GreaterThan": _comparison(np.greater_equal),
    "Equality": _comparison(np.equal),
    "Unequality": _comparison(np.not_equal),
    "BooleanTrue": lambda *_: np.array([True]),
    "BooleanFalse": lambda *_: np.array([False]),
    "And": lambda frame, node: reduce(np.logical_and, map(frame.value, node.args)),
    "Or": lambda frame, node: reduce(np.logical_or, map(frame.value, node.args)),
    "Not": lambda frame, node: ~frame.value(node.args[0]),
    "ITE": lambda frame, node: np.where(*map(frame.value, node.args)),
    "Integral": definite_integral,
    "Sum": definite_sum,
}


@lru_cache(maxsize=256)
def _rule(ancestry: tuple[type, ...]) -> Rule:
    for base in ancestry:
        if base.__name__ in _RULES:
            return _RULES[base.__name__]
    raise OutOfReach(f"{ancestry[0].__name__} cannot be evaluated numerically")
