"""What else must hold if both halves are right: the terms after d ln m, and the order of the bounds about I_m."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise, starmap

import mpmath
import numpy as np
import sympy as sp
from mpmath import mpf

from derive.errors import Undecided
from derive.integrals.evaluator import Evaluator
from derive.integrals.found import NotApplicable
from derive.integrals.growth import EXPONENTS, prefers_sampling
from derive.integrals.sampled.free_energies import Effort
from derive.integrals.sampled.growth import far_values, is_crossing, settled_slopes
from derive.results import Check, Dimension
from numeric.approximation import Approximation
from numeric.arithmetic import Floats
from numeric.effort import OutOfReach
from numeric.evaluate import evaluate
from numeric.precision import Policy
from numeric.sampling.crossings.asymptote import Asymptote
from numeric.sampling.target import Repeated

SLOPE, LOGLOG, CONSTANT, ORDER = "slope", "ln ln m coefficient", "constant", "order of the bounds"
_CHAIN = ("lower", "annealed", "information", "upper")
_DIGITS_FOR_ORDER = 6


def number_of(expression: sp.Expr) -> Approximation:
    return Approximation(mpf(int(expression)), mpf(0)) if expression.is_Integer else evaluate(expression, 25)


def lower_terms(evaluator: Evaluator, derived: Dimension, policy: Policy) -> Iterator[Check]:
    """F = d ln m + b ln ln m + c + o(1), so (slope - d) ln m tends to b, and F less its first two terms to c."""
    if derived.d is None or derived.loglog is None:
        return
    d, b = number_of(derived.d).value, number_of(derived.loglog)

    def coefficient(slope: Approximation, log_m: mpf) -> Approximation:
        return Approximation((slope.value - d) * log_m, slope.error * log_m)

    # Digits count from the slope's first, and here those after the point are needed.
    finer = replace(policy, digits=policy.digits + int(mpmath.log10(max(d, 1))))
    loglog = _compared(LOGLOG, b, _limits(evaluator, "slope", coefficient, finer), mpf(1) / 4)
    yield loglog
    if loglog.holds is not False and derived.constant_value is not None:
        yield _constant(evaluator, d, b.value, derived.constant_value, policy)


def _constant(evaluator: Evaluator, d: mpf, b: mpf, expected: Approximation, policy: Policy) -> Check:
    def remainder(energy: Approximation, log_m: mpf) -> Approximation:
        return replace(energy, value=energy.value - d * log_m - b * mpmath.log(log_m))

    return _compared(CONSTANT, expected, _limits(evaluator, "lower", remainder, policy), mpf(1) / 10)


def crossing_terms(asymptote: Asymptote, evaluator: Evaluator, derived: Dimension, policy: Policy) -> Iterator[Check]:
    """The coefficient is fitted together with d. Following the valleys loses the constant, so that is found apart."""
    if derived.d is None or derived.loglog is None:
        return
    d, b = number_of(derived.d).value, number_of(derived.loglog)

    def coefficient() -> Iterator[Approximation]:
        yield asymptote.log_log
        if asymptote.allows(float(d), float(b.value)):
            raise OutOfReach("up to m = 1e1000, a term that fades slowly could make up the difference")

    # A multiplicity is a whole number.
    yield (loglog := _compared(LOGLOG, b, coefficient(), mpf(1) / 2))
    if loglog.holds and derived.constant_value is not None:
        if prefers_sampling(evaluator.quantities):
            yield _sampled_constant(evaluator, float(d), float(b.value), derived.constant_value, policy)
        else:
            yield _constant(evaluator, d, b.value, derived.constant_value, policy)


def sampled_terms(evaluator: Evaluator, derived: Dimension, policy: Policy) -> Iterator[Check]:
    """The same from sampled values of F. The constant counts as checked if a factor of 2 in the integral would show."""
    if derived.d is None or derived.loglog is None:
        return
    d, b = float(number_of(derived.d).value), number_of(derived.loglog)
    sampling, effort = evaluator.quantities.sampled.lower, Effort(policy.seed, policy.effort)

    def from_slopes() -> Iterator[Approximation]:
        yield settled_slopes(sampling, effort).log_log(d)
        raise OutOfReach("within the reach of sampling, a power of m that fades slowly looks like ln ln m")

    if is_crossing(sampling, effort):
        # A multiplicity is a whole number.
        yield _compared(LOGLOG, b, from_slopes(), mpf(1) / 2)
        return

    def coefficient(logs: Floats, values: Floats, bias: float) -> Approximation:
        loglogs, rest = np.log(logs), values - d * logs[:, None]
        earlier, later = np.diff(rest, axis=0) / np.diff(loglogs)[:, None]
        window = loglogs[2] - loglogs[0]
        return Repeated((rest[2] - rest[0]) / window, 2 * bias / window + 3 * abs((later - earlier).mean())).number

    loglog = _compared(LOGLOG, b, starmap(coefficient, far_values(sampling, effort, False)), mpf(1) / 4)
    yield loglog
    if loglog.holds and derived.constant_value is not None:
        yield _sampled_constant(evaluator, d, float(b.value), derived.constant_value, policy)


def _sampled_constant(evaluator: Evaluator, d: float, b: float, expected: Approximation, policy: Policy) -> Check:
    def constant(logs: Floats, values: Floats, bias: float) -> Approximation:
        first, _, last = values - (d * logs + b * np.log(logs))[:, None]
        return Repeated(last, bias + 2 * abs((last - first).mean())).number

    values = far_values(evaluator.quantities.sampled.lower, Effort(policy.seed, policy.effort), True)
    return _compared(CONSTANT, expected, starmap(constant, values), mpf(1) / 3)


def _limits(
    evaluator: Evaluator, quantity: str, term: Callable[[Approximation, mpf], Approximation], policy: Policy
) -> Iterator[Approximation]:
    """The limit of a function of the quantity and ln m, from ever larger m."""
    terms: list[tuple[int, Approximation]] = []
    for k in EXPONENTS:
        number = evaluator.best(quantity, sp.S(10) ** k, policy).number
        with mpmath.workdps(60):
            terms.append((k, term(number, k * mpmath.log(10))))
        if len(terms) >= 3:
            yield _extrapolated(terms[-3:])
            # A larger m would only multiply the error of the integrals.
            if terms[-1][1].error > 1e-3:
                raise OutOfReach("the integrals have too few digits")


def _extrapolated(terms: list[tuple[int, Approximation]]) -> Approximation:
    """To 1/ln m = 0. A term in ln ln m/ln m leaves about as much as the last change, so that is taken three times."""
    (i, first), (j, second), (k, third) = terms
    with mpmath.workdps(60):
        earlier, later = (j * second.value - i * first.value) / (j - i), (k * third.value - j * second.value) / (k - j)
        return Approximation(later, 3 * abs(later - earlier) + (k * third.error + j * second.error) / (k - j))


def _compared(name: str, expected: Approximation, measurements: Iterator[Approximation], widest: mpf) -> Check:
    """A disagreement counts only if it lasts to the largest m, since F may be slow to reach its asymptotic form."""
    measured, agrees = None, True
    try:
        for measured in measurements:
            agrees = abs(mpmath.fsub(measured.value, expected.value, exact=True)) <= measured.error + expected.error
            if agrees and measured.error <= widest:
                return Check(name, True, "the integrals agree with the derivation", expected, measured)
    except (Undecided, OutOfReach) as why:
        return Check(name, None, f"it cannot be told: {why}", expected, measured)
    if agrees:
        return Check(name, None, "it cannot be told: the measured value is too uncertain", expected, measured)
    return Check(name, False, "the integrals do not agree with the derivation", expected, measured)


def order_of_bounds(evaluator: Evaluator, sizes: tuple[int, ...], policy: Policy) -> Iterator[Check]:
    """lower ≤ annealed ≤ I_m ≤ upper, at those of the sizes where I_m is known. There is no check if it is at none."""
    policy, chains = replace(policy, digits=min(policy.digits, _DIGITS_FOR_ORDER)), []
    for m in map(sp.Integer, sizes):
        if (information := evaluator.information.exact("information", m, policy)) is None:
            break
        numbers = {}
        for quantity in _CHAIN:
            try:
                found = information if quantity == "information" else evaluator.best(quantity, m, policy)
                numbers["I_m" if quantity == "information" else quantity] = found.number
            except NotApplicable:
                continue
            except (Undecided, OutOfReach) as why:
                yield Check(ORDER, None, f"{quantity} has no value at m = {m}: {why}")
                return
        for (low, a), (high, b) in pairwise(numbers.items()):
            if mpmath.fsub(a.value, b.value, exact=True) > a.error + b.error:
                yield Check(ORDER, False, f"at m = {m}, {low} = {a} exceeds {high} = {b}")
                return
        chains.append(f"{' ≤ '.join(number.supported(4) for number in numbers.values())} at m = {m}")
    if chains:
        yield Check(ORDER, True, f"{' ≤ '.join(numbers)} is {', and '.join(chains)}")
