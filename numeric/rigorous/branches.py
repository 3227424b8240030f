"""An expression in a few analytic functions and one kind of kink, and the analytic piece that holds on a cell."""

from collections.abc import Callable
from functools import cache, lru_cache, reduce
from typing import Any

import sympy as sp
from sympy.core.relational import Relational

from numeric.switches import is_small

X = sp.Dummy("x", positive=True)
"""The variable of every formula: the distance from a cut, scaled to (0, 1]."""

T = sp.Dummy("t", positive=True)
"""In an inner integral, the variable of the outer one, scaled in the same way."""


class branch(sp.Function):  # type: ignore[misc]
    """branch(s, a, b, c) is a, b or c as s is negative, zero or positive."""


class steps(sp.Function):  # type: ignore[misc]
    """The floor, which SymPy is not to evaluate."""


def _choice(condition: sp.Basic, yes: sp.Expr, no: sp.Expr) -> sp.Expr:
    if isinstance(condition, Relational):
        holds = (condition.func(side, 0) for side in (-1, 0, 1))
        return branch(plain(condition.lhs) - plain(condition.rhs), *(yes if each else no for each in holds))
    if isinstance(condition, sp.And):
        return reduce(lambda inner, each: _choice(each, inner, no), condition.args, yes)
    if isinstance(condition, sp.Or):
        return reduce(lambda inner, each: _choice(each, yes, inner), condition.args, no)
    if isinstance(condition, sp.Not):
        return _choice(condition.args[0], no, yes)
    if isinstance(condition, sp.ITE):
        test, first, second = condition.args
        return _choice(test, _choice(first, yes, no), _choice(second, yes, no))
    return yes if condition else no


def _divergence(p: sp.Expr, q: sp.Expr) -> sp.Expr:
    return branch(p, q, q, branch(q, sp.oo, sp.oo, p * (sp.log(p) - sp.log(q)) - p + q))


_SAME_AS: dict[str, Any] = {
    "Abs": lambda u: branch(u, -u, 0, u),
    "sign": lambda u: branch(u, -1, 0, 1),
    "Heaviside": lambda u, tie=sp.S.Half: branch(u, 0, tie, 1),
    "Max": lambda *args: reduce(lambda a, b: branch(a - b, b, a, a), args),
    "Min": lambda *args: reduce(lambda a, b: branch(a - b, a, a, b), args),
    "floor": steps,
    "ceiling": lambda u: -steps(-u),
    "divergence": _divergence,
    "surprisal": lambda delta: branch(1 - delta, sp.oo, sp.oo, -sp.log(1 - delta)),
    "root_gap": lambda p, q: (sp.sqrt(p) - sp.sqrt(q)) ** 2 / 2,
    "cancelling": lambda u: u,
    "precisely": lambda u: u,
    "sigmoid": lambda u: 1 / (1 + sp.exp(-u)),
    "expm1": lambda u: sp.exp(u) - 1,
    "log1p": lambda u: sp.log(1 + u),
    "sinh": lambda u: (sp.exp(u) - sp.exp(-u)) / 2,
    "cosh": lambda u: (sp.exp(u) + sp.exp(-u)) / 2,
    "tanh": lambda u: 1 - 2 / (1 + sp.exp(2 * u)),
    "coth": lambda u: 1 + 2 / (sp.exp(2 * u) - 1),
    "asinh": lambda u: branch(u, -sp.log(sp.sqrt(u**2 + 1) - u), 0, sp.log(sp.sqrt(u**2 + 1) + u)),
    "acosh": lambda u: sp.log(u + sp.sqrt(u**2 - 1)),
    "atanh": lambda u: (sp.log(1 + u) - sp.log(1 - u)) / 2,
    "cot": lambda u: sp.cos(u) / sp.sin(u),
    "factorial": lambda u: sp.gamma(u + 1),
    "binomial": lambda n, k: sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1)),
}


def rebuilt(node: sp.Expr, args: list[sp.Expr]) -> sp.Expr:
    """Unchanged nodes are kept, since SymPy would work out a Γ(5000) that was left alone on purpose."""
    return node if all(new is old for new, old in zip(args, node.args, strict=True)) else node.func(*args)


@lru_cache(maxsize=1 << 14)
def plain(f: sp.Expr) -> sp.Expr:
    """The same function of real variables, with `branch` and `steps` as its only kinks."""
    if isinstance(f, sp.Piecewise):
        return reduce(lambda rest, pair: _choice(pair[1], plain(pair[0]), rest), reversed(f.args), sp.nan)
    args = [plain(arg) for arg in f.args]
    if (name := type(f).__name__) in _SAME_AS:
        return _SAME_AS[name](*args)
    return rebuilt(f, args)


def resolved(
    f: sp.Expr, sign: Callable[[sp.Expr], int | None], floor: Callable[[sp.Expr], int | None] = lambda _: None
) -> sp.Expr:
    """With every kink taken out whose side is known."""

    @cache
    def visit(node: sp.Expr) -> sp.Expr:
        if isinstance(node, branch) and (side := sign(visit(node.args[0]))) is not None:
            return visit(node.args[side + 2])
        if isinstance(node, steps) and (whole := floor(visit(node.args[0]))) is not None:
            return sp.Integer(whole)
        return rebuilt(node, [visit(arg) for arg in node.args])

    return visit(f) if has_kinks(f) else f


@lru_cache(maxsize=1 << 14)
def has_kinks(f: sp.Expr) -> bool:
    return isinstance(f, branch | steps) or any(map(has_kinks, f.args))


@lru_cache(maxsize=1 << 14)
def leading(f: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """(p, g) with f = x^p g, and powers of x taken out of every root and logarithm in g.

    Then nothing else need be singular at x = 0, and the formula goes on analytically in ln x.
    """
    if not f.has(X):
        return sp.S.Zero, f
    if f == X:
        return sp.S.One, sp.S.One
    if f.is_Pow and f.exp.is_number:
        p, g = leading(f.base)
        return p * f.exp, g**f.exp
    if f.is_Pow:
        return leading(sp.exp(f.exp * sp.log(f.base), evaluate=False))
    if isinstance(f, sp.log):
        p, g = leading(f.args[0])
        return sp.S.Zero, p * sp.log(X) + sp.log(g)
    if not (f.is_Add or f.is_Mul):
        return sp.S.Zero, rebuilt(f, [separated(arg) for arg in f.args])
    powers, rests = zip(*map(leading, f.args), strict=True)
    if f.is_Mul:
        return sp.Add(*powers), sp.Mul(*rests)
    least = min(powers, key=float)
    g = sp.Add(*(X ** (p - least) * rest for p, rest in zip(powers, rests, strict=True)))
    if g.has(X) and g.is_polynomial(X) and is_small(g, 200) and sp.expand(g.xreplace({X: sp.S.Zero})) == 0:
        p, g = leading(wide) if (wide := sp.expand(g)) != g else (0, g)
        least += p
    return least, g


def exchanged(f: sp.Expr) -> sp.Expr:
    return f.xreplace({X: T, T: X})


@lru_cache(maxsize=1 << 14)
def core(f: sp.Expr) -> sp.Expr:
    """Without its powers of x and of t, which leave its sign as it is."""
    g = leading(f)[1]
    return exchanged(leading(exchanged(g))[1]) if g.has(T) else g


def separated(f: sp.Expr) -> sp.Expr:
    p, g = leading(f)
    return X**p * g
