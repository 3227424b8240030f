"""Where U levels off at 1, its valley lies in a plateau of height exp(-m). At small m that has weight.

Its integral is the prior's mass times that height. With it taken off, what is left dies out away from the valley.
"""

from functools import lru_cache

import numpy as np
import sympy as sp

from numeric.evaluate import roughly
from numeric.inert import Integral, nesting
from numeric.problem import Problem
from numeric.scatter import scattered


@lru_cache(maxsize=64)
def plateau_share(problem: Problem) -> float:
    """Of the range, that on which U is 1 to within rounding. It is 0 if U is more than 1 anywhere."""
    variables = (axis.variable for axis in problem.axes)
    u = roughly(problem.potential, dict(zip(variables, scattered(problem.axes, 20_000), strict=True)))
    return 0.0 if (u > 1 + 1e-14).any() else float(np.mean(u > 1 - 1e-14))


def mass_of(density: sp.Expr, limits: list[tuple[sp.Symbol, sp.Expr, sp.Expr]]) -> sp.Expr:
    """As nested integrals, innermost limits first. Each holds only the factors that it must."""
    for x, low, high in limits:
        constant, own = density.as_independent(x, as_Add=False)
        density = constant * Integral(own, (x, low, high))
    return density


def prior_mass(problem: Problem) -> sp.Expr | None:
    """None if it has atoms, or would cost as much as the problem itself."""
    if problem.has_atoms or any(axis.is_marginal for axis in problem.axes):
        return problem.mass
    limits = [(axis.variable, axis.low, axis.high) for axis in reversed(problem.axes)]
    return mass_of(sp.Mul(*(axis.density for axis in problem.axes)), limits)


def plateau_mass(problem: Problem) -> sp.Expr | None:
    """The prior's, if the problem is a multiple integral of a closed form that has a plateau."""
    if problem.average or problem.dimension == 1 or nesting(problem.potential) or plateau_share(problem) < 0.01:
        return None
    return prior_mass(problem)
