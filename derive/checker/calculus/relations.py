"""Claims about integrals that are proved without closed forms."""

import sympy as sp

from derive.checker.calculus.integrals import divergence, pieces_of
from derive.checker.facts import Facts
from derive.checker.identities import vanishes
from derive.checker.terms import Claim, Integral, Undefined
from derive.errors import Undecided


def related(claim: Claim, facts: Facts) -> str | None:
    a, b = claim.left.value, claim.right.value
    if claim.relation != "=" or not (isinstance(a, Integral) and isinstance(b, Integral)) or a.args[2:4] != b.args[2:4]:
        return None
    try:
        if any(divergence(pieces_of(side, facts)[1]) for side in (a, b)):
            return None
    except (Undecided, Undefined):
        return None
    x = sp.Dummy(real=True)
    same = vanishes(a.body.xreplace({a.variable: x}) - b.body.xreplace({b.variable: x}), facts)
    return same and "the integrands are equal, and the integrals converge"
