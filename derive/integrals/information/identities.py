"""The few symbolic facts by which a structure is recognised. Numbers may refute one, but only algebra accepts it."""

from collections.abc import Iterable
from itertools import pairwise

import mpmath
import sympy as sp

from derive.algebra.branches import branch_switches
from derive.algebra.domain import Domain
from derive.algebra.patience import attempt
from derive.errors import Undecided
from numeric.evaluate import values_at
from numeric.inert import Integral
from numeric.switches import derivative, factored

_SECONDS = 2.0


def constant(f: sp.Expr, domain: Domain) -> sp.Expr | None:
    """Its value, if it is proved to have the same one all over the domain."""
    if f.has(sp.nan, sp.zoo) or not f.free_symbols <= set(domain.variables):
        return None
    if f.free_symbols:
        first, *others = values_at(f, domain.relevant(f).samples(3), 20)
        if not all(mpmath.almosteq(first, other, 1e-20, 1e-25) for other in others):
            return None
    # Powers combine only where SymPy knows that their bases are positive.
    signed = {v: sp.Dummy(positive=True) for v in f.free_symbols if domain.sign(v) == 1}
    for simpler in (factored, lambda g: factored(sp.expand(g)), sp.simplify):
        found = attempt(lambda simpler=simpler: simpler(f.xreplace(signed)), _SECONDS)  # type: ignore[misc]
        if found is not None and not found.free_symbols:
            return found if found.is_Rational or not _vanishes(found) else sp.S.Zero
    return None


def _vanishes(number: sp.Expr) -> bool:
    return bool(abs(values_at(number, [{}], 30)[0]) < 1e-50 and attempt(lambda: sp.simplify(number), _SECONDS) == 0)


def one_spelling(numbers: Iterable[sp.Expr]) -> dict[sp.Expr, sp.Expr]:
    """For each number, one that stands for all those equal to it, as ln 6 does for ln 2 + ln 3."""
    spelling = {x: x for x in numbers}
    if all(x.is_Rational for x in spelling):
        return spelling
    sizes = {x: values_at(x, [{}], 50)[0] for x in spelling}
    for a, b in pairwise(sorted(sizes, key=sizes.__getitem__)):
        if mpmath.almosteq(sizes[a], sizes[b], 1e-40, 1e-40) and not Domain().sign(a - b):
            if not _vanishes(a - b):
                raise Undecided(f"it cannot be told whether the labels {a} and {b} are the same")
            spelling[b] = spelling[a]
    return spelling


def score(weight: sp.Expr, v: sp.Symbol) -> sp.Expr:
    """d ln(weight)/dv, factor by factor, so that exponentials and constants drop out."""
    total = sp.S.Zero
    for base, exponent in (factor.as_base_exp() for factor in sp.Mul.make_args(weight) if factor.has(v)):
        inner = base.args[0] if isinstance(base, sp.Abs) else base
        own = score(inner, v) if inner.is_Mul or inner.is_Pow else derivative(inner, v) / inner
        total += derivative(exponent, v) * sp.log(base) + exponent * own
    return total


def has_branches(f: sp.Basic, *variables: sp.Symbol) -> bool:
    steps = (step.args[0] for step in f.atoms(sp.floor, sp.ceiling))
    return any(switch.has(*variables) for switch in (*branch_switches(f), *steps))


def mass_where_zero(f: sp.Expr, density: sp.Expr, v: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """That of the stretches on which f vanishes throughout."""
    if f != 0 and not has_branches(f, v):
        return sp.S.Zero
    return Integral(sp.Piecewise((density, sp.Eq(f, 0, evaluate=False)), (0, True), evaluate=False), (v, low, high))


def at_end(f: sp.Expr, v: sp.Symbol, end: sp.Expr, side: str) -> sp.Expr | None:
    """The limit at an end of a range, from the right ("+") or the left ("-")."""
    unsettled = (sp.nan, sp.zoo, sp.AccumBounds, sp.Limit, sp.I)
    value = f.xreplace({v: end})
    if value.has(*unsettled) or (value.has(sp.oo, -sp.oo) and f != v):
        value = attempt(lambda: sp.limit(f, v, end, side), _SECONDS)
    return None if value is None or value.has(*unsettled) else value
