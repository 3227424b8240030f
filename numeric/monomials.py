"""A function of the monomial U = Π|x_i|^k_i under priors |x_i|^α_i, as a problem in the value of U alone.

Each -ln |x_i|^k_i is exponentially distributed, at the rate λ_i = (α_i + 1)/k_i. So the law of U follows from the
partial fractions of Π λ_i/(λ_i + z), however many variables there are.
"""

import math
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from itertools import product

import sympy as sp

from numeric.problem import Axis, Problem
from numeric.switches import irreducible

_ROOT = sp.Dummy("s", real=True)
_VALUE = sp.Dummy("u", real=True)
_MOST_ORTHANTS = 16


@lru_cache(maxsize=64)
def in_own_value(problem: Problem) -> Problem:
    """The same free energy as an integral over U^(1/q), if there is such a U. Otherwise the problem as it is."""
    variables = [axis.variable for axis in problem.axes]
    if len(variables) < 2 or problem.average:
        return problem
    products = [f for f in sp.preorder_traversal(problem.potential) if f.is_Mul and all(map(f.has, variables))]
    # The marks of any other valley would be lost.
    if not products or any(f.free_symbols and not f.is_Symbol for f in irreducible(problem.marks)):
        return problem
    monomial = products[-1].as_independent(*variables, as_Add=False)[1]
    holders = {f: f / monomial * _VALUE for f in products if not (f / monomial).has(*variables)}
    outside = problem.potential.xreplace(holders)
    factors = [monomial.as_independent(x, as_Add=False)[1] for x in variables]
    if sp.Mul(*factors) != monomial or outside.has(*variables):
        return problem
    laws = [_law(axis, factor) for axis, factor in zip(problem.axes, factors, strict=True)]
    rates, choices = [law[0] for law in laws if law], [law[1] for law in laws if law]
    if None in laws or math.prod(map(len, choices)) > _MOST_ORTHANTS:
        return problem
    q, masses = math.lcm(*(rate.q for rate in rates)), defaultdict[sp.Expr, sp.Expr](lambda: sp.S.Zero)
    for orthant in product(*(choice.items() for choice in choices)):
        masses[sp.Mul(*(top for top, _ in orthant)) ** sp.Rational(1, q)] += sp.Mul(*(mass for _, mass in orthant))
    unit, last = _density(rates, q), max(masses)
    density = sp.Add(
        *(
            sp.Piecewise((mass * unit.xreplace({_ROOT: _ROOT / end}) / end, end == last or end > _ROOT), (0, True))
            for end, mass in masses.items()
        )
    )
    axis = Axis(_ROOT, sp.S.Zero, last, density)
    return replace(problem, potential=outside.xreplace({_VALUE: _ROOT**q}), axes=(axis,), marks=(_ROOT,), taylor=tuple)


def _power(f: sp.Expr, x: sp.Symbol, signed: bool) -> sp.Rational | None:
    """k, if f = |x|^k. Unless x is `signed`, it is never negative."""
    base, k = (x, sp.S.Zero) if f == 1 else f.as_base_exp()
    return k if k.is_Rational and (base == sp.Abs(x) or (base == x and (k.is_even or not signed))) else None


def _law(axis: Axis, factor: sp.Expr) -> tuple[sp.Rational, dict[sp.Expr, sp.Expr]] | None:
    """The rate λ, and the prior mass for each largest value that the factor takes on one side of 0."""
    x, ends = axis.variable, (-axis.low, axis.high)
    if axis.atoms or not all(end.is_number and end.is_finite and end.is_nonnegative for end in ends):
        return None
    height, shape = axis.density.as_independent(x, as_Add=False)
    k, alpha = (_power(f, x, axis.low != 0) for f in (factor, shape))
    if k is None or alpha is None or k <= 0 or not height.is_number:
        return None
    masses = defaultdict[sp.Expr, sp.Expr](lambda: sp.S.Zero)
    for end in (end for end in ends if end != 0):
        masses[end**k] += height * end ** (alpha + 1) / (alpha + 1)
    return (alpha + 1) / k, masses


def _density(rates: list[sp.Rational], q: int) -> sp.Expr:
    """Of s = U^(1/q) on (0, 1). A pole of order j at -λ gives U^(λ - 1) (-ln U)^(j - 1)/(j - 1)!."""
    z, total = sp.Dummy("z"), sp.S.Zero
    for pole in set(rates):
        count = rates.count(pole)
        rest = sp.Mul(*rates) / sp.Mul(*(rate + z for rate in rates if rate != pole))
        for j in range(count):
            residue = rest.xreplace({z: -pole}) / (sp.factorial(j) * sp.factorial(count - 1 - j))
            total += q * residue * _ROOT ** (q * pole - 1) * (-q * sp.log(_ROOT)) ** (count - 1 - j)
            rest = rest.diff(z)
    return total
