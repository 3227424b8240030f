"""Differentiation under the sign of an integral or a sum.

It is allowed if the derivative of the body is bounded, near each value of the parameter, by one integrable function. To
find that function, each occurrence of the parameter is made a symbol of its own. The derivative is then monotonic in
each, so on a small box its size is at most the sum of its sizes at the corners, and those are shown to be integrable.
"""

import sympy as sp

from derive.algebra.kernels import NoKernel, terms_of
from derive.checker.calculus.cases import holds_always, nonnegative
from derive.checker.calculus.convergence import absolutely, finite
from derive.checker.calculus.inner import INFINITE, between, continuous
from derive.checker.calculus.parts import mark_for, sign_of_part
from derive.checker.calculus.sums import run_of
from derive.checker.conditions import (
    TRUE,
    Comparison,
    Condition,
    Exists,
    NonNegative,
    NonZero,
    Positive,
    all_of,
    needs_of,
)
from derive.checker.facts import Facts
from derive.checker.operators import outermost
from derive.checker.slopes import KINKS, STEPS, derivative, smooth
from derive.checker.terms import Integral, Operator, Ranged, Sum, written
from derive.errors import Undecided

_MONOTONIC = (sp.exp, sp.log, sp.sinh, sp.asinh, sp.atanh, sp.erfc, sp.Add, sp.Mul)
_BOUNDED = (sp.sin, sp.cos, sp.tanh, sp.erf, sp.atan)
_MOST_COPIES = 8


def differentiated(e: sp.Expr, x: sp.Symbol, facts: Facts) -> sp.Expr:
    """The derivative, which is proved to exist at every point of the facts. Raises `Undecided`."""
    marks = {operator: sp.Dummy(real=True) for operator in outermost(e)}
    outer = e.xreplace(marks)
    edges = all_of(*(smooth(outer, each) for each in (x, *marks.values())))
    signs = {mark: mark_for(*sign_of_part(operator, facts)) for operator, mark in marks.items() if edges.has(mark)}
    if not holds_always(edges.xreplace(signs), facts):
        raise Undecided(f"{written(e)} was not shown to have a derivative")
    inner = (derivative(outer, mark) * _slope(operator, x, facts) for operator, mark in marks.items())
    return sp.Add(derivative(outer, x), *inner).xreplace({mark: operator for operator, mark in marks.items()})


def _slope(operator: Operator, x: sp.Symbol, facts: Facts) -> sp.Expr:
    doubt = Undecided(f"it was not shown that {written(operator)} may be differentiated under its sign")
    if not finite(operator, facts):
        raise doubt
    if x not in operator.free_symbols:
        return sp.S.Zero
    if not isinstance(operator, Integral | Sum):
        raise doubt
    (f, t, low, high), total = operator.args[:4], sp.S.Zero
    for way, end in ((-1, low), (1, high)):
        if end.has(x):
            there = all_of(operator.needs, smooth(f, t), smooth(f, x), smooth(end, x)).xreplace({t: end})
            if isinstance(operator, Sum) or not _holds_inside(there, f, t, end, facts):
                raise doubt
            total += way * f.xreplace({t: end}) * derivative(end, x)
    if x not in f.free_symbols:
        return total
    if f.has(Operator) or not (_proper(operator, x, facts) or _dominated(operator, x, facts)):
        raise doubt
    scale, core = derivative(f, x).as_independent(t, as_Add=False)
    return total + scale * type(operator)(core, t, low, high, all_of(operator.needs, smooth(f, x)))


def _holds_inside(condition: Condition, f: sp.Expr, t: sp.Symbol, end: sp.Expr, facts: Facts) -> bool:
    """That the body is continuous at a moving end."""
    if not f.has(Operator):
        return holds_always(condition, facts)
    inner = {Exists(each): TRUE for each in outermost(condition)}
    there = f.xreplace({t: end})
    return holds_always(condition.xreplace(inner), facts) and continuous(
        there, needs_of(there), facts, *there.free_symbols
    )


def _proper(operator: Ranged, x: sp.Symbol, facts: Facts) -> bool:
    """Finitely many terms, or a closed and bounded range on which the body has a continuous derivative."""
    if {operator.low, operator.high} & {*INFINITE}:
        return False
    needs = all_of(operator.needs, smooth(operator.body, x))
    if isinstance(operator, Sum):
        return holds_always(needs, run_of(operator, facts).inside)
    t = sp.Dummy("t", real=True)
    f, needs = (each.xreplace({operator.variable: t}) for each in (operator.body, needs))
    slope, inside = derivative(f, x), between(t, operator.low, operator.high, facts)
    return continuous(sp.Tuple(f, slope), all_of(needs, smooth(slope, x)), inside, t, x)


def _dominated(operator: Ranged, x: sp.Symbol, facts: Facts) -> bool:
    f, t, low, high = operator.args[:4]
    if any(g.has(x) for g in (low, high, *f.atoms(*KINKS, *STEPS))):
        return False
    # Only strict inequalities are sure to hold near a point too.
    spelt = facts.with_flags({x}).conditions
    near = [c for c in spelt if isinstance(c, Positive | NonZero) and c.has(x) and _is_open(c, x)]
    others = Facts(c for c in spelt if not c.has(x))
    y = sp.Dummy(x.name, **({"positive": True} if x.is_positive else {"real": True}))
    needs = all_of(operator.needs, smooth(f, x)).xreplace({x: y})
    gaps = [gap for gap in (t - low, high - t) if not gap.has(*INFINITE)]
    inside = others.also(*map(Positive if isinstance(operator, Integral) else NonNegative, gaps))
    if not nonnegative(high - low, others):
        return False
    if not holds_always(needs, inside.also(*(c.xreplace({x: y}) for c in near))):
        return False
    try:
        for term in terms_of(derivative(f, x), t):
            copies: list[sp.Symbol] = []
            bound = _loosened(term, x, y, copies)
            there = others.also(*(c.xreplace({x: copy}) for c in near for copy in copies))
            if len(copies) > _MOST_COPIES or not absolutely(type(operator)(bound, t, low, high), there):
                return False
    except NoKernel:
        return False
    return True


def _is_open(condition: Comparison, x: sp.Symbol) -> bool:
    return not any(g.has(x) for g in condition.expression.atoms(sp.sign, sp.Piecewise, *STEPS))


def _loosened(term: sp.Expr, x: sp.Symbol, like: sp.Symbol, copies: list[sp.Symbol]) -> sp.Expr:
    """A product without its bounded factors, and monotonic in each of the copies of x."""
    factors = sp.Mul.make_args(term)

    def visit(e: sp.Expr) -> sp.Expr:
        if not e.has(x):
            return e
        if e == x:
            copies.append(sp.Dummy(x.name, **like.assumptions0))
            return copies[-1]
        if isinstance(e, sp.cosh):
            return (sp.exp(visit(e.args[0])) + sp.exp(-visit(e.args[0]))) / 2
        if e.is_Pow and e.exp.is_Integer and e.exp > 0 and not e.base.is_nonnegative:
            return sp.Mul(*(visit(e.base) for _ in range(e.exp)))
        if e.is_Pow and not e.exp.is_Rational and e.base.has(x) and not (e.base.is_positive or e in factors):
            # The base must be positive, except in a factor, whose size is largest at an end in any case.
            return sp.exp(visit(e.exp) * sp.log(visit(e.base)), evaluate=False)
        if e.is_Pow or isinstance(e, (*_MONOTONIC, sp.tanh, sp.erf, sp.atan)):
            return e.func(*map(visit, e.args))
        raise NoKernel

    def is_bounded(factor: sp.Expr) -> bool:
        base, power = factor.as_base_exp()
        small = isinstance(base, _BOUNDED) if power.is_positive else power.is_negative and isinstance(base, sp.cosh)
        return bool(small and factor.has(x) and power.is_Integer)

    return sp.Mul(*(visit(factor) for factor in factors if not is_bounded(factor)))
