"""A long regression function as one symbol, so that an integral over the output need not carry it along."""

from functools import cache
from operator import methodcaller

import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.distance.outcomes import Outcome

_LONG = 3


@cache
def _name(index: int) -> sp.Symbol:
    return sp.Dummy(f"μ{index}", real=True)


def with_named_locations(laws: tuple[Outcome, ...], domain: Domain) -> tuple[list[Outcome], Point, Domain]:
    """The laws with each long μ in y - μ named, what the names stand for, and the domain with them."""
    names: Point = {}
    renamed: Point = {}
    for law in laws:
        part = law.density
        if part is None or (part.low, part.high) != (-sp.oo, sp.oo):
            return list(laws), {}, domain
        for node in sorted(part.weight.atoms(sp.Add), key=sp.default_sort_key):
            rest, own = node.as_independent(law.y, as_Add=True)
            if own in (law.y, -law.y) and sp.count_ops(rest) > _LONG:
                name = names.setdefault(-rest * own / law.y, _name(len(names)))
                renamed[node] = own - name * own / law.y
    # A location that is the same in two laws must be seen to cancel, which it is, since it gets one name.
    for name in names.values():
        domain = domain.extended(name, -sp.oo, sp.oo)
    return [law.rewritten(methodcaller("xreplace", renamed)) for law in laws], {v: k for k, v in names.items()}, domain
