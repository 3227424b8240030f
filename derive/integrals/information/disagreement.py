"""The mean Δ between two draws from each of many posteriors on nodes."""

import math
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, fmpz_mat

from derive.integrals.information.basis import Basis
from derive.integrals.information.channel import Channel, Rows
from derive.integrals.information.posteriors import Block
from numeric.arithmetic import Floats, Indices, Numbers
from numeric.effort import OutOfReach

_CENTRE, _OPPOSITE, _THETA = (sp.Symbol(f"basis {name}", real=True) for name in ("centre", "opposite", "theta"))
_MOST_TERMS = 400


def _whole(x: Any) -> Any:
    return x.mid().floor().unique_fmpz() if isinstance(x, arb) else int(x)


class Disagreement:
    """Shared nodes have a matrix of distances, in fixed point. A narrow posterior has a few terms of a `Basis`."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self._work, self._numbers = channel, channel.work, channel.work.numbers
        self._nats = channel.work.nats + math.log(channel.m)
        self._bits = math.ceil((self._nats + 10) / math.log(2))
        self._distances: dict[object, fmpz_mat] = {}
        self._basis = Basis(channel.kind, channel.count, _CENTRE, _OPPOSITE, _THETA)

    def of(self, rows: Rows, blocks: list[Block], evidence: Numbers, log_shares: Floats) -> Numbers:
        """For each row. One whose share of all statistics is small needs fewer digits."""
        narrow = np.zeros(len(evidence), dtype=bool)
        for block in blocks:
            narrow[block.rows] |= block.name is None
        found = np.tile(self._numbers.constant(0), len(evidence))
        for chosen in (narrow, ~narrow):
            parts = [_posterior(block, kept, evidence) for block in blocks if (kept := chosen[block.rows]).any()]
            if parts:
                found += (
                    self._by_basis(rows, parts, log_shares) if chosen is narrow else self._by_pairs(parts, log_shares)
                )
        return found

    def _fixed(self, x: Numbers) -> Numbers:
        self._work.spend(20, 5 * x.size)
        whole: Numbers = np.frompyfunc(_whole, 1, 1)(x * self._numbers.rational(2**self._bits, 1))
        return whole

    def _by_pairs(self, blocks: list[Block], log_shares: Floats) -> Numbers:
        totals = np.zeros(len(log_shares), dtype=object)
        blocks = sorted(blocks, key=lambda block: block.name or ())
        fixed = [self._fixed(block.weights) for block in blocks]
        logs = np.full((len(blocks), len(totals)), -np.inf)
        for own, block in zip(logs, blocks, strict=True):
            own[block.rows] = self._work.logs(block.weights.sum(axis=1))
        for i, j in combinations_with_replacement(range(len(blocks)), 2):
            if not len(rows := np.flatnonzero(logs[i] + logs[j] + log_shares > -self._work.nats - 6)):
                continue
            first, second = (fixed[k][np.searchsorted(blocks[k].rows, rows)] for k in (i, j))
            means = fmpz_mat(first.tolist()) * self._between(blocks[i], blocks[j])
            self._work.spend(60 + second.size * (1 + first.shape[1] / 60), 0)
            products = np.array(means.entries(), dtype=object).reshape(second.shape) * second
            totals[rows] += products.sum(axis=1) * (1 if i == j else 2)
        return np.concatenate([self._numbers.rational(int(total), 8**self._bits) for total in totals])

    def _between(self, first: Block, second: Block) -> fmpz_mat:
        if (key := (first.name, second.name)) not in self._distances:
            distances = self._channel.distances(first.points[:, None], second.points)
            if not self._numbers.finite(distances).all():
                raise OutOfReach("a distance has no value at some point")
            self._distances[key] = fmpz_mat(self._fixed(distances).tolist())
        return self._distances[key]

    def _by_basis(self, rows: Rows, blocks: list[Block], log_shares: Floats) -> Numbers:
        """2Δ̄ − Δ̄² − Σ ⟨φ_k⟩², where Δ̄ is the mean distance from the best fit."""
        basis, zeros = self._basis, np.tile(self._numbers.constant(0), len(log_shares))
        gap, terms, ratios, sizes = zeros.copy(), [], [], []
        for block in blocks:
            fit, shape = rows.fit[block.rows][:, None], block.weights.shape
            columns = {_CENTRE: fit.theta, _OPPOSITE: fit.opposite, _THETA: block.points.theta}
            at = {symbol: np.broadcast_to(x, shape).ravel() for symbol, x in columns.items()}
            found = self._work.values([basis.distance, basis.ratio], at)
            distance, ratio = (x.reshape(shape) for x in found)
            gap[block.rows] += (block.weights * distance).sum(axis=1)
            terms.append(block.weights * (1 - distance))
            ratios.append(ratio)
            sizes.append((self._work.logs(block.weights) + log_shares[block.rows, None] / 2, self._work.logs(ratio)))
        total: Numbers = gap * (2 - gap)
        ways = sp.S.One
        for k in range(_MOST_TERMS):
            ways *= basis.growth(k)
            if ways == 0 or self._log_rest(sizes, ways, k + 1) < -self._nats:
                return total
            mean = zeros.copy()
            for i, block in enumerate(blocks):
                terms[i] = terms[i] * ratios[i]
                mean[block.rows] += terms[i].sum(axis=1)
                self._work.spend(30, 2 * terms[i].size)
            total = total - self._work.number(ways) * mean * mean
        raise OutOfReach("the Gibbs error needs too many terms")

    def _log_rest(self, sizes: list[tuple[Floats, Floats]], ways: sp.Expr, k: int) -> float:
        """The terms from k on are at most the squared mean of their norm, which `Basis.rest` bounds."""
        level = float(sp.log(ways, evaluate=False))
        level = max(level, 0) if self._channel.kind in ("gamma", "negative binomial") else level
        means = (
            np.logaddexp.reduce(logs + np.minimum(level / 2 + k * ratio, 0), axis=1).max() for logs, ratio in sizes
        )
        return 2 * float(np.logaddexp.reduce(list(means)))


def _posterior(block: Block, kept: Indices, evidence: Numbers) -> Block:
    rows = block.rows[kept]
    points = block.points if block.name else block.points[kept]
    return Block(rows, points, block.energy[kept], block.weights[kept] / evidence[rows, None], block.name)
