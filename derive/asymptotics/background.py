"""Along a direction that a break point or a tail has pinned with the exponent γ, the rest of Δ must be smaller.

With the Fisher information J(x) of one example, taken between the break points, that rest is at most ⟨min(1, J t²)⟩.
This is o(|t|^γ) if ⟨J^(γ/2)⟩ is finite. What the known cusps and tails add to that mean is damped out first.
"""

from dataclasses import replace

import sympy as sp

from derive.algebra.branches import only_where
from derive.algebra.finiteness import is_finite
from derive.asymptotics.breaks import Break, Structure
from derive.asymptotics.contacts import Contact
from derive.asymptotics.faces import pieces
from derive.asymptotics.regions import Region
from derive.asymptotics.smooth import probes
from derive.asymptotics.tails import Tail
from derive.asymptotics.volumes import Block
from derive.distance.fisher import along, local_fisher
from derive.distance.outcomes import Outcome
from derive.errors import Undecided
from derive.model.laws import Continuous
from numeric.inert import nesting
from numeric.switches import factored


def check_background(
    block: Block, structure: Structure, tails: list[Tail], contacts: list[Contact], region: Region
) -> None:
    scenario = structure.scenario
    domain, information = region.domain + scenario.domain, sp.S.Zero
    for law in structure.laws:
        own = [moving for moving in structure.breaks if moving.variable == law.y and moving.gamma is not None]
        singular = own or any(contact.variable == law.y for contact in contacts)
        if singular and not any(f.has(*scenario.domain.variables) for f in law.formulas()):
            continue
        if not any(along(p, axis) != 0 for p in law.weights() for axis in block.axes):
            continue
        for facts, (piece,) in pieces((_carried_along(law, own),), domain):
            local = sp.Add(*(local_fisher(piece, axis, axis, domain.given(*facts)) for axis in block.axes))
            information += only_where(local, facts)
    if region.centre is None and not information.has(*scenario.domain.variables) and not nesting(information):
        return
    for moving in structure.breaks:
        if moving.cusp is not None:
            information *= _damping(moving.variable - moving.position) ** -moving.cusp.power
    for tail in tails:
        information *= _damping(1 / tail.variable if tail.place is None else tail.variable - tail.place) ** (
            2 * tail.growth
        )
    for contact in contacts:
        information *= _damping(contact.variable - contact.place) ** contact.steepness
    mean = scenario.average_by_quadrature(information ** (block.gamma / 2), region.domain)
    if not is_finite(mean, probes(region, 2)):
        raise Undecided(
            "away from the break points the law changes so fast with w that this may outweigh the cost of moving them"
        )


def _damping(distance: sp.Expr) -> sp.Expr:
    return sp.Abs(distance) / (1 + sp.Abs(distance))


def _carried_along(law: Outcome, breaks: list[Break]) -> Outcome:
    """In a coordinate in which the ends of the support, or else its first singular point, stand still."""
    part, y = law.density, law.y
    if part is None or not breaks or (len(breaks) > 1 and all(moving.gamma == 1 for moving in breaks)):
        return law
    if {moving.position for moving in breaks} == {factored(part.low), factored(part.high)}:
        start, width = part.low, part.high - part.low
    else:
        start, width = breaks[0].position, sp.S.One
    weight = width * part.weight.xreplace({y: start + width * y})
    weight = weight.replace(lambda n: n.is_Add and n.has(y), factored)
    low, high = (end if end.is_infinite else factored((end - start) / width) for end in (part.low, part.high))
    return replace(law, density=Continuous(weight, low, high))
