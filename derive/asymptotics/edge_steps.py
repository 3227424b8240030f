"""The steps that say what the edges of the prior do to d."""

import sympy as sp

from derive.asymptotics.corners import Edge
from derive.asymptotics.escapes import Escape
from derive.asymptotics.expansion import Expansion
from derive.asymptotics.narration import exponent_step
from derive.language.printing import display
from derive.language.steps import step
from derive.results import Step


def edge_steps(found: Expansion, leaving: list[Escape], scales: list[tuple[Edge, sp.Expr]], d: sp.Expr) -> list[Step]:
    """Each edge comes with the γ that sets its size. The last step gives d(w*)."""
    gammas = sorted([*found.gammas, *(sp.S.One for _ in leaving)])
    escaped = [escape.edge for escape in leaving]
    steps = [
        *map(_escape_step, leaving),
        *(_wall_step(e) for e, _ in scales if not (e.power or e.logs or e in escaped)),
    ]
    weighted = [(edge, gamma) for edge, gamma in scales if edge.power or edge.logs]
    if not weighted:
        return [*steps, exponent_step(gammas, d, flat=found.flat)]
    steps.append(exponent_step(gammas, found.d + len(leaving), flat=found.flat, name="Σ 1/γ"))
    steps += [_density_step(edge, gamma) for edge, gamma in weighted]
    return [*steps, step("d(w*) = {}", d, because="Σ 1/γ, and what the prior's density adds")]


def _escape_step(escape: Escape) -> Step:
    mass = escape.rate * escape.edge.g
    because = (
        f"outcomes that are impossible at w* have the probability {display(mass)} to first order, and add half of it "
        "to Δ. So γ = 1 across this edge of the prior"
    )
    return step("‹leaving the edge adds› {} ‹to› Δ", mass / 2, because=because)


def _wall_step(edge: Edge) -> Step:
    return step("‹edge: ›{} > 0", edge.g, because="it cuts off a fixed share of the set Δ ≤ ε, and leaves d as it is")


def _density_step(edge: Edge, gamma: sp.Expr) -> Step:
    because = (
        f"on the set Δ ≤ ε, {display(edge.g)} is of order ε^(1/γ) with γ = {display(gamma)}. So its power p in the "
        "density adds p/γ to d"
    ) + (", and its logarithm gives a term in ln ln m" if edge.logs else "")
    factor = edge.g**edge.power * sp.log(1 / edge.g) ** edge.logs
    return step(
        "‹the prior's density goes like› {},  ‹which adds› {} ‹to› d", factor, edge.power / gamma, because=because
    )
