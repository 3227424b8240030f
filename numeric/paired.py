"""SymPy expressions in a few variables, evaluated in `Pairs` by walking their tree."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import add, mul
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from numeric.arithmetic import Indices, Mask
from numeric.elementary import FUNCTIONS, LARGEST_FOR_GAMMA, exp, gamma, log, log1p
from numeric.pairs import CHUNK, ONE, TINY, ZERO, Pairs, chosen
from numeric.stable import cancelling, divergence, precisely, root_gap, sigmoid, softplus, surprisal

if TYPE_CHECKING:
    from numeric.frames import Frame

_BY_ARB = "tan asin acos asinh acosh atanh loggamma polygamma lowergamma uppergamma Ei"
_MOST_BITS = 192
"""The guard digits of a large m would be wasted on a result that is rounded to a pair."""
_COMPARISONS = {"StrictLessThan": -1, "LessThan": -1, "StrictGreaterThan": 1, "GreaterThan": 1}

Variables = tuple[sp.Symbol, ...]
Verdicts = tuple[Mask, Mask]
"""Where a condition holds, and where rounding leaves that in doubt."""


class Walk:
    """`known` holds the leaves, and the variables, as columns or as tables.

    For each walk in `common`, row i here is its row rows[i]. It computes whatever it has the values for.
    """

    def __init__(
        self,
        frame: "Frame",
        variables: Variables,
        known: dict[sp.Basic, Pairs],
        common: Sequence[tuple["Walk", Indices]] = (),
        shape: tuple[int, int] = (1, 1),
    ) -> None:
        self.frame, self._variables, self._known, self._common = frame, variables, known, common
        self._shape, self._given = shape, frozenset(known)

    def table(self, node: sp.Basic) -> Pairs:
        """At its full size."""
        values = self.value(node)
        return Pairs(*(np.broadcast_to(part, self._shape) for part in (*values.parts, values.radius)))

    def value(self, node: sp.Basic) -> Any:
        if (found := self._known.get(node)) is not None:
            return found
        for walk, rows in self._common if isinstance(node, sp.Expr) else ():
            if _inputs(node, self._variables) <= walk._given:
                found = walk.value(node).rows(rows)
                break
        else:
            operands = [self.value(operand) for operand in _operands(node, self._variables)]
            found = _rule(type(node).__mro__)(self, node, *operands)
            if isinstance(found, Pairs):
                work = 7 if type(node).__name__ in FUNCTIONS else len(operands)
                self.frame.budget.spend(work * (25 + 0.02 * found.high.size))
        self._known[node] = found
        return found


def in_pairs(root: "Frame", variables: Variables, functions: Sequence[sp.Expr], x: Pairs) -> Pairs:
    """A row for each function, at the points that are the columns of x. The root's arithmetic is Arb."""
    fixed = {leaf: Pairs.of(root.value(leaf)[None]) for f in functions for leaf in leaves(f, variables)}
    parts = []
    for start in range(0, x.high.shape[1], CHUNK):
        given = {v: x[j, None, start : start + CHUNK] for j, v in enumerate(variables)}
        walk = Walk(root, variables, fixed | given, shape=given[variables[0]].high.shape)
        parts.append(Pairs.joined([walk.table(f) for f in functions], axis=0))
    return Pairs.joined(parts, axis=1)


@lru_cache(maxsize=1 << 14)
def _operands(node: sp.Basic, variables: Variables) -> tuple[sp.Basic, ...]:
    """What a node is computed from. Terms or factors without a variable are gathered into one."""
    if _is_negation(node):
        return (node.args[1],)
    if node.is_Add or node.is_Mul:
        fixed = [arg for arg in node.args if not arg.has(*variables)]
        moving = [arg for arg in node.args if arg.has(*variables)]
        return (node.func(*fixed, evaluate=False), *moving) if fixed else tuple(moving)
    if isinstance(node, root_gap):
        return tuple(sp.Pow(arg, sp.S.Half, evaluate=False) for arg in node.args)
    if isinstance(node, sigmoid):
        # The same for z and for -z, which usually come together.
        z = sp.signsimp(node.args[0])
        small = sp.exp(-sp.Abs(-z if z.could_extract_minus_sign() else z, evaluate=False), evaluate=False)
        return node.args[0], small, sp.Pow(sp.Add(1, small, evaluate=False), -1, evaluate=False)
    if isinstance(node, sp.Piecewise):
        return tuple(part for pair in node.args for part in pair.args if part is not sp.true)
    if node.is_Pow and _is_plain(node.exp):
        return (node.base,)
    if node.is_Pow:
        return node.base, node.exp, sp.log(node.base, evaluate=False)
    if isinstance(node, sp.factorial):
        return (sp.gamma(node.args[0] + 1, evaluate=False),)
    if type(node).__name__ in _COMPARISONS:
        return tuple(side for side in node.args if side.is_finite is not False)
    return tuple(node.args)


def _is_negation(node: sp.Basic) -> bool:
    return bool(node.is_Mul and len(node.args) == 2 and node.args[0] == -1)


def _is_leaf(node: sp.Basic, variables: Variables) -> bool:
    return isinstance(node, sp.Expr) and (node in variables or node.free_symbols.isdisjoint(variables))


@lru_cache(maxsize=1 << 14)
def _inputs(node: sp.Basic, variables: Variables) -> frozenset[sp.Basic]:
    if _is_leaf(node, variables):
        return frozenset([node])
    return frozenset().union(*(_inputs(operand, variables) for operand in _operands(node, variables)))


def leaves(function: sp.Expr, variables: Variables) -> list[sp.Basic]:
    """Its largest parts without a variable."""
    return list(sp.ordered(_inputs(function, variables) - set(variables)))


@lru_cache(maxsize=1 << 14)
def is_paired(node: sp.Basic, variables: Variables) -> bool:
    """Whether there is a rule for every part of it."""
    if _is_leaf(node, variables):
        return True
    known = any(base.__name__ in _RULES for base in type(node).__mro__)
    return known and all(is_paired(operand, variables) for operand in _operands(node, variables))


def _is_plain(exponent: sp.Expr) -> bool:
    return bool(exponent.is_Rational and exponent.q <= 2 and abs(exponent.p) <= 64)


def _power(_: Walk, node: sp.Pow, base: Pairs, *others: Pairs) -> Pairs:
    if others:
        exponent, logarithm = others
        return chosen((base.high == 0) & (base.radius == 0) & (exponent.high > 0), ZERO, exp(exponent * logarithm))
    result = base = base.sqrt() if node.exp.q == 2 else base
    for bit in bin(abs(node.exp.p))[3:]:
        result = result * result * base if bit == "1" else result * result
    return result.reciprocal() if node.exp.p < 0 else result


def _root_gap(_: Walk, __: sp.Expr, first: Pairs, second: Pairs) -> Pairs:
    gap = first - second
    return (gap * gap).scaled(0.5)


def _divergence(_: Walk, __: sp.Expr, p: Pairs, q: Pairs) -> Pairs:
    ratio = q * p.reciprocal()
    gap = ratio - ONE
    # Both terms carry the ratio's error. Near 1 that moves their difference far less than it moves either.
    near = np.abs(gap.high) + gap.radius < 0.25
    centre = chosen(near, Pairs(*gap.parts, np.zeros(gap.radius.shape)), ZERO)
    excess = (centre - log1p(centre)).widened(1.5 * gap.radius * (np.abs(gap.high) + gap.radius))
    if not near.all():
        excess = chosen(near, excess, gap - log(ratio))
    # A p that has underflowed leaves q, unless q is exactly 0 or smaller than any double by thousands of orders.
    absent = (np.abs(p.high) + p.radius < 1e20 * TINY) & ((q.high > 0) | (q.radius > 0))
    return chosen(absent, q.widened(1e30 * TINY), p * excess)


def _comparison(_: Walk, node: sp.Basic, *sides: Pairs) -> Verdicts:
    way = _COMPARISONS[type(node).__name__]
    if len(sides) == 1:
        holds = (way > 0) == (node.lhs == sp.oo or node.rhs == -sp.oo)
        return holds & ~np.isnan(sides[0].high), np.isnan(sides[0].radius) & ~np.isnan(sides[0].high)
    gap = sides[0] - sides[1]
    return way * gap.high > 0, np.abs(gap.high) <= gap.radius


def _all(_: Walk, __: sp.Basic, *parts: Verdicts) -> Verdicts:
    doubted = reduce(np.logical_or, (doubt for _, doubt in parts))
    possible = reduce(np.logical_and, (holds | doubt for holds, doubt in parts))
    return reduce(np.logical_and, (holds for holds, _ in parts)), doubted & possible


def _not(_: Walk, __: sp.Basic, part: Verdicts) -> Verdicts:
    return ~part[0], part[1]


def _any(walk: Walk, node: sp.Basic, *parts: Verdicts) -> Verdicts:
    return _not(walk, node, _all(walk, node, *(_not(walk, node, part) for part in parts)))


def _either(verdicts: Verdicts, first: Pairs, second: Pairs) -> Pairs:
    holds, doubt = verdicts
    found = chosen(holds, first, second)
    if not doubt.any():
        return found
    gap = first - second
    return found.widened(np.where(doubt, np.abs(gap.high) + gap.radius, 0))


def _piecewise(_: Walk, __: sp.Piecewise, *operands: Any) -> Pairs:
    result: Pairs = operands[-1] if len(operands) % 2 else Pairs.exactly(np.nan)
    for branch, verdicts in reversed(list(zip(operands[::2], operands[1::2], strict=False))):
        result = _either(verdicts, branch, result)
    return result


def _step(below: float) -> Callable[..., Pairs]:
    def rule(_: Walk, __: sp.Expr, x: Pairs, *___: Pairs) -> Pairs:
        return _either((x.high > 0, ~(np.abs(x.high) > x.radius)), ONE, Pairs.exactly(below))

    return rule


def _extremum(way: int) -> Callable[..., Pairs]:
    def better(a: Pairs, b: Pairs) -> Pairs:
        gap = a - b
        return _either((way * gap.high > 0, ~(np.abs(gap.high) > gap.radius)), a, b)

    return lambda _, __, *operands: reduce(better, operands)


def _by_arb(walk: Walk, node: sp.Expr, *operands: Pairs) -> Pairs:
    arithmetic = walk.frame.arithmetic
    arithmetic = type(arithmetic)(min(arithmetic.bits, _MOST_BITS))
    with arithmetic.scope():
        balls = arithmetic.apply(type(node).__name__, *(operand.balls() for operand in operands))
    walk.frame.budget.spend(15 * arithmetic.cost * balls.size)
    return Pairs.around(balls)


def _gamma(walk: Walk, node: sp.Expr, x: Pairs) -> Pairs:
    if not ((x.high > 0) & (x.high < LARGEST_FOR_GAMMA)).all():
        return _by_arb(walk, node, x)
    walk.frame.budget.spend((10 + 3 * float(x.high.max(initial=0))) * (25 + 0.02 * x.high.size))
    return gamma(x)


def _function(function: Callable[[Pairs], Pairs]) -> Callable[..., Pairs]:
    return lambda _, __, x: function(x)


_RULES: dict[str, Callable[..., Any]] = {
    **{name: _function(function) for name, function in FUNCTIONS.items()},
    **dict.fromkeys(_BY_ARB.split(), _by_arb),
    **dict.fromkeys(_COMPARISONS, _comparison),
    "Add": lambda _, __, *terms: reduce(add, terms),
    "Mul": lambda _, node, *factors: -factors[0] if _is_negation(node) else reduce(mul, factors),
    "Pow": _power,
    "sign": _step(-1),
    "Heaviside": _step(0),
    "Max": _extremum(1),
    "Min": _extremum(-1),
    "Piecewise": _piecewise,
    "And": _all,
    "Or": _any,
    "Not": _not,
    "gamma": _gamma,
    "factorial": _function(lambda x: x),
    sigmoid.__name__: lambda _, __, z, small, large: chosen(z.high > 0, large, small * large),
    softplus.__name__: _function(lambda z: (z + abs(z)).scaled(0.5) + log1p(exp(-abs(z)))),
    surprisal.__name__: _function(lambda delta: -log1p(-delta)),
    precisely.__name__: _function(lambda x: x),
    cancelling.__name__: _function(abs),
    root_gap.__name__: _root_gap,
    divergence.__name__: _divergence,
}


@lru_cache(maxsize=256)
def _rule(ancestry: tuple[type, ...]) -> Callable[..., Any]:
    return next(_RULES[base.__name__] for base in ancestry if base.__name__ in _RULES)
