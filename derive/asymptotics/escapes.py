"""Outcomes that are impossible at w*, and become possible as w leaves a wall g = 0 of the prior.

Let them have the probability c g. That makes Δ ≥ c g/2, while P_w is within O(g) of the law on the wall. By the
triangle inequality for √Δ, then, Δ ≈ c g/2 + (Δ on the wall), so γ = 1 across the wall, however smooth the model is.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.branches import cases, only_where
from derive.algebra.calculus import integral, summation
from derive.algebra.domain import Domain, Point
from derive.algebra.finiteness import is_finite
from derive.algebra.forms import compact, is_zero
from derive.algebra.rank import vanishes_at
from derive.asymptotics.breaks import Structure
from derive.asymptotics.corners import Corner, Edge, are_independent
from derive.asymptotics.regions import Region, Singular
from derive.distance.outcomes import Outcome, range_of
from derive.errors import Undecided
from derive.model.laws import Lattice
from numeric.evaluate import values_at
from numeric.inert import Integral, Sum
from numeric.switches import derivative, factored

Rate = Callable[[sp.Expr, sp.Symbol, Point, Domain], sp.Expr]


@dataclass(frozen=True)
class Escape:
    """The new outcomes have the probability rate × edge.g."""

    edge: Edge
    rate: sp.Expr


def escapes(structures: list[Structure], corner: Corner, edges: list[Edge]) -> list[Escape]:
    region = corner.region
    moved = {w for edge in edges for w in edge.g.free_symbols}
    slopes = [
        sp.Add(*(_mean(s, region, w, _where_zero) for s in structures if w in moved)) for w in region.domain.variables
    ]
    if all(slope == 0 for slope in slopes):
        return []
    for w in moved:
        if not all(is_finite(_mean(s, region, w, _speed), [{}]) for s in structures):
            raise Undecided("a probability vanishes at w*, and the rest of the law changes faster than that does")
    gradients = [corner.gradient(edge.g) for edge in edges]
    if not are_independent(gradients):
        raise Singular("a probability vanishes at w*, where more walls meet than there are directions")
    basis = sp.Matrix(gradients)
    rates = (basis * basis.T).LUsolve(basis) * sp.Matrix(slopes)
    found = [Escape(edge, compact(rate, Domain())) for edge, rate in zip(edges, rates, strict=True)]
    found = [escape for escape in found if not vanishes_at(escape.rate, {})]
    if not all(0 < values_at(escape.rate, [{}], 10)[0] < sp.oo for escape in found):
        raise Undecided("a probability vanishes at w*, and not in proportion to the distance from a wall")
    return found


def _mean(structure: Structure, region: Region, w: sp.Symbol, rate: Rate) -> sp.Expr:
    """The rate at which each probability changes with w at w*, summed over outputs and averaged over inputs."""
    scenario = structure.scenario
    local = sp.Add(*(_local(law, w, region.point, scenario.domain, rate) for law in structure.laws))
    if local.has(sp.nan, sp.zoo):
        raise Undecided("the law is not differentiable in w on this edge of the prior")
    mean = scenario.average(local, Domain()) if rate is _where_zero else None
    return scenario.average_by_quadrature(local, Domain()) if mean is None else mean


def _local(law: Outcome, w: sp.Symbol, point: Point, inputs: Domain, rate: Rate) -> sp.Expr:
    y, masses, total = law.y, [p for _, p in law.labels], sp.S.Zero
    for part in (law.lattice, law.density):
        if part is None:
            continue
        if isinstance(part, Lattice) and _collapses(part, y, point):
            # A rate λ^y has only its neighbour of order λ, and 0^y must not be formed before y is put in.
            ends = {end + k * step for end, step in ((part.low, 1), (part.high, -1)) if end.is_finite for k in (0, 1)}
            masses += [part.weight.xreplace({y: end}) for end in ends]
            continue
        own = range_of(y, part).substituted(point)
        if (rise := rate(part.weight, w, point, inputs + Domain((own,)))) != 0:
            limits = (y, part.low.xreplace(point), part.high.xreplace(point))
            solve, kind = (summation, Sum) if isinstance(part, Lattice) else (integral, Integral)
            closed = solve(rise, *limits, inputs) if rate is _where_zero else None
            total += kind(rise, limits) if closed is None else closed
    return total + sp.Add(*(rate(p, w, point, inputs) for p in masses))


def _collapses(part: Lattice, y: sp.Symbol, point: Point) -> bool:
    return any(p.exp.has(y) and is_zero(p.base.xreplace(point)) for p in part.weight.atoms(sp.Pow))


def _where_zero(p: sp.Expr, w: sp.Symbol, point: Point, domain: Domain) -> sp.Expr:
    """∂p/∂w where p = 0, and 0 elsewhere."""
    if not p.has(w):
        return sp.S.Zero
    pieces = cases(sp.Tuple(p, derivative(p, w)).xreplace(point), domain)
    return sp.Add(*(only_where(slope, facts) for facts, (value, slope) in pieces if is_zero(value)))


def _speed(p: sp.Expr, w: sp.Symbol, point: Point, _: Domain) -> sp.Expr:
    return sp.Abs(slope, evaluate=False) if (slope := derivative(p, w).xreplace(point)) != 0 else sp.S.Zero


def on_walls(region: Region, walls: list[sp.Expr]) -> tuple[Region, Point, sp.Expr]:
    """The part of the region's edge on which they all vanish, what is put for what there, and |∂w/∂g|."""
    solved: Point = {}
    jacobian = sp.S.One
    for wall in walls:
        g = wall.xreplace(solved)
        slopes = ((w, derivative(g, w)) for w in reversed(region.domain.variables))
        found = next(((w, s) for w, s in slopes if not s.has(w) and not vanishes_at(s, region.point)), None)
        if found is None:
            raise Undecided("a probability vanishes on a wall of the prior that could not be solved for a parameter")
        w, slope = found
        value = factored(w - g / slope)
        solved = {v: factored(other.xreplace({w: value})) for v, other in solved.items()} | {w: value}
        jacobian /= abs(slope.xreplace(region.point))
    ranges = tuple(r for r in region.domain.ranges if r.variable not in solved)
    facts = (factored(fact.xreplace(solved)) for fact in region.domain.facts)
    face = replace(
        region,
        domain=Domain(ranges).given(*(fact for fact in facts if fact.free_symbols)),
        atoms=(*region.atoms, *solved.items()),
        centre=tuple((r.variable, region.point[r.variable]) for r in ranges),
    )
    return face, solved, jacobian
