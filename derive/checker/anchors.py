"""The range of one variable, and the points in it from which a function may be monotonic."""

from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

import sympy as sp
from flint import arb

from derive.algebra.patience import attempt
from derive.checker.balls import ball, sign, sign_at
from derive.checker.conditions import Comparison, Condition, NonNegative, Positive
from derive.checker.facts import Facts
from derive.checker.normal import factored
from derive.checker.points import samples
from derive.checker.reals import implied


def roots(expression: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Candidates for the zeros of the expression in x. Nothing rests on their being right, or all."""
    return list(_roots(expression, x))


@lru_cache(maxsize=1024)
def _roots(expression: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, ...]:
    found: list[sp.Expr] = []
    for factor in sp.Mul.make_args(attempt(lambda: factored(expression), 1) or expression):
        if x in factor.free_symbols and not isinstance(factor, sp.exp):
            found += _solved(factor.as_base_exp()[0] if factor.is_Pow else factor, sp.S.Zero, x)
    return tuple(root for root in dict.fromkeys(found) if not root.has(sp.I, sp.zoo, sp.nan, sp.oo, -sp.oo))


def _solved(e: sp.Expr, value: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Solutions of e = value, by undoing e from the outside in."""
    if e == x:
        return [value]
    if e.is_Add or e.is_Mul:
        other, rest = e.as_independent(x, as_Add=e.is_Add)
        if rest != e:
            return _solved(rest, value - other if e.is_Add else value / other, x)
        if (polynomial := (e - value).as_poly(x)) is not None and polynomial.degree() <= 2:
            return list(sp.roots(polynomial))
        for call in e.atoms(sp.Function, sp.Pow) | {x}:
            mark = sp.Dummy()
            if call.has(x) and not (line := e.xreplace({call: mark})).has(x) and not line.diff(mark).has(mark):
                return _solved(call, (value - line.xreplace({mark: 0})) / line.diff(mark), x)
        if len(logs := [call for call in e.atoms(sp.log) if call.has(x)]) == 2 and value == 0:
            return roots(logs[0].args[0] - logs[1].args[0], x)
        return []
    if e.is_Pow:
        base, exponent = e.args
        if not exponent.has(x):
            return [
                r
                for s in ((1, -1) if exponent.is_even else (1,))
                for r in _solved(base, s * value ** (1 / exponent), x)
            ]
        return [] if base.has(x) or value == 0 else _solved(exponent, sp.log(value) / sp.log(base), x)
    inverse = {sp.exp: sp.log, sp.log: sp.exp, sp.sin: sp.asin, sp.cos: sp.acos, sp.tan: sp.atan, sp.atan: sp.tan}
    if type(e) in inverse:
        return _solved(e.args[0], inverse[type(e)](value), x)
    return _solved(e.args[0], value, x) if value == 0 and e.is_Function and len(e.args) == 1 else []


@lru_cache(maxsize=1024)
def bounds(x: sp.Symbol, facts: Facts) -> tuple[tuple[tuple[sp.Expr, Condition], ...], ...]:
    """The proved lower and the proved upper bounds on x, each with the condition that states it."""
    ends = [r for c in facts.with_flags({x}).conditions if isinstance(c, Comparison) for r in roots(c.expression, x)]
    points, found = samples(facts, {x}, 8), list[list[tuple[sp.Expr, Condition]]]([[], []])
    for end in dict.fromkeys([*ends, sp.S.Zero, sp.S.One]):
        seen = {sign(ball(x - end, point)) for point in points} - {0}
        for side, gap in enumerate((x - end, end - x)):
            if seen <= {1 - 2 * side}:
                proved = next((c for c in (Positive(gap), NonNegative(gap)) if implied(c, facts)), None)
                found[side] += [(end, proved)] if proved is not None else []
    return tuple(_tightest(found[0], 1)), tuple(_tightest(found[1], -1))


def _tightest(ends: list[tuple[sp.Expr, Condition]], direction: int) -> list[tuple[sp.Expr, Condition]]:
    constants = [end for end, _ in ends if not end.free_symbols]
    return [e for e in ends if e[0].free_symbols or not any(sign_at(c - e[0]) == direction for c in constants)]


def turning_points(expression: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> list[sp.Rational]:
    """Simple fractions near the places between the ends where a function of x alone changes sign."""
    a, b = (max(-60.0, min(60.0, float(ball(end).mid()))) for end in (low, high))
    grid = [a + (b - a) * (k + 0.37) / 97 for k in range(97)]
    signs, found = [sign(ball(expression, {x: arb(t)}, 64)) for t in grid], []
    for (left, right), (first, second) in zip(pairwise(grid), pairwise(signs), strict=True):
        if first and second and first != second:
            for _ in range(40):
                middle = (left + right) / 2
                left, right = (middle, right) if sign(ball(expression, {x: arb(middle)})) == first else (left, middle)
            found.append(sp.Rational(Fraction(left).limit_denominator(1000)))
    return found
