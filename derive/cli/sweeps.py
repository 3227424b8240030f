"""The work of `derive sweep` and `derive recheck`: progress on standard error, and a summary at the end."""

import contextlib
import json
import math
import shutil
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from derive.api.sweeping import Means, Report, recheck, sweep
from derive.errors import InputError
from derive.report.wording import harmless
from derive.runs import export
from derive.runs.records import Case, Task
from derive.runs.running import Progress
from derive.runs.store import EXPORTS

_SECONDS_BETWEEN_LINES = 10
_MOST_LISTED = 10
_STATUSES = {
    "done": "done",
    "short": "short of a full answer",
    "timeout": "out of time",
    "failed": "failed",
    "pending": "not yet run",
}
_VERDICTS = {"agrees": "agree", "disagrees": "disagree", "unchecked": "unchecked"}


def printed_run(plan: str | None, folder: str, means: Means, as_json: bool) -> Report:
    """With no plan, a recheck."""
    if not folder.strip():
        raise InputError("the folder's name is empty", "Write . for the current folder")
    meter = _Meter()
    try:
        path = Path(folder)
        report = recheck(path, means, meter.show) if plan is None else sweep(Path(plan), path, means, meter.show)
    finally:
        meter.clear()
    if as_json:
        counts = {"computed": report.computed, "reused": report.reused}
        stopped = "interrupted" if report.interrupted else report.stopped or None
        print(json.dumps(export.as_json(report.entries) | counts | {"stopped": stopped}, indent=2))
    elif report.entries:
        print("\n".join(map(harmless, _summary(report, folder))))
    if report.interrupted or report.stopped:
        why = "interrupted" if report.interrupted else f"stopped: {harmless(report.stopped)}"
        print(f"{why}. The same command resumes the run.", file=sys.stderr)
    return report


class _Meter:
    """On a terminal one line that is rewritten, and in a log a line now and then."""

    def __init__(self) -> None:
        self._live, self._shown, self._last, self._finished = sys.stderr.isatty(), 0, -math.inf, -1
        self._told: set[tuple[Case, str]] = set()

    def show(self, progress: Progress) -> None:
        for task, result in progress.setbacks:
            if (task.case, result.reason) not in self._told:
                self._told.add((task.case, result.reason))
                self.clear()
                self._write(harmless(f"{_STATUSES[result.status]}: {task}: {result.reason}") + "\n")
        line = f"{progress.finished:,}/{progress.total:,} jobs, {duration(progress.elapsed)} so far"
        if not progress.slots:
            line += ", waiting for the cluster's workers"
        elif progress.left is not None and progress.finished < progress.total:
            line += f", about {duration(max(progress.left, 1))} left"
        if self._live:
            line = line[: shutil.get_terminal_size().columns - 1]
            self._write(f"\r{line:{self._shown}}")
            self._shown = len(line)
        elif progress.finished != self._finished and progress.elapsed >= self._last + _SECONDS_BETWEEN_LINES:
            self._last, self._finished = progress.elapsed, progress.finished
            self._write(line + "\n")

    def clear(self) -> None:
        if self._shown:
            self._write(f"\r{'':{self._shown}}\r")
            self._shown = 0

    def _write(self, text: str) -> None:
        # A closed terminal or a full log is no reason to end a night's work.
        with contextlib.suppress(OSError):
            print(text, end="", file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    return f"{seconds:.0f} s" if seconds < 100 else f"{minutes} min" if minutes < 100 else f"{minutes / 60:.1f} h"


def _summary(report: Report, folder: str) -> Iterator[str]:
    statuses = Counter(entry.status for entry in report.entries)
    verdicts = Counter(verdict for entry in report.entries for verdict in entry.verdicts())
    problems = list(_problems(report))
    yield from problems[:_MOST_LISTED]
    if len(problems) > _MOST_LISTED:
        yield f"and {len(problems) - _MOST_LISTED:,} more"
    yield f"Jobs: {_counted(statuses, _STATUSES)}."
    if report.rechecked:
        yield f"Values: {_counted(verdicts, _VERDICTS) or 'none to check'}."
    damaged = f" Damaged, and so passed over: {report.damaged:,}." * bool(report.damaged)
    yield f"Computed now: {report.computed:,}. Already stored: {report.reused:,}.{damaged}"
    if not report.rechecked and (statuses["failed"] or statuses["timeout"]):
        yield "A job that was out of time is repeated once it has a longer limit, and a failed one with --retry."
    if report.exported:
        yield f"Results: {', '.join(str(Path(folder, name)) for name in EXPORTS)}"


def _counted(counts: Counter[str], names: dict[str, str]) -> str:
    return ", ".join(f"{counts[key]:,} {name}" for key, name in names.items() if counts[key])


def _problems(report: Report) -> Iterator[str]:
    """The gravest first. The jobs of one case that have the same trouble share a line."""
    groups: dict[tuple[str, Case, str], list[Task]] = defaultdict(list)
    for entry in report.entries:
        for kind, reason in _troubles(entry, report.rechecked):
            groups[kind, entry.task.case, reason].append(entry.task)
    order = ["disagrees", "unchecked", "failed", "timeout", "short"]
    for (kind, _, reason), tasks in sorted(groups.items(), key=lambda group: order.index(group[0][0])):
        more = f" (and {len(tasks) - 1:,} more)" * (len(tasks) > 1)
        yield f"{_STATUSES.get(kind, kind)}: {tasks[0]}{more}: {reason}"


def _troubles(entry: export.Entry, rechecked: bool) -> Iterator[tuple[str, str]]:
    if not (result := entry.result):
        return
    for quantity, found in entry.agreements().items():
        if found.verdict == "disagrees":
            numbers = filter(None, (result.values[quantity], found.other))
            yield found.verdict, f"{quantity} is " + " against ".join(f"{n.value} ± {n.error}" for n in numbers)
        elif found.verdict == "unchecked" and rechecked:
            yield found.verdict, f"{quantity}: {found.reason}"
    if result.status != "done" and not rechecked:
        notes = "; ".join(f"{quantity}: {note}" for quantity, note in result.notes.items())
        yield result.status, notes * (result.status == "short") or result.reason
