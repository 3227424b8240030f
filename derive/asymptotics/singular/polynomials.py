"""Exact polynomials in the coordinates of a chart, and in one algebraic constant θ."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx

Raw = Any
"""FLINT's own polynomial."""

Exponents = tuple[int, ...]


class Ring:
    """The coordinates are numbered from 0, and θ comes last. Equal polynomials are one object."""

    def __init__(self, size: int) -> None:
        self.size = self.theta = size
        self.context = fmpq_mpoly_ctx.get([f"x{i}" for i in range(size + 1)], "lex")
        self.generators = self.context.gens()
        self._known: dict[str, Polynomial] = {}
        self.coordinates = [self.of(x) for x in self.generators[:size]]
        self.one = self.of(self.context.constant(1))

    def of(self, raw: Raw, modulus: "Polynomial | None" = None) -> "Polynomial":
        """Reduced by the minimal polynomial of θ, so that a polynomial is 0 only if it looks so."""
        raw = raw if modulus is None else raw % modulus.raw
        if (found := self._known.get(key := raw.str())) is None:
            found = self._known[key] = Polynomial(self, raw, len(self._known))
        return found


class Polynomial:
    def __init__(self, ring: Ring, raw: Raw, serial: int) -> None:
        self.ring, self.raw, self.serial = ring, raw, serial
        self.degrees: Exponents = tuple(map(int, raw.degrees()))
        self.letters = frozenset(i for i, degree in enumerate(self.degrees) if degree > 0)
        self.variables = self.letters - {ring.theta}
        self.is_zero: bool = raw.is_zero()
        alone = len(raw) == 1 and raw.total_degree() == 1 and self.variables and raw.leading_coefficient() == 1
        self.coordinate = min(self.variables) if alone else None
        self._restrictions: dict[frozenset[int], Polynomial] = {}

    def __hash__(self) -> int:
        # Not the address, which would let the order of a set, and so the proof, differ between runs.
        return self.serial

    def __repr__(self) -> str:
        return str(self.raw)

    @cached_property
    def monomials(self) -> list[Exponents]:
        return [tuple(map(int, exponents)) for exponents in self.raw.monoms()]

    @cached_property
    def size(self) -> tuple[int, int, int]:
        return len(self.raw), int(self.raw.total_degree()), self.serial

    @cached_property
    def factored(self) -> tuple[int, tuple[tuple["Polynomial", int], ...]]:
        """The sign of the rational factor, and the irreducible factors with their powers."""
        content, factors = self.raw.factor()
        return (content > 0) - (content < 0), tuple((self.ring.of(f), int(power)) for f, power in factors)

    @cached_property
    def factors(self) -> tuple["Polynomial", ...]:
        """Those that are not constants, the simplest first."""
        return tuple(sorted((f for f, _ in self.factored[1] if f.variables), key=lambda f: f.size))

    @cached_property
    def normal(self) -> "Polynomial":
        return self.ring.of(self.raw / self.raw.leading_coefficient())

    def on(self, zero: frozenset[int]) -> "Polynomial":
        """With these coordinates put to 0."""
        if not (zero := zero & self.variables):
            return self
        if zero not in self._restrictions:
            self._restrictions[zero] = self.ring.of(self.raw.subs(dict.fromkeys(zero, 0)))
        return self._restrictions[zero]

    def derivative(self, i: int) -> "Polynomial":
        return self.ring.of(self.raw.derivative(i))

    def keeping(self, kept: Iterable[Exponents]) -> "Polynomial":
        coefficients = dict(zip(self.monomials, self.raw.coeffs(), strict=True))
        return self.ring.of(self.ring.context.from_dict({m: coefficients[m] for m in kept}))

    def coefficients(self, i: int) -> list[Raw]:
        """Of the powers of one variable, from the 0th."""
        found, rest = [], self.raw
        while not rest.is_zero():
            rest, constant = divmod(rest, self.ring.generators[i])
            found.append(constant)
        return found

    def at(self, point: Mapping[int, fmpq]) -> fmpq:
        return self.raw(*(point.get(i, fmpq(0)) for i in range(self.ring.size + 1)))

    def expression(self, symbols: Iterable[sp.Expr]) -> sp.Expr:
        symbols = list(symbols)
        return sp.Add(
            *(
                sp.Mul(rational(c), *(x**k for x, k in zip(symbols, m, strict=True) if k))
                for m, c in zip(self.monomials, self.raw.coeffs(), strict=True)
            )
        )


def rational(number: fmpq) -> sp.Rational:
    return sp.Rational(int(number.p), int(number.q))
