"""A potential U, the prior that it is integrated under, and the cuts that follow from them on each axis."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import sympy as sp

from numeric.arithmetic import Arithmetic, Numbers
from numeric.evaluate import Point, vanishing
from numeric.frames import Frame
from numeric.inert import nesting
from numeric.interpolation import Table
from numeric.mirror import is_even
from numeric.offset import Curve, as_curve
from numeric.surface.table import Surface
from numeric.switches import Switches, irreducible, landmarks, projected, spikes, switches


@dataclass(frozen=True)
class Axis:
    """One variable, with a density on [low, high] and atoms (place, mass). These may depend on earlier variables.

    The density `is_marginal` if it is an integral over variables that have been taken out of the problem. With a
    `window`, the rest of the range is known to be negligible. The density is singular at the zeros of `kinks`, though
    its formula may not show that.
    """

    variable: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    density: sp.Expr
    atoms: tuple[tuple[sp.Expr, sp.Expr], ...] = ()
    reach: float = 1e30
    is_marginal: bool = False
    window: tuple[sp.Expr, ...] = ()
    kinks: Switches = ()

    @property
    def ends(self) -> tuple[sp.Expr, ...]:
        return self.window or (self.low, self.high)

    def at(self, values: Point) -> "Axis":
        low, high, density = (f.xreplace(values) for f in (self.low, self.high, self.density))
        atoms = tuple((place.xreplace(values), mass.xreplace(values)) for place, mass in self.atoms)
        return replace(self, low=low, high=high, density=density, atoms=atoms)


@dataclass(frozen=True)
class Problem:
    """`axes` are integrated under the logarithm, and `average` outside it.

    U may have a valley wherever one of `marks` vanishes. It is `centred` if it is known to be small at the origin of
    the axes, and `taylor()` then lists the terms of its Taylor polynomial there, if it has one. If U is known to be a
    function of one combination of w and w*, `reduced` is that function. A marginal density may come with its `mass`.
    A U that `is_symmetric` is the same with w and w* exchanged.
    """

    potential: sp.Expr
    axes: tuple[Axis, ...]
    average: tuple[Axis, ...] = ()
    marks: Switches = ()
    taylor: Callable[[], tuple[sp.Expr, ...]] = tuple
    centred: bool = False
    mass: sp.Expr | None = None
    reduced: Curve | None = None
    is_symmetric: bool = False
    tables: dict[tuple[Curve, type], Table] = field(default_factory=dict, compare=False, repr=False)
    surfaces: dict[sp.Expr, Surface] = field(default_factory=dict, compare=False, repr=False)

    @property
    def has_atoms(self) -> bool:
        return any(axis.atoms for axis in self.axes)

    def at(self, values: Point) -> "Problem":
        """With these in place of some of its symbols."""
        if not values:
            return self
        axes, marks = tuple(axis.at(values) for axis in self.axes), (mark.xreplace(values) for mark in self.marks)
        kept = tuple(mark for mark in marks if mark.free_symbols)
        moved = replace(self, potential=self.potential.xreplace(values), mass=self.mass and self.mass.xreplace(values))
        return replace(moved, axes=axes, marks=kept, taylor=tuple, reduced=None, tables={})

    def curve(self, constants: Point) -> Curve | None:
        """U as a function of the one axis alone, if it is one and a table pays: U is costly, and many w* share it."""
        if len(self.axes) > 1 or not self.average or not nesting(self.potential):
            return None
        found = self.reduced or as_curve(self.potential, self.axes[0].variable, self.marks)
        if found is None and constants:
            return as_curve(self.potential.xreplace(constants), self.axes[0].variable, self.marks)
        return found

    def lookup(self, constants: Point, arithmetic: Arithmetic, nats: float) -> Callable[[Frame], Numbers] | None:
        """Reads U from its table. Each kind of multiple precision has its own, so that they stay independent."""
        if (curve := self.curve(constants)) is None:
            return None
        if (key := (curve, type(arithmetic.finer(0)))) not in self.tables:
            self.tables[key] = Table(curve, arithmetic)
        # Each level of the integral asks the next for a little more.
        return partial(self.tables[key].values, usual=nats + 3 + math.log(nats))

    def surface(self, constants: Point, m: sp.Expr) -> Surface | None:
        """A table in both w and w*, for a costly U that has no curve. At a huge m, its checks would cost too much."""
        if not (len(self.axes) == len(self.average) == 1 and nesting(self.potential)) or self.curve(constants):
            return None
        given, h, truth = self.at(constants), self.axes[0].variable, self.average[0]
        if given.potential.free_symbols != {h, truth.variable} or truth.low == truth.high or m > 1e110:
            return None
        if (potential := given.potential) not in self.surfaces:
            self.surfaces[potential] = Surface(potential, h, truth.variable, truth.ends, given.marks, self.is_symmetric)
        return self.surfaces[potential]

    @cached_property
    def switches(self) -> list[tuple[Switches, Switches]]:
        """For each axis, outermost first: where the integrand may not be smooth, and where it merely may peak."""
        kinks, marks, levels = switches(self.potential), irreducible(self.marks), []
        box = {axis.variable: axis.window for axis in self.axes if axis.window}
        for axis in reversed(self.average + self.axes):
            kinks = tuple(dict.fromkeys(kinks + switches(axis.density) + axis.kinks))
            kinks = vanishing(kinks, box) if box else kinks
            levels.append((kinks + spikes(axis.density), marks + landmarks(axis.density)))
            if len(levels) < len(self.average + self.axes):
                ends = (axis.low, axis.high, *(place for place, _ in axis.atoms))
                # Where a valley meets a spike of this prior, the next axis has a spike too.
                met = projected(tuple(dict.fromkeys(levels[-1][0] + marks)), axis.variable, ends, near=not box)
                marks = tuple(mark for mark in marks if not mark.has(axis.variable))
                hard = projected(kinks, axis.variable, ends, near=not box)
                kinks = tuple(switch for switch in met if switch in hard or switch not in marks)
        return levels[::-1]

    @cached_property
    def mirror(self) -> sp.Expr | None:
        """For an average over one parameter, a number s with the same F at s - w* as at w*, if one is plain."""
        if len(self.average) != 1 or len(self.axes) != 1 or self.axes[0].atoms:
            return None
        (truth,), (axis,) = self.average, self.axes
        total = sp.S.Zero if truth.low == -truth.high else truth.low + truth.high
        if not total.is_finite:
            return None
        image = {truth.variable: total - truth.variable, axis.variable: -axis.variable}
        return total if is_even((self.potential, axis.density), (axis.low, axis.high), image) else None

    @cached_property
    def dimension(self) -> int:
        """How many integrals are nested, those inside the potential or a density included."""
        marginals = (j + 1 + nesting(axis.density) for j, axis in enumerate(self.axes) if axis.is_marginal)
        return len(self.average) + max([len(self.axes) + nesting(self.potential), *marginals])
