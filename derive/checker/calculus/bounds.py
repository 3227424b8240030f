"""Classical bounds on an integral or a sum, each with its hypotheses proved."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import sympy as sp

from derive.algebra.patience import attempt
from derive.checker.calculus.cases import defined, holds_always, nonnegative, sign_if_known
from derive.checker.calculus.convergence import finite
from derive.checker.calculus.inner import INFINITE
from derive.checker.calculus.parts import nonnegative_throughout, positive_somewhere, span
from derive.checker.calculus.runs import Run
from derive.checker.conditions import NonNegative, needs_of
from derive.checker.facts import Facts
from derive.checker.identities import vanishes
from derive.checker.operators import value_of
from derive.checker.slopes import derivative, smooth
from derive.checker.terms import Integral, Operator, Ranged, Sum, written
from derive.errors import Undecided

_SECONDS = 1.0


class Bound(NamedTuple):
    value: sp.Expr
    reason: str
    strict: bool = False


def bounds(operator: Ranged, way: int, others: list[Ranged], facts: Facts) -> Iterator[Bound]:
    """Upper bounds for way = 1, and lower ones for -1. They may be in terms of the other operators."""
    yield from _by_others(operator, way, others, facts)
    if not operator.body.has(Operator):
        for kind in (_by_integral, _by_jensen, _by_factor, _by_wider_range):
            with suppress(Undecided):
                yield from kind(operator, way, facts)


def closed_form(operator: Ranged, facts: Facts) -> sp.Expr | None:
    """If a finite one is found soon."""
    value = attempt(lambda: value_of(operator, facts).value, _SECONDS)
    return None if value is None or value.has(*INFINITE) else value


def _with_body(f: sp.Expr, operator: Ranged, facts: Facts) -> sp.Expr | None:
    return closed_form(type(operator)(f, *operator.args[1:4]), facts)


def _alike(operator: Ranged, others: list[Ranged]) -> list[Ranged]:
    return [each for each in others if type(each) is type(operator) and each.args[1:4] == operator.args[1:4]]


def _by_others(operator: Ranged, way: int, others: list[Ranged], facts: Facts) -> Iterator[Bound]:
    on = span(operator, facts)
    for other in _alike(operator, others):
        if nonnegative_throughout(gap := way * (other.body - operator.body), on):
            yield Bound(other, "one integrand or term lies above the other throughout", positive_somewhere(gap, on))
    yield from (Bound(way * value, reason) for value, reason, _ in bounds_on_size(operator, others, facts))


def bounds_on_size(operator: Ranged, others: list[Ranged], facts: Facts) -> Iterator[Bound]:
    """(∫f)² ≤ ∫g ∫h where f² ≤ gh. Each of g and h is the body of another operator, or has a closed form."""
    on, f, name = span(operator, facts), operator.body, "the inequality of Cauchy and Schwarz applies"
    positive = [each for each in _alike(operator, others) if nonnegative_throughout(each.body, on)]
    for i, g in enumerate(positive):
        for h in positive[i + 1 :]:
            gap = g.body * h.body - f**2
            if vanishes(gap, on.inside, _SECONDS) or nonnegative_throughout(gap, on):
                yield Bound(sp.sqrt(g) * sp.sqrt(h), name)
    for g in positive if len(others) == 1 and not f.has(Operator) else ():
        quotient = sp.powsimp(f**2 / g.body)
        if (
            vanishes(quotient * g.body - f**2, on.inside)
            and (mass := _with_body(quotient, operator, facts)) is not None
        ):
            yield Bound(sp.sqrt(g) * sp.sqrt(mass), name)


def _by_integral(operator: Ranged, way: int, facts: Facts) -> Iterator[Bound]:
    """The terms of a monotonic function lie between its integrals over the steps on either side."""
    if not isinstance(operator, Sum) or operator.low == -sp.oo:
        return
    t, low, high = sp.Dummy("t", real=True), operator.low, operator.high
    f, on = operator.body.xreplace({operator.variable: t}), Run(operator.variable, low, high, facts)
    slope = derivative(f, t)
    for rising in (-1, 1):
        # Each term is compared with the step after it, or with the step before it.
        shift = int(rising != way)
        for first, last in ((0, 0), (1, 0), (0, 1), (3, 0)):
            a, b = low + first - shift, high - last + 1 - shift
            inside = facts.also(NonNegative(t - a), *([] if high == sp.oo else [NonNegative(b - t)]))
            if (last and high == sp.oo) or not nonnegative(on.count - first - last, facts):
                continue
            if holds_always(smooth(f, t), inside) and nonnegative(rising * slope, inside):
                area = Integral(f, t, a, b)
                if (value := closed_form(area, facts)) is not None or finite(area, facts):
                    kept = [*(low + j for j in range(first)), *[high] * last]
                    total = sp.Add(area if value is None else value, *(f.xreplace({t: k}) for k in kept))
                    yield Bound(total, "the terms are monotonic, so their sum is bounded by an integral")


def _splits(operator: Ranged, facts: Facts) -> Iterator[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """(w, h, ∫w) with the body equal to w h and w ≥ 0."""
    f, x = operator.body, operator.variable
    factors = [g for g in sp.Mul.make_args(f) if g.has(x)]
    for g in factors[:]:
        if isinstance(g, sp.exp) and (exponent := sp.expand_mul(g.exp)).is_Add:
            factors += [sp.exp(term) for term in exponent.args if term.has(x)]
    for h in dict.fromkeys([*factors, f]):
        w = sp.powsimp(f / h)
        if nonnegative_throughout(w, span(operator, facts)) and (mass := _with_body(w, operator, facts)) is not None:
            yield w, h, mass


def _by_jensen(operator: Ranged, way: int, facts: Facts) -> Iterator[Bound]:
    on = span(operator, facts)
    for w, h, mass in _splits(operator, facts):
        if not isinstance(h, sp.exp | sp.log | sp.Pow) or (h.is_Pow and h.exp.has(operator.variable)):
            continue
        g, bend = h.args[0], h.exp * (h.exp - 1) if h.is_Pow else sp.Integer(1 if isinstance(h, sp.exp) else -1)
        if not nonnegative(-way * bend, facts) or sign_if_known(mass, facts) != 1:
            continue
        if isinstance(h, sp.exp) or nonnegative_throughout(g, on):
            mean = _with_body(w * g, operator, facts)
            if mean is not None and defined(value := mass * h.func(mean / mass, *h.args[1:]), facts):
                yield Bound(value, "Jensen's inequality applies")


def _by_factor(operator: Ranged, way: int, facts: Facts) -> Iterator[Bound]:
    on, x = span(operator, facts), operator.variable
    for w, h, mass in _splits(operator, facts):
        ends = (h.xreplace({x: end}) for end in (on.low, on.high, sp.S.Zero) if end not in INFINITE)
        for c in dict.fromkeys([*ends, sp.S.One, sp.S.Zero, -sp.S.One]):
            if defined(c, facts) and nonnegative_throughout(way * (c - h), on):
                name = written(h.xreplace({x: sp.Symbol(x.name)}))
                reason = f"the factor {name} is at {'most' if way > 0 else 'least'} {written(c)}"
                yield Bound(c * mass, reason, positive_somewhere(way * w * (c - h), on))


def _by_wider_range(operator: Ranged, way: int, facts: Facts) -> Iterator[Bound]:
    f, x, low, high = operator.args[:4]
    for ends in dict.fromkeys(((low, sp.oo), (-sp.oo, high), (-sp.oo, sp.oo))):
        wider = type(operator)(f, x, *ends)
        inside = span(wider, facts).inside
        fits = ends != (low, high) and holds_always(needs_of(f), inside) and nonnegative(way * f, inside)
        if fits and (value := closed_form(wider, facts)) is not None:
            yield Bound(value, "the range may be widened, as all that is added has one sign")
