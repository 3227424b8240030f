"""One integrand on the same nodes of many ranges: a sheet, with a row for each range.

It is computed in the frame's own arithmetic, or in pairs of doubles. Those are ten times as quick as Arb, and say
how much their rounding has cost.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import expm1

from numeric.arithmetic import Arb, Double, Floats, Indices, Mask, Numbers
from numeric.fades import argument_of, fades, is_hidden
from numeric.humps import hump_factors
from numeric.inert import nesting
from numeric.paired import Walk, is_paired, leaves
from numeric.pairs import CHUNK, Pairs
from numeric.stable import sigmoid

if TYPE_CHECKING:
    from numeric.frames import Frame

_MOST_VALUES = 150_000
_MOST_NATS_IN_PAIRS = 66
_ENDS = [0, 1, 2], [-1, -2, -3]

Lookup = Callable[[sp.Expr], Floats]


@dataclass(frozen=True)
class Ranges:
    """Range i belongs to the frame's point row[i]. Its place p is at origin + span × p; either may be one for all."""

    row: Indices
    origin: Numbers
    span: Numbers
    finite: bool


@dataclass(frozen=True)
class Sums:
    """For each range: Σ weight × f, and whether the nodes resolve its features.

    The logarithms are of the sizes of all the terms, of the first and the last, and of their rounding.
    """

    total: Numbers
    log_size: Floats
    log_ends: Floats
    log_noise: Floats
    coarseness: Floats
    """By how many times the nodes are too far apart for a bump or a step."""

    @property
    def resolved(self) -> Mask:
        return self.coarseness < 1


class Sheet(ABC):
    def __init__(self, frame: "Frame", function: sp.Expr, variable: sp.Symbol, ranges: Ranges) -> None:
        self.frame, self.function, self.variable, self.ranges = frame, function, variable, ranges

    @abstractmethod
    def sums(self, which: Indices, places: Numbers, weights: Numbers) -> Sums: ...

    @abstractmethod
    def log_values(self, which: Indices, places: Numbers) -> Floats:
        """ln |f|, with a row for each of these ranges."""

    def ends_at_root(self) -> Mask:
        """For each finite range, whether a square root in a denominator vanishes at an end, and none only nearly does.

        The layer of one that nearly vanishes would lie unseen between the end and the first node of a Gauss rule.
        """
        frame, ranges, count = self.frame, self.ranges, len(self.ranges.row)
        arithmetic, radicands = frame.arithmetic, _radicands(self.function, self.variable)
        # A root that is zero only up to rounding moves the integral by the root of that rounding.
        wanted = frame.nats.max() + 8 + (frame.ceiling if frame.ceiling < math.inf else 0)
        if not radicands or isinstance(arithmetic, Double) or arithmetic.bits * math.log(2) / 2 < wanted:
            return np.zeros(count, dtype=bool)
        x = ranges.origin[:, None] + ranges.span[:, None] * arithmetic.numbers(np.array([0, 0.5, 1]))
        each = np.repeat(ranges.row, 3)
        probes = frame.child({self.variable: np.broadcast_to(x, (count, 3)).ravel()}, each, frame.nats[each])
        sizes = np.array([arithmetic.log_abs(probes.values(f)).reshape(count, 3) for f in radicands])
        ends, middle = sizes[..., ::2], sizes[..., 1:2]
        zero = ends < np.maximum(middle, 0) + 15 - arithmetic.bits * math.log(2)
        found: Mask = zero.any(axis=(0, 2)) & (zero | (ends > middle - 6)).all(axis=(0, 2))
        return found

    def _coarseness(self, floats: Lookup, logs: Lookup, count: int, places: Numbers, log_weights: Floats) -> Floats:
        """A narrow bump or step shows in its exponent or its argument, as a large difference between two nodes."""
        worst, (bumps, steps) = np.zeros(count), _features(self.function, self.variable)
        products = [_log_product(own, floats, logs) for own in _powers(self.function, self.variable)]
        for own, is_shared in hump_factors(self.function, self.variable):
            # However narrow it is, one with tails like 1/y² bends by as little as 2 ln 3.
            products.append(3 * (table := _log_product(own, floats, logs)))
            if not (is_shared or self.ranges.finite):
                # Its mass may lie past the nodes or between them. One that is shared matters only beside the others.
                worst[np.argmax(masses := table + log_weights, axis=1) % (len(log_weights) - 1) == 0] = np.inf
                products.append(3 * masses)
        ends = [self.frame.arithmetic.floats(places[three]) for three in _ENDS] if self.ranges.finite else []
        for table in chain(map(floats, bumps), products):
            for three, at in zip(_ENDS, ends, strict=False):
                worst = np.maximum(worst, 2 * _peaks_in_first_gap(table, three, at))
            top = np.clip(np.argmax(table, axis=1), 1, table.shape[1] - 2)
            left, middle, right = np.take_along_axis(table, top[:, None] + np.arange(-1, 2), axis=1).T
            bend = np.where(middle < np.maximum(left, right), 0, 2 * middle - left - right)
            worst = np.maximum(worst, np.sqrt(np.nan_to_num(bend, nan=6, posinf=6).clip(0) / 6))
        for three, at in zip(_ENDS, ends, strict=False):
            # The trapezoid rule has nodes at all distances from an end.
            if (gap := abs(at[1] - at[0])) > 1e-7:
                for fade in fades(self.function, self.variable):
                    first, second = argument_of(fade, floats)[:, three[:2]].T
                    at_end = first + (first - second) * min(at[0], 1 - at[0]) / gap
                    worst = np.maximum(worst, 2 * is_hidden(fade, at_end, second))
        for table in map(floats, steps):
            rises = np.abs(np.diff(table, axis=1)).max(axis=1, where=table[:, 1:] * table[:, :-1] < 0, initial=0)
            worst = np.maximum(worst, rises / 12)
        return worst


def _peaks_in_first_gap(table: Floats, three: list[int], places: Floats) -> Mask:
    """Where an exponent is highest at an end, but the parabola through these nodes rises by a nat beside that."""
    near, far = np.abs(np.diff(places))
    if not min(near, far) > 0:
        return np.zeros(len(table), dtype=bool)
    first, second = (np.diff(table[:, three], axis=1) / (near, far)).T
    bend = (first - second) / (near + far)
    # The top is rise/(2 bend) from the outermost node, which may itself be a little way from the end.
    rise, inset = first + bend * near, min(places[0], 1 - places[0])
    found: Mask = (rise > -4 * bend * inset) & (rise**2 > 4 * bend) & (table[:, three[0]] >= table.max(axis=1))
    return found


def _log_product(factors: list[sp.Expr], floats: Lookup, logs: Lookup) -> Floats:
    """Though the product itself may underflow."""
    pairs = ((f.base, f.exp) if f.is_Pow or isinstance(f, sp.exp) else (f, sp.S.One) for f in factors)
    terms = [(float(k) if k.is_Rational else floats(k)) * (1 if base == sp.E else logs(base)) for base, k in pairs]
    total: Floats = np.array(terms).sum(axis=0)
    return total


@lru_cache(maxsize=256)
def _features(function: sp.Expr, variable: sp.Symbol) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """The exponents of bumps, and the arguments of steps. Those of an inner integral are its own concern."""

    def arguments(*kinds: type) -> list[sp.Expr]:
        found = (node.args[0] for node in sp.ordered(function.atoms(*kinds)))
        return [f for f in found if f.has(variable) and f.free_symbols <= function.free_symbols]

    bumps = [f for f in arguments(sp.exp, expm1) if f.diff(variable).has(variable)]
    return bumps, arguments(sigmoid, sp.tanh, sp.erf, sp.erfc, sp.atan)


@lru_cache(maxsize=256)
def _powers(function: sp.Expr, variable: sp.Symbol) -> list[list[sp.Expr]]:
    """Factors that make a bump between them, as those of xᵃ exp(-x) do, which is narrow where a is large."""

    def is_steep(f: sp.Expr) -> bool:
        power = isinstance(f, sp.exp) or (f.is_Pow and not (f.exp.is_Rational and abs(f.exp) <= 64))
        return bool(power and f.has(variable) and f.free_symbols <= function.free_symbols)

    found = (list(filter(is_steep, product.args)) for product in sp.ordered(function.atoms(sp.Mul)))
    return [own for own in found if len(own) > 1 and any(f.is_Pow for f in own)]


@lru_cache(maxsize=256)
def _radicands(function: sp.Expr, variable: sp.Symbol) -> list[sp.Expr]:
    bases = {p.base for p in function.atoms(sp.Pow) if p.exp.is_Rational and p.exp.q == 2 and p.exp < 0}
    return [f for f in sp.ordered(bases) if f.has(variable) and f.free_symbols <= function.free_symbols]


def sheets(frame: "Frame", function: sp.Expr, variable: sp.Symbol, ranges: Ranges) -> Iterator[Sheet]:
    """The ways to compute it, the quickest first."""
    if (
        isinstance(frame.arithmetic, Arb)
        and frame.nats.min() < _MOST_NATS_IN_PAIRS
        and is_paired(function, (variable,))
    ):
        yield _InPairs(frame, function, variable, ranges)
    yield _InFrames(frame, function, variable, ranges)


class _InFrames(Sheet):
    def _at(self, which: Indices, places: Numbers, spared: Floats | float = 0) -> "Frame":
        frame, ranges, count = self.frame, self.ranges, len(places)
        each = np.repeat(ranges.row[which], count)
        nats = np.maximum(frame.nats[each].reshape(-1, count) + 3 - spared, 3).ravel()
        frame.budget.spend(100 + len(each) * 4 * frame.arithmetic.cost)
        if len(ranges.origin) == len(ranges.span) == 1:
            x = frame.arithmetic.centres(ranges.origin + ranges.span * places)
            first = np.zeros(count, dtype=np.intp)
            axis = frame.child({self.variable: x}, first, np.full(count, frame.nats.max() + 3))
            return frame.crossed(axis, each, np.tile(np.arange(count), len(which)), nats)
        origin, span = (np.broadcast_to(f, len(ranges.row))[which, None] for f in (ranges.origin, ranges.span))
        x = frame.arithmetic.centres((origin + span * places).ravel())
        return frame.child({self.variable: x}, each, nats)

    def sums(self, which: Indices, places: Numbers, weights: Numbers) -> Sums:
        parts = np.array_split(which, min(len(which) * len(places) // _MOST_VALUES + 1, len(which)))
        return Sums(*map(np.concatenate, zip(*(self._sums(part, places, weights) for part in parts), strict=True)))

    def _sums(self, which: Indices, places: Numbers, weights: Numbers) -> tuple[Numbers, ...]:
        arithmetic, count, log_noise = self.frame.arithmetic, len(which), np.full(len(which), -np.inf)
        # A light node needs few digits of the integrals inside it. They are the hardest, as their ranges close up.
        log_weights = arithmetic.log_abs(weights)
        spared = np.maximum(0.8 * (-log_weights - 10), 0) * (self.ranges.finite and nesting(self.function) > 0)
        child = self._at(which, places, spared)
        values = child.values(self.function).reshape(count, -1)
        if (light := spared > 0).any():
            terms = arithmetic.log_abs(values[:, light].ravel()).reshape(count, -1) + log_weights[light]
            log_noise = np.logaddexp.reduce(terms - child.nats.reshape(count, -1)[:, light], axis=1)
        sizes = np.abs(arithmetic.floats(values.ravel())).reshape(count, -1) @ arithmetic.floats(weights)
        log_size = np.log(sizes)
        if (extreme := ~((sizes > 1e-290) & (sizes < 1e290))).any():
            log_size[extreme] = arithmetic.log_abs(np.abs(values[extreme]).dot(weights))
        coarseness = self._coarseness(
            lambda f: arithmetic.floats(child.values(f)).reshape(count, -1),
            lambda f: arithmetic.log_abs(child.values(f)).reshape(count, -1),
            count,
            places,
            log_weights,
        )
        log_ends = arithmetic.log_abs(np.abs(values[:, [0, -1]]).dot(weights[[0, -1]]))
        return values.dot(weights), log_size, log_ends, log_noise, coarseness

    def log_values(self, which: Indices, places: Numbers) -> Floats:
        return self.frame.arithmetic.log_abs(self._at(which, places).values(self.function)).reshape(len(which), -1)


class _InPairs(Sheet):
    """Whatever does not hold the variable is left to the frame, with its guard digits."""

    def __init__(self, frame: "Frame", function: sp.Expr, variable: sp.Symbol, ranges: Ranges) -> None:
        super().__init__(frame, function, variable, ranges)
        self._ends = [Pairs.of(f[:, None]) for f in (ranges.origin, ranges.span)]
        found = {leaf: Pairs.of(frame.value(leaf)[:, None]) for leaf in leaves(function, (variable,))}
        self._leaves = {leaf: values.rows(ranges.row) for leaf, values in found.items()}
        frame.budget.spend(50 + 4 * frame.arithmetic.cost * sum(f.high.size for f in (*self._ends, *found.values())))

    def _walks(self, which: Indices, places: Numbers) -> Iterator[Walk]:
        """Neighbouring rows often share some values, such as w*. What depends on those alone is computed once."""
        (origin, span), nodes = (end.rows(which) for end in self._ends), Pairs.of(places[None, :])
        own = {leaf: values.rows(which) for leaf, values in self._leaves.items()}
        starts, shared = np.arange(len(which)) == 0, []
        for leaf, values in own.items():
            if (more := starts | _changes(values)).sum() <= 1 + len(which) // 4:
                starts = more
                shared.append(leaf)
        first, run = np.flatnonzero(starts), np.cumsum(starts) - 1
        known = {leaf: own[leaf].rows(first) for leaf in shared}
        if len(origin.high) == len(span.high) == 1:
            known[self.variable] = origin + span * nodes
        common = Walk(self.frame, (self.variable,), known)
        chunks = min(math.ceil(len(which) * len(places) / CHUNK), len(which))
        for rows in np.array_split(np.arange(len(which)), chunks):
            given = {leaf: values.rows(rows) for leaf, values in own.items()}
            if self.variable not in known:
                given[self.variable] = origin.rows(rows) + span.rows(rows) * nodes
            yield Walk(self.frame, (self.variable,), given, [(common, run[rows])], (len(rows), len(places)))

    def sums(self, which: Indices, places: Numbers, weights: Numbers) -> Sums:
        factors, parts = Pairs.of(weights[None, :]), []
        for walk in self._walks(which, places):
            terms = (values := walk.table(self.function)) * factors
            total, size = terms.sums(), np.abs(terms.high).sum(axis=1)
            ends = np.abs(terms.high[:, [0, -1]]).sum(axis=1)
            # Where every value is exactly zero, the weights have added no rounding.
            noise = np.where(values.radius.any(axis=1) | (size > 0), total.radius, 0)
            coarseness = self._coarseness(
                partial(_floats, walk), partial(_logs, walk), len(size), places, np.log(factors.high[0])
            )
            parts.append((total.centres(), np.log(size), np.log(ends), np.log(noise), coarseness))
        self.frame.budget.spend(len(which) * (0.05 * len(places) + 4 * self.frame.arithmetic.cost))
        return Sums(*map(np.concatenate, zip(*parts, strict=True)))

    def log_values(self, which: Indices, places: Numbers) -> Floats:
        return np.concatenate([_logs(walk, self.function) for walk in self._walks(which, places)])


def _floats(walk: Walk, f: sp.Expr) -> Floats:
    return walk.table(f).high


def _logs(walk: Walk, f: sp.Expr) -> Floats:
    logs: Floats = np.log(np.abs(_floats(walk, f)))
    return logs


def _changes(column: Pairs) -> Mask:
    high, low = (np.diff(part[:, 0], prepend=part[0, 0]) != 0 for part in column.parts)
    changes: Mask = high | low
    return changes
