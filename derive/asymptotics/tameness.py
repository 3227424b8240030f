"""Whether a prior is so mild that its integral along a ray or a manifold of zeros of Δ must converge."""

import sympy as sp

from derive.algebra.domain import Domain
from derive.model.elaboration import Elaborated
from derive.model.laws import VALUE, Continuous, Independent, Law, Sphere
from numeric.evaluate import values_at


def has_tame_prior(model: Elaborated) -> bool:
    laws: set[object] = set()
    for entry in model.prior:
        if isinstance(law := entry.law, Independent):
            laws |= {law.common} if law.common else set(map(law.laws.element, law.laws.indices()))
        elif not isinstance(law, Sphere):
            laws.add(law)
    return all(isinstance(law, Law) and is_tame(law) for law in laws)


def is_tame(law: Law) -> bool:
    """With a bounded density that falls faster than every power. A named law can have a pole only at an end."""
    for part in (part for part in law.parts if isinstance(part, Continuous)):
        if sp.Tuple(*part.formulas()).free_symbols - {VALUE}:
            return False
        if law.own and not Domain().extended(VALUE, part.low, part.high).enclosure(part.weight)[1] < sp.oo:
            return False
        for side, end in ((1, part.low), (-1, part.high)):
            places = [end + side * sp.S(10) ** -k if end.is_finite else -side * sp.S(10) ** (k // 2) for k in (12, 24)]
            near, nearer = values_at(part.weight, [{VALUE: x} for x in places], 30)
            if not (nearer <= 1.001 * near if end.is_finite else nearer <= near**3):
                return False
    return True
