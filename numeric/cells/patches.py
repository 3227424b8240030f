"""The prior's range as boxes, each in coordinates that make the integrand analytic up to its faces."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from typing import Any

import numpy as np
import sympy as sp

from numeric.arithmetic import Arb, Double, Floats, Mask, Numbers
from numeric.cells.creases import between_creases, oblique_kinks, on_one_branch
from numeric.cuts import Cuts
from numeric.effort import Budget, Unresolved
from numeric.evaluate import exact, frame_at, roughly
from numeric.frames import Frame
from numeric.paired import in_pairs, is_paired
from numeric.pairs import Pairs
from numeric.plateau import mass_of
from numeric.problem import Axis, Problem
from numeric.products import axis_frame
from numeric.scatter import unit_of
from numeric.stable import stabilised
from numeric.switches import branching, derivative, factored, irreducible

BITS = 192
_HIGHEST_ROOT = 10
_SOFTENING = 4
_SCATTERED = np.array([0.113, 0.457, 0.239, 0.571, 0.031])
_OFF_CENTRE = 0.4711
"""A ridge often lies in a plane through the middle of a range, and must not lie in a face."""


@dataclass(frozen=True, eq=False)
class Patch:
    """The problem's functions in the `variables` of one box. The density includes their Jacobian.

    Each of the `floors` is a face on which a form vanishes: the form, the variable, and that variable's value.
    """

    variables: tuple[sp.Symbol, ...]
    potential: sp.Expr
    density: sp.Expr
    forms: tuple[sp.Expr, ...]
    floors: tuple[tuple[int, int, float], ...]

    @cached_property
    def slopes(self) -> tuple[tuple[sp.Expr, ...], ...]:
        return tuple(tuple(derivative(form, x) for x in self.variables) for form in self.forms)

    @cached_property
    def kinks(self) -> tuple[sp.Expr, ...]:
        """Those that run across the axes. The others are its faces."""
        return oblique_kinks((self.potential, self.density))

    def frame(self, root: Frame, x: Numbers) -> Frame:
        """At the points that are the columns of x."""
        return axis_frame(root, dict(zip(self.variables, x, strict=True)))

    def in_pairs(self, root: Frame, functions: Sequence[sp.Expr], x: Pairs) -> Pairs:
        """A row for each function. The root's arithmetic is Arb."""
        return in_pairs(root, self.variables, functions, x)


@dataclass(frozen=True, eq=False)
class Cell:
    """A box with a row of two `ends` for each variable. An endless side is looked at from one of its `units` on."""

    patch: Patch
    ends: Numbers
    units: Floats

    @cached_property
    def bounds(self) -> Floats:
        return self.ends.astype(float)

    @property
    def lengths(self) -> Floats:
        lengths: Floats = self.bounds[:, 1] - self.bounds[:, 0]
        return lengths

    @property
    def floors(self) -> dict[tuple[int, int], int]:
        """The form that vanishes on a face, by the face's variable and end."""
        floors = product(self.patch.floors, (0, 1))
        return {(j, end): form for (form, j, place), end in floors if self.bounds[j, end] == place}

    @property
    def mass(self) -> sp.Expr:
        """The prior's, as nested integrals."""
        limits = []
        for x, ends, bounds in zip(self.patch.variables, self.ends, self.bounds, strict=True):
            low, high = (
                exact(Arb(BITS).to_mpf(e)) if np.isfinite(b) else sp.S(b) for e, b in zip(ends, bounds, strict=True)
            )
            limits.append((x, low, high))
        return mass_of(self.patch.density, limits)

    def levels(self, form: sp.Expr) -> dict[sp.Expr, Any]:
        """The form's value at each kink that is a linear function of it. It needs the scope of `Arb(BITS)`."""
        if not self.patch.kinks:
            return {}
        arithmetic, levels = Arb(BITS), {}
        x = [self.places(j, np.roll(_SCATTERED, j)) for j in range(len(self.ends))]
        frame = self.patch.frame(frame_at(arithmetic, [{}], 20, 60, Budget()), arithmetic.numbers(np.array(x)))
        for kink in self.patch.kinks:
            t, f = frame.values(form), frame.values(kink)
            # Each chord of the graph of t against f meets f = 0 somewhere.
            meetings = arithmetic.centres((t[0] * f[1:] - t[1:] * f[0]) / (f[1:] - f[0]))
            if (arithmetic.log_abs(meetings - meetings[0]) < -80).all():
                levels[kink] = meetings[0] * int(arithmetic.log_size(meetings[0]) > -80)
        return levels

    def places(self, j: int, shares: Floats) -> Floats:
        """Along side j. On an endless one, the last is some 10⁴ times as far out as the cell starts."""
        low, high = map(float, self.bounds[j])
        if math.isfinite(high - low):
            return low + (high - low) * shares
        start, way = (low, 1) if math.isfinite(low) else (high, -1)
        return (start + way * max(abs(start), float(self.units[j])) * np.expm1(10 * shares))[::way]

    def halves(self, j: int) -> tuple["Cell", "Cell"]:
        (cut,) = self.places(j, np.array([_OFF_CENTRE if math.isfinite(self.lengths[j]) else 0.08]))
        if not min(np.abs(self.bounds[j] - cut)) > 1e-9 * abs(cut) + 1e-40:
            raise Unresolved("the integrand is singular at a point that matters")
        first, second = self.ends.copy(), self.ends.copy()
        first[j, 1] = second[j, 0] = Arb(BITS).constant(cut)[0]
        return replace(self, ends=first), replace(self, ends=second)


@dataclass(frozen=True)
class _Segment:
    """An axis's variable is `place`, as u runs from low to high."""

    u: sp.Symbol
    place: sp.Expr
    low: sp.Expr
    high: sp.Expr
    unit: float

    @property
    def reach(self) -> list[sp.Expr]:
        """The axis's own values at its two ends."""
        return [self.place.xreplace({self.u: end}) for end in (self.low, self.high)]


def first_cells(problem: Problem, forms: tuple[sp.Expr, ...], log_m: float) -> list[Cell]:
    """Call it in the scope of `Arb(BITS)`."""
    parts = (_straightened(axes, (problem.potential, *forms)) for axes in between_creases(problem.axes, forms))
    return [cell for axes, functions in parts for cell in _cells(axes, functions, log_m)]


def _cells(axes: list[Axis], functions: tuple[sp.Expr, ...], log_m: float) -> list[Cell]:
    """The functions are the potential and the forms."""
    root, prior = frame_at(Arb(BITS), [{}], 20, 60, Budget()), sp.Tuple(*(axis.density for axis in axes))
    whole, cells = sp.Tuple(*functions, prior), []
    roots = _Roots(axes, whole, prior, functions[0], log_m)
    for segments in product(*(list(_segments(root, axis, whole, roots)) for axis in axes)):
        moved = {axis.variable: segment.place for axis, segment in zip(axes, segments, strict=True)}
        rates = (sp.Abs(segment.place.diff(segment.u)) for segment in segments)
        ranges = {axis.variable: segment.reach for axis, segment in zip(axes, segments, strict=True)}
        density, *own = (on_one_branch(f, ranges).xreplace(moved) for f in (sp.Mul(*prior), *functions))
        density, potential, *own = map(stabilised, (sp.Mul(density, *rates), *own))
        patch = Patch(tuple(segment.u for segment in segments), potential, density, tuple(own), _floors(own, segments))
        if not all(is_paired(f, patch.variables) for f in (density, potential, *own, *sum(patch.slopes, ()))):
            raise Unresolved("the integrand is not a closed form")
        ends = np.array([[root.exact(end)[0] for end in (segment.low, segment.high)] for segment in segments])
        cells.append(Cell(patch, ends, np.array([segment.unit for segment in segments])))
    return cells


def _floors(forms: list[sp.Expr], segments: tuple[_Segment, ...]) -> tuple[tuple[int, int, float], ...]:
    faces = [(j, s.u, end) for j, s in enumerate(segments) for end in (s.low, s.high) if end.is_finite]
    meetings = product(enumerate(forms), faces)
    return tuple((i, j, float(end)) for (i, form), (j, u, end) in meetings if factored(form.xreplace({u: end})) == 0)


def _straightened(given: tuple[Axis, ...], functions: tuple[sp.Expr, ...]) -> tuple[list[Axis], tuple[sp.Expr, ...]]:
    """With a share of its range, or the distance from its one end, in place of a variable whose ends move."""
    axes: list[Axis] = []
    moved: dict[sp.Symbol, sp.Expr] = {}
    for axis in given:
        x, low, high = axis.variable, axis.low.xreplace(moved), axis.high.xreplace(moved)
        start, span = sp.S.Zero, sp.S.One
        if low.free_symbols or high.free_symbols:
            endless = (low == -sp.oo) - (high == sp.oo)
            start, span = high if endless > 0 else low, -endless or high - low
            low, high, moved[x] = sp.S.Zero, sp.oo if endless else sp.S.One, start + span * x
            span = sp.S.One if endless else span
        axes.append(Axis(x, low, high, axis.density.xreplace(moved) * span))
    return axes, tuple(f.xreplace(moved) for f in functions)


def _segments(root: Frame, axis: Axis, whole: sp.Basic, roots: "_Roots") -> Iterator[_Segment]:
    """Between kinks. Towards an end where a root vanishes, the variable is a power that undoes the root."""
    x, unit = axis.variable, unit_of(axis)
    kinks = irreducible(f for node in sp.preorder_traversal(whole) for f in branching(node) if f.free_symbols == {x})
    plan = _exact_cuts(root, axis, kinks)
    for low, high in pairwise(plan):
        powers = [roots.order(x, end) for end in (low, high)]
        if powers == [1, 1] and (low, high) != (-sp.oo, sp.oo):
            yield _Segment(x, x, low, high, unit)
            continue
        reach = sp.Rational(_OFF_CENTRE * unit)
        if low.is_finite and high.is_finite:
            middle = low + (high - low) * sp.Rational(_OFF_CENTRE)
        else:
            middle = low + reach if low.is_finite else high - reach if high.is_finite else reach
        for end, power in zip((low, high), powers, strict=True):
            if power == 1:
                yield _Segment(x, x, min(end, middle), max(end, middle), unit)
            else:
                u = sp.Dummy("u", positive=True)
                yield _Segment(u, end + (middle - end) * u**power, sp.S.Zero, sp.S.One, 1.0)


def _exact_cuts(root: Frame, axis: Axis, kinks: tuple[sp.Expr, ...]) -> list[sp.Expr]:
    """The ends, and the zeros between them. One that is a simple fraction is given as that."""
    (cuts,) = Cuts(root, axis.variable, axis.low, axis.high).of(kinks)
    inner = (exact(root.arithmetic.to_mpf(cut)) for cut in cuts if cuts[0] < cut < cuts[-1])
    simple = (near if abs((near := cut.limit_denominator(10**9)) - cut) < 1e-45 else cut for cut in inner)
    return list(dict.fromkeys([axis.low, *simple, axis.high]))


class _Roots:
    """The roots and logarithms that vanish on the boundary, unless the energy is too high there for that to matter."""

    def __init__(self, axes: list[Axis], whole: sp.Basic, prior: sp.Basic, potential: sp.Expr, log_m: float) -> None:
        columns = [_marked(float(axis.low), float(axis.high)) for axis in axes]
        self._grid = dict(zip((a.variable for a in axes), np.meshgrid(*columns, indexing="ij"), strict=True))
        flat = {x: column.ravel() for x, column in self._grid.items()}
        inside = {x: column + 1e-9 * (np.median(column) - column) for x, column in flat.items()}
        matters = ~(roughly(potential, inside) > 150 * math.exp(-min(log_m, 30)))
        self._found: list[tuple[sp.Expr, int, dict[sp.Symbol, Floats]]] = []
        for node in sp.ordered(whole.atoms(sp.Pow, sp.log)):
            base, exponent = node.args if node.is_Pow else (node.args[0], sp.pi)
            if not exponent.is_Integer and base.free_symbols:
                zero = (np.abs(roughly(base, flat)) < 1e-13) & (matters | prior.has(node))
                order = exponent.q if exponent.is_Rational else _HIGHEST_ROOT
                self._found.append((base, order, {x: column[zero] for x, column in flat.items()}))

    def order(self, x: sp.Symbol, end: sp.Expr) -> int:
        """The power that undoes those which vanish on this face. One that does so on an edge only is softened."""
        order, softening = 1, 1
        for base, own, zeros in self._found if end.is_finite else ():
            at_end = zeros[x] == float(end)
            if base.has(x) and factored(base.xreplace({x: end})) == 0:
                order = math.lcm(order, own if at_end.any() or float(end) not in self._grid[x] else 1)
            elif base.has(x) and at_end.any() and not _runs_across(zeros, x, at_end):
                softening = _SOFTENING
        return min(order, _HIGHEST_ROOT) * min(softening, max(_HIGHEST_ROOT // order, 1))


def _marked(low: float, high: float) -> Floats:
    """A few points of a range, its finite ends among them."""
    points: Floats = np.concatenate([[low], np.tan(np.linspace(math.atan(low), math.atan(high), 9)[1:-1]), [high]])
    return points[np.isfinite(points)]


def _runs_across(zeros: dict[sp.Symbol, Floats], x: sp.Symbol, at_end: Mask) -> bool:
    """Whether every zero on the face goes on along x, so that the face is nothing special."""
    others = np.stack([column for y, column in zeros.items() if y != x], axis=1)
    return all((others == point).all(axis=1).sum() > 2 for point in others[at_end])


def in_doubles(budget: Budget) -> Frame:
    return frame_at(Double(), [{}], 20, 60, budget)
