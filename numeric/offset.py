"""A potential that holds integrals, as a function of a single number where it is one.

In a location family U(w* + h, w*) seems to depend on w*, until each variable of integration is measured from w* too.
"""

from dataclasses import dataclass
from functools import lru_cache

import sympy as sp
from sympy.core.relational import Relational

from numeric.evaluate import values_at
from numeric.inert import Integral
from numeric.switches import Switches, irreducible, is_small, solutions, switches, with_turning_points

_MOST_SHIFTS = 6
_MOST_CUTS = 8


@dataclass(frozen=True)
class Curve:
    """A function of `variable` alone. Its kinks and its known valleys lie at the `cuts`, which are in order.

    Unless the variable is a problem's own, `argument` gives it in terms of those.
    """

    function: sp.Expr
    variable: sp.Symbol
    cuts: tuple[sp.Expr, ...]
    argument: sp.Expr | None = None


@lru_cache(maxsize=64)
def as_curve(potential: sp.Expr, h: sp.Symbol, marks: Switches) -> Curve | None:
    """The potential as a function of h, if no other variable matters. It may have a valley where a mark vanishes."""
    function = _recentred(potential, h)
    if function.free_symbols == {h} and (cuts := _cuts(switches(function) + irreducible(marks), h)):
        return Curve(function, h, cuts)
    return None


def _cuts(functions: Switches, h: sp.Symbol) -> tuple[sp.Expr, ...]:
    """Nothing, unless every zero has a formula. One that moves with another variable cannot be a valley in h alone."""
    found = [solutions(function, h) for function in with_turning_points(functions, h)]
    if None in found:
        return ()
    roots = (sp.expand(root) for roots in found for root in roots or ())
    places = {values_at(root, [{}], 30)[0]: root for root in (*roots, sp.S.Zero) if not root.free_symbols}
    real = sorted(place for place in places if abs(place) < float("inf"))
    return tuple(places[place] for place in real) if len(real) <= _MOST_CUTS else ()


def _recentred(f: sp.Expr, h: sp.Symbol) -> sp.Expr:
    """With each variable of integration shifted, if that rids its integral of some variable other than h."""
    if not f.has(sp.Integral):
        return f
    if not isinstance(f, sp.Integral):
        return f.func(*(_recentred(arg, h) for arg in f.args))
    *inner, (y, low, high) = f.limits
    body = _recentred(Integral(f.function, *inner) if inner else f.function, h)
    forms = [Integral(same, (y, low, high)) for same in (body, cancelled(body))]
    t = sp.Dummy("t", real=True)
    for shift in _shifts(body, y, forms[0].free_symbols - {h}, h):
        forms.append(Integral(cancelled(body.xreplace({y: t + shift})), (t, _less(low, shift), _less(high, shift))))
    return min(forms, key=lambda form: len(form.free_symbols - {h}))


def _shifts(body: sp.Expr, y: sp.Symbol, others: set[sp.Symbol], h: sp.Symbol) -> list[sp.Expr]:
    """Where the linear forms in y vanish at h = 0, as far as that moves with the other variables."""
    sums = (node for node in sp.preorder_traversal(body) if node.is_Add and node.has(y) and node.is_polynomial(y))
    roots = (-node.xreplace({y: sp.S.Zero}) / slope for node in sums if not (slope := node.diff(y)).has(y))
    moving = (sp.expand_mul(root.xreplace({h: sp.S.Zero})).as_coeff_Add()[1] for root in roots)
    usable = (shift for shift in moving if shift.free_symbols and shift.free_symbols <= others)
    return list(dict.fromkeys(usable))[:_MOST_SHIFTS]


def _less(end: sp.Expr, shift: sp.Expr) -> sp.Expr:
    if isinstance(end, sp.Min | sp.Max):
        return end.func(*(_less(arg, shift) for arg in end.args), evaluate=False)
    return end if end in (sp.oo, -sp.oo) else cancelled(end - shift)


def cancelled(f: sp.Basic) -> sp.Basic:
    """With products multiplied out and exponentials joined, only where a variable then drops out."""
    args = [cancelled(arg) for arg in f.args]
    if any(new is not old for new, old in zip(args, f.args, strict=True)):
        f = f.func(*args)
    if isinstance(f, Relational):
        other = f.func(cancelled(f.lhs - f.rhs), 0)
    elif f.is_Add and is_small(f, 100):
        other = sp.Add(*(_multiplied_out(term) for term in f.args))
    else:
        other = sp.powsimp(f, combine="exp") if f.is_Mul else f
    return other if other.free_symbols < f.free_symbols else f


def _multiplied_out(term: sp.Expr) -> sp.Expr:
    """With Min(a, b) as a + Min(0, b - a), and the arguments of other functions left as they are."""
    if isinstance(term, sp.Min | sp.Max):
        first = term.args[0]
        return _multiplied_out(first) + term.func(*(sp.expand_mul(arg - first) for arg in term.args))
    if term.is_Add or term.is_Mul:
        return sp.expand_mul(term.func(*map(_multiplied_out, term.args)), deep=False)
    return term
