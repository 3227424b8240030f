"""The neighbourhood of a zero of Δ, cut along every surface through it: walls of the prior, and switches of the model.

In each corner the model has one analytic form, and the prior's density is a product of powers of the distances g from
those surfaces.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import sympy as sp

from derive.algebra.branches import branch_switches
from derive.algebra.calculus import leading_term
from derive.algebra.domain import Domain, Point
from derive.algebra.forms import compact
from derive.algebra.rank import independent, vanishes_at
from derive.asymptotics.regions import Region, Singular, studied
from derive.language.printing import display
from numeric.evaluate import values_at
from numeric.switches import derivative, factored, irreducible

T = TypeVar("T")
_MOST_CORNERS = 64
_T = sp.Dummy("t", positive=True)


@dataclass(frozen=True)
class Edge:
    """The corner lies where g > 0, and the prior's density has the factor g^power ln(1/g)^logs."""

    g: sp.Expr
    power: sp.Expr = sp.S.Zero
    logs: sp.Expr = sp.S.Zero


@dataclass(frozen=True)
class Corner:
    """The `walls` vanish at the region's centre, and are positive inside it."""

    region: Region
    walls: tuple[sp.Expr, ...] = ()

    def gradient(self, g: sp.Expr) -> list[sp.Expr]:
        return [compact(derivative(g, w).xreplace(self.region.point), Domain()) for w in self.region.domain.variables]

    def is_smooth(self, g: sp.Expr) -> bool:
        """Whether g = 0 is a smooth surface at the centre."""
        slopes = self.gradient(g)
        return not any(slope.has(sp.nan, sp.zoo, sp.oo) for slope in slopes) and are_independent([slopes])

    def where(self, g: sp.Expr) -> "Corner | None":
        """The part in which g > 0, or None if there is none."""
        region, domain = self.region, self.region.domain
        if not self.is_smooth(g):
            raise Singular(f"w* lies on {display(g)} = 0, which is not a smooth surface there")
        walls, ranges = (*self.walls, g), list(domain.ranges)
        if len(g.free_symbols) == 1:
            k = domain.variables.index(w := next(iter(g.free_symbols)))
            end = "low" if Domain().sign(self.gradient(g)[k]) == 1 else "high"
            ranges[k] = replace(ranges[k], **{end: region.point[w]})
        if not _has_room([self.gradient(wall) for wall in walls]):
            if all(map(is_linear, walls)):
                return None
            raise Singular("two of the surfaces through w* touch there")
        return Corner(replace(region, domain=replace(domain, ranges=tuple(ranges)).given(g)), walls)


def is_linear(g: sp.Expr) -> bool:
    return not any(derivative(g, w).free_symbols for w in g.free_symbols)


def are_independent(rows: list[list[sp.Expr]]) -> bool:
    return not rows or len(independent([(row, [{}]) for row in rows], len(rows[0]))) == len(rows)


def _has_room(gradients: list[list[sp.Expr]]) -> bool:
    """Whether some direction makes them all positive."""
    if are_independent(gradients):
        return True
    from scipy.optimize import linprog  # Slow to import, and seldom needed.

    rows = [[-float(values_at(slope, [{}], 15)[0]) for slope in row] for row in gradients]
    return bool(linprog([0] * len(rows[0]), rows, [-1] * len(rows), bounds=(None, None)).success)


def corners(region: Region, zero: Point, study: Callable[[Corner], T]) -> Iterator[tuple[Corner, T]]:
    """The study of each corner, which is cut for as long as the study raises `Split`."""
    whole = Corner(region.around(zero))
    point = whole.region.point | dict(whole.region.atoms)
    gaps = [whole.region.rewrite(gap) for gap in region.domain.gaps()]
    first: Corner | None = whole
    for gap in (gap for gap in gaps if gap.free_symbols and vanishes_at(gap, point)):
        first = first and first.where(gap)
    why = "too many surfaces on which the model changes its form meet at w*"
    return studied([first] if first else [], study, _halves, 2 * _MOST_CORNERS, why)


def _halves(corner: Corner, switch: sp.Expr) -> list[Corner]:
    region = corner.region
    switch = next(branch_switches(switch := region.rewrite(switch)), switch)
    g = next((g for g in irreducible([switch]) if not region.domain.sign(g)), None)
    if g is None or g in corner.walls or -g in corner.walls:
        raise Singular(f"w* lies where {display(switch)} = 0, and the model changes its form there")
    if sign := Domain().sign(g.xreplace(region.point)):
        return [replace(corner, region=replace(region, domain=region.domain.given(sign * g)))]
    return [half for side in (1, -1) if (half := corner.where(side * g))]


def prior_in(corner: Corner) -> tuple[sp.Expr, list[Edge]]:
    """(c, edges), with the density ≈ c × the edges' factors. c is 0 if it vanishes faster than every power."""
    region = corner.region
    for switch in branch_switches(density := region.density):
        region.sign(switch)
    scale, edges = sp.S.One, [Edge(wall) for wall in corner.walls]
    for factor in sp.Mul.make_args(density):
        for part in [factor] if _is_ordinary(factor, region.point) else sp.Mul.make_args(factored(factor)):
            if _is_ordinary(part, region.point):
                scale *= part.xreplace(region.point)
                continue
            size, edge = _vanishing(part, corner)
            if size == 0:
                return size, []
            scale *= size * _join(edge, edges, corner)
    return scale, edges


def _is_ordinary(f: sp.Expr, point: Point) -> bool:
    return not f.xreplace(point).has(sp.nan, sp.zoo, sp.oo, -sp.oo) and not vanishes_at(f, point)


def _vanishing(factor: sp.Expr, corner: Corner) -> tuple[sp.Expr, Edge]:
    """A factor that is 0 or infinite at the centre, as c g^power ln(1/g)^logs."""
    region = corner.region
    base, exponent = (factor.base, factor.exp.xreplace(region.point)) if factor.is_Pow else (factor, sp.S.One)
    if isinstance(base, sp.log) and not vanishes_at(base, region.point):
        size, inner = _vanishing(base.args[0], corner)
        if size != 0 and not inner.logs:
            return (-inner.power) ** exponent, Edge(inner.g, logs=exponent)
    elif vanishes_at(base, region.point) and corner.is_smooth(base):
        sign = region.sign(base)
        return sp.S(sign) ** exponent, Edge(sign * base, exponent)
    elif len(base.free_symbols) == 1:
        (w,) = base.free_symbols
        side = region.sign(w - region.point[w])
        size, power = leading_term(base.xreplace({w: region.point[w] + side * _T}), _T, Domain(), {})
        return size**exponent, Edge(side * (w - region.point[w]), power * exponent)
    raise Singular("the prior's density is not a product of powers near w*")


def _join(new: Edge, edges: list[Edge], corner: Corner) -> sp.Expr:
    """Put it among the edges. Returns what is left over if it is a multiple of one of them."""
    for k, edge in enumerate(edges):
        own, other = corner.gradient(edge.g), corner.gradient(new.g)
        if not are_independent([own, other]) and (
            len((edge.g * new.g).free_symbols) == 1 or _is_ordinary(factored(new.g / edge.g), corner.region.point)
        ):
            edges[k] = Edge(edge.g, edge.power + new.power, edge.logs + new.logs)
            return next(b / a for a, b in zip(own, other, strict=True) if not vanishes_at(a, {})) ** new.power
    edges.append(new)
    return sp.S.One
