"""Balls for integrals, sums and products without parameters: by numerics or a closed form, or else estimated."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import sympy as sp
from flint import arb, ctx

from derive.algebra.patience import attempt
from derive.checker.balls import ball
from derive.checker.calculus.cases import holds_always, sign_if_known
from derive.checker.calculus.ends import tail
from derive.checker.calculus.estimates import estimated_integral, estimated_series
from derive.checker.calculus.forms import exchanged
from derive.checker.calculus.inner import INFINITE, ends_of, opened
from derive.checker.calculus.integrals import pieces_of, stretch_of
from derive.checker.calculus.nested import enclosed_nested
from derive.checker.calculus.quadrature import UNKNOWN, Piece, enclosed
from derive.checker.calculus.runs import Run
from derive.checker.calculus.sums import term_of
from derive.checker.calculus.tails import oscillating, size_after, sum_from
from derive.checker.conditions import Whole
from derive.checker.facts import Facts
from derive.checker.operators import OperatorValues, value_of
from derive.checker.terms import Enclosure, Integral, Operator, Product, Ranged, Sum, Undefined, written
from derive.errors import Undecided

_FAIR_BITS, _SECONDS = 30, 3.0
_FIRST_TERMS, _SLOW_TERMS, _ALL_TERMS = 16, 1024, 5000
_NO_FACTS = Facts()


def enclose(operator: Operator, bits: int) -> Enclosure:
    """±∞ if it is proved to diverge. Raises `Undefined` or `Undecided`."""
    assert isinstance(operator, Ranged)
    found = _enclose(operator, bits)
    if isinstance(found, Exception):
        raise found.with_traceback(None)
    return found


@lru_cache(maxsize=256)
def _enclose(operator: Ranged, bits: int) -> Enclosure | Undecided | Undefined:
    wide = None
    try:
        with ctx.workprec(2 * bits + 30):
            for found in (_of_integral if isinstance(operator, Integral) else _of_terms)(operator, bits):
                if (value := found.ball).is_nan():
                    continue
                if (
                    value.rad().is_zero()
                    or value.rel_accuracy_bits() > _FAIR_BITS
                    or value.rad() < arb(2) ** (-bits // 2)
                ):
                    return found
                if value.is_finite() and (wide is None or value.rad() < wide.ball.rad()):
                    wide = found
    except Undefined as fault:
        return fault
    except Undecided as doubt:
        return wide or doubt
    return wide or Undecided(f"no numerical value of {written(operator)} was found")


def _from_closed_form(operator: Ranged) -> Iterator[Enclosure]:
    with suppress(Undecided):
        if not (found := ball(value_of(operator, _NO_FACTS).value, {}, ctx.prec)).is_nan():
            yield Enclosure(found, True)


def _of_integral(operator: Ranged, bits: int) -> Iterator[Enclosure]:
    """The better ones first."""
    assert isinstance(operator, Integral)
    x, found = operator.variable, UNKNOWN
    with suppress(Undecided):
        way, pieces = _pieces(operator)
        yield Enclosure(way * (found := enclosed(pieces, x, bits)), True)
        if not found.rel_accuracy_bits() > _FAIR_BITS and operator.body.has(sp.sin, sp.cos):
            yield from _from_closed_form(operator)
            yield Enclosure(way * sum(_with_waves(*piece, x, bits) for piece in pieces), True)
    if not found.is_finite() and operator.body.has(Integral):
        yield Enclosure(found := enclosed_nested(operator), True)
        if (other := exchanged(operator, _NO_FACTS)) is not None and isinstance(other, Integral):
            with suppress(Undecided, Undefined):
                way, pieces = _pieces(other)
                if (swapped := enclosed(pieces, other.variable, bits)).is_finite():
                    yield Enclosure(way * (found := swapped), True)
    yield from _from_closed_form(operator)
    if not found.is_finite():
        yield Enclosure(estimated_integral(operator), False)


def _pieces(operator: Integral) -> tuple[int, list[Piece]]:
    """Cut at the kinks if they can be found. The quadrature closes in on any others."""
    try:
        way, pieces = pieces_of(operator, _NO_FACTS)
        return way, [(f, on.low, on.high) for on, f in pieces]
    except Undecided:
        way, whole = stretch_of(operator, _NO_FACTS)
        f, needs = opened(operator.body, operator.needs, whole.inside)
        if not holds_always(needs, whole.inside) or _may_be_signed_power(f, whole.x, whole.inside):
            raise
        return way, [(f, whole.low, whole.high)]


def _may_be_signed_power(f: sp.Expr, x: sp.Symbol, inside: Facts) -> bool:
    """Intervals take the base of a varying power to be positive, which that of (-1)^floor(x) is not."""
    return any(sign_if_known(p.base, inside) != 1 for p in f.atoms(sp.Pow) if p.has(x) and not p.exp.is_Rational)


def _with_waves(f: sp.Expr, low: sp.Expr, high: sp.Expr, x: sp.Symbol, bits: int) -> arb:
    if low == -sp.oo:
        middle = sp.S.Zero if high == sp.oo else high
        left = oscillating(f.xreplace({x: -x}), x, -middle, bits)
        return left + oscillating(f, x, middle, bits) if high == sp.oo else left
    return oscillating(f, x, low, bits) if high == sp.oo else enclosed([(f, low, high)], x, bits)


class _Terms:
    """Those of a sum or product, and the value of the ones taken so far."""

    def __init__(self, operator: Ranged, low: int) -> None:
        self.operator, self.body, self.following = operator, operator.body, low
        self.needs, self.rigorous = operator.needs, True
        self.total = arb(1 if isinstance(operator, Product) else 0)

    def at(self, k: int) -> arb:
        values = OperatorValues({self.operator.variable: k})
        defined = values.holds(self.needs)
        if defined is False or values.undefined:
            raise Undefined(f"the term for {self.operator.variable.name} = {k} has no value")
        if not (defined and (value := arb(values.of(self.body))).is_finite()):
            raise Undecided(f"the term for {self.operator.variable.name} = {k} could not be evaluated")
        self.rigorous &= values.rigorous
        return value

    def take_until(self, end: int, deadline: float) -> None:
        for k in range(self.following, end):
            if time.process_time() > deadline:
                raise Undecided(f"{written(self.operator)} has too many terms to add up")
            self.total = self.total * self.at(k) if isinstance(self.operator, Product) else self.total + self.at(k)
            self.following = k + 1

    def with_rest(self, rest: arb) -> Enclosure:
        """`rest` is the sum of the other terms, or of their logarithms."""
        joined = self.total * rest.exp() if isinstance(self.operator, Product) else self.total + rest
        return Enclosure(joined if joined.is_finite() else UNKNOWN, self.rigorous)


def _whole_end(end: sp.Expr) -> sp.Expr:
    if end in INFINITE or end.is_Integer:
        return end
    if (value := ball(end)).is_integer():
        return sp.Integer(int(value.unique_fmpz()))
    if holds_always(Whole(end).negated(), _NO_FACTS):
        raise Undefined(f"its end {written(end)} is not a whole number")
    raise Undecided(f"it is not known whether {written(end)} is a whole number")


def _of_terms(operator: Ranged, bits: int) -> Iterator[Enclosure]:
    low, high = map(_whole_end, ends_of(operator, _NO_FACTS))
    on = Run(operator.variable, low, high, _NO_FACTS)
    if on.is_empty():
        yield Enclosure(arb(1 if isinstance(operator, Product) else 0), True)
    elif low == -sp.oo:
        yield _mirrored(operator, high, bits)
    else:
        with suppress(Undecided):
            yield from _added_up(operator, on, bits)
        yield from _from_closed_form(operator)
        if high == sp.oo and isinstance(operator, Sum) and attempt(lambda: _converges(operator, on), _SECONDS):
            terms = _Terms(operator, int(low))
            yield Enclosure(estimated_series(lambda j: terms.at(int(low) + j)), False)


def _converges(operator: Sum, on: Run) -> bool:
    t = sp.Dummy("t", positive=True, integer=True)
    return tail(term_of(operator, on).xreplace({on.k: t}), t, _NO_FACTS) == 0


def _mirrored(operator: Ranged, high: sp.Expr, bits: int) -> Enclosure:
    k, kind, middle = operator.variable, type(operator), -sp.S.One if high == sp.oo else high
    body, needs = (part.xreplace({k: -k}) for part in (operator.body, operator.needs))
    left = enclose(kind(body, k, -middle, sp.oo, needs), bits)
    right = enclose(kind(operator.body, k, middle + 1, high, operator.needs), bits)
    joined = left.ball * right.ball if kind is Product else left.ball + right.ball
    return Enclosure(joined if not joined.is_nan() else UNKNOWN, left.rigorous and right.rigorous)


def _added_up(operator: Ranged, on: Run, bits: int) -> Iterator[Enclosure]:
    """More and more terms, until the rest is small or can be enclosed."""
    terms, deadline = _Terms(operator, int(on.low)), time.process_time() + _SECONDS
    if on.count > _FIRST_TERMS:
        with suppress(Undecided):
            terms.body, terms.needs = opened(operator.body, operator.needs, on.inside)
    if on.count <= _ALL_TERMS:
        terms.take_until(int(on.high) + 1, deadline)
        yield terms.with_rest(arb(0))
        return
    count, best = _FIRST_TERMS, Enclosure(UNKNOWN, True)
    try:
        while count < on.count:
            terms.take_until(max(int(on.low), 0) + count, deadline)
            f = _later_terms(terms, on)
            best = terms.with_rest(rest := UNKNOWN if f is None else size_after(f, on.k, terms.following - 1))
            if best.ball.is_finite() and (
                rest.rad() <= best.ball.abs_lower() / 2**bits or rest.rad() < arb(2) ** (-8 * bits)
            ):
                break
            if count == _SLOW_TERMS and f is not None:
                yield terms.with_rest(sum_from(f, on.k, terms.following, on.high + 1, bits))
                yield from _from_closed_form(operator)
            count *= 4
        else:
            terms.take_until(int(on.high) + 1, deadline)
            best = terms.with_rest(arb(0))
    except Undecided:
        pass
    yield best


def _later_terms(terms: _Terms, on: Run) -> sp.Expr | None:
    """Their formula, or that of their logarithms for a product, if they are shown to be defined."""
    run = on._replace(low=sp.Integer(terms.following - 1), high=sp.oo)
    later, f = run.inside, terms.body
    if terms.body.has(Operator) or not holds_always(terms.needs, later):
        return None
    with suppress(Undecided):
        ((_, f),) = run.pieces(f, cuts=0)
    if not isinstance(terms.operator, Product):
        return f
    return sp.log(f) if sign_if_known(f, later) == 1 else None
