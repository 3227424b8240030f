"""Gauss rules: Legendre's, and those for a peak x^α exp(-x^γ), which include Hermite's and Laguerre's."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache

import numpy as np
from flint import arb

from numeric.arithmetic import Arb, Arithmetic, Double, Numbers

ORDERS = sorted({math.ceil(1.19**k) for k in range(48)})
"""The numbers of nodes in use. They are few, so that rules are shared."""

SAFETY = math.log(100)
"""The nats by which two orders must agree more closely than the error that is reported."""


def order_from(least: float) -> int:
    """The place in `ORDERS` of the first with at least so many nodes."""
    return bisect_left(ORDERS, least)


@dataclass(frozen=True, eq=False)
class Weight:
    """|x|^α exp(-|x|^γ), for x > 0 or on `both_sides`. Get one from `weight_of`, so that its rules are shared."""

    alpha: Fraction
    gamma: Fraction
    both_sides: bool

    @property
    def is_classical(self) -> bool:
        return self.gamma == (2 if self.both_sides else 1)


weight_of = cache(Weight)


@dataclass(frozen=True)
class Rule:
    """∫ f ≈ Σ weights × f(nodes). A weight function has been divided out, so f is the whole integrand."""

    nodes: Numbers
    weights: Numbers
    places: list[float]


def legendre(n: int, arithmetic: Arithmetic) -> Rule:
    """On [0, 1]."""
    return _legendre(n, type(arithmetic), arithmetic.bits)


@lru_cache(maxsize=256)
def _legendre(n: int, kind: type[Arithmetic], bits: int) -> Rule:
    if kind is Double:
        places, weights = np.polynomial.legendre.leggauss(n)
        return Rule((1 + places) / 2, weights / 2, ((1 + places) / 2).tolist())
    arithmetic = kind(bits + 30)
    with arithmetic.scope():
        if kind is Arb:
            x, w = np.array([arb.legendre_p_root(n, k, weight=True) for k in range((n + 1) // 2)], dtype=object).T
            x, w = np.concatenate([-x, x[: n // 2][::-1]]), np.concatenate([w, w[: n // 2][::-1]])
        else:
            k = arithmetic.numbers(np.arange(n, dtype=float))
            x, w = _from_recurrence(arithmetic, 0 * k, np.where(k == 0, 2 + k, k * k / (4 * k * k - 1)), True)
        return _rule(arithmetic, (1 + x) / 2, w / 2)


@lru_cache(maxsize=256)
def crowded(n: int, singular: tuple[bool, bool], kind: type[Arithmetic], bits: int) -> tuple[Numbers, Numbers]:
    """Legendre's rule in a variable whose square is the distance to each singular end, which removes a square root."""
    arithmetic = kind(bits)
    rule = legendre(n, arithmetic)
    order = np.argsort(rule.places)
    x, w = rule.nodes[order], rule.weights[order]
    with arithmetic.finer(30).scope():
        if all(singular):
            x, w = x * x * (3 - 2 * x), 6 * w * x * (1 - x)
        elif any(singular):
            x, w = (x * x, 2 * w * x) if singular[0] else (x * (2 - x), 2 * w * (1 - x))
        return arithmetic.centres(x), arithmetic.centres(w)


@lru_cache(maxsize=64)
def lobatto(n: int, kind: type[Arithmetic], bits: int) -> tuple[Numbers, Numbers]:
    """On [0, 1], in order. The ends are nodes, so no layer can hide beside them."""
    arithmetic = Double() if kind is Double else kind(bits + 30)
    with arithmetic.scope():
        k, end = arithmetic.numbers(np.arange(n - 2, dtype=float)), arithmetic.rational(1, n * (n - 1))
        b = np.where(k == 0, arithmetic.rational(4, 3), k * (k + 2) / ((2 * k + 1) * (2 * k + 3)))
        x, w = _from_recurrence(arithmetic, 0 * k, b, True)
        nodes, weights = [0 * end, (1 + x) / 2, 1 + 0 * end], [end, w / (1 - x * x) / 2, end]
        return arithmetic.centres(np.concatenate(nodes)), arithmetic.centres(np.concatenate(weights))


@lru_cache(maxsize=64)
def midpoints(n: int, kind: type[Arithmetic], bits: int) -> tuple[Numbers, Numbers]:
    """On [0, 1]. For an integrand that dies out at both ends, this needs half the nodes of Legendre's rule."""
    with (arithmetic := kind(bits)).scope():
        step = arithmetic.rational(1, n)
        return arithmetic.numbers(np.arange(0.5, n, dtype=float)) * step, np.tile(step, n)


@lru_cache(maxsize=512)
def peaked(weight: Weight, n: int, kind: type[Arithmetic], bits: int) -> Rule:
    # Moments fix a recurrence only after heavy cancellation.
    arithmetic = kind(bits + 40 + (0 if weight.is_classical else n * (12 + 2 * int(weight.alpha + 1).bit_length())))
    with arithmetic.scope():
        alpha, gamma = (arithmetic.rational(x.numerator, x.denominator) for x in (weight.alpha, weight.gamma))
        k = arithmetic.numbers(np.arange(2 * n, dtype=float))
        odd = np.arange(2 * n) % 2 == 1
        moments = arithmetic.apply("gamma", (alpha + 1 + k[: 1 if weight.is_classical else None]) / gamma) / gamma
        if weight.both_sides:
            moments = np.where(odd[: len(moments)], 0 * moments, 2 * moments)
        if not weight.is_classical:
            a, b = _from_moments(arithmetic, moments)
        elif weight.both_sides:
            a, b = 0 * k, np.concatenate([moments, np.where(odd, k + alpha, k)[1:] / 2])
        else:
            a, b = 2 * k + alpha + 1, np.concatenate([moments, (k * (k + alpha))[1:]])
        x, w = _from_recurrence(arithmetic, a[:n], b[:n], weight.both_sides)
        size = np.abs(x)
        power = _power(arithmetic, size, weight.gamma)
        return _rule(arithmetic, x, w * arithmetic.apply("exp", power) / _power(arithmetic, size, weight.alpha))


def of_measure(arithmetic: Arithmetic, x: Numbers, w: Numbers, n: int) -> Rule:
    """For the masses w at the points x, which must be far more than n, by Stieltjes's method. The weight is left in."""
    before, p, norms, a = 0 * x, 0 * x + 1, [arithmetic.constant(1)[0]], []
    for _ in range(n):
        masses = w * p * p
        norm, mean = arithmetic.centres(np.array([masses.sum(), masses.dot(x) / masses.sum()], dtype=object))
        before, p = p, arithmetic.centres((x - mean) * p - before * (norm / norms[-1]))
        norms.append(norm)
        a.append(mean)
    b = np.array(norms[1:], dtype=object) / np.array(norms[:-1], dtype=object)
    return _rule(arithmetic, *_from_recurrence(arithmetic, np.array(a, dtype=object), b, False))


def _power(arithmetic: Arithmetic, x: Numbers, exponent: Fraction) -> Numbers:
    if exponent.denominator == 1:
        result: Numbers = x ** int(exponent)
        return result
    return arithmetic.apply("power", x, arithmetic.rational(exponent.numerator, exponent.denominator))


def _rule(arithmetic: Arithmetic, nodes: Numbers, weights: Numbers) -> Rule:
    return Rule(arithmetic.centres(nodes), arithmetic.centres(weights), arithmetic.floats(nodes).tolist())


def _from_moments(arithmetic: Arithmetic, moments: Numbers) -> tuple[Numbers, Numbers]:
    """The recurrence p' = (x - a) p - b p₋ of the orthogonal polynomials, by Chebyshev's algorithm."""
    earlier, row = 0 * moments, arithmetic.centres(moments)
    a, b = [row[1] / row[0]], [row[0]]
    while len(row) > 2:
        following = arithmetic.centres(row[2:] - row[1:-1] * a[-1] - earlier[2 : len(row)] * b[-1])
        a.append(following[1] / following[0] - row[1] / row[0])
        b.append(following[0] / row[0])
        earlier, row = row, following
    return np.array(a, dtype=object), np.array(b, dtype=object)


def _from_recurrence(arithmetic: Arithmetic, a: Numbers, b: Numbers, even: bool) -> tuple[Numbers, Numbers]:
    """Nodes and weights: the eigenvalues of Jacobi's matrix in doubles, polished by Newton's method."""
    n = len(a)
    beside = np.sqrt(arithmetic.floats(b[1:]))
    guess = np.linalg.eigvalsh(np.diag(arithmetic.floats(a)) + np.diag(beside, -1))
    x = arithmetic.numbers(np.where(np.abs(guess) < 1e-12, 0.0, guess)[n // 2 :] if even else guess)
    for _ in range(math.ceil(math.log2(arithmetic.bits / 36)) + 1):
        before, p, slope_before, slope = 0 * x, 0 * x + 1, 0 * x, 0 * x
        for k in range(n):
            gap = x if even else x - a[k]
            before, p, slope_before, slope = p, gap * p - before * b[k], slope, p + gap * slope - slope_before * b[k]
        before, p, slope = map(arithmetic.centres, (before, p, slope))
        x = arithmetic.centres(x - p / slope)
    w = np.prod(b, keepdims=True) / (before * slope)
    return (np.concatenate([-x[n % 2 :][::-1], x]), np.concatenate([w[n % 2 :][::-1], w])) if even else (x, w)
