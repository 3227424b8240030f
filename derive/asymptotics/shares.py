"""What one zero of Δ adds to ∫dw exp(-mΔ), from each part of the prior that touches it."""

from dataclasses import dataclass, replace
from functools import partial

import sympy as sp

from derive.algebra.branches import all_positive
from derive.algebra.domain import Domain, Point
from derive.algebra.forms import logarithm
from derive.asymptotics.atlas import Atlas, Chart
from derive.asymptotics.collisions import check_continuous, check_separate
from derive.asymptotics.corners import Corner, Edge, are_independent, corners, prior_in
from derive.asymptotics.edge_steps import edge_steps
from derive.asymptotics.escapes import Escape, escapes, on_walls
from derive.asymptotics.expansion import Expansion
from derive.asymptotics.moments import Cone, check_transversal, cones, moment
from derive.asymptotics.narration import expansion_steps, exponent_step
from derive.asymptotics.one_parameter import sides
from derive.asymptotics.regions import Region, Singular
from derive.errors import Undecided
from derive.language.printing import display
from derive.language.steps import step
from derive.results import Step
from numeric.inert import nesting
from numeric.switches import irreducible

_MOST_CORNERS_TOLD = 4


@dataclass(frozen=True)
class Share:
    """It is exp(log_mass) / (m^d (ln m)^loglog)."""

    d: sp.Expr
    loglog: sp.Expr
    log_mass: sp.Expr | None
    gammas: tuple[sp.Expr, ...] | None
    leading: sp.Expr | None
    steps: tuple[Step, ...]
    chart: Chart | None = None
    flat: int = 0

    @property
    def order(self) -> tuple[sp.Expr, sp.Expr]:
        return self.d, self.loglog


def shares_of(atlas: Atlas, zero: Point) -> list[Share]:
    holders = [region for region in atlas.components if region.reaches(zero)]
    fewest = min((len(region.continuous) for region in holders), default=0)
    shares = []
    for region in holders:
        try:
            shares += _by_corners(atlas, region, zero)
        except Undecided:
            # An atom has d = 0, which nothing beside it can lower.
            if len(region.continuous) > fewest == 0:
                continue
            if len(region.free) > 1 or atlas.delta.closed is None:
                raise
            shares += _one_sided(atlas, region, zero)
    if not shares:
        raise Undecided("the prior vanishes to all orders at w*")
    return shares


def _by_corners(atlas: Atlas, region: Region, zero: Point) -> list[Share]:
    found = [(c, share) for c, share in corners(region, zero, partial(_in_corner, atlas, zero)) if share]
    if len(found) < 2:
        return [share for _, share in found]
    conditions = [all_positive(corner.walls) for corner, _ in found]
    forms = [share.leading for _, share in found]
    leading = None if None in forms else sp.Piecewise(*zip(forms, (*conditions[:-1], True), strict=True))
    because = f"the model or the prior changes its form at w*, so each of {len(found)} sides is taken on its own"
    steps = [
        told
        for condition, (_, share) in list(zip(conditions, found, strict=True))[:_MOST_CORNERS_TOLD]
        for told in (step("‹Where ›{}‹:›", condition, because=because), *share.steps)
    ]
    return [replace(share, leading=leading, steps=tuple(steps)) for _, share in found]


def _in_corner(atlas: Atlas, zero: Point, corner: Corner) -> Share | None:
    near = corner.region
    scale, edges = prior_in(corner)
    if scale == 0:
        return None
    for output in atlas.model.outputs:
        for factor in irreducible(near.rewrite(requirement.margin) for requirement in output.law.requirements):
            if factor.free_symbols <= near.free:
                near.sign(factor)
    chart = atlas.chart(near)
    if corner.walls:
        check_continuous(atlas.delta.formula, near, zero)
        for structure in chart.structures:
            check_separate(structure, near)
    edges = _without_idle(edges, chart, corner)
    leaving = escapes(chart.structures, corner, edges)
    if leaving:
        face, solved, jacobian = on_walls(near, [escape.edge.g for escape in leaving])
        edges = [edge for edge in edges if all(edge is not escape.edge for escape in leaving)]
        found, scale = atlas.expansion(atlas.chart(face)), scale * jacobian
        _check_apart(chart, found, edges, solved)
        edges = [replace(edge, g=edge.g.xreplace(solved)) for edge in edges]
    else:
        found = atlas.expansion(chart)
        if edges and found.gammas and found.flat > len(chart.idle):
            check_transversal(found, edges)
            edges = []
    return replace(_share(atlas, zero, found, scale, edges, leaving), chart=chart)


def _without_idle(edges: list[Edge], chart: Chart, corner: Corner) -> list[Edge]:
    """An edge that an idle parameter can move away from has no effect on d."""
    loose = [edge for edge in edges if edge.g.has(*chart.idle)]
    columns = [corner.region.domain.variables.index(w) for w in chart.idle]
    if not are_independent([[corner.gradient(edge.g)[k] for k in columns] for edge in loose]):
        raise Singular("w* lies where the prior narrows to a point, along a parameter that the law does not feel")
    return [edge for edge in edges if edge not in loose]


def _check_apart(chart: Chart, face: Expansion, edges: list[Edge], solved: Point) -> None:
    """Leaving the walls must move nothing else that costs as much."""
    moved = [moving.position for s in chart.structures for moving in s.breaks if moving.gamma is not None]
    moved += [surface.switch for s in chart.structures for surface in s.faces if surface.pins]
    moved += [edge.g for edge in edges if any(gamma <= 1 for gamma in face.gammas)]
    if face.flat or any(f.has(*solved) for f in moved):
        raise Singular("a probability vanishes at w*, and with it the other parameters lose their effect or interact")


def _share(
    atlas: Atlas, zero: Point, found: Expansion, scale: sp.Expr, edges: list[Edge], leaving: list[Escape]
) -> Share:
    point, truth = found.region.point, {atlas.model.stars[w]: value for w, value in zero.items()}
    leading = None if found.leading is None else found.leading.xreplace(truth)
    steps = expansion_steps(found, zero, leading, atlas.is_potential) if found.gammas or not leaving else []
    if leaving and steps:
        walls = sp.And(*(sp.Eq(escape.edge.g, 0, evaluate=False) for escape in leaving))
        steps.insert(0, step("‹On the edge ›{}‹:›", walls, because="the other directions are taken there first"))
    loglog, factors = found.loglog, list[sp.Expr | None]([scale])
    scales = [(escape.edge, sp.S.One) for escape in leaving]
    for cone in cones(found, edges) if found.gammas or not found.flat else []:
        scales += [(edge, cone.block.gamma.xreplace(point)) for edge in cone.edges]
        excess = _excess_of_logarithms(cone)
        loglog, factors = loglog + excess, [*factors, moment(cone, point), 2**excess]
    for escape in leaving:
        a = escape.edge.power + 1
        factors.append(sp.gamma(a) * (2 / escape.rate) ** a)
        leading = None if leading is None else leading + escape.rate * escape.edge.g / 2
    for edge, gamma in scales:
        loglog, factors = loglog - edge.logs, [*factors, gamma**-edge.logs]
    d = found.d + len(leaving) + sp.Add(*(edge.power / gamma for edge, gamma in scales))
    if scales:
        steps = steps[:-1] + edge_steps(found, leaving, scales, d)
    log_mass = None
    if not found.flat and None not in factors and found.log_volume is not None:
        logs = (sp.log(f, evaluate=False) if nesting(f) or f.is_Add else logarithm(f, Domain()) for f in factors if f)
        log_mass = sp.Add(*logs, found.log_volume.xreplace(point))
    plain = loglog == 0 and not any(edge.power for edge, _ in scales)
    gammas = tuple(sorted((*found.gammas, *(sp.S.One for _ in leaving)))) if plain else None
    return Share(d, loglog, log_mass, gammas, leading, tuple(steps), flat=found.flat)


def _excess_of_logarithms(cone: Cone) -> sp.Expr:
    """In a block with t² ln(1/|t|), the width is (½ m ln m)^(-½)."""
    return sp.Add(*(edge.power / 2 for edge in cone.edges if cone.block.logarithmic))


def _one_sided(atlas: Atlas, region: Region, zero: Point) -> list[Share]:
    (w,) = region.free
    assert atlas.delta.closed is not None
    dead = (c for c in _charts_if_known(atlas) if c.is_constant and c.region.reaches(zero))
    if any(atlas.is_zero_of_delta(chart.representative()) for chart in dead):
        told = step("Δ = 0 ‹on one side of› w*", because="P does not depend on w there")
        return [Share(sp.S.Zero, sp.S.Zero, None, (), None, (told,))]
    found = sides(atlas.delta.closed, region, zero[w])
    size = sp.Abs(w - zero[w], evaluate=False)
    terms = [side.coefficient * (w - zero[w] if side.gamma.is_even else size) ** side.gamma for side in found]
    leading = sp.Piecewise((terms[0], w < zero[w]), (terms[-1], True)) if terms else None
    shares = []
    for side in found:
        steps = [step("Δ ≈ {}", leading, because="the first term of Δ, on each side of w* that lies in the prior")]
        if side.d == 1 / side.gamma:
            steps.append(exponent_step([side.gamma], side.d))
        else:
            power = display(side.d * side.gamma - 1)
            because = f"the prior's density goes like the distance to the power a − 1 = {power}, so d = a/γ"
            steps.append(step("γ = {},  d(w*) = {}", side.gamma, side.d, because=because))
        gammas = (side.gamma,) if side.d == 1 / side.gamma else None
        shares.append(Share(side.d, sp.S.Zero, side.log_mass, gammas, leading, tuple(steps)))
    return shares


def _charts_if_known(atlas: Atlas) -> list[Chart]:
    try:
        return atlas.charts
    except Undecided:
        return []
