"""Whether the integrals grow like d ln m. They are measured first, and only then is d looked at."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import mpmath
import sympy as sp

from derive.errors import Undecided
from derive.integrals.evaluator import Evaluator
from derive.integrals.growth import Growth, growth_of_upper, lower_growth
from derive.language.printing import display
from derive.results import Check, Dimension, Verification
from derive.verification.checks import SLOPE, crossing_terms, lower_terms, number_of, order_of_bounds, sampled_terms
from derive.verification.definition import check_delta
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.evaluate import values_at
from numeric.precision import Policy


def _contains(measured: Approximation, d: sp.Expr) -> bool:
    with mpmath.workdps(60):
        return bool(abs(measured.value - values_at(d, [{}], 60)[0]) <= measured.error)


def _is_sharp(measured: Approximation, d: sp.Expr) -> bool:
    return bool(measured.error <= max(values_at(d, [{}], 15)[0], 1) / 50)


def verify(
    evaluator: Evaluator, d: sp.Expr | None, why_none: str, policy: Policy, derived: Dimension | None = None
) -> Iterator[Verification]:
    """Ever fuller verdicts on d, and on the further terms that were `derived` with it. Growth is measured without d."""
    result, growth = yield from _on_growth(evaluator, d, why_none, policy)
    if growth is None:
        return
    terms = sampled_terms if growth.d.kind == "sampled" else lower_terms
    terms = partial(crossing_terms, growth.asymptote) if growth.asymptote else terms
    checks = terms(evaluator, derived, policy) if derived and result.verdict == "confirmed" else ()
    # A value that takes few digits is a costly one.
    for check in chain(checks, order_of_bounds(evaluator, (10, 100) if policy.digits > 6 else (10,), policy)):
        result = replace(result, checks=(*result.checks, check))
        if check.holds is False and result.verdict == "confirmed":
            reason = f"the lower bound grows like d ln m, but the check of the {check.name} failed"
            result = replace(result, verdict="inconclusive", reason=reason)
        yield result


def _on_growth(
    evaluator: Evaluator, d: sp.Expr | None, why_none: str, policy: Policy
) -> Generator[Verification, None, tuple[Verification, Growth | None]]:
    """Returns the last verdict, and the growth of the lower bound if that was measured."""
    result, quantities = Verification("inconclusive", d), evaluator.quantities
    try:
        checked, sentence = check_delta(quantities.subject)
    except (Undecided, OutOfReach):
        checked, sentence = None, "The definition of Δ is too large for quadrature, so Δ was not checked against it."
    result = replace(result, delta_checked=checked, notes=(sentence,) if sentence else ())
    if checked is False:
        yield replace(result, reason="the closed form of Δ failed its check, so neither half can be trusted")
        return result, None
    yield result
    try:
        growth = lower_growth(quantities, policy)
    except (Undecided, OutOfReach) as why:
        yield replace(result, reason=f"the growth of the lower bound could not be measured: {why}")
        return result, None
    measured = growth.d
    result = replace(result, measured=measured, notes=(*result.notes, growth.note) if growth.note else result.notes)
    if d is None:
        result = replace(result, reason=f"there is no d to compare with: {why_none}")
    elif not _contains(measured, d):
        result = replace(
            result, verdict="contradicted", reason=f"the lower bound does not grow like {display(d)} × ln m"
        )
    elif not _is_sharp(measured, d):
        result = replace(result, reason="the measured growth is too uncertain to confirm d")
    else:
        result = replace(result, verdict="confirmed", sides=("lower",), reason=_FROM_BELOW)
    if d is not None:
        holds = {"confirmed": True, "contradicted": False}.get(result.verdict)
        reason = "the slope of the lower bound tends to d" if holds else result.reason
        result = replace(result, checks=(Check(SLOPE, holds, reason, number_of(d), measured),))
    yield result
    try:
        upper = growth_of_upper(quantities, policy)
    except (Undecided, OutOfReach) as why:
        result = replace(result, notes=(*result.notes, f"The growth of the upper bound was not measured: {why}."))
        yield result
        return result, growth
    result = replace(result, measured_upper=upper)
    if d is not None and _contains(upper, d) and _is_sharp(upper, d):
        result = replace(result, sides=(*result.sides, "upper"))
    if len(result.sides) == 2:
        result = replace(result, reason="both bounds grow like d ln m, so I_m ≈ d ln m")
    yield result
    return result, growth


_FROM_BELOW = (
    "the lower bound grows like d ln m. The upper bound has not shown that, so I_m ≈ d ln m is confirmed from below"
)
