"""Heavy tails and fixed poles in an input. They make the Fisher information infinite: a few examples fix a slope.

Let the location of the output be about η(w) a |x|^q far out, where the density of x is c |x|^(-1-α), and let H(u) be
the squared Hellinger distance for a shift u. With γ = α/q and t = η - η*, that tail adds to Δ

    γ < 2:  c |a t|^γ / q × ∫ H(u) u^(-1-γ) du,        γ = 2:  c a² J t² ln(1/|t|) / (8q),  where H ≈ J u²/8.

A pole at x₀ is a tail of 1/(x - x₀).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import methodcaller

import sympy as sp

from derive.algebra.branches import branch_switches, singular_switches
from derive.algebra.calculus import integral, leading_term, one_sided
from derive.algebra.domain import Domain
from derive.algebra.forms import compact, raised
from derive.asymptotics.breaks import Structure
from derive.asymptotics.powers import Power
from derive.asymptotics.regions import Region
from derive.distance.divergences import squared_hellinger
from derive.distance.features import separated
from derive.distance.fisher import local_fisher
from derive.distance.outcomes import Outcome
from derive.errors import Undecided
from derive.model.laws import Continuous
from numeric.inert import Integral
from numeric.switches import irreducible, solutions

_T = sp.Dummy("t", positive=True)
_SHIFT = sp.Dummy("u", positive=True)


@dataclass(frozen=True)
class Tail:
    """The density of x falls like |x|^(-1 - index) where the location grows like |x|^growth.

    Here x is the `variable`, or with a `place`, one over its distance from there.
    """

    variable: sp.Symbol
    place: sp.Expr | None
    index: sp.Expr
    growth: sp.Expr
    power: Power


def tails(structure: Structure, region: Region) -> Iterator[Tail]:
    """Those of a single output whose law feels the inputs through its location alone."""
    scenario = structure.scenario
    if (
        len(structure.laws) > 1
        or structure.faces
        or any(b.gamma or b.variable != structure.laws[0].y for b in structure.breaks)
    ):
        return
    if not scenario.inputs or (located := _located(structure.laws[0], scenario.domain.variables)) is None:
        return
    location, law = located
    for x, part in scenario.inputs:
        needed = any(f.has(x) for z, other in scenario.inputs if z != x for f in other.formulas())
        if isinstance(part, Continuous) and sp.Tuple(*part.formulas()).free_symbols <= {x} and not needed:
            for place, side in _approaches(x, part, location):
                if found := _tail(x, place, side, scenario.weight * part.weight, location, law, region):
                    yield found


def _approaches(x: sp.Symbol, part: Continuous, location: sp.Expr) -> Iterator[tuple[sp.Expr | None, int]]:
    """The ends of a heavy tail, and each side of each pole."""
    if not part.weight.has(sp.exp):
        yield from ((None, side) for side, end in ((-1, part.low), (1, part.high)) if end == side * sp.oo)
    poles = (s for s in irreducible(singular_switches(location)) if s.free_symbols == {x})
    for place in dict.fromkeys(root for s in poles for root in solutions(s, x) or () if root.is_real):
        if part.low <= place <= part.high:
            yield from ((place, side) for side, end in ((-1, part.low), (1, part.high)) if end != place)


def _located(law: Outcome, inputs: tuple[sp.Symbol, ...]) -> tuple[sp.Expr, Outcome] | None:
    """The location, and the law with _SHIFT in its place."""
    part = law.density
    if part is None or law.labels or law.lattice or (part.low, part.high) != (-sp.oo, sp.oo):
        return None
    lines = {node: node.diff(law.y) for node in part.weight.atoms(sp.Add) if node.has(law.y)}
    lines = {node: slope for node, slope in lines.items() if slope.is_number}
    if len(locations := {sp.expand_mul(law.y - node / slope) for node, slope in lines.items()}) != 1:
        return None
    moved = law.rewritten(methodcaller("xreplace", {node: slope * (law.y - _SHIFT) for node, slope in lines.items()}))
    return None if any(f.has(*inputs) for f in moved.formulas()) else (locations.pop(), moved)


def _far(f: sp.Expr, x: sp.Symbol, place: sp.Expr | None, side: int) -> tuple[sp.Expr, sp.Expr]:
    """(c, q), with f ~ c |x|^q, or beside a place with f ~ c/distance^q."""
    near = f.xreplace({x: side / _T if place is None else place + side * _T})
    size, power = leading_term(one_sided(near, _T, Domain(), {}), _T, Domain(), {})
    return size, -power


def _tail(
    x: sp.Symbol, place: sp.Expr | None, side: int, density: sp.Expr, location: sp.Expr, law: Outcome, region: Region
) -> Tail | None:
    parts = {f: eta for f, eta in separated(location, region.free).items() if f.has(x)}
    if any(f.free_symbols != {x} for f in parts):
        return None
    try:
        scale, fall = _far(density, x, place, side)
        terms = [(*_far(f, x, place, side), eta) for f, eta in parts.items() if eta.free_symbols]
    except Undecided:
        return None
    if not terms:
        return None
    growth, index = max(q for _, q, _ in terms), -fall - 1 if place is None else 1 - fall
    if growth <= 0 or (gamma := index / growth) > 2:
        return None
    eta, domain = sp.Add(*(a * eta for a, q, eta in terms if q == growth)), region.domain
    if gamma == 2:
        cost = local_fisher(law, {_SHIFT: sp.S.One}, {_SHIFT: sp.S.One}, domain.extended(_SHIFT, sp.S.Zero, sp.oo)) / 8
        cost = cost.xreplace({_SHIFT: sp.S.Zero})
    else:
        cost = _saturated(law, gamma, domain)
    return Tail(x, place, index, growth, Power((eta,), gamma, compact(scale * cost / growth, domain), gamma == 2))


def _saturated(law: Outcome, gamma: sp.Expr, domain: Domain) -> sp.Expr:
    """∫ H(u) u^(-1-γ) du."""
    wider = domain.extended(_SHIFT, sp.S.Zero, sp.oo)
    local = squared_hellinger(law.rewritten(methodcaller("xreplace", {_SHIFT: sp.S.Zero})), law, wider)
    if local.closed is not None and not list(branch_switches(local.closed)):
        # By parts, which removes the cancellation at u = 0.
        slope = local.closed.diff(_SHIFT) * raised(_SHIFT, -gamma, wider) / gamma
        closed = integral(compact(slope, wider), _SHIFT, sp.S.Zero, sp.oo, domain)
        return Integral(slope, (_SHIFT, 0, sp.oo)) if closed is None else closed
    return Integral(local.stable * _SHIFT ** (-1 - gamma), (_SHIFT, 0, sp.oo))
