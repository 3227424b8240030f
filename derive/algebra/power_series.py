"""Truncated power series with rational exponents, whose coefficients are FLINT polynomials in formulas."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx

from derive.errors import Undecided

Polynomial = Any
Degree = Fraction | float


class Ring:
    """Each formula that is not a product gets a generator. Relations among them show only back in SymPy."""

    def __init__(self, size: int) -> None:
        self._context = fmpq_mpoly_ctx.get(("g", size), "lex")
        self._unused = iter(self._context.gens())
        self._generators: dict[sp.Expr, Polynomial] = {}
        self._symbols: list[set[sp.Symbol]] = []

    def of(self, f: sp.Expr) -> Polynomial:
        if f.is_Rational:
            return self._context.constant(fmpq(f.p, f.q))
        if f.is_Mul:
            return math.prod(map(self.of, f.args))
        if f.is_Pow and f.exp.is_Rational and abs(f.exp.p) > 1:
            return self.of(f.base ** (f.exp / abs(f.exp.p))) ** abs(f.exp.p)
        if f.has(sp.nan, sp.zoo, sp.I) or (f.has(sp.oo, -sp.oo) and not f.has(sp.Integral, sp.Sum)):
            raise Undecided("a formula in Δ is singular at w*")
        if f not in self._generators:
            if (generator := next(self._unused, None)) is None:
                raise Undecided("its coefficients are made of too many different functions")
            self._generators[f] = generator
            self._symbols.append(f.free_symbols)
        return self._generators[f]

    def split(self, p: Polynomial, variables: Iterable[sp.Symbol] = ()) -> dict[sp.Expr, sp.Expr]:
        """p as Σ shape × coefficient, by shape, where only the shapes hold the variables."""
        atoms, parts = list(self._generators), defaultdict[sp.Expr, list[sp.Expr]](list)
        held = [not symbols.isdisjoint(variables) for symbols in self._symbols]
        for powers, c in p.terms():
            factors: tuple[list[sp.Expr], list[sp.Expr]] = [sp.Rational(int(c.p), int(c.q))], []
            for atom, side, k in zip(atoms, held, powers, strict=False):
                if k:
                    factors[side].append(atom ** int(k))
            scale, shape = sp.Mul(*factors[1]).as_independent(*variables, as_Add=False) if factors[1] else (1, sp.S.One)
            parts[shape].append(sp.Mul(scale, *factors[0]))
        return {shape: total for shape, terms in parts.items() if (total := sp.Add(*terms)) != 0}

    def formula(self, p: Polynomial) -> sp.Expr:
        return self.split(p).get(sp.S.One, sp.S.Zero)

    def divided(self, p: Polynomial, divisor: Polynomial) -> Polynomial:
        """One factor at a time, so that whatever can cancel does."""
        content, factors = divisor.factor()
        for factor, count in factors:
            for _ in range(count):
                p, rest = divmod(p, factor)
                if rest != 0:
                    p += rest * self.of(1 / self.formula(factor))
        return p / content


@dataclass(frozen=True)
class Series:
    """Σ terms[e] t^e + o(t^reach), as t → 0+."""

    terms: dict[Fraction, Polynomial]
    reach: Degree = math.inf

    @classmethod
    def of(cls, terms: dict[Fraction, Polynomial], reach: Degree) -> "Series":
        return cls({e: terms[e] for e in sorted(terms) if e <= reach and terms[e] != 0}, reach)

    @property
    def lowest(self) -> Degree:
        return next(iter(self.terms), self.reach)

    def __add__(self, other: "Series") -> "Series":
        terms = {e: self.terms.get(e, 0) + other.terms.get(e, 0) for e in self.terms | other.terms}
        return Series.of(terms, min(self.reach, other.reach))

    def __mul__(self, other: "Series") -> "Series":
        reach, terms = min(self.reach + other.lowest, other.reach + self.lowest), defaultdict[Fraction, Polynomial](int)
        for d, p in self.terms.items():
            for e, q in other.terms.items():
                if d + e > reach:
                    break
                terms[d + e] += p * q
        return Series.of(terms, reach)

    def scaled(self, factor: Polynomial, shift: Fraction = Fraction(0)) -> "Series":
        """Times factor × t^shift."""
        return Series.of({e + shift: p * factor for e, p in self.terms.items()}, self.reach + shift)

    def mapped(self, function: Callable[[Fraction, Polynomial], Polynomial]) -> "Series":
        return Series.of({e: function(e, p) for e, p in self.terms.items()}, self.reach)

    def cut(self, reach: Degree) -> "Series":
        return Series.of(self.terms, min(reach, self.reach))

    def without_constant(self) -> "Series":
        return Series({e: p for e, p in self.terms.items() if e != 0}, self.reach)

    def scaled_derivative(self) -> "Series":
        """t d/dt."""
        return self.mapped(lambda e, p: p * _rational(e))

    def scaled_integral(self) -> "Series":
        """∫ dt/t, where there is no constant."""
        return self.mapped(lambda e, p: p / _rational(e))

    def exponential(self, one: Polynomial) -> "Series":
        """exp(s), from g′ = s′g. Here and in `binomial`, s → 0 with t, and its reach is finite."""
        return self._recurrence(one, lambda d, _: d)

    def binomial(self, one: Polynomial, power: Polynomial) -> "Series":
        """(1 + s)^power, from (1 + s) g′ = power s′g."""
        return self._recurrence(one, lambda d, rest: power * d - rest)

    def _recurrence(self, one: Polynomial, weight: Callable[[fmpq, fmpq], Polynomial]) -> "Series":
        step, g = Fraction(1, math.lcm(*(e.denominator for e in self.terms))), {Fraction(0): one}
        for k in range(1, math.floor(self.reach / step) + 1):
            e = k * step
            known = ((d, p) for d, p in self.terms.items() if e - d in g)
            if (total := sum(weight(_rational(d), _rational(e - d)) * p * g[e - d] for d, p in known)) != 0:
                g[e] = total / _rational(e)
        return Series(g, self.reach)


def _rational(e: Fraction) -> fmpq:
    return fmpq(e.numerator, e.denominator)
