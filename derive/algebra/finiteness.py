"""Whether nested integrals converge, by rough quadrature."""

import mpmath
import sympy as sp

from derive.algebra.domain import Point
from derive.errors import Undecided
from numeric.effort import Budget, OutOfReach, OverBudget
from numeric.evaluate import values_at
from numeric.inert import nesting


def is_finite(f: sp.Expr, points: list[Point]) -> bool:
    return all(mpmath.isfinite(value) for part in _sections(f) for value in rough_values(part, points))


def rough_values(f: sp.Expr, points: list[Point]) -> list[mpmath.mpf]:
    try:
        return values_at(f, points, 3, Budget(3e7))
    except OverBudget:
        raise Undecided("it took too long to check that an average over the inputs is finite") from None
    except OutOfReach:
        return [mpmath.nan]


def _sections(f: sp.Expr) -> list[sp.Expr]:
    """f, or if it nests too deeply to compute, its integrals along one variable at a time."""
    if nesting(f) <= 2:
        return [f]
    nodes = f.atoms(sp.Integral, sp.Sum)

    def frozen(f: sp.Basic, keep: sp.Symbol) -> sp.Basic:
        if not f.has(sp.Integral, sp.Sum):
            return f
        if not isinstance(f, sp.Integral | sp.Sum):
            return f.func(*(frozen(arg, keep) for arg in f.args))
        ((variable, low, high),) = f.limits
        if variable == keep:
            return f.func(frozen(f.function, keep), *f.limits)
        inside = low + 1 if high == sp.oo else high - 1 if low == -sp.oo else (2 * low + 3 * high) / 5
        value = sp.Rational(2, 5) if (low, high) == (-sp.oo, sp.oo) else inside
        return frozen(f.function, keep).xreplace({variable: sp.floor(value) if isinstance(f, sp.Sum) else value})

    return [frozen(f, variable) for variable in sorted({node.limits[0][0] for node in nodes}, key=str)]
