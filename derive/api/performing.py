"""One job of a sweep, from plain data to plain data, on whichever machine it was sent to."""

import platform
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from importlib import metadata

from derive import worker
from derive.api import jobs
from derive.distance.subject import Question, subject_of
from derive.errors import InputError
from derive.integrals.evaluator import Choices, Evaluator
from derive.integrals.table import PENDING
from derive.model.source import Line, Source
from derive.results import Bounds
from derive.runs.records import Job, Lines, Number, Options, Pairs, Result, Status, Task
from derive.runs.running import Halted, result_of
from numeric.precision import Policy

_LIBRARIES = ("hellinger-derive", "sympy", "mpmath", "gmpy2", "python-flint", "numpy", "scipy")
_Found = tuple[Status, dict[str, Number | None], dict[str, str]]


def perform(task: Task, stop: Callable[[], bool]) -> Result | None:
    """None if it was told to stop first."""
    result = _attempt(task, stop)
    if result and result.reason == worker.DIED:
        # The cause may lie elsewhere: another job's memory, or a signal on its way to this process too.
        result = _attempt(task, stop)
    return result


def _attempt(task: Task, stop: Callable[[], bool]) -> Result | None:
    versions = _started(stop)
    if versions is None:
        return None
    start, limit = time.monotonic(), task.time_limit
    try:
        outcome = worker.call(_values, task.job, limit is not None, seconds=limit, stop=stop)
    except InputError as error:
        outcome = worker.Outcome(None, fault=str(error))
    if (outcome.timed_out or outcome.fault) and stop():
        return None
    status, values, notes = outcome.latest or ("failed", {}, {})
    reason = "a value is missing, or short of what was asked" * (status == "short")
    if outcome.timed_out:
        status, reason = "timeout", f"the time limit of {limit:g} s was reached"
    elif outcome.fault:
        status, reason = "failed", outcome.fault
    notes = {quantity: reason if note == PENDING else note for quantity, note in notes.items()}
    seconds = round(time.monotonic() - start, 4)
    return replace(result_of(task, status, reason), values=values, notes=notes, seconds=seconds, versions=versions)


def _started(stop: Callable[[], bool]) -> dict[str, str] | None:
    """The worker's versions. Asking for them first keeps its start out of the job's time limit."""
    for _ in range(3):
        try:
            outcome = worker.call(_versions, stop=stop)
        except RuntimeError as failure:
            raise Halted(str(failure)) from None
        if outcome.latest or stop():
            return outcome.latest
    raise Halted(f"no worker process could be started: {outcome.fault}")


def _versions() -> Iterator[dict[str, str]]:
    found = {name.removeprefix("hellinger-"): _version(name) for name in _LIBRARIES}
    yield found | {"python": platform.python_version(), "platform": f"{platform.system()} {platform.machine()}"}


@cache
def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "unknown"


@lru_cache(maxsize=4)
def _evaluator(model: Lines, at: Pairs, options: Options) -> Evaluator:
    """One for each set of options, so that a value kept for one job never answers another, least of all its recheck."""
    lines = tuple(Line(table, name, text, f"[{table}] {name}") for table, name, text in model)
    choices = Choices(next(jobs.read_tempering(options.tempering, "lambda")), options.q)
    return Evaluator(subject_of(Question(Source(lines, "the model"), at)), choices)


def _values(job: Job, timed: bool) -> Iterator[_Found]:
    o = job.options
    policy = Policy(o.digits, o.arithmetic, certify=o.certify, sample=o.sample, seed=o.seed, effort=float(o.effort))
    sizes = next(jobs.read_sizes(job.m, "m"))
    yield from map(_found, jobs.tabulated(_evaluator(job.model, job.at, o), sizes, o.quantities, policy, timed))


def _found(bounds: Bounds) -> _Found:
    (row,) = bounds.rows
    numbers = {quantity: getattr(row, quantity) for quantity in bounds.quantities}
    values = {quantity: number and Number.of(number) for quantity, number in numbers.items()}
    return "done" if bounds.complete and bounds.accurate else "short", values, row.notes
