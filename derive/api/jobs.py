"""What runs in the worker. Each job yields ever fuller results, so that a time limit keeps the latest."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from derive.asymptotics.derivation import derived
from derive.distance.subject import Question, subject_of
from derive.errors import InputError, Undecided
from derive.integrals.evaluator import Choices, Evaluator
from derive.integrals.growth import EXPONENTS, growth_of_lower, prefers_sampling
from derive.integrals.quantities import Quantities
from derive.integrals.sampled.growth import rough_growth
from derive.integrals.table import table
from derive.language import limits
from derive.language.meaning import Interpreter
from derive.language.syntax import parse, parse_list
from derive.model.elaboration import placed, real_number
from derive.model.reading import reading
from derive.results import Bounds, Dimension, Reading, Verification
from derive.verification.verdict import verify
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.precision import Policy

_WORK_FOR_A_VALUE = 40.0
"""Nominal seconds. After this, integrals in three or more dimensions settle for fewer digits."""

_SAMPLED = 6
_RUN_POLICIES = {3: (6, 2.0), 4: (4, 2.0), 5: (2, 2.0), _SAMPLED: (2, 2.0)}
"""For the main job: digits and work for one value, by the integral's dimension. Fewer dimensions get `_RUN_DIGITS`."""

_RUN_DIGITS = 10
_USUAL = Choices()


def read(question: Question) -> Iterator[Reading]:
    subject = subject_of(question)
    yield reading(subject.model, subject.truth)


def read_sizes(text: str, place: str) -> Iterator[tuple[sp.Expr, ...]]:
    with placed(place):
        nodes = parse_list(text)
        if not 0 < len(nodes) <= limits.M_COUNT:
            raise InputError(f"give between 1 and {limits.M_COUNT:,} values of m", "Write 10,1e6,1e100")
        sizes = tuple(real_number(Interpreter({}).value(node)) for node in nodes)
        for m in sizes:
            if not m.is_Rational or m < 1:
                raise InputError(
                    "m must be a finite rational number, and at least 1",
                    "Commas separate values: write 1e6, not 1,000,000",
                )
            if m > 10**limits.M_DIGITS:
                raise InputError(f"m is too large: the limit is 1e{limits.M_DIGITS}")
    yield sizes


def read_claim(question: Question, text: str, place: str) -> Iterator[sp.Expr]:
    constants = subject_of(question).model.constants
    with placed(place):
        d = real_number(Interpreter(constants).value(parse(text)))
        if not (d.is_finite and d >= 0):
            raise InputError("d must be finite, and not negative")
    yield d


def derivation(question: Question, local: bool, order: int | None, symbolic: tuple[str, ...]) -> Iterator[Dimension]:
    return derived(subject_of(question), local, order, symbolic)


def read_tempering(text: str, place: str) -> Iterator[sp.Expr]:
    with placed(place):
        tempering = real_number(Interpreter({}).value(parse(text)))
        if not tempering.is_Rational:
            raise InputError("λ must be a finite rational number", "Write 1/2 or 0.3")
    yield tempering


@lru_cache(maxsize=8)
def _evaluator(question: Question, choices: Choices) -> Evaluator:
    return Evaluator(subject_of(question), choices)


def _quantities(question: Question) -> Quantities:
    return _evaluator(question, _USUAL).quantities


def _dimension_of_integrals(quantities: Quantities) -> int:
    try:
        return _SAMPLED if quantities.dimension is None else quantities.dimension
    except (Undecided, OutOfReach):
        return 0


def bounds(
    question: Question,
    sizes: tuple[sp.Expr, ...],
    wanted: tuple[str, ...],
    policy: Policy,
    timed: bool,
    choices: Choices = _USUAL,
) -> Iterator[Bounds]:
    return tabulated(_evaluator(question, choices), sizes, wanted, policy, timed)


def tabulated(
    evaluator: Evaluator, sizes: tuple[sp.Expr, ...], wanted: tuple[str, ...], policy: Policy, timed: bool
) -> Iterator[Bounds]:
    work = math.inf if timed or _dimension_of_integrals(evaluator.quantities) < 3 else _WORK_FOR_A_VALUE
    return table(evaluator, sizes, wanted, replace(policy, work=work))


def _run_policy(quantities: Quantities, arithmetic: str) -> Policy:
    digits, work = _RUN_POLICIES.get(_dimension_of_integrals(quantities), (_RUN_DIGITS, 1.0))
    return Policy(digits, arithmetic, work, owed=False)


def _is_sampled(quantities: Quantities) -> bool:
    try:
        return prefers_sampling(quantities)
    except (Undecided, OutOfReach):
        return False


def run_sizes(question: Question | None = None) -> Iterator[tuple[sp.Expr, ...]]:
    """The values of m in the main job's table. Sampling has fewer, and those that it reaches for any model."""
    sampled = question is not None and _is_sampled(_quantities(question))
    yield tuple(sp.S(10) ** k for k in ((1, 2, 3, 6) if sampled else (1, 2, 3, 6, *EXPONENTS[:3])))


def run_table(
    question: Question, sizes: tuple[sp.Expr, ...], wanted: tuple[str, ...], arithmetic: str
) -> Iterator[Bounds]:
    quantities = _quantities(question)
    policy = _run_policy(quantities, arithmetic)
    if _dimension_of_integrals(quantities) == 2:
        # Doubles give eight digits at small m ten times as fast. The verdict keeps to multiple precision.
        policy = replace(policy, digits=8)
    return table(_evaluator(question, _USUAL), sizes, wanted, replace(policy, sample=_is_sampled(quantities)))


def estimate(question: Question) -> Iterator[Approximation]:
    """d from the integrals, to stand beside an interval. There is none if they are out of reach."""
    with suppress(Undecided, OutOfReach):
        quantities = _quantities(question)
        with suppress(Undecided, OutOfReach):
            yield rough_growth(quantities.sampled.lower)
        if not prefers_sampling(quantities):
            yield growth_of_lower(quantities, _run_policy(quantities, "arb"))


def verdict(
    question: Question, d: sp.Expr | None, why_none: str, arithmetic: str, derived: Dimension | None = None
) -> Iterator[Verification]:
    quantities = _quantities(question)
    return verify(_evaluator(question, _USUAL), d, why_none, _run_policy(quantities, arithmetic), derived)
