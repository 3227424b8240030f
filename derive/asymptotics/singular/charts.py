"""A chart: K, the measure and the prior's walls in some coordinates, and the set of points that it answers for.

Its order is the least, over those points, of the order of ∫ exp(-mK) in a small neighbourhood. Every move here gives
charts whose least order is that of the chart that it started from.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property
from typing import Literal

from flint import fmpq

from derive.asymptotics.singular.fields import common_roots
from derive.asymptotics.singular.polynomials import Polynomial, Raw, Ring
from derive.asymptotics.singular.reals import Condition, Witness

Product = frozenset[tuple[Polynomial, Fraction]]
"""Π |f|^power, over irreducible f."""

Wall = tuple[int, frozenset[Polynomial]]
"""Inside the prior, sign × Π f > 0."""


@dataclass(frozen=True)
class Move:
    """`images` gives old coordinates as quotients in the new ones. `about` is what the move was made on."""

    kind: Literal["zero", "nonzero", "scaling", "coordinate", "root", "blow-up"]
    about: tuple[Polynomial, ...]
    images: tuple[tuple[int, Polynomial, Polynomial], ...] = ()


def product(powers: Iterable[tuple[Polynomial, Fraction]]) -> Product:
    """Of polynomials that need not be irreducible, and are not 0."""
    total: dict[Polynomial, Fraction] = {}
    for f, power in powers:
        for factor, times in f.factored[1]:
            if factor.variables:
                total[factor] = total.get(factor, Fraction(0)) + power * times
    return frozenset(total.items())


def wall(sign: int, polynomials: Iterable[Polynomial]) -> Wall:
    odd: frozenset[Polynomial] = frozenset()
    for f in polynomials:
        sign *= f.factored[0]
        odd ^= {factor for factor, times in f.factored[1] if times % 2}
    return sign, odd


@dataclass(frozen=True)
class Chart:
    """K is within constant factors of the sum of the `terms`, and the measure of `weight` dx.

    The points are those in the closure of the prior at which the coordinates in `zero` and the `equations` vanish, and
    the `units` do not. A factor of the weight with the power 0 is a wall that must be made a coordinate too.
    """

    ring: Ring
    terms: frozenset[Product]
    weight: Product = frozenset()
    walls: frozenset[Wall] = frozenset()
    zero: frozenset[int] = frozenset()
    units: frozenset[Polynomial] = frozenset()
    equations: frozenset[Polynomial] = frozenset()
    modulus: Polynomial | None = None
    trail: tuple[Move, ...] = ()

    @cached_property
    def factors(self) -> list[Polynomial]:
        return sorted({f for term in (*self.terms, self.weight) for f, _ in term}, key=lambda f: f.size)

    @cached_property
    def axes(self) -> frozenset[int]:
        """The coordinates that are factors."""
        return frozenset(f.coordinate for f in self.factors if f.coordinate is not None)

    def is_unit(self, f: Polynomial) -> bool:
        """Whether it is known to vanish at none of the points."""
        return not (f := f.on(self.zero)).is_zero and self.units.issuperset(f.factors)

    def vanishes(self, f: Polynomial) -> bool:
        """Whether it is known to vanish at all of them."""
        f = f.on(self.zero)
        return f.is_zero or any(set(e.factors) <= set(f.factors) for e in self.equations)

    def conditions(self) -> list[Condition]:
        """On the points, apart from the walls."""
        equations = [*self.equations, *([self.modulus] if self.modulus else [])]
        return [Condition("=", (e,)) for e in equations] + [Condition("distinct", (u,)) for u in self.units]

    def closure(self) -> list[Condition]:
        walls = [Condition(">=", tuple(f.on(self.zero) for f in factors), sign) for sign, factors in self.walls]
        return self.conditions() + walls

    def inside(self, crossing: Iterable[Polynomial]) -> list[Condition]:
        """That these independent functions vanish at a point, and one of their orthants there lies in the prior."""
        numbers = {f: k for k, f in enumerate(crossing)}
        found = self.conditions() + [Condition("=", (g,)) for f in numbers if not (g := f.on(self.zero)).is_zero]
        for sign, factors in self.walls:
            others = tuple(f.on(self.zero) for f in factors if f not in numbers)
            found.append(Condition(">", others, sign, tuple(numbers[f] for f in factors if f in numbers)))
        return found

    def traced(self, witness: Witness) -> Witness:
        """The point in the coordinates that the trail starts from."""
        point = witness.point
        for move in reversed(self.trail):
            point = point | {i: top.at(point) / (bottom.at(point) or fmpq(1)) for i, top, bottom in move.images}
        return Witness(point, witness.exact)

    def after(self, move: Move) -> "Chart":
        return replace(self, trail=(*self.trail, move))


def split(chart: Chart, f: Polynomial) -> list[Chart]:
    """Where the first undecided factor of f vanishes, and where it does not."""
    g = next(g for g in f.on(chart.zero).factors if g not in chart.units)
    return [
        replace(chart, equations=chart.equations | {g}).after(Move("zero", (g,))),
        replace(chart, units=chart.units | {g}).after(Move("nonzero", (g,))),
    ]


def _pulled_back(chart: Chart, image: Callable[[Polynomial], Raw], modulus: Polynomial | None) -> Chart:
    pull = cache(lambda f: chart.ring.of(image(f), modulus))
    return replace(
        chart,
        terms=frozenset(product((pull(f), power) for f, power in term) for term in chart.terms),
        weight=product((pull(f), power) for f, power in chart.weight),
        walls=frozenset(wall(sign, map(pull, factors)) for sign, factors in chart.walls),
        units=frozenset(map(pull, chart.units)),
        equations=frozenset(map(pull, chart.equations)),
        modulus=modulus,
    )


def _composed(chart: Chart, images: dict[int, Raw], modulus: Polynomial | None) -> Chart:
    arguments = [images.get(i, x) for i, x in enumerate(chart.ring.generators)]
    return _pulled_back(chart, lambda f: f.raw.compose(*arguments) if f.letters & images.keys() else f.raw, modulus)


def renamed(chart: Chart, images: dict[int, int]) -> Chart:
    """With the coordinates permuted, and with factors, units and equations in one form that can be compared."""
    moved = _composed(chart, {i: chart.ring.generators[j] for i, j in images.items()}, chart.modulus)
    units, equations = (frozenset(f.normal for f in each) for each in (moved.units, moved.equations))
    return replace(moved, zero=frozenset(images.get(i, i) for i in chart.zero), units=units, equations=equations)


def straightened(chart: Chart, f: Polynomial, x: int) -> Chart:
    """With f = u x + r as the coordinate x. u is a unit, and if x vanishes at the points then so does f."""
    ring, (rest, slope) = chart.ring, f.coefficients(x)
    top = ring.generators[x] - rest

    def image(g: Polynomial) -> Raw:
        """Times an even power of u, which keeps its sign."""
        if x not in g.variables:
            return g.raw
        total, scale = ring.context.constant(0), slope ** (g.degrees[x] % 2)
        for c in reversed(g.coefficients(x)):
            total, scale = total * top + c * scale, scale * slope
        return total

    moved = _pulled_back(chart, image, chart.modulus)
    return moved.after(Move("coordinate", (ring.coordinates[x], f), ((x, ring.of(top), ring.of(slope)),)))


def centred(chart: Chart, values: dict[int, Raw]) -> Chart:
    """At one value of these coordinates, which becomes their origin."""
    ring = chart.ring
    images = {i: ring.generators[i] + value for i, value in values.items() if not value.is_zero()}
    moved = replace(_composed(chart, images, chart.modulus), zero=chart.zero.union(values))
    return (
        moved.after(Move("root", (), tuple((i, ring.of(g), ring.one) for i, g in images.items()))) if images else moved
    )


def at_roots(chart: Chart, x: int) -> Iterator[Chart]:
    """At each root of the equations that hold x alone."""
    ring = chart.ring
    for modulus, theta, root in common_roots([e for e in chart.equations if e.variables == {x}], x, chart.modulus):
        images = {x: ring.generators[x] + root} | ({ring.theta: theta} if modulus is not chart.modulus else {})
        about = (modulus,) if modulus and modulus is not chart.modulus else ()
        move = Move("root", about, tuple((i, ring.of(g), ring.one) for i, g in images.items()))
        yield replace(_composed(chart, images, modulus), zero=chart.zero | {x}).after(move)


def blown_up(chart: Chart, centre: list[int]) -> Iterator[Chart]:
    """Along coordinates that vanish at the points. Each chart leaves out the points that earlier ones have."""
    ring = chart.ring
    for k, x in enumerate(centre):
        images = {y: ring.generators[x] * ring.generators[y] for y in centre if y != x}
        moved = _composed(chart, images, chart.modulus)
        about = tuple(ring.coordinates[y] for y in centre)
        yield replace(
            moved,
            weight=product([*moved.weight, (ring.coordinates[x], Fraction(len(centre) - 1))]),
            zero=chart.zero.difference(centre[k + 1 :]),
        ).after(Move("blow-up", about, tuple((y, ring.of(g), ring.one) for y, g in images.items())))
