"""A prior with atoms or spikes as a sum of problems with fewer, each of which may then suit a quick method."""

from collections.abc import Sequence
from dataclasses import replace

import mpmath
import sympy as sp

from numeric.approximation import Approximation
from numeric.free_energy import FreeEnergy
from numeric.problem import Problem
from numeric.switches import spikes


def components(problem: Problem) -> list[Problem]:
    """With each term of the first prior that is a sum with a spike, if there is one. Their integrals add up."""
    for j, axis in enumerate(problem.axes):
        terms = sp.Add.make_args(axis.density)
        if len(terms) > 1 and spikes(axis.density) and not (axis.atoms or any(map(_may_be_negative, terms))):
            axes = ((*problem.axes[:j], replace(axis, density=term), *problem.axes[j + 1 :]) for term in terms)
            return [replace(problem, axes=own) for own in axes]
    return []


def _may_be_negative(term: sp.Expr) -> bool:
    if isinstance(term, sp.Piecewise):
        return any(_may_be_negative(value) for value, _ in term.args)
    return bool(term.as_coeff_Mul()[0] < 0)


def strata(problem: Problem) -> list[Problem]:
    """The first axis that has atoms, pinned at each of them, and without them. Their integrals add up to the whole."""
    j, axis = next((j, axis) for j, axis in enumerate(problem.axes) if axis.atoms)
    before, after, found = problem.axes[:j], problem.axes[j + 1 :], []
    for place, mass in axis.atoms:
        *others, last = (pinned := replace(problem, axes=before + after).at({axis.variable: place})).axes
        atoms = tuple((own, weight * mass) for own, weight in last.atoms)
        found.append(replace(pinned, axes=(*others, replace(last, density=last.density * mass, atoms=atoms))))
    spread = replace(problem, axes=(*before, replace(axis, atoms=()), *after))
    return [replace(part, centred=False) for part in found] + [spread] * (axis.density != sp.S.Zero)


def combined(parts: Sequence[FreeEnergy]) -> FreeEnergy:
    """That of the sum of their integrals."""
    with mpmath.workprec(30 + max(number.value.bc for part in parts for number in (part.value, part.slope))):
        least = min(part.value.value for part in parts)
        parts = [part for part in parts if part.value.value - part.value.error < least + 2 * mpmath.mp.prec]
        total = mpmath.fsum(weights := [mpmath.exp(least - part.value.value) for part in parts])
        heavy = [(w / total, part) for w, part in zip(weights, parts, strict=True)]
        slope = mpmath.fsum(w * part.slope.value for w, part in heavy)
        errors = [w * mpmath.expm1(part.value.error) for w, part in heavy]
        rounding = mpmath.eps * 1000 * (1 + abs(least) + abs(slope))
        of_slope = (w * p.slope.error + e * abs(p.slope.value - slope) for e, (w, p) in zip(errors, heavy, strict=True))
        value = Approximation(least - mpmath.log(total), 1.01 * mpmath.fsum(errors) + rounding)
        return FreeEnergy(value, Approximation(slope, 1.01 * mpmath.fsum(of_slope) + rounding))
