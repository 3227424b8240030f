"""The fewest functions t = φ(x) through which the potential depends on x. Its valley is where they all vanish."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import combinations

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Floats, Numbers
from numeric.cells.weights import Weight
from numeric.effort import Budget
from numeric.evaluate import frame_at, roughly
from numeric.problem import Problem
from numeric.products import axis_frame
from numeric.scatter import scattered
from numeric.stable import stabilised
from numeric.substitution import level_of
from numeric.switches import singular

_RAYS = 96
_SCATTERED = 20_000
_LOWEST = 30
_BROADEST = 100
_T = sp.Dummy("s", real=True), sp.Dummy("t", real=True)


@dataclass(frozen=True)
class Window:
    """A row for each form, with a low and a high end. These may be too small for the doubles of `bounds`.

    Each is so many `breadths` of the valley's core wide. Beyond it the weight is below exp(-nats).
    """

    ends: Numbers
    bounds: Floats
    log_widths: Floats
    breadths: Floats
    nats: float


class Combinations:
    """`forms` come from the problem's marks or formula. Unless the valley is a ridge, they are the variables."""

    def __init__(self, problem: Problem) -> None:
        self._variables = tuple(axis.variable for axis in problem.axes)
        self._potential, self._points = stabilised(problem.potential), scattered(problem.axes, _SCATTERED)
        own = (mark for mark in problem.marks if mark.free_symbols and mark.free_symbols <= set(self._variables))
        marks = sorted(dict.fromkeys([*own, *self._variables]), key=lambda mark: mark.is_Symbol)[:12]
        marks += _chances(problem.potential)[:4]
        # Far out U may have levelled off, and close in a term of higher order is too small to see.
        near = self._points[:, :12] * np.tile([0.5, 0.1, 1e-2, 1e-4, 1e-6, 1e-9], 2)
        gradients = {f: self._gradients(f, near) for f in (self._potential, *marks)}

        def rank(functions: tuple[sp.Expr, ...]) -> int:
            rows = np.stack([gradients[f] for f in functions], axis=1)
            rows = np.nan_to_num(rows / np.abs(rows).max(axis=2, keepdims=True))
            return int(np.linalg.matrix_rank(rows, 1e-12).max())

        sets = (chosen for size in range(len(self._variables)) for chosen in combinations(marks, size + 1))
        self.forms = next((f for f in sets if rank(f) == len(f) == rank((*f, self._potential))), self._variables)
        self._jacobian = np.nan_to_num(np.concatenate([self._gradients(f, 0 * near[:, :1]) for f in self.forms]))

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.pinv(self._jacobian)

    @cached_property
    def _heights(self) -> Floats:
        return roughly(self._potential, dict(zip(self._variables, self._points, strict=True)))

    @cached_property
    def _in_forms(self) -> sp.Expr | None:
        """U as a formula in `_T`, if its own shows one. Rays can then run straight through the values of the forms."""
        point = dict(zip(self._variables, map(sp.Rational, self._points[:, 0]), strict=True))
        origin, x = dict.fromkeys(self._variables, sp.S.Zero), self._points[:, :24]

        def rewritten(node: sp.Basic) -> sp.Basic:
            for t, form in zip(_T, self.forms, strict=False):
                is_like = isinstance(node, sp.Expr) and node.free_symbols == form.free_symbols
                if is_like and (start := node.xreplace(origin)).is_finite:
                    own, level = self._at(arithmetic, arithmetic.numbers(x), (node - start, form))
                    gaps, sizes = own[1:] * level[0] - own[0] * level[1:], own[1:] * level[0]
                    if level[0] != 0 and (arithmetic.log_abs(gaps) <= arithmetic.log_abs(sizes) - 100).all():
                        return start + t * ((node - start) / form).xreplace(point)
            return node.func(*map(rewritten, node.args)) if node.free_symbols and node.args else node

        with (arithmetic := Arb(400)).scope():
            found = rewritten(self._potential)
        return None if found.has(*self._variables) else found

    def window(self, weight: Weight, nats: float) -> Window | None:
        """There is none if it would be far wider than the valley's core."""
        if not self._has_one_valley:
            return None
        levels = weight.level(nats), sp.Min(3 / weight.m, sp.Rational(1, 3))
        wide, core = (self._on_rays(level, weight.log_m) for level in levels)
        breadths = np.exp(_log_widths(wide) - _log_widths(core))
        window = Window(wide, wide.astype(float), _log_widths(wide), breadths, nats)
        return window if breadths.max() < _BROADEST else None

    @cached_property
    def _has_one_valley(self) -> bool:
        """Whether it is a ridge through the origin, and U is low at no point that lies well away from it."""
        with (arithmetic := Arb(400)).scope():
            at_origin = self._at(
                arithmetic, arithmetic.numbers(0 * self._points[:, :1]), (self._potential, *self.forms)
            )
            if len(self.forms) == len(self._variables) or not (arithmetic.log_abs(at_origin[:, 0]) < -200).all():
                return False
        lowest = np.argsort(self._heights)[:_LOWEST]
        if not 0 < (level := self._heights[lowest[-1]]) < math.inf:
            return False
        low, high = self._on_rays(sp.Rational(1.2 * level), max(-math.log(level), 0)).astype(float).T
        columns = dict(zip(self._variables, self._points[:, lowest], strict=True))
        t = np.stack([roughly(f, columns) for f in self.forms], axis=1)
        return bool(((t >= 2 * low - high) & (t <= 2 * high - low)).all())

    def _on_rays(self, level: sp.Expr, log_m: float) -> Numbers:
        """From the places where rays leave the valley. Across two forms, they fan out to suit the ends found first."""
        count, depth = len(self.forms), 60 + 2 * log_m
        turns = np.linspace(0, 2 * np.pi, _RAYS if count > 1 else 2, endpoint=False)
        fan = np.stack([np.cos(turns), np.sin(turns)])[:count].round(12)
        with (arithmetic := Arb(math.ceil(1.5 * depth) + 64)).scope():
            ends, shape = np.tile(arithmetic.constant(0), (count, 2)), np.ones(count)
            top = frame_at(arithmetic, [{}], 20, 60, Budget()).exact(level)
            for _ in range(2 * count - 1):
                rays = np.hstack([self._inverse @ (shape[:, None] * fan), self._points[:, :16] / 1e3])
                # Where one form's window is far the narrower, a straight ray would leave that by the form's curvature.
                aims = np.hstack([shape[:, None] * fan, self._jacobian @ rays[:, len(turns) :]])
                along = partial(self._along, arithmetic, rays, aims, (shape.min() < 0.02) * min(2 + int(log_m / 60), 9))
                inner, outer = np.full(rays.shape[1], -depth), np.full(rays.shape[1], 12.0)
                for _ in range(math.ceil(math.log2(depth)) + 9):
                    middle = (inner + outer) / 2
                    (u,) = along(middle, (self._potential,))
                    below = u < top
                    inner, outer = np.where(below, middle, inner), np.where(below, outer, middle)
                t = np.hstack([ends, along(inner, self.forms)])
                t = np.where(arithmetic.finite(t), t, arithmetic.constant(0))
                ends = np.stack([t.min(axis=1), t.max(axis=1)], axis=1)
                sizes = arithmetic.log_abs(ends[:, 1] - ends[:, 0])
                shape = np.nan_to_num(np.exp(sizes - sizes.max()))
            return arithmetic.centres(ends * arithmetic.constant(1.02))

    def _along(
        self, arithmetic: Arb, rays: Floats, aims: Floats, steps: int, logs: Floats, functions: tuple[sp.Expr, ...]
    ) -> Numbers:
        """At distances with these logarithms. So many Newton `steps` keep the forms to their `aims` times those."""
        distance = arithmetic.apply("exp", arithmetic.numbers(logs))
        x, wanted = (arithmetic.centres(arithmetic.numbers(f) * distance) for f in (rays, aims))
        if self._in_forms is not None:
            frame = axis_frame(frame_at(arithmetic, [{}], 20, 60, Budget()), dict(zip(_T, wanted, strict=False)))
            return wanted if functions == self.forms else arithmetic.centres(frame.values(self._in_forms))[None]
        for _ in range(steps):
            move = arithmetic.numbers(self._inverse) @ (self._at(arithmetic, x, self.forms) - wanted)
            x = arithmetic.centres(np.where(np.abs(move).max(axis=0) < np.abs(x).max(axis=0) / 8, x - move, x))
        return self._at(arithmetic, x, functions)

    def _at(self, arithmetic: Arb, x: Numbers, functions: tuple[sp.Expr, ...]) -> Numbers:
        frame = axis_frame(frame_at(arithmetic, [{}], 20, 60, Budget()), dict(zip(self._variables, x, strict=True)))
        return np.stack([arithmetic.centres(frame.values(f)) for f in functions])

    def _gradients(self, function: sp.Expr, points: Floats) -> Floats:
        """A row for each point. By differences, which any function has."""
        with (arithmetic := Arb(400)).scope():
            x, steps = arithmetic.numbers(points), arithmetic.numbers(2.0**-100 * np.eye(len(points)))
            values = [
                [self._at(arithmetic, x + way * step[:, None], (function,))[0] for way in (1, -1)] for step in steps
            ]
            changes = arithmetic.floats(np.stack([ahead - behind for ahead, behind in values], axis=1))
        return np.where(np.abs(changes).max(axis=1, keepdims=True) > 2.0**-320, changes, 0) * 2.0**99


def _chances(potential: sp.Expr) -> list[sp.Expr]:
    """The sums under its roots and logarithms, from their values at the origin. A mixture has no other marks."""
    inside = (f for node in sp.preorder_traversal(potential) for f in singular(node))
    sums = (f for f in inside if f.is_Add and len(f.free_symbols) > 1)
    return list(dict.fromkeys(f - level_of(f) for f in sums))


def _log_widths(ends: Numbers) -> Floats:
    with (arithmetic := Arb(128)).scope():
        return arithmetic.log_abs(ends[:, 1] - ends[:, 0])


combinations_of = lru_cache(maxsize=16)(Combinations)
