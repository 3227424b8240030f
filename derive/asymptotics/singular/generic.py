"""The average over w* for a linear network, or any regression with many outputs that is polynomial in w.

Δ is within constant factors of |c(w) - c(w*)|² near its zeros, for the coefficients c. Under a prior with a density, c
has a density on a variety whose dimension r is the generic rank of its Jacobian. So for almost every w*, the mass of
{Δ < ε} is of the order ε^(r/2). The singular w* have no mass.
"""

import sympy as sp

from derive.asymptotics.constants import concluded
from derive.asymptotics.narration import EXCHANGE
from derive.asymptotics.singular.kernels import generators
from derive.asymptotics.singular.polynomials import Raw
from derive.asymptotics.singular.sizes import Sizes
from derive.asymptotics.singular.translation import Translation
from derive.distance.outcomes import scenarios
from derive.language.steps import step
from derive.model.scalars import Scalars
from derive.results import Dimension

_FEW_PARAMETERS = 3


def of_redundant_regression(model: Scalars) -> Dimension | None:
    """None unless some parameters are redundant, and too many for the expansion to give a constant."""
    if len(model.outputs) < 2 or len(model.symbols) <= _FEW_PARAMETERS:
        return None
    if not all(w.is_continuous for w in model.parameters):
        return None
    coefficients, origin = [], dict.fromkeys(model.symbols, sp.S.Zero)
    for scenario in scenarios(model):
        if any(f.has(*model.symbols) for _, part in scenario.inputs for f in part.formulas()):
            return None
        for law in (y.law for y in scenario.outputs):
            if law.family != "Normal" or not (law.arguments[1].is_number and law.arguments[0].is_polynomial()):
                return None
            coefficients += generators(law.arguments[0], origin, scenario, Sizes(model.domain)).functions
    polynomials = list(map(Translation(model.symbols, ()).of, coefficients))
    used = sorted({x for f in polynomials for x in f.variables})
    rank = _rank([[f.raw.derivative(x) for x in used] for f in polynomials])
    if not 0 < rank < len(used):
        return None
    steps = (
        step(
            "Δ ≍ |c(w) − c(w*)|²",
            because=f"near its zeros, for the {len(coefficients)} coefficients c of the means, which are polynomials",
        ),
        step("rank = {}", sp.S(rank), because="of the Jacobian of c at almost every w, by exact elimination"),
    )
    result = Dimension("proved", sp.Rational(rank, 2), sp.S.Zero, (sp.S(2),) * rank, steps=steps)
    return concluded(result, None, "c has a density on a variety of that dimension", (EXCHANGE,))


def _rank(rows: list[list[Raw]]) -> int:
    """By Bareiss's elimination, whose divisions are exact."""
    rank, previous = 0, 1
    while entries := [(len(f), i, j) for i, row in enumerate(rows) for j, f in enumerate(row) if not f.is_zero()]:
        _, i, j = min(entries)
        top = rows.pop(i)
        rows = [[(f * top[j] - g * row[j]) / previous for f, g in zip(row, top, strict=True)] for row in rows]
        rank, previous = rank + 1, top[j]
    return rank
