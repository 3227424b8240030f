"""The range of a multiple integral as a box, each side of which is sampled finely towards its cuts."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from numeric.arithmetic import Floats, Indices, Mask, Numbers
from numeric.cuts import Cuts
from numeric.frames import Frame
from numeric.landscape import Uncharted
from numeric.narrowness import narrowness
from numeric.problem import Axis, Problem
from numeric.stable import stabilised
from numeric.switches import Switches, irreducible, landmarks, spikes, switches

_DEPTHS = np.array([9.0, 10, 12, 14, 16, 20, 24])


class Place(NamedTuple):
    """The point at the distance exp(log_t) from a cut, on its left (-1) or its right (1)."""

    cut: int
    side: int = 1
    log_t: float = -math.inf


class Block:
    """A problem whose limits are constants. Its `kinks` and `marks` are as in `Problem.switches`."""

    def __init__(self, problem: Problem, constants: dict[sp.Symbol, sp.Expr]) -> None:
        if problem.average or any(axis.atoms for axis in problem.axes):
            raise Uncharted
        change, self._narrowness = dict(constants), narrowness(problem.at(constants))
        self.axes = [_straightened(axis, change) for axis in problem.axes]
        self.variables = tuple(axis.variable for axis in self.axes)
        potential, densities = problem.potential.xreplace(change), [axis.density for axis in self.axes]
        self.potential, self.densities = stabilised(potential), [stabilised(density) for density in densities]
        self.kinks = switches(potential) + sum((switches(f) + spikes(f) for f in densities), ())
        marks = tuple(mark if mark in self.variables else mark.xreplace(change) for mark in problem.marks)
        self.marks = irreducible(marks) + sum(map(landmarks, densities), ())
        # Where a law's arguments are linear in the parameters, every valley leads to the origin.
        self.radial = problem.centred and bool(self.oblique(marks)) and all(map(_is_linear, marks))

    def cuts(self, root: Frame, j: int) -> tuple[Numbers, list[bool]]:
        """Those of axis j with its ends, and whether the integrand may be singular at each."""
        axis = self.axes[j]
        kinks, marks = (tuple(f for f in fs if f.free_symbols == {axis.variable}) for fs in (self.kinks, self.marks))
        cuts = Cuts(root, axis.variable, axis.low, axis.high, axis.reach, prior=True)
        exact = cuts.of(kinks + marks, anchor=True)[0]
        points, hard = map(root.arithmetic.floats, (exact, cuts.of(kinks)[0]))
        if math.log(np.diff(points[np.isfinite(points)]).max(initial=1)) + self._narrowness > _DEPTHS[-1]:
            raise Uncharted
        distinct = np.concatenate([[True], ~np.isclose(points[1:], points[:-1], rtol=1e-15, atol=0)])
        singular = [bool(np.isclose(hard, point, rtol=1e-15, atol=0).any()) for point in points[distinct]]
        return exact[distinct], singular

    def oblique(self, functions: Switches) -> list[sp.Expr]:
        """Those that vanish on something other than planes across one axis."""
        return [f for f in dict.fromkeys(functions) if len(f.free_symbols) > 1]


def _is_linear(f: sp.Expr) -> bool:
    return all(term.as_independent(*f.free_symbols)[1].is_Symbol for term in sp.Add.make_args(sp.expand_mul(f)))


def _straightened(axis: Axis, change: dict[sp.Symbol, sp.Expr]) -> Axis:
    """With constant limits, and still its origin where the earlier axes have theirs. The change is noted."""
    x, low, high = axis.variable, axis.low.xreplace(change), axis.high.xreplace(change)
    origin = dict.fromkeys(low.free_symbols | high.free_symbols, sp.S.Zero)
    first, last, stretch = low.xreplace(origin), high.xreplace(origin), sp.S.One
    if origin and first.is_finite and last.is_finite and first != last:
        stretch = (high - low) / (last - first)
        change[x] = sp.expand_mul(low - first * stretch) + x * stretch
    elif origin and {-first, last} & {sp.oo} and (first.is_finite or last.is_finite):
        change[x] = x + (low - first if first.is_finite else high - last)
    elif origin:
        raise Uncharted
    return replace(axis, low=first, high=last, density=axis.density.xreplace(change) * stretch)


@dataclass(frozen=True)
class Ruler:
    """The samples of one axis from left to right. Each is a `Place`, and stands for a width exp(log_width)."""

    cuts: Floats
    singular: list[bool]
    cut: Indices
    side: Indices
    log_t: Floats
    log_width: Floats

    @classmethod
    def across(cls, cuts: Floats, singular: list[bool], reach: float, step: float) -> "Ruler":
        half = np.concatenate([np.arange(step / 2, 8.01, step), _DEPTHS])
        y = np.concatenate([-half[::-1], half])
        log_dy, parts = np.log(np.gradient(y)), []
        for i, (a, b) in enumerate(zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True)):
            if math.isinf(b - a):
                # Past `reach` the prior is nil, so one sample there is enough.
                used = np.arange(len(y))[: np.searchsorted(y, math.log(reach + min(abs(a), abs(b)))) + 1]
                cut, side = (i, 1) if b == math.inf else (i + 1, -1)
                used = used[::side]
                parts.append((np.full(len(used), cut), np.full(len(used), side), y[used], (y + log_dy)[used]))
            elif b - a < 1e-4 * max(abs(a), abs(b)):
                raise Uncharted
            else:
                shrink = np.log1p(np.exp(-np.abs(y)))
                log_t = math.log(b - a) - np.abs(y) - shrink
                parts.append((i + (y > 0), np.where(y > 0, -1, 1), log_t, log_t - shrink + log_dy))
        if not parts:
            raise Uncharted
        return cls(cuts, singular, *(np.concatenate(column) for column in zip(*parts, strict=True)))

    def __len__(self) -> int:
        return len(self.cut)

    @property
    def panel(self) -> Indices:
        panel: Indices = self.cut - (self.side < 0)
        return panel

    def offsets(self, origin: float = 0.0) -> Floats:
        offsets: Floats = self.cuts[self.cut] - origin + self.side * np.exp(self.log_t)
        return offsets

    def place(self, i: int) -> Place:
        return Place(int(self.cut[i]), int(self.side[i]), float(self.log_t[i]))

    def places(self) -> list[Place]:
        return [self.place(i) for i in range(len(self))]

    def log_span(self, cut: int, side: int) -> float:
        """ln of the length of the panel on one side of a cut. A half-line counts as 1."""
        span = abs(self.cuts[cut + side] - self.cuts[cut])
        return math.log(span) if span < math.inf else 0.0

    def ends(self) -> tuple[Mask, Mask]:
        """The first sample of each panel, and the last."""
        change = np.diff(self.panel) != 0
        return np.concatenate([[True], change]), np.concatenate([change, [True]])


def located(root: Frame, cuts: Numbers, places: list[Place]) -> Numbers:
    arithmetic = root.arithmetic
    exp, number = arithmetic.scalar("exp"), arithmetic.scalar("number")
    points: list[Any] = [
        cuts[cut] + side * exp(number(log_t)) if log_t > -math.inf else cuts[cut] for cut, side, log_t in places
    ]
    return arithmetic.centres(np.array(points, dtype=object))
