"""An argument of a law as one symbol, so that an integral over the output need not carry it or prove its sign."""

from collections.abc import Iterable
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


@cache
def _positive_name(index: int) -> sp.Symbol:
    return sp.Dummy(f"κ{index}", positive=True)


def with_named_positives(
    laws: tuple[Outcome, ...], positives: Iterable[sp.Expr], domain: Domain
) -> tuple[list[Outcome], Point, Domain]:
    """Likewise for arguments that the laws require to be positive, where the domain cannot prove that they are."""
    names: Point = {}
    renamed, wider = list(laws), domain
    for argument in sorted(set(positives), key=sp.default_sort_key):
        if not argument.free_symbols or domain.sign(argument) == 1:
            continue
        # A density holds k - 1 or k/2 with the sum k multiplied out, so one term of it is what can be found.
        name, term = _positive_name(len(names)), max(sp.Add.make_args(argument), key=sp.count_ops)
        scale, core = term.as_coeff_Mul()
        rewrite = methodcaller("subs", core, (name - (argument - term)) / scale)
        if (changed := [law.rewritten(rewrite) for law in renamed]) != renamed:
            renamed, names[name], wider = changed, argument, wider.extended(name, sp.S.Zero, sp.oo)
    return renamed, names, wider
