"""Doing whatever tasks the store lacks, and judging how long the rest will take."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from derive.runs.executors import Executor, Work
from derive.runs.records import Result, Status, Task
from derive.runs.store import Store


class Halted(Exception):
    """The run cannot go on, through no fault of a job. The same command resumes it."""


@dataclass(frozen=True)
class Progress:
    """`finished` counts the jobs that earlier runs stored too. `setbacks` are those since the last report."""

    finished: int
    total: int
    slots: int
    elapsed: float
    left: float | None
    setbacks: tuple[tuple[Task, Result], ...]


def result_of(task: Task, status: Status, reason: str) -> Result:
    """One with no values, stamped with the time."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return Result(task.job, status, reason, {}, {}, 0.0, task.time_limit, now, {})


def is_due(task: Task, stored: Result | None, retry: bool) -> bool:
    """What fell short would do so again, unless it ran out of time and now has more."""
    if stored is None:
        return True
    if stored.status == "timeout" and (task.time_limit is None or task.time_limit > (stored.time_limit or 0)):
        return True
    return retry and stored.status != "done"


def _fuller(old: Result | None, new: Result) -> Result:
    """A retry that was cut short must not cost the values of the try before it."""
    if old is None or new.status in ("done", "short"):
        return new
    had, has = (sum(map(bool, result.values.values())) for result in (old, new))
    return old if had > has or (had and old.status == "short") else new


class Clock:
    """A job is expected to take as long as the finished ones most like it: of its case and options, or its model."""

    def __init__(self) -> None:
        self._seconds: dict[Hashable, float] = {}
        self._counts: Counter[Hashable] = Counter()
        self._worked, self._ticks, self._elapsed = 0.0, 0, 0.0
        self._waiting: Counter[tuple[tuple[Hashable, ...], float | None]] = Counter()

    @staticmethod
    def _kinds(task: Task) -> tuple[Hashable, ...]:
        return (task.case, task.job.options), (task.case.label, task.job.options), task.case.label, None

    def expect(self, task: Task, count: int = 1) -> None:
        self._waiting[self._kinds(task), task.time_limit] += count

    def learn(self, task: Task, seconds: float) -> None:
        for kind in self._kinds(task):
            self._seconds[kind] = self._seconds.get(kind, 0) + seconds
            self._counts[kind] += 1

    def tick(self, task: Task, seconds: float, elapsed: float) -> None:
        """A job of this run has been stored, `elapsed` seconds after the run began."""
        self.expect(task, -1)
        self.learn(task, seconds)
        self._worked, self._ticks, self._elapsed = self._worked + seconds, self._ticks + 1, elapsed

    def left(self, slots: int) -> float | None:
        if not (self._counts and slots):
            return None
        total = 0.0
        for (kinds, limit), count in self._waiting.items():
            mean = next(self._seconds[kind] / self._counts[kind] for kind in kinds if kind in self._counts)
            total += count * min(mean, limit or mean)
        # Storing and sending take time too, which the pace so far includes.
        pace = self._elapsed / self._worked if self._worked and self._ticks >= 10 * slots else 0
        return total * max(pace, 1 / max(1, min(slots, self._waiting.total())))


class Running:
    """One pass over some tasks. `results` holds, by key, what the store has of them."""

    def __init__(self, store: Store, tasks: Iterable[Task], retry: bool) -> None:
        distinct: dict[str, Task] = {}
        for task in tasks:
            # A job that two grids share gets the longer of their time limits.
            other = distinct.setdefault(task.job.key, task)
            if other.time_limit and (task.time_limit is None or task.time_limit > other.time_limit):
                distinct[task.job.key] = task
        self._store, self._clock, self._lock, self._stop = store, Clock(), threading.Lock(), threading.Event()
        self._setbacks: list[tuple[Task, Result]] = []
        self._failure: BaseException | None = None
        self.results = {key: result for key, task in distinct.items() if (result := store.get(task.job))}
        self.due = [task for key, task in distinct.items() if is_due(task, self.results.get(key), retry)]
        self.total, self.computed, self.lost = len(distinct), 0, 0
        for key, result in self.results.items():
            self._clock.learn(distinct[key], result.seconds)
        for task in self.due:
            self._clock.expect(task)

    def run(self, executor: Executor, work: Work, report: Callable[[Progress], None]) -> None:
        """Raises `Halted`, `OSError` from the store, or `KeyboardInterrupt`, each once all that finished is stored."""
        self._start, ended = time.monotonic(), threading.Event()

        def conduct() -> None:
            try:
                executor.run(work, self.due, self._deliver, self._stop)
            except BaseException as failure:
                self._failure = self._failure or failure
            finally:
                ended.set()

        self._store.reserve()
        # Ctrl-C strikes the main thread, so results are stored from others.
        threading.Thread(target=conduct, daemon=True).start()
        try:
            report(self._progress(executor.slots))
            while not ended.wait(0.25):
                report(self._progress(executor.slots))
        finally:
            self._stop.set()
            ended.wait()
        report(self._progress(executor.slots))
        if self._failure:
            raise self._failure

    def _deliver(self, task: Task, result: Result) -> None:
        with self._lock:
            try:
                self._store.put(kept := _fuller(self.results.get(task.job.key), result))
            except OSError as failure:
                self._failure, self.lost = self._failure or failure, self.lost + 1
            else:
                self._failure = self._failure or self._store.full
                self.results[task.job.key] = kept
                self.computed += 1
                self._clock.tick(task, result.seconds, time.monotonic() - self._start)
                self._setbacks += [(task, result)] * (result.status in ("failed", "timeout"))
            if self._failure:
                self._stop.set()

    def _progress(self, slots: int) -> Progress:
        with self._lock:
            setbacks, self._setbacks = tuple(self._setbacks), []
            finished = self.total - len(self.due) + self.computed
            elapsed = time.monotonic() - self._start
            return Progress(finished, self.total, slots, elapsed, self._clock.left(slots), setbacks)
