"""What a run folder holds, as plain data.

These classes are the format: their fields are the JSON keys, and a job's key is a hash of them. Folders must open in
every later release, so never rename or drop a field. A new field needs a default, which older files get, and
`Job.key` must leave it out while it has that default. Anything more needs a new `VERSION`, and a reader for the old.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import MISSING, asdict, dataclass, fields, is_dataclass
from decimal import Decimal
from functools import cache, cached_property
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin

import mpmath

from derive.errors import InputError
from numeric.approximation import Approximation, Kind

T = TypeVar("T")
VERSION = 1

Pairs = tuple[tuple[str, str], ...]
Lines = tuple[tuple[str, str, str], ...]
"""A model's entries in order, as (table, name, formula)."""
Status = Literal["done", "short", "timeout", "failed"]

_DECIMAL = re.compile(r"-?\d+(\.\d*)?(e[-+]?\d{1,6})?", re.ASCII)


@dataclass(frozen=True)
class Options:
    """Those of `derive bounds`."""

    quantities: tuple[str, ...]
    digits: int
    arithmetic: Literal["arb", "mpmath"]
    certify: bool
    sample: bool
    seed: int
    effort: str
    tempering: str
    q: Pairs


@dataclass(frozen=True)
class Job:
    """All that a result depends on, and nothing else: no file name, title or time limit."""

    model: Lines
    at: Pairs
    m: str
    options: Options
    command: Literal["bounds"] = "bounds"

    @cached_property
    def key(self) -> str:
        text = json.dumps(asdict(self), sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Number:
    """The true value lies within `error` of `value`."""

    value: str
    error: str
    kind: Kind

    def __post_init__(self) -> None:
        if not (_DECIMAL.fullmatch(self.value) and _DECIMAL.fullmatch(self.error)) or self.error.startswith("-"):
            raise ValueError("a value or an error is not a decimal")

    @classmethod
    def of(cls, number: Approximation) -> "Number":
        value, error = number.decimals()
        return cls(value, error, number.kind)

    def approximation(self) -> Approximation:
        # Through Decimal, since Python refuses to read integers of over 4,300 digits.
        with mpmath.workdps(len(self.value) + 20):
            ratios = (Decimal(text).as_integer_ratio() for text in (self.value, self.error))
            value, error = (mpmath.mpf(p) / q for p, q in ratios)
        return Approximation(value, error, self.kind)


@dataclass(frozen=True)
class Result:
    """`values` and `notes` are by quantity. `reason` says why the status is not `done`."""

    job: Job
    status: Status
    reason: str
    values: dict[str, Number | None]
    notes: dict[str, str]
    seconds: float
    time_limit: float | None
    finished: str
    versions: dict[str, str]


@dataclass(frozen=True)
class Case:
    """A model at one choice of constants and w*. `label` is what the plan calls it, and `title` its own name."""

    label: str
    title: str
    model: Lines
    constants: Pairs
    at: Pairs

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.label, listed(self.constants), listed(self.at, "*"))))


@dataclass(frozen=True)
class Task:
    """A job as a plan asks for it."""

    case: Case
    job: Job
    time_limit: float | None

    def __str__(self) -> str:
        return f"{self.case}, m = {self.job.m[:30]}, {self.job.options.digits} digits"


@dataclass(frozen=True)
class Grid:
    cases: tuple[Case, ...]
    options: tuple[Options, ...]
    m: tuple[str, ...]
    time_limit: float | None


@dataclass(frozen=True)
class Manifest:
    """A plan with its models read in, so that the folder needs no other file. `plan` is its text, for the record."""

    grids: tuple[Grid, ...]
    plan: str

    def tasks(self) -> Iterator[Task]:
        for grid in self.grids:
            for case in grid.cases:
                for options in grid.options:
                    yield from (Task(case, Job(case.model, case.at, m, options), grid.time_limit) for m in grid.m)


def listed(pairs: Pairs, star: str = "") -> str:
    return ", ".join(f"{name}{star} = {text}" for name, text in pairs)


def heading(kind: str) -> dict[str, Any]:
    return {"format": f"derive-{kind}", "version": VERSION}


def encoded(record: Manifest | Result) -> bytes:
    return json.dumps(heading(type(record).__name__.lower()) | asdict(record)).encode() + b"\n"


def decoded(kind: type[T], data: bytes, place: str) -> T:
    """Raises `InputError` if a later release wrote it, and a plain `ValueError` if it is damaged."""
    try:
        document = json.loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(document, dict) or document.get("format") != heading(kind.__name__.lower())["format"]:
        raise ValueError("derive did not write it")
    require_known(_built(int, document.get("version")), place)
    record: T = _built(kind, document)
    return record


def require_known(version: int, place: str) -> None:
    if version > VERSION:
        cause = f"this is version {version} of the format, and this release reads up to version {VERSION}"
        raise InputError(cause, "Upgrade derive", place)


_fields = cache(fields)


def _built(kind: Any, data: Any) -> Any:
    """JSON as a value of this type. Unknown keys are passed over, so that a later release may add some."""
    origin, args = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if data is None else _built(args[0], data)
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(data, dict):
        if missing := [f.name for f in _fields(kind) if f.name not in data and f.default is MISSING]:
            raise ValueError(f"`{missing[0]}` is missing")
        return kind(**{f.name: _built(f.type, data[f.name]) for f in _fields(kind) if f.name in data})
    if origin is dict and isinstance(data, dict):
        return {key: _built(args[1], value) for key, value in data.items()}
    if origin is tuple and isinstance(data, list):
        kinds = [args[0]] * len(data) if args[-1] is ... else args
        return tuple(_built(*pair) for pair in zip(kinds, data, strict=True))
    if (origin is Literal and data in args) or type(data) is kind or (kind is float and type(data) is int):
        return data
    raise ValueError(f"{json.dumps(data)[:40]} is out of place")
