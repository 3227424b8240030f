"""The order in which the general method nests its integrals.

Along a variable in which the marks are linear, each line has one peak, at a place that a formula gives. Along any other
the peaks must be searched for, and where two of them meet, the next integral has a singularity that nothing marks.
"""

from dataclasses import replace
from functools import lru_cache

import sympy as sp

from numeric.problem import Problem
from numeric.substitution import needs
from numeric.switches import derivative, irreducible, solutions, switches

SEARCH = 10
"""The hardness of zeros that have no formula. Others count one each."""


@lru_cache(maxsize=64)
def in_best_order(problem: Problem) -> Problem:
    """With the plainest variable innermost, of those that no other's prior depends on."""
    if len(problem.axes) < 2 or any(axis.is_marginal for axis in problem.axes):
        return problem
    needed = set().union(*map(needs, problem.axes))
    free = [axis for axis in reversed(problem.axes) if axis.variable not in needed]
    best = min(free, key=lambda axis: hardness(problem, axis.variable))
    axes = (*(axis for axis in problem.axes if axis is not best), best)
    return problem if best is problem.axes[-1] else replace(problem, axes=axes)


def hardness(problem: Problem, variable: sp.Symbol) -> int:
    """Of finding the peaks and kinks along it."""
    functions = irreducible(problem.marks) + switches(problem.potential)
    return sum(_hardness(f, variable) for f in functions if len(f.free_symbols) > 1)


def _hardness(function: sp.Expr, variable: sp.Symbol) -> int:
    if not derivative(function, variable).has(variable):
        return 0
    roots = solutions(function, variable)
    return SEARCH if roots is None else len(roots)
