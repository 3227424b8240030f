"""`check`, for Python and for the command line."""

import numbers
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from os import PathLike, fspath
from pathlib import Path

import derive.report.notebook  # noqa: F401  (makes results display in Jupyter)
from derive import worker
from derive.algebra.patience import attempt
from derive.checker.document import Derivation, claim_of, steps_of
from derive.checker.steps import SECONDS_FOR_INTEGRALS, Step
from derive.distance.subject import Subject
from derive.errors import InputError
from derive.language import limits
from derive.language.meaning import likely
from derive.model.files import decoded
from derive.results import Judgement, Review

_SECONDS = 60.0


def check(
    file: str | PathLike[str] | None = None,
    *,
    claim: str | None = None,
    assume: Iterable[str] | str = (),
    latex: bool = False,
    time_limit: float | None = None,
    integrals: float = SECONDS_FOR_INTEGRALS,
) -> Review:
    """A verdict on each step of a derivation: in a file, or given as `claim`, which may have several lines.

    `assume` holds conditions, or whole `let` and `model` lines. `time_limit` is for each step, and 60 s by default.
    `integrals` is the processor time for testing a model's Δ, F or I_m by its integrals, up to half of that limit.

    >>> check(claim="log(1 - t) <= -t", assume="t < 1").holds
    True
    >>> check(claim="sqrt(x^2) = x").steps[0].counterexample
    {'x': -1}
    """
    checking = Checking(file, claim, assume, latex, time_limit, integrals=integrals)
    return Review(tuple(checking.judgements()), checking.source)


class Checking:
    """Reads at once, and judges step by step. `flags` makes errors name options as the command line does."""

    def __init__(
        self,
        file: str | PathLike[str] | None,
        claim: str | None,
        assume: Iterable[str] | str,
        latex: bool,
        time_limit: float | None,
        flags: bool = False,
        integrals: float = SECONDS_FOR_INTEGRALS,
    ) -> None:
        dashes = "--" * flags
        if time_limit is not None and not (isinstance(time_limit, numbers.Real) and float(time_limit) > 0):
            place = "--time-limit" if flags else "time_limit"
            raise InputError("the time limit must be a positive number of seconds", place=place)
        if not (isinstance(integrals, int | float) and integrals >= 0):
            raise InputError("the time for the integrals must be 0 or more seconds", place=f"{dashes}integrals")
        if (file is None) == (claim is None):
            raise InputError(f"give either a file or {dashes}claim", 'For example: --claim "x^2 >= 0"' * flags)
        given = (assume,) if isinstance(assume, str) else tuple(assume)
        if not all(isinstance(text, str) for text in (*given, "" if claim is None else claim)):
            raise InputError("a claim and its assumptions must be text")
        self.seconds = _SECONDS if time_limit is None else float(time_limit)
        self._integrals = min(float(integrals), self.seconds / 2)
        self.source = "" if file is None else fspath(file)
        text = _read(self.source, dashes) if claim is None else claim
        if len(text) > limits.FILE_BYTES:
            raise InputError(f"the claim is too large: the limit is {limits.FILE_BYTES // 10**6} MB")
        latex = latex or Path(self.source).suffix.lower() in (".tex", ".ltx", ".latex")
        self._place = self.source or f"{dashes}claim"
        self._alone = claim is not None and "\n" not in claim.strip()
        self._steps = self._read_steps(Derivation(text, latex, self.source, given, f"{dashes}assume"))

    def _read_steps(self, derivation: Derivation) -> list[Step | Judgement]:
        try:
            # Outside the time limit, since even a verdict of undecided needs its line.
            outcome = worker.call(_steps, derivation, seconds=max(_SECONDS, self.seconds))
        except InputError as error:
            raise error.at(self._place) from None
        if outcome.latest is None:
            raise InputError(
                outcome.fault or "its assumptions and definitions take too long to read", place=self._place
            )
        for step in outcome.latest if self._alone else ():
            if isinstance(step, Judgement):
                raise InputError(step.reason, place=self._place)
        return outcome.latest

    def judgements(self) -> Iterator[Judgement]:
        for step in self._steps:
            yield step if isinstance(step, Judgement) else self._judged(step)

    def _judged(self, step: Step) -> Judgement:
        try:
            outcome = worker.call(_verdicts, replace(step, integrals=self._integrals), seconds=self.seconds)
        except InputError as error:
            if self._alone or len(self._steps) == 1:
                raise error.at(f"{self.source}:{step.line}" if self.source else self._place) from None
            return replace(step.blank(str(error)), verdict="unread")
        stopped = f"the time limit of {self.seconds:g} s was reached" if outcome.timed_out else outcome.fault
        found = outcome.latest
        return step.blank(stopped) if found is None or (stopped and found.verdict == "undecided") else found


def _read(name: str, dashes: str) -> str:
    path = Path(name)
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except (OSError, ValueError) as failure:
        cause = f"the file cannot be read: {getattr(failure, 'strerror', failure)}"
        if re.search("[=<>~]", name):
            hint = f"To check it as a formula, give it as {dashes}claim"
        else:
            missing = isinstance(failure, FileNotFoundError)
            hint = likely(name, [str(file) for file in path.parent.glob("*.t*")]) if missing else ""
        raise InputError(cause, hint, name[:200]) from None
    if len(data) > limits.FILE_BYTES:
        raise InputError(f"the file is too large: the limit is {limits.FILE_BYTES // 10**6} MB", place=name)
    return decoded(data, name)


def _steps(derivation: Derivation) -> Iterator[list[Step | Judgement]]:
    yield steps_of(derivation) if derivation.source else claim_of(derivation)


def _verdicts(step: Step) -> Iterator[Judgement]:
    return replace(step, check_delta=_checked_delta).verdicts()


@lru_cache(maxsize=16)
def _checked_delta(subject: Subject, seconds: float) -> tuple[bool | None, str] | None:
    from derive.verification.definition import check_delta

    return attempt(lambda: check_delta(subject), seconds) if seconds else None
