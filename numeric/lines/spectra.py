"""Legendre's rule of n nodes is out by about the coefficient of degree 2n. Doubles show the first n, and their decay."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander

from numeric.arithmetic import Floats, Indices, Mask

_CAUTION = 1.2
"""On the degrees that are extrapolated."""
_USUAL_RATE = 0.8
"""In nats for each degree."""
_FEW_DEGREES = 12
_END_GAIN = 20
"""How much larger than the first missing coefficient an interpolant's error is at the ends."""


@dataclass(frozen=True)
class Look:
    """The `nodes` of a rule on [0, 1] between the two ends, which have no weight. Matrices act on the values there."""

    nodes: Floats
    weights: Floats
    to_coefficients: Floats
    to_ends: Floats


@cache
def look(order: int) -> Look:
    x, weights = leggauss(order)
    norms = np.sqrt(2 * np.arange(order) + 1)
    transform = np.pad((legvander(x, order - 1) * norms).T * weights / 2, ((0, 0), (1, 1)))
    to_ends = (legvander(np.array([-1, 1]), order - 1) * norms) @ transform
    return Look(np.concatenate([[0], (1 + x) / 2, [1]]), np.pad(weights / 2, 1), transform, to_ends)


class Spectra:
    """Of tables of `values`, with a column for each panel. They have this `noise`, and may be out by `allowed`."""

    def __init__(self, values: Floats, noise: Floats, allowed: Floats) -> None:
        self.order, rule = values.shape[1] - 2, look(values.shape[1] - 2)
        self._signed = rule.to_coefficients @ values
        self._misfits = np.abs(rule.to_ends @ values - values[:, [0, -1]]) / _END_GAIN
        envelope, last = np.abs(self._signed[:, :-1]), self.order - 2
        self._tail = np.maximum(envelope[:, last], np.abs(self._signed[:, -1]))
        envelope[:, last] = np.maximum(self._tail, self._misfits.max(axis=1))
        for k in reversed(range(last)):
            np.maximum(envelope[:, k], envelope[:, k + 1], out=envelope[:, k])
        self._noise, floor = noise, np.maximum(3 * noise, 1e-300)
        seen = (envelope > np.maximum(floor, allowed / 10)[:, None]).sum(axis=1, dtype=np.int8).astype(np.intp)
        self.is_at_noise, self._last = seen <= last, np.minimum(seen, last)
        at = np.arange(len(values))[:, None] * envelope[0].size + np.arange(values.shape[2])
        sizes = (envelope.take(at + degree * values.shape[2]) for degree in (0, self._last // 2, self._last))
        self._top, middle, self._bottom = (np.log(np.maximum(size, floor)) for size in sizes)
        self._rate = np.maximum((middle - self._bottom) / (self._last - self._last // 2).clip(1), 1e-3)
        self._is_slowing = (self._last > 7) & (self._rate * (self._last // 2) < 0.6 * (self._top - middle))
        self._goal = np.log(allowed)

    @property
    def wanted(self) -> Floats:
        """The nats by which the coefficients must fall."""
        wanted: Floats = self._top - self._goal
        return wanted

    @cached_property
    def _is_trusted(self) -> Mask:
        """Whether their decay is seen over enough of the way, and is not that of a singularity at an end."""
        share = np.where(self._is_slowing, 0.75, np.where(self.is_at_noise, 0.25, 0.4))
        is_trusted: Mask = self._top - self._bottom >= np.maximum(share * self.wanted, np.minimum(self.wanted + 3, 3))
        return is_trusted

    @cached_property
    def needs(self) -> Floats:
        """How many nodes. It is infinite where that cannot be told."""
        return np.where(self._is_trusted, self._nodes(self._rate / _CAUTION), np.inf)

    def ample(self, doubt: float) -> Floats:
        """As `needs`, if a feature too faint to be seen may be up to exp(doubt) times as sharp as the others."""
        is_flat = self.is_at_noise & (self._last < _FEW_DEGREES)
        rate = np.maximum(np.minimum(self._rate / _CAUTION, _USUAL_RATE), self._rate / _CAUTION - doubt)
        return np.where(self._is_trusted | is_flat, self._nodes(np.where(self._last, rate, _USUAL_RATE)), np.inf)

    def _nodes(self, rate: Floats) -> Floats:
        nodes: Floats = (self._last + (self._bottom - self._goal).clip(0) / rate) / 2 + 1
        return nodes

    @property
    def loads(self) -> Floats:
        """About in proportion to a panel's length, for a given function."""
        loads: Floats = np.where(self.wanted > 0, np.exp(-self._rate), 0).max(axis=0)
        return loads

    @property
    def errors(self) -> Floats:
        """Of the look's own sums."""
        errors: Floats = np.exp(self._bottom - self._rate * (2 * self.order - self._last) / _CAUTION)
        return np.where(self.is_at_noise, 0, errors) + self._noise

    def troubles(self, at: tuple[Indices, Indices]) -> tuple[Floats, Mask, Mask]:
        """Where in [-1, 1] these are roughest, whether that is a layer short of the first node, and if a singularity."""
        misfits, signed = (f[at[0], :, at[1]].T for f in (self._misfits, self._signed[:, -min(self.order - 2, 10) :]))
        is_hidden = np.maximum(*misfits) > 10 * np.maximum(self._tail[at], self._noise[at])
        # A singularity over cos θ makes them oscillate as cos kθ.
        even = signed * np.exp(np.outer(np.arange(len(signed)), self._rate[at].clip(max=2)) - self._bottom[at])
        places = 2 * (even[1:] * even[:-1]).sum(axis=0) / (even[1:] ** 2 + even[:-1] ** 2).sum(axis=0)
        places = np.where(is_hidden, np.sign(misfits[1] - misfits[0]), np.nan_to_num(places))
        return places, is_hidden, self._is_slowing[at] & ~is_hidden
