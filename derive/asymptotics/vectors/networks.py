"""Smooth functions of a few fields whose predictors one example cannot tell apart, such as a sum of tanh units.

Split x into its part in the span of the true weights, which fixes the predictors, and the rest. If the inputs have a
density the rest varies freely, so the scores ∂P/∂η_a × x are independent if the ∂P/∂η_a are, and so are the
∂P/∂η_a × (field b) together with the scores of the scalars. That is a test in as many variables as there are fields.
"""

from dataclasses import replace

import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.algebra.patience import attempt
from derive.asymptotics.constants import concluded
from derive.asymptotics.narration import EXCHANGE, exponent_step
from derive.asymptotics.vectors.formula import tally
from derive.asymptotics.vectors.growth import QUADRATIC_MEAN
from derive.asymptotics.vectors.means import is_continuous, is_positive_between, log_density_at, row_log_density
from derive.asymptotics.vectors.notation import plural
from derive.asymptotics.vectors.predictors import Predicted
from derive.asymptotics.vectors.scores import (
    Column,
    are_independent,
    greatest_rank,
    have_full_rank,
    kinks,
    least_rank,
    trace,
)
from derive.asymptotics.vectors.standin import scalar_truth
from derive.distance.fields import overlap
from derive.errors import Undecided
from derive.language.steps import step
from derive.model.rows import Row
from derive.results import Dimension, Step

_SECONDS = 5.0


def network(model: Predicted, start: Dimension, local: bool) -> Dimension:
    subject = model.subject
    _check_design(model)
    _check_regular(model)
    assuming = (*model.check_tails(trace(model.flat)), QUADRATIC_MEAN)
    scalars = [*model.biases, *model.scalars]
    point = scalar_truth(subject, (v.symbol for v in scalars))
    inside = subject.truth is None or _is_inside(model, point)
    rows = [(f.w, -(f.w.radius is not None)) for f in model.fields]
    rows += [(Row(subject.model, (v.symbol,), 1), 0) for v in scalars]
    count, flat = sum(row.n + extra for row, extra in rows), _redundancy(model, point)
    steps: tuple[Step, ...] = (
        model.step(),
        step("Δ ≈ h·J h/8", because="J is the Fisher matrix, and h = w − w*", assuming=assuming),
    )
    if subject.truth is not None and (flat is None or (flat and not inside)):
        raise Undecided("the Fisher matrix seems to lose rank at this w*, which makes it a singular point")
    if flat is None:
        d, reason = sp.Rational(count, 2), "the scores seem to be dependent, so some parameters are redundant"
        bound = step("d ≤ {}", d, because="half the number of parameters")
        return replace(start, status="bound", d=d, loglog=sp.S.Zero, steps=(*steps, bound), reason=reason)
    d, gammas, sizes = sp.Rational(count - flat, 2), [sp.S(2)] * (count - flat), None if flat else tally(rows)
    because = (
        "the inputs vary freely across the true weights, so that only the scores in the predictors, times 1 or a "
        "field, can be dependent. Ball arithmetic at sample points shows them to be independent"
    )
    because += f", but for {plural(flat, 'exact relation')} among them" * bool(flat)
    steps += (step("rank J = {}", 2 * d, because=because), exponent_step(gammas, d, flat=flat))
    result = replace(start, status="proved", d=d, loglog=sp.S.Zero, gamma=tuple(gammas), steps=steps)
    result = replace(result, d_symbolic=None if sizes is None else sizes / 2)
    if subject.truth is None:
        because = (
            "for almost every w*, all zeros of Δ have this d (Sard's theorem). There is no constant, since the zeros "
            "were not counted"
        )
        return concluded(result, None, because, (EXCHANGE,), regular=not flat)
    if local:
        return concluded(result, None, "Laplace's method in a small neighbourhood of w*")
    reason = "another zero of Δ could make d smaller, and they were not solved for. With --local, only w* itself counts"
    return replace(result, status="bound", reason=reason)


def _check_design(model: Predicted) -> None:
    rows = [field.x for field in model.fields]
    if model.inputs:
        raise Undecided(f"the input {model.inputs[0].symbol.name} is used apart from an inner product with the weights")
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
    rows = [field.x for field in model.fields]
    if switches and not (
        all(x.kinds and all(is_positive_between(law, -sp.oo, sp.oo) for law in x.kinds) for x in rows)
        and _always_met(switches, model.etas)
        and all(model.flat.domain.sign(margin) == 1 for margin in model.margins)
    ):
        raise Undecided("the law changes its form with an inner product, and may do so differently for different w*")


def _always_met(switches: list[sp.Expr], etas: list[sp.Symbol]) -> bool:
    """Whether the same cases occur for all the scalars: none is in a switch, or each switch cuts its own predictor."""
    if all(s.free_symbols <= set(etas) for s in switches):
        return True
    cut = [[eta for eta in etas if s.has(eta)] for s in set(switches)]
    linear = all(not s.diff(eta).has(*etas) for s in switches for eta in etas)
    return linear and all(len(own) == 1 for own in cut) and len({own[0] for own in cut}) == len(cut)


def _is_inside(model: Predicted, point: Point) -> bool:
    """Whether w* is on no edge of the prior. The prior must be regular there, and the weights independent."""
    truth = model.subject.truth
    assert truth is not None
    logs = [log_density_at(v.law, point[v.symbol], point) for v in (*model.biases, *model.scalars)]
    for x in {field.x for field in model.fields}:
        weights = [field.w for field in model.fields if field.x == x]
        logs += [row_log_density(w, truth, point) for w in weights]
        if not are_independent([w.values(truth) for w in weights]):
            raise Undecided("the true weights are 0 or linearly dependent, which may make w* a singular point")
    return None not in logs


def _redundancy(model: Predicted, point: Point) -> int | None:
    """In how many directions the law stays as it is, as when a ReLU unit trades its length for its output's weight."""
    generic = {v.symbol: sp.Rational(k + 1, 7) for k, v in enumerate(model.biases)}
    generic |= {w: x for w, x in model.flat.domain.samples(1, seed=7)[0].items() if w not in model.etas}
    fixed, shares_sphere = generic | point, False
    offsets, field = {p.symbol: p.offset for p in model.predictors}, {p.symbol: p.terms[0][1] for p in model.predictors}
    columns: list[Column] = [(v.symbol, sp.S.One) for v in model.scalars]
    for predictor in model.predictors:
        a = predictor.symbol
        fellows, on_sphere = [b for b in model.etas if field[b].x == field[a].x], field[a].w.radius is not None
        # A sphere has no radial direction, which is the field's own if the unit has its inputs to itself.
        columns += [(a, b - offsets[b]) for b in fellows if len(fellows) > 1 or not on_sphere]
        columns += [(a, sp.S.One)] * (predictor.bias is not None)
        shares_sphere |= on_sphere and len(fellows) > 1
    etas = Domain(tuple(r for r in model.flat.domain.ranges if r.variable in model.etas))
    if not have_full_rank(model.flat, [(a, sp.S.One) for a in model.etas], fixed, etas):
        return None
    rank = least_rank(model.flat, columns, fixed, etas)
    if rank == len(columns):
        return 0
    most = None if shares_sphere else attempt(lambda: greatest_rank(model.outputs, columns, generic), _SECONDS)
    return len(columns) - rank if most == rank else None
