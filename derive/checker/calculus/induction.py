"""A claim about all values of one variable, as a claim about one value and a claim about the change.

For a whole variable that is induction, and for a real one the mean value theorem. The one value may be ∞.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import sympy as sp

from derive.checker.anchors import bounds
from derive.checker.calculus.cases import holds_always, sign_if_known, whole
from derive.checker.calculus.convergence import finite
from derive.checker.calculus.ends import at_infinity
from derive.checker.calculus.leibniz import differentiated
from derive.checker.calculus.parts import weights
from derive.checker.conditions import NonNegative, Positive, Zero, all_of
from derive.checker.facts import Facts, in_order
from derive.checker.operators import outermost
from derive.checker.terms import Operator, Undefined, has_infinity, written
from derive.errors import Undecided

RECURRENT = (sp.harmonic, sp.polygamma, sp.zeta, sp.loggamma, sp.gamma, sp.factorial, sp.binomial)
_MOST_SHIFT, _SKIPPED = 12, (0, 1, 3)
Goal = tuple[sp.Expr, Facts]


class Plan(NamedTuple):
    """The expression has a sign, or is 0, if that is so of all the starts and all the changes."""

    starts: list[Goal]
    changes: list[Goal]
    name: str
    moves: bool = False
    """Whether every point lies beyond the start, so that strict changes make it strict."""


def plans(e: sp.Expr, facts: Facts) -> Iterator[Plan]:
    ends = sp.Tuple(*(end for operator in outermost(e) for end in operator.args[2:4]))
    for x in sorted(in_order(e.free_symbols), key=lambda x: (not ends.has(x), not x.is_integer)):
        inside = [each for each in (*outermost(e), *e.atoms(*RECURRENT)) if x in each.free_symbols]
        if not any(x.is_integer or isinstance(each, Operator) for each in inside):
            continue
        for kind in (_upward, _downward) if x.is_integer else (_along, _from_far):
            with suppress(Undecided, Undefined):
                yield from kind(_isolated(e, x, facts), x, facts)


def _isolated(e: sp.Expr, x: sp.Symbol, facts: Facts) -> sp.Expr:
    """A positive multiple in which a lone operator has a weight free of x."""
    if (linear := weights(e)) is not None and len(linear[0]) == 1:
        (((operator, weight),), rest) = linear[0].items(), linear[1]
        if weight.has(x) and (sign := sign_if_known(weight, facts)):
            return sign * (operator + rest / weight)
    return e


def _upward(e: sp.Expr, n: sp.Symbol, facts: Facts) -> Iterator[Plan]:
    following = facts.replaced({n: n + 1})
    # Each n beyond the first must have its predecessor among the facts, which the flags of n must not be asked to show.
    k = sp.Dummy(n.name, integer=True)
    for first in [end for end, _ in bounds(n, facts)[0] if whole(end, facts)][:2]:
        beyond = facts.replaced({n: k + 1}).also(NonNegative(k - first))
        if holds_always(all_of(*facts.replaced({n: k}).conditions), beyond):
            for skipped in _SKIPPED:
                starts = [_at(e, n, first + j, facts) for j in range(skipped + 1)]
                there = following.also(*facts.conditions, NonNegative(n - first - skipped))
                name = f"by induction on {written(n)} from {written(first + skipped)}"
                yield Plan(starts, [(e.xreplace({n: n + 1}) - e, there)], name)


def _at(e: sp.Expr, x: sp.Symbol, value: sp.Expr, facts: Facts) -> Goal:
    return e.xreplace({x: value}), facts.replaced({x: value})


def _downward(e: sp.Expr, n: sp.Symbol, facts: Facts) -> Iterator[Plan]:
    if holds_always(all_of(*facts.replaced({n: n + 1}).conditions), facts):
        start = (_far_value(e, n, facts), facts)
        yield Plan([start], [(e - e.xreplace({n: n + 1}), facts)], f"by descent from {written(n)} -> oo", True)


def _far_value(e: sp.Expr, x: sp.Symbol, facts: Facts) -> sp.Expr:
    """The limit as x tends to ∞, where x enters the operators through one end alone."""
    if (linear := weights(e) if e.has(Operator) else ({}, e)) is None:
        raise Undecided("it is not linear in its integrals and sums")
    others = Facts(c for c in facts.conditions if not c.has(x))
    t = sp.Dummy(x.name, positive=True, integer=x.is_integer)
    total = at_infinity(linear[1].xreplace({x: t}), t, others)
    for operator, weight in linear[0].items():
        ends = (at_infinity(end.xreplace({x: t}), t, others) for end in (operator.low, operator.high))
        far = type(operator)(operator.body, operator.variable, *ends, operator.needs)
        is_tail = far.low == sp.oo and operator.high == sp.oo
        if weight.has(x) or operator.body.has(x) or not (is_tail or (far.low == operator.low and finite(far, others))):
            raise Undecided(f"the limit of {written(operator)} is not known")
        total += 0 if is_tail else weight * far
    if has_infinity(total):
        raise Undecided("its limit is infinite")
    return total


def _path(x: sp.Symbol, facts: Facts, anchor: sp.Expr) -> tuple[sp.Symbol, Facts]:
    """A new name for x, and an interval for it that holds the anchor and each value of x."""
    spelt = facts.with_flags({x})
    others = Facts(c for c in spelt.conditions if not c.has(x))
    kept = []
    for c in spelt.conditions:
        if isinstance(c, Positive | NonNegative) and c.has(x) and c.expression.is_polynomial(x):
            slope = c.expression.diff(x)
            for option in () if slope.has(x) else (c, NonNegative(c.expression)):
                if holds_always(NonNegative(slope) if anchor == sp.oo else option.xreplace({x: anchor}), others):
                    kept.append(option)
                    break
    t = sp.Dummy(x.name, **({"positive": True} if Positive(x) in kept else {"real": True}))
    return t, others.also(*(c.xreplace({x: t}) for c in kept))


def _along(e: sp.Expr, x: sp.Symbol, facts: Facts) -> Iterator[Plan]:
    for anchor in dict.fromkeys([*(end for end, _ in bounds(x, facts)[0]), sp.S.Zero, sp.S.One]):
        t, path = _path(x, facts, anchor)
        with suppress(Undecided):
            rate = differentiated(e.xreplace({x: t}), t, path)
            sides = [way for way in (1, -1) if not holds_always(NonNegative(way * (anchor - x)), facts)]
            changes = [(way * rate, path.also(Positive(way * (t - anchor)))) for way in sides]
            starts = [(e.xreplace({x: anchor}), Facts(c for c in path.conditions if not c.has(t)))]
            name = f"by differentiating in {written(x)}, from {written(x)} = {written(anchor)}"
            yield Plan(starts, changes, name, holds_always(Zero(x - anchor).negated(), facts))


def _from_far(e: sp.Expr, x: sp.Symbol, facts: Facts) -> Iterator[Plan]:
    t, path = _path(x, facts, sp.oo)
    start, rate = _far_value(e, x, facts), differentiated(e.xreplace({x: t}), t, path)
    yield Plan([(start, facts)], [(-rate, path)], f"by differentiating in {written(x)}, from {written(x)} -> oo", True)


def by_recurrences(e: sp.Expr, facts: Facts) -> sp.Expr:
    """With Γ, ψ, ζ and their kin brought to the least of those arguments that differ by whole numbers."""
    e = e.replace(sp.harmonic, lambda n: sp.polygamma(0, n + 1) + sp.EulerGamma)
    e = e.replace(sp.factorial, lambda n: sp.gamma(n + 1))
    calls = [g for g in e.atoms(sp.polygamma, sp.zeta, sp.loggamma, sp.gamma) if g.args[-1].free_symbols]
    calls = [g for g in calls if g.free_symbols <= e.free_symbols and not (g.func == sp.zeta and len(g.args) == 1)]
    values = {}
    for call in calls:
        *order, x = call.args
        kin = (g.args[-1] for g in calls if g.func == call.func and list(g.args[:-1]) == order)
        steps = max(int(gap) for y in kin if (gap := sp.expand(x - y)).is_Integer and gap <= _MOST_SHIFT)
        if steps and sign_if_known(x - steps, facts) == 1:
            passed = [sp.expand(x - steps + j) for j in range(steps)]
            values[call] = _advanced(call.func(*order, passed[0]), call, passed)
    return e.xreplace({g: g.func(*g.args[:-1], sp.expand(g.args[-1])) for g in calls} | values)


def _advanced(start: sp.Expr, call: sp.Expr, passed: list[sp.Expr]) -> sp.Expr:
    s = call.args[0]
    if isinstance(call, sp.gamma):
        return start * sp.Mul(*passed)
    if isinstance(call, sp.loggamma):
        return start + sp.Add(*map(sp.log, passed))
    if isinstance(call, sp.zeta):
        return start - sp.Add(*(y**-s for y in passed))
    return start + (-1) ** s * sp.factorial(s) * sp.Add(*(y ** (-s - 1) for y in passed))
