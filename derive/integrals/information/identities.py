"""The few symbolic facts by which a structure is recognised. Numbers may refute one, but only algebra accepts it."""

import mpmath
import sympy as sp

from derive.algebra.branches import branch_switches
from derive.algebra.domain import Domain
from derive.algebra.patience import attempt
from numeric.evaluate import values_at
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


def at_end(f: sp.Expr, v: sp.Symbol, end: sp.Expr, side: str) -> sp.Expr | None:
    """The limit at an end of a range, from the right ("+") or the left ("-")."""
    unsettled = (sp.nan, sp.zoo, sp.AccumBounds, sp.Limit, sp.I)
    value = f.xreplace({v: end})
    if value.has(*unsettled) or (value.has(sp.oo, -sp.oo) and f != v):
        value = attempt(lambda: sp.limit(f, v, end, side), _SECONDS)
    return None if value is None or value.has(*unsettled) else value
