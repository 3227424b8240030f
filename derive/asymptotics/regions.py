"""Cells of the prior: connected parts of its support, in each of which every branch that w decides is settled."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import TypeVar

import sympy as sp

from derive.algebra.branches import branch_switches, cells, on
from derive.algebra.calculus import integral, summation
from derive.algebra.domain import Domain, Point, Range
from derive.algebra.forms import compact, distributed, is_zero
from derive.algebra.rank import vanishes_at
from derive.errors import Undecided
from derive.language.vectors import starred
from derive.model.laws import Atom, Continuous, Lattice
from derive.model.scalars import Variable
from numeric.inert import Integral, Sum
from numeric.switches import irreducible

T = TypeVar("T")
Cell = TypeVar("Cell")
_MOST_CELLS = 64
_MOST_PEELS = 16


class Split(Exception):
    """A function of w changes sign in the region."""

    def __init__(self, switch: sp.Expr) -> None:
        self.switch = switch


class Singular(Undecided):
    """At this very point something degenerates that does not nearby."""


@dataclass(frozen=True)
class Region:
    """The parameters in `domain` have the conditional `densities`. The `atoms` are fixed, with mass `weight`."""

    domain: Domain
    densities: tuple[sp.Expr, ...]
    atoms: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()
    weight: sp.Expr = sp.S.One
    centre: tuple[tuple[sp.Symbol, sp.Expr], ...] | None = None
    peels: int = 0

    @cached_property
    def free(self) -> frozenset[sp.Symbol]:
        return frozenset(self.domain.variables)

    @cached_property
    def continuous(self) -> tuple[sp.Symbol, ...]:
        """The free parameters but for those that keep to a lattice."""
        return tuple(r.variable for r in self.domain.ranges if not r.parts)

    @cached_property
    def counted(self) -> tuple[sp.Symbol, ...]:
        return tuple(r.variable for r in self.domain.ranges if r.parts)

    @cached_property
    def stars(self) -> Point:
        return {w: starred(w) for w in self.domain.variables}

    @cached_property
    def point(self) -> Point:
        """The centre, or else a point at which nothing special happens."""
        return dict(self.centre) if self.centre is not None else self.domain.samples(1, seed=7)[0]

    @property
    def density(self) -> sp.Expr:
        return self.rewrite(self.weight * sp.Mul(*self.densities))

    def rewrite(self, f: sp.Expr) -> sp.Expr:
        return on(self.domain, f.xreplace(dict(self.atoms)))

    def sign(self, switch: sp.Expr) -> int:
        """The sign throughout, of a function of w alone. Raises `Split` if it has none."""
        if (sign := self.domain.sign(switch)) is not None:
            return sign
        if is_zero(switch):
            return 0
        if len(factors := irreducible([switch])) > 1 and not list(branch_switches(switch)):
            for factor in factors:
                self.sign(factor)
            if sign := Domain().sign(switch.xreplace(self.point)):
                return sign
        raise Split(switch)

    def around(self, point: Point) -> "Region":
        """A box about the point, so small that only a switch through the point itself crosses it."""
        if self.counted:
            return self.fixed(self.counted[0], point[self.counted[0]]).around(point)
        radii = {w: abs(point[w]) / 10**9 if point[w] != 0 else sp.Rational(1, 10**30) for w in self.domain.variables}
        ranges = tuple(Range(w, point[w] - radius, point[w] + radius) for w, radius in radii.items())
        return replace(self, domain=Domain(ranges), centre=tuple((w, point[w]) for w in radii))

    def fixed(self, w: sp.Symbol, value: sp.Expr) -> "Region":
        """With a parameter of a lattice at one of its points."""
        k, there = self.domain.variables.index(w), {w: value}
        ranges = tuple(r.substituted(there) for r in self.domain.ranges if r.variable != w)
        facts = (fact.xreplace(there) for fact in self.domain.facts)
        densities = [density.xreplace(there) for density in self.densities]
        weight = self.weight.xreplace(there) * densities.pop(k)
        atoms = (*((v, x.xreplace(there)) for v, x in self.atoms), (w, value))
        return Region(Domain(ranges).given(*(f for f in facts if f.free_symbols)), tuple(densities), atoms, weight)

    def reaches(self, point: Point) -> bool:
        """Whether the point lies inside or on a wall."""
        if any(Domain().sign(point[w] - value.xreplace(point)) in (1, -1) for w, value in self.atoms):
            return False
        steps = (
            ((point[r.variable] - low) / step).xreplace(point) for r in self.domain.ranges for low, _, step in r.parts
        )
        if not all(vanishes_at(sp.sin(sp.pi * count), {}) for count in steps):
            return False
        return all(Domain().sign(gap.xreplace(point)) != -1 for gap in self.domain.gaps())

    def parts(self, switch: sp.Expr) -> list["Region"]:
        if switch.has(*self.counted) and not switch.has(*self.continuous):
            return self._peeled(next(w for w in self.counted if switch.has(w)))
        found = []
        for cell in cells(self.domain, switch):
            if [r for r in cell.ranges if r.variable in self.counted] != [r for r in self.domain.ranges if r.parts]:
                return self._peeled(next(w for w in self.counted if switch.has(w)))
            sign = Domain().sign(switch.xreplace(cell.samples(1, seed=7)[0]))
            if not sign:
                raise Undecided("the prior could not be cut where the model changes its form")
            found.append(replace(self, domain=cell.given(sign * switch)))
        return found

    def _peeled(self, w: sp.Symbol) -> list["Region"]:
        """The first point of its lattice, and the rest."""
        ranges, k = list(self.domain.ranges), self.domain.variables.index(w)
        ((low, high, step),) = ranges[k].parts
        if low.free_symbols or high.free_symbols or self.peels == _MOST_PEELS:
            raise Undecided(f"the model changes its form at too many of the values of {w.name}")
        ranges[k] = _lattice(w, low + step, high, step)
        rest = replace(self, domain=replace(self.domain, ranges=tuple(ranges)), peels=self.peels + 1)
        return [self.fixed(w, low), *([rest] if low != high else [])]

    def integral(self, f: sp.Expr, others: Domain | None = None) -> sp.Expr:
        """∫ f over the region against the prior, in closed form as far as possible. f may hold `others` too."""
        others = others or Domain()
        f = self.rewrite(self.weight) * f
        for count in reversed(range(len(self.densities))):
            r, outer = self.domain.ranges[count], others + Domain(self.domain.ranges[:count])
            density, limits = self.rewrite(self.densities[count]), (r.variable, r.low, r.high)
            solve, kind = (summation, Sum) if r.parts else (integral, Integral)
            for low, high, step in r.parts:
                limits, place = (r.variable, low / step, high / step), {r.variable: step * r.variable}
                if not limits[1].is_Integer:
                    limits, place = (r.variable, sp.S.Zero, (high - low) / step), {r.variable: low + step * r.variable}
                density, f = density.xreplace(place), f.xreplace(place)
            total, stubborn = sp.S.Zero, sp.S.Zero
            for term in sp.Add.make_args(distributed(f)):
                scale, shape = term.as_independent(r.variable, as_Add=False)
                closed = solve(density * shape, *limits, outer)
                if closed is None and shape == 1:
                    closed = kind(density, limits)
                total, stubborn = (total, stubborn + term) if closed is None else (total + scale * closed, stubborn)
            f = total + (kind(density * stubborn, limits) if stubborn != 0 else 0)
        return compact(distributed(f), others)


def _lattice(w: sp.Symbol, low: sp.Expr, high: sp.Expr, step: sp.Expr) -> Range:
    return replace(Range(w, low, high).on_integers(), parts=((low, high, step),))


def components(parameters: list[Variable]) -> list[Region]:
    """One region for each choice of a part of each parameter's prior."""
    if math.prod(len(parameter.parts) for parameter in parameters) > _MOST_CELLS:
        raise Undecided(f"the prior has more than {_MOST_CELLS} separate parts")
    regions = []
    for choice in product(*(parameter.parts for parameter in parameters)):
        region = Region(Domain(), ())
        for parameter, part in zip(parameters, choice, strict=True):
            part = part.rewritten(region.rewrite)
            if isinstance(part, Lattice):
                region = _with_lattice(region, parameter.symbol, part)
            elif isinstance(part, Atom):
                region = replace(
                    region, atoms=(*region.atoms, (parameter.symbol, part.value)), weight=region.weight * part.weight
                )
            elif isinstance(part, Continuous):
                domain = region.domain.extended(parameter.symbol, part.low, part.high)
                region = replace(region, domain=domain, densities=(*region.densities, part.weight))
        regions += [cell for cell, density in refined(region, _settled_density) if density != 0]
    return regions


def _with_lattice(region: Region, w: sp.Symbol, part: Lattice) -> Region:
    if not (part.scale.is_Rational and part.scale > 0 and part.shift.is_number and part.low != -sp.oo):
        raise Undecided(f"the prior of {w.name} has many atoms, which have no first one or move with other parameters")
    own = _lattice(w, part.shift + part.scale * part.low, part.shift + part.scale * part.high, part.scale)
    mass = part.weight.xreplace({w: (w - part.shift) / part.scale})
    return replace(region, domain=region.domain + Domain((own,)), densities=(*region.densities, mass))


def _settled_density(region: Region) -> sp.Expr:
    """The density, once every branch on which it may vanish is settled."""
    density = region.density
    if any(branch == 0 for piecewise in density.atoms(sp.Piecewise) for branch, _ in piecewise.args) or density.has(
        sp.Max
    ):
        region.sign(next(branch_switches(density)))
    return density


def refined(region: Region, study: Callable[[Region], T]) -> Iterator[tuple[Region, T]]:
    """The study of each cell, where the region is cut for as long as the study raises `Split`."""
    why = "the model changes its form in too many parts of the prior"
    return studied([region], study, Region.parts, 4 * _MOST_CELLS, why)


def studied(
    cells: list[Cell], study: Callable[[Cell], T], cut: Callable[[Cell, sp.Expr], list[Cell]], most: int, why: str
) -> Iterator[tuple[Cell, T]]:
    """Each cell with its study. One whose study raises `Split` is cut, and after `most` tries `why` is raised."""
    pending = list(cells)
    for _ in range(most):
        if not pending:
            return
        cell = pending.pop(0)
        try:
            result = study(cell)
        except Split as split:
            pending[:0] = cut(cell, split.switch)
        else:
            yield cell, result
    raise Undecided(why)
