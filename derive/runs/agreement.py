"""Rechecking: the job that tests a result, and whether the two agree."""

from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Literal

from derive.language import limits
from derive.runs.records import Job, Number, Result

_SPARE_DIGITS = 2


@dataclass(frozen=True)
class Agreement:
    verdict: Literal["agrees", "disagrees", "unchecked"]
    reason: str
    other: Number | None


def twin(job: Job) -> Job:
    """The same quantities by as different a road as there is.

    Enclosures are always Arb's, so none is asked for. Sampling is always in doubles, so it gets another seed. More
    digits change the nodes too, and the precision of the closed forms, which have only one arithmetic.
    """
    options = job.options
    return replace(
        job,
        options=replace(
            options,
            arithmetic="mpmath" if options.arithmetic == "arb" else "arb",
            digits=min(options.digits + _SPARE_DIGITS, limits.DIGITS),
            certify=False,
            seed=options.seed + 1,
        ),
    )


def compared(first: Result, second: Result, quantity: str) -> Agreement | None:
    """None if the first has no value to check."""
    one, other = first.values.get(quantity), second.values.get(quantity)
    if one is None:
        return None
    if other is None:
        return Agreement("unchecked", second.notes.get(quantity) or second.reason, None)
    a, error, b, other_error = (Fraction(Decimal(text)) for text in (one.value, one.error, other.value, other.error))
    if abs(a - b) > error + other_error:
        if quantity == "upper" and _free_choice(first) != _free_choice(second):
            return Agreement("unchecked", "the two runs chose different laws Q, and so bound I_m differently", other)
        return Agreement("disagrees", "they differ by more than their errors together", other)
    if other_error > max(10 * error, Fraction(max(Fraction(1), abs(a)), 10**first.job.options.digits)):
        return Agreement("unchecked", f"they agree, but the second is known only to ± {other.error}", other)
    return Agreement("agrees", "", other)


def _free_choice(result: Result) -> list[str]:
    """The Q of (6), where it is merely a good one and not the best, and so may differ from run to run."""
    notes = result.notes.get("upper", "").split("; ")
    return [note for note in notes if ", with " in note and "the best" not in note]
