"""`sweep` and `recheck`: check the plan, do what the folder lacks, and export."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from derive import worker
from derive.api import jobs
from derive.api.commands import Session
from derive.api.performing import perform
from derive.distance.subject import Question
from derive.errors import InputError
from derive.runs import export, plan
from derive.runs.agreement import twin
from derive.runs.cluster import Dask
from derive.runs.executors import Executor, Local, cores
from derive.runs.export import Entry
from derive.runs.records import Grid, Manifest, Options, Task
from derive.runs.running import Halted, Progress, Running
from derive.runs.store import EXPORTS, Store
from derive.runs.tables import latex_text
from numeric.precision import Policy

_SECONDS_TO_READ = 60.0
_MOST_AT_ONCE = 1024


@dataclass(frozen=True)
class Means:
    """How to run. None of it is part of a job's key."""

    jobs: int | None = None
    scheduler: str | None = None
    retry: bool = False
    time_limit: float | None = None

    def __post_init__(self) -> None:
        if self.time_limit is not None and not 0 < self.time_limit < math.inf:
            raise InputError("the time limit must be a positive number of seconds", place="--time-limit")
        if self.jobs is not None and not 1 <= self.jobs <= _MOST_AT_ONCE:
            raise InputError(f"the number of jobs at once must be from 1 to {_MOST_AT_ONCE:,}", place="--jobs")
        if self.jobs is not None and self.scheduler is not None:
            raise InputError("a cluster runs one job on each of its threads", "Leave out --jobs", "--scheduler")


@dataclass(frozen=True)
class Report:
    """`stopped` says why the run ended early, if not for Ctrl-C. `damaged` counts stored results that were unusable."""

    entries: tuple[Entry, ...] = ()
    rechecked: bool = False
    computed: int = 0
    reused: int = 0
    damaged: int = 0
    exported: bool = False
    interrupted: bool = False
    stopped: str = ""

    @property
    def disagrees(self) -> bool:
        return any(found.verdict == "disagrees" for entry in self.entries for found in entry.agreements().values())

    @property
    def complete(self) -> bool:
        if self.stopped or not self.rechecked:
            return not self.stopped and all(entry.status == "done" for entry in self.entries)
        verdicts = {verdict for entry in self.entries for verdict in entry.verdicts()}
        return verdicts == {"agrees"} and all(entry.result for entry in self.entries)


def sweep(path: Path, folder: Path, means: Means, report: Callable[[Progress], None] = lambda _: None) -> Report:
    text, wishes = plan.read(path)
    manifest = Manifest(tuple(_Checked(wish).grid() for wish in wishes), text)
    for source in dict.fromkeys(source for wish in wishes for source in wish.sources):
        # A slip in a model is better found now than hours from now.
        worker.call(jobs.read, Question(source), seconds=_SECONDS_TO_READ)
    store = Store(folder)

    def tasks() -> tuple[list[Task], list[Task]]:
        store.adopt(manifest)
        planned = list(manifest.tasks())
        return planned, planned

    return _run(store, tasks, means, report)


def recheck(folder: Path, means: Means, report: Callable[[Progress], None] = lambda _: None) -> Report:
    store = Store(folder)
    store.manifest()

    def tasks() -> tuple[list[Task], list[Task]]:
        planned = list(store.manifest().tasks())
        having = (task for task in planned if (result := store.get(task.job)) and any(result.values.values()))
        return planned, [replace(task, job=twin(task.job)) for task in having]

    return replace(_run(store, tasks, means, report), rechecked=True)


def _run(
    store: Store, tasks: Callable[[], tuple[list[Task], list[Task]]], means: Means, report: Callable[[Progress], None]
) -> Report:
    """`tasks` gives, once the folder is held, those of the plan and those to run."""
    outcome = Report()
    try:
        with _executor(means) as executor, store.opened():
            planned, wanted = tasks()
            limited = (replace(task, time_limit=means.time_limit or task.time_limit) for task in wanted)
            running = Running(store, limited, means.retry)
            outcome = _pass(store, running, executor, report)
            outcome = replace(outcome, entries=_entries(store, planned), damaged=len(store.damaged))
            for name, writer in zip(EXPORTS, (export.csv_text, export.json_text, latex_text), strict=True):
                store.write(name, writer(outcome.entries).encode("utf-8-sig" if name.endswith("csv") else "utf-8"))
            return replace(outcome, exported=True)
    except OSError as failure:
        return replace(outcome, stopped=outcome.stopped or _unwritable(store, failure))


def _pass(store: Store, running: Running, executor: Executor, report: Callable[[Progress], None]) -> Report:
    outcome = Report(reused=running.total - len(running.due))
    try:
        if running.due:
            store.drop_exports()
            running.run(executor, perform, report)
    except KeyboardInterrupt:
        outcome = replace(outcome, interrupted=True)
    except Halted as why:
        outcome = replace(outcome, stopped=str(why))
    except OSError as failure:
        lost = f", and {running.lost} that had just finished could not be stored" * bool(running.lost)
        outcome = replace(outcome, stopped=_unwritable(store, failure) + lost)
    return replace(outcome, computed=running.computed)


def _unwritable(store: Store, failure: OSError) -> str:
    return f"{store.folder} cannot be written to ({failure.strerror or failure})"


def _entries(store: Store, tasks: Sequence[Task]) -> tuple[Entry, ...]:
    distinct = {(task.case, task.job.key): task for task in tasks}.values()
    return tuple(Entry(task, store.get(task.job), store.get(twin(task.job))) for task in distinct)


@contextmanager
def _executor(means: Means) -> Iterator[Executor]:
    if means.scheduler is None:
        yield Local(means.jobs or cores())
    else:
        with closing(Dask(means.scheduler)) as cluster:
            yield cluster


class _Checked(Session):
    """A grid's options, checked just as `bounds` checks its own. That needs no model."""

    def __init__(self, wish: plan.Wish) -> None:
        self._wish, self._flags = wish, False

    def _place(self, option: str) -> str:
        return self._wish.place + option

    def grid(self) -> Grid:
        wish = self._wish
        asked = Policy(1, wish.arithmetic, certify=wish.certify, sample=wish.sample, effort=wish.effort)
        only = wish.only and ",".join(wish.only)
        try:
            sizes, wanted, _, choices = self.request(",".join(wish.m), only, asked, wish.tempering, dict(wish.q))
        except InputError as error:
            place = self._place("lambda") if error.place == "tempering" else error.place
            raise InputError(error.cause, error.hint, place) from None
        if len(sizes) != len(wish.m):
            raise InputError(
                "each value must be one number", "Write m = [10, 1e6], with no commas inside quotes", self._place("m")
            )
        policies = (self._policy(replace(asked, digits=d, seed=seed)) for d in wish.digits for seed in wish.seeds)
        rest = str(wish.effort), plan.exact_text(choices.tempering), wish.q
        arithmetic: Any = self._arithmetic(wish.arithmetic)
        options = tuple(Options(wanted, p.digits, arithmetic, p.certify, p.sample, p.seed, *rest) for p in policies)
        return Grid(wish.cases, options, tuple(dict.fromkeys(map(plan.exact_text, sizes))), wish.time_limit)
