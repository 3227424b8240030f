"""Functions of w, x and y that the law P_w determines. Wherever Δ(w, w*) = 0, each has the same value for w and w*."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import combinations

import sympy as sp

from derive.algebra.branches import branch_switches, is_analytic, resolved
from derive.algebra.calculus import integral, summation
from derive.algebra.domain import Domain, Point
from derive.algebra.forms import is_zero, logarithm
from derive.algebra.rank import vanishes_at
from derive.asymptotics.breaks import Break, Structure
from derive.asymptotics.faces import Face
from derive.asymptotics.regions import Region
from derive.distance.fisher import score
from derive.distance.outcomes import Outcome, range_of
from derive.model.laws import Continuous, Law
from numeric.evaluate import values_at
from numeric.switches import derivative, factored, is_small


@dataclass(frozen=True)
class Invariant:
    """A function of w and of the variables in `over`. Two laws that are equal give the same function of those."""

    function: sp.Expr
    over: Domain


Invariants = dict[Hashable, Invariant]


def invariants(structures: list[Structure], region: Region, thorough: bool) -> Invariants:
    """By keys that mean the same in every region with the same breaks. Moments cost more, and need `thorough`."""
    found: Invariants = {}
    for i, structure in enumerate(structures):
        inputs = structure.scenario.domain
        point = region.point | inputs.samples(1, seed=3)[0]
        ordered = sorted(structure.breaks, key=lambda b: (b.variable.name, values_at(b.position, [point], 20)[0]))
        for k, moving in enumerate(ordered):
            found[i, "break", moving.variable, k] = Invariant(moving.position, inputs)
        # The roots of a quadratic are easier to solve for through its coefficients.
        for (k, a), (j, b) in combinations(enumerate(ordered), 2):
            if a.variable == b.variable and _radicals(a.position) & _radicals(b.position):
                for name, f in (("sum", a.position + b.position), ("product", a.position * b.position)):
                    found[i, name, a.variable, k, j] = Invariant(factored(sp.expand(f)), inputs)
        for k, x in enumerate(_pieces([b for b in ordered if b.variable in inputs.variables], point)):
            near = {} if structure.faces else _near(structure, region, point | x, thorough)
            found |= {(i, k, key): invariant for key, invariant in near.items()}
    return found


def _radicals(f: sp.Expr) -> set[sp.Expr]:
    return {power.base for power in f.atoms(sp.Pow) if not power.exp.is_integer}


def beside(structure: Structure, face: Face, region: Region) -> tuple[Invariants, Invariants]:
    """Those of the laws on the two sides of a face."""
    point = face.points[0]
    step = {x: derivative(face.switch, x).xreplace(point) / 10**14 for x in face.inputs}
    above, below = (point | {x: point[x] + side * step[x] for x in step} for side in (1, -1))
    return _near(structure, region, above, False), _near(structure, region, below, False)


def _near(structure: Structure, region: Region, at: Point, thorough: bool) -> Invariants:
    """Those of the laws as they are about one value of the inputs."""

    def sign(switch: sp.Expr) -> int | None:
        moving = (structure.faces or switch.free_symbols & region.free) and switch.free_symbols <= set(at)
        return Domain().sign(switch.xreplace(at)) if moving else None

    def settled(f: sp.Expr) -> sp.Expr:
        return resolved(region.rewrite(f), sign)

    found: Invariants = {}
    for output, law in zip(structure.scenario.outputs, structure.laws, strict=True):
        named = output.law.rewritten(settled) if output.law.arguments else None
        own = _of_law(named, law.rewritten(settled), region, structure.scenario.domain, thorough)
        found |= {(law.y, key): invariant for key, invariant in own}
    return found


def _pieces(breaks: list[Break], point: Point) -> list[Point]:
    """One value of the input from each stretch between its moving breaks. None if several inputs have breaks."""
    if not breaks:
        return [{}]
    x = breaks[0].variable
    if any(moving.variable != x for moving in breaks):
        return []
    tiny = sp.Rational(1, 10**14)
    return [{x: breaks[0].position.xreplace(point) - tiny}, *({x: b.position.xreplace(point) + tiny} for b in breaks)]


def _of_law(
    named: Law | None, law: Outcome, region: Region, inputs: Domain, thorough: bool
) -> Iterator[tuple[Hashable, Invariant]]:
    if len(law.labels) > 2 and region.domain.sign((first := law.labels[0][1]).xreplace(inputs.samples(1)[0])):
        yield from ((("odds", label), Invariant(factored(p / first), inputs)) for label, p in law.labels[1:])
    if named is not None:
        yield from ((("argument", j), Invariant(f, inputs)) for j, f in enumerate(named.arguments))
        return
    yield from ((("label", label), Invariant(p, inputs)) for label, p in law.labels)
    domain = region.domain + inputs
    for part in (law.lattice, law.density):
        if part is None:
            continue
        own, continuous = Domain((range_of(law.y, part),)), isinstance(part, Continuous)
        if not any(s.free_symbols & region.free for s in branch_switches(part.weight)) and (
            not continuous or is_analytic(part.weight, domain + own)
        ):
            yield ("log", continuous), Invariant(logarithm(part.weight, domain + own), inputs + own)
        if isinstance(part, Continuous):
            pearson = _rational_score(law.y, part, region.point | inputs.samples(1)[0])
            yield from ((("score", len(pearson), j), Invariant(f, inputs)) for j, f in enumerate(pearson))
            yield from (
                (("affine", j), Invariant(f, inputs)) for j, f in enumerate(_location_and_scale(law.y, part, region))
            )
        for n in range(1, min(len(region.free), 4) + 2) if thorough else ():
            moment = (integral if continuous else summation)(law.y**n * part.weight, law.y, part.low, part.high, domain)
            if moment is not None:
                yield ("moment", continuous, n), Invariant(moment, inputs)


def _rational_score(y: sp.Symbol, part: Continuous, point: Point) -> list[sp.Expr]:
    """The coefficients of ∂ ln p/∂y, if that is a ratio of polynomials in y that have no common root at the point."""
    slope = factored(score(part.weight, {y: sp.S.One}))
    if list(branch_switches(slope)) or not slope.is_rational_function(y) or not is_small(slope, 100):
        return []
    top, bottom = (sp.Poly(f, y) for f in slope.as_numer_denom())
    if any(vanishes_at(f, point) for f in (bottom.LC(), sp.resultant(top.as_expr(), bottom.as_expr(), y))):
        return []
    return [factored(c / bottom.LC()) for c in (*bottom.all_coeffs()[1:], *top.all_coeffs())]


def _location_and_scale(y: sp.Symbol, part: Continuous, region: Region) -> list[sp.Expr]:
    """(μ, σ²), if the density on the whole line is that of μ + σu for a u whose law is fixed."""
    if (part.low, part.high) != (-sp.oo, sp.oo):
        return []
    lines = {
        n for n in sp.preorder_traversal(part.weight) if isinstance(n, sp.Expr) and n.has(y) and not n.diff(y).has(y)
    }
    slopes = [line.diff(y) for line in lines if line.diff(y) != 0]
    centres = {factored(y - line / line.diff(y)) for line in lines if line.diff(y) != 0}
    scales = {sp.S.One, *(1 / slope for slope in slopes), *(w for w in region.free if region.domain.sign(w) == 1)}
    u = sp.Dummy(real=True)
    for centre in sorted(centres, key=sp.default_sort_key):
        for scale in sorted(scales, key=sp.default_sort_key):
            # A scale of one sign rules out a reflection, which could trade against the location.
            if region.domain.sign(scale) == 1:
                standard = scale * part.weight.xreplace({y: centre + scale * u})
                standard = standard.replace(lambda n: n.is_Add and n.has(u), factored)
                changes = [standard.diff(w) for w in region.free]
                probe = region.point | dict.fromkeys(standard.free_symbols - region.free, sp.Rational(3, 7))
                if all(vanishes_at(f, probe) for f in changes) and all(map(is_zero, changes)):
                    return [centre, scale**2]
    return []
