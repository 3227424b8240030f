"""Integrals, sums, products and huge factorials that stay as they are written.

SymPy's own constructors fold every `Piecewise` of the integrand into one, at a cost exponential in their number. They
also multiply out Γ(1000000), and then spend hours on fractions with millions of digits.
"""

from typing import Any

import sympy as sp

_LARGEST_MULTIPLIED_OUT = 20_000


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


def _is_huge(argument: sp.Expr) -> bool:
    """Whether it is a huge number, or may be one once its variables have values."""
    return any(abs(term.as_coeff_Mul()[0]) > _LARGEST_MULTIPLIED_OUT for term in sp.Add.make_args(argument))


class gamma(sp.gamma):  # type: ignore[misc]
    """SymPy's own, unless the argument is huge."""

    @classmethod
    def eval(cls, argument: sp.Expr) -> sp.Expr | None:
        return None if _is_huge(argument) and not argument.is_nonpositive else sp.gamma(argument)


def times(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    return sp.Mul(first, second, evaluate=False)


def nesting(expression: sp.Basic) -> int:
    """How deeply integrals and sums are nested in it."""
    own = len(expression.limits) if isinstance(expression, sp.Integral | sp.Sum) else 0
    return own + max(map(nesting, expression.args), default=0)
