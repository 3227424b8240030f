"""A function near an open end: its limit there, and whether its integral or series converges, by comparison."""

import sympy as sp

from derive.algebra.kernels import NoKernel, terms_of
from derive.checker.calculus.cases import NeedsSign, holds_always, known_sign, sign_if_known
from derive.checker.calculus.inner import INFINITE, single
from derive.checker.calculus.stretches import Stretch
from derive.checker.conditions import TRUE
from derive.checker.facts import Facts
from derive.checker.operators import value_of
from derive.checker.slopes import smooth
from derive.checker.terms import Limit, Undefined, written
from derive.errors import Undecided

FAR = sp.Dummy("t", positive=True)
"""It tends to ∞."""
FAR_INDEX = sp.Dummy("n", integer=True, positive=True)
_BOUNDED = (sp.sin, sp.cos)
_LEVELLING = (sp.tanh, sp.erf, sp.erfc, sp.atan)


def at_infinity(f: sp.Expr, t: sp.Symbol, facts: Facts) -> sp.Expr:
    """The limit of a function that is defined for large t. It may be ±∞."""
    if not f.has(t):
        return f
    return single(value_of(Limit(f, t, sp.oo, -1, TRUE), facts).value, facts)


def _towards(on: Stretch, way: int) -> sp.Expr:
    """x, as it tends to the high end (way = 1) or the low one (-1)."""
    end = on.ends[way > 0]
    return way * FAR if end in INFINITE else end - way / FAR


def _is_regular(f: sp.Expr, on: Stretch, way: int) -> bool:
    end = on.ends[way > 0]
    if end in INFINITE or f.xreplace({on.x: end}).has(sp.nan, sp.zoo, sp.AccumBounds, *INFINITE):
        return False
    return holds_always(smooth(f, on.x).xreplace({on.x: end}), on.facts)


def at_end(f: sp.Expr, on: Stretch, way: int) -> sp.Expr:
    if _is_regular(f, on, way):
        return f.xreplace({on.x: on.ends[way > 0]})
    return at_infinity(f.xreplace({on.x: _towards(on, way)}), FAR, on.facts)


def tail_at(f: sp.Expr, on: Stretch, way: int) -> int:
    """The `tail` of the integral of an f that is analytic on the stretch."""
    if _is_regular(f, on, way):
        return 0
    x = _towards(on, way)
    return tail(f.xreplace({on.x: x}) * way * x.diff(FAR), FAR, on.facts)


def tail(f: sp.Expr, t: sp.Symbol, facts: Facts) -> int:
    """0 if the integral or the series of f converges absolutely at t = ∞, and otherwise the sign of its infinity."""
    if f == 0 or _converges_termwise(f, t, facts):
        return 0
    scale, core = f.as_independent(t, as_Add=False)
    bound = _majorant(core, t)
    try:
        found = _compared(bound, t, facts)
        if found == 0:
            return 0
        if bound == core:
            return found * known_sign(scale, facts)
    except Undefined:
        pass
    except Undecided as doubt:
        if bound == core or isinstance(doubt, NeedsSign):
            raise
    raise Undecided(f"the size of {written(f)} is not known")


def _converges_termwise(f: sp.Expr, t: sp.Symbol, facts: Facts) -> bool:
    """Without its weights and bounded factors, whose signs would each have to be known."""

    def larger(factor: sp.Expr) -> sp.Expr:
        base, power = factor.as_base_exp()
        if power.is_Integer and isinstance(base, _LEVELLING if power > 0 else sp.cosh):
            return sp.S.One
        if power.is_Integer and power > 0 and isinstance(base, sp.log):
            # ln cosh u and ln(1 + exp u) are at most 1 + u².
            inner = base.args[0] if isinstance(base.args[0], sp.cosh) else base.args[0] - 1
            if isinstance(inner, sp.exp) or isinstance(base.args[0], sp.cosh):
                return (1 + inner.args[0] ** 2) ** power
        return factor

    try:
        bounds = (sp.Mul(*map(larger, sp.Mul.make_args(term))) for term in terms_of(f, t))
        parts = dict.fromkeys(part for bound in bounds for part in terms_of(bound, t))
        changed = list(parts) != [f.as_independent(t, as_Add=False)[1]]
        return changed and all(_compared(_majorant(part, t), t, facts) == 0 for part in parts)
    except (NoKernel, Undecided, Undefined):
        return False


def _majorant(f: sp.Expr, t: sp.Symbol) -> sp.Expr:
    """Something at least as large as |f| without waves and changes of sign, or f itself if it has none."""
    if not any(wave.has(t) for wave in (*f.atoms(*_BOUNDED), *(p for p in f.atoms(sp.Pow) if _alternates(p)))):
        return f
    if isinstance(f, _BOUNDED):
        return sp.Min(1, sp.Abs(f.args[0])) if isinstance(f, sp.sin) and not f.args[0].has(*_BOUNDED) else sp.S.One
    if f.is_Add:
        return sp.Add(*(sp.Abs(_majorant(term, t)) for term in f.args))
    if f.is_Mul:
        return sp.Mul(*(_majorant(factor, t) for factor in f.args))
    if _alternates(f):
        return (-f.base) ** f.exp
    return _majorant(f.base, t) ** f.exp if f.is_Pow and f.exp.is_Integer and f.exp > 0 else f


def _alternates(f: sp.Expr) -> bool:
    return bool(f.is_Pow and f.base.is_Rational and f.base < 0)


def _compared(f: sp.Expr, t: sp.Symbol, facts: Facts) -> int:
    """With t^p, where p is the limit of ln |f|/ln t; and for p = -1 with (ln t)^q/t."""
    like = sp.S.One
    for scale in (t, sp.log(t)):
        power = at_infinity(sp.log(sp.Abs(f / like, evaluate=False), evaluate=False) / sp.log(scale), t, facts)
        side = known_sign(power if power in INFINITE else power + 1, facts)
        if side < 0:
            return 0
        like /= scale
        if sign := sign_if_known(at_infinity(f / like, t, facts), facts):
            return sign
    raise Undecided(f"the size of {written(f)} is not known")
