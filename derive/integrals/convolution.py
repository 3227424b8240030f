"""The density of a sum, product or ratio of two independent numbers, in closed form.

A law is a list of pieces with numbers for their ends, whose densities add up where they overlap.
"""

from collections.abc import Iterator
from itertools import pairwise, product

import sympy as sp

from derive.algebra.branches import on
from derive.algebra.calculus import integral
from derive.algebra.domain import Domain
from derive.model.laws import VALUE, Continuous
from numeric.switches import factored

Pieces = list[Continuous]
_Y = sp.Dummy("y", real=True)
_MOST_PIECES = 8


class NoClosedForm(Exception):
    pass


def scaled(pieces: Pieces, c: sp.Expr) -> Pieces:
    return [
        Continuous(p.weight.xreplace({VALUE: VALUE / c}) / abs(c), *sorted((c * p.low, c * p.high))) for p in pieces
    ]


def _sides(pieces: Pieces) -> Iterator[tuple[sp.Expr, Continuous]]:
    """Each sign, with pieces of the size."""
    for sign in (sp.S.One, sp.S.NegativeOne):
        for p in scaled(pieces, sign):
            if p.high > 0:
                yield sign, Continuous(p.weight, max(p.low, sp.S.Zero), p.high)


def raised(pieces: Pieces, power: sp.Integer) -> Pieces:
    if power == 1:
        return pieces
    root, result = VALUE ** (1 / power), []
    for sign, p in _sides(pieces):
        ends = sorted(sp.oo if end == 0 and power < 0 else end**power for end in (p.low, p.high))
        weight = p.weight.xreplace({VALUE: root}) * VALUE ** (1 / power - 1) / abs(power)
        result += scaled([Continuous(weight, *ends)], sign**power)
    return _disjoint(result)


def of_sum(first: Pieces, second: Pieces) -> Pieces:
    return _disjoint([piece for p, q in product(first, second) for piece in _convolved(p, q, False)])


def of_product(first: Pieces, second: Pieces) -> Pieces:
    pairs = product(_sides(first), _sides(second))
    return _disjoint([piece for (a, p), (b, q) in pairs for piece in scaled(list(_convolved(p, q, True)), a * b)])


def _convolved(p: Continuous, q: Continuous, multiply: bool) -> Iterator[Continuous]:
    """Between two corners of the rectangle, the line on which the result is constant meets the same two edges."""

    def other(known: sp.Expr) -> sp.Expr:
        if known.is_infinite:
            return sp.S.Zero if multiply else -known
        return VALUE - known if not multiply else sp.oo if known == 0 else VALUE / known

    corners = {a * b if multiply else a + b for a, b in product((p.low, p.high), (q.low, q.high))} - {sp.nan}
    f = q.weight.xreplace({VALUE: _Y}) * p.weight.xreplace({VALUE: other(_Y)}) / (_Y if multiply else 1)
    f = sp.powsimp(f, combine="exp").replace(sp.exp, lambda exponent: sp.exp(sp.expand_mul(exponent)))
    for low, high in pairwise(sorted(corners)):
        domain = Domain().extended(VALUE, low, high)
        (inside,) = domain.samples(1)
        start = max(q.low, other(p.high), key=lambda end: end.xreplace(inside))
        stop = min(q.high, other(p.low), key=lambda end: end.xreplace(inside))
        if (weight := integral(f, _Y, start, stop, domain)) is None:
            raise NoClosedForm
        yield Continuous(weight, low, high)


def _disjoint(pieces: Pieces) -> Pieces:
    result = []
    for low, high in pairwise(sorted({end for p in pieces for end in (p.low, p.high)})):
        total = sp.Add(*(p.weight for p in pieces if p.low <= low and high <= p.high))
        if (weight := factored(on(Domain().extended(VALUE, low, high), total))) != 0:
            result.append(Continuous(weight, low, high))
    if len(result) > _MOST_PIECES:
        raise NoClosedForm
    return result
