"""Polynomials with integer coefficients at many points, in as many bits as their cancellation needs."""

import math
from collections.abc import Sequence
from typing import Any

import flint
import numpy as np
import sympy as sp

from numeric.arithmetic import Floats, Indices, Mask, Numbers
from numeric.effort import OutOfReach

Polynomial = Any
"""A `flint.fmpq_mpoly`."""

DOUBLES = 53
"""At a precision of so many bits, hardware floats stand in for long numbers."""

Terms = tuple[tuple[tuple[int, ...], int], ...]


class NotAlgebraic(OutOfReach):
    """The potential or the prior is not built from polynomials in a way that charts can follow."""


def polynomial(f: sp.Expr, variables: Sequence[sp.Symbol]) -> Polynomial | None:
    """None unless f is a polynomial with rational coefficients."""
    ring = flint.fmpq_mpoly_ctx.get(("w", len(variables)), "degrevlex")
    if f.is_Rational:
        return ring.constant(flint.fmpq(int(f.p), int(f.q)))
    if f in variables:
        return ring.gen(variables.index(f))
    if f.is_Pow and f.exp.is_Integer and 0 < f.exp < 100:
        base = polynomial(f.base, variables)
        return None if base is None else base ** int(f.exp)
    if not (f.is_Add or f.is_Mul):
        return None
    parts: list[Any] = [polynomial(arg, variables) for arg in f.args]
    return None if any(part is None for part in parts) else sum(parts) if f.is_Add else math.prod(parts)


def coefficients(f: Polynomial, axis: int) -> dict[int, Polynomial]:
    """Of each power of one variable."""
    found: dict[int, dict[tuple[int, ...], Any]] = {}
    for powers, c in f.terms():
        found.setdefault(int(powers[axis]), {})[(*powers[:axis], 0, *powers[axis + 1 :])] = c
    return {power: f.context().from_dict(terms) for power, terms in found.items()}


class Table:
    """Numbers the polynomials. In Horner's form, number k is w[axis] × one number + another, so parts are shared."""

    def __init__(self) -> None:
        self.rules: list[int | tuple[int, int, int]] = []
        self.polynomials: dict[int, Polynomial] = {}
        self.work = 0.0
        """Products so far, each counted by its length."""
        self._numbers: dict[Terms, int] = {}

    def number(self, f: Polynomial) -> int:
        k = self._number(tuple(sorted((tuple(map(int, powers)), int(c.p)) for powers, c in f.terms())))
        self.polynomials[k] = f
        return k

    def factored(self, f: Polynomial) -> tuple[float, dict[int, int]]:
        """ln of the size of a constant, and the power of each irreducible factor."""
        constant, factors = f.factor()
        size = math.log(abs(int(constant.p))) - math.log(int(constant.q)) if constant else -math.inf
        return size, {self.number(factor): int(power) for factor, power in factors}

    def _number(self, terms: Terms) -> int:
        if terms not in self._numbers:
            counts = (np.array([powers for powers, _ in terms]) > 0).sum(axis=0)
            if counts.any():
                axis = int(counts.argmax())
                inner = tuple(((*p[:axis], p[axis] - 1, *p[axis + 1 :]), c) for p, c in terms if p[axis])
                rest = tuple((p, c) for p, c in terms if not p[axis])
                self.rules.append((axis, self._number(inner), self._number(rest)))
            else:
                self.rules.append(sum(c for _, c in terms))
            self._numbers[terms] = len(self.rules) - 1
        return self._numbers[terms]


class Points:
    """`columns` hold each variable at `size` points. Use it inside a `flint.ctx.workprec` with enough bits."""

    def __init__(self, table: Table, columns: dict[int, Numbers], size: int) -> None:
        self.table, self.columns, self.size = table, columns, size
        self._values: dict[int, Numbers] = {}
        self._logs: dict[int, tuple[Floats, Mask]] = {}

    def only(self, rows: Indices) -> "Points":
        some = Points(self.table, {axis: own[rows] for axis, own in self.columns.items()}, len(rows))
        some._logs = {k: (logs[rows], signs[rows]) for k, (logs, signs) in self._logs.items()}
        return some

    def forget(self) -> None:
        """Frees the long numbers, all but the variables."""
        self._values.clear()

    def value(self, k: int) -> Any:
        rules = self.table.rules
        if isinstance(rule := rules[k], int):
            return rule
        if k not in self._values:
            axis, inner, rest = rule
            product = self.columns[axis] if rules[inner] == 1 else self.columns[axis] * self.value(inner)
            self._values[k] = product if rules[rest] == 0 else product + self.value(rest)
            each = 0.02 if product.dtype == float else 1 + (flint.ctx.prec / 1500) ** 1.5
            self.table.work += 10 + self.size * each
        return self._values[k]

    def log(self, k: int) -> Floats:
        """ln of the size."""
        return self.signed(k)[0]

    def signed(self, k: int) -> tuple[Floats, Mask]:
        """With whether it is positive."""
        if k not in self._logs:
            value = self.value(k)
            self._logs[k] = logarithms(np.full(self.size, float(value)) if isinstance(value, int) else value)
        return self._logs[k]


def midpoints(values: Numbers) -> Numbers:
    """Balls grow through a cancellation that leaves their midpoints right, and a wide one has no sign and no root."""
    return values if values.dtype == float else np.array([x.mid() for x in values], dtype=object)


def logarithms(values: Numbers) -> tuple[Floats, Mask]:
    rounded = values.astype(float)
    logs, positive = np.log(np.abs(rounded)), rounded > 0
    if values.dtype != float and len(far := np.flatnonzero(np.abs(logs) > 690)):
        exact = midpoints(values[far])
        with flint.ctx.workprec(60):
            logs[far], positive[far] = [float(abs(x).log()) for x in exact], exact > flint.arb(0)
    return logs, positive


def exponentials(logs: Floats, positive: Mask) -> Numbers:
    if flint.ctx.prec == DOUBLES:
        return np.where(positive, 1, -1) * np.exp(logs)
    twos, places = np.unique(np.rint(logs / math.log(2)), return_inverse=True)
    powers = np.array([flint.arb((1, int(k))) for k in twos], dtype=object)
    values: Numbers = powers[places] * (np.where(positive, 1, -1) * np.exp(logs - math.log(2) * twos[places]))
    return values
