"""The constant of F(m) as a formula and as a number."""

import math
from dataclasses import replace

import mpmath
import sympy as sp

from derive.algebra.domain import Domain
from derive.algebra.patience import attempt
from derive.asymptotics.narration import conclusion, information_step, tidy
from derive.asymptotics.volumes import log_determinant
from derive.results import Dimension, Step
from numeric.approximation import Approximation
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import evaluate, exact, values_at
from numeric.inert import nesting

_DIGITS = 25
_FEWEST_REPORTED = 20


def log_sum(logs: list[sp.Expr], domain: Domain) -> sp.Expr:
    """ln Σ exp, kept simple where the terms are multiples of each other."""
    first, *rest = logs
    ratios = [sp.exp(tidy(other - first, domain)) for other in rest]
    return first + sp.log(1 + sp.Add(*ratios))


def value_of(constant: sp.Expr) -> Approximation | None:
    """To 25 digits, or where integrals nest too deeply for that, to a few."""
    for node in constant.atoms(log_determinant):
        if (value := _log_determinant(node)) is None:
            return None
        constant = constant.xreplace({node: value})
    if (depth := nesting(constant)) < 2:
        return _within(constant, _DIGITS, 2e6)
    # A short run first tells whether the long one, which costs about six times as much, can end in time.
    if depth == 2 and (rough := _within(constant, 7, 1.4e6)):
        return _within(constant, _FEWEST_REPORTED + 1, 1e7) or rough
    return _within(constant, 3, 2e5) if depth < 4 else None


def _within(constant: sp.Expr, digits: int, work: float) -> Approximation | None:
    """The clock is a second guard, since the search for an integrand's kinks spends little of the budget."""
    return attempt(lambda: evaluate(constant, digits, Budget(work)), 1 + 2e-6 * work)


def _log_determinant(node: log_determinant) -> sp.Expr | None:
    """To more digits than are reported. The entries need as many again as the condition number has."""
    n, digits = math.isqrt(len(node.args)), _DIGITS + 9
    if node.free_symbols or nesting(node) > 1:
        return None
    for _ in range(3):
        budget = Budget(2e7)
        try:
            values = {entry: values_at(entry, [{}], digits, budget)[0] for entry in set(node.args)}
        except OutOfReach:
            return None
        with mpmath.workdps(2 * digits):
            matrix = mpmath.matrix([[values[node.args[n * i + j]] for j in range(n)] for i in range(n)])
            if not (determinant := mpmath.det(matrix)) > 0:
                return None
            inverse = matrix**-1
            lost = math.ceil(mpmath.log10(n * sum(matrix[i, i] * inverse[i, i] for i in range(n))))
            if digits - lost >= _DIGITS + 3:
                return exact(mpmath.log(determinant))
        digits = _DIGITS + 5 + lost
    return None


def concluded(
    result: Dimension, constant: sp.Expr | None, because: str, assuming: tuple[str, ...] = (), regular: bool = False
) -> Dimension:
    """The result with its constant and its last steps. It is `regular` if Δ ≈ hᵀJh/8 at zeros inside the prior."""
    assert result.d is not None and result.loglog is not None
    constant = None if constant is None else tidy(constant, Domain())
    value = None if constant is None else value_of(constant)
    closed = (
        None if constant is None or value is None or nesting(constant) or constant.has(log_determinant) else constant
    )
    if constant is not None and value is None:
        because += "; the integral for the constant diverges, or is out of reach"
    last: Step = conclusion(result.d, result.loglog, closed, value, because, assuming)
    result = replace(result, constant=closed, constant_value=_precise(value), steps=(*result.steps, last))
    return _with_information(result, value) if regular and result.d != 0 else result


def _precise(value: Approximation | None) -> Approximation | None:
    return value if value and value.reaches(_FEWEST_REPORTED) else None


def _with_information(result: Dimension, value: Approximation | None) -> Dimension:
    """Clarke and Barron's constant has √(2πe/J) in each direction where that of F has √(8π/J)."""
    assert result.d is not None
    gap = result.d * (2 * sp.log(2) - 1)
    constant = None if result.constant is None else tidy(result.constant + gap, Domain())
    shift = None if value is None else value_of(gap)
    if value is not None and shift is not None:
        with mpmath.workdps(2 * _DIGITS):
            value = value_of(constant) if constant is not None else _sum(value, shift)
    told = information_step(result.d, constant, value)
    return replace(
        result, information_constant=constant, information_constant_value=_precise(value), steps=(*result.steps, told)
    )


def _sum(a: Approximation, b: Approximation) -> Approximation:
    return Approximation(a.value + b.value, a.error + b.error)
