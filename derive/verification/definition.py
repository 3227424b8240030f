"""The closed form of Δ against direct quadrature of its definition. Both halves rest on that one formula."""

from itertools import product
from operator import methodcaller

import mpmath
import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.distance.divergences import hellinger, pair, squared_hellinger
from derive.distance.outcomes import scenarios
from derive.distance.signs import rewritten
from derive.distance.subject import Subject
from derive.distance.symmetry import Tree
from derive.model.scalars import Scalars
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import values_at
from numeric.inert import nesting

_DIGITS_BY_DEPTH = {0: 30, 1: 20, 2: 5, 3: 3}


def _of_tree(tree: Tree, truth: Point | None) -> sp.Expr:
    """One unit is integrated over its Gaussian input. For more, every pattern of both machines' signs is listed."""
    if len(tree.units) == 1:
        return hellinger(tree.planar, truth).definition
    laws = {}
    for signs in product((sp.S.One, sp.S.NegativeOne), repeat=len(tree.units)):
        outputs = rewritten(tree.outputs, methodcaller("xreplace", dict(zip(tree.units, signs, strict=True))))
        laws[signs] = scenarios(Scalars((), (), outputs))[0].outcomes()
    total = sp.S.Zero
    for (true, p), (signs, q) in product(laws.items(), repeat=2):
        sides = zip(tree.angles.values(), true, signs, strict=True)
        chance = sp.Mul(*(1 - angle / sp.pi if a == b else angle / sp.pi for angle, a, b in sides)) / len(laws)
        total += chance * (
            1 - sp.Mul(*(1 - squared_hellinger(a, b, Domain()).definition for a, b in zip(p, q, strict=True)))
        )
    return total


def check_delta(subject: Subject) -> tuple[bool | None, str]:
    """Whether they agree, at pairs of points both far apart and close, and a sentence that says so."""
    model, delta = subject.scalars, subject.delta
    definition = _of_tree(subject.symmetry, subject.point) if subject.symmetry else delta.definition
    if model.potential is not None:
        return None, ""
    if delta.formula == definition or not (delta.closed is not None or nesting(delta.formula) < nesting(definition)):
        return None, "Δ has no closed form to check: the integrals use its definition."
    digits = _DIGITS_BY_DEPTH.get(nesting(definition))
    if digits is None:
        return None, "The definition of Δ nests too many integrals to check whole. Each was checked as it was done."
    star, domain = pair(model, subject.point)
    far = domain.samples(4 if digits > 3 else 1, seed=5)
    near = [
        p | {w: (49 * star[w].xreplace(p) + p[w]) / 50 for w in model.symbols}
        for p in far[:2]
        if model.domain_is_convex
    ]
    points = far + near
    try:
        direct = values_at(definition, points, digits + 1, Budget(3e7))
        closed = values_at(delta.formula, points, digits + 1 if nesting(delta.formula) else 40)
    except OutOfReach:
        direct = closed = [mpmath.nan]
    if any(mpmath.isnan(x) for x in direct):
        return None, "Direct quadrature of the definition of Δ did not converge, so it could not be checked whole."
    with mpmath.workdps(60):
        for point, a, b in zip(points, closed, direct, strict=True):
            if not abs(a - b) <= mpmath.mpf(10) ** -digits * abs(b) + 1e-25:
                where = ", ".join(f"{name} = {sp.N(value, 6)}" for name, value in point.items())
                found, wanted = mpmath.nstr(a, 8), mpmath.nstr(b, 8)
                return False, f"The closed form of Δ gives {found} at {where}, but its definition gives {wanted}."
    how = "quadrature of its definition" if nesting(definition) else "its definition, summed term by term,"
    return True, f"The closed Δ agrees with {how} to {digits} digits at {len(points)} points."
