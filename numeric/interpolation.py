"""A costly positive function U(u), tabulated once for every m and every w*.

Beside each cut c, ln U is a smooth function of t = ln |u - c|, and for a power law a straight line. So a few Chebyshev
pieces of doubling length cover hundreds of decades. A piece is made when a point first falls in it, to the accuracy
that is asked there. It is kept only if its last quarter of coefficients is within that accuracy, and so is its value
at a point off its grid, which is computed afresh at a higher precision. Anywhere else the table answers NaN.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Arithmetic, Double, Floats, Indices, Numbers
from numeric.effort import Budget, OutOfReach, OverBudget
from numeric.evaluate import values_at
from numeric.frames import Frame
from numeric.offset import Curve
from numeric.overlap import with_overlap
from numeric.pairs import Pairs, added, multiplied
from numeric.stable import cancelling, stabilised

_MARGIN = 2
"""Nats by which a piece is better than it is asked to be. Interpolation magnifies its nodes' errors by about 3."""

_ROUGH = 3.0
_MOST_SPLITS = 5
_OFF_GRID = -0.83
_NATS_IN_DOUBLES, _NATS_IN_PAIRS = 22, 62
_FEWEST_FOR_PAIRS = 64


@dataclass(frozen=True)
class _Span:
    """The points u = cut + side × exp(t) for low ≤ t ≤ high."""

    cut: sp.Expr
    side: int
    low: float
    high: float
    splits: int = 0

    def halves(self) -> list["_Span"]:
        ends = (self.low, (self.low + self.high) / 2, self.high)
        return [replace(self, low=low, high=high, splits=self.splits + 1) for low, high in pairwise(ends)]


@dataclass(frozen=True)
class _Piece:
    """ln U on a span, to exp(-nats). A lone coefficient is +∞ where U is infinite, and NaN where nothing is known."""

    nats: float
    coefficients: Numbers
    floats: Floats


class Table:
    def __init__(self, curve: Curve, arithmetic: Arithmetic) -> None:
        """Nodes are computed in the kind of multiple precision that goes with this arithmetic."""
        self._curve, self._function, self._kind = curve, stabilised(curve.function), arithmetic.finer(0)
        self._middles = [(a + b) / 2 for a, b in pairwise(curve.cuts)]
        self._branches = [_spans(curve.cuts, cut, side) for cut in curve.cuts for side in (-1, 1)]
        self._pieces: dict[_Span, _Piece] = {}

    def values(self, frame: Frame, usual: float) -> Numbers:
        """U at each point, to the relative accuracy that the frame asks for.

        So that a piece is seldom made twice, it is either as rough as a survey needs or good to the `usual` nats.
        """
        arithmetic = frame.arithmetic
        u = arithmetic.centres(frame.values(self._curve.argument or self._curve.variable))
        nearest = sum((u > frame.exact(middle) for middle in self._middles), np.zeros(frame.size, dtype=np.intp))
        offset = arithmetic.centres(u - np.concatenate([frame.value(cut) for cut in self._curve.cuts])[nearest])
        branch, t = 2 * nearest + (offset > 0), arithmetic.log_abs(offset)
        while wanted := self._lacking(found := list(self._located(branch, t)), frame.nats, usual):
            for (nats, _), spans in wanted.items():
                self._make(spans, nats, frame.budget)
        logs = np.tile(arithmetic.constant(math.nan), frame.size)
        for span, rows in found:
            piece = self._pieces[span]
            quick = frame.nats[rows] + math.log1p(abs(span.low) / 500) <= _NATS_IN_DOUBLES
            quick |= isinstance(arithmetic, Double) or len(piece.floats) == 1
            logs[rows[quick]] = arithmetic.numbers(_clenshaw(piece.floats, span, t[rows[quick]]))
            cost = 0.0
            if len(rest := rows[~quick]):
                paired = isinstance(arithmetic, Arb) and len(rest) >= _FEWEST_FOR_PAIRS
                paired &= frame.nats[rest].max() + math.log1p(np.abs(piece.floats).sum()) <= _NATS_IN_PAIRS
                exact = arithmetic.apply("log", np.abs(offset[rest]))
                logs[rest] = (_clenshaw_in_pairs if paired else _clenshaw)(piece.coefficients, span, exact)
                cost = 20 + 0.04 * len(rest) if paired else arithmetic.cost * len(rest)
            frame.budget.spend(30 + len(piece.floats) * 3 * (0.006 * len(rows) + cost))
        frame.budget.spend(100 + 12 * frame.size * arithmetic.cost)
        logs = arithmetic.centres(logs)
        return np.where(arithmetic.finite(logs), arithmetic.apply("exp", logs), logs)

    def _located(self, branch: Indices, t: Floats) -> Iterator[tuple[_Span, Indices]]:
        for number, spans in enumerate(self._branches):
            rows = np.flatnonzero((branch == number) & (t >= spans[0].low) & (t <= spans[-1].high))
            place = np.searchsorted([span.high for span in spans], t[rows])
            for k in np.flatnonzero(np.bincount(place)):
                yield spans[k], rows[place == k]

    def _lacking(
        self, found: list[tuple[_Span, Indices]], nats: Floats, usual: float
    ) -> dict[tuple[float, int], list[_Span]]:
        """The spans that need a better piece, in groups that can share one precision."""
        groups = defaultdict(list)
        for span, rows in found:
            asked = float(nats[rows].max())
            if span not in self._pieces or self._pieces[span].nats < asked:
                level = _ROUGH if asked <= _ROUGH else usual if asked <= usual else asked + 3
                groups[level, int(math.log(max(_depth([span], level, 1), 100) / 100, 4))].append(span)
        return groups

    def _make(self, spans: list[_Span], nats: float, budget: Budget) -> None:
        for boost in (1, 4, 16):
            depth = _depth(spans, nats, boost, self._function.has(cancelling))
            fit = _Fit(self._function, self._curve.variable, self._kind, nats + _MARGIN, depth)
            try:
                found, rough = fit.pieces(spans, budget)
            except OverBudget:
                raise
            except OutOfReach:
                # A span can reach beyond the prior, where the formula need not make sense.
                break
            self._pieces |= {span: replace(piece, nats=nats) for span, piece in found.items()}
            for span in rough:
                self._split(span)
            if not (spans := [span for span in spans if span not in found and span not in rough]):
                return
        self._pieces |= dict.fromkeys(spans, _UNKNOWN)

    def _split(self, span: _Span) -> None:
        if span.splits == _MOST_SPLITS:
            self._pieces[span] = _UNKNOWN
            return
        spans = self._branches[2 * self._curve.cuts.index(span.cut) + (span.side > 0)]
        place = spans.index(span)
        spans[place : place + 1] = span.halves()


_UNKNOWN = _Piece(math.inf, np.array([math.nan]), np.array([math.nan]))
_INFINITE = _Piece(math.inf, np.array([math.inf]), np.array([math.inf]))


def _spans(cuts: tuple[sp.Expr, ...], cut: sp.Expr, side: int) -> list[_Span]:
    """Out to half way to the next cut. They are short at the scales where U may bend: 1, and the gaps to other cuts."""
    gaps = [values_at(side * (other - cut), [{}], 30)[0] for other in cuts if other != cut]
    scales = np.array([0.0, *(float(gap.context.log(abs(gap))) for gap in gaps)])
    steps = np.concatenate([-(2.0 ** np.arange(1, 18)), [0.0], 2.0 ** np.arange(1, 18)])
    top = min((scale - 0.69 for scale, gap in zip(scales[1:], gaps, strict=True) if gap > 0), default=steps[-1])
    edges = {
        round(scale + step) for scale in scales for step in steps if abs(scales - scale - step).min() > abs(step) - 1
    }
    ends = [*sorted(edge for edge in edges if edge < top - 0.5), math.ceil(top * 64) / 64]
    return [_Span(cut, side, float(low), float(high)) for low, high in pairwise(ends)]


def _depth(spans: list[_Span], nats: float, boost: int, closed: bool = False) -> float:
    """A difference across a distance exp(t) cancels |t| nats, and has its features that far below the natural scale.

    A `closed` form for the square of that difference cancels twice as many.
    """
    farthest = max(max(-span.low * (1 + closed), span.high) for span in spans)
    return (1 + boost // 16) * farthest + boost * (2.5 * nats + 30)


def _clenshaw(coefficients: Numbers, span: _Span, t: Numbers) -> Numbers:
    x = (2 * t - (span.low + span.high)) / (span.high - span.low)
    twice, current, previous = 2 * x, 0 * x, 0 * x
    for k in range(len(coefficients) - 1, 0, -1):
        current, previous = twice * current - previous + coefficients[k : k + 1], current
    result: Numbers = x * current - previous + coefficients[:1]
    return result


def _clenshaw_in_pairs(coefficients: Numbers, span: _Span, t: Numbers) -> Numbers:
    terms, twice = Pairs.of(coefficients), Pairs.of((4 * t - 2 * (span.low + span.high)) / (span.high - span.low))
    current = previous = np.zeros(1), np.zeros(1)
    for k in reversed(range(len(coefficients))):
        step = multiplied((twice if k else twice.scaled(0.5)).parts, current)
        current, previous = added(added(step, (-previous[0], -previous[1])), terms[k : k + 1].parts), current
    return Pairs(*current, np.zeros(1)).centres()


@dataclass(frozen=True)
class _Fit:
    """Chebyshev interpolation of ln U to exp(-nats), from integrals that look as close as exp(-depth) to their cuts."""

    function: sp.Expr
    variable: sp.Symbol
    kind: Arithmetic
    nats: float
    depth: float

    @property
    def arithmetic(self) -> Arithmetic:
        return self.kind.finer(math.ceil((self.depth + 10) / math.log(2)) - self.kind.bits)

    def pieces(self, spans: list[_Span], budget: Budget) -> tuple[dict[_Span, _Piece], list[_Span]]:
        """The pieces that pass, and the spans that are too long for one. The rest need more depth or precision."""
        arithmetic, degree = self.arithmetic, 4
        fitted: dict[_Span, _Piece] = {}
        infinite: dict[_Span, _Piece] = {}
        with arithmetic.scope():
            logs = self._logs(spans, _cosines(arithmetic, degree)[: degree + 1], budget)
            while True:
                sizes = arithmetic.floats(logs.ravel()).reshape(logs.shape)
                infinite |= {span: _INFINITE for span, row in zip(spans, sizes, strict=True) if (row == np.inf).all()}
                coefficients = _coefficients(arithmetic, logs)
                tails = arithmetic.log_abs(np.abs(coefficients[:, degree - degree // 4 :]).sum(axis=1))
                finite, settled = np.isfinite(sizes).all(axis=1), tails < -self.nats - 1
                for i in np.flatnonzero(finite & settled):
                    fitted[spans[i]] = _Piece(self.nats, coefficients[i], arithmetic.floats(coefficients[i]))
                live = np.flatnonzero(finite & ~settled)
                spans, logs = [spans[i] for i in live], logs[live]
                if not spans or degree >= max(16, self.nats):
                    break
                degree *= 2
                fresh = self._logs(spans, _cosines(arithmetic, degree)[1:degree:2], budget)
                logs = np.insert(logs, np.arange(1, degree // 2 + 1), fresh, axis=1)
        finer = replace(self, nats=self.nats + 1, depth=self.depth + 25)
        return infinite | finer._confirmed(fitted, budget), spans

    def _confirmed(self, pieces: dict[_Span, _Piece], budget: Budget) -> dict[_Span, _Piece]:
        if not pieces:
            return {}
        arithmetic = self.arithmetic
        with arithmetic.scope():
            x = arithmetic.constant(_OFF_GRID)
            fitted = np.concatenate(
                [_clenshaw(piece.coefficients, span, _t(span, x)) for span, piece in pieces.items()]
            )
            errors = arithmetic.log_abs(self._logs(list(pieces), x, budget)[:, 0] - fitted)
        return {span: pieces[span] for span, error in zip(pieces, errors, strict=True) if error < 1 - self.nats}

    def _logs(self, spans: list[_Span], x: Numbers, budget: Budget) -> Numbers:
        """ln U with a row for each span, at the points x of [-1, 1]."""
        arithmetic = self.arithmetic
        root = Frame(arithmetic, {}, np.array([self.nats]), self.depth, budget)
        u = np.concatenate([root.value(s.cut) + s.side * arithmetic.apply("exp", _t(s, x)) for s in spans])
        frame = Frame(
            arithmetic, {self.variable: arithmetic.centres(u)}, np.full(len(u), self.nats), self.depth, budget
        )
        values = arithmetic.centres(with_overlap(frame, self.function, (self.variable,)))
        logs = np.where(values == arithmetic.constant(math.inf), values, arithmetic.apply("log", values))
        return arithmetic.centres(logs).reshape(len(spans), len(x))


def _t(span: _Span, x: Numbers) -> Numbers:
    return (x * (span.high - span.low) + (span.low + span.high)) / 2


def _cosines(arithmetic: Arithmetic, degree: int) -> Numbers:
    """cos(kπ/degree) over one period."""
    pi = 4 * arithmetic.apply("atan", arithmetic.constant(1))
    return arithmetic.centres(arithmetic.apply("cos", pi * arithmetic.numbers(np.arange(2 * degree) / degree)))


def _coefficients(arithmetic: Arithmetic, values: Numbers) -> Numbers:
    """Of the Chebyshev series through each row of values at cos(kπ/n), by the cosine transform."""
    degree = values.shape[1] - 1
    k = np.arange(degree + 1)
    weights = arithmetic.numbers(np.where(k % degree == 0, 0.5, 1.0))
    series = (values * weights) @ _cosines(arithmetic, degree)[np.outer(k, k) % (2 * degree)] * weights * (2 / degree)
    return arithmetic.centres(series.ravel()).reshape(series.shape)
