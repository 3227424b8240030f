"""Whether a distance is at most a constant times K on the posterior of K, however large m is.

Then ∫exp(-m × distance) is at least a constant times ∫exp(-mK), and with K ≤ CΔ both grow alike.
"""

import math

import numpy as np
import sympy as sp

from derive.distance.divergences import Distance
from derive.distance.outcomes import Scenario
from derive.integrals.draws import drawn
from derive.integrals.sampled.crossings.priors import has_light_tails
from derive.model.laws import Continuous, Law
from derive.model.scalars import Variable
from numeric.arithmetic import Arb, Floats
from numeric.effort import Budget
from numeric.frames import Frame
from numeric.inert import nesting
from numeric.sampling.crossings.ladder import Level
from numeric.sampling.crossings.polynomials import NotAlgebraic
from numeric.stable import stabilised

_MOST_RISE, _MOST_FALL = 1.2, 5.0
"""Of ln of the ratio. A factor of ln m between the two would make it ln 16."""

_INPUTS, _WORK = 8, 1e8


def compare(distance: Distance, variables: tuple[sp.Symbol, ...], first: Level, last: Level) -> None:
    low, high = (np.quantile(_log_ratios(distance, variables, level), 0.75) for level in (first, last))
    if not -_MOST_FALL < high - low < _MOST_RISE:
        raise NotAlgebraic("the distance is not within constant factors of the polynomials that were found")


def _log_ratios(distance: Distance, variables: tuple[sp.Symbol, ...], level: Level) -> Floats:
    # A closed form is a difference of numbers near 1.
    depth = level.log_m + 60
    arithmetic, count = Arb(math.ceil((depth + 120) / math.log(2))), len(level.points)
    with arithmetic.scope():
        rows = [[x.mid() for x in point] for point in level.points]
        columns = dict(zip(variables, np.array(rows, dtype=object).T, strict=True))
        frame = Frame(arithmetic, columns, np.full(count, 3.0), depth, Budget(_WORK))
        if nesting(distance.formula) and all(scenario and _is_tame(scenario) for scenario, _ in distance.unaveraged):
            values = np.sum([_at_some_inputs(frame, own, f) for own, f in distance.unaveraged if own], axis=0)
        else:
            values = frame.values(stabilised(distance.formula))
        ratios = arithmetic.log_abs(arithmetic.centres(values)) - level.log_potentials
    # A value that is infinite or lost counts as one that rises with m.
    return np.where(np.isfinite(ratios), ratios, level.log_m)


def _is_tame(scenario: Scenario) -> bool:
    """Whether no rare inputs matter: the distance is at most the squared change in functions that grow like powers."""
    domain = scenario.parameters + scenario.domain
    if not all(isinstance(part, Continuous) and has_light_tails(x, part, domain) for x, part in scenario.inputs):
        return False
    for law in (output.law for output in scenario.outputs):
        if law.family != "Normal" or law.arguments[1].free_symbols or law.arguments[0].has(sp.exp, sp.sinh, sp.cosh):
            return False
        if any(not (power.exp.is_Integer and power.exp > 0) for power in law.arguments[0].atoms(sp.Pow)):
            return False
    return True


def _at_some_inputs(frame: Frame, scenario: Scenario, f: sp.Expr) -> Floats:
    inputs = [Variable(x, Law((part,))) for x, part in scenario.inputs]
    draws = drawn(inputs, np.random.default_rng(0).random((_INPUTS, len(inputs))))
    rows = np.arange(frame.size).repeat(_INPUTS)
    columns = {x: frame.arithmetic.numbers(np.tile(own, frame.size)) for x, own in draws.items()}
    total: Floats = frame.child(columns, rows, frame.nats[rows]).values(stabilised(f)).reshape(-1, _INPUTS).sum(axis=1)
    return total
