"""The factors that turn Δ into a bound on the relative entropy: c(m) of (7), and G(b) for a bounded ratio."""

from functools import lru_cache

import sympy as sp
from flint import arb

from derive.distance.ratio import least_ratio
from derive.distance.repairs import label_count
from derive.errors import Undecided
from derive.integrals.found import NotApplicable
from derive.integrals.quantities import Quantities
from derive.model.scalars import Scalars
from numeric.approximation import Approximation
from numeric.rigorous.energy import ball, enclosed, free_energy


def _comparison(z: sp.Expr) -> sp.Expr:
    """G(z). SymPy would factorise a long z to simplify its root."""
    return sp.S(4) if z == 1 else 2 * (z - sp.log(z, evaluate=False) - 1) / (1 - sp.sqrt(z, evaluate=False)) ** 2


def hellinger_factor(model: Scalars, m: sp.Expr) -> sp.Expr:
    """c(m) = G(1/(K m⁴))."""
    labels = None if model.potential is not None else label_count(model)
    if labels is None:
        raise NotApplicable("(7) needs an output with finitely many values")
    return _comparison(1 / (labels * m**4))


@lru_cache(maxsize=8)
def ratio_factor(model: Scalars) -> tuple[sp.Expr, str]:
    """G(b), and the inequality that states b."""
    b, holds, reason = least_ratio(model)
    if b is None:
        refusal = Undecided if holds is None else NotApplicable
        raise refusal(f"it needs P_w/P_w* ≥ b > 0 throughout, but {reason}")
    return _comparison(b), reason


def lower_enclosed(
    quantities: Quantities, m: sp.Expr, digits: int, plus: sp.Expr = sp.S.Zero, work: float = 0
) -> Approximation:
    """F(m) + `plus`, at an m that need not be rational."""
    problem = None if quantities.subject.delta.formula == 0 else quantities.lower

    def bound(bits: int) -> arb:
        return ball(plus) + (free_energy(problem, m, bits, True, work)[0] if problem else 0)

    return enclosed(bound, digits, m)
