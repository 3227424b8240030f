"""The lines along one variable: where they are cut, how far they are followed, and the prior on them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Floats, Indices, Mask
from numeric.cuts import Cuts
from numeric.effort import Unresolved
from numeric.frames import Frame
from numeric.lines.overflow import mended
from numeric.lines.panels import NO_CUT, OWN_ENDS, Panels
from numeric.paired import in_pairs
from numeric.pairs import Pairs, chosen
from numeric.problem import Axis, Problem
from numeric.scatter import MOST_NOISE, rounding_of, unit_of
from numeric.stable import stabilised, tamed
from numeric.switches import (
    Switches,
    derivative,
    factored,
    irreducible,
    landmarks,
    projected,
    solutions,
    spikes,
    switches,
)

_HIGHEST_ROOT = 10
_MOST_ALGEBRA = 6000
"""The functions of a range times their operations. Each pair of them must be solved."""
_STRIDE = 1.4
_DISTANCE = sp.Dummy("d", positive=True)


class Range:
    """Cuts 0 and 1 are its own ends. The others are the zeros of the `kinks`, and then of the `marks`."""

    def __init__(self, axis: Axis, outer: Sequence[Axis], kinks: Switches, marks: Switches) -> None:
        x = self.variable = axis.variable
        self.variables = (*(other.variable for other in outer), x)
        self._axis, self.unit, self.density = axis, unit_of(axis), tamed(stabilised(axis.density))
        self.noise = rounding_of(axis, self.density)
        if self.noise > MOST_NOISE:
            raise Unresolved("doubles lose the prior")
        self._kinks = [f for f in kinks if f.has(x)]
        self._functions = list(dict.fromkeys([*self._kinks, *(f for f in marks if f.has(x))]))
        self._roots = np.array([[_root_at(axis.density, x, end)] for end in axis.ends])
        # Beside a root of the prior, x itself cannot hold the distance.
        self._near = [
            tamed(stabilised(axis.density.xreplace({x: end + way * _DISTANCE}))) if root > 1 else sp.S.Zero
            for end, way, root in zip(axis.ends, (1, -1), self._roots[:, 0], strict=True)
        ]

    def pieces(self, frame: Frame, floors: Floats, order: int) -> Panels:
        """Of a line through each point of the frame. Less than its floor of the prior's mass is left out."""
        low, high = self._ends(frame, floors)
        places, names = [low, high], [NO_CUT if end.is_infinite else k for k, end in enumerate(self._axis.ends)]
        for name, zeros in enumerate(self._zeros(frame, float(np.abs([low, high]).max()) + self.unit), 2):
            for x in zeros.T[1:-1]:
                # Of cuts that coincide, the first is kept: an end before a kink, and that before a mark.
                is_new = (x > low) & (x < high) & (np.abs(places - x).min(axis=0) > 1e-14 * (np.abs(x) + self.unit))
                if is_new.any():
                    places, names = [*places, np.where(is_new, x, np.inf)], [*names, name]
        table = np.stack(places, axis=1)
        table, cuts = np.sort(table, axis=1), np.array(names)[np.argsort(table, axis=1)]
        line, k = np.nonzero(np.isfinite(table[:, 1:]) & (high > low)[:, None])
        at, ones = line * len(names) + k + OWN_ENDS, np.ones(len(line), dtype=np.intp)
        pieces = Panels(line, table.take(at), cuts.take(at), ones, order * ones)
        if (is_whole := np.logical_and(*self.rooted(pieces))).any():
            pieces = Panels.joined([pieces[~is_whole], pieces[is_whole].split(np.full(is_whole.sum(), 0.5))])
        roots = np.where(self.rooted(pieces), self._roots, 1)
        return replace(pieces, power=np.where(roots[1] > 1, -roots[1], roots[0]))

    def _zeros(self, frame: Frame, reach: float) -> list[Floats]:
        """For each function, a row for each line. The outermost functions swell, and their rounding would oscillate."""
        with (arithmetic := Arb(128) if len(self.variables) == 1 else frame.arithmetic).scope():
            lines = frame if arithmetic is frame.arithmetic else frame.take(np.arange(frame.size), arithmetic)
            finder = Cuts(lines, self.variable, self._axis.low, self._axis.high, reach)
            return [arithmetic.floats(finder.of((f,))) for f in self._functions]

    def _ends(self, frame: Frame, floors: Floats) -> list[Floats]:
        ends = [frame.values(end) for end in self._axis.ends]
        if not (self._axis.low.is_infinite or self._axis.high.is_infinite):
            return ends
        known = Cuts(frame, self.variable, *self._axis.ends).of((self.variable, *landmarks(self._axis.density)))
        known = np.where(np.isfinite(known), known, np.nan)
        for k, (way, outermost) in enumerate(((-1, np.nanmin), (1, np.nanmax))):
            if self._axis.ends[k].is_infinite:
                ends[k] = self._far_end(frame, floors, outermost(known, axis=1), way)
        return ends

    def _far_end(self, frame: Frame, floors: Floats, start: Floats, way: int) -> Floats:
        """The first of ever longer strides from the prior's last bump at which it is falling and has no mass left."""
        end, rows, before, reach = start.copy(), np.arange(frame.size), np.zeros(frame.size), self.unit
        while len(rows) and reach < 1e100:
            end[rows] = start[rows] + way * reach
            mass = reach * mended(frame.child({self.variable: end[rows]}, rows, frame.nats[rows]), [self.density])[0]
            going = (mass > floors[rows]) | (mass > 0.8 * before)
            rows, before, reach = rows[going], mass[going], reach * _STRIDE
        return end

    def rooted(self, panels: Panels) -> Mask:
        """Which ends of each lie at a root of the prior."""
        rooted: Mask = (panels.cuts == OWN_ENDS) & (self._roots > 1)
        return rooted

    def is_kink(self, cuts: Indices) -> Mask:
        """Or an end of the range."""
        is_kink: Mask = (cuts >= 0) & (cuts < 2 + len(self._kinks))
        return is_kink

    def rough_density(self, frame: Frame, nodes: Frame, panels: Panels, s: Floats) -> Floats:
        """A column for each panel. The frame of their `nodes` descends from that of the lines."""
        density = mended(nodes, [self.density]).reshape(len(s), -1)
        for k, rooted in enumerate(self.rooted(panels)):
            if rooted.any():
                distances = np.outer(np.abs(s - k).clip(1e-9) ** self._roots[k], panels.spans[rooted]).ravel()
                rows = np.tile(panels.line[rooted], len(s))
                near = frame.child({_DISTANCE: distances}, rows, frame.nats[rows])
                density[:, rooted] = mended(near, [self._near[k]]).reshape(len(s), -1)
        return density

    def exact_ends(self, root: Frame, outer: Pairs, panels: Panels) -> Pairs:
        """`outer` has a column for each line. A kink that is out by a double's rounding would show."""
        ends = Pairs.exactly(panels.ends)
        for cut in np.unique(panels.cuts[self.is_kink(panels.cuts)]):
            at = np.nonzero(panels.cuts == cut)
            x = ends[at]
            points, variables = Pairs.joined([outer[:, panels.line[at[1]]], x[None]], 0), self.variables
            if cut < 2:
                x = in_pairs(root, variables, [self._axis.ends[cut]], points)[0]
            else:
                f = in_pairs(root, variables, [kink := self._kinks[cut - 2], derivative(kink, self.variable)], points)
                step = f[0].high / f[1].high
                # A turning point is a cut too, but need not be exact.
                is_zero = np.abs(step) < 1e-10 * (np.abs(x.high) + self.unit)
                x = x - Pairs.exactly(np.where(is_zero, step, 0))[0]
            ends.high[at], ends.low[at] = x.parts
        return ends

    def exact_density(self, root: Frame, points: Pairs, distances: Pairs, rooted: Mask) -> Pairs:
        """At the columns of `points`. Those of a rooted panel lie at these distances from the root."""
        density = in_pairs(root, self.variables, [self.density], points)[0]
        for near, is_near in zip(self._near, rooted, strict=True):
            if is_near.any():
                own = Pairs.joined([points[:-1], distances[None]], 0)
                density = chosen(is_near, in_pairs(root, (*self.variables[:-1], _DISTANCE), [near], own)[0], density)
        return density


def ranges_of(problem: Problem, banks: Switches) -> list[Range]:
    """Outermost first. Where a valley meets another or an end, the next range has a mark but no kink."""
    ranges, kinks, marks = list[Range](), switches(problem.potential), irreducible(problem.marks)
    for j, axis in reversed(list(enumerate(problem.axes))):
        x, kinks = axis.variable, tuple(dict.fromkeys(kinks + switches(axis.density)))
        marks = tuple(dict.fromkeys(kinks + spikes(axis.density) + marks))
        own = (*marks, *landmarks(axis.density), *(f for f in banks if solutions(f, x)))
        ranges.insert(0, Range(axis, problem.axes[:j], kinks, own))
        if not j:
            break
        if sum(f.has(x) for f in marks) * sp.count_ops([f for f in marks if f.has(x)]) > _MOST_ALGEBRA:
            raise Unresolved("the cuts are too many to be followed")
        kinks, marks = projected(kinks, x, axis.ends, near=False), projected(marks, x, axis.ends)
        banks = tuple(f for f in banks if not f.has(x))
    return ranges


def _root_at(density: sp.Expr, x: sp.Symbol, end: sp.Expr) -> int:
    """The power of the distance from this end in which the density is smooth there, or nearly so."""
    order = 1
    for node in density.atoms(sp.Pow, sp.log) if end.is_finite is not False else ():
        base, exponent = node.args if node.is_Pow else (node.args[0], sp.pi)
        if base.has(x) and not exponent.is_Integer and factored(base.xreplace({x: end})) == 0:
            order = math.lcm(order, exponent.q if exponent.is_Rational else _HIGHEST_ROOT)
    return min(order, _HIGHEST_ROOT)
