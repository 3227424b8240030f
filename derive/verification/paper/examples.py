"""Quantities of examples that no model file can state: wide committees, endless blocks, and a limit of m → ∞."""

import math
from functools import cache
from itertools import cycle, islice

import numpy as np
from flint import arb, arb_poly, fmpq

from derive.checker.balls import Value
from derive.verification.paper.relations import Names, meanings

_SEARCH_ERROR = 1e-5
"""Relative, for a place that is searched for in doubles. The height of a peak is good to its square."""


@cache
def _spectrum(h: int) -> tuple[arb, ...]:
    """The square of the majority's Fourier coefficient on a set of k units, for each k."""
    half = (h - 1) // 2
    first = arb.bin_uiui(h - 1, half) / 2 ** (h - 1)
    odd = {k: first * arb.bin_uiui(half, k // 2) / arb.bin_uiui(h - 1, k - 1) for k in range(1, h + 1, 2)}
    return tuple(odd.get(k, arb(0)) ** 2 if k % 2 else arb(0) for k in range(h + 1))


def committee(h: Value, *angles: Value) -> Value:
    """Δ of a committee of h units, which take the angles in turn, from the Fourier spectrum of the majority."""
    symmetric = arb_poly([1])
    for i, angle in enumerate(angles):
        symmetric *= arb_poly([1, 1 - 2 * angle / arb.pi()]) ** len(range(i, int(h), len(angles)))
    return (1 - sum(a * b for a, b in zip(_spectrum(int(h)), symmetric.coeffs(), strict=False))) / 2


def overturned(h: Value, k: Value) -> Value:
    """The chance that a walk of k steps ends further out than one of h − k: that k flips overturn the vote."""
    flipped, kept = int(k), int(h - k)
    ends = ((i, j) for i in range(flipped + 1) for j in range(kept + 1) if abs(2 * i - flipped) > abs(2 * j - kept))
    return fmpq(sum(math.comb(flipped, i) * math.comb(kept, j) for i, j in ends), 2 ** int(h))


def by_flips(h: Value, *angles: Value) -> Value:
    """A committee's Δ, as Σ Pr(k units flip) × the chance that k flips overturn the vote."""
    chances = [angle / arb.pi() for angle in islice(cycle(angles), int(h))]
    flips = math.prod((arb_poly([1 - p, p]) for p in chances), start=arb_poly([1]))
    return sum(chance * overturned(h, fmpq(k)) for k, chance in enumerate(flips.coeffs()))


class _Hump:
    """The saddle point of F for many weights in each unit, at which all angles are equal. α is m/(N − h)."""

    def __init__(self, h: Value) -> None:
        from scipy.optimize import minimize_scalar

        self._weights = np.array([float(arb.bin_uiui(int(h), k) * a) for k, a in enumerate(_spectrum(int(h)))])
        self._powers = np.arange(int(h) + 1)
        found = minimize_scalar(lambda angle: -self.slope(angle), bounds=(1e-3, 1.5), options={"xatol": 1e-10})
        self.top = float(found.x)

    def load(self, angle: float) -> float:
        """α = cot θ/Δ'(θ)."""
        rise = self._weights @ (self._powers * (1 - 2 * angle / math.pi) ** (self._powers - 1)) / math.pi
        return float(1 / (math.tan(angle) * rise))

    def slope(self, angle: float) -> float:
        """The slope over N − h, which is αΔ."""
        return self.load(angle) * float(1 - self._weights @ (1 - 2 * angle / math.pi) ** self._powers) / 2

    def crossing(self, level: Value, end: float) -> float:
        """The α at which the slope passes the level, between its peak and the angle `end`."""
        from scipy.optimize import brentq

        if self.slope(self.top) <= float(level):
            return math.nan
        return self.load(brentq(lambda angle: self.slope(angle) - float(level), self.top, end, xtol=1e-14))


_hump = cache(_Hump)


def _searched(value: float) -> Value:
    return value * arb(1, _SEARCH_ERROR)


def peak(h: Value) -> Value:
    """The greatest slope/(N − h) of a committee's F, at the saddle point for large N/h."""
    return _hump(h).slope(_hump(h).top) * arb(1, _SEARCH_ERROR**2)


def peak_load(h: Value) -> Value:
    """The α at which slope/(N − h) is greatest."""
    return _searched(_hump(h).load(_hump(h).top))


def rises_past(h: Value, level: Value) -> Value:
    """The α at which slope/(N − h) rises past the level."""
    return _searched(_hump(h).crossing(level, 1.5))


def falls_past(h: Value, level: Value) -> Value:
    """The α at which slope/(N − h) falls back past the level."""
    return _searched(_hump(h).crossing(level, 1e-6))


def power(base: Value, exponent: Value) -> Value:
    """base^exponent, for an exponent of any size."""
    return arb(base) ** exponent


def blocks(m: Value) -> Value:
    """The third form in (9), for blocks j = 1, 2, … of mass 1/(j(j + 1)), each of 2^j rules, with every Δ = ½.

    Beyond the last block that is summed, w* itself adds less than 2⁻¹⁰⁰ of the integral, and the term is m ln 2.
    """
    last, others = int(m) + 100, -int(m) * math.log(2)
    j = np.arange(1.0, last + 1)
    own = -j * math.log(2) - np.log(j * (j + 1))
    terms = -np.logaddexp(own, others + np.log1p(-np.exp(own))) / (j * (j + 1))
    return (math.fsum(terms) - others / (last + 1)) * arb(1, 1e-12)


@cache
def zero_cell(cells: Value) -> Value:
    """The limit of m ε_m for the perceptron with N = 3, from this many version spaces, to four standard errors.

    Magnified by m, the boundaries near w* are a Poisson process of lines, and Δ is the mean number of them that cut a
    segment. The version space is the cell about w*, so m ε_m is the mean distance from w* to a point of it.
    """
    rng, batch, lines, rays = np.random.default_rng(0), 250, 56, 128
    directions = np.exp(2j * np.pi * np.arange(rays) / rays)
    means = []
    for _ in range(int(cells) // batch):
        # The lines that meet a disc of radius r number πr on average.
        distances = rng.exponential(1 / np.pi, (batch, lines)).cumsum(axis=1)
        poles = np.exp(2j * np.pi * rng.random((batch, lines))) / distances
        planar = np.stack([poles.real, poles.imag], axis=-1).astype(np.float32)
        reach = 1 / (planar @ np.array([directions.real, directions.imag], np.float32)).max(axis=1).astype(float)
        means.append(2 / 3 * (reach**3).sum(axis=1) / (reach**2).sum(axis=1))
    sample = np.concatenate(means)
    return arb(float(sample.mean()), 4 * float(sample.std()) / math.sqrt(len(sample)))


def wishart(m: Value, size: Value) -> Value:
    """½⟨ln det(1 + XᵀX)⟩ for a Gaussian X with m rows and `size` columns, by de Bruijn's density of the eigenvalues."""
    from scipy.integrate import quad
    from scipy.special import betainc, gammainc, gammaln

    n = int(min(m, size))
    shapes = (int(abs(m - size)) + 1) / 2 + np.arange(n)
    skew = np.zeros((n + n % 2, n + n % 2))
    skew[:n, :n] = 2 * betainc(shapes[:, None], shapes, 0.5) - 1
    skew[:n, n:], skew[n:, :n] = 1, -1
    inverse = np.linalg.inv(skew)[:, :n]

    def weighted(x: float) -> float:
        densities = np.exp((shapes - 1) * math.log(x / 2) - x / 2 - gammaln(shapes)) / 2
        signs = np.append(1 - 2 * gammainc(shapes, x / 2), [1] * (n % 2))
        return math.log1p(x) * float(signs @ inverse @ densities) / 2

    value, error = quad(weighted, 0, np.inf, epsabs=0, epsrel=1e-12)
    return arb(value, error + 1e-15 * np.linalg.cond(skew) * abs(value))


_OF_COMMITTEES = (committee, overturned, by_flips, peak, peak_load, rises_past, falls_past)
NAMES: Names = {function.__name__: function for function in (*_OF_COMMITTEES, power, blocks, zero_cell, wishart)}
MEANINGS = meanings(NAMES)
