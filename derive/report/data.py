"""Results as JSON. Numbers are strings, so that no digit is lost."""

from typing import Any

import sympy as sp

from derive.language.printing import formula
from derive.report.wording import size_text
from derive.results import Bounds, Dimension, Run, Verification
from numeric.approximation import Approximation


def as_json(result: Dimension | Bounds | Verification | Run) -> dict[str, Any]:
    if isinstance(result, Run):
        return {
            "dimension": as_json(result.dimension),
            "bounds": as_json(result.bounds),
            "verify": as_json(result.verify),
        }
    if isinstance(result, Bounds):
        rows = (
            {"m": size_text(row.m), **{q: _number(getattr(row, q)) for q in result.quantities}, "notes": row.notes}
            for row in result.rows
        )
        return {"rows": list(rows)}
    if isinstance(result, Verification):
        return {
            "verdict": result.verdict,
            "d": _formula(result.d),
            "measured": _number(result.measured),
            "measured_upper": _number(result.measured_upper),
            "sides": list(result.sides),
            "delta_checked": result.delta_checked,
            "reason": result.reason,
            "notes": list(result.notes),
            "checks": [
                vars(check) | {"expected": _number(check.expected), "measured": _number(check.measured)}
                for check in result.checks
            ],
        }
    return {
        "status": result.status,
        "d": _formula(result.d),
        "d_at_least": _formula(result.d_at_least),
        "d_estimate": _number(result.d_estimate),
        "loglog": _formula(result.loglog),
        "gamma": None
        if result.gamma is None
        else [str(gamma) if gamma.is_Rational else formula(gamma) for gamma in result.gamma],
        "delta": _formula(result.delta),
        "leading": _formula(result.leading),
        "constant": _formula(result.constant),
        "constant_value": result.constant_value and result.constant_value.supported(25),
        "information_constant": _formula(result.information_constant),
        "information_constant_value": result.information_constant_value
        and result.information_constant_value.supported(25),
        "series": _formula(result.series),
        "d_symbolic": _formula(result.d_symbolic),
        "wide_limit": result.wide_limit and {key: formula(value) for key, value in vars(result.wide_limit).items()},
        "hypotheses": [vars(hypothesis) for hypothesis in result.hypotheses],
        "sides": list(result.sides),
        "steps": [
            {"statement": step.statement, "latex": step.latex, "reason": step.reason, "assuming": list(step.assuming)}
            for step in result.steps
        ],
        "reason": result.reason or None,
    }


def _formula(expression: sp.Expr | None) -> str | None:
    return None if expression is None else formula(expression)


def _number(number: Approximation | None) -> dict[str, str] | None:
    if number is None:
        return None
    value, error = number.decimals()
    return {"value": value, "error": error, "kind": number.kind}
