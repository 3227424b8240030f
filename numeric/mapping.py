"""Sampling a block for its terrain: in doubles wherever they are accurate, and far more finely beside its zeros."""

import math
from collections import defaultdict
from functools import reduce
from itertools import product

import numpy as np
import sympy as sp

from numeric.arithmetic import Arithmetic, Double, Floats, Mask
from numeric.effort import Budget
from numeric.evaluate import frame_at
from numeric.frames import Frame
from numeric.inert import nesting
from numeric.landscape import Uncharted
from numeric.potential import Potential
from numeric.products import along, axis_frame, slabs
from numeric.rulers import Block, Place, Ruler, located
from numeric.terrain import Terrain
from numeric.zeros import Zero, zeros_at

_MOST_CORNERS = 64
_WORK = 20e6


def terrain_of(block: Block, kind: type[Arithmetic]) -> Terrain:
    return _Mapper(block, kind).terrain()


def in_doubles(block: Block, axes: list[Floats], kept: Mask, log_m: float, nats: float, budget: Budget) -> Floats:
    """U at the `kept` points of a product, to exp(-nats) of itself or of 1/m. At the others it is infinite."""
    m = sp.Integer(10) ** math.ceil(log_m / math.log(10))
    potential, u = Potential(block.potential, m, block.variables, sp.S.One), np.full(kept.shape, np.inf)
    with (doubles := Double()).scope():
        root = frame_at(doubles, [{}], nats, 40, budget)
        frames = [axis_frame(root, {x: values}) for x, values in zip(block.variables, axes, strict=True)]
        for frame, at in slabs(root, frames, kept):
            u[at] = potential.energy(frame) / float(m)
    return u


class _Mapper:
    def __init__(self, block: Block, kind: type[Arithmetic]) -> None:
        self._block, self._budget, self._costly = block, Budget(_WORK), nesting(block.potential) > 0
        self._fine, self._log_floor = kind(1024), -46.0 if self._costly else -100.0
        with self._fine.scope():
            self._root = frame_at(self._fine, [{}], 24, 160, self._budget)
            self._cuts, singular = zip(*(block.cuts(self._root, j) for j in range(len(block.axes))), strict=True)
            columns = list(zip(map(self._fine.floats, self._cuts), singular, block.axes, strict=True))
        for step in (0.25, 0.5, 1.0):
            self._rulers = [Ruler.across(cuts, hard, axis.reach, step) for cuts, hard, axis in columns]
            if math.prod(map(len, self._rulers)) < (8e3 if self._costly else 1.2e6):
                return
        raise Uncharted

    def terrain(self) -> Terrain:
        block, offsets = self._block, [ruler.offsets() for ruler in self._rulers]
        with np.errstate(all="ignore"):
            log_prior = self._log_prior()
            live = log_prior > -np.inf
            if any(min(f.max(), -f.min()) > 1e-13 for f in self._on_grid(block.oblique(block.kinks), live)):
                raise Uncharted
            log_u = np.log(in_doubles(block, offsets, live, -self._log_floor, 3, self._budget).clip(0))
            self._refuse_plateau(log_u, log_prior)
            noise = math.exp(self._log_floor), 0.02 if self._costly else 1e-10
            return Terrain(self._rulers, log_u, log_prior, self._zeros(log_u), noise, block.radial)

    def _log_prior(self) -> Floats:
        """In multiple precision, since a density may be far too small for doubles."""
        block, count, arithmetic = self._block, len(self._rulers), type(self._fine)(128)
        with arithmetic.scope():
            root, parts = frame_at(arithmetic, [{}], 5, 40, self._budget), []
            columns = zip(block.variables, self._cuts, self._rulers, strict=True)
            frames = [axis_frame(root, {x: located(root, cuts, ruler.places())}) for x, cuts, ruler in columns]
            for j, density in enumerate(block.densities):
                used = [i for i, x in enumerate(block.variables) if i == j or density.has(x)]
                logs = np.zeros([len(self._rulers[i]) for i in used])
                for frame, at in slabs(root, [frames[i] for i in used], logs == 0):
                    logs[at] = arithmetic.log_abs(frame.values(density))
                far = np.abs(self._rulers[j].offsets()) > block.axes[j].reach
                logs = logs.reshape([len(ruler) if i in used else 1 for i, ruler in enumerate(self._rulers)])
                parts.append(np.where(along(far, j, count), -np.inf, logs))
        total: Floats = reduce(np.add, parts)
        if np.isnan(total).any():
            raise Uncharted
        return total

    def _on_grid(self, functions: list[sp.Expr], kept: Mask) -> list[Floats]:
        root = frame_at(Double(), [{}], 5, 40, self._budget)
        axes = [axis_frame(root, {x: r.offsets()}) for x, r in zip(self._block.variables, self._rulers, strict=True)]
        return [np.concatenate([frame.values(f) for frame, _ in slabs(root, axes, kept)]) for f in functions]

    def _refuse_plateau(self, log_u: Floats, log_prior: Floats) -> None:
        """Curved marks can meet in a second zero off the cuts, which would not show where U has levelled out."""
        block = self._block
        if all(mark.is_polynomial() and sp.total_degree(mark) == 1 for mark in block.oblique(block.marks)):
            return
        widths = (along(ruler.log_width, j, log_u.ndim) for j, ruler in enumerate(self._rulers))
        weights = np.exp(reduce(np.add, widths, log_prior))
        if weights[log_u > log_u[log_u < np.inf].max(initial=-np.inf) - 0.02].sum() > 0.1 * weights.sum():
            raise Uncharted

    def _zeros(self, log_u: Floats) -> list[Zero]:
        ends = []
        for ruler in self._rulers:
            first, last = ruler.ends()
            ends.append(np.flatnonzero((first & (ruler.side > 0)) | (last & (ruler.side < 0))).tolist())
        corners = defaultdict[tuple[int, ...], list[tuple[int, ...]]](list)
        for at in product(*ends):
            cut, side, _ = zip(*(ruler.place(i) for ruler, i in zip(self._rulers, at, strict=True)), strict=True)
            if log_u[at] < max(log_u[tuple(np.add(at, np.multiply(side, 4)))] - 2, self._log_floor):
                corners[cut].append(side)
        if sum(map(len, corners.values())) > _MOST_CORNERS:
            return []
        with self._fine.scope():
            return [zero for cut, sides in corners.items() for zero in zeros_at(cut, sides, self._rulers, self._probe)]

    def _probe(self, points: list[list[Place]]) -> tuple[Floats, Floats]:
        block, columns = self._block, zip(self._cuts, zip(*points, strict=True), strict=True)
        places = (located(self._root, cuts, list(column)) for cuts, column in columns)
        frame: Frame = axis_frame(self._root, dict(zip(block.variables, places, strict=True)))
        frame.ceiling = 200
        u, prior = frame.values(block.potential), reduce(np.multiply, map(frame.values, block.densities))
        return self._fine.log_abs(u), self._fine.log_abs(prior)
