"""The wide committee: a threshold on the sum of the units, as their number h → ∞ at a fixed mean angle."""

from dataclasses import replace

import sympy as sp

from derive.algebra.calculus import agrees
from derive.algebra.domain import Domain
from derive.asymptotics.vectors.boolean import Function
from derive.language.printing import display
from derive.language.steps import step
from derive.language.vectors import symbol
from derive.results import Dimension, WideLimit
from numeric.inert import Integral

MEAN_ANGLE, UNITS = symbol("θ_bar"), symbol("h")


def _threshold(function: Function) -> sp.Expr | None:
    """On the sum of the signs, if the law takes one step there, or two with a tie between. AND and OR have none."""
    h, steps, cells = len(function.units), function.steps, function.cells
    is_tie = len(steps) == 2 and steps[1] == steps[0] + 1 and cells[0] != cells[h]
    if h < 2 or not (is_tie or (len(steps) == 1 and 1 < steps[0] < h)):
        return None
    tau = steps[0] + steps[-1] - 1 - h
    # With h even, a tie may go to either side, and the threshold is still 0.
    return sp.S(0 if abs(tau) == 1 else tau)


def with_wide_limit(result: Dimension, function: Function) -> Dimension:
    tau = _threshold(function) if len(function.classes) == 1 else None
    if tau is None or result.d is None:
        return result
    h, cells, angle = len(function.units), function.cells, sp.Dummy("θ", positive=True)
    kappa, height = function.distance(cells[0], cells[h]), sp.exp(-(tau**2) / (2 * h))
    rho, a = 1 - 2 * MEAN_ANGLE / sp.pi, symbol("a")
    # Plackett's formula for two Gaussians to fall on different sides of a threshold. At 0 it is Sheppard's.
    apart = Integral(sp.exp(-(tau**2) / (h * (1 + sp.cos(a)))), (a, 0, sp.acos(rho)))
    domain = Domain().extended(MEAN_ANGLE, sp.S.Zero, sp.pi)
    delta = kappa * (sp.acos(rho) if tau == 0 and agrees(sp.acos(rho), apart, domain) else apart) / sp.pi
    # The angle between the two sums is their chord, √(2 - 2ρ), to leading order.
    scale, gamma = (
        (kappa * height * sp.sqrt(2 - 2 * rho) / sp.pi).xreplace({MEAN_ANGLE: angle}).as_coeff_exponent(angle)
    )
    across = sp.Add(*(function.distance(cells[c - 1], cells[c]) for c in function.steps))
    slope = across * height * sp.sqrt(2 / sp.pi) * sp.sqrt(UNITS) / sp.pi
    crossover, d = sp.simplify((scale / slope) ** (1 / (1 - gamma))), result.d / gamma
    held = (f"the threshold, here {tau}, grows like √h",) if tau != 0 else ()
    steps = (
        step(
            "‹As› h → {}:  Δ → {}",
            sp.oo,
            delta,
            because="the sums of the student's signs and of the teacher's become Gaussian, with correlation 1 − 2θ̄/π, "
            "where θ̄ is the mean angle. This is the chance that they fall on different sides of the threshold"
            + ", times the distance between the laws there"
            * (kappa != 1),
            assuming=held,
        ),
        step(
            "Δ ≈ {},  γ = {},  d = {}(N − h) = {}",
            scale * MEAN_ANGLE**gamma,
            gamma,
            1 / gamma,
            d,
            because="the wide limit at small θ̄, for N weights in h units. It holds only if h → ∞ first, before m",
        ),
        step(
            "‹At finite› h,  γ = 1 ‹below› {} = {} = {}",
            MEAN_ANGLE,
            crossover,
            crossover.xreplace({UNITS: sp.S(h)}),
            because="Stirling's formula for the influence makes the first asymptote Δ ≈ "
            f"{display(slope * MEAN_ANGLE)}, which meets the wide one here. So at any finite h the wide d is a "
            f"transient, and finally d = N − h = {result.d}",
        ),
    )
    return replace(
        result,
        wide_limit=WideLimit(delta, gamma, d, crossover.xreplace({UNITS: sp.S(h)})),
        steps=(*result.steps, *steps),
    )
