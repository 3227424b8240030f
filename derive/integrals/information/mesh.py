"""Gauss rules on panels, each with as many nodes as its share of a total of about 1 calls for.

A rule of n nodes errs by the Legendre coefficient of degree 2n. So the coefficients that its own values show, which
doubles can give, tell whether a panel must be halved. That is only a guide: the error comes from two whole passes.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import mpmath
import numpy as np
import sympy as sp

from numeric.approximation import Approximation
from numeric.arithmetic import Arithmetic, Floats, Mask, Numbers
from numeric.effort import OutOfReach
from numeric.formulas import Aim
from numeric.frames import Frame
from numeric.gauss import legendre
from numeric.stable import stabilised

Span = tuple[float, float]

PROBE = 8
NATS_IN_DOUBLES = 29.0
_FURTHER_NATS = (4, 10, 20)
_MOST_NATS = 500.0
_DIGITS_FOR_A_SPECK = 10


@dataclass(frozen=True)
class Pass:
    """One evaluation, in which all that is below exp(−nats) is left out. Use it inside the scope of `numbers`."""

    aim: Aim
    nats: float
    numbers: Arithmetic

    @property
    def is_retry(self) -> bool:
        """Whether the first two passes have disagreed."""
        return self.nats > self.aim.nats + _FURTHER_NATS[1] - 1

    def spend(self, calls: float, operations: float) -> None:
        self.aim.budget.spend(calls + operations * self.numbers.cost)

    def values(self, formulas: Iterable[sp.Expr], at: Mapping[sp.Symbol, Numbers]) -> list[Numbers]:
        size = max(map(len, at.values()), default=1)
        frame = Frame(self.numbers, at, np.full(size, self.nats), 2 * self.nats + 20, self.aim.budget)
        return [self.numbers.centres(frame.values(stabilised(f))) for f in formulas]

    def number(self, x: sp.Expr) -> Numbers:
        return self.values([x], {})[0]

    def logs(self, x: Numbers) -> Floats:
        """ln |x|, in any shape."""
        return self.numbers.log_abs(x.ravel()).reshape(x.shape)

    def order(self, log_size: float) -> int:
        return max(PROBE, 2 * math.ceil(0.275 * max(self.nats + min(log_size, 0), 0) + 3))

    def rule(self, span: Span, order: int) -> tuple[Numbers, Numbers]:
        """Nodes in order, and their weights."""
        rule, (low, high) = legendre(order, self.numbers), self.numbers.numbers(np.array(span))
        rising = np.argsort(rule.places)
        return self.numbers.centres(low + (high - low) * rule.nodes[rising]), (high - low) * rule.weights[rising]


@cache
def _in_doubles(order: int) -> tuple[Floats, Floats]:
    """The weights on [−1, 1], and each Legendre polynomial at the nodes."""
    places, weights = np.polynomial.legendre.leggauss(order)
    return weights, np.polynomial.legendre.legvander(places, order - 1).astype(float)


def is_resolved(terms: Floats, wanted: Floats) -> Mask:
    """For each row of terms, whether their sum seems good to so many nats of their size."""
    order, wanted = terms.shape[1], np.maximum(wanted, 1e-9)
    degree = np.clip(2 * order * NATS_IN_DOUBLES / wanted, 4, order - 1).astype(int)
    later = np.maximum.accumulate(np.abs(terms @ _in_doubles(order)[1])[:, ::-1], axis=1)[:, ::-1]
    seen = later[np.arange(len(terms)), degree - 1]
    allowed = np.exp(-np.minimum(wanted * (degree - 1) / (2 * order), NATS_IN_DOUBLES) - 1.5)
    # A faint singularity nearby shows only in the last coefficients, which then fall slowly.
    sizes, last, lag = np.abs(terms).sum(axis=1), later[:, -2], max(order // 4, 3)
    foreseen = last * (last / later[:, -2 - lag]) ** ((order + 2) / lag)
    steady = (last <= math.exp(-NATS_IN_DOUBLES) * sizes) | (foreseen <= np.exp(2 - wanted) * sizes)
    resolved: Mask = ((seen <= allowed * sizes) & steady) | (wanted < 1)
    return resolved


def hidden_step(values: Floats, ends: Floats) -> Floats:
    """For each row, the size of a step between the outermost nodes and the ends, which no coefficient would show."""
    order = values.shape[1]
    degrees, (weights, polynomials) = np.arange(order), _in_doubles(order)
    coefficients = (values * weights) @ polynomials * (degrees + 0.5)
    gaps = np.abs(coefficients @ np.stack([(-1.0) ** degrees, np.ones(order)], axis=1) - ends).max(axis=1)
    explained = 30 * np.abs(coefficients[:, -3:]).sum(axis=1) + 1e-10 * np.abs(values).max(axis=1)
    return np.where(gaps > explained, gaps, 0)


def rival(order: int) -> int:
    """The order of a second rule that is to bear out the first."""
    return order - 1 - order // 10


def halves(span: Span) -> tuple[Span, Span]:
    low, high = span
    if high - low < 1e-13 * max(abs(low), abs(high)) or high - low < 1e-200:
        raise OutOfReach("an integrand has a feature that is too narrow for its place")
    return (low, (low + high) / 2), ((low + high) / 2, high)


def doubling(end: float, first: float = 2.0) -> Iterator[Span]:
    """Panels from 0 to a positive end, each as long as all before it."""
    low, high = 0.0, first
    while 1.25 * high < end:
        yield low, high
        low, high = high, 2 * high
    yield low, end


def from_both_ends(end: float, first: float = 2.0) -> list[Span]:
    """As `doubling`, for a logarithmic coordinate whose mass may lie within a step of its far end."""
    if end < 12:
        return list(doubling(end, first))
    near, far = list(doubling(end / 2, first)), list(doubling(end / 2, 4.0))
    return near + list(pairwise([end / 2, *(end - low for low, _ in reversed(far))]))


def integral(work: Pass, f: Callable[[Numbers], Numbers], spans: Iterable[Span], kinked: bool = False) -> Numbers:
    """Of each row of f. The spans must be so short that a few nodes show where its mass lies.

    A kink can be too faint for the coefficients to show. If f may be `kinked`, a second rule must bear out each panel.
    """

    def terms_of(span: Span, order: int) -> Numbers:
        nodes, weights = work.rule(span, order)
        terms: Numbers = f(nodes) * weights
        return terms

    def is_borne_out(span: Span, order: int, sums: Numbers) -> bool:
        gaps = work.numbers.centres(terms_of(span, rival(order)).sum(axis=1) - sums)
        return bool((work.logs(gaps) < 1 - work.nats + np.maximum(work.logs(sums), 0)).all())

    pending, total = [(span, -math.inf) for span in spans], work.numbers.constant(0)
    while pending:
        span, guess = pending.pop()
        terms = terms_of(span, order := work.order(guess))
        if not np.isfinite(sizes := work.numbers.floats(terms.ravel()).reshape(terms.shape)).all():
            raise OutOfReach("an integrand has no value at some point")
        logs, sums = np.log(np.abs(sizes).sum(axis=1)), terms.sum(axis=1)
        if work.order(logs.max()) > order + 4:
            pending.append((span, logs.max()))
        elif is_resolved(sizes, work.nats + np.minimum(logs, 3)).all() and (
            not (kinked or work.is_retry) or logs.max() < -work.nats or is_borne_out(span, order, sums)
        ):
            total = total + sums
        else:
            parts = np.abs(sizes).max(axis=0).reshape(2, -1).sum(axis=1)
            pending += zip(halves(span), np.log(parts), strict=True)
    return total


def converged(one_pass: Callable[[float], mpmath.mpf], aim: Aim) -> Approximation:
    """The error is absolute. So a value that it would hide gets one more try, with more digits."""
    number = _agreed(one_pass, aim)
    if abs(number.value) < 10**4 * number.error and aim.digits < _DIGITS_FOR_A_SPECK:
        with suppress(OutOfReach):
            return _agreed(one_pass, aim.finer(_DIGITS_FOR_A_SPECK - aim.digits))
    return number


def _agreed(one_pass: Callable[[float], mpmath.mpf], aim: Aim) -> Approximation:
    """From passes to ever more nats, with rules of ever higher order, until two agree."""
    if aim.nats > _MOST_NATS:
        raise OutOfReach("doubles cannot guide a rule to so many digits")
    before = one_pass(aim.nats - 1)
    for extra in _FURTHER_NATS:
        value = one_pass(aim.nats + extra)
        with mpmath.workprec(53):
            floor = 10 * mpmath.exp(-aim.nats) * max(1, abs(value))
            number = Approximation(value, floor + 8 * abs(mpmath.fsub(value, before, exact=True)))
        if number.reaches(aim.digits):
            return number
        before = value
    raise OutOfReach("an integral does not converge")
