"""Series Σ c t^e as t → 0+, each term found only when it is asked for.

The exponents increase, and may hold parameters. Whatever follows the first k terms is O(t^e), with e the next exponent,
up to factors that vary more slowly than any power of t. A stream that ends is exact. A coefficient may be 0: that keeps
every step finite, even in a series that is 0 throughout.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count

import sympy as sp

Term = tuple[sp.Expr, sp.Expr]
"""The exponent, and the coefficient."""
Sign = Callable[[sp.Expr], int]
"""The sign of a difference of exponents."""


class Stream:
    def __init__(self, terms: Iterable[Term]) -> None:
        self._source = iter(terms)
        self._known: list[Term] = []
        self._failure: BaseException | None = None

    def term(self, k: int) -> Term | None:
        while len(self._known) <= k:
            # A generator that has raised looks finished, and so exact.
            if self._failure is not None:
                raise self._failure
            try:
                term = next(self._source, None)
            except BaseException as failure:
                self._failure = failure
                raise
            if term is None:
                return None
            self._known.append(term)
        return self._known[k]

    def after(self, skipped: int = 0) -> Iterator[Term]:
        for k in count(skipped):
            if (term := self.term(k)) is None:
                return
            yield term


def times(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """Multiplied out one level deep, so that most of what cancels does so at once."""
    if a.is_Rational or b.is_Rational:
        return a * b
    return sp.Add(*(p * q for p in sp.Add.make_args(a) for q in sp.Add.make_args(b)))


def scaled(terms: Iterable[Term], shift: sp.Expr, factor: sp.Expr) -> Stream:
    """Times factor × t^shift."""
    return Stream((e + shift, times(c, factor)) for e, c in terms)


def total(parts: Sequence[Stream], sign: Sign) -> Stream:
    def terms() -> Iterator[Term]:
        places = [0] * len(parts)
        while heads := [(i, term) for i, part in enumerate(parts) if (term := part.term(places[i]))]:
            first = [heads[k] for k in _least([term[0] for _, term in heads], sign)]
            yield first[0][1][0], sp.Add(*(term[1] for _, term in first))
            for i, _ in first:
                places[i] += 1

    return Stream(terms())


def product(left: Stream, right: Stream, sign: Sign) -> Stream:
    def terms() -> Iterator[Term]:
        # For each term of `left` that has come into play, the next term of `right` that it will meet.
        places = [0]
        while True:
            heads = [(i, a, b) for i, j in enumerate(places) if (a := left.term(i)) and (b := right.term(j))]
            if not heads:
                return
            first = [heads[k] for k in _least([a[0] + b[0] for _, a, b in heads], sign)]
            yield first[0][1][0] + first[0][2][0], sp.Add(*(times(a[1], b[1]) for _, a, b in first))
            for i, _, _ in first:
                places[i] += 1
            if places[-1]:
                places.append(0)

    return Stream(terms())


def composed(coefficient: Callable[[int], sp.Expr], small: Stream, sign: Sign, degree: int = 0) -> Stream:
    """Σ coefficient(k) small^k by Horner's rule, where `small` has positive exponents only."""

    def terms() -> Iterator[Term]:
        yield sp.S.Zero, coefficient(degree)
        yield from product(small, composed(coefficient, small, sign, degree + 1), sign).after()

    return Stream(terms())


def _least(exponents: Sequence[sp.Expr], sign: Sign) -> list[int]:
    """The places of the least exponent. Numbers go first, as comparing them never splits a case."""
    places = sorted(range(len(exponents)), key=lambda k: not exponents[k].is_Rational)
    least = places[:1]
    for k in places[1:]:
        if (side := sign(exponents[k] - exponents[least[0]])) <= 0:
            least = [k] if side else [*least, k]
    return least
