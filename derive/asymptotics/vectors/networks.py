"""Smooth functions of a few fields whose predictors one example cannot tell apart, such as a sum of tanh units.

Split x into its part in the span of the true weights, which fixes the predictors, and the rest. If the inputs have a
density the rest varies freely, so the scores ∂P/∂η_a × x are independent if the ∂P/∂η_a are, and so are the
∂P/∂η_a × (field b) together with the scores of the scalars. That is a test in as many variables as there are fields.
"""

from dataclasses import replace

import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.asymptotics.constants import concluded
from derive.asymptotics.narration import EXCHANGE, exponent_step
from derive.asymptotics.vectors.formula import tally
from derive.asymptotics.vectors.means import is_continuous, is_positive_between, log_density_at, row_log_density
from derive.asymptotics.vectors.predictors import Predicted
from derive.asymptotics.vectors.scores import are_independent, have_full_rank, kinks, trace
from derive.asymptotics.vectors.standin import scalar_truth
from derive.distance.fields import overlap
from derive.errors import Undecided
from derive.language.steps import step
from derive.model.rows import Row
from derive.results import Dimension, Step

_QUADRATIC_MEAN = "√P is differentiable in the predictors in quadratic mean, as it is for the usual regular models"


def network(model: Predicted, start: Dimension, local: bool) -> Dimension:
    subject = model.subject
    _check_design(model)
    _check_regular(model)
    assuming = (*model.check_tails(trace(model.flat)), _QUADRATIC_MEAN)
    scalars = [*model.biases, *model.scalars]
    point = scalar_truth(subject, (v.symbol for v in scalars))
    if subject.truth is not None:
        _check_truth(model, point)
    rows = [(f.w, -(f.w.radius is not None)) for f in model.fields]
    rows += [(Row(subject.model, (v.symbol,), 1), 0) for v in scalars]
    count, full = sum(row.n + extra for row, extra in rows), _has_full_rank(model, point)
    d, gammas, sizes = sp.Rational(count, 2), [sp.S(2)] * count, tally(rows)
    because = (
        "the inputs vary freely across the true weights, so that only the scores in the predictors, times 1 or a "
        "field, need be independent. They are at sample points, by ball arithmetic"
    )
    steps: tuple[Step, ...] = (
        model.step(),
        step("Δ ≈ h·J h/8", because="J is the Fisher matrix, and h = w − w*", assuming=assuming),
    )
    if not full:
        if subject.truth is not None:
            raise Undecided("the Fisher matrix seems to lose rank at this w*, which makes it a singular point")
        reason = "the scores seem to be dependent, so some parameters are redundant"
        bound = step("d ≤ {}", d, because="half the number of parameters")
        return replace(start, status="bound", d=d, loglog=sp.S.Zero, steps=(*steps, bound), reason=reason)
    steps += (step("rank J = {}", sp.S(count), because=because), exponent_step(gammas, d))
    result = replace(start, status="proved", d=d, loglog=sp.S.Zero, gamma=tuple(gammas), steps=steps)
    result = replace(result, d_symbolic=None if sizes is None else sizes / 2)
    if subject.truth is None:
        because = (
            "for almost every w*, all zeros of Δ have this d (Sard's theorem). There is no constant, since the zeros "
            "were not counted"
        )
        return concluded(result, None, because, (EXCHANGE,), regular=True)
    if local:
        return concluded(result, None, "Laplace's method in a small neighbourhood of w*")
    reason = "another zero of Δ could make d smaller, and they were not solved for. With --local, only w* itself counts"
    return replace(result, status="bound", reason=reason)


def _check_design(model: Predicted) -> None:
    rows = [field.x for field in model.fields]
    if len(rows) > len(model.predictors) or overlap(list(set(rows))) or any(rows.count(x) >= x.n for x in rows):
        raise Undecided(
            "the law needs more than its predictors, and these do not each have one inner product on many inputs"
        )
    if not all(is_continuous(law) for field in model.fields for law in (*field.x.kinds, *field.w.kinds)):
        raise Undecided("one example does not determine the predictors, and the inputs or the weights are discrete")


def _check_regular(model: Predicted) -> None:
    """The law must be analytic in the predictors, but for kinks that every w* meets and at which it stays regular."""
    switches = kinks(model.flat)
    if switches is None:
        raise Undecided("the law has a jump, a pole or a cusp that moves with an inner product of many inputs")
    margins = (r.margin for y in model.outputs for r in y.law.requirements if r.margin.free_symbols)
    rows = [field.x for field in model.fields]
    if switches and not (
        all(x.kinds and all(is_positive_between(law, -sp.oo, sp.oo) for law in x.kinds) for x in rows)
        and _always_met(switches, model.etas)
        and all(model.flat.domain.sign(margin) == 1 for margin in margins)
    ):
        raise Undecided("the law changes its form with an inner product, and may do so differently for different w*")


def _always_met(switches: list[sp.Expr], etas: list[sp.Symbol]) -> bool:
    """Whether the same cases occur for all the scalars: none is in a switch, or each switch cuts its own predictor."""
    if all(s.free_symbols <= set(etas) for s in switches):
        return True
    cut = [[eta for eta in etas if s.has(eta)] for s in set(switches)]
    linear = all(not s.diff(eta).has(*etas) for s in switches for eta in etas)
    return linear and all(len(own) == 1 for own in cut) and len({own[0] for own in cut}) == len(cut)


def _check_truth(model: Predicted, point: Point) -> None:
    truth = model.subject.truth
    assert truth is not None
    for variable in (*model.biases, *model.scalars):
        log_density_at(variable.law, point[variable.symbol], point)
    for x in {field.x for field in model.fields}:
        weights = [field.w for field in model.fields if field.x == x]
        for w in weights:
            row_log_density(w, truth, point)
        if not are_independent([w.values(truth) for w in weights]):
            raise Undecided("the true weights are 0 or linearly dependent, which may make w* a singular point")


def _has_full_rank(model: Predicted, point: Point) -> bool:
    fixed = model.atlas.model.domain.samples(1, seed=7)[0] | point
    generic = {b.symbol: sp.Rational(k + 1, 7) for k, b in enumerate(model.biases)}
    offsets = {p.symbol: p.offset.xreplace(generic | point) for p in model.predictors}
    field = {p.symbol: p.terms[0][1] for p in model.predictors}
    columns: list[tuple[sp.Symbol, sp.Expr]] = [(v.symbol, sp.S.One) for v in model.scalars]
    for predictor in model.predictors:
        a = predictor.symbol
        fellows = [b for b in model.etas if field[b].x == field[a].x]
        # A sphere has no radial direction, which is the field's own if the unit has its inputs to itself.
        columns += [(a, b - offsets[b]) for b in fellows if len(fellows) > 1 or field[a].w.radius is None]
        columns += [(a, sp.S.One)] * (predictor.bias is not None)
    etas = Domain(tuple(r for r in model.atlas.model.domain.ranges if r.variable in model.etas))
    plain = [(a, sp.S.One) for a in model.etas]
    return all(have_full_rank(model.flat, wanted, fixed, etas) for wanted in (columns, plain))
