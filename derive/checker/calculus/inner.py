"""The operators inside an operator, replaced by their values or shown to be continuous."""

import sympy as sp

from derive.checker.calculus.cases import NeedsSign, holds_always, sign_if_known
from derive.checker.conditions import TRUE, Comparison, Condition, Exists, NonNegative, all_of, from_boolean
from derive.checker.facts import Facts
from derive.checker.operators import outermost, resolved, value_of
from derive.checker.slopes import smooth
from derive.checker.terms import Integral, Operator, Ranged, Undefined, written
from derive.errors import Undecided

INFINITE = (sp.oo, -sp.oo)


def ends_of(operator: Ranged, facts: Facts) -> tuple[sp.Expr, sp.Expr]:
    low, high = (resolved(end, facts).value for end in (operator.low, operator.high))
    if any(end.has(sp.nan, sp.zoo, sp.I, *INFINITE) and end not in INFINITE for end in (low, high)):
        raise Undecided(f"an end of {written(operator)} is not a real number")
    return low, high


def opened(body: sp.Expr, needs: Condition, inside: Facts) -> tuple[sp.Expr, Condition]:
    """The body and its needs, free of operators, at the points `inside` the range."""
    values: dict[sp.Basic, sp.Basic] = {}
    for operator in outermost(sp.Tuple(body, needs)):
        try:
            value = value_of(operator, inside).value
        except Undefined as fault:
            # The range may be empty, or the branch not taken.
            raise Undecided(str(fault)) from None
        if value.has(Operator, *INFINITE):
            raise Undecided(f"{written(operator)} has no finite closed form")
        values |= {Exists(operator): TRUE, operator: value}
    body = body.xreplace(values)
    if body.has(sp.nan, sp.zoo, sp.I, *INFINITE):
        raise Undecided(f"{written(body)} is not a real number throughout")
    return body, all_of(needs.xreplace(values))


def single(value: sp.Expr, facts: Facts) -> sp.Expr:
    """A value that is finite throughout, or one infinity. Raises `NeedsSign` if that depends on the parameters."""
    if value in INFINITE or not value.has(*INFINITE):
        return value
    for choice in value.atoms(sp.Piecewise):
        for test in (c for _, case in choice.args for c in from_boolean(case).atomic()):
            if isinstance(test, Comparison) and sign_if_known(test.expression, facts) is None:
                raise NeedsSign(test.expression)
    raise Undecided("whether it is finite depends on the parameters")


def continuous(f: sp.Expr, needs: Condition, facts: Facts, *variables: sp.Symbol) -> bool:
    """Whether it is defined, and continuous in the variables. Any operator in it must be a proper integral."""
    marks = {each: sp.Dummy(real=True) for each in outermost(sp.Tuple(f, needs))}
    for each in marks:
        if (
            not isinstance(each, Integral)
            or each.args[2:4] != ends_of(each, facts)
            or {each.low, each.high} & {*INFINITE}
        ):
            return False
        if not continuous(sp.Tuple(each.low, each.high), TRUE, facts, *variables):
            return False
        t = sp.Dummy(each.variable.name, real=True)
        body, own = (part.xreplace({each.variable: t}) for part in (each.body, each.needs))
        if not continuous(body, own, inside := between(t, each.low, each.high, facts), t, *variables):
            return False
        if needs.xreplace({Exists(each): TRUE}).has(each) and sign_if_known((each.high - each.low) * body, inside) == 1:
            marks[each] = sp.Dummy(positive=True)
    f, needs = f.xreplace(marks), needs.xreplace({Exists(each): TRUE for each in marks}).xreplace(marks)
    moving = (*variables, *marks.values())
    jumps = [g for g in f.atoms(sp.sign, sp.floor, sp.ceiling, sp.Piecewise, sp.binomial) if g.has(*moving)]
    jumps += [p for p in f.atoms(sp.Pow) if p.exp.has(*moving)]
    return holds_always(all_of(needs, *(smooth(g, x) for g in jumps for x in moving)), facts)


def between(t: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> Facts:
    """With t in the closed range, whichever way it runs."""
    if way := sign_if_known(high - low, facts):
        return facts.also(NonNegative(way * (t - low)), NonNegative(way * (high - t)))
    return facts.also(NonNegative((t - low) * (high - t)))
