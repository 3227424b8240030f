"""d and the ln ln m coefficient at one w*. One ladder serves Δ and the relative entropy, if both are like K."""

from functools import lru_cache

import numpy as np
import sympy as sp

from derive.algebra.domain import Point
from derive.distance.divergences import Distance, hellinger
from derive.integrals.draws import drawn
from derive.integrals.sampled.crossings.comparison import compare, has_light_tails
from derive.integrals.sampled.crossings.residuals import potential_of
from derive.model.laws import Continuous
from derive.model.scalars import Scalars, Variable
from numeric.effort import OutOfReach
from numeric.sampling.crossings.asymptote import Asymptote
from numeric.sampling.crossings.integrand import NotAlgebraic, Problem
from numeric.sampling.crossings.ladder import Ladder, Level

_DRAWS = 1024


def asymptote_of(model: Scalars, truth: Point, distance: Distance, seed: int, effort: float) -> Asymptote:
    """Raises `OutOfReach` where the method does not apply, or has not settled."""
    found = _measured(model, tuple(truth.items()), seed, effort)
    if isinstance(found, OutOfReach):
        raise found
    variables, levels = found
    if model.potential is None:
        with np.errstate(all="ignore"):
            compare(distance, variables, levels[0], levels[-1])
    return Asymptote(*np.array([(level.log_m, level.value, level.error) for level in levels]).T)


@lru_cache(maxsize=4)
def _measured(
    model: Scalars, truth: tuple[tuple[sp.Symbol, sp.Expr], ...], seed: int, effort: float
) -> tuple[tuple[sp.Symbol, ...], list[Level]] | OutOfReach:
    """A failure is kept too, since it takes as long."""
    point, rng = dict(truth), np.random.default_rng([seed, 11])
    delta = hellinger(model, point or None).formula
    used = model.parameters_behind(delta)
    try:
        problem = _problem(model, point, used, delta)
        with np.errstate(all="ignore"):
            draws = drawn(used, rng.random((_DRAWS, len(used))))
            ladder = Ladder(problem, np.stack([draws[w] for w in problem.variables], axis=1), rng, effort)
            return problem.variables, list(ladder.levels())
    except OutOfReach as why:
        return why


def _problem(model: Scalars, truth: Point, used: list[Variable], delta: sp.Expr) -> Problem:
    variables, density, walls = tuple(parameter.symbol for parameter in used), sp.S.One, list[sp.Expr]()
    if type(model) is not Scalars:
        raise NotAlgebraic("the model is not in its own coordinates")
    for parameter in used:
        w, part = parameter.symbol, parameter.parts[0]
        if len(parameter.parts) > 1 or not isinstance(part, Continuous) or not has_light_tails(w, part):
            raise NotAlgebraic("the prior has several parts, or a tail that may decide d")
        density *= part.weight
        walls += [gap for gap in (w - part.low, part.high - w) if not gap.has(sp.oo, -sp.oo)]
    potential = delta if model.potential is not None else potential_of(model, truth, variables)
    return Problem(variables, tuple(truth.get(w, sp.S.Zero) for w in variables), potential, density, tuple(walls))
