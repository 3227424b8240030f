"""What the integrals leave of F or I_m at very large m, once the derived terms in m are taken off."""

import time
from dataclasses import dataclass
from functools import lru_cache

import mpmath
import sympy as sp
from mpmath import mpf

from derive.algebra.patience import attempt
from derive.distance.subject import Subject
from derive.integrals.evaluator import Evaluator
from derive.integrals.growth import prefers_sampling
from numeric.approximation import Approximation
from numeric.evaluate import evaluate
from numeric.precision import Policy

_EXPONENTS = {False: (40, 80, 160), True: (20, 40, 80)}
"""log₁₀ m, for quadrature and for sampling. Each m is the square of the last."""
_WIDEST, _LEAST_DRIFT = mpf(1) / 2, mpf(1) / 20


@dataclass(frozen=True)
class Remainder:
    """Its limit, from m up to 10^exponent. If it `drifts` it has none, and `number` is its last change."""

    number: Approximation
    exponent: int
    drifts: bool = False

    def contradicts(self, constant: Approximation | None) -> bool:
        if self.drifts or constant is None:
            return self.drifts
        gap = abs(mpmath.fsub(self.number.value, constant.value, exact=True))
        return bool(gap > 2 * (self.number.error + constant.error) + 1e-9)

    def __str__(self) -> str:
        start = f"the integrals alone, up to m = 1e{self.exponent} and less the derived terms in m,"
        if self.drifts:
            return f"{start} do not settle: squaring m adds {mpmath.nstr(self.number.value, 3)}"
        return f"{start} give the constant as {self.number}"


@lru_cache(maxsize=32)
def measured(subject: Subject, quantity: str, d: sp.Expr | None, loglog: sp.Expr, seconds: float) -> Remainder | None:
    """None if `seconds` of processor time give nothing sharp enough. With no d, the term in ln m is fitted."""
    end = time.process_time() + seconds

    def by(sample: bool, share: float) -> Remainder | None:
        left = share * (end - time.process_time())
        found = attempt(lambda: _measured(subject, quantity, d, loglog, sample, left), left) if left > 0 else None
        return found if found and (found.drifts or found.number.error < _WIDEST) else None

    return by(False, 0.6) or by(True, 1) if quantity == "F" else by(False, 1)


def unmeasured(seconds: float) -> str:
    return f"the integrals gave no value within {seconds:g} s" if seconds else "the integrals were given no time"


def _value(evaluator: Evaluator, quantity: str, m: sp.Expr, sample: bool, seconds: float) -> Approximation | None:
    if sample:
        return next(evaluator.improving("lower", m, Policy(2, sample=True, owed=False))).number
    if quantity != "F":
        found = evaluator.information.exact("information", m, Policy(10, work=seconds / 4, owed=False))
        return found.number if found else None
    if prefers_sampling(evaluator.quantities):
        return None
    digits = 14 if (evaluator.quantities.dimension or 0) < 3 else 5
    return evaluator.best("lower", m, Policy(digits, work=min(seconds / 4, 1), owed=False)).number


def _measured(
    subject: Subject, quantity: str, d: sp.Expr | None, loglog: sp.Expr, sample: bool, seconds: float
) -> Remainder | None:
    evaluator, values, errors = Evaluator(subject), list[mpf](), list[mpf]()
    for k in _EXPONENTS[sample]:
        if (found := _value(evaluator, quantity, sp.Integer(10) ** k, sample, seconds)) is None:
            return None
        growth = evaluate((d or 0) * k * sp.log(10) + loglog * sp.log(k * sp.log(10)), 40)
        with mpmath.workdps(60):
            values.append(found.value - growth.value)
            errors.append(found.error + growth.error)
            # A sampled error is four standard errors already.
            noise = max(errors) if found.kind == "sampled" else 3 * sum(errors)
            if len(values) == 2 and d is not None and (change := abs(values[1] - values[0])) <= noise:
                return Remainder(Approximation(values[1], noise + change), k)
    with mpmath.workdps(60):
        first, second = values[1] - values[0], values[2] - values[1]
        # A wrong d doubles the change, and a wrong coefficient of ln ln m repeats it.
        if d is not None and abs(second) > max(0.9 * abs(first), 4 * noise + _LEAST_DRIFT):
            return Remainder(Approximation(second, noise), k, drifts=True)
        # These remove a term in ln m, or else one in 1/ln m.
        earlier, later = (2 * values[i + (d is not None)] - values[i + (d is None)] for i in range(2))
        return Remainder(Approximation(later, 3 * abs(later - earlier) + 3 * noise), k)
