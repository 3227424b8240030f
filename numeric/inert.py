"""Integrals and sums that stay as they are written.

SymPy's own constructors fold every `Piecewise` of the integrand into one, at a cost exponential in their number.
"""

from typing import Any

import sympy as sp


def _inert(cls: type, function: sp.Expr, limits: tuple[Any, ...]) -> Any:
    node = sp.Expr.__new__(
        cls, sp.Integer(function) if isinstance(function, int) else function, *(sp.Tuple(*limit) for limit in limits)
    )
    node.is_commutative = True
    return node


class Integral(sp.Integral):  # type: ignore[misc]
    def __new__(cls, function: sp.Expr, *limits: Any) -> Any:
        return _inert(cls, function, limits)


class Sum(sp.Sum):  # type: ignore[misc]
    def __new__(cls, function: sp.Expr, *limits: Any) -> Any:
        return _inert(cls, function, limits)


def nesting(expression: sp.Basic) -> int:
    """How deeply integrals and sums are nested in it."""
    own = len(expression.limits) if isinstance(expression, sp.Integral | sp.Sum) else 0
    return own + max(map(nesting, expression.args), default=0)
