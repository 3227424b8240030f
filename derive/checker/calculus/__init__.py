"""Integrals, sums and products: closed forms with their arguments, enclosures, and relations between them."""

from derive.checker.calculus.cases import by_cases
from derive.checker.calculus.enclosures import enclose
from derive.checker.calculus.integrals import integral
from derive.checker.calculus.relations import related
from derive.checker.calculus.sums import written_out
from derive.checker.facts import Facts
from derive.checker.terms import Integral, Operator, Ranged, Shown

__all__ = ["closed", "enclose", "related"]


def closed(operator: Operator, facts: Facts) -> Shown:
    """The value at every point of the facts. Raises `Undefined` if it has none at any, and otherwise `Undecided`."""
    assert isinstance(operator, Ranged)
    return by_cases(integral, operator, facts) if isinstance(operator, Integral) else written_out(operator, facts)
