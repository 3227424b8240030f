"""A run's results as JSON and CSV, in the order of its plan."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from derive.report.wording import harmless
from derive.runs.agreement import Agreement, compared
from derive.runs.records import Options, Result, Task, heading, listed

COLUMNS = (
    *("model", "title", "constants", "at", "m", "digits", "quantity", "value", "error", "kind", "status", "note"),
    *("recheck", "arithmetic", "seed", "options", "key"),
)


@dataclass(frozen=True)
class Entry:
    """A task of the plan, with its result and that of its recheck, so far as they are stored."""

    task: Task
    result: Result | None
    second: Result | None

    @property
    def status(self) -> str:
        return self.result.status if self.result else "pending"

    def note(self, quantity: str) -> str:
        if not self.result:
            return ""
        return self.result.notes.get(quantity) or self.result.reason * (self.result.values.get(quantity) is None)

    def agreements(self) -> dict[str, Agreement]:
        if not (self.result and self.second):
            return {}
        found = {q: compared(self.result, self.second, q) for q in self.task.job.options.quantities}
        return {quantity: agreement for quantity, agreement in found.items() if agreement}

    def verdicts(self) -> list[str]:
        """One for each value."""
        if self.result and not self.second:
            return ["unchecked" for number in self.result.values.values() if number]
        return [agreement.verdict for agreement in self.agreements().values()]


def as_json(entries: Sequence[Entry]) -> dict[str, Any]:
    return heading("results") | {"rows": [_row(entry) for entry in entries]}


def json_text(entries: Sequence[Entry]) -> str:
    return json.dumps(as_json(entries), indent=2) + "\n"


def _row(entry: Entry) -> dict[str, Any]:
    case, job, result = entry.task.case, entry.task.job, entry.result
    values = {q: result.values.get(q) if result else None for q in job.options.quantities}
    return {
        "model": case.label,
        "title": case.title,
        "constants": dict(case.constants),
        "at": dict(case.at),
        "m": job.m,
        **{quantity: number and asdict(number) for quantity, number in values.items()},
        "notes": {quantity: note for quantity in values if (note := entry.note(quantity))},
        "status": entry.status,
        "reason": (result and result.reason) or None,
        "recheck": {quantity: asdict(found) for quantity, found in entry.agreements().items()} or None,
        "options": asdict(job.options) | {"q": dict(job.options.q)},
        "versions": result and result.versions,
        "key": job.key,
    }


def unusual(options: Options) -> str:
    """The options that have no column, where they matter."""
    words = ["certify"] * options.certify + ["sample"] * options.sample
    words += [f"effort = {options.effort}"] * (options.effort != "1.0")
    words += [f"lambda = {options.tempering}"] * ("tempered" in options.quantities)
    return ", ".join([*words, *(f"Q({name}) = {law}" for name, law in options.q)])


def csv_text(entries: Sequence[Entry]) -> str:
    """One line for each value."""
    text = io.StringIO()
    csv.writer(text).writerows([COLUMNS, *(line for entry in entries for line in _lines(entry))])
    return text.getvalue()


def _lines(entry: Entry) -> Iterator[tuple[object, ...]]:
    case, job, agreements = entry.task.case, entry.task.job, entry.agreements()
    for quantity in job.options.quantities:
        number = entry.result and entry.result.values.get(quantity)
        yield (
            *map(_inert, (case.label, case.title, listed(case.constants), listed(case.at), job.m)),
            *(job.options.digits, quantity),
            *((number.value, number.error, number.kind) if number else ("", "", "")),
            *(entry.status, _inert(entry.note(quantity))),
            agreements[quantity].verdict if quantity in agreements else "",
            *(job.options.arithmetic, job.options.seed, _inert(unusual(job.options)), job.key),
        )


def _inert(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    text = harmless(text)
    return "'" + text if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text
