"""Legendre's rule of n nodes is out by about the coefficient of degree 2n. Doubles show the first n and their decay."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander

from numeric.arithmetic import Floats, Indices, Mask

_CAUTION = 1.2
"""On the degrees that are extrapolated."""
_USUAL_RATE = 0.8
"""In nats for each degree. A faster decay may be that of a smooth ground, under which something sharper lies."""
_DOUBT = 2.0
"""ln of how much sharper."""
_FEW_DEGREES = 12
_END_GAIN = 20
"""How much larger than the first missing coefficient an interpolant's error is at the ends."""


@dataclass(frozen=True)
class Rule:
    """Its `nodes` include the two ends of [0, 1], which have no weight. The matrices act on the values at them."""

    nodes: Floats
    weights: Floats
    to_coefficients: Floats
    to_ends: Floats


@cache
def rule_of(order: int) -> Rule:
    x, weights = leggauss(order)
    norms = np.sqrt(2 * np.arange(order) + 1)
    transform = np.pad((legvander(x, order - 1) * norms).T * weights / 2, ((0, 0), (1, 1)))
    to_ends = (legvander(np.array([-1, 1]), order - 1) * norms) @ transform
    return Rule(np.concatenate([[0], (1 + x) / 2, [1]]), np.pad(weights / 2, 1), transform, to_ends)


class Spectra:
    """Of tables of `values`, with a column for each panel. They have this `noise`, and may be out by `allowed`.

    Values that are integrals can hide more than those of a formula, and are `doubted`. A spectrum `is_at_noise` if it
    falls to the noise, or to well within what is allowed.
    """

    def __init__(self, values: Floats, noise: Floats, allowed: Floats, doubted: bool) -> None:
        self.order, rule = values.shape[1] - 2, rule_of(values.shape[1] - 2)
        self._signed, self._noise, self._allowed, self._doubted = rule.to_coefficients @ values, noise, allowed, doubted
        self._misfits = np.abs(rule.to_ends @ values - values[:, [0, -1]]) / _END_GAIN
        envelope, last = np.abs(self._signed[:, :-1]), self.order - 2
        self._tail = np.maximum(envelope[:, last], np.abs(self._signed[:, -1]))
        envelope[:, last] = np.maximum(self._tail, self._misfits.max(axis=1))
        for k in reversed(range(last)):
            np.maximum(envelope[:, k], envelope[:, k + 1], out=envelope[:, k])
        floor = np.maximum(3 * noise, 1e-300)
        seen = (envelope > np.maximum(floor, allowed / 10)[:, None]).sum(axis=1, dtype=np.int8).astype(np.intp)
        self.is_at_noise, self._last = seen <= last, np.minimum(seen, last)
        at = np.arange(len(values))[:, None] * envelope[0].size + np.arange(values.shape[2])
        sizes = (envelope.take(at + degree * values.shape[2]) for degree in (0, self._last // 2, self._last))
        top, middle, self._bottom = (np.log(np.maximum(size, floor)) for size in sizes)
        self._rate = np.maximum((middle - self._bottom) / (self._last - self._last // 2).clip(1), 1e-3)
        if doubted:
            late, lengths = envelope.take(at + 3 * self._last // 4 * values.shape[2]), self._last - 3 * self._last // 4
            lately = (np.log(np.maximum(late, floor)) - self._bottom) / lengths.clip(1)
            self._rate = np.where(lengths > 3, np.clip(lately, 0.7 * self._rate, self._rate), self._rate)
        self._is_slowing = (self._last > 7) & (self._rate * (self._last // 2) < 0.6 * (top - middle))
        self.wanted, self._seen = top - np.log(allowed), top - self._bottom

    def _is_trusted(self, share: float) -> Mask:
        """Whether the decay is seen over this share of the way, or more if it may be that of a singularity."""
        shares = np.where(self._is_slowing, 0.75, np.where(self.is_at_noise, 0.25, share))
        is_trusted: Mask = self._seen >= np.maximum(shares * self.wanted, np.minimum(self.wanted + 3, 3))
        return is_trusted

    @cached_property
    def errors(self) -> Floats:
        """Of the look's own sums."""
        errors: Floats = np.exp(self._bottom - self._rate * (2 * self.order - self._last) / _CAUTION) + self._noise
        return errors

    @cached_property
    def suffices(self) -> Mask:
        """Whether those are allowed."""
        return self._is_trusted(0.7 if self._doubted else 0.4) & (self.errors < self._allowed)

    @cached_property
    def ample(self) -> Floats:
        """How many nodes each panel needs. It is infinite where that cannot be told."""
        rate = np.where(self._last, self._rate / _CAUTION, _USUAL_RATE)
        rate = np.maximum(np.minimum(rate, _USUAL_RATE), rate - _DOUBT * self._doubted)
        # No splitting helps where noise hides the decay, as on a sliver.
        is_known = self._is_trusted(0.4) | (self.is_at_noise & (self._last < _FEW_DEGREES))
        nodes = (self._last + (self.wanted - self._seen).clip(0) / rate) / 2 + 1
        ample: Floats = np.where(is_known, nodes, np.inf).max(axis=0)
        return ample

    @property
    def loads(self) -> Floats:
        """About in proportion to a panel's length, for a given function."""
        loads: Floats = np.where(self.wanted > 0, np.exp(-self._rate), 0).max(axis=0)
        return loads

    def troubles(self, columns: Indices) -> tuple[Floats, Mask, Mask]:
        """Where in [-1, 1] these are roughest, whether in a layer short of the first node, and if at a singularity."""
        lacking = np.where(self.suffices, -np.inf, (self.wanted - self._seen) / self._rate.clip(0.1) + self._last)
        at = np.argmax(np.where(self.is_at_noise, lacking - 1e3, lacking)[:, columns], axis=0), columns
        misfits, signed = (f[at[0], :, at[1]].T for f in (self._misfits, self._signed[:, -min(self.order - 2, 10) :]))
        excess = np.maximum(*misfits) / np.maximum(self._tail[at], self._noise[at])
        # A singularity over cos θ makes them oscillate as cos kθ.
        even = signed * np.exp(np.outer(np.arange(len(signed)), self._rate[at].clip(max=2)) - self._bottom[at])
        places = 2 * (even[1:] * even[:-1]).sum(axis=0) / (even[1:] ** 2 + even[:-1] ** 2).sum(axis=0)
        places = np.where(excess > 3, np.sign(misfits[1] - misfits[0]), np.nan_to_num(places))
        return places, excess > 1000, self._is_slowing[at] & ~(excess > 3)
